"""Tests of which features lack values for a reason, whose outcome does not depend on a held-out fold."""

import numpy as np
lazy from scipy.special import betainc, chdtrc, xlogy

from discerna.core.dataset import DatasetInfo, encode_groups
from discerna.numerics.scatter import encode_one_hot
lazy from discerna.model_selection.sampling import count_specimens

_MAX_P_VALUE = 0.01
"""The family-wise error rate over the features."""
_TRAINING_FRACTION = 0.8
"""The part of each class that a training set of five-fold cross-validation holds."""


def find_selectively_missing_features(data: DatasetInfo, missing_mask: np.ndarray) -> np.ndarray:
    """Return the mask of the columns of `missing_mask` with clearly more missing values than is typical.

    It uses no labels. The test is binomial, against the lower median of the columns' missing fractions.
    """
    n_specimens = encode_groups(data.groups, len(data)).max() + 1
    fractions = missing_mask.mean(axis=0)
    # The median is zero even if values are missing at random, at a rate below about one in two columns.
    typical_fraction = max(
        np.quantile(fractions, 0.5, method="lower"), min(fractions.mean(), 0.5 / n_specimens)
    )
    counts = np.maximum(fractions * n_specimens, 1)
    p_values = betainc(counts, n_specimens - counts + 1, typical_fraction)
    return (p_values * np.count_nonzero(fractions) <= _MAX_P_VALUE) & (fractions > 0) & (fractions < 1)


def find_class_dependent_features(data: DatasetInfo, missing_mask: np.ndarray) -> np.ndarray:
    """Return the mask of the columns of `missing_mask` that depend on the class in any training set.

    The G-test is applied to the least favorable training set: each class loses the fifth of its specimens
    that supports the dependence most. A column that passes would thus be found inside every fold too.
    G = 2 sum O ln(O / E) over the n_classes x 2 table, with n_classes - 1 degrees of freedom.
    """
    result = np.zeros(missing_mask.shape[1], dtype=bool)
    if len(data.classes) < 2:
        return result
    missing_mask, data = missing_mask[data.codes >= 0], data.get_info().take(data.codes >= 0)
    indices = np.flatnonzero(missing_mask.any(axis=0) & ~missing_mask.all(axis=0))
    missing_mask, class_counts = missing_mask[:, indices], data.class_counts[:, None]
    fractions = encode_one_hot(data.codes, len(class_counts)).T @ missing_mask / class_counts
    fractions = np.clip(
        missing_mask.mean(axis=0), 1 - (1 - fractions) / _TRAINING_FRACTION, fractions / _TRAINING_FRACTION
    )
    # Replicates tend to be missing together, so the counts are scaled to the number of specimens.
    class_sizes = _TRAINING_FRACTION * class_counts * count_specimens(data).sum() / len(data)
    observed = class_sizes * np.stack([fractions, 1 - fractions])
    expected = observed.sum(axis=1, keepdims=True) * class_counts / len(data)
    statistics = 2 * xlogy(observed, observed / expected).sum(axis=(0, 1))
    result[indices] = chdtrc(len(class_counts) - 1, np.maximum(statistics, 0)) * len(indices) <= _MAX_P_VALUE
    return result
