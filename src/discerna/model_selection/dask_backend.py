"""The Dask backend of `workers`. Importing this module requires the extra `dask`."""

import pickle
import threading
import uuid
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib.metadata import version
from itertools import islice
from typing import Any

import cloudpickle
from distributed import Client, Future, KilledWorker
from threadpoolctl import threadpool_limits

from discerna.core.errors import DiscernaError
from discerna.core.events import listen_to_progress, report_progress
from discerna.numerics.threads import limit_to_one_thread

CONNECT_TIMEOUT_SECONDS = 5
WORKER_TIMEOUT_SECONDS = 30

_PENDING_TASKS_PER_THREAD = 3
"""Enough submitted tasks to keep each worker thread busy while results are consumed in order."""


@contextmanager
def connect_client(address: str) -> Iterator[None]:
    """Make a client of the scheduler at `address` the default one, once it has usable workers."""
    try:
        client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS)
    except (OSError, ValueError) as error:
        raise DiscernaError(
            f"Cannot reach a Dask scheduler at {address!r}. Check that it is running, and that the "
            "address has the form tcp://HOST:8786."
        ) from error
    with client:
        _check_workers(client, address)
        yield


def run_on_cluster(
    client: Client,
    function: Callable,
    tasks: Iterator,
    on_completion: Callable[[], None],
    max_pending: int | None,
) -> Generator:
    """Yield `function(task)` for each task, in order. `function` is sent to each worker once."""
    run_id = uuid.uuid4().hex

    def submit(key: str, remote_function: Callable, argument: Any, *dependencies: Future) -> Future:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return client.submit(remote_function, cloudpickle.dumps(argument), *dependencies, key=key)

    # The scheduler keeps the input of a task, whereas scattered data would be lost with its worker.
    payload = submit(f"discerna_data-{run_id}", _SerializedPayload, function)
    futures = (
        submit(f"discerna-{run_id}{index:x}", _run_on_worker, task, payload)
        for index, task in enumerate(tasks)
    )
    pending: deque[Future] = deque()
    try:
        if max_pending is None:
            max_pending = _PENDING_TASKS_PER_THREAD * max(sum(client.nthreads().values()), 1)
        pending.extend(islice(futures, max_pending))
        while pending:
            result = _fetch_result(pending[0])
            pending.popleft()
            pending.extend(islice(futures, 1))
            on_completion()
            yield result
    finally:
        if client.status == "running":
            client.cancel([*pending, payload])


def _fetch_result(future: Future) -> Any:
    try:
        return pickle.loads(future.result())
    except KilledWorker as error:
        raise DiscernaError(
            "Several Dask workers terminated while running the same task. Give the workers more memory."
        ) from error
    except CancelledError as error:
        raise DiscernaError(
            "The Dask scheduler disconnected or cancelled the tasks. Run the analysis again."
        ) from error


def _check_workers(client: Client, address: str) -> None:
    """Raise DiscernaError unless there are workers, all with this version of discerna."""
    report_progress("Waiting for the workers")
    try:
        client.wait_for_workers(1, timeout=WORKER_TIMEOUT_SECONDS)
    except TimeoutError:
        raise DiscernaError(
            f"The scheduler at {address} has no workers. Start some with: dask worker {address}"
        ) from None
    local_version = version("discerna")
    for worker, worker_version in client.run(version, "discerna", on_error="return").items():
        if worker_version != local_version:
            raise DiscernaError(f"The Dask worker {worker} lacks discerna {local_version}. Install it there.")


class _SerializedPayload:
    """An object that is transferred between workers as bytes, and unpickled once on each.

    Dask's own serialization misaligns arrays, which changes the rounding of their sums.
    """

    def __init__(self, serialized: bytes) -> None:
        self.serialized = serialized

    @cached_property
    def value(self) -> Any:
        return pickle.loads(self.serialized)

    def __reduce__(self) -> tuple:
        return _SerializedPayload, (self.serialized,)

    def __sizeof__(self) -> int:
        return 2 * len(self.serialized)  # the bytes and the unpickled value


class _SharedBlasLimit:
    """A reference-counted limit of one BLAS thread.

    The limit applies to the whole process, so it is lifted only when the last concurrent task ends.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._reference_count = 0
        self._exit_stack = ExitStack()

    def __enter__(self) -> None:
        with self._lock:
            if not self._reference_count:
                self._exit_stack.enter_context(threadpool_limits(1, "blas"))
            self._reference_count += 1

    def __exit__(self, *exception_info: object) -> None:
        with self._lock:
            self._reference_count -= 1
            if not self._reference_count:
                self._exit_stack.close()


_blas_limit = _SharedBlasLimit()


def _run_on_worker(serialized_task: bytes, payload: _SerializedPayload) -> bytes:
    function = payload.value  # unpickle first, since that may load the BLAS library to be limited
    with _blas_limit, limit_to_one_thread(), listen_to_progress(None):
        return cloudpickle.dumps(function(pickle.loads(serialized_task)))
