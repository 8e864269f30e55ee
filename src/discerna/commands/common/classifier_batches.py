"""Leave-one-batch-out validation of a classifier."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from discerna.commands.common.batches import BatchValidation, validate_batches
from discerna.commands.common.incomplete import ProbabilityFunction, classify_held_out
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.model_selection.sampling import count_specimens
from discerna.model_selection.selection import DecisionObjective
from discerna.numerics.decisions import decide_classes

type BatchClassifier = Callable[[Dataset, DecisionObjective], ProbabilityFunction]
"""Fits a training set. The function that it returns gives probabilities under the priors of the objective."""


def validate_classifier_batches(
    data: Dataset, fit_classifier: BatchClassifier, objective: DecisionObjective
) -> BatchValidation | None:
    """Return the balanced accuracy of each batch, or None unless `data` has several.

    A class with fewer than two specimens in the other batches is neither trained on nor scored. Missing
    values are completed as `predict` completes them.
    """

    def predict_batch(train_indices: np.ndarray, test_indices: np.ndarray) -> np.ndarray:
        y_train = data.codes[train_indices]
        class_indices = np.unique(y_train)[count_specimens(data.get_info().take(train_indices)) >= 2]
        if len(class_indices) < 2:
            raise DiscernaError("The other batches hold fewer than two classes.")
        training = data.take(train_indices[np.isin(y_train, class_indices)])
        priors = objective.priors[class_indices] / objective.priors[class_indices].sum()
        costs = None if objective.costs is None else objective.costs[np.ix_(class_indices, class_indices)]
        compute_probabilities = fit_classifier(training, DecisionObjective(priors, costs))
        probabilities, _ = classify_held_out(
            training, data.X[test_indices], compute_probabilities, priors, costs
        )
        y_predicted = class_indices[decide_classes(probabilities, costs)[0]]
        return np.where(np.isin(data.codes[test_indices], class_indices), y_predicted, np.nan)

    def score_samples(indices: np.ndarray, y_predicted: np.ndarray) -> dict[str, float]:
        # Within a class, each batch has equal weight. Pooling the samples instead would credit a model that
        # assigns each batch to its most frequent class.
        assert data.batches is not None
        y_true = data.codes[indices]
        sensitivities = pd.Series(y_predicted == y_true).groupby([y_true, data.batches[indices]]).mean()
        return {"balanced_accuracy": float(sensitivities.groupby(level=0).mean().mean())}

    return validate_batches(data, predict_batch, score_samples)
