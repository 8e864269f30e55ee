"""The specimen groupings and the class columns that the Data step offers."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from discerna.commands.common.grouping import generate_rules
from discerna.commands.common.named_replicates import has_specimen_shape, is_pure
from discerna.core import limits
from discerna.core.dataset import Dataset, Origin
from discerna.core.formatting import truncate_text
from discerna.core.metadata_columns import format_levels
from discerna.io.cells import has_fractions
from discerna.io.class_labels import make_class_key
from discerna.io.column_names import is_batch_name, is_specimen_name, simplify_name
from discerna.io.feature_columns import can_hold_labels
from discerna.io.grouping_rule import GroupingRule, encode_specimens
from discerna.numerics.association import measure_group_similarity

# Groupings are sought among this many leading rows, which keeps replicates together.
_MAX_TESTED_ROWS = 2000
_MAX_GROUPINGS = 4
_MAX_EXAMPLE_LENGTH = 40
# A grouping is offered if it gives this fraction of the rows a replicate. A further one of the same column
# must have this many times more or fewer specimens.
_MIN_REPLICATE_FRACTION = 0.2
_MIN_COUNT_RATIO = 1.5
# A pattern must match this fraction of the names.
_MIN_MATCHED_FRACTION = 0.9
# Groups that cross the classes are offered if their rows are alike with this p-value.
_MAX_P_VALUE = 0.01
# Patterns that read well in a recipe or a command line. They replace those that give the same groups.
_SIMPLE_PATTERNS = ("(.*)_", "(.*)-", r"(.*)\.", "(.*) ")

_MAX_LABEL_SUGGESTIONS = 3
_MAX_SUGGESTED_CLASSES = 30
_MIN_MEAN_CLASS_SIZE = 3
_LABEL_HINT = re.compile(
    r"class|label|group|type|species|variety|cultivar|diagnos|status|origin|target|outcome"
)


@dataclass(frozen=True, eq=False)
class Grouping:
    """A way to group the rows into specimens.

    Attributes
    ----------
    source_column : str
        The column that the specimens come from.
    pattern : str or None
        The value of the option `group_pattern`.
    uses_ids : bool
        Whether `pattern` matches all sample names, so that the option `group` is not needed.
    groups : ndarray of shape (n_samples,)
        The specimen index of each sample, in order of first appearance.
    example : str
        The name and the size of the first specimen that has replicates.
    """

    source_column: str
    pattern: str | None
    uses_ids: bool
    groups: np.ndarray
    example: str

    @property
    def specimen_count(self) -> int:
        """The number of specimens."""
        return int(self.groups.max()) + 1

    @property
    def title(self) -> str:
        """A description without the regular expression."""
        return f"{'Part of' if self.pattern else 'Equal values in'} {self.source_column}"

    def matches(self, groups: np.ndarray | None) -> bool:
        """Return whether `groups` (n_samples,) divides the samples in the same way."""
        return groups is not None and np.array_equal(pd.factorize(groups)[0], self.groups)


def find_groupings(data: Dataset, detected_groups: np.ndarray | None) -> tuple[Grouping, ...]:
    """Return the columns and the parts of names that could identify specimens.

    The first is the one that gives `detected_groups` (n_samples,), and then those whose rows are most alike.
    """
    indices = np.arange(min(len(data), _MAX_TESTED_ROWS))
    X, y_encoded = data.X[indices], data.codes[indices]
    scored_groupings = []
    for rule, groups in _generate_distinct_rules(data, indices):
        column_name = "" if rule.pattern else rule.columns[0]
        has_repeats = (np.bincount(groups)[groups] > 1).mean() >= _MIN_REPLICATE_FRACTION
        is_simple = rule.pattern in _SIMPLE_PATTERNS
        if not (has_repeats and has_specimen_shape(groups, y_encoded, column_name, is_simple)):
            continue
        similarity = measure_group_similarity(X, groups, y_encoded)
        is_labeled = len(data.classes) > 1
        is_nested = is_labeled and is_pure(groups, y_encoded)
        if is_nested or is_specimen_name(column_name) or similarity.p_value < _MAX_P_VALUE:
            grouping = _build_grouping(rule, data)
            is_detected = grouping.matches(detected_groups)
            # A part of the names that crosses the classes is usually the number of the replicate.
            if is_detected or is_nested or not (rule.pattern and is_labeled):
                rank = (not is_detected, bool(rule.pattern), not is_simple, -similarity.effect_size)
                scored_groupings.append((rank, grouping))
    groupings: list[Grouping] = []
    for _, grouping in sorted(scored_groupings, key=lambda item: item[0]):
        if not (
            grouping.pattern and any(_supersedes(other, grouping, detected_groups) for other in groupings)
        ):
            groupings.append(grouping)
    return tuple(groupings[:_MAX_GROUPINGS])


def _supersedes(first: Grouping, second: Grouping, detected_groups: np.ndarray | None) -> bool:
    """Return whether `second` differs only in irregular names, or splits specimens that were detected."""
    if first.matches(detected_groups) and pd.Series(second.groups).groupby(first.groups).nunique().max() > 1:
        return True
    fewer, more = sorted([first.specimen_count, second.specimen_count])
    return first.source_column == second.source_column and more < _MIN_COUNT_RATIO * fewer


def suggest_label_columns(data: Dataset, cells: pd.DataFrame) -> tuple[tuple[str, int], ...]:
    """Return the columns that may hold the classes of unlabeled data, with their class counts, best first."""
    if len(data.classes) or data.target is not None:
        return ()
    columns = data.origin.columns
    candidates = []
    for index, column in enumerate(columns):
        is_text = bool(column.levels) or can_hold_labels(column)
        has_hint = bool(_LABEL_HINT.search(simplify_name(column.name)))
        is_outermost = index in (0, len(columns) - 1)
        if is_batch_name(column.name) or not (is_text or has_hint or is_outermost):
            continue
        values = cells[column.name].replace("", None).dropna()
        class_count = len({make_class_key(str(value)) for value in values.unique()[: limits.MAX_CLASSES]})
        is_complete = 2 * column.missing_count < len(data)
        if not is_complete or not 2 <= class_count <= min(
            _MAX_SUGGESTED_CLASSES, len(values) / _MIN_MEAN_CLASS_SIZE
        ):
            continue
        if not (pd.to_numeric(values, errors="coerce") % 1 > 0).any():
            candidates.append(((not has_hint, not is_text, not is_outermost), column.name, class_count))
    candidates.sort(key=lambda candidate: candidate[0])
    return tuple((name, count) for _, name, count in candidates[:_MAX_LABEL_SUGGESTIONS])


def _generate_distinct_rules(data: Dataset, indices: np.ndarray) -> Iterator[tuple[GroupingRule, np.ndarray]]:
    """Yield the simplest rule of each distinct grouping of the samples at `indices`, with its groups."""
    seen_rules, seen_partitions = set(), set()
    # The sample names are examined as the column that they are, whichever role it has now.
    unnamed = replace(data, ids=data.row_numbers, origin=Origin())
    for rule, cells in generate_rules(unnamed, indices):
        # Columns that are mostly empty hold remarks, and those with few values hold categories.
        values = data.metadata[rule.columns[0]]
        is_remark = 2 * pd.isna(cells).sum() > len(cells)
        is_category = rule.pattern and len(pd.unique(cells)) ** 2 <= len(cells)
        if is_remark or is_category or (values.dtype != object and has_fractions(values)):
            continue
        for pattern in (*_SIMPLE_PATTERNS, rule.pattern) if rule.pattern else (None,):
            variant = replace(rule, pattern=pattern)
            if variant in seen_rules:
                continue
            seen_rules.add(variant)
            if pattern and _count_matches(pattern, cells) < _MIN_MATCHED_FRACTION * pd.notna(cells).sum():
                continue
            groups, _ = _encode_groups(variant, cells)
            if groups.tobytes() not in seen_partitions:
                seen_partitions.add(groups.tobytes())
                yield variant, groups


def _count_matches(pattern: str, cells: np.ndarray) -> int:
    regex = re.compile(pattern)
    return sum(cell is not None and bool(regex.search(cell)) for cell in cells)


def _encode_groups(rule: GroupingRule, cells: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each sample's specimen index, and the specimens' names."""
    names = rule.apply_pattern(cells).copy()
    names[pd.isna(cells)] = None
    return encode_specimens(names)


def _build_grouping(rule: GroupingRule, data: Dataset) -> Grouping:
    cells = format_levels(data.metadata[rule.columns[0]])
    groups, names = _encode_groups(rule, cells)
    is_id = any(column.name == rule.columns[0] and column.role == "id" for column in data.origin.columns)
    uses_ids = is_id and rule.pattern is not None and _count_matches(rule.pattern, cells) == len(cells)
    sizes = np.bincount(groups)
    index = np.argmax(sizes > 1)
    example = f"“{truncate_text(names[index], _MAX_EXAMPLE_LENGTH)}” ({sizes[index]:,} rows)"
    return Grouping(rule.columns[0], rule.pattern, uses_ids, groups, example)
