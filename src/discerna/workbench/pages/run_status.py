"""The status of runs that are queued, running or unfinished, and the actions on any run."""

from functools import partial

from nicegui import ui

from discerna.workbench.project import RunRecord
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.dialogs import ask_for_text
from discerna.workbench.widgets.elements import draw_box, draw_button, draw_text, set_accessible_name
from discerna.workbench.widgets.reactive import draw_reactive, draw_reactive_value, watch_state

STATUS_DESCRIPTIONS = {
    "queued": "Waiting for earlier runs.",
    "running": "Running.",
    "failed": "This run failed.",
    "cancelled": "This run was cancelled.",
    "interrupted": "This run was interrupted when the workbench stopped.",
}
_MAX_LISTED_RUNS = 3


def describe_outcome(record: RunRecord) -> str:
    """Return the headline of a finished run, and otherwise its status with any error."""
    return record.headline or f"{STATUS_DESCRIPTIONS[record.status]} {record.error}".strip()


def draw_run_status(tab: Tab, number: int) -> None:
    """Draw the progress of an active run, or the reason why a run has no result."""

    def draw_status(record: RunRecord) -> None:
        if record.is_active:
            with draw_box("panel line"):
                _draw_progress(tab, record)
        elif record.status != "finished":
            with draw_box("message").props("role=alert"):
                draw_text(describe_outcome(record))
                draw_button("Run again", partial(tab.queue.resubmit, tab.project, number))

    draw_reactive_value(lambda: tab.project.runs.get(number), draw_status)


def draw_run_actions(tab: Tab, number: int) -> None:
    """Draw the buttons that rename and delete a run."""

    async def rename_run() -> None:
        title = await ask_for_text("Name of the run", tab.project.runs[number].title)
        if title is not None:
            tab.project.update_run(number, title=title)

    draw_button("Rename", rename_run)
    draw_button("Delete", partial(tab.delete_run, number))


def draw_queue(tab: Tab) -> None:
    """Draw the runs that the page does not show, while they are active and once they have ended.

    The box floats in a corner, so that nothing on the page moves when it appears.
    """
    followed_numbers: set[int] = set()

    def list_records() -> list[RunRecord]:
        runs, view = tab.project.runs, tab.view
        shown_number = view.run_number if view.step == "results" else None
        followed_numbers.update(number for number, record in runs.items() if record.is_active)
        followed_numbers.discard(shown_number)
        records = [runs[number] for number in sorted(followed_numbers) if number in runs]
        records = [record for record in records if record.status != "cancelled"]
        return sorted(records, key=lambda record: (not record.is_active, record.number))[:_MAX_LISTED_RUNS]

    def draw_records(records: list[RunRecord]) -> None:
        for record in records:
            with draw_box("line"):
                if record.is_active:
                    _draw_progress(tab, record)
                else:
                    draw_text(f"{record.name} has {record.status}.", "grow").props("role=status")
                    draw_button("Show", partial(tab.show_run, record.number), "primary")
                    close_button = draw_button("Close", partial(followed_numbers.discard, record.number))
                    set_accessible_name(close_button, f"Close the notice of {record.name}")

    def draw_deletion() -> None:
        if (record := tab.project.deleted_runs.get(tab.deleted_run_number or 0)) is not None:
            with draw_box("line"):
                draw_text(f"{record.name} was deleted.", "grow").props("role=status")
                draw_button("Restore", partial(tab.restore_run, record.number), "primary")
                draw_button("Close", partial(setattr, tab, "deleted_run_number", None))

    with draw_box("queue"):
        draw_reactive_value(list_records, draw_records)
        draw_reactive(lambda: (tab.deleted_run_number, tab.project.deleted_runs), draw_deletion)


def _draw_progress(tab: Tab, record: RunRecord) -> None:
    stage = ui.label().props("role=status").classes("stage")
    bar = ui.linear_progress(show_value=False, size="8px").props(
        "rounded instant-feedback aria-label=Progress"
    )
    seconds = ui.label().classes("seconds")
    get_progress = partial(tab.queue.get_progress, tab.project, record.number)

    def update_progress() -> None:
        if (progress := get_progress()) is not None:
            stage.text, bar.value = f"{record.name}: {progress.stage}", progress.fraction
            seconds.text = f"{progress.seconds} s"

    update_progress()
    watch_state(get_progress, update_progress)
    draw_button("Cancel", partial(tab.queue.cancel, tab.project, record.number))
