"""The decision whether empty cells are amounts below a detection limit, and the scale of those amounts."""

import numpy as np
import pandas as pd
lazy from scipy.stats import spearmanr

from discerna.commands.common.class_selection import find_control_classes
from discerna.commands.common.missing_patterns import (
    find_class_dependent_features,
    find_selectively_missing_features,
)
from discerna.core.dataset import Dataset
from discerna.numerics.medians import compute_medians
from discerna.numerics.spectral_detection import is_spectral_data
from discerna.numerics.subsampling import subsample_evenly

_MIN_TABLE_FEATURES = 20
"""This many features without negative values are taken for amounts of one kind."""
_MIN_INCOMPLETE_FEATURES = 10
_MAX_LEVEL_CORRELATION = -0.5
"""A detection limit gives -0.6 to -0.95. With a weaker trend, values are missing for other causes too."""
_MAX_LEVEL_P_VALUE = 0.001
_MAX_NONPOSITIVE_FRACTION = 0.01
"""A table with more zeros has another way to say "not detected"."""
_MIN_ABSENT_FRACTION = 1 / 3
"""As if one of three equal classes lacked the feature. Fewer empty cells often have technical causes."""
_MIN_BATCH_SIZE = 8
"""A smaller batch may lack a rare feature by chance."""
_MIN_MISSING_DIFFERENCE = 0.5
_MIN_COMPARED_VALUES = 3
_MIN_FOLD_RANGE = 4.0
"""Values that span this ratio come near enough to zero for a detection limit to explain their absence."""
_MIN_DISTINCT_FRACTION = 0.25
"""Scores and codes have fewer distinct values than this."""
_MAX_LOGARITHM = 40.0
"""log2 of 10^12, above the counts of any detector."""
_MAX_LOG_LEVEL_RATIO = 3.0
"""The levels of amounts span decades, and those of their logarithms less than this ratio."""
_MIN_NEGATIVE_FRACTION = 0.2
"""With more negative values than baseline noise explains, the values are log-ratios or centred."""
_MAX_INSPECTED_SAMPLES = 500


def looks_logarithmic(X: np.ndarray) -> bool:
    """Return whether the values of `X` are probably logarithms of amounts."""
    X = subsample_evenly(X, _MAX_INSPECTED_SAMPLES)
    levels = compute_medians(X)
    levels = levels[~np.isnan(levels)]
    if not len(levels):
        return False
    if (X < 0).sum() > _MIN_NEGATIVE_FRACTION * (~np.isnan(X)).sum():
        return True
    low, high = np.quantile(levels, [0.05, 0.95])
    lowest, highest = np.fmin.reduce(X, axis=None), np.fmax.reduce(X, axis=None)
    is_narrow = high < _MAX_LOG_LEVEL_RATIO * low and lowest > 1 and highest < _MAX_LOGARITHM
    return bool(is_narrow and X.shape[1] >= _MIN_TABLE_FEATURES)


def is_amount_table(X: np.ndarray) -> bool:
    """Return whether the measured features `X` are many amounts of one kind, with empty cells for zeros."""
    return X.shape[1] >= _MIN_TABLE_FEATURES and bool(
        (X <= 0).sum() <= _MAX_NONPOSITIVE_FRACTION * (~np.isnan(X)).sum()
    )


def find_non_detect_features(data: Dataset) -> np.ndarray:
    """Return the mask (measured_count,) of the features whose empty cells look like non-detects.

    In a table of amounts, all do if the weak features are those that are missing, and otherwise those that
    many samples lack. Neither rule uses labels. In any table, an amount does that one class lacks in every
    training set.
    """
    data = _exclude_control_rows(data)
    X = data.X[:, : data.measured_count]
    missing_mask = np.isnan(X)
    incomplete_mask = missing_mask.any(axis=0) & ~missing_mask.all(axis=0)
    result = np.zeros(X.shape[1], dtype=bool)
    if not incomplete_mask.any() or data.axis is not None or is_spectral_data(data.X):
        return result
    if has_amounts := is_amount_table(X):
        if incomplete_mask.sum() >= _MIN_INCOMPLETE_FEATURES and _lacks_weak_features(X):
            return incomplete_mask
        result = find_selectively_missing_features(data, missing_mask)
        result &= missing_mask.mean(axis=0) >= _MIN_ABSENT_FRACTION
        result &= ~_find_unmeasured_features(data, missing_mask)
    for index in np.flatnonzero(find_class_dependent_features(data, missing_mask) & ~result):
        result[index] = _is_absent_from_class(X[:, index], data.codes, has_amounts)
    return result


def _find_unmeasured_features(data: Dataset, missing_mask: np.ndarray) -> np.ndarray:
    """Return the mask of the features that are absent from a whole batch, which was not analyzed for them."""
    if data.batches is None:
        return np.zeros(missing_mask.shape[1], dtype=bool)
    batch_indices = pd.factorize(data.batches)[0]
    large_batches = np.flatnonzero(np.bincount(batch_indices + 1)[1:] >= _MIN_BATCH_SIZE)
    absent_masks = [missing_mask[batch_indices == index].all(axis=0) for index in large_batches]
    return np.reshape(absent_masks, (-1, missing_mask.shape[1])).any(axis=0)


def _exclude_control_rows(data: Dataset) -> Dataset:
    control_mask = np.append(find_control_classes(data), False)[data.codes]
    return data.take(~control_mask) if control_mask.any() and not control_mask.all() else data


def _lacks_weak_features(X: np.ndarray) -> bool:
    """Return whether the missing fraction of a feature falls with its level. This uses no labels."""
    X = subsample_evenly(X, _MAX_INSPECTED_SAMPLES)
    levels = compute_medians(X)
    levels, fractions = levels[~np.isnan(levels)], np.isnan(X).mean(axis=0)[~np.isnan(levels)]
    if not (len(levels) and np.ptp(levels) and np.ptp(fractions)):
        return False
    correlation, p_value = spearmanr(levels, fractions)
    return bool(correlation <= _MAX_LEVEL_CORRELATION and p_value <= _MAX_LEVEL_P_VALUE)


def _is_absent_from_class(values: np.ndarray, y_encoded: np.ndarray, has_amounts: bool) -> bool:
    """Return whether a feature is an amount that is too low to detect in the class that lacks it most."""
    values, y_encoded = values[y_encoded >= 0], y_encoded[y_encoded >= 0]
    missing_mask = np.isnan(values)
    fractions = np.bincount(y_encoded, missing_mask) / np.bincount(y_encoded)
    observed = values[~missing_mask]
    is_amount = observed.min() > 0 and len(np.unique(observed)) >= _MIN_DISTINCT_FRACTION * len(observed)
    if not is_amount or np.ptp(fractions) < _MIN_MISSING_DIFFERENCE:
        return False
    class_mask = y_encoded[~missing_mask] == fractions.argmax()
    if class_mask.sum() >= _MIN_COMPARED_VALUES:  # what was detected there must be near the limit
        return bool(np.median(observed[class_mask]) < np.quantile(observed[~class_mask], 0.25))
    return has_amounts or bool(observed.max() >= _MIN_FOLD_RANGE * observed.min())
