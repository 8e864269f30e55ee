"""Construction of a `CorrelationMatrix` from samples, from scatter statistics or from a user's matrix."""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.errors import DiscernaError
from discerna.estimators.decomposition.correlations import CorrelationMatrix
from discerna.numerics.folds import Folds
from discerna.numerics.principal_axes import (
    compute_observed_moments,
    compute_top_eigenpairs,
    compute_total_stats,
)
from discerna.numerics.scatter import ClassStats, invert_or_zero

_MIN_SAMPLE_COUNT = 3
"""The correlations of two samples are all 1 or -1."""
_SYMMETRY_TOLERANCE = 2e-3
_NEGATIVE_EIGENVALUE_TOLERANCE = 0.01
"""These two tolerances allow for a published matrix whose entries have been rounded."""
_MAX_CORRELATION = 1 + 1e-9
"""Allows for the rounding error of converting covariances to correlations."""


def correlate_samples(X: np.ndarray) -> tuple[np.ndarray, np.ndarray, CorrelationMatrix]:
    """Return the means, the standard deviations and the correlations of the non-constant features."""
    n_samples, n_features = X.shape
    if n_samples < _MIN_SAMPLE_COUNT:
        raise DiscernaError(
            f"Factor analysis needs at least {_MIN_SAMPLE_COUNT} samples, got {n_samples} sample(s)."
        )
    if np.isnan(X.sum()):
        mean, std = compute_observed_moments(X)
        return mean, std, _correlate_pairwise((X - mean)[:, std > 0] / std[std > 0])
    if n_samples > n_features:
        stats = compute_total_stats(X)
        return stats.moments.mean, stats.moments.std, correlate_scatter(stats)
    moments = Folds.from_training_set(X).moments
    mean, std = moments.mean[0], moments.std[0]
    factor = (X - mean)[:, std > 0] / (std[std > 0] * np.sqrt(n_samples - 1))
    is_wide = n_samples < factor.shape[1]
    return mean, std, CorrelationMatrix(factor if is_wide else factor.T @ factor, n_samples)


def correlate_scatter(stats: ClassStats) -> CorrelationMatrix:
    """Return the correlations of the non-constant features, from the total scatter."""
    varying_mask = stats.moments.std > 0
    scatter = stats.total if varying_mask.all() else stats.total[np.ix_(varying_mask, varying_mask)]
    scales = np.diag(scatter) ** -0.5
    return CorrelationMatrix(scatter * np.outer(scales, scales), int(stats.moments.n_samples))


def standardize_matrix(
    matrix: ArrayLike, n_samples: int | None
) -> tuple[np.ndarray, np.ndarray, CorrelationMatrix]:
    """Validate a correlation or covariance matrix, and return zero means, deviations and correlations."""
    values = np.array(matrix, dtype=float)
    if values.ndim != 2 or len(values) != values.shape[1]:
        raise DiscernaError(f"A correlation matrix must be square, got shape {values.shape}.")
    values = _mirror_triangle(values)
    _reject_cells(~np.isfinite(values), "has no number")
    _reject_cells(np.diag(np.diag(values) <= 0), "needs a positive number, such as 1,")
    std = np.sqrt(np.diag(values))
    values /= np.outer(std, std)
    _reject_cells(np.abs(values - values.T) > _SYMMETRY_TOLERANCE, "is not symmetric")
    _reject_cells(np.abs(values) > _MAX_CORRELATION, "has a correlation beyond 1")
    correlations = CorrelationMatrix((values + values.T) / 2, n_samples)
    if correlations.cholesky is None:
        min_eigenvalue = np.linalg.eigvalsh(correlations.values)[0]
        if min_eigenvalue < -_NEGATIVE_EIGENVALUE_TOLERANCE:
            raise DiscernaError(
                f"The correlation matrix has the negative eigenvalue {min_eigenvalue:.3g}. "
                "Look for a mistyped entry, or for correlations taken from different sets of samples."
            )
    return np.zeros(len(std)), std, correlations


def _mirror_triangle(values: np.ndarray) -> np.ndarray:
    """Complete a matrix of which one triangle is zero or NaN. An all-NaN diagonal becomes 1."""
    if not (np.triu(values, 1).any() and np.tril(values, -1).any()):
        values = np.where((values == 0) & ~np.isnan(values.T), values.T, values)
    values = np.where(np.isnan(values), values.T, values)
    if np.isnan(np.diag(values)).all():
        np.fill_diagonal(values, 1)
    return values


def _reject_cells(invalid_mask: np.ndarray, problem: str) -> None:
    if invalid_mask.any():
        row, column = np.argwhere(invalid_mask)[0] + 1
        raise DiscernaError(f"The correlation matrix {problem} in row {row}, column {column}. Correct it.")


def _correlate_pairwise(X_scaled: np.ndarray) -> CorrelationMatrix:
    """Return the pairwise-complete correlations of standardized samples that contain NaN.

    Imputation would shrink every correlation toward zero. The sample size is the harmonic mean of the
    pairs' sample sizes.
    """
    n_samples, n_features = X_scaled.shape
    observed = (~np.isnan(X_scaled)).astype(float)
    X_filled = np.nan_to_num(X_scaled)
    if n_samples < n_features:
        return CorrelationMatrix(X_filled / np.linalg.norm(X_filled, axis=0), n_samples, has_missing=True)
    pair_squares = np.square(X_filled).T @ observed
    values = X_filled.T @ X_filled * invert_or_zero(np.sqrt(pair_squares * pair_squares.T))
    pair_sizes = np.maximum(observed.T @ observed, 1)
    effective_size = max(_MIN_SAMPLE_COUNT, round(1 / np.mean(1 / pair_sizes)))
    X_complete = X_scaled[observed.all(axis=1)]
    complete_cases = None
    if len(X_complete) >= 2 * n_features and np.ptp(X_complete, axis=0).all():
        complete_cases = CorrelationMatrix(np.atleast_2d(np.corrcoef(X_complete.T)), len(X_complete))
    correlations = CorrelationMatrix(values, effective_size, has_missing=True, complete_cases=complete_cases)
    if correlations.cholesky is not None:
        return correlations
    # Pairwise estimates can be indefinite. Drop the negative eigenvalues and restore the unit diagonal.
    eigenvalues, eigenvectors = compute_top_eigenpairs(values, n_features)
    factor = eigenvectors * np.sqrt(eigenvalues)
    factor /= np.linalg.norm(factor, axis=1, keepdims=True)
    return replace(correlations, values=factor @ factor.T)
