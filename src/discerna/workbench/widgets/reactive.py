"""Containers that are redrawn when a state changes. Each is an error boundary."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from nicegui import html, ui

from discerna.workbench.derived import discard_failed_calls
from discerna.workbench.errors import describe_error
from discerna.workbench.tab import Tab

_REFRESH_INTERVAL_SECONDS = 0.05


@dataclass(frozen=True)
class _Failure:
    """The state of a watcher whose `get_state` has raised an exception."""

    message: str
    error_repr: str = ""


@dataclass(eq=False)
class _Watcher:
    element: ui.element
    get_state: Callable[[], Any]
    on_change: Callable[[Any], Any]
    state: Any = None

    def read_state(self) -> Any:
        try:
            return self.get_state()
        except Exception as error:
            if isinstance(self.state, _Failure) and self.state.error_repr == repr(error):
                return self.state  # it has been logged already
            return _Failure(describe_error(error), repr(error))


def start_watching(tab: Tab) -> None:
    """Start the one timer of the page. Any exception in an event handler becomes the tab's message."""
    # Not a list, which the client's storage would copy.
    watchers: deque[_Watcher] = deque()
    ui.context.client.storage.update(tab=tab, watchers=watchers)

    def check_watchers() -> bool:
        has_changed = False
        # A container precedes its contents, so outdated contents are deleted before they are checked.
        for watcher in list(watchers):
            if watcher.element.is_deleted:
                watchers.remove(watcher)
            elif (state := watcher.read_state()) != watcher.state:
                watcher.state, has_changed = state, True
                watcher.on_change(state)
        return has_changed

    # A thread may change a state in the middle of a pass. Without the second pass, the page would show
    # controls that the next update replaces, and a click on one of them would be lost.
    ui.timer(_REFRESH_INTERVAL_SECONDS, lambda: check_watchers() and check_watchers())
    ui.on_exception(lambda error: setattr(tab, "message", describe_error(error)))


def watch_state(get_state: Callable[[], Any], on_change: Callable[[], Any]) -> None:
    """Call `on_change` whenever `get_state()` changes, for as long as the current container exists."""
    _add_watcher(ui.element("template"), get_state, lambda state: on_change())


def draw_reactive(
    get_state: Callable[[], Any], draw: Callable[[], Any], classes: str = "stack"
) -> ui.element:
    """Draw a container that is redrawn whenever `get_state()` changes, whichever tab or task changed it.

    If either function raises an exception, the container shows its message, and the rest of the page works.
    """
    return _draw_container(get_state, lambda state: draw(), classes)


def draw_reactive_value[T](
    get_value: Callable[[], T | None], draw: Callable[[T], Any], classes: str = "stack"
) -> ui.element:
    """Draw a reactive container for one value. It is empty while the value is None."""
    return _draw_container(get_value, lambda value: None if value is None else draw(value), classes)


def _add_watcher(
    element: ui.element, get_state: Callable[[], Any], on_change: Callable[[Any], Any]
) -> _Watcher:
    watcher = _Watcher(element, get_state, on_change)
    watcher.state = watcher.read_state()
    element.client.storage["watchers"].append(watcher)
    return watcher


def _draw_container(get_state: Callable[[], Any], draw: Callable[[Any], Any], classes: str) -> ui.element:
    container = ui.element().classes(classes)

    def draw_state(state: Any) -> None:
        container.clear()
        with container:
            if isinstance(state, _Failure):
                draw_failure(state.message)
                return
            try:
                draw(state)
            except Exception as error:
                draw_state(_Failure(describe_error(error)))

    def draw_failure(message: str) -> None:
        with ui.element().classes("message").props("role=alert"):
            html.p(f"This part cannot be shown. {container.client.storage['tab'].format_message(message)}")
            html.button("Try again").classes("plain").on("click", draw_again, args=[])

    def draw_again() -> None:
        discard_failed_calls()
        watcher.state = watcher.read_state()
        draw_state(watcher.state)

    watcher = _add_watcher(container, get_state, draw_state)
    draw_state(watcher.state)
    return container
