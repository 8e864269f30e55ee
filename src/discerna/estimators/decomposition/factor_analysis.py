"""Maximum-likelihood factor analysis."""

from contextlib import nullcontext
from typing import Self, override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import EstimatorMetadata, Parameter, Step
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list
from discerna.core.storable import storable
from discerna.estimators.decomposition.correlation_inputs import (
    correlate_samples,
    correlate_scatter,
    standardize_matrix,
)
from discerna.estimators.decomposition.correlations import CorrelationMatrix, count_significant_eigenvalues
from discerna.estimators.decomposition.maximum_likelihood import (
    MIN_UNIQUENESS,
    find_heywood_cases,
    fit_factors,
    get_max_factors,
)
from discerna.estimators.decomposition.rotations import OBLIQUE_ROTATIONS, ROTATIONS, compute_rotation_matrix
from discerna.numerics.principal_axes import impute_conditional_means
from discerna.numerics.scatter import ClassStats, invert_or_zero
from discerna.numerics.threads import limit_to_one_thread

MAX_SUGGESTED_FACTORS = 20
"""The number of eigenvalues that parallel analysis examines."""
_MIN_THREADED_OPERATIONS = 1e8
"""Below this many operations, starting the BLAS threads costs more than it saves."""
_MAX_LOG_DETERMINANT = -1e-10
"""A correlation matrix with a larger log determinant is the identity, up to rounding."""


@storable(
    "estimator.factor_analysis",
    fitted=(
        "chi2_",
        "discrepancy_",
        "dof_",
        "loadings_",
        "mean_",
        "p_value_",
        "rotation_matrix_",
        "sd_",
        "uniquenesses_",
    ),
)
class FactorAnalysis(Step):
    """Maximum-likelihood factor analysis of the correlation matrix.

    The model is R = L Phi L' + Psi, with pattern L, factor correlations Phi and diagonal Psi.

    `X` may contain NaN. The correlations are then pairwise-complete, the test of fit uses the complete
    samples, and `transform` replaces missing values by their conditional means.

    Parameters
    ----------
    n_components : int, default=None
        Number of factors m, subject to (p - m)^2 >= p + m for p features. If None, it is selected by
        parallel analysis.
    rotation : {"varimax", "promax", "oblimin", "quartimax", "none"}, default="varimax"
        Rotation criterion. "promax" and "oblimin" are oblique.
    scores : {"bartlett", "regression"}, default="bartlett"
        Estimator of the factor scores in `transform`.
    n_init : int, default=1
        Number of initializations, as the likelihood can have several local maxima. All but the first
        are random.
    random_state : int, default=0
        Seed of the random initializations and of the parallel analysis.

    Attributes
    ----------
    loadings_ : ndarray of shape (n_features, n_components_)
        Pattern matrix. Its columns have descending sums of squares and positive sums.
    uniquenesses_ : ndarray of shape (n_features,)
        Fraction of each feature's variance that the factors do not explain, at least 0.005.
    rotation_matrix_ : ndarray of shape (n_components_, n_components_)
        The matrix T with ``loadings_ = unrotated_loadings_ @ T``.
    factor_correlations_ : ndarray of shape (n_components_, n_components_)
        Correlations between the factors: the identity unless the rotation is oblique.
    discrepancy_ : float
        Minimum of the likelihood discrepancy, or NaN if the correlation matrix is singular.
    chi2_ : float
        Bartlett-corrected statistic of the test of fit, or NaN if there is no test.
    dof_ : int
        Degrees of freedom of the test of fit.
    p_value_ : float
        P-value of the test of fit, or NaN if there is no test.
    mean_ : ndarray of shape (n_features,)
        Training means.
    sd_ : ndarray of shape (n_features,)
        Training standard deviations.

    References
    ----------
    Jöreskog, K. G. (1967). Some contributions to maximum likelihood factor analysis. Psychometrika, 32,
    443-482.

    Horn, J. L. (1965). A rationale and test for the number of factors in factor analysis. Psychometrika, 30,
    179-185.

    Examples
    --------
    >>> from sklearn.datasets import load_wine
    >>> from discerna import FactorAnalysis
    >>> model = FactorAnalysis(3, "promax").fit(load_wine().data)
    >>> round(model.chi2_, 2), model.dof_
    (158.55, 42)
    """

    metadata = EstimatorMetadata(
        "Factor analysis",
        parameters=(
            Parameter("n_components", "The number of factors.", int, minimum=1),
            Parameter("rotation", "Promax and oblimin let factors correlate.", choices=tuple(ROTATIONS)),
            Parameter("scores", "How factor scores are estimated.", choices=("bartlett", "regression")),
            Parameter("n_init", "The number of initializations.", int, minimum=1),
        ),
        invariances=frozenset(
            {"offset", "unit", "column units", "row order", "column order", "constant column"}
        ),
        complexity_parameter="n_components",
    )
    allow_nan = True

    def __init__(
        self,
        n_components: int | None = None,
        rotation: str = "varimax",
        scores: str = "bartlett",
        n_init: int = 1,
        random_state: int = 0,
    ) -> None:
        self.n_components = n_components
        self.rotation = rotation
        self.scores = scores
        self.n_init = n_init
        self.random_state = random_state

    @property
    def n_components_(self) -> int:
        """The number of retained factors."""
        return self.loadings_.shape[1]

    @property
    def unrotated_loadings_(self) -> np.ndarray:
        """The loadings before rotation."""
        return self.loadings_ @ np.linalg.inv(self.rotation_matrix_)

    @property
    def factor_correlations_(self) -> np.ndarray:
        """The matrix Phi = (T'T)^-1, which is the identity unless the rotation is oblique."""
        if self.rotation not in OBLIQUE_ROTATIONS:
            return np.eye(self.n_components_)
        return np.linalg.inv(self.rotation_matrix_.T @ self.rotation_matrix_)

    @property
    def structure_(self) -> np.ndarray:
        """The correlation of each feature with each factor."""
        return self.loadings_ @ self.factor_correlations_

    @property
    def heywood_(self) -> np.ndarray:
        """The mask of the features whose uniqueness is at its lower bound."""
        return find_heywood_cases(self.uniquenesses_)

    @property
    def score_weights_(self) -> np.ndarray:
        """The matrix (n_features, n_components_) that maps standardized samples to factor scores.

        At the solution, the regression weights R^-1 L Phi equal Psi^-1 L (L' Psi^-1 L + Phi^-1)^-1, which
        needs no inverse of R. Bartlett's weights omit the term Phi^-1.
        """
        weighted_loadings = self.loadings_ / self.uniquenesses_[:, None]
        information = self.loadings_.T @ weighted_loadings
        if self.scores == "regression":
            information += self.rotation_matrix_.T @ self.rotation_matrix_
        return np.linalg.solve(information, weighted_loadings.T).T

    def fit_stats(self, stats: ClassStats) -> Self:
        """Fit the model from sufficient statistics, without the samples.

        Parameters
        ----------
        stats : ClassStats
            Counts, means and scatter, for example merged over the chunks of a file.

        Returns
        -------
        FactorAnalysis
            The fitted estimator.
        """
        return self.fit_standardized(stats.moments.mean, stats.moments.std, correlate_scatter(stats))

    def fit_correlations(self, matrix: ArrayLike, n_samples: int | None = None) -> Self:
        """Fit the model from a correlation or covariance matrix.

        `transform` then expects centered samples, which for a correlation matrix also have unit variance.

        Parameters
        ----------
        matrix : array-like of shape (n_features, n_features)
            Correlations or covariances. One triangle may be NaN or zero.
        n_samples : int, default=None
            Sample size behind `matrix`. If None, there is no test of fit.

        Returns
        -------
        FactorAnalysis
            The fitted estimator.
        """
        return self.fit_standardized(*standardize_matrix(matrix, n_samples))

    def fit_standardized(self, mean: np.ndarray, std: np.ndarray, correlations: CorrelationMatrix) -> Self:
        """Fit the model from validated moments and correlations.

        Parameters
        ----------
        mean : ndarray of shape (n_features,)
            Feature means.
        std : ndarray of shape (n_features,)
            Feature standard deviations.
        correlations : CorrelationMatrix
            Correlations of the features with positive `std`.

        Returns
        -------
        FactorAnalysis
            The fitted estimator.
        """
        self.check_parameters()
        self.n_features_in_, self.mean_, self.sd_ = len(std), mean, std
        rng = np.random.default_rng(self.random_state)
        n_factors = self._resolve_n_factors(correlations, rng)
        if correlations.log_determinant > _MAX_LOG_DETERMINANT:
            raise DiscernaError("The variables are uncorrelated, so they have no common factor.")
        solution = fit_factors(correlations, n_factors, self.n_init, rng)

        varying_mask = std > 0
        unrotated = np.zeros((len(std), solution.loadings.shape[1]))
        unrotated[varying_mask] = solution.loadings @ compute_rotation_matrix(solution.loadings, "none")
        self.rotation_matrix_ = compute_rotation_matrix(unrotated[varying_mask], self.rotation)
        self.loadings_ = unrotated @ self.rotation_matrix_
        self.uniquenesses_ = np.ones(len(std))
        self.uniquenesses_[varying_mask] = solution.uniquenesses

        testable = correlations.testable_matrix
        if not correlations.has_missing:
            self.discrepancy_ = solution.discrepancy
        elif testable is None:
            self.discrepancy_ = np.nan
        else:
            self.discrepancy_ = fit_factors(testable, n_factors, self.n_init, rng).discrepancy
        tested = correlations if testable is None else testable
        self.chi2_, self.dof_, self.p_value_ = tested.compute_bartlett_test(self.discrepancy_, n_factors)
        self._emit_notices(n_factors, solution.converged)
        return self

    @override
    def describe(self) -> str:
        return "factors" if self.n_components is None else f"factors({self.n_components})"

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        with limit_to_one_thread() if X.size * X.shape[1] < _MIN_THREADED_OPERATIONS else nullcontext():
            self.fit_standardized(*correlate_samples(X))

    def _resolve_n_factors(self, correlations: CorrelationMatrix, rng: np.random.Generator) -> int:
        n_varying = len(correlations)
        if n_varying < 2:
            raise DiscernaError(
                f"Factor analysis needs two non-constant variables, got {n_varying} feature(s)."
            )
        if n_varying == 2:
            notify("Two variables do not identify a factor's loadings, so they are given equal ones.")
        max_factors = max(get_max_factors(n_varying), 1)
        if self.n_components is None:
            n_eigenvalues = min(max_factors, MAX_SUGGESTED_FACTORS)
            null_eigenvalues = correlations.simulate_null_eigenvalues(n_eigenvalues, rng)
            eigenvalues = correlations.compute_eigenvalues(n_eigenvalues)
            return max(1, count_significant_eigenvalues(eigenvalues, null_eigenvalues))
        if self.n_components > max_factors:
            raise DiscernaError(
                f"{n_varying} variables allow at most {format_count(max_factors, 'factor')}, not "
                f"{self.n_components}: more would have more parameters than there are correlations. "
                "Request fewer, or use PCA."
            )
        return self.n_components

    def _emit_notices(self, n_requested: int, converged: bool) -> None:
        if self.n_components_ < n_requested:
            notify(
                f"Only {self.n_components_} of the {n_requested} factors explain any variance, and are kept."
            )
        if not converged:
            notify(f"The fit of {n_requested} factors did not converge. Try fewer.")
        if not self.sd_.all():
            notify(f"Constant, and so in no factor: {self._format_features(self.sd_ == 0)}.")
        if self.heywood_.any():
            notify(
                f"Heywood case: the factors explain all of {self._format_features(self.heywood_)}, so the "
                f"uniqueness is held at {MIN_UNIQUENESS}. There may be too many factors, too few samples, "
                "or near duplicates among the variables."
            )

    def _format_features(self, feature_mask: np.ndarray) -> str:
        return format_list(map(self.describe_feature, np.flatnonzero(feature_mask).tolist()))

    def _transform(self, X: np.ndarray) -> np.ndarray:
        if not np.isnan(X.sum()):
            return (X - self.mean_) @ (self.score_weights_ * invert_or_zero(self.sd_)[:, None])
        unique_std = np.sqrt(self.uniquenesses_)
        X_whitened = (X - self.mean_) * (invert_or_zero(self.sd_) / unique_std)
        X_imputed = impute_conditional_means(X_whitened, self.unrotated_loadings_ / unique_std[:, None])
        return X_imputed @ (self.score_weights_ * unique_std[:, None])

    def _get_output_names(self, names: list[str]) -> list[str]:
        return [f"F{index + 1}" for index in range(self.n_components_)]
