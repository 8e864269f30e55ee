"""The Parzen-window classifier, with a fixed or a variable bandwidth."""

from typing import override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import GEOMETRIC_INVARIANCES, Cost, EstimatorMetadata, Grid, Parameter, ProblemSize
from discerna.core.storable import storable
from discerna.estimators.discriminant.base import EQUAL_PRIORS, PRIORS
from discerna.estimators.neighbors.base import (
    BANDWIDTH,
    DISTANCE_PARAMETERS,
    KERNEL,
    MIN_BANDWIDTH,
    WeightCallback,
    visit_window_weights,
)
from discerna.estimators.neighbors.search import NeighborIndex
from discerna.estimators.neighbors.tuning import compute_median_radius, search_bandwidths
from discerna.estimators.neighbors.votes import (
    RankedNeighbors,
    Votes,
    count_fixed_window_votes,
    count_variable_window_votes,
    normalize_votes,
)
from discerna.estimators.neighbors.voting import (
    N_NEIGHBORS,
    FoldClassWeights,
    NeighborVoteClassifier,
    VoteAccumulator,
)
from discerna.numerics.scatter import encode_one_hot

WINDOW_PARAMETERS = (
    Parameter(
        "window",
        "One bandwidth for all samples, or the distance to neighbour k + 1.",
        choices=("fixed", "variable"),
    ),
    KERNEL,
    BANDWIDTH,
    Parameter(
        "width", "The bandwidth as a multiple of the samples' median radius.", float, minimum=MIN_BANDWIDTH
    ),
    N_NEIGHBORS,
    PRIORS,
    *DISTANCE_PARAMETERS,
)

_N_SEARCHED_WIDTHS = 12


@storable(
    "estimator.parzen",
    fitted=("class_weights_", "classes_", "curve_", "distance_", "samples_", "targets_"),
    optional=("bandwidth_", "n_neighbors_"),
)
class Parzen(NeighborVoteClassifier):
    """Classifier in which each training sample votes with the weight ``kernel(distance / bandwidth)``.

    Parameters
    ----------
    bandwidth : float or "auto", default="auto"
        Bandwidth of a fixed window. "auto" selects the largest one with the minimum leave-one-out error.
    width : float, default=None
        If `bandwidth` is "auto", set it to this multiple of the median distance of the training samples
        from their median.
    window : {"fixed", "variable"}, default="fixed"
        A variable window contains the `n_neighbors` nearest samples. Its bandwidth is the distance to the
        next one.
    n_neighbors : int or "auto", default="auto"
        Number of samples in a variable window. "auto" selects it as in `KNN`.
    kernel : {"gaussian", "rectangular", "triangular", "epanechnikov", "quartic"}, default="gaussian"
        All kernels but the Gaussian are zero beyond the bandwidth, so a distant sample can be `undecided`.
    priors : "equal" or array-like of shape (n_classes,), default=None
        Prior probabilities. The votes for a class are multiplied by its prior and divided by its number of
        training samples. None leaves the votes unweighted.
    metric : str, default="minkowski"
        One of "minkowski", "euclidean", "manhattan", "chebyshev", "mahalanobis" and "cosine".
    p : float, default=2
        Order of the Minkowski distance, from 1 to infinity.
    feature_weights : array-like of shape (n_features,), default=None
        The weights ``w_j`` in ``(sum_j w_j |x_j - z_j|^p)^(1/p)``. Weights of ``1 / std^p`` are equivalent
        to autoscaling.
    covariance : array-like of shape (n_features, n_features), default=None
        Covariance matrix of the Mahalanobis distance. None means that of the training samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    bandwidth_ : float
        The bandwidth in use. Defined only for a fixed window.
    n_neighbors_ : int
        The k in use. Defined only for a variable window.
    curve_ : dict or None
        The arrays ``"bandwidth"`` or ``"n_neighbors"``, and ``"error"``, of the leave-one-out curve, if the
        value was selected.

    References
    ----------
    Parzen, E. (1962). On estimation of a probability density function and mode. Annals of Mathematical
    Statistics, 33(3), 1065-1076.

    Examples
    --------
    >>> from discerna import Parzen
    >>> model = Parzen(1.0, kernel="epanechnikov").fit([[0.0], [3.0]], ["a", "b"])
    >>> model.predict([[2.5]]).tolist(), model.undecided([[2.5], [9.0]]).tolist()
    (['b'], [False, True])
    """

    metadata = EstimatorMetadata(
        "Parzen windows",
        parameters=WINDOW_PARAMETERS,
        invariances=GEOMETRIC_INVARIANCES,
        complexity_parameter="width",
        flexibility=7,
        command_defaults=EQUAL_PRIORS,
        diagnostics="neighbors",
        cost=Cost(seconds=0.027, overhead=0.0012, samples=1.7, features=0.5, classes=0.4, points=0.3),
        retained_data="rows",
    )

    def __init__(
        self,
        bandwidth: float | str = "auto",
        *,
        width: float | None = None,
        window: str = "fixed",
        n_neighbors: int | str = "auto",
        kernel: str = "gaussian",
        priors: ArrayLike | None = None,
        metric: str = "minkowski",
        p: float = 2,
        feature_weights: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
    ) -> None:
        self.bandwidth = bandwidth
        self.width = width
        self.window = window
        self.n_neighbors = n_neighbors
        self.kernel = kernel
        self.priors = priors
        self.metric = metric
        self.p = p
        self.feature_weights = feature_weights
        self.covariance = covariance

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        if self.window == "variable":
            return super().build_search_grid(size)
        if self.bandwidth != "auto":
            return [{}]
        # Widths decrease by factors of sqrt(2). A kernel of bounded support needs a wider window.
        max_width = 1 if self.kernel == "gaussian" else 4
        widths = [max_width * 2 ** (-step / 2) for step in range(_N_SEARCHED_WIDTHS)]
        return [{"width": float(f"{width:.2g}")} for width in widths]

    @property
    def _path_parameter(self) -> str:
        if self.window == "variable":
            return "n_neighbors"
        return "width" if self.width is not None and self.bandwidth == "auto" else "bandwidth"

    @property
    def _requires_refit(self) -> bool:
        return super()._requires_refit or self._path_parameter == "width"

    def _fit_path_parameter(self) -> None:
        if self.window == "variable":
            super()._fit_path_parameter()
        else:
            self.bandwidth_ = float(self._select_path_value()) * self._get_path_unit()

    def _get_path_unit(self) -> float:
        """Return the bandwidth for which the path parameter of a fixed window is 1."""
        if self._path_parameter != "width":
            return 1.0
        return self._get_cached("radius", lambda: compute_median_radius(self._get_index()))

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        if self.window == "variable":
            return super()._compute_scores(X)
        bandwidths = np.array([self.bandwidth_])
        return self._evaluate_bandwidths(self._get_index(), X, bandwidths, keep_proportions=True)[0]

    def _compute_path_errors(self, fold_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        if self.window == "variable":
            return super()._compute_path_errors(fold_indices)
        index = self._get_index(fold_indices)

        def compute_errors(bandwidths: np.ndarray, sample_indices: np.ndarray) -> np.ndarray:
            winners = self._evaluate_bandwidths(index, sample_indices, bandwidths, keep_proportions=False)
            return self._compute_error_rates(winners, self.targets_[sample_indices])

        return search_bandwidths(index, compute_errors)

    def _count_votes(self, ranked: RankedNeighbors, k_values: np.ndarray) -> Votes:
        return count_variable_window_votes(ranked, k_values, self.kernel, has_priors=self.priors is not None)

    def _evaluate_path(
        self,
        queries: np.ndarray,
        values: list[float],
        keep_proportions: bool,
        fold_indices: np.ndarray | None = None,
        fold_weights: FoldClassWeights | None = None,
        n_searches: float = 1,
    ) -> np.ndarray:
        if self.window == "variable":
            return super()._evaluate_path(
                queries, values, keep_proportions, fold_indices, fold_weights, n_searches
            )
        bandwidths = np.multiply(values, self._get_path_unit())
        index = self._get_index(fold_indices)
        return self._evaluate_bandwidths(index, queries, bandwidths, keep_proportions, fold_weights)

    def _evaluate_bandwidths(
        self,
        index: NeighborIndex,
        queries: np.ndarray,
        bandwidths: np.ndarray,
        keep_proportions: bool,
        fold_weights: FoldClassWeights | None = None,
    ) -> np.ndarray:
        """Return the `VoteAccumulator.result` of `queries` for fixed windows of the given `bandwidths`."""
        n_classes = len(self.class_weights_)
        y_one_hot = self._get_cached("y_one_hot", lambda: encode_one_hot(self.targets_, n_classes))
        accumulator = VoteAccumulator(len(bandwidths), len(queries), n_classes, keep_proportions)

        def count_block(query_indices: np.ndarray, distances: np.ndarray) -> None:
            class_weights = self._get_query_class_weights(index, queries, query_indices, fold_weights)
            votes = count_fixed_window_votes(
                distances, bandwidths, self.kernel, y_one_hot, has_priors=self.priors is not None
            )
            accumulator.add_block(query_indices, normalize_votes(votes.apply_class_weights(class_weights)))

        index.visit_distances(queries, count_block)
        return accumulator.result

    def _visit_weights(self, index: NeighborIndex, queries: np.ndarray, callback: WeightCallback) -> None:
        if self.window == "variable":
            super()._visit_weights(index, queries, callback)
        else:
            visit_window_weights(
                index, queries, callback, self.bandwidth_, self.kernel, self._get_sample_weights()
            )
