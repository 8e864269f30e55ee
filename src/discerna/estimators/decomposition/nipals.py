"""Principal axes of data with missing values, by NIPALS."""

import numpy as np

from discerna.core.events import report_progress
from discerna.numerics.gram import RANK_TOLERANCE
from discerna.numerics.principal_axes import compute_principal_axes
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.subsampling import subsample_randomly

# More samples than this are subsampled at random.
_MAX_SAMPLES = 100_000
# Iterations times matrix elements, per axis. On large data the initial axes are accurate, and what has not
# converged after a few iterations is noise.
_ELEMENT_BUDGET = 5e7
_MIN_ITERATIONS = 8
_MAX_ITERATIONS = 500
# An axis has converged when no loading changes by this much.
_LOADING_TOLERANCE = 1e-9
# Floor on the squared norm of an axis over a sample's observed features. Without it, a sample that lacks
# the dominant features would get an extreme score and then distort the axis.
_MIN_OBSERVED_SQUARED_NORM = 0.1


def compute_nipals_axes(centered: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute the leading principal axes of centered samples with missing values (Wold, 1966).

    For each axis, the loadings p_j = sum(t_i e_ij) / sum(t_i^2) and the scores t_i = sum(p_j e_ij) /
    sum(p_j^2) are updated in turn, with sums over the observed values. The residuals E are then deflated by
    t p'. The loadings are kept orthogonal.

    Parameters
    ----------
    centered : ndarray of shape (n_samples, n_features)
        Centered samples, with NaN for missing values.
    n_components : int
        Maximum number of axes. Fewer are returned if the rank is lower.

    Returns
    -------
    eigenvalues : ndarray of shape (n_axes,)
        Reduction of the observed sum of squares by each axis, scaled up to complete data. Decreasing.
    axes : ndarray of shape (n_features, n_axes)
        Orthonormal loadings.
    """
    n_samples = len(centered)
    centered = subsample_randomly(centered, _MAX_SAMPLES)
    observed = (~np.isnan(centered)).astype(float)
    residuals = np.nan_to_num(centered)
    # Starting from the axes of the mean-imputed data saves most of the iterations.
    _, initial_axes = compute_principal_axes(residuals, n_components)
    axes = np.zeros(initial_axes.shape)
    eigenvalues = np.zeros(initial_axes.shape[1])
    max_iterations = int(np.clip(_ELEMENT_BUDGET / residuals.size, _MIN_ITERATIONS, _MAX_ITERATIONS))
    feature_weights = n_samples * invert_or_zero(observed.sum(axis=0))
    for index, axis in enumerate(initial_axes.T):
        report_progress("NIPALS", index, len(eigenvalues))
        for _ in range(max_iterations):
            previous_axis = axis
            scores = _compute_scores(residuals, observed, axis)
            axis = (scores @ residuals) * invert_or_zero(scores**2 @ observed)
            axis -= axes @ (axis @ axes)
            axis /= np.linalg.norm(axis) or 1
            if np.abs(axis - previous_axis).max() < _LOADING_TOLERANCE:
                break
        squares_before = np.einsum("ij,ij->j", residuals, residuals)
        residuals -= _compute_scores(residuals, observed, axis)[:, None] * axis * observed
        squares_after = np.einsum("ij,ij->j", residuals, residuals)
        axes[:, index] = axis
        eigenvalues[index] = (squares_before - squares_after) @ feature_weights
    rank = (eigenvalues > eigenvalues.max(initial=0) * RANK_TOLERANCE).sum()
    order = np.argsort(-eigenvalues, kind="stable")[:rank]
    return eigenvalues[order], axes[:, order]


def _compute_scores(residuals: np.ndarray, observed: np.ndarray, axis: np.ndarray) -> np.ndarray:
    return residuals @ axis / np.maximum(observed @ axis**2, _MIN_OBSERVED_SQUARED_NORM)
