"""The recursive feature machine: a kernel discriminant with a learnt metric."""

from typing import override

import numpy as np

from discerna.core.base import (
    GEOMETRIC_INVARIANCES,
    Classifier,
    Cost,
    EstimatorMetadata,
    Grid,
    Parameter,
    ProblemSize,
)
from discerna.core.storable import storable
from discerna.estimators.kernel.kernel_discriminant import KernelDiscriminant
from discerna.estimators.kernel.kernel_ridge import (
    compute_balanced_weights,
    compute_kernel,
    compute_median_squared_distance,
    compute_squared_distances,
    encode_targets,
)
from discerna.numerics.gram import compute_sorted_eigenpairs, compute_span_coordinates
from discerna.numerics.scatter import center_columns, invert_or_zero

_MAX_METRIC_SAMPLES = 600
"""The metric is learnt on at most this many samples, since each round takes cubic time."""
_COINCIDENCE_TOLERANCE = 1e-5
"""Samples closer than this many median distances coincide. The kernel has no gradient there."""


@storable("estimator.feature_machine", fitted=("center_", "classes_", "discriminant_", "projection_"))
class RecursiveFeatureMachine(Classifier):
    """Kernel discriminant whose metric is stretched along the directions in which its output varies.

    Each round fits kernel ridge regression with the kernel exp(-|M^(1/2) (x - z)| / h), and replaces M by
    the square root of the mean outer product of the gradients of the fit. h is the median distance, and all
    classes get the same total weight. Above 600 samples, M is learnt on a random subset of that size.

    Parameters
    ----------
    metric : {"diagonal", "full"}, default="diagonal"
        Whether M weights each feature, or any linear combinations of the features.
    n_rounds : int, default=2
        Number of updates of M. With 0, this is `KernelDiscriminant`.
    ridge : float, default=0.1
        Regularization strength. Larger values give smoother decision boundaries.
    calibrate : bool, default=True
        Whether to fit a temperature to the leave-one-out responses, as `KernelDiscriminant` does. M has seen
        their labels, so with many features the probabilities are overconfident.
    random_state : int or None, default=0
        Seed for drawing subsets of large training sets.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    center_ : ndarray of shape (n_features,)
        Mean of the samples that M was learnt on.
    projection_ : ndarray of shape (n_features,) or (n_features, n_directions)
        The weight of each feature, or a matrix P with M = P P'.
    discriminant_ : KernelDiscriminant
        The classifier of the projected samples.

    References
    ----------
    Radhakrishnan, A., Beaglehole, D., Pandit, P. and Belkin, M. (2024). Mechanism for feature learning in
    neural networks and backpropagation-free machine learning models. Science, 383, 1461-1467.

    Examples
    --------
    >>> from discerna import RecursiveFeatureMachine
    >>> X, y = [[0, 0], [0, 4], [0, 8], [3, 0], [3, 4], [3, 8]], list("aaabbb")
    >>> int(RecursiveFeatureMachine().fit(X, y).projection_.argmax())
    0
    """

    metadata = EstimatorMetadata(
        "Recursive feature machine",
        parameters=(
            Parameter("metric", "The form of the learnt metric.", choices=("diagonal", "full")),
            Parameter("n_rounds", "The number of updates of the metric.", int, minimum=0, maximum=100),
            Parameter("ridge", "Regularization strength.", float, minimum=1e-8),
            Parameter("calibrate", "Whether to calibrate probabilities on leave-one-out responses.", bool),
        ),
        invariances=GEOMETRIC_INVARIANCES,
        flexibility=8,
        command_defaults={"calibrate": False},
        cost=Cost(seconds=0.17, samples=1.1, features=0.2, classes=0.2),
        retained_data="rows",
    )

    def __init__(
        self,
        metric: str = "diagonal",
        *,
        n_rounds: int = 2,
        ridge: float = 0.1,
        calibrate: bool = True,
        random_state: int | None = 0,
    ) -> None:
        self.metric = metric
        self.n_rounds = n_rounds
        self.ridge = ridge
        self.calibrate = calibrate
        self.random_state = random_state

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        return [{"metric": "diagonal"}, {"metric": "full"}]

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray) -> None:
        indices = _draw_metric_samples(y_encoded, self.random_state)
        self.center_, X_centered = center_columns(X[indices])
        basis = None
        if self.metric == "full" and X.shape[1] > len(indices):
            # All gradients lie in the span of the samples, so M needs no more dimensions than that.
            basis, X_centered = compute_span_coordinates(X_centered)
        projection = (
            np.ones(X_centered.shape[1]) if self.metric == "diagonal" else np.eye(X_centered.shape[1])
        )
        for _ in range(self.n_rounds):
            projection = _update_projection(X_centered, y_encoded[indices], projection, self.ridge)
        self.projection_ = projection if basis is None else basis @ projection
        self.discriminant_ = KernelDiscriminant(
            ridge=self.ridge, calibrate=self.calibrate, random_state=self.random_state
        ).fit(_project(X - self.center_, self.projection_), y_encoded)

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return self.discriminant_._compute_scores(_project(X - self.center_, self.projection_))


def _draw_metric_samples(y_encoded: np.ndarray, seed: int | None) -> np.ndarray:
    """Return the indices of up to `_MAX_METRIC_SAMPLES` samples, drawn with equal weight for every class."""
    keys = np.random.default_rng(seed).exponential(size=len(y_encoded)) * np.bincount(y_encoded)[y_encoded]
    return np.sort(np.argsort(keys)[:_MAX_METRIC_SAMPLES])


def _project(X: np.ndarray, projection: np.ndarray) -> np.ndarray:
    return X * projection if projection.ndim == 1 else X @ projection


def _update_projection(
    X: np.ndarray, y_encoded: np.ndarray, projection: np.ndarray, ridge: float
) -> np.ndarray:
    """Fit the centered `X` (t, p) under `projection` P, and return the fourth root of the gradients' scatter.

    With u = x P, the kernel values k_ij and the coefficients a, the gradient of a class score at sample i is
    proportional to sum_j a_j k_ij (u_i - u_j) P' / |u_i - u_j|. P is (p,) or a symmetric (p, p).
    """
    class_counts = np.maximum(np.bincount(y_encoded), 1).astype(float)
    sample_weight = compute_balanced_weights(y_encoded, class_counts)
    projected = _project(X, projection)
    squared_distances = compute_squared_distances(projected, projected)
    median = compute_median_squared_distance(squared_distances)
    kernel_matrix = compute_kernel(squared_distances, median, "exponential", 1.0)
    targets = encode_targets(y_encoded, len(class_counts))
    coefficients = np.linalg.solve(kernel_matrix + np.diag(ridge / sample_weight), targets)
    distances = np.sqrt(squared_distances / median)
    kernel_matrix *= invert_or_zero(distances * (distances > _COINCIDENCE_TOLERANCE))
    pair_weights = _compute_pair_weights(kernel_matrix, coefficients, sample_weight)
    directions = _project(projected, projection)
    products = pair_weights @ directions
    scatter = (directions * products).sum(axis=0).clip(0) if projection.ndim == 1 else directions.T @ products
    if not scatter.any():
        return projection
    if projection.ndim == 1:
        return (scatter / scatter.max()) ** 0.25
    eigenvalues, eigenvectors = compute_sorted_eigenpairs(scatter)
    return eigenvectors * (eigenvalues / eigenvalues[0]) ** 0.25 @ eigenvectors.T


def _compute_pair_weights(slopes: np.ndarray, coefficients: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Q (t, t) such that V'QV = sum_ic w_i g_ic g_ic', with g_ic = sum_j a_jc s_ij (v_i - v_j).

    Expanding the square sums over the classes c first, so the time hardly depends on their number.
    """
    totals = slopes @ coefficients
    cross_terms = (weights[:, None] * totals) @ coefficients.T * slopes
    weighted_slopes = slopes * np.sqrt(weights)[:, None]
    pair_weights = (weighted_slopes.T @ weighted_slopes) * (coefficients @ coefficients.T)
    pair_weights -= cross_terms + cross_terms.T
    pair_weights.flat[:: len(weights) + 1] += weights * np.vecdot(totals, totals)
    return pair_weights
