"""Cross-validation by refitting: the general path, which accepts any scikit-learn estimator.

Sample metadata is a mapping from names, such as `groups` or `sample_weight`, to arrays with one
value for each sample. It is restricted to the training samples of a fold, and each `fit` method
receives the entries that it names as parameters.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import get_routing_for_object

from discerna.core.events import collect_notices, report_progress
from discerna.core.pipeline import FittedPipeline, select_metadata
from discerna.model_selection.splits import Fold, Splits
from discerna.model_selection.workers import map_tasks

type Metadata = Mapping[str, Any]


def cross_validate[T](
    estimator: Any,
    X: Any,
    y: np.ndarray | None,
    splits: Splits,
    evaluate: Callable[[Any, Fold], T],
    *,
    folds: Sequence[Fold] | None = None,
    metadata: Metadata = frozendict(),
    stage: str = "Validating",
    parallel: bool = True,
) -> list[T]:
    """Fit a clone of `estimator` on the training samples of each fold, and evaluate it.

    Notices of the fits and of `evaluate` are suppressed. Exceptions propagate.

    Parameters
    ----------
    estimator : FittedPipeline or scikit-learn estimator
        It is not modified.
    X : array-like of shape (n_samples, n_features)
        The features.
    y : ndarray of shape (n_samples,), or None
        The labels or targets, if the estimator uses any.
    splits : Splits
        Defines the training samples of each fold.
    evaluate : callable
        Called as `evaluate(fitted_estimator, fold)`.
    folds : sequence of Fold, default=None
        The folds to run. By default all of `splits`.
    metadata : mapping, default={}
        Per-sample arrays for the `fit` methods.
    stage : str, default="Validating"
        The name under which progress is reported.
    parallel : bool, default=True
        Whether to distribute the folds over threads, or over the active Dask cluster. If False,
        they run in order in the calling thread.

    Returns
    -------
    list
        The value of `evaluate` for each fold.
    """
    folds = splits.list_folds() if folds is None else folds
    config = get_config()  # scikit-learn's configuration is local to a thread

    def run_fold(fold: Fold) -> T:
        train_indices = np.flatnonzero(splits.get_train_mask(fold.repeat, fold.index))
        with config_context(**config), collect_notices():
            fitted = fit_clone(
                estimator,
                _safe_indexing(X, train_indices),
                None if y is None else y[train_indices],
                index_metadata(metadata, train_indices),
            )
            return evaluate(fitted, fold)

    if parallel:
        return map_tasks(_call_with_fold, run_fold, folds, stage)
    results: list[T] = []
    for fold in folds:
        report_progress(stage, len(results), len(folds))
        results.append(run_fold(fold))
    return results


def fit_clone(estimator: Any, X: Any, y: np.ndarray | None, metadata: Metadata = frozendict()) -> Any:
    """Return a clone of `estimator`, fitted with the entries of `metadata` that it accepts."""
    fitted = clone(estimator)
    fitted.fit(X, y, **route_metadata(estimator, metadata))
    return fitted


def transform_fold(
    steps: Iterable[Any], X_train: Any, y_train: np.ndarray, X_test: Any, metadata: Metadata = frozendict()
) -> tuple[Any, Any]:
    """Fit clones of the transformers `steps` on the training samples, and return both sets transformed."""
    for step in steps:
        fitted = clone(step)
        X_train = fitted.fit_transform(X_train, y_train, **route_metadata(step, metadata))
        X_test = fitted.transform(X_test) if X_test.shape[0] else X_train[:0]
    return X_train, X_test


def index_metadata(metadata: Metadata, indices: np.ndarray) -> dict[str, Any]:
    """Return the entries of `metadata` that are not None, restricted to the samples at `indices`."""
    return {name: _safe_indexing(values, indices) for name, values in metadata.items() if values is not None}


def route_metadata(estimator: Any, metadata: Metadata) -> dict[str, Any]:
    """Return the keyword arguments of `estimator.fit` that deliver `metadata` to its consumers.

    If scikit-learn's metadata routing is enabled, the estimator's requests decide instead of its signature.
    """
    if not metadata or isinstance(estimator, FittedPipeline):
        return dict(metadata)
    if get_config()["enable_metadata_routing"]:
        requested = get_routing_for_object(estimator).consumes("fit", list(metadata))
        return {name: metadata[name] for name in requested}
    if isinstance(estimator, Pipeline):
        return {
            f"{step_name}__{name}": values
            for step_name, step in estimator.steps
            if step not in (None, "passthrough")
            for name, values in route_metadata(step, metadata).items()
        }
    return select_metadata(estimator.fit, metadata)


def _call_with_fold[T](function: Callable[[Fold], T], fold: Fold) -> T:
    return function(fold)
