"""Text, buttons and panels."""

from collections.abc import Callable, Iterable
from typing import Any, Literal

from nicegui import html, ui

from discerna.workbench.tab import Tab
from discerna.workbench.widgets.reactive import draw_reactive_value

FIELD_PROPS = "outlined dense stack-label hide-bottom-space"


def draw_head() -> None:
    """Add the style sheet and the script that every page needs."""
    ui.add_head_html(
        '<link rel="stylesheet" href="static/workbench.css"><script src="static/page.js"></script>'
    )
    ui.colors(primary="#0072b2")


def draw_box(classes: str = "", tag: str = "div") -> ui.element:
    """Draw a container with the given CSS classes."""
    return ui.element(tag).classes(classes)


def draw_text(text: str, classes: str = "", tag: str = "p") -> ui.element:
    """Draw text, which is never interpreted as markup."""
    return getattr(html, tag)(text).classes(classes)


def draw_button(
    text: str,
    on_click: Callable[..., Any],
    style: Literal["primary", "plain", "link", "question", "tab"] = "plain",
) -> ui.element:
    """Draw a button."""
    return draw_text(text, style, "button").on("click", on_click, args=[])


def set_accessible_name[E: ui.element](element: E, name: str) -> E:
    """Set the name that a screen reader announces for `element`."""
    element.props["aria-label"] = name
    return element


def set_pressed(button: ui.element, is_pressed: bool) -> ui.element:
    """Mark a toggle button as pressed or not."""
    return button.props(f"aria-pressed={str(is_pressed).lower()}")


def draw_panel(tab: Tab, title: str) -> ui.expansion:
    """Draw a collapsible panel whose state is kept in the tab."""

    panel = ui.expansion(
        title,
        value=title in tab.view.expanded_panels,
        on_value_change=lambda event: tab.set_panel_expanded(title, event.value),
    )
    return panel.props("dense dense-toggle switch-toggle-side duration=0").classes("collapsible")


def draw_lazy_panel(tab: Tab, title: str, draw: Callable[[], Any]) -> ui.expansion:
    """Draw a collapsible panel whose contents exist only while it is expanded."""
    with draw_panel(tab, title) as panel:
        draw_reactive_value(lambda: title in tab.view.expanded_panels or None, lambda _: draw())
    return panel


def draw_notices(tab: Tab, notices: Iterable[str]) -> None:
    """Draw a list of notices, if there are any."""
    if notices := list(notices):
        with draw_box("notices", "ul").props("tabindex=0 aria-label=Notices"):
            for notice in notices:
                draw_text(tab.format_message(notice), tag="li")
