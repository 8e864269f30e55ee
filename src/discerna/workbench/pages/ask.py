"""The Ask step: the choice of a command, and the form of its options."""

import dataclasses
from collections.abc import Callable, Collection
from functools import partial
from typing import Any, Literal

from nicegui import ui

from discerna.commands.recipe import RecipeOptions
from discerna.commands.registry import COMMANDS, get_options_class
from discerna.core.errors import DiscernaError
from discerna.core.options import serialize_options
from discerna.io.options import FILTER_OPTION_NAMES, ReadOptions
from discerna.workbench import editing
from discerna.workbench.descriptions import describe_recipe
from discerna.workbench.drafts import COMMON_OPTION_NAMES, DataDraft
from discerna.workbench.labels import get_label
from discerna.workbench.opening import open_source
from discerna.workbench.pages.fixed_steps import draw_fixed_steps
from discerna.workbench.pages.roles import change_read_values, draw_role_select, draw_specimens
from discerna.workbench.questions import Question, find_question, get_view, list_questions
from discerna.workbench.sources import format_source
from discerna.workbench.tab import ADVANCED_PANEL, Tab
from discerna.workbench.table import Table
from discerna.workbench.widgets.drop import DropZone
from discerna.workbench.widgets.elements import draw_box, draw_button, draw_lazy_panel, draw_text, set_pressed
from discerna.workbench.widgets.forms import Choices, draw_options, draw_parameter
from discerna.workbench.widgets.reactive import draw_reactive, draw_reactive_value

_PRIMARY_OPTIONS = ("method", "target", "reference", "factors", "clusters")
_DESIGN_ROLES = ("batch", "order", "qc", "blank")


def draw_ask(tab: Tab) -> None:
    """Draw the Ask step."""
    draw_reactive(lambda: tab.draft.data and tab.draft.data.source, partial(_draw_contents, tab))


def _draw_contents(tab: Tab) -> None:
    if tab.draft.data is None:
        with draw_box("start stack"):
            draw_text("There are no data yet", tag="h1")
            with draw_box("line"):
                draw_button("Open your data", partial(tab.show_step, "data"), "primary")
        return
    draw_text(f"What do you want to know about {format_source(tab.data.source)}?", tag="h1")
    draw_reactive_value(lambda: tab.table and tab.table.error, partial(_draw_table_error, tab))
    with draw_box("columns ask"):
        draw_reactive(lambda: tab.data.command, partial(_draw_questions, tab), "stack questions")
        draw_reactive(lambda: tab.data.command, partial(_draw_form, tab), "stack panel")


def _draw_table_error(tab: Tab, error: str) -> None:
    with draw_box("message"):
        draw_text(tab.format_message(error))
        draw_button("Correct the data", partial(tab.show_step, "data"))


def _draw_questions(tab: Tab) -> None:
    for question in list_questions():
        with _draw_command_button(tab, "", question.commands, "question"):
            draw_text(question.title, tag="strong")
            draw_text(question.description, "hint", "span")
    for command in COMMANDS.values():
        if command.takes_model:
            with draw_box():
                draw_text(command.summary, "hint")
                draw_button("Open the model on the Apply step", partial(tab.show_step, "apply"), "link")


def _draw_command_button(
    tab: Tab, text: str, commands: tuple[str, ...], style: Literal["plain", "question"]
) -> ui.element:
    select_command = partial(editing.choose_command, tab, commands)
    return set_pressed(draw_button(text, select_command, style), tab.data.command in commands)


def _draw_command_choice(tab: Tab, question: Question) -> None:
    with draw_box("line justified"):
        draw_text(question.title, tag="h2")
        with draw_box("buttons"):
            if len(question.commands) > 1:
                for command in question.commands:
                    _draw_command_button(tab, get_view(command).title, (command,), "plain")


def _draw_form(tab: Tab) -> None:
    command = tab.data.command
    _draw_command_choice(tab, find_question(command))
    draw_text(COMMANDS[command].summary)
    _draw_with_table(tab, partial(_draw_primary_options, tab, command), "fields")
    draw_fixed_steps(tab)
    # Choosing a column reads the table again. Redrawing the button then could lose a click on it.
    with draw_box("line run"):
        draw_reactive_value(lambda: _get_run_title(tab.data), partial(_draw_run_button, tab), "buttons")
        draw_reactive_value(lambda: tab.data, partial(_draw_recipe, tab), "grow")
    draw_lazy_panel(tab, "Specimens, batches and quality control", partial(_draw_study_design, tab))
    if not COMMANDS[command].is_inspection:
        draw_lazy_panel(tab, ADVANCED_PANEL, partial(_draw_advanced_options, tab, command))


def _get_run_title(data: DataDraft) -> str:
    return "Run without these steps" if data.ignores_steps(data.command) else "Run"


def _draw_run_button(tab: Tab, title: str) -> None:
    draw_button(title, tab.run_draft, "primary")


def _draw_recipe(tab: Tab, data: DataDraft) -> None:
    """Draw all that Run will run, including the settings in collapsed panels."""
    try:
        draw_text(describe_recipe(data.build_recipe()), "hint recipe")
    except DiscernaError as error:
        draw_text(tab.format_message(error.message), "hint recipe invalid")


def _draw_with_table(tab: Tab, draw: Callable[[Table], Any], classes: str = "stack") -> None:
    """Draw controls that show the table's options. A refused change resets them."""
    draw_reactive(lambda: (tab.table, tab.error_count), lambda: tab.table and draw(tab.table), classes)


def _draw_primary_options(tab: Tab, command: str, table: Table) -> None:
    if role := get_view(command).required_role:
        draw_role_select(tab, table, role)
    _draw_command_options(tab, command, _PRIMARY_OPTIONS, _list_classes(table))


def _draw_study_design(tab: Tab) -> None:
    """Draw the reading options that decide how a run validates and corrects. Each applies at once."""

    def draw_roles(table: Table) -> None:
        for option in _DESIGN_ROLES:
            draw_role_select(tab, table, option)

    def draw_filters() -> None:
        values = serialize_options(tab.data.read)
        draw_options(tab, ReadOptions, values, on_change, ("categories", *FILTER_OPTION_NAMES), is_lazy=True)

    async def on_change(name: str, value: Any) -> None:
        await change_read_values(tab, f"change “{get_label(name)}”", {name: value})

    _draw_with_table(tab, partial(draw_specimens, tab))
    draw_text("Batches and quality control", tag="h2")
    _draw_with_table(tab, draw_roles, "fields")
    draw_reactive(lambda: tab.error_count, draw_filters, "fields")


def _draw_advanced_options(tab: Tab, command: str) -> None:
    names = {field.name for field in dataclasses.fields(get_options_class(command))}

    def draw_fields(classes: tuple[str, ...]) -> None:
        _draw_command_options(tab, command, names - {*_PRIMARY_OPTIONS, "set"}, classes)
        on_change = partial(editing.set_common_option, tab)
        draw_options(tab, RecipeOptions, tab.data.common, on_change, COMMON_OPTION_NAMES)

    if "set" in names:
        draw_reactive(
            lambda: editing.get_selected_methods(command, tab.data.get_form(command)),
            partial(_draw_method_parameters, tab, command),
            "fields",
        )
    draw_reactive_value(
        lambda: None if tab.table is None else _list_classes(tab.table), draw_fields, "fields"
    )
    on_upload = partial(tab.run_task, "Reading the recipe", open_source, tab)
    DropZone(tab, "Recipe", "Take the settings from a recipe.toml", on_upload).classes("small")


def _draw_command_options(tab: Tab, command: str, names: Collection[str], classes: tuple[str, ...]) -> None:
    values = tab.data.get_form(command) | {"preprocess": tab.data.preprocess}
    on_change = partial(editing.set_option, tab, command)
    draw_options(
        tab, get_options_class(command), values, on_change, names, _suggest_choices(command, classes)
    )


def _list_classes(table: Table) -> tuple[str, ...]:
    return () if table.data is None else tuple(map(str, table.data.classes))


def _suggest_choices(command: str, classes: tuple[str, ...]) -> dict[str, Choices]:
    """Return the choices of the options that take names of classes or methods."""
    titles = {name: metadata.title for name, metadata in editing.get_method_metadata(command).items()}
    class_choices = dict(zip(classes, classes))
    return {
        "classes": class_choices,
        "reference": class_choices,
        "target": class_choices,
        "method": titles,
        "methods": titles,
        "spaces": {name: name for name in ("raw", "pca", "factor")},
    }


def _draw_method_parameters(tab: Tab, command: str) -> None:
    values = tab.data.get_form(command)
    for parameter in editing.list_method_parameters(command, values):
        on_change = partial(editing.set_method_parameter, tab, command, parameter.name)
        draw_parameter(parameter, editing.get_fixed_value(values.get("set", ()), parameter.name), on_change)
