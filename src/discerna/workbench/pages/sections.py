"""The summary and the sections of a result or of a prediction record."""

from collections.abc import Iterable

from discerna.reporting.sections import Section
from discerna.workbench.tab import Tab
from discerna.workbench.widgets.elements import draw_box, draw_panel, draw_text
from discerna.workbench.widgets.items import SelectionHandler, draw_items
from discerna.workbench.widgets.reactive import draw_reactive


def draw_answer(tab: Tab, sentences: Iterable[str]) -> None:
    """Draw a summary, with its first sentence as the headline."""
    with draw_box("answer"):
        for sentence in sentences:
            draw_text(tab.format_message(sentence))


def draw_section(tab: Tab, section: Section, on_select: SelectionHandler | None = None) -> None:
    """Draw a section. A collapsed one is drawn when it is opened, and one that fails hides no other."""

    def is_visible() -> bool:
        return not section.collapsed or section.title in tab.view.expanded_panels

    def draw_contents() -> None:
        draw_reactive(is_visible, lambda: draw_items(section.items, on_select) if is_visible() else None)

    if section.collapsed:
        with draw_panel(tab, section.title).classes("section"):
            draw_contents()
    else:
        draw_text(section.title, "section", "h2")
        draw_contents()
