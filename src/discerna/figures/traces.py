"""Traces that annotate a figure: reference lines, interval bands and marked points."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from discerna.figures.base import GRAY, Trace, escape_text, escape_texts, make_line_trace


def make_reference_line(
    name: str, x: Sequence[float | None], y: Sequence[float | None], dash: str = "dash", width: float = 1
) -> Trace:
    """Return a gray line through `x` and `y`. It has no legend entry if `name` is empty."""
    return make_line_trace(name, x, y, color=GRAY, dash=dash, width=width)


def make_band_trace(name: str, x: np.ndarray, y: np.ndarray, fill_color: str) -> Trace:
    """Return the filled polygon with the vertices `x`, `y`: a lower bound, then an upper bound in reverse."""
    outline = make_line_trace(name, x, y, width=0)
    return outline | {"fill": "toself", "fillcolor": fill_color, "hoverinfo": "skip"}


def make_marker_trace(
    name: str, points: np.ndarray, labels: Iterable[object], marker: dict[str, Any]
) -> Trace:
    """Return a `marker` at each of `points` (n_points, 2), which shows its entry of `labels` on hover."""
    return {
        "type": "scatter",
        "mode": "markers",
        "name": escape_text(name),
        "marker": marker,
        "x": points[:, 0],
        "y": points[:, 1],
        "text": escape_texts(labels),
    }


def make_vertical_line(x: float, **style: Any) -> dict[str, Any]:
    """Return a layout shape that spans the height of the plot at `x`. It is dotted by default."""
    line = {"color": "#1f2933", "dash": "dot", "width": 1.5} | style
    return {"type": "line", "x0": x, "x1": x, "yref": "paper", "y0": 0, "y1": 1, "line": line}
