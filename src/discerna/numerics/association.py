"""Tests of whether samples depend on a grouping or an order, and whether two categorical variables do."""

import math
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincc

from discerna.numerics.gram import compute_sorted_eigenpairs

MAX_TESTED_SAMPLES = 2000
"""Callers subsample to this size, at which any effect that matters is significant."""

# Wider data are subsampled to this many evenly spaced features.
_MAX_FEATURES = 256
_MAX_COMPONENTS = 20
# Each component has at least this many residual degrees of freedom, so that the tests keep their power.
_DOF_PER_COMPONENT = 3
_RELATIVE_EIGENVALUE_FLOOR = 1e-9
# A permutation test stops early once this many permutations have reached the observed statistic.
_MAX_EXCEEDANCES = 20
_MAX_PERMUTATIONS = 2000
_ROUNDING_TOLERANCE = 1e-12
# Strata that explain less of the variance of the positions (adjusted R^2) are interleaved.
_MIN_POSITION_R_SQUARED = 0.1


class Association(NamedTuple):
    """A p-value, and an effect size that is about 0 under independence and at most 1."""

    p_value: float
    effect_size: float


_NO_ASSOCIATION = Association(1.0, 0.0)


def measure_group_similarity(X: np.ndarray, groups: np.ndarray, strata: np.ndarray) -> Association:
    """Test whether the samples of a group are more alike than those of their stratum.

    The statistic is Pillai's trace V = sum_g |sum_{i in g} u_i|^2 / n_g of the groups on the orthonormal
    scores u of `_compute_residual_scores`. The effect size estimates their mean intraclass correlation.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        The samples, which may contain NaN.
    groups, strata : ndarray of shape (n_samples,)
        Integer labels. Groups may be nested in the strata or cross them.
    """
    counts = compute_contingency_table(groups, strata)
    group_sizes, stratum_sizes = counts.sum(axis=1), counts.sum(axis=0)
    # This is n_groups - n_strata for nested groups, and n_groups - 1 for a balanced crossed design.
    hypothesis_dof = len(counts) - (counts**2 / np.outer(group_sizes, stratum_sizes)).sum()
    scores, total_dof = _compute_residual_scores(X, strata)
    group_sums = pd.DataFrame(scores).groupby(groups).sum().to_numpy()
    trace = float((group_sums**2).sum(axis=1) @ (1 / group_sizes))
    return _assess_pillai_trace(trace, scores.shape[1], hypothesis_dof, total_dof)


def measure_trend(X: np.ndarray, positions: np.ndarray, strata: np.ndarray) -> Association:
    """Test whether the samples change with `positions` (n_samples,) within their `strata` (n_samples,).

    This is the F test of a regression of the positions on the scores of `_compute_residual_scores`. The
    effect size is its adjusted R^2.
    """
    within_positions = _split_by_strata(positions[:, None], strata)[0][:, 0]
    scores, total_dof = _compute_residual_scores(X, strata)
    if not within_positions.any():
        return _NO_ASSOCIATION
    r_squared = float(((within_positions @ scores) ** 2).sum() / (within_positions @ within_positions))
    return _assess_pillai_trace(r_squared, scores.shape[1], 1, total_dof)


def measure_shared_trend(X: np.ndarray, positions: np.ndarray, strata: np.ndarray) -> Association:
    """Test whether the trend along `positions` between the `strata` continues within them.

    The ranks of the features are projected on the slope of the stratum means. The p-value is that of the
    slope of this projection within the strata, and the effect size is its ratio to the slope between them.
    """
    within, between = _split_by_strata(_rank_features(X), strata)
    within_positions, between_positions = (
        part[:, 0] for part in _split_by_strata(positions[:, None], strata)
    )
    direction = between_positions @ between
    scores = within @ direction
    covariance, position_scatter = within_positions @ scores, within_positions @ within_positions
    total_dof = len(X) - len(np.unique(strata))
    is_interleaved = position_scatter > (1 - _MIN_POSITION_R_SQUARED) * positions.var(ddof=1) * total_dof
    if is_interleaved or not (scores.any() and position_scatter):
        return _NO_ASSOCIATION
    r_squared = covariance**2 / (position_scatter * (scores @ scores))
    p_value = _assess_pillai_trace(r_squared, 1, 1, total_dof).p_value
    between_slope = direction @ direction / (between_positions @ between_positions)
    return Association(p_value, min(float(covariance / position_scatter / between_slope), 1.0))


def measure_dependence(levels: np.ndarray, y_encoded: np.ndarray, min_effect_size: float = 0) -> Association:
    """Test by permutation whether two integer variables of shape (n_samples,) are dependent.

    The statistic is phi^2 of their contingency table with the classes weighted equally. The effect size is
    Cramér's V, after subtracting the mean phi^2 of the permutations. If V is below `min_effect_size` even
    before that, no permutation is run and the variables count as independent.
    """
    levels, y_encoded = pd.factorize(levels)[0], pd.factorize(y_encoded)[0]
    n_levels, n_classes = levels.max() + 1, y_encoded.max() + 1
    if min(n_levels, n_classes) < 2:
        return _NO_ASSOCIATION
    class_sizes = np.bincount(y_encoded)

    def compute_phi_squared(labels: np.ndarray) -> float:
        counts = np.bincount(levels * n_classes + labels, minlength=n_levels * n_classes)
        proportions = counts.reshape(n_levels, n_classes) / class_sizes
        return float((proportions**2).sum(axis=1) @ (1 / proportions.sum(axis=1))) - 1

    rng = np.random.default_rng(0)
    observed = compute_phi_squared(y_encoded)
    if observed < min_effect_size**2 * (min(n_levels, n_classes) - 1):
        return _NO_ASSOCIATION
    permuted: list[float] = []
    exceedance_count = 0
    while len(permuted) < _MAX_PERMUTATIONS and exceedance_count < _MAX_EXCEEDANCES:
        permuted.append(compute_phi_squared(rng.permutation(y_encoded)))
        exceedance_count += bool(permuted[-1] >= observed - _ROUNDING_TOLERANCE)
    p_value, expected = (1 + exceedance_count) / (1 + len(permuted)), float(np.mean(permuted))
    excess, max_excess = observed - expected, min(n_levels, n_classes) - 1 - expected
    return Association(p_value, math.sqrt(excess / max_excess) if min(excess, max_excess) > 0 else 0.0)


def compute_contingency_table(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Count the pairs of two label arrays, with a row or a column for each of the sorted labels."""
    row_indices, column_indices = pd.factorize(rows, sort=True)[0], pd.factorize(columns, sort=True)[0]
    n_rows, n_columns = row_indices.max() + 1, column_indices.max() + 1
    counts = np.bincount(row_indices * n_columns + column_indices, minlength=n_rows * n_columns)
    return counts.reshape(n_rows, n_columns)


def _rank_features(X: np.ndarray) -> np.ndarray:
    """Return the ranks of a subset of the features, which do not depend on units and bound the outliers."""
    return pd.DataFrame(X[:, :: math.ceil(X.shape[1] / _MAX_FEATURES)]).rank(pct=True).to_numpy()


def _split_by_strata(values: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the deviations from the stratum means, and of those from the overall mean. NaN becomes 0."""
    frame = pd.DataFrame(values)
    means = frame.groupby(strata).transform("mean")
    return np.nan_to_num((frame - means).to_numpy()), np.nan_to_num((means - frame.mean()).to_numpy())


def _compute_residual_scores(X: np.ndarray, strata: np.ndarray) -> tuple[np.ndarray, int]:
    """Return orthonormal scores (n_samples, n_components) within the strata, and their degrees of freedom.

    They are the leading principal components of the features' ranks. Their equal norms keep one large
    effect, such as a baseline, from hiding the others.
    """
    residuals = _split_by_strata(_rank_features(X), strata)[0]
    total_dof = len(X) - len(np.unique(strata))
    eigenvalues, axes = compute_sorted_eigenpairs(residuals.T @ residuals)
    rank = np.count_nonzero(eigenvalues > _RELATIVE_EIGENVALUE_FLOOR * max(eigenvalues[0], 1))
    n_components = min(rank, _MAX_COMPONENTS, total_dof // _DOF_PER_COMPONENT)
    return residuals @ axes[:, :n_components] / np.sqrt(eigenvalues[:n_components]), total_dof


def _assess_pillai_trace(
    trace: float, n_components: int, hypothesis_dof: float, total_dof: int
) -> Association:
    """Apply Pillai's approximation: V / s ~ Beta(k h / 2, s (N - max(k, h)) / 2), where s = min(k, h)."""
    if not n_components or not 0.5 < hypothesis_dof < total_dof - 0.5:
        return _NO_ASSOCIATION
    smaller, larger = sorted((n_components, hypothesis_dof))
    proportion, expected = min(trace / smaller, 1), larger / total_dof
    p_value = betaincc(smaller * larger / 2, smaller * (total_dof - larger) / 2, proportion)
    return Association(float(p_value), (proportion - expected) / (1 - expected))
