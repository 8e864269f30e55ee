"""Selecting the feature columns among text, dates, counters, constants and copies of the label."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from discerna.core import limits
from discerna.core.dataset import Column, Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.core.messages import Message, Option
from discerna.io.axis import (
    MIN_SPECTRUM_LENGTH,
    find_axis_blocks,
    is_index_sequence,
    is_monotonic,
    parse_axis_values,
)
from discerna.io.categories import RECODED_LABEL_REASON, factorize_cells, find_exclusion_reason
from discerna.io.cell_corrections import convert_boolean_columns, resolve_text_cells
from discerna.io.cells import (
    CENSORED_PATTERN,
    DATE_PATTERN,
    LETTER_CLASSES,
    ZERO_PADDED_PATTERN,
    has_fractions,
)
from discerna.io.column_names import (
    DATE_REASON,
    NAMED_CODE_REASON,
    classify_name,
    is_count_name,
    is_date_name,
    is_quantity_name,
    is_site_name,
    resolve_columns,
)
from discerna.io.column_roles import DETECTED_ID, ColumnRoles, make_explicit_assignment
from discerna.io.options import ReadOptions
from discerna.io.strings import fold_name, match_any, match_pattern
from discerna.io.table import UNNAMED_COLUMN, RoleAssignment, Table
from discerna.io.value_patterns import (
    CONSTANT_REASON,
    COUNTER_REASON,
    LABEL_COPY_REASON,
    find_constant_columns,
    find_counters_and_label_copies,
    find_empty_columns,
    has_date_values,
    is_class_code,
    is_identifier,
    probe_integer_columns,
)
from discerna.numerics.spectral_detection import is_spectral_data
from discerna.numerics.subsampling import subsample_evenly

_EMPTY_REASON = "empty"
TEXT_REASON = "text"
_ZERO_PADDED_CODE_REASON = "a code, by its leading zeros"
_CLASS_CODE_REASON = "a few sorted whole numbers, like class codes"

# Censored values, ambiguous numbers such as 1,234 and accounting negatives such as (1.5) indicate a numeric
# column. They are later substituted or rejected, instead of making the column text.
_NEARLY_NUMERIC_PATTERN = CENSORED_PATTERN + r"|^-?\d+[.,]\d{3}$|^\(?[\d.,]+[)-]$"
_NUMBER_WITH_UNIT_PATTERN = rf"^[$€£]?-?\d[\d.,]* ?[%/{LETTER_CLASSES}]{{0,8}}$"
_MIN_UNIT_PROPORTION = 0.9
# The last of levels such as 0, 1, 2 and 3+.
_OPEN_LEVEL_PATTERN = r"(?i)^(\d\+|\d? ?(or )?more)$"

# The numbers of cells that are examined to classify text, to find leading zeros and to recognize spectra.
_MAX_CLASSIFIED_CELLS = 2000
_MAX_ZERO_PADDED_CELLS = 1000
_MAX_INSPECTED_ROWS = 200
# Integers under a name such as "center" number sites if they have at most this many values.
_MAX_SITE_COUNT = 20


def select_features(
    table: Table,
    roles: ColumnRoles,
    y_encoded: np.ndarray,
    options: ReadOptions,
    target: np.ndarray | None = None,
) -> None:
    """Set `roles.features`, `roles.levels` and `roles.axis`, and report the columns that are left out.

    `target` is the response, if it is not a column of `table`.
    """
    if roles.response is not None:
        target = table.values[:, roles.response]
    forced_features = set(resolve_columns(options.use, table.column_names, "use"))
    columns = [
        column
        for column in range(table.n_columns)
        if column not in roles.assignments or column in forced_features
    ]
    axis = np.full(table.n_columns, np.nan)
    names = [table.column_names[column] for column in columns]
    if table.has_header and table.allows_axis:
        axis[columns] = parse_axis_values(names, options.channel)
    axis_mask = np.isfinite(axis)
    min_axis_length = max(MIN_SPECTRUM_LENGTH, len(columns) / 2 / max(1, len(find_axis_blocks(names))))
    is_spectral = axis_mask.sum() >= min_axis_length and is_monotonic(axis[axis_mask])

    drop_reasons: dict[int, str] = {}
    convert_boolean_columns(table, columns, options)
    integer_mask = probe_integer_columns(table.values)
    for column in columns:
        if is_spectral and axis_mask[column]:
            continue
        text_type = _classify_text(table, column, options)
        if column in forced_features:
            roles.assignments[column] = make_explicit_assignment("feature", "use")
            if text_type:
                roles.levels[column] = _list_categories(table, column, options)
        elif text_type:
            drop_reasons[column] = text_type
        elif is_spectral:
            drop_reasons[column] = "not on the spectral axis"
        elif not table.declares_features:
            code_type = _classify_code(table, column, integer_mask[column])
            if code_type:
                drop_reasons[column] = code_type

    numeric_columns = [
        column for column in columns if column not in drop_reasons and column not in roles.levels
    ]
    resolve_text_cells(table, numeric_columns, options)
    if is_spectral:
        empty_columns = find_empty_columns(table.values, np.array(numeric_columns))
        drop_reasons |= dict.fromkeys(empty_columns, _EMPTY_REASON)
    else:
        # Without a label, a text column may be the label that the user forgot to name.
        is_supervised = target is not None or (y_encoded >= 0).any()
        if options.categories == "use" or (options.categories is None and is_supervised):
            _select_categories(table, roles, drop_reasons, numeric_columns, y_encoded, target, options)
    if not (is_spectral or table.declares_features):
        optional_columns = [column for column in numeric_columns if column not in forced_features]
        drop_reasons |= _classify_by_values(
            table, optional_columns, y_encoded, target is not None, bool(forced_features or roles.levels)
        )

    roles.features = [column for column in columns if column not in drop_reasons]
    if not roles.features:
        dropped = format_list(
            f"{table.column_names[column]} ({reason})" for column, reason in drop_reasons.items()
        )
        details = f": {dropped}" if dropped else ""
        raise DiscernaError(t"No column of measurements is left{details}. Include one with {Option('use')}.")
    axis = axis[roles.features]
    if len(axis) > 2 and is_monotonic(axis) and (is_spectral or not is_index_sequence(axis)):
        roles.axis = axis
    _record_dropped_columns(table, roles, drop_reasons)


def report_leaking_columns(data: Dataset) -> Dataset:
    """Add a notice of the row counters and copies of the label in an array, whose columns all stay."""
    if len(data.classes) < 2:
        return data
    columns = np.arange(len(data.features))
    reasons = find_counters_and_label_copies(data.X, data.features, columns, data.codes, first_may_be_id=True)
    for column in find_constant_columns(data.X, np.array(list(reasons), int)):
        del reasons[column]  # a constant does not leak the label
    if not reasons or len(reasons) == len(data.features):
        return data
    notice = Message(
        f"These may leak the class without being measurements: {_format_by_reason(reasons, data.features)}. "
        "If so, drop them."
    )
    return replace(data, origin=replace(data.origin, notices=(*data.origin.notices, notice)))


def can_hold_labels(column: Column) -> bool:
    """Return whether `column` was left out as text or as a code, so that it may hold class labels."""
    reasons = (
        TEXT_REASON,
        NAMED_CODE_REASON,
        _ZERO_PADDED_CODE_REASON,
        _CLASS_CODE_REASON,
        LABEL_COPY_REASON,
        RECODED_LABEL_REASON,
    )
    return column.role == "unused" and column.reason in reasons


def _select_categories(
    table: Table,
    roles: ColumnRoles,
    drop_reasons: dict[int, str],
    numeric_columns: list[int],
    y_encoded: np.ndarray,
    target: np.ndarray | None,
    options: ReadOptions,
) -> None:
    """Move the categorical features from `drop_reasons` to `roles`, and give the other text its reason."""
    columns = [column for column, reason in drop_reasons.items() if reason == TEXT_REASON]
    if not columns:
        return
    if is_spectral_data(subsample_evenly(table.values, _MAX_INSPECTED_ROWS)[:, numeric_columns]):
        drop_reasons |= dict.fromkeys(columns, "text beside a spectrum")
        return
    markers = {fold_name(marker) for marker in (options.qc, options.blank) if marker}
    for column in columns:
        factor = factorize_cells(table.get_text(column), options.missing)
        if factor is not None and not markers.isdisjoint(map(fold_name, factor.levels)):
            drop_reasons[column] = "marks quality controls or blanks"
        elif reason := find_exclusion_reason(table.column_names[column], factor, y_encoded, target):
            drop_reasons[column] = reason
        elif factor is not None:
            del drop_reasons[column]
            roles.levels[column] = factor.levels
            if len(factor.levels) == 2:
                roles.binary_columns.add(column)
    roles.levels = dict(sorted(roles.levels.items()))
    if names := [table.column_names[column] for column in columns if column in roles.levels]:
        notify(
            t"Used as categories: {format_list(names)}. "
            t"If one is not known before the result is, leave it out with {Option('drop')}."
        )


def _classify_text(table: Table, column: int, options: ReadOptions) -> str | None:
    """Describe the content of a column that has more text than numbers. Return None for other columns."""
    if column not in table.texts:
        return None
    if column in table.categorical_columns:
        return TEXT_REASON
    rows = table.find_text_rows(column, options.missing)
    if not len(rows):
        return None
    cells = table.texts[column].take(rows[:_MAX_CLASSIFIED_CELLS])
    text_count = len(rows) * (~match_pattern(cells, _NEARLY_NUMERIC_PATTERN)).mean()
    number_count = np.isfinite(table.values[:, column]).sum()
    if not number_count and _has_ranges(table.texts[column]):
        return TEXT_REASON
    if match_pattern(cells, _OPEN_LEVEL_PATTERN).all() and not has_fractions(table.values[:, column]):
        return TEXT_REASON
    if text_count <= number_count:
        return None
    if match_pattern(cells, DATE_PATTERN).mean() > 0.5:
        return DATE_REASON
    has_units = match_pattern(cells, _NUMBER_WITH_UNIT_PATTERN).mean() > _MIN_UNIT_PROPORTION
    if has_units and match_pattern(cells, r"[.,%]").any():  # otherwise they may be names such as 12a
        return f"numbers with a unit in the cell, such as {cells[0].as_py()!r}"
    return TEXT_REASON


def _has_ranges(cells: pa.Array) -> bool:
    """Return whether cells such as <1l are levels: beside one such as >1l or none, they are not limits."""
    has_upper_bound, has_lower_bound = (match_pattern(cells, pattern).any() for pattern in ("^[<≤]", "^[>≥]"))
    return sum(map(bool, (has_upper_bound, has_lower_bound, match_any(cells, ["none"]).any()))) >= 2


def _classify_code(table: Table, column: int, may_be_integer: bool) -> str | None:
    """Describe a numeric column that its name and values mark as a date or code, or return None."""
    name, values = table.column_names[column], table.values[:, column]
    if is_date_name(name) and not is_quantity_name(name) and has_date_values(values):
        return DATE_REASON
    if not may_be_integer or has_fractions(values):
        return None
    if (reason := classify_name(name, is_text=False)) and (not is_count_name(name) or is_identifier(values)):
        return reason
    if is_site_name(name) and len(np.unique(values)) <= min(_MAX_SITE_COUNT, len(values) / 2):
        return NAMED_CODE_REASON
    if (
        column in table.texts
        and match_pattern(table.texts[column][:_MAX_ZERO_PADDED_CELLS], ZERO_PADDED_PATTERN).any()
    ):
        return _ZERO_PADDED_CODE_REASON
    return None


def _list_categories(table: Table, column: int, options: ReadOptions) -> tuple[str, ...]:
    factor = factorize_cells(table.get_text(column), options.missing)
    if factor is None:
        text_count = len(table.get_text(column).unique())
        raise DiscernaError(
            t"The column {table.column_names[column]!r} has {text_count:,} different texts, and "
            t"{Option('use')} takes at most {limits.MAX_TEXT_LEVELS}."
        )
    return factor.levels


def _classify_by_values(
    table: Table, columns: list[int], y_encoded: np.ndarray, has_target: bool, has_other_features: bool
) -> dict[int, str]:
    """Return the reason to drop each of `columns` whose values are not measurements.

    If no feature would remain, the counters and label copies are kept, and then the constants too.
    """
    values, column_indices = table.values, np.array(columns, int)
    empty_reasons = dict.fromkeys(find_empty_columns(values, column_indices), _EMPTY_REASON)
    constant_columns = find_constant_columns(values, column_indices) if len(table) > 2 else []
    constant_reasons = dict.fromkeys(constant_columns, CONSTANT_REASON) | empty_reasons
    metadata_reasons = {}
    if not has_target and not (y_encoded >= 0).any():
        edge_columns = {*columns[:1], *columns[-1:]}
        metadata_reasons = {
            column: _CLASS_CODE_REASON
            for column in edge_columns
            if is_class_code(values[:, column]) and not is_quantity_name(table.column_names[column])
        }
    metadata_reasons |= find_counters_and_label_copies(
        values, table.column_names, column_indices, y_encoded, first_may_be_id=not has_target
    )
    if table.keeps_constants:
        metadata_reasons = {
            column: reason for column, reason in metadata_reasons.items() if column not in constant_reasons
        }
        constant_reasons = empty_reasons = {}
    for reasons in (metadata_reasons | constant_reasons, constant_reasons):
        if has_other_features or len(reasons) < len(columns):
            return reasons
    return empty_reasons


def _record_dropped_columns(table: Table, roles: ColumnRoles, drop_reasons: dict[int, str]) -> None:
    """Assign roles to the dropped columns, and report them with the other numeric columns left out."""
    reported_reasons = dict(sorted(drop_reasons.items()))
    for column, reason in reported_reasons.items():
        if reason == COUNTER_REASON and roles.id is None:
            roles.id = column
            roles.assignments[column] = RoleAssignment("id", reason)
        else:
            roles.assignments[column] = RoleAssignment("unused", reason)
    for column, assignment in list(roles.assignments.items()):
        if assignment == DETECTED_ID and not table.has_text(column):
            # Unique numbers under a name such as "id" cannot be mistaken for a measurement.
            has_ties = len(np.unique(table.values[:, column])) < len(table)
            if has_ties or is_count_name(table.column_names[column]):
                reported_reasons[column] = "the samples' numbers"
        elif assignment == UNNAMED_COLUMN:
            if np.isfinite(table.values[:, column]).any():
                reported_reasons[column] = "without a heading"
            elif not table.has_text(column):
                del roles.assignments[column]  # an empty margin of the sheet, which is not listed
    if reported_reasons:
        dropped = _format_by_reason(reported_reasons, table.column_names)
        notify(t"Not used as variables: {dropped}. Include one with {Option('use')}.")


def _format_by_reason(reasons: dict[int, str], column_names: Sequence[str]) -> str:
    names_by_reason = defaultdict(list)
    for column, reason in reasons.items():
        names_by_reason[reason].append(column_names[column])
    return "; ".join(f"{format_list(names)} ({reason})" for reason, names in names_by_reason.items())
