"""Whitening with the pooled within-class covariance."""

from typing import override

import numpy as np

from discerna.core.base import EstimatorMetadata, Parameter, Step
from discerna.core.storable import storable
from discerna.numerics.fold_views import TransformedFolds, project_on_components
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import invert_or_zero
from discerna.preprocessing.syntax import StepSyntax

_MIN_WITHIN_SCATTER_RATIO = 1e-6
"""Lower bound on the within-class scatter over the largest total eigenvalue, for zero-variance classes."""


@storable("step.whiten", fitted=("axes_", "mean_"))
class WhitenWithinClasses(Step):
    """Project on the leading principal components, and whiten their pooled within-class covariance.

    Euclidean distances in the output are the Mahalanobis distances of shrinkage LDA. Directions of large
    within-class variance therefore do not dominate a kernel or a neighbor search.

    Parameters
    ----------
    n_components : int, default=80
        Maximum number of principal components.
    shrinkage : float, default=0.01
        Weight of the mean variance times the identity in the pooled covariance.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Training means.
    axes_ : ndarray of shape (n_features, n_features_out)
        Projection matrix.

    References
    ----------
    A. O. Hatch, S. Kajarekar and A. Stolcke, "Within-class covariance normalization for SVM-based
    speaker recognition", Interspeech, 2006.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from discerna.preprocessing import WhitenWithinClasses
    >>> WhitenWithinClasses(5).fit_transform(*load_wine(return_X_y=True)).shape
    (178, 5)
    """

    metadata = EstimatorMetadata(
        "whitening within classes",
        (
            Parameter("n_components", "The maximum number of components.", int, minimum=1),
            Parameter("shrinkage", "The shrinkage of the covariance.", float, minimum=1e-6, maximum=1),
        ),
        complexity_parameter="n_components",
        retained_data="span",
    )
    syntax = (StepSyntax("whiten", "Whiten the pooled within-class covariance of the principal components."),)
    requires_y = True

    def __init__(self, n_components: int = 80, shrinkage: float = 0.01) -> None:
        self.n_components = n_components
        self.shrinkage = shrinkage

    @override
    def transform_folds(self, folds: Folds) -> Folds:
        scores = project_on_components(folds, self.n_components).X
        return TransformedFolds(folds, scores @ self._compute_whitening_matrices(folds))

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        folds = Folds.from_training_set(X, y_encoded)
        whitening = self._compute_whitening_matrices(folds)
        n_discarded = folds.pca.eigenvalues.shape[1] - whitening.shape[1]
        self.mean_ = folds.moments.mean[0]
        self.axes_ = folds.map_to_features(np.pad(whitening, ((0, 0), (0, n_discarded), (0, 0))))[0]

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) @ self.axes_

    def _get_output_names(self, names: list[str]) -> list[str]:
        is_fitted = hasattr(self, "axes_")
        n_outputs = self.axes_.shape[1] if is_fitted else min(self.n_components, len(names))
        return [f"W{index + 1}" for index in range(n_outputs)]

    def _compute_whitening_matrices(self, folds: Folds) -> np.ndarray:
        """Return the matrices (n_folds, k, k) that whiten the scores on each fold's k leading components."""
        within_scatter = project_on_components(folds, self.n_components).get_class_stats().within
        eigenvalues, eigenvectors = np.linalg.eigh(within_scatter)
        ranks = np.clip(folds.pca.rank, 1, self.n_components)[:, None]
        min_traces = _MIN_WITHIN_SCATTER_RATIO * folds.pca.eigenvalues[:, :1]
        traces = np.maximum(eigenvalues.sum(axis=1, keepdims=True), min_traces)
        eigenvalues = np.maximum(eigenvalues, 0)
        shrunk_eigenvalues = (1 - self.shrinkage) * eigenvalues + self.shrinkage * traces / ranks
        train_sizes = folds.class_counts.sum(axis=1, keepdims=True)
        return eigenvectors * np.sqrt(invert_or_zero(shrunk_eigenvalues) * train_sizes)[:, None]
