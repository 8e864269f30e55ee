"""The Apply step: a model, what can be done with it, and its verdicts."""

from collections.abc import Callable
from functools import partial
from typing import Any

from discerna.commands.recipe import RecipeOptions
from discerna.commands.result import Result
from discerna.commands.transfer.options import TransferOptions
from discerna.core.formatting import format_count
from discerna.io.options import ReadOptions
from discerna.models.base import Model
from discerna.models.loading import load
from discerna.workbench import apply_actions
from discerna.workbench.drafts import ApplyDraft, set_form_value
from discerna.workbench.labels import get_label
from discerna.workbench.pages.new_samples import draw_correction, draw_new_samples
from discerna.workbench.pages.verdicts import draw_settings, draw_summary, draw_verdicts
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.drop import DropZone
from discerna.workbench.widgets.elements import draw_box, draw_button, draw_text, set_pressed
from discerna.workbench.widgets.forms import draw_options
from discerna.workbench.widgets.items import draw_items
from discerna.workbench.widgets.reactive import draw_reactive, draw_reactive_value

_MAX_LISTED_MODELS = 12


def draw_apply(tab: Tab) -> None:
    """Draw the Apply step."""
    draw_reactive(lambda: tab.draft.apply and tab.draft.apply.model, partial(_draw_step, tab))


def _draw_step(tab: Tab) -> None:
    if (draft := tab.draft.apply) is None:
        with draw_box("start stack"):
            draw_text("Apply a model to new samples", tag="h1")
            draw_text("Open a saved model or a MATLAB .fis file, or take the model of a run.")
            _draw_model_choice(tab, whole_page=True)
        return
    panels: dict[str, Callable[[Tab], Any]] = {
        "About this model": _draw_description,
        "Move to another instrument": _draw_transfer,
        "Open another model": _draw_model_choice,
    }

    def draw_heading() -> None:
        with draw_box():
            draw_text(apply_actions.get_model_name(tab, draft), tag="h1")
            draw_reactive_value(partial(tab.poll, load, draft.model), _draw_subtitle)
        with draw_box("line"):
            for title in panels:
                is_open = tab.view.model_panel == title
                set_pressed(
                    draw_button(title, partial(tab.update_view, model_panel="" if is_open else title)),
                    is_open,
                )

    # These stay usable if the model cannot be loaded, for example because its run was deleted.
    draw_reactive(lambda: tab.view.model_panel, draw_heading, "heading")
    draw_reactive_value(lambda: panels.get(tab.view.model_panel), lambda draw: draw(tab), "panel stack")
    draw_reactive_value(partial(tab.poll, load, draft.model), partial(_draw_columns, tab))


def _draw_subtitle(model: Model) -> None:
    column_count = format_count(len(model.schema.source_columns), "variable")
    text = f"{model.description}. It expects {column_count}."
    draw_text(text[0].upper() + text[1:], "hint")


def _draw_columns(tab: Tab, model: Model) -> None:
    with draw_box("columns split"):
        with draw_box("head stack"):
            draw_summary(tab)
            draw_correction(tab, model.schema)
        with draw_box("side stack", "aside"):
            draw_new_samples(tab, model.schema)
            draw_settings(tab, model)
        with draw_box("body stack"):
            draw_verdicts(tab)


def _draw_model_choice(tab: Tab, whole_page: bool = False) -> None:
    open_model = partial(tab.run_task, "Loading the model", apply_actions.open_bundled_model, tab)
    zone = DropZone(tab, "Model", "Drop a model.discerna file here", open_model, whole_page=whole_page)
    zone.classes("" if whole_page else "narrow")
    project = tab.project
    drafts = {draft.model: draft for draft in project.list_drafts(ApplyDraft) if draft.run_number is None}
    choices = [(draft.name, "A file", partial(open_model, path)) for path, draft in drafts.items()]
    choices += [
        (record.name, record.headline, partial(open_model, project.get_model_path(record.number), record))
        for record in reversed(project.runs.values())
        if record.has_model
    ][:_MAX_LISTED_MODELS]
    with draw_box("examples"):
        for name, description, on_click in choices:
            with draw_button("", on_click, "question"):
                draw_text(name, tag="strong")
                draw_text(description, "hint", "span")


def _draw_description(tab: Tab) -> None:
    def draw_result(result: Result) -> None:
        for sentence in result.summary:
            draw_text(tab.format_message(sentence))
        draw_items(result.tables.values())

    path = apply_actions.get_draft(tab).model
    draw_reactive_value(partial(tab.poll, apply_actions.describe_model, path), draw_result)


def _draw_transfer(tab: Tab) -> None:
    def set_value(name: str, value: Any) -> None:
        values = set_form_value(apply_actions.get_draft(tab).transfer, name, value)
        tab.update_apply(f"change “{get_label(name)}”", merge=True, transfer=values)

    values = apply_actions.get_draft(tab).transfer
    draw_text(
        "Measure 10 to 20 stable samples on both instruments. The run gives a new model for the other "
        "instrument, and reports how well the two agree. This model stays as it is."
    )
    with draw_box("fields"):
        draw_options(tab, TransferOptions, values, set_value, ("source", "target"))
        draw_options(tab, RecipeOptions, values, set_value, ("test",))
        draw_options(tab, ReadOptions, values, set_value, apply_actions.TRANSFER_READ_OPTIONS)
    draw_button("Transfer", partial(tab.run_task, "", apply_actions.submit_transfer, tab), "primary")
