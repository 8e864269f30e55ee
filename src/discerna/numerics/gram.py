"""Gram matrices, their submatrices and their eigenvectors, for a batch of folds.

Shapes: F folds, n samples, p features. An array whose first axis has length 1 is shared by all folds.
"""

import numpy as np

from discerna.numerics.scatter import EPSILON, estimate_center
from discerna.numerics.threads import split_into_blocks

RANK_TOLERANCE = 100 * EPSILON
"""An eigenvalue below this fraction of the largest is rounding error.

Fits and fast cross-validation share it, so that they agree on the rank.
"""

# A block of features has at least 4 MiB of float64, so that its matrix product is efficient.
_MIN_BLOCK_ELEMENTS = 2**19


def take_rows(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Select each fold's rows `indices` (F, k) from `values` (F or 1, n, ...), giving (F, k, ...)."""
    if len(values) == 1:
        return values[0][indices]
    return values[np.arange(len(indices))[:, None], indices]


def take_submatrices(gram: np.ndarray, row_indices: np.ndarray, column_indices: np.ndarray) -> np.ndarray:
    """Select each fold's rows (F, k) and columns (F, t) from `gram` (F or 1, n, n), giving (F, k, t)."""
    submatrices = np.empty((*row_indices.shape, column_indices.shape[1]))
    for fold, rows in enumerate(take_rows(gram, row_indices)):
        # The indices are in range. The default mode would buffer `out`.
        np.take(rows, column_indices[fold], axis=1, out=submatrices[fold], mode="clip")
    return submatrices


def compute_sorted_eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the decreasing eigenvalues (..., r) and the eigenvectors (..., r, r) of symmetric matrices.

    Eigenvalues and eigenvectors beyond the numerical rank are set to zero.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    eigenvalues, eigenvectors = eigenvalues[..., ::-1], eigenvectors[..., ::-1]
    is_within_rank = eigenvalues > eigenvalues[..., :1] * RANK_TOLERANCE
    return eigenvalues * is_within_rank, eigenvectors * is_within_rank[..., None, :]


def compute_inverse_sqrt(values: np.ndarray) -> np.ndarray:
    """Compute 1 / sqrt(values), with 0 where a value is not positive."""
    return np.where(values > 0, values, np.inf) ** -0.5


def compute_gram(
    X: np.ndarray, shift: np.ndarray | None = None, factor: np.ndarray | None = None
) -> np.ndarray:
    """Compute the Gram matrices of (X - shift) * factor, without a transformed copy of all of `X`.

    Parameters
    ----------
    X : ndarray of shape (F or 1, n, p)
        The samples.
    shift : ndarray of shape (F, p), default=None
        Subtracted from the samples. If None, `estimate_center(X)`.
    factor : ndarray of shape (F, p), default=None
        Multiplies the shifted samples. If None, 1.

    Returns
    -------
    ndarray of shape (F, n, n)
        The inner products of the transformed samples.
    """
    if shift is None:
        shift = estimate_center(X)[:, 0]
    n_samples, n_features = X.shape[1:]
    feature_blocks = split_into_blocks(n_features, n_samples, max(_MIN_BLOCK_ELEMENTS, 2 * n_samples**2))
    gram = np.zeros((len(shift), n_samples, n_samples))
    for fold, fold_gram in enumerate(gram):
        X_fold = X[fold if len(X) > 1 else 0]
        for block in feature_blocks:
            centered = X_fold[:, block] - shift[fold, block]
            if factor is not None:
                centered *= factor[fold, block]
            fold_gram += centered @ centered.T
    return gram


def compute_span_coordinates(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a basis B (p, n) of the rows of a wide `X` (n, p), and their coordinates X B (n, n).

    The columns of B are orthonormal up to the rank of `X`, and zero beyond it.
    """
    eigenvalues, eigenvectors = compute_sorted_eigenpairs(X @ X.T)
    return X.T @ (eigenvectors * compute_inverse_sqrt(eigenvalues)), eigenvectors * np.sqrt(eigenvalues)
