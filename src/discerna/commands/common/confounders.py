"""Finding metadata that are confounded with the class or the response, and drift along the file's order."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import pandas as pd

from discerna.commands.common.named_replicates import has_specimen_shape
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.formatting import format_list, truncate_text
from discerna.core.messages import Message, Option
from discerna.core.metadata_columns import format_levels
from discerna.core.storable import storable
from discerna.io.categories import move_categories_to_metadata
from discerna.io.column_names import is_batch_name, is_date_name, is_quantity_name
from discerna.numerics.association import (
    MAX_TESTED_SAMPLES,
    compute_contingency_table,
    measure_dependence,
    measure_shared_trend,
    measure_trend,
)
from discerna.numerics.subsampling import subsample_randomly

# The probability of reporting any independent column, and that of each of the two tests of drift.
_COLUMN_FALSE_ALARM_RATE = 0.01
_DRIFT_FALSE_ALARM_RATE = 0.001
# The least effects that are reported: Cramér's V of a 65:35 imbalance, the fraction of the difference
# between the classes that drift explains, and the adjusted R^2 of drift in any other direction.
_MIN_CRAMERS_V = 0.3
_MIN_SHARED_DRIFT = 0.25
_MIN_DRIFT_R_SQUARED = 0.4
# A categorical feature is meant to go with the class, so it is reported only from an 80:20 imbalance.
_MIN_FEATURE_CRAMERS_V = 0.6
# A numeric feature with at most this many values, all whole numbers, may number instruments or batches.
_MAX_CODE_LEVELS = 6
# With more columns, no permutation p-value could reach the corrected significance level.
_MAX_COLUMNS = 15
_MIN_SPECIMENS = 8
# A numeric column with more distinct values is a quantity. A date or an order is then tested in bins.
_MAX_NUMERIC_LEVELS = 20
_ORDER_NAME = re.compile(r"(?i)order|inject|sequence|\b(run|day)\b")
_CLASS_NAME = re.compile(r"(?i)class|label|group|type|category|species")
_UNASSIGNED_ROLES = ("unused", "id", "feature")
_BIN_COUNT = 3
_ORDER_LEVELS = np.array([*(f"in its {part} third" for part in ("first", "middle", "last")), None])
_RESPONSE_NAMES = np.array([f"the {part} third of the responses" for part in ("lowest", "middle", "highest")])
# Drift in a regression is tested within strata of this many similar responses.
_RESPONSE_STRATUM_SIZE = 4
# Rows are sorted by a feature if this fraction of the successive differences has one sign or is zero.
_MIN_SORTED_FRACTION = 0.98
_MAX_DESCRIBED_COLUMNS = 2
_MAX_NAME_LENGTH = 40


@storable("confounder")
@dataclass(frozen=True, kw_only=True)
class Confounder:
    """A metadata column that depends on the class or the response or, if `column` is None, drift.

    Attributes
    ----------
    column : str or None
        The name of the column. None stands for the order of the rows.
    p_value, effect_size : float
        The effect size is Cramér's V for a column. For drift it is an adjusted R^2, or the fraction of the
        difference between the classes that it explains.
    description : str
        The sentences for the summary.
    """

    column: str | None
    p_value: float
    effect_size: float
    description: str


def find_confounders(data: Dataset, is_regression: bool = False) -> list[Confounder]:
    """Test the metadata and the order of `data`, on one row per specimen. The strongest column is first.

    They are tested against the classes or, if `is_regression`, against the response.
    """
    if is_regression:
        indices = np.flatnonzero(~np.isnan(np.asarray(data.target)))
    else:
        indices = np.flatnonzero((data.codes >= 0) | (not len(data.classes)))
    if data.groups is not None:
        keys = encode_groups(data.groups, len(data)) * (len(data.classes) + 1) + data.codes
        indices = indices[~pd.Series(keys[indices]).duplicated()]
    if len(indices) < _MIN_SPECIMENS:
        return []
    specimens = data.take(np.sort(subsample_randomly(indices, MAX_TESTED_SAMPLES)))
    # Beside measurements, a category may be a batch under any name. In a table of categories it is not.
    coded_features = _find_coded_features(specimens)
    category_names = {*specimens.indicator_columns, *coded_features}
    measured_count = specimens.measured_count
    if measured_count > len(specimens.indicator_columns):
        specimens = move_categories_to_metadata(specimens, keep_explicit=True)
    if measured_count - len(coded_features) > len(category_names):
        specimens = replace(specimens, metadata=specimens.metadata | coded_features)
    strata = specimens.codes
    if specimens.batches is not None:
        strata = _cross_strata(strata, encode_groups(specimens.batches, len(specimens)))
    if is_regression:
        y = np.asarray(specimens.target)
        strata = _cross_strata(strata, _bin_by_rank(y, len(y) // _RESPONSE_STRATUM_SIZE))
        specimens = replace(specimens, classes=_RESPONSE_NAMES, codes=_bin_by_rank(y, _BIN_COUNT))
    columns = sorted(
        _find_dependent_columns(specimens, category_names, is_regression),
        key=lambda column: -column.effect_size,
    )
    return [*columns, *_find_drift(specimens, strata, is_regression)]


def describe_confounders(confounders: list[Confounder]) -> list[str]:
    """Return the sentences on the strongest columns, the names of the others, and those on drift."""
    columns = [confounder for confounder in confounders if confounder.column is not None]
    lines = [confounder.description for confounder in columns[:_MAX_DESCRIBED_COLUMNS]]
    if others := columns[_MAX_DESCRIBED_COLUMNS:]:
        lines.append(f"Also confounded: {format_list(confounder.column for confounder in others)}.")
    return [*lines, *(confounder.description for confounder in confounders if confounder.column is None)]


def _find_coded_features(data: Dataset) -> dict[str, np.ndarray]:
    """Return the values of each feature that holds a few whole numbers, unless an option asked for it."""
    if data.axis is not None or not data.has_feature_names:
        return {}
    explicit_names = {column.name for column in data.origin.columns if column.reason}
    X = data.X[:, : data.measured_count]
    return {
        name: X[:, index]
        for index in np.flatnonzero(~(X % 1 > 0).any(axis=0))
        if (name := data.features[index]) not in explicit_names
        and pd.Series(X[:, index]).nunique() <= _MAX_CODE_LEVELS
        and not is_quantity_name(name)
    }


def _cross_strata(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return an integer for each pair of labels. Those of `second` are not negative."""
    return first * (second.max() + 1) + second


def _bin_by_rank(values: np.ndarray, n_bins: int) -> np.ndarray:
    """Return the index of each value's quantile bin. Equal values share a bin, and a missing one gets -1."""
    ranks = pd.Series(values).rank()
    return ((ranks - 1) * n_bins // ranks.count()).fillna(-1).to_numpy(int)


def _generate_factors(data: Dataset) -> Iterator[tuple[str, np.ndarray]]:
    """Yield the name and the levels, as text or None, of the batches and of each column that may be one."""
    if data.batches is not None:
        yield data.batch_name, data.batches
    assigned_names = {column.name for column in data.origin.columns if column.role not in _UNASSIGNED_ROLES}
    class_names = np.char.lower(data.get_class_names())
    for name, values in data.metadata.items():
        n_levels = pd.Series(values).nunique()
        if name in assigned_names or n_levels < 2:
            continue
        if 2 * n_levels > len(data) or (values.dtype != object and n_levels > _MAX_NUMERIC_LEVELS):
            if is_date_name(name) or _ORDER_NAME.search(name):
                yield name, _ORDER_LEVELS[_bin_by_rank(values, _BIN_COUNT)]
            continue
        levels = format_levels(values)
        restates_class = np.array_equal(np.char.lower(levels.astype(str)), class_names) or (
            _CLASS_NAME.search(name) and _is_constant_within_classes(levels, data.codes)
        )
        # Many small levels are specimens, which the detection of replicates has examined.
        is_specimen = has_specimen_shape(encode_groups(values, len(data)), data.codes, name)
        if is_batch_name(name) or not (restates_class or is_specimen):
            yield name, levels


def _find_dependent_columns(
    data: Dataset, category_names: Collection[str], is_regression: bool
) -> Iterator[Confounder]:
    factors = list(islice(_generate_factors(data), _MAX_COLUMNS)) if len(data.classes) > 1 else []
    for name, levels in factors:
        known_mask = pd.notna(levels)
        if not known_mask.any():
            continue
        is_feature = name in category_names
        min_effect_size = _MIN_FEATURE_CRAMERS_V if is_feature else _MIN_CRAMERS_V
        p_value, effect_size = measure_dependence(levels[known_mask], data.codes[known_mask], min_effect_size)
        if p_value < _COLUMN_FALSE_ALARM_RATE / len(factors) and effect_size >= min_effect_size:
            description = _describe_column(
                name, levels[known_mask], data.take(known_mask), is_feature, is_regression
            )
            yield Confounder(column=name, p_value=p_value, effect_size=effect_size, description=description)


def _describe_column(
    name: str, levels: np.ndarray, data: Dataset, is_feature: bool, is_regression: bool
) -> str:
    """Describe the level and the class that are most associated, and what follows for the estimate."""
    outcome = "response" if is_regression else "class"
    relation = "is a variable, and may be" if is_feature else "is"
    finding = f"The column {name!r} {relation} confounded with the {outcome}:"
    if _is_constant_within_classes(levels, data.codes):
        return (
            f"{finding} it is constant within each class. Unless it only describes the classes, these data "
            "cannot tell its effect from theirs."
        )
    counts = compute_contingency_table(levels, data.codes)
    class_sizes = counts.sum(axis=0)
    inside = counts / class_sizes
    outside = (counts.sum(axis=1, keepdims=True) - counts) / (len(data) - class_sizes)
    cell = level_index, class_index = np.unravel_index((inside - outside).argmax(), counts.shape)
    level = truncate_text(np.unique(levels)[level_index], _MAX_NAME_LENGTH)
    subset = data.classes[class_index] if is_regression else f"class {data.classes[class_index]}"
    finding += f" it is {level} in {inside[cell]:.0%} of {subset}, and in {outside[cell]:.0%} of the rest."
    if data.batches is not None and name == data.batch_name:
        return f"{finding} Rely on the figure for a new batch."
    if not is_feature:
        finding += f" A model may recognise it instead of the {outcome}."
    return Message(t"{finding} If it is a day, supplier or instrument, add {Option('batch', name)}.")


def _is_constant_within_classes(levels: np.ndarray, y_encoded: np.ndarray) -> bool:
    return bool(pd.Series(levels).groupby(y_encoded).nunique().max() <= 1)


def _find_drift(data: Dataset, strata: np.ndarray, is_regression: bool) -> Iterator[Confounder]:
    """Test for a trend within `strata`, so that sorting by class, batch or response is not drift."""
    positions = data.row_numbers.astype(float)
    description = "The measurements drift along the order of the rows"
    p_value, effect_size = measure_shared_trend(data.X, positions, strata)
    if len(data.classes) > 1 and p_value < _DRIFT_FALSE_ALARM_RATE and effect_size >= _MIN_SHARED_DRIFT:
        outcome = "responses" if is_regression else "classes"
        description += f", in the direction in which the {outcome} differ"
    else:
        p_value, effect_size = measure_trend(data.X, positions, strata)
        if p_value >= _DRIFT_FALSE_ALARM_RATE or effect_size < _MIN_DRIFT_R_SQUARED:
            return
    if _is_sorted_by_any_column(np.c_[data.X, data.target] if is_regression else data.X, strata):
        return
    description += ". If that is the order of measurement, a model may do worse on a new run."
    if data.batches is None:
        description = Message(t"{description} To test that, name the days or runs with {Option('batch')}.")
    yield Confounder(column=None, p_value=p_value, effect_size=effect_size, description=description)


def _is_sorted_by_any_column(values: np.ndarray, strata: np.ndarray) -> bool:
    """Return whether a column of `values` that has many distinct values is monotonic within the strata."""
    differences = pd.DataFrame(values).groupby(strata).diff()
    n_rises, n_falls = (differences > 0).sum(), (differences < 0).sum()
    n_changes = n_rises + n_falls
    is_monotonic = np.maximum(n_rises, n_falls) >= _MIN_SORTED_FRACTION * n_changes
    return bool((is_monotonic & (n_changes >= _MIN_SPECIMENS)).any())
