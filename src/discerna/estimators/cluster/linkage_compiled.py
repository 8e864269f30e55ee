"""Ward, single and centroid linkage in memory that is linear in the number of samples.

The active clusters occupy the first `n_active` columns of `centers` (n_features, n_samples), so that the
distances from one cluster to all others are a few passes over contiguous memory. `sample_indices` holds
one sample of each active cluster. A row of `merges` holds a sample of each merged cluster, and the height.
"""

import numpy as np

from discerna.core.events import report_progress
from discerna.estimators.cluster.union_find_compiled import find_root
from discerna.numerics.compilation import compile_kernel
from discerna.numerics.threads import split_into_blocks

# Clusters per block of distances, few enough for the block to stay in the L1 cache.
_BLOCK_SIZE = 512
# A kernel returns after this many steps, so that the caller can report progress or be canceled.
_STEPS_PER_CALL = 2000
# Larger than any merge cost, and still finite after multiplication by a cluster size.
_MAX_COST = 1e290
# Only a cluster that is nearer by this fraction extends the chain, so that rounding cannot make a cycle.
_CHAIN_TOLERANCE = 1e-13


def build_ward_tree(X: np.ndarray) -> np.ndarray:
    """Build the tree of Ward linkage with the nearest-neighbor chain (Murtagh, 1983)."""
    n_samples = len(X)
    centers, sizes, sample_indices = X.T.copy(), np.ones(n_samples), np.arange(n_samples)
    merges = np.empty((n_samples - 1, 3))
    chain, chain_length = np.zeros(n_samples + 1, dtype=np.int64), 0
    for steps in split_into_blocks(len(merges), 1, _STEPS_PER_CALL):
        report_progress("Merging", steps.start, n_samples)
        chain_length = _run_ward_merges(
            centers, sizes, sample_indices, chain, chain_length, merges, steps.start, steps.stop
        )
    return _convert_to_linkage_matrix(merges[np.argsort(merges[:, 2], kind="stable")])


def build_single_tree(X: np.ndarray) -> np.ndarray:
    """Build the tree of single linkage from the sorted edges of the minimum spanning tree."""
    n_samples = len(X)
    points, sample_indices = X.T.copy(), np.arange(n_samples)
    min_squared_distances = np.full(n_samples, np.inf)
    nearest_samples = np.zeros(n_samples, dtype=np.int64)
    merges = np.empty((n_samples - 1, 3))
    for steps in split_into_blocks(len(merges), 1, _STEPS_PER_CALL):
        report_progress("Merging", steps.start, n_samples)
        _add_spanning_edges(
            points, sample_indices, min_squared_distances, nearest_samples, merges, steps.start, steps.stop
        )
    return _convert_to_linkage_matrix(merges[np.argsort(merges[:, 2], kind="stable")])


def build_centroid_tree(X: np.ndarray) -> np.ndarray:
    """Build the tree of centroid linkage. The merges stay in order, because their heights can decrease."""
    n_samples = len(X)
    centers, sizes, sample_indices = X.T.copy(), np.ones(n_samples), np.arange(n_samples)
    lower_bounds = np.full(n_samples, -1.0)
    merges, n_merges = np.empty((n_samples - 1, 3)), 0
    while n_merges < len(merges):
        report_progress("Merging", n_merges, n_samples)
        n_merges = _run_centroid_merges(centers, sizes, sample_indices, lower_bounds, merges, n_merges)
    return _convert_to_linkage_matrix(merges)


@compile_kernel(fastmath=True)
def _compute_squared_distances(centers: np.ndarray, cluster: int, start: int, out: np.ndarray) -> None:
    """Write the squared distances from `cluster` to the ``len(out)`` clusters from `start` on to `out`."""
    stop = start + len(out)
    n_features = len(centers)
    n_unrolled = n_features - n_features % 4
    out[:] = 0
    for j in range(0, n_unrolled, 4):  # Four features per pass save loads and stores of `out`.
        x0, x1 = centers[j, start:stop], centers[j + 1, start:stop]
        x2, x3 = centers[j + 2, start:stop], centers[j + 3, start:stop]
        c0, c1 = centers[j, cluster], centers[j + 1, cluster]
        c2, c3 = centers[j + 2, cluster], centers[j + 3, cluster]
        for i in range(len(out)):
            out[i] += (x0[i] - c0) ** 2 + (x1[i] - c1) ** 2 + (x2[i] - c2) ** 2 + (x3[i] - c3) ** 2
    for j in range(n_unrolled, n_features):
        x0, c0 = centers[j, start:stop], centers[j, cluster]
        for i in range(len(out)):
            out[i] += (x0[i] - c0) ** 2


@compile_kernel()
def _merge_clusters(
    centers: np.ndarray, sizes: np.ndarray, sample_indices: np.ndarray, kept: int, removed: int, last: int
) -> None:
    """Merge cluster `removed` into `kept`, and move the `last` active cluster to the vacated column."""
    sizes[kept] += sizes[removed]
    for j in range(len(centers)):
        centers[j, kept] += (centers[j, removed] - centers[j, kept]) * sizes[removed] / sizes[kept]
        centers[j, removed] = centers[j, last]
    sizes[removed], sample_indices[removed] = sizes[last], sample_indices[last]


@compile_kernel()
def _find_ward_neighbor(
    centers: np.ndarray, sizes: np.ndarray, n_active: int, cluster: int, max_cost: float, buffer: np.ndarray
) -> int:
    """Return the cluster V of least cost ``|U||V| / (|U| + |V|) d^2``, or -1 if none is below `max_cost`."""
    nearest, size = -1, sizes[cluster]
    for start in range(0, n_active, _BLOCK_SIZE):
        squared_distances = buffer[: min(_BLOCK_SIZE, n_active - start)]
        other_sizes = sizes[start : start + len(squared_distances)]
        _compute_squared_distances(centers, cluster, start, squared_distances)
        # This count has no branch or division, so it is vectorized. It rules out most blocks.
        n_cheaper = 0
        for i in range(len(squared_distances)):
            n_cheaper += squared_distances[i] * (size * other_sizes[i]) < max_cost * (size + other_sizes[i])
        if n_cheaper == 0:
            continue
        for i in range(len(squared_distances)):
            numerator, denominator = squared_distances[i] * (size * other_sizes[i]), size + other_sizes[i]
            if numerator < max_cost * denominator and start + i != cluster:
                nearest, max_cost = start + i, numerator / denominator
    return nearest


@compile_kernel()
def _run_ward_merges(
    centers: np.ndarray,
    sizes: np.ndarray,
    sample_indices: np.ndarray,
    chain: np.ndarray,
    chain_length: int,
    merges: np.ndarray,
    start: int,
    stop: int,
) -> int:
    """Fill ``merges[start:stop]``, and return the length of the chain from which to continue."""
    buffer = np.empty(_BLOCK_SIZE)
    n_merges = start
    while n_merges < stop:
        n_active = len(sizes) - n_merges
        last = n_active - 1
        if chain_length == 0:
            chain[0], chain_length = last, 1
        cluster, previous, cost = chain[chain_length - 1], -1, _MAX_COST
        if chain_length > 1:
            previous, cost = chain[chain_length - 2], 0.0
            for j in range(len(centers)):
                cost += (centers[j, cluster] - centers[j, previous]) ** 2
            cost *= sizes[cluster] * sizes[previous] / (sizes[cluster] + sizes[previous])

        nearest = _find_ward_neighbor(
            centers, sizes, n_active, cluster, cost * (1 - _CHAIN_TOLERANCE), buffer
        )
        if nearest >= 0:
            chain[chain_length] = nearest
            chain_length += 1
            for i in range(chain_length - 2):  # If rounding led back into the chain, continue from there.
                if chain[i] == nearest:
                    chain[i + 1], chain_length = cluster, i + 2
                    break
            continue

        merges[n_merges, 0], merges[n_merges, 1] = sample_indices[cluster], sample_indices[previous]
        merges[n_merges, 2] = np.sqrt(2 * cost)
        n_merges += 1
        chain_length -= 2
        removed = max(cluster, previous)
        _merge_clusters(centers, sizes, sample_indices, min(cluster, previous), removed, last)
        for i in range(chain_length):
            if chain[i] == last:
                chain[i] = removed
    return chain_length


@compile_kernel()
def _add_spanning_edges(
    points: np.ndarray,
    sample_indices: np.ndarray,
    min_squared_distances: np.ndarray,
    nearest_samples: np.ndarray,
    merges: np.ndarray,
    start: int,
    stop: int,
) -> None:
    """Fill ``merges[start:stop]`` with the edges that Prim's algorithm adds.

    The active points are those outside the spanning tree, and the column after them holds the point that
    was added last. `min_squared_distances` and `nearest_samples` describe their shortest edges to the tree.
    """
    buffer = np.empty(_BLOCK_SIZE)
    for n_merges in range(start, stop):
        n_active = len(merges) - n_merges
        added_sample = sample_indices[n_active]
        nearest, shortest = 0, np.inf
        for block_start in range(0, n_active, _BLOCK_SIZE):
            squared_distances = buffer[: min(_BLOCK_SIZE, n_active - block_start)]
            _compute_squared_distances(points, n_active, block_start, squared_distances)
            for i in range(len(squared_distances)):
                point = np.uint64(block_start + i)
                if squared_distances[i] < min_squared_distances[point]:
                    min_squared_distances[point], nearest_samples[point] = squared_distances[i], added_sample
                if min_squared_distances[point] < shortest:
                    nearest, shortest = block_start + i, min_squared_distances[point]
        merges[n_merges, 0], merges[n_merges, 1] = sample_indices[nearest], nearest_samples[nearest]
        merges[n_merges, 2] = np.sqrt(shortest)

        last = n_active - 1
        for j in range(len(points)):
            points[j, nearest], points[j, last] = points[j, last], points[j, nearest]
        sample_indices[nearest], sample_indices[last] = sample_indices[last], sample_indices[nearest]
        min_squared_distances[nearest] = min_squared_distances[last]
        nearest_samples[nearest] = nearest_samples[last]


@compile_kernel()
def _find_nearest_center(
    centers: np.ndarray, n_active: int, cluster: int, buffer: np.ndarray
) -> tuple[int, float]:
    """Return the active cluster whose center is nearest to that of `cluster`, and the squared distance."""
    nearest, min_squared_distance = -1, np.inf
    for start in range(0, n_active, _BLOCK_SIZE):
        squared_distances = buffer[: min(_BLOCK_SIZE, n_active - start)]
        _compute_squared_distances(centers, cluster, start, squared_distances)
        for i in range(len(squared_distances)):
            if squared_distances[i] < min_squared_distance and start + i != cluster:
                nearest, min_squared_distance = start + i, squared_distances[i]
    return nearest, min_squared_distance


@compile_kernel()
def _run_centroid_merges(
    centers: np.ndarray,
    sizes: np.ndarray,
    sample_indices: np.ndarray,
    lower_bounds: np.ndarray,
    merges: np.ndarray,
    n_merges: int,
) -> int:
    """Make `_STEPS_PER_CALL` neighbor searches, and return the new number of merges.

    `lower_bounds` holds the squared distance from each cluster to its nearest neighbor at its last search,
    or -1 before its first. The squared distance of any pair is at least the smaller of its two bounds, so a
    cluster whose nearest neighbor is within the smallest bound belongs to the closest pair.
    """
    buffer = np.empty(_BLOCK_SIZE)
    for _ in range(_STEPS_PER_CALL):
        n_active = len(sizes) - n_merges
        if n_active == 1:
            break
        cluster = lower_bounds[:n_active].argmin()
        nearest, squared_distance = _find_nearest_center(centers, n_active, cluster, buffer)
        if squared_distance > lower_bounds[cluster]:
            lower_bounds[cluster] = squared_distance
            continue
        merges[n_merges, 0], merges[n_merges, 1] = sample_indices[cluster], sample_indices[nearest]
        merges[n_merges, 2] = np.sqrt(squared_distance)
        n_merges += 1
        kept, removed, last = min(cluster, nearest), max(cluster, nearest), n_active - 1
        _merge_clusters(centers, sizes, sample_indices, kept, removed, last)
        lower_bounds[removed] = lower_bounds[last]
        lower_bounds[kept] = -1.0
    return n_merges


@compile_kernel()
def _convert_to_linkage_matrix(merges: np.ndarray) -> np.ndarray:
    """Convert ordered `merges` to a linkage matrix, replacing each sample by the node that contains it."""
    n_samples = len(merges) + 1
    parents, sizes = np.arange(2 * n_samples - 1), np.ones(2 * n_samples - 1)
    tree = np.empty((n_samples - 1, 4))
    for i in range(n_samples - 1):
        left, right = find_root(parents, int(merges[i, 0])), find_root(parents, int(merges[i, 1]))
        node = n_samples + i
        parents[left] = parents[right] = node
        sizes[node] = sizes[left] + sizes[right]
        tree[i, 0], tree[i, 1] = min(left, right), max(left, right)
        tree[i, 2], tree[i, 3] = merges[i, 2], sizes[node]
    return tree
