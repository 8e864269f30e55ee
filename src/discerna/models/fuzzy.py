"""Import and export of Sugeno systems as MATLAB `.fis` files."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.utils.validation import check_is_fitted

from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.files import write_atomically
from discerna.core.storable import storable
from discerna.estimators.fuzzy.sugeno import SugenoSystem
from discerna.io.error_handling import prefix_errors, translate_parser_errors
from discerna.io.formats.delimited import read_text
from discerna.io.schema import Schema
from discerna.models.base import Model
from discerna.persistence.fis_parser import parse_fis
from discerna.persistence.fis_text import FisDocument, format_fis
lazy from discerna.estimators.fuzzy.anfis import ANFISClassifier, ANFISRegressor

PREPROCESSED_PREFIX = "prepared "
"""Prefix of the names of preprocessed inputs, so that raw columns are never matched to them."""
MAX_FIS_BYTES = 200 * 2**20
_RANGE_MARGIN = 0.5
"""Fraction of the training range added on each side, because Octave rejects inputs outside `Range`."""


@storable("model.fuzzy")
@dataclass(kw_only=True, eq=False, repr=False)
class FuzzyModel(Model):
    """An imported Sugeno system. It predicts NaN for a sample that has missing values or fires no rule.

    Attributes
    ----------
    system : SugenoSystem
        The membership functions and rules.
    outputs : tuple of str
        The names of the outputs.
    """

    system: SugenoSystem
    outputs: tuple[str, ...]

    def predict_columns(self, X: np.ndarray) -> dict[str, np.ndarray]:
        complete_mask = ~np.isnan(X).any(axis=1)
        predictions = np.full((len(X), len(self.outputs)), np.nan)
        if complete_mask.any():
            predictions[complete_mask] = self.system.compute_outputs(X[complete_mask])
        if not complete_mask.all():
            notify("Samples with missing values have no prediction: a .fis file defines no imputation.")
        if np.isnan(predictions[complete_mask]).any():
            notify("Samples that fire no rule have no prediction.")
        names = [f"prediction_{name}" for name in self.outputs] if len(self.outputs) > 1 else ["prediction"]
        return dict(zip(names, predictions.T))


def load_fis(path: str | Path) -> FuzzyModel:
    """Load a Sugeno system that MATLAB, Octave or discerna has saved."""
    path = Path(path)
    if path.stat().st_size > MAX_FIS_BYTES:
        raise DiscernaError(f"{path} exceeds the limit of {MAX_FIS_BYTES >> 20} MB for a .fis file.")
    with prefix_errors(path), translate_parser_errors():
        text = read_text(path, None)
    document = parse_fis(text, str(path))
    return FuzzyModel(
        schema=_build_schema(document),
        description=f"Sugeno system of {len(document.system.rules)} rules",
        system=document.system,
        outputs=document.output_names,
    )


def save_fis(anfis: ANFISClassifier | ANFISRegressor, path: str | Path) -> None:
    """Write a fitted ANFIS estimator as a `.fis` file for MATLAB and Octave.

    The membership functions and consequents are expressed in the units of the training data.

    Parameters
    ----------
    anfis : ANFISClassifier or ANFISRegressor
        The fitted estimator.
    path : str or path-like
        The file to create or replace.

    Raises
    ------
    DiscernaError
        If `anfis` is another type of estimator, or `path` is not writable.

    Examples
    --------
    >>> import pathlib, tempfile, discerna
    >>> X = np.linspace(0, 1, 20)[:, None]
    >>> anfis = discerna.ANFISRegressor().fit(X, 2 * X[:, 0])
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     path = pathlib.Path(directory, "line.fis")
    ...     discerna.save_fis(anfis, path)
    ...     model = discerna.load(path)
    >>> model.predict([[0.5]])["prediction"].round(2).tolist()
    [1.0]
    """
    if not isinstance(anfis, ANFISClassifier | ANFISRegressor):
        raise DiscernaError(
            f"anfis must be an ANFISClassifier or ANFISRegressor, got {type(anfis).__name__}."
        )
    check_is_fitted(anfis)
    n_features = anfis.n_features_in_
    input_names = getattr(anfis, "feature_names_in_", [f"input{index + 1}" for index in range(n_features)])
    output_names = get_anfis_output_names(anfis, getattr(anfis, "classes_", []), "output")
    text = format_anfis(anfis, input_names, output_names, np.zeros(n_features), np.ones(n_features))
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")


def get_anfis_output_names(
    anfis: ANFISClassifier | ANFISRegressor, classes: Iterable[object], response: str
) -> list[str]:
    """Return the name of each output of `anfis`: `response` for a regressor, or else the class names."""
    if not isinstance(anfis, ANFISClassifier):
        return [response]
    return ["class number"] if anfis.output == "rounded" else [str(name) for name in classes]


def format_anfis(
    anfis: ANFISClassifier | ANFISRegressor,
    input_names: Sequence[str],
    output_names: Sequence[str],
    shift: np.ndarray,
    scale: np.ndarray,
) -> str:
    """Return the `.fis` text of a system with inputs ``shift + scale * x``, for `anfis` fitted on `x`."""
    system = anfis.get_fuzzy_system().rescale_inputs(shift, scale)
    document = FisDocument(system, tuple(input_names), tuple(output_names))
    return format_fis(document, _add_margins(shift + scale * anfis.range_), _add_margins(anfis.target_range_))


def _build_schema(document: FisDocument) -> Schema:
    """Return a schema that matches columns by name, or by position if the input names are placeholders.

    A table without a header may have the targets after the inputs, as MATLAB's training tables do.
    """
    input_names = document.input_names
    input_columns = list(range(len(input_names)))
    # A system trained on a table without a header has 1-based column numbers as names: x2, x3, ...
    if all(re.fullmatch(r"x[1-9]\d{0,4}", name) for name in input_names):
        named_columns = [int(name[1:]) - 1 for name in input_names]
        if named_columns == sorted(named_columns):
            input_columns = named_columns
    last_column = input_columns[-1]
    unused_names = [
        *enumerate(document.output_names, start=last_column + 1),
        *((index, f"x{index + 1}") for index in sorted(set(range(last_column)) - set(input_columns))),
    ]
    return Schema(
        input_names,
        has_feature_names=not all(re.fullmatch(r"in(put)?\d+", name) for name in input_names),
        other_columns=tuple((index, name, "unused") for index, name in unused_names),
    )


def _add_margins(ranges: np.ndarray) -> np.ndarray:
    """Return `ranges` (2, n_variables) extended on both sides. An empty range gets a positive width."""
    minimum, maximum = ranges
    margin = _RANGE_MARGIN * np.where(maximum > minimum, maximum - minimum, np.abs(minimum) + 1)
    return np.array([minimum - margin, maximum + margin])
