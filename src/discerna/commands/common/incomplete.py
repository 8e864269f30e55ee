"""Validation of a classifier on samples with missing values, which `predict` averages over completions."""

from collections.abc import Callable

import numpy as np

from discerna.core.dataset import Dataset, encode_groups
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.model_selection.metrics import compute_balanced_accuracy, compute_confusion_matrix
from discerna.model_selection.splits import make_splits
from discerna.models.classifier import classify_completions
from discerna.models.completion import N_COMPLETIONS, CompletionModel

type ProbabilityFunction = Callable[[np.ndarray], np.ndarray]

N_REFIT_FOLDS = 5
MIN_AFFECTED_FRACTION = 0.02
"""Fewer samples with missing values cannot change the estimate by enough to justify the refits."""
_COMPLETION_BUDGET = 8000
_MIN_COMPLETIONS = 16
"""Many samples share the budget, since the sampling errors of their completions average out."""


def cross_validate_completions(
    data: Dataset,
    probabilities: np.ndarray,
    fit_classifier: Callable[[Dataset], ProbabilityFunction],
    priors: np.ndarray,
    costs: np.ndarray | None,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Correct cross-validated `probabilities` (..., n_samples, n_classes) for the use of completions.

    Cross-validation imputes one value for each missing one. Here the classifier and the completion model
    are refitted in each fold, and a sample's probabilities are shifted by the difference that completions
    make. Unlike the refits' own probabilities, the shifted ones keep any correction for model selection.

    Returns the probabilities, which are under `priors` throughout, and the mask of `incomplete` samples.
    """
    affected_mask = np.isnan(data.X.sum(axis=1))
    incomplete_mask = np.zeros(len(data), dtype=bool)
    if affected_mask.mean() < MIN_AFFECTED_FRACTION:
        return probabilities, incomplete_mask
    n_folds = min(N_REFIT_FOLDS, int(encode_groups(data.groups, len(data)).max()) + 1)
    fold_indices = make_splits(n_folds, data.codes, data.groups, seed=seed).fold_indices[0]
    n_completions = count_completions(int(affected_mask.sum()))
    shifts = np.zeros(probabilities.shape[-2:])
    for fold in np.unique(fold_indices[affected_mask]):
        training, test_mask = data.take(fold_indices != fold), affected_mask & (fold_indices == fold)
        if len(training.classes) < len(data.classes):
            continue
        try:
            with collect_notices():
                compute_probabilities = fit_classifier(training)
        except DiscernaError:
            continue  # the fold is too small for this classifier, so its samples keep their probabilities
        X = data.X[test_mask]
        averages, incomplete_mask[test_mask] = classify_held_out(
            training, X, compute_probabilities, priors, costs, n_completions
        )
        shifts[test_mask] = averages - compute_probabilities(X)
    shifted = np.maximum(probabilities + shifts, 0)
    return shifted / shifted.sum(axis=-1, keepdims=True), incomplete_mask


def classify_held_out(
    training: Dataset,
    X: np.ndarray,
    compute_probabilities: ProbabilityFunction,
    priors: np.ndarray,
    costs: np.ndarray | None,
    n_completions: int | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities and the `incomplete` mask that a model of `training` would give to `X`."""
    affected_count = int(np.isnan(X.sum(axis=1)).sum())
    if not affected_count:
        return compute_probabilities(X), np.zeros(len(X), dtype=bool)
    completion = CompletionModel.from_dataset(training, training.codes)
    n_completions = n_completions or count_completions(affected_count)
    return classify_completions(X, compute_probabilities, completion, priors, costs, n_completions)


def is_imputation_biased(y_true: np.ndarray, y_imputed: np.ndarray, y_completed: np.ndarray) -> bool:
    """Return whether completions change a sample's balanced accuracy by more than its standard error.

    The sample then describes `predict` better than a whole file does whose missing values were imputed.
    """
    class_counts = np.bincount(y_true)
    imputed, completed = (np.bincount(y_true, y == y_true) / class_counts for y in (y_imputed, y_completed))
    variance = (completed * (1 - completed) / class_counts).sum()
    return bool(abs((completed - imputed).sum()) > np.sqrt(variance))


def count_completions(n_samples: int) -> int:
    """Return the even number of completions with which to validate `n_samples` incomplete samples."""
    return 2 * int(np.clip(_COMPLETION_BUDGET / max(n_samples, 1), _MIN_COMPLETIONS, N_COMPLETIONS) / 2)


def describe_incomplete_samples(
    incomplete_mask: np.ndarray | None, y_true: np.ndarray, y_predicted: np.ndarray
) -> list[str]:
    """Return the sentence on the held-out samples that get no verdict, or none if all get one."""
    if incomplete_mask is None or not incomplete_mask.any():
        return []
    fraction = incomplete_mask.mean()
    sentence = (
        "The headline counts the closest class of every sample. With values missing as here, "
        f"{fraction:.1%} of the samples are incomplete: their class depends on the missing values, so they "
        "get no verdict."
    )
    if fraction < 1:
        n_classes = int(max(y_true.max(), y_predicted.max())) + 1
        confusion = compute_confusion_matrix(
            y_true[~incomplete_mask], y_predicted[~incomplete_mask], n_classes
        )
        sentence += f" The others have a balanced accuracy of {compute_balanced_accuracy(confusion):.1%}."
    return [sentence]
