"""Figures of the variables by class, and of the accuracy of subsets of them."""

from collections.abc import Mapping
from itertools import combinations

import numpy as np

from discerna.commands.discriminant.class_statistics import ClassMoments
from discerna.commands.discriminant.plot_data import ScatterMatrixData
from discerna.commands.discriminant.selection import SubsetScore
from discerna.core.dataset import DatasetInfo
from discerna.core.formatting import truncate_text
from discerna.figures.base import (
    Figure,
    Trace,
    escape_text,
    escape_texts,
    format_subsample_note,
    get_color,
    make_axis,
    make_category_axis,
    make_figure,
    make_line_trace,
    make_marker,
)
from discerna.figures.menus import add_menu
from discerna.figures.traces import make_band_trace, make_reference_line

_MAX_MENU_LABEL_LENGTH = 40
_MAX_AXIS_TITLE_LENGTH = 24
_MAX_UNIT_TICKS = 20
# The horizontal distance between the means of two sets, as a fraction of that between two classes.
_SET_SPACING = 0.16
# The fraction of its cell that a panel of the scatter matrix fills.
_PANEL_FRACTION = 0.92
# The chance level is drawn only if an interval comes this close to it, since it would stretch the axis.
_MAX_CHANCE_DISTANCE = 0.15


def plot_class_means(
    moments: Mapping[str, ClassMoments], data: DatasetInfo, feature_indices: np.ndarray
) -> Figure:
    """Plot the class means and standard deviations of each named set, with a menu of `feature_indices`."""
    n_classes = len(data.classes)
    means = np.array([set_moments.means[:, feature_indices] for set_moments in moments.values()])
    stds = np.array([set_moments.std[:, feature_indices] for set_moments in moments.values()])
    names = [data.features[index] for index in feature_indices]
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": set_name,
            "x": np.arange(n_classes) + _SET_SPACING * (index - (len(moments) - 1) / 2),
            "y": means[index, :, 0],
            "error_y": {"array": stds[index, :, 0], "thickness": 1.5},
            "marker": make_marker(index, size=9, opacity=1),
            "text": escape_texts(data.classes),
            "hoverinfo": "text+y+name",
        }
        for index, set_name in enumerate(moments)
    ]
    buttons = [
        {
            "label": escape_text(truncate_text(name, _MAX_MENU_LABEL_LENGTH)),
            "method": "update",
            "args": [
                {"y": list(means[..., index]), "error_y.array": list(stds[..., index])},
                {"yaxis.title.text": escape_text(name), "yaxis.autorange": True},
            ],
        }
        for index, name in enumerate(names)
    ]
    class_axis = make_category_axis(list(data.classes), range=[-0.6, n_classes - 0.4])
    return add_menu(
        make_figure("Class means with one SD", traces, "", names[0], xaxis=class_axis, meta="wide"), buttons
    )


def plot_scatter_matrix(matrix: ScatterMatrixData, data: DatasetInfo) -> Figure:
    """Plot each pair of the variables of `matrix`, in a lower triangle of panels."""
    titles = [truncate_text(data.features[index], _MAX_AXIS_TITLE_LENGTH) for index in matrix.feature_indices]
    grid_size, n_plotted = len(titles) - 1, len(matrix.sample_indices)
    colors = [get_color(class_index) for class_index in data.codes[matrix.sample_indices]]
    symbols = [make_marker(class_index)["symbol"] for class_index in data.codes[matrix.sample_indices]]
    ids = escape_texts(data.ids[matrix.sample_indices])
    traces: list[Trace] = [
        {
            "type": "scatter",
            "mode": "markers",
            "x": matrix.X[:, x_index],
            "y": matrix.X[:, y_index],
            "xaxis": _format_axis_id("x", x_index),
            "yaxis": _format_axis_id("y", y_index - 1),
            "marker": {"color": colors, "symbol": symbols, "size": 4, "opacity": 0.7},
            "text": ids,
            "showlegend": False,
            "hoverinfo": "text+x+y",
        }
        for x_index, y_index in combinations(range(len(titles)), 2)
    ]
    # A panel is one trace for all classes, so the legend is made of empty traces.
    empty_trace = {"type": "scatter", "mode": "markers", "x": [None], "y": [None]}
    traces += [
        empty_trace | {"name": escape_text(name), "marker": make_marker(index)}
        for index, name in enumerate(data.classes)
    ]
    figure = make_figure(
        "Scatter matrix",
        traces,
        note=format_subsample_note(n_plotted, len(data)),
        height=max(400, 170 * grid_size),
        meta="wide",
        legend={"itemclick": False, "itemdoubleclick": False},
    )
    bottom_axis = _format_axis_id("y", grid_size - 1)
    for index in range(grid_size):
        start, end = index / grid_size, (index + _PANEL_FRACTION) / grid_size
        figure["layout"] |= {
            _format_axis_id("xaxis", index): make_axis(
                titles[index], domain=[start, end], anchor=bottom_axis, zeroline=False
            ),
            _format_axis_id("yaxis", index): make_axis(
                titles[index + 1], domain=[1 - end, 1 - start], anchor="x", zeroline=False
            ),
        }
    return figure


def plot_accuracy_curve(
    subsets: list[SubsetScore], marked_size: int, full_accuracy: float | None, n_classes: int
) -> Figure:
    """Plot the cross-validated accuracy and its interval against the number of variables.

    The point at `marked_size` is circled, and `full_accuracy`, that of all variables, is a horizontal line.
    """
    sizes = np.array([len(subset.features) for subset in subsets])
    accuracies = np.array([subset.balanced_accuracy for subset in subsets])
    low, high = np.transpose([subset.interval for subset in subsets])
    size_range, chance = [sizes[0], sizes[-1]], 1 / n_classes
    traces = [
        make_band_trace(
            "95% interval", np.r_[sizes, sizes[::-1]], np.r_[low, high[::-1]], "rgba(0,114,178,0.12)"
        ),
        make_line_trace("selected variables", sizes, accuracies, mode="lines+markers"),
    ]
    if full_accuracy is not None:
        traces.append(make_line_trace("all variables", size_range, [full_accuracy] * 2, index=1, dash="dash"))
    if low.min() < chance + _MAX_CHANCE_DISTANCE:
        traces.append(make_reference_line("chance", size_range, [chance] * 2, dash="dot", width=2))
    if marked_size in sizes:
        marker = {"symbol": "circle-open", "size": 16, "color": get_color(4), "line": {"width": 2}}
        point = make_line_trace("", [marked_size], accuracies[sizes == marked_size], mode="markers")
        traces.append(point | {"marker": marker})
    return make_figure(
        "Cross-validated accuracy by subset size",
        traces,
        "Variables",
        "Balanced accuracy",
        "The variables are selected inside each fold",
        xaxis={"dtick": 1 if sizes[-1] <= _MAX_UNIT_TICKS else 5},
        yaxis={"tickformat": ".0%"},
        meta="wide",
    )


def _format_axis_id(prefix: str, index: int) -> str:
    """Return plotly's name of an axis: "x", "x2", "x3" and so on."""
    return f"{prefix}{index + 1}" if index else prefix
