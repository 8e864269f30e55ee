"""Figures of a clustering: the scatter plots, the profiles, and the curves behind the automatic choices."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from discerna.commands.cluster.result import (
    NOISE_LABEL,
    ClusterProjection,
    ClusterResult,
    find_largest_clusters,
)
from discerna.figures import base
from discerna.figures.base import GRAY, Figure, Trace
from discerna.figures.components import MAX_LABELED_FEATURES, join_segments, mark_selected_count
from discerna.figures.metadata import plot_by_metadata
from discerna.figures.traces import make_marker_trace, make_reference_line

# With more clusters than these, colors and labels can no longer be told apart.
_MAX_DISTINCT_CLUSTERS = 24
_MAX_PROFILE_CURVES = 8

_SCATTER_HEIGHT_PX = 460


def format_cluster_names(labels: Iterable[int]) -> list[str]:
    """Return the display name of each cluster label."""
    return ["Noise" if label == NOISE_LABEL else f"Cluster {label}" for label in labels]


def plot_projections(result: ClusterResult) -> list[Figure]:
    """Plot the samples on two principal components: by cluster, and by class if the data have classes."""
    data, projection = result.data, result.projection
    points = projection.scores
    axis_titles = [
        f"PC{number} ({ratio:.1%})" for number, ratio in enumerate(projection.explained_variance_ratio, 1)
    ]
    center_traces = []
    has_two_components = points.shape[1] > 1
    if not has_two_components:
        points = np.column_stack([points, data.row_numbers])
        axis_titles.append("Sample number")
    else:
        center_traces = _make_center_traces(projection)
    x_title, y_title = axis_titles

    cluster_figure = _plot_by_cluster(result, points, x_title, y_title)
    cluster_figure["data"] += center_traces
    metadata_figures = plot_by_metadata(points, data, x_title, y_title)
    if not len(data.classes):
        return [cluster_figure, *metadata_figures]
    class_figure = base.plot_samples(
        "Known classes",
        points,
        data,
        x_title,
        y_title,
        ellipses=has_two_components,
        height=_SCATTER_HEIGHT_PX,
    )
    return [cluster_figure, class_figure, *metadata_figures]


def plot_profiles(result: ClusterResult) -> Figure:
    """Plot the standardized means of the largest clusters: a heatmap for few features, else curves."""
    data, profiles = result.data, result.profiles
    is_heatmap = data.axis is None and len(data.features) <= MAX_LABELED_FEATURES
    max_clusters = _MAX_DISTINCT_CLUSTERS if is_heatmap else _MAX_PROFILE_CURVES
    labels = find_largest_clusters(result.cluster["sizes"], max_clusters)
    means = profiles.standardized_means[np.searchsorted(profiles.labels, labels)]
    if is_heatmap:
        return base.plot_heatmap(
            "Profiles",
            np.nan_to_num(means.T),
            data.features,
            labels.tolist(),
            x="Cluster",
            note="Mean z-score of each variable in each cluster",
            height=max(300, 120 + 22 * len(data.features)),
        )
    curves = dict(zip(format_cluster_names(labels), means))
    figure = base.plot_profiles("Profiles", data.features, data.axis, curves, "Mean z-score", data.axis_unit)
    for trace, label in zip(figure["data"], labels):
        trace["line"]["color"] = trace["marker"]["color"] = base.get_color(label - 1)
    return figure


def plot_count_scores(result: ClusterResult) -> list[Figure]:
    """Plot the silhouette and the within-cluster scatter against the number of clusters."""
    counts = np.array([score.n_clusters for score in result.count_scores])
    silhouettes = np.array([score.silhouette for score in result.count_scores])
    scatter_percent = 100 * np.array([score.within_scatter_ratio for score in result.count_scores])
    figures = [
        base.plot_lines("Silhouette", counts, {"": silhouettes}, "Clusters", "Silhouette"),
        base.plot_lines(
            "Within-cluster scatter", counts, {"": scatter_percent}, "Clusters", "Within-cluster scatter, %"
        ),
    ]
    return [mark_selected_count(figure, result.cluster["clusters"]) for figure in figures]


def plot_k_distances(k_distances: np.ndarray, eps: float, min_points: int) -> Figure:
    """Plot the sorted radii at which the samples become core samples, with a line at `eps`."""
    percentiles = 100 * np.arange(1, len(k_distances) + 1) / len(k_distances)
    traces = [
        base.make_line_trace("k-distance", percentiles, k_distances),
        make_reference_line(f"eps {eps:.4g}", [0, 100], [eps, eps], width=1.3),
    ]
    y_title = f"Distance to neighbour {max(min_points - 1, 1)}"
    return base.make_figure("k-distance plot", traces, "Samples, %", y_title)


def _plot_by_cluster(result: ClusterResult, points: np.ndarray, x_title: str, y_title: str) -> Figure:
    """Plot `points` with the clusters as classes. Noise and DBSCAN's smallest clusters are gray."""
    sizes = result.cluster["sizes"]
    max_colored = _MAX_DISTINCT_CLUSTERS if result.cluster["method"] == "dbscan" else len(sizes)
    colored_mask = np.isin(result.labels, find_largest_clusters(sizes, max_colored))
    samples = replace(
        result.data,
        classes=np.array(format_cluster_names(range(1, len(sizes) + 1))),
        codes=np.where(colored_mask, result.labels - 1, -1),
    )
    figure = base.plot_samples("Clusters", points, samples, x_title, y_title, height=_SCATTER_HEIGHT_PX)

    gray_names = []
    if result.cluster.get("noise"):
        gray_names.append("noise")
    if len(sizes) > max_colored:
        gray_names.append("small clusters")
    if gray_names:
        # The samples without a class come first among the traces.
        marker = base.make_marker(0, color=GRAY, size=4)
        figure["data"][0] |= {"name": " and ".join(gray_names), "marker": marker}
    return figure


def _make_center_traces(projection: ClusterProjection) -> list[Trace]:
    """Return the final centers, preceded by the initial centers and their paths if these are few."""
    centers, initial_centers = projection.centers, projection.initial_centers
    if centers is None:
        return []
    names = format_cluster_names(range(1, len(centers) + 1))
    traces = []
    if initial_centers is not None and len(centers) <= _MAX_DISTINCT_CLUSTERS:
        x, y = join_segments(initial_centers, centers).T
        paths = base.make_line_trace("", x, y, color="black", width=1, dash="dot")
        cross = {"symbol": "x-thin", "size": 10, "line": {"color": "black", "width": 2}}
        traces += [
            paths | {"hoverinfo": "skip"},
            make_marker_trace("initial centres", initial_centers, names, cross),
        ]
    circle = {"color": "white", "size": 13, "line": {"color": "black", "width": 2.5}}
    return [*traces, make_marker_trace("centres", centers, names, circle)]
