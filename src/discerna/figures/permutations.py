"""The null distribution of a permutation test."""

from typing import Any

import numpy as np

from discerna.figures.base import GRAY, Figure, get_color, make_figure
from discerna.figures.traces import make_vertical_line


def plot_null_distribution(
    title: str, permuted_scores: np.ndarray, observed_score: float, x: str, note: str, **layout: Any
) -> Figure:
    """Plot a histogram of `permuted_scores`, with a line at `observed_score`."""
    trace = {"type": "histogram", "x": permuted_scores, "marker": {"color": GRAY}, "name": "permuted"}
    line = make_vertical_line(observed_score, color=get_color(4), dash="solid", width=3)
    scores = np.append(permuted_scores, observed_score)
    margin = 0.1 * np.ptp(scores)
    layout = {"xaxis": {"range": [scores.min() - margin, scores.max() + margin]}} | layout
    return make_figure(title, [trace], x, "Permutations", note, shapes=[line], **layout)
