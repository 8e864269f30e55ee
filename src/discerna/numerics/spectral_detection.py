"""Whether data are spectra, judged by the axis, by the feature names or by the values."""

import re
from collections.abc import Sequence

import numpy as np

_MIN_FEATURE_COUNT = 30
"""With fewer features, a table can be smooth by chance."""
_MAX_INSPECTED_SAMPLES = 41
_MAX_ROUGHNESS = 0.5
"""Roughness is 1 for white noise and close to 0 for a smooth curve."""
_MAX_NOISY_ROUGHNESS = 0.25
"""The limit at the long lag, at which tables whose related columns are adjacent reach 0.4."""
_SHORT_LAG = 8
_FEATURES_PER_LONG_LAG = 6
"""The long lag spans one part in this many of the curve."""
_MONOTONIC_RANK_CORRELATION = 0.9
_MAX_RELATIVE_STEP_CHANGE = 0.1
_MAX_ROUNDING_UNITS = 2.5
"""Rounding changes the consecutive steps of a sampled axis by at most two units of its last digit."""
_MAX_IRREGULAR_FRACTION = 1 / 3
"""A spectrum is irregular only where regions were cut out."""


def is_peak_list(axis: np.ndarray) -> bool:
    """Return whether `axis` holds the positions of separate peaks, and not those of a sampled curve."""
    steps = np.abs(np.diff(axis[::2].astype(float)))  # overlapping scans interleave two regular axes
    changes = np.abs(np.diff(steps))
    changes = changes[changes > _MAX_RELATIVE_STEP_CHANGE * steps[1:]]
    irregular_mask = changes > _MAX_ROUNDING_UNITS * changes.min(initial=np.inf)
    return bool(irregular_mask.sum() > _MAX_IRREGULAR_FRACTION * len(steps))


def has_numbered_names(names: Sequence[str]) -> bool:
    """Return whether the features differ in name only by a number, as the points of a spectrum do."""
    return len({re.sub(r"[-+.,]?\d+", "", name) for name in names}) == 1


def is_spectral_data(X: np.ndarray) -> bool:
    """Return whether adjacent features are much more similar than distant ones.

    Feature names are not used: spectra may have none, and a table may have numbered columns.
    """
    if X.shape[1] < _MIN_FEATURE_COUNT:
        return False
    X_subset = X[np.linspace(0, len(X) - 1, min(len(X), _MAX_INSPECTED_SAMPLES)).astype(int)]
    observed_counts = (~np.isnan(X_subset)).sum(axis=0)
    X_subset = X_subset[:, observed_counts > 0]
    observed_counts = observed_counts[observed_counts > 0]
    feature_indices = np.arange(X_subset.shape[1])
    if len(feature_indices) < _MIN_FEATURE_COUNT:
        return False
    medians = np.sort(X_subset, axis=0)[(observed_counts - 1) // 2, feature_indices]
    deviations = X_subset - medians
    long_lag = len(feature_indices) // _FEATURES_PER_LONG_LAG
    lag = min(_SHORT_LAG, long_lag)
    if min(_compute_roughness(X_subset, lag), _compute_roughness(medians[None], lag)) > _MAX_ROUGHNESS:
        # In noisy spectra, as from Raman with fluorescence, only a long lag shows the curve.
        return all(
            _compute_roughness(part, long_lag) < _MAX_NOISY_ROUGHNESS for part in (X_subset, deviations)
        )
    # A table with columns sorted by magnitude has smooth medians too, but rough deviations from them.
    ranks = np.argsort(np.argsort(medians, kind="stable"))
    is_monotonic = abs(np.corrcoef(ranks, feature_indices)[0, 1]) > _MONOTONIC_RANK_CORRELATION
    return not is_monotonic or _compute_roughness(deviations, lag) < _MAX_ROUGHNESS


def _compute_roughness(X: np.ndarray, lag: int) -> float:
    """Return the mean absolute difference between adjacent features, over that of features `lag` apart."""
    adjacent_differences = np.abs(np.diff(X))
    lagged_differences = np.abs(X[:, lag:] - X[:, :-lag])
    if not np.nansum(lagged_differences) > 0 or np.isnan(adjacent_differences).all():
        return 1.0
    return float(np.nanmean(adjacent_differences) / np.nanmean(lagged_differences))
