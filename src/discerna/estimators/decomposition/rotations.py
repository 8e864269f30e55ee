"""Rotations of factor loadings.

Each function takes the loadings L (p, m) and returns T (m, m), so that the pattern is LT and the factor
correlations are (T'T)^-1. The criteria are optimized on rows of unit length (Kaiser, 1958).
"""

from collections.abc import Callable
from functools import partial

import numpy as np
lazy from scipy.optimize import minimize

from discerna.numerics.scatter import invert_or_zero

_MAX_SWEEPS = 1000
_EXACT_SWEEP_COUNT = 5
"""Later sweeps over-relax by 4/3: slow convergence means that the pairwise rotations interact."""
_ANGLE_TOLERANCE = 1e-7
"""The largest rotation angle, in radians, of a converged sweep."""
_MIN_PAIR_STATISTIC = 1e-12
"""Below this magnitude the criterion does not depend on the angle, so the pair is not rotated."""
_MIN_ROW_NORM = 1e-9
"""A row of loadings with a smaller norm is rounding error."""


def _compute_orthomax_rotation(loadings: np.ndarray, weight: float) -> np.ndarray:
    """Maximize sum(l^4) - weight / p * sum over columns of sum(l^2)^2: varimax for 1, quartimax for 0.

    The optimal angle for a pair of columns x, y is a quarter of the argument of
    sum(z^2) - weight / p * sum(z)^2, with z = (x + iy)^2. Disjoint pairs are rotated simultaneously.
    """
    n_features, n_factors = loadings.shape
    # Row k is factor k followed by column k of T, so that both are rotated together.
    augmented = np.hstack([_normalize_rows(loadings).T, np.eye(n_factors)])
    schedule = _schedule_pairs(n_factors)
    ones = np.ones(n_features, dtype=complex)
    for sweep in range(_MAX_SWEEPS):
        angle_factor = 1 / 4 if sweep < _EXACT_SWEEP_COUNT else 1 / 3
        max_angle = 0.0
        for first, second in schedule:
            pairs = augmented[first] + 1j * augmented[second]
            z = pairs[:, :n_features] ** 2
            statistic = (z * z) @ ones - weight / n_features * (z @ ones) ** 2
            angles = np.where(
                np.abs(statistic) > _MIN_PAIR_STATISTIC, angle_factor * np.angle(statistic), 0.0
            )
            pairs *= np.exp(-1j * angles)[:, None]
            augmented[first], augmented[second] = pairs.real, pairs.imag
            max_angle = max(max_angle, np.abs(angles).max())
        if max_angle < _ANGLE_TOLERANCE:
            break
    return augmented[:, n_features:].T


def _compute_promax_rotation(loadings: np.ndarray) -> np.ndarray:
    """Fit the varimax loadings V to sign(V) V^4 by least squares (Hendrickson and White, 1964)."""
    varimax_rotation = _compute_orthomax_rotation(loadings, weight=1.0)
    varimax_loadings = loadings @ varimax_rotation
    target = varimax_loadings * np.abs(varimax_loadings) ** 3
    coefficients = np.linalg.lstsq(varimax_loadings, target / np.linalg.norm(target, axis=0))[0]
    return varimax_rotation @ coefficients * np.linalg.norm(np.linalg.inv(coefficients), axis=1)


def _compute_oblimin_rotation(loadings: np.ndarray) -> np.ndarray:
    """Minimize sum(l_ij^2 l_ik^2) over i and j != k: direct quartimin (Jennrich and Sampson, 1966)."""
    normalized_loadings = _normalize_rows(loadings)
    n_factors = loadings.shape[1]

    def compute_criterion(flat_axes: np.ndarray) -> tuple[float, np.ndarray]:
        norms = np.linalg.norm(flat_axes.reshape(n_factors, n_factors), axis=0)
        axes = flat_axes.reshape(n_factors, n_factors) / norms
        inverse = np.linalg.inv(axes)
        pattern = normalized_loadings @ inverse.T
        pattern_gradient = pattern * (np.square(pattern).sum(axis=1, keepdims=True) - np.square(pattern))
        gradient = -(pattern.T @ pattern_gradient @ inverse).T
        gradient -= axes * (axes * gradient).sum(axis=0)
        return np.vdot(pattern, pattern_gradient) / 4, (gradient / norms).ravel()

    initial_axes = _compute_orthomax_rotation(loadings, weight=1.0).ravel()
    options = {"ftol": 1e-16, "gtol": 1e-10}
    result = minimize(compute_criterion, initial_axes, method="L-BFGS-B", jac=True, options=options)
    axes = result.x.reshape(n_factors, n_factors)
    return np.linalg.inv(axes / np.linalg.norm(axes, axis=0)).T


ROTATIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "none": lambda loadings: np.eye(loadings.shape[1]),
    "varimax": partial(_compute_orthomax_rotation, weight=1.0),
    "quartimax": partial(_compute_orthomax_rotation, weight=0.0),
    "promax": _compute_promax_rotation,
    "oblimin": _compute_oblimin_rotation,
}
OBLIQUE_ROTATIONS = ("promax", "oblimin")


def compute_rotation_matrix(loadings: np.ndarray, name: str) -> np.ndarray:
    """Return T of rotation `name`. The pattern's columns get descending sums of squares and positive sums."""
    rotation = ROTATIONS[name if loadings.shape[1] > 1 else "none"](loadings)
    pattern = loadings @ rotation
    order = np.argsort(-np.square(pattern).sum(axis=0), kind="stable")
    return (rotation * np.where(pattern.sum(axis=0) < 0, -1, 1))[:, order]


def _normalize_rows(loadings: np.ndarray) -> np.ndarray:
    """Scale the rows to unit length. A row that is only rounding error becomes zero."""
    norms = np.linalg.norm(loadings, axis=1, keepdims=True)
    return loadings * invert_or_zero(np.where(norms > _MIN_ROW_NORM, norms, 0.0))


def _schedule_pairs(n_factors: int) -> list[np.ndarray]:
    """Partition all pairs of factors into rounds of disjoint pairs, each of shape (2, n_pairs)."""
    pairs = np.array(np.triu_indices(n_factors, 1))
    round_indices = pairs.sum(axis=0) % n_factors
    return [pairs[:, round_indices == index] for index in np.unique(round_indices)]
