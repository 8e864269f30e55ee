"""Forms generated from options classes and from the parameters of estimators."""

import dataclasses
import math
import re
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from nicegui import ui

from discerna.core.base import Parameter
from discerna.core.options import strip_optional
from discerna.preprocessing.registry import format_step_syntax
from discerna.workbench.labels import get_label
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.drop import DropZone
from discerna.workbench.widgets.elements import (
    FIELD_PROPS,
    draw_box,
    draw_button,
    draw_text,
    set_accessible_name,
)
from discerna.workbench.widgets.reactive import draw_reactive

type ChangeHandler = Callable[[Any], Any]
type Choices = Mapping[Any, str]

_STEP_NAMES = re.sub(r"\[\S*\]", "", format_step_syntax())


def draw_options(
    tab: Tab,
    options_class: type,
    values: Mapping[str, Any],
    on_change: Callable[[str, Any], Any],
    names: Collection[str],
    suggestions: Mapping[str, Choices] | None = None,
    *,
    is_lazy: bool = False,
) -> None:
    """Draw a field for each of the `names` in an options class.

    `values` holds the entered values. `on_change` receives a name and its value, or None if that is empty.
    `is_lazy` is passed to `draw_text_field`.
    """
    type_hints = get_type_hints(options_class)
    for field in dataclasses.fields(options_class):
        if field.name in names and not field.metadata["is_output"]:
            with draw_box("field"):
                choices = (suggestions or {}).get(field.name)
                _draw_option(
                    tab, field, strip_optional(type_hints[field.name]), values, on_change, choices, is_lazy
                )
                help_text = tab.format_message(field.metadata["help"].replace(" May be repeated.", ""))
                if field.name == "preprocess":
                    help_text += f" The steps: {_STEP_NAMES}."
                draw_text(help_text, "hint")


def draw_parameter(parameter: Parameter, current_value: str | None, on_change: ChangeHandler) -> None:
    """Draw a field for a method's parameter. `current_value` is None if it is tuned."""
    label, help_text = get_label(parameter.name), parameter.help
    choices = (
        ["true", "false"] if parameter.value_type is bool else [str(choice) for choice in parameter.choices]
    )
    if parameter.value_type in (int, float) and math.isfinite(parameter.minimum):
        upper_bound = f" to {parameter.maximum:g}" if math.isfinite(parameter.maximum) else ""
        help_text += f" From {parameter.minimum:g}{upper_bound}."
    with draw_box("field"):
        if choices and parameter.value_type in (None, bool):
            draw_select(label, dict(zip(choices, choices)), current_value, on_change, empty_text="automatic")
        else:
            help_text += f" Or one of: {', '.join(choices)}." if choices else ""
            draw_text_field(label, current_value or "", on_change, "automatic")
        draw_text(help_text, "hint")


def draw_select(
    label: str,
    choices: Choices,
    value: Any,
    on_change: ChangeHandler,
    *,
    empty_text: str | None = None,
    allows_input: bool = False,
) -> ui.select:
    """Draw a select box. It takes several choices if `value` is a list, and typed ones if `allows_input`.

    `empty_text` describes the empty selection, if that is allowed.
    """
    is_multiple = isinstance(value, list)
    selected = value if is_multiple else [value]
    select = ui.select(
        {
            **choices,
            **{choice: str(choice) for choice in selected if choice is not None and choice not in choices},
        },
        label=label,
        value=value,
        multiple=is_multiple,
        clearable=empty_text is not None and not is_multiple,
        with_input=allows_input,
        new_value_mode="add-unique" if allows_input else None,
        key_generator=(lambda choice: choice) if allows_input else None,
        on_change=lambda event: on_change(event.value),
    ).props(f"{FIELD_PROPS} options-dense transition-duration=0")
    if is_multiple and allows_input:
        select.props("use-chips")

    def update_placeholder() -> None:
        placeholder = empty_text if select.value in (None, []) else None
        select.props.set_optional("placeholder" if allows_input else "display-value", placeholder)
        if placeholder:
            select.classes(add="empty")
        else:
            select.classes(remove="empty")

    update_placeholder()
    return select.on_value_change(update_placeholder)


def draw_text_field(
    label: str, value: str, on_change: ChangeHandler, empty_text: str = "", *, is_lazy: bool = False
) -> ui.input:
    """Draw a single-line text field. It reports each keystroke, or if `is_lazy` only the finished text."""
    field = ui.input(label, value=value, placeholder=empty_text).props(FIELD_PROPS)
    if is_lazy:
        return field.on("change", lambda: on_change(field.value), args=[])
    return field.on_value_change(lambda event: on_change(event.value))


def _draw_option(
    tab: Tab,
    field: dataclasses.Field,
    value_type: Any,
    values: Mapping[str, Any],
    set_value: Callable[[str, Any], Any],
    choices: Choices | None,
    is_lazy: bool,
) -> None:
    def on_change(value: Any) -> Any:
        return set_value(field.name, None if value in ("", []) else value)

    label, value = get_label(field.name), values.get(field.name, field.default)
    is_multiple = get_origin(value_type) is tuple
    item_type = get_args(value_type)[0] if is_multiple else value_type
    if field.metadata["is_path"]:
        _draw_file_field(tab, label, values.get(field.name), on_change)
    elif value_type is bool:
        ui.checkbox(label, value=value, on_change=lambda event: on_change(event.value)).props("dense")
    elif get_origin(item_type) is Literal:
        literal_choices = {choice: choice for choice in get_args(item_type)}
        empty_text = None if field.default else "automatic"
        draw_select(
            label,
            literal_choices,
            list(value or ()) if is_multiple else value,
            on_change,
            empty_text=empty_text,
        )
    elif is_multiple and choices:
        draw_select(label, choices, list(value or ()), on_change, empty_text="automatic")
    elif is_multiple:

        def on_list_change(text: str) -> Any:
            items = re.split(
                r"[,;\s]" if item_type is int else ";" if field.name == "preprocess" else r";|,\s", text
            )
            return on_change([_parse_text(item_type, part.strip()) for part in items if part.strip()])

        draw_text_field(label, "; ".join(map(str, value or ())), on_list_change, "automatic", is_lazy=is_lazy)
    elif choices:
        draw_select(
            label, choices, value or None, on_change, empty_text=None if field.default else "automatic"
        )
    else:
        empty_text = str(field.default) if field.default not in (None, "") else "automatic"
        draw_text_field(
            label,
            str(values.get(field.name, "")),
            lambda text: on_change(_parse_text(value_type, text)),
            empty_text,
            is_lazy=is_lazy,
        )


def _parse_text(value_type: Any, text: str) -> Any:
    """Parse `text` as a number if the option is one. Invalid text is kept, for `parse_options` to refuse."""
    try:
        return value_type(text.replace(",", ".")) if value_type in (int, float) else text
    except ValueError:
        return text


def _draw_file_field(tab: Tab, label: str, path: str | None, on_change: ChangeHandler) -> None:
    def set_path(new_path: str | None) -> Any:
        nonlocal path
        path = new_path
        return on_change(path)

    def draw_field() -> None:
        if path is None:
            DropZone(tab, label, label, set_path).classes("small")
            return
        with draw_box("drop small"):
            draw_text(f"{label}: {Path(path).name}", "prompt", "span")
            set_accessible_name(draw_button("Remove", lambda: set_path(None), "link"), f"Remove {label}")

    draw_reactive(lambda: path, draw_field)
