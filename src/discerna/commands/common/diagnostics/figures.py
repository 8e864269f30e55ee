"""Figures that the diagnostics of several methods share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from discerna.commands.common.diagnostics.cross_section import DecisionMap
from discerna.figures.base import (
    GRAY,
    Figure,
    join_notes,
    make_figure,
    make_line_trace,
    plot_bars,
    plot_profiles,
)
from discerna.figures.regions import plot_decision_regions
from discerna.figures.traces import make_vertical_line
from discerna.numerics.spectral_detection import has_numbered_names, is_peak_list, is_spectral_data
from discerna.numerics.subsampling import subsample_evenly

_MAX_VIP_BARS = 20
_MAX_CURVES = 12
_MAX_CURVE_POINTS = 2000
_MAX_MARKERS = 40
_MAX_LABELED_ITERATIONS = 12
"""Up to this many iterations, each one has a tick."""
_MAX_LINEAR_ITERATIONS = 200
"""Beyond this many iterations, the axis is logarithmic."""


def plot_learning_curves(
    curves: Mapping[str, np.ndarray], x_title: str, y_title: str, best_iteration: int | None = None
) -> Figure:
    """Plot errors against the iteration number, from 1, and mark the iteration that the model comes from."""
    plotted = list(curves.items())[:_MAX_CURVES]
    traces = []
    for index, (name, errors) in enumerate(plotted):
        iterations = subsample_evenly(np.arange(len(errors)), _MAX_CURVE_POINTS)
        has_markers = len(errors) <= _MAX_MARKERS
        mode = "lines+markers" if has_markers else "lines"
        width = 2 if has_markers else 1.2
        legend_name = name if len(curves) > 1 else ""
        traces.append(
            make_line_trace(legend_name, iterations + 1, errors[iterations], index, mode, width=width)
        )

    layout: dict[str, Any] = {}
    n_iterations = max(len(errors) for _, errors in plotted)
    if n_iterations <= _MAX_LABELED_ITERATIONS:
        layout["xaxis"] = {"dtick": 1}
    elif n_iterations > _MAX_LINEAR_ITERATIONS:
        layout["xaxis"] = {"type": "log", "dtick": 1}
    if best_iteration is not None:
        layout["shapes"] = [make_vertical_line(best_iteration, color=GRAY, width=2)]
        layout["note"] = f"The dotted line marks the {x_title.lower()} that was kept"
    if len(curves) > len(plotted):
        layout["note"] = f"The first {len(plotted)} of {len(curves)}"
    return make_figure("Learning", traces, x_title, y_title, **layout)


def plot_vip(names: Sequence[str], axis: np.ndarray | None, vip: np.ndarray, axis_unit: str = "") -> Figure:
    """Plot the VIP along a spectrum, or else the highest values as named bars with the line at 1."""
    if (
        (has_numbered_names(names) and is_spectral_data(vip[None]))
        if axis is None
        else not is_peak_list(axis)
    ):
        return plot_profiles("VIP", names, axis, {"": vip}, "VIP", axis_unit)
    indices = np.argsort(-vip, kind="stable")[:_MAX_VIP_BARS]
    return plot_bars(
        "VIP", [names[index] for index in indices], vip[indices], "VIP", shapes=[make_vertical_line(1)]
    )


def plot_decision_map(title: str, decision_map: DecisionMap, note: str) -> Figure:
    """Plot the training and test samples over the decision regions."""
    points, (x_title, y_title) = decision_map.points, decision_map.axis_titles
    return plot_decision_regions(
        title,
        decision_map.regions,
        points.values,
        points.samples,
        x_title,
        y_title,
        points.test,
        note=join_notes(note, "Not cross-validated"),
    )


def plot_cross_section(decision_map: DecisionMap) -> Figure:
    """Plot the decision regions of a cross-section, with a note on whether they are exact."""
    n_features = decision_map.n_features
    if n_features == 2:
        note = ""
    elif decision_map.is_exact:
        note = f"All {n_features:,} variables, projected along the decision boundaries"
    else:
        note = f"A cross-section of {n_features:,} variables: samples off it may be classified differently"
    return plot_decision_map("Separating surfaces", decision_map, note)
