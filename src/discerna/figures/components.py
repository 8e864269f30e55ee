"""Figures of principal components and factors: scores, loadings, biplots and distances."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.core.formatting import format_count, truncate_text
from discerna.figures import base
from discerna.figures.base import ANNOTATION_COLOR, GRAY, Figure, LabeledPoints, Trace
from discerna.figures.menus import combine_views
from discerna.figures.metadata import plot_by_metadata

# Display limits. Beyond them labels overlap, or the figure becomes slow in a browser.
MAX_LABELED_FEATURES = 40
_MAX_PAIRED_COMPONENTS = 4
_MAX_HEATMAP_COMPONENTS = 12
_MAX_CURVE_COMPONENTS = 5
_MAX_ARROWS = 20
_MAX_ARROW_LABEL_LENGTH = 20
_MAX_BIPLOT_SAMPLES = 2000
_MAX_UNIT_TICKS = 12

_BIPLOT_HEIGHT_PX = 620

# Plotly's text positions, clockwise from the top in steps of 45 degrees.
_TEXT_POSITIONS = (
    "top center", "top right", "middle right", "bottom right",
    "bottom center", "bottom left", "middle left", "top left",
)  # fmt: skip


def plot_scores(
    scores: np.ndarray,
    data: DatasetInfo,
    component_names: Sequence[str],
    axis_titles: Sequence[str],
    test_points: LabeledPoints | None = None,
    note: str = "",
) -> list[Figure]:
    """Plot `scores` (n_samples, n_components), with a menu of the pairs among the leading components.

    A single component is plotted against the row number. The menu shows `component_names`. If `data` has
    metadata, a second figure colours the leading pair by them.
    """
    n_components = scores.shape[1]
    if n_components == 1:
        return _plot_single_component(scores[:, 0], data, axis_titles[0], test_points, note)
    views = {}
    for first, second in combinations(range(min(n_components, _MAX_PAIRED_COMPONENTS)), 2):
        columns = [first, second]
        x_title, y_title = axis_titles[first], axis_titles[second]
        test_pair = base.select_dimensions(test_points, columns)
        label = f"{component_names[first]} and {component_names[second]}"
        views[label] = base.plot_samples(
            "Scores", scores[:, columns], data, x_title, y_title, new=test_pair, note=note, ellipses=True
        )
    return [
        combine_views(views),
        *plot_by_metadata(scores[:, :2], data, axis_titles[0], axis_titles[1], note),
    ]


def plot_loadings(
    loadings: np.ndarray,
    feature_names: Sequence[str],
    axis: np.ndarray | None,
    component_names: Sequence[str],
    axis_unit: str = "",
) -> Figure:
    """Plot `loadings` (n_features, n_components): a heatmap for few features, and curves otherwise."""
    if axis is not None or len(feature_names) > MAX_LABELED_FEATURES:
        curves = dict(zip(component_names[:_MAX_CURVE_COMPONENTS], loadings.T))
        return base.plot_profiles("Loadings", feature_names, axis, curves, "Loading", axis_unit)
    figure = base.plot_heatmap(
        "Loadings",
        loadings[:, :_MAX_HEATMAP_COMPONENTS],
        feature_names,
        component_names[:_MAX_HEATMAP_COMPONENTS],
        height=compute_feature_list_height(len(feature_names)),
    )
    figure["data"][0] |= {"texttemplate": "%{z:.2f}", "showscale": False}
    return figure


def compute_feature_list_height(n_features: int) -> int:
    """Return the height in pixels of a figure that has one labeled row per feature."""
    return max(400, 100 + 20 * n_features)


def plot_biplots(
    loadings: np.ndarray,
    scores: np.ndarray | None,
    feature_names: Sequence[str],
    data: DatasetInfo,
    axis_titles: Sequence[str],
) -> list[Figure]:
    """Return the biplots in two and in three dimensions, as far as `loadings` has enough columns.

    Features are drawn as arrows. Samples are omitted if `scores` is None.
    """
    figures = []
    for n_dimensions in range(2, min(loadings.shape[1], 3) + 1):
        leading_scores = None if scores is None else scores[:, :n_dimensions]
        figures.append(
            _plot_biplot(loadings[:, :n_dimensions], leading_scores, feature_names, data, axis_titles)
        )
    return figures


def plot_distances(
    distances: np.ndarray,
    data: DatasetInfo,
    limits: Mapping[str, tuple[float, float]],
    test_points: LabeledPoints | None,
    n_components: int,
) -> Figure:
    """Plot Q against Hotelling's T2, the columns of `distances`, with up to two named (T2, Q) `limits`."""
    limit_traces = [
        base.make_line_trace(name, [0, t2, t2], [q, q, 0], color=ANNOTATION_COLOR, width=1.3, dash=dash)
        for (name, (t2, q)), dash in zip(limits.items(), ("dash", "dot"))
    ]
    x_title = f"Hotelling's T² ({format_count(n_components, 'component')})"
    y_title = "Q residual"
    return base.plot_samples("Distances", distances, data, x_title, y_title, limit_traces, test_points)


def mark_selected_count(figure: Figure, selected_count: int) -> Figure:
    """Add a vertical line at `selected_count` to a figure whose x values are counts, and return it."""
    figure["layout"]["shapes"] = [
        {
            "type": "line",
            "x0": selected_count,
            "x1": selected_count,
            "y0": 0,
            "y1": 1,
            "yref": "paper",
            "line": {"color": GRAY, "width": 1, "dash": "dot"},
        }
    ]
    if max(figure["data"][0]["x"]) <= _MAX_UNIT_TICKS:
        figure["layout"]["xaxis"]["dtick"] = 1  # Plotly would otherwise put ticks between the integers.
    return figure


def _plot_single_component(
    scores: np.ndarray, data: DatasetInfo, y_title: str, test_points: LabeledPoints | None, note: str
) -> list[Figure]:
    if test_points is not None:
        test_scores, test_data = test_points
        test_positions = data.row_numbers.max() + test_data.row_numbers
        test_points = np.column_stack([test_positions, test_scores[:, 0]]), test_data
    points = np.column_stack([data.row_numbers, scores])
    figure = base.plot_samples("Scores", points, data, "Sample number", y_title, new=test_points, note=note)
    return [figure, *plot_by_metadata(points, data, "Sample number", y_title, note)]


def _plot_biplot(
    loadings: np.ndarray,
    scores: np.ndarray | None,
    feature_names: Sequence[str],
    data: DatasetInfo,
    axis_titles: Sequence[str],
) -> Figure:
    lengths = np.linalg.norm(loadings, axis=1)
    arrow_indices = np.argsort(-lengths, kind="stable")[:_MAX_ARROWS]
    traces, notes = [], []
    if len(lengths) > _MAX_ARROWS:
        notes.append(f"The {_MAX_ARROWS} longest of {len(lengths):,} arrows")
    if scores is not None:
        sample_indices, subsample_note = base.subsample_by_class(data.codes, _MAX_BIPLOT_SAMPLES)
        scale = lengths.max() / np.abs(scores).max()
        for trace in base.make_sample_traces(scores * scale, data, sample_indices):
            traces.append(_add_unscaled_hover_text(trace, scale))
        notes += ["Scores are scaled to fit the arrows", subsample_note]
    traces += _make_arrow_traces(loadings[arrow_indices], [feature_names[index] for index in arrow_indices])
    note = base.join_notes(*notes)

    if loadings.shape[1] == 2:
        x_title, y_title = axis_titles[:2]
        equal_aspect = {"scaleanchor": "y"}
        return base.make_figure(
            "Biplot",
            traces,
            x_title,
            y_title,
            note,
            height=_BIPLOT_HEIGHT_PX,
            meta="wide",
            xaxis=equal_aspect,
        )
    scene: dict[str, dict] = {
        f"{axis}axis": {"title": {"text": base.escape_text(title)}} for axis, title in zip("xyz", axis_titles)
    }
    scene["camera"] = {"eye": {"x": 1.6, "y": 1.6, "z": 0.8}, "center": {"z": -0.15}}
    figure = base.make_figure(
        "3-D biplot", traces, note=note, scene=scene, height=_BIPLOT_HEIGHT_PX, meta="wide"
    )
    figure["layout"]["margin"] |= {"l": 0, "r": 0, "b": 0}
    return figure


def _add_unscaled_hover_text(trace: Trace, scale: float) -> Trace:
    """Return a trace of scores multiplied by `scale` that shows the original scores on hover."""
    scores = np.column_stack([trace[axis] for axis in "xyz" if axis in trace]) / scale
    hover_texts = [f"{name}<br>{_format_coordinates(point)}" for name, point in zip(trace["text"], scores)]
    return trace | {"hovertext": hover_texts, "hoverinfo": "text+name", "opacity": 0.6}


def _make_arrow_traces(endpoints: np.ndarray, names: Sequence[str]) -> list[Trace]:
    """Return the lines and the labeled heads of arrows from the origin to `endpoints` (n_arrows, 2 or 3)."""
    is_planar = endpoints.shape[1] == 2
    shared = {
        "type": "scatter" if is_planar else "scatter3d",
        "legendgroup": "variables",
        "name": "variables",
    }
    lines = {
        "mode": "lines",
        "line": {"color": GRAY, "width": 1.3 if is_planar else 2.6},
        "hoverinfo": "skip",
    }
    angles = np.degrees(np.arctan2(endpoints[:, 0], endpoints[:, 1]))
    octants = np.rint(angles / 45).astype(int) % len(_TEXT_POSITIONS)
    marker = {"size": 9, "symbol": "arrow", "angle": angles} if is_planar else {"size": 2.5}
    heads = {
        "mode": "markers+text",
        "showlegend": False,
        "text": base.escape_texts(truncate_text(name, _MAX_ARROW_LABEL_LENGTH) for name in names),
        "textposition": [_TEXT_POSITIONS[octant] for octant in octants],
        "textfont": {"size": 11, "color": ANNOTATION_COLOR},
        "hovertext": [
            f"{base.escape_text(name)}<br>{_format_coordinates(point)}"
            for name, point in zip(names, endpoints)
        ],
        "hoverinfo": "text",
        "marker": {"color": ANNOTATION_COLOR, **marker},
    }
    segments = join_segments(np.zeros_like(endpoints), endpoints)
    return [
        shared | lines | dict(zip("xyz", segments.T)),
        shared | heads | dict(zip("xyz", endpoints.T)),
    ]


def join_segments(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Return the points of one trace that draws a line from each row of `starts` to that of `ends`.

    A row of NaN follows each segment, which makes plotly interrupt the line.
    """
    separators = np.full(ends.shape, np.nan)
    return np.stack([starts, ends, separators], axis=1).reshape(-1, ends.shape[1])


def _format_coordinates(point: np.ndarray) -> str:
    return ", ".join(f"{value:.4g}" for value in point)
