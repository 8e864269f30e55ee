"""Leave-one-out scores of Gaussian classifiers, by rank-one downdates.

Shapes: n samples, p features, K classes, r axes. Let e be a sample's residual from its class mean, and
c = n_k / (n_k - 1). Without the sample, the within-class scatter is W - c e e', and the sample lies at c e
from the new class mean. The Sherman-Morrison formula gives the new inverse.
"""

from dataclasses import dataclass

import numpy as np

from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.threads import map_threads, split_into_blocks

MIN_DOWNDATE_MARGIN = 1e-5
"""Below this margin, a sample alone spans some direction. Its downdate is inaccurate, so it is refitted."""

# Features are screened on this many samples before `find_singleton_values` reads whole columns.
_N_SCREENING_SAMPLES = 64


@dataclass(frozen=True)
class LeaveOneOutScores:
    """The result of leaving out each sample in turn.

    Attributes
    ----------
    log_densities : ndarray of shape (n, K)
        Log class densities, up to a term that is the same for all classes.
    margins : ndarray of shape (n,)
        1 - c e' W^-1 e, the denominator of the Sherman-Morrison formula.
    """

    log_densities: np.ndarray
    margins: np.ndarray


@dataclass(frozen=True)
class WithinClassBasis:
    """Samples and class means, with the axes that diagonalize their within-class scatter W.

    Attributes
    ----------
    X : ndarray of shape (n, p)
        The samples.
    means : ndarray of shape (K, p)
        Class means.
    axes : ndarray of shape (p, r)
        Axes such that axes' W axes is diagonal.
    eigenvalues : ndarray of shape (r,)
        That diagonal.
    """

    X: np.ndarray
    means: np.ndarray
    axes: np.ndarray
    eigenvalues: np.ndarray


def downdate_linear_scores(
    basis: WithinClassBasis, y_encoded: np.ndarray, shrinkage: float, n_varying_features: int
) -> LeaveOneOutScores:
    """Compute leave-one-out scores for the shared covariance (1 - g) S + g tr(S) / q I.

    S is the pooled covariance, g is `shrinkage` and q is `n_varying_features`.
    """
    X, means, axes, eigenvalues = basis.X, basis.means, basis.axes, basis.eigenvalues
    n_samples, n_classes = len(X), len(means)
    class_counts = np.bincount(y_encoded)
    class_factors = class_counts / (class_counts - 1)
    dof = n_samples - 1 - n_classes
    if not shrinkage:
        axes = axes * np.sqrt(invert_or_zero(eigenvalues))  # whitening: the metric becomes the identity
    centroids = (means - means[0]) @ axes
    centroid_distances = ((centroids[:, None] - centroids) ** 2).sum(axis=-1)
    log_densities = np.empty((n_samples, n_classes))
    margins = np.empty(n_samples)

    def score_block(block: slice) -> None:
        # Inner products and squared distances are in the inverse of the shrunk scatter, before the
        # rank-one term is subtracted. With shrinkage, that metric depends on the sample through the trace.
        # Classes are rows, since NumPy is slow along a short last axis.
        labels = y_encoded[block]
        true_class = (labels, np.arange(len(labels)))
        factors = class_factors[labels]
        residuals = means.take(labels, axis=0)
        residuals = np.subtract(X[block], residuals, out=residuals) @ axes
        squared_norms = np.einsum("ij,ij->i", residuals, residuals)
        if shrinkage:
            traces = np.maximum(eigenvalues.sum() - factors * squared_norms, 0)
            ridges = shrinkage / n_varying_features * traces
            precisions = invert_or_zero((1 - shrinkage) * eigenvalues + ridges[:, None])
            weighted_residuals = residuals * precisions
            squared_norms = np.einsum("ij,ij->i", weighted_residuals, residuals)
            products = centroids @ (centroids[labels] * precisions).T
            mean_distances = products[true_class] - 2 * products + centroids**2 @ precisions.T
        else:
            weighted_residuals, mean_distances = residuals, centroid_distances.take(labels, axis=1)

        # For each class mean m: the inner product of e with x - m, and the squared norm of x - m.
        centroid_products = centroids @ weighted_residuals.T
        cross_products = squared_norms + centroid_products[true_class] - centroid_products
        distances = 2 * cross_products - squared_norms + mean_distances
        cross_products[true_class] = factors * squared_norms
        distances[true_class] = factors**2 * squared_norms

        downdate_weights = (1 - shrinkage) * factors
        margins[block] = 1 - downdate_weights * squared_norms
        corrections = downdate_weights / np.maximum(margins[block], MIN_DOWNDATE_MARGIN)
        distances += cross_products**2 * corrections
        log_densities[block] = (-0.5 * dof * distances).T
        if shrinkage:  # the downdate of the trace can cancel as well
            margins[block] = np.minimum(margins[block], traces / eigenvalues.sum())

    map_threads(score_block, split_into_blocks(n_samples, max(X.shape[1], n_classes), max_elements=2**18))
    return LeaveOneOutScores(log_densities, margins)


def downdate_quadratic_scores(
    squared_distances: np.ndarray, log_determinants: np.ndarray, y_encoded: np.ndarray, rank: int
) -> LeaveOneOutScores:
    """Compute leave-one-out scores of unshrunk QDA, in which only the score of a sample's class changes.

    `squared_distances` (n, K) are the Mahalanobis distances, and `log_determinants` (K,) those of the class
    covariances, from the fit on all samples in `rank` dimensions.
    """
    true_class = (np.arange(len(y_encoded)), y_encoded)
    class_sizes = np.bincount(y_encoded)[y_encoded]
    leverages = class_sizes / (class_sizes - 1) ** 2 * squared_distances[true_class]
    margins = np.maximum(1 - leverages, 0)
    clipped_margins = np.maximum(margins, MIN_DOWNDATE_MARGIN)
    deviances = squared_distances + log_determinants
    deviances[true_class] = (
        class_sizes * (class_sizes - 2) / (class_sizes - 1) * leverages / clipped_margins
        + log_determinants[y_encoded]
        + np.log(clipped_margins)
        + rank * np.log((class_sizes - 1) / (class_sizes - 2))
    )
    return LeaveOneOutScores(-0.5 * deviances, margins)


def find_singleton_values(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the sample and feature indices of values that are the only exception in a constant feature."""
    if len(X) < 4:
        return np.zeros(0, dtype=int), np.zeros(0, dtype=int)
    # If at most one value differs, the majority of the first three is the constant.
    constants = np.where(X[0] == X[1], X[0], X[2])
    candidates = np.flatnonzero((X[:_N_SCREENING_SAMPLES] != constants).sum(axis=0) <= 1)
    exception_mask = X[:, candidates] != constants[candidates]
    has_singleton = exception_mask.sum(axis=0) == 1
    return exception_mask[:, has_singleton].argmax(axis=0), candidates[has_singleton]
