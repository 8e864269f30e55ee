"""The frame around every step: the steps' tabs, undo, the progress and the message."""

import json
from collections.abc import Callable
from functools import partial
from urllib.parse import urlencode

from nicegui import ui

from discerna.workbench.drafts import Step
from discerna.workbench.opening import open_source, show_source
from discerna.workbench.pages.apply import draw_apply
from discerna.workbench.pages.ask import draw_ask
from discerna.workbench.pages.data import draw_data
from discerna.workbench.pages.results import draw_results
from discerna.workbench.pages.run_status import draw_queue
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.drop import DropZone
from discerna.workbench.widgets.elements import (
    draw_box,
    draw_button,
    draw_head,
    draw_text,
    set_accessible_name,
)
from discerna.workbench.widgets.reactive import draw_reactive, start_watching, watch_state

_STEP_TITLES: dict[Step, str] = {"data": "Data", "ask": "Ask", "results": "Results", "apply": "Apply"}
_PAGES = {"data": draw_data, "ask": draw_ask, "results": draw_results, "apply": draw_apply}
_STEPS_WITHOUT_DROP_ZONE = ("ask", "results")


def draw_frame(tab: Tab) -> None:
    """Draw the whole page."""
    draw_head()
    # A reload or a duplicate of this tab names it as its parent. Uploads name the project.
    address = "?" + urlencode({"project": tab.project.directory.name, "tab": tab.key})
    ui.add_head_html(f"<script>history.replaceState(null, '', {json.dumps(address)})</script>")
    start_watching(tab)
    with draw_box("top"):
        with draw_box("bar", "header"):
            draw_reactive(lambda: tab.project.name, partial(_draw_project_link, tab), "project")
            draw_reactive(lambda: tab.view.step, partial(_draw_tabs, tab), "tabs").props("role=navigation")
            draw_reactive(lambda: tab.current_task, partial(_draw_task, tab), "progress")
            with draw_box("history"):
                _draw_history_button(tab, "Undo", "undo_history", tab.undo)
                _draw_history_button(tab, "Redo", "redo_history", tab.redo)
        draw_reactive(lambda: (tab.message, tab.view.refused_source), partial(_draw_message, tab), "").props(
            "role=alert"
        )
    with draw_box("page"):
        draw_reactive(lambda: (tab.view.step, tab.restore_count), partial(_draw_step, tab))
    draw_queue(tab)
    watch_state(lambda: tab.view.step, lambda: ui.run_javascript("scrollTo(0, 0)"))


def _draw_step(tab: Tab) -> None:
    step = tab.view.step
    _PAGES[step](tab)
    if step in _STEPS_WITHOUT_DROP_ZONE:
        on_upload = partial(tab.run_task, "Reading", open_source, tab)
        DropZone(tab, "Any file", "", on_upload, whole_page=True).classes("hidden")


def _draw_project_link(tab: Tab) -> None:
    link = draw_text(tab.project.name, "brand", "a").props("href=projects")
    set_accessible_name(link, f"{tab.project.name}: show all projects").tooltip("All projects")


def _draw_tabs(tab: Tab) -> None:
    for number, (step, title) in enumerate(_STEP_TITLES.items(), start=1):
        button = draw_button(title, partial(tab.show_step, step), "tab").props(f"data-number={number}")
        if step == tab.view.step:
            button.props("aria-current=step")


def _draw_task(tab: Tab) -> None:
    if tab.current_task:
        draw_text(f"{tab.current_task}…", "stage", "span").props("role=status")
        ui.spinner(size="20px")


def _draw_history_button(tab: Tab, title: str, history_name: str, restore: Callable[[], None]) -> None:
    # The button is updated, not redrawn: a field that loses the focus to it may change the history mid-click.
    button = draw_button(title, partial(tab.run_task, "", restore))

    def get_description() -> str | None:
        history = getattr(tab.state, history_name)
        return f"{title}: {history[-1].description}" if history else None

    def update_button() -> None:
        button.props.set_optional("title", get_description())
        button.props.set_optional("disabled", None if get_description() else True)

    update_button()
    watch_state(get_description, update_button)


def _draw_message(tab: Tab) -> None:
    if tab.message:
        with draw_box("message"):
            draw_text(tab.format_message(tab.message))
            if (source := tab.view.refused_source) is not None:
                draw_button("Correct it here", partial(show_source, tab, source))
            draw_button("Dismiss", tab.clear_message)
