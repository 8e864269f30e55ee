"""Exact neighbor search and pairwise distances, one block of queries at a time.

Small problems run in NumPy. Large ones use a k-d tree if it prunes well, and otherwise float32 matrix
products that only screen the candidates. Every returned distance is computed in float64.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from discerna.core.events import report_progress
from discerna.estimators.neighbors.distances import (
    Distance,
    compute_minkowski_distances,
    recompute_inaccurate_distances,
)
from discerna.estimators.neighbors.neighbor_lists import (
    NeighborLists,
    SearchBackend,
    get_initial_capacity,
    select_nearest,
)
from discerna.numerics.scatter import estimate_center
from discerna.numerics.threads import map_threads, split_into_blocks
lazy from discerna.estimators.neighbors.kd_tree_compiled import KDTree
lazy from discerna.estimators.neighbors.screen_compiled import ScreenedSearch

MAX_TREE_FEATURES = 40
"""Above this number of features, a k-d tree is not expected to prune a Euclidean search."""

# Below this number of (query, point) pairs, NumPy finishes before numba has loaded.
_MIN_COMPILED_PAIRS = 3e7
# Fewer queries than this do not repay the construction of a backend.
_MIN_COMPILED_QUERIES = 32
# A search of fewer pairs is too short to need progress events.
_MIN_PROGRESS_PAIRS = 1e9
_MAX_PROGRESS_EVENTS = 400
# 80 MB of float64.
_MAX_CACHED_DISTANCES = 1e7
# Bounds the memory of the neighbor lists of one block of queries.
_MAX_LIST_ELEMENTS = 2**18
# Up to this number of features, coordinate differences are as fast as a matrix product.
_MAX_DIFFERENCE_FEATURES = 8
# Up to this number of queries, a matrix product does not repay centering the points.
_MAX_DIFFERENCE_QUERIES = 4
# Up to this number of features, the tree is used without estimating its scanned fraction.
_MAX_ALWAYS_TREE_FEATURES = 4
# A matrix product screens about eight points in the time in which the tree scans one.
_MAX_SCANNED_FRACTION = 1 / 8

type DistanceCallback = Callable[[np.ndarray, np.ndarray], None]
type NeighborCallback = Callable[[np.ndarray, NeighborLists], None]


@dataclass(frozen=True)
class _CenteredPoints:
    """Points prepared for Euclidean distances from inner products."""

    center: np.ndarray
    points: np.ndarray
    squared_norms: np.ndarray


class NeighborIndex:
    """An index of samples for exact neighbor queries.

    The argument `queries` of each method is either new samples (n_queries, n_features), or indices
    (n_queries,) of indexed samples. An indexed sample never finds a sample of its own fold.

    Results are passed to ``callback(query_indices, block)``, possibly from several threads at once, where
    `query_indices` are positions in `queries`.

    Parameters
    ----------
    X : ndarray of shape (n_samples, n_features)
        Samples to index.
    distance : Distance, default=None
        The metric. None means Euclidean.
    fold_indices : ndarray of shape (n_samples,), default=None
        Fold of each sample. None puts each sample in a fold of its own.
    """

    def __init__(
        self, X: np.ndarray, distance: Distance | None = None, fold_indices: np.ndarray | None = None
    ) -> None:
        self.distance = distance or Distance()
        self.points = self.distance.embed(X)
        self.fold_indices = np.arange(len(X)) if fold_indices is None else fold_indices
        self._centered: _CenteredPoints | None = None
        self._backend: SearchBackend | None = None
        self._cached_queries: np.ndarray | None = None
        self._cached_blocks: dict[int, np.ndarray] = {}

    def visit_distances(self, queries: np.ndarray, callback: DistanceCallback) -> None:
        """Pass blocks (block_size, n_samples) of distances to `callback`, infinite within a query's fold."""

        def convert_block(query_indices: np.ndarray, distances: np.ndarray) -> None:
            callback(query_indices, self.distance.convert_from_embedded(distances))

        self._visit_embedded_distances(queries, convert_block)

    def visit_nearest(
        self, queries: np.ndarray, k: int, callback: NeighborCallback, n_searches: float = 1
    ) -> None:
        """Pass the `k` nearest samples of each query, and their ties, to `callback`.

        `n_searches` is the number of similar searches that the caller will make. They share the cost of
        loading numba.
        """
        k = min(k, len(self.points))

        def convert_block(query_indices: np.ndarray, neighbors: NeighborLists) -> None:
            distances = self.distance.convert_from_embedded(neighbors.distances)
            callback(query_indices, NeighborLists(neighbors.indices, distances))

        def select_block(query_indices: np.ndarray, distances: np.ndarray) -> None:
            convert_block(query_indices, select_nearest(distances, k, self.distance.zero_tolerance))

        if self.should_compile(len(queries), n_searches):
            self._visit_nearest_compiled(queries, k, convert_block)
        else:
            self._visit_embedded_distances(queries, select_block)

    def find_nearest(self, queries: np.ndarray, k: int) -> NeighborLists:
        """Return exactly `k` neighbors of each query, dropping further ties with the k-th."""
        result = NeighborLists(np.zeros((len(queries), k), dtype=int), np.full((len(queries), k), np.inf))

        def store_block(query_indices: np.ndarray, neighbors: NeighborLists) -> None:
            length = min(k, neighbors.indices.shape[1])
            result.indices[query_indices, :length] = neighbors.indices[:, :length]
            result.distances[query_indices, :length] = neighbors.distances[:, :length]

        self.visit_nearest(queries, k, store_block)
        return result

    def cache_distances(self, queries: np.ndarray) -> None:
        """Reuse the distances in later calls that pass this same array object, if they are small enough."""
        if len(queries) * len(self.points) <= _MAX_CACHED_DISTANCES:
            self._cached_queries, self._cached_blocks = queries, {}

    def should_compile(self, n_queries: int, n_searches: float = 1) -> bool:
        """Return whether `n_searches` searches of `n_queries` each justify loading the compiled kernels."""
        n_pairs = n_queries * n_searches * len(self.points)
        return n_queries >= _MIN_COMPILED_QUERIES and n_pairs >= _MIN_COMPILED_PAIRS

    def _embed_queries(self, queries: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the embedded queries and their folds. New samples are in fold -1, which excludes nothing."""
        if queries.ndim == 2:
            return self.distance.embed(queries), np.full(len(queries), -1)
        return self.points[queries], self.fold_indices[queries].astype(np.int64)

    def _visit_nearest_compiled(self, queries: np.ndarray, k: int, callback: NeighborCallback) -> None:
        embedded, query_folds = self._embed_queries(queries)
        if self._backend is None:
            self._backend = self._build_backend(k)
        backend = self._backend

        def search_block(query_indices: np.ndarray, capacity: int = get_initial_capacity(k)) -> None:
            neighbors, lengths = backend.search(
                embedded[query_indices], query_folds[query_indices], k, capacity
            )
            complete = slice(None) if lengths.min() >= 0 else lengths >= 0  # A slice avoids a copy.
            if lengths.max() >= 0:
                callback(query_indices[complete], neighbors[complete, : max(1, lengths.max())])
            retry_indices = query_indices[lengths < 0]
            for block in split_into_blocks(len(retry_indices), 4 * capacity, _MAX_LIST_ELEMENTS):
                search_block(retry_indices[block], 4 * capacity)

        order = backend.compute_query_order(embedded)
        # At least eight blocks, so that the threads have equal loads.
        block_size = max(1, min(backend.max_block_size, _MAX_LIST_ELEMENTS // k, math.ceil(len(order) / 8)))
        self._map_blocks(search_block, order, block_size)

    def _visit_embedded_distances(self, queries: np.ndarray, callback: DistanceCallback) -> None:
        embedded, query_folds = self._embed_queries(queries)
        n_samples, n_features = self.points.shape
        block_size = max(1, 2**16 // n_samples)  # A block of this size stays in the CPU cache.
        centered = None
        is_large = n_features > _MAX_DIFFERENCE_FEATURES and len(embedded) > _MAX_DIFFERENCE_QUERIES
        if self.distance.order == 2 and is_large:
            centered = self._get_centered_points()
            # A matrix product is efficient only with enough queries at a time.
            block_size = max(block_size, min(n_features, 128, 2**22 // n_samples))
        cached_blocks = self._cached_blocks if queries is self._cached_queries else None

        def compute_block(query_indices: np.ndarray) -> np.ndarray:
            block_queries = embedded[query_indices]
            if centered is None:
                distances = compute_minkowski_distances(block_queries, self.points, self.distance.order)
            else:
                distances = self._compute_distances_from_products(block_queries, centered)
            if queries.ndim == 1:
                distances[query_folds[query_indices, None] == self.fold_indices] = np.inf
            return distances

        def visit_block(query_indices: np.ndarray) -> None:
            if cached_blocks is None:
                callback(query_indices, compute_block(query_indices))
                return
            start = int(query_indices[0])
            if start not in cached_blocks:
                cached_blocks[start] = compute_block(query_indices)
            callback(query_indices, cached_blocks[start])

        self._map_blocks(visit_block, np.arange(len(embedded)), block_size)

    def _get_centered_points(self) -> _CenteredPoints:
        if self._centered is None:
            center = estimate_center(self.points)
            points = self.points - center
            self._centered = _CenteredPoints(center, points, np.einsum("ij,ij->i", points, points))
        return self._centered

    def _compute_distances_from_products(self, queries: np.ndarray, centered: _CenteredPoints) -> np.ndarray:
        """Compute Euclidean distances from ``|q - z|^2 = |q|^2 + |z|^2 - 2 q'z``."""
        centered_queries = queries - centered.center
        query_squared_norms = np.einsum("ij,ij->i", centered_queries, centered_queries)
        squared_distances = (-2 * centered_queries) @ centered.points.T
        squared_distances += centered.squared_norms
        squared_distances += query_squared_norms[:, None]
        recompute_inaccurate_distances(squared_distances, query_squared_norms, queries, self.points)
        return np.sqrt(squared_distances, out=squared_distances)

    def _build_backend(self, k: int) -> SearchBackend:
        n_features = self.points.shape[1]
        order, zero_tolerance = self.distance.order, self.distance.zero_tolerance
        if order != 2:  # Screening applies to the Euclidean distance only.
            return KDTree(self.points, self.fold_indices, order, zero_tolerance)
        if n_features <= MAX_TREE_FEATURES:
            tree = KDTree(self.points, self.fold_indices, order, zero_tolerance)
            if (
                n_features <= _MAX_ALWAYS_TREE_FEATURES
                or tree.estimate_scanned_fraction(k) < _MAX_SCANNED_FRACTION
            ):
                return tree
        return ScreenedSearch(self.points, self.fold_indices, zero_tolerance)

    def _map_blocks(
        self, function: Callable[[np.ndarray], None], query_indices: np.ndarray, block_size: int
    ) -> None:
        """Call `function` on each block of `query_indices`. A thread takes at least four at a time."""
        reports_progress = len(query_indices) * len(self.points) >= _MIN_PROGRESS_PAIRS
        blocks = split_into_blocks(len(query_indices), 1, block_size)
        tasks = split_into_blocks(len(blocks), 1, max(4, len(blocks) // _MAX_PROGRESS_EVENTS))
        completed_counter = itertools.count(1)

        def run_task(task: slice) -> None:
            for block in blocks[task]:
                function(query_indices[block])
            if reports_progress:
                report_progress("Finding neighbours", next(completed_counter), len(tasks))

        map_threads(run_task, tasks)
