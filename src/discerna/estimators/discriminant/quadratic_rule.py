"""Gaussian rules with a covariance for each class, computed on the principal axes (Friedman, 1989).

Shapes: F folds, m samples, K classes, r principal axes. With pooling l and shrinkage g,

    Sigma_k = (1 - g) ((1 - l) S_k + l S) + g mean(diag S) I.

Orthogonal to the principal axes, all classes have the same variance, so that part of a distance cancels.
"""

from dataclasses import dataclass

import numpy as np

from discerna.estimators.discriminant.linear_rule import (
    SINGULARITY_TOLERANCE,
    compute_mean_variance,
    compute_pooled_dof,
)
from discerna.numerics.fold_views import project_on_components
from discerna.numerics.folds import Folds

# A covariance is singular if its smallest eigenvalue is below this fraction of the larger of its largest
# eigenvalue and the mean pooled variance.
_MIN_EIGENVALUE_RATIO = 1e-3 * SINGULARITY_TOLERANCE


@dataclass(frozen=True)
class ClassCovariances:
    """Eigendecompositions of (1 - l) S_k + l S.

    Attributes
    ----------
    variances : ndarray of shape (F, K, r)
        Eigenvalues, in increasing order.
    axes : ndarray of shape (F, K, r, r)
        Eigenvectors.
    target_variance : ndarray of shape (F, 1, 1)
        The mean pooled variance, toward which eigenvalues are shrunk.
    """

    variances: np.ndarray
    axes: np.ndarray
    target_variance: np.ndarray

    @property
    def singular_mask(self) -> np.ndarray:
        """Whether each covariance is singular without shrinkage, (F, K)."""
        return np.isnan(self.shrink_variances(np.zeros(len(self.variances)))[..., 0])

    def shrink_variances(self, shrinkage: np.ndarray) -> np.ndarray:
        """Compute the eigenvalues (F, K, r) of Sigma_k for `shrinkage` (F,). NaN if it is singular."""
        shrinkage = shrinkage[:, None, None]
        variances = (1 - shrinkage) * self.variances + shrinkage * self.target_variance
        threshold = _MIN_EIGENVALUE_RATIO * np.maximum(variances[..., -1:], self.target_variance)
        return np.where(variances[..., :1] > threshold, variances, np.nan)


def decompose_class_covariances(folds: Folds, pooling: np.ndarray) -> ClassCovariances:
    """Mix each class's covariance with the pooled covariance by `pooling` (F,), and decompose it."""
    n_axes = folds.pca.eigenvalues.shape[1]
    stats = project_on_components(folds, n_axes).get_class_stats(by_class=True)
    separate = stats.scatter / np.maximum(folds.class_counts - 1, 1)[..., None, None]
    pooled = (stats.within / compute_pooled_dof(folds.class_counts)[:, None, None])[:, None]
    covariances = separate + pooling[:, None, None, None] * (pooled - separate)
    target_variance = compute_mean_variance(folds.moments)[:, None, None]
    target_variance[target_variance == 0] = 1
    # All scores are 0 on the axes beyond the rank, so any positive variance is valid there.
    diagonals = np.einsum("...ii->...i", covariances)  # a writable view
    diagonals += target_variance * (folds.pca.eigenvalues == 0)[:, None]
    variances, axes = np.linalg.eigh(covariances)
    return ClassCovariances(variances, axes, target_variance)


def compute_squared_coordinates(X: np.ndarray, means: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Compute ((x - m_k) V_k)^2, (..., K, m, r), for `X` (..., m, r), `means` (..., K, r) and `axes` V."""
    coordinates = X[..., None, :, :] @ axes
    coordinates -= means[..., None, :] @ axes
    return np.square(coordinates, out=coordinates)


def compute_squared_mahalanobis(squared_coordinates: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Compute squared Mahalanobis distances (..., m, K) for the eigenvalues `variances` (..., K, r)."""
    return (squared_coordinates @ (1 / variances)[..., None])[..., 0].mT


def compute_log_densities(squared_distances: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Compute -(d^2 + ln det Sigma_k) / 2, (..., m, K): the log densities up to a constant."""
    return -0.5 * (squared_distances + np.log(variances).sum(axis=-1)[..., None, :])
