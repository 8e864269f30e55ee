"""Stepwise variable selection, and the cross-validated accuracy against the number of variables."""

from dataclasses import dataclass
from typing import TypedDict

import numpy as np

from discerna.commands.common.decision_plane import sample_classes_evenly
from discerna.commands.discriminant.classifier import GaussianClassifier, make_repeated_splits, make_selector
from discerna.commands.discriminant.options import DiscriminantOptions
from discerna.core.dataset import Dataset
from discerna.core.storable import storable
from discerna.estimators.discriminant.lda import LDA
from discerna.estimators.discriminant.quadratic import QDA
from discerna.model_selection.engine import cross_validate_grids
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.metrics import (
    compute_accuracy_interval,
    compute_balanced_accuracy,
    compute_confusion_matrix,
)
from discerna.model_selection.sampling import count_specimens
from discerna.numerics.folds import Folds
from discerna.preprocessing import FillGaps

ACCURACY_TOLERANCE = 0.005
"""A loss of balanced accuracy that does not justify another variable."""

_MAX_VARIABLES = 50
_SUBSET_SIZES = (*range(1, 16), 17, 20, 25, 30, 40, _MAX_VARIABLES)
# The curve is computed on at most this many samples, to bound the time.
_MAX_SAMPLES = 100_000
# The best of many subset sizes is compared with chance, so it needs more than the usual two standard errors.
_MIN_STANDARD_ERRORS = 3.0


class SelectionStep(TypedDict):
    """The entry or removal of a variable, with the size and Wilks' lambda of the subset after it."""

    feature_index: int
    is_entry: bool
    n_selected: int
    wilks_lambda: float
    f_statistic: float
    p_value: float


@storable("discriminant.subset")
@dataclass(frozen=True)
class SubsetScore:
    """The `features` selected on all samples, and the accuracy of selecting as many in each fold."""

    features: list[str]
    balanced_accuracy: float
    interval: tuple[float, float]


@storable("discriminant.selection")
@dataclass(frozen=True, kw_only=True, eq=False)
class StepwiseSelection:
    """The course of the stepwise selection, and the subsets that it suggests.

    Attributes
    ----------
    steps : list[SelectionStep]
        The steps on all samples.
    n_significant_steps : int
        The number of steps before the first entry that fails its F test.
    significant_features : list[str] or None
        The subset after the significant steps, or None if the steps ended before it was reached.
    subsets : list[SubsetScore]
        The subsets that could be cross-validated, by increasing size.
    suggested : SubsetScore or None
        The smallest of `subsets` within one standard error of the best. None if that is at chance.
    """

    steps: list[SelectionStep]
    n_significant_steps: int
    significant_features: list[str] | None
    subsets: list[SubsetScore]
    suggested: SubsetScore | None


def run_stepwise_selection(
    data: Dataset,
    training_set: Folds,
    classifier: GaussianClassifier,
    options: DiscriminantOptions,
    seed: int,
) -> StepwiseSelection:
    """Select variables on all samples, and cross-validate the same procedure for each subset size.

    `training_set` holds the imputed samples of `data`, and caches the search that all sizes share.
    """

    def get_names(feature_indices: tuple[int, ...]) -> list[str]:
        return [data.features[index] for index in feature_indices]

    selector = make_selector(options, _MAX_VARIABLES)
    is_exhausted = len(selector.select_features(training_set)[0]) < _MAX_VARIABLES
    subsets = _select_subsets(data, training_set, options)
    events = selector.get_search(training_set).histories[0]
    n_significant_steps = next(
        (index for index, event in enumerate(events) if event.entered and event.p_value > options.enter),
        len(events),
    )
    significant_features = None
    if is_exhausted or n_significant_steps < len(events):
        significant_features = (
            get_names(events[n_significant_steps - 1].selected) if n_significant_steps else []
        )

    if len(data) > _MAX_SAMPLES:
        data = data.take(sample_classes_evenly(data, _MAX_SAMPLES, seed))
    specimen_counts = count_specimens(data)
    scores = [
        SubsetScore(get_names(subsets[size]), accuracy, compute_accuracy_interval(accuracy, specimen_counts))
        for size, accuracy in _cross_validate_sizes(data, classifier, list(subsets), options, seed).items()
    ]
    return StepwiseSelection(
        steps=[
            {
                "feature_index": event.feature_index,
                "is_entry": event.entered,
                "n_selected": len(event.selected),
                "wilks_lambda": event.wilks_lambda,
                "f_statistic": event.f_statistic,
                "p_value": event.p_value,
            }
            for event in events
        ],
        n_significant_steps=n_significant_steps,
        significant_features=significant_features,
        subsets=scores,
        suggested=_suggest_subset(scores, specimen_counts),
    )


def _select_subsets(
    data: Dataset, training_set: Folds, options: DiscriminantOptions
) -> dict[int, tuple[int, ...]]:
    """Return the selected feature indices for each subset size that the data support, by increasing size."""
    within_dof = int(count_specimens(data).sum()) - len(data.classes)
    max_size = min(len(data.features), max(within_dof // 2, 1))
    sizes = {size for size in _SUBSET_SIZES if size <= max_size}
    if options.n_selected:
        sizes.add(options.n_selected)
    subsets = {size: make_selector(options, size).select_features(training_set)[0] for size in sorted(sizes)}
    return {size: subset for size, subset in subsets.items() if len(subset) == size}


def _cross_validate_sizes(
    data: Dataset, classifier: GaussianClassifier, sizes: list[int], options: DiscriminantOptions, seed: int
) -> dict[int, float]:
    """Return the balanced accuracy of each subset size that can be fitted in all folds."""
    # LDA stands in for the canonical methods: it equals them on all functions, and has exact shortcuts.
    method_class = QDA if isinstance(classifier, QDA) else LDA
    method = method_class(classifier.priors, classifier.shrinkage)
    imputer = FillGaps()
    grids = [ParameterGrid((imputer, make_selector(options, size)), method, [{}]) for size in sizes]
    splits = make_repeated_splits(data, options, seed)
    results = cross_validate_grids(grids, data.X, data.codes, splits, stage="Selecting variables")
    y_true = np.tile(data.codes, splits.n_repeats)
    return {
        size: compute_balanced_accuracy(
            compute_confusion_matrix(y_true, result.predictions.ravel(), len(data.classes))
        )
        for size, result in zip(sizes, results)
        if not result.failures
    }


def _suggest_subset(subsets: list[SubsetScore], specimen_counts: np.ndarray) -> SubsetScore | None:
    """Apply the one-standard-error rule, unless the best subset is not clearly better than chance."""
    n_classes = len(specimen_counts)

    def compute_standard_error(accuracy: float) -> float:
        return np.sqrt(accuracy * (1 - accuracy) * (1 / specimen_counts).sum()) / n_classes

    best_accuracy = max((subset.balanced_accuracy for subset in subsets), default=0)
    chance = 1 / n_classes
    if best_accuracy < min(chance + _MIN_STANDARD_ERRORS * compute_standard_error(chance), 1):
        return None
    min_accuracy = best_accuracy - max(compute_standard_error(best_accuracy), ACCURACY_TOLERANCE)
    return next(subset for subset in subsets if subset.balanced_accuracy >= min_accuracy)
