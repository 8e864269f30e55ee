"""Decision regions and decision boundaries of any classifier in two dimensions."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.core.storable import storable
from discerna.figures.base import (
    Figure,
    LabeledPoints,
    Trace,
    get_color,
    make_line_trace,
    plot_samples,
    subsample_by_class,
)

type ScoreFunction = Callable[[np.ndarray], np.ndarray]

_GRID_SIZES = (40, 160)
"""The smallest and the largest number of grid points along each axis."""
_MAX_GRID_VALUES = 2e7
"""The grid is coarser where its points would have more feature values than this in total."""
_MARGIN = 0.06
"""Extension of the grid beyond the samples on each side, as a fraction of their range."""
_MIN_SCORE = -1e300
"""Replaces a score of -inf, so that the score differences that locate the boundary do not overflow."""
_BOUNDARY_COLOR = "#3e4c59"


@storable("figures.decision_regions")
@dataclass(frozen=True, kw_only=True, eq=False)
class DecisionRegions:
    """The predictions of a classifier on a rectangular grid.

    Attributes
    ----------
    x, y : ndarray of shape (grid_size,)
        Grid coordinates.
    predictions : ndarray of shape (grid_size, grid_size)
        Index of the predicted class. Rows follow `y` and columns follow `x`.
    n_classes : int
        Number of classes.
    boundary : ndarray of shape (3 * n_segments, 2)
        Line segments of the decision boundary: two end points, then a row of NaN.
    """

    x: np.ndarray
    y: np.ndarray
    predictions: np.ndarray
    n_classes: int
    boundary: np.ndarray


def decision_regions(
    title: str,
    scores_at: ScoreFunction,
    points: np.ndarray,
    data: DatasetInfo,
    x: str,
    y: str,
    new: LabeledPoints | None = None,
    **layout: Any,
) -> Figure:
    """Plot samples over the decision regions of a classifier of two variables.

    Parameters
    ----------
    title : str
        Title of the figure.
    scores_at : callable
        Maps points of shape (n_points, 2) to class scores of shape (n_points, n_classes), as the
        `class_scores` method of a fitted classifier does. The class with the highest score is predicted.
    points : ndarray of shape (n_samples, 2)
        Coordinates of the samples.
    data : Dataset
        Classes and identifiers of the samples.
    x, y : str
        Axis titles.
    new : tuple of (ndarray, Dataset), default=None
        Coordinates and identities of further samples, which are drawn with open markers.
    **layout : dict
        Plotly layout properties.

    Returns
    -------
    dict
        A figure that `plotly.graph_objects.Figure` accepts.
    """
    regions = compute_decision_regions(scores_at, points, data, new)
    return plot_decision_regions(title, regions, points, data, x, y, new, **layout)


def compute_decision_regions(
    scores_at: ScoreFunction,
    points: np.ndarray,
    data: DatasetInfo,
    new: LabeledPoints | None = None,
    n_features: int = 2,
) -> DecisionRegions:
    """Evaluate `scores_at` on a grid that covers the plotted samples.

    `scores_at` maps each point to `n_features` values. The other parameters are those of `decision_regions`.
    """
    grid_size = int(np.clip(np.sqrt(_MAX_GRID_VALUES / n_features), *_GRID_SIZES))
    plotted = points[subsample_by_class(data.codes)[0]]
    if new is not None:
        new_points, new_samples = new
        plotted = np.vstack([plotted, new_points[subsample_by_class(new_samples.codes)[0]]])
    minimum = np.nanmin(plotted, axis=0)
    maximum = np.nanmax(plotted, axis=0)
    margin = np.where(maximum > minimum, _MARGIN * (maximum - minimum), 1)
    x, y = np.linspace(minimum - margin, maximum + margin, grid_size).T
    grid = np.stack(np.meshgrid(x, y), axis=-1)
    scores = np.nan_to_num(scores_at(grid.reshape(-1, 2)), neginf=_MIN_SCORE).reshape(
        grid_size, grid_size, -1
    )
    return DecisionRegions(
        x=x,
        y=y,
        predictions=scores.argmax(axis=-1),
        n_classes=scores.shape[-1],
        boundary=_compute_boundary(grid, scores),
    )


def plot_decision_regions(
    title: str,
    regions: DecisionRegions,
    points: np.ndarray,
    data: DatasetInfo,
    x_title: str,
    y_title: str,
    new: LabeledPoints | None = None,
    **layout: Any,
) -> Figure:
    """Plot the samples at `points`, of shape (n_samples, 2), over precomputed `regions`."""
    boundary = make_line_trace("", *regions.boundary.T, color=_BOUNDARY_COLOR, width=1.2)
    background = [_make_region_trace(regions), boundary | {"hoverinfo": "skip"}]
    axes: dict[str, Any] = {
        name: {"range": [coordinates[0], coordinates[-1]], "showgrid": False, "zeroline": False}
        for name, coordinates in (("xaxis", regions.x), ("yaxis", regions.y))
    }
    return plot_samples(title, points, data, x_title, y_title, background, new, **(axes | layout))


def _make_region_trace(regions: DecisionRegions) -> Trace:
    n_classes = regions.n_classes
    # Giving both ends of each interval the same color makes the scale discrete.
    color_scale = [
        [(index + offset) / n_classes, get_color(index)] for index in range(n_classes) for offset in (0, 1)
    ]
    return {
        "type": "heatmap",
        "x": regions.x,
        "y": regions.y,
        "z": regions.predictions,
        "colorscale": color_scale,
        "zmin": -0.5,
        "zmax": n_classes - 0.5,
        "opacity": 0.16,
        "showscale": False,
        "hoverinfo": "skip",
    }


def _compute_boundary(grid: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the NaN-separated segments that join the edge crossings of each grid cell to their centroid."""
    horizontal = _find_edge_crossings(grid, scores)
    vertical = _find_edge_crossings(grid.swapaxes(0, 1), scores.swapaxes(0, 1)).swapaxes(0, 1)
    cell_edges = [horizontal[:-1], horizontal[1:], vertical[:, :-1], vertical[:, 1:]]
    crossings = np.stack(cell_edges, axis=2).reshape(-1, 4, 2)
    crossings = crossings[~np.isnan(crossings[..., 0]).all(axis=1)]
    centroids = np.broadcast_to(np.nanmean(crossings, axis=1, keepdims=True), crossings.shape)
    segments = np.stack([crossings, centroids, np.full(crossings.shape, np.nan)], axis=2)
    return segments[~np.isnan(crossings[..., 0])].reshape(-1, 2)


def _find_edge_crossings(grid: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return where the boundary crosses each edge between adjacent points of a grid row.

    The crossing is the zero of the linearly interpolated score difference of the two predicted classes.
    The result has shape (n_rows, n_columns - 1, 2), and is NaN where both ends predict the same class.
    """
    predictions = scores.argmax(axis=-1)
    row, column = np.nonzero(predictions[:, :-1] != predictions[:, 1:])
    left_class, right_class = predictions[row, column], predictions[row, column + 1]
    left_margin = scores[row, column, left_class] - scores[row, column, right_class]
    right_margin = scores[row, column + 1, right_class] - scores[row, column + 1, left_class]
    fraction = left_margin / (left_margin + right_margin)
    crossings = np.full(grid[:, 1:].shape, np.nan)
    edges = grid[row, column + 1] - grid[row, column]
    crossings[row, column] = grid[row, column] + edges * fraction[:, None]
    return crossings
