"""Feature importance statistics and the orthogonal rotation of a fitted PLS model.

Shapes: p features, A components, K responses. `x_weights` and `x_loadings` are (p, A), `y_loadings` is
(K, A), and `score_squares` (A,) holds the sums of squares of the training scores.
"""

import numpy as np

from discerna.numerics.scatter import invert_or_zero

# Floor on a feature's residual sum of squares as a fraction of its total, which keeps ratios finite.
_MIN_RESIDUAL_FRACTION = 1e-12
# A singular value of the fitted responses below this fraction of the largest is rounding error.
_SINGULAR_VALUE_TOLERANCE = 1e-8


def compute_vip(x_weights: np.ndarray, score_squares: np.ndarray, y_loadings: np.ndarray) -> np.ndarray:
    """Compute the variable importance in projection (Wold et al., 1993), (p,). Its squares have a mean of 1.

    VIP_j^2 = p sum_a SSY_a w_ja^2 / sum_a SSY_a, where SSY_a is the sum of squares of Y that component a
    explains, and the weights w have unit norm.
    """
    explained_squares = score_squares * (y_loadings**2).sum(axis=0)
    squared_weights = x_weights**2 / (x_weights**2).sum(axis=0)
    return np.sqrt(len(x_weights) * squared_weights @ explained_squares / explained_squares.sum())


def compute_selectivity_ratio(
    x_loadings: np.ndarray, score_squares: np.ndarray, y_loadings: np.ndarray, feature_squares: np.ndarray
) -> np.ndarray:
    """Compute the selectivity ratio (Rajalahti et al., 2009) of each feature for each response, (p, K).

    It is the ratio of explained to residual variance when the feature is regressed on the fitted response.
    `feature_squares` (p,) holds the sums of squares of the centered features.
    """
    cross_products = (x_loadings * score_squares) @ y_loadings.T
    explained = cross_products**2 * invert_or_zero(y_loadings**2 @ score_squares)
    total = feature_squares[:, None]
    return explained * invert_or_zero(np.maximum(total - explained, _MIN_RESIDUAL_FRACTION * total))


def compute_orthogonal_rotation(
    x_rotations: np.ndarray, score_squares: np.ndarray, y_loadings: np.ndarray
) -> tuple[np.ndarray, int]:
    """Compute the rotation of the scores into the predictive and orthogonal components of O-PLS.

    Return the matrix (A, A) that multiplies the scores, and the number r of predictive components. These come
    first and span the fitted responses. Orthogonal component j is the direction among the first r + j scores
    that is uncorrelated with Y and with the earlier ones. All weights have unit norm. For one response, these
    are the components of Trygg and Wold (2002). The rotation changes no prediction.
    """
    score_norms = np.sqrt(score_squares)
    left_vectors, singular_values, _ = np.linalg.svd((y_loadings * score_norms).T, full_matrices=False)
    n_predictive = int((singular_values > _SINGULAR_VALUE_TOLERANCE * singular_values[:1]).sum())
    # Orthogonalizing the last scores first gives the orthogonal components in reverse order.
    later_scores = np.eye(len(score_norms))[:, n_predictive:][:, ::-1]
    basis = np.linalg.qr(np.hstack([left_vectors[:, :n_predictive], later_scores])).Q
    # In the order of deflation: the orthogonal components, and then the predictive ones.
    rotation = np.hstack([basis[:, n_predictive:][:, ::-1], basis[:, :n_predictive]]) / score_norms[:, None]
    rotation /= np.abs(np.diag(np.linalg.qr(x_rotations @ rotation, mode="r")))
    rotation = np.roll(rotation, n_predictive, axis=1)
    last_response_products = y_loadings[-1] * score_squares @ rotation
    orientations = np.r_[last_response_products[:n_predictive], np.diag(rotation)[n_predictive:]]
    return np.where(orientations < 0, -rotation, rotation), n_predictive


def format_component_names(n_predictive: int, n_components: int) -> list[str]:
    """Return the names of the components of O-PLS."""
    names = [f"Predictive {index + 1}" for index in range(n_predictive)]
    return names + [f"Orthogonal {index + 1}" for index in range(n_components - n_predictive)]


def compute_predictive_vip(x_loadings: np.ndarray, r2x: np.ndarray, predictive_r2y: np.ndarray) -> np.ndarray:
    """Compute the predictive VIP of O-PLS (Galindo-Prieto, Eriksson and Trygg, 2014), (p,).

    VIP_j^2 is proportional to sum_a p_ja^2 (R2X_a / R2X + R2Y_a / R2Y) over the predictive components, with
    loadings p of unit norm, and has a mean of 1. `r2x` (A,) and `predictive_r2y` (r,) are not cumulative.
    """
    n_predictive = len(predictive_r2y)
    if not n_predictive:
        return np.zeros(len(x_loadings))
    component_weights = r2x[:n_predictive] / r2x.sum() + predictive_r2y / predictive_r2y.sum()
    return compute_vip(x_loadings[:, :n_predictive], component_weights, np.ones((1, n_predictive)))
