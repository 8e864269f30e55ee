"""Distances to cluster centers, the choice of initial centers, and cluster labels."""

import numpy as np
lazy from scipy.sparse import csc_array
lazy from scipy.spatial.distance import cdist

from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_count
from discerna.numerics.threads import map_threads, split_into_blocks

INERTIA_TOLERANCE = 1e-6
"""Relative difference below which two sums of squares are equal, so that rounding never picks a winner."""

# Below this number of multiplications, coordinate differences are faster than a matrix product.
_MIN_PRODUCT_OPERATIONS = 2**15
# A squared distance from inner products is inaccurate if it is a smaller fraction of the squared norm.
_MIN_ACCURATE_RATIO = 1e-6
# Below this number of multiplications, a dense indicator matrix is faster than a sparse one.
_MIN_SPARSE_OPERATIONS = 2**18


def compute_squared_distances(X: np.ndarray, Y: np.ndarray) -> np.ndarray:
    """Compute the (len(X), len(Y)) squared distances from differences, exact under any offset."""
    return cdist(X, Y, "sqeuclidean")


def compute_center_distances(centers: np.ndarray, X: np.ndarray, squared_norms: np.ndarray) -> np.ndarray:
    """Compute the squared distances (n_clusters, n_samples) as ``|c|^2 + |x|^2 - 2 c'x``.

    `squared_norms` are those of the rows of `X`. Samples for which this formula loses digits are
    recomputed from differences. They are few if `X` is centered.
    """
    if centers.size * len(X) < _MIN_PRODUCT_OPERATIONS:
        return compute_squared_distances(centers, X)
    squared_distances = (-2 * centers) @ X.T
    squared_distances += squared_norms
    squared_distances += np.square(centers).sum(axis=1)[:, None]
    inaccurate = np.flatnonzero(squared_distances.min(axis=0) <= _MIN_ACCURATE_RATIO * squared_norms)
    squared_distances[:, inaccurate] = compute_squared_distances(centers, X[inaccurate])
    return squared_distances


def find_nearest_centers(X: np.ndarray, centers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the index of the nearest center of each sample (the first one in a tie), and its distance."""
    labels = np.empty(len(X), dtype=np.intp)
    distances = np.empty(len(X))

    def assign_block(block: slice) -> None:
        squared_distances = compute_squared_distances(X[block], centers)
        labels[block] = squared_distances.argmin(axis=1)
        distances[block] = np.sqrt(squared_distances[np.arange(len(squared_distances)), labels[block]])

    map_threads(assign_block, split_into_blocks(len(X), centers.size, max_elements=2**22))
    return labels, distances


def sum_by_cluster(X: np.ndarray, labels: np.ndarray, n_clusters: int) -> np.ndarray:
    """Sum the samples of each cluster. The result has shape (n_clusters, n_features)."""
    if n_clusters * X.size < _MIN_SPARSE_OPERATIONS:
        return (labels == np.arange(n_clusters)[:, None]) @ X
    n_samples = len(X)
    return (
        csc_array((np.ones(n_samples), labels, np.arange(n_samples + 1)), shape=(n_clusters, n_samples)) @ X
    )


def find_distinct_rows(X: np.ndarray, max_count: int) -> np.ndarray:
    """Return the indices of the first `max_count` distinct rows of `X`, or of all if there are fewer."""
    first_indices: dict[bytes, int] = {}
    for index, row in enumerate(X):
        first_indices.setdefault((row + 0.0).tobytes(), index)  # Adding 0.0 converts -0.0 to 0.0.
        if len(first_indices) == max_count:
            break
    return np.array(list(first_indices.values()))


def check_cluster_count(X: np.ndarray, n_clusters: int) -> None:
    """Raise `DiscernaError` if `X` has fewer than `n_clusters` distinct rows."""
    n_distinct = len(find_distinct_rows(X, n_clusters))
    if n_distinct >= n_clusters:
        return
    if len(X) == 1:
        cause = "there is 1 sample"
    else:
        cause = f"the samples contain only {format_count(n_distinct, 'distinct point')}"
    raise DiscernaError(f"Cannot make {n_clusters} clusters: {cause}. Request at most {n_distinct}.")


def initialize_kmeans_plusplus(X: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Select `n_clusters` rows of `X` by greedy k-means++ (Arthur and Vassilvitskii, 2007).

    Each step draws candidates with probability proportional to their squared distance from the nearest
    center, and keeps the candidate that minimizes the sum of those distances.
    """
    n_candidates = 2 + int(np.log(n_clusters))
    squared_norms = np.einsum("ij,ij->i", X, X)
    center_indices = [int(rng.integers(len(X)))]
    squared_distances = compute_center_distances(X[center_indices], X, squared_norms)[0]
    for _ in range(n_clusters - 1):
        cumulative = np.cumsum(squared_distances)
        candidates = np.searchsorted(cumulative, rng.random(n_candidates) * cumulative[-1], side="right")
        candidates = np.minimum(candidates, len(X) - 1)
        updated = np.minimum(compute_center_distances(X[candidates], X, squared_norms), squared_distances)
        inertias = updated.sum(axis=1)
        best = (inertias <= inertias.min() * (1 + INERTIA_TOLERANCE)).argmax()
        center_indices.append(int(candidates[best]))
        squared_distances = updated[best]
    return X[center_indices]


def subsample_for_initialization(X: np.ndarray, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
    """Return the samples on which initializations are compared: `X` itself, or a subsample of large data.

    The subsample has about a million values, at least 100 samples per cluster, and `n_clusters` distinct
    rows.
    """
    subsample_size = max(100 * n_clusters, int(np.clip(1e6 / X.shape[1], 3000, 20_000)))
    if len(X) <= 1.5 * subsample_size:  # The saving would not pay for the final run on all samples.
        return X
    sample_indices = rng.choice(len(X), subsample_size, replace=False)
    return X[np.union1d(sample_indices, find_distinct_rows(X, n_clusters))]


def relabel_by_first_occurrence(labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Renumber the clusters from 0 in the order of their first samples. The label -1 is preserved.

    Return the new labels, and the old label of each new cluster.
    """
    first_indices = np.full(labels.max() + 2, len(labels))  # The last entry is that of the label -1.
    np.minimum.at(first_indices, labels, np.arange(len(labels)))
    old_labels = np.argsort(first_indices[:-1], kind="stable")
    return np.append(np.argsort(old_labels), -1)[labels], old_labels
