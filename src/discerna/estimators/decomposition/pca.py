"""Principal component analysis."""

from copy import copy
from typing import Any, Self, override

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import assert_all_finite

from discerna.core.base import EstimatorMetadata, Parameter, Step
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.storable import storable
from discerna.estimators.decomposition.nipals import compute_nipals_axes
from discerna.numerics.fold_views import RescaledFolds, project_on_components
from discerna.numerics.folds import Folds
from discerna.numerics.principal_axes import (
    compute_axis_signs,
    compute_observed_moments,
    compute_observed_squared_norms,
    compute_principal_axes,
    compute_top_eigenpairs,
    compute_total_stats,
    has_weak_axis,
    impute_conditional_means,
)
from discerna.numerics.scatter import ClassStats, Moments, center_columns, invert_or_zero
from discerna.numerics.threads import split_into_blocks

_MAX_SCATTER_FEATURES = 1000
"""Tall data with fewer features is decomposed through its scatter matrix, which needs no centered copy."""
_MIN_NOISE_RATIO = 1e-6
"""Lower bound on the noise variance over the smallest retained one. It keeps the covariance invertible."""


@storable(
    "estimator.pca",
    fitted=("components_", "explained_variance_", "mean_", "n_samples_", "scale_", "total_variance_"),
)
class PCA(Step):
    """Principal component analysis: X - mean = T P' + E, with scores T and orthonormal loadings P.

    Parameters
    ----------
    n_components : int, default=None
        Number of components. The default, and the upper bound, is the rank of the centered data.
    scale : bool, default=False
        Whether to divide each feature by its standard deviation first.
    method : {"svd", "nipals"}, default="svd"
        Solver. Only "nipals" accepts NaN. For complete data both give the same components.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Training means.
    scale_ : ndarray of shape (n_features,)
        Divisors of the centered features: standard deviations if `scale` is true, and otherwise ones.
    components_ : ndarray of shape (n_components_, n_features)
        Loadings. The entry of largest magnitude in each row is positive.
    explained_variance_ : ndarray of shape (n_components_,)
        Variance of each component's scores, with divisor n - 1.
    total_variance_ : float
        Sum of the variances of all features, after scaling.
    n_samples_ : int
        Number of training samples.

    References
    ----------
    Wold, S., Esbensen, K. and Geladi, P. (1987). Principal component analysis. Chemometrics and Intelligent
    Laboratory Systems, 2, 37-52.

    Tipping, M. E. and Bishop, C. M. (1999). Probabilistic principal component analysis. Journal of the Royal
    Statistical Society B, 61, 611-622.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from discerna import PCA
    >>> PCA(2).fit(load_iris().data).explained_variance_ratio_.round(3).tolist()
    [0.925, 0.053]
    """

    metadata = EstimatorMetadata(
        "PCA",
        parameters=(
            Parameter("n_components", "The number of components.", int, minimum=1),
            Parameter("scale", "Divide each variable by its standard deviation.", bool),
            Parameter("method", "NIPALS accepts missing values.", choices=("svd", "nipals")),
        ),
        invariances=frozenset({"offset", "row order", "column order", "constant column"}),
        complexity_parameter="n_components",
        retained_data="span",
    )

    def __init__(self, n_components: int | None = None, scale: bool = False, method: str = "svd") -> None:
        self.n_components = n_components
        self.scale = scale
        self.method = method

    @property
    def allow_nan(self) -> bool:  # type: ignore[override]
        """Whether `fit` and `transform` accept NaN."""
        return self.method == "nipals"

    @property
    def n_components_(self) -> int:
        """The number of retained components."""
        return len(self.components_)

    @property
    def explained_variance_ratio_(self) -> np.ndarray:
        """The fraction of the total variance that each component explains."""
        return self.explained_variance_ / self.total_variance_

    @property
    def noise_variance_(self) -> float:
        """The mean variance of the discarded directions, bounded away from zero."""
        n_discarded = max(len(self.mean_) - self.n_components_, 1)
        mean_variance = (self.total_variance_ - self.explained_variance_.sum()) / n_discarded
        min_retained_variance = self.explained_variance_.min(initial=self.total_variance_)
        return float(np.clip(mean_variance, _MIN_NOISE_RATIO * min_retained_variance, min_retained_variance))

    def fit_stats(self, stats: ClassStats) -> Self:
        """Fit the model from sufficient statistics, without the samples.

        Parameters
        ----------
        stats : ClassStats
            Counts, means and scatter, for example merged over the chunks of a file.

        Returns
        -------
        PCA
            The fitted estimator.
        """
        self.check_parameters()
        self._set_components(*self._decompose_scatter(stats))
        return self

    def truncate(self, n_components: int) -> Self:
        """Return a fitted copy with only the leading components.

        Parameters
        ----------
        n_components : int
            Maximum number of components to retain.

        Returns
        -------
        PCA
            The truncated model.
        """
        truncated = copy(self)
        truncated.components_ = self.components_[:n_components].copy()
        truncated.explained_variance_ = self.explained_variance_[:n_components]
        truncated.n_components = truncated.n_components_
        return truncated

    def inverse_transform(self, scores: ArrayLike) -> np.ndarray:
        """Reconstruct samples from their scores.

        Parameters
        ----------
        scores : array-like of shape (n_samples, n_components_)
            Scores.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            Reconstructed samples, in the original units.
        """
        return np.asarray(scores, dtype=float) @ self.components_ * self.scale_ + self.mean_

    def hotelling(self, X: ArrayLike) -> np.ndarray:
        """Compute Hotelling's T2 statistic.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples.

        Returns
        -------
        ndarray of shape (n_samples,)
            The sum over the retained components of squared score divided by variance.
        """
        return self.transform(X) ** 2 @ (1 / self.explained_variance_)

    def residual_distance(self, X: ArrayLike) -> np.ndarray:
        """Compute the Q statistic, also called the squared prediction error.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples.

        Returns
        -------
        ndarray of shape (n_samples,)
            The sum of squared residuals, after scaling.
        """
        _, q = self.project(self._validate_new_data(X))
        return q

    def explained_share(self, X: ArrayLike) -> float:
        """Compute the fraction of the sum of squares of `X` that the components explain.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples, which need not be the training samples.

        Returns
        -------
        float
            One minus the residual sum of squares over the sum of squares about the training mean.
        """
        X = self._validate_new_data(X)
        _, q = self.project(X)
        squared_norms = compute_observed_squared_norms((X - self.mean_) / self.scale_, X)
        return float(1 - q.sum() / squared_norms.sum())

    def project(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Compute the scores and the Q statistic, without input validation.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            Float64 samples. NaN is imputed as in `standardize`.

        Returns
        -------
        scores : ndarray of shape (n_samples, n_components_)
            Scores.
        q : ndarray of shape (n_samples,)
            Sums of squared residuals, scaled up from the observed features to all features.
        """
        scores = np.empty((len(X), self.n_components_))
        q = np.empty(len(X))
        for block in split_into_blocks(len(X), X.shape[1], max_elements=2**18):
            residuals = self.standardize(X[block])
            scores[block] = residuals @ self.components_.T
            residuals -= scores[block] @ self.components_
            q[block] = compute_observed_squared_norms(residuals, X[block])
        return scores, q

    def standardize(self, X: np.ndarray) -> np.ndarray:
        """Center and scale samples, without input validation.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            Float64 samples, which may contain NaN.

        Returns
        -------
        ndarray of shape (n_samples, n_features)
            A new array, with NaN replaced by the conditional means of probabilistic PCA.
        """
        X_scaled = X - self.mean_
        X_scaled /= self.scale_
        if not np.isnan(X_scaled.sum()):
            return X_scaled
        signal_to_noise = self.explained_variance_ / self.noise_variance_ - 1
        return impute_conditional_means(X_scaled, self.components_.T * np.sqrt(signal_to_noise))

    @override
    def describe(self) -> str:
        return "PCA" if self.n_components is None else f"PCA({self.n_components})"

    @override
    def transform_folds(self, folds: Folds) -> Folds | None:
        if folds.has_missing:
            return None
        if self.scale:
            folds = RescaledFolds(folds, folds.moments.mean, invert_or_zero(folds.moments.std))
        return project_on_components(folds, self.n_components or folds.n_features)

    @override
    def _validate_training_data(self, X: ArrayLike, y: Any = "no_validation", **check_params: Any) -> Any:
        # For tall data a pass over `X` takes a sixth of the fit, so `_fit` checks the scatter instead.
        return super()._validate_training_data(X, y, ensure_all_finite=False, **check_params)

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        with np.errstate(invalid="ignore"):
            stats = compute_total_stats(X) if X.shape[1] < min(len(X), _MAX_SCATTER_FEATURES) else None
        if stats is None or not np.isfinite(stats.scatter).all():
            assert_all_finite(X, allow_nan=self.allow_nan, estimator_name="PCA", input_name="X")
            if self.allow_nan and np.isnan(X.sum()):
                self._set_components(*self._decompose_incomplete_samples(X))
                return
        if stats is not None:
            eigenvalues, axes = self._decompose_scatter(stats)
            if not has_weak_axis(eigenvalues):  # otherwise forming the scatter has lost too much precision
                self._set_components(eigenvalues, axes)
                return
        self._set_components(*self._decompose_samples(X))

    def _decompose_scatter(self, stats: ClassStats) -> tuple[np.ndarray, np.ndarray]:
        """Set the scaling, and return the scatter eigenvalues (r,) and the axes (n_features, r)."""
        moments = stats.moments
        self.n_features_in_ = len(moments.mean)
        self._set_scaling(moments.mean, moments.std, int(moments.n_samples))
        factors = np.where(moments.std > 0, 1 / self.scale_, 0.0)
        return compute_top_eigenpairs(stats.total * np.outer(factors, factors), self._get_max_components())

    def _decompose_samples(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, X_centered = center_columns(X)
        std = Moments(np.array([len(X)]), mean[None], np.einsum("ij,ij->j", X_centered, X_centered)).std
        self._set_scaling(mean, std, len(X))
        if self.scale:
            X_centered *= invert_or_zero(std)
        return compute_principal_axes(X_centered, self._get_max_components())

    def _decompose_incomplete_samples(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        mean, std = compute_observed_moments(X)
        self._set_scaling(mean, std, len(X))
        return compute_nipals_axes((X - mean) / self.scale_, self._get_max_components())

    def _set_scaling(self, mean: np.ndarray, std: np.ndarray, n_samples: int) -> None:
        if not std.any():
            cause = "there is 1 sample" if n_samples == 1 else "all samples are the same"
            raise DiscernaError(f"PCA needs samples that differ, and {cause}.")
        self.n_samples_, self.mean_ = n_samples, mean
        self.scale_ = np.where(std > 0, std, 1.0) if self.scale else np.ones(len(std))
        self.total_variance_ = float(np.square(std / self.scale_).sum())

    def _get_max_components(self) -> int:
        return min(self.n_components or self.n_features_in_, self.n_features_in_, self.n_samples_ - 1)

    def _set_components(self, eigenvalues: np.ndarray, axes: np.ndarray) -> None:
        n_requested = self.n_components or self._get_max_components()
        if len(eigenvalues) < n_requested:
            notify(
                f"PCA keeps {len(eigenvalues)} of {n_requested} components: the standard deviation along "
                "any other is less than 2e-7 of that along the first."
            )
        self.components_ = np.ascontiguousarray((axes * compute_axis_signs(axes)).T)
        self.explained_variance_ = eigenvalues / (self.n_samples_ - 1)

    def _transform(self, X: np.ndarray) -> np.ndarray:
        if self.allow_nan:
            return self.project(X)[0]
        projection = (self.components_ / self.scale_).T if self.scale else self.components_.T
        scores = np.empty((len(X), self.n_components_))
        for block in split_into_blocks(len(X), X.shape[1], max_elements=max(2**17, 64 * X.shape[1])):
            np.matmul(X[block] - self.mean_, projection, out=scores[block])
        return scores

    def _get_output_names(self, names: list[str]) -> list[str]:
        unfitted_count = min(self.n_components or len(names), len(names))
        count = self.n_components_ if hasattr(self, "components_") else unfitted_count
        return [f"PC{index + 1}" for index in range(count)]
