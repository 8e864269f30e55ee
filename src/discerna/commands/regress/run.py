"""`discerna regress`: search for the model that best predicts a numeric response."""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import numpy as np
import pandas as pd

from discerna.commands.common.confounders import find_confounders
from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics
from discerna.commands.common.diagnostics.registry import compute_diagnostics
from discerna.commands.common.labeled import find_leaked_samples
from discerna.commands.common.options import parse_assignments, parse_fold_count, split_words
from discerna.commands.common.sample_map import build_sample_map
from discerna.commands.common.unlabeled import prepend_imputer, resolve_steps
from discerna.commands.context import Context
from discerna.commands.recipe import Recipe
from discerna.commands.regress.cross_validation import (
    RegressionValidation,
    make_selected_pipeline,
    search_and_validate,
    validate_regression_batches,
)
from discerna.commands.regress.linear_model import describe_linear_candidates
from discerna.commands.regress.metrics import ErrorMetrics, compute_error_metrics
from discerna.commands.regress.options import RegressOptions
from discerna.commands.regress.result import (
    BandwidthSearch,
    CandidateEntry,
    ModelSettings,
    NewPredictions,
    Predictions,
    RegressionSearch,
    RegressResult,
    ResponseCurve,
)
from discerna.commands.regress.sample_selection import assign_groups, split_by_known_response
from discerna.core.base import Regressor
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.events import notify, report_progress
from discerna.core.formatting import format_count
from discerna.core.pipeline import FittedPipeline, get_output_axis
from discerna.estimators.ensemble.average import get_members, predict_targets
from discerna.estimators.neighbors.nadaraya_watson import NadarayaWatson
from discerna.io.read import read_dataset
from discerna.model_selection.refit import fit_clone
from discerna.model_selection.search.ranking import Candidate
from discerna.model_selection.search.regression import RegressionRanking, RegressionSource
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.splits import LEAVE_ONE_OUT, make_regression_splits
from discerna.models.base import fit_input_fields
from discerna.models.intervals import PredictionIntervals
from discerna.models.regression import RegressionModel, predict_completions
from discerna.models.typicality import TypicalityModel
from discerna.numerics.spectral_detection import is_spectral_data
from discerna.numerics.subsampling import subsample_evenly, subsample_randomly

_MAX_CALIBRATION_SAMPLES = 4000
"""The training error is computed on at most this many samples."""
_MAX_RESPONSE_CURVES = 4
_MAX_RANKING_SAMPLES = 1000
_GRID_POINTS = 50
_UNIVARIATE_GRID_POINTS = 200
"""With one feature the curve is the whole model, so it is drawn in more detail."""


def read_regression_data(recipe: Recipe) -> Dataset:
    """Read the recipe's data. If only the option `label` is given, it names the response."""
    assert recipe.data is not None
    read_options = recipe.read
    if read_options.response is None and read_options.label is not None:
        read_options = replace(read_options, response=read_options.label, label=None)
    return read_dataset(recipe.data, read_options)


def run_regress(data: Dataset, options: RegressOptions, context: Context) -> RegressResult:
    """Search for a model, estimate its error, fit it, and predict the test and unlabeled samples."""
    settings = replace(_make_settings(options, context.seed), shareable=context.shareable)
    data, unlabeled = split_by_known_response(data)
    steps = prepend_imputer(resolve_steps(options.preprocess, data), data, require_complete=True)
    data = assign_groups(data, steps)
    validation = search_and_validate(data, settings)
    ranking, training = validation.ranking, validation.training
    held_out = _complete_predictions(validation)
    estimate = compute_error_metrics(
        held_out.y_true, held_out.y_predicted, validation.y_baseline, held_out.data.groups
    )

    report_progress("Fitting")
    pipeline = fit_clone(
        make_selected_pipeline(ranking), training.X, training.target, {"groups": training.groups}
    )
    members = get_members(pipeline)
    search = _summarize_search(ranking, members)
    intervals = _fit_intervals(held_out, np.isnan(training.X).any(axis=1)[validation.sample_indices])
    model = _build_model(pipeline, training, search.member_descriptions, held_out, intervals, options.alpha)
    fitted_samples = training.take(subsample_randomly(validation.sample_indices, _MAX_CALIBRATION_SAMPLES))
    y_fitted, missing_errors = predict_completions(pipeline, model.completion, fitted_samples.X)
    y_mean = float(np.asarray(training.target).mean())
    test_predictions = _predict_samples(model, context.test)
    test_metrics, test_coverage = _evaluate_test_set(test_predictions, context.test, training)
    linear_model, latent_variables = describe_linear_candidates(
        ranking, pipeline, training, context.test, context.seed
    )
    best, *others = map(_get_settings, ranking.selected, members)
    return RegressResult(
        data=data.get_info(),
        model=model,
        estimate=estimate,
        calibration=compute_error_metrics(
            np.asarray(fitted_samples.target),
            np.nan_to_num(y_fitted, nan=y_mean),
            y_mean,
            fitted_samples.groups,
        ),
        best={**best, "averaged_with": others},
        test=test_metrics,
        test_coverage=test_coverage,
        search=search,
        linear_model=linear_model,
        latent_variables=latent_variables,
        cross_validated=held_out,
        confounders=find_confounders(data, is_regression=True),
        batch_validation=validate_regression_batches(data, settings),
        n_folds=validation.n_folds,
        incomplete_fraction=float(np.mean(missing_errors > model.max_missing_error)),
        n_evaluated_folds=validation.n_evaluated_folds,
        test_predictions=test_predictions,
        unlabeled_predictions=_predict_samples(model, unlabeled),
        response_curves=_compute_response_curves(pipeline, data.X, fitted_samples.X, y_fitted),
        bandwidth_search=_get_bandwidth_search(pipeline.method),
        diagnostics=_diagnose_member(members[0], validation, context),
    )


def _make_settings(options: RegressOptions, seed: int) -> SearchSettings:
    return SearchSettings(
        methods=[name.lower() for name in split_words(options.method)],
        fixed_parameters=parse_assignments(options.set),
        preprocess=options.preprocess,
        folds=None if options.folds is None else parse_fold_count(options.folds) or LEAVE_ONE_OUT,
        average=options.average,
        seed=seed,
    )


def _complete_predictions(validation: RegressionValidation) -> Predictions:
    """Return the held-out predictions, with the training mean where the model gives none."""
    unpredicted_mask = np.isnan(validation.y_predicted)
    if n_unpredicted := int(unpredicted_mask.sum()):
        notify(
            f"No kernel window or rule covers {format_count(n_unpredicted, 'validation sample')}. "
            "The error uses the training mean as the prediction there."
        )
    return Predictions(
        validation.training.get_info().take(validation.sample_indices),
        np.where(unpredicted_mask, validation.y_baseline, validation.y_predicted),
    )


def _summarize_search(ranking: RegressionRanking, members: list[FittedPipeline]) -> RegressionSearch:
    errors = np.sqrt(ranking.losses) * np.asarray(ranking.data.target).std()
    entries = [
        CandidateEntry(
            method=candidate.spec.name,
            parameters=candidate.parameters,
            preprocessing=candidate.preprocessing,
            title=candidate.spec.title,
            parameter_text=candidate.parameter_text,
            rmse=float(errors[index]),
            selected=index in ranking.selected_indices,
        )
        for index, candidate in enumerate(ranking.candidates)
    ]
    return RegressionSearch(
        candidates=sorted(entries, key=itemgetter("rmse")),
        skipped=ranking.skipped,
        member_descriptions=[
            replace(candidate, overrides=_get_chosen_parameters(member.method)).describe()
            for candidate, member in zip(ranking.selected, members)
        ],
        n_samples=len(ranking.data),
        is_nested=ranking.plan.estimates_performance,
        holds_out_pairs=ranking.plan.holds_out_pairs,
    )


def _get_chosen_parameters(estimator: Regressor) -> dict[str, Any]:
    """Return the parameter values that `fit` chose or capped."""
    names = (name for name in ("bandwidth", "n_components") if hasattr(estimator, f"{name}_"))
    return {name: getattr(estimator, f"{name}_") for name in names}


def _get_settings(candidate: Candidate, member: FittedPipeline) -> ModelSettings:
    estimator = member.method
    parameters = {
        parameter.name: getattr(estimator, parameter.name) for parameter in estimator.metadata.parameters
    }
    return ModelSettings(
        method=candidate.spec.name,
        parameters=parameters | _get_chosen_parameters(estimator),
        preprocessing=candidate.preprocessing,
    )


def _fit_intervals(held_out: Predictions, incomplete_mask: np.ndarray) -> PredictionIntervals:
    """Fit the intervals to the complete samples if they are the majority. Missing values widen them later."""
    mask = ~incomplete_mask | (incomplete_mask.mean() >= 0.5)
    n_groups = len(np.unique(encode_groups(held_out.data.groups, len(held_out.data))[mask]))
    return PredictionIntervals.from_residuals(
        held_out.y_predicted[mask], held_out.residuals[mask], max(n_groups, 2)
    )


def _build_model(
    pipeline: FittedPipeline,
    data: Dataset,
    descriptions: list[str],
    held_out: Predictions,
    intervals: PredictionIntervals,
    alpha: float,
) -> RegressionModel:
    prefix = f"the average of {len(descriptions)} models: " if len(descriptions) > 1 else ""
    response_names = (column.name for column in data.origin.columns if column.role == "target")
    y = np.asarray(data.target)
    return RegressionModel(
        description=prefix + "; ".join(descriptions),
        sample_map=build_sample_map(data),
        pipeline=pipeline,
        response=next(response_names, "the response"),
        typicality=TypicalityModel.from_dataset(RegressionSource(data).data),
        alpha=alpha,
        max_missing_error=float(np.sqrt(np.mean(held_out.residuals**2))),
        intervals=intervals,
        response_range=(float(y.min()), float(y.max())),
        **fit_input_fields(data),
    )


def _diagnose_member(
    member: FittedPipeline, validation: RegressionValidation, context: Context
) -> Diagnostics | None:
    if member.method.metadata.diagnostics is None:
        return None
    data = validation.training
    return compute_diagnostics(
        BestPipeline(
            pipeline=member,
            data=data,
            X_transformed=member.transform(data.X),
            feature_names=member.get_output_names(data.features),
            axis=get_output_axis(member.steps, data.axis),
            splits=make_regression_splits(
                np.asarray(data.target), data.groups, validation.n_folds, context.seed
            ),
            test=context.test,
            seed=context.seed,
        )
    )


def _get_bandwidth_search(estimator: Regressor) -> BandwidthSearch | None:
    if not isinstance(estimator, NadarayaWatson) or estimator.curve_ is None:
        return None
    curve = estimator.curve_
    return BandwidthSearch(curve["bandwidth"], np.sqrt(curve["error"]), estimator.bandwidth_)


def _predict_samples(model: RegressionModel, samples: Dataset | None) -> NewPredictions | None:
    if samples is None:
        return None
    columns = model.predict_samples(samples)
    return NewPredictions(
        samples.get_info(), columns["prediction"], columns["status"], columns["lower"], columns["upper"]
    )


def _evaluate_test_set(
    predictions: NewPredictions | None, test: Dataset | None, training: Dataset
) -> tuple[ErrorMetrics | None, float | None]:
    """Return the errors and the coverage of the intervals, without the test samples that were trained on."""
    if predictions is None or test is None or test.target is None:
        return None, None
    mask = np.isfinite(predictions.residuals) & ~find_leaked_samples(training, test)
    if not mask.any():
        return None, None
    y_true, training_mean = predictions.y_true, float(np.asarray(training.target).mean())
    groups = predictions.data.take(mask).groups
    metrics = compute_error_metrics(y_true[mask], predictions.y_predicted[mask], training_mean, groups)
    return metrics, float(np.mean(((predictions.lower <= y_true) & (y_true <= predictions.upper))[mask]))


def _compute_response_curves(
    pipeline: FittedPipeline, X: np.ndarray, X_fitted: np.ndarray, y_fitted: np.ndarray
) -> list[ResponseCurve]:
    """Evaluate the model along the features of `X` that are most associated with its predictions."""
    if is_spectral_data(X):
        return []
    subsample = pd.DataFrame(subsample_evenly(X_fitted, _MAX_RANKING_SAMPLES))
    y_predicted = subsample_evenly(np.nan_to_num(y_fitted), _MAX_RANKING_SAMPLES)
    medians = subsample.median().to_numpy()
    n_grid_points = _UNIVARIATE_GRID_POINTS if X.shape[1] == 1 else _GRID_POINTS
    curves = []
    for feature_index in _rank_features(subsample, y_predicted)[:_MAX_RESPONSE_CURVES]:
        values = X[:, feature_index].copy()  # A view would keep all of X alive in the result.
        grid = np.linspace(np.nanmin(values), np.nanmax(values), n_grid_points)
        X_grid = np.tile(medians, (n_grid_points, 1))
        X_grid[:, feature_index] = grid
        curves.append(ResponseCurve(int(feature_index), grid, predict_targets(pipeline, X_grid), values))
    return curves


def _rank_features(X: pd.DataFrame, y: np.ndarray) -> np.ndarray:
    """Return the indices of the non-constant columns of `X`, by decreasing rank association with `y`.

    The association adds the absolute covariances of the ranks of `y` with a feature's centered ranks,
    which detects monotonic effects, and with their absolute values, which detects U-shaped effects.
    """
    y_ranks = pd.Series(y).rank().to_numpy()
    y_ranks = y_ranks - y_ranks.mean()
    X_ranks = np.nan_to_num(X.rank(pct=True).to_numpy() - 0.5)
    associations = np.abs(y_ranks @ X_ranks) + np.abs(y_ranks @ np.abs(X_ranks))
    varying_indices = np.flatnonzero(X.max() > X.min())
    return varying_indices[np.argsort(-associations[varying_indices], kind="stable")]
