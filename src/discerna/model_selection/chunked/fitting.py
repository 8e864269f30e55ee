"""Fitting pipelines from class statistics instead of samples."""

import gc
import operator
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from sklearn.base import clone

from discerna.core.base import Step
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.feature_names import assign_feature_names
from discerna.core.pipeline import FittedPipeline
from discerna.estimators.decomposition.pca import PCA
from discerna.estimators.discriminant.base import ClassStatsClassifier
from discerna.model_selection.chunked.passes import MAX_SCATTER_ELEMENTS
from discerna.model_selection.data_source import RequiresInMemoryError
from discerna.numerics.scatter import ClassStats
from discerna.preprocessing import Autoscale, Centre, Pareto

_AFFINE_STEPS = (Autoscale, Centre, Pareto, PCA)
"""The steps that can be fitted from class statistics, and map them to the statistics of their output."""

_MIN_COLLECTED_ELEMENTS = 200_000
"""Above this size of scatter matrices, the garbage collector is run before each fold."""


@dataclass(frozen=True, eq=False)
class FoldStats:
    """The class statistics of the samples that each fold holds out, by fold index."""

    test_stats: dict[int, ClassStats]

    def compute_total(self) -> ClassStats:
        """Merge the statistics of all folds."""
        return reduce(operator.add, self.test_stats.values())

    def compute_training(self, fold: int) -> ClassStats:
        """Merge the statistics of all other folds. Subtraction from the total could lose precision."""
        if self.test_stats[fold].scatter.size > _MIN_COLLECTED_ELEMENTS:
            # The matrices of earlier folds are held by reference cycles, too few to trigger a collection.
            gc.collect()
        return reduce(operator.add, (stats for index, stats in self.test_stats.items() if index != fold))


def split_steps(steps: Sequence[Any]) -> tuple[list[Step], list[Step]]:
    """Split steps into those that are fitted on a random sample, and the affine steps that follow them.

    The affine steps are fitted in each fold, from its statistics.
    """
    n_leading = len(steps)
    while n_leading and isinstance(steps[n_leading - 1], _AFFINE_STEPS):
        n_leading -= 1
    return list(steps[:n_leading]), list(steps[n_leading:])


def check_steps(steps: Sequence[Any]) -> None:
    """Raise RequiresInMemoryError unless all steps are discerna's and ignore the labels."""
    for step in steps:
        if not isinstance(step, Step) or step.requires_y:
            raise RequiresInMemoryError(f"{type(step).__name__} needs all samples in memory")


def fit_from_stats(steps: Sequence[Any], method: Any, stats: ClassStats, data: Dataset) -> FittedPipeline:
    """Fit clones of the affine `steps` and of `method` from `stats`, on class indices.

    `data` supplies the names of the features and classes for messages.
    """
    fitted_steps = []
    for step in steps:
        fitted = clone(step).fit_stats(stats)
        if isinstance(fitted, PCA):
            stats = stats.project(fitted.mean_, (fitted.components_ / fitted.scale_).T)
        else:
            stats = stats.rescale(fitted.mean_, fitted.factor_)
        fitted_steps.append(fitted)
    method = clone(method)
    keeps_features = stats.means.shape[1] == len(data.features) and not any(isinstance(s, PCA) for s in steps)
    with assign_feature_names(method, data.features if keeps_features else ()):
        if isinstance(method, ClassStatsClassifier):
            _fit_classifier(method, stats, data.classes)
        else:
            method.fit_stats(stats)
    return FittedPipeline(fitted_steps, method)


def _fit_classifier(classifier: ClassStatsClassifier, stats: ClassStats, classes: np.ndarray) -> None:
    if not classifier.requires_class_scatter:
        stats = stats.pool_classes()
    elif len(stats.scatter) == 1:
        raise DiscernaError(
            f"{classifier.metadata.title} needs a covariance for each class in each fold, which here would "
            f"exceed {MAX_SCATTER_ELEMENTS:,} values. Use fewer folds, or LDA."
        )
    classifier.fit_stats(stats, classes)
    classifier.classes_ = np.arange(len(classes))
