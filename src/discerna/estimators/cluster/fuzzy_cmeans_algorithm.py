"""Fuzzy c-means (Bezdek, 1981).

With the exponent m, the memberships u_ik are proportional to ``d_ik^(-2 / (m - 1))`` and sum to 1 for each
sample. The centers are ``c_k = sum_i u_ik^m x_i / sum_i u_ik^m``. Alternating these two updates decreases the
objective ``sum_ik u_ik^m d_ik^2``.
"""

from dataclasses import dataclass

import numpy as np

from discerna.core.events import report_progress
from discerna.estimators.cluster.centers import (
    compute_center_distances,
    compute_squared_distances,
    initialize_kmeans_plusplus,
)
from discerna.numerics.scatter import estimate_center
from discerna.numerics.threads import map_threads, split_into_blocks


@dataclass(frozen=True)
class FuzzyCMeansResult:
    """The `centers` (n_clusters, n_features) and `memberships` (n_samples, n_clusters) of one run."""

    centers: np.ndarray
    memberships: np.ndarray
    objective: float
    n_iter: int
    converged: bool


def run_fuzzy_cmeans(
    X: np.ndarray,
    init: int | np.ndarray,
    exponent: float = 2.0,
    max_iter: int = 300,
    tolerance: float = 1e-7,
    seed: int = 0,
) -> FuzzyCMeansResult:
    """Cluster `X` from the centers `init`, or from that number of k-means++ centers drawn with `seed`.

    The iteration stops when no center moves by more than `tolerance` times ``sqrt(objective / n_samples)``,
    the typical distance from a sample to a center.
    """
    origin = estimate_center(X)
    X_centered = X - origin
    squared_norms = np.einsum("ij,ij->i", X_centered, X_centered)
    if isinstance(init, np.ndarray):
        centers = init - origin
    else:
        centers = initialize_kmeans_plusplus(X_centered, init, np.random.default_rng(seed))

    n_iter, converged = 0, False
    while n_iter < max_iter and not converged:
        report_progress("Fuzzy c-means", n_iter, max_iter)
        new_centers, objective = _update_centers(X_centered, squared_norms, centers, exponent)
        max_squared_shift = np.square(new_centers - centers).sum(axis=1).max()
        converged = bool(max_squared_shift <= tolerance**2 * objective / len(X))
        centers = new_centers
        n_iter += 1

    squared_distances = compute_squared_distances(centers, X_centered)
    memberships = _convert_to_memberships(squared_distances, exponent)
    objective = float(np.vdot(memberships**exponent, squared_distances))
    return FuzzyCMeansResult(centers + origin, memberships.T, objective, n_iter, converged)


def compute_memberships(X: np.ndarray, centers: np.ndarray, exponent: float = 2.0) -> np.ndarray:
    """Compute the memberships (n_samples, n_clusters). A sample at a center has membership 1 there."""
    return _convert_to_memberships(compute_squared_distances(centers, X), exponent).T


def _convert_to_memberships(squared_distances: np.ndarray, exponent: float) -> np.ndarray:
    """Convert squared distances to memberships. Both have shape (n_clusters, n_samples)."""
    memberships = np.maximum(squared_distances, np.finfo(float).tiny)
    np.divide(memberships.min(axis=0), memberships, out=memberships)
    if exponent != 2:
        memberships **= 1 / (exponent - 1)
    memberships /= memberships.sum(axis=0)
    return memberships


def _update_centers(
    X: np.ndarray, squared_norms: np.ndarray, centers: np.ndarray, exponent: float
) -> tuple[np.ndarray, float]:
    """Return the centers after one iteration, and the objective at the old `centers`."""

    def sum_block(block: slice) -> tuple[np.ndarray, np.ndarray, float]:
        squared_distances = compute_center_distances(centers, X[block], squared_norms[block])
        weights = _convert_to_memberships(squared_distances, exponent) ** exponent
        return weights @ X[block], weights.sum(axis=1), float(np.vdot(weights, squared_distances))

    block_sums = map_threads(sum_block, split_into_blocks(len(X), len(centers), max_elements=2**16))
    weighted_sums, weight_sums, objective = (np.sum(values, axis=0) for values in zip(*block_sums))
    weight_sums = weight_sums[:, None]
    new_centers = np.divide(weighted_sums, weight_sums, out=centers.copy(), where=weight_sums > 0)
    return new_centers, float(objective)
