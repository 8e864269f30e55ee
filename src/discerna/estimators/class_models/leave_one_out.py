"""Exact leave-one-out distances from the principal subspace, from a single eigendecomposition.

In the basis of the principal axes of all n samples, with scatter eigenvalues d, removing the sample
with scores t leaves the scatter diag(d) - c t t', where c = n / (n - 1). Its eigenvalues m solve the
secular equation sum t^2 / (d - m) = 1 / c (Golub, 1973), and the squared score of the removed sample
on the corresponding axis is 1 / sum t^2 / (d - m)^2.
"""

import numpy as np

from discerna.estimators.class_models.subspace import MIN_VARIANCE_RATIO, Subspace, accumulate_distances
from discerna.numerics.gram import compute_sorted_eigenpairs
from discerna.numerics.scatter import EPSILON, center_columns
from discerna.numerics.threads import split_into_blocks

_MAX_ITERATIONS = 40
_ROOT_TOLERANCE = 1e-10
"""The relative change of a root at which its iteration stops."""
_MAX_SCATTER_FRACTION = 0.9999
"""Removing a sample with a larger fraction of the total scatter loses precision, so it is refitted."""


def compute_leave_one_out_distances(X: np.ndarray, n_components: int) -> np.ndarray:
    """Return leave-one-out h and q for 0 to `n_components` components, (2, n_samples, n_components + 1)."""
    n_samples, n_features = X.shape
    is_tall = n_features <= n_samples
    _, X_centered = center_columns(X)
    squared_norms = np.vecdot(X_centered, X_centered) * (n_samples / (n_samples - 1)) ** 2
    eigenvalues, eigenvectors = compute_sorted_eigenpairs(
        X_centered.T @ X_centered if is_tall else X_centered @ X_centered.T
    )
    rank = int(np.count_nonzero(eigenvalues))
    roots, squared_scores = np.zeros((2, n_samples, n_components))
    if not (rank and n_components):
        return accumulate_distances(squared_scores, roots, squared_norms)

    scale = eigenvalues[0]
    eigenvalues, eigenvectors = eigenvalues[:rank], eigenvectors[:, :rank]
    weights = (X_centered @ eigenvectors) ** 2 if is_tall else eigenvectors**2 * eigenvalues
    # Perturbations at the level of rounding error separate equal poles and make every weight positive.
    # The appended pole at zero brackets the last root.
    poles = np.append(eigenvalues / scale * (1 - 16 * EPSILON * np.arange(rank)), 0.0)
    weights = np.pad(weights / scale, ((0, 0), (0, 1))) + EPSILON**3
    downdate_inverse = (n_samples - 1) / n_samples
    n_roots = min(n_components, rank)
    for block in split_into_blocks(n_samples, rank * n_roots, max_elements=2**15):
        roots[block, :n_roots], squared_scores[block, :n_roots] = _solve_secular_equation(
            poles, weights[block], n_roots, downdate_inverse
        )
    scales = np.where(roots > MIN_VARIANCE_RATIO, scale, 0.0)
    variances = roots * scales / max(n_samples - 2, 1)
    distances = accumulate_distances(squared_scores * scales, variances, squared_norms)

    dominant_mask = squared_norms * downdate_inverse > _MAX_SCATTER_FRACTION * eigenvalues.sum()
    for index in np.flatnonzero(np.isnan(roots).any(axis=1) | dominant_mask):
        subspace = Subspace.from_samples(np.delete(X, index, axis=0), n_components)
        distances[:, [index]] = subspace.compute_distance_paths(X[[index]])
    return distances


def _solve_secular_equation(
    poles: np.ndarray, weights: np.ndarray, n_roots: int, right_side: float
) -> np.ndarray:
    """Solve sum(weights / (poles - m)) = right_side for the root m just below each of the first poles.

    `poles` (n_poles,) are descending, and `weights` is (n_samples, n_poles). Returns the roots and the
    squared scores, of shape (2, n_samples, n_roots), with NaN where the iteration did not converge.

    For accuracy, roots are represented as offsets from the nearer pole. Each iteration solves a two-pole
    rational model that matches the value and the two partial slopes (the "middle way" of Li, 1993).
    """
    half_widths = (poles[:n_roots] - poles[1 : n_roots + 1]) / 2
    midpoint_sums = weights @ (1 / (poles[:, None] - poles[:n_roots] + half_widths))
    is_near_upper_pole = (midpoint_sums < right_side).ravel()
    # From here on, a row is one root of one sample.
    sample_indices, pole_indices = np.divmod(np.arange(len(weights) * n_roots), n_roots)
    origins = poles[pole_indices + ~is_near_upper_pole]
    offsets = np.where(is_near_upper_pole, -1, 1) * half_widths[pole_indices]
    upper_mask = np.tri(n_roots)
    lower_mask = 1 - upper_mask
    solution = np.full((2, len(origins)), np.nan)
    active_indices = np.arange(len(origins))
    for _ in range(_MAX_ITERATIONS):
        reciprocals = poles - origins[:, None]
        reciprocals -= offsets[:, None]
        np.reciprocal(reciprocals, out=reciprocals)
        terms = weights[sample_indices]
        terms *= reciprocals
        leading_slopes = terms[:, :n_roots] * reciprocals[:, :n_roots]
        upper_slope = np.vecdot(leading_slopes, upper_mask[pole_indices])
        lower_slope = np.vecdot(leading_slopes, lower_mask[pole_indices])
        lower_slope += np.vecdot(terms[:, n_roots:], reciprocals[:, n_roots:])
        upper_pole, lower_pole = poles[pole_indices] - origins, poles[pole_indices + 1] - origins

        # The model is a + upper_weight / (upper_pole - m) + lower_weight / (lower_pole - m) = 0. As one
        # pole is at zero, that is a m^2 - b m + c = 0, which is solved in the form without cancellation.
        upper_term, lower_term = upper_slope * (upper_pole - offsets), lower_slope * (lower_pole - offsets)
        upper_weight, lower_weight = upper_term * (upper_pole - offsets), lower_term * (lower_pole - offsets)
        a = terms.sum(axis=1) - right_side - upper_term - lower_term
        b = a * (upper_pole + lower_pole) + upper_weight + lower_weight
        c = upper_weight * lower_pole + lower_weight * upper_pole
        half_sum = (np.abs(b) + np.sqrt(np.abs(b**2 - 4 * a * c))) / 2
        new_offsets = np.where(b > 0, c, -half_sum) / np.where(b > 0, half_sum, a)

        converged_mask = np.abs(new_offsets - offsets) <= _ROOT_TOLERANCE * np.abs(offsets)
        offsets = new_offsets
        solution[0, active_indices[converged_mask]] = (origins + offsets)[converged_mask]
        solution[1, active_indices[converged_mask]] = 1 / (upper_slope + lower_slope)[converged_mask]
        if converged_mask.all():
            break
        if converged_mask.any():
            active_indices, sample_indices, pole_indices, origins, offsets = (
                values[~converged_mask]
                for values in (active_indices, sample_indices, pole_indices, origins, offsets)
            )
    return solution.reshape(2, len(weights), n_roots)
