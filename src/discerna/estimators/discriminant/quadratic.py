"""Quadratic and regularized discriminant analysis."""

from typing import override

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
from discerna.core.events import collect_notices
from discerna.core.storable import storable
from discerna.estimators.discriminant.base import (
    EQUAL_PRIORS,
    MIN_SAMPLES_PER_DIMENSION,
    PRIORS,
    TARGET,
    collect_leave_one_out_results,
    is_leave_one_out,
)
from discerna.estimators.discriminant.leave_one_out import LeaveOneOutScores, downdate_quadratic_scores
from discerna.estimators.discriminant.quadratic_base import QUADRATIC_FITTED_ATTRIBUTES, QuadraticClassifier

# With more features than this, RDA is searched only if the mean class size is at least as large.
_MAX_SMALL_CLASS_FEATURES = 60
# Below this ratio of the smallest to the largest eigenvalue, downdates are inaccurate.
_MIN_DOWNDATE_EIGENVALUE_RATIO = 1e-7


@storable("estimator.qda", fitted=QUADRATIC_FITTED_ATTRIBUTES)
class QDA(QuadraticClassifier):
    """Quadratic discriminant analysis: the Bayes classifier for Gaussian classes with separate covariances.

    Parameters
    ----------
    priors : "equal" or array-like of shape (n_classes,), default=None
        Class priors. If None, the class proportions of the training samples.
    shrinkage : "auto" or float in [0, 1], default="auto"
        Weight of the pooled covariance's diagonal in each class covariance. With 0, a singular covariance
        raises an error. "auto" is 0 if every class has a nonsingular covariance and two samples per
        dimension. Otherwise the covariances are pooled and shrunk as in `RDA`, with a notice.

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
    covariance_ : ndarray of shape (n_classes, n_features, n_features)
        The class covariances, with divisor n_k - 1, after any pooling and shrinkage. Up to 2,000 features.
    basis_ : ndarray of shape (n_features, n_axes)
        Maps `X - center_` to the coordinates in which the following attributes are expressed.
    centered_means_ : ndarray of shape (n_classes, n_axes)
        Class means.
    axes_ : ndarray of shape (n_classes, n_axes, n_axes)
        Eigenvectors of each class covariance.
    variances_ : ndarray of shape (n_classes, n_axes)
        Eigenvalues of each class covariance.

    References
    ----------
    Hastie, T., Tibshirani, R. and Friedman, J. (2009). The Elements of Statistical Learning, 2nd ed.,
    section 4.3. Springer.

    Examples
    --------
    >>> from discerna import QDA
    >>> QDA().fit([[-0.1], [0], [0.1], [-5], [1], [5]], list("aaabbb")).predict([[0], [3]]).tolist()
    ['a', 'b']
    """

    metadata = EstimatorMetadata(
        "QDA",
        parameters=(
            PRIORS,
            Parameter("shrinkage", "Shrinkage of each covariance.", float, ("auto",), minimum=0, maximum=1),
        ),
        invariances=AFFINE_INVARIANCES,
        complexity_parameter="shrinkage",
        flexibility=5,
        in_default_search=True,
        search_after_pca=True,
        adapts_to_size=True,
        command_defaults=EQUAL_PRIORS,
        diagnostics="gaussian",
        cost=Cost(
            seconds=0.03,
            overhead=1e-4,
            samples=0.5,
            features=1.1,
            classes=0.5,
            points=0.0,
            uses_principal_axes=True,
        ),
        retained_data="class span",
    )

    def __init__(self, priors: ArrayLike | None = None, shrinkage: float | str = "auto") -> None:
        self.priors = priors
        self.shrinkage = shrinkage

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        if size.min_class_size <= size.n_features:
            raise DiscernaError(
                f"the smallest class has {size.min_class_size} training samples, and needs more than "
                f"its {size.n_features} variables"
            )
        # "auto" is not searched, since it could shrink in the folds but not in the fit on all samples.
        shrinkages = (0.0,) if size.is_reduced else (0.1, 0.01, 0.0)
        return [{"shrinkage": shrinkage} for shrinkage in shrinkages]

    @override
    def cross_validate_samples(
        self, X: np.ndarray, y: np.ndarray, fold_indices: np.ndarray, grid: Grid, return_scores: bool
    ) -> FastValidationResult | None:
        points = self.expand_grid(grid)
        shrinkages = {params["shrinkage"] for params in points}
        if not shrinkages <= {0, "auto"} or X.shape[1] >= len(X):
            return None
        if not is_leave_one_out(fold_indices, y, min_class_size=3):
            return None
        try:
            with collect_notices():
                model = QDA(shrinkage=0).fit(X, y)
        except DiscernaError:
            return None
        rank = int(model.basis_.any(axis=0).sum())
        min_class_size = MIN_SAMPLES_PER_DIMENSION * rank if "auto" in shrinkages else rank + 1
        is_ill_conditioned = model.variances_.min() < _MIN_DOWNDATE_EIGENVALUE_RATIO * model.variances_.max()
        if np.bincount(y).min() - 1 < min_class_size or is_ill_conditioned:
            return None
        log_determinants = np.log(model.variances_).sum(axis=1)
        result = downdate_quadratic_scores(model._compute_squared_distances(X), log_determinants, y, rank)
        # The points differ only in their priors, which are added in place.
        point_results = (LeaveOneOutScores(result.log_densities.copy(), result.margins) for _ in points)
        return collect_leave_one_out_results(point_results, points, y, return_scores)

    def _expand_to_rda_grid(self, grid: Grid) -> Grid:
        return [
            params | {"target": "diagonal", "pooling": "auto" if params["shrinkage"] == "auto" else 0.0}
            for params in self.expand_grid(grid)
        ]


@storable("estimator.rda", fitted=QUADRATIC_FITTED_ATTRIBUTES)
class RDA(QuadraticClassifier):
    """Regularized discriminant analysis, which interpolates between QDA, LDA and the nearest class mean.

    With the class covariances S_k and the pooled covariance S, class k is assigned the covariance
    (1 - shrinkage) ((1 - pooling) S_k + pooling S) + shrinkage * target.

    Parameters
    ----------
    priors : "equal" or array-like of shape (n_classes,), default=None
        Class priors. If None, the class proportions of the training samples.
    pooling : float in [0, 1], default=0.5
        Weight of the pooled covariance. 0 keeps the covariances separate, and 1 gives LDA with shrinkage.
    shrinkage : float in [0, 1], default=0.1
        Weight of the target.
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
    covariance_, basis_, centered_means_, axes_, variances_ : ndarray
        The class covariances, and the means and covariances on the principal axes, as in `QDA`.

    References
    ----------
    Friedman, J. H. (1989). Regularized discriminant analysis. Journal of the American Statistical
    Association, 84(405).

    Examples
    --------
    >>> from discerna import RDA
    >>> X = [[0, 1], [1, 1], [2, 1], [5, 0], [6, 3], [8, 1]]
    >>> RDA().fit(X, list("aaabbb")).predict([[1, 2]]).tolist()
    ['a']
    """

    metadata = EstimatorMetadata(
        "RDA",
        parameters=(
            PRIORS,
            Parameter("pooling", "Weight of the pooled covariance.", float, minimum=0, maximum=1),
            Parameter("shrinkage", "Shrinkage of each covariance.", float, minimum=0, maximum=1),
            TARGET,
        ),
        invariances=AFFINE_INVARIANCES - {"duplicated column"},
        complexity_parameter="shrinkage",
        flexibility=4,
        in_default_search=True,
        search_after_pca=True,
        adapts_to_size=True,
        command_defaults=EQUAL_PRIORS,
        diagnostics="gaussian",
        cost=Cost(
            seconds=0.031,
            overhead=1e-4,
            samples=0.5,
            features=1.1,
            classes=0.5,
            points=0.3,
            uses_principal_axes=True,
        ),
        retained_data="class span",
    )

    def __init__(
        self,
        priors: ArrayLike | None = None,
        pooling: float = 0.5,
        shrinkage: float = 0.1,
        target: str = "diagonal",
    ) -> None:
        self.priors = priors
        self.pooling = pooling
        self.shrinkage = shrinkage
        self.target = target

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        if size.is_reduced:
            return [{"pooling": 0.5, "shrinkage": 0.01}]
        if size.n_features > max(_MAX_SMALL_CLASS_FEATURES, size.n_samples / size.n_classes):
            raise DiscernaError(f"the classes are too small for {size.n_features} variables each")
        return [
            {"pooling": pooling, "shrinkage": shrinkage}
            for pooling in (0.7, 0.3, 0.05)
            for shrinkage in (0.5, 0.15, 0.03, 0.001)
        ]
