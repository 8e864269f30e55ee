"""The base class of the estimators that predict from the distances to the training samples."""

import copy
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from discerna.core.base import Grid, Parameter, Predictor
from discerna.core.dataset import encode_groups
from discerna.core.errors import DiscernaError
from discerna.estimators.neighbors.distances import Distance
from discerna.estimators.neighbors.kernels import KERNELS, iterate_kernel_weights
from discerna.estimators.neighbors.search import NeighborIndex
from discerna.estimators.neighbors.tuning import find_last_minimum
from discerna.numerics.scatter import estimate_center, invert_or_zero

MAX_MAHALANOBIS_FEATURES = 4000
"""Bounds the eigendecomposition of the covariance matrix, whose time is cubic in the number of features."""

MIN_BANDWIDTH = 1e-150
"""The Gaussian kernel divides by the squared bandwidth, which must not underflow."""

_METRIC_ORDERS = frozendict(euclidean=2.0, manhattan=1.0, chebyshev=np.inf)
# A smaller fraction of the total weight is the clipped tail of a Gaussian kernel, and is not listed.
_MIN_LISTED_FRACTION = 1e-100
# Relative effect of the distance on the listing order, small enough to separate equal weights only.
_DISTANCE_PENALTY = 1e-7
# Asymmetry of `covariance`, relative to its largest entry, that is attributed to rounding.
_SYMMETRY_TOLERANCE = 1e-8

DISTANCE_PARAMETERS = (
    Parameter(
        "metric", "The distance metric.", choices=("minkowski", *_METRIC_ORDERS, "mahalanobis", "cosine")
    ),
    Parameter("p", "The order of the Minkowski distance: 1 is city-block, 2 Euclidean.", float, minimum=1),
)
KERNEL = Parameter("kernel", "The kernel that converts a distance to a weight.", choices=KERNELS)
BANDWIDTH = Parameter(
    "bandwidth", "The width of the kernel, in units of distance.", float, ("auto",), minimum=MIN_BANDWIDTH
)

type WeightCallback = Callable[[np.ndarray, np.ndarray, np.ndarray, np.ndarray], None]
"""Receives ``(query_indices, sample_indices, distances, weights)`` for a block of queries.

`distances` and `weights` have shape (block_size, n_listed), and `sample_indices` broadcasts to that shape.
"""


@dataclass(frozen=True)
class ParameterPath[E: DistanceBasedEstimator]:
    """Grid points that differ only in the path parameter, so that one pass evaluates them all.

    `estimator` has their common parameters, and `values` holds the path parameter at each of `grid_indices`.
    """

    estimator: E
    grid_indices: list[int] = field(default_factory=list)
    values: list[Any] = field(default_factory=list)

    @property
    def requires_refit(self) -> bool:
        """Whether each fold needs its own fit."""
        return "auto" in self.values or self.estimator._requires_refit


class DistanceBasedEstimator(Predictor):
    """An estimator that stores its training samples, and weights them by their distance to a query.

    Each subclass has a path parameter, k or the bandwidth. One pass over the distances evaluates any
    number of its values.
    """

    metric: str
    p: float
    feature_weights: ArrayLike | None
    covariance: ArrayLike | None

    _fit_groups: ArrayLike | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Store the training samples, and select k or the bandwidth if it is "auto".

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training samples.
        y : array-like of shape (n_samples,)
            Class labels or regression targets.
        groups : array-like of shape (n_samples,), default=None
            Specimen of each sample. The selection leaves out all samples of a specimen together.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit_groups = groups  # The base class's `fit` passes only X and y to `_fit`.
        try:
            return super().fit(X, y)  # type: ignore[misc]
        finally:
            del self._fit_groups

    def neighbours(self, X: ArrayLike, count: int = 10) -> pd.DataFrame:
        """List the training samples that contribute to each prediction, by decreasing weight.

        Parameters
        ----------
        X : array-like of shape (n_queries, n_features)
            Samples to explain.
        count : int, default=10
            Maximum number of training samples to list for each sample.

        Returns
        -------
        pandas.DataFrame
            The columns are ``sample`` (index in `X`), ``row`` (index in the training samples), ``class`` or
            ``target``, ``distance``, and ``share`` (fraction of the total weight).
        """
        return self.list_neighbors(self._validate_new_data(X), count)

    def list_neighbors(
        self, queries: np.ndarray, count: int, fold_indices: np.ndarray | None = None
    ) -> pd.DataFrame:
        """List the neighbors of validated samples, or of held-out training samples.

        Parameters
        ----------
        queries : ndarray of shape (n_queries, n_features) or (n_queries,)
            Validated samples, or indices of training samples.
        count : int
            Maximum number of training samples to list for each query.
        fold_indices : ndarray of shape (n_samples,), default=None
            Fold of each training sample. The fold of a query that is a training sample is excluded.

        Returns
        -------
        pandas.DataFrame
            The table that `neighbours` describes.
        """
        if count < 1:
            raise DiscernaError(f"count must be an integer of at least 1, got {count}.")
        blocks: list[dict[str, np.ndarray]] = []

        def store_block(*block: np.ndarray) -> None:
            blocks.append(_select_largest_weights(count, *block))

        self._visit_weights(self._get_index(fold_indices), queries, store_block)
        columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        order = np.lexsort((columns["row"], -columns.pop("priority"), columns["sample"]))
        table = pd.DataFrame({name: values[order] for name, values in columns.items()})
        table.insert(2, *self._get_target_column(table["row"].to_numpy()))
        return table

    def compute_error_curve(self, groups: ArrayLike | None = None) -> pd.DataFrame:
        """Compute the leave-one-out error of the training samples for each k or bandwidth.

        Parameters
        ----------
        groups : array-like of shape (n_samples,), default=None
            Specimen of each training sample. All samples of a specimen are left out together.

        Returns
        -------
        pandas.DataFrame
            The columns are ``n_neighbors`` or ``bandwidth``, and ``error``.
        """
        check_is_fitted(self)
        values, errors = self._compute_path_errors(self._assign_folds(groups))
        name = "n_neighbors" if self._path_parameter == "n_neighbors" else "bandwidth"
        return pd.DataFrame({name: values, "error": errors})

    @property
    def _path_parameter(self) -> str:
        """The name of the parameter whose values are all evaluated in one pass."""
        raise NotImplementedError

    def _compute_path_errors(self, fold_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return ascending values of k or the bandwidth, and the cross-validated error at each."""
        raise NotImplementedError

    def _visit_weights(self, index: NeighborIndex, queries: np.ndarray, callback: WeightCallback) -> None:
        """Pass the weights of the training samples to `callback`, for each block of `queries`."""
        raise NotImplementedError

    def _get_target_column(self, sample_indices: np.ndarray) -> tuple[str, np.ndarray]:
        """Return the name and the values of the column of `neighbours` that shows ``y``."""
        raise NotImplementedError

    def _store_samples(self, X: np.ndarray, y: np.ndarray) -> None:
        self.distance_ = self._build_distance(X)
        self.samples_ = X
        self.targets_ = y
        self._cache: dict[str, Any] = {}

    def _get_cached[T](self, key: str, compute: Callable[[], T]) -> T:
        cache = self.__dict__.setdefault("_cache", {})  # An estimator loaded from a file has none yet.
        if key not in cache:
            cache[key] = compute()
        return cache[key]

    def _get_index(self, fold_indices: np.ndarray | None = None) -> NeighborIndex:
        if fold_indices is None:
            return self._get_cached("index", lambda: NeighborIndex(self.samples_, self.distance_))
        return NeighborIndex(self.samples_, self.distance_, fold_indices)

    def _select_path_value(self) -> float:
        """Return the value of the path parameter, and set `curve_`.

        For "auto" this is the largest, and so the smoothest, value of minimum cross-validated error.
        """
        self.curve_ = None
        value = getattr(self, self._path_parameter)
        if value != "auto":
            return value
        values, errors = self._compute_path_errors(self._assign_folds(self._fit_groups))
        self.curve_ = {self._path_parameter: values, "error": errors}
        return values[find_last_minimum(errors)].item()

    def _assign_folds(self, groups: ArrayLike | None) -> np.ndarray:
        """Return the fold (n_samples,) of each training sample. Each group or ungrouped sample is a fold."""
        n_samples = len(self.samples_)
        if groups is not None and np.size(groups) != n_samples:
            raise DiscernaError(f"groups has {np.size(groups)} values, but there are {n_samples} samples.")
        fold_indices = encode_groups(groups, n_samples)
        if fold_indices.min() == fold_indices.max():
            raise DiscernaError(
                f"{self._path_parameter} cannot be selected from one sample or group. Specify its value."
            )
        return fold_indices

    def _split_grid(self, grid: Grid) -> list[ParameterPath[Self]]:
        """Split `grid` into paths. Each has a copy of this estimator with its other parameters set."""
        paths: dict[tuple[Hashable, ...], ParameterPath[Self]] = {}
        for grid_index, point in enumerate(grid):
            estimator = copy.copy(self)
            estimator.__dict__.update(point)  # `set_params` is too slow to call for every grid point.
            estimator.check_parameters()
            parameter = estimator._path_parameter
            others = [(name, _make_hashable(value)) for name, value in point.items() if name != parameter]
            path = paths.setdefault((parameter, *others), ParameterPath(estimator))
            path.grid_indices.append(grid_index)
            path.values.append(getattr(estimator, parameter))
        return list(paths.values())

    @property
    def _requires_refit(self) -> bool:
        """Whether `fit` estimates something from the samples, so that each fold needs its own fit."""
        return self.metric == "mahalanobis" and self.covariance is None

    @property
    def _minkowski_order(self) -> float:
        return float(self.p) if self.metric == "minkowski" else _METRIC_ORDERS.get(self.metric, 2.0)

    def _build_distance(self, X: np.ndarray) -> Distance:
        if self.metric == "mahalanobis":
            if self.feature_weights is not None:
                raise DiscernaError("feature_weights must be None with metric='mahalanobis'.")
            return Distance.from_covariance(self._resolve_covariance(X), estimate_center(X)[0])
        if self.covariance is not None:
            raise DiscernaError(f"covariance requires metric='mahalanobis', got metric={self.metric!r}.")
        if self.feature_weights is None:
            return Distance(self._minkowski_order, is_cosine=self.metric == "cosine")

        n_features = X.shape[1]
        weights = np.asarray(self.feature_weights, dtype=float)
        is_valid = weights.shape == (n_features,) and np.isfinite(weights).all() and weights.min() >= 0
        if not is_valid or not weights.any():
            raise DiscernaError(
                f"feature_weights must be {n_features} numbers, none negative and not all zero."
            )
        if self.metric == "cosine":
            return Distance(column_scales=np.sqrt(weights), is_cosine=True)
        return Distance.from_weights(self._minkowski_order, weights, estimate_center(X)[0])

    def _resolve_covariance(self, X: np.ndarray) -> np.ndarray:
        """Return the validated `covariance`, or the covariance matrix of `X` if that is None."""
        n_samples, n_features = X.shape
        if n_features > MAX_MAHALANOBIS_FEATURES:
            raise DiscernaError(
                f"metric='mahalanobis' supports at most {MAX_MAHALANOBIS_FEATURES:,} variables, "
                f"got {n_features:,}. Apply it to principal components."
            )
        if self.covariance is None:
            return np.atleast_2d(np.cov(X - estimate_center(X), rowvar=False, ddof=min(1, n_samples - 1)))
        covariance = np.asarray(self.covariance, dtype=float)
        is_valid = (
            covariance.shape == (n_features, n_features)
            and np.isfinite(covariance).all()
            and (np.diag(covariance) >= 0).all()
            and np.abs(covariance - covariance.T).max() <= _SYMMETRY_TOLERANCE * np.abs(covariance).max()
        )
        if not is_valid:
            raise DiscernaError(
                f"covariance must be a symmetric {n_features} x {n_features} matrix "
                "with no negative variance."
            )
        return covariance


def visit_window_weights(
    index: NeighborIndex,
    queries: np.ndarray,
    callback: WeightCallback,
    bandwidths: float | np.ndarray,
    kernel: str,
    sample_weights: float | np.ndarray = 1.0,
) -> None:
    """Pass ``sample_weights * kernel(distance / bandwidths)`` to `callback`, for each block of `queries`.

    `bandwidths` and `sample_weights` are scalars, or have one value for each training sample.
    """

    def weight_block(query_indices: np.ndarray, distances: np.ndarray) -> None:
        scaled_distances = np.where(sample_weights > 0, distances / bandwidths, np.inf)
        weights = next(iterate_kernel_weights(scaled_distances, np.ones(1), kernel))
        callback(query_indices, np.arange(distances.shape[1]), distances, weights * sample_weights)

    index.visit_distances(queries, weight_block)


def _select_largest_weights(
    count: int,
    query_indices: np.ndarray,
    sample_indices: np.ndarray,
    distances: np.ndarray,
    weights: np.ndarray,
) -> dict[str, np.ndarray]:
    """Return the table columns for the `count` largest weights of each query, with a sorting priority."""
    fractions = weights * invert_or_zero(weights.sum(axis=1, keepdims=True))
    listed_distances = np.where(fractions > _MIN_LISTED_FRACTION, distances, 0)
    inverse_max_distances = invert_or_zero(listed_distances.max(axis=1, keepdims=True))
    priorities = fractions * (1 - _DISTANCE_PENALTY * listed_distances * inverse_max_distances)
    top_columns = np.argpartition(-priorities, min(count, priorities.shape[1]) - 1, axis=1)[:, :count]
    rows, ranks = np.nonzero(np.take_along_axis(fractions, top_columns, axis=1) > _MIN_LISTED_FRACTION)
    columns = top_columns[rows, ranks]
    return {
        "sample": query_indices[rows],
        "row": np.broadcast_to(sample_indices, fractions.shape)[rows, columns],
        "distance": distances[rows, columns],
        "share": fractions[rows, columns],
        "priority": priorities[rows, columns],
    }


def _make_hashable(value: object) -> Hashable:
    """Return `value` if it is None or a scalar, and otherwise its identity."""
    return value if value is None or np.isscalar(value) else id(value)
