"""Values that are computed from a draft in the background, such as the table that it reads."""

from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from functools import partial
from threading import Lock, Thread
from typing import Any
from weakref import WeakValueDictionary

# Enough for two runs side by side, or for one undo, while few large tables stay in memory.
_RETAINED_CALL_COUNT = 3

_futures: WeakValueDictionary[Hashable, Future[Any]] = WeakValueDictionary()
_lock = Lock()


class DerivedValues:
    """Retains the last few calls of each pure function. A call that any instance retains is not repeated."""

    def __init__(self) -> None:
        self._retained: defaultdict[Hashable, deque[Future[Any]]] = defaultdict(
            partial(deque, maxlen=_RETAINED_CALL_COUNT)
        )

    def start_call[T](self, function: Callable[..., T], arguments: tuple[Hashable, ...]) -> Future[T]:
        """Return the future of `function(*arguments)`, which is started in a thread if necessary."""
        with _lock:
            if (future := _futures.get((function, arguments))) is None:
                _futures[function, arguments] = future = Future()
                Thread(target=_resolve_future, args=[future, function, arguments], daemon=True).start()
            retained = self._retained[function]
            if future in retained:
                retained.remove(future)
            retained.append(future)
        return future


def discard_failed_calls() -> None:
    """Forget the calls that raised an exception, so that they are tried again."""
    with _lock:
        for key, future in list(_futures.items()):
            if future.done() and future.exception() is not None:
                del _futures[key]


def _resolve_future[T](future: Future[T], function: Callable[..., T], arguments: tuple[Any, ...]) -> None:
    try:
        future.set_result(function(*arguments))
    except Exception as error:
        future.set_exception(error)
