"""A correlation matrix, with the decompositions and tests that do not depend on a factor model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.linalg.blas import dsymv
lazy from scipy.linalg.lapack import dpotri
lazy from scipy.sparse.linalg import LinearOperator, eigsh
lazy from scipy.special import chdtrc

from discerna.numerics.principal_axes import compute_top_eigenpairs

_MIN_RESIDUAL_VARIANCE = 1e-10
"""A feature with less residual variance, given the preceding ones, is a linear combination of them."""
_MIN_LANCZOS_SIZE = 300
_MIN_LANCZOS_SIZE_PER_EIGENPAIR = 15
"""Lanczos iteration is faster than a dense solver if the matrix order exceeds both of these bounds."""
_MAX_SIMULATION_OPERATIONS = 4e8
_MAX_SIMULATION_COUNT = 200
_MIN_SQUARED_SUM = 1e-12
"""A smaller sum of squared correlations is rounding error."""


@dataclass(frozen=True, eq=False)
class CorrelationMatrix:
    """The correlation matrix R of p features.

    Attributes
    ----------
    values : ndarray of shape (p, p) or (n, p)
        R itself, or for n < p a factor Z with R = Z'Z.
    n_samples : int or None
        The sample size, or None if it is unknown.
    has_missing : bool
        Whether R was estimated from samples with missing values.
    complete_cases : CorrelationMatrix or None
        If `has_missing`, the correlations of the complete samples, if there are enough of them.
    """

    values: np.ndarray
    n_samples: int | None
    has_missing: bool = False
    complete_cases: CorrelationMatrix | None = None

    def __len__(self) -> int:
        return self.values.shape[1]

    @property
    def is_wide(self) -> bool:
        """Whether `values` is the factor Z."""
        return len(self.values) < len(self)

    @property
    def testable_matrix(self) -> CorrelationMatrix | None:
        """The matrix for the test of fit, if any. Pairwise correlations would reject a true model."""
        matrix = self.complete_cases if self.has_missing else self
        if matrix is None or matrix.n_samples is None or matrix.cholesky is None:
            return None
        return matrix

    @cached_property
    def cholesky(self) -> np.ndarray | None:
        """The lower Cholesky factor of R, or None if R is singular."""
        if self.is_wide or (self.n_samples is not None and self.n_samples <= len(self)):
            return None
        try:
            factor = np.linalg.cholesky(self.values)
        except np.linalg.LinAlgError:
            return None
        return factor if np.diag(factor).min() ** 2 > _MIN_RESIDUAL_VARIANCE else None

    @cached_property
    def inverse(self) -> np.ndarray | None:
        """The inverse of R, or None if R is singular."""
        if self.cholesky is None:
            return None
        lower_triangle, _ = dpotri(self.cholesky, lower=True)
        return lower_triangle + np.tril(lower_triangle, -1).T

    @property
    def log_determinant(self) -> float:
        """The value of ln det R, or NaN if R is singular."""
        return np.nan if self.cholesky is None else 2 * float(np.log(np.diag(self.cholesky)).sum())

    def compute_weighted_eigenpairs(self, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the r <= `count` largest eigenvalues and eigenvectors (p, r) of W R W, W = diag(weights)."""
        if len(self.values) > max(_MIN_LANCZOS_SIZE, _MIN_LANCZOS_SIZE_PER_EIGENPAIR * count):
            return self._compute_lanczos_eigenpairs(weights, count)
        if not self.is_wide:
            return compute_top_eigenpairs(self.values * weights * weights[:, None], count)
        factor = self.values * weights
        eigenvalues, left_vectors = compute_top_eigenpairs(factor @ factor.T, count)
        return eigenvalues, factor.T @ (left_vectors / np.sqrt(eigenvalues))

    def _compute_lanczos_eigenpairs(self, weights: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        def multiply_vector(vector: np.ndarray) -> np.ndarray:
            if self.is_wide:
                return weights * ((self.values @ (weights * vector)) @ self.values)
            return weights * dsymv(1.0, self.values.T, weights * vector)

        operator = LinearOperator((len(self), len(self)), multiply_vector, dtype=float)
        initial_vector = np.random.default_rng(0).normal(size=len(self))
        eigenvalues, eigenvectors = eigsh(operator, count, which="LA", v0=initial_vector, tol=1e-10)
        return eigenvalues[::-1], eigenvectors[:, ::-1]

    def compute_eigenvalues(self, count: int) -> np.ndarray:
        """Return the `count` largest eigenvalues of R, padded with zeros beyond its rank."""
        eigenvalues, _ = self.compute_weighted_eigenpairs(np.ones(len(self)), count)
        return np.pad(eigenvalues, (0, count - len(eigenvalues)))

    def simulate_null_eigenvalues(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return the 95th percentiles of the `count` largest eigenvalues for uncorrelated features.

        This is parallel analysis (Horn, 1965). The Bartlett decomposition draws each Wishart matrix
        without drawing samples. If `n_samples` is unknown, the result is 1, which is Kaiser's rule.
        """
        if self.n_samples is None:
            return np.ones(count)
        rank = min(self.n_samples - 1, len(self))
        # A large matrix needs few simulations, because its eigenvalues hardly vary.
        n_simulations = int(
            np.clip(_MAX_SIMULATION_OPERATIONS / (rank**2 * len(self)), 1, _MAX_SIMULATION_COUNT)
        )
        eigenvalues = []
        for _ in range(n_simulations):
            factor = np.triu(rng.normal(size=(rank, len(self))))
            np.fill_diagonal(factor, np.sqrt(rng.chisquare(self.n_samples - 1 - np.arange(rank))))
            factor /= np.linalg.norm(factor, axis=0)
            eigenvalues.append(np.linalg.eigvalsh(factor @ factor.T)[::-1][:count])
        percentiles = np.quantile(eigenvalues, 0.95, axis=0)
        if n_simulations < 20:  # too few to reach the 95th percentile
            percentiles *= 1.01
        return np.pad(percentiles, (0, count - len(percentiles)))

    def compute_sampling_adequacy(self) -> tuple[float, np.ndarray]:
        """Return the Kaiser-Meyer-Olkin measure, overall and for each feature. NaN if R is singular.

        KMO = sum(r^2) / (sum(r^2) + sum(partial r^2)) over off-diagonal entries, or 0.5 if all are zero.
        """
        if self.inverse is None:
            return np.nan, np.full(len(self), np.nan)
        scales = np.diag(self.inverse) ** -0.5
        numerators = np.square(self.values).sum(axis=0) - 1
        denominators = numerators + np.square(self.inverse * scales * scales[:, None]).sum(axis=0) - 1
        by_feature = np.divide(
            numerators, denominators, out=np.full(len(self), 0.5), where=denominators > _MIN_SQUARED_SUM
        )
        overall = (
            float(numerators.sum() / denominators.sum()) if denominators.sum() > _MIN_SQUARED_SUM else 0.5
        )
        return overall, by_feature

    def compute_bartlett_test(self, discrepancy: float, n_factors: int) -> tuple[float, int, float]:
        """Return the chi-square statistic, degrees of freedom and p-value of a model with m = `n_factors`.

        chi2 = (n - 1 - (2p + 5)/6 - 2m/3) F, where F is `discrepancy`. For m = 0 and F = -ln det R this
        is Bartlett's test of sphericity. The statistic and p-value are NaN if there is no test.
        """
        n_features = len(self)
        dof = ((n_features - n_factors) ** 2 - n_features - n_factors) // 2
        if self.n_samples is None or dof <= 0:
            return np.nan, dof, np.nan
        corrected_size = self.n_samples - 1 - (2 * n_features + 5) / 6 - 2 * n_factors / 3
        statistic = corrected_size * np.maximum(discrepancy, 0)
        return float(statistic), dof, float(chdtrc(dof, statistic))


def count_significant_eigenvalues(eigenvalues: np.ndarray, null_eigenvalues: np.ndarray) -> int:
    """Return the number of consecutive leading `eigenvalues` that exceed `null_eigenvalues`."""
    return int(np.cumprod(eigenvalues > null_eigenvalues).sum())
