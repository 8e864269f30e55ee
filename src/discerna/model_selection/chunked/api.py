"""`fit_file` and `held_out_file`: fitting and cross-validation on a file that is larger than memory."""

from dataclasses import dataclass
from numbers import Integral
from pathlib import Path
from typing import Any, Unpack

import numpy as np
from sklearn.pipeline import Pipeline

from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.options import parse_options
from discerna.core.pipeline import FittedPipeline
from discerna.estimators.discriminant.base import ClassStatsClassifier
from discerna.io.options import ReadKeywords, ReadOptions
from discerna.io.partitions import PartitionedSource
from discerna.model_selection.chunked.fitting import check_steps
from discerna.model_selection.chunked.passes import starts_with_imputer
from discerna.model_selection.chunked.source import ChunkedSource
from discerna.model_selection.data_source import Ensemble, RequiresInMemoryError
from discerna.model_selection.grid_expansion import get_named_steps

_CLASSIFIER_NAMES = "LDA, QDA, RDA, NearestPrototype, CanonicalAnalysis, PLSDA"


@dataclass(frozen=True, eq=False)
class FileValidation:
    """The result of `held_out_file`.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The labels, as strings.
    confusion : ndarray of shape (n_classes, n_classes)
        The cross-validated confusion matrix. Rows are true classes, and columns predicted classes.
    balanced_accuracy, brier : float
        The cross-validated metrics, with equal weight for each class.
    estimator : estimator
        A clone of the estimator, fitted on all samples.
    """

    classes: np.ndarray
    confusion: np.ndarray
    balanced_accuracy: float
    brier: float
    estimator: Any


def fit_file(estimator: Any, source: str | Path, **options: Unpack[ReadKeywords]) -> Any:
    """Fit a clone of an estimator on a file that is read in chunks.

    If a Dask client is active, its workers read the partitions of the file.

    Parameters
    ----------
    estimator : estimator
        LDA, QDA, RDA, NearestPrototype, CanonicalAnalysis, PLSDA, PCA or FactorAnalysis, or a
        scikit-learn pipeline of unsupervised discerna steps that ends in one of them.
    source : str or Path
        A Parquet file, a directory of Parquet files, or delimited text.
    **options : dict
        The reading options of `discerna.read`, such as `label` and `drop`.

    Returns
    -------
    estimator
        The fitted clone.

    Examples
    --------
    >>> from discerna import PCA, fit_file
    >>> fit_file(PCA(2), "example:iris").explained_variance_ratio_.round(3).tolist()
    [0.925, 0.053]
    """
    pipeline = _convert_estimator(estimator)
    return _fit_estimator(estimator, pipeline, _open_source(pipeline, source, options, n_folds=1, seed=0))


def held_out_file(
    estimator: Any, source: str | Path, cv: int = 10, seed: int = 0, **options: Unpack[ReadKeywords]
) -> FileValidation:
    """Cross-validate a classifier on a file that is read in chunks.

    The number of passes over the file does not depend on the number of folds.

    Parameters
    ----------
    estimator : estimator
        LDA, QDA, RDA, NearestPrototype, CanonicalAnalysis or PLSDA, or a scikit-learn pipeline of
        unsupervised discerna steps that ends in one of them.
    source : str or Path
        A Parquet file, a directory of Parquet files, or delimited text.
    cv : int, default=10
        The number of folds, from 2 to 100.
    seed : int, default=0
        The random seed of the folds.
    **options : dict
        The reading options of `discerna.read`. The samples of one `group` share a fold.

    Returns
    -------
    FileValidation
        Its attributes are `classes`, `confusion`, `balanced_accuracy`, `brier`, and the `estimator`
        fitted on all samples.

    Examples
    --------
    >>> from discerna import LDA, held_out_file
    >>> held_out_file(LDA(), "example:iris").balanced_accuracy > 0.95
    True
    """
    if not isinstance(cv, Integral) or cv < 2:
        raise DiscernaError(
            f"cv must be a number of folds, at least 2, for a file that is read in chunks, got {cv!r}."
        )
    if not isinstance(get_named_steps(estimator)[-1][1], ClassStatsClassifier):
        raise DiscernaError(f"The estimator of held_out_file must be one of: {_CLASSIFIER_NAMES}.")
    pipeline = _convert_estimator(estimator)
    chunked_source = _open_source(pipeline, source, options, int(cv), seed)
    fitted = _fit_estimator(estimator, pipeline, chunked_source)
    (metrics,) = chunked_source.accumulate_metrics(
        [Ensemble([pipeline], _predict)], chunked_source.fixed_splits
    )
    classes = chunked_source.data.classes
    return FileValidation(classes, metrics.confusion, metrics.balanced_accuracy, metrics.brier, fitted)


def _convert_estimator(estimator: Any) -> FittedPipeline:
    """Return `estimator` as an unfitted pipeline, after checking that it can be fitted from statistics."""
    *steps, method = (step for _, step in get_named_steps(estimator))
    if not hasattr(method, "fit_stats"):
        raise DiscernaError(
            f"{type(method).__name__} needs all samples in memory. A file can be read in chunks for "
            f"{_CLASSIFIER_NAMES}, PCA and FactorAnalysis."
        )
    method.check_parameters()
    return FittedPipeline(steps, method)


def _open_source(
    pipeline: FittedPipeline, path: str | Path, options: ReadKeywords, n_folds: int, seed: int
) -> ChunkedSource:
    labeled = isinstance(pipeline.method, ClassStatsClassifier)
    class_scatter = labeled and pipeline.method.requires_class_scatter
    try:
        check_steps(pipeline.steps)
        file = PartitionedSource.open(path, parse_options(ReadOptions, options))
        source = ChunkedSource(file, n_folds, seed, labeled, class_scatter, compute_hash=False)
    except RequiresInMemoryError as error:
        raise DiscernaError(t"{Path(path).name} cannot be read in chunks, because {error}.") from None
    if source.missing_count and not starts_with_imputer(pipeline.steps):
        raise DiscernaError(
            f"{source.name} has missing values in {source.n_incomplete:,} samples. To fill them, "
            "start a pipeline with FillGaps()."
        )
    if labeled and source.n_unlabeled:
        notify(f"{source.n_unlabeled:,} samples have no label, and were excluded.")
    return source


def _fit_estimator(estimator: Any, pipeline: FittedPipeline, source: ChunkedSource) -> Any:
    """Fit `pipeline` on all samples, and return it in the form of the user's `estimator`."""
    fitted = source.fit_pipeline(pipeline)
    if isinstance(fitted.method, ClassStatsClassifier):
        fitted.method.classes_ = source.data.classes
    if not isinstance(estimator, Pipeline):
        return fitted.method
    return Pipeline(list(zip(estimator.named_steps, [*fitted.steps, fitted.method])))


def _predict(pipelines: list[FittedPipeline], X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    (pipeline,) = pipelines
    scores = pipeline.compute_scores(X)
    return pipeline.method.convert_to_probabilities(scores), scores.argmax(axis=1)
