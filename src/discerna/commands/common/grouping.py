"""Finding the rule that gives the specimens of a training set, for a model to apply to new samples."""

import re
from collections import Counter
from collections.abc import Iterator

import numpy as np
import pandas as pd

from discerna.commands.common.named_replicates import SINGLE_TOKEN_SLICES, STEM_SLICES, split_name
from discerna.core.dataset import DatasetInfo, encode_groups
from discerna.core.metadata_columns import format_levels
from discerna.io.column_names import is_batch_name, is_specimen_name
from discerna.io.grouping_rule import GroupingRule, encode_specimens, get_sample_names

_MAX_TESTED_SAMPLES = 2000
_MAX_TESTED_COLUMNS = 40
_MAX_NAME_FORMATS = 8
_MAX_MISMATCH_FRACTION = 0.1
"""A rule may split or join this fraction of the training groups, which near-copies can have merged."""


def find_grouping_rule(training: DatasetInfo, source: DatasetInfo) -> GroupingRule | None:
    """Return the declared rule of `source`, or else the first that reproduces the groups of `training`.

    `training` holds the samples of `source` that were trained on, with their detected replicates grouped.
    """
    options = source.origin.options
    columns = tuple(column.name for column in source.origin.columns if column.role == "group")
    if pattern := options.group_pattern if options else None:
        texts = (format_levels(source.metadata[name]) for name in columns if name in source.metadata)
        matches_column = any(re.search(pattern, cell) for column in texts for cell in column if cell)
        return GroupingRule(columns, not matches_column, pattern)
    if columns:
        return None if all(map(is_batch_name, columns)) else GroupingRule(columns)

    source_rows = pd.Index(source.row_numbers)
    if not source_rows.is_unique:
        return None
    groups = encode_groups(training.groups, len(training))
    tested_indices = np.argsort(groups, kind="stable")[:_MAX_TESTED_SAMPLES]
    groups, indices = groups[tested_indices], source_rows.get_indexer(training.row_numbers[tested_indices])
    group_count = len(np.unique(groups))
    max_mismatch_count = _MAX_MISMATCH_FRACTION * min(group_count, len(groups) - group_count)
    for rule, cells in generate_rules(source, indices):
        specimen_indices, names = encode_specimens(rule.apply_pattern(cells))
        pair_count = len(np.unique(groups * len(names) + specimen_indices))
        if pair_count - min(group_count, len(names)) <= max_mismatch_count:
            return rule
    return None


def generate_rules(source: DatasetInfo, indices: np.ndarray) -> Iterator[tuple[GroupingRule, np.ndarray]]:
    """Yield each possible rule, with the text of the samples at `indices` that it applies to."""
    id_names = {column.name for column in source.origin.columns if column.role == "id"}
    names = [name for name in source.metadata if name not in id_names and not is_batch_name(name)]
    texts: dict[tuple[str, ...], np.ndarray] = {
        (name,): format_levels(source.metadata[name][indices])
        for name in sorted(names, key=lambda name: not is_specimen_name(name))[:_MAX_TESTED_COLUMNS]
    }
    if (sample_names := get_sample_names(source)) is not None:
        texts = {(): sample_names[indices]} | texts
    for columns, cells in texts.items():
        yield GroupingRule(columns, not columns, is_detected=True), cells
    for columns, cells in texts.items():
        if columns and source.metadata[columns[0]].dtype != object:
            continue
        formats = Counter(tuple(map(str.isdigit, split_name(cell))) for cell in cells if cell is not None)
        for stem in (*STEM_SLICES, *SINGLE_TOKEN_SLICES):
            patterns = [_build_pattern(digits, stem) for digits, _ in formats.most_common(_MAX_NAME_FORMATS)]
            if pattern := "|".join(filter(None, patterns)):
                yield GroupingRule(columns, not columns, pattern, is_detected=True), cells


def _build_pattern(digit_flags: tuple[bool, ...], stem: slice) -> str:
    """Return the regular expression that captures the tokens `stem` of names with the same format.

    `digit_flags` tells whether each token is a run of digits or of letters. A name of another format does
    not match, so that a rule learned from "S1_001" does not join "N1" and "N2".
    """
    tokens = [r"\d++" if is_digit else r"[^\W\d_]++" for is_digit in digit_flags]
    indices = range(len(tokens))[stem]
    if not indices:
        return ""
    tokens[indices[0]] = f"({tokens[indices[0]]}"
    tokens[indices[-1]] += ")"
    return r"^[\W_]*+" + r"[\W_]*+".join(tokens) + r"(?:\.[A-Za-z][A-Za-z\d]{1,4}|[\W_]*+)$"
