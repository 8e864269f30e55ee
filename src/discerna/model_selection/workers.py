"""Execution of independent tasks on the local cores, or on the workers of a Dask cluster.

Each task computes on one thread, and results are consumed in the order of the tasks. Floating-point
sums are therefore identical for any number of cores or workers, and when a task is run again.
"""

import importlib.util
import sys
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count, islice
from typing import Any

from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify, report_progress
from discerna.core.messages import Option
from discerna.numerics.threads import get_cpu_count, limit_to_one_thread, map_threads
lazy from discerna.model_selection.dask_backend import connect_client, run_on_cluster

_MAX_THREADS = 8
"""The number of local tasks that run at once, so that memory does not grow with the number of cores."""

_inside_task = ContextVar("inside_task", default=False)


@contextmanager
def connect_scheduler(address: str | None) -> Iterator[None]:
    """Run the tasks of the block on the Dask scheduler at `address`. None changes nothing."""
    if address is None:
        yield
        return
    if importlib.util.find_spec("distributed") is None:
        raise DiscernaError(t'{Option("scheduler")} needs Dask. Install it with: pip install ".[dask]"')
    with connect_client(address):
        yield


def get_active_client() -> Any:
    """Return the synchronous Dask client that tasks are submitted to, or None if they run locally."""
    # Dask takes seconds to import, and no client can exist before it has been imported.
    if "distributed" not in sys.modules or _inside_task.get():
        return None
    try:
        client = sys.modules["distributed"].default_client()
    except ValueError:
        return None
    return None if client.asynchronous else client


def map_tasks[Shared, Task, Result](
    function: Callable[[Shared, Task], Result], shared: Shared, tasks: Sequence[Task], stage: str
) -> list[Result]:
    """Return `function(shared, task)` for each task, and report progress under the name `stage`.

    On a cluster, `shared` is sent to each worker once.
    """
    report_progress(stage, 0, len(tasks))
    if len(tasks) < 2:  # a single task may use all cores
        results = [function(shared, task) for task in tasks]
        report_progress(stage, len(tasks), len(tasks))
        return results
    results = []
    _execute_tasks(function, shared, tasks, results.append, stage, len(tasks), max_pending=len(tasks))
    return results


def reduce_tasks[Shared, Task, Result](
    function: Callable[[Shared, Task], Result],
    shared: Shared,
    tasks: Iterable[Task],
    consume: Callable[[Result], None],
    stage: str,
    estimated_count: int,
) -> None:
    """Pass `function(shared, task)` to `consume` for each of about `estimated_count` tasks.

    Unlike `map_tasks`, it holds only a few tasks and results at a time.
    """
    report_progress(stage, 0, estimated_count)
    _execute_tasks(function, shared, tasks, consume, stage, estimated_count, max_pending=None)


def _execute_tasks(
    function: Callable,
    shared: Any,
    tasks: Iterable,
    consume: Callable,
    stage: str,
    n_tasks: int,
    max_pending: int | None,
) -> None:
    """Run the tasks, and repeat their notices in task order. `max_pending=None` adapts to the backend."""
    completed = count(1)

    def report_completion() -> None:
        report_progress(stage, min(next(completed), n_tasks), n_tasks)

    run_task = partial(_run_task, function, shared)
    client = get_active_client()
    if client is None:
        outputs = _run_locally(run_task, iter(tasks), report_completion, max_pending)
    else:
        outputs = run_on_cluster(client, run_task, iter(tasks), report_completion, max_pending)
    with closing(outputs):
        for result, notices in outputs:
            for notice in notices:
                notify(notice)
            consume(result)


def _run_task(function: Callable, shared: Any, task: Any) -> tuple[Any, list[str]]:
    """Return the result of one task and its notices."""
    with _inside_task.set(True), collect_notices() as notices:
        return function(shared, task), notices


def _run_locally(
    run_task: Callable, tasks: Iterator, on_completion: Callable[[], None], max_pending: int | None
) -> Generator:
    def run_and_report(task: Any) -> Any:
        with limit_to_one_thread():
            output = run_task(task)
        on_completion()
        return output

    while pending := list(islice(tasks, max_pending or min(get_cpu_count(), _MAX_THREADS))):
        yield from map_threads(run_and_report, pending, _MAX_THREADS)
