"""Figures of the distance-based estimators."""

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.figures.base import MAX_LABELED_POINTS, Figure, make_figure, make_line_trace, plot_samples
from discerna.figures.traces import make_reference_line


def plot_error_curve(
    parameter_values: np.ndarray,
    errors: np.ndarray,
    selected_value: float,
    x_title: str,
    y_title: str,
    as_percent: bool = False,
) -> Figure:
    """Plot the leave-one-out error against k or the bandwidth, and mark `selected_value`.

    Integer `parameter_values` get a linear axis, and others a logarithmic one.
    """
    mode = "lines+markers" if len(parameter_values) <= MAX_LABELED_POINTS else "lines"
    traces = [
        make_line_trace("", parameter_values, errors, mode=mode),
        make_reference_line(
            f"in use: {selected_value:.3g}", [selected_value] * 2, [0, errors.max()], width=1.5
        ),
    ]
    x_axis = {} if parameter_values.dtype.kind == "i" else {"type": "log", "dtick": 1}
    y_axis = {"rangemode": "tozero"}
    if as_percent:
        y_axis["tickformat"] = ".1~%"
    return make_figure("Leave-one-out error", traces, x_title, y_title, xaxis=x_axis, yaxis=y_axis)


def plot_neighbor_votes(
    nearest_distances: np.ndarray, true_class_votes: np.ndarray, samples: DatasetInfo, note: str
) -> Figure:
    """Plot each sample's leave-one-out vote for its true class against its nearest-neighbor distance."""
    return plot_samples(
        "Neighbour votes",
        np.column_stack([nearest_distances, true_class_votes]),
        samples,
        "Distance to the nearest other sample",
        "Vote for the true class",
        note=note,
        yaxis={"tickformat": ".0%", "range": [-0.05, 1.05]},
    )
