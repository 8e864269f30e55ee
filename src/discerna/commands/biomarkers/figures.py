"""The figures of `biomarkers`. A `table` is `BiomarkersResult.biomarkers`, sorted by p-value."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from discerna.commands.biomarkers.result import (
    MIN_STABLE_FREQUENCY,
    BandSpectra,
    DesignSummary,
    LeaderValues,
    PanelValidation,
)
from discerna.core.dataset import DatasetInfo
from discerna.core.formatting import truncate_text
from discerna.figures.base import (
    ANNOTATION_COLOR,
    GRAY,
    MAX_POINTS,
    Figure,
    escape_text,
    escape_texts,
    get_color,
    join_notes,
    make_axis,
    make_figure,
    make_line_trace,
    plot_bars,
    plot_profiles,
)
from discerna.figures.traces import make_marker_trace, make_reference_line, make_vertical_line
from discerna.numerics.subsampling import subsample_evenly

UP_COLOR, DOWN_COLOR = get_color(4), get_color(0)
_MAX_BARS = 20
_MAX_VOLCANO_LABELS = 10
_MAX_LABEL_LENGTH = 24
_CHARACTER_EXTENT = (0.016, 0.04)
"""The width and the height of a character of a label, as fractions of the ranges of the axes."""
_MAX_BOXES = 6
_BOX_COLUMNS = 3
_MAX_BOX_POINTS = 200
_PERCENT_AXIS = {"tickformat": ".0%"}
_LEGEND_BELOW = {"orientation": "h", "y": -0.2, "yanchor": "top"}


def plot_volcano(table: pd.DataFrame, design: DesignSummary, n_classes: int) -> Figure:
    """Plot -log10 p against the log2 fold change or, if some variable has none, the difference of means."""
    table = table[table["p_value"].notna() & table["difference"].notna()]
    has_ratios = table["fold_change"].notna().all()
    x = np.log2(table["fold_change"]) if has_ratios else table["difference"]
    points = np.column_stack([x, -np.log10(np.maximum(table["p_value"], np.finfo(float).tiny))])
    names, significant_mask = table["variable"].to_numpy(), table["significant"].to_numpy()
    ranks = np.arange(len(table))
    drawn_mask = (ranks < MAX_POINTS // 2) | np.isin(ranks, subsample_evenly(ranks, MAX_POINTS // 2))
    traces = []
    for name, mask, color in (
        ("not significant", ~significant_mask, GRAY),
        ("down", significant_mask & (points[:, 0] < 0), DOWN_COLOR),
        ("up", significant_mask & (points[:, 0] >= 0), UP_COLOR),
    ):
        if mask.any():
            marker = {"color": color, "size": 5 if color == GRAY else 7, "opacity": 0.75}
            drawn = mask & drawn_mask
            traces.append(make_marker_trace(f"{name} ({mask.sum():,})", points[drawn], names[drawn], marker))
    limit = 1.15 * (np.abs(points[:, 0]).max(initial=0) or 1)
    if significant_mask.any():
        level = -np.log10(design.fdr * significant_mask.sum() / len(table))
        traces.append(make_reference_line(f"q = {design.fdr:g}", [-limit, limit], [level, level]))
    subject = table["class"].iloc[0] if n_classes == 2 and len(table) else "The class that differs most"
    subsample_note = "" if drawn_mask.all() else f"Showing {drawn_mask.sum():,} of {len(table):,}"
    return make_figure(
        "Volcano plot",
        traces,
        "log₂ fold change" if has_ratios else "Difference of means",
        "−log₁₀ p",
        join_notes(f"{subject} against {design.reference}", subsample_note),
        xaxis={"range": [-limit, limit]},
        yaxis={"rangemode": "tozero"},
        annotations=_label_points(points[significant_mask], names[significant_mask], limit),
        legend=_LEGEND_BELOW,
        showlegend=True,
        height=500,
    )


def plot_stability(table: pd.DataFrame, top_count: int) -> Figure:
    """Plot the selection frequency of the first variables of `table`."""
    leaders = table.head(_MAX_BARS)
    figure = plot_bars(
        "Stability",
        leaders["variable"].tolist(),
        leaders["selection_frequency"].to_numpy(),
        "Selection frequency",
        note=f"Half-samples with a rank in the top {top_count}. Grey: not significant",
        xaxis={"range": [0, 1.02], **_PERCENT_AXIS},
        shapes=[make_vertical_line(MIN_STABLE_FREQUENCY)],
    )
    figure["data"][0]["marker"] = {"color": _choose_colors(leaders)}
    return figure


def plot_vip(table: pd.DataFrame) -> Figure:
    """Plot the highest VIPs with their jackknife intervals, and the line at 1."""
    leaders = table.nlargest(_MAX_BARS, "vip")
    vip, low, high = leaders[["vip", "vip_low", "vip_high"]].to_numpy().T
    figure = plot_bars(
        "VIP",
        leaders["variable"].tolist(),
        vip,
        "Predictive VIP",
        note="95% jackknife intervals. Orange: up. Blue: down. Grey: not significant",
        shapes=[make_vertical_line(1)],
    )
    errors = {
        "array": high - vip,
        "arrayminus": vip - low,
        "color": ANNOTATION_COLOR,
        "thickness": 1,
        "width": 3,
    }
    figure["data"][0] |= {"marker": {"color": _choose_colors(leaders)}, "error_x": errors}
    return figure


def plot_boxes(leaders: LeaderValues, names: Sequence[str]) -> Figure:
    """Plot the distribution of each of the first variables by class, on axes of its own."""
    samples, names = leaders.samples, names[:_MAX_BOXES]
    n_columns = min(len(names), _BOX_COLUMNS)
    n_rows = math.ceil(len(names) / n_columns)
    traces, titles = [], []
    axes: dict[str, Any] = {}
    for index, name in enumerate(names):
        suffix = str(index + 1) if index else ""
        for code, class_name in enumerate(samples.classes):
            mask = samples.codes == code
            traces.append(
                {
                    "type": "box",
                    "name": escape_text(class_name),
                    "legendgroup": str(code),
                    "showlegend": not index,
                    "x0": code,
                    "y": leaders.values[mask, index],
                    "text": escape_texts(samples.ids[mask]),
                    "xaxis": f"x{suffix}",
                    "yaxis": f"y{suffix}",
                    "boxpoints": "all" if len(samples) <= _MAX_BOX_POINTS else "outliers",
                    "pointpos": 0,
                    "jitter": 0.6,
                    "marker": {"color": get_color(code), "size": 3, "opacity": 0.7},
                    "line": {"width": 1.2},
                }
            )
        y_title = "" if index % n_columns else leaders.quantity
        axes[f"xaxis{suffix}"] = make_axis(showticklabels=False, zeroline=False)
        axes[f"yaxis{suffix}"] = make_axis(y_title, zeroline=False)
        text = escape_text(truncate_text(name, _MAX_LABEL_LENGTH))
        position = {
            "xref": f"x{suffix} domain",
            "yref": f"y{suffix} domain",
            "x": 0.5,
            "y": 1,
            "yanchor": "bottom",
        }
        titles.append({"text": text, "showarrow": False, "font": {"size": 11}, **position})
    figure = make_figure(
        "Box plots",
        traces,
        grid={"rows": n_rows, "columns": n_columns, "pattern": "independent", "xgap": 0.25, "ygap": 0.16},
        annotations=titles,
        legend=_LEGEND_BELOW | {"y": -0.02},
        margin={"l": 55, "r": 20, "t": 70, "b": 45},
        height=120 + 250 * n_rows,
    )
    figure["layout"] |= axes
    return figure


def plot_bands(spectra: BandSpectra, table: pd.DataFrame, data: DatasetInfo, reference: str) -> Figure:
    """Plot the mean spectrum of each class, and shade the significant bands by their direction."""
    curves = dict(zip(map(str, data.classes), spectra.class_means))
    figure = plot_profiles(
        "Mean spectra by class", [], spectra.axis, curves, "Mean, after preprocessing", data.axis_unit
    )
    bands, margin = table[table["significant"]], np.median(np.diff(spectra.axis)) / 2
    style = {
        "type": "rect",
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "opacity": 0.18,
        "layer": "below",
        "line": {"width": 0},
    }
    figure["layout"]["shapes"] = [
        style | {"x0": start - margin, "x1": end + margin, "fillcolor": color}
        for start, end, color in zip(bands["band_start"], bands["band_end"], _choose_colors(bands))
    ]
    note = escape_text(
        f"Significant bands are orange if above {reference}, and blue if below"
        if len(bands)
        else "No band is significant"
    )
    figure["layout"]["title"]["subtitle"] = {"text": note, "font": {"size": 11, "color": GRAY}}
    figure["layout"]["margin"]["t"] = 65
    return figure


def plot_panel_sizes(panel: PanelValidation) -> Figure:
    """Plot the cross-validated accuracy against the size of the panel, and mark the chosen size."""
    limits = [0.5, panel.sizes[-1] + 0.5]
    traces = [
        make_line_trace("panel", panel.sizes, panel.accuracies, mode="lines+markers"),
        make_line_trace("all variables", limits, [panel.full_accuracy] * 2, 1),
        make_reference_line("best − 1 SE", limits, [panel.threshold] * 2),
        make_reference_line("chance", limits, [panel.chance_level] * 2, dash="solid"),
    ]
    return make_figure(
        "Accuracy against panel size",
        traces,
        "Variables in the panel",
        "Cross-validated balanced accuracy",
        "The variables are selected inside each fold. Dotted: the chosen size",
        yaxis=_PERCENT_AXIS,
        shapes=[make_vertical_line(len(panel.variables))],
        legend=_LEGEND_BELOW,
        height=440,
    )


def _choose_colors(table: pd.DataFrame) -> list[str]:
    colors = np.where(table["direction"] == "down", DOWN_COLOR, UP_COLOR)
    return np.where(table["significant"], colors, GRAY).tolist()


def _label_points(points: np.ndarray, names: np.ndarray, x_limit: float) -> list[dict[str, Any]]:
    """Label the first points on their inner side, or else their outer one, where no other label is."""
    character_width, height = np.array([2 * x_limit, points[:, 1].max(initial=0)]) * _CHARACTER_EXTENT
    boxes: list[tuple[float, float, float]] = []
    annotations = []
    for (x, y), name in zip(points[:_MAX_VOLCANO_LABELS], names):
        text = truncate_text(name, _MAX_LABEL_LENGTH)
        for side in (-1, 1) if x > 0 else (1, -1):
            left, right = sorted([x, x + side * character_width * (len(text) + 1)])
            is_covered = any(
                left < stop and start < right and abs(y - level) < height for start, stop, level in boxes
            )
            if not is_covered and max(-left, right) <= x_limit:
                boxes.append((left, right, y))
                position = {"x": x, "y": y, "xanchor": "left" if side > 0 else "right", "xshift": 4 * side}
                annotations.append(
                    {"text": escape_text(text), "showarrow": False, "font": {"size": 11}, **position}
                )
                break
    return annotations
