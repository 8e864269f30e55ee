"""A table of any length. The browser requests only the visible rows."""

import secrets
from collections.abc import Callable
from http import HTTPStatus
from typing import Any
from weakref import WeakValueDictionary

import pandas as pd
from fastapi import HTTPException
from nicegui import ui

from discerna.reporting.sections import format_cell

type RowGetter = Callable[[slice], list[dict[str, Any]]]

_grids: WeakValueDictionary[str, TableGrid] = WeakValueDictionary()
_DATASOURCE_TEMPLATE = """{getRows: (request) =>
    fetch(`rows/GRID_KEY?start=${request.startRow}&stop=${request.endRow}`)
    .then((response) => response.json())
    .then((rows) => request.successCallback(rows, ROW_COUNT), request.failCallback)}"""
_ROWS_PER_REQUEST = 100

# Sizes in pixels. The character width is an average for the font of the grid.
_ROW_HEIGHT = 28
_CHARACTER_WIDTH = 7.3
_CELL_PADDING = 28
_MAX_COLUMN_WIDTH = 260

_MIN_COLUMN_CHARACTERS = 5


class TableGrid(ui.aggrid):
    """A grid of `row_count` rows. `get_rows` returns a slice of them, as dictionaries by column field."""

    def __init__(
        self, columns: list[dict[str, Any]], row_count: int, get_rows: RowGetter, **options: Any
    ) -> None:
        key = secrets.token_hex(8)
        grid_options = {
            "columnDefs": columns,
            "defaultColDef": {"sortable": False, "suppressMovable": True, "cellDataType": False},
            "rowModelType": "infinite",
            ":datasource": _DATASOURCE_TEMPLATE.replace("GRID_KEY", key).replace("ROW_COUNT", str(row_count)),
            "infiniteInitialRowCount": row_count,
            "rowBuffer": 2,
            "animateRows": False,
            "cacheBlockSize": _ROWS_PER_REQUEST,
            "maxBlocksInCache": 10,
            "blockLoadDebounceMillis": 30,
            "rowHeight": _ROW_HEIGHT,
            "headerHeight": _ROW_HEIGHT + 2,
            "stopEditingWhenCellsLoseFocus": True,
            # The arrow keys move inside the table, and Tab leaves it.
            ":tabToNextCell": "() => false",
            ":tabToNextHeader": "() => false",
            **options,
        }
        super().__init__(grid_options, auto_size_columns=False)
        self.classes("grid").style(f"--rows: {row_count}")
        self.get_rows = get_rows
        _grids[key] = self

    def reload(self) -> None:
        """Fetch the rows again without scrolling."""
        self.run_grid_method("refreshInfiniteCache")


async def serve_rows(key: str, start: int, stop: int) -> list[dict[str, Any]]:
    """Return the rows that a grid has requested, or none if that grid has been redrawn since."""
    if not 0 <= start <= stop <= start + _ROWS_PER_REQUEST:
        raise HTTPException(HTTPStatus.NOT_FOUND, f"There is no row range {start}:{stop}.")
    grid = _grids.get(key)
    return [] if grid is None else grid.get_rows(slice(start, stop))


def define_column(index: int, name: str, cell_texts: list[str], **column_options: Any) -> dict[str, Any]:
    """Define a column that is wide enough for its name and `cell_texts`. Its field is its index."""
    character_count = max(len(name) + 1, *map(len, cell_texts), _MIN_COLUMN_CHARACTERS)
    return {
        "field": str(index),
        "headerName": name,
        "width": min(_MAX_COLUMN_WIDTH, _CELL_PADDING + round(_CHARACTER_WIDTH * character_count)),
        **column_options,
    }


def draw_table_grid(table: pd.DataFrame, **options: Any) -> TableGrid:
    """Draw a read-only grid of `table`."""

    def get_rows(row_slice: slice) -> list[dict[str, Any]]:
        values = table.iloc[row_slice].itertuples(index=False, name=None)
        return [{str(index): format_cell(value) for index, value in enumerate(row)} for row in values]

    first_rows = get_rows(slice(_ROWS_PER_REQUEST))
    columns = [
        define_column(index, str(name), [row[str(index)] for row in first_rows])
        | ({"type": "rightAligned"} if dtype.kind == "f" else {})
        for index, (name, dtype) in enumerate(table.dtypes.items())
    ]
    return TableGrid(columns, len(table), get_rows, **options)
