"""Maximum-likelihood factors of a correlation matrix, R = LL' + Psi (Jöreskog, 1967).

For fixed Psi, with eigenvalues theta and eigenvectors Omega of Psi^-1/2 R Psi^-1/2, the optimal loadings
are L = Psi^1/2 Omega_m sqrt(theta - 1), and the discrepancy is F = sum over j > m of
(theta_j - ln theta_j - 1). The trace and the determinant give that sum from the m leading eigenpairs.
F is minimized over ln psi, where its Hessian is close to the identity, so few iterations are needed.
"""

from contextlib import nullcontext
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
lazy from scipy.optimize import Bounds, OptimizeResult, minimize

from discerna.core.events import report_progress
from discerna.estimators.decomposition.correlations import CorrelationMatrix
from discerna.numerics.threads import limit_to_one_thread

MIN_UNIQUENESS = 0.005
"""The lower bound on a uniqueness. A feature at the bound is a Heywood case."""
_MIN_THREADED_SIZE = 1e6
"""Below this many matrix elements, the BLAS thread pools of NumPy and SciPy slow each other down."""
_MIN_IMPROVEMENT = 1e-7
"""A later initialization must lower F by more than this, so that ties keep the deterministic one."""
_GRADIENT_TOLERANCE = 1e-3
"""The largest projected gradient of F in ln psi at a solution that counts as converged."""
_BOUND_TOLERANCE = 1e-4
"""The relative distance from `MIN_UNIQUENESS` within which a uniqueness is at the bound."""
_MIN_FACTOR_EIGENVALUE = 1 + 1e-6
"""A factor with theta = 1, up to the optimizer's accuracy, has zero loadings."""


@dataclass(frozen=True)
class FactorSolution:
    """Unrotated `loadings` (p, m), `uniquenesses` (p,), and the `discrepancy` F, NaN for a singular R."""

    loadings: np.ndarray
    uniquenesses: np.ndarray
    discrepancy: float
    converged: bool


def get_max_factors(n_features: int) -> int:
    """Return the largest m with (p - m)^2 >= p + m. More factors have more parameters than R has entries."""
    return int((2 * n_features + 1 - np.sqrt(8 * n_features + 1)) / 2)


def find_heywood_cases(uniquenesses: np.ndarray) -> np.ndarray:
    """Return the mask of the features whose uniqueness is at `MIN_UNIQUENESS`."""
    return uniquenesses < MIN_UNIQUENESS * (1 + _BOUND_TOLERANCE)


def fit_factors(
    correlations: CorrelationMatrix, n_factors: int, n_init: int, rng: np.random.Generator
) -> FactorSolution:
    """Return the best solution from Jöreskog's initialization and ``n_init - 1`` random ones.

    Factors that explain no variance are dropped.
    """
    with limit_to_one_thread() if correlations.values.size < _MIN_THREADED_SIZE else nullcontext():
        problem = _LikelihoodProblem(correlations, n_factors)
        best = problem.minimize_from(_initialize_uniquenesses(correlations, n_factors))
        for _ in range(n_init - 1):
            result = problem.minimize_from(rng.uniform(0.02, 0.98, len(correlations)))
            if result.fun < best.fun - _MIN_IMPROVEMENT:
                best = result
        return problem.build_solution(best)


def _initialize_uniquenesses(correlations: CorrelationMatrix, n_factors: int) -> np.ndarray:
    """Return Jöreskog's initial values (1 - m / 2p) / diag(R^-1), or 0.5 if R is singular."""
    if correlations.inverse is None:
        return np.full(len(correlations), 0.5)
    return (1 - n_factors / (2 * len(correlations))) / np.diag(correlations.inverse)


class _LikelihoodProblem:
    """The minimization of F over the log uniquenesses."""

    def __init__(self, correlations: CorrelationMatrix, n_factors: int) -> None:
        self.correlations = correlations

        # The last evaluation is usually at the solution, where the eigenpairs are needed again.
        @lru_cache(maxsize=1)
        def compute_eigenpairs(log_uniqueness_bytes: bytes) -> tuple[np.ndarray, np.ndarray]:
            weights = np.exp(-np.frombuffer(log_uniqueness_bytes) / 2)
            return correlations.compute_weighted_eigenpairs(weights, n_factors)

        self._compute_eigenpairs = compute_eigenpairs

    def minimize_from(self, initial_uniquenesses: np.ndarray) -> OptimizeResult:
        gradient_tolerance = 1e-8 if len(self.correlations) < 50 else 1e-6
        return minimize(
            self._compute_objective,
            np.log(np.clip(initial_uniquenesses, MIN_UNIQUENESS, 1)),
            method="L-BFGS-B",
            jac=True,
            bounds=Bounds(np.log(MIN_UNIQUENESS), 0),
            options={"ftol": 1e-15, "gtol": gradient_tolerance, "maxls": 8, "maxfun": 500},
        )

    def build_solution(self, result: OptimizeResult) -> FactorSolution:
        uniquenesses = np.maximum(np.exp(result.x), MIN_UNIQUENESS)
        eigenvalues, eigenvectors = self._compute_eigenpairs(result.x.tobytes())
        factor_mask = eigenvalues > _MIN_FACTOR_EIGENVALUE
        loadings = np.sqrt(uniquenesses)[:, None] * eigenvectors[:, factor_mask]
        loadings *= np.sqrt(eigenvalues[factor_mask] - 1)
        projected_gradient = np.clip(result.x - result.jac, np.log(MIN_UNIQUENESS), 0) - result.x
        return FactorSolution(
            loadings,
            uniquenesses,
            discrepancy=float(result.fun - self.correlations.log_determinant),
            converged=bool(np.abs(projected_gradient).max() < _GRADIENT_TOLERANCE),
        )

    def _compute_objective(self, log_uniquenesses: np.ndarray) -> tuple[float, np.ndarray]:
        """Return F + ln det R, which is finite even for a singular R, and its gradient."""
        report_progress("Fitting factors")
        eigenvalues, eigenvectors = self._compute_eigenpairs(log_uniquenesses.tobytes())
        precisions = np.exp(-log_uniquenesses)
        excesses = np.maximum(eigenvalues - 1, 0)
        objective = (precisions - 1 + log_uniquenesses).sum() - (excesses - np.log1p(excesses)).sum()
        return objective, np.square(eigenvectors) @ excesses + 1 - precisions
