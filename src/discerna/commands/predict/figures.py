"""The figures of a prediction record. Each draws a subsample in which rejected samples stay visible."""

from dataclasses import replace

import numpy as np
import pandas as pd

from discerna.core.dataset import encode_labels, make_dataset
from discerna.estimators.decomposition.distance_limits import DistanceLimits
from discerna.figures.base import (
    GRAY,
    Figure,
    Trace,
    get_color,
    join_notes,
    make_category_axis,
    make_figure,
    make_line_trace,
    make_sample_traces,
    subsample_by_class,
)
from discerna.figures.limits import get_limit_style, make_limit_line
from discerna.figures.traces import make_marker_trace
from discerna.models.base import SampleMap
from discerna.models.specimens import INTERVAL_COLUMNS

_STATUS_MARKERS = {
    "ok": {"color": get_color(0), "symbol": "circle"},
    "ambiguous": {"color": get_color(1), "symbol": "diamond"},
    "incomplete": {"color": GRAY, "symbol": "square-open"},
    "foreign": {"color": get_color(4), "symbol": "x"},
}
_EDGE_MARGIN = 1.0
"""A sample is drawn at most this many times the extent of the typical ones away from them, so that one
gross error does not shrink all others to a point."""
_MAX_NAMED_SAMPLES = 20
_MAX_SPARSE_POINTS = 300
_MIN_PLOTTED_TYPICALITY = 1e-12
"""A logarithmic axis cannot show 0, so smaller values are drawn here."""
_DISTANCE_RATIO_BOUNDS = (1e-3, 1e9)


def plot_sample_map(sample_map: SampleMap, points: np.ndarray, verdicts: pd.DataFrame) -> Figure:
    """Plot the new samples at `points` (n_samples, 2) among the training samples, colored by verdict."""
    new_labels = verdicts["verdict"].map(str) if "verdict" in verdicts else [""] * len(verdicts)
    classes, y_encoded = encode_labels(pd.Series([*sample_map.labels, *new_labels]).replace("", None))
    y_train, y_new = np.split(y_encoded, [len(sample_map.labels)])
    training = replace(make_dataset(sample_map.points), ids=sample_map.labels, classes=classes, codes=y_train)
    traces = make_sample_traces(sample_map.points, training, np.arange(len(training)))
    for trace in traces:
        del trace["meta"], trace["customdata"]  # a map has no row numbers to select by
        trace["marker"]["opacity"] = 0.35
        if (y_train < 0).all():
            trace["name"] = "training"

    indices, note = _subsample_by_status(verdicts)
    points, edge_note = _clip_to_neighborhood(points, sample_map.points)
    ids, is_ok = verdicts["id"].to_numpy(), (verdicts["status"] == "ok").to_numpy()
    new = replace(training.get_info(), ids=ids, codes=y_new)
    if len(undecided := indices[~is_ok[indices]]):
        marker = {"color": "black", "symbol": "x", "size": 9}
        name = "new, not accepted" if "times_limit" in verdicts else "new, no verdict"
        trace = make_marker_trace(name, points[undecided], ids[undecided], marker)
        traces.append(trace | {"zorder": 1})
    for trace in make_sample_traces(points, new, indices[is_ok[indices]], new=True):
        trace["name"] = trace["name"].replace(" (test)", " (new)")
        if len(indices) > _MAX_SPARSE_POINTS:
            trace["marker"] |= {"size": 4, "line": {"width": 0.5}}
        traces.append(trace)
    note = join_notes("The verdicts use all variables, not only these two components", edge_note, note)
    title = "New samples among the training samples"
    return make_figure(title, traces, *sample_map.titles, note, height=460, meta="wide")


def plot_acceptance(
    class_name: str, limits: DistanceLimits, alpha: float, distances: np.ndarray, verdicts: pd.DataFrame
) -> Figure:
    """Plot the score and orthogonal `distances` (2, n_samples) from one class, with its acceptance limit."""
    units = np.array([limits.h0, limits.q0])
    indices, note = _subsample_by_status(verdicts)
    traces = [
        make_limit_line("acceptance limit", limits, limits.compute_limit(alpha), units, np.log1p),
        *_make_status_traces(np.log1p(distances.T / units), verdicts, indices),
    ]
    return make_figure(
        f"Acceptance plot: {class_name}",
        traces,
        "Score distance, ln(1 + h/h0)",
        "Orthogonal distance, ln(1 + q/q0)",
        join_notes("This class accepts the samples under the line", note),
        height=460,
        xaxis={"rangemode": "tozero"},
        yaxis={"rangemode": "tozero"},
    )


def plot_distance_ratios(verdicts: pd.DataFrame) -> Figure:
    """Plot each sample's distance from its nearest class model, relative to the acceptance limit."""
    ratios = np.clip(verdicts["times_limit"].to_numpy(), *_DISTANCE_RATIO_BOUNDS)
    note = "Samples above the line are rejected"
    if (verdicts["typicality"][ratios <= 1] == 0).any():
        note += ", and so are those with a value far outside the training range"
    return _plot_by_sample("Acceptance plot", verdicts, ratios, "Distance / acceptance limit", note, limit=1)


def plot_typicality(verdicts: pd.DataFrame, alpha: float) -> Figure:
    """Plot each sample's typicality, with the level below which it is foreign."""
    values = np.maximum(verdicts["typicality"].to_numpy(), _MIN_PLOTTED_TYPICALITY)
    note = f"Samples below the line are foreign. Lower values are drawn at {_MIN_PLOTTED_TYPICALITY:g}"
    return _plot_by_sample("Typicality", verdicts, values, "Typicality", note, limit=alpha)


def plot_predictions(verdicts: pd.DataFrame, response: str) -> Figure:
    """Plot each sample's prediction, with its interval if the model gives one."""
    values = verdicts["prediction"].to_numpy()
    has_intervals = INTERVAL_COLUMNS[0] in verdicts
    errors = np.abs(verdicts[list(INTERVAL_COLUMNS)].to_numpy() - values[:, None]) if has_intervals else None
    note = "Bars are prediction intervals" if has_intervals else ""
    if (ok_mask := (verdicts["status"] == "ok").to_numpy()).any():
        bounds = verdicts.filter(["prediction", *INTERVAL_COLUMNS]).to_numpy()[ok_mask].ravel()
        if np.ptp(bounds) > 0:
            values, edge_note = _clip_to_neighborhood(values, bounds)
            note = join_notes(note, edge_note)
    return _plot_by_sample("Predictions", verdicts, values, response, note, errors=errors)


def _plot_by_sample(
    title: str,
    verdicts: pd.DataFrame,
    values: np.ndarray,
    y_title: str,
    note: str,
    limit: float | None = None,
    errors: np.ndarray | None = None,
) -> Figure:
    """Plot `values` in the order of the samples: on a logarithmic axis with a `limit`, or with `errors`."""
    n_samples = len(verdicts)
    indices, subsample_note = _subsample_by_status(verdicts)
    points = np.column_stack([np.arange(1, n_samples + 1), values])
    traces = _make_status_traces(points, verdicts, indices)
    if errors is not None:
        is_dense = len(indices) > _MAX_SPARSE_POINTS
        for trace in traces:
            below, above = errors[trace["x"].astype(int) - 1].T
            style = {"color": trace["marker"]["color"], "thickness": 0.2 if is_dense else 1, "width": 0}
            trace["error_y"] = {"array": above, "arrayminus": below, "symmetric": False, **style}
    x_axis, y_axis = {}, {}
    if n_samples <= _MAX_NAMED_SAMPLES:
        x_axis = make_category_axis(list(verdicts["id"]), tickvals=points[:, 0])
    if limit is not None:
        line = make_line_trace("limit", [0.5, n_samples + 0.5], [limit] * 2, **get_limit_style(outer=False))
        traces, y_axis = [line, *traces], {"type": "log", "exponentformat": "e", "minorloglabels": "complete"}
    note = join_notes(note, subsample_note)
    return make_figure(
        title, traces, "Sample", y_title, note, height=460, meta="wide", xaxis=x_axis, yaxis=y_axis
    )


def _clip_to_neighborhood(points: np.ndarray, reference: np.ndarray) -> tuple[np.ndarray, str]:
    """Return `points` within `_EDGE_MARGIN` of the `reference` points, and a note if any was moved."""
    margin = _EDGE_MARGIN * np.ptp(reference, axis=0).max()
    clipped = np.clip(points, reference.min(axis=0) - margin, reference.max(axis=0) + margin)
    is_unchanged = np.array_equal(clipped, points, equal_nan=True)
    return clipped, "" if is_unchanged else "Distant samples are drawn at the edge"


def _subsample_by_status(verdicts: pd.DataFrame) -> tuple[np.ndarray, str]:
    return subsample_by_class(pd.factorize(verdicts["status"])[0])


def _make_status_traces(points: np.ndarray, verdicts: pd.DataFrame, indices: np.ndarray) -> list[Trace]:
    ids, statuses = verdicts["id"].to_numpy()[indices], verdicts["status"].to_numpy()[indices]
    size = 8 if len(indices) <= _MAX_SPARSE_POINTS else 4
    return [
        make_marker_trace(status, points[indices[mask]], ids[mask], marker | {"size": size})
        | {"showlegend": True, "meta": "status"}
        for status, marker in _STATUS_MARKERS.items()
        if (mask := statuses == status).any()
    ]
