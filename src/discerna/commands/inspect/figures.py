"""The overview figures of `discerna inspect`."""

import math

import numpy as np
import pandas as pd

from discerna.commands.inspect.result import MissingMap, ZScoreSubsample
from discerna.core.dataset import DatasetInfo
from discerna.figures import base
from discerna.figures.base import Figure

_MAX_BARS = 40
_MAX_FEATURE_TICKS = 40
_STRIP_WIDTH = 0.75
"""The width that the classes of one feature share, where adjacent features are 1 apart."""
_MAX_JITTER = 0.4
"""A fraction of the width of one class. Below 0.5, adjacent classes do not overlap."""


def plot_class_counts(data: DatasetInfo) -> Figure:
    """Plot the number of samples in each class, or in each of the largest classes if there are many."""
    class_counts = data.class_counts
    indices = np.sort(np.argsort(-class_counts, kind="stable")[:_MAX_BARS])
    note = f"The {len(indices)} largest of {len(class_counts)}" if len(indices) < len(class_counts) else ""
    return base.plot_bars(
        "Class sizes", list(data.classes[indices]), class_counts[indices], "Samples", note=note
    )


def plot_z_scores(subsample: ZScoreSubsample, data: DatasetInfo) -> Figure:
    """Plot a strip of z-scores for each feature and class, which shows outliers and class differences."""
    n_samples, n_features = subsample.z_scores.shape
    y_encoded, ids = data.codes[subsample.sample_indices], data.ids[subsample.sample_indices]
    class_indices = np.unique(y_encoded)
    jitter = np.random.default_rng(0).uniform(-_MAX_JITTER, _MAX_JITTER, subsample.z_scores.shape)
    traces = []
    for strip_index, class_index in enumerate(class_indices):
        class_mask, is_labeled = y_encoded == class_index, class_index >= 0
        offsets = (strip_index + 0.5 + jitter[class_mask]) / len(class_indices) - 0.5
        traces.append(
            {
                "type": "scatter",
                "mode": "markers",
                "name": base.escape_text(data.classes[class_index] if is_labeled else "no class"),
                "showlegend": len(class_indices) > 1,
                "x": (np.arange(n_features) + _STRIP_WIDTH * offsets).ravel(),
                "y": subsample.z_scores[class_mask].ravel(),
                "text": np.repeat(base.escape_texts(ids[class_mask]), n_features),
                "hoverinfo": "text+y",
                "marker": base.make_marker(
                    class_index if is_labeled else len(data.classes), size=4, opacity=0.6
                ),
            }
        )
    feature_note = f"The first {n_features} variables" if n_features < len(data.features) else ""
    return base.make_figure(
        "Standardised values by variable",
        traces,
        "",
        "z-score",
        base.join_notes(feature_note, base.format_subsample_note(n_samples, len(data))),
        xaxis=base.make_category_axis(data.features[:n_features]),
        height=460,
        meta="wide",
    )


def plot_missing_by_group(table: pd.DataFrame) -> Figure:
    """Plot the percentage of missing cells in each class and batch, as a heatmap."""
    percentages = table.iloc[:, 1:].to_numpy(float)
    title = "Missing values by class and batch (%)"
    figure = base.plot_heatmap(
        title,
        percentages,
        list(table.iloc[:, 0]),
        list(table.columns[1:]),
        height=max(260, 140 + 28 * len(table)),
    )
    figure["data"][0]["zmax"] = np.nanmax(percentages)
    if "texttemplate" in figure["data"][0]:
        text = np.where(np.isnan(percentages), "", np.char.mod("%.1f", percentages))
        figure["data"][0] |= {"text": text.tolist(), "texttemplate": "%{text}"}
    return figure


def plot_missing_map(missing_map: MissingMap, data: DatasetInfo) -> Figure:
    """Plot the proportion of missing values by row and feature, as a heatmap."""
    trace = {
        "type": "heatmap",
        "z": missing_map.proportions,
        "x": missing_map.column_indices,
        "y": data.row_numbers[missing_map.row_indices],
        "zmin": 0,
        "colorscale": [[0, "#f1f4f7"], [1, base.get_color(4)]],
        "colorbar": {"title": {"text": "Missing"}, "tickformat": ".0%", "thickness": 12},
        "hovertemplate": "Row %{y}: %{z:.0%} missing<extra></extra>",
    }
    n_features = len(data.features)
    tick_indices = np.arange(0, n_features, math.ceil(n_features / _MAX_FEATURE_TICKS))
    x_axis = base.make_category_axis([data.features[index] for index in tick_indices], tickvals=tick_indices)
    y_axis = {"autorange": "reversed", "showgrid": False, "zeroline": False}
    return base.make_figure("Missing value map", [trace], "", "Row", xaxis=x_axis, yaxis=y_axis)
