"""Evaluating the selected model on held-out samples and on the test set."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from discerna.commands.common.incomplete import (
    ProbabilityFunction,
    classify_held_out,
    cross_validate_completions,
    is_imputation_biased,
)
from discerna.commands.common.labeled import encode_test_labels, find_leaked_samples
from discerna.commands.common.tables import build_verdict_table
from discerna.commands.compare.final_fit import fit_selection
from discerna.commands.compare.partition import Partition
from discerna.commands.compare.performance import Performance, evaluate_probabilities
from discerna.core.dataset import Dataset
from discerna.core.events import collect_notices, notify
from discerna.core.storable import storable
from discerna.model_selection.data_source import InMemorySource
from discerna.model_selection.search.ranking import Ranking
from discerna.model_selection.selection import DecisionObjective
from discerna.models.classifier import ClassifierModel
from discerna.numerics.decisions import decide_classes
from discerna.numerics.probability import reweight_probabilities


@storable("compare.test_evaluation")
@dataclass(frozen=True, kw_only=True, eq=False)
class TestEvaluation:
    """The model's predictions for the test set.

    Attributes
    ----------
    predictions : DataFrame
        The output of `predict`, with the true classes if they are known.
    n_foreign, n_incomplete : int
        Number of samples with each of these statuses.
    performance : Performance or None
        Metrics of the closest class of the samples that belong to a training class and were not trained on.
        None if there are no such samples.
    """

    predictions: pd.DataFrame
    n_foreign: int
    n_incomplete: int
    performance: Performance | None

    def to_dict(self) -> dict[str, Any]:
        """Return the `test` entry of results.json."""
        entry: dict[str, Any] = {
            "samples": len(self.predictions),
            "foreign": self.n_foreign,
            "incomplete": self.n_incomplete,
        }
        if self.performance is not None:
            entry |= asdict(self.performance.estimate)
            entry["confusion"] = self.performance.confusion
        return entry


def evaluate_held_out(ranking: Ranking, partition: Partition, seed: int) -> Performance:
    """Estimate the performance of the whole selection procedure on new samples."""
    objective = ranking.selector.objective

    def fit_classifier(training: Dataset) -> ProbabilityFunction:
        is_draft = partition.holdout_mask is None  # the refits then only measure the effect of completions
        selection = fit_selection(ranking, InMemorySource(training), seed, "Evaluating the choice", is_draft)
        return lambda X: reweight_probabilities(selection.compute_probabilities(X), objective.priors)

    priors, costs = objective.priors, objective.costs
    if partition.holdout_mask is None:
        assert ranking.nested_probabilities is not None
        samples, imputed = ranking.data, reweight_probabilities(ranking.nested_probabilities, priors)
        probabilities, incomplete_mask = cross_validate_completions(
            samples, imputed, fit_classifier, priors, costs, seed
        )
        if (validation := ranking.source_validation) is not None and not is_imputation_biased(
            samples.codes, decide_classes(imputed, costs)[0], decide_classes(probabilities, costs)[0]
        ):
            performance = evaluate_probabilities(
                samples, ranking.selected_probabilities, objective, incomplete_mask=incomplete_mask
            )
            return replace(performance, confusion=validation.confusion, estimate=validation.estimate)
    else:
        data, holdout_mask = partition.training, partition.holdout_mask
        training = data.take(~holdout_mask)
        samples = _take_with_classes(data, holdout_mask, data.classes, data.codes)
        with collect_notices():
            compute_probabilities = fit_classifier(training)
        probabilities, incomplete_mask = classify_held_out(
            training, samples.X, compute_probabilities, priors, costs
        )
    return evaluate_probabilities(
        samples,
        reweight_probabilities(probabilities, 1 / priors),
        objective,
        is_cross_validated=partition.holdout_mask is None,
        incomplete_mask=incomplete_mask,
    )


def evaluate_test_set(
    model: ClassifierModel, training: Dataset, test: Dataset, objective: DecisionObjective
) -> TestEvaluation:
    """Predict every test sample, and score those that can be scored."""
    predictions = build_verdict_table(model, test)
    foreign_mask = (predictions["status"] == "foreign").to_numpy()
    incomplete_mask = (predictions["status"] == "incomplete").to_numpy()
    y_encoded = encode_test_labels(training, test)
    unseen_class_mask = (y_encoded < 0) & (test.codes >= 0)
    if unseen_class_mask.any():
        notify(
            f"{unseen_class_mask.sum()} test samples are of classes that were not trained on. "
            f"{(unseen_class_mask & foreign_mask).sum()} of them were called foreign."
        )
    scored_mask = (y_encoded >= 0) & ~np.isnan(test.X).all(axis=1) & ~find_leaked_samples(training, test)
    performance = None
    if scored_mask.any():
        scored = _take_with_classes(test, scored_mask, training.classes, y_encoded)
        probabilities = predictions.loc[scored_mask, [f"p_{name}" for name in model.classes]].to_numpy()
        probabilities = reweight_probabilities(probabilities, 1 / objective.priors)
        performance = evaluate_probabilities(scored, probabilities, objective)
    return TestEvaluation(
        predictions=predictions,
        n_foreign=int(foreign_mask.sum()),
        n_incomplete=int(incomplete_mask.sum()),
        performance=performance,
    )


def _take_with_classes(
    data: Dataset, mask: np.ndarray, classes: np.ndarray, y_encoded: np.ndarray
) -> Dataset:
    """Return the samples in `mask` encoded by `y_encoded`, keeping all `classes` even if some are absent."""
    return replace(data.take(mask), classes=classes, codes=y_encoded[mask])
