"""Column means, standard deviations and ranges that exclude extreme outliers."""

from dataclasses import dataclass

import numpy as np

from discerna.numerics.scatter import EPSILON

# A value is an outlier if it lies outside the trimmed range by more than this multiple of its width.
_OUTLIER_RANGE_MULTIPLE = 3.0
# Larger classes are subsampled before they are sorted.
_MAX_SORTED_SAMPLES = 5000


@dataclass(frozen=True)
class ColumnScaling:
    """The standardization (x - center) / scale. Each attribute has shape (n_features,).

    Attributes
    ----------
    center, scale : ndarray
        Mean and standard deviation. `scale` is 1 for a constant feature.
    minimum, maximum : ndarray
        Range of the standardized values. Both are 0 for a constant feature.
    """

    center: np.ndarray
    scale: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray


def compute_robust_scaling(X: np.ndarray, y_encoded: np.ndarray | None = None) -> ColumnScaling:
    """Compute the mean, standard deviation and range of each column of `X`, excluding outliers.

    Outliers are defined against the union of the classes' trimmed ranges, so a small class that lies far
    from the others is retained. If `y_encoded` is None, the samples form one class.
    """
    if y_encoded is None:
        indices_by_class = [np.arange(len(X))]
    else:
        indices_by_class = [np.flatnonzero(y_encoded == label) for label in np.unique(y_encoded)]
    class_ranges = np.array([_compute_trimmed_range(X, indices) for indices in indices_by_class])
    lower, upper = class_ranges[:, 0].min(axis=0), class_ranges[:, 1].max(axis=0)
    tolerance = np.where(upper > lower, _OUTLIER_RANGE_MULTIPLE * (upper - lower), np.inf)
    inlier_mask = (lower - tolerance <= X) & (upper + tolerance >= X)
    where = True if inlier_mask.all() else inlier_mask  # unmasked reductions are faster

    # Shifting first preserves precision under a large offset.
    shifted = X - lower
    minimum = shifted.min(axis=0, where=where, initial=np.inf)
    maximum = shifted.max(axis=0, where=where, initial=-np.inf)
    mean = shifted.mean(axis=0, where=where)
    shifted -= mean
    std = np.sqrt(np.square(shifted, out=shifted).mean(axis=0, where=where))
    is_varying = maximum - minimum > 4 * EPSILON * np.abs(lower)
    scale = np.where(is_varying, std, 1.0)
    return ColumnScaling(
        center=lower + mean,
        scale=scale,
        minimum=np.where(is_varying, (minimum - mean) / scale, 0.0),
        maximum=np.where(is_varying, (maximum - mean) / scale, 0.0),
    )


def _compute_trimmed_range(X: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Compute the range (2, n_features) of `X[indices]` without the outer 1% of values at each end.

    At least one value is trimmed at each end, unless there are four samples or fewer.
    """
    samples = X[indices[:: 1 + len(indices) // _MAX_SORTED_SAMPLES]]
    n_trimmed = max(1, len(samples) // 100) if len(samples) > 4 else 0
    return np.sort(samples, axis=0)[[n_trimmed, -1 - n_trimmed]]
