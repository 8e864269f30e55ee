"""Scatter plots in three dimensions."""

from collections.abc import Sequence

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.figures import base
from discerna.figures.base import Figure, LabeledPoints, Trace

_HEIGHT_PX = 520


def plot_samples_3d(
    title: str,
    points: np.ndarray,
    data: DatasetInfo,
    axis_titles: Sequence[str],
    new: LabeledPoints | None = None,
    extra: Sequence[Trace] = (),
    note: str = "",
) -> Figure:
    """Plot the samples by class at `points` (n_samples, 3), with the `extra` traces and the `new` samples."""
    indices, subsample_note = base.subsample_by_class(data.codes)
    traces = [*extra, *base.make_sample_traces(points, data, indices)]
    if new is not None:
        for trace in base.make_sample_traces(*new, base.subsample_by_class(new[1].codes)[0], new=True):
            traces.append(trace | {"marker": trace["marker"] | {"symbol": "diamond-open", "size": 4}})
    scene: dict[str, object] = {
        f"{axis}axis": {"title": {"text": base.escape_text(text)}} for axis, text in zip("xyz", axis_titles)
    }
    scene |= {
        "aspectmode": "cube",
        "camera": {"eye": {"x": 1.0, "y": -2.2, "z": 0.8}, "center": {"z": -0.15}},
    }
    note = base.join_notes(note, subsample_note)
    figure = base.make_figure(title, traces, note=note, scene=scene, height=_HEIGHT_PX, meta="wide")
    figure["layout"]["legend"] = {"orientation": "h", "itemsizing": "constant"}
    figure["layout"]["margin"] |= {"l": 0, "r": 0, "b": 0}
    return figure


def plot_scores_3d(
    scores: np.ndarray, data: DatasetInfo, axis_titles: Sequence[str], test_points: LabeledPoints | None
) -> list[Figure]:
    """Return the plot of the first three columns of `scores`, or no figure if there are fewer."""
    if scores.shape[1] < 3:
        return []
    new = base.select_dimensions(test_points, [0, 1, 2])
    return [plot_samples_3d("Scores in three dimensions", scores[:, :3], data, axis_titles, new)]
