"""The classical significance tests of discriminant analysis, computed from class statistics.

Notation: n samples, p features, K classes, and the pooled covariance S. `eigenvalues` are those of
W^-1 B in decreasing order, for the within-class scatter W and the between-class scatter B.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.linalg.lapack import dpstrf
from scipy.special import chdtrc, fdtrc

from discerna.numerics.scatter import ClassStats, invert_or_zero

CONSTANT_TOLERANCE = 1e-12
"""A feature is constant if its sum of squares is below this fraction of a reference sum of squares."""

# A feature is linearly dependent if the others leave less than this fraction of its variance unexplained.
_DEPENDENCE_TOLERANCE = 1e-9
# A feature takes part in a dependency if its standardized regression coefficient exceeds this magnitude.
_MIN_DEPENDENCE_COEFFICIENT = 1e-5


class AnovaResult(NamedTuple):
    """Wilks' lambda, the F statistic and its p-value for each feature."""

    wilks_lambda: np.ndarray
    f: np.ndarray
    p_value: np.ndarray


class BartlettResult(NamedTuple):
    """Wilks' lambda and its chi-square test for each canonical function together with all later ones."""

    wilks_lambda: np.ndarray
    chi2: np.ndarray
    df: np.ndarray
    p_value: np.ndarray


class HotellingResult(NamedTuple):
    """The F statistic and its p-value for each pair of classes."""

    f: np.ndarray
    p_value: np.ndarray


def find_independent_features(scatter: np.ndarray, reference_squares: np.ndarray | None = None) -> np.ndarray:
    """Return the mask (p,) of a maximal set of linearly independent features, by pivoted Cholesky.

    Constant features are excluded. They are identified by `CONSTANT_TOLERANCE` and `reference_squares` (p,)
    or, if that is None, by a sum of squares of exactly zero.
    """
    n_features = len(scatter)
    squares = np.diag(scatter)
    is_varying = squares > (0 if reference_squares is None else CONSTANT_TOLERANCE * reference_squares)
    # The slightly decreasing factor makes the earlier of two equal features the pivot.
    scale = np.sqrt(invert_or_zero(squares * is_varying)) * np.linspace(1, 1 - 1e-6, n_features)
    _, pivots, rank, _ = dpstrf(scatter * scale * scale[:, None], tol=_DEPENDENCE_TOLERANCE)
    return np.isin(np.arange(n_features), pivots[:rank] - 1)


def find_dependency_sources(scatter: np.ndarray, independent_mask: np.ndarray, feature: int) -> np.ndarray:
    """Return the indices of the independent features that determine `feature`. Empty if it is constant."""
    scale = np.sqrt(invert_or_zero(np.diag(scatter)))
    independent_indices = np.flatnonzero(independent_mask)
    correlations = scatter[independent_indices] * scale[independent_indices, None] * scale
    coefficients = np.linalg.solve(correlations[:, independent_indices], correlations[:, feature])
    return independent_indices[np.abs(coefficients) > _MIN_DEPENDENCE_COEFFICIENT]


def select_feature_stats(stats: ClassStats, features: np.ndarray) -> ClassStats:
    """Return the statistics of `features`, an array of indices or a mask."""
    return ClassStats(stats.counts, stats.means[:, features], stats.scatter[:, features][:, :, features])


def compute_one_way_anova(counts: np.ndarray, means: np.ndarray, squares: np.ndarray) -> AnovaResult:
    """Test each feature for equal class means.

    `counts`, `means` and `squares` (K, p) are each class's number of observed values, their mean and their
    sum of squares about it. A class without values in a feature is excluded from that feature's test.
    """
    is_observed = counts > 0
    n_samples, n_classes = counts.sum(axis=0), is_observed.sum(axis=0)
    # Shifting by the largest class's mean makes the between-class squares of a constant feature exactly 0.
    origin = np.take_along_axis(means, counts.argmax(axis=0)[None], axis=0)
    shifted_means = np.where(is_observed, means - origin, 0)
    with np.errstate(divide="ignore", invalid="ignore"):
        overall_mean = (counts * shifted_means).sum(axis=0) / n_samples
        between = (counts * (shifted_means - overall_mean) ** 2).sum(axis=0)
        within = squares.sum(axis=0)
        df1, df2 = n_classes - 1, n_samples - n_classes
        f = between / df1 / (within / df2)
        return AnovaResult(within / (within + between), f, fdtrc(df1, df2, f))


def compute_bartlett_test(
    eigenvalues: np.ndarray, n_samples: float, n_features: int, n_classes: int
) -> BartlettResult:
    """Test, for each r from 1, whether the canonical functions r, r + 1, ... separate the classes.

    chi2 = -(n - 1 - (p + K) / 2) ln lambda, with (p - r + 1)(K - r) degrees of freedom.
    """
    negative_log_lambda = np.cumsum(np.log1p(eigenvalues)[::-1])[::-1]
    n_removed = np.arange(len(eigenvalues))
    chi2 = (n_samples - 1 - (n_features + n_classes) / 2) * negative_log_lambda
    df = (n_features - n_removed) * (n_classes - 1 - n_removed)
    return BartlettResult(np.exp(-negative_log_lambda), chi2, df, chdtrc(df, chi2))


def compute_rao_f(
    eigenvalues: np.ndarray, n_samples: float, n_features: int, n_classes: int
) -> dict[str, float]:
    """Compute Rao's (1951) F approximation to Wilks' lambda. It is exact if p <= 2 or K <= 3.

    Return a dictionary with the keys "f", "df1", "df2" and "p_value".
    """
    p, q = n_features, n_classes - 1
    root_degree = np.sqrt((p**2 * q**2 - 4) / (p**2 + q**2 - 5)) if p**2 + q**2 > 5 else 1.0
    df1 = p * q
    df2 = (n_samples - 1 - (p + n_classes) / 2) * root_degree - df1 / 2 + 1
    f = np.expm1(np.log1p(eigenvalues).sum() / root_degree) * df2 / df1
    return {"f": f, "df1": df1, "df2": df2, "p_value": fdtrc(df1, df2, f)}


def compute_rao_v(
    eigenvalues: np.ndarray, n_samples: float, n_features: int, n_classes: int
) -> dict[str, float]:
    """Compute Rao's V = (n - K) sum(eigenvalues).

    V is asymptotically chi-square with p (K - 1) degrees of freedom. Return a dictionary with the keys "v",
    "df" and "p_value".
    """
    v = (n_samples - n_classes) * eigenvalues.sum()
    df = n_features * (n_classes - 1)
    return {"v": v, "df": df, "p_value": chdtrc(df, v)}


def compute_hotelling_test(
    squared_distances: np.ndarray,
    first_counts: np.ndarray,
    second_counts: np.ndarray,
    pooled_df: float,
    n_features: int,
) -> HotellingResult:
    """Test pairs of classes for equal means, given their sizes and squared Mahalanobis distances.

    `pooled_df` is the number of degrees of freedom of S, which is n - K.
    """
    t_squared = squared_distances * first_counts * second_counts / (first_counts + second_counts)
    df2 = pooled_df - n_features + 1
    f = t_squared * df2 / (n_features * pooled_df)
    return HotellingResult(f, fdtrc(n_features, df2, f))


def compute_box_m(stats: ClassStats) -> dict[str, float]:
    """Test whether all classes have the same covariance, with the approximations of Box (1949).

    M = (n - K) ln det S - sum (n_k - 1) ln det S_k. Every class covariance S_k must be nonsingular. Return a
    dictionary with the keys "m", "chi2", "f", "df1", "df2" and "p_value", which is that of the F test.
    """
    n_classes, p = stats.means.shape
    class_df = stats.counts - 1
    pooled_df = class_df.sum()
    class_log_determinants = np.linalg.slogdet(stats.scatter / class_df[:, None, None]).logabsdet
    pooled_log_determinant = np.linalg.slogdet(stats.within / pooled_df).logabsdet
    m = max(class_df @ (pooled_log_determinant - class_log_determinants), 0)
    c1 = ((1 / class_df).sum() - 1 / pooled_df) * (2 * p**2 + 3 * p - 1) / (6 * (p + 1) * (n_classes - 1))
    c2 = ((1 / class_df**2).sum() - 1 / pooled_df**2) * (p - 1) * (p + 2) / (6 * (n_classes - 1))
    df1 = (n_classes - 1) * p * (p + 1) // 2
    df2 = (df1 + 2) / abs(c2 - c1**2)
    if c2 > c1**2:
        f = m * (1 - c1 - df1 / df2) / df1
    else:
        max_m = df2 / (1 - c1 + 2 / df2)  # the upper end of the approximating distribution
        f = df2 * m / (df1 * (max_m - m)) if m < max_m else np.inf
    return {"m": m, "chi2": m * (1 - c1), "f": f, "df1": df1, "df2": df2, "p_value": fdtrc(df1, df2, f)}


def compute_removal_tests(stats: ClassStats) -> AnovaResult:
    """Test whether each feature separates the classes further, given all others (Rao's F to remove).

    The partial lambda of feature j is (T^-1)_jj / (W^-1)_jj, for the total scatter T.
    """
    within, total = (np.diag(np.linalg.inv(matrix)) for matrix in _standardize_scatter(stats))
    return _test_partial_lambdas(total / within, stats, n_covariates=len(within) - 1)


def compute_sequential_tests(stats: ClassStats) -> AnovaResult:
    """Test whether each feature separates the classes further, given those that precede it.

    The partial lambdas are the squared ratios of the diagonals of the Cholesky factors of W and T.
    """
    within, total = (np.diag(np.linalg.cholesky(matrix)) for matrix in _standardize_scatter(stats))
    return _test_partial_lambdas((within / total) ** 2, stats, n_covariates=np.arange(len(within)))


def _standardize_scatter(stats: ClassStats) -> np.ndarray:
    scale = np.diag(stats.within) ** -0.5
    return np.array([stats.within, stats.total]) * scale * scale[:, None]


def _test_partial_lambdas(
    partial_lambdas: np.ndarray, stats: ClassStats, n_covariates: int | np.ndarray
) -> AnovaResult:
    """Compute the F test of an analysis of covariance, with K - 1 and n - K - `n_covariates` df."""
    df1, df2 = len(stats.counts) - 1, stats.counts.sum() - len(stats.counts) - n_covariates
    f = np.maximum(1 / partial_lambdas - 1, 0) * df2 / df1
    return AnovaResult(partial_lambdas, f, fdtrc(df1, df2, f))


@dataclass(frozen=True)
class EliminationStep:
    """One step of `eliminate_redundant_features`.

    Attributes
    ----------
    rao_v : float
        Rao's V of the remaining features.
    rao_v_without : ndarray of shape (p,)
        Rao's V without each remaining feature, and NaN for features that were removed earlier.
    """

    rao_v: float
    rao_v_without: np.ndarray

    @property
    def drop_percent(self) -> np.ndarray:
        """Percentage by which V decreases without each feature, (p,)."""
        return 100 * (self.rao_v - self.rao_v_without) / (self.rao_v or 1)

    @property
    def weakest_index(self) -> int:
        """Index of the feature whose removal decreases V least."""
        return int(np.nanargmax(self.rao_v_without))


def eliminate_redundant_features(
    stats: ClassStats, max_drop_percent: float = 5.0, significance_level: float = 0.01
) -> list[EliminationStep]:
    """Remove features by backward elimination on Rao's V.

    With G = S^-1 and the centered class means d_k, removing feature j decreases V by
    sum_k n_k (G d_k)_j^2 / G_jj.

    Parameters
    ----------
    stats : ClassStats
        Statistics with a nonsingular within-class scatter.
    max_drop_percent : float, default=5.0
        A feature is removed only if V decreases by less than this percentage.
    significance_level : float, default=0.01
        A feature is removed only if the p-value of the remaining V is at most this level.

    Returns
    -------
    list of EliminationStep
        Each step but the last removes its weakest feature.
    """
    n_classes, n_features = stats.means.shape
    pooled_df = stats.counts.sum() - n_classes
    scale = np.sqrt(pooled_df / np.diag(stats.within))
    weighted_means = stats.moments.centered_means * np.sqrt(stats.counts)[:, None] * scale
    correlations = stats.within * scale * scale[:, None] / pooled_df
    precision = cho_solve(cho_factor(correlations), np.eye(n_features))
    coefficients = weighted_means @ precision
    precision_diagonal = np.diag(precision).copy()
    rao_v = float((coefficients * weighted_means).sum())
    # The precision matrix of the remaining features is `precision - downdates.T @ downdates`.
    downdates = np.zeros((n_features, n_features))
    steps = []
    for n_removed in range(n_features):
        step = EliminationStep(rao_v, rao_v - (coefficients**2).sum(axis=0) / precision_diagonal)
        steps.append(step)
        weakest = step.weakest_index
        rao_v = step.rao_v_without[weakest]
        n_remaining = n_features - n_removed - 1
        if (
            n_remaining == 0
            or step.drop_percent[weakest] >= max_drop_percent
            or chdtrc(n_remaining * (n_classes - 1), rao_v) > significance_level
        ):
            break
        pivot = np.sqrt(precision_diagonal[weakest])
        earlier = downdates[:n_removed]
        downdates[n_removed] = (precision[weakest] - earlier[:, weakest] @ earlier) / pivot
        coefficients -= np.outer(coefficients[:, weakest] / pivot, downdates[n_removed])
        precision_diagonal -= downdates[n_removed] ** 2
        precision_diagonal[weakest] = np.nan
    return steps
