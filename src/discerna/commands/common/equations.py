"""The classification functions and separating surfaces of a fitted Gaussian classifier, and their tables."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypedDict

import numpy as np
import pandas as pd

from discerna.commands.common.tables import CaptionedTable, build_term_table, index_tables, list_table_items
from discerna.core.base import Classifier
from discerna.core.storable import storable
from discerna.estimators.discriminant.lda import LinearClassifier
from discerna.estimators.discriminant.surface import separating_surface
from discerna.reporting.sections import Section

# Above these sizes the tables are too large to read. There is a surface for each pair of classes.
_MAX_CLASSES = 8
_MAX_TABLE_TERMS = 2000
_MAX_EQUATION_TERMS = 30


class ClassificationFunctions(TypedDict):
    """Linear class scores: `coefficients` (n_classes, n_features) and `constants` (n_classes,)."""

    coefficients: np.ndarray
    constants: np.ndarray


@storable("common.surface_coefficients")
@dataclass(frozen=True, eq=False)
class SurfaceCoefficients:
    """Coefficients of `terms`, then the constant: `values` has shape (n_pairs, n_terms + 1)."""

    pair_names: list[str]
    terms: list[str]
    values: np.ndarray


@storable("common.equations")
@dataclass(frozen=True, eq=False)
class ClassifierEquations:
    """A classifier in closed form. A part is None if it does not apply or is too large.

    Attributes
    ----------
    features : list of str
        The feature names.
    classes : ndarray of shape (n_classes,)
        The class labels.
    classification_functions : ClassificationFunctions or None
        The class scores of a linear classifier.
    surface_coefficients : SurfaceCoefficients or None
        For each pair of classes, the surface on which they are equally probable.
    surfaces : dict of str to str, or None
        The equations of those surfaces as text, by the name of the pair.
    """

    features: list[str]
    classes: np.ndarray
    classification_functions: ClassificationFunctions | None
    surface_coefficients: SurfaceCoefficients | None
    surfaces: dict[str, str] | None

    @property
    def json_entries(self) -> dict[str, object]:
        """The entries of results.json that apply."""
        entries = {"classification_functions": self.classification_functions, "surfaces": self.surfaces}
        return {key: value for key, value in entries.items() if value is not None}


def compute_equations(
    classifier: Classifier,
    feature_names: Sequence[str],
    classes: np.ndarray,
    functions: ClassificationFunctions | None = None,
) -> ClassifierEquations:
    """Compute the equations of a linear or quadratic `classifier` that was fitted on encoded labels.

    `functions` replace those of a linear classifier, and differ from them by a term common to all classes.
    """
    if isinstance(classifier, LinearClassifier):
        functions = functions or {"coefficients": classifier.coef_, "constants": classifier.intercept_}
    else:
        functions = None
    pairs = combinations(range(len(classes)), 2) if len(classes) <= _MAX_CLASSES else ()
    boundaries = {
        f"{classes[first]} against {classes[second]}": (classifier, first, second) for first, second in pairs
    }
    return replace(
        compute_surface_equations(boundaries, feature_names, classes), classification_functions=functions
    )


def compute_surface_equations(
    boundaries: Mapping[str, tuple[Classifier, int, int]], feature_names: Sequence[str], classes: np.ndarray
) -> ClassifierEquations:
    """Compute the named `boundaries`, each given by the arguments of `separating_surface`."""
    features = list(feature_names)
    n_terms = len(features) + 1
    if not all(isinstance(classifier, LinearClassifier) for classifier, _, _ in boundaries.values()):
        n_terms = n_terms * (n_terms + 1) // 2
    if not boundaries or n_terms > _MAX_TABLE_TERMS:
        return ClassifierEquations(features, classes, None, None, None)

    surfaces = [separating_surface(*arguments) for arguments in boundaries.values()]
    coefficients = SurfaceCoefficients(
        list(boundaries),
        terms=[term for term, _ in surfaces[0].list_terms(features)[:-1]],
        values=np.array([[value for _, value in surface.list_terms(features)] for surface in surfaces]),
    )
    equations = None
    if n_terms <= _MAX_EQUATION_TERMS:
        equations = {name: surface.equation(features) for name, surface in zip(boundaries, surfaces)}
    return ClassifierEquations(features, classes, None, coefficients, equations)


def build_equation_tables(equations: ClassifierEquations) -> dict[str, pd.DataFrame]:
    """Return the tables of the equations by title."""
    return index_tables(_build_captioned_tables(equations))


def build_equation_sections(equations: ClassifierEquations) -> list[Section]:
    """Return a collapsed section with the tables of the equations, or no section if there are none."""
    items = list_table_items(_build_captioned_tables(equations))
    return [Section("Classifier equations", items, collapsed=True)] if items else []


def _build_captioned_tables(equations: ClassifierEquations) -> list[CaptionedTable]:
    tables = []
    if (functions := equations.classification_functions) is not None:
        values = np.column_stack([functions["coefficients"], functions["constants"]])
        tables.append(
            CaptionedTable(
                "Classification functions",
                build_term_table(equations.features, [f"For {name}" for name in equations.classes], values),
                "Classification functions: multiply each variable by its coefficient and add the constant. "
                "The class with the largest sum is the most probable.",
            )
        )
    if (surfaces := equations.surfaces) is not None:
        tables.append(
            CaptionedTable(
                "Equations",
                pd.DataFrame({"Classes": list(surfaces), "Border": list(surfaces.values())}),
                "The surface on which two classes are equally probable. The left side is positive for the "
                "first class.",
            )
        )
    if (coefficients := equations.surface_coefficients) is not None:
        tables.append(
            CaptionedTable(
                "Separating surfaces",
                build_term_table(coefficients.terms, coefficients.pair_names, coefficients.values),
                "The coefficients of the surfaces. The sum of the terms is positive for the first class.",
            )
        )
    return tables
