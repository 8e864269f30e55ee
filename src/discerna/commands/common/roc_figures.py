"""ROC and precision-recall curves."""

from collections.abc import Sequence

import numpy as np

from discerna.core.dataset import DatasetInfo
from discerna.figures.base import Figure, Trace, make_figure, make_line_trace
from discerna.figures.traces import make_reference_line
from discerna.model_selection.metrics import (
    ROCCurve,
    compute_precision_recall_curve,
    compute_roc_area_interval,
    compute_roc_curve,
)
from discerna.model_selection.sampling import count_specimens

_MAX_UNBALANCED_PREVALENCE = 1 / 3
"""Two classes are unbalanced if the smaller is at most half as frequent as the larger."""
_MAX_CURVES = 12
_MAX_CURVE_POINTS = 500
_PROPORTION_AXIS = {"tickformat": ".0%", "range": [-0.02, 1.02]}


def plot_class_roc_curves(curves: Sequence[ROCCurve], classes: np.ndarray) -> Figure:
    """Plot each class against the rest or, of many classes, those with the smallest areas."""
    indices = np.argsort([curve.area for curve in curves], kind="stable")[:_MAX_CURVES]
    traces = [
        _make_curve_trace(f"{classes[index]} ({area:.3f})", x, y, index=index)
        for index, (x, y, area) in enumerate(curves)
        if index in indices
    ]
    note = "One class against the rest, with its AUC"
    if len(indices) < len(curves):
        note += f". The {len(indices)} lowest of {len(curves)}"
    return _plot_roc_traces("ROC curves", traces, note)


def plot_binary_curves(
    probabilities: np.ndarray,
    samples: DatasetInfo,
    prevalences: np.ndarray,
    variance_factor: float,
    suffix: str = "",
) -> list[Figure]:
    """Plot the ROC curve of two classes and, if they are unbalanced, the precision-recall curve.

    `probabilities` has shape (n_samples, 2). The positive class is the rarer one by `prevalences`, or the
    second. The AUC interval divides the specimen counts by `variance_factor`. `suffix` ends the titles.
    """
    index = int(prevalences[1] <= prevalences[0])
    curve = compute_roc_curve(probabilities[:, index], samples.codes == index)
    return plot_two_class_curves(curve, index, samples, prevalences[index], variance_factor, suffix)


def plot_two_class_curves(
    curve: ROCCurve, index: int, samples: DatasetInfo, prevalence: float, variance_factor: float, suffix: str
) -> list[Figure]:
    """Return the figures of `plot_binary_curves` for the `curve` of the positive class `index`."""
    sizes = count_specimens(samples) / variance_factor
    low, high = compute_roc_area_interval(curve, sizes[index], sizes[1 - index])
    positive_class = f"Positive class: {samples.classes[index]}"
    note = f"AUC {curve.area:.3f} (95% interval {low:.3f} to {high:.3f}). {positive_class}"
    figures = [_plot_roc_traces(f"ROC curve{suffix}", [_make_curve_trace("", *curve[:2])], note)]
    if prevalence <= _MAX_UNBALANCED_PREVALENCE:
        recalls, precisions, average_precision = compute_precision_recall_curve(*curve[:2], prevalence)
        traces = [
            make_reference_line("", [0, 1], [prevalence] * 2, dash="dot"),
            _make_curve_trace("", recalls, precisions, shape="vh"),
        ]
        note = (
            f"Average precision {average_precision:.3f}. {positive_class}. "
            f"The dotted line is its prevalence, {prevalence:.1%}"
        )
        title, axis_titles = f"Precision-recall curve{suffix}", ("Recall (sensitivity)", "Precision")
        figures.append(
            make_figure(title, traces, *axis_titles, note, xaxis=_PROPORTION_AXIS, yaxis=_PROPORTION_AXIS)
        )
    return figures


def _make_curve_trace(name: str, x: np.ndarray, y: np.ndarray, *, index: int = 0, **style: str) -> Trace:
    # The spacing follows the arc length, so a steep start keeps its points.
    lengths = np.r_[0, np.cumsum(np.hypot(np.diff(x), np.diff(y)))]
    indices = np.arange(len(x))
    if len(x) > _MAX_CURVE_POINTS:
        indices = np.unique(np.searchsorted(lengths, np.linspace(0, lengths[-1], _MAX_CURVE_POINTS)))
    return make_line_trace(name, x[indices], y[indices], index, "lines", **style)


def _plot_roc_traces(title: str, traces: list[Trace], note: str) -> Figure:
    traces = [make_reference_line("", [0, 1], [0, 1], dash="dot"), *traces]
    return make_figure(
        title, traces, "1 − specificity", "Sensitivity", note, xaxis=_PROPORTION_AXIS, yaxis=_PROPORTION_AXIS
    )
