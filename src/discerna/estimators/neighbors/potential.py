"""The potential-function classifier."""

from collections.abc import Callable
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import GEOMETRIC_INVARIANCES, Cost, EstimatorMetadata, Grid, Parameter, ProblemSize
from discerna.core.errors import DiscernaError
from discerna.core.events import report_progress
from discerna.core.storable import storable
from discerna.estimators.discriminant.base import EQUAL_PRIORS
from discerna.estimators.neighbors.base import WeightCallback, visit_window_weights
from discerna.estimators.neighbors.distances import TIE_TOLERANCE
from discerna.estimators.neighbors.kernels import evaluate_kernel
from discerna.estimators.neighbors.parzen import WINDOW_PARAMETERS, Parzen
from discerna.estimators.neighbors.search import NeighborIndex
from discerna.estimators.neighbors.tuning import compute_median_radius
from discerna.estimators.neighbors.votes import count_fixed_window_votes, normalize_votes
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import encode_one_hot
from discerna.numerics.threads import split_into_blocks

MAX_SAMPLES = 20_000
"""Bounds the training time, which is quadratic in the number of samples."""

# Up to this number of samples, all distances (200 MB) are computed once for all points of a grid.
_MAX_SHARED_DISTANCE_SAMPLES = 5000
# The potentials of samples that are charged repeatedly are kept for later passes, up to 240 MB.
_MAX_CACHED_POTENTIALS = 3e7
# Charges are added one by one within a block, and the other potentials are then updated together.
_BLOCK_SIZE = 128
# A smaller potential is the clipped tail of a Gaussian kernel, and counts as zero.
_MIN_POTENTIAL = 1e-200


@storable(
    "estimator.potential",
    fitted=(
        "charges_",
        "class_weights_",
        "classes_",
        "converged_",
        "curve_",
        "distance_",
        "n_iter_",
        "samples_",
        "targets_",
        "widths_",
    ),
    optional=("bandwidth_", "n_neighbors_"),
)
class PotentialFunctions(Parzen):
    """Parzen-window classifier in which each training sample has a learned integer weight, its charge.

    The charges start at 0. Each pass over the training samples adds 1 to the charge of every sample that
    is misclassified or undecided, until a pass finds none. The result depends on the order of the samples.

    Parameters
    ----------
    bandwidth : float or "auto", default="auto"
        Bandwidth of a fixed window. "auto" selects it as in `Parzen`, before the charges are learned.
    width : float, default=None
        If `bandwidth` is "auto", set it to this multiple of the median distance of the training samples
        from their median.
    window : {"fixed", "variable"}, default="fixed"
        A variable window gives each training sample its own bandwidth, the distance to its neighbor
        ``n_neighbors + 1``.
    n_neighbors : int or "auto", default="auto"
        Number of samples in a variable window. "auto" selects it as in `Parzen`.
    kernel : {"gaussian", "rectangular", "triangular", "epanechnikov", "quartic"}, default="gaussian"
        All kernels but the Gaussian are zero beyond the bandwidth, so a distant sample can be `undecided`.
    max_iter : int, default=20
        Maximum number of passes over the training samples.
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
    charges_ : ndarray of shape (n_samples,)
        Charge of each training sample. A sample with charge 0 does not affect predictions.
    widths_ : ndarray of shape (n_samples,)
        Bandwidth of each training sample.
    n_iter_ : int
        Number of passes made.
    converged_ : bool
        Whether the last pass classified every training sample correctly.

    References
    ----------
    Aizerman, M. A., Braverman, E. M. and Rozonoer, L. I. (1964). Theoretical foundations of the potential
    function method in pattern recognition learning. Automation and Remote Control, 25, 821-837.

    Examples
    --------
    >>> from discerna import PotentialFunctions
    >>> model = PotentialFunctions(1.0).fit([[0.0], [0.5], [3.0]], ["a", "a", "b"])
    >>> model.charges_.tolist(), model.predict([[2.5]]).tolist()
    ([1, 0, 1], ['b'])
    """

    metadata = EstimatorMetadata(
        "Potential functions",
        parameters=(
            *WINDOW_PARAMETERS,
            Parameter("max_iter", "The maximum number of passes over the samples.", int, minimum=1),
        ),
        invariances=GEOMETRIC_INVARIANCES - {"row order"},
        complexity_parameter="width",
        flexibility=8,
        command_defaults=EQUAL_PRIORS,
        diagnostics="neighbors",
        cost=Cost(seconds=0.06, overhead=0.0017, samples=1.5, features=0.2, classes=0.2, points=0.9),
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
        max_iter: int = 20,
        priors: ArrayLike | None = None,
        metric: str = "minkowski",
        p: float = 2,
        feature_weights: ArrayLike | None = None,
        covariance: ArrayLike | None = None,
    ) -> None:
        super().__init__(
            bandwidth,
            width=width,
            window=window,
            n_neighbors=n_neighbors,
            kernel=kernel,
            priors=priors,
            metric=metric,
            p=p,
            feature_weights=feature_weights,
            covariance=covariance,
        )
        self.max_iter = max_iter

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        _check_sample_count(size.n_samples)
        return super().build_search_grid(size)[::2]  # Half the points, because each needs its own training.

    @property
    def _requires_refit(self) -> bool:
        return True

    def _score_folds(self, folds: Folds, values: list[float]) -> np.ndarray:
        scores = np.empty((len(values), *folds.test_indices.shape, folds.n_classes))
        for fold, X_test in enumerate(folds.X_test):
            self._store_labeled_samples(*folds.get_training_set(fold), folds.n_classes)
            if len(self.samples_) <= _MAX_SHARED_DISTANCE_SAMPLES:
                self._cache["distances"] = _map_distances(self._get_index(), self.samples_)
            for value_index, value in enumerate(values):
                setattr(self, self._path_parameter, value)
                self._fit_path_parameter()
                scores[value_index, fold] = self._compute_scores(X_test)
        return scores

    def _fit_path_parameter(self) -> None:
        X = self.samples_
        _check_sample_count(len(X))
        super()._fit_path_parameter()
        if self.window == "variable":
            index = self._get_index()
            # The nearest sample is the query itself, so neighbor k + 1 is the last of k + 2.
            neighbors = index.find_nearest(X, min(self.n_neighbors_ + 2, len(X)))
            self.widths_ = np.maximum(
                neighbors.distances[:, -1], TIE_TOLERANCE * compute_median_radius(index)
            )
        else:
            self.widths_ = np.full(len(X), self.bandwidth_)
        self._fit_charges()
        self._cache.pop("charged_index", None)

    def _fit_charges(self) -> None:
        y_encoded = self.targets_
        n_samples, n_classes = len(y_encoded), len(self.class_weights_)
        self.charges_ = np.zeros(n_samples, dtype=int)
        potentials = np.zeros((n_classes, n_samples))
        blocks = split_into_blocks(n_samples, 1, _BLOCK_SIZE)
        block_kernels = [
            self._compute_unit_potentials(np.arange(n_samples)[block], block) for block in blocks
        ]
        cached_rows: dict[int, np.ndarray] = dict(enumerate(block_kernels[0])) if len(blocks) == 1 else {}
        for iteration in range(self.max_iter):
            if n_samples > _MAX_SHARED_DISTANCE_SAMPLES:
                report_progress("Learning the charges", iteration, self.max_iter)
            self.n_iter_ = iteration + 1
            self.converged_ = True
            for block, block_kernel in zip(blocks, block_kernels):
                positions = _select_charged_samples(potentials[:, block], y_encoded[block], block_kernel)
                charged = [block.start + position for position in positions]
                rows = {sample: cached_rows[sample] for sample in charged if sample in cached_rows}
                if new_samples := [sample for sample in charged if sample not in rows]:
                    rows |= zip(new_samples, self._compute_unit_potentials(np.array(new_samples)))
                for sample in charged:
                    potentials[y_encoded[sample]] += rows[sample]
                    self.charges_[sample] += 1
                    if self.charges_[sample] == 2 and len(cached_rows) * n_samples < _MAX_CACHED_POTENTIALS:
                        cached_rows[sample] = rows[sample].copy()
                    self.converged_ = False
            if self.converged_:
                break

    def _compute_unit_potentials(self, source_indices: np.ndarray, block: slice | None = None) -> np.ndarray:
        """Compute the potential of a unit charge on each source, at all samples or at those of `block`."""
        widths = self.widths_[source_indices, None]
        sample_weights = self._get_sample_weights()[source_indices, None]

        def compute_potentials(rows: np.ndarray | slice, distances: np.ndarray) -> np.ndarray:
            weights = evaluate_kernel(self.kernel, distances / widths[rows])
            return np.multiply(weights, sample_weights[rows], out=weights)

        if "distances" in self._cache:
            return compute_potentials(
                slice(None), self._cache["distances"][source_indices, block or slice(None)]
            )
        index = self._get_index() if block is None else NeighborIndex(self.samples_[block], self.distance_)
        return _map_distances(index, self.samples_[source_indices], compute_potentials)

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        n_classes = len(self.class_weights_)
        charged = np.flatnonzero(self.charges_)
        index = self._get_cached(
            "charged_index", lambda: NeighborIndex(self.samples_[charged], self.distance_)
        )
        sample_votes = encode_one_hot(self.targets_[charged], n_classes)
        sample_votes *= (self.charges_ * self._get_sample_weights())[charged, None]
        scores = np.empty((len(X), n_classes))

        def count_block(query_indices: np.ndarray, distances: np.ndarray) -> None:
            scaled_distances = distances / self.widths_[charged]
            votes = count_fixed_window_votes(
                scaled_distances, np.ones(1), self.kernel, sample_votes, has_priors=False
            )
            scores[query_indices] = normalize_votes(votes)[0]

        index.visit_distances(X, count_block)
        return scores

    def _visit_weights(self, index: NeighborIndex, queries: np.ndarray, callback: WeightCallback) -> None:
        sample_weights = self.charges_ * self._get_sample_weights()
        visit_window_weights(index, queries, callback, self.widths_, self.kernel, sample_weights)


def _map_distances(
    index: NeighborIndex,
    queries: np.ndarray,
    function: Callable[[np.ndarray, np.ndarray], np.ndarray] = lambda _, distances: distances,
) -> np.ndarray:
    """Stack ``function(query_indices, distances)`` of all blocks of `queries`, as (n_queries, n_points)."""
    result = np.empty((len(queries), len(index.points)))

    def store_block(query_indices: np.ndarray, distances: np.ndarray) -> None:
        result[query_indices] = function(query_indices, distances)

    index.visit_distances(queries, store_block)
    return result


def _select_charged_samples(
    potentials: np.ndarray, y_encoded: np.ndarray, kernel_matrix: np.ndarray
) -> list[int]:
    """Return the samples of a block that are misclassified when it is their turn, and so gain a charge."""
    potentials = potentials.copy()
    is_other_class = np.arange(len(potentials))[:, None] != y_encoded
    max_other_potentials = (potentials * is_other_class).max(axis=0)
    charged = []
    for sample, class_index in enumerate(y_encoded.tolist()):
        class_potentials = potentials[class_index]
        if _is_misclassified(class_potentials.item(sample), max_other_potentials.item(sample)):
            charged.append(sample)
            class_potentials += kernel_matrix[sample]
            # Potentials only increase, so the maximum needs an update from this class alone.
            np.maximum(
                max_other_potentials, class_potentials * is_other_class[class_index], out=max_other_potentials
            )
    return charged


def _is_misclassified(true_potential: float, max_other_potential: float) -> bool:
    """Return whether the potential of the true class is not the unique maximum."""
    return true_potential < _MIN_POTENTIAL or max_other_potential >= true_potential * (1 - TIE_TOLERANCE)


def _check_sample_count(n_samples: int) -> None:
    if n_samples > MAX_SAMPLES:
        raise DiscernaError(
            f"Potential functions support at most {MAX_SAMPLES:,} samples, got {n_samples:,}. "
            "Use the method knn."
        )
