"""Convergence and hyperplanes of a fitted perceptron."""

from dataclasses import dataclass

import numpy as np

from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics
from discerna.commands.common.diagnostics.cross_section import (
    CrossSection,
    DecisionMap,
    fit_cross_section,
    map_cross_section,
)
from discerna.core.storable import storable
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.standardization import compute_robust_scaling
lazy from discerna.estimators.neural.perceptron import Perceptron


@storable("diagnostics.perceptron")
@dataclass(kw_only=True, eq=False, repr=False)
class PerceptronDiagnostics(Diagnostics):
    """The one-versus-rest hyperplanes of a perceptron. Two classes have a single one.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        Class labels.
    feature_names : list of str
        Names of the preprocessed features.
    coefficients : ndarray of shape (n_hyperplanes, n_features)
        Weights of each hyperplane.
    intercepts : ndarray of shape (n_hyperplanes,)
        Constant of each hyperplane.
    converged : ndarray of shape (n_hyperplanes,)
        Whether the last pass made no mistake.
    mistake_counts : list of ndarray
        For each hyperplane, the number of mistakes in each pass.
    is_averaged : bool
        Whether a hyperplane that did not converge is the mean of its iterates.
    decision_map : DecisionMap or None
        The decision regions. None for a single feature.
    """

    classes: np.ndarray
    feature_names: list[str]
    coefficients: np.ndarray
    intercepts: np.ndarray
    converged: np.ndarray
    mistake_counts: list[np.ndarray]
    is_averaged: bool
    decision_map: DecisionMap | None

    @property
    def hyperplane_names(self) -> list[str]:
        """The classes that each hyperplane separates, the positive side first."""
        if len(self.classes) == 2:
            return [f"{self.classes[1]} against {self.classes[0]}"]
        return [f"{name} against the rest" for name in self.classes]

    @property
    def pass_counts(self) -> list[int]:
        """The number of passes over the samples for each hyperplane."""
        return [len(counts) for counts in self.mistake_counts]

    @property
    def json_entries(self) -> dict[str, object]:
        """The `perceptron` entry of results.json."""
        return {
            "perceptron": {
                "planes": self.hyperplane_names,
                "converged": self.converged,
                "passes": self.pass_counts,
                "weights": self.coefficients,
                "constants": self.intercepts,
            }
        }


def diagnose_perceptron(best: BestPipeline) -> PerceptronDiagnostics:
    """Collect the hyperplanes and their training history, and evaluate the decision regions."""
    perceptron: Perceptron = best.pipeline.method
    return PerceptronDiagnostics(
        classes=best.data.classes,
        feature_names=best.feature_names,
        coefficients=perceptron.coef_,
        intercepts=perceptron.intercept_,
        converged=perceptron.converged_,
        mistake_counts=list(perceptron.mistakes_),
        is_averaged=bool(perceptron.average),
        decision_map=map_cross_section(best, fit_hyperplane_section(best)),
    )


def fit_hyperplane_section(best: BestPipeline) -> CrossSection | None:
    """Return the plane that best spans the normals of the decision boundaries."""
    perceptron: Perceptron = best.pipeline.method
    scale = compute_robust_scaling(best.X_transformed, best.data.codes).scale
    normals = perceptron.coef_ * scale * invert_or_zero(perceptron.weight_norms_)[:, None]
    if len(best.data.classes) > 2:
        normals -= normals.mean(axis=0)  # predictions depend only on differences between scores
    return fit_cross_section(best, normals, scale, determines_predictions=True)
