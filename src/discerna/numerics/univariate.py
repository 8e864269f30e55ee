"""Comparisons of classes in each feature separately, vectorized over the features.

Shapes: n independent observations, p features, K classes. NaN marks a missing value, which is left out of
the statistics of its feature alone.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import fdtrc
from scipy.stats import false_discovery_control, rankdata

from discerna.numerics.scatter import encode_one_hot, invert_or_zero
from discerna.numerics.threads import split_into_blocks

TAIL_PROBABILITY = 0.025
"""The probability in each tail of a 95% confidence interval."""
_ROUNDING_TOLERANCE = 1e-12
"""A range or a residual below this fraction of the whole is rounding error."""
RANK_TOLERANCE = 1e-8
"""The entries of a design matrix are at most 1, so a smaller singular value or eigenvalue is zero."""
MAX_WELCH_RATIO = 1.5
"""Welch's test is liberal where the class sizes, and its statistic over the pooled one, exceed this ratio."""
_MAX_BLOCK_ELEMENTS = 2**20


class ClassComparison(NamedTuple):
    """A test of equal class means, and the difference of each class from a reference class.

    `p_values` has shape (p,), as has `pooled_mask`, which marks where a pooled variance replaced Welch's
    test. The others are (K, p), and NaN for the reference and unknown differences.
    """

    p_values: np.ndarray
    pooled_mask: np.ndarray
    differences: np.ndarray
    standard_errors: np.ndarray
    dof: np.ndarray


def average_groups(X: np.ndarray, group_indices: np.ndarray) -> np.ndarray:
    """Return the mean (n_groups, p) of the observed values in each group. Groups are numbered from 0."""
    return pd.DataFrame(X, copy=False).groupby(group_indices).mean().to_numpy()


def center_groups(X: np.ndarray, group_indices: np.ndarray) -> np.ndarray:
    """Return `X` (n, p) minus the means of `average_groups`."""
    return X - average_groups(X, group_indices)[group_indices]


def compute_design_basis(matrices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal bases U of design matrices D (..., n, d), and the maps R (..., d, d) with U = D R.

    Columns beyond the rank are zero. R R' is the pseudo-inverse of D'D.
    """
    eigenvalues, axes = np.linalg.eigh(matrices.mT @ matrices)
    eigenvalues[eigenvalues < RANK_TOLERANCE] = 0
    maps = axes * np.sqrt(invert_or_zero(eigenvalues))[..., None, :]
    return matrices @ maps, maps


def compare_class_means(
    X: np.ndarray,
    y_encoded: np.ndarray,
    reference: int,
    block_indices: np.ndarray,
    covariates: np.ndarray,
    is_paired: bool = False,
) -> ClassComparison:
    """Test the class term of the least-squares model x = block + covariates + class.

    `block_indices` (n,) count from 0, and `covariates` is (n, c), where c may be 0.

    Each class has a variance of its own: its squared residuals over their degrees of freedom, the sum of
    1 - leverage. The Wald statistic has the F approximation of Johansen (1980), and a difference has
    Satterthwaite's degrees of freedom. With one block and no covariates, these are Welch's t test and ANOVA.
    They give far too many small p-values if a smaller class has a small variance by chance, or holds only
    non-detects. Beyond `MAX_WELCH_RATIO`, the p-value and the standard errors are therefore at least those
    for a pooled variance.

    If `is_paired`, the blocks are subjects with at most one observation of each class, and the variance is
    pooled: the paired t test, or repeated-measures ANOVA corrected as by Greenhouse and Geisser (1959).
    """
    membership = encode_one_hot(y_encoded, y_encoded.max() + 1)
    n_classes = membership.shape[1]
    design = np.hstack([covariates, membership * (np.arange(n_classes) != reference)])
    column_size = (design.size if np.isnan(X.sum()) else len(X)) + n_classes**3
    comparisons = []
    for columns in split_into_blocks(X.shape[1], column_size, _MAX_BLOCK_ELEMENTS):
        fit = _fit_linear_models(_remove_offsets(X[:, columns]), design, covariates.shape[1], block_indices)
        with np.errstate(divide="ignore", invalid="ignore"):
            comparisons.append(_assess_fit(fit, y_encoded, block_indices if is_paired else None))
    return ClassComparison(*(np.concatenate(parts, axis=-1) for parts in zip(*comparisons)))


def compute_q_values(p_values: np.ndarray) -> np.ndarray:
    """Adjust the p-values that are not NaN by the method of Benjamini and Hochberg (1995)."""
    q_values = p_values.copy()
    tested_mask = ~np.isnan(p_values)
    q_values[tested_mask] = false_discovery_control(p_values[tested_mask])
    return q_values


def compute_auc(X: np.ndarray, positive_mask: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return each feature's area under the ROC curve, the effective class sizes, and its variance, (4, p).

    The area is P(positive > negative) + P(tie) / 2 among the pairs within a stratum, from the Mann-Whitney U.
    A stratum has the weight n_1 n_0 / n. An effective size is (sum w)^2 / sum w^2 over the weights that this
    gives the observations of a class, and is their number if there is one stratum. The variance is DeLong's:
    the sum over both classes of var(fraction of the other class that is lower) / n.
    """
    sums = np.zeros((5, X.shape[1]))
    for stratum in np.unique(strata):
        values, is_positive = X[strata == stratum], positive_mask[strata == stratum]
        observed = ~np.isnan(values)
        n_positives, n_negatives = observed[is_positive].sum(axis=0), observed[~is_positive].sum(axis=0)
        values = np.where(observed, values, np.inf)  # missing values then change no other rank
        ranks = rankdata(values, axis=0)
        u_statistics = (ranks * observed)[is_positive].sum(axis=0) - n_positives * (n_positives + 1) / 2
        u_variances = np.zeros(X.shape[1])
        for mask in (is_positive, ~is_positive):
            counts_below = ranks[mask] - rankdata(values[mask], axis=0)
            frame = pd.DataFrame(np.where(observed[mask], counts_below, np.nan))
            u_variances += (frame.var() * frame.count()).fillna(0).to_numpy()
        factors = invert_or_zero(n_positives + n_negatives)
        weights = n_positives * n_negatives * factors
        sums += [
            u_statistics * factors,
            weights,
            weights * n_negatives * factors,
            weights * n_positives * factors,
            u_variances * factors**2,
        ]
    sums[:, sums[1] == 0] = np.nan
    return np.array([sums[0] / sums[1], *(sums[1] ** 2 / sums[2:4]), sums[4] / sums[1] ** 2])


def _remove_offsets(X: np.ndarray) -> np.ndarray:
    """Subtract each feature's minimum. A feature that is constant up to rounding becomes exactly 0."""
    minima = np.fmin.reduce(X)
    return (X - minima) * (np.fmax.reduce(X) - minima > _ROUNDING_TOLERANCE * np.abs(minima))


class _LinearFit(NamedTuple):
    """Least-squares fits. The first axis has length p, or 1 for the design that complete features share."""

    bases: np.ndarray
    """Orthonormal bases (n, K) of the class term, orthogonal to the other terms."""
    contrasts: np.ndarray
    """Maps (K, K) from `effects` to the differences from the reference, or NaN where they are unknown."""
    dof: np.ndarray
    """1 - leverage (n,), and 0 for a missing value."""
    effects: np.ndarray
    """The coordinates (K,) of each feature in `bases`."""
    residuals: np.ndarray


def _fit_linear_models(
    X: np.ndarray, design: np.ndarray, n_covariates: int, block_indices: np.ndarray
) -> _LinearFit:
    """Absorb the blocks by centering, and project `X` on the covariates and then on the classes."""
    observed = ~np.isnan(X)
    patterns = observed[:, :1] if observed.all() else observed
    designs = np.where(patterns[..., None], design[:, None], np.nan).reshape(len(X), -1)
    designs = np.nan_to_num(center_groups(designs, block_indices)).reshape(*patterns.shape, -1).swapaxes(0, 1)
    nuisance = compute_design_basis(designs[..., :n_covariates])[0]
    class_columns = designs[..., n_covariates:] - nuisance @ (nuisance.mT @ designs[..., n_covariates:])
    bases, maps = compute_design_basis(class_columns)
    is_estimable = np.isclose((maps * (class_columns.mT @ bases)).sum(axis=2), 1)
    all_bases = np.concatenate([nuisance, bases], axis=2)
    block_sizes = np.bincount(block_indices)[:, None] * average_groups(patterns, block_indices)
    dof = patterns.T * (1 - invert_or_zero(block_sizes)[block_indices].T - (all_bases**2).sum(axis=2))

    values = np.nan_to_num(center_groups(X, block_indices)).T
    stacked = values.reshape(len(all_bases), -1, len(X))
    coordinates = stacked @ all_bases
    residuals = (stacked - coordinates @ all_bases.mT).reshape(values.shape)
    effects = coordinates.reshape(len(values), -1)[:, n_covariates:]
    floors = _ROUNDING_TOLERANCE * np.linalg.norm(values, axis=1, keepdims=True)
    residuals, effects = (np.where(np.abs(part) > floors, part, 0) for part in (residuals, effects))
    return _LinearFit(bases, np.where(is_estimable[..., None], maps, np.nan), dof, effects, residuals)


def _assess_fit(fit: _LinearFit, y_encoded: np.ndarray, subjects: np.ndarray | None) -> ClassComparison:
    n_classes = fit.bases.shape[2]
    membership, is_unused = encode_one_hot(y_encoded, n_classes), ~fit.bases.any(axis=1)
    rank, total_dof = n_classes - is_unused.sum(axis=1), fit.dof.sum(axis=1).round()
    squares, class_dof = fit.residuals**2 @ membership, fit.dof @ membership
    pooled = squares.sum(axis=1) / total_dof
    differences = (fit.contrasts @ fit.effects[..., None])[..., 0]
    pooled_statistics = (fit.effects**2).sum(axis=1) / rank / pooled
    pooled_variances = pooled[:, None] * (fit.contrasts**2).sum(axis=2)
    if subjects is not None:
        profiles = np.zeros((len(pooled), subjects.max() + 1, n_classes))
        profiles[:, subjects, y_encoded] = fit.residuals
        scatter = profiles.mT @ profiles
        sphericity = np.minimum(squares.sum(axis=1) ** 2 / (rank * (scatter**2).sum(axis=(1, 2))), 1)
        p_values = fdtrc(sphericity * rank, sphericity * total_dof, pooled_statistics)
        variances, pooled_mask = pooled_variances, np.zeros(len(pooled), dtype=bool)
        dof = np.broadcast_to(total_dof[:, None], variances.shape)
    else:
        # A class gets the pooled variance if it has none, or if it is constant among three or more: two
        # constant classes would differ infinitely.
        is_pooled = (
            (class_dof < RANK_TOLERANCE) | ((squares == 0) & (rank > 1)[:, None]) | ~(pooled > 0)[:, None]
        )
        ratios = np.where(
            is_pooled, 1, np.maximum(squares / class_dof / pooled[:, None], _ROUNDING_TOLERANCE)
        )
        class_dof = np.where(class_dof < RANK_TOLERANCE, np.minimum(total_dof, 1)[:, None], class_dof)
        class_bases = [fit.bases[:, y_encoded == index] for index in range(n_classes)]
        terms = ratios[..., None, None] * np.stack([basis.mT @ basis for basis in class_bases], axis=1)
        precision = np.linalg.inv(terms.sum(axis=1) + is_unused[..., None] * np.eye(n_classes))
        wald = np.vecdot(fit.effects, np.matvec(precision, fit.effects)) / pooled
        parts = precision[:, None] @ terms
        traces = (parts * parts.mT).sum(axis=(2, 3)) + np.linalg.trace(parts) ** 2
        correction = (traces / class_dof).sum(axis=1) / 2
        statistics = wald / (rank + 2 * correction - 6 * correction / (rank + 2))
        p_values = fdtrc(rank, rank * (rank + 2) / (3 * correction), statistics)
        contributions = np.vecdot(fit.contrasts[:, None] @ terms, fit.contrasts[:, None])
        variances = pooled[:, None] * contributions.sum(axis=1)
        dof = contributions.sum(axis=1) ** 2 / (contributions**2 / class_dof[..., None]).sum(axis=1)
        counts = (fit.dof > RANK_TOLERANCE) @ membership
        is_unbalanced = counts.max(axis=1) > MAX_WELCH_RATIO * counts.min(axis=1)
        pooled_p_values = fdtrc(rank, total_dof, pooled_statistics)
        pooled_mask = is_unbalanced & (wald / rank > MAX_WELCH_RATIO * pooled_statistics)
        pooled_mask &= pooled_p_values > p_values
        p_values = np.where(pooled_mask, pooled_p_values, p_values)
        variances = np.maximum(variances, pooled_mask[:, None] * pooled_variances)
    # Coarse values tie by chance, so a fit without residuals gets the p-value of a sign test instead of 0.
    p_values = np.where(pooled == 0, np.where(fit.effects.any(axis=1), 0.5**total_dof, np.nan), p_values)
    return ClassComparison(p_values, pooled_mask, differences.T, np.sqrt(variances).T, dof.T)
