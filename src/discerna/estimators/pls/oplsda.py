"""Orthogonal partial least squares discriminant analysis."""

from dataclasses import replace
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import Grid, Parameter, ProblemSize
from discerna.core.metadata import RetainedData
from discerna.core.storable import storable
from discerna.estimators.pls.algorithm import PLSComponents
from discerna.estimators.pls.plsda import PLSDA, PLSDA_FITTED_ATTRIBUTES
from discerna.estimators.pls.statistics import (
    compute_orthogonal_rotation,
    compute_predictive_vip,
    format_component_names,
)
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import invert_or_zero

_MAX_SEARCHED_ORTHOGONAL = 9


@storable(
    "estimator.oplsda",
    fitted=(
        *PLSDA_FITTED_ATTRIBUTES,
        "correlations_",
        "covariances_",
        "n_predictive_",
        "r2x_",
        "r2y_",
        "vip_",
    ),
)
class OPLSDA(PLSDA):
    """Orthogonal PLS-DA: PLS-DA with the variation that is unrelated to the classes in separate components.

    There are n_classes - 1 predictive components. The predictions equal those of `PLSDA` with as many
    components in total. `transform` returns the predictive scores, followed by the orthogonal scores.

    Parameters
    ----------
    n_orthogonal : int, default=1
        Number of orthogonal components. Fitting stops earlier, with a notice, if the data support fewer.
    rule : {"argmax", "nearest_one", "lda"}, default="argmax"
        How a class is chosen from the responses, as in `PLSDA`.
    scale : bool, default=False
        Whether to scale the features to unit variance. They are always centered.
    priors : "equal" or array-like of shape (n_classes,), default=None
        Class priors of the "lda" rule. If None, the class proportions of the training samples.

    Attributes
    ----------
    n_predictive_, n_orthogonal_, n_components_ : int
        Numbers of predictive and of orthogonal components that were fitted, and their sum.
    x_weights_, x_loadings_, x_rotations_ : ndarray of shape (n_features, n_components_)
        The weights, the loadings, and the map from samples to scores. Predictive components come first.
        With two classes, the predictive score increases towards `classes_[1]`.
    y_loadings_ : ndarray of shape (n_classes, n_components_)
        The loadings of the class indicators, which are zero for orthogonal components.
    r2x_ : ndarray of shape (n_components_,)
        Proportion of the variance of the features that each component explains.
    r2y_ : float
        Proportion of the variance of the class indicators that the model explains in the training samples.
    vip_ : ndarray of shape (n_features,)
        Variable importance in the predictive components. Its squares have a mean of 1.
    covariances_, correlations_ : ndarray of shape (n_features, n_predictive_)
        Covariance and correlation of each feature with each predictive score: the axes of the S-plot.
    classes_, x_mean_, x_scale_, y_mean_, coef_, mixing_, bias_ : ndarray
        As in `PLSDA`.

    References
    ----------
    Trygg, J. and Wold, S. (2002). Orthogonal projections to latent structures (O-PLS). Journal of
    Chemometrics, 16(3).

    Examples
    --------
    >>> from discerna import OPLSDA
    >>> X, y = [[0, 0], [4, 4], [1, 0], [5, 4]], list("aabb")
    >>> model = OPLSDA(1).fit(X, y)
    >>> model.transform(X)[:, 0].round(2).tolist()
    [-0.5, -0.5, 0.5, 0.5]
    >>> round(model.r2y_, 2)
    1.0
    """

    metadata = replace(
        PLSDA.metadata,
        title="OPLS-DA",
        parameters=(
            Parameter("n_orthogonal", "Number of orthogonal components.", int, minimum=0),
            *PLSDA.metadata.parameters[1:],
        ),
        complexity_parameter="n_orthogonal",
        in_default_search=False,
        diagnostics="oplsda",
    )

    def __init__(
        self,
        n_orthogonal: int = 1,
        rule: str = "argmax",
        scale: bool = False,
        priors: ArrayLike | None = None,
    ) -> None:
        self.n_orthogonal = n_orthogonal
        self.rule = rule
        self.scale = scale
        self.priors = priors

    @property
    def n_orthogonal_(self) -> int:
        """The number of orthogonal components that were fitted."""
        return self.n_components_ - self.n_predictive_

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        max_rank = min(size.n_features, size.n_samples - size.n_classes)
        max_orthogonal = min(max(max_rank - size.n_classes + 1, 0), _MAX_SEARCHED_ORTHOGONAL)
        return [{"n_orthogonal": n_orthogonal} for n_orthogonal in range(max_orthogonal + 1)]

    @override
    def find_retained_data(self, size: ProblemSize) -> RetainedData | None:
        (params,) = self._resolve_grid([{}], size.n_classes)
        return PLSDA(params["n_components"]).find_retained_data(size)

    @override
    def _resolve_grid(self, grid: Grid, n_classes: int) -> Grid:
        points = self.expand_grid(grid)
        return [params | {"n_components": n_classes - 1 + params["n_orthogonal"]} for params in points]

    @override
    def _get_component_names(self) -> list[str]:
        return format_component_names(self.n_predictive_, self.n_components_)

    @override
    def _store_components(self, folds: Folds, components: PLSComponents) -> None:
        super()._store_components(folds, components)
        n_samples = folds.class_counts.sum()
        # The scores of `components` have unit norm, so the two scalings of the loadings give the norms.
        explained_squares = (components.x_loadings[0, : self.n_components_] ** 2).sum(axis=1)
        score_squares = explained_squares / (self.x_loadings_**2).sum(axis=0)
        rotation, n_predictive = compute_orthogonal_rotation(
            self.x_rotations_, score_squares, self.y_loadings_
        )
        rotated_squares = score_squares @ rotation**2
        loading_rotation = score_squares[:, None] * rotation / rotated_squares

        self.n_predictive_ = n_predictive
        self.x_rotations_ = self.x_rotations_ @ rotation
        self.x_loadings_ = self.x_loadings_ @ loading_rotation
        self.y_loadings_ = self.y_loadings_ @ loading_rotation
        self.y_loadings_[:, n_predictive:] = 0
        # X is deflated by the orthogonal components first.
        weights, triangle = np.linalg.qr(np.roll(self.x_rotations_, -n_predictive, axis=1))
        self.x_weights_ = np.roll(weights * np.sign(np.diag(triangle)), n_predictive, axis=1)

        feature_squares = folds.moments.total_squares[0] / self.x_scale_**2
        y_squares = n_samples * (1 - self.y_mean_ @ self.y_mean_)  # holds for one-hot responses
        r2y = rotated_squares * (self.y_loadings_**2).sum(axis=0) / y_squares
        self.r2x_ = rotated_squares * (self.x_loadings_**2).sum(axis=0) / feature_squares.sum()
        self.r2y_ = float(r2y.sum())
        self.vip_ = compute_predictive_vip(self.x_loadings_, self.r2x_, r2y[:n_predictive])
        cross_products = (self.x_loadings_ * rotated_squares)[:, :n_predictive]
        norm_products = np.sqrt(feature_squares)[:, None] * np.sqrt(rotated_squares[:n_predictive])
        self.covariances_ = cross_products / (n_samples - 1)
        self.correlations_ = cross_products * invert_or_zero(norm_products)
