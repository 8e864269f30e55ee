"""A source as it was read, and changes to its reading options. The file itself is never altered."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from typing import Any, Self, cast

import numpy as np
import pandas as pd

from discerna.commands import chunked
from discerna.commands.common.replicates import check_declared_groups, group_replicates
from discerna.commands.inspect.result import InspectResult
from discerna.commands.recipe import Recipe
from discerna.commands.runner import run
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.files import list_sources
from discerna.core.messages import Message, Option
from discerna.core.options import parse_options, serialize_options
from discerna.io.cell_corrections import parse_edit
from discerna.io.options import ReadOptions
from discerna.io.partitions import estimate_cell_count
from discerna.io.preview import SourcePreview
from discerna.io.read import list_sheets
from discerna.io.table import ExpectedColumns
from discerna.workbench.sources import DataSource, format_source
from discerna.workbench.suggestions import Grouping, find_groupings, suggest_label_columns

type Cell = tuple[int, int]
"""A row number from 1, and a column index."""

# The page holds the cells beside the samples, and earlier readings for undo. So it shows only the first
# chunk of a file that is this many times smaller than the largest that a command reads whole.
_PREVIEW_MEMORY_FACTOR = 8


@dataclass(frozen=True, eq=False)
class Table:
    """A source with its samples, or with the `error` that prevents reading it.

    Attributes
    ----------
    cells : DataFrame or None
        The cells as read and corrected, indexed by row number. A source with an error may still have them.
    key : str
        The fingerprint of the sheet, header and orientation that gave `cells`.
    is_partial : bool
        Whether `cells` and `data` are only the first chunk of a large file.
    groupings : tuple of Grouping
        The ways to group the rows into specimens that were found.
    detected_groups : ndarray of shape (n_samples,) or None
        The specimens that an analysis would use if the options declared none.
    label_suggestions : tuple of (str, int)
        The columns that may hold the classes, with their class counts, if there are no classes yet.
    """

    source: DataSource
    options: ReadOptions
    cells: pd.DataFrame | None = None
    data: Dataset | None = None
    error: Message | None = None
    sheets: tuple[str, ...] = ()
    problems: tuple[str, ...] = ()
    key: str = ""
    is_partial: bool = False
    decimal_mark: str = "."
    groupings: tuple[Grouping, ...] = ()
    detected_groups: np.ndarray | None = None
    label_suggestions: tuple[tuple[str, int], ...] = ()

    @classmethod
    def read(cls, source: DataSource, options: ReadOptions) -> Self:
        """Read as much of the source as possible."""
        table = cls(source, options)
        with collect_notices():
            with suppress(DiscernaError):
                table = replace(table, sheets=tuple(list_sheets(list_sources(source)[0])))
            try:
                preview = read_preview(source, options)
                table = table.with_cells(preview)
                data = preview.to_dataset()
                is_declared = options.group or options.group_pattern
                detected_groups = group_replicates(replace(data, groups=None) if is_declared else data).groups
                table = replace(table, groupings=find_groupings(data, detected_groups))
                if preview.is_complete:
                    check_declared_groups(data, options)
                inspection = cast(InspectResult, run(Recipe(command="inspect"), data))
            except DiscernaError as error:
                return replace(table, error=error.message)
            return replace(
                table,
                data=data,
                problems=(*data.origin.notices, *inspection.suspicious),
                detected_groups=detected_groups,
                label_suggestions=suggest_label_columns(data, table.cells),
            )

    def with_cells(self, preview: SourcePreview) -> Self:
        """Return the table with the cells of `preview`."""
        return replace(
            self,
            cells=preview.to_frame(),
            key=preview.fingerprint,
            is_partial=not preview.is_complete,
            decimal_mark=preview.table.number_format.decimal_mark,
        )

    @property
    def name(self) -> str:
        """The name of the source, without the server's directory."""
        return format_source(self.source)

    @property
    def column_names(self) -> list[str]:
        """The names of all columns of `cells`."""
        return [] if self.cells is None else self.cells.columns.tolist()

    @cached_property
    def excluded_rows(self) -> set[int]:
        """The numbers of the rows that the option `exclude_rows` leaves out."""
        return get_excluded_rows(self.options)

    @cached_property
    def excluded_class_rows(self) -> set[int]:
        """The numbers of the other rows that are left out, because their class is."""
        if self.cells is None or self.data is None or not self.options.exclude_classes:
            return set()
        return set(self.cells.index.difference(self.data.row_numbers).tolist()) - self.excluded_rows

    @cached_property
    def edited_cells(self) -> set[Cell]:
        """The cells that the option `edit` corrects."""
        return {parse_edit(edit, self.column_names)[:2] for edit in self.options.edit if self.column_names}

    @cached_property
    def refused_cell(self) -> Cell | None:
        """The cell that `error` asks to correct, if it names one."""
        for part in self.error.parts if self.error and self.column_names else ():
            if isinstance(part, Option) and part.name == "edit" and part.value:
                return parse_edit(str(part.value), self.column_names)[:2]
        return None

    def get_column_reference(self, name: str) -> str:
        """Return the value that makes a role's option refer to a column. An integer would be a position."""
        return str(self.column_names.index(name) + 1) if name.isdecimal() else name


def read_preview(
    source: DataSource, options: ReadOptions, expected: ExpectedColumns | None = None
) -> SourcePreview:
    """Read the cells of `source`, or only its first chunk if it is large."""
    # As on the command line, stacked tables are read whole.
    cell_count = estimate_cell_count(source) if isinstance(source, str) else 0
    is_large = _PREVIEW_MEMORY_FACTOR * cell_count > chunked.MAX_IN_MEMORY_CELLS
    return SourcePreview.read(source, options, first_chunk_only=is_large, expected=expected)


def get_excluded_rows(options: ReadOptions) -> set[int]:
    """Return the row numbers in `exclude_rows`, which must have been written by `set_excluded_rows`."""
    ranges = [item.split("-") for text in options.exclude_rows for item in text.split(",")]
    return {*range(int(bounds[0]), int(bounds[-1]) + 1) for bounds in ranges}


def set_excluded_rows(options: ReadOptions, row_numbers: Iterable[int]) -> ReadOptions:
    """Return the options with exactly these rows excluded, written as in 3,17-20."""
    ranges = []
    # Consecutive numbers have a constant difference from their position.
    for _, pairs in groupby(enumerate(sorted(row_numbers)), lambda pair: pair[1] - pair[0]):
        first, *others = (row_number for _, row_number in pairs)
        ranges.append(f"{first}-{others[-1]}" if others else str(first))
    return replace(options, exclude_rows=(",".join(ranges),) if ranges else ())


def update_options(options: ReadOptions, values: Mapping[str, Any]) -> ReadOptions:
    """Return the options with `values` set. None restores the default."""
    merged = serialize_options(options) | dict(values)
    return parse_options(ReadOptions, {name: value for name, value in merged.items() if value is not None})


def set_cell(options: ReadOptions, row_number: int, column: str, value: str) -> ReadOptions:
    """Return the options with one cell corrected. This replaces any earlier correction of that cell."""
    prefix = f"{row_number}:{column}="
    other_edits = (edit for edit in options.edit if not edit.startswith(prefix))
    return replace(options, edit=(*other_edits, prefix + value))
