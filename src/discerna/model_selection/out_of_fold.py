"""Out-of-fold output of a user's estimator: from the grid engine where it applies, or by refitting."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.utils import _safe_indexing

from discerna.core.base import Classifier, Grid, Regressor
from discerna.core.dataset import make_dataset
from discerna.core.errors import DiscernaError
from discerna.model_selection.engine import REFIT_ROUTE, CrossValidationResult, cross_validate_grids
from discerna.model_selection.grid_expansion import build_parameter_grids, get_named_steps
from discerna.model_selection.refit import Metadata, cross_validate
from discerna.model_selection.splits import Fold, Splits
from discerna.model_selection.workers import get_active_client

_MAX_EAGER_SCORES = 2**19
"""Up to this number of class scores, they are kept from the first pass instead of computed on demand."""

_MIN_PROBABILITY = 1e-300
"""The lower bound that keeps the logarithm of a probability finite."""


@dataclass(frozen=True, eq=False)
class ValidationProblem:
    """The validated arguments of `held_out`. `y` holds indices into `classes`, or targets if that is None."""

    estimator: Any
    X: Any
    y: np.ndarray
    classes: np.ndarray | None
    splits: Splits
    points: Grid
    metadata: Metadata

    def select_held_out(self, values: np.ndarray) -> np.ndarray:
        """Flatten the axes (n_repeats, n_samples) of `values`, keeping the samples that were held out."""
        held_out_mask = self.splits.fold_indices >= 0
        return values.reshape(-1, *values.shape[2:]) if held_out_mask.all() else values[held_out_mask]


class OutOfFoldOutput(Protocol):
    """The out-of-fold output for a problem. The arrays start with the axes (n_predictions, n_points)."""

    predictions: np.ndarray
    routes: set[str]

    def compute_scores(self) -> np.ndarray:
        """Return the class scores of a classifier."""

    def compute_probabilities(self) -> np.ndarray:
        """Return the class probabilities of a classifier."""


def cross_validate_problem(problem: ValidationProblem) -> OutOfFoldOutput:
    """Cross-validate every grid point of `problem`."""
    return _GridValidation(problem) if _supports_shortcuts(problem) else _RefitValidation(problem)


def _supports_shortcuts(problem: ValidationProblem) -> bool:
    """Return whether the method is one of discerna's, after fixed steps that accept a plain array."""
    names, steps = zip(*get_named_steps(problem.estimator))
    return (
        isinstance(steps[-1], Classifier | Regressor)
        and not any(isinstance(step, ColumnTransformer) for step in steps)
        and not any(name in point for point in problem.points for name in names)
    )


class _GridValidation:
    """Cross-validation of all grid points together, with the shortcuts of the engine."""

    def __init__(self, problem: ValidationProblem) -> None:
        self._problem = problem
        self._grids, self._positions = build_parameter_grids(problem.estimator, problem.points)
        self._X = self._validate_features(problem.X)
        n_classes = 0 if problem.classes is None else len(problem.classes)
        n_scores = problem.splits.fold_indices.size * len(problem.points) * n_classes
        keep_scores = 0 < n_scores <= _MAX_EAGER_SCORES
        results = self._cross_validate(keep_scores)
        self._scored_results = results if keep_scores else None
        self.predictions = self._concatenate([result.predictions for result in results])
        self.routes = {*result.routes for result in results}

    def compute_scores(self) -> np.ndarray:
        results = self._scored_results or self._cross_validate(keep_scores=True)
        return self._concatenate([np.swapaxes(np.asarray(result.scores), 1, 2) for result in results])

    def compute_probabilities(self) -> np.ndarray:
        scores, convert = self.compute_scores(), self._grids[0].method.convert_to_probabilities
        # A class that the training set of a fold lacks has a score of -inf, and gets probability 0.
        trained_mask = scores > -np.inf
        if trained_mask.all():
            return convert(scores)
        probabilities = np.zeros(scores.shape)
        for class_mask in np.unique(trained_mask.reshape(-1, scores.shape[-1]), axis=0):
            row_mask = (trained_mask == class_mask).all(axis=-1)
            probabilities[row_mask[..., None] & class_mask] = convert(scores[row_mask][:, class_mask]).ravel()
        return probabilities

    def _validate_features(self, X: Any) -> np.ndarray:
        if isinstance(X, np.ndarray) and X.dtype == float and X.ndim == 2 and np.isfinite(X.sum()):
            return X
        X, grid = make_dataset(X).X, self._grids[0]
        if not grid.steps and not grid.method.allow_nan and np.isnan(X).any():
            raise DiscernaError(
                "X has missing values (NaN). "
                "Put discerna.preprocessing.FillGaps before the method in a pipeline."
            )
        return X

    def _cross_validate(self, keep_scores: bool) -> list[CrossValidationResult]:
        problem, score_dtype = self._problem, float if keep_scores else None
        results = cross_validate_grids(
            self._grids, self._X, problem.y, problem.splits, score_dtype, metadata=problem.metadata
        )
        if failures := [*result.failures.values() for result in results]:
            raise DiscernaError(t"In a fold, {failures[0]}")
        return results

    def _concatenate(self, arrays: list[np.ndarray]) -> np.ndarray:
        """Join one array (n_repeats, n_samples, n_points, ...) for each grid, in the user's order."""
        joined = arrays[0] if len(arrays) == 1 else np.concatenate(arrays, axis=2)[:, :, self._positions]
        return self._problem.select_held_out(joined)


class _RefitValidation:
    """Cross-validation of any estimator, by refitting it at each grid point."""

    def __init__(self, problem: ValidationProblem) -> None:
        self._problem = problem
        self.predictions = self._collect_outputs(self._predict, (), problem.y.dtype)
        self.routes = {REFIT_ROUTE}

    def compute_scores(self) -> np.ndarray:
        return np.log(np.maximum(self.compute_probabilities(), _MIN_PROBABILITY))

    def compute_probabilities(self) -> np.ndarray:
        classes = np.asarray(self._problem.classes)
        if not hasattr(self._problem.estimator, "predict_proba"):
            raise DiscernaError("The estimator has no predict_proba method, so it gives no probabilities.")

        def predict_probabilities(fitted: Any, X_test: Any) -> np.ndarray:
            probabilities = np.zeros((len(X_test), len(classes)))
            probabilities[:, np.searchsorted(classes, fitted.classes_)] = fitted.predict_proba(X_test)
            return probabilities

        return self._collect_outputs(predict_probabilities, classes.shape, np.dtype(float))

    def _predict(self, fitted: Any, X_test: Any) -> np.ndarray:
        y_pred, classes = np.ravel(fitted.predict(X_test)), self._problem.classes
        return y_pred if classes is None else np.searchsorted(classes, y_pred)

    def _collect_outputs(
        self, predict: Callable[[Any, Any], np.ndarray], shape: tuple, dtype: np.dtype
    ) -> np.ndarray:
        """Return `predict(fitted, X_test)` over all folds, of shape (n_predictions, n_points, *shape)."""
        problem, splits = self._problem, self._problem.splits
        y = problem.y if problem.classes is None else problem.classes[problem.y]
        folds = splits.list_folds()
        values = np.zeros((*splits.fold_indices.shape, len(problem.points), *shape), dtype)

        def evaluate(fitted: Any, fold: Fold) -> np.ndarray:
            return predict(fitted, _safe_indexing(problem.X, fold.test_indices))

        # Another library's estimator may have global state and its own n_jobs, so it gets no local threads.
        parallel = get_active_client() is not None
        for point_index, point in enumerate(problem.points):
            estimator = clone(problem.estimator).set_params(**point)
            outputs = cross_validate(
                estimator,
                problem.X,
                y,
                splits,
                evaluate,
                folds=folds,
                metadata=problem.metadata,
                parallel=parallel,
            )
            for fold, output in zip(folds, outputs):
                values[fold.repeat, fold.test_indices, point_index] = output
        return problem.select_held_out(values)
