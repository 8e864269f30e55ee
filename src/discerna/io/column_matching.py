"""Matching the columns of a table of new samples with those of the training data."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import NamedTuple

import numpy as np

from discerna.core.dataset import Role
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option
from discerna.io.axis import (
    is_index_sequence,
    is_same_axis,
    parse_axis_values,
)
from discerna.io.cell_corrections import convert_boolean_columns
from discerna.io.cells import has_fractions
from discerna.io.class_labels import make_class_key
from discerna.io.column_names import match_names
from discerna.io.column_roles import ColumnRoles, assign_metadata_roles
from discerna.io.options import ReadOptions
from discerna.io.table import RoleAssignment, Table
from discerna.io.value_patterns import is_row_counter

# Resolving each name in `use` scans all columns, so the features of a wider model are not passed to it.
_MAX_FORCED_FEATURES = 2000
# At most this many of the training file's other columns are tried as absent, which bounds the combinations.
_MAX_ABSENT_CANDIDATES = 12
# A table that has this proportion of the model's axis and nothing else is incomplete, not from another axis.
_MIN_INCOMPLETE_AXIS_PROPORTION = 0.6


class TrainingColumns(NamedTuple):
    """The attributes of a `Schema` that have the same names."""

    source_columns: list[str]
    other_columns: tuple[tuple[int, str, Role], ...]
    levels: dict[str, tuple[str, ...]]
    constants: dict[str, float]
    classes: tuple[str, ...]
    axis: np.ndarray | None
    has_feature_names: bool
    metadata_columns: tuple[str, ...]


class _ColumnMatch(NamedTuple):
    """The column in a new table of each source column, and of each other training column or None."""

    features: list[int]
    other_columns: Sequence[int | None]


def match_all_names(queries: Sequence[str], names: Sequence[str]) -> list[int]:
    """Return the index in `names` of every query, or an empty list if any has no match."""
    indices = [index for index in match_names(queries, names) if index is not None]
    return indices if len(indices) == len(queries) else []


def assign_roles(training: TrainingColumns, table: Table, options: ReadOptions) -> ColumnRoles:
    """Assign the columns of `table` to the features of `training`: by name, axis value or position."""
    source_columns, names = training.source_columns, table.column_names
    named_features = match_all_names(source_columns, names) if table.has_header else []
    # `use` keeps a feature from being taken for an ID or a label on account of its name.
    forced_names = (
        tuple(names[column] for column in named_features)
        if len(named_features) <= _MAX_FORCED_FEATURES
        else ()
    )
    with collect_notices():
        roles = assign_metadata_roles(table, replace(options, use=forced_names))

    other_names = [name for _, name, _ in training.other_columns]
    if named_features:
        match = _ColumnMatch(named_features, match_names(other_names, names))
    elif training.has_feature_names and table.has_header:
        columns = [column for column in range(table.n_columns) if column not in roles.assignments]
        axis_indices, roles.axis = find_other_axis(
            training.axis,
            [names[column] for column in columns],
            source_columns,
            match_names(source_columns, names),
            options.channel,
        )
        match = _ColumnMatch([columns[index] for index in axis_indices], match_names(other_names, names))
    else:
        match = _match_by_position(training, table, roles)

    roles.features = match.features
    roles.levels = {
        column: training.levels[name]
        for name, column in zip(source_columns, roles.features)
        if name in training.levels
    }
    keeps_case = len(set(map(make_class_key, training.classes))) < len(training.classes)
    roles.label_case = "keep" if keeps_case else "merge"
    roles.class_names = {make_class_key(name, keeps_case): name for name in training.classes}
    _apply_training_roles(training, roles, match.other_columns, options)
    for column in roles.features:
        roles.assignments.pop(column, None)
    extra_columns = set(range(table.n_columns)).difference(
        roles.features, roles.assignments, match.other_columns
    )
    if extra_columns:
        notify(f"Not needed by the model: {format_list(names[column] for column in sorted(extra_columns))}.")
    if training.metadata_columns or options.qc or options.blank:  # any of them may mark the control rows
        roles.assignments |= dict.fromkeys(extra_columns, RoleAssignment("unused", "not in training"))
    return roles


def _apply_training_roles(
    training: TrainingColumns, roles: ColumnRoles, other_columns: Sequence[int | None], options: ReadOptions
) -> None:
    """Assign to `other_columns` the roles that they had in training, unless `options` specify otherwise."""
    columns_by_role: dict[Role, list[int]] = {"label": [], "target": [], "id": [], "group": []}
    for (_, name, role), column in zip(training.other_columns, other_columns):
        if name in training.constants and column is not None and not roles.is_explicit(column):
            roles.assignments[column] = RoleAssignment(role, "constant in training")
        if name in training.metadata_columns and column is not None:
            roles.assignments.setdefault(column, RoleAssignment("unused", "as in training"))
        if role in columns_by_role and column is not None and not roles.is_explicit(column):
            columns_by_role[role].append(column)
            roles.assignments[column] = RoleAssignment(role, "as in training")
    if columns_by_role["label"] and not (options.label or options.labels):
        roles.label = columns_by_role["label"][0]
    if columns_by_role["target"] and not options.response:
        roles.response = columns_by_role["target"][0]
    if columns_by_role["id"] and not options.id:
        roles.id = columns_by_role["id"][0]
    elif roles.id in (roles.label, roles.response, *roles.features):
        roles.id = None
    roles.groups = roles.groups or columns_by_role["group"]


def _match_by_position(training: TrainingColumns, table: Table, roles: ColumnRoles) -> _ColumnMatch:
    """Match a table in which the columns, or those of the training data, have no names."""
    columns = [
        column
        for column in range(table.n_columns)
        if not roles.is_explicit(column)
        and not (column in table.format_roles and column in roles.assignments)
    ]
    if training.has_feature_names:
        notify("The columns have no names, so they were taken in the order of training.")
    convert_boolean_columns(table, columns, ReadOptions())
    if match := _match_training_layout(training, table, columns):
        return match

    n_features = len(training.source_columns)
    numeric_columns = [column for column in columns if not table.is_mostly_text(column)]
    unassigned_columns = [column for column in numeric_columns if column not in roles.assignments]
    for candidates in (columns, numeric_columns, unassigned_columns):
        if len(candidates) == n_features and _fits_column_types(training, table, candidates):
            return _ColumnMatch(candidates, [])
    has_one_extra_column = len(numeric_columns) == n_features + 1
    if has_one_extra_column and is_row_counter(table.values[:, numeric_columns[0]], may_be_id=True):
        roles.id = numeric_columns[0]
        return _ColumnMatch(numeric_columns[1:], [])
    raise DiscernaError(
        t"It has {format_count(len(numeric_columns), 'column')} of numbers, "
        t"but the model needs {n_features}, and they cannot be matched by name. "
        t"Name any further columns with {Option('id')}, {Option('label')} or {Option('drop')}."
    )


def _fits_column_types(training: TrainingColumns, table: Table, columns: list[int]) -> bool:
    """Return whether `columns` have no fractions where the model has categorical columns."""
    categorical = [
        column for column, name in zip(columns, training.source_columns) if name in training.levels
    ]
    return not has_fractions(table.values[:, categorical])


def _match_training_layout(
    training: TrainingColumns, table: Table, columns: list[int]
) -> _ColumnMatch | None:
    """Match `columns` to the training file's, of which some, but not all, non-features may be absent."""
    role_by_position = {position: role for position, _, role in training.other_columns}
    absent_count = len(training.source_columns) + len(role_by_position) - len(columns)
    if not 0 <= absent_count < len(role_by_position):
        return None
    # The label or the response is the most likely to be absent, so it is tried first.
    candidates = sorted(
        role_by_position, key=lambda position: role_by_position[position] not in ("label", "target")
    )
    for absent_positions in combinations(candidates[:_MAX_ABSENT_CANDIDATES], absent_count):
        column_by_position = {
            position: columns[position - sum(absent < position for absent in absent_positions)]
            for position in role_by_position
            if position not in absent_positions
        }
        features = [column for column in columns if column not in column_by_position.values()]
        code_columns = [
            column
            for position, column in column_by_position.items()
            if role_by_position[position] in ("label", "id")
        ]
        numeric_features = [
            column for column, name in zip(features, training.source_columns) if name not in training.levels
        ]
        has_text = any(map(table.is_mostly_text, numeric_features))
        if not (has_fractions(table.values[:, code_columns]) or has_text):
            return _ColumnMatch(features, [column_by_position.get(position) for position in role_by_position])
    return None


def find_other_axis(
    model_axis: np.ndarray | None,
    names: Sequence[str],
    required_names: Sequence[str],
    matches: Sequence[int | None],
    channel: str | None = None,
) -> tuple[list[int], np.ndarray]:
    """Return the indices and values of the `names` that form a spectral axis which can be resampled.

    If there is no such axis, raise an error that lists the `required_names` for which `matches` has None.
    """
    missing_names = [name for name, index in zip(required_names, matches) if index is None]
    values = parse_axis_values(() if model_axis is None else names, channel)
    indices = np.flatnonzero(np.isfinite(values))
    if model_axis is not None and len(indices) > 1:
        axis = values[indices]
        match_count = len(required_names) - len(missing_names)
        is_incomplete = match_count == len(axis) > _MIN_INCOMPLETE_AXIS_PROPORTION * len(required_names)
        if is_same_axis(axis, model_axis) or not (is_incomplete or is_index_sequence(model_axis)):
            return indices.tolist(), axis
    hint = f" It has {format_list(names, max_items=4)}." if len(missing_names) == len(required_names) else ""
    raise DiscernaError(
        f"The new samples lack {format_count(len(missing_names), 'column')} that the model needs: "
        f"{format_list(missing_names)}.{hint} Add or rename them; an empty column counts as missing values."
    )
