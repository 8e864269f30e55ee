"""The Data step: open a source, see how it was read, and correct that."""

from collections.abc import Callable
from functools import partial

from discerna.core.dataset import Dataset
from discerna.core.formatting import format_count
from discerna.io.examples import EXAMPLE_PREFIX, EXAMPLES
from discerna.io.options import FILTER_OPTION_NAMES
from discerna.workbench.drafts import DataDraft
from discerna.workbench.opening import open_source, update_read_options
from discerna.workbench.pages.cells import draw_cells, draw_changes
from discerna.workbench.pages.fixed_steps import draw_fixed_steps
from discerna.workbench.pages.roles import (
    LAYOUT_OPTIONS,
    draw_label,
    draw_read_options,
    draw_role_select,
    draw_specimens,
)
from discerna.workbench.pages.spectra import draw_spectra
from discerna.workbench.questions import find_question
from discerna.workbench.sources import DataSource, format_source
from discerna.workbench.tab import Tab
from discerna.workbench.table import Table, get_excluded_rows
from discerna.workbench.widgets.drop import DropZone
from discerna.workbench.widgets.elements import draw_box, draw_button, draw_notices, draw_panel, draw_text
from discerna.workbench.widgets.reactive import draw_reactive

_READ_AGAIN_LABEL = "Read again with these settings"


def draw_data(tab: Tab) -> None:
    """Draw the Data step."""
    draw_reactive(
        lambda: tab.draft.data and tab.data.source,
        lambda: _draw_table(tab) if tab.draft.data else _draw_start(tab),
    )


async def _open_source(tab: Tab, source: DataSource) -> None:
    await tab.run_task("Reading", open_source, tab, source)


def _draw_drop_zone(tab: Tab, prompt: str) -> DropZone:
    return DropZone(tab, "Data", prompt, partial(_open_source, tab), samples=True, whole_page=True)


def _draw_start(tab: Tab) -> None:
    with draw_box("start stack"):
        draw_text("Start with your measurements", tag="h1")
        draw_text(
            "A table with a row for each sample (Excel, CSV and the like), or spectra as your instrument "
            "saved them. Nothing leaves this computer, and your files are never altered."
        )
        _draw_drop_zone(tab, "Drop a file, several spectra or a zip here")
        draw_text("Or try an example", tag="h2")
        _draw_sources(tab)
        with draw_box("line"):
            draw_text("Have a saved model already?")
            draw_button("Apply it to new samples", partial(tab.show_step, "apply"), "link")


def _draw_sources(tab: Tab) -> None:
    """Draw the sources that were open before, and the examples."""
    open_path = tab.draft.data and tab.data.source
    with draw_box("examples"):
        for draft in tab.project.list_drafts(DataDraft):
            if draft.source != open_path and not str(draft.source).startswith(EXAMPLE_PREFIX):
                change_count = len(draft.read.edit) + len(get_excluded_rows(draft.read))
                description = f"With {format_count(change_count, 'change')} to cells or rows"
                _draw_source(
                    tab, draft.source, format_source(draft.source), description if change_count else ""
                )
        for name, description in EXAMPLES.items():
            title = name.replace("_", " ").replace("-", " ").capitalize()
            _draw_source(tab, EXAMPLE_PREFIX + name, title, description)


def _draw_source(tab: Tab, source: DataSource, title: str, description: str) -> None:
    with draw_button("", partial(_open_source, tab, source), "question"):
        draw_text(title, tag="strong")
        if description:
            draw_text(description, "hint", "span")


def _draw_table(tab: Tab) -> None:
    def draw_section(
        draw: Callable[[Tab, Table], None], classes: str = "stack", is_form: bool = False
    ) -> None:
        # After a refused change, select boxes return to the current options, and forms keep their text.
        draw_reactive(
            lambda: (tab.table, None if is_form else tab.message),
            lambda: draw(tab, table) if (table := tab.table) else None,
            classes,
        )

    draw_reactive(lambda: tab.table, partial(_draw_heading, tab), "heading")
    draw_section(_draw_error, is_form=True)
    with draw_box("columns split"):
        draw_section(_draw_problems, "head stack")
        with draw_box("side stack roles", "aside"):
            draw_section(_draw_roles)
            with draw_panel(tab, "Other roles"):
                draw_section(
                    partial(_draw_selects, options=("id", "response", "drop", "use", "exclude_classes"))
                )
            with draw_panel(tab, "Batches and quality control"):
                draw_section(partial(_draw_selects, options=("batch", "order", "qc", "blank")))
                draw_section(_draw_filters, is_form=True)
            with draw_panel(tab, "Reading settings"):
                draw_section(_draw_layout, is_form=True)
            _draw_drop_zone(tab, "Drop other data here").classes("narrow")
            with draw_panel(tab, "Earlier data and examples"):
                _draw_sources(tab)
        with draw_box("body stack"):
            draw_spectra(tab)
            draw_fixed_steps(tab)
            draw_cells(tab, lambda: tab.table, partial(update_read_options, tab))
            draw_section(draw_changes)


def _draw_heading(tab: Tab) -> None:
    table = tab.table
    with draw_box():
        draw_text(format_source(tab.data.source), tag="h1")
        if table is None:
            draw_text("Reading…", "hint")
        elif table.data is not None:
            sizes = _describe_size(table.data)
            draw_text(f"A large file. Its first part: {sizes}" if table.is_partial else sizes, "hint sizes")
    if table is not None and table.data is not None:
        with draw_box("line"):
            draw_button("Ask another question", partial(tab.show_step, "ask"))
            command = _suggest_command(table.data, table.is_partial)
            draw_button(
                find_question(command).title, partial(_run_suggested_command, tab, command), "primary"
            )


async def _run_suggested_command(tab: Tab, command: str) -> None:
    """Run `command`, unless it has settings or ignores fixed steps: only the Ask step shows those."""
    if tab.data.get_form(command) or tab.data.common or tab.data.ignores_steps(command):
        tab.update_data("choose a question", merge=True, command=command)
        tab.show_step("ask")
    else:
        await tab.run_draft(command)


def _describe_size(data: Dataset) -> str:
    sizes = [format_count(len(data), "sample"), format_count(len(data.features), "variable")]
    sizes.append(format_count(len(data.classes), "class") if len(data.classes) else "no classes")
    return ", ".join(sizes)


def _suggest_command(data: Dataset, is_partial: bool) -> str:
    if data.target is not None:
        return "regress"
    # The first chunk of a sorted file has one class.
    command_by_class_count = {0: "pca", 1: "compare" if is_partial else "authenticate"}
    return command_by_class_count.get(len(data.classes), "compare")


def _draw_roles(tab: Tab, table: Table) -> None:
    if len(table.sheets) > 1:
        draw_role_select(tab, table, "sheet")
    if table.cells is not None:
        draw_label(tab, table)
        draw_specimens(tab, table)


def _draw_selects(tab: Tab, table: Table, options: tuple[str, ...]) -> None:
    for option in options:
        draw_role_select(tab, table, option)


def _draw_filters(tab: Tab, table: Table) -> None:
    draw_read_options(tab, table, FILTER_OPTION_NAMES, "Apply these settings")


def _draw_layout(tab: Tab, table: Table) -> None:
    for line in table.data.origin.layout if table.data else ():
        draw_text(tab.format_message(line), "hint")
    # The cells of a large file that the grid does not show can be corrected only by their address.
    names = [*LAYOUT_OPTIONS, *(["edit"] if table.is_partial else [])]
    if len(table.sheets) > 1:
        names.remove("sheet")
    draw_read_options(tab, table, names, _READ_AGAIN_LABEL)


def _draw_error(tab: Tab, table: Table) -> None:
    if table.error is None:
        return
    with draw_box("message").props("role=alert"):
        draw_text(tab.format_message(table.error))
    hidden_name = "sheet" if len(table.sheets) > 1 else ""
    if names := [name for name in LAYOUT_OPTIONS if name in table.error.option_names and name != hidden_name]:
        draw_read_options(tab, table, names, _READ_AGAIN_LABEL)


def _draw_problems(tab: Tab, table: Table) -> None:
    if table.is_partial:
        draw_text("The table, the counts and the checks cover only the first rows. Analyses read them all.")
    draw_notices(tab, table.problems)
