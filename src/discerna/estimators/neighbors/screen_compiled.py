"""Exact Euclidean neighbors in many dimensions: screened in float32, then computed in float64.

For centered points, ``d^2 = |q|^2 + |z|^2 - 2 q'z``. Rounding the points to float32 and summing p products
causes an error below ``c (|q|^2 + |z|^2)``, with ``c = (p + 8) 2^-23``. A point is skipped only if it is too
distant even after that error is subtracted.

The points are shuffled, so the first fraction f of them contains about f k of the k nearest. This gives a
tight bound early. A query whose bound was too tight is detected at the end, and searched again.
"""

import math

import numpy as np

from discerna.estimators.neighbors.bits_compiled import count_trailing_zeros
from discerna.estimators.neighbors.distances import TIE_TOLERANCE
from discerna.estimators.neighbors.lists_compiled import (
    RETRY,
    UNBOUNDED,
    allocate_workspace,
    finalize_list,
    is_nearly_full,
    sort_and_truncate,
)
from discerna.estimators.neighbors.neighbor_lists import NeighborLists, get_initial_capacity
from discerna.numerics.compilation import compile_kernel
from discerna.numerics.scatter import estimate_center
from discerna.numerics.threads import split_into_blocks

# Points per matrix product, few enough for the products to stay in the CPU cache.
_TILE_SIZE = 512
_MASK_BITS = 64
# Absolute allowance, in scaled squared units, for products that underflow in float32.
_UNDERFLOW_ERROR = 1e-30
# A query with a larger scaled norm is not screened. Clipping it to this value keeps its products in float32.
_MAX_QUERY_NORM = 1e18
_TIE_FACTOR = (1 + TIE_TOLERANCE) ** 2


class ScreenedSearch:
    """A brute-force `SearchBackend` for the Euclidean distance."""

    max_block_size = 256

    def __init__(self, points: np.ndarray, fold_indices: np.ndarray, zero_tolerance: float) -> None:
        n_points, n_features = points.shape
        self._points = points
        self._point_folds = fold_indices.astype(np.int64)
        self._zero_key = zero_tolerance**2
        self._permutation = np.random.default_rng(0).permutation(n_points).astype(np.int32)
        self._center = estimate_center(points)
        self._scale = 1 / max(np.ptp(points, axis=0).max(), 1e-150)
        self._norm_factor = 1 - (n_features + 8) * 2.0**-23

        # Rows are (z, |z|^2), so that their product with (-2 q, 1) is d^2 - |q|^2.
        n_padded = math.ceil(n_points / _MASK_BITS) * _MASK_BITS
        self._augmented_points = np.zeros((n_padded, n_features + 1), dtype=np.float32)
        for block in split_into_blocks(n_points, n_features):
            scaled, squared_norms = self._scale_points(points[self._permutation[block]])
            self._augmented_points[block, :-1] = scaled
            self._augmented_points[block, -1] = squared_norms

    def compute_query_order(self, queries: np.ndarray) -> np.ndarray:
        """Return the identity permutation, because the order does not affect the speed."""
        return np.arange(len(queries))

    def search(
        self, queries: np.ndarray, query_folds: np.ndarray, k: int, capacity: int
    ) -> tuple[NeighborLists, np.ndarray]:
        """Return the neighbor lists and their lengths, as `SearchBackend.search` describes."""
        n_queries, n_features = queries.shape
        scaled, squared_norms = self._scale_points(queries)
        augmented_queries = np.ones((n_queries, n_features + 1), dtype=np.float32)
        augmented_queries[:, :-1] = -2 * np.clip(scaled, -_MAX_QUERY_NORM, _MAX_QUERY_NORM)
        squared_norms[squared_norms > _MAX_QUERY_NORM**2] = -np.inf

        indices = np.empty((n_queries, capacity), dtype=np.int32)
        keys = np.empty((n_queries, capacity))
        lengths = np.zeros(n_queries, dtype=np.int64)
        bounds = np.full(n_queries, UNBOUNDED)
        product_buffer = np.empty(n_queries * _TILE_SIZE, dtype=np.float32)
        is_retry = capacity > get_initial_capacity(k)
        for start in range(0, len(self._augmented_points), _TILE_SIZE):
            stop = start + _TILE_SIZE
            tile = self._augmented_points[start:stop]
            products = product_buffer[: n_queries * len(tile)].reshape(n_queries, -1)
            np.matmul(augmented_queries, tile.T, out=products)
            # How many of the k nearest can have been seen: the mean plus 3.5 Poisson standard deviations.
            expected_count = k * stop / len(self._points)
            partial_k = k if is_retry else min(k, int(expected_count + 3.5 * expected_count**0.5 + 4))
            _scan_tile(
                products,
                self._permutation[start:stop],
                self._points,
                self._point_folds,
                queries,
                query_folds,
                squared_norms,
                self._scale**2,
                indices,
                keys,
                lengths,
                bounds,
                partial_k,
                self._zero_key,
            )
        _finalize_lists(indices, keys, lengths, bounds, k, self._zero_key)
        return NeighborLists(indices, keys), lengths

    def _scale_points(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the centered and scaled points, and their squared norms minus the rounding allowance."""
        scaled = (points - self._center) * self._scale
        return scaled, np.einsum("ij,ij->i", scaled, scaled) * self._norm_factor - _UNDERFLOW_ERROR


@compile_kernel(fastmath={"reassoc", "contract"})
def _compute_squared_distance(queries: np.ndarray, q: int, points: np.ndarray, point: int) -> float:
    total = 0.0
    for j in range(queries.shape[1]):
        total += (queries[q, j] - points[point, j]) ** 2
    return total


@compile_kernel()
def _scan_tile(
    products: np.ndarray,
    tile_indices: np.ndarray,
    points: np.ndarray,
    point_folds: np.ndarray,
    queries: np.ndarray,
    query_folds: np.ndarray,
    query_squared_norms: np.ndarray,
    squared_scale: float,
    indices: np.ndarray,
    keys: np.ndarray,
    lengths: np.ndarray,
    bounds: np.ndarray,
    k: int,
    zero_key: float,
) -> None:
    """Add the points of a tile that are within each query's bound to its list, and tighten the bound."""
    capacity = indices.shape[1]
    workspace = allocate_workspace(capacity)
    for q in range(len(queries)):
        length, bound = lengths[q], bounds[q]
        next_sort_length = min(capacity, max(2 * k + 8, length + 1))
        for start in range(0, products.shape[1], _MASK_BITS):
            threshold = np.float32(bound * squared_scale - query_squared_norms[q])
            candidate_bits = np.uint64(0)
            for i in range(_MASK_BITS):
                candidate_bits |= np.uint64(products[q, np.uint64(start + i)] <= threshold) << np.uint64(i)
            while candidate_bits and length != RETRY:
                column = np.uint64(start) + count_trailing_zeros(candidate_bits)
                candidate_bits &= candidate_bits - np.uint64(1)
                if column >= len(tile_indices) or point_folds[tile_indices[column]] == query_folds[q]:
                    continue
                key = _compute_squared_distance(queries, q, points, tile_indices[column])
                keys[q, length], indices[q, length] = key, tile_indices[column]
                length += key <= bound
                if length == next_sort_length:
                    length, list_bound = sort_and_truncate(
                        keys[q], indices[q], length, k, _TIE_FACTOR, zero_key, workspace
                    )
                    bound = min(bound, list_bound)
                    next_sort_length = min(capacity, 2 * length + 8)
                    if is_nearly_full(length, k, capacity):
                        length = RETRY
        lengths[q], bounds[q] = length, bound


@compile_kernel()
def _finalize_lists(
    indices: np.ndarray, keys: np.ndarray, lengths: np.ndarray, bounds: np.ndarray, k: int, zero_key: float
) -> None:
    """Sort and pad each list, and mark it for a retry if its bound excluded one of the `k` nearest."""
    workspace = allocate_workspace(indices.shape[1])
    for q in range(len(indices)):
        if lengths[q] != RETRY:
            length, required_bound = sort_and_truncate(
                keys[q], indices[q], lengths[q], k, _TIE_FACTOR, zero_key, workspace
            )
            lengths[q] = length if required_bound <= bounds[q] else RETRY
        finalize_list(keys[q], indices[q], lengths[q], True)
