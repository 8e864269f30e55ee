"""Notices and progress events, sent from library code to the front end that is listening."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from discerna.core.errors import Notice
from discerna.core.messages import Message, Text

type ProgressListener = Callable[[str, int, int], None]

_notices: ContextVar[list[str] | None] = ContextVar("notices", default=None)
_listener: ContextVar[ProgressListener | None] = ContextVar("listener", default=None)


def notify(text: Text) -> None:
    """Add a notice to the running analysis, or issue a `Notice` warning if none is running."""
    message, notices = Message(text), _notices.get()
    if notices is None:
        warnings.warn(message, Notice, stacklevel=3)
    elif message not in notices:
        notices.append(message)


@contextmanager
def collect_notices() -> Iterator[list[str]]:
    """Collect the notices of the block in a list. Ignore the list to suppress them."""
    notices: list[str] = []
    with _notices.set(notices):
        yield notices


def report_progress(stage: str, completed: int = 0, total: int = 1) -> None:
    """Report the progress of a stage. The listener may raise an exception to cancel the work."""
    listener = _listener.get()
    if listener is not None:
        listener(stage, completed, total)


@contextmanager
def listen_to_progress(listener: ProgressListener | None) -> Iterator[None]:
    """Call `listener(stage, completed, total)` for each progress event of the block."""
    with _listener.set(listener):
        yield
