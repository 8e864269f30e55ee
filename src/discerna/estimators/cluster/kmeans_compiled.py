"""The assignment step of k-means for large data."""

# mypy does not know the integer types that numba infers.
# mypy: disable-error-code="assignment, arg-type, call-overload"

import numpy as np

from discerna.numerics.compilation import compile_kernel

# Samples per matrix product.
_BATCH_SIZE = 128
# Samples whose margins are updated before the pending ones are processed, while they are still in cache.
_BLOCK_SIZE = 4096
# An upper bound on scaled squared distances that float32 still represents.
_MAX_SCALED_VALUE = 1e30
# Relative allowance for the rounding of a float64 distance.
_FLOAT64_ERROR = 1e-9


@compile_kernel(fastmath={"reassoc", "contract"}, inline="always")
def _compute_squared_distance(X: np.ndarray, sample: int, centers: np.ndarray, cluster: int) -> float:
    total = 0.0
    for j in range(X.shape[1]):
        total += (X[sample, j] - centers[cluster, j]) ** 2
    return total


@compile_kernel(fastmath={"reassoc", "contract"})
def compute_assigned_distances(X: np.ndarray, centers: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Compute the distance from each sample to the center of its cluster."""
    distances = np.empty(len(X))
    for sample in range(len(X)):
        distances[sample] = np.sqrt(_compute_squared_distance(X, sample, centers, labels[sample]))
    return distances


@compile_kernel(fastmath={"reassoc", "contract"})
def update_assignments(
    X: np.ndarray,
    centers: np.ndarray,
    origin: np.ndarray,
    scale: float,
    scaled_centers: np.ndarray,
    relative_error: float,
    margin_losses: np.ndarray,
    labels: np.ndarray,
    margins: np.ndarray,
    sums: np.ndarray,
    counts: np.ndarray,
) -> int:
    """Subtract `margin_losses` (n_clusters,) from `margins`, and reassign the samples with no margin left.

    A matrix product finds the nearest centers in the coordinates ``(x - origin) * scale``, in the precision
    of `scaled_centers`. Where its `relative_error` could change the result, float64 differences decide.
    `labels`, `margins`, `sums` and `counts` are updated in place. Return the number of changed labels.
    """
    n_clusters, n_features = centers.shape
    dtype = scaled_centers.dtype
    coefficients = -(scaled_centers + scaled_centers)  # A factor of -2 would promote float32 to float64.
    center_squared_norms = (scaled_centers * scaled_centers).sum(axis=1)
    pending = np.empty(_BLOCK_SIZE + _BATCH_SIZE, dtype=np.uint64)
    batch, products = np.zeros((_BATCH_SIZE, n_features), dtype), np.empty((n_clusters, _BATCH_SIZE), dtype)
    smallest, second_smallest = np.empty(_BATCH_SIZE, dtype), np.empty(_BATCH_SIZE, dtype)
    nearest = np.empty(_BATCH_SIZE, dtype=np.int32)
    squared_norms, batch_margins = np.zeros(_BATCH_SIZE), np.empty(_BATCH_SIZE)
    n_pending = n_changed = 0
    for start in range(0, len(X), _BLOCK_SIZE):
        stop = min(start + _BLOCK_SIZE, len(X))
        for sample in range(np.uint64(start), np.uint64(stop)):
            margins[sample] -= margin_losses[labels[sample]]
            pending[np.uint64(n_pending)] = sample
            n_pending += margins[sample] <= 0
        while n_pending >= _BATCH_SIZE or (n_pending and stop == len(X)):
            batch_size = min(n_pending, _BATCH_SIZE)
            n_pending -= batch_size
            sample_indices = pending[n_pending : n_pending + batch_size]
            _gather_batch(X, sample_indices, origin, scale, batch, squared_norms)
            np.dot(coefficients, batch.T, products)
            _find_two_nearest(products, center_squared_norms, smallest, second_smallest, nearest)
            _compute_margins(
                squared_norms, smallest, second_smallest, relative_error, 1 / scale, batch_margins
            )
            for i in range(batch_size):
                sample, new_label = sample_indices[i], np.int64(nearest[i])
                margins[sample] = batch_margins[i]
                if not (batch_margins[i] > 0 and squared_norms[i] < _MAX_SCALED_VALUE):
                    new_label, margins[sample] = _find_nearest_exactly(X, sample, centers)
                old_label = labels[sample]
                if new_label != old_label:
                    labels[sample] = new_label
                    n_changed += 1
                    _update_totals(X[sample], origin, 1, sums, counts, new_label)
                    if old_label >= 0:
                        _update_totals(X[sample], origin, -1, sums, counts, old_label)
    return n_changed


@compile_kernel(fastmath={"reassoc", "contract"})
def _gather_batch(
    X: np.ndarray,
    sample_indices: np.ndarray,
    origin: np.ndarray,
    scale: float,
    batch: np.ndarray,
    squared_norms: np.ndarray,
) -> None:
    """Write the centered and scaled samples to `batch`, and their squared norms to `squared_norms`."""
    for i in range(len(sample_indices)):
        sample, squared_norm = sample_indices[i], 0.0
        for j in range(len(origin)):
            value = (X[sample, j] - origin[j]) * scale
            batch[i, j] = value
            squared_norm += value * value
        squared_norms[i] = squared_norm


@compile_kernel()
def _find_two_nearest(
    products: np.ndarray,
    center_squared_norms: np.ndarray,
    smallest: np.ndarray,
    second_smallest: np.ndarray,
    nearest: np.ndarray,
) -> None:
    """Find the two smallest values of ``|c|^2 - 2 c'x`` for each sample, and the center of the smallest."""
    smallest[:], second_smallest[:], nearest[:] = _MAX_SCALED_VALUE, _MAX_SCALED_VALUE, 0
    for cluster in range(len(products)):
        squared_norm, label = center_squared_norms[cluster], np.int32(cluster)
        for i in range(len(smallest)):  # Conditional expressions compile to SIMD selects.
            value, first, second = products[cluster, i] + squared_norm, smallest[i], second_smallest[i]
            larger = first if value < first else value
            second_smallest[i] = larger if larger < second else second
            nearest[i] = label if value < first else nearest[i]
            smallest[i] = value if value < first else first


@compile_kernel(fastmath={"nsz", "nnan"})
def _compute_margins(
    squared_norms: np.ndarray,
    smallest: np.ndarray,
    second_smallest: np.ndarray,
    relative_error: float,
    inverse_scale: float,
    margins: np.ndarray,
) -> None:
    """Write lower bounds on the second distance minus the first to `margins`, allowing for rounding."""
    for i in range(len(margins)):
        first, second = smallest[i] + squared_norms[i], second_smallest[i] + squared_norms[i]
        error = relative_error * (squared_norms[i] + abs(second)) + 1 / _MAX_SCALED_VALUE
        margins[i] = (np.sqrt(max(second - error, 0.0)) - np.sqrt(max(first + error, 0.0))) * inverse_scale


@compile_kernel()
def _find_nearest_exactly(X: np.ndarray, sample: int, centers: np.ndarray) -> tuple[int, float]:
    """Return the nearest center (the first one in a tie) and the margin, from float64 differences."""
    nearest, smallest, second_smallest = 0, np.inf, np.inf
    for cluster in range(len(centers)):
        squared_distance = _compute_squared_distance(X, sample, centers, cluster)
        second_smallest = min(second_smallest, max(squared_distance, smallest))
        if squared_distance < smallest:
            nearest, smallest = cluster, squared_distance
    return nearest, np.sqrt(second_smallest) * (1 - _FLOAT64_ERROR) - np.sqrt(smallest)


@compile_kernel(inline="always")
def _update_totals(
    x: np.ndarray, origin: np.ndarray, sign: int, sums: np.ndarray, counts: np.ndarray, cluster: int
) -> None:
    counts[cluster] += sign
    for j in range(len(x)):
        sums[cluster, j] += sign * (x[j] - origin[j])
