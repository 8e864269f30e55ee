"""Sorted lists of nearest neighbors, the result type of every search backend."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from discerna.estimators.neighbors.distances import TIE_TOLERANCE


@dataclass(frozen=True)
class NeighborLists:
    """The k nearest points of each query, and all points that tie with the k-th.

    Attributes
    ----------
    indices : ndarray of shape (n_queries, max_length)
        Indices of the points. Shorter lists are padded with 0.
    distances : ndarray of shape (n_queries, max_length)
        Distances in ascending order. Shorter lists are padded with infinity.
    """

    indices: np.ndarray
    distances: np.ndarray

    def __getitem__(self, key: Any) -> NeighborLists:
        return NeighborLists(self.indices[key], self.distances[key])


class SearchBackend(Protocol):
    """A compiled search among points that each belong to a fold."""

    max_block_size: int
    """The largest number of queries to pass to one call of `search`."""

    def compute_query_order(self, queries: np.ndarray) -> np.ndarray:
        """Return the permutation of `queries` in which they are searched fastest."""

    def search(
        self, queries: np.ndarray, query_folds: np.ndarray, k: int, capacity: int
    ) -> tuple[NeighborLists, np.ndarray]:
        """Return the lists (n_queries, capacity) of neighbors outside each query's fold, and their lengths.

        A negative length marks a query that must be searched again with a larger `capacity`.
        """


def get_initial_capacity(k: int) -> int:
    """Return the list capacity of a first search. A query with many ties needs more, and is retried."""
    return 2 * k + 32


def select_nearest(distances: np.ndarray, k: int, zero_tolerance: float = 0.0) -> NeighborLists:
    """Select the `k` smallest values, and their ties, in each row of `distances` (n_queries, n_points).

    An infinite distance excludes its point. All distances up to `zero_tolerance` are tied.
    """
    n_queries, n_points = distances.shape
    kth = min(k, n_points) - 1
    kth_distances = np.partition(distances, kth, axis=1)[:, kth]
    thresholds = np.clip(kth_distances * (1 + TIE_TOLERANCE), zero_tolerance, np.finfo(float).max)
    flat_indices = np.flatnonzero(distances <= thresholds[:, None])
    lengths = np.diff(np.searchsorted(flat_indices, np.arange(n_queries + 1) * n_points))
    max_length = max(1, lengths.max())

    filled_mask = np.arange(max_length) < lengths[:, None]
    padded_indices = np.zeros((n_queries, max_length), dtype=int)
    padded_indices[filled_mask] = flat_indices
    padded_distances = np.full((n_queries, max_length), np.inf)
    padded_distances[filled_mask] = distances.ravel()[flat_indices]
    flat_order = np.argsort(padded_distances, axis=1) + np.arange(n_queries)[:, None] * max_length
    return NeighborLists(padded_indices.ravel()[flat_order] % n_points, padded_distances.ravel()[flat_order])
