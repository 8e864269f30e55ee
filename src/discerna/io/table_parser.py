"""Converting a cell grid to tables of samples."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.io.cell_grid import CellGrid, RowBlock
from discerna.io.cells import (
    MISSING_MARKERS,
    ZERO_PADDED_PATTERN,
    has_fractions,
    parse_categorical_numbers,
    parse_numbers,
)
from discerna.io.column_names import (
    is_metadata_name,
    is_total_name,
    make_unique_names,
    match_names,
    parse_ordinal,
)
from discerna.io.column_types import find_declared_header
from discerna.io.feature_table import find_feature_table
from discerna.io.grid_preview import COMMENT_PATTERN, GridPreview
from discerna.io.header import Header, find_header
from discerna.io.options import ReadOptions
from discerna.io.orientation import find_axis_column, has_name_column, has_samples_in_columns
from discerna.io.prefetch import map_with_prefetch
from discerna.io.strings import (
    DOS_END_OF_FILE,
    convert_to_mask,
    fold_name,
    make_string_array,
    match_any,
    match_pattern,
)
from discerna.io.table import UNNAMED_COLUMN, ExpectedColumns, Table
from discerna.io.text_table import find_text_header
from discerna.io.transposition import transpose_feature_table, transpose_grid
from discerna.io.variable_names import select_renamings

_STATISTIC_NAME = re.compile(r"(?i)(s\.?d\.?|st\.? ?dev\.?|std|rsd|cv|min(imum)?|max(imum)?|count):?")

# The name of a summary row is sought in this many text columns from the left.
_MAX_SUMMARY_NAME_COLUMNS = 3
# Wider tables are not searched for metadata names and zero-padded codes, which takes time per column.
_MAX_SEARCHED_COLUMNS = 2000
# The number of rows that are searched for zero-padded codes.
_MAX_SEARCHED_ROWS = 20
# A row whose only cell has this many words is a note, not the name of a sample without values.
_MIN_NOTE_WORDS = 3


def parse_grid(grid: CellGrid, options: ReadOptions, expected: ExpectedColumns) -> Iterator[Table]:
    """Detect the layout of `grid`, and yield one table for each of its blocks that has samples."""
    first_rows = grid.read_first_rows()
    preview = None if first_rows is None else GridPreview(first_rows, grid.number_format)
    if first_rows is None or not preview:
        raise DiscernaError("It is empty.")
    metadata_references = [*options.metadata_columns, *expected.other_names]
    options = replace(options, samples_in=options.samples_in or grid.samples_in)
    header_line = options.header
    header = None if options.samples_in == "columns" else find_declared_header(preview, header_line)
    # Without a model, a decimal reference is a column number, not a name.
    known_names = {
        fold_name(name)
        for name in (*metadata_references, *expected.features)
        if expected.features or not name.isdecimal()
    }
    if options.samples_in != "columns":
        header = header or find_text_header(preview, known_names, header_line)
    feature_table = None if header else find_feature_table(preview, options, expected)
    if feature_table or (not header and has_samples_in_columns(preview, options, expected)):
        if feature_table:
            first_rows, header = transpose_feature_table(feature_table, first_rows, preview, grid)
        else:
            header_line = 0 if header_line == 0 else _find_name_column(preview)
            first_rows = transpose_grid(first_rows, preview, grid)
        grid = replace(grid, keeps_empty_cells=True, line_noun="column")
        preview = GridPreview(first_rows, grid.number_format)
        if header:
            preview.set_data_rows(np.ones(len(preview), bool))
        grid.layout.append("Samples in columns, so each row of the file counts as a column here.")
        is_known = feature_table and feature_table.layout
        if not (options.samples_in or is_known) and len(first_rows) > 2:
            names = list(feature_table.samples.values()) if feature_table else []
            extent = f" from {names[0]!r} to {names[-1]!r}" if names else ""
            notify(
                t"Each column{extent} was read as a sample. "
                t"If that is wrong, add {Option('samples_in', 'rows')}."
            )

    header = header or find_header(preview, grid, known_names, header_line)
    if grid.real_names:
        header = replace(
            header, renamings=select_renamings(header.names, grid.real_names, options, expected.features)
        )
    grid.layout.append(header.description)
    start = int(preview.block_indices[header.first_sample_row - 1]) + 1 if header.first_sample_row else 0
    parser = _BlockParser(grid, preview, header, metadata_references)
    yield from parser.parse_blocks(chain([first_rows[start:]], grid.blocks), bool(expected.features))


def _find_name_column(preview: GridPreview) -> int | None:
    """Return the number of the column that is the header of the transpose, or None if it is not evident."""
    axis_column = find_axis_column(preview)
    if axis_column is not None:
        return axis_column + 1
    return 1 if has_name_column(preview) and preview.filled_mask[:, 0].any() else None


class _BlockParser:
    """Converts the blocks below one header to tables."""

    def __init__(
        self, grid: CellGrid, preview: GridPreview, header: Header, metadata_references: list[str]
    ) -> None:
        self.grid = grid
        self.header = header
        self.column_names = make_unique_names([header.renamings.get(name, name) for name in header.names])
        self.n_columns = len(self.column_names)
        # A row may omit only trailing columns that have neither a name nor values.
        named_width = max((column + 1 for column, name in enumerate(header.names) if name), default=0)
        self.min_row_length = min(preview.width, max(preview.used_width, named_width), self.n_columns)
        self.numeric_mask = np.pad(preview.numeric_column_mask, (0, self.n_columns))[: self.n_columns]
        text_mask = self._select_text_columns(preview, metadata_references)
        self.text_columns = np.flatnonzero(text_mask)
        self.number_columns = np.flatnonzero(~text_mask)
        self.unnamed_columns = [
            column for column, name in enumerate(header.names) if header.is_present and not name
        ]
        self.skipped_line_numbers: list[int] = []
        self.empty_line_numbers: list[int] = []

    def parse_blocks(self, blocks: Iterator[RowBlock], counts_empty_rows: bool) -> Iterator[Table]:
        """Yield the non-empty tables, without final summary rows.

        Row numbers are consecutive, unless `counts_empty_rows`: they then identify the rows' verdicts.
        """
        previous_table = None  # withheld until it is known whether it is the last
        row_count = 0
        for table in map_with_prefetch(self._parse_block, blocks):
            if not len(table):
                continue
            table.row_numbers = row_count + np.arange(1, len(table) + 1)
            row_count += len(table)
            if counts_empty_rows and self.empty_line_numbers and table.line_numbers is not None:
                table.row_numbers += np.searchsorted(np.sort(self.empty_line_numbers[:]), table.line_numbers)
            if previous_table is not None:
                yield previous_table
            previous_table = table
        if previous_table is None:
            raise DiscernaError("It has a header but no samples.")
        last_table = _drop_summary_rows(previous_table)
        if self.skipped_line_numbers:
            line_numbers = format_list(sorted(self.skipped_line_numbers))
            notify(f"Skipped as notes or repeats of the header: {self.grid.line_noun} {line_numbers}.")
        yield last_table

    def _select_text_columns(self, preview: GridPreview, metadata_references: list[str]) -> np.ndarray:
        """Return the mask of the columns whose text is kept, since the name or class 007 is not 7."""
        start = self.header.first_sample_row
        text_mask = ~self.numeric_mask
        text_mask[0] |= not has_fractions(preview.values[start:, 0])
        referenced_columns = [
            *match_names(metadata_references, self.column_names),
            *(parse_ordinal(reference, self.n_columns) for reference in metadata_references),
        ]
        text_mask[[column for column in (*referenced_columns, *self.header.roles) if column is not None]] = (
            True
        )
        if self.n_columns <= _MAX_SEARCHED_COLUMNS:
            text_mask |= [is_metadata_name(name) for name in self.header.names]
            cells = preview.cells[start : start + _MAX_SEARCHED_ROWS, : self.n_columns]
            zero_padded_mask = match_pattern(make_string_array(cells.ravel()), ZERO_PADDED_PATTERN)
            text_mask[: cells.shape[1]] |= zero_padded_mask.reshape(cells.shape).any(axis=0)
        return text_mask

    def _parse_block(self, block: RowBlock) -> Table:
        numbers = block.numbers if (block.row_lengths == self.n_columns).all() else None
        is_converted = numbers is not None
        table = Table(
            self.column_names,
            np.empty((len(block), self.n_columns))
            if numbers is None
            else numbers.reshape(-1, self.n_columns),
            line_numbers=block.line_numbers,
            line_noun=self.grid.line_noun,
            has_header=self.header.is_present,
            format_roles=dict.fromkeys(self.unnamed_columns, UNNAMED_COLUMN) | self.header.roles,
            declares_features=self.header.declares_features,
            allows_axis=self.header.allows_axis,
            renamings=self.header.renamings,
            quantity=self.header.quantity,
            axis_unit=self.header.axis_unit,
            layout=self.grid.layout,
            number_format=self.grid.number_format,
        )
        if not len(block):
            return table
        for column in self.text_columns.tolist():
            table.texts[column] = pc.utf8_trim_whitespace(block.get_column(column))
            parse_cells = parse_numbers if self.numeric_mask[column] else parse_categorical_numbers
            table.values[:, column] = parse_cells(table.texts[column], self.grid.number_format)
        if not is_converted:
            values = parse_numbers(block.get_cells(self.number_columns), self.grid.number_format)
            _set_columns(table.values, self.number_columns, values.reshape(len(block), -1))
        unparsed_mask = np.isnan(table.values)
        unparsed_mask[:, self.text_columns] = False
        rows, columns = np.divmod(np.flatnonzero(unparsed_mask), self.n_columns)
        cells = block.get_cells_at(rows, columns)
        if is_converted and len(cells):
            table.values[rows, columns] = parse_numbers(cells, self.grid.number_format)

        sample_mask = self._detect_sample_rows(block, table)
        stored_mask = sample_mask[rows] & np.isnan(table.values[rows, columns])
        if stored_mask.any():
            self._store_unparsed_cells(
                table, cells.filter(stored_mask), rows[stored_mask], columns[stored_mask]
            )
        return table if sample_mask.all() else table.take(np.flatnonzero(sample_mask))

    def _store_unparsed_cells(
        self, table: Table, cells: pa.Array, rows: np.ndarray, columns: np.ndarray
    ) -> None:
        """Keep the non-numeric `cells` at `rows` and `columns`, for error messages and censored values."""
        encoded = pc.utf8_trim_whitespace(cells).dictionary_encode()
        marker_mask = match_any(encoded.dictionary, MISSING_MARKERS)
        table.missing_markers = set(encoded.dictionary.filter(marker_mask).to_pylist())
        codes = encoded.indices.to_numpy()
        text_mask = ~marker_mask[codes]
        if not text_mask.any():
            return
        codes, rows, columns = codes[text_mask], rows[text_mask], columns[text_mask]
        order = np.argsort(columns, kind="stable")
        for group in np.split(order, np.flatnonzero(np.diff(columns[order])) + 1):
            column_codes = np.full(len(table), -1)
            column_codes[rows[group]] = codes[group]
            column = int(columns[group[0]])
            table.texts[column] = encoded.dictionary.take(pa.array(column_codes, mask=column_codes < 0))

    def _detect_sample_rows(self, block: RowBlock, table: Table) -> np.ndarray:
        """Return the mask of the rows that are not blank, comments, notes or repeats of the header."""
        # Vectorized tests accept most rows, so that few are examined in Python.
        irregular_mask = (block.row_lengths < self.min_row_length) | (block.row_lengths > self.n_columns)
        incomplete_rows = np.flatnonzero(np.isnan(table.values[:, self.numeric_mask.argmax()]))
        irregular_mask[incomplete_rows] |= np.isnan(table.values[incomplete_rows]).all(axis=1)
        first_cells = table.texts[0] if 0 in table.texts else block.get_column(0)
        irregular_mask |= convert_to_mask(pc.starts_with(first_cells, "#"))
        if self.header.is_present:
            irregular_mask |= convert_to_mask(pc.equal(first_cells, self.header.names[0]))
        sample_mask = ~irregular_mask
        self.empty_line_numbers += block.line_numbers[block.row_lengths == 0].tolist()
        for row in np.flatnonzero(irregular_mask & (block.row_lengths > 0)).tolist():
            has_numbers = bool(np.isfinite(table.values[row]).any())
            sample_mask[row] = self._accept_irregular_row(
                block.get_row(row), block.line_numbers[row], has_numbers
            )
        return sample_mask

    def _accept_irregular_row(self, cells: list[str], line_number: int, has_numbers: bool) -> bool:
        """Return whether the row is a sample. Record a skipped note, and reject a row of the wrong length."""
        filled_cells = [cell for cell in cells if cell.strip(DOS_END_OF_FILE)]
        if not filled_cells:
            self.empty_line_numbers.append(line_number)
            return False
        has_valid_length = len(cells) >= self.min_row_length and not any(cells[self.n_columns :])
        resembles_sample = has_valid_length and has_numbers and self.grid.keeps_empty_cells
        if re.match(COMMENT_PATTERN, cells[0]) and not resembles_sample:
            return False

        is_lone_text = filled_cells == cells[:1] and self.n_columns > 1 and not has_numbers
        is_note = is_lone_text and (
            not has_valid_length or self.numeric_mask[0] or len(cells[0].split(" ")) >= _MIN_NOTE_WORDS
        )
        is_header = self.header.is_present and filled_cells == [name for name in self.header.names if name]
        is_space_separated_note = not (has_valid_length or has_numbers or self.grid.keeps_empty_cells)
        if is_note or is_header or is_space_separated_note:
            self.skipped_line_numbers.append(line_number)
            return False
        if not has_valid_length:
            raise DiscernaError(
                f"{self.grid.line_noun.capitalize()} {line_number} has {len(cells)} cells, but the table has "
                f"{self.n_columns} columns. Look for an extra or missing separator, or a truncated line."
            )
        return True


def _set_columns(target: np.ndarray, columns: np.ndarray, values: np.ndarray) -> None:
    """Assign `values` to the sorted `columns`, through a faster slice if these are contiguous."""
    if len(columns) and columns[-1] - columns[0] == len(columns) - 1:
        target[:, columns[0] : columns[-1] + 1] = values
    else:
        target[:, columns] = values


def _drop_summary_rows(table: Table) -> Table:
    """Drop the final rows of summary statistics, if one of them is a total or an average."""
    end = len(table)
    has_total = False
    while end > 1 and (name := _find_summary_name(table, end - 1)):
        has_total |= is_total_name(name)
        end -= 1
    if not has_total:
        return table
    notify(f"Left out as totals or averages: {format_list(map(table.describe_row, range(end, len(table))))}.")
    return table.take(np.arange(end))


def _find_summary_name(table: Table, row: int) -> str | None:
    """Return the name of a statistic in `row`, unless it recurs in its column as a class label would."""
    for column in sorted(table.texts)[:_MAX_SUMMARY_NAME_COLUMNS]:
        cell = table.texts[column][row].as_py() or ""
        if is_total_name(cell) or _STATISTIC_NAME.fullmatch(cell):
            return cell if convert_to_mask(pc.equal(table.texts[column], cell)).sum() == 1 else None
    return None
