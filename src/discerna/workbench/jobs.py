"""The queue that executes runs, one at a time, in a background thread."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from queue import Queue
from threading import Lock, Thread
from typing import Any, NamedTuple

from discerna.commands.recipe import Recipe
from discerna.commands.runner import run
from discerna.core.events import listen_to_progress, report_progress
from discerna.workbench.errors import describe_error
from discerna.workbench.project import Project, RunRecord


class JobCancelled(BaseException):
    """Not an Exception, so that a search does not handle it as the failure of one candidate."""


class Progress(NamedTuple):
    """The current stage of a run, the completed fraction of that stage, and the seconds since the start."""

    stage: str
    fraction: float
    seconds: int


@dataclass(eq=False)
class _Job:
    project: Project
    record: RunRecord
    stage: str = "Waiting"
    fraction: float = 0.0
    start_time: float | None = None


class JobQueue:
    """Executes runs in the order of submission. One analysis uses all cores, so they never overlap.

    Every change of status is saved in the run's project. A job that is not in `_active_jobs` is cancelled.
    """

    def __init__(self) -> None:
        self._pending_jobs: Queue[_Job] = Queue()
        self._active_jobs: dict[tuple[Project, int], _Job] = {}
        self._lock = Lock()
        # A daemon thread, so that Ctrl+C does not wait for it.
        Thread(target=self._process_jobs, daemon=True).start()

    def submit(self, project: Project, recipe: Recipe) -> RunRecord:
        """Add a run of `recipe` to `project`, and queue it."""
        with self._lock:
            return self._enqueue(project, project.add_run(recipe))

    def resubmit(self, project: Project, number: int) -> None:
        """Queue a run again that failed, or was cancelled or interrupted."""
        with self._lock:
            if project.runs[number].status != "finished" and (project, number) not in self._active_jobs:
                self._enqueue(project, project.update_run(number, status="queued", error=""))

    def cancel(self, project: Project, number: int) -> None:
        """Cancel a run if it is active. A running one stops at its next progress event."""
        with self._lock:
            if self._active_jobs.pop((project, number), None):
                project.update_run(number, status="cancelled")

    def get_progress(self, project: Project, number: int) -> Progress | None:
        """Return the progress of a run, or None unless it is active."""
        if (job := self._active_jobs.get((project, number))) is None:
            return None
        seconds = 0 if job.start_time is None else int(time.monotonic() - job.start_time)
        return Progress(job.stage, job.fraction, seconds)

    def wait(self) -> None:
        """Block until every submitted job has ended."""
        self._pending_jobs.join()

    def _enqueue(self, project: Project, record: RunRecord) -> RunRecord:
        self._active_jobs[project, record.number] = job = _Job(project, record)
        self._pending_jobs.put(job)
        return record

    def _process_jobs(self) -> None:
        while True:
            job = self._pending_jobs.get()
            try:
                with suppress(JobCancelled):
                    self._execute(job)
            except Exception:
                logging.getLogger(__name__).exception("Cannot save the status of run %s", job.record.number)
            finally:
                self._release(job)
                self._pending_jobs.task_done()

    def _execute(self, job: _Job) -> None:
        def update_progress(stage: str, completed: int, total: int) -> None:
            self._raise_if_cancelled(job)
            job.stage, job.fraction = stage, completed / max(total, 1)

        job.start_time = time.monotonic()
        try:
            self._update_record(job, status="running")
            with listen_to_progress(update_progress):
                report_progress("Starting")
                result = run(job.record.recipe)
                report_progress("Saving")
            job.project.store_result(job.record.number, result)
        except Exception as error:
            self._update_record(job, status="failed", error=job.project.format_message(describe_error(error)))

    def _update_record(self, job: _Job, **fields: Any) -> None:
        with self._lock:
            self._raise_if_cancelled(job)
            if not job.project.update_run(job.record.number, **fields).is_active:
                del self._active_jobs[job.project, job.record.number]

    def _is_active(self, job: _Job) -> bool:
        return self._active_jobs.get((job.project, job.record.number)) is job

    def _raise_if_cancelled(self, job: _Job) -> None:
        if not self._is_active(job):
            raise JobCancelled

    def _release(self, job: _Job) -> None:
        with self._lock:
            if self._is_active(job):
                del self._active_jobs[job.project, job.record.number]
