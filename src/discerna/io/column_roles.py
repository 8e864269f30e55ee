"""Assigning the label, response, group and ID roles to columns."""

from collections.abc import Set
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import pyarrow.compute as pc

from discerna.core.dataset import Role
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.io.cells import DATE_PATTERN, has_fractions
from discerna.io.column_names import (
    is_batch_name,
    is_count_name,
    is_id_name,
    is_label_name,
    resolve_column,
    resolve_columns,
)
from discerna.io.examples import EXAMPLE_LABEL
from discerna.io.options import ReadOptions
from discerna.io.strings import match_pattern
from discerna.io.table import SOURCE_FILE, RoleAssignment, Table
from discerna.io.value_patterns import is_identifier

DETECTED_ID = RoleAssignment("id", "names the samples")

_NAME_REASON = "its name says so"
_EXPORTED_NAMES = ["id", "label", "group"]
_QUANTITY_PATTERN = r"^[<>\d.,]+ ?\D*$"
# Every name that `is_label_name` accepts starts with one of these, which is much faster to test.
_LABEL_INITIALS = "cClLkKкК"
# From this many samples on, a label column must repeat its values.
_MIN_SAMPLES_FOR_REPEATS = 8

# The ID is sought among this many leading, trailing and text columns, and judged on this many rows.
_MAX_LEADING_COLUMNS = 20
_MAX_TRAILING_COLUMNS = 5
_MAX_TEXT_COLUMNS = 50
_MAX_CHECKED_ROWS = 10_000
# The proportion of distinct cells that makes a text column an ID, whatever its name.
_MIN_UNIQUE_PROPORTION = 0.9
# A column with an ID-like name but a lower proportion of distinct cells is the last choice.
_MIN_VARIED_PROPORTION = 0.3


@dataclass
class ColumnRoles:
    """The roles of a table's columns, which are given by index.

    Attributes
    ----------
    axis : ndarray or None
        The spectral axis of the features.
    assignments : dict of int to RoleAssignment
        The role of each column that is not a feature by default.
    levels : dict of int to tuple of str
        The categories of each categorical feature. Each category becomes an indicator feature.
    binary_columns : set of int
        The categorical features with two categories, of which only the second gets an indicator.
    class_names : dict of str to str
        The spelling of each class, by `make_class_key`. It grows as chunks are read.
    label_case : {"merge", "keep"} or None
        The option of that name, or else what the classes of a model imply.
    """

    label: int | None = None
    response: int | None = None
    id: int | None = None
    batch: int | None = None
    groups: list[int] = field(default_factory=list)
    features: list[int] = field(default_factory=list)
    axis: np.ndarray | None = None
    assignments: dict[int, RoleAssignment] = field(default_factory=dict)
    levels: dict[int, tuple[str, ...]] = field(default_factory=dict)
    binary_columns: set[int] = field(default_factory=set)
    class_names: dict[str, str] = field(default_factory=dict)
    label_case: str | None = None

    @property
    def numeric_features(self) -> list[int]:
        """The features that are not categorical."""
        return [column for column in self.features if column not in self.levels]

    def is_explicit(self, column: int) -> bool:
        """Return whether an option specified the role of `column`."""
        return column in self.assignments and self.assignments[column].is_explicit


class _IdScore(NamedTuple):
    """The criteria that rank candidate ID columns, in decreasing order of importance."""

    is_varied: bool
    has_id_name: bool
    unique_proportion: float
    is_text: bool


def make_explicit_assignment(role: Role, option_name: str) -> RoleAssignment:
    """Return the assignment of a column that the option `option_name` refers to."""
    return RoleAssignment(role, f"set by the option {option_name!r}", is_explicit=True)


def assign_metadata_roles(table: Table, options: ReadOptions, detect_label: bool = True) -> ColumnRoles:
    """Assign the roles that `options` specify, then those that the format and the column names imply."""
    roles = _resolve_option_roles(table.column_names, options)
    forced_features = set(resolve_columns(options.use, table.column_names, "use"))
    for column in (roles.label, roles.response):
        if column is not None and column in forced_features:
            raise DiscernaError(
                t"{table.column_names[column]!r} is to be predicted, so it cannot also be in {Option('use')}."
            )
    _apply_format_roles(table, roles, options, forced_features)
    if detect_label and roles.label is None and not options.label_pattern:
        _detect_label(table, roles, forced_features)

    # A group column may also be the ID.
    roles.id = find_id_column(table, options, {*roles.assignments, *forced_features} - {*roles.groups})
    if roles.id is not None:
        roles.assignments.setdefault(roles.id, _get_id_assignment(table, roles.id, options))
    if not (roles.groups or options.group_pattern):
        _detect_exported_group(table, roles, forced_features)
    for column, assignment in table.format_roles.items():
        if column not in forced_features:
            roles.assignments.setdefault(column, RoleAssignment("unused", assignment.reason))
    return roles


def find_id_column(
    table: Table, options: ReadOptions, excluded_columns: Set[int] = frozenset()
) -> int | None:
    """Return the column that names the samples, according to `options`, the format or the cells."""
    if options.id:
        return resolve_column(options.id, table.column_names, "id", prefer_number=True)
    for column, assignment in table.format_roles.items():
        if assignment.role == "id" and column not in excluded_columns:
            return column
    columns = range(table.n_columns)
    candidates = {
        *columns[:_MAX_LEADING_COLUMNS],
        *columns[-_MAX_TRAILING_COLUMNS:],
        *sorted(table.texts)[:_MAX_TEXT_COLUMNS],
    }
    scores = {
        column: score
        for column in sorted(candidates - excluded_columns)
        if table.format_roles.get(column) != SOURCE_FILE and (score := _score_id_column(table, column))
    }
    return max(scores, key=scores.__getitem__, default=None)


def _get_id_assignment(table: Table, column: int, options: ReadOptions) -> RoleAssignment:
    if options.id:
        return make_explicit_assignment("id", "id")
    assignment = table.format_roles.get(column)
    return assignment if assignment and assignment.role == "id" else DETECTED_ID


def _score_id_column(table: Table, column: int) -> _IdScore | None:
    """Return the score of `column` as the sample ID, or None if it cannot be one."""
    is_text = table.is_mostly_text(column)
    has_id_name = is_id_name(table.column_names[column]) or (column == 0 and column in table.format_roles)
    values = table.values[:, column]
    if not (is_text or (has_id_name and np.isfinite(values).any() and not has_fractions(values))):
        return None
    if not is_text and is_count_name(table.column_names[column]) and not is_identifier(values):
        return None
    cells = table.get_text(column)[:_MAX_CHECKED_ROWS]
    unique_proportion = len(pc.unique(cells)) / len(cells)
    score = _IdScore(
        unique_proportion > _MIN_VARIED_PROPORTION, has_id_name, round(unique_proportion, 1), is_text
    )
    if has_id_name:
        return score if score.is_varied or not is_batch_name(table.column_names[column]) else None
    if len(table) == 1:
        return score._replace(is_varied=False) if column == 0 else None
    if unique_proportion <= _MIN_UNIQUE_PROPORTION:
        return None
    return None if match_pattern(cells, f"{DATE_PATTERN}|{_QUANTITY_PATTERN}").all() else score


def _resolve_option_roles(names: list[str], options: ReadOptions) -> ColumnRoles:
    roles = ColumnRoles(label_case=options.label_case)
    dropped_columns = resolve_columns(options.drop, names, "drop")
    roles.assignments = dict.fromkeys(dropped_columns, make_explicit_assignment("unused", "drop"))
    if not options.has_independent_rows:
        roles.groups = resolve_columns(options.group, names, "group", prefer_number=True)
    roles.assignments |= dict.fromkeys(roles.groups, make_explicit_assignment("group", "group"))
    if options.response:
        roles.response = resolve_column(options.response, names, "response", prefer_number=True)
        roles.assignments[roles.response] = make_explicit_assignment("target", "response")
    # With a label file, a number refers to a column of that file.
    if options.label and not (options.labels and options.label.isdecimal()):
        roles.label = resolve_column(options.label, names, "label", prefer_number=True)
        roles.assignments[roles.label] = make_explicit_assignment("label", "label")
    if options.batch:
        roles.batch = resolve_column(options.batch, names, "batch", prefer_number=True)
        if roles.batch in (roles.label, roles.response, *resolve_columns(options.use, names, "use")):
            raise DiscernaError(
                t"{names[roles.batch]!r} is analysed, so it cannot also be the {Option('batch')}."
            )
        roles.assignments[roles.batch] = make_explicit_assignment("batch", "batch")
    if options.order:
        column = resolve_column(options.order, names, "order", prefer_number=True)
        if column in (roles.label, roles.response, roles.batch, *resolve_columns(options.use, names, "use")):
            raise DiscernaError(t"{names[column]!r} has another role, so it cannot be the {Option('order')}.")
        roles.assignments[column] = make_explicit_assignment("order", "order")
    return roles


def _apply_format_roles(
    table: Table, roles: ColumnRoles, options: ReadOptions, forced_features: set[int]
) -> None:
    """Adopt the label, response and group columns of the format, unless `options` specify others."""
    for column, assignment in table.format_roles.items():
        if column in roles.assignments or column in forced_features:
            continue
        if assignment.role == "label" and roles.label is None and not options.label_pattern:
            roles.label = column
            if assignment != EXAMPLE_LABEL:
                notify(f"The classes are {assignment.reason}.")
        elif assignment.role == "target" and roles.response is None:
            roles.response = column
        elif assignment.role == "group" and not (roles.groups or options.group_pattern):
            roles.groups = [column]
        else:
            continue
        roles.assignments[column] = assignment


def _detect_label(table: Table, roles: ColumnRoles, forced_features: set[int]) -> None:
    """Assign the label role to the column with a name such as "class", if there is exactly one."""
    candidates = {
        column: name
        for column, name in enumerate(table.column_names)
        if name[:1] in _LABEL_INITIALS and is_label_name(name)
        if column not in roles.assignments
        and column not in forced_features
        and _is_categorical(table, column)
    }
    if len(candidates) == 1:
        [(column, name)] = candidates.items()
        roles.label = column
        roles.assignments[column] = RoleAssignment("label", _NAME_REASON)
        notify(t"The classes were taken from the column {name!r}. Choose another with {Option('label')}.")
    elif candidates:
        notify(t"The classes may be in {format_list(candidates.values())}. Choose with {Option('label')}.")


def _is_categorical(table: Table, column: int) -> bool:
    if has_fractions(table.values[:, column]):
        return False
    return len(table) < _MIN_SAMPLES_FOR_REPEATS or _count_distinct_cells(table, column) <= len(table) / 2 + 1


def _detect_exported_group(table: Table, roles: ColumnRoles, forced_features: set[int]) -> None:
    """Assign the group role in a file that starts with the columns that `export_dataset` writes."""
    label_column, group_column = _EXPORTED_NAMES.index("label"), _EXPORTED_NAMES.index("group")
    if table.column_names[: len(_EXPORTED_NAMES)] != _EXPORTED_NAMES or roles.label != label_column:
        return
    if group_column in roles.assignments or group_column in forced_features:
        return
    if _count_distinct_cells(table, group_column) > _count_distinct_cells(table, label_column):
        roles.groups = [group_column]
        roles.assignments[group_column] = RoleAssignment("group", _NAME_REASON)
        notify(
            t"Rows that share a value in the column 'group' count as one specimen. "
            t"To prevent that, add {Option('drop', 'group')}."
        )


def _count_distinct_cells(table: Table, column: int) -> int:
    return len(pc.unique(table.get_text(column)))
