"""Repeating the search of `compare` and `fit` without each batch."""

import numpy as np

from discerna.commands.common.batches import BatchValidation
from discerna.commands.common.classifier_batches import validate_classifier_batches
from discerna.commands.common.incomplete import ProbabilityFunction
from discerna.commands.compare.final_fit import fit_selection
from discerna.commands.compare.options import SearchOptions
from discerna.commands.compare.partition import partition_samples
from discerna.core.dataset import Dataset
from discerna.model_selection.data_source import InMemorySource
from discerna.model_selection.search.run import run_search
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.selection import DecisionObjective
from discerna.numerics.probability import reweight_probabilities


def search_without_each_batch(
    data: Dataset, settings: SearchSettings, objective: DecisionObjective
) -> BatchValidation | None:
    """Validate by batch. The model selected on all samples would be optimistic, so each fold searches."""

    def fit_classifier(training: Dataset, fold_objective: DecisionObjective) -> ProbabilityFunction:
        options = SearchOptions(classes=tuple(map(str, training.classes)))  # keeps control classes too
        partition = partition_samples(training, options, None, settings.seed, adds_flags=False)
        ranking = run_search(
            InMemorySource(partition.search), settings, fold_objective, estimates_performance=False
        )
        selection = fit_selection(ranking, InMemorySource(partition.training), settings.seed, "Fitting")

        def compute_probabilities(X: np.ndarray) -> np.ndarray:
            return reweight_probabilities(selection.compute_probabilities(X), fold_objective.priors)

        return compute_probabilities

    return validate_classifier_batches(data, fit_classifier, objective)
