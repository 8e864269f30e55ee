"""The search of `regress`, and the held-out predictions from which its error is estimated."""

import copy
import math
from dataclasses import dataclass, replace

import numpy as np

from discerna.commands.common.batches import BatchValidation, validate_batches
from discerna.commands.common.options import parse_refit_fold_count
from discerna.commands.regress.completions import compute_completion_shifts, predict_held_out
from discerna.core.base import ProblemSize
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.events import notify
from discerna.core.pipeline import FittedPipeline
from discerna.estimators.ensemble.average import average_pipelines
from discerna.estimators.neighbors.base import DistanceBasedEstimator
from discerna.model_selection.budget import BUDGET, estimate_fit_seconds
from discerna.model_selection.refit import cross_validate, fit_clone
from discerna.model_selection.search.regression import RegressionRanking, run_regression_search
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.splits import Fold, Splits, make_regression_splits
from discerna.numerics.subsampling import subsample_randomly

_MAX_NESTED_SAMPLES = 4000
_SEARCH_SAMPLES = 2000
"""Above the first number of samples, the search runs on a random sample of the second."""
_SUFFICIENT_TEST_SAMPLES = 2000
"""This many held-out samples estimate the RMSE to within a few percent, so further folds can be skipped."""
_MIN_GROUPS_TO_SKIP_FOLDS = 500
_DEFAULT_FOLD_COUNT = 10
_MAX_DISTANCE_COUNT = 5e8
"""Budget of distances between held-out and training samples, for distance-based methods."""


@dataclass(frozen=True, eq=False)
class RegressionValidation:
    """A search, with held-out predictions of its selection. The arrays are parallel to `sample_indices`.

    Attributes
    ----------
    ranking : RegressionRanking
        The search.
    training : Dataset
        The samples to fit the selection on: all, unless that would take too long.
    n_folds, n_evaluated_folds : int
        The number of folds, and how many of them were run.
    sample_indices : ndarray of shape (n_evaluated_samples,)
        The held-out samples among `training`, in ascending order.
    y_predicted : ndarray
        The predictions, which are NaN where no kernel window or rule covers the sample.
    y_baseline : ndarray
        The mean target of each sample's training set.
    """

    ranking: RegressionRanking
    training: Dataset
    n_folds: int
    n_evaluated_folds: int
    sample_indices: np.ndarray
    y_predicted: np.ndarray
    y_baseline: np.ndarray


def search_and_validate(data: Dataset, settings: SearchSettings) -> RegressionValidation:
    """Select a model for `data`, and predict held-out samples in a way that the selection does not bias.

    That is nested cross-validation, unless there are enough specimens to search and to test on separate ones.
    """
    n_groups = int(encode_groups(data.groups, len(data)).max()) + 1
    if len(data) > _MAX_NESTED_SAMPLES and n_groups > _MIN_GROUPS_TO_SKIP_FOLDS:
        return _search_large_data(data, settings, n_groups)
    indices = _draw_search_indices(np.arange(len(data)), settings.seed)
    ranking = run_regression_search(data.take(indices) if len(indices) < len(data) else data, settings)
    splits = ranking.plan.splits
    y_baseline = _compute_training_means(np.asarray(ranking.data.target), splits)
    shifts = compute_completion_shifts(make_selected_pipeline(ranking), ranking.data, splits.fold_indices[0])
    return RegressionValidation(
        ranking, data, splits.n_folds, splits.n_folds, indices, ranking.y_predicted + shifts, y_baseline
    )


def make_selected_pipeline(ranking: RegressionRanking) -> FittedPipeline:
    """Return the unfitted pipeline of the selected candidates."""
    return average_pipelines([candidate.make_pipeline() for candidate in ranking.selected])


def validate_regression_batches(data: Dataset, settings: SearchSettings) -> BatchValidation | None:
    """Repeat the search without each batch in turn, and return the errors of its model on that batch."""
    y = np.asarray(data.target)

    def predict_batch(train_indices: np.ndarray, test_indices: np.ndarray) -> np.ndarray:
        search_data = data.take(_draw_search_indices(train_indices, settings.seed))
        ranking = run_regression_search(search_data, settings, estimates_performance=False)
        train_indices = train_indices[_limit_training_indices(len(train_indices), ranking, settings)]
        training = data.take(train_indices)
        fitted = fit_clone(
            make_selected_pipeline(ranking), training.X, training.target, {"groups": training.groups}
        )
        y_predicted = predict_held_out(fitted, data, train_indices, test_indices)
        # As in the cross-validation, the training mean replaces a prediction that the model cannot make.
        return np.nan_to_num(y_predicted, nan=y[train_indices].mean())

    def score_samples(indices: np.ndarray, y_predicted: np.ndarray) -> dict[str, float]:
        errors = y_predicted - y[indices]
        return {"rmse": math.sqrt(np.mean(errors**2)), "bias": float(errors.mean())}

    return validate_batches(data, predict_batch, score_samples)


def _search_large_data(data: Dataset, settings: SearchSettings, n_groups: int) -> RegressionValidation:
    """Search on a sample, and cross-validate the selection alone: by default in folds outside that sample."""
    is_requested, seed = settings.folds is not None, settings.seed
    n_folds = parse_refit_fold_count(str(settings.folds), n_groups) if is_requested else _DEFAULT_FOLD_COUNT
    fold_indices = make_regression_splits(np.asarray(data.target), data.groups, n_folds, seed).fold_indices[0]
    # The search draws from the last folds, and the first ones are evaluated.
    is_searched = fold_indices >= n_folds // 2
    search_data = data.take(subsample_randomly(np.flatnonzero(is_searched), _SEARCH_SAMPLES, seed))
    ranking = run_regression_search(search_data, replace(settings, folds=None), estimates_performance=False)

    training_indices = _limit_training_indices(len(data), ranking, settings)
    if len(training_indices) < len(data):
        notify(
            f"The model was fitted on {len(training_indices):,} of the samples, as all would take too long."
        )
        data = data.take(training_indices)
    splits, y = Splits(fold_indices[None, training_indices]), np.asarray(data.target)
    folds = splits.list_folds()
    if not is_requested:
        folds = folds[: min(n_folds // 2, math.ceil(_SUFFICIENT_TEST_SAMPLES * n_folds / len(data)))]
    if any(isinstance(candidate.spec.method, DistanceBasedEstimator) for candidate in ranking.selected):
        max_fold_size = max(_SUFFICIENT_TEST_SAMPLES, int(_MAX_DISTANCE_COUNT / len(data))) // len(folds)
        folds = [
            copy.replace(fold, test_indices=subsample_randomly(fold.test_indices, max_fold_size, seed))
            for fold in folds
        ]

    def predict_fold(fitted: FittedPipeline, fold: Fold) -> np.ndarray:
        train_indices = np.flatnonzero(splits.fold_indices[0] != fold.index)
        return predict_held_out(fitted, data, train_indices, fold.test_indices)

    pipeline, metadata = make_selected_pipeline(ranking), {"groups": data.groups}
    predictions = cross_validate(pipeline, data.X, y, splits, predict_fold, folds=folds, metadata=metadata)
    indices, order = np.unique(np.concatenate([fold.test_indices for fold in folds]), return_index=True)
    y_baseline = _compute_training_means(y, splits)[indices]
    return RegressionValidation(
        ranking, data, n_folds, len(folds), indices, np.concatenate(predictions)[order], y_baseline
    )


def _draw_search_indices(indices: np.ndarray, seed: int) -> np.ndarray:
    return (
        subsample_randomly(indices, _SEARCH_SAMPLES, seed) if len(indices) > _MAX_NESTED_SAMPLES else indices
    )


def _limit_training_indices(
    n_samples: int, ranking: RegressionRanking, settings: SearchSettings
) -> np.ndarray:
    """Return the indices of as many samples as the final fit can afford. A named method gets all."""
    size = ProblemSize(n_samples, len(ranking.data.features), 1, n_samples)
    seconds = sum(estimate_fit_seconds(candidate.spec.method, size) for candidate in ranking.selected)
    fraction = 1 if settings.names_methods else BUDGET.final_fit_seconds / seconds
    max_samples = max(int(fraction * n_samples), _MAX_NESTED_SAMPLES)
    return subsample_randomly(np.arange(n_samples), max_samples, settings.seed)


def _compute_training_means(y: np.ndarray, splits: Splits) -> np.ndarray:
    """Compute the mean target outside each sample's fold of the first repeat."""
    fold_indices = splits.fold_indices[0]
    return ((y.sum() - np.bincount(fold_indices, y)) / (len(y) - np.bincount(fold_indices)))[fold_indices]
