"""Applying the options `exclude_rows` and `exclude_classes`."""

import re
from functools import partial

import numpy as np

from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option, Text
from discerna.io.class_labels import encode_classes, make_class_key
from discerna.io.column_roles import ColumnRoles
from discerna.io.options import ReadOptions
from discerna.io.strings import match_any
from discerna.io.table import Table

ALL_EXCLUDED_MESSAGE = "Every row is left out. Exclude fewer."

_ROW_RANGE = re.compile(r"(?P<first>\d+)(?:\s*[-–]\s*(?P<last>\d+))?")


def drop_excluded_samples(table: Table, roles: ColumnRoles, options: ReadOptions, is_complete: bool) -> Table:
    """Return `table` without the excluded samples, and record them in its layout.

    If `is_complete`, the table is the whole source and not a chunk, so every exclusion must match.
    """
    excluded_mask = np.zeros(len(table), bool)
    for reference in _split_row_references(options):
        excluded_mask |= _match_rows(reference, table, roles, is_complete)
    if excluded_mask.any():
        row_numbers = table.row_numbers[excluded_mask]
        row_count = format_count(len(row_numbers), "row")
        _record_exclusion(table, f"Left out {row_count} as asked: {format_list(row_numbers, max_items=30)}.")
    if options.exclude_classes:
        excluded_mask |= _match_classes(table, roles, options, is_complete)
    if is_complete and excluded_mask.all():
        raise DiscernaError(ALL_EXCLUDED_MESSAGE)
    table.n_excluded = int(excluded_mask.sum())
    return table.take(np.flatnonzero(~excluded_mask)) if excluded_mask.any() else table


def find_excluded_rows(table: Table, roles: ColumnRoles, options: ReadOptions, is_complete: bool) -> set[int]:
    """Return the row numbers that `exclude_rows` refers to. Names are sought only in `table`."""
    row_numbers: set[int] = set()
    for reference in _split_row_references(options):
        row_numbers.update(table.row_numbers[_match_rows(reference, table, roles, is_complete)].tolist())
        if match := _ROW_RANGE.fullmatch(reference):  # it may extend beyond a chunk
            row_numbers.update(range(int(match["first"]), int(match["last"] or match["first"]) + 1))
    return row_numbers


def _split_row_references(options: ReadOptions) -> list[str]:
    return list(filter(None, map(str.strip, ",".join(options.exclude_rows).split(","))))


def _match_rows(reference: str, table: Table, roles: ColumnRoles, is_complete: bool) -> np.ndarray:
    """Return the mask of the samples that a row number, a range of numbers or a sample name refers to."""
    option = Option("exclude_rows", reference)
    if match := _ROW_RANGE.fullmatch(reference):
        first, last = int(match["first"]), int(match["last"] or match["first"])
        if not 1 <= first <= last or (is_complete and last > table.row_numbers[-1]):
            raise DiscernaError(t"{option} is not within the rows, 1 to {table.row_numbers[-1]}.")
        return (table.row_numbers >= first) & (table.row_numbers <= last)
    if roles.id is None:
        mask = np.zeros(len(table), bool)
    else:
        mask = match_any(table.get_text(roles.id), [reference.lower()])
    if is_complete and not mask.any():
        raise DiscernaError(t"{option} is not a sample's name, a number or a range.")
    return mask


def _match_classes(table: Table, roles: ColumnRoles, options: ReadOptions, is_complete: bool) -> np.ndarray:
    classes, y_encoded = encode_classes(table, roles, options)
    make_key = partial(make_class_key, keep_case=roles.label_case == "keep")
    index_by_key = {make_key(name): index for index, name in enumerate(classes)}
    excluded_mask = np.zeros(len(table), bool)
    for value in options.exclude_classes:
        # A value is a comma-separated list, unless it is itself a class name.
        names = [value] if make_key(value) in index_by_key else value.split(",")
        for name in names:
            if make_key(name) in index_by_key:
                class_mask = y_encoded == index_by_key[make_key(name)]
                excluded_mask |= class_mask
                row_count = format_count(class_mask.sum(), "row")
                _record_exclusion(table, f"Left out the class {name.strip()} as asked: {row_count}.")
            elif is_complete:
                hint: Text = (
                    f"The classes are {format_list(classes, max_items=15)}."
                    if len(classes)
                    else t"Specify {Option('label')} too."
                )
                raise DiscernaError(t"There is no class {name!r} to leave out. {hint}")
    return excluded_mask


def _record_exclusion(table: Table, message: str) -> None:
    table.layout = [*table.layout, message]  # a new list, since the chunks of a source share one
    notify(message)
