"""Lloyd's algorithm: assign each sample to the nearest center, move each center to its mean, and repeat."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import override

import numpy as np

from discerna.core.events import report_progress
from discerna.estimators.cluster.centers import (
    compute_squared_distances,
    find_nearest_centers,
    sum_by_cluster,
)
from discerna.numerics.scatter import estimate_center
from discerna.numerics.threads import map_threads
lazy from discerna.estimators.cluster.kmeans_compiled import compute_assigned_distances, update_assignments

# Up to this value of n_samples * n_features * n_clusters, NumPy finishes before numba has loaded.
_MAX_NUMPY_OPERATIONS = 1e6
# This many samples converge in so few iterations that bounds save nothing, whatever n_features is.
_MAX_NUMPY_SAMPLES = 300
# A larger matrix is processed in a fixed number of blocks, so that sums do not depend on the CPU count.
_MAX_SERIAL_ELEMENTS = 2**19
_N_BLOCKS = 8
# With more features, the rounding error of float32 would leave too many assignments undecided.
_MAX_FLOAT32_FEATURES = 256


@dataclass(frozen=True)
class KMeansResult:
    """The result of one run. `labels` gives the nearest of `centers`, and `distances` the distance to it."""

    initial_centers: np.ndarray
    centers: np.ndarray
    labels: np.ndarray
    distances: np.ndarray
    n_iter: int
    converged: bool

    @property
    def inertia(self) -> float:
        """The sum of squared distances, which each iteration decreases."""
        return float(np.square(self.distances).sum())


def run_lloyd(X: np.ndarray, initial_centers: np.ndarray, max_iter: int) -> KMeansResult:
    """Iterate from `initial_centers` (n_clusters, n_features) until no label changes.

    The center of an empty cluster moves to the sample that is farthest from all other centers.
    """
    n_clusters = len(initial_centers)
    is_large = len(X) > _MAX_NUMPY_SAMPLES and X.size * n_clusters > _MAX_NUMPY_OPERATIONS
    assignment = (_BoundedAssignment if is_large else _Assignment)(X, n_clusters)
    centers, n_iter = initial_centers, 0
    has_changed = assignment.update_labels(centers)
    while has_changed and n_iter < max_iter:
        report_progress("k-means", n_iter, max_iter)
        sums, counts = assignment.compute_totals()
        centers = assignment.origin + sums / np.maximum(counts, 1)[:, None]
        has_empty_cluster = not counts.all()
        if has_empty_cluster:
            _relocate_empty_clusters(X, centers, counts == 0)
        has_changed = assignment.update_labels(centers) or has_empty_cluster
        n_iter += 1
    distances = assignment.compute_distances(centers)
    return KMeansResult(initial_centers, centers, assignment.labels, distances, n_iter, not has_changed)


def _relocate_empty_clusters(X: np.ndarray, centers: np.ndarray, empty_mask: np.ndarray) -> None:
    squared_distances = find_nearest_centers(X, centers[~empty_mask])[1] ** 2
    for cluster in np.flatnonzero(empty_mask):
        centers[cluster] = X[squared_distances.argmax()]
        squared_distances = np.minimum(squared_distances, compute_squared_distances(centers[[cluster]], X)[0])


class _Assignment:
    """The assignment of samples to clusters."""

    def __init__(self, X: np.ndarray, n_clusters: int) -> None:
        self.X = X
        self.n_clusters = n_clusters
        self.labels = np.full(len(X), -1)
        self.origin = estimate_center(X)[0]

    @cached_property
    def X_centered(self) -> np.ndarray:
        """The samples minus `origin`."""
        return self.X - self.origin

    def update_labels(self, centers: np.ndarray) -> bool:
        """Assign each sample to its nearest center, and return whether any label changed."""
        previous_labels = self.labels
        self.labels = compute_squared_distances(self.X, centers).argmin(axis=1)
        return not np.array_equal(previous_labels, self.labels)

    def compute_totals(self) -> tuple[np.ndarray, np.ndarray]:
        """Compute the sum of ``x - origin`` and the number of samples for each cluster."""
        sums = sum_by_cluster(self.X_centered, self.labels, self.n_clusters)
        return sums, np.bincount(self.labels, minlength=self.n_clusters)

    def compute_distances(self, centers: np.ndarray) -> np.ndarray:
        """Compute the distance from each sample to the center of its cluster."""
        return np.linalg.norm(self.X - centers[self.labels], axis=1)


class _BoundedAssignment(_Assignment):
    """An assignment that examines a sample only if the centers have moved enough to change its label.

    `margins` holds a lower bound on the distance to the second nearest center minus the distance to the
    nearest (Hamerly, 2010). The totals are updated incrementally, for each block of samples separately.
    """

    def __init__(self, X: np.ndarray, n_clusters: int) -> None:
        super().__init__(X, n_clusters)
        n_blocks = _N_BLOCKS if X.size > _MAX_SERIAL_ELEMENTS else 1
        edges = np.linspace(0, len(X), n_blocks + 1).astype(int)
        self.blocks = [slice(start, stop) for start, stop in pairwise(edges)]
        self.block_sums = np.zeros((n_blocks, n_clusters, X.shape[1]))
        self.block_counts = np.zeros((n_blocks, n_clusters), dtype=np.int64)
        self.margins = np.full(len(X), -np.inf)
        self.previous_centers: np.ndarray | None = None

    @override
    def update_labels(self, centers: np.ndarray) -> bool:
        centers = np.ascontiguousarray(centers)
        previous_centers = centers if self.previous_centers is None else self.previous_centers
        self.previous_centers = centers
        # A margin decreases by at most the shift of its center plus the largest shift of another center.
        shifts = np.linalg.norm(centers - previous_centers, axis=1)
        second_shift, max_shift = np.sort(np.append(shifts, 0))[-2:]
        margin_losses = shifts + np.where(shifts == max_shift, second_shift, max_shift)

        n_features = centers.shape[1]
        dtype = np.float32 if n_features <= _MAX_FLOAT32_FEATURES else np.float64
        relative_error = 4 * (n_features + 6) * float(np.finfo(dtype).eps)
        offsets = centers - self.origin
        scale = 1 / (np.abs(offsets).max() or 1.0)
        scaled_centers = (offsets * scale).astype(dtype)

        def update_block(block_index: int) -> int:
            block = self.blocks[block_index]
            return update_assignments(
                self.X[block],
                centers,
                self.origin,
                scale,
                scaled_centers,
                relative_error,
                margin_losses,
                self.labels[block],
                self.margins[block],
                self.block_sums[block_index],
                self.block_counts[block_index],
            )

        return any(map_threads(update_block, range(len(self.blocks))))

    @override
    def compute_totals(self) -> tuple[np.ndarray, np.ndarray]:
        return self.block_sums.sum(axis=0), self.block_counts.sum(axis=0)

    @override
    def compute_distances(self, centers: np.ndarray) -> np.ndarray:
        centers = np.ascontiguousarray(centers)

        def compute_block(block: slice) -> np.ndarray:
            return compute_assigned_distances(self.X[block], centers, self.labels[block])

        return np.concatenate(map_threads(compute_block, self.blocks))
