"""The linear discriminant rule, computed from the principal axes of the total scatter.

Shapes: F folds, p features, K classes, r principal axes. With centered class means M (K, r), the diagonal
matrix of class counts N and the total scatter T, the within-class scatter is W = T - M'NM. Any covariance
C = a W + b I is thus the diagonal matrix D = a T + b I minus a term of rank K. By the Woodbury identity,

    C^-1 M' = D^-1 M' (I - a N M D^-1 M')^-1.

One eigendecomposition therefore serves every shrinkage and number of components, and PLS scores too. With
fewer axes than classes, C itself is the smaller matrix to invert.
"""

from dataclasses import dataclass

import numpy as np

from discerna.numerics.fold_views import RescaledFolds
from discerna.numerics.folds import Folds
from discerna.numerics.gram import compute_inverse_sqrt
from discerna.numerics.scatter import Moments, invert_or_zero

SINGULARITY_TOLERANCE = 1e-9
"""A direction whose within-class scatter is below this fraction of its total scatter is singular."""

# Floor on a feature's within-class scatter as a fraction of its total, so that a feature that separates
# the classes exactly gets a large but finite weight.
_MIN_WITHIN_FRACTION = 1e-6
# Automatic shrinkage is used where the covariance is poorly determined, so it must not vanish.
_MIN_AUTO_SHRINKAGE = 0.01


@dataclass(frozen=True)
class LinearRule:
    """The class scores x @ coefficients + bias, without priors.

    Attributes
    ----------
    coefficients : ndarray of shape (..., r, K)
        The matrix C^-1 M'.
    bias : ndarray of shape (..., K)
        The terms -m_k C^-1 m_k' / 2.
    min_within_fraction : ndarray of shape (...)
        The minimum of x'Cx / x'Dx over all directions x, clipped at `SINGULARITY_TOLERANCE`. Without
        shrinkage, this is the ratio of within-class to total scatter.
    """

    coefficients: np.ndarray
    bias: np.ndarray
    min_within_fraction: np.ndarray

    @property
    def is_singular(self) -> np.ndarray:
        """Whether the covariance C is singular, (...)."""
        return self.min_within_fraction <= SINGULARITY_TOLERANCE


def solve_linear_rule(
    means: np.ndarray, class_counts: np.ndarray, scatter_weight: np.ndarray, diagonal: np.ndarray
) -> LinearRule:
    """Solve for the rule, given M (..., K, r), N (..., K), a (...) and the `diagonal` of D (..., r or 1)."""
    scales = compute_inverse_sqrt(diagonal)[..., None, :]
    scaled_means = means * scales
    sqrt_counts = np.sqrt(class_counts)[..., None]
    # C = D^1/2 (I - factor' factor) D^1/2
    factor = scaled_means * (np.sqrt(scatter_weight)[..., None, None] * sqrt_counts)
    has_few_classes = means.shape[-2] <= means.shape[-1]
    between_fractions, axes = np.linalg.eigh(factor @ factor.mT if has_few_classes else factor.mT @ factor)
    within_fractions = np.maximum(1 - between_fractions, SINGULARITY_TOLERANCE)
    inverse = (axes / within_fractions[..., None, :]) @ axes.mT
    if has_few_classes:
        solution = (inverse * sqrt_counts.mT / sqrt_counts) @ scaled_means
    else:
        solution = scaled_means @ inverse
    bias = -0.5 * np.vecdot(solution, scaled_means)
    return LinearRule((solution * scales).mT, bias, within_fractions.min(axis=-1, initial=1))


def solve_shrunk_rule(folds: Folds, shrinkage: np.ndarray) -> LinearRule:
    """Solve on the principal axes for C = (1 - g) S + g mean(diag S) I, where g is `shrinkage` (..., F)."""
    pca = folds.pca
    scatter_weight = (1 - shrinkage) / compute_pooled_dof(folds.class_counts)
    ridge = shrinkage * compute_mean_variance(folds.moments)
    diagonal = scatter_weight[..., None] * pca.eigenvalues + ridge[..., None]
    return solve_linear_rule(pca.centered_means, folds.class_counts, scatter_weight, diagonal)


def compute_pooled_dof(class_counts: np.ndarray) -> np.ndarray:
    """Compute the degrees of freedom n - K, at least 1, from `class_counts` (..., K)."""
    return np.maximum(class_counts.sum(axis=-1) - class_counts.shape[-1], 1)


def compute_pooled_variances(moments: Moments) -> np.ndarray:
    """Compute the diagonal (..., p) of the pooled covariance S. It is 0 only for constant features."""
    within_squares = np.maximum(moments.within_squares, _MIN_WITHIN_FRACTION * moments.total_squares)
    within_squares = np.where(moments.total_squares > 0, within_squares, 0)
    return within_squares / compute_pooled_dof(moments.counts)[..., None]


def compute_mean_variance(moments: Moments) -> np.ndarray:
    """Compute the mean pooled variance (...) of the features that are not constant."""
    variances = compute_pooled_variances(moments)
    return variances.sum(axis=-1) / np.maximum((variances > 0).sum(axis=-1), 1)


def compute_target_variances(moments: Moments, is_diagonal: bool) -> np.ndarray:
    """Compute the diagonal (..., p) of the shrinkage target: the pooled variances, or else their mean."""
    variances = compute_pooled_variances(moments)
    return variances if is_diagonal else np.full_like(variances, compute_mean_variance(moments)[..., None])


def count_varying_features(moments: Moments) -> np.ndarray:
    """Count the features that are not constant, (...)."""
    return (moments.total_squares > 0).sum(axis=-1)


def standardize_folds(folds: Folds) -> tuple[Folds, np.ndarray]:
    """Center the features and divide them by their pooled within-class standard deviations.

    Return the view, which is cached on `folds`, and the factors (F, p). Shrinking toward a multiple of the
    identity in this view is shrinking toward the diagonal in the original one.
    """

    def create_view() -> tuple[Folds, np.ndarray]:
        factors = invert_or_zero(np.sqrt(compute_pooled_variances(folds.moments)))
        return RescaledFolds(folds, folds.moments.mean, factors), factors

    return folds.get_or_compute("standardized", create_view)


def scale_folds(folds: Folds, standardize: bool) -> tuple[Folds, np.ndarray]:
    """Return `standardize_folds(folds)` if `standardize`, and otherwise `folds` with a factor of 1."""
    return standardize_folds(folds) if standardize else (folds, np.ones((1, 1)))


def estimate_oas_shrinkage(folds: Folds) -> np.ndarray:
    """Estimate each fold's oracle approximating shrinkage (Chen, Wiesel, Eldar and Hero, 2010), (F,).

    g = ((1 - 2/p) tr(W^2) + tr(W)^2) / ((n - K + 1 - 2/p) (tr(W^2) - tr(W)^2 / p)).
    """
    pca, moments = folds.pca, folds.moments
    # tr(W^2) = tr(T^2) - 2 tr(TB) + tr(B^2), where T is diagonal on the principal axes.
    weighted_means = pca.centered_means * np.sqrt(moments.counts)[..., None]
    between_diagonal = (weighted_means**2).sum(axis=-2)
    trace_of_square = (pca.eigenvalues * (pca.eigenvalues - 2 * between_diagonal)).sum(axis=-1)
    trace_of_square += ((weighted_means @ weighted_means.mT) ** 2).sum(axis=(-2, -1))
    squared_trace = moments.within_squares.sum(axis=-1) ** 2
    n_features = np.maximum(count_varying_features(moments), 2)
    dof = compute_pooled_dof(moments.counts)
    numerator = (1 - 2 / n_features) * trace_of_square + squared_trace
    denominator = (dof + 1 - 2 / n_features) * (trace_of_square - squared_trace / n_features)
    shrinkage = numerator * invert_or_zero(denominator)
    return np.where(shrinkage > 0, np.clip(shrinkage, _MIN_AUTO_SHRINKAGE, 1), 1.0)
