"""The mean and standard deviation of each feature in each class, from the observed values."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from discerna.core.dataset import Dataset
from discerna.core.storable import storable
from discerna.numerics.scatter import ClassStats, invert_or_zero
from discerna.numerics.threads import map_threads


@storable("discriminant.class_moments")
@dataclass(frozen=True, eq=False)
class ClassMoments:
    """Univariate class statistics. Each array has shape (n_classes, n_features).

    Attributes
    ----------
    counts : ndarray
        The numbers of observed values.
    means : ndarray
        The means of the observed values.
    sums_of_squares : ndarray
        The sums of squared deviations from `means`.
    """

    counts: np.ndarray
    means: np.ndarray
    sums_of_squares: np.ndarray

    @classmethod
    def from_dataset(cls, data: Dataset) -> Self:
        """Compute the statistics of `data`, ignoring missing values and unlabeled samples."""
        moments_by_class = map_threads(
            lambda class_index: _compute_moments_in_place(data.X[data.codes == class_index]),
            range(len(data.classes)),
        )
        return cls(*np.stack(moments_by_class, axis=1))

    @classmethod
    def from_class_stats(cls, stats: ClassStats) -> Self:
        """Extract the statistics from `stats`, which must hold the scatter matrix of each class."""
        sums_of_squares = np.diagonal(stats.scatter, axis1=1, axis2=2).copy()
        return cls(np.broadcast_to(stats.counts[:, None], stats.means.shape), stats.means, sums_of_squares)

    @property
    def std(self) -> np.ndarray:
        """The standard deviations with divisor n - 1, or NaN for fewer than two values."""
        variances = self.sums_of_squares * invert_or_zero(self.counts - 1)
        return np.where(self.counts > 1, np.sqrt(variances), np.nan)


def _compute_moments_in_place(X: np.ndarray) -> np.ndarray:
    """Return the count, mean and sum of squares of each column, of shape (3, n_features). Overwrites `X`."""
    missing_mask = np.isnan(X)
    counts = len(X) - missing_mask.sum(axis=0)
    # Subtracting the minimum first gives a constant column a sum of squares of exactly 0.
    minima = np.fmin.reduce(X, axis=0, initial=np.nan)
    X -= minima
    X[missing_mask] = 0
    shifted_means = X.sum(axis=0) * invert_or_zero(counts)
    X -= shifted_means
    X[missing_mask] = 0
    return np.array([counts, minima + shifted_means, np.einsum("ij,ij->j", X, X)])
