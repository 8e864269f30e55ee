"""Checks for likely errors in a dataset. Each problem is reported as one message."""

import difflib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from discerna.commands.common.class_selection import find_control_classes, find_qc_class
from discerna.commands.common.confounders import describe_confounders, find_confounders
from discerna.commands.common.mixed_units import describe_mixed_features, describe_mixed_units
from discerna.commands.common.replicates import group_replicates
from discerna.core.dataset import Dataset
from discerna.core.events import collect_notices
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Message, Option, Text
from discerna.numerics.near_duplicates import find_exact_duplicates, hash_rows

OUTLIER_DISTANCE = 15
"""Robust standard deviations outside the interdecile range from which a value is reported as an outlier.
It is large so that skewed variables are not reported, while a misplaced decimal point usually is."""

_MIN_SKEWED_FEATURES = 20
"""Outliers in this many features, and in different samples, are not typing errors."""

_MISSING_VALUE_CODES = (-9999, -999, -99, 999, 9999, 99999)
_UNAMBIGUOUS_CODES = (-9999, -999)
"""Codes that are reported at any distance from the other values, unless the feature is mostly negative."""
_MIN_CODE_DISTANCE = 3
"""Robust standard deviations from the nearest decile beyond which any other code is reported."""
_NORMAL_INTERDECILE_RANGE = 2.56
"""Distance between the 10th and the 90th percentile of a normal distribution, in standard deviations."""

# Below these numbers of samples, the checks would often report chance results.
_MIN_SAMPLES_FOR_DECILES = 10
_MIN_SAMPLES_FOR_COLUMN_CHECKS = 5
_MIN_CLASS_SIZE_FOR_SEPARATION = 8

_MIN_CLASS_SIZE = 5
_MAX_CLASS_SIZE_RATIO = 10
_MAX_MISSPELLED_CLASS_SIZE = 2
_MIN_SPELLING_SIMILARITY = 0.75
_MAX_SPELLING_CHECKS = 50
_POSSIBLE_CONTROL_NAMES = ("pool", "standard")
_MAX_EXAMPLES = 3

# Statistics of the columns of a large table come from a subsample of about this size.
_SUBSAMPLE_CELLS = 2_000_000
_MIN_SUBSAMPLE_SIZE = 200


@dataclass(frozen=True, eq=False)
class _FeatureRanges:
    """The extreme and the typical values of each feature.

    Attributes
    ----------
    extremes : ndarray of shape (n_features, 2)
        Minimum and maximum.
    deciles : ndarray of shape (n_features, 2)
        10th and 90th percentile.
    """

    extremes: np.ndarray
    deciles: np.ndarray

    @classmethod
    def from_dataset(cls, data: Dataset, extremes: np.ndarray) -> Self:
        """Estimate the deciles of the observed values from a subsample of `data`."""
        X_sorted = np.sort(_subsample_dataset(data).X, axis=0)  # NaN sorts last.
        last_observed = np.maximum((~np.isnan(X_sorted)).sum(axis=0) - 1, 0)
        indices = np.round(np.outer([0.1, 0.9], last_observed)).astype(int)
        return cls(extremes, np.take_along_axis(X_sorted, indices, axis=0).T)

    @property
    def distances(self) -> np.ndarray:
        """Each extreme's distance from its decile in robust standard deviations. 0 for equal deciles."""
        lower, upper = self.deciles.T
        robust_std = np.where(upper > lower, (upper - lower) / _NORMAL_INTERDECILE_RANGE, np.nan)
        return np.nan_to_num(np.abs(self.extremes - self.deciles) / robust_std[:, None])

    @property
    def code_mask(self) -> np.ndarray:
        """Which extremes look like codes for a missing value."""
        mask = np.isin(self.extremes, _MISSING_VALUE_CODES) & (self.distances > _MIN_CODE_DISTANCE)
        mask[:, 0] |= np.isin(self.extremes[:, 0], _UNAMBIGUOUS_CODES) & (self.deciles[:, 1] >= 0)
        return mask


def find_data_problems(data: Dataset) -> list[str]:
    """Run all checks on `data`, and return a message for each problem."""
    with collect_notices() as replicate_notices:
        confounders = find_confounders(group_replicates(data), is_regression=data.target is not None)
    checks = (
        _check_units,
        _check_missing_values,
        _check_extreme_values,
        _check_duplicate_features,
        _check_separating_features,
        _check_classes,
        _check_conflicting_labels,
        _check_sample_ids,
    )
    problems = [Message(problem) for check in checks for problem in check(data)]
    return [*replicate_notices, *describe_confounders(confounders), *problems]


def describe_missing_value_codes(data: Dataset) -> list[str]:
    """Return a message for each value, such as -999, that probably stands for a missing value."""
    if len(data) < _MIN_SAMPLES_FOR_DECILES:
        return []
    # Every analysis runs this check, so the two cheapest tests come first.
    minimum = np.fmin.reduce(data.X, axis=None, initial=0.0)
    maximum = np.fmax.reduce(data.X, axis=None, initial=0.0)
    if not any(minimum <= code <= maximum for code in _MISSING_VALUE_CODES):
        return []
    extremes = _compute_extremes(data.X)
    if not np.isin(extremes, _MISSING_VALUE_CODES).any():
        return []
    ranges = _FeatureRanges.from_dataset(data, extremes)
    return [Message(problem) for problem in _check_missing_value_codes(data, ranges)]


def _compute_extremes(X: np.ndarray) -> np.ndarray:
    return np.column_stack([np.fmin.reduce(X), np.fmax.reduce(X)])


def _subsample_dataset(data: Dataset) -> Dataset:
    reduction_factor = min(data.X.size // _SUBSAMPLE_CELLS, len(data) // _MIN_SUBSAMPLE_SIZE)
    if reduction_factor <= 1:
        return data
    return data.take(np.random.default_rng(0).random(len(data)) * reduction_factor < 1)


def _format_features(data: Dataset, feature_mask: np.ndarray) -> str:
    return format_list(data.features[index] for index in np.flatnonzero(feature_mask))


def _check_units(data: Dataset) -> Iterator[Text]:
    if problem := describe_mixed_units(data):
        yield problem
    else:
        yield from describe_mixed_features(data)


def _check_missing_values(data: Dataset) -> Iterator[Text]:
    missing_mask = np.isnan(data.X)
    if not missing_mask.any():
        return
    row_numbers = data.row_numbers[missing_mask.mean(axis=1) > 0.5]
    if len(row_numbers):
        yield (
            f"More than half of the values are missing in {format_count(len(row_numbers), 'row')}: "
            f"{format_list(row_numbers)}."
        )
    feature_mask = missing_mask.mean(axis=0) > 0.5
    if feature_mask.any():
        yield (
            t"More than half of the values are missing in {_format_features(data, feature_mask)}. "
            t"Use {Option('drop')} to exclude a column."
        )


def _check_extreme_values(data: Dataset) -> Iterator[Text]:
    if len(data) < _MIN_SAMPLES_FOR_DECILES:
        return
    ranges = _FeatureRanges.from_dataset(data, _compute_extremes(data.X))
    yield from _check_missing_value_codes(data, ranges)
    yield from _check_outliers(data, ranges)
    yield from _check_nearly_constant_features(data, ranges)


def _check_missing_value_codes(data: Dataset, ranges: _FeatureRanges) -> Iterator[Text]:
    code_mask = ranges.code_mask
    for code in np.unique(ranges.extremes[code_mask]).astype(int).tolist():
        feature_mask = (code_mask & (ranges.extremes == code)).any(axis=1)
        yield (
            t"{code} in {_format_features(data, feature_mask)} looks like a code for a missing value. "
            t"If so, add {Option('missing', code)}."
        )


def _check_outliers(data: Dataset, ranges: _FeatureRanges) -> Iterator[Text]:
    distances = np.where(ranges.code_mask, 0, ranges.distances)
    max_distances = distances.max(axis=1)
    affected_mask = max_distances > OUTLIER_DISTANCE
    if not (n_affected := int(affected_mask.sum())):
        return
    if n_affected >= _MIN_SKEWED_FEATURES and (ranges.extremes[affected_mask] >= 0).all():
        row_counts = np.bincount(np.nanargmax(data.X[:, affected_mask], axis=0))
        if row_counts.max() < n_affected / 2:  # otherwise one sample is at fault
            yield (
                t"{format_count(n_affected, 'variable')} are strongly skewed, as intensities often are. "
                t"Logarithms suit them, as in {Option('preprocess', 'log2,autoscale')}."
            )
            return
    examples = []
    for feature_index in np.argsort(-max_distances, kind="stable")[: min(n_affected, _MAX_EXAMPLES)]:
        value = ranges.extremes[feature_index, distances[feature_index].argmax()]
        row_number = data.row_numbers[np.argmax(data.X[:, feature_index] == value)]
        examples.append(f"{value:g} in row {row_number} of {data.features[feature_index]}")
    yield (
        t"Extreme outliers in {format_count(n_affected, 'variable')}, such as {'; '.join(examples)}. "
        t"Use {Option('edit')} to correct a typing error."
    )


def _check_nearly_constant_features(data: Dataset, ranges: _FeatureRanges) -> Iterator[Text]:
    lower_decile, upper_decile = ranges.deciles.T
    minimum, maximum = ranges.extremes.T
    candidate_mask = (lower_decile == upper_decile) & (minimum < maximum)
    deviations = np.nan_to_num(data.X[:, candidate_mask] - lower_decile[candidate_mask])
    feature_mask = candidate_mask.copy()
    feature_mask[candidate_mask] = np.count_nonzero(deviations, axis=0) == 1
    if feature_mask.any():
        yield f"Only one row differs from the rest in {_format_features(data, feature_mask)}."


def _check_duplicate_features(data: Dataset) -> Iterator[Text]:
    """Find equal non-constant columns: by their hashes on a subsample, then by all their values."""
    if len(data) < _MIN_SAMPLES_FOR_COLUMN_CHECKS:
        return
    X = _subsample_dataset(data).X
    minimum, maximum = _compute_extremes(X).T
    hashes = pd.Series(hash_rows(X.T))[maximum > minimum]
    repeated_hashes = hashes[hashes.duplicated(keep=False)]
    equalities = [
        " = ".join(data.features[index] for index in feature_indices[:_MAX_EXAMPLES])
        for feature_indices in repeated_hashes.groupby(repeated_hashes).groups.values()
        if _has_equal_columns(data.X[:, feature_indices])
    ]
    if equalities:
        yield f"Equal columns: {format_list(equalities)}."


def _has_equal_columns(X: np.ndarray) -> bool:
    return np.array_equal(X, np.broadcast_to(X[:, :1], X.shape), equal_nan=True)


def _check_separating_features(data: Dataset) -> Iterator[Text]:
    """Find features in which the ranges of no two classes overlap, which suggests target leakage."""
    if len(data.classes) < 2 or data.axis is not None:
        return
    subsample = _subsample_dataset(data)
    if len(subsample.classes) < 2 or subsample.class_counts.min() < _MIN_CLASS_SIZE_FOR_SEPARATION:
        return
    labeled_mask = subsample.codes >= 0
    by_class = pd.DataFrame(subsample.X[labeled_mask], copy=False).groupby(subsample.codes[labeled_mask])
    class_minima = np.sort(by_class.min().to_numpy(), axis=0)
    class_maxima = np.sort(by_class.max().to_numpy(), axis=0)
    feature_mask = (class_minima[1:] > class_maxima[:-1]).all(axis=0)
    if feature_mask.any():
        yield (
            f"A single variable separates all classes: {_format_features(data, feature_mask)}. "
            "Check that it was measured, and not derived from the class."
        )


def _check_classes(data: Dataset) -> Iterator[Text]:
    if len(data.classes) < 2:
        return
    class_names = data.classes.astype(str)
    class_counts = data.class_counts
    small_mask = class_counts < _MIN_CLASS_SIZE
    if small_mask.any():
        yield (
            t"Fewer than {_MIN_CLASS_SIZE} samples in {format_list(class_names[small_mask])}. "
            t"Use {Option('exclude_classes')} to exclude a class."
        )
    elif class_counts.max() >= _MAX_CLASS_SIZE_RATIO * class_counts.min():
        yield f"The largest class has {class_counts.max():,} samples and the smallest {class_counts.min():,}."

    rare_names = class_names[class_counts <= _MAX_MISSPELLED_CLASS_SIZE].tolist()
    common_names = class_names[~small_mask].tolist()
    for rare_name in rare_names[:_MAX_SPELLING_CHECKS]:
        if matches := difflib.get_close_matches(
            rare_name, common_names, n=1, cutoff=_MIN_SPELLING_SIMILARITY
        ):
            yield f"The class {rare_name!r} may be a misspelling of {matches[0]!r}."

    control_names = class_names[
        find_control_classes(data) | np.isin(np.char.lower(class_names), _POSSIBLE_CONTROL_NAMES)
    ].tolist()
    if control_names and not getattr(data.origin.options, "requests_quality_control", False):
        qc_name = find_qc_class(data)
        use = t", or {Option('qc', qc_name)} to correct and filter the variables by them" if qc_name else ""
        yield (
            t"{format_list(control_names)} may be quality control samples. "
            t"If so, add {Option('exclude_classes', control_names[0])}{use}."
        )


def _check_conflicting_labels(data: Dataset) -> Iterator[Text]:
    if len(data.classes) < 2:
        return
    labels = pd.Series(np.where(data.codes >= 0, data.codes, np.nan))
    groupings = {"belong to one specimen": data.groups, "have equal values": find_exact_duplicates(data.X)}
    for relation, groups in groupings.items():
        if groups is None:
            continue
        by_group = labels.groupby(groups)
        conflict_mask = (by_group.transform("max") > by_group.transform("min")).to_numpy()
        if conflict_mask.any():
            row_numbers = data.row_numbers[conflict_mask]
            yield f"Rows that {relation} have different classes: {format_list(row_numbers)}."


def _check_sample_ids(data: Dataset) -> Iterator[Text]:
    if data.groups is not None:
        return
    ids = pd.Series(data.ids)
    repeated_ids = ids[ids.duplicated()].unique()
    if len(repeated_ids):
        yield (
            f"{format_count(len(repeated_ids), 'sample name')} used more than once: "
            f"{format_list(repeated_ids)}."
        )
