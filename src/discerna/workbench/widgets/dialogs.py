"""Modal dialogs that an event handler awaits."""

from collections.abc import Callable
from typing import Any

from nicegui import ui

from discerna.workbench.widgets.elements import FIELD_PROPS, draw_box, draw_button, draw_text


async def ask_for_text(label: str, value: str) -> str | None:
    """Return the text that the user enters, or None if the dialog is cancelled."""

    def draw_field(dialog: ui.dialog) -> Callable[[], str]:
        field = ui.input(label, value=value).props(f"{FIELD_PROPS} autofocus")
        field.on("keydown.enter", lambda: dialog.submit(get_text()), args=[])

        def get_text() -> str:
            return (field.value or "").strip()

        return get_text

    return await _show_dialog(draw_field, "Save")


async def ask_for_confirmation(question: str, action_title: str) -> bool:
    """Return whether the user confirms the action."""

    def draw_question(dialog: ui.dialog) -> Callable[[], bool]:
        draw_text(question)
        return lambda: True

    return bool(await _show_dialog(draw_question, action_title))


async def _show_dialog(draw_contents: Callable[[ui.dialog], Callable[[], Any]], action_title: str) -> Any:
    """Show a dialog. `draw_contents` returns the function that gives its result."""
    # It belongs to the page, so that it stays when the container of its button is redrawn.
    with (
        ui.context.client.content,
        ui.dialog().props("transition-duration=0") as dialog,
        draw_box("stack dialog"),
    ):
        get_result = draw_contents(dialog)
        with draw_box("buttons"):
            draw_button("Cancel", dialog.close)
            draw_button(action_title, lambda: dialog.submit(get_result()), "primary")
    result = await dialog
    dialog.delete()
    return result
