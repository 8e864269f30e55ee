"""The controls that give columns and classes their roles, and the forms of the other reading options."""

import dataclasses
from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import pandas as pd
from nicegui import ui

from discerna.core.dataset import Dataset
from discerna.core.formatting import format_count
from discerna.core.options import serialize_options
from discerna.figures.base import get_color
from discerna.io.options import NO_GROUPS, PREPARATION_OPTION_NAMES, ReadOptions
from discerna.workbench.labels import get_label
from discerna.workbench.opening import set_read_values
from discerna.workbench.option_changes import get_grouping_values
from discerna.workbench.tab import Tab
from discerna.workbench.table import Table
from discerna.workbench.widgets.elements import draw_box, draw_button, draw_text, set_pressed
from discerna.workbench.widgets.forms import Choices, draw_options, draw_select

_ROLE_BY_OPTION = {
    "label": "label",
    "group": "group",
    "batch": "batch",
    "order": "order",
    "id": "id",
    "response": "target",
}
_CLASS_OPTIONS = ("exclude_classes", "qc", "blank")
LAYOUT_OPTIONS = [
    field.name
    for field in dataclasses.fields(ReadOptions)
    if field.name not in (*_ROLE_BY_OPTION, *_CLASS_OPTIONS, "drop", "use", "exclude_rows", "edit")
    and field.name not in PREPARATION_OPTION_NAMES
]
_MAX_CHOICES = 100
_MAX_LISTED_CLASSES = 12
# QC rows and blanks may be marked in a column, such as "Sample type", with up to this many values.
_MAX_SAMPLE_TYPES = 6


async def change_read_values(tab: Tab, description: str, values: Mapping[str, Any]) -> None:
    """Set reading options in the background."""
    await tab.run_task("Reading", set_read_values, tab, description, values)


def draw_role_select(tab: Tab, table: Table, option: str) -> None:
    """Draw the select box of an option that names columns, classes or a sheet."""
    columns = table.data.origin.columns if table.data else ()
    detected_names = [column.name for column in columns if column.role == _ROLE_BY_OPTION.get(option)]
    empty_text = f"{', '.join(detected_names)} (found)" if detected_names else "none"
    if option == "sheet" or (option in ("label", "id", "group") and not columns):
        empty_text = "automatic"
    elif option == "group" and not detected_names:
        empty_text = "none chosen"
    value = getattr(table.options, option)
    if option == "group" and table.options.has_independent_rows:
        value = ()
    choices = _list_choices(table, option)
    draw_select(
        get_label(option),
        choices,
        list(value) if isinstance(value, tuple) else value,
        lambda value: change_read_values(tab, f"change “{get_label(option)}”", {option: value}),
        empty_text=empty_text,
        # The first chunk of a large file may not have every class.
        allows_input=len(choices) > _MAX_CHOICES or (table.is_partial and option in _CLASS_OPTIONS),
    )


def draw_label(tab: Tab, table: Table) -> None:
    """Draw the class column with the class sizes, or with the columns that may hold the classes."""
    data = table.data
    draw_role_select(tab, table, "label")
    if data is not None and len(data.classes):
        _draw_classes(data)
    elif data is not None and data.target is None:
        advice = "They may be in:" if table.label_suggestions else ""
        draw_text(f"To tell classes apart, choose the column that holds them. {advice}", "hint")
        for name, class_count in table.label_suggestions:
            values = {"label": table.get_column_reference(name)}
            on_click = partial(change_read_values, tab, "choose the class column", values)
            draw_button(f"{name}: {format_count(class_count, 'class')}", on_click, "question").classes(
                "choice"
            )


def draw_specimens(tab: Tab, table: Table) -> None:
    """Draw the ways to group the rows into specimens, each with its specimen count."""
    data, options = table.data, table.options
    if data is None:
        draw_role_select(tab, table, "group")
        return

    def draw_choice(title: str, count: int, example: str, values: dict[str, Any], is_selected: bool) -> None:
        on_click = partial(change_read_values, tab, "choose the specimens", values)
        with set_pressed(draw_button("", on_click, "question"), is_selected).classes("choice"):
            draw_text(title, tag="span")
            example = example and f", such as {example}"
            draw_text(f"{format_count(count, 'specimen')}{example}", "hint", "span")

    is_declared = bool(options.group or options.group_pattern)
    count, detected_count = (
        len(data) if groups is None else len(pd.unique(groups))
        for groups in (data.groups, table.detected_groups)
    )
    draw_text("Specimens", tag="h2")
    draw_text("Repeated measurements of one specimen are validated together.", "hint")
    with draw_box("stack choices").props("role=group aria-label=Specimens"):
        draw_choice("Automatic", detected_count, "", {"group": [], "group_pattern": None}, not is_declared)
        is_offered = options.has_independent_rows or not is_declared
        for grouping in table.groupings:
            is_selected = not is_offered and grouping.matches(data.groups)
            is_offered |= is_selected
            values = get_grouping_values(table, grouping)
            draw_choice(grouping.title, grouping.specimen_count, grouping.example, values, is_selected)
        if not is_offered:
            draw_choice("As declared", count, "", {}, True)
        values = {"group": [NO_GROUPS], "group_pattern": None}
        draw_choice("Every row is its own specimen", len(data), "", values, options.has_independent_rows)
    if is_declared and count > detected_count:
        draw_text(
            f"The rows look like {format_count(detected_count, 'specimen')}. "
            "If they are, this choice makes accuracy look too good.",
            "caution",
        )
    draw_role_select(tab, table, "group")


def draw_read_options(tab: Tab, table: Table, names: Collection[str], button_label: str) -> None:
    """Draw fields for reading options, and a button that applies those that were changed."""
    initial_values = serialize_options(table.options)
    values = dict(initial_values)

    async def apply_values() -> None:
        changed_values = {
            name: values.get(name) for name in names if values.get(name) != initial_values.get(name)
        }
        await change_read_values(tab, "change the reading settings", changed_values)

    with draw_box("fields"):
        draw_options(tab, ReadOptions, values, values.__setitem__, names)
    with draw_box("sticky-footer"):
        draw_button(button_label, apply_values)


def _list_choices(table: Table, option: str) -> Choices:
    if option == "sheet":
        return {name: name for name in table.sheets}
    if option in _CLASS_OPTIONS:
        return {name: name for name in _list_class_names(table.data, option)}
    columns, names = table.data.origin.columns if table.data else (), table.column_names
    if option == "use":
        offered_names = {column.name for column in columns if column.role == "unused"}
    else:
        # A wide table has its other columns at the ends. Any column can still be typed.
        offered_names = {column.name for column in columns if column.role != "feature"}
        offered_names |= {*names[:_MAX_CHOICES], *names[-_MAX_CHOICES:]}
    return {
        table.get_column_reference(name) if option in _ROLE_BY_OPTION else name: name
        for name in names
        if name in offered_names
    }


def _list_class_names(data: Dataset | None, option: str) -> list[str]:
    if data is None:
        return []
    names = [str(name) for name in data.classes]
    for values in data.metadata.values() if option != "exclude_classes" else ():
        if values.dtype == object and len(levels := pd.Series(values).dropna().unique()) <= _MAX_SAMPLE_TYPES:
            names.extend(levels)
    return names


def _draw_classes(data: Dataset) -> None:
    with draw_box("classes"):
        for class_index, (name, count) in enumerate(
            zip(data.classes[:_MAX_LISTED_CLASSES], data.class_counts)
        ):
            draw_text(str(name), tag="span")
            draw_box("proportion").style(
                f"width: {100 * count / data.class_counts.max():.0f}%; background: {get_color(class_index)}"
            )
            ui.label(f"{count:,}")
    if len(data.classes) > _MAX_LISTED_CLASSES:
        draw_text(f"And {len(data.classes) - _MAX_LISTED_CLASSES:,} more.", "hint")
    if unlabeled_count := int((data.codes < 0).sum()):
        draw_text(f"{format_count(unlabeled_count, 'sample')} without a class.", "hint")
