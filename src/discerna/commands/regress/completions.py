"""Validation of a regressor on samples with missing values, which `predict` averages over completions."""

from contextlib import suppress

import numpy as np

from discerna.commands.common.incomplete import MIN_AFFECTED_FRACTION, N_REFIT_FOLDS, count_completions
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.pipeline import FittedPipeline
from discerna.estimators.ensemble.average import predict_targets
from discerna.model_selection.refit import fit_clone
from discerna.models.completion import CompletionModel
from discerna.models.regression import predict_completions


def predict_held_out(
    fitted: FittedPipeline, data: Dataset, train_indices: np.ndarray, test_indices: np.ndarray
) -> np.ndarray:
    """Return what a saved model of the samples at `train_indices` predicts for those at `test_indices`."""
    X = data.X[test_indices]
    affected_count = int(np.isnan(X.sum(axis=1)).sum())
    completion = CompletionModel.from_dataset(data.take(train_indices)) if affected_count else None
    return predict_completions(fitted, completion, X, count_completions(affected_count))[0]


def compute_completion_shifts(
    pipeline: FittedPipeline, data: Dataset, fold_indices: np.ndarray
) -> np.ndarray:
    """Return how much completions change each sample's cross-validated prediction, of shape (n_samples,).

    The search imputes one value for each missing one. Unlike the predictions of these refits, its shifted
    predictions keep the correction for model selection.
    """
    affected_mask, shifts = np.isnan(data.X.sum(axis=1)), np.zeros(len(data))
    if affected_mask.mean() < MIN_AFFECTED_FRACTION:
        return shifts
    fold_indices = fold_indices % N_REFIT_FOLDS
    for fold in np.unique(fold_indices[affected_mask]):
        train_indices = np.flatnonzero(fold_indices != fold)
        test_indices = np.flatnonzero(affected_mask & (fold_indices == fold))
        training = data.take(train_indices)
        # If the training set is too small for the pipeline, the fold keeps its predictions.
        with collect_notices(), suppress(DiscernaError):
            fitted = fit_clone(pipeline, training.X, training.target, {"groups": training.groups})
            y_completed = predict_held_out(fitted, data, train_indices, test_indices)
            shifts[test_indices] = y_completed - predict_targets(fitted, data.X[test_indices])
    return np.nan_to_num(shifts)
