"""Linear discriminant analysis."""

from collections.abc import Mapping
from typing import Any, override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import (
    AFFINE_INVARIANCES,
    Cost,
    EstimatorMetadata,
    FastValidationResult,
    Grid,
    Parameter,
    ProblemSize,
)
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.storable import storable
from discerna.estimators.discriminant.base import (
    EQUAL_PRIORS,
    MIN_SAMPLES_PER_DIMENSION,
    PRIORS,
    TARGET,
    ClassStatsClassifier,
    collect_leave_one_out_results,
    compute_log_priors,
    is_leave_one_out,
    resolve_priors,
)
from discerna.estimators.discriminant.covariance import (
    MAX_COVARIANCE_FEATURES,
    PooledCovariance,
    check_covariance_size,
)
from discerna.estimators.discriminant.leave_one_out import (
    MIN_DOWNDATE_MARGIN,
    LeaveOneOutScores,
    WithinClassBasis,
    downdate_linear_scores,
    find_singleton_values,
)
from discerna.estimators.discriminant.linear_rule import (
    SINGULARITY_TOLERANCE,
    LinearRule,
    compute_target_variances,
    count_varying_features,
    estimate_oas_shrinkage,
    scale_folds,
    solve_shrunk_rule,
    standardize_folds,
)
from discerna.numerics.fold_views import project_on_components
from discerna.numerics.folds import Folds

_SEARCHED_SHRINKAGES = (1.0, 0.9, 0.7, 0.5, 0.3, 0.1, 0.03, 0.01, 1e-3, 1e-4, 1e-5)
# The downdate of the spherical target ignores the floor in `compute_pooled_variances`. It is used only if
# every feature's within-class scatter is at least this fraction of its total, which is far above the floor.
_MIN_DOWNDATE_WITHIN_FRACTION = 1e-3


class LinearClassifier(ClassStatsClassifier):
    """Base class of classifiers whose scores are `(X - center_) @ coef_.T + bias_`."""

    center_: np.ndarray
    coef_: np.ndarray
    bias_: np.ndarray

    @property
    def intercept_(self) -> np.ndarray:
        """Intercepts of shape (n_classes,), such that the scores are `X @ coef_.T + intercept_`."""
        return self.bias_ - self.coef_ @ self.center_

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Compute the decision function, in scikit-learn's convention.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to score.

        Returns
        -------
        ndarray of shape (n_samples, n_classes) or (n_samples,)
            The class scores or, for two classes, the score of the second minus that of the first.
        """
        scores = self.class_scores(X)
        return scores[:, 1] - scores[:, 0] if scores.shape[1] == 2 else scores

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        return (X - self.center_) @ self.coef_.T + self.bias_


@storable(
    "estimator.lda", fitted=("bias_", "center_", "classes_", "coef_", "means_", "priors_", "shrinkage_")
)
class LDA(LinearClassifier):
    """Linear discriminant analysis: the Bayes classifier for Gaussian classes with a shared covariance.

    Without shrinkage, features that are constant or exact linear combinations of others have no effect.

    Parameters
    ----------
    priors : "equal" or array-like of shape (n_classes,), default=None
        Class priors. If None, the class proportions of the training samples.
    shrinkage : "auto" or float in [0, 1], default="auto"
        The covariance is (1 - shrinkage) S + shrinkage * target, where S is the pooled covariance. With
        0, a singular S raises an error. "auto" is 0 if S is nonsingular and n_samples - n_classes is at
        least twice its rank. Otherwise it is the oracle approximating shrinkage, with a notice.
    target : {"diagonal", "spherical"}, default="diagonal"
        The shrinkage target: the diagonal of S, or its mean variance times the identity.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    priors_ : ndarray of shape (n_classes,)
        Class priors.
    means_ : ndarray of shape (n_classes, n_features)
        Class means.
    center_ : ndarray of shape (n_features,)
        Mean of all training samples.
    shrinkage_ : float
        The shrinkage that was applied.
    covariance_ : ndarray of shape (n_features, n_features)
        The pooled covariance, with divisor n_samples - n_classes, after that shrinkage. It is available for
        up to 2,000 features, and is not saved in a model file.
    coef_ : ndarray of shape (n_classes, n_features)
        `means_ - center_`, multiplied by the inverse covariance.
    bias_ : ndarray of shape (n_classes,)
        Class scores at `center_`.
    intercept_ : ndarray of shape (n_classes,)
        Class scores at the origin.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). The Elements of Statistical Learning, 2nd ed.,
    section 4.3. Springer.

    Chen, Y., Wiesel, A., Eldar, Y. C. and Hero, A. O. (2010). Shrinkage algorithms for MMSE covariance
    estimation. IEEE Transactions on Signal Processing, 58(10).

    Examples
    --------
    >>> from discerna import LDA
    >>> LDA().fit([[1], [2], [3], [7], [8], [9]], list("aaabbb")).predict([[6]]).tolist()
    ['b']
    """

    metadata = EstimatorMetadata(
        "LDA",
        parameters=(
            PRIORS,
            Parameter("shrinkage", "Shrinkage of the covariance.", float, ("auto",), minimum=0, maximum=1),
            TARGET,
        ),
        invariances=AFFINE_INVARIANCES,
        complexity_parameter="shrinkage",
        flexibility=2,
        in_default_search=True,
        search_after_pca=True,
        command_defaults=EQUAL_PRIORS,
        diagnostics="gaussian",
        cost=Cost(
            seconds=0.004,
            overhead=1e-4,
            samples=0.6,
            features=0.3,
            classes=0.3,
            points=0.4,
            uses_principal_axes=True,
        ),
    )

    _covariance: PooledCovariance | None = None

    def __init__(
        self, priors: ArrayLike | None = None, shrinkage: float | str = "auto", target: str = "diagonal"
    ) -> None:
        self.priors = priors
        self.shrinkage = shrinkage
        self.target = target

    @property
    def covariance_(self) -> np.ndarray:
        """The pooled covariance that the rule uses, of shape (n_features, n_features)."""
        check_covariance_size(len(self.center_))
        if self._covariance is None:
            raise AttributeError(
                "covariance_ is not available after condensation, nor in a loaded model: a model file holds "
                "coef_ and means_, which do not determine it. Read it from the estimator that was fitted."
            )
        return self._covariance.compute_matrix()

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        has_full_rank = size.n_samples - size.n_classes > size.n_features
        if size.is_reduced:
            return [{"shrinkage": 0.0}] if has_full_rank else []
        shrinkages = (*_SEARCHED_SHRINKAGES, 0.0) if has_full_rank else _SEARCHED_SHRINKAGES
        return [{"shrinkage": shrinkage, "target": "spherical"} for shrinkage in shrinkages]

    @override
    def is_scale_invariant(self) -> bool:
        return False  # the search grid uses the spherical target

    @override
    def cross_validate_folds(self, folds: Folds, grid: Grid) -> np.ndarray | None:
        points = self.expand_grid(grid)
        scores = np.empty((len(points), *folds.test_indices.shape, folds.n_classes))
        for standardize in {_uses_standardized_features(params) for params in points}:
            indices = [
                index
                for index, params in enumerate(points)
                if _uses_standardized_features(params) == standardize
            ]
            scaled_folds, _ = scale_folds(folds, standardize)
            shrinkage = np.array(
                [_resolve_shrinkage(points[index]["shrinkage"], scaled_folds) for index in indices]
            )
            rule = solve_shrunk_rule(scaled_folds, shrinkage)
            coefficients, bias = self._reduce_rule(rule, scaled_folds, [points[index] for index in indices])
            # NaN makes the engine refit the fold, and `fit` then reports the singular covariance.
            bias = np.where(((shrinkage == 0) & rule.is_singular)[..., None], np.nan, bias)
            scores[indices] = scaled_folds.pca.test_scores @ coefficients + bias[..., None, :]
        for point_scores, params in zip(scores, points):
            point_scores += compute_log_priors(params["priors"], folds)
        return scores

    @override
    def cross_validate_samples(
        self, X: np.ndarray, y: np.ndarray, fold_indices: np.ndarray, grid: Grid, return_scores: bool
    ) -> FastValidationResult | None:
        if not is_leave_one_out(fold_indices, y, min_class_size=2):
            return None
        points = self.expand_grid(grid)
        training_set = Folds.from_training_set(X, y)
        if not all(_supports_downdates(params, training_set) for params in points):
            return None
        bases = {
            standardize: _diagonalize_within_scatter(training_set, standardize)
            for standardize in {_uses_standardized_features(params) for params in points}
        }
        n_varying_features = int(count_varying_features(training_set.moments)[0])
        singleton_indices, _ = find_singleton_values(X)

        def downdate_scores(params: Mapping[str, Any]) -> LeaveOneOutScores:
            standardize = _uses_standardized_features(params)
            shrinkage = 0.0 if standardize else params["shrinkage"]
            result = downdate_linear_scores(bases[standardize], y, shrinkage, n_varying_features)
            result.margins[singleton_indices] = 0  # without such a sample, a feature becomes constant
            return result

        return collect_leave_one_out_results(map(downdate_scores, points), points, y, return_scores)

    def _reduce_rule(self, rule: LinearRule, folds: Folds, points: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Return the coefficients and the bias that each of `points` uses of its part of `rule`."""
        return rule.coefficients, rule.bias

    def _fit_folds(self, folds: Folds) -> None:
        standardize = _uses_standardized_features(vars(self))
        scaled_folds, factors = scale_folds(folds, standardize)
        shrinkage = _resolve_shrinkage(self.shrinkage, scaled_folds)
        rule = solve_shrunk_rule(scaled_folds, shrinkage)
        if self.shrinkage == 0 and rule.is_singular[0]:
            raise DiscernaError(
                f"LDA cannot be fitted without shrinkage: {self._describe_singularity(scaled_folds)}. "
                "Use shrinkage='auto', fewer variables, or principal components."
            )
        if self.shrinkage == "auto" and shrinkage[0] > 0:
            reason = self._describe_singularity(scaled_folds)
            notify(f"LDA applied a covariance shrinkage of {shrinkage[0]:.2g}, because {reason}.")
        self.shrinkage_ = float(shrinkage[0])
        self.priors_ = np.array(resolve_priors(self.priors, folds.class_counts[0]))
        self.means_ = folds.moments.means[0]
        self.center_ = folds.moments.mean[0]
        self.coef_ = scaled_folds.map_to_features(rule.coefficients)[0].T * factors
        self.bias_ = rule.bias[0] + np.log(self.priors_)
        self._covariance = None
        if folds.n_features <= MAX_COVARIANCE_FEATURES:
            target_variances = compute_target_variances(folds.moments, standardize)[0]
            self._covariance = PooledCovariance(folds, self.shrinkage_, target_variances)

    def _describe_singularity(self, folds: Folds) -> str:
        """Return a clause that states why the pooled covariance is singular or poorly determined."""
        moments = folds.moments
        is_constant_within = moments.within_squares[0] < SINGULARITY_TOLERANCE * moments.total_squares[0]
        if is_constant_within.any():
            return f"{self.describe_feature(is_constant_within.argmax())} does not vary within the classes"
        n_samples = int(moments.n_samples[0])
        n_features = int(count_varying_features(moments)[0])
        if n_samples - folds.n_classes < MIN_SAMPLES_PER_DIMENSION * n_features:
            return (
                f"{n_samples} samples in {folds.n_classes} classes are too few for a covariance "
                f"of {n_features} variables"
            )
        return "a linear combination of the variables does not vary within the classes"


def _uses_standardized_features(params: Mapping[str, Any]) -> bool:
    """Return whether the model is scale invariant, and so is computed on `standardize_folds`."""
    return params["target"] == "diagonal" or params["shrinkage"] == 0


def _resolve_shrinkage(shrinkage: float | str, folds: Folds) -> np.ndarray:
    """Return each fold's value (n_folds,) of the `shrinkage` parameter, which may be "auto"."""
    if shrinkage != "auto":
        return np.full(len(folds), float(shrinkage))
    no_shrinkage = np.zeros(len(folds))
    dof = folds.class_counts.sum(axis=1) - folds.n_classes
    is_well_determined = dof >= MIN_SAMPLES_PER_DIMENSION * folds.pca.rank
    if is_well_determined.any():
        is_well_determined &= ~solve_shrunk_rule(folds, no_shrinkage).is_singular
    if is_well_determined.all():
        return no_shrinkage
    return np.where(is_well_determined, 0, estimate_oas_shrinkage(folds))


def _supports_downdates(params: Mapping[str, Any], training_set: Folds) -> bool:
    """Return whether leaving out a sample changes the covariance for `params` by a rank-one downdate."""
    shrinkage = params["shrinkage"]
    if not _uses_standardized_features(params):
        moments = training_set.moments
        min_within_squares = _MIN_DOWNDATE_WITHIN_FRACTION * moments.total_squares
        return shrinkage != "auto" and not (moments.within_squares < min_within_squares).any()
    # The diagonal target changes by more than rank one, so no fold may need shrinkage.
    if shrinkage not in (0, "auto") or training_set.is_wide:
        return False
    standardized, _ = standardize_folds(training_set)
    samples_per_dimension = MIN_SAMPLES_PER_DIMENSION if shrinkage == "auto" else 1
    dof = training_set.n_samples - 1 - training_set.n_classes
    if dof < samples_per_dimension * standardized.pca.rank[0]:
        return False
    rule = solve_shrunk_rule(standardized, np.zeros(1))
    return bool(rule.min_within_fraction[0] >= SINGULARITY_TOLERANCE / MIN_DOWNDATE_MARGIN)


def _diagonalize_within_scatter(training_set: Folds, standardize: bool) -> WithinClassBasis:
    """Diagonalize the within-class scatter in the span of the samples. Wide data become PCA scores."""
    folds, factors = scale_folds(training_set, standardize)
    rank = max(int(folds.pca.rank[0]), 1)
    eigenvalues, axes = np.linalg.eigh(project_on_components(folds, rank).get_class_stats().within[0])
    eigenvalues = np.maximum(eigenvalues, 0)
    if training_set.is_wide:
        scores, means = folds.pca_scores[0, :, :rank], folds.pca.centered_means[0, :, :rank]
        return WithinClassBasis(scores, means, axes, eigenvalues)
    feature_axes = factors.T * folds.pca.eigenvectors[0, :, :rank] @ axes
    return WithinClassBasis(training_set.data.X, training_set.moments.means[0], feature_axes, eigenvalues)
