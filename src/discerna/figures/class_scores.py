"""Scatter plots of the scores of one class against those of another."""

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.figures.base import (
    Figure,
    LabeledPoints,
    plot_samples,
    select_dimensions,
    subsample_by_class,
)
from discerna.figures.menus import MAX_VIEWS, combine_views
from discerna.figures.traces import make_reference_line


def plot_class_scores(
    scores: np.ndarray,
    data: DatasetInfo,
    score_label: str = "Score",
    new: LabeledPoints | None = None,
    note: str = "",
) -> Figure:
    """Plot `scores`, of shape (n_samples, n_classes), with a menu of class pairs, the least separated first.

    `score_label` names the score in the axis titles. `new` holds the scores and identities of further
    samples.
    """
    plotted_indices = subsample_by_class(data.codes)[0]
    plotted_scores = scores[plotted_indices]
    views = {}
    for pair in _find_closest_pairs(plotted_scores, data.codes[plotted_indices]):
        x_class, y_class = data.classes[pair]
        pair_scores = plotted_scores[:, pair]
        shared_range = [pair_scores.min(axis=0).max(), pair_scores.max(axis=0).min()]
        views[f"{x_class} and {y_class}"] = plot_samples(
            "Pairwise class scores",
            scores[:, pair],
            data,
            f"{score_label} for {x_class}",
            f"{score_label} for {y_class}",
            [make_reference_line("equal", shared_range, shared_range)],
            select_dimensions(new, pair),
            note,
        )
    return combine_views(views)


def _find_closest_pairs(scores: np.ndarray, y_encoded: np.ndarray) -> list[list[int]]:
    """Return up to `MAX_VIEWS` pairs of class indices, in ascending order of their mean score margin."""
    n_classes = scores.shape[1]
    class_means = np.array([scores[y_encoded == index].mean(axis=0) for index in range(n_classes)])
    margins = np.diag(class_means)[:, None] - class_means
    pairs = np.column_stack(np.triu_indices(n_classes, 1))
    separations = (margins + margins.T)[*pairs.T]
    return pairs[np.argsort(separations, kind="stable")[:MAX_VIEWS]].tolist()
