"""PLS2 regression, for a batch of folds. The result equals fully converged NIPALS.

Shapes: F folds, n samples, p features, K responses or classes, A components. Each weight vector is the
leading left singular vector of X'R, where R is the residual of Y. The scores t have unit norm over the
training samples, so each component adds t c' to the responses, with the y loadings c = Y't.

Components beyond those that a fold's data support are zero.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from discerna.numerics.fold_views import RescaledFolds
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import invert_or_zero

# A score vector whose norm is below this fraction of |X|^2 |Y| is rounding error. Either the rank of X has
# been reached, or Y is fitted exactly.
_SCORE_TOLERANCE = 1e-13


@dataclass(frozen=True)
class PLSComponents:
    """A PLS model in the feature space.

    Attributes
    ----------
    weights : ndarray of shape (F, A, p)
        Weight vectors w, of unit norm.
    rotations : ndarray of shape (F, A, p)
        Vectors r such that t = X r.
    x_loadings : ndarray of shape (F, A, p)
        The products X't.
    y_loadings : ndarray of shape (F, A, K)
        The products Y't.
    """

    weights: np.ndarray
    rotations: np.ndarray
    x_loadings: np.ndarray
    y_loadings: np.ndarray

    def convert_to_nipals(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Return the four attributes of the first fold as scikit-learn scales them, a column a component.

        Each largest weight is positive. Components beyond those that the data support are omitted.
        """
        n_fitted = int(self.y_loadings[0].any(axis=1).sum())
        weights, rotations, x_loadings, y_loadings = (
            values[0, :n_fitted].T
            for values in (self.weights, self.rotations, self.x_loadings, self.y_loadings)
        )
        signs = np.sign(weights[np.abs(weights).argmax(axis=0), np.arange(n_fitted)])
        factors = signs / np.abs((weights * rotations).sum(axis=0))
        return weights * signs, rotations * factors, x_loadings / factors, y_loadings / factors


def fit_pls_from_scatter(
    cross_products: np.ndarray,
    multiply_by_scatter: Callable[[np.ndarray], np.ndarray],
    min_squared_norm: np.ndarray,
    n_components: int,
) -> PLSComponents:
    """Fit PLS from the centered products Y'X and X'X (Dayal and MacGregor, 1997).

    Parameters
    ----------
    cross_products : ndarray of shape (F, K, p)
        The matrices Y'X. Further leading axes, as for sets of labels, are kept in the result.
    multiply_by_scatter : callable
        Maps row vectors r of shape (F, 1, p) to r X'X, so that wide data need not form X'X.
    min_squared_norm : ndarray of shape (F, 1, 1)
        The result of `compute_min_squared_norm`.
    n_components : int
        Number of components A.

    Returns
    -------
    PLSComponents
        The model of each fold.
    """
    *batch_shape, n_classes, n_features = cross_products.shape
    cross_products = cross_products.copy()
    weights, rotations, x_loadings = np.zeros((3, *batch_shape, n_components, n_features))
    y_loadings = np.zeros((*batch_shape, n_components, n_classes))
    is_active = np.ones((*batch_shape, 1, 1), dtype=bool)
    for component in range(n_components):
        weight = _compute_weight(cross_products)
        rotation = weight - (weight @ x_loadings[..., :component, :].mT) @ rotations[..., :component, :]
        x_loading = multiply_by_scatter(rotation)
        squared_norm = rotation @ x_loading.mT
        is_active &= squared_norm > min_squared_norm
        if not is_active.any():
            break
        normalizer = _compute_normalizer(squared_norm, is_active)
        rotation *= normalizer
        x_loading *= normalizer
        y_loading = cross_products @ rotation.mT
        cross_products -= y_loading * x_loading
        weights[..., component, None, :] = weight * _compute_normalizer(weight @ weight.mT, is_active)
        rotations[..., component, None, :] = rotation
        x_loadings[..., component, None, :] = x_loading
        y_loadings[..., component, :] = y_loading[..., 0]
    return PLSComponents(weights, rotations, x_loadings, y_loadings)


def fit_pls_from_gram(
    gram: np.ndarray, responses: np.ndarray, train_mask: np.ndarray, n_components: int
) -> tuple[np.ndarray, np.ndarray]:
    """Fit PLS from the Gram matrix XX' (Rännar, Lindgren, Geladi and Wold, 1994).

    Test samples are included in every update but in no inner product, which gives their scores directly.

    Parameters
    ----------
    gram : ndarray of shape (F or 1, n, n)
        Inner products of all samples, about any center.
    responses : ndarray of shape (F, K, n)
        Centered responses of magnitude about 1, which are zero for each fold's test samples.
    train_mask : ndarray of shape (F, n)
        The training samples of each fold.
    n_components : int
        Number of components A.

    Returns
    -------
    scores : ndarray of shape (F, A, n)
        Scores of all samples.
    y_loadings : ndarray of shape (F, A, K)
        The products Y't.
    """
    n_folds, n_responses, n_samples = responses.shape

    def multiply_by_gram(vectors: np.ndarray) -> np.ndarray:
        # If the folds share the Gram matrix, this is a single matrix product.
        return (vectors.reshape(len(gram), -1, n_samples) @ gram).reshape(vectors.shape)

    train_weights = train_mask[:, None].astype(float)
    n_train = train_weights.sum(axis=2, keepdims=True)
    uncentered_squares = train_weights @ np.diagonal(gram, axis1=1, axis2=2)[..., None]
    total_squares = uncentered_squares - multiply_by_gram(train_weights) @ train_weights.mT / n_train
    min_squared_norm = compute_min_squared_norm(total_squares[:, 0, 0], n_train[:, 0])

    residuals = responses.copy()
    residual_products = multiply_by_gram(residuals)
    # The first row is a constant. Orthogonalizing against it centers the scores.
    scores = np.zeros((n_folds, n_components + 1, n_samples))
    scores[:, :1] = n_train**-0.5
    y_loadings = np.zeros((n_folds, n_components, n_responses))
    is_active = np.ones((n_folds, 1, 1), dtype=bool)
    for component in range(n_components):
        score = _compute_leading_eigenvector(residuals @ residual_products.mT) @ residual_products
        earlier_scores = scores[:, : component + 1]
        score -= ((score * train_weights) @ earlier_scores.mT) @ earlier_scores
        train_score = score * train_weights
        squared_norm = train_score @ score.mT
        is_active &= squared_norm > min_squared_norm
        if not is_active.any():
            break
        normalizer = _compute_normalizer(squared_norm, is_active)
        np.multiply(score, normalizer, out=scores[:, component + 1, None])
        train_score *= normalizer
        y_loading = residuals @ train_score.mT
        y_loadings[:, component] = y_loading[..., 0]
        if component + 1 < n_components:
            residuals -= y_loading * train_score
            if n_responses == 1:  # as cheap as the update, and without its cancellation
                residual_products = multiply_by_gram(residuals)
            else:
                residual_products -= y_loading * multiply_by_gram(train_score)
    return scores[:, 1:], y_loadings


def fit_indicators_from_gram(
    gram: np.ndarray, one_hot: np.ndarray, n_components: int
) -> tuple[np.ndarray, np.ndarray]:
    """Apply `fit_pls_from_gram` to the class indicators `one_hot` (F, K, n), zero for the test samples."""
    train_weights = one_hot.sum(axis=1, keepdims=True)
    proportions = one_hot.sum(axis=2, keepdims=True) / train_weights.sum(axis=2, keepdims=True)
    contrasts = build_contrasts(one_hot.shape[1])
    responses = contrasts @ (one_hot - proportions * train_weights)
    scores, y_loadings = fit_pls_from_gram(gram, responses, train_weights[:, 0], n_components)
    return scores, y_loadings @ contrasts


def fit_pls_components(folds: Folds, cross_products: np.ndarray, n_components: int) -> PLSComponents:
    """Apply `fit_pls_from_scatter` to `folds`. For wide data, they must have no test samples."""
    moments = folds.moments
    if folds.is_wide:
        centered = folds.X - moments.mean[:, None]

        def multiply_by_scatter(vectors: np.ndarray) -> np.ndarray:
            return (vectors @ centered.mT) @ centered
    else:
        scatter = folds.get_class_stats().total

        def multiply_by_scatter(vectors: np.ndarray) -> np.ndarray:
            return vectors @ scatter

    min_squared_norm = compute_min_squared_norm(moments.total_squares.sum(axis=1), moments.counts)
    n_components = limit_components(n_components, folds)
    return fit_pls_from_scatter(cross_products, multiply_by_scatter, min_squared_norm, n_components)


def limit_components(n_components: int, folds: Folds) -> int:
    """Cap `n_components` at the numbers of features and of training samples."""
    return min(n_components, folds.n_features, int(folds.class_counts.sum(axis=1).max()))


def autoscale_folds(folds: Folds) -> Folds:
    """Return `folds` with the features of each training set scaled to unit variance."""
    return RescaledFolds(folds, folds.moments.mean, invert_or_zero(folds.moments.std))


def compute_min_squared_norm(total_squares: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Compute the squared norm (F, 1, 1) below which an unnormalized score vector is rounding error.

    `total_squares` (F,) is the sum of squares of the centered X, and `class_counts` is (F, K).
    """
    return ((_SCORE_TOLERANCE * total_squares) ** 2 * class_counts.sum(axis=-1))[:, None, None]


def _compute_normalizer(squared_norm: np.ndarray, is_active: np.ndarray) -> np.ndarray:
    """Compute 1 / norm for active folds, and 0 for the others."""
    return 1 / np.sqrt(np.where(is_active, squared_norm, np.inf))


def _compute_weight(cross_products: np.ndarray) -> np.ndarray:
    """Compute the leading right singular vector (..., 1, p) of Y'X (..., K, p), times its singular value."""
    n_responses, n_features = cross_products.shape[-2:]
    if n_responses <= n_features:
        return _compute_leading_eigenvector(cross_products @ cross_products.mT) @ cross_products
    direction = _compute_leading_eigenvector(cross_products.mT @ cross_products)
    return direction * np.linalg.norm(direction @ cross_products.mT, axis=-1, keepdims=True)


def _compute_leading_eigenvector(matrices: np.ndarray) -> np.ndarray:
    """Compute the leading eigenvectors (..., 1, k) of symmetric `matrices` (..., k, k)."""
    matrix_order = matrices.shape[-1]
    if matrix_order == 1:
        return np.ones_like(matrices)
    if matrix_order == 2:  # the closed form is faster than LAPACK
        angle = 0.5 * np.arctan2(2 * matrices[..., 1:, :1], matrices[..., :1, :1] - matrices[..., 1:, 1:])
        return np.concatenate([np.cos(angle), np.sin(angle)], axis=-1)
    return np.linalg.eigh(matrices).eigenvectors[..., -1:].mT


@cache
def build_contrasts(n_classes: int) -> np.ndarray:
    """Build orthonormal rows (K - 1, K) that each sum to zero. They span the centered class indicators."""
    return np.linalg.qr(np.eye(n_classes)[:, 1:] - 1 / n_classes).Q.T
