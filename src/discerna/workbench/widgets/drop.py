"""The drop zone for files and pasted cells."""

from collections.abc import Awaitable, Callable
from typing import Any

from nicegui import ui
from nicegui.events import GenericEventArguments

from discerna.workbench.guards import MAX_UPLOAD_BYTES, TOO_LARGE_MESSAGE
from discerna.workbench.tab import Tab


class DropZone(ui.element, component="drop.js"):
    """An upload area that calls `on_upload` with the path of the server's copy.

    With `samples` it also has buttons for a directory and for cells. With `whole_page`, it accepts what is
    dropped or pasted anywhere.
    """

    def __init__(
        self,
        tab: Tab,
        name: str,
        prompt: str,
        on_upload: Callable[[str], Awaitable[Any] | None],
        *,
        samples: bool = False,
        whole_page: bool = False,
    ) -> None:
        super().__init__()
        self.props.update(
            name=name,
            prompt=prompt,
            samples=samples,
            wholePage=whole_page,
            limit=MAX_UPLOAD_BYTES,
            tooLarge=TOO_LARGE_MESSAGE,
        )

        async def on_received(event: GenericEventArguments) -> None:
            if (pending := on_upload(tab.project.uploads.get_path(event.args))) is not None:
                await pending

        self.on("received", on_received)
        self.on("refused", lambda event: setattr(tab, "message", str(event.args)))
