"""The inputs of the Apply step: adding, listing, correcting and removing them."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from discerna.core.formatting import format_count, truncate_text
from discerna.core.options import parse_options, serialize_options
from discerna.io.options import ReadOptions
from discerna.io.read import list_sheets
from discerna.io.schema import Schema
from discerna.workbench import apply_actions
from discerna.workbench.drafts import SampleFile, TypedSample, set_form_value
from discerna.workbench.pages.cells import OptionsUpdater, draw_cells
from discerna.workbench.pages.verdicts import poll_valid_prediction
from discerna.workbench.prediction import Prediction, list_inputs, read_sample_table
from discerna.workbench.tab import Tab
from discerna.workbench.table import Table, get_excluded_rows
from discerna.workbench.widgets.drop import DropZone
from discerna.workbench.widgets.elements import (
    draw_box,
    draw_button,
    draw_panel,
    draw_text,
    set_accessible_name,
)
from discerna.workbench.widgets.forms import draw_options, draw_select, draw_text_field
from discerna.workbench.widgets.reactive import draw_reactive, draw_reactive_value

_TYPING_PANEL = "Type a sample"
_MAX_TYPED_FEATURES = 100
_MAX_VALUES_LENGTH = 80
_READ_OPTION_NAMES = (
    *("id", "group", "group_pattern", "drop", "missing", "below_limit", "sheet", "channel", "header"),
    *("samples_in", "separator", "decimal", "encoding", "dat_layout"),
)
_BATCH_OPTION_NAMES = ("batch", "qc", "blank", "order")


def draw_new_samples(tab: Tab, schema: Schema) -> None:
    """Draw the drop zone, the form for a typed sample, and the list of inputs."""
    on_upload = partial(tab.run_task, "Reading", apply_actions.add_file, tab)
    DropZone(tab, "New samples", "Drop new samples here", on_upload, samples=True, whole_page=True).classes(
        "narrow"
    )
    if len(schema.source_columns) <= _MAX_TYPED_FEATURES:

        def get_form_state() -> tuple:
            draft = apply_actions.get_draft(tab)
            return draft.typed_samples, draft.corrected_sample

        draw_reactive(get_form_state, partial(_draw_sample_form, tab, schema))
    draw_reactive(
        lambda: (apply_actions.get_draft(tab).strip_forms(), poll_valid_prediction(tab)),
        partial(_draw_input_list, tab),
        "stack inputs",
    )


def draw_correction(tab: Tab, schema: Schema) -> None:
    """Draw the cells and the reading options of the file that is being corrected, if there is one."""

    def get_state() -> tuple[int, SampleFile] | None:
        index, files = tab.view.corrected_file_index, apply_actions.get_draft(tab).files
        if index is None or index >= len(files):
            return None
        # A correction reloads the rows, so that the grid keeps its scroll position.
        return index, replace(files[index], read=replace(files[index].read, edit=(), exclude_rows=()))

    draw_reactive_value(get_state, lambda state: _draw_file_panel(tab, schema, *state), "panel stack")


def _draw_sample_form(tab: Tab, schema: Schema) -> None:
    draft = apply_actions.get_draft(tab)
    submit = partial(tab.run_task, "", apply_actions.submit_entry, tab)
    is_correction = draft.corrected_sample in draft.typed_samples
    with draw_panel(tab, _TYPING_PANEL):
        with draw_box("fields typed"):
            for name in (None, *schema.source_columns):
                on_change = partial(apply_actions.set_entry_value, tab, name)
                text = draft.entry.name if name is None else draft.entry.values.get(name, "")
                if name is not None and name in schema.levels:
                    choices = {level: level for level in schema.levels[name]}
                    draw_select(name, choices, text or None, on_change, empty_text="not known")
                else:
                    draw_text_field(name or "Sample name", text, on_change).on(
                        "keydown.enter", submit, args=[]
                    )
        with draw_box("line"):
            draw_button("Save the correction" if is_correction else "Judge this sample", submit, "primary")
            if is_correction:
                draw_button("Cancel", partial(apply_actions.start_correction, tab, None))


def _draw_input_list(tab: Tab) -> None:
    draft, prediction = apply_actions.get_draft(tab), poll_valid_prediction(tab)
    if draft.files or draft.typed_samples:
        draw_text("New samples", tag="h2")
    for index, (name, file) in enumerate(zip(list_inputs(draft), draft.files)):
        on_correct = partial(tab.update_view, corrected_file_index=index)
        on_remove = partial(apply_actions.remove_file, tab, file)
        _draw_input(name, _describe_file(name, file, prediction), on_correct, on_remove)

    def start_correction(sample: TypedSample) -> None:
        tab.set_panel_expanded(_TYPING_PANEL, True)
        apply_actions.start_correction(tab, sample)

    for sample in draft.typed_samples:
        values = truncate_text("; ".join(filter(None, sample.values.values())), _MAX_VALUES_LENGTH)
        on_remove = partial(apply_actions.remove_typed_sample, tab, sample)
        _draw_input(sample.name, f"Typed: {values}", partial(start_correction, sample), on_remove)


def _describe_file(name: str, file: SampleFile, prediction: Prediction | None) -> str:
    phrases = []
    if prediction is not None:
        record = prediction.records.get(name)
        phrases.append("Refused" if record is None else format_count(len(record.verdicts), "sample"))
    if file.read.sheet:
        phrases.append(f"sheet {file.read.sheet}")
    if file.read.edit:
        phrases.append(f"{format_count(len(file.read.edit), 'cell')} corrected")
    if excluded_rows := get_excluded_rows(file.read):
        phrases.append(f"{format_count(len(excluded_rows), 'row')} left out")
    return " · ".join(phrases) or "…"


def _draw_input(
    name: str, description: str, on_correct: Callable[[], Any], on_remove: Callable[[], Any]
) -> None:
    with draw_box("input"):
        draw_text(name, tag="strong")
        with draw_box("line"):
            set_accessible_name(draw_button("Correct", on_correct, "link"), f"Correct {name}")
            set_accessible_name(draw_button("Remove", on_remove, "link"), f"Remove {name}")
        draw_text(description, "hint", "span")


def _draw_file_panel(tab: Tab, schema: Schema, index: int, file: SampleFile) -> None:
    table: Table | None = None  # the last one stays while the next is read, so the grid keeps its position
    with draw_box("line justified"):
        draw_text(Path(file.source).name, tag="h2")
        draw_button("Close", partial(tab.update_view, corrected_file_index=None))

    def poll_table() -> Table | None:
        nonlocal table
        draft, prediction = apply_actions.get_draft(tab), poll_valid_prediction(tab)
        error = prediction.errors.get(list(list_inputs(draft))[index]) if prediction else None
        return (table := tab.poll(read_sample_table, draft.model, draft.files[index], error) or table)

    update = partial(apply_actions.update_file, tab, index)
    draw_cells(tab, poll_table, update)
    with draw_panel(tab, "Reading settings"):
        draw_reactive_value(
            partial(tab.poll, list_sheets, file.source),
            partial(_draw_read_options, tab, schema, file, update),
        )


def _draw_read_options(
    tab: Tab, schema: Schema, file: SampleFile, update: OptionsUpdater, sheets: list[str]
) -> None:
    values = frozendict(serialize_options(file.read))

    def set_value(name: str, value: Any) -> None:
        nonlocal values
        values = set_form_value(values, name, value)

    def update_options(current: ReadOptions) -> ReadOptions:
        updated = replace(
            parse_options(ReadOptions, values), edit=current.edit, exclude_rows=current.exclude_rows
        )
        if all(
            getattr(updated, name) == getattr(current, name) for name in ("sheet", "header", "samples_in")
        ):
            return updated
        return replace(updated, edit=(), exclude_rows=())  # the row numbers mean other samples now

    corrects_batches = schema.preparation is not None and schema.preparation.needs_whole_batches
    names = (*_READ_OPTION_NAMES, *(_BATCH_OPTION_NAMES if corrects_batches else ()))
    with draw_box("fields"):
        draw_options(tab, ReadOptions, values, set_value, names, {"sheet": dict(zip(sheets, sheets))})
    on_click = partial(tab.run_task, "", update, "change the reading settings", update_options)
    draw_button("Read again with these settings", on_click)
