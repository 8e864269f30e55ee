"""The list of projects, which are created, opened, renamed and deleted here."""

from datetime import datetime
from functools import partial
from urllib.parse import urlencode

from nicegui import ui

from discerna.core.formatting import format_count
from discerna.workbench.descriptions import describe_draft
from discerna.workbench.errors import describe_error
from discerna.workbench.jobs import JobQueue
from discerna.workbench.project import Project
from discerna.workbench.store import ProjectEntry, ProjectStore
from discerna.workbench.widgets.dialogs import ask_for_confirmation, ask_for_text
from discerna.workbench.widgets.elements import (
    draw_box,
    draw_button,
    draw_head,
    draw_text,
    set_accessible_name,
)

_MAX_LISTED_BRANCHES = 8
_TIME_FORMAT = "%Y-%m-%d %H:%M"


class ProjectsPage:
    """The page, with `message` at its top. It is redrawn after each action."""

    def __init__(self, store: ProjectStore, queue: JobQueue, message: str = "") -> None:
        self._store, self._queue = store, queue
        draw_head()
        with draw_box("top"), draw_box("bar", "header"):
            draw_text("discerna", "brand", "span")
        with draw_box("page"):
            self._container = draw_box("start stack")
        self._draw(message)
        ui.on_exception(lambda error: self._draw(describe_error(error)))

    def _draw(self, message: str = "") -> None:
        with self._container.clear():
            with draw_box("line justified"):
                draw_text("Projects", tag="h1")
                draw_button("New project", self._create_project, "primary")
            if message:
                with draw_box("message").props("role=alert"):
                    draw_text(message)
            for entry in self._store.list_projects():
                with set_accessible_name(draw_box("panel stack").props("role=group"), entry.name):
                    self._draw_entry(entry)
            draw_text(f"They are saved as you work, in {self._store.directory}.", "hint")

    def _draw_entry(self, entry: ProjectEntry) -> None:
        with draw_box("line justified"):
            with draw_box():
                draw_text(entry.name, tag="h2")
                draw_text(entry.error or f"Last used {entry.modified:{_TIME_FORMAT}}", "hint")
            with draw_box("buttons"):
                if not entry.error:
                    draw_button("Open", partial(_show_project, entry.key), "primary")
                    draw_button("Rename", partial(self._rename_project, entry))
                draw_button("Delete", partial(self._delete_project, entry))
        if (project := self._store.get_open_project(entry.key)) is not None:
            _draw_branches(project)
            self._draw_deleted_runs(project)

    def _draw_deleted_runs(self, project: Project) -> None:
        if numbers := project.corrupt_run_numbers:
            draw_text(f"Runs whose files cannot be read: {', '.join(map(str, numbers))}.", "hint")
        if not project.deleted_runs:
            return
        with draw_box("line"):
            draw_text("Deleted runs", tag="strong")
            for record in project.deleted_runs.values():
                draw_button(
                    f"Restore {record.name}", partial(self._restore_run, project, record.number), "link"
                )
            draw_button("Remove them for good", partial(self._purge_runs, project))

    async def _create_project(self) -> None:
        if (name := await ask_for_text("Name of the project", "")) is not None:
            _show_project(self._store.create_project(name).directory.name)

    async def _rename_project(self, entry: ProjectEntry) -> None:
        if name := await ask_for_text("Name of the project", entry.name):
            self._store.open_project(entry.key).rename(name)
            self._draw()

    async def _delete_project(self, entry: ProjectEntry) -> None:
        question = (
            f"Delete {entry.name}, with its copies of your data, its runs and its models? There is no undo."
        )
        if await ask_for_confirmation(question, "Delete the project"):
            if (project := self._store.get_open_project(entry.key)) is not None:
                for number in project.runs:
                    self._queue.cancel(project, number)
            self._store.delete_project(entry.key)
            self._draw()

    def _restore_run(self, project: Project, number: int) -> None:
        project.restore_run(number)
        self._draw()

    async def _purge_runs(self, project: Project) -> None:
        runs = format_count(len(project.deleted_runs), "deleted run")
        if await ask_for_confirmation(f"Remove {runs}, with any models? There is no undo.", "Remove"):
            project.purge_deleted_runs()
            self._draw()


def _draw_branches(project: Project) -> None:
    """Draw the drafts of the project's tabs, if these have diverged."""
    if len(branches := project.list_branches()[:_MAX_LISTED_BRANCHES]) > 1:
        draw_text("Its tabs hold different settings. Continue with:", "hint")
        for state in branches:
            with draw_button("", partial(_show_project, project.directory.name, state.key), "question"):
                draw_text(f"{datetime.fromtimestamp(state.modified / 1e9):{_TIME_FORMAT}}", tag="strong")
                draw_text(describe_draft(state.draft), "hint", "span")


def _show_project(key: str, tab_key: str = "") -> None:
    ui.navigate.to("/?" + urlencode({"project": key, "tab": tab_key}))
