"""Figures of the samples' scores on the canonical functions."""

from itertools import combinations

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.figures.base import (
    TEXT_COLOR,
    TRAINING_SCORES_NOTE,
    Figure,
    LabeledPoints,
    Trace,
    escape_text,
    get_color,
    make_figure,
    make_marker,
    plot_samples,
    select_dimensions,
)
from discerna.figures.menus import STYLE_MENU, add_menu, combine_views
from discerna.figures.traces import make_marker_trace

# These limits keep the figures legible and the report small.
_MAX_MENU_FUNCTIONS = 5
_MAX_RUG_SAMPLES = 500
_MAX_INITIAL_BINS = 60
# The scores are counted in fine bins, which the browser merges. Each selectable number of bins divides the
# number of fine bins, so the merged counts are exact.
_FINE_BIN_COUNT = 1200
_BIN_COUNTS = (5, 10, 15, 20, 30, 40, 60, 100, 150)


def plot_function_scores(
    scores: np.ndarray, data: DatasetInfo, pair: tuple[int, int], new: LabeledPoints | None
) -> Figure:
    """Plot `scores` on a `pair` of function indices, with menus of other pairs and of point labels.

    `new` holds the scores and the description of further samples.
    """
    function_indices = sorted({*pair, *range(min(scores.shape[1], _MAX_MENU_FUNCTIONS))})
    scores_by_class = [scores[data.codes == index] for index in range(len(data.classes))]
    centroids = np.array([class_scores.mean(axis=0) for class_scores in scores_by_class])
    views = {}
    for x_index, y_index in dict.fromkeys([pair, *combinations(function_indices[:_MAX_MENU_FUNCTIONS], 2)]):
        columns = [x_index, y_index]
        view = plot_samples(
            "Canonical scores",
            scores[:, columns],
            data,
            f"Function {x_index + 1}",
            f"Function {y_index + 1}",
            new=select_dimensions(new, columns),
            note=TRAINING_SCORES_NOTE,
            ellipses=True,
            height=520,
            meta="wide",
        )
        view["data"].append(_make_centroid_trace(centroids[:, columns], data.classes))
        views[f"Functions {x_index + 1} and {y_index + 1}"] = view
    return _add_label_menu(combine_views(views))


def plot_function_histogram(
    scores: np.ndarray, data: DatasetInfo, function_index: int, new: LabeledPoints | None
) -> Figure:
    """Plot a histogram of one function's scores in each class, with a slider for the number of bins."""
    values, n_classes = scores[:, function_index], len(data.classes)
    minimum = values.min()
    span = np.ptp(values) or 1.0
    bin_indices = np.minimum(((values - minimum) / span * _FINE_BIN_COUNT).astype(int), _FINE_BIN_COUNT - 1)
    counts = np.bincount(data.codes * _FINE_BIN_COUNT + bin_indices, minlength=n_classes * _FINE_BIN_COUNT)
    preferred_bin_count = min(2 * np.sqrt(len(values)), _MAX_INITIAL_BINS)
    initial_step = int(np.abs(np.array(_BIN_COUNTS) - preferred_bin_count).argmin())
    traces: list[Trace] = [
        {
            "type": "histogram",
            "name": escape_text(name),
            "x": minimum + (np.flatnonzero(class_counts) + 0.5) * span / _FINE_BIN_COUNT,
            "y": class_counts[class_counts > 0],
            "histfunc": "sum",
            "xbins": {"start": minimum, "end": minimum + span, "size": span / _BIN_COUNTS[initial_step]},
            "marker": {"color": get_color(index)},
            "opacity": 0.65,
        }
        for index, (name, class_counts) in enumerate(zip(data.classes, counts.reshape(n_classes, -1)))
    ]
    if new is not None:
        new_scores, new_samples = new
        traces.append(_make_rug_trace(new_scores[:, function_index], new_samples.ids))
    steps = [
        {
            "label": str(n_bins),
            "method": "restyle",
            "args": [{"xbins.size": span / n_bins}, list(range(n_classes))],
        }
        for n_bins in _BIN_COUNTS
    ]
    slider = {"steps": steps, "active": initial_step, "currentvalue": {"prefix": "Bins: "}, "pad": {"t": 40}}
    number = function_index + 1
    return make_figure(
        f"Scores on function {number}",
        traces,
        f"Function {number}",
        "Samples",
        TRAINING_SCORES_NOTE,
        barmode="overlay",
        sliders=[slider | {"name": STYLE_MENU}],
    )


def _make_centroid_trace(centroids: np.ndarray, classes: np.ndarray) -> Trace:
    outline = {"color": "white", "width": 1.5}
    marker = make_marker(0, symbol="x", color=TEXT_COLOR, size=12, opacity=1, line=outline)
    return make_marker_trace("centroids", centroids, classes, marker)


def _make_rug_trace(values: np.ndarray, ids: np.ndarray) -> Trace:
    values = values[:_MAX_RUG_SAMPLES]
    points = np.column_stack([values, np.zeros(len(values))])
    marker = {"symbol": "triangle-up-open", "color": TEXT_COLOR, "size": 9}
    return make_marker_trace("new", points, ids[:_MAX_RUG_SAMPLES], marker) | {"cliponaxis": False}


def _add_label_menu(figure: Figure) -> Figure:
    """Add a menu that labels the sample traces: those with text, except the last, which is the centroids."""
    trace_indices = [index for index, trace in enumerate(figure["data"][:-1]) if "text" in trace]
    traces = [figure["data"][index] for index in trace_indices]
    for trace in traces:
        trace |= {"textposition": "top center", "textfont": {"size": 10, "color": trace["marker"]["color"]}}
    styles = {
        "No labels": {"mode": "markers"},
        "Sample names": {"mode": "markers+text", "texttemplate": "%{text}"},
        "Classes": {"mode": "markers+text", "texttemplate": [trace["name"] for trace in traces]},
    }
    buttons = [
        {"label": label, "method": "restyle", "args": [style, trace_indices]}
        for label, style in styles.items()
    ]
    return add_menu(figure, buttons, name=STYLE_MENU)
