"""Data sources: what an analysis needs from its samples, whether they are in memory or read in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from numpy.typing import DTypeLike
lazy from sklearn.base import clone

from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.pipeline import FittedPipeline, apply_steps
from discerna.model_selection.sampling import count_specimens
from discerna.model_selection.splits import Fold, Splits
lazy from discerna.core.base import Classifier, Step
lazy from discerna.model_selection.engine import CrossValidationResult, cross_validate_grids
lazy from discerna.model_selection.held_out import held_out
lazy from discerna.model_selection.job import ParameterGrid
lazy from discerna.model_selection.metrics import MetricAccumulator
lazy from discerna.model_selection.refit import cross_validate
lazy from discerna.numerics.scatter import ClassStats, compute_class_stats


class RequiresInMemoryError(DiscernaError):
    """The request cannot be served from a file that is read in chunks."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """One or more pipelines, with the rule that turns their output into decisions.

    Attributes
    ----------
    pipelines : list of FittedPipeline
        Classifiers, which are cloned and fitted in each fold.
    predict : callable
        `predict(fitted_pipelines, X)` returns probabilities, of shape (n_samples, n_classes), and
        the predicted class indices.
    """

    pipelines: list[FittedPipeline]
    predict: Callable[[list[FittedPipeline], np.ndarray], tuple[np.ndarray, np.ndarray]]

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.pipelines), self.predict)

    def fit(self, X: np.ndarray, y_encoded: np.ndarray) -> Self:
        """Fit the pipelines in place."""
        for pipeline in self.pipelines:
            pipeline.fit(X, y_encoded)
        return self

    def evaluate(self, X: np.ndarray, y_encoded: np.ndarray) -> MetricAccumulator:
        """Return the metrics of the fitted ensemble on labeled samples."""
        return MetricAccumulator.from_predictions(y_encoded, *self.predict(self.pipelines, X))


class DataSource(ABC):
    """The samples of an analysis. Counts, statistics and fits cover the whole source.

    Attributes
    ----------
    data : Dataset
        All samples or, if `is_chunked`, a random sample of them.
    n_samples : int
        The number of samples.
    class_counts, specimen_counts : ndarray of shape (n_classes,)
        The number of samples, and of independent specimens, in each class.
    missing_count, n_incomplete : int
        The number of missing values, and of samples that have any.
    fixed_splits : Splits or None
        The folds of `data`, if the source cannot be cross-validated with any others.
    has_class_scatter : bool
        Whether class statistics have a scatter matrix for each class, and not only the pooled one.
    """

    is_chunked: ClassVar[bool]
    data: Dataset
    n_samples: int
    class_counts: np.ndarray
    specimen_counts: np.ndarray
    missing_count: int
    n_incomplete: int
    fixed_splits: Splits | None = None
    has_class_scatter: bool = True

    @property
    def y(self) -> np.ndarray:
        """What the methods are fitted to, for each sample of `data`."""
        return self.data.codes

    @property
    def name(self) -> str:
        """The name of the source in messages."""
        return self.data.origin.name

    @abstractmethod
    def fit_pipeline(self, pipeline: FittedPipeline) -> FittedPipeline:
        """Return a clone of `pipeline`, fitted on all samples and their class indices."""

    @abstractmethod
    def compute_class_stats(self, fitted_steps: Sequence[Step] = ()) -> ClassStats:
        """Compute the class statistics of all samples after `fitted_steps`. Unlabeled data are one class."""

    @abstractmethod
    def cross_validate_grids(
        self,
        grids: Sequence[ParameterGrid],
        splits: Splits,
        score_dtype: DTypeLike | None = None,
        stage: str = "Validating",
    ) -> list[CrossValidationResult]:
        """Classify each sample of `data` at each grid point, by a fit on all samples outside its fold."""

    @abstractmethod
    def cross_validate_probabilities(self, pipeline: FittedPipeline, splits: Splits) -> np.ndarray:
        """Return the out-of-fold probabilities of `data`, of shape (n_repeats, len(data), n_classes)."""

    @abstractmethod
    def accumulate_metrics(self, ensembles: Sequence[Ensemble], splits: Splits) -> list[MetricAccumulator]:
        """Return the cross-validated metrics of each ensemble over all samples."""

    @abstractmethod
    def get_sample_fitted_steps(self, fitted_steps: Sequence[Step]) -> list[Step]:
        """Return the steps whose parameters were estimated from a random sample instead of all samples."""


class InMemorySource(DataSource):
    """A dataset that is held in memory. Its counts are computed on demand."""

    is_chunked = False

    def __init__(self, data: Dataset) -> None:
        self.data = data
        self.n_samples = len(data)
        self.class_counts = data.class_counts

    @cached_property
    def specimen_counts(self) -> np.ndarray:  # type: ignore[override]
        return count_specimens(self.data)

    @cached_property
    def missing_count(self) -> int:  # type: ignore[override]
        return int(np.isnan(self.data.X).sum())

    @cached_property
    def n_incomplete(self) -> int:  # type: ignore[override]
        return int(np.isnan(self.data.X).any(axis=1).sum())

    def fit_pipeline(self, pipeline: FittedPipeline) -> FittedPipeline:
        fitted = clone(pipeline)
        if isinstance(fitted.method, Classifier):
            fitted.method.set_class_names(self.data.classes)
        return fitted.fit(self.data.X, self.data.codes, self.data.features)

    def compute_class_stats(self, fitted_steps: Sequence[Step] = ()) -> ClassStats:
        X = apply_steps(fitted_steps, self.data.X)
        if not len(self.data.classes):
            return compute_class_stats(X, np.zeros(len(X), dtype=int), n_classes=1, by_class=True)
        return compute_class_stats(X, self.data.codes, len(self.data.classes), by_class=True)

    def cross_validate_grids(
        self,
        grids: Sequence[ParameterGrid],
        splits: Splits,
        score_dtype: DTypeLike | None = None,
        stage: str = "Validating",
    ) -> list[CrossValidationResult]:
        return cross_validate_grids(grids, self.data.X, self.data.codes, splits, score_dtype, stage)

    def cross_validate_probabilities(self, pipeline: FittedPipeline, splits: Splits) -> np.ndarray:
        path = held_out(pipeline, self.data.X, self.data.codes, splits)
        return path.probabilities.reshape(splits.n_repeats, len(self.data), -1)

    def accumulate_metrics(self, ensembles: Sequence[Ensemble], splits: Splits) -> list[MetricAccumulator]:
        X, y_encoded = self.data.X, self.data.codes

        def evaluate(fitted: Ensemble, fold: Fold) -> MetricAccumulator:
            return fitted.evaluate(X[fold.test_indices], y_encoded[fold.test_indices])

        totals = [MetricAccumulator.make_empty(len(self.data.classes)) for _ in ensembles]
        for total, ensemble in zip(totals, ensembles):
            for metrics in cross_validate(ensemble, X, y_encoded, splits, evaluate):
                total.merge(metrics)
        return totals

    def get_sample_fitted_steps(self, fitted_steps: Sequence[Step]) -> list[Step]:
        return []
