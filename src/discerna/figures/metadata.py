"""Score plots coloured by a metadata column, which show batch effects and drift."""

import numpy as np
import pandas as pd

from discerna.core.dataset import DatasetInfo
from discerna.core.formatting import truncate_text
from discerna.core.metadata_columns import format_levels
from discerna.figures import base
from discerna.figures.base import GRAY, Figure, Trace
from discerna.figures.menus import CAPTION_MENU, add_menu

# A column with more levels gets a colour scale instead of a legend.
_MAX_LEGEND_LEVELS = len(base.COLORS)
_MAX_LABEL_LENGTH = 30
# Each column repeats the points, so fewer are drawn than in other figures.
_MAX_POINTS = 2000


def list_color_columns(data: DatasetInfo) -> dict[str, np.ndarray]:
    """Return the columns to colour by, from the batches to the row number, or none without metadata."""
    columns = ({} if data.batches is None else {data.batch_name: data.batches}) | data.metadata
    return columns | {"row number": data.row_numbers.astype(float)} if columns else {}


def plot_by_metadata(points: np.ndarray, data: DatasetInfo, x: str, y: str, note: str = "") -> list[Figure]:
    """Plot `points` (n_samples, 2) with a menu of columns to colour by. Return no figure without metadata."""
    columns = list_color_columns(data)
    if not columns:
        return []
    indices, subsample_note = base.subsample_by_class(data.codes, _MAX_POINTS)
    samples = data.take(indices)
    symbols = np.array(base.SYMBOLS)[np.maximum(data.codes[indices], 0) % len(base.SYMBOLS)]
    traces: list[Trace] = []
    column_indices = []
    for column_index, values in enumerate(columns.values()):
        for trace in _make_column_traces(points[indices], values[indices], samples, symbols):
            traces.append(trace | {"visible": column_index == 0})
            column_indices.append(column_index)
    buttons = [
        {
            "label": base.escape_text(f"Colour by {truncate_text(name, _MAX_LABEL_LENGTH)}"),
            "method": "restyle",
            "args": [{"visible": [index == column_index for index in column_indices]}],
        }
        for column_index, name in enumerate(columns)
    ]
    note = base.join_notes(
        note, "Each class has its own symbol" if len(data.classes) > 1 else "", subsample_note
    )
    return [add_menu(base.make_figure("Scores by metadata", traces, x, y, note), buttons, name=CAPTION_MENU)]


def _make_column_traces(
    points: np.ndarray, values: np.ndarray, samples: DatasetInfo, symbols: np.ndarray
) -> list[Trace]:
    """Return a trace for each level, or one with a colour scale, and one for the missing values."""
    level_indices, levels = pd.factorize(values, sort=True)
    labels = format_levels(values)
    details = zip(samples.ids, samples.get_class_names(), labels)
    hover_texts = np.array(
        [", ".join(str(part) for part in parts if part) for parts in details], dtype=object
    )

    def make_trace(name: str, mask: np.ndarray, **marker: object) -> Trace:
        return {
            "type": "scatter",
            "mode": "markers",
            "name": base.escape_text(truncate_text(name, _MAX_LABEL_LENGTH)),
            "showlegend": bool(name),
            "x": points[mask, 0],
            "y": points[mask, 1],
            "text": base.escape_texts(hover_texts[mask]),
            "marker": base.make_marker(0, symbol=symbols[mask].tolist(), **marker),
        }

    known_mask = level_indices >= 0
    if len(levels) <= _MAX_LEGEND_LEVELS:
        traces = [
            make_trace(
                name,
                level_indices == index,
                color=base.get_color(index),
            )
            for index, name in enumerate(format_levels(levels))
        ]
    else:
        is_numeric = values.dtype != object
        colors = (values if is_numeric else level_indices)[known_mask]
        scale = {"colorscale": "Viridis", "showscale": is_numeric, "colorbar": {"thickness": 12, "len": 0.8}}
        traces = [make_trace("", known_mask, color=colors, **scale)]
    return traces if known_mask.all() else [*traces, make_trace("missing", ~known_mask, color=GRAY)]
