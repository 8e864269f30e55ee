"""Fitting the factor model of `CompletionModel` on samples that may have missing values.

Shapes: n samples, p features, r factors, K classes.
"""

import math
from typing import NamedTuple

import numpy as np

from discerna.numerics.near_duplicates import hash_rows
from discerna.numerics.principal_axes import (
    approximate_principal_axes,
    compute_axis_signs,
    compute_principal_axes,
)
from discerna.numerics.scatter import invert_or_zero

_MAX_FACTORS = 32
_MIN_SAMPLES_PER_FACTOR = 4
_MAX_EXACT_DIMENSION = 300
_MIN_EM_ITERATIONS = 2
_EM_ITERATIONS_PER_MISSING_FRACTION = 20
"""EM converges more slowly the more is missing."""
_MAX_EM_OPERATIONS = 3e7
"""Budget of n p r^2 for one iteration. With missing values, it limits r, but not below `_MIN_EM_FACTORS`."""
_MIN_EM_FACTORS = 8
_MIN_STD_RATIO = 0.05
"""Lower bound on within-class over total standard deviation."""
_MIN_NOISE_RATIOS = (1e-3, 1e-6)
"""Lower bounds on residual over within-class variance, for tables and for spectra."""
_MAX_AUTOCORRELATION = 0.999


class FactorModel(NamedTuple):
    """The fields of `CompletionModel` that have the same names."""

    noise_stds: np.ndarray
    means: np.ndarray
    loadings: np.ndarray
    autocorrelation: float


def fit_factor_model(
    X: np.ndarray, y_encoded: np.ndarray, group_indices: np.ndarray, is_spectral: bool
) -> FactorModel:
    """Fit probabilistic PCA within the classes, and refine it by EM if `X` (n, p) has missing values.

    The result describes new samples: the noise is inflated for the fitted loadings, and the class means
    are shrunk for their sampling error.
    """
    observed_mask = ~np.isnan(X)
    memberships = np.eye(y_encoded.max() + 1)[y_encoded]
    class_counts, counts = memberships.T @ observed_mask, np.maximum(observed_mask.sum(axis=0), 1)
    center = np.nansum(X, axis=0) / counts
    values = np.where(observed_mask, X - center, 0)
    means = memberships.T @ values / np.maximum(class_counts, 1)
    dof = np.maximum(counts - (class_counts > 0).sum(axis=0), 1)
    within_variances = (observed_mask * (values - means[y_encoded]) ** 2).sum(axis=0) / dof
    stds = np.sqrt(np.maximum(within_variances, _MIN_STD_RATIO**2 * (values**2).sum(axis=0) / counts))
    values, means = values * invert_or_zero(stds), means * invert_or_zero(stds)
    residuals = observed_mask * (values - means[y_encoded])

    n_varying, min_noise = int(np.count_nonzero(stds)), _MIN_NOISE_RATIOS[is_spectral]
    n_factors = min(_MAX_FACTORS, n_varying - 1, int(np.median(dof)) // _MIN_SAMPLES_PER_FACTOR)
    has_missing = not observed_mask.all()
    if has_missing:
        n_factors = min(n_factors, max(_MIN_EM_FACTORS, int((_MAX_EM_OPERATIONS / X.size) ** 0.5)))
    loadings, noise, errors = _fit_principal_factors(residuals / np.sqrt(dof), n_factors, n_varying)
    n_iterations = _MIN_EM_ITERATIONS + math.ceil(
        _EM_ITERATIONS_PER_MISSING_FRACTION * (~observed_mask).mean()
    )
    for _ in range(n_iterations if has_missing and loadings.size else 0):
        fitted, loadings, noise = _run_em_step(residuals, observed_mask, loadings, np.fmax(noise, min_noise))
        errors = observed_mask * (residuals - fitted)
        means += memberships.T @ (fitted + errors) / np.maximum(memberships.sum(axis=0), 1)[:, None]
        residuals = observed_mask * (values - means[y_encoded])

    # Replicates add little information on the loadings and the means.
    groups_per_sample = len(np.unique(group_indices)) / len(X)
    factors_per_dof = np.minimum(loadings.shape[1] / (dof * groups_per_sample), 0.5)
    noise = np.clip(noise * (1 + factors_per_dof) / (1 - factors_per_dof), min_noise, 1)
    noise_stds = np.sqrt(np.where(stds > 0, noise, 1))
    loadings = loadings / noise_stds[:, None]
    means = _shrink_means(means / noise_stds, class_counts * groups_per_sample, loadings, n_varying)
    noise_stds *= np.where(stds > 0, stds, 1)
    return FactorModel(noise_stds, means + center / noise_stds, loadings, _compute_autocorrelation(errors))


def _fit_principal_factors(
    scaled: np.ndarray, n_factors: int, n_varying: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return loadings (p, r), noise variances (p,) and errors (n, p). The covariance is scaled'scaled."""
    variances = (scaled**2).sum(axis=0)
    if n_factors < 1 or not variances.any():
        return np.zeros((len(variances), 0)), np.ones(len(variances)), scaled
    is_large = min(scaled.shape) > _MAX_EXACT_DIMENSION
    eigenvalues, axes = (approximate_principal_axes if is_large else compute_principal_axes)(
        scaled, n_factors
    )
    mean_noise = max(variances.sum() - eigenvalues.sum(), 0) / (n_varying - len(eigenvalues))
    loadings = axes * compute_axis_signs(axes) * np.sqrt(np.maximum(eigenvalues - mean_noise, 0))
    return loadings, variances - (loadings**2).sum(axis=1), scaled - scaled @ axes @ axes.T


def _run_em_step(
    residuals: np.ndarray, observed_mask: np.ndarray, loadings: np.ndarray, noise: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the fitted values (n, p), and new loadings and noise variances (Rubin and Thayer, 1982).

    `residuals` is 0 where a value is missing. Each sum runs over the observed values only.
    """
    (n_features, n_factors), weights = loadings.shape, observed_mask.astype(float)
    identity, weighted = np.eye(n_factors), loadings / noise[:, None]
    outer_products = (weighted[:, :, None] * loadings[:, None]).reshape(n_features, -1)
    # Samples with the same missing values share one posterior covariance.
    _, first_indices, pattern_indices = np.unique(hash_rows(weights), return_index=True, return_inverse=True)
    precisions = (weights[first_indices] @ outer_products).reshape(-1, n_factors, n_factors) + identity
    covariances = np.linalg.inv(precisions)[pattern_indices]
    factors = np.matvec(covariances, residuals @ weighted)
    moments = covariances + factors[:, :, None] * factors[:, None]
    feature_moments = (weights.T @ moments.reshape(len(factors), -1)).reshape(-1, n_factors, n_factors)
    feature_moments[~observed_mask.any(axis=0)] = identity
    products = residuals.T @ factors
    loadings = np.linalg.solve(feature_moments, products[..., None])[..., 0]
    noise = ((residuals**2).sum(axis=0) - np.vecdot(loadings, products)) / np.maximum(weights.sum(axis=0), 1)
    # Absorbing the factors' covariance into the loadings speeds up convergence.
    return factors @ loadings.T, loadings @ np.linalg.cholesky(moments.mean(axis=0)), noise


def _shrink_means(means: np.ndarray, counts: np.ndarray, loadings: np.ndarray, n_varying: int) -> np.ndarray:
    """Shrink the class `means` (K, p) toward 0 by James and Stein's factor, sparing significant features.

    In wide data the sample means differ mostly by chance, and completions that carried those differences
    would make a classifier overconfident. `counts` (K, p) are the effective numbers of observations.
    """
    n_contrasts = len(means) - 1
    if not n_contrasts:
        return means
    weighted = means * np.sqrt(counts)
    projections = (means @ loadings) * np.sqrt(counts.mean(axis=1, keepdims=True))
    precision = np.eye(loadings.shape[1]) + loadings.T @ loadings
    total = (means**2 * counts.mean(axis=1, keepdims=True)).sum()
    statistic = total - np.vdot(projections.T, np.linalg.solve(precision, projections.T))
    feature_statistics = (weighted**2).sum(axis=0) / (1 + (loadings**2).sum(axis=1))
    threshold = n_contrasts + 2 * np.log(max(n_varying, 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        factors = np.fmax(1 - n_contrasts * n_varying / np.abs(statistic), 1 - threshold / feature_statistics)
    return means * np.fmax(factors, 0)


def _compute_autocorrelation(errors: np.ndarray) -> float:
    """Return the correlation of adjacent columns of `errors`, or 0 if it is negative."""
    normalized = errors * invert_or_zero(np.linalg.norm(errors, axis=0))
    correlation = (normalized[:, 1:] * normalized[:, :-1]).sum() / max(errors.shape[1] - 1, 1)
    return float(np.clip(correlation, 0, _MAX_AUTOCORRELATION))
