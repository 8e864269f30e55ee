"""Acceptance limits on the distance of a sample from a principal component model.

The full distance is f = N_h h / h0 + N_q q / q0, for score distance h and orthogonal distance q
(Pomerantsev and Rodionova, 2014). In theory it is chi-square with N_h + N_q degrees of freedom. That
fits the training samples, but underestimates the distances of new ones, so a `DistanceDistribution`
of cross-validated distances can replace it.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import chdtrc, chdtri, chndtr, stdtrit

from discerna.core.storable import storable

_MAX_DOF = 250
"""Upper bound on the estimated degrees of freedom, which diverge for nearly constant distances."""
_MAX_EMPIRICAL_KNOTS = 200
"""Upper bound on the stored order statistics, so that the model size is independent of `n_samples`."""
_TAIL_KNOT_FRACTIONS = np.linspace(0, 1, 120)
"""The positions of the knots of the tail, on a logarithmic scale."""
_NORMAL_IQR = 1.349
"""The interquartile range of the standard normal distribution."""
_QUANTILE_EFFICIENCY = 0.4
"""The effective sample size of a scale estimated from quantiles, as a fraction of the groups."""
_MIN_RELATIVE_EXCESS = 1e-3
"""Gives the tail a positive scale if the largest distances are equal."""
_MIN_CUBE_ROOT = 1e-3
"""Gives the tail a positive threshold if all distances are zero."""
_MIN_RELATIVE_VARIANCE = 1e-6
"""Bounds the noncentrality, which diverges for nearly constant distances."""


@storable("distance_distribution")
@dataclass(frozen=True, eq=False)
class DistanceDistribution:
    """The survival function of a distance, estimated from cross-validated distances.

    It is empirical for the smaller distances. The cube roots of the k largest are modeled as exceeding
    the next one by exponential amounts with sum S, so a new sample exceeds it by x with probability
    (k + 1) / (n + 1) * (1 + x / S) ** -k. This predictive form accounts for the uncertainty of S, so the
    error rate holds for small n, and it extends beyond the largest distance. n and k count groups.

    Attributes
    ----------
    cube_roots : ndarray of shape (n_knots,)
        The cube roots of distances, in ascending order.
    log_survival : ndarray of shape (n_knots,)
        The log probability of exceeding each distance.
    """

    cube_roots: np.ndarray
    log_survival: np.ndarray

    @classmethod
    def from_distances(
        cls, distances: np.ndarray, n_groups: int, prior: tuple[float, float] = (0.0, 0.0)
    ) -> Self:
        """Estimate the distribution from the cross-validated `distances` of `n_groups` groups.

        `prior` is a value of `compute_relative_excess` and its weight in groups.
        """
        prior_excess, prior_weight = prior
        roots, n_tail = _sort_cube_roots(distances)
        n_samples, threshold = len(roots), roots[-n_tail - 1]
        n_tail_groups = max(n_tail * n_groups / n_samples, 1.0)
        tail_weight = n_tail_groups + prior_weight
        excess_sum = threshold * (
            n_tail_groups * compute_relative_excess(distances) + prior_excess * prior_weight
        )

        n_empirical = n_samples - n_tail
        ranks = np.linspace(0, n_empirical - 1, min(n_empirical, _MAX_EMPIRICAL_KNOTS)).astype(int)
        survival = np.minimum(((n_samples - ranks - 1) * n_groups / n_samples + 1) / (n_groups + 1), 1)
        # Geometrically spaced values of ln(1 + x / S). np.geomspace takes ten times as long.
        log_ratios = (0.05 / tail_weight) ** (1 - _TAIL_KNOT_FRACTIONS) * 70**_TAIL_KNOT_FRACTIONS
        return cls(
            np.concatenate([[0], roots[ranks], threshold + excess_sum * np.expm1(log_ratios)]),
            np.concatenate([[0], np.log(survival), np.log(survival[-1]) - tail_weight * log_ratios]),
        )

    def compute_p_values(self, distances: np.ndarray) -> np.ndarray:
        """Return the probability that a sample of the class exceeds each of `distances`."""
        return np.exp(np.interp(np.cbrt(distances), self.cube_roots, self.log_survival))

    def compute_limit(self, alpha: float) -> float:
        """Return the distance that is exceeded with probability `alpha`."""
        return float(np.interp(-np.log(alpha), -self.log_survival, self.cube_roots)) ** 3


def compute_relative_excess(distances: np.ndarray) -> float:
    """Return the mean excess of the tail's cube roots over the tail's threshold, divided by the threshold."""
    roots, n_tail = _sort_cube_roots(distances)
    return max(float(roots[-n_tail:].mean() / roots[-n_tail - 1]) - 1, _MIN_RELATIVE_EXCESS)


def _sort_cube_roots(distances: np.ndarray) -> tuple[np.ndarray, int]:
    """Return the sorted cube roots, bounded away from zero, and the number of them that form the tail."""
    roots = np.sort(np.cbrt(distances))
    n_tail = max(1, min(len(roots) // 2, int(4 * len(roots) ** 0.5)))
    return np.maximum(roots, max(roots[-n_tail:].mean() / 100, _MIN_CUBE_ROOT)), n_tail


@storable("distance_limits")
@dataclass(frozen=True, eq=False)
class DistanceLimits:
    """The definition and the distribution of the full distance.

    Attributes
    ----------
    h0, q0 : float
        The scales of the score distance and of the orthogonal distance.
    h_dof, q_dof : int
        Their degrees of freedom. They are 0 for h without components, and for q without a residual.
        q then still counts, with a tiny `q0`, so that a sample that violates an exact linear relation
        of the class is rejected.
    tail : DistanceDistribution or None
        The cross-validated distribution of the full distance, or None for chi-square.
    """

    h0: float
    h_dof: int
    q0: float
    q_dof: int
    tail: DistanceDistribution | None = None

    @classmethod
    def from_distances(cls, distances: np.ndarray, min_q: float, robust: bool = False) -> Self:
        """Fit chi-square limits to training h and q (2, n_samples). A mean q up to `min_q` counts as 0."""
        h, q = distances
        fit_distribution = _fit_robust_chi_square if robust else _fit_chi_square
        h0, h_dof = fit_distribution(h) if h.any() else (1.0, 0)
        q0, q_dof = fit_distribution(q) if q.mean() > min_q else (min_q, 0)
        return cls(h0, h_dof, q0, q_dof)

    @property
    def dof(self) -> int:
        """The degrees of freedom of the full distance."""
        return max(self.h_dof + self.q_dof, 1)

    @property
    def weights(self) -> tuple[float, float]:
        """The coefficients of h and q in the full distance."""
        return self.h_dof / self.h0, max(self.q_dof, 1) / self.q0

    def compute_full_distance(self, distances: np.ndarray) -> np.ndarray:
        """Return f for h and q stacked along the first axis."""
        h_weight, q_weight = self.weights
        return h_weight * distances[0] + q_weight * distances[1]

    def compute_p_values(self, full_distances: np.ndarray) -> np.ndarray:
        """Return the probability that a sample of the class exceeds each of `full_distances`."""
        if self.tail is None:
            return chdtrc(self.dof, full_distances)
        return self.tail.compute_p_values(full_distances)

    def compute_limit(self, alpha: float) -> float:
        """Return the full distance that a sample of the class exceeds with probability `alpha`."""
        return float(chdtri(self.dof, alpha)) if self.tail is None else self.tail.compute_limit(alpha)

    def compute_outlier_limit(self, gamma: float, full_distances: np.ndarray, n_groups: int) -> float:
        """Return the distance that the maximum of the training samples exceeds with probability `gamma`.

        For cross-validated distances the limit is estimated from quantiles, so that outliers cannot
        mask each other. It is the larger of a Student's t limit on the sixth roots, which suits heavy
        tails, and an exponential-tail limit, which suits skewed distances far from zero.
        """
        sample_alpha = -np.expm1(np.log1p(-gamma) / len(full_distances))  # Sidak correction
        if self.tail is None:
            return self.compute_limit(sample_alpha)
        effective_dof = _QUANTILE_EFFICIENCY * n_groups
        lower, median, upper = _compute_quartiles(full_distances ** (1 / 6))
        if not upper > lower:
            return np.inf
        student_limit = (median - stdtrit(effective_dof, sample_alpha) * (upper - lower) / _NORMAL_IQR) ** 6
        tail_scale = (np.quantile(full_distances, 0.8, method="lower") - median**6) / np.log(0.5 / 0.2)
        tail_limit = median**6 + tail_scale * effective_dof * (
            (0.5 / sample_alpha) ** (1 / effective_dof) - 1
        )
        return float(max(student_limit, tail_limit))


def _compute_quartiles(values: np.ndarray) -> np.ndarray:
    """Return the three quartiles as `np.quantile` does, which on few values takes ten times as long."""
    return np.interp([0.25, 0.5, 0.75], np.arange(len(values)) / max(len(values) - 1, 1), np.sort(values))


def _fit_chi_square(values: np.ndarray) -> tuple[float, int]:
    """Return the scale u0 and the degrees of freedom N of N u / u0 ~ chi2(N), by the method of moments."""
    mean = float(values.mean())
    deviations = values / mean - 1
    relative_variance = max(float(deviations @ deviations / (len(values) - 1)), 2 / _MAX_DOF)
    return mean, max(round(2 / relative_variance), 1)


def _fit_robust_chi_square(values: np.ndarray) -> tuple[float, int]:
    """Return u0 and N as `_fit_chi_square` does, from the median and the interquartile range.

    The constants approximate N in [1, 100] as a function of IQR / median (Pomerantsev and Rodionova, 2014).
    """
    lower, median, upper = _compute_quartiles(values)
    if not median > 0:
        return _fit_chi_square(values)
    relative_iqr = (upper - lower) / median
    if relative_iqr > 2.685592:
        dof = 1
    elif relative_iqr < 0.194566:
        dof = 100
    else:
        dof = max(round(np.exp((1.380948 * np.log(2.68631 / relative_iqr)) ** 1.185785)), 1)
    chi2_upper, chi2_median, chi2_lower = chdtri(dof, [0.25, 0.5, 0.75])
    return float(dof / 2 * (median / chi2_median + (upper - lower) / (chi2_upper - chi2_lower))), dof


def estimate_type_ii_error(nontarget_distances: np.ndarray, dof: int, limit: float) -> float:
    """Return the probability of accepting a non-target sample (Pomerantsev and Rodionova, 2014).

    A scaled noncentral chi-square with `dof` degrees of freedom is fitted to the full distances by the
    method of moments. The largest distances are dropped until a solution exists, so the estimate
    applies to the nearer samples. It is NaN if fewer than three remain.
    """
    distances = np.sort(nontarget_distances)
    counts = np.arange(1, len(distances) + 1)
    means = np.cumsum(distances) / counts
    relative_squares = np.cumsum(distances**2) / np.maximum(means**2, np.finfo(float).tiny)
    relative_variances = (relative_squares - counts) / np.maximum(counts - 1, 1)
    solvable = np.flatnonzero((relative_variances * dof <= 2) & (relative_variances > 0) & (counts >= 3))
    if not len(solvable):
        return np.nan
    mean = means[solvable[-1]]
    relative_variance = max(relative_variances[solvable[-1]], _MIN_RELATIVE_VARIANCE)
    unscaled_mean = (2 + np.sqrt(4 - 2 * dof * relative_variance)) / relative_variance
    return float(chndtr(limit * unscaled_mean / mean, dof, unscaled_mean - dof))
