"""Kernel ridge regression of class indicators, with the same total weight for every class.

Shapes: t training samples, K classes. With the kernel matrix G and the sample weights w = t / (K t_k), the
coefficients a solve (G + diag(ridge / w)) a = Y - 1/K.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import reduce

import numpy as np
from scipy.linalg import lapack

from discerna.numerics.folds import Folds
from discerna.numerics.scatter import encode_one_hot
from discerna.numerics.threads import map_threads, split_into_blocks

# Squared distances come from inner products. Below this fraction of a typical one, they are rounding error.
_COINCIDENCE_TOLERANCE = 1e-11
# Exponents are clipped here, so that kernel values and their products do not underflow.
_MIN_EXPONENT = -200
# Added to the diagonal of the normal equations, as a fraction of its mean, since landmarks may coincide.
_RELATIVE_JITTER = 1e-10
# With this many samples for each feature, a copy of the samples is cheaper than a pass over their distances.
_MIN_SAMPLES_PER_FEATURE = 4
# The number of partial sums is fixed, so that rounding does not depend on the number of cores.
_N_PARTIAL_SUMS = 4


def compute_squared_distances(X: np.ndarray, Z: np.ndarray) -> np.ndarray:
    """Compute squared Euclidean distances (len(X), len(Z)). The samples must be centered for accuracy."""
    squared_distances = _expand_squared_distances(X, Z, factor=1)
    return squared_distances.clip(0, np.inf, out=squared_distances)  # twice as fast as np.maximum


def compute_gaussian_kernel(X: np.ndarray, Z: np.ndarray, variance: float) -> np.ndarray:
    """Compute exp(-d^2 / (2 variance)) for centered samples, in fewer passes than from their distances."""
    exponents = _expand_squared_distances(X, Z, factor=-0.5 / variance)
    return np.exp(exponents.clip(_MIN_EXPONENT, 0, out=exponents), out=exponents)


def _expand_squared_distances(X: np.ndarray, Z: np.ndarray, factor: float) -> np.ndarray:
    """Compute factor (|x|^2 - 2 x'z + |z|^2), (len(X), len(Z)). Rounding may give it the wrong sign."""
    x_norms, z_norms = factor * np.einsum("ij,ij->i", X, X), factor * np.einsum("ij,ij->i", Z, Z)
    if _MIN_SAMPLES_PER_FEATURE * X.shape[1] < min(len(X), len(Z)):
        # Two more columns add the norms within the product, which saves three passes over the result.
        X_extended = np.column_stack([-2 * factor * X, x_norms, np.ones(len(X))])
        return X_extended @ np.column_stack([Z, np.ones(len(Z)), z_norms]).T
    products = X @ Z.T
    products *= -2 * factor
    products += x_norms[:, None]
    products += z_norms
    return products


def compute_median_squared_distance(
    squared_distances: np.ndarray, sample_weight: np.ndarray | None = None
) -> float:
    """Compute the median of `squared_distances` (t, t) over distinct samples, or 1 if all coincide.

    With `sample_weight` (t,), a pair of samples counts with the product of their weights.
    """
    values = squared_distances.ravel()
    n_coincident = np.count_nonzero(values <= _COINCIDENCE_TOLERANCE * values.mean())
    if n_coincident == len(values):
        return 1.0
    if sample_weight is not None:
        order = np.argsort(values)[n_coincident:]
        cumulative_weights = np.outer(sample_weight, sample_weight).ravel()[order].cumsum()
        return float(values[order[np.searchsorted(cumulative_weights, cumulative_weights[-1] / 2, "right")]])
    median_index = (n_coincident + len(values)) // 2
    return float(np.partition(values, median_index)[median_index])


def compute_kernel(
    squared_distances: np.ndarray, median_squared_distance: np.ndarray | float, kernel: str, width: float
) -> np.ndarray:
    """Compute exp(-d^2 / (2 width^2)) or exp(-d / width), with d in units of the median distance."""
    if kernel == "gaussian":
        exponents = squared_distances * (-0.5 / width**2 / median_squared_distance)
    else:
        exponents = squared_distances * (1 / median_squared_distance)
        exponents[exponents < _COINCIDENCE_TOLERANCE] = 0  # the square root would magnify rounding error
        np.sqrt(exponents, out=exponents)
        exponents *= -1 / width
    return np.exp(exponents.clip(_MIN_EXPONENT, 0, out=exponents), out=exponents)


def encode_targets(y_encoded: np.ndarray, n_classes: int) -> np.ndarray:
    """Convert class indices (..., t) to the targets Y - 1/K, (..., t, K). Index -1 gives zeros."""
    return (encode_one_hot(y_encoded, n_classes) - 1 / n_classes) * (y_encoded >= 0)[..., None]


def compute_balanced_weights(y_encoded: np.ndarray, class_counts: np.ndarray) -> np.ndarray:
    """Compute the sample weights (..., t) for `class_counts` (..., K). Index -1 gets a positive weight."""
    class_weights = class_counts.mean(axis=-1, keepdims=True) / class_counts
    return np.take_along_axis(class_weights, np.maximum(y_encoded, 0), axis=-1)


def iterate_ridge_systems(
    kernel_matrix: np.ndarray, sample_weight: np.ndarray, ridges: Sequence[float]
) -> Iterator[np.ndarray]:
    """Yield G + diag(ridge / w) for each ridge, overwriting the diagonal of `kernel_matrix` (..., t, t)."""
    diagonal = np.einsum("...ii->...i", kernel_matrix)  # a writable view
    for ridge in ridges:
        diagonal[...] = 1 + ridge / sample_weight
        yield kernel_matrix


def solve_positive_definite(system: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    """Solve one symmetric `system` (t, t) by Cholesky's method, or by LU if rounding made it indefinite."""
    # The transpose has Fortran order, which saves LAPACK's wrapper a transposed copy.
    _, solution, status = lapack.dposv(system.T, right_side, lower=True)
    return np.linalg.solve(system, right_side) if status else solution


def predict_held_out_blocks(
    system: np.ndarray, targets: np.ndarray, folds: Folds, fit_intercept: bool = False
) -> np.ndarray:
    """Compute the responses (F, m, K) of each fold's test samples from one inverse, by block deletion.

    With A = `system`^-1 (n, n) and a = A Y for the `targets` Y (n, K), a fit without the samples B predicts
    Y_B - (A_BB)^-1 a_B for them (An, Liu and Venkatesh, 2007). Each fold's test indices must be increasing.
    With `fit_intercept`, each fit has an unpenalized constant, and A becomes A - A11'A / 1'A1.
    """
    right_side = np.column_stack([targets, np.ones(len(targets))]) if fit_intercept else targets
    factor, coefficients, status = lapack.dposv(system.T, right_side, lower=True)
    if status:
        raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
    upper_inverse = lapack.dpotri(factor, lower=True, overwrite_c=True)[0].T
    if fit_intercept:
        row_sums = coefficients[:, -1:]
        upper_inverse -= row_sums * (row_sums.T / row_sums.sum())
        coefficients = coefficients[:, :-1] - row_sums * (row_sums.T @ targets / row_sums.sum())
    responses = np.zeros((*folds.test_indices.shape, targets.shape[1]))
    for fold, n_test in enumerate(folds.valid_test_mask.sum(axis=1).tolist()):
        indices = folds.test_indices[fold, :n_test]
        block = upper_inverse.take(indices, axis=0).take(indices, axis=1)
        _, residuals, status = lapack.dposv(block.T, coefficients[indices], lower=True, overwrite_a=True)
        responses[fold, :n_test] = np.nan if status else targets[indices] - residuals
    return responses


def predict_held_out_targets(
    kernel_matrix: np.ndarray, penalties: Sequence[float], folds: Folds
) -> np.ndarray:
    """Compute the held-out predictions (n_penalties, F, m, 1) of a regression with an unpenalized constant.

    `kernel_matrix` (n, n) is not modified. A penalty too small for a Cholesky factorization gives NaN.
    """
    mean = folds.targets.mean()
    system = kernel_matrix.copy()
    predictions = np.full((len(penalties), *folds.test_indices.shape, 1), np.nan)
    for index, penalty in enumerate(penalties):
        np.fill_diagonal(system, np.diagonal(kernel_matrix) + penalty)
        with suppress(np.linalg.LinAlgError):
            predictions[index] = predict_held_out_blocks(system, folds.targets[:, None] - mean, folds, True)
    return predictions + mean


def predict_held_out_low_rank(
    kernel_values: np.ndarray,
    landmark_indices: np.ndarray,
    targets: np.ndarray,
    sample_weight: np.ndarray,
    ridges: Sequence[float],
    folds: Folds,
) -> np.ndarray:
    """Compute the responses (n_ridges, F, m, K) of the Nyström model by downdating its normal equations.

    `kernel_values` (n, n_landmarks) belong to the samples at `landmark_indices`. Each fold also gives up the
    landmarks that it holds out, since a new sample is never a landmark.
    """
    normal_matrix, right_side = accumulate_normal_equations(
        lambda block: kernel_values[block].copy(), len(landmark_indices), targets, sample_weight
    )
    responses = np.zeros((len(ridges), *folds.test_indices.shape, targets.shape[1]))
    for fold, n_test in enumerate(folds.valid_test_mask.sum(axis=1).tolist()):
        indices = folds.test_indices[fold, :n_test]
        kept = np.flatnonzero(folds.train_mask[fold, landmark_indices])
        test_kernel = kernel_values[indices].take(kept, axis=1)
        sqrt_weights = np.sqrt(sample_weight[indices, None])
        weighted_kernel = test_kernel * sqrt_weights
        fold_matrix = normal_matrix[kept].take(kept, axis=1) - weighted_kernel.T @ weighted_kernel
        fold_right_side = right_side[kept] - weighted_kernel.T @ (targets[indices] * sqrt_weights)
        penalty = kernel_values[landmark_indices[kept]].take(kept, axis=1)
        for ridge_index, ridge in enumerate(ridges):
            coefficients = solve_positive_definite(fold_matrix + ridge * penalty, fold_right_side)
            responses[ridge_index, fold, :n_test] = test_kernel @ coefficients
    return responses


def solve_with_leave_one_out(system: np.ndarray, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients a and the leave-one-out responses y - a / diag(system^-1), both (..., t, K)."""
    inverse = np.linalg.inv(system)
    coefficients = inverse @ targets
    return coefficients, targets - coefficients / np.diagonal(inverse, axis1=-2, axis2=-1)[..., None]


def accumulate_normal_equations(
    compute_kernel_block: Callable[[slice], np.ndarray],
    n_landmarks: int,
    targets: np.ndarray,
    sample_weight: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute V'WV and V'WY for the kernel values V (t, n_landmarks) between samples and landmarks.

    With the landmarks' kernel matrix L, the coefficients of the Nyström approximation solve
    (V'WV + ridge L) a = V'WY (Williams and Seeger, 2001). `compute_kernel_block` returns a slice of V's rows.
    """

    def sum_blocks(blocks: list[slice]) -> tuple[np.ndarray, np.ndarray]:
        matrix = np.zeros((n_landmarks, n_landmarks))
        right_side = np.zeros((n_landmarks, targets.shape[1]))
        for block in blocks:
            sqrt_weights = np.sqrt(sample_weight[block, None])
            weighted_kernel = compute_kernel_block(block)
            weighted_kernel *= sqrt_weights
            matrix += weighted_kernel.T @ weighted_kernel
            right_side += weighted_kernel.T @ (targets[block] * sqrt_weights)
        return matrix, right_side

    all_blocks = split_into_blocks(len(targets), n_landmarks, max_elements=2**21)
    n_partitions = min(_N_PARTIAL_SUMS, len(all_blocks))
    partitions = [all_blocks[start::n_partitions] for start in range(n_partitions)]
    matrices, right_sides = zip(*map_threads(sum_blocks, partitions))
    normal_matrix = reduce(np.add, matrices)
    jitter = _RELATIVE_JITTER * np.trace(normal_matrix) / n_landmarks
    return normal_matrix + jitter * np.eye(n_landmarks), reduce(np.add, right_sides)
