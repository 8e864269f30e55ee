"""Partial least squares discriminant analysis."""

from collections.abc import Iterator
from dataclasses import replace
from typing import override

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from discerna.core.base import GEOMETRIC_INVARIANCES, Cost, EstimatorMetadata, Grid, Parameter, ProblemSize
from discerna.core.events import notify
from discerna.core.feature_names import validate_input_features
from discerna.core.storable import storable
from discerna.estimators.discriminant.base import (
    PRIORS,
    ClassStatsClassifier,
    group_grid_points,
    resolve_priors,
)
from discerna.estimators.discriminant.linear_rule import compute_pooled_dof, solve_linear_rule
from discerna.estimators.pls.algorithm import (
    PLSComponents,
    autoscale_folds,
    build_contrasts,
    fit_indicators_from_gram,
    fit_pls_components,
    limit_components,
)
from discerna.numerics.folds import Folds
from discerna.numerics.gram import take_rows
from discerna.numerics.scatter import encode_one_hot
from discerna.numerics.threads import split_into_blocks

# The search tries up to this many components, or up to twice the number of classes if that is more.
_N_SEARCHED_COMPONENTS = 20
# A longer range of component counts is searched in geometric steps.
_MAX_CONSECUTIVE_COMPONENTS = 30

PLSDA_FITTED_ATTRIBUTES = (
    "bias_",
    "classes_",
    "coef_",
    "mixing_",
    "n_components_",
    "x_loadings_",
    "x_mean_",
    "x_rotations_",
    "x_scale_",
    "x_weights_",
    "y_loadings_",
    "y_mean_",
)


@storable("estimator.plsda", fitted=PLSDA_FITTED_ATTRIBUTES)
class PLSDA(TransformerMixin, ClassStatsClassifier):
    """Partial least squares discriminant analysis: PLS2 regression of the class indicators.

    Parameters
    ----------
    n_components : int, default=2
        Number of components. Fitting stops earlier, with a notice, if the data support fewer.
    rule : {"argmax", "nearest_one", "lda"}, default="argmax"
        How a class is chosen: by the largest response, by the response nearest to 1, or by LDA on the
        responses. Only "lda" can recognize a class that lies between two others, and only its
        probabilities are posteriors.
    scale : bool, default=False
        Whether to scale the features to unit variance. They are always centered.
    priors : "equal" or array-like of shape (n_classes,), default=None
        Class priors of the "lda" rule. If None, the class proportions of the training samples.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        Class labels.
    n_components_ : int
        Number of components that were fitted.
    x_mean_, x_scale_ : ndarray of shape (n_features,)
        The model is fitted to `(X - x_mean_) / x_scale_`.
    y_mean_ : ndarray of shape (n_classes,)
        Means of the class indicators, which are the class proportions.
    x_weights_, x_loadings_, x_rotations_ : ndarray of shape (n_features, n_components_)
        The weights W, the loadings P, and W (P'W)^-1, which maps samples to scores.
    y_loadings_ : ndarray of shape (n_classes, n_components_)
        The loadings Q.
    coef_ : ndarray of shape (n_classes, n_features)
        The responses are `(X - x_mean_) @ coef_.T + y_mean_`.
    mixing_ : ndarray of shape (n_classes, n_classes) or None
        For the "lda" rule, the matrix that maps centered responses to class scores.
    bias_ : ndarray of shape (n_classes,)
        The constant terms of the class scores.

    References
    ----------
    Barker, M. and Rayens, W. (2003). Partial least squares for discrimination. Journal of Chemometrics,
    17(3).

    Dayal, B. S. and MacGregor, J. F. (1997). Improved PLS algorithms. Journal of Chemometrics, 11(1).

    Examples
    --------
    >>> from discerna import PLSDA
    >>> X, y = [[0], [1], [4], [5], [8], [9]], list("aabbcc")
    >>> PLSDA(1, rule="lda").fit(X, y).predict([[4.4]]).tolist()
    ['b']
    """

    metadata = EstimatorMetadata(
        "PLS-DA",
        parameters=(
            Parameter("n_components", "Number of components.", int, minimum=1),
            Parameter("rule", "Decision rule on the responses.", choices=("argmax", "nearest_one", "lda")),
            Parameter("scale", "Whether to autoscale the variables.", bool),
            PRIORS,
        ),
        invariances=GEOMETRIC_INVARIANCES,
        complexity_parameter="n_components",
        flexibility=3,
        in_default_search=True,
        command_defaults={"rule": "lda", "priors": "equal"},
        diagnostics="plsda",
        cost=Cost(
            seconds=0.0057,
            overhead=1e-4,
            samples=0.5,
            features=0.4,
            classes=0.3,
            points=0.2,
            uses_principal_axes=True,
        ),
        retained_data="span",
    )

    def __init__(
        self,
        n_components: int = 2,
        rule: str = "argmax",
        scale: bool = False,
        priors: ArrayLike | None = None,
    ) -> None:
        self.n_components = n_components
        self.rule = rule
        self.scale = scale
        self.priors = priors

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Project samples on the PLS components.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to transform.

        Returns
        -------
        ndarray of shape (n_samples, n_components_)
            The scores.
        """
        return (self._validate_new_data(X) - self.x_mean_) / self.x_scale_ @ self.x_rotations_

    def predict_responses(self, X: ArrayLike) -> np.ndarray:
        """Predict the class indicators.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to predict.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            The responses. Each row sums to 1, but values may lie outside [0, 1].
        """
        return (self._validate_new_data(X) - self.x_mean_) @ self.coef_.T + self.y_mean_

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the components.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names of the input features, which are only checked against those seen in `fit`.

        Returns
        -------
        ndarray of str objects
            The names of the columns that `transform` returns.
        """
        validate_input_features(self, input_features)
        return np.array(self._get_component_names(), dtype=object)

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        max_rank = max(1, min(size.n_features, size.n_samples - size.n_classes))
        max_components = min(max(_N_SEARCHED_COMPONENTS, 2 * size.n_classes), max_rank)
        if max_components <= _MAX_CONSECUTIVE_COMPONENTS:
            return [{"n_components": n_components} for n_components in range(1, max_components + 1)]
        component_counts = np.unique(np.geomspace(1, max_components, _N_SEARCHED_COMPONENTS).round())
        return [{"n_components": int(n_components)} for n_components in component_counts]

    @override
    def estimate_fold_memory(self, size: ProblemSize) -> int:
        if self.scale or size.n_features < size.n_samples:
            return super().estimate_fold_memory(size)
        # All folds share one Gram matrix.
        return 2 * size.n_samples * (_N_SEARCHED_COMPONENTS + 4 * size.n_classes)

    @override
    def cross_validate_folds(self, folds: Folds, grid: Grid) -> np.ndarray:
        points = self._resolve_grid(grid, folds.n_classes)
        scores = np.empty((len(points), *folds.test_indices.shape, folds.n_classes))
        for shared_params, indices in group_grid_points(points, "scale"):
            scaled_folds = autoscale_folds(folds) if shared_params["scale"] else folds
            group = [points[index] for index in indices]
            if scaled_folds.is_wide:
                scores[indices] = _cross_validate_from_gram(scaled_folds, folds.y_encoded[None], group)[:, 0]
            else:
                products = _get_cross_products(scaled_folds)
                scores[indices] = _cross_validate_from_scatter(
                    scaled_folds, products, folds.class_counts, group
                )
        return scores

    @override
    def cross_validate_permutations(
        self, folds: Folds, permuted_labels: np.ndarray, grid: Grid
    ) -> Iterator[np.ndarray | None]:
        points = self._resolve_grid(grid, folds.n_classes)
        if any(params["scale"] for params in points) or (folds.is_wide and len(folds.gram) > 1):
            yield from super().cross_validate_permutations(folds, permuted_labels, grid)
            return
        cross_validate = _cross_validate_from_gram if folds.is_wide else _cross_validate_label_sets
        # The arrays of each fold, class and set of labels are proportional to this size.
        fold_size = folds.n_samples if folds.is_wide else folds.n_features + folds.test_indices.shape[1]
        set_size = len(folds) * folds.n_classes * fold_size
        for block in split_into_blocks(len(permuted_labels), set_size, max_elements=2**17):
            yield from cross_validate(folds, permuted_labels[block], points).swapaxes(0, 1)

    def _resolve_grid(self, grid: Grid, n_classes: int) -> Grid:
        """Return all parameters of each grid point, with the total number of components as `n_components`."""
        return self.expand_grid(grid)

    def _get_component_names(self) -> list[str]:
        return [f"LV{index + 1}" for index in range(self.n_components_)]

    def _fit_folds(self, folds: Folds) -> None:
        n_components = self._resolve_grid([{}], folds.n_classes)[0]["n_components"]
        scaled_folds = autoscale_folds(folds) if self.scale else folds
        components = _fit_components(scaled_folds, _get_cross_products(scaled_folds), n_components)
        self._store_components(folds, components)
        if self.n_components_ < n_components:
            notify(
                f"{self.metadata.title} stopped at {self.n_components_} of {n_components} components: that "
                "is the rank of the data, or these components fit the classes exactly."
            )

    def _store_components(self, folds: Folds, components: PLSComponents) -> None:
        self.x_weights_, self.x_rotations_, self.x_loadings_, self.y_loadings_ = (
            components.convert_to_nipals()
        )
        n_fitted = self.x_weights_.shape[1]
        class_counts, std = folds.class_counts[0], folds.moments.std[0]

        self.n_components_ = n_fitted
        self.x_mean_ = folds.moments.mean[0]
        self.x_scale_ = np.where(std > 0, std, 1) if self.scale else np.ones(len(std))
        self.y_mean_ = class_counts / class_counts.sum()
        self.coef_ = self.y_loadings_ @ self.x_rotations_.T / self.x_scale_
        y_loadings = components.y_loadings[0, :n_fitted]
        coefficients, self.bias_ = _fit_decision_rule(self.rule, self.priors, y_loadings, class_counts)
        self.mixing_ = None
        if self.rule == "lda":  # by the Woodbury identity, y_loadings @ mixing_ equals the coefficients
            diagonal = np.diag(compute_pooled_dof(class_counts) / class_counts)
            self.mixing_ = diagonal + (y_loadings / class_counts).T @ coefficients

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        responses = (X - self.x_mean_) @ self.coef_.T
        mixed = responses if self.mixing_ is None else responses @ self.mixing_
        return _apply_decision_rule(self.rule, mixed + self.bias_)


def _get_cross_products(folds: Folds) -> np.ndarray:
    """Return the products Y'X (n_folds, n_classes, n_features) of the centered training samples."""
    return folds.moments.centered_means * folds.moments.counts[..., None]


def _fit_components(folds: Folds, cross_products: np.ndarray, n_components: int) -> PLSComponents:
    """Fit the components to contrasts of the class indicators, which have one dimension less."""
    contrasts = build_contrasts(folds.n_classes)
    components = fit_pls_components(folds, contrasts @ cross_products, n_components)
    return replace(components, y_loadings=components.y_loadings @ contrasts)


def _cross_validate_from_scatter(
    folds: Folds, cross_products: np.ndarray, class_counts: np.ndarray, points: Grid
) -> np.ndarray:
    """Compute the class scores (n_points, ..., n_folds, n_test, n_classes) of data that are not wide."""
    components = _fit_components(folds, cross_products, max(params["n_components"] for params in points))
    test_scores = (folds.X_test - folds.moments.mean[:, None]) @ components.rotations.mT
    return _score_grid_points(test_scores, components.y_loadings, class_counts, points)


def _cross_validate_label_sets(folds: Folds, label_sets: np.ndarray, points: Grid) -> np.ndarray:
    """Compute the result of `_cross_validate_from_gram` for data that are not wide."""
    one_hot = encode_one_hot(label_sets.T, folds.n_classes)
    cross_products = [
        np.tensordot(one_hot[train_mask], folds.get_training_set(fold)[0] - mean, (0, 0))
        for fold, (train_mask, mean) in enumerate(zip(folds.train_mask, folds.moments.mean))
    ]
    class_counts = np.tensordot(folds.train_mask, one_hot, 1).swapaxes(0, 1)
    return _cross_validate_from_scatter(folds, np.stack(cross_products, axis=1), class_counts, points)


def _cross_validate_from_gram(folds: Folds, label_sets: np.ndarray, points: Grid) -> np.ndarray:
    """Compute the class scores (n_points, n_sets, n_folds, n_test, n_classes) of wide data.

    Each row of `label_sets` (n_sets, n_samples) holds class indices. All sets and folds form one batch.
    """
    is_member = label_sets[:, None, None] == np.arange(folds.n_classes)[:, None]
    is_training_member = is_member & folds.train_mask[:, None]
    one_hot = is_training_member.reshape(-1, folds.n_classes, folds.n_samples).astype(float)
    n_components = limit_components(max(params["n_components"] for params in points), folds)
    sample_scores, y_loadings = fit_indicators_from_gram(folds.gram, one_hot, n_components)
    test_scores = take_rows(sample_scores.mT, np.tile(folds.test_indices, (len(label_sets), 1)))
    class_scores = _score_grid_points(test_scores, y_loadings, one_hot.sum(axis=2), points)
    return class_scores.reshape(len(points), len(label_sets), *folds.test_indices.shape, folds.n_classes)


def _score_grid_points(
    test_scores: np.ndarray, y_loadings: np.ndarray, class_counts: np.ndarray, points: Grid
) -> np.ndarray:
    """Compute the class scores (n_points, ..., n_test, n_classes) from one fit per fold.

    `test_scores` is (..., n_test, n_components), and `y_loadings` (..., n_components, n_classes).
    """
    component_counts = np.array([params["n_components"] for params in points])
    n_supported = int(y_loadings.any(axis=-1).sum(axis=-1).min())
    if n_supported < component_counts.max():
        notify(f"PLS-DA was capped at {n_supported} components in a fold whose samples support no more.")
    is_used = np.arange(y_loadings.shape[-2])[:, None] < component_counts.reshape(-1, *[1] * y_loadings.ndim)
    scores = np.empty((len(points), *test_scores.shape[:-1], y_loadings.shape[-1]))
    # Priors may be arrays, which are not hashable.
    keyed_points = [params | {"priors_key": str(params["priors"])} for params in points]
    for params, indices in group_grid_points(keyed_points, "rule", "priors_key"):
        coefficients, bias = _fit_decision_rule(
            params["rule"], params["priors"], is_used[indices] * y_loadings, class_counts
        )
        linear_scores = test_scores @ coefficients
        linear_scores += bias[..., None, :]
        scores[indices] = _apply_decision_rule(params["rule"], linear_scores)
    return scores


def _fit_decision_rule(
    rule: str, priors: ArrayLike | None, y_loadings: np.ndarray, class_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients and the bias of the linear class scores, as a function of the PLS scores.

    `y_loadings` (..., n_components, n_classes) are those of scores with unit norm.
    """
    if rule != "lda":
        return y_loadings, class_counts / class_counts.sum(axis=-1, keepdims=True)
    # LDA on the responses equals LDA on the scores, whose total scatter is the identity.
    weight = 1 / compute_pooled_dof(class_counts)
    means = y_loadings.mT / class_counts[..., None]
    linear_rule = solve_linear_rule(means, class_counts, weight, diagonal=weight[..., None])
    return linear_rule.coefficients, linear_rule.bias + np.log(resolve_priors(priors, class_counts))


def _apply_decision_rule(rule: str, linear_scores: np.ndarray) -> np.ndarray:
    return -np.abs(1 - linear_scores) if rule == "nearest_one" else linear_scores
