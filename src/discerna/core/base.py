"""The base classes of all estimators. This module exports all that is needed to write a new one.

A subclass declares `metadata` and implements `_fit` and one of `_compute_scores`, `_predict` and
`_transform`. These receive validated float64 arrays, so that saved models and the cross-validation engine
can call them without repeating the validation.
"""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from discerna.core.dataset import encode_labels
from discerna.core.errors import DiscernaError
from discerna.core.feature_names import get_feature_names, validate_input_features
from discerna.core.metadata import (
    AFFINE_INVARIANCES,
    GEOMETRIC_INVARIANCES,
    Cost,
    EstimatorMetadata,
    FastValidationResult,
    Grid,
    Parameter,
    ProblemSize,
    RetainedData,
    spans_samples,
)
from discerna.numerics.fold_views import RelabeledFolds
from discerna.numerics.folds import Folds
from discerna.numerics.probability import compute_softmax

__all__ = [
    "AFFINE_INVARIANCES",
    "GEOMETRIC_INVARIANCES",
    "Classifier",
    "Cost",
    "Estimator",
    "EstimatorMetadata",
    "FastValidationResult",
    "Grid",
    "Parameter",
    "Predictor",
    "ProblemSize",
    "Regressor",
    "Step",
]

# scikit-learn's check of the target type sorts the labels, so it is given only this many.
_MAX_CHECKED_LABELS = 1000
# The default memory estimate allows for a samples x samples matrix of at most this many columns.
_MAX_PAIRWISE_COLUMNS = 3000


class Estimator(BaseEstimator):
    """Base class of all estimators and preprocessing steps."""

    metadata: ClassVar[EstimatorMetadata]
    allow_nan: ClassVar[bool] = False
    """Whether `X` may contain NaN."""

    n_features_in_: int

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.allow_nan
        return tags

    def check_parameters(self, changes: Mapping[str, Any] | None = None) -> None:
        """Raise `DiscernaError` if a parameter, or its value in `changes`, violates `metadata.parameters`."""
        for parameter in self.metadata.parameters:
            value = (changes or {}).get(parameter.name, getattr(self, parameter.name))
            if value is None and inspect.signature(type(self)).parameters[parameter.name].default is None:
                continue
            parameter.check(value, type(self).__name__)

    def expand_grid(self, grid: Grid) -> Grid:
        """Return `grid` with the parameters that a point omits set to this estimator's values."""
        # `get_params` inspects the constructor's signature, which is too slow to repeat for every batch.
        # Parameters are the attributes without a leading or trailing underscore.
        params = {name: value for name, value in vars(self).items() if name == name.strip("_")}
        return [params | point for point in grid]

    def estimate_fold_memory(self, size: ProblemSize) -> int:
        """Estimate the array elements per fold of fast cross-validation. This sets the batch size."""
        return size.n_samples * (size.n_features + min(size.n_samples, _MAX_PAIRWISE_COLUMNS))

    def find_retained_data(self, size: ProblemSize) -> RetainedData | None:
        """Return what the estimator keeps of single rows of a training set of `size`, with its parameters."""
        kind = self.metadata.retained_data
        if kind not in ("span", "class span"):
            return kind
        n_axes: Any = getattr(self, "n_components_", getattr(self, "n_components", None))
        dof = size.n_samples - max(size.n_classes, 1) if kind == "span" else size.min_class_size - 1
        n_axes = np.inf if isinstance(n_axes, str | None) else np.max(n_axes)
        return kind if spans_samples(n_axes, dof, size.n_features) else None

    def describe_feature(self, index: int) -> str:
        """Return the name of feature `index` for use in a message."""
        names = get_feature_names(self)
        return f"variable {index + 1}" if names is None else f"variable {index + 1} ({names[index]})"

    def _validate_training_data(self, X: ArrayLike, y: Any = "no_validation", **check_params: Any) -> Any:
        """Validate the parameters and the data. Return `X`, or `(X, y)` if `y` is passed."""
        self.check_parameters()
        check_params.setdefault("ensure_all_finite", "allow-nan" if self.allow_nan else True)
        return validate_data(self, X, y, dtype=np.float64, **check_params)

    def _validate_new_data(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self)
        finite = "allow-nan" if self.allow_nan else True
        return validate_data(self, X, dtype=np.float64, ensure_all_finite=finite, reset=False)


class Predictor(Estimator):
    """Base class of classifiers and regressors, with the optional hooks of the search and the engine.

    The `cross_validate_*` hooks implement fast cross-validation. They are called on an unfitted estimator
    and must equal a refit on every fold, up to rounding. The engine refits wherever they return None. Each
    takes a `grid` of parameter overrides, which `expand_grid` completes.
    """

    def build_search_grid(self, size: ProblemSize) -> Grid:
        """Return the grid to search, simplest model first. Raise `DiscernaError` if `size` allows none."""
        return [{}]

    def is_scale_invariant(self) -> bool:
        """Return whether rescaling features leaves the output unchanged at all points of the search grid."""
        return "column units" in self.metadata.invariances

    def cross_validate_samples(
        self, X: np.ndarray, y: np.ndarray, fold_indices: np.ndarray, grid: Grid, return_scores: bool
    ) -> FastValidationResult | None:
        """Predict every sample from the other folds in one pass, or return None.

        This suits leave-one-out. It is called only if no preceding step has to be fitted in each fold. `y`
        holds class indices or targets, and `fold_indices` (n_samples,) numbers the folds from 0.
        """
        return None

    def cross_validate_folds(self, folds: Folds, grid: Grid) -> np.ndarray | None:
        """Return the class scores (n_points, n_folds, n_test, n_classes) of a batch of folds, or None.

        Every class has training samples in every fold. Scores of padding are ignored, and NaN makes the
        engine refit that grid point on that fold. A regressor reads `folds.targets`, and returns its
        predictions as the scores of one class.
        """
        return None

    def cross_validate_closed_form(self, folds: Folds, grid: Grid) -> np.ndarray | None:
        """Return the scores of `cross_validate_folds` from one fit on all samples, or None.

        It is called with all folds at once, for a transductive grid whose steps all run outside the folds.
        Unlike the other hooks, it may take label-free constants and class weights from all samples.
        """
        return None

    def cross_validate_permutations(
        self, folds: Folds, permuted_labels: np.ndarray, grid: Grid
    ) -> Iterator[np.ndarray | None]:
        """Yield `cross_validate_folds` for each row of `permuted_labels` (n_permutations, n_samples).

        Override this to share more of the work that does not depend on the labels.
        """
        for y_encoded in permuted_labels:
            yield self.cross_validate_folds(RelabeledFolds(folds, y_encoded), grid)


class Classifier(ClassifierMixin, Predictor):
    """Base class of classifiers, which compute a score for each class and predict the highest."""

    classes_: np.ndarray
    _class_names: np.ndarray | None = None

    def __sklearn_clone__(self) -> Self:
        cloned = super().__sklearn_clone__()
        return cloned if self._class_names is None else cloned.set_class_names(self._class_names)

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the classifier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Class labels, of at least two classes.

        Returns
        -------
        self
            The fitted classifier.
        """
        self._fit(*self._validate_labeled_data(X, y))
        return self

    def class_scores(self, X: ArrayLike) -> np.ndarray:
        """Compute the score of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Scores in the order of `classes_`. Equal highest scores indicate a tie.
        """
        return self._compute_scores(self._validate_new_data(X))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the class with the highest score.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to classify.

        Returns
        -------
        ndarray of shape (n_samples,)
            Class labels. A tie goes to the class that comes first in `classes_`.
        """
        class_indices = self.class_scores(X).argmax(axis=1)
        return self.classes_[class_indices]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate the probability of each class.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to classify.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            Probabilities in the order of `classes_`.
        """
        return self.convert_to_probabilities(self.class_scores(X))

    def convert_to_probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Convert `scores` (..., n_classes) to probabilities. An override must not use fitted attributes."""
        return compute_softmax(scores)

    def set_class_names(self, names: np.ndarray) -> Self:
        """Set the names that this classifier and its clones use in messages if `y` holds class indices."""
        self._class_names = names
        return self

    def get_class_name(self, index: int) -> str:
        """Return the name of `classes_[index]` for use in a message."""
        label = self.classes_[index]
        return str(label if self._class_names is None else self._class_names[label])

    def _validate_labeled_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """Set `classes_`, and return the validated `X` and the class indices."""
        X_validated, labels = self._validate_training_data(X, y)
        classes, y_encoded = encode_labels(labels)
        check_classification_targets(labels[:_MAX_CHECKED_LABELS])
        if len(classes) < 2:
            raise DiscernaError(f"{self.metadata.title} needs two classes or more, and y has one class.")
        self.classes_ = classes
        return X_validated, y_encoded

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray) -> None:
        raise NotImplementedError

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Regressor(RegressorMixin, Predictor):
    """Base class of regressors. They have one target, unless their tags declare `multi_output`."""

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Fit the regressor.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Target values.

        Returns
        -------
        self
            The fitted regressor.
        """
        multi_output = self.__sklearn_tags__().target_tags.multi_output
        X_validated, targets = self._validate_training_data(X, y, y_numeric=True, multi_output=multi_output)
        self._fit(X_validated, np.asarray(targets, dtype=float))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Predict the target.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to predict.

        Returns
        -------
        ndarray of shape (n_samples,)
            Predicted values.
        """
        return self._predict(self._validate_new_data(X))

    def _fit(self, X: np.ndarray, y: np.ndarray) -> None:
        raise NotImplementedError

    def _predict(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class Step(TransformerMixin, Estimator):
    """Base class of preprocessing steps. A step never modifies its input in place."""

    requires_fit: ClassVar[bool] = True
    """Whether a sample's output depends on other samples. If so, the step is fitted inside each fold."""
    requires_y: ClassVar[bool] = False
    """Whether `fit` uses the class labels."""

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Fit the step.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,), default=None
            Class labels. Ignored unless the step is supervised.

        Returns
        -------
        self
            The fitted step.
        """
        if self.requires_y:
            X_validated, labels = self._validate_training_data(X, y)
            self._fit(X_validated, encode_labels(labels)[1])
        else:
            self._fit(self._validate_training_data(X), None)
        return self

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Apply the step.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to transform.

        Returns
        -------
        ndarray of shape (n_samples, n_output_features)
            The transformed samples.
        """
        return self._transform(self._validate_new_data(X))

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the output features.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names of the input features. If None, `feature_names_in_` or else "x0", "x1" and so on.

        Returns
        -------
        ndarray of str objects
            Names of the columns that `transform` returns.
        """
        return np.asarray(self._get_output_names(validate_input_features(self, input_features)), dtype=object)

    def describe(self) -> str:
        """Return a short description of the step, for the ranking of pipelines."""
        return self.metadata.title

    def transform_axis(self, axis: np.ndarray | None) -> np.ndarray | None:
        """Return the spectral axis of the output features, given that of the input features."""
        return axis

    def transform_folds(self, folds: Folds) -> Folds | None:
        """Return `folds` as if the step had been fitted on each training set, or None to be refitted."""
        return None

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        """Estimate the fitted attributes. A stateless step need not override this."""

    def _transform(self, X: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def _get_output_names(self, names: list[str]) -> list[str]:
        return names
