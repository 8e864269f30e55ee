"""Figures of a regression model."""

import numpy as np

from discerna.commands.regress.linear_model import LatentVariables, LinearModel
from discerna.commands.regress.result import CandidateEntry, Predictions, ResponseCurve
from discerna.core.dataset import DatasetInfo
from discerna.figures.base import (
    MAX_LABELED_POINTS,
    TEXT_COLOR,
    Figure,
    make_line_trace,
    plot_bars,
    plot_lines,
    plot_profiles,
    plot_samples,
)
from discerna.figures.components import mark_selected_count
from discerna.figures.traces import make_reference_line, make_vertical_line
from discerna.models.intervals import PredictionIntervals


def plot_predictions(response: str, held_out: Predictions, test: Predictions | None) -> Figure:
    """Plot the predicted against the measured `response`, with the identity line."""
    points = np.column_stack([held_out.y_true, held_out.y_predicted])
    test_points = None if test is None else (np.column_stack([test.y_true, test.y_predicted]), test.data)
    extent = [points.min(), points.max()]
    identity_line = make_reference_line("", extent, extent)
    x_title, y_title = f"Measured: {response}", f"Predicted: {response}"
    return plot_samples(
        "Cross-validated predictions", points, held_out.data, x_title, y_title, [identity_line], test_points
    )


def plot_residuals(
    response: str, held_out: Predictions, test: Predictions | None, intervals: PredictionIntervals
) -> Figure:
    """Plot the residuals against the predicted `response`, with the limits of the prediction intervals."""
    points = np.column_stack([held_out.y_predicted, held_out.residuals])
    test_points = None if test is None else (np.column_stack([test.y_predicted, test.residuals]), test.data)
    positions = np.r_[held_out.y_predicted.min(), intervals.knots, held_out.y_predicted.max()]
    half_widths = intervals.compute_half_widths(positions)
    limit_lines = [
        make_reference_line("", positions.tolist(), (sign * half_widths).tolist(), dash="dot")
        for sign in (-1, 1)
    ]
    return plot_samples(
        "Cross-validated residuals",
        points,
        held_out.data,
        f"Predicted: {response}",
        "Residual (measured − predicted)",
        limit_lines,
        test_points,
        note="Dotted lines: the 95% prediction interval",
    )


def plot_response_curve(response: str, curve: ResponseCurve, data: DatasetInfo) -> Figure:
    """Plot the model's prediction along one feature, over the training samples `data`."""
    feature_name = data.features[curve.feature_index]
    note = "The other variables are at their medians" if len(data.features) > 1 else ""
    points = np.column_stack([curve.training_values, np.asarray(data.target)])
    figure = plot_samples(f"Response curve: {feature_name}", points, data, feature_name, response, note=note)
    figure["data"].append(
        make_line_trace("model", curve.grid, curve.y_predicted, color=TEXT_COLOR, width=2.5)
    )
    return figure


def plot_ranking(candidates: list[CandidateEntry], rmse_of_mean: float) -> Figure:
    """Plot the error of the first of `candidates`, which are sorted by error, for each method."""
    errors: dict[str, float] = {}
    for candidate in candidates:
        errors.setdefault(candidate["title"], candidate["rmse"])
    figure = plot_bars(
        "Best candidate of each method",
        list(errors),
        np.array(list(errors.values())),
        "Cross-validated RMSE",
        note="The dotted line is the RMSE of predicting the mean",
        shapes=[make_vertical_line(rmse_of_mean)],
    )
    figure["data"][0] |= {"texttemplate": "%{x:.3g}", "textposition": "auto"}
    return figure


def plot_component_errors(latent_variables: LatentVariables) -> Figure:
    """Plot the cross-validated error against the number of PLS components."""
    figure = plot_lines(
        "RMSECV by number of components",
        latent_variables.component_counts,
        {"": latent_variables.rmsecv},
        "PLS components",
        "Cross-validated RMSE",
        yaxis={"rangemode": "tozero"},
    )
    return mark_selected_count(figure, latent_variables.n_components)


def plot_feature_values(
    title: str, model: LinearModel, values: np.ndarray, value_title: str, axis_unit: str
) -> Figure:
    """Plot one value for each feature of `model`: as bars for a few named features, and else as a curve."""
    if model.axis is None and len(values) <= MAX_LABELED_POINTS:
        return plot_bars(title, model.feature_names, values, value_title)
    return plot_profiles(title, model.feature_names, model.axis, {"": values}, value_title, axis_unit)
