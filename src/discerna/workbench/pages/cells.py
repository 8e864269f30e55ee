"""The editable grid, in which cells are corrected and rows excluded."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from nicegui import ui
from nicegui.events import GenericEventArguments

from discerna.core.formatting import format_count, truncate_text
from discerna.io.options import ReadOptions
from discerna.workbench.opening import update_read_options
from discerna.workbench.tab import Tab
from discerna.workbench.table import Table, get_excluded_rows, set_cell, set_excluded_rows, update_options
from discerna.workbench.widgets.elements import (
    draw_box,
    draw_button,
    draw_panel,
    draw_text,
    set_accessible_name,
)
from discerna.workbench.widgets.grid import TableGrid, define_column
from discerna.workbench.widgets.reactive import draw_reactive, watch_state

type TableGetter = Callable[[], Table | None]
type OptionsUpdater = Callable[[str, Callable[[ReadOptions], ReadOptions]], None]
"""A blocking action that takes the description of a change of the reading options, and that change."""

_MAX_VISIBLE_COLUMNS = 100
_MAX_LISTED_EDITS = 20
_MAX_ROW_LIST_LENGTH = 200
# The number of leading rows whose text determines the column widths.
_MEASURED_ROW_COUNT = 30
_ROLE_LABELS = {
    "feature": "variable",
    "label": "class",
    "target": "to predict",
    "group": "specimen",
    "batch": "batch",
    "order": "order",
    "id": "name",
    "unused": "left out",
}
_CELL_CLASS_RULES = {
    ":edited": "(cell) => cell.data?.edited.includes(cell.colDef.field)",
    ":refused": "(cell) => cell.data?.refused === cell.colDef.field",
    ":missing": "(cell) => cell.value === ''",
}


def draw_cells(tab: Tab, get_table: TableGetter, update: OptionsUpdater) -> None:
    """Draw the grid. It is redrawn when the columns change, and only reloaded when cells do."""
    first_index = 0

    def set_first_index(index: int) -> None:
        nonlocal first_index
        first_index = index

    def compute_layout() -> tuple | None:
        table = get_table()
        if table is None or table.cells is None:
            return None
        return len(table.cells), table.column_names, _get_roles(table), table.refused_cell

    # The layout is computed once for each table, not at every poll.
    layout = compute_layout()

    def update_layout() -> None:
        nonlocal layout
        layout = compute_layout()

    watch_state(get_table, update_layout)
    draw_reactive(
        lambda: (layout, first_index),
        lambda: _draw_grid(tab, get_table, update, first_index, set_first_index),
    )


def draw_changes(tab: Tab, table: Table) -> None:
    """Draw the excluded classes and rows and the corrected cells, each with an undo button."""
    options = table.options
    for name in options.exclude_classes:
        on_click = _make_remover(tab, f"use the class {name} again", "exclude_classes", name)
        _draw_change(f"Class left out: {name}", "Use it again", on_click, f"Use {name} again")
    if table.excluded_rows:
        row_list = truncate_text(options.exclude_rows[0].replace(",", ", "), _MAX_ROW_LIST_LENGTH)
        on_click = partial(
            _update_options, tab, "use all rows again", partial(set_excluded_rows, row_numbers=())
        )
        text = f"{format_count(len(table.excluded_rows), 'row')} left out: {row_list}"
        _draw_change(text, "Use all rows again", on_click, "Use all rows again")

    def draw_edits(edits: tuple[str, ...]) -> None:
        for edit in edits:
            on_click = _make_remover(tab, "remove a correction", "edit", edit)
            _draw_change(
                f"Corrected row {edit.replace(':', ', column ', 1)}", "Undo", on_click, f"Undo {edit}"
            )

    if earlier_edits := options.edit[:-_MAX_LISTED_EDITS]:
        with draw_panel(tab, "Earlier corrections"):
            draw_edits(earlier_edits)
    draw_edits(options.edit[-_MAX_LISTED_EDITS:])


def _draw_change(text: str, button_text: str, on_click: Callable[[], Any], accessible_name: str) -> None:
    with draw_box("line change"):
        draw_text(text)
        set_accessible_name(draw_button(button_text, on_click, "link"), accessible_name)


def _make_remover(tab: Tab, description: str, option_name: str, item: str) -> Callable[[], Any]:
    """Return a click handler that removes `item` from a repeatable reading option."""

    def remove_item(options: ReadOptions) -> ReadOptions:
        items = [other for other in getattr(options, option_name) if other != item]
        return update_options(options, {option_name: items})

    return partial(_update_options, tab, description, remove_item)


async def _update_options(tab: Tab, description: str, update: Callable[[ReadOptions], ReadOptions]) -> None:
    await tab.run_task("Reading", update_read_options, tab, description, update)


def _get_roles(table: Table) -> dict[str, tuple[str, str]]:
    """Return the role of each column and the reason for it, by column name."""
    columns = table.data.origin.columns if table.data else ()
    return {column.name: (column.role, column.reason) for column in columns}


def _draw_grid(
    tab: Tab,
    get_table: TableGetter,
    update: OptionsUpdater,
    first_index: int,
    on_range_change: Callable[[int], None],
) -> None:
    """Draw the columns from `first_index`. `on_range_change` receives the first index of another range."""
    table = get_table()
    if table is None or table.cells is None:
        return
    names, roles = table.column_names, _get_roles(table)
    if first_index >= len(names):
        first_index = 0
    # The class and the other roles stay visible, wherever they are in a wide table.
    role_indices = [
        index
        for index, name in enumerate(names)
        if roles.get(name, ("feature",))[0] not in ("feature", "unused")
    ]
    stop_index = min(first_index + _MAX_VISIBLE_COLUMNS, len(names))
    column_indices = list(dict.fromkeys([*role_indices, *range(first_index, stop_index)]))
    options: dict[str, Any] = {}
    if table.refused_cell is not None:
        row_number, refused_index = table.refused_cell
        if refused_index not in column_indices:
            column_indices.insert(0, refused_index)
        options[":onFirstDataRendered"] = (
            f"({{api}}) => {{ api.ensureIndexVisible({table.cells.index.get_loc(row_number)}, 'middle'); "
            f"api.ensureColumnVisible('{refused_index}'); }}"
        )

    def get_rows(row_slice: slice) -> list[dict[str, Any]]:
        current = get_table()
        if current is None or current.cells is None or current.cells.shape[1] != len(names):
            return []
        return _format_rows(current, row_slice, column_indices)

    first_rows = get_rows(slice(_MEASURED_ROW_COUNT))
    columns: list[dict[str, Any]] = [
        {
            "field": "use",
            "headerName": "Use",
            "width": 58,
            "cellDataType": "boolean",
            ":editable": "(cell) => cell.data?.isClassExcluded === false",
        },
        {
            "field": "row",
            "headerName": "Row",
            "width": 50 + 6 * len(str(len(table.cells))),
            "cellClass": "faint",
        },
    ]
    columns = [definition | {"pinned": "left"} for definition in columns]
    for index in column_indices:
        role, reason = roles.get(names[index], ("", ""))
        texts = [_ROLE_LABELS.get(role, ""), *(row[str(index)] for row in first_rows)]
        definition = define_column(
            index, names[index], texts, cellClass=role, cellClassRules=_CELL_CLASS_RULES
        )
        # A row has no data while it is being fetched, and its arrival would discard an edit.
        definition |= {"headerTooltip": reason or names[index], ":editable": "(cell) => Boolean(cell.data)"}
        columns.append(
            {
                "headerName": _ROLE_LABELS.get(role, ""),
                "headerClass": f"role {role}",
                "children": [definition],
            }
        )
    row_class_rules = {":excluded": "(row) => row.data?.use === false"}
    grid = TableGrid(
        columns,
        len(table.cells),
        get_rows,
        rowClassRules=row_class_rules,
        groupHeaderHeight=22,
        tooltipShowDelay=300,
        **options,
    )
    grid.on("cellValueChanged", partial(_on_cell_changed, tab, update, names), ["colId", "newValue", "data"])
    watch_state(lambda: (get_table(), tab.message), grid.reload)
    with draw_box("line justified"):
        draw_text(
            "Double-click a cell to correct it. Untick a row to leave it out. Your file stays as it is.",
            "hint",
        )
        if len(names) > _MAX_VISIBLE_COLUMNS:
            ranges = {
                index: f"Columns {index + 1:,} to {min(index + _MAX_VISIBLE_COLUMNS, len(names)):,}"
                for index in range(0, len(names), _MAX_VISIBLE_COLUMNS)
            }
            range_select = ui.select(
                ranges, value=first_index, on_change=lambda event: on_range_change(event.value)
            )
            set_accessible_name(range_select.props("dense borderless options-dense"), "Columns shown")


def _format_rows(table: Table, row_slice: slice, column_indices: list[int]) -> list[dict[str, Any]]:
    assert table.cells is not None
    visible_cells = table.cells.iloc[row_slice].iloc[:, column_indices]
    refused_row, refused_index = table.refused_cell or (0, 0)
    rows = []
    for row_number, *values in visible_cells.itertuples(name=None):
        is_class_excluded = row_number in table.excluded_class_rows
        row = {
            "row": row_number,
            "use": not (is_class_excluded or row_number in table.excluded_rows),
            "isClassExcluded": is_class_excluded,
            "edited": [str(index) for index in column_indices if (row_number, index) in table.edited_cells],
            "refused": str(refused_index) if row_number == refused_row else None,
        }
        texts = (_format_value(value, table.decimal_mark) for value in values)
        rows.append(row | dict(zip(map(str, column_indices), texts)))
    return rows


def _format_value(value: Any, decimal_mark: str) -> str:
    """Spell a number with the decimal mark of the file, since a correction is parsed with that."""
    if pd.isna(value):
        return ""
    return f"{value:.10g}".replace(".", decimal_mark) if isinstance(value, float) else str(value)


async def _on_cell_changed(
    tab: Tab, update: OptionsUpdater, names: list[str], event: GenericEventArguments
) -> None:
    field, value = event.args["colId"], event.args.get("newValue")
    row_number = int(event.args["data"]["row"])

    def apply_change(options: ReadOptions) -> ReadOptions:
        if field != "use":
            return set_cell(options, row_number, names[int(field)], value or "")
        excluded_rows = get_excluded_rows(options)
        if value:
            return set_excluded_rows(options, excluded_rows - {row_number})
        return set_excluded_rows(options, excluded_rows | {row_number})

    await tab.run_task("Reading", update, f"change row {row_number}", apply_change)
