"""Colouring every plot of samples in a run by one metadata column."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from discerna.core.dataset import DatasetInfo
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.formatting import truncate_text
from discerna.core.metadata_columns import format_levels
from discerna.figures.base import Figure, Trace, escape_text, escape_texts, get_color
from discerna.figures.metadata import list_color_columns
from discerna.io.read import read_dataset
from discerna.workbench.runs import Run
from discerna.workbench.sources import get_source

# A column with more levels gets a continuous scale, since the palette would repeat.
_MAX_DISCRETE_LEVELS = 8
_MAX_NAMED_LEVELS = 16
_MAX_LABEL_LENGTH = 20


@dataclass(frozen=True, eq=False)
class Coloring:
    """The `values` of the column `name`, indexed by row number."""

    name: str
    values: pd.Series


def list_color_names(data: DatasetInfo) -> list[str]:
    """Return the names of all columns that are neither a feature nor the class."""
    other_names = (column.name for column in data.origin.columns if column.role not in ("feature", "label"))
    return list(dict.fromkeys([*other_names, *list_color_columns(data)]))


def load_coloring(run: Run, name: str) -> Coloring:
    """Return the colouring by the column `name`. The data are read again if the result does not hold it."""
    if (coloring := _find_coloring(run.result.data, name)) is None:
        recipe = run.result.recipe
        with collect_notices():
            coloring = _find_coloring(read_dataset(get_source(recipe), recipe.read), name)
    if coloring is None:
        raise DiscernaError(f"The column {name!r} has no values to colour by.")
    return coloring


def _find_coloring(data: DatasetInfo, name: str) -> Coloring | None:
    columns = {column.name: data.target for column in data.origin.columns if column.role == "target"}
    values = (columns | list_color_columns(data)).get(name)
    if values is None:
        return None
    return Coloring(name, pd.Series(values, data.row_numbers, dtype=values.dtype))


def has_sample_traces(figure: Figure) -> bool:
    """Return whether `figure` draws training samples with their row numbers."""
    return any(trace.get("meta") == "samples" for trace in figure["data"])


def color_samples(figure: Figure, coloring: Coloring) -> Figure:
    """Return a copy of `figure` with its training samples coloured. Each class keeps its symbol.

    The traces stay as they are, since the menus of a figure address them by index. So a colour bar names
    the levels, instead of a legend.
    """
    if not has_sample_traces(figure):
        return figure
    positions, scale = _build_scale(coloring.values)
    labels = pd.Series(format_levels(coloring.values.to_numpy()), coloring.values.index, dtype=object)

    def color_trace(trace: Trace) -> Trace:
        rows = trace["customdata"]
        marker = trace["marker"] | {"color": positions.reindex(rows).to_numpy(), "coloraxis": "coloraxis2"}
        details = escape_texts(labels.reindex(rows).fillna("missing"))
        texts = [f"{text}, {detail}" for text, detail in zip(trace["text"], details)]
        return trace | {"marker": marker, "text": texts, "showlegend": False}

    title = {"text": escape_text(truncate_text(coloring.name, _MAX_LABEL_LENGTH))}
    scale["colorbar"] |= {"title": title, "thickness": 12, "len": 0.75, "y": 0, "yanchor": "bottom"}
    traces = [color_trace(trace) if trace.get("meta") == "samples" else trace for trace in figure["data"]]
    return figure | {"data": traces, "layout": figure["layout"] | {"coloraxis2": scale}}


def _build_scale(values: pd.Series) -> tuple[pd.Series, dict]:
    """Return the position of each value on a plotly colour axis, which is NaN if missing, and that axis."""
    level_indices, levels = pd.factorize(values.to_numpy(), sort=True)
    level_count = len(levels)
    scale: dict = {"colorscale": "Viridis", "colorbar": {}}
    if values.dtype != object and level_count > _MAX_DISCRETE_LEVELS:
        return values, scale | {"cmin": levels[0], "cmax": levels[-1]}
    if 0 < level_count <= _MAX_DISCRETE_LEVELS:
        scale["colorscale"] = [
            [(index + end) / level_count, get_color(index)] for index in range(level_count) for end in (0, 1)
        ]
    ticks = np.arange(0, level_count, 1 + (level_count - 1) // _MAX_NAMED_LEVELS or 1)
    names = escape_texts(truncate_text(name, _MAX_LABEL_LENGTH) for name in format_levels(levels[ticks]))
    scale |= {"cmin": -0.5, "cmax": level_count - 0.5, "colorbar": {"tickvals": ticks, "ticktext": names}}
    return pd.Series(np.where(level_indices < 0, np.nan, level_indices), values.index), scale
