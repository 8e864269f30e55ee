"""Covariance matrices in the units of the features, which the Gaussian classifiers form only on request."""

import numpy as np

from discerna.estimators.discriminant.linear_rule import compute_pooled_dof
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import invert_or_zero

MAX_COVARIANCE_FEATURES = 2000
"""A covariance matrix of this size takes 32 MB."""


class PooledCovariance:
    """The covariance (1 - shrinkage) S + shrinkage * diag(`target_variances`) of the only fold in `folds`.

    It holds the pooled covariance S or, for wide data, the smaller matrix R (n, p) with S = R'R.
    """

    def __init__(self, folds: Folds, shrinkage: float, target_variances: np.ndarray) -> None:
        weight = (1 - shrinkage) / compute_pooled_dof(folds.class_counts[0])
        self._diagonal = shrinkage * target_variances
        self._is_factored = folds.is_wide
        if folds.is_wide:
            self._values = np.sqrt(weight) * (folds.X[0] - folds.moments.means[0][folds.y_encoded])
        else:
            self._values = weight * folds.get_class_stats().within[0]

    def compute_matrix(self) -> np.ndarray:
        """Compute the matrix, of shape (p, p)."""
        matrix = self._values.T @ self._values if self._is_factored else self._values
        return matrix + np.diag(self._diagonal)


def compute_class_covariances(
    basis: np.ndarray, covariances: np.ndarray, shrinkage: float, target_variances: np.ndarray | None
) -> np.ndarray:
    """Map `covariances` (K, r, r) of the coordinates x @ `basis` (p, r) to the features, giving (K, p, p).

    With T the diagonal shrinkage target, basis' T basis is diagonal, and the loadings L = T basis
    (basis' T basis)^-1 map coordinates to features. Off their span, the covariance is shrinkage * T. An
    invertible `basis` needs no `target_variances` (p,), which a model file does not hold.
    """
    check_covariance_size(len(basis))
    if basis.any(axis=0).sum() == len(basis):
        loadings = np.linalg.inv(basis).T
        return loadings @ covariances @ loadings.T
    if target_variances is None:
        raise AttributeError(
            "covariance_ is not available in a loaded model of linearly dependent features: a model file "
            "holds it only on the span of the training samples. Read it from the estimator that was fitted."
        )
    axis_variances = target_variances @ basis**2
    loadings = target_variances[:, None] * basis * invert_or_zero(axis_variances)
    excess_covariances = covariances - shrinkage * np.diag(axis_variances)
    return loadings @ excess_covariances @ loadings.T + shrinkage * np.diag(target_variances)


def check_covariance_size(n_features: int) -> None:
    """Raise AttributeError if `covariance_` would be too large."""
    if n_features > MAX_COVARIANCE_FEATURES:
        raise AttributeError(
            f"covariance_ is available for up to {MAX_COVARIANCE_FEATURES:,} features, got {n_features:,}."
        )
