"""The figures of `authenticate`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
from scipy.special import bdtrik

from discerna.commands.authenticate.result import (
    AuthenticateResult,
    ClassEvaluation,
    RejectionContributions,
    SampleDistances,
)
from discerna.core.dataset import DatasetInfo
from discerna.figures.base import (
    ANNOTATION_COLOR,
    Figure,
    Trace,
    make_figure,
    make_line_trace,
    make_sample_traces,
    subsample_by_class,
)
from discerna.figures.contributions import plot_contribution_menu
from discerna.figures.limits import get_limit_style, make_limit_line
from discerna.figures.menus import MAX_VIEWS, combine_views
from discerna.figures.traces import make_band_trace, make_marker_trace, make_reference_line

# These limits keep a figure legible and the report small.
_MAX_POINTS_PER_SET = 1500
_MAX_PLOTTED_OUTLIERS = 500
_MAX_LABELED_OUTLIERS = 10
# The range of the number of significance levels in the extremes plot.
_MIN_ALPHA_STEPS, _MAX_ALPHA_STEPS = 20, 200
# The logarithmic axes of the Coomans plot cannot show a distance of zero.
_MIN_DISTANCE_RATIO = 1e-3
_BAND_COLOR = "rgba(122,130,140,0.15)"


@dataclass(frozen=True)
class _AxisScale:
    """A monotonic `transform` of distances, and the format string of the axis title."""

    title_format: str
    transform: Callable[[np.ndarray], np.ndarray]


_AXIS_SCALES = {
    "Log axes": _AxisScale("ln(1 + {})", np.log1p),
    "Square-root axes": _AxisScale("√({})", np.sqrt),
    "Linear axes": _AxisScale("{}", np.asarray),
}


@dataclass(frozen=True)
class _AcceptanceView:
    """The `points`, of shape (n_samples, 2), and the limits of an acceptance plot on one axis scale."""

    points: np.ndarray
    limit_traces: list[Trace]
    x_title: str
    y_title: str


def plot_acceptance(
    evaluation: ClassEvaluation, new_samples: SampleDistances | None, classes: np.ndarray
) -> Figure:
    """Plot the orthogonal against the score distance, with the limits and a menu of axis scales.

    If the model has only one of these distances, the full distance is plotted by sample.
    """
    sample_sets = [evaluation.inliers, evaluation.aliens]
    if new_samples is not None:
        sample_sets.append(new_samples)
    distances = np.hstack([sample_set.distances for sample_set in (*sample_sets, evaluation.outliers)])
    split_indices = np.cumsum([len(sample_set) for sample_set in sample_sets])
    has_both_distances = evaluation.limits.h_dof and evaluation.limits.q_dof
    make_view = _make_plane_view if has_both_distances else _make_sequence_view
    distance_type = "cross-validated" if evaluation.has_held_out_limits else "training"
    views = {}
    for label, scale in _AXIS_SCALES.items():
        view = make_view(evaluation, distances, scale)
        *set_points, outlier_points = np.split(view.points, split_indices)
        traces = list(view.limit_traces)
        for sample_set, points in zip(sample_sets, set_points):
            traces += _make_class_traces(
                points, sample_set.samples, classes, is_new=sample_set is new_samples
            )
        if len(outlier_points):
            traces.append(_make_outlier_trace(outlier_points, evaluation.outliers.samples.ids))
        views[label] = make_figure(
            f"Acceptance plot: {evaluation.name}",
            traces,
            view.x_title,
            view.y_title,
            f"Samples below the limit are accepted. Target samples have {distance_type} distances",
            height=460,
            xaxis={"rangemode": "tozero"},
            yaxis={"rangemode": "tozero"},
        )
    return combine_views(views)


def plot_extremes(evaluation: ClassEvaluation) -> Figure:
    """Plot the observed rejection rate of genuine samples against alpha, in a binomial tolerance band."""
    limits, n_specimens = evaluation.limits, evaluation.n_specimens
    alphas = np.linspace(0, 1, np.clip(n_specimens, _MIN_ALPHA_STEPS, _MAX_ALPHA_STEPS) + 1)[1:-1]
    low, high = np.clip((bdtrik([[0.025], [0.975]], n_specimens, alphas) + 0.5) / n_specimens, 0, 1)
    traces = [
        make_band_trace(
            "95% tolerance", np.r_[0, alphas, 1, alphas[::-1]], np.r_[0, low, 1, high[::-1]], _BAND_COLOR
        ),
        make_reference_line("", [0, 1], [0, 1]),
    ]
    p_values_by_set = {
        "cross-validated": evaluation.held_out_p_values,
        "test": limits.compute_p_values(evaluation.test_genuine.full_distances),
    }
    if not evaluation.has_held_out_limits:
        p_values_by_set["training"] = limits.compute_p_values(evaluation.inliers.full_distances)
    for index, (name, p_values) in enumerate(p_values_by_set.items()):
        if len(p_values):
            rejection_rates = np.searchsorted(np.sort(p_values), alphas) / len(p_values)
            traces.append(make_line_trace(name, alphas, rejection_rates, index))
    return make_figure(
        f"Extremes plot: {evaluation.name}",
        traces,
        "Expected proportion rejected (alpha)",
        "Observed proportion rejected",
        "Within the band, the rejection rate of target samples agrees with alpha",
        height=495,
    )


def plot_figures_of_merit(evaluation: ClassEvaluation, alpha: float) -> Figure:
    """Plot the scores against the number of components, for the selected preprocessing."""
    candidates = [candidate for candidate in evaluation.candidates if candidate.has_selected_preprocessing]
    selected_count = next(candidate.n_components for candidate in candidates if candidate.is_selected)
    counts = [candidate.n_components for candidate in candidates]
    sensitivities = np.array([candidate.sensitivity for candidate in candidates])
    specificities = np.array([candidate.specificity for candidate in candidates])
    fractions = np.array([candidate.accepted_fraction for candidate in candidates])
    curves = {
        "sensitivity": sensitivities,
        "specificity": specificities,
        "efficiency": np.sqrt(sensitivities * specificities),
        "relative adulterant fraction": fractions / fractions.max(),
    }
    traces = [
        make_line_trace(name, counts, values, index, "lines+markers")
        for index, (name, values) in enumerate(curves.items())
        if not np.isnan(values).all()
    ]
    traces += [
        make_reference_line("1 - alpha", [counts[0], counts[-1]], [1 - alpha] * 2),
        make_reference_line("selected", [selected_count] * 2, [0, 1], dash="dot"),
    ]
    return make_figure(
        f"Figures of merit: {evaluation.name}",
        traces,
        "Components",
        "Proportion",
        "The adulterant fraction is the largest that is accepted in a mixture. Lower is better",
        xaxis={"dtick": max(1, len(counts) // 10)},
        yaxis={"range": [0, 1.03]},
    )


def plot_contributions(
    class_name: str, rejections: RejectionContributions, axis_unit: str, is_spectral: bool
) -> Figure:
    """Plot each variable's contribution to the distance of a rejected sample, with a menu of samples."""
    labels = [
        f"{sample_id} ({ratio:.3g} times the limit)"
        for sample_id, ratio in zip(rejections.ids, rejections.distance_ratios)
    ]
    title = f"Contribution plot for {class_name}"
    return plot_contribution_menu(
        title, labels, rejections.percentages, rejections.features, rejections.axis, axis_unit, is_spectral
    )


def plot_coomans(result: AuthenticateResult) -> Figure:
    """Plot the distances from two class models, each divided by its limit, with a menu of pairs."""
    n_models = len(result.coomans_data[0].ratios)
    views = {}
    for pair in list(combinations(range(n_models), 2))[:MAX_VIEWS]:
        first_name, second_name = (result.evaluations[index].name for index in pair)
        set_points = [
            np.maximum(sample_set.ratios[list(pair)].T, _MIN_DISTANCE_RATIO)
            for sample_set in result.coomans_data
        ]
        all_points = np.vstack(set_points)
        # The initial values keep both limits, at a ratio of 1, inside the plot.
        x_min, y_min = all_points.min(axis=0, initial=0.5)
        x_max, y_max = all_points.max(axis=0, initial=2)
        traces = [
            make_reference_line(
                "limits", [1, 1, None, x_min, x_max], [y_min, y_max, None, 1, 1], dash="solid"
            )
        ]
        for sample_set, points in zip(result.coomans_data, set_points):
            traces += _make_class_traces(points, sample_set.samples, result.data.classes, sample_set.is_new)
        views[f"{first_name} and {second_name}"] = make_figure(
            "Coomans plot",
            traces,
            f"Distance / limit, {first_name}",
            f"Distance / limit, {second_name}",
            "Lower left: accepted by both. Upper right: by neither",
            xaxis={"type": "log", "minorloglabels": "complete"},
            yaxis={"type": "log", "minorloglabels": "complete"},
            height=460,
        )
    return combine_views(views)


def _make_plane_view(
    evaluation: ClassEvaluation, distances: np.ndarray, scale: _AxisScale
) -> _AcceptanceView:
    limits = evaluation.limits
    units = np.array([limits.h0, limits.q0])
    traces = [
        make_limit_line("acceptance limit", limits, evaluation.acceptance_limit, units, scale.transform)
    ]
    if np.isfinite(evaluation.outlier_limit):
        traces.append(
            make_limit_line(
                "outlier limit",
                evaluation.outlier_limits,
                evaluation.outlier_limit,
                units,
                scale.transform,
                outer=True,
            )
        )
    return _AcceptanceView(
        points=scale.transform(distances.T / units),
        limit_traces=traces,
        x_title=f"Score distance, {scale.title_format.format('h/h0')}",
        y_title=f"Orthogonal distance, {scale.title_format.format('q/q0')}",
    )


def _make_sequence_view(
    evaluation: ClassEvaluation, distances: np.ndarray, scale: _AxisScale
) -> _AcceptanceView:
    full_distances = evaluation.limits.compute_full_distance(distances)
    n_samples = len(full_distances)
    limit_heights = scale.transform(np.full(2, evaluation.acceptance_limit))
    return _AcceptanceView(
        points=np.column_stack([np.arange(1, n_samples + 1), scale.transform(full_distances)]),
        limit_traces=[
            make_line_trace(
                "acceptance limit", [0, n_samples + 1], limit_heights, **get_limit_style(outer=False)
            )
        ],
        x_title="Sample",
        y_title=f"Distance, {scale.title_format.format('f')}",
    )


def _align_classes(samples: DatasetInfo, classes: np.ndarray) -> DatasetInfo:
    """Encode the labels of `samples` by their index in `classes`, so that each class keeps its color."""
    names = list(dict.fromkeys([*map(str, classes), *map(str, samples.classes)]))
    mapping = [names.index(str(name)) for name in samples.classes]
    return replace(samples, classes=np.array(names), codes=np.array([*mapping, -1])[samples.codes])


def _make_class_traces(
    points: np.ndarray, samples: DatasetInfo, classes: np.ndarray, is_new: bool
) -> list[Trace]:
    plotted_indices = subsample_by_class(samples.codes, _MAX_POINTS_PER_SET)[0]
    return make_sample_traces(points, _align_classes(samples, classes), plotted_indices, is_new)


def _make_outlier_trace(points: np.ndarray, ids: np.ndarray) -> Trace:
    marker = {"symbol": "x", "color": ANNOTATION_COLOR, "size": 9}
    trace = make_marker_trace(
        "removed outliers", points[:_MAX_PLOTTED_OUTLIERS], ids[:_MAX_PLOTTED_OUTLIERS], marker
    )
    mode = "markers+text" if len(points) <= _MAX_LABELED_OUTLIERS else "markers"
    return trace | {"mode": mode, "textposition": "top center", "cliponaxis": False}
