"""Applying the options `missing`, `edit` and `below_limit`, and rejecting the invalid cells that remain."""

import re
from collections.abc import Iterable

import numpy as np

from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Message, Option, Text, join_messages
from discerna.io.cells import CENSORED_PATTERN, describe_ambiguous_number, parse_number
from discerna.io.column_names import resolve_column
from discerna.io.options import ReadOptions
from discerna.io.strings import match_any, match_pattern
from discerna.io.table import Table

_EDIT = re.compile(r"\s*(?P<row>\d+)\s*:(?P<assignment>.+=.*)", re.DOTALL)
_TRUE_CELLS = ("true", "wahr", "vrai", "verdadero", "истина")
_FALSE_CELLS = ("false", "falsch", "faux", "falso", "ложь")
# The number of characters of an invalid cell that a message quotes.
_MAX_QUOTED_LENGTH = 60


def apply_corrections(table: Table, options: ReadOptions, is_last_chunk: bool) -> Table:
    """Apply the numeric `missing` markers, and the edits that fall within `table`, in place."""
    for marker in options.missing:
        table.values[table.values == parse_number(marker)] = np.nan
    for edit in options.edit:
        row_number, column, value = parse_edit(edit, table.column_names)
        row = int(np.searchsorted(table.row_numbers, row_number))
        if is_last_chunk and row >= len(table):
            raise DiscernaError(
                t"{Option('edit', edit)} is past the last row, which is {table.row_numbers[-1]}."
            )
        if row < len(table) and table.row_numbers[row] == row_number:
            old_value = table.take(np.array([row])).get_text(column)[0].as_py()
            is_numeric = not table.is_mostly_text(column)
            table.set_cell(row, column, value)
            if is_numeric and np.isnan(table.values[row, column]):
                _check_unambiguous(value.strip(), table.number_format.decimal_mark)
            notify(
                f"Corrected row {row_number}, column {table.column_names[column]!r}, "
                f"from {old_value!r} to {value!r}."
            )
    return table


def convert_boolean_columns(table: Table, columns: Iterable[int], options: ReadOptions) -> None:
    """Convert TRUE and FALSE to 1 and 0 in place, in those of `columns` that hold no other values."""
    for column in table.texts.keys() & set(columns):
        rows = table.find_text_rows(column, options.missing)
        cells = table.texts[column].take(rows)
        true_mask, values = match_any(cells, _TRUE_CELLS), table.values[:, column]
        if (true_mask | match_any(cells, _FALSE_CELLS)).all() and np.isin(
            values[~np.isnan(values)], (0, 1)
        ).all():
            values[rows] = true_mask


def resolve_text_cells(table: Table, columns: Iterable[int], options: ReadOptions) -> None:
    """Substitute the censored values in the numeric `columns` in place, and reject any other text."""
    text_columns = sorted(table.texts.keys() & set(columns))
    convert_boolean_columns(table, text_columns, options)
    substitution_counts = {}
    for column in text_columns:
        rows = table.find_text_rows(column, options.missing)
        if len(rows):
            table.values[rows, column] = _convert_text_cells(table, rows, column, options.below_limit)
            substitution_counts[table.column_names[column]] = len(rows)
    if substitution_counts:
        notify(
            t"Substituted {format_count(sum(substitution_counts.values()), 'value')} past a detection limit "
            t"according to {Option('below_limit', options.below_limit)}, "
            t"in {format_list(substitution_counts)}."
        )


def parse_edit(edit: str, column_names: list[str]) -> tuple[int, int, str]:
    """Return the row number, the column index and the new text of ROW:COLUMN=VALUE."""
    match = _EDIT.fullmatch(edit)
    if not match or not int(match["row"]):
        raise DiscernaError(
            t"{Option('edit', edit)} is not of the form ROW:COLUMN=VALUE, such as 3:fat=3.25."
        )
    # Either the column name or the value may contain "=".
    column_name, _, value = match["assignment"].rpartition("=")
    if column_name not in column_names:
        column_name, _, value = match["assignment"].partition("=")
    return int(match["row"]), resolve_column(column_name, column_names, "edit"), value


def _check_unambiguous(value: str, decimal_mark: str) -> None:
    """Refuse a correction such as 1,250 whose mark the file uses neither for decimals nor for thousands."""
    if describe_ambiguous_number(value):
        integer, fraction = re.split("[.,]", value)
        raise DiscernaError(
            f"The mark in the correction {value!r} may be a decimal mark or a thousands separator. "
            f"Write {integer}{fraction} or {integer}{decimal_mark}{fraction}."
        )


def _convert_text_cells(table: Table, rows: np.ndarray, column: int, below_limit: str | None) -> np.ndarray:
    """Return the substitutes for the text cells in `rows` of `column`, converting each distinct cell once."""
    encoded = table.texts[column].take(rows).dictionary_encode()
    codes = encoded.indices.to_numpy()
    censored_mask = match_pattern(encoded.dictionary, CENSORED_PATTERN)
    values = np.empty(len(encoded.dictionary))
    for code, cell in enumerate(encoded.dictionary.to_pylist()):
        if censored_mask[code]:
            try:
                values[code] = _substitute_censored_value(cell, below_limit)
                continue
            except DiscernaError as error:
                cause: Text = error.message
        else:
            cause = describe_ambiguous_number(cell) or (
                t"That is not a number. If it denotes a missing value, specify it as {Option('missing')}."
            )
        row = rows[np.argmax(codes == code)]
        sentences = [
            f"In {table.describe_row(row)}, column {table.column_names[column]!r} holds "
            f"{cell[:_MAX_QUOTED_LENGTH]!r}.",
            cause,
        ]
        if len(rows) > 1:
            sentences.append(f"The column has {len(rows):,} cells that are not numbers.")
        if table.row_numbers[row] == 1 and not censored_mask[code]:
            sentences.append(t"If this row names the columns, specify {Option('header')}.")
        raise DiscernaError(join_messages([*sentences, _suggest_correction(table, row, column)]))
    return values[codes]


def _suggest_correction(table: Table, row: int, column: int) -> Message:
    reference = str(column + 1)
    if reference in table.column_names:  # `edit` would take the number as the name of another column
        reference = table.column_names[column]
    edit = Option("edit", f"{table.row_numbers[row]}:{reference}=VALUE")
    return Message(t"To leave the column out, use {Option('drop')}. To correct the cell, use {edit}.")


def _substitute_censored_value(cell: str, below_limit: str | None) -> float:
    """Return the value for a cell such as <0.1. One such as >100 gets its limit, except with "gap"."""
    if below_limit is None:
        raise DiscernaError(
            t"That is past a detection limit. Choose its substitute with {Option('below_limit')}: "
            t"half, limit, zero or gap."
        )
    is_above_limit = cell.startswith((">", "≥"))
    if below_limit == "gap":
        return np.nan
    if below_limit == "zero" and not is_above_limit:
        return 0.0
    limit = parse_number(cell.lstrip("<>≤≥="))
    if np.isnan(limit):
        raise DiscernaError(
            t"It states no detection limit, so choose {Option('below_limit', 'zero')} "
            t"or {Option('below_limit', 'gap')}."
        )
    return limit / 2 if below_limit == "half" and not is_above_limit else limit
