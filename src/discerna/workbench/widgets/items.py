"""The paragraphs, tables and figures of a report, in the page."""

import html
import json
from collections.abc import Callable, Iterable
from typing import Any

from nicegui import ui

from discerna.figures.base import PLOTLY_CONFIG, Figure
from discerna.reporting.html import FIGURE_SCRIPT, build_blocks, render_table
from discerna.reporting.sections import Item
from discerna.workbench.widgets.elements import draw_box, draw_text

type SelectionHandler = Callable[[tuple[int, ...]], Any]


class Plot(ui.element, component="plot.js", dependencies=[FIGURE_SCRIPT]):
    """A figure of JSON values. `on_select` receives the row numbers of selected training samples."""

    def __init__(self, figure: Figure, on_select: SelectionHandler | None) -> None:
        super().__init__()
        layout = figure["layout"]
        has_2d_samples = any(
            trace.get("meta") == "samples" and trace["type"] != "scatter3d" for trace in figure["data"]
        )
        if on_select is not None and has_2d_samples:
            layout = layout | {"dragmode": "select"}
            self.props["selectable"] = True
            self.on("rows", lambda event: on_select(tuple(sorted(set(map(int, event.args["rows"]))))))
        self.props.update(
            figure=json.dumps(figure | {"layout": layout, "config": PLOTLY_CONFIG}),
            title=html.unescape(layout["title"]["text"]),
            height=layout["height"],
        )
        if layout.get("meta") == "wide":
            self.classes("wide")


def draw_items(items: Iterable[Item], on_select: SelectionHandler | None = None) -> None:
    """Draw the items of a section in the layout of the report."""
    for block_type, block in build_blocks(list(items)):
        if block_type == "text":
            draw_text(block)
        elif block_type == "table":
            ui.html(render_table(block), sanitize=False)  # The template escapes every cell.
        else:
            with draw_box("figures"):
                for figure in block:
                    Plot(figure, on_select)
