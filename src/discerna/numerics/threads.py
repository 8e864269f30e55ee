"""Thread parallelism over blocks of an array."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from importlib import import_module

import joblib
from threadpoolctl import ThreadpoolController

CACHE_BLOCK_ELEMENTS = 2**17
"""1 MiB of float64, which fits the processor's cache."""

_is_single_threaded = ContextVar("is_single_threaded", default=False)


@cache
def get_cpu_count() -> int:
    """Return the number of cores that this process may use."""
    return joblib.cpu_count()


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    # The controller finds only the libraries that are loaded, and SciPy's wheels have a BLAS of their own.
    import_module("scipy.linalg")
    return ThreadpoolController()


@contextmanager
def limit_to_one_thread() -> Iterator[None]:
    """Limit BLAS and `map_threads` to one thread, for work that is parallelized at a higher level."""
    if _is_single_threaded.get():
        yield
        return
    with _is_single_threaded.set(True), _get_threadpool_controller().limit(limits=1, user_api="blas"):
        yield


def map_threads[Item, Output](
    function: Callable[[Item], Output], items: Iterable[Item], max_workers: int = 64
) -> list[Output]:
    """Apply `function` to each item in up to `max_workers` threads, and return the outputs in order.

    Each call runs in a copy of the caller's context, so notices and progress events reach the caller's
    listeners. A nested `map_threads` runs sequentially.
    """
    items = list(items)
    if len(items) < 2 or get_cpu_count() < 2 or _is_single_threaded.get():
        return [function(item) for item in items]
    with limit_to_one_thread(), ThreadPoolExecutor(min(get_cpu_count(), max_workers)) as executor:
        context = copy_context()
        return list(executor.map(lambda item: context.copy().run(function, item), items))


def split_into_blocks(n_rows: int, row_size: int, max_elements: int = CACHE_BLOCK_ELEMENTS) -> list[slice]:
    """Split `n_rows` rows of `row_size` elements into slices of at most `max_elements`, or of one row."""
    step = max(1, max_elements // max(1, row_size))
    return [slice(start, min(start + step, n_rows)) for start in range(0, n_rows, step)]
