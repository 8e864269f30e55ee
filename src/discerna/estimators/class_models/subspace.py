"""The principal subspace of one class, and the distances of samples within it and from it.

For scores t, score variances s^2 (divisor n - 1) and residual e, the score distance is
h = sum t^2 / s^2 and the orthogonal distance is q = |e|^2 (Pomerantsev and Rodionova, 2014).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from discerna.core.storable import storable
from discerna.numerics.principal_axes import (
    approximate_principal_axes,
    compute_principal_axes,
    impute_conditional_means,
)
from discerna.numerics.scatter import center_columns, invert_or_zero
from discerna.numerics.threads import split_into_blocks

MIN_VARIANCE_RATIO = 1e-12
"""A component with less than this fraction of the largest variance is rounding error."""
MAX_EXACT_DIMENSION = 600
"""If both `n_samples` and `n_features` are larger, subspace iteration is faster for a few components."""
_MAX_IMPUTATION_COMPONENTS = 5
_IMPUTATION_ITERATIONS = 2


@storable("subspace")
@dataclass(frozen=True, eq=False)
class Subspace:
    """A truncated principal component decomposition. Components beyond the rank are zero.

    Attributes
    ----------
    mean : ndarray of shape (n_features,)
        The mean of the class.
    axes : ndarray of shape (n_features, n_components)
        The orthonormal principal axes.
    variances : ndarray of shape (n_components,)
        The variance along each axis.
    """

    mean: np.ndarray
    axes: np.ndarray
    variances: np.ndarray

    @classmethod
    def from_samples(cls, X: np.ndarray, n_components: int) -> Self:
        """Fit the first `n_components` principal components of `X`, which has no missing values."""
        mean, X_centered = center_columns(X)
        variances, axes = np.zeros(n_components), np.zeros((len(mean), n_components))
        if n_components:
            is_large = min(X.shape) > max(MAX_EXACT_DIMENSION, 8 * n_components)
            decompose = approximate_principal_axes if is_large else compute_principal_axes
            eigenvalues, eigenvectors = decompose(X_centered, n_components)
            rank = np.count_nonzero(eigenvalues > MIN_VARIANCE_RATIO * eigenvalues[:1])
            variances[:rank] = eigenvalues[:rank] / max(len(X) - 1, 1)
            axes[:, :rank] = eigenvectors[:, :rank]
        return cls(mean, axes, variances)

    @property
    def rank(self) -> int:
        """The number of components with nonzero variance."""
        return int(np.count_nonzero(self.variances))

    @property
    def imputation_noise_variance(self) -> float:
        """A residual variance below that of every component, so that the components determine imputation."""
        return float(self.variances[self.rank - 1]) / 2 if self.rank else 1.0

    @cached_property
    def _precisions(self) -> np.ndarray:
        return invert_or_zero(self.variances)

    def truncate(self, n_components: int) -> Subspace:
        """Return the subspace of the first `n_components` components."""
        axes = np.ascontiguousarray(self.axes[:, :n_components])
        return Subspace(self.mean, axes, self.variances[:n_components])

    def compute_distances(self, X_centered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return h and q of centered samples without missing values."""
        squared_scores = (X_centered @ self.axes) ** 2
        q = np.maximum(np.vecdot(X_centered, X_centered) - squared_scores.sum(axis=1), 0)
        return squared_scores @ self._precisions, q

    def compute_distance_paths(self, X: np.ndarray) -> np.ndarray:
        """Return h and q for every number of components, of shape (2, n_samples, n_components + 1).

        Missing values are imputed, and q is scaled up to its expectation for a complete sample.
        """
        distances = np.empty((2, len(X), len(self.variances) + 1))
        for block in split_into_blocks(len(X), X.shape[1], max_elements=2**19):
            X_centered = X[block] - self.mean
            squared_norms, q_scale = np.vecdot(X_centered, X_centered), 1.0
            if np.isnan(squared_norms.sum()):
                q_scale = X.shape[1] / np.maximum((~np.isnan(X_centered)).sum(axis=1, keepdims=True), 1)
                X_centered = self.impute(X_centered, self.imputation_noise_variance)
                squared_norms = np.vecdot(X_centered, X_centered)
            squared_scores = (X_centered @ self.axes) ** 2
            distances[:, block] = accumulate_distances(squared_scores, self.variances, squared_norms)
            distances[1, block] *= q_scale
        return distances

    def impute(self, X_centered: np.ndarray, noise_variance: float) -> np.ndarray:
        """Return `X_centered` with the missing values that minimize h + q / `noise_variance`.

        These are the conditional means of a normal distribution with `variances` along the axes and
        `noise_variance` orthogonal to them. A missing value therefore never increases that distance.
        """
        signal_to_noise = self.variances[: self.rank] / noise_variance - 1
        return impute_conditional_means(X_centered, self.axes[:, : self.rank], signal_to_noise)


def accumulate_distances(
    squared_scores: np.ndarray, variances: np.ndarray, squared_norms: np.ndarray
) -> np.ndarray:
    """Return h and q for every number of components, of shape (2, n_samples, n_components + 1).

    `squared_scores` is (n_samples, n_components), `variances` broadcasts against it, and
    `squared_norms` (n_samples,) are the squared distances from the mean.
    """
    distances = np.zeros((2, len(squared_norms), squared_scores.shape[1] + 1))
    h, q = distances
    np.cumsum(squared_scores * invert_or_zero(variances), axis=1, out=h[:, 1:])
    np.cumsum(squared_scores, axis=1, out=q[:, 1:])
    np.maximum(squared_norms[:, None] - q, 0, out=q)
    return distances


def impute_class_samples(X: np.ndarray) -> np.ndarray:
    """Impute the samples of one class by iterative PCA on standardized features, starting from the means.

    Returns `X` itself if it has no missing values.
    """
    if not np.isnan(X.sum()):
        return X
    missing_mask = np.isnan(X)
    origin = np.nan_to_num(np.fmax.reduce(X, axis=0))  # makes the mean of a constant feature exact
    observed_counts = np.maximum(len(X) - missing_mask.sum(axis=0), 1)
    mean = origin + np.where(missing_mask, 0.0, X - origin).sum(axis=0) / observed_counts
    X_scaled = np.where(missing_mask, 0.0, X - mean)
    std = np.sqrt(np.einsum("ij,ij->j", X_scaled, X_scaled) / observed_counts)
    X_scaled *= invert_or_zero(std)
    n_components = min(_MAX_IMPUTATION_COMPONENTS, len(X) // 4, int(np.count_nonzero(std)) // 2)
    for _ in range(_IMPUTATION_ITERATIONS):
        subspace = Subspace.from_samples(X_scaled, n_components)
        X_centered = np.where(missing_mask, np.nan, X_scaled - subspace.mean)
        X_scaled = subspace.impute(X_centered, subspace.imputation_noise_variance)
        X_scaled += subspace.mean
    return np.where(missing_mask, mean + X_scaled * std, X)


def assign_folds_by_distance(X: np.ndarray, group_indices: np.ndarray, n_folds: int) -> np.ndarray:
    """Return the fold index of each sample, independently of the order of the samples.

    Groups are sorted by their standardized distance from the mean, and assigned round-robin.
    """
    squared_deviations = center_columns(X)[1] ** 2
    sample_distances = squared_deviations @ invert_or_zero(squared_deviations.sum(axis=0))
    group_distances = np.bincount(group_indices, sample_distances)
    group_ranks = np.argsort(np.argsort(group_distances, kind="stable"))
    return group_ranks[group_indices] % n_folds
