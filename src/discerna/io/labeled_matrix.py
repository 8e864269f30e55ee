"""Reading a small matrix with row and column names, such as costs or correlations."""

from pathlib import Path

import numpy as np
import pandas as pd

from discerna.core.errors import DiscernaError
from discerna.core.messages import join_messages
from discerna.io.auxiliary_table import read_auxiliary_table
from discerna.io.cells import (
    MISSING_MARKERS,
    NumberFormat,
    describe_ambiguous_number,
    is_number,
    parse_number,
)
from discerna.io.error_handling import prefix_errors


def read_matrix(path: str | Path) -> pd.DataFrame:
    """Read a matrix from a text file or workbook.

    The names are strings, and an axis without names gets a RangeIndex. Empty cells, and those that a
    triangular matrix omits, are NaN.
    """
    with prefix_errors(path):
        rows, number_format = read_auxiliary_table(Path(path))
        has_header, has_row_names = _detect_names(rows, number_format)
        header = rows.pop(0) if has_header else None
        if not rows:
            raise DiscernaError("It has a header but no rows.")
        first_column = 1 if has_row_names else 0
        values = _parse_values([row[first_column:] for row in rows], number_format)
        n_columns = values.shape[1]
        if header and len(header) not in (n_columns, n_columns + first_column):
            raise DiscernaError(f"Its header has {len(header)} names, but its rows have {n_columns} values.")
    return pd.DataFrame(
        values,
        index=[row[0] for row in rows] if has_row_names else None,
        columns=header[len(header) - n_columns :] if header else None,
    )


def _parse_values(rows: list[list[str]], number_format: NumberFormat) -> np.ndarray:
    values = np.full((len(rows), max(map(len, rows))), np.nan)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            values[row, column] = parse_number(cell, number_format)
            if np.isnan(values[row, column]) and cell.lower() not in MISSING_MARKERS:
                message = f"Row {row + 1}, column {column + 1} holds {cell!r}, not a number."
                raise DiscernaError(join_messages([message, describe_ambiguous_number(cell)]))
    return values


def _detect_names(rows: list[list[str]], number_format: NumberFormat) -> tuple[bool, bool]:
    """Return whether the first row, and whether the first column, holds names."""

    def is_mostly_text(cells: list[str]) -> bool:
        filled_cells = [cell for cell in cells if cell not in ("", "-", "–", "—")]
        return 2 * sum(not is_number(cell, number_format) for cell in filled_cells) > len(filled_cells)

    first_row, first_column = rows[0], [row[0] for row in rows[1:]]
    corner = first_row[0]
    # Class names may be numbers. The same ones then appear in the first row and in the first column.
    has_corner = not corner or is_mostly_text([corner])
    if first_column and (
        first_row == first_column or (has_corner and sorted(first_row[1:]) == sorted(first_column))
    ):
        return True, True
    if not corner:
        return True, True
    has_row_names = is_mostly_text(first_column or [corner])
    return is_mostly_text(first_row[1:] if has_row_names else first_row), has_row_names
