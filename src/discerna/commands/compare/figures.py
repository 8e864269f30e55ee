"""The figures of `compare` and `fit`."""

from collections.abc import Sequence

import numpy as np

from discerna.commands.common.diagnostics.base import SamplePoints
from discerna.commands.common.prevalence import find_overweighted_class, format_prior_phrase
from discerna.commands.common.roc_figures import plot_binary_curves, plot_class_roc_curves
from discerna.commands.compare.curves import ValidationCurve
from discerna.commands.compare.importance import FeatureImportance
from discerna.commands.compare.performance import Performance
from discerna.commands.compare.projections import Projections
from discerna.commands.compare.search_summary import CandidateSummary
from discerna.commands.compare.study import StudyRecord
from discerna.commands.compare.tables import (
    EFFECT_SIZE_TITLE,
    PERMUTATION_IMPORTANCE_TITLE,
    compute_percent_correct,
)
from discerna.core.dataset import DatasetInfo
from discerna.core.formatting import truncate_text
from discerna.figures.base import (
    GRAY,
    TRAINING_SCORES_NOTE,
    Figure,
    format_subsample_note,
    make_category_axis,
    make_figure,
    make_line_trace,
    plot_bars,
    plot_heatmap,
    plot_lines,
    plot_profiles,
    plot_samples,
)
from discerna.figures.metadata import plot_by_metadata
from discerna.figures.permutations import plot_null_distribution
from discerna.figures.traces import make_vertical_line
from discerna.model_selection.permutation import PermutationTestResult
from discerna.numerics.spectral_detection import has_numbered_names

_PERCENT_AXIS = {"tickformat": ".0%"}
_ACCURACY_AXIS = {"range": [0, 1.02], **_PERCENT_AXIS}
_PARAMETER_TITLES = {"n_neighbors": "neighbours", "n_orthogonal": "orthogonal components"}
_MAX_BARS = 15
_SAMPLES_PER_CALIBRATION_BIN = 25
_MAX_CALIBRATION_BINS = 10
_PROBABILITY_BIN_EDGES = (0.1, 0.3, 0.5, 0.7, 0.9)
_MAX_PRIORS_LENGTH = 50
_CALIBRATION_MARGIN = 0.05
"""The diagonal starts this far below the lowest point."""


def plot_ranking(candidates: Sequence[CandidateSummary], chance_level: float) -> Figure:
    """Plot the highest cross-validated balanced accuracy of each method among `candidates`."""
    accuracies: dict[str, float] = {}
    for candidate in sorted(candidates, key=lambda candidate: -candidate.balanced_accuracy):
        accuracies.setdefault(candidate.title, candidate.balanced_accuracy)
    figure = plot_bars(
        "Best candidate of each method",
        list(accuracies),
        np.array(list(accuracies.values())),
        "Cross-validated balanced accuracy",
        note="The dotted line is the chance level",
        xaxis=_ACCURACY_AXIS,
        shapes=[make_vertical_line(chance_level)],
    )
    figure["data"][0] |= {"texttemplate": "%{x:.1%}", "textposition": "inside"}
    return figure


def plot_confusion_matrix(performance: Performance, title: str) -> Figure:
    """Plot the counts of true against predicted classes."""
    names = performance.samples.classes.tolist()
    return plot_heatmap(title, performance.confusion, names, names, x="Predicted class", y="True class")


def plot_threshold_curves(
    performance: Performance, prevalences: np.ndarray, variance_factor: float, suffix: str = ""
) -> list[Figure]:
    """Plot the ROC curve of each class or, of two classes, the figures of `plot_binary_curves`."""
    samples = performance.samples
    if len(samples.classes) > 2:
        return [plot_class_roc_curves(performance.roc_curves, samples.classes)]
    return plot_binary_curves(performance.probabilities, samples, prevalences, variance_factor, suffix)


def plot_calibration(performance: Performance, priors: np.ndarray, prevalences: np.ndarray) -> Figure:
    """Plot accuracy against the highest probability, with the classes weighted by their `priors`.

    If the priors overstate a class, a second curve gives its frequency at the observed `prevalences`.
    """
    samples, posteriors = performance.samples, performance.compute_posteriors(priors)
    y_true, class_sizes = samples.codes, samples.class_counts[samples.codes]
    confidences = posteriors.max(axis=1)
    n_bins = int(np.clip(len(samples) // _SAMPLES_PER_CALIBRATION_BIN, 2, _MAX_CALIBRATION_BINS))
    bins = np.array_split(np.argsort(confidences, kind="stable"), n_bins)
    correct_mask = posteriors.argmax(axis=1) == y_true
    curves = {
        "most probable class": _average_bins(confidences, correct_mask, priors[y_true] / class_sizes, bins)
    }
    if (index := find_overweighted_class(priors, prevalences)) is not None:
        # High probabilities of a rare class are few, so these bins have equal widths.
        bin_indices = np.digitize(posteriors[:, index], _PROBABILITY_BIN_EDGES)
        bins = [np.flatnonzero(bin_indices == bin_index) for bin_index in np.unique(bin_indices)]
        curves[f"{samples.classes[index]}, at its prevalence of {prevalences[index]:.1%}"] = _average_bins(
            posteriors[:, index], y_true == index, prevalences[y_true] / class_sizes, bins
        )
    diagonal = [max(0.0, min(points.min() for points in curves.values()) - _CALIBRATION_MARGIN), 1]
    traces = [make_line_trace("", diagonal, diagonal, color=GRAY, dash="dot", width=1)]
    traces += [
        make_line_trace(name if len(curves) > 1 else "", x, y, series_index, mode="lines+markers")
        for series_index, (name, (x, y)) in enumerate(curves.items())
    ]
    priors_text = truncate_text(format_prior_phrase(priors, samples.classes), _MAX_PRIORS_LENGTH)
    return make_figure(
        "Calibration plot",
        traces,
        f"Predicted probability, with {priors_text}",
        "Observed frequency",
        "The dotted line is perfect calibration, with the classes weighted by their priors",
        xaxis=_PERCENT_AXIS,
        yaxis=_PERCENT_AXIS,
        legend={"x": 0.01, "y": 1, "bgcolor": "rgba(255,255,255,0.7)"},
    )


def plot_validation_curve(curve: ValidationCurve) -> Figure:
    """Plot the cross-validated and the training error, from the simplest model to the most flexible."""
    errors = {"cross-validated": curve.validation_errors}
    if curve.training_errors is not None:
        errors["training"] = curve.training_errors
    tick_labels = [f"{value:.3g}" if isinstance(value, float) else value for value in curve.values]
    parameter_title = _PARAMETER_TITLES.get(curve.parameter, curve.parameter.removeprefix("n_"))
    return plot_lines(
        f"Validation curve: {curve.method_title}",
        np.arange(len(curve.values)),
        errors,
        f"{parameter_title.replace('_', ' ').capitalize()} (simplest on the left)",
        "Balanced error rate",
        note=f"With {curve.preprocessing}. The dotted line marks the lowest loss",
        xaxis=make_category_axis(tick_labels),
        yaxis={"rangemode": "tozero", "tickformat": ".1~%"},
        shapes=[make_vertical_line(curve.best_index)],
    )


def plot_projections(projections: Projections) -> list[Figure]:
    """Plot the samples on their principal components and, if there are any, on the discriminant axes."""
    ratios, samples = projections.explained_variance_ratios, projections.principal.samples
    second_ratio = ratios[1] if len(ratios) > 1 else 0
    axis_titles = f"PC1 ({ratios[0]:.0%})", f"PC2 ({second_ratio:.0%})"
    note = format_subsample_note(len(samples), projections.n_samples)
    figures = [_plot_points("Principal components", projections.principal, axis_titles, note)]
    figures += plot_by_metadata(projections.principal.values, samples, *axis_titles)
    if projections.discriminant is not None:
        has_two_classes = len(samples.classes) == 2
        axis_titles = ("Discriminant", "PC1") if has_two_classes else ("Discriminant 1", "Discriminant 2")
        note = f"{TRAINING_SCORES_NOTE}. Within {len(ratios)} components"
        figures.append(
            _plot_points("Linear discriminant scores", projections.discriminant, axis_titles, note)
        )
    return figures


def plot_importance(importance: FeatureImportance, data: DatasetInfo, is_spectral: bool) -> list[Figure]:
    """Plot the permutation importance and the effect size: as profiles of spectra, or else as bars."""
    figures = []
    for title, values, value_title in (
        (PERMUTATION_IMPORTANCE_TITLE, importance.brier_increases, "Increase in Brier score"),
        (EFFECT_SIZE_TITLE, importance.eta_squared, "η²"),
    ):
        if is_spectral and (data.axis is not None or has_numbered_names(data.features)):
            axis = np.arange(1, len(values) + 1) if data.axis is None else data.axis
            figures.append(
                plot_profiles(title, data.features, axis, {"": values}, value_title, data.axis_unit)
            )
        else:
            order = np.argsort(-values, kind="stable")
            indices = order[~np.isnan(values[order])][:_MAX_BARS]
            names = [data.features[index] for index in indices]
            figures.append(plot_bars(title, names, values[indices], value_title))
    return figures


def plot_permutation_test(test: PermutationTestResult) -> Figure:
    """Plot the null distribution of the balanced accuracy, and mark the observed value."""
    return plot_null_distribution(
        "Permutation test",
        test.permuted_scores,
        test.observed_score,
        "Highest balanced accuracy with permuted labels",
        f"Observed: {test.observed_score:.1%}, p = {test.p_value:.3g}",
        xaxis=_ACCURACY_AXIS,
    )


def plot_study(records: Sequence[StudyRecord]) -> Figure:
    """Plot the validation accuracy of each method, with a bar for each feature space."""
    methods = list(dict.fromkeys(record.method_title for record in records))
    traces = []
    for space in dict.fromkeys(record.space_title for record in records):
        space_records = [record for record in records if record.space_title == space]
        x = [methods.index(record.method_title) for record in space_records]
        y = [compute_percent_correct(record.validation_confusion) for record in space_records]
        traces.append({"type": "bar", "name": space, "x": x, "y": y})
    return make_figure(
        "Accuracy by feature space",
        traces,
        "",
        "Validation accuracy, %",
        xaxis=make_category_axis(methods),
        yaxis={"range": [0, 101]},
        showlegend=True,
    )


def _average_bins(
    probabilities: np.ndarray, outcomes: np.ndarray, weights: np.ndarray, bins: list[np.ndarray]
) -> np.ndarray:
    """Return the weighted means of `probabilities` and of `outcomes` in each bin, of shape (2, n_bins)."""
    values = np.array([probabilities, outcomes])
    return np.column_stack([np.average(values[:, indices], 1, weights[indices]) for indices in bins])


def _plot_points(title: str, points: SamplePoints, axis_titles: tuple[str, str], note: str) -> Figure:
    return plot_samples(
        title, points.values, points.samples, *axis_titles, new=points.test, note=note, ellipses=True
    )
