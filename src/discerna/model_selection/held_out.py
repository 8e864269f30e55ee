"""`held_out`: out-of-fold predictions of any estimator, for a whole parameter grid."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import is_regressor

from discerna.core.base import Grid
from discerna.core.dataset import Dataset, encode_labels
from discerna.core.errors import DiscernaError
from discerna.core.pipeline import FittedPipeline, select_metadata
from discerna.model_selection.engine import REFIT_ROUTE
from discerna.model_selection.grid_expansion import convert_pipeline, expand_grid
from discerna.model_selection.out_of_fold import OutOfFoldOutput, ValidationProblem, cross_validate_problem
from discerna.model_selection.refit import Metadata, route_metadata
from discerna.model_selection.splits import make_splits
from discerna.numerics.threads import split_into_blocks

_BLOCK_ELEMENTS = 2**20
"""The number of predictions that are compared or decoded at a time, which bounds temporary arrays."""

_MIN_COMPACT_PREDICTIONS = 2**22
"""Above this number of predictions, integer labels are returned in the smallest type that holds them."""


class HeldOutPath:
    """The result of `held_out`.

    The arrays have one row for each time that a sample was held out, in the order of
    `sample_indices`. With one repeat of ordinary folds, that is one row for each sample.

    Attributes
    ----------
    grid : list of dict
        The parameters at each grid point.
    route : str
        The shortcuts that were used, and "refitting" if any fold was refitted.
    classes : ndarray of shape (n_classes,), or None
        The sorted labels, or None for a regressor.
    splits : Splits
        The folds.
    encoded_predictions : ndarray of shape (n_predictions, n_points)
        Indices into `classes`, or the predicted targets of a regressor.
    """

    def __init__(self, problem: ValidationProblem, validation: OutOfFoldOutput) -> None:
        self.grid = problem.points
        self.route = " and ".join(sorted(validation.routes, key=lambda route: (route == REFIT_ROUTE, route)))
        self.classes = problem.classes
        self.splits = problem.splits
        self.encoded_predictions = validation.predictions
        self._y = problem.y
        self._validation = validation

    @property
    def sample_indices(self) -> np.ndarray:
        """The index of the sample that each row of the arrays belongs to."""
        return np.nonzero(self.splits.fold_indices >= 0)[1]

    @property
    def exact_shortcut(self) -> bool:
        """Whether any exact shortcut replaced refitting."""
        return self.route != REFIT_ROUTE

    @cached_property
    def errors(self) -> np.ndarray:
        """For each grid point, the number of misclassifications, or a regressor's sum of squared errors."""
        y_true = self._y[self.sample_indices, None].astype(self.encoded_predictions.dtype)

        def sum_errors(rows: slice) -> np.ndarray:
            y_pred = self.encoded_predictions[rows]
            errors = (y_pred - y_true[rows]) ** 2 if self.classes is None else y_pred != y_true[rows]
            return errors.sum(axis=0)

        return np.sum([sum_errors(rows) for rows in self._split_rows()], axis=0)

    @property
    def best(self) -> dict[str, Any]:
        """The first grid point with the lowest error."""
        return self.grid[int(self.errors.argmin())]

    @cached_property
    def predictions(self) -> np.ndarray:
        """The predicted labels or targets, of shape (n_predictions, n_points)."""
        labels = self.classes
        if labels is None:
            return self.encoded_predictions
        if labels.dtype.kind in "iu" and self.encoded_predictions.size > _MIN_COMPACT_PREDICTIONS:
            labels = labels.astype(np.min_scalar_type(-abs(labels).max() - 1))
        return np.concatenate([labels[self.encoded_predictions[rows]] for rows in self._split_rows()])

    @cached_property
    def scores(self) -> np.ndarray:
        """The class scores, of shape (n_predictions, n_points, n_classes). Computed on demand."""
        self._require_classifier()
        return self._validation.compute_scores()

    @cached_property
    def probabilities(self) -> np.ndarray:
        """The class probabilities, of shape (n_predictions, n_points, n_classes). Computed on demand."""
        self._require_classifier()
        return self._validation.compute_probabilities()

    def __repr__(self) -> str:
        return (
            f"HeldOutPath({len(self.grid)} grid points by {self.route}; "
            f"least error {self.errors.min():g} at {self.best})"
        )

    def _split_rows(self) -> list[slice]:
        return split_into_blocks(len(self.encoded_predictions), len(self.grid), _BLOCK_ELEMENTS)

    def _require_classifier(self) -> None:
        if self.classes is None:
            raise DiscernaError("A regressor has no class scores or probabilities.")


def held_out(
    estimator: Any,
    X: ArrayLike | Dataset,
    y: ArrayLike | None = None,
    cv: Any = "loo",
    groups: ArrayLike | None = None,
    grid: Mapping[str, Any] | Grid | None = None,
    repeats: int = 1,
    seed: int = 0,
    *,
    metadata: Mapping[str, ArrayLike] | None = None,
) -> HeldOutPath:
    """Compute out-of-fold predictions at every point of a parameter grid.

    The results equal those of refitting the estimator in each fold. The estimators of discerna
    obtain them by exact shortcuts where they can.

    Parameters
    ----------
    estimator : estimator
        Any scikit-learn classifier, regressor or pipeline. Each step that learns from the samples
        is fitted inside each fold.
    X : array-like of shape (n_samples, n_features), or Dataset
        The features. A Dataset also supplies the defaults of `y` and `groups`.
    y : array-like of shape (n_samples,), default=None
        The labels or regression targets.
    cv : "loo", int, splitter or iterable, default="loo"
        Leave-one-out, a number of shuffled stratified folds, a scikit-learn splitter, or
        (train, test) pairs of indices.
    groups : array-like of shape (n_samples,), default=None
        The specimen of each sample. With "loo" or an integer, a specimen is held out whole. A
        splitter receives it, and so does a `fit` method with a parameter `groups`.
    grid : dict or list of dict, default=None
        The values to try for each parameter name (`step__name` in a pipeline), or a list of grid
        points. A dict gives all combinations, with the last name varying fastest.
    repeats : int, default=1
        The number of shuffles, if `cv` is an integer.
    seed : int, default=0
        The random seed of the shuffles.
    metadata : dict of str to array-like of shape (n_samples,), default=None
        Further per-sample arrays, such as `sample_weight`. Each goes to the splitter and to the
        `fit` methods that have a parameter of its name. It does not weight `errors`.

    Returns
    -------
    HeldOutPath
        Its attributes are `predictions`, `probabilities`, `scores` and `errors` for each point of
        `grid`, the `best` point, and the `route` by which they were computed.

    Examples
    --------
    >>> from discerna import LDA, held_out, read
    >>> held_out(LDA(), read("example:iris")).errors.tolist()
    [3]
    """
    points = expand_grid(grid)
    if isinstance(estimator, FittedPipeline):
        estimator, points = convert_pipeline(estimator, points)
    is_regression = is_regressor(estimator)
    features: Any = X
    if isinstance(X, Dataset):
        features = X.X
        groups = X.groups if groups is None else groups
        if y is None:
            y = X.target if is_regression else X.y
    classes, y_encoded = _encode_y(y, len(features), is_regression)
    metadata = _validate_metadata(metadata or {}, len(y_encoded), estimator, cv)
    strata = np.zeros(len(y_encoded), dtype=int) if is_regression else y_encoded
    splits = make_splits(cv, strata, groups, repeats, seed, X=features, metadata=metadata)
    if groups is not None:
        metadata["groups"] = np.asarray(groups)
    problem = ValidationProblem(estimator, features, y_encoded, classes, splits, points, metadata)
    return HeldOutPath(problem, cross_validate_problem(problem))


def _encode_y(
    y: ArrayLike | None, n_samples: int, is_regression: bool
) -> tuple[np.ndarray | None, np.ndarray]:
    """Return the classes and the class indices, or None and the targets."""
    if y is None or np.size(y) != n_samples:
        raise DiscernaError(f"y must have one value for each of the {n_samples} samples.")
    classes, encoded = (None, np.asarray(y, dtype=float).ravel()) if is_regression else encode_labels(y)
    if n_missing := np.count_nonzero(np.isnan(encoded) if is_regression else encoded < 0):
        raise DiscernaError(f"y is missing for {n_missing} of the {n_samples} samples. Remove these samples.")
    return classes, encoded


def _validate_metadata(metadata: Metadata, n_samples: int, estimator: Any, cv: Any) -> dict[str, Any]:
    """Return the entries as arrays. One that nothing accepts is an error, since it would have no effect."""
    arrays = {name: np.asarray(values) for name, values in metadata.items()}
    for name, values in arrays.items():
        if name == "groups":
            raise DiscernaError("Pass the groups as groups=, not in metadata.")
        if values.shape[:1] != (n_samples,):
            raise DiscernaError(
                f"metadata[{name!r}] must have one value for each of the {n_samples} samples."
            )
        entry = {name: values}
        is_splitter = hasattr(cv, "split") and not isinstance(cv, str)
        if not route_metadata(estimator, entry) and not (is_splitter and select_metadata(cv.split, entry)):
            raise DiscernaError(f"metadata has {name!r}, which neither the estimator nor cv accepts.")
    return arrays
