"""The sections of a report, and the formatting of their tables."""

import math
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from discerna.figures.base import Figure

MAX_TABLE_ROWS = 200
MAX_TABLE_COLUMNS = 24
_P_VALUE_HEADING = re.compile(r"\bp\b|^q-value$")
_PROBABILITY_HEADING = re.compile(r"^p_|probabilit|posterior|typicality|membership", re.IGNORECASE)
_ROUNDING_ERROR = 1e-14

type Item = str | pd.DataFrame | Figure


@dataclass
class Section:
    """A heading over paragraphs (plain text), tables and figures. Consecutive figures stand side by side.

    A `collapsed` section is for reference, and starts closed.
    """

    title: str
    items: list[Item]
    collapsed: bool = False


def format_cell(value: Any) -> str:
    """Return the text that a table shows for `value`."""
    if isinstance(value, bool | np.bool_):
        return "yes" if value else "no"
    if pd.isna(value) is True:
        return ""
    if isinstance(value, float | np.floating):
        return f"{value:,.0f}" if 1e4 <= abs(float(value)) < 1e9 else f"{value:z.4g}"
    return str(value)


def format_column(column: pd.Series) -> list[str]:
    """Return the text of each cell. Numbers of similar magnitude get equal decimals, so that they align.

    Except in a column of probabilities, a smaller number still keeps two significant digits.
    """
    decimals = _choose_decimals(column)
    if decimals is None:
        return [format_cell(value) for value in column.tolist()]
    values = column.to_numpy(float, na_value=np.nan)
    magnitudes = np.abs(values)
    is_small = (magnitudes > _ROUNDING_ERROR) & (magnitudes < 10.0 ** (1 - decimals))
    is_small &= not _PROBABILITY_HEADING.search(str(column.name))
    fixed_format = f"z{',' if (magnitudes >= 1e4).any() else ''}.{decimals}f"  # a year has no separator
    return [
        "" if math.isnan(value) else format(value, ".2g" if small else fixed_format)
        for value, small in zip(values.tolist(), is_small.tolist())
    ]


def truncate_table(table: pd.DataFrame, max_rows: int, remainder: str) -> tuple[pd.DataFrame, str]:
    """Return as much of `table` as a page shows, and if that is not all, a note ending in `remainder`."""
    visible = table.iloc[:max_rows, :MAX_TABLE_COLUMNS]
    truncations = [
        f"{visible_count:,} of {total_count:,} {unit}"
        for visible_count, total_count, unit in zip(visible.shape, table.shape, ("rows", "columns"))
        if visible_count < total_count
    ]
    note = f"Showing {' and '.join(truncations)}. {remainder}" if truncations else ""
    return visible, note


def _choose_decimals(column: pd.Series) -> int | None:
    """Return the decimals of the whole column, or None if each value needs its significant digits."""
    if column.dtype.kind != "f" or _P_VALUE_HEADING.search(str(column.name)):
        return None
    magnitudes = np.abs(column.dropna().to_numpy())
    magnitudes = magnitudes[np.isfinite(magnitudes) & (magnitudes != 0)]
    if not magnitudes.size:
        return None
    largest = magnitudes.max()
    if 0.1 <= largest <= 1:  # proportions
        return 3
    if 1 < largest <= 1e6 and (magnitudes % 1 == 0).all():
        return 0
    if not 0.001 <= largest <= 1e6 or largest > 100 * magnitudes.min():
        return None
    significant_digits = 4 if largest > 1 else 3
    return max(0, significant_digits - 1 - int(np.floor(np.log10(largest))))
