"""The figures of a report as plotly objects."""

import html
from collections import Counter
from collections.abc import Iterable
from typing import Any

from plotly.graph_objects import Figure

from discerna.figures.menus import CAPTION_MENU
from discerna.reporting.json_values import convert_to_json
from discerna.reporting.sections import Section

_BASE_WIDTH_PX = 650
_CHARACTER_WIDTH_PX = 7
_LEGEND_ROW_HEIGHT_PX = 19
_VERTICAL_MARGINS_PX = 160


class ReportFigure(Figure):
    """A plotly figure whose static images have no menus or sliders, and room for the whole legend."""

    def to_image(self, *args: Any, **kwargs: Any) -> bytes:
        """Return the figure as a static image. The arguments are those of plotly's `to_image`."""
        return self._copy_for_export().to_image(*args, **kwargs)

    def write_image(self, *args: Any, **kwargs: Any) -> None:
        """Write the figure as a static image. The arguments are those of plotly's `write_image`."""
        self._copy_for_export().write_image(*args, **kwargs)

    def _copy_for_export(self) -> Figure:
        figure = Figure(self)
        for menu in self.layout.updatemenus:
            if menu.name == CAPTION_MENU:
                figure.layout.title.text += f": {menu.buttons[menu.active].label}"
        figure.layout.updatemenus = figure.layout.sliders = None
        figure.layout.template = "none"
        figure.layout.xaxis.ticklabeloverflow = "allow"  # or the last rotated name is hidden
        figure.update_traces(cliponaxis=False, selector={"type": "scatter", "mode": "markers+text"})
        # A legend that is taller than the plot scrolls, which an image cannot.
        names = [trace.name for trace in figure.data if trace.name and _is_in_legend(trace)]
        if len(names) > 1:
            legend_height = _LEGEND_ROW_HEIGHT_PX * len(names) + _VERTICAL_MARGINS_PX
            figure.layout.height = max(figure.layout.height or 0, legend_height)
            legend_width = _CHARACTER_WIDTH_PX * max(map(len, names))
            figure.layout.width = figure.layout.width or _BASE_WIDTH_PX + legend_width
        return figure


def _is_in_legend(trace: Any) -> bool:
    return trace.visible is not False and trace.showlegend is not False


def collect_figures(sections: Iterable[Section]) -> dict[str, Figure]:
    """Return the figures in `sections`, by title. A repeated title gets a number, as in "Scores (2)"."""
    figures: dict[str, Figure] = {}
    title_counts: Counter[str] = Counter()
    for figure in (item for section in sections for item in section.items if isinstance(item, dict)):
        title = html.unescape(figure["layout"]["title"]["text"])
        title_counts[title] += 1
        suffix = f" ({title_counts[title]})" if title_counts[title] > 1 else ""
        figures[title + suffix] = ReportFigure(convert_to_json(figure))
    return figures
