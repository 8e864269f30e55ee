"""The state of one browser tab: its draft with an undo history, and its view."""

import asyncio
import copy
import secrets
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from threading import RLock
from typing import Any

from discerna.commands.recipe import Recipe
from discerna.core.errors import DiscernaError
from discerna.workbench.derived import DerivedValues
from discerna.workbench.drafts import ApplyDraft, Change, DataDraft, Draft, Step, TabState, View
from discerna.workbench.errors import describe_error
from discerna.workbench.jobs import JobQueue
from discerna.workbench.project import Project, RunRecord
from discerna.workbench.sources import DataSource, get_source
from discerna.workbench.table import Table

ADVANCED_PANEL = "Advanced settings"
# The history is written with every change, so its length bounds the time of a keystroke.
_MAX_UNDO_COUNT = 50
# A value that has stood for this long can be restored, even if the next change is to the same field.
MAX_MERGE_PAUSE_SECONDS = 2.0


class Tab:
    """The state of one page load. A change is saved before it is shown, and one that fails changes nothing.

    It starts as a copy of the tab `parent_key`, or else of the tab that was last edited. So a reload keeps
    the state, and a duplicated tab does not share it.

    Attributes
    ----------
    key : str
        What the state is saved under. The page keeps it in its address.
    message : str
        The error message of the last action.
    current_task : str
        The title of the short task that is running.
    restore_count : int
        How often the draft was replaced other than through its fields, as by undo. The step is then redrawn.
    error_count : int
        The number of actions that have failed. Fields that may show a refused value are redrawn with it.
    deleted_run_number : int or None
        The run that this tab has just deleted, and offers to restore.
    """

    def __init__(self, project: Project, queue: JobQueue, parent_key: str = "") -> None:
        self.project = project
        self.queue = queue
        self.key = secrets.token_hex(6)
        self.message = ""
        self.current_task = ""
        self.restore_count = 0
        self.error_count = 0
        self.deleted_run_number: int | None = None
        parent_state = project.tabs.get_value(parent_key) or next(iter(project.list_branches()), TabState())
        self.state = replace(parent_state, key=self.key)
        self._merged_description: str | None = None
        self._derived_values = DerivedValues()
        self._lock = RLock()
        self._task_lock = asyncio.Lock()
        with self.report_errors():  # on a full disk, the results can still be read
            project.tabs.save_value(self.key, self.state)

    @property
    def draft(self) -> Draft:
        """Everything that was entered."""
        return self.state.draft

    @property
    def data(self) -> DataDraft:
        """`draft.data`, for code that requires it."""
        if self.draft.data is None:
            raise DiscernaError("Open your data first.")
        return self.draft.data

    @property
    def view(self) -> View:
        """The step, the run and the panels that are shown."""
        return self.state.view

    @property
    def table(self) -> Table | None:
        """The data as the draft reads them. None if there are none, or while they are being read."""
        data = self.draft.data
        return None if data is None else self.poll(Table.read, data.source, data.read)

    def update(self, description: str, *, merge: bool = False, **fields: Any) -> None:
        """Change fields of the draft. With `merge`, rapid changes of one description share an undo."""
        with self._lock:
            state, draft = self.state, replace(self.draft, **fields)
            if draft == state.draft:
                return
            history = state.undo_history
            is_recent = time.time_ns() - state.modified < MAX_MERGE_PAUSE_SECONDS * 1e9
            if not (merge and is_recent and description == self._merged_description):
                history = (*history, Change(description, state.draft, state.view.step))[-_MAX_UNDO_COUNT:]
            self._save_state(replace(state, draft=draft, undo_history=history, redo_history=()))
            self._merged_description = description if merge else None

    def update_data(self, description: str, *, merge: bool = False, **fields: Any) -> None:
        """Change fields of `draft.data`, as `update` does."""
        with self._lock:
            self.update(description, merge=merge, data=replace(self.data, **fields))

    def update_apply(self, description: str, *, merge: bool = False, **fields: Any) -> None:
        """Change fields of `draft.apply`, as `update` does."""
        with self._lock:
            assert self.draft.apply is not None
            self.update(description, merge=merge, apply=replace(self.draft.apply, **fields))

    def undo(self) -> None:
        """Restore the draft from before the last change, and show the step on which that was made."""
        self._restore_draft("undo_history", "redo_history")

    def redo(self) -> None:
        """Make the last undone change again."""
        self._restore_draft("redo_history", "undo_history")

    def find_draft[T: (DataDraft, ApplyDraft)](self, draft_type: type[T], key: DataSource) -> T | None:
        """Return the last draft for a source or a model: that of this tab, or else that of the project."""
        drafts = [self.draft, *(change.draft for change in reversed(self.state.undo_history))]
        parts: list[object] = [part for draft in drafts for part in (draft.data, draft.apply)]
        parts += self.project.list_drafts(draft_type)
        return next((part for part in parts if isinstance(part, draft_type) and part.key == key), None)

    def update_view(self, **fields: Any) -> None:
        """Change fields of the view, even if it cannot be saved: results stay readable on a full disk."""
        with self._lock:
            if (view := replace(self.view, **fields)) != self.view:
                self.state = replace(self.state, view=view)
                with suppress(DiscernaError):
                    self._save_state(self.state)

    def show_step(self, step: Step) -> None:
        """Show another step."""
        self.clear_message()
        self.update_view(step=step)

    def show_run(self, number: int) -> None:
        """Show a run on the Results step."""
        self.clear_message()
        self.update_view(step="results", run_number=number, selected_rows=())

    def set_panel_expanded(self, title: str, is_expanded: bool) -> None:
        """Expand or collapse the panel `title`."""
        titles = set(self.view.expanded_panels)
        self.update_view(expanded_panels=tuple(sorted(titles | {title} if is_expanded else titles - {title})))

    def clear_message(self) -> None:
        """Clear the message, and the refused file that it was about."""
        self.message = ""
        self.update_view(refused_source=None)

    def format_message(self, message: str) -> str:
        """Return a message of the library with the page's labels, and without the server's directories."""
        return self.project.format_message(message)

    @contextmanager
    def report_errors(self) -> Iterator[None]:
        """Show an exception of the block as the page's message."""
        self.message = ""
        try:
            yield
        except Exception as error:
            self.message = describe_error(error)
            self.error_count += 1

    async def run_task[T](self, title: str, function: Callable[..., T], *arguments: Any) -> T | None:
        """Call `function` in a thread, after all earlier tasks. An exception becomes the message."""
        async with self._task_lock:
            self.current_task = title
            try:
                with self.report_errors():
                    return await asyncio.to_thread(function, *arguments)
                return None
            finally:
                self.current_task = ""

    def compute[T](self, function: Callable[..., T], *arguments: Hashable) -> T:
        """Return the memoized result of a pure function."""
        return self._derived_values.start_call(function, arguments).result()

    def poll[T](self, function: Callable[..., T], *arguments: Hashable) -> T | None:
        """Return what `compute` does if that is ready, and otherwise None without blocking."""
        future = self._derived_values.start_call(function, arguments)
        if not future.done():
            return None
        if (error := future.exception()) is not None:
            # Raising the same exception at every poll would lengthen its traceback without bound.
            raise copy.copy(error) from error
        return future.result()

    def submit(self, recipe: Recipe) -> RunRecord:
        """Queue a run and show it. This is the only time that a run changes the view."""
        record = self.queue.submit(self.project, recipe)
        self.update_view(compared_run_number=None)
        self.show_run(record.number)
        return record

    async def run_draft(self, command: str | None = None) -> None:
        """Submit the draft, with any change that is still being read, unless that change is refused."""
        self.message = ""
        async with self._task_lock:
            if not self.message and self.draft.data is not None:
                with self.report_errors():
                    self.submit(self.draft.data.build_recipe(command))

    def delete_run(self, number: int) -> None:
        """Cancel and delete a run. If it was shown, show the latest one instead."""
        self.queue.cancel(self.project, number)
        self.project.delete_run(number)
        self.deleted_run_number = number
        if self.view.run_number == number:
            self.update_view(run_number=max(self.project.runs, default=None), selected_rows=())

    def restore_run(self, number: int) -> None:
        """Restore a deleted run, and show it."""
        self.project.restore_run(number)
        self.show_run(number)

    def edit_recipe(self, recipe: Recipe, **fields: Any) -> None:
        """Show the Ask step with a draft that builds `recipe`, and has these other `fields`."""
        data = self.find_draft(DataDraft, get_source(recipe)) or DataDraft(get_source(recipe))
        self.update("take the settings of a recipe", data=replace(data.with_recipe(recipe), **fields))
        self.set_panel_expanded(ADVANCED_PANEL, True)
        self.show_step("ask")
        self.restore_count += 1

    def _restore_draft(self, source_name: str, destination_name: str) -> None:
        with self._lock:
            state = self.state
            if not (source := getattr(state, source_name)):
                return
            change = source[-1]
            histories = {
                source_name: source[:-1],
                destination_name: (*getattr(state, destination_name), replace(change, draft=state.draft)),
            }
            view = replace(state.view, step=change.step)
            self._save_state(replace(state, draft=change.draft, view=view, **histories))
            self._merged_description = None
            self.restore_count += 1
            self.clear_message()

    def _save_state(self, state: TabState) -> None:
        for part, previous_part in (
            (state.draft.data, self.draft.data),
            (state.draft.apply, self.draft.apply),
        ):
            if part is not None and part != previous_part:
                self.project.save_draft(part)
        if state.draft != self.draft:
            state = replace(state, modified=time.time_ns())
        self.project.tabs.save_value(self.key, state)
        self.state = state
