"""The Results step: the summary and sections of a run, and the controls that repeat it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from discerna.commands.registry import get_command
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_count
from discerna.workbench.apply_actions import open_run_model
from discerna.workbench.coloring import (
    Coloring,
    color_samples,
    has_sample_traces,
    list_color_names,
    load_coloring,
)
from discerna.workbench.descriptions import describe_recipe
from discerna.workbench.pages.comparison import draw_compared_answers, draw_compared_figures
from discerna.workbench.pages.downloads import draw_downloads
from discerna.workbench.pages.run_status import describe_outcome, draw_run_actions, draw_run_status
from discerna.workbench.pages.sections import draw_answer, draw_section
from discerna.workbench.pages.sliders import draw_sliders
from discerna.workbench.project import RunRecord
from discerna.workbench.runs import Run, list_bias_warnings, run_without_selected
from discerna.workbench.tab import Tab
from discerna.workbench.table import Table
from discerna.workbench.widgets.elements import (
    draw_box,
    draw_button,
    draw_lazy_panel,
    draw_notices,
    draw_text,
    set_pressed,
)
from discerna.workbench.widgets.forms import draw_select
from discerna.workbench.widgets.grid import draw_table_grid
from discerna.workbench.widgets.reactive import draw_reactive, draw_reactive_value

_MAX_SELECTION_COLUMNS = 30
# Earlier runs are drawn on request, so that their number does not slow every update of the page.
_MAX_RECENT_RUNS = 10


def draw_results(tab: Tab) -> None:
    """Draw the Results step."""
    draw_reactive(
        lambda: bool(tab.project.runs),
        lambda: _draw_runs(tab) if tab.project.runs else _draw_placeholder(tab),
    )


def _draw_placeholder(tab: Tab) -> None:
    with draw_box("start stack"):
        draw_text("There are no results yet", tag="h1")
        with draw_box("line"):
            draw_button("Ask a question", partial(tab.show_step, "ask"), "primary")


def _get_record(tab: Tab) -> RunRecord | None:
    runs = tab.project.runs
    return runs.get(tab.view.run_number or 0) or runs.get(max(runs, default=0))


def _list_other_records(tab: Tab) -> dict[int, RunRecord]:
    """Return the finished runs other than the one that is shown, the latest first."""
    shown = _get_record(tab)
    records = reversed(tab.project.runs.values())
    return {
        record.number: record for record in records if record.status == "finished" and record is not shown
    }


def _poll_run(tab: Tab, record: RunRecord | None) -> Run | None:
    return tab.poll(Run.load, tab.project, record.number) if record and record.status == "finished" else None


def _poll_runs(tab: Tab) -> tuple[Run, ...] | None:
    """Return the run that is shown and any that it is compared with, or None until they are loaded."""
    records = [_get_record(tab)]
    if (number := tab.view.compared_run_number) and (other := _list_other_records(tab).get(number)):
        records.append(other)
    runs = tuple(run for record in records if (run := _poll_run(tab, record)) is not None)
    return runs if len(runs) == len(records) else None


def _draw_runs(tab: Tab) -> None:
    # The side lies between the answer and the figures, which is its position in a narrow window.
    with draw_box("columns split"):
        with draw_box("head stack"):
            draw_reactive_value(partial(_get_record, tab), partial(_draw_heading, tab))
            draw_reactive_value(partial(_poll_runs, tab), partial(_draw_answers, tab))
        with draw_box("side stack sticky", "aside"):
            _draw_sliders(tab)
            draw_reactive_value(partial(_poll_runs, tab), partial(_draw_color_select, tab))
            draw_reactive(
                lambda: (tuple(tab.project.runs.values()), _get_record(tab), tab.view.compared_run_number),
                partial(_draw_run_list, tab),
            )
        draw_reactive_value(partial(_poll_runs, tab), partial(_draw_details, tab), "body stack")


def _draw_sliders(tab: Tab) -> None:
    """Draw the sliders of the shown run, also while it has no result, if a run of its data has been shown."""
    last_run: Run | None = None

    def get_state() -> tuple | None:
        nonlocal last_run
        record = _get_record(tab)
        with suppress(DiscernaError):  # the answer shows the error
            last_run = _poll_run(tab, record) or last_run
        if record is None or last_run is None or last_run.result.recipe.data != record.recipe.data:
            return None
        return record.recipe, last_run.result.data

    draw_reactive_value(get_state, lambda state: draw_sliders(tab, *state), "stack sliders")


def _draw_color_select(tab: Tab, runs: tuple[Run, ...]) -> None:
    figures = (item for section in runs[0].sections for item in section.items if isinstance(item, dict))
    names = list_color_names(runs[0].result.data)
    if len(runs) == 1 and names and any(map(has_sample_traces, figures)):
        draw_select(
            "Colour the samples by",
            dict(zip(names, names)),
            tab.view.color_column if tab.view.color_column in names else None,
            lambda name: tab.update_view(color_column=name),
            empty_text="as in the report",
        )


def _draw_run_list(tab: Tab) -> None:
    if others := _list_other_records(tab):
        draw_select(
            "Compare with",
            {number: record.name for number, record in others.items()},
            tab.view.compared_run_number if tab.view.compared_run_number in others else None,
            lambda number: tab.update_view(compared_run_number=number),
            empty_text="no other run",
        )
    draw_text("Runs", tag="h2")
    shown, records = _get_record(tab), list(reversed(tab.project.runs.values()))

    def draw_entries(records: list[RunRecord]) -> None:
        for record in records:
            entry = draw_button("", partial(tab.show_run, record.number), "question")
            with set_pressed(entry, record is shown):
                draw_text(record.name, tag="strong")
                draw_text(describe_recipe(record.recipe), "hint", "span")
                draw_text(describe_outcome(record), "headline", "span")

    with draw_box("stack runs"):
        draw_entries(records[:_MAX_RECENT_RUNS])
        if earlier_records := records[_MAX_RECENT_RUNS:]:
            draw_lazy_panel(tab, "Earlier runs", partial(draw_entries, earlier_records))


def _draw_heading(tab: Tab, record: RunRecord) -> None:
    with draw_box("heading"):
        with draw_box():
            draw_text(record.name, tag="h1")
            draw_text(describe_recipe(record.recipe), "hint")
        with draw_box("line"):
            draw_run_actions(tab, record.number)
            if not get_command(record.recipe.command).takes_model:
                draw_button("Change settings", partial(tab.edit_recipe, record.recipe))
            if record.has_model:
                on_click = partial(tab.run_task, "Loading the model", open_run_model, tab, record.number)
                draw_button("Apply to new samples", on_click, "primary")
    draw_run_status(tab, record.number)


def _draw_answers(tab: Tab, runs: tuple[Run, ...]) -> None:
    if len(runs) > 1:
        draw_button("Close the comparison", partial(tab.update_view, compared_run_number=None))
        draw_compared_answers(tab, *runs)
        return
    run = runs[0]
    draw_answer(tab, run.result.summary)
    bias_warnings = list_bias_warnings(tab.project, tab.project.get_record(run.number))
    draw_notices(tab, [*bias_warnings, *run.result.notices])


def _draw_details(tab: Tab, runs: tuple[Run, ...]) -> None:
    if len(runs) > 1:
        draw_compared_figures(*runs)
        return
    run = runs[0]
    names = list_color_names(run.result.data)
    colorings: tuple[Coloring, ...] | None = None

    def poll_colorings() -> tuple[Coloring, ...] | None:
        """Return no colouring or one. The figures stay as they are until the next one is loaded."""
        nonlocal colorings
        if (name := tab.view.color_column) not in names:
            colorings = ()
        elif (coloring := tab.poll(load_coloring, run, name)) is not None:
            colorings = (coloring,)
        return colorings

    def draw_sections(colorings: tuple[Coloring, ...]) -> None:
        for section in run.sections:
            items = [
                color_samples(item, *colorings) if colorings and isinstance(item, dict) else item
                for item in section.items
            ]
            draw_section(tab, replace(section, items=items), lambda rows: tab.update_view(selected_rows=rows))

    def poll_selection() -> tuple | None:
        recipe, rows = run.result.recipe, tab.view.selected_rows
        return (rows, tab.poll(Table.read, recipe.data, recipe.read)) if rows else None

    draw_downloads(tab, run)
    draw_reactive_value(poll_colorings, draw_sections)
    draw_reactive_value(poll_selection, lambda state: _draw_selection(tab, run, *state), "selection")


def _draw_selection(tab: Tab, run: Run, row_numbers: tuple[int, ...], table: Table | None) -> None:
    samples = run.result.data.take(np.isin(run.result.data.row_numbers, row_numbers))
    columns = [pd.Series(samples.row_numbers, name="Row"), pd.Series(samples.ids, name="Name")]
    if samples.y is not None:
        columns.append(pd.Series(samples.y, name="Class"))
    if table is not None and table.cells is not None:
        cells = table.cells.filter(samples.features[:_MAX_SELECTION_COLUMNS])
        columns.append(cells.reindex(samples.row_numbers).reset_index(drop=True))
    with draw_box("line justified"):
        draw_text(f"{format_count(len(samples), 'sample')} selected", tag="h2")
        with draw_box("line"):
            draw_button("Close", partial(tab.update_view, selected_rows=()))
            recipe = tab.project.get_record(run.number).recipe
            draw_button("Leave out and run again", partial(run_without_selected, tab, recipe), "primary")
    draw_table_grid(pd.concat(columns, axis=1))
