"""The clustered heat map of the leading variables."""

from collections.abc import Sequence

import numpy as np
from scipy.cluster.hierarchy import dendrogram, linkage

from discerna.commands.biomarkers.figures import DOWN_COLOR, UP_COLOR
from discerna.commands.biomarkers.result import LeaderValues
from discerna.figures.base import (
    Figure,
    Trace,
    escape_text,
    escape_texts,
    get_color,
    join_notes,
    make_category_axis,
    make_figure,
    subsample_by_class,
)
from discerna.figures.traces import make_reference_line
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.univariate import center_groups

_MAX_OBSERVATIONS = 200
_MAX_Z_SCORE = 3
_LEAF_SPACING = 10
"""SciPy puts leaf i of a dendrogram at this multiple of i + 1/2."""
_HIDDEN_AXIS = {"visible": False, "fixedrange": True}


def plot_clustered_heat_map(leaders: LeaderValues, names: Sequence[str]) -> Figure:
    """Plot the z-scores, with Ward's dendrograms of the observations and the variables, and a class strip."""
    indices, subsample_note = subsample_by_class(leaders.samples.codes, _MAX_OBSERVATIONS)
    samples = leaders.samples
    deviations = center_groups(leaders.values[indices], np.zeros(len(indices), dtype=int))
    variances = np.nansum(deviations**2, axis=0) / np.maximum(np.isfinite(deviations).sum(axis=0) - 1, 1)
    z_scores = deviations * invert_or_zero(np.sqrt(variances))
    sample_order, sample_leaves, sample_heights = _build_dendrogram(np.nan_to_num(z_scores))
    variable_order, variable_leaves, variable_heights = _build_dendrogram(np.nan_to_num(z_scores).T)
    indices = indices[sample_order]
    traces: list[Trace] = [
        {
            "type": "heatmap",
            "z": z_scores[np.ix_(sample_order, variable_order)].T,
            "zmin": -_MAX_Z_SCORE,
            "zmax": _MAX_Z_SCORE,
            "colorscale": [[0, DOWN_COLOR], [0.5, "white"], [1, UP_COLOR]],
            "colorbar": {"title": {"text": "z-score"}, "thickness": 10, "len": 0.4, "y": 0.42},
            "hoverinfo": "z",
        },
        make_reference_line("", sample_leaves, sample_heights, "solid")
        | {"yaxis": "y3", "hoverinfo": "skip"},
        make_reference_line("", variable_heights, variable_leaves, "solid")
        | {"xaxis": "x2", "hoverinfo": "skip"},
    ]
    for code, name in enumerate(samples.classes):
        positions = np.flatnonzero(samples.codes[indices] == code)
        traces.append(
            {
                "type": "bar",
                "name": escape_text(name),
                "x": positions,
                "y": np.ones(len(positions)),
                "width": 1,
                "yaxis": "y2",
                "marker": {"color": get_color(code), "line": {"width": 0}},
                "hovertext": escape_texts(samples.ids[indices[positions]]),
                "hoverinfo": "text+name",
            }
        )
    variable_names = [names[index] for index in variable_order]
    return make_figure(
        "Clustered heat map",
        traces,
        note=join_notes("A column for each observation. Ward's clustering", subsample_note),
        xaxis={"domain": [0, 0.9], "range": [-0.5, len(indices) - 0.5], "visible": False},
        yaxis=make_category_axis(variable_names, domain=[0, 0.84], range=[-0.5, len(names) - 0.5]),
        xaxis2={"domain": [0.905, 1], **_HIDDEN_AXIS},
        yaxis2={"domain": [0.85, 0.88], "range": [0, 1], **_HIDDEN_AXIS},
        yaxis3={"domain": [0.885, 1], **_HIDDEN_AXIS},
        barmode="overlay",
        legend={"orientation": "h", "y": -0.02, "yanchor": "top"},
        height=max(360, 170 + 18 * len(names)),
    )


def _build_dendrogram(X: np.ndarray) -> tuple[list[int], list[float | None], list[float | None]]:
    """Return the order of the rows of `X`, and the leaf positions and heights of the dendrogram's lines."""
    if len(X) < 2:
        return [0], [], []
    tree = dendrogram(linkage(X, "ward"), no_plot=True)
    positions = np.array(tree["icoord"]) / _LEAF_SPACING - 0.5
    return (
        tree["leaves"],
        [*(*link, None) for link in positions.tolist()],
        [*(*link, None) for link in tree["dcoord"]],
    )
