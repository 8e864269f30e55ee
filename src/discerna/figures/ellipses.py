"""Confidence ellipses of score plots."""

import numpy as np

MIN_ELLIPSE_POINTS = 3
"""With fewer points, the covariance matrix is singular."""

# The Mahalanobis radius that holds 95% of a bivariate normal distribution.
_RADIUS = np.sqrt(-2 * np.log(0.05))
_VERTEX_COUNT = 61


def compute_ellipse(points: np.ndarray) -> np.ndarray:
    """Compute the 95% contour of the normal distribution fitted to `points`, of shape (n_samples, 2).

    The vertices x, of shape (n_vertices, 2), satisfy (x - mean)' S^-1 (x - mean) = chi2(2 dof, 0.95).
    """
    # Reductions along contiguous rows are several times faster than those over two columns.
    coordinates = np.ascontiguousarray(points.T)
    coordinates = coordinates.compress(np.isfinite(coordinates).all(axis=0), axis=1)
    if coordinates.shape[1] < MIN_ELLIPSE_POINTS:
        return np.empty((0, 2))
    variances, axes = np.linalg.eigh(np.cov(coordinates))
    angles = np.linspace(0, 2 * np.pi, _VERTEX_COUNT)
    circle = _RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    # The symmetric square root does not depend on the signs of the eigenvectors.
    return coordinates.mean(axis=1) + circle @ (axes * np.sqrt(np.maximum(variances, 0))) @ axes.T
