"""The merge tree of agglomerative clustering, and the clusters of a cut through it.

A tree is a SciPy linkage matrix of shape (n_samples - 1, 4). Row i holds the two nodes that merge i joins,
its height and its number of samples. The samples are the nodes below n_samples, and merge i creates node
n_samples + i.
"""

import numpy as np
lazy import psutil
lazy from scipy.cluster import hierarchy
lazy from scipy.spatial.distance import pdist

from discerna.core.errors import DiscernaError
from discerna.core.events import report_progress
from discerna.estimators.cluster.centers import compute_center_distances, relabel_by_first_occurrence
from discerna.numerics.scatter import estimate_center
from discerna.numerics.threads import split_into_blocks
lazy from discerna.estimators.cluster.linkage_compiled import (
    build_centroid_tree,
    build_single_tree,
    build_ward_tree,
)

LINKAGES = ("ward", "average", "complete", "single", "centroid")
MAX_OPERATION_COUNT = 4e11
"""The limit on ``n_samples^2 * n_features`` without a distance matrix: about five minutes."""

_LINEAR_MEMORY_LINKAGES = ("ward", "single", "centroid")
# Up to this number of samples, SciPy finishes before numba has loaded, and needs at most 200 MB.
_MAX_SMALL_SAMPLES = 5000
# With more features, one matrix product is faster than computing each distance several times.
_MAX_NARROW_FEATURES = 48
# With fewer features, the overhead for each pair of samples dominates the time.
_MIN_COST_FEATURES = 4
_MAX_MEMORY_FRACTION = 0.8


def check_linkage_size(n_samples: int, n_features: int, linkage: str) -> None:
    """Raise `DiscernaError` if the linkage would exceed the available memory or `MAX_OPERATION_COUNT`."""
    if _should_store_distances(n_samples, n_features, linkage):
        return
    max_samples = int((MAX_OPERATION_COUNT / max(n_features, _MIN_COST_FEATURES)) ** 0.5)
    if linkage not in _LINEAR_MEMORY_LINKAGES:
        alternatives = "k-means"
        if n_samples <= max_samples:
            alternatives = "Ward or single linkage, which store no distances, or k-means"
        required_gigabytes = _estimate_matrix_bytes(n_samples) / 2**30
        available_gigabytes = psutil.virtual_memory().available / 2**30
        raise DiscernaError(
            f"{linkage.capitalize()} linkage of {n_samples:,} samples needs {required_gigabytes:,.1f} GB for "
            f"their distances, and {available_gigabytes:.1f} GB are free. Use {alternatives}."
        )
    if n_samples > max_samples:
        raise DiscernaError(
            f"{linkage.capitalize()} linkage compares every pair of samples. With {n_features:,} variables "
            f"it supports at most {max_samples:,} samples, got {n_samples:,}. Use k-means."
        )


def build_tree(X: np.ndarray, linkage: str) -> np.ndarray:
    """Build the merge tree of `X` (n_samples, n_features) under the Euclidean distance."""
    n_samples, n_features = X.shape
    if n_samples < 2:
        return np.zeros((0, 4))
    check_linkage_size(n_samples, n_features, linkage)
    X_centered = X - estimate_center(X)
    if linkage not in _LINEAR_MEMORY_LINKAGES or _should_store_distances(n_samples, n_features, linkage):
        distances = _compute_condensed_distances(X_centered)
        report_progress("Merging")
        return hierarchy.linkage(distances, linkage)
    builders = {"ward": build_ward_tree, "single": build_single_tree, "centroid": build_centroid_tree}
    return builders[linkage](X_centered)


def cut_tree(tree: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the cluster of each sample without the last ``n_clusters - 1`` merges, by first occurrence."""
    _, labels = np.unique(find_subtree_roots(tree, n_clusters), return_inverse=True)
    return relabel_by_first_occurrence(labels)[0]


def find_subtree_roots(tree: np.ndarray, n_clusters: int) -> np.ndarray:
    """Return the node that contains each sample when `n_clusters` nodes remain."""
    n_samples = len(tree) + 1
    n_merges = n_samples - n_clusters
    ancestors = np.arange(2 * n_samples - 1)
    ancestors[tree[:n_merges, :2].astype(int)] = n_samples + np.arange(n_merges)[:, None]
    while True:  # Pointer jumping: each iteration doubles the distance to the recorded ancestor.
        next_ancestors = ancestors[ancestors]
        if np.array_equal(next_ancestors, ancestors):
            return ancestors[:n_samples]
        ancestors = next_ancestors


def _estimate_matrix_bytes(n_samples: int) -> int:
    """Estimate the memory of the condensed float64 distance matrix, and of SciPy's working copy."""
    return 8 * n_samples**2


def _should_store_distances(n_samples: int, n_features: int, linkage: str) -> bool:
    """Return whether the distance matrix fits in memory, and is required or faster."""
    is_preferred = (
        linkage not in _LINEAR_MEMORY_LINKAGES
        or n_samples <= _MAX_SMALL_SAMPLES
        or n_features > _MAX_NARROW_FEATURES
    )
    max_bytes = _MAX_MEMORY_FRACTION * psutil.virtual_memory().available
    return is_preferred and _estimate_matrix_bytes(n_samples) < max_bytes


def _compute_condensed_distances(X: np.ndarray) -> np.ndarray:
    """Compute the equivalent of ``pdist(X)`` for centered `X`."""
    n_samples, n_features = X.shape
    if n_features <= _MAX_NARROW_FEATURES:
        return pdist(X)
    squared_norms = np.einsum("ij,ij->i", X, X)
    condensed = np.empty(n_samples * (n_samples - 1) // 2)
    n_filled = 0
    for block in split_into_blocks(n_samples, 1, 256):
        report_progress("Distances", n_filled, len(condensed))
        squared_distances = compute_center_distances(X[block], X[block.start :], squared_norms[block.start :])
        for row_index, row in enumerate(squared_distances):
            upper_triangle = row[row_index + 1 :]
            condensed[n_filled : n_filled + len(upper_triangle)] = upper_triangle
            n_filled += len(upper_triangle)
    return np.sqrt(condensed, out=condensed)
