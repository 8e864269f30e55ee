"""Control limits of a PCA model: on Hotelling's T2 within it, and on the residual Q orthogonal to it."""

from dataclasses import replace

import numpy as np
from scipy.special import betaincinv, fdtri

from discerna.estimators.decomposition.distance_limits import DistanceDistribution, DistanceLimits

_OUTLIER_RESIDUAL_RATIO = 30
"""A Q above this multiple of the 80th percentile is an outlier, and must not widen the limit."""
_ROUNDING_MARGIN = 1e-9
"""Exceeds the relative rounding error of T2."""


def compute_hotelling_limit(n_samples: int, n_components: int, alpha: float, for_new_samples: bool) -> float:
    """Return the T2 that normal samples exceed with probability `alpha` (Tracy, Young and Mason, 1992).

    With n samples and A components, T2 is distributed as A (n^2 - 1) / (n (n - A)) F(A, n - A) for new
    samples, and as (n - 1)^2 / n Beta(A / 2, (n - A - 1) / 2) for the training samples.
    """
    dof = n_samples - n_components
    if for_new_samples:
        return float(
            n_components * (n_samples**2 - 1) / (n_samples * dof) * fdtri(n_components, dof, 1 - alpha)
        )
    # With n - 1 components, every training sample has the maximal T2, which must not exceed the limit.
    quantile = betaincinv(n_components / 2, (dof - 1) / 2, 1 - alpha) if dof > 1 else 1 + _ROUNDING_MARGIN
    return float((n_samples - 1) ** 2 / n_samples * quantile)


def fit_residual_distribution(
    residuals: np.ndarray, min_q: float, groups_per_sample: float | None = None
) -> DistanceLimits:
    """Fit the distribution of the Q values `residuals`. A mean up to `min_q` is treated as rounding error.

    The distribution is a scaled chi-square (Box, 1954) if `groups_per_sample` is None. Otherwise
    `residuals` are cross-validated, and give a `DistanceDistribution` with that many groups per value.
    """
    inliers = residuals[residuals <= _OUTLIER_RESIDUAL_RATIO * np.quantile(residuals, 0.8, method="higher")]
    limits = DistanceLimits.from_distances(np.array([np.zeros_like(inliers), inliers]), min_q)
    if groups_per_sample is None or not limits.q_dof:
        return limits
    n_groups = max(2, round(groups_per_sample * len(inliers)))
    _, q_weight = limits.weights
    return replace(limits, tail=DistanceDistribution.from_distances(inliers * q_weight, n_groups))


def compute_residual_limit(distribution: DistanceLimits, alpha: float) -> float:
    """Return the Q that is exceeded with probability `alpha`."""
    _, q_weight = distribution.weights
    return distribution.compute_limit(alpha) / q_weight
