"""The statuses of runs in the queue."""

from contextlib import suppress
from threading import Event

import pytest

from discerna.commands.recipe import Recipe
from discerna.core.events import report_progress
from discerna.workbench import editing, jobs
from discerna.workbench.drafts import DataDraft
from discerna.workbench.project import Project

RECIPE = Recipe(command="inspect", data="example:iris")
TIMEOUT_SECONDS = 60


@pytest.fixture
def search(monkeypatch):
    """Make each run report progress, with exceptions suppressed as in a search, until it is released."""
    started, released, run = Event(), Event(), jobs.run

    def run_when_released(recipe):
        while not released.wait(0.001):
            with suppress(Exception):
                report_progress("Searching", 1, 4)
            started.set()
        return run(recipe)

    monkeypatch.setattr(jobs, "run", run_when_released)
    yield started, released
    released.set()


def list_statuses(project):
    return [record.status for record in project.runs.values()]


def test_runs_wait_their_turn_and_can_be_cancelled_and_resubmitted(queue, project, search):
    started, released = search
    for _ in range(3):
        queue.submit(project, RECIPE)
    assert started.wait(TIMEOUT_SECONDS)
    assert list_statuses(project) == ["running", "queued", "queued"]
    assert queue.get_progress(project, 1)[:2] == ("Searching", 0.25)
    queue.cancel(project, 2)
    queue.cancel(project, 1)
    assert list_statuses(project)[:2] == ["cancelled", "cancelled"]
    queue.resubmit(project, 1)
    released.set()
    queue.wait()
    assert list_statuses(project) == ["finished", "cancelled", "finished"]
    assert queue.get_progress(project, 1) is None


def test_an_interrupted_run_can_be_run_again(queue, project):
    project.update_run(project.add_run(RECIPE).number, status="running")
    reopened = Project(project.directory)
    assert list_statuses(reopened) == ["interrupted"]
    queue.resubmit(reopened, 1)
    queue.wait()
    assert "150 samples" in Project(project.directory).runs[1].headline


def test_a_failure_names_the_fields_of_the_page_and_the_queue_goes_on(queue, project, monkeypatch):
    queue.submit(project, Recipe(command="regress", data="example:iris"))
    queue.wait()
    monkeypatch.setattr(jobs, "run", lambda recipe: 1 / 0)
    queue.submit(project, RECIPE)
    queue.wait()
    assert list_statuses(project) == ["failed", "failed"]
    assert "“Column to predict”" in project.runs[1].error and "ZeroDivisionError" in project.runs[2].error


def test_a_run_that_finishes_changes_neither_the_view_nor_the_draft(tab, search):
    tab.update("open", data=DataDraft("example:iris"))
    tab.submit(RECIPE)
    tab.show_step("ask")
    editing.set_option(tab, "compare", "priors", "equ")
    state = tab.state
    search[1].set()
    tab.queue.wait()
    assert list_statuses(tab.project) == ["finished"] and tab.state is state
