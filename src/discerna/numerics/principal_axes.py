"""Principal axes of one data matrix, and projections of samples with missing values.

Shapes: n samples, p features, r axes.
"""

import numpy as np
lazy from scipy.linalg import blas, eigh

from discerna.numerics.gram import RANK_TOLERANCE
from discerna.numerics.scatter import ClassStats, estimate_center
from discerna.numerics.threads import split_into_blocks

# Below this fraction of the first eigenvalue, an axis computed from X'X has fewer than nine exact digits.
_WEAK_EIGENVALUE_RATIO = 1e-7
# Subspace iteration is tried if both dimensions exceed this size and this multiple of the axis count.
_MIN_ITERATIVE_SIZE = 1000
_MIN_ITERATIVE_SIZE_PER_AXIS = 50
_MAX_SUBSPACE_ITERATIONS = 10
# Subspace iteration converges too slowly if the next eigenvalue exceeds this fraction of the last one.
_MAX_EIGENVALUE_RATIO = 0.1
# Bound on the relative residual of a converged eigenvector.
_RESIDUAL_TOLERANCE = 1e-9
# Loadings whose magnitudes differ by less than this fraction are tied.
_SIGN_TIE_TOLERANCE = 1e-7
# A partial eigendecomposition is faster if the order exceeds this size and this multiple of the axis count.
_MIN_PARTIAL_ORDER = 60
_MIN_PARTIAL_ORDER_PER_AXIS = 5
# With fewer rows in a block, updating the p x p totals takes longer than the product.
_MIN_STATS_BLOCK_ROWS = 128
# Up to this many features, BLAS's general product is faster than its symmetric one.
_MAX_GENERAL_PRODUCT_FEATURES = 30
# Imputation stores an r x r outer product for each feature only below this number of axes.
_MAX_OUTER_PRODUCT_AXES = 30
# Sizes of temporary arrays: 256 KiB and 32 MiB of float64.
_STATS_BLOCK_ELEMENTS = 2**15
_IMPUTATION_BLOCK_ELEMENTS = 2**22


def compute_total_stats(X: np.ndarray) -> ClassStats:
    """Compute the statistics of `X` (n, p) as one class, in a third of `compute_class_stats`'s passes."""
    n_samples, n_features = X.shape
    origin = estimate_center(X)
    block_size = min(n_samples, max(_STATS_BLOCK_ELEMENTS // n_features, _MIN_STATS_BLOCK_ROWS))
    # NumPy broadcasts one short row at a time, which is slower than subtracting an equal shape.
    origins, ones = np.tile(origin, (block_size, 1)), np.ones(block_size)
    buffer = np.empty_like(origins)
    sums, products = np.zeros(n_features), np.zeros((n_features, n_features), order="F")
    for block in split_into_blocks(n_samples, 1, block_size):
        n_rows = block.stop - block.start
        shifted = np.subtract(X[block], origins[:n_rows], out=buffer[:n_rows]).T
        # BLAS adds to the totals in place, so a block can be small enough to stay in the cache.
        sums = blas.dgemv(1.0, shifted, ones[:n_rows], beta=1.0, y=sums, overwrite_y=True)
        if n_features <= _MAX_GENERAL_PRODUCT_FEATURES:
            products = blas.dgemm(1.0, shifted, shifted, 1.0, products, trans_b=True, overwrite_c=True)
        else:
            products = blas.dsyrk(1.0, shifted, beta=1.0, c=products, overwrite_c=True)
    offset = sums / n_samples
    scatter = np.triu(products) + np.triu(products, 1).T - np.outer(sums, offset)
    return ClassStats(np.array([float(n_samples)]), origin + offset, scatter[None])


def compute_top_eigenpairs(matrix: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute the largest eigenvalues (r,) and their eigenvectors (p, r) of a symmetric `matrix`.

    r is the smaller of `n_components` and the numerical rank.
    """
    order = len(matrix)
    if order > max(_MIN_PARTIAL_ORDER, _MIN_PARTIAL_ORDER_PER_AXIS * n_components):
        subset = (order - n_components, order - 1)
        eigenvalues, eigenvectors = eigh(matrix, subset_by_index=subset, check_finite=False)
    else:
        eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    rank = int((eigenvalues > max(eigenvalues[-1], 0) * RANK_TOLERANCE).sum())
    n_kept = min(n_components, rank)
    return eigenvalues[::-1][:n_kept], np.ascontiguousarray(eigenvectors[:, ::-1][:, :n_kept])


def has_weak_axis(eigenvalues: np.ndarray) -> bool:
    """Return whether the last of the decreasing `eigenvalues` is too small to be accurate from X'X."""
    return bool(len(eigenvalues) and eigenvalues[-1] < _WEAK_EIGENVALUE_RATIO * eigenvalues[0])


def compute_principal_axes(centered: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """Compute the leading principal axes of centered samples.

    They come from the smaller of X'X and XX', which is several times faster than the SVD. The SVD is used
    where that would be inaccurate.

    Parameters
    ----------
    centered : ndarray of shape (n, p)
        The samples, with column means of zero.
    n_components : int
        Maximum number of axes. Fewer are returned if the rank is lower.

    Returns
    -------
    eigenvalues : ndarray of shape (r,)
        Squared singular values, in decreasing order.
    axes : ndarray of shape (p, r)
        Right singular vectors.
    """
    if min(centered.shape) > max(_MIN_ITERATIVE_SIZE, _MIN_ITERATIVE_SIZE_PER_AXIS * n_components):
        eigenpairs = _try_subspace_iteration(centered, n_components)
        if eigenpairs is not None:
            return eigenpairs
    is_wide = centered.shape[1] > len(centered)
    products = centered @ centered.T if is_wide else centered.T @ centered
    eigenvalues, eigenvectors = compute_top_eigenpairs(products, n_components)
    if has_weak_axis(eigenvalues):
        reduced = centered if is_wide else np.linalg.qr(centered, mode="r")
        _, singular_values, right_vectors = np.linalg.svd(reduced, full_matrices=False)
        return singular_values[: len(eigenvalues)] ** 2, right_vectors[: len(eigenvalues)].T
    if is_wide:
        return eigenvalues, centered.T @ (eigenvectors / np.sqrt(eigenvalues))
    return eigenvalues, eigenvectors


def approximate_principal_axes(centered: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray]:
    """Approximate `compute_principal_axes` by four subspace iterations with ten oversampled axes.

    That is accurate enough for a plot, or for axes that are evaluated by cross-validation.
    """
    basis = np.random.default_rng(0).normal(size=(centered.shape[1], n_components + 10))
    for _ in range(4):
        basis = np.linalg.qr(((centered @ basis).T @ centered).T).Q
    eigenvalues, rotation = compute_principal_axes(centered @ basis, n_components)
    return eigenvalues, basis @ rotation


def _try_subspace_iteration(centered: np.ndarray, n_components: int) -> tuple[np.ndarray, np.ndarray] | None:
    """Return the result of `compute_principal_axes`, or None unless the iteration converges quickly."""
    n_basis_vectors = n_components + 6
    basis = np.linalg.qr(np.random.default_rng(0).normal(size=(centered.shape[1], n_basis_vectors))).Q
    for iteration in range(_MAX_SUBSPACE_ITERATIONS):
        scores = (basis.T @ centered.T).T  # BLAS is faster with the small matrix on the left
        image = (scores.T @ centered).T
        eigenvalues, rotation = compute_top_eigenpairs(scores.T @ scores, n_basis_vectors)
        if len(eigenvalues) < n_basis_vectors or has_weak_axis(eigenvalues[:n_components]):
            return None
        last_eigenvalue, next_eigenvalue = eigenvalues[n_components - 1 : n_components + 1]
        if iteration > 0 and next_eigenvalue > _MAX_EIGENVALUE_RATIO * last_eigenvalue:
            return None
        eigenvalues, rotation = eigenvalues[:n_components], rotation[:, :n_components]
        axes = basis @ rotation
        if np.linalg.norm(image @ rotation / eigenvalues - axes, axis=0).max() < _RESIDUAL_TOLERANCE:
            return eigenvalues, axes
        basis = np.linalg.qr(image).Q
    return None


def compute_axis_signs(axes: np.ndarray) -> np.ndarray:
    """Compute the signs (r,) that make the largest entry of each column of `axes` (p, r) positive."""
    magnitudes = np.abs(axes)
    # The first of entries that differ only by rounding is used, as with two autoscaled features.
    largest_indices = (magnitudes >= magnitudes.max(axis=0) * (1 - _SIGN_TIE_TOLERANCE)).argmax(axis=0)
    return np.where(axes[largest_indices, np.arange(axes.shape[1])] < 0, -1.0, 1.0)


def compute_observed_moments(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute column means and standard deviations (p,), ignoring NaN. Both are 0 for an empty column."""
    counts = (~np.isnan(X)).sum(axis=0)
    origin = np.nan_to_num(np.fmin.reduce(X))
    mean = origin + np.nansum(X - origin, axis=0) / np.maximum(counts, 1)
    return mean, np.sqrt(np.nansum((X - mean) ** 2, axis=0) / np.maximum(counts - 1, 1))


def compute_observed_squared_norms(values: np.ndarray, X: np.ndarray) -> np.ndarray:
    """Sum the squares of each row of `values` (n, p) where `X` is not NaN, scaled up to p features."""
    if not np.isnan(X.sum()):
        return np.vecdot(values, values)
    observed_mask = ~np.isnan(X)
    values = np.where(observed_mask, values, 0)
    return np.vecdot(values, values) * X.shape[1] / np.maximum(observed_mask.sum(axis=1), 1)


def impute_conditional_means(
    centered: np.ndarray, axes: np.ndarray, excess_variance: np.ndarray | float = 1.0
) -> np.ndarray:
    """Replace each NaN by its conditional mean, given the sample's observed values.

    The covariance is I + L D L'. A missing value is its entry of L D (I + L'L D)^-1 L'x, where L'L and L'x
    are summed over the observed features.

    Parameters
    ----------
    centered : ndarray of shape (n, p)
        Centered samples, with NaN for missing values.
    axes : ndarray of shape (p, r)
        The loadings L.
    excess_variance : float or ndarray of shape (r,), default=1.0
        The diagonal of D.

    Returns
    -------
    ndarray of shape (n, p)
        The imputed samples, or `centered` itself if it contains no NaN.
    """
    incomplete_indices = np.flatnonzero(np.isnan(centered.sum(axis=1)))
    if not len(incomplete_indices):
        return centered
    n_features, n_components = axes.shape
    missing_mask = np.isnan(centered)
    imputed = np.where(missing_mask, 0.0, centered)
    if not n_components:
        return imputed
    # With few axes, each feature's outer product is cheap to store, and L'L is then one matrix product.
    outer_products = None
    if n_components < min(len(incomplete_indices), _MAX_OUTER_PRODUCT_AXES):
        outer_products = (axes[:, :, None] * axes[:, None]).reshape(n_features, -1)
    for block in split_into_blocks(len(incomplete_indices), axes.size, _IMPUTATION_BLOCK_ELEMENTS):
        indices = incomplete_indices[block]
        observed_mask = ~missing_mask[indices]
        if outer_products is None:
            observed_gram = (axes.T * observed_mask[:, None]).reshape(-1, n_features) @ axes
        else:
            observed_gram = observed_mask @ outer_products
        observed_gram = observed_gram.reshape(len(indices), n_components, n_components)
        system = np.eye(n_components) + observed_gram * excess_variance
        weights = np.linalg.solve(system, (imputed[indices] @ axes)[..., None])[..., 0]
        imputed[indices] += missing_mask[indices] * ((weights * excess_variance) @ axes.T)
    return imputed
