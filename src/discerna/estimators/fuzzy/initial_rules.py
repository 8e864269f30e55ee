"""The initial rules of ANFIS: from a grid, from subtractive clustering, or from fuzzy c-means.

The clustering functions take `points` (n_samples, n_features + n_outputs): the inputs followed by the
targets, each scaled to the range from 0 to 1.
"""

import numpy as np

from discerna.estimators.cluster.fuzzy_cmeans_algorithm import run_fuzzy_cmeans
from discerna.estimators.fuzzy.memberships import make_parameters
from discerna.estimators.fuzzy.sugeno import SugenoSystem

# MATLAB's defaults for subtractive clustering. The ratios are relative to the potential of the first center.
_ACCEPT_RATIO = 0.5
_REJECT_RATIO = 0.15
_SQUASH_FACTOR = 1.25
# Memberships of exactly 0 and 1 would give infinite and zero z-scores.
_MEMBERSHIP_BOUNDS = (1e-300, 1 - 1e-6)


def build_grid_system(
    membership_type: str, term_counts: np.ndarray, minimum: np.ndarray, maximum: np.ndarray
) -> SugenoSystem:
    """Build a rule for each combination of evenly spaced terms. Adjacent terms cross at membership 1/2.

    Input j has ``term_counts[j]`` terms from ``minimum[j]`` to ``maximum[j]``. An input with a count of 1
    is not used in the premises.
    """
    used_features = np.flatnonzero(term_counts > 1)
    used_counts = term_counts[used_features]
    input_indices = np.repeat(used_features, used_counts)
    first_terms = np.cumsum(used_counts) - used_counts
    term_ranks = np.arange(len(input_indices)) - np.repeat(first_terms, used_counts)
    spacings = (maximum - minimum)[input_indices] / (term_counts[input_indices] - 1)
    centers = minimum[input_indices] + spacings * term_ranks

    n_rules = used_counts.prod()
    combinations = np.indices(tuple(used_counts)).reshape(len(used_counts), n_rules).T
    rules = np.zeros((n_rules, len(term_counts)), dtype=int)
    rules[:, used_features] = combinations + first_terms + 1
    return _build_system(membership_type, input_indices, centers, spacings / 2, rules)


def build_cluster_system(membership_type: str, centers: np.ndarray, half_widths: np.ndarray) -> SugenoSystem:
    """Build a rule for each row of `centers` and `half_widths` (n_rules, n_features).

    An input with a half width of 0 is not used in the premises.
    """
    n_rules = len(centers)
    used_features = np.flatnonzero(half_widths.all(axis=0))
    input_indices = np.repeat(used_features, n_rules)
    rules = np.zeros(centers.shape, dtype=int)
    rules[:, used_features] = np.arange(1, len(input_indices) + 1).reshape(len(used_features), n_rules).T
    term_centers = centers[:, used_features].T.ravel()
    term_widths = half_widths[:, used_features].T.ravel()
    return _build_system(membership_type, input_indices, term_centers, term_widths, rules)


def find_subtractive_centers(
    points: np.ndarray, weights: np.ndarray, radius: float, max_centers: int
) -> np.ndarray:
    """Return the indices of the centers of subtractive clustering (Chiu, 1994), by decreasing potential.

    The potential of point i is ``sum_j weights_j exp(-4 d_ij^2 / radius^2)``. Each new center reduces the
    potential of the points around it.
    """
    scaled = (points - points.mean(axis=0)) / radius
    squared_norms = np.vecdot(scaled, scaled)
    squared_distances = np.maximum(squared_norms[:, None] + squared_norms - 2 * (scaled @ scaled.T), 0)
    potentials = np.exp(-4 * squared_distances) @ weights
    first_potential = potentials.max()
    center_distances = np.full(len(points), np.inf)
    center_indices: list[int] = []
    while len(center_indices) < max_centers:
        ratios = potentials / first_potential
        accepted_mask = (ratios > _ACCEPT_RATIO) | (
            (ratios >= _REJECT_RATIO) & (center_distances + ratios >= 1)
        )
        if not accepted_mask.any():
            break
        center = int(np.where(accepted_mask, potentials, 0).argmax())
        center_indices.append(center)
        potentials[potentials > potentials[center]] = 0  # These were rejected as too close to a center.
        potentials -= potentials[center] * np.exp(-4 * squared_distances[center] / _SQUASH_FACTOR**2)
        center_distances = np.minimum(center_distances, np.sqrt(squared_distances[center]))
    return np.array(center_indices)


def fit_cmeans_clusters(
    points: np.ndarray, init: int | np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the centers of fuzzy c-means, and Gaussian widths that approximate its memberships u.

    Both have shape (n_rules, n_columns). A width is the mean over the points of ``|x - c| / sqrt(-2 ln u)``.
    """
    result = run_fuzzy_cmeans(points, init, max_iter=100, tolerance=1e-5, seed=seed)
    z_scores = np.sqrt(-2 * np.log(np.clip(result.memberships, *_MEMBERSHIP_BOUNDS)))
    width_sums = [(1 / z) @ np.abs(points - center) for center, z in zip(result.centers, z_scores.T)]
    return result.centers, np.array(width_sums) / len(points)


def _build_system(
    membership_type: str,
    input_indices: np.ndarray,
    centers: np.ndarray,
    half_widths: np.ndarray,
    rules: np.ndarray,
) -> SugenoSystem:
    """Build a system whose consequents are still to be fitted."""
    return SugenoSystem(
        membership_types=np.full(len(input_indices), membership_type),
        input_indices=input_indices,
        parameters=make_parameters(membership_type, centers, half_widths),
        rules=rules,
        consequents=np.zeros((0, 0, 0)),
    )
