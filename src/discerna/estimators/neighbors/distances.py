"""Distances between samples. Every metric is a Minkowski distance after a change of coordinates."""

from dataclasses import dataclass
from typing import Self

import numpy as np
lazy from scipy.spatial.distance import cdist

from discerna.core.storable import storable
from discerna.numerics.gram import compute_sorted_eigenpairs
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.threads import split_into_blocks

TIE_TOLERANCE = 1e-9
"""Relative difference below which two distances or votes are equal, so that rounding never picks a class."""

# A squared distance computed from inner products has ten significant digits if it is at least this
# fraction of the squared norm of the query.
_MIN_ACCURATE_RATIO = 2e-5
# Rounding error of a normalization or projection, in embedded units, which are of order 1.
_EMBEDDING_ERROR = 1e-12
_CDIST_METRICS = frozendict({1.0: "cityblock", 2.0: "euclidean", np.inf: "chebyshev"})


@storable("distance")
@dataclass(frozen=True, eq=False)
class Distance:
    """A Minkowski distance between samples embedded as ``(x - center) * column_scales @ projection``.

    Attributes
    ----------
    order : float
        Order of the Minkowski distance.
    center, column_scales : ndarray of shape (n_features,) or None
        Shift and scale of each feature. None skips the operation.
    projection : ndarray of shape (n_features, rank) or None
        Whitening matrix of the Mahalanobis distance.
    is_cosine : bool
        Whether the distance is 1 - cosine, which is half the squared distance between unit vectors.
    """

    order: float = 2.0
    center: np.ndarray | None = None
    column_scales: np.ndarray | None = None
    projection: np.ndarray | None = None
    is_cosine: bool = False

    @classmethod
    def from_weights(cls, order: float, weights: np.ndarray, center: np.ndarray) -> Self:
        """Return the distance ``(sum_j weights_j |x_j - z_j|^order)^(1 / order)``.

        At infinite order, a weight only selects or drops its feature.
        """
        return cls(order, center, np.where(weights > 0, weights ** (1 / order), 0.0))

    @classmethod
    def from_covariance(cls, covariance: np.ndarray, center: np.ndarray) -> Self:
        """Return the Mahalanobis distance ``sqrt((x - z)' S^-1 (x - z))`` within the range of ``S``."""
        scales = invert_or_zero(np.sqrt(np.diag(covariance)))
        eigenvalues, eigenvectors = compute_sorted_eigenpairs(covariance * scales * scales[:, None])
        rank = max(1, np.count_nonzero(eigenvalues))
        return cls(2.0, center, scales, eigenvectors[:, :rank] * invert_or_zero(np.sqrt(eigenvalues[:rank])))

    @property
    def zero_tolerance(self) -> float:
        """The embedded distance up to which two samples differ only by the rounding of `embed`."""
        return _EMBEDDING_ERROR if self.is_cosine or self.projection is not None else 0.0

    def embed(self, X: np.ndarray) -> np.ndarray:
        """Return `X` in the coordinates in which the distance is an unweighted Minkowski distance."""
        if self.center is not None:
            X = X - self.center
        if self.column_scales is not None:
            X = X * self.column_scales
        if self.projection is not None:
            X = X @ self.projection
        if self.is_cosine:
            # A zero vector has no direction. An extra column makes it orthogonal to all other samples.
            norms = np.linalg.norm(X, axis=1, keepdims=True)
            X = np.hstack([X * invert_or_zero(norms), norms == 0])
        return np.ascontiguousarray(X)

    def convert_from_embedded(self, distances: np.ndarray) -> np.ndarray:
        """Convert Minkowski distances between embedded samples to distances of this metric."""
        if self.zero_tolerance:
            distances = np.where(distances > self.zero_tolerance, distances, 0.0)
        return distances**2 / 2 if self.is_cosine else distances


def compute_minkowski_distances(queries: np.ndarray, points: np.ndarray, order: float) -> np.ndarray:
    """Compute the (n_queries, n_points) distances from coordinate differences, exact under any offset."""
    if order in _CDIST_METRICS:
        return cdist(queries, points, _CDIST_METRICS[order])
    distances = np.empty((len(queries), len(points)))
    for block in split_into_blocks(len(points), queries.size):
        differences = np.abs(queries[:, None] - points[block])
        # Dividing by the largest difference prevents overflow and underflow at high orders.
        max_differences = differences.max(axis=2)
        differences *= invert_or_zero(max_differences)[..., None]
        distances[:, block] = max_differences * (differences**order).sum(axis=2) ** (1 / order)
    return distances


def find_inaccurate_distances(squared_distances: np.ndarray, query_squared_norms: np.ndarray) -> np.ndarray:
    """Return a mask of the squared distances (..., n_queries, n_points) that lost digits to cancellation.

    The norms of the queries suffice, because a point that is close to a query has about the same norm.
    """
    return squared_distances < _MIN_ACCURATE_RATIO * query_squared_norms[..., None]


def recompute_inaccurate_distances(
    squared_distances: np.ndarray,
    query_squared_norms: np.ndarray,
    queries: np.ndarray,
    points: np.ndarray,
    point_indices: np.ndarray | None = None,
) -> None:
    """Recompute in place, from differences, the entries that `find_inaccurate_distances` marks.

    `squared_distances` has shape (n_queries, n_columns). `point_indices` gives the row of `points` for
    each column, and may be None if the columns are all the points in order.
    """
    flat_indices = np.flatnonzero(find_inaccurate_distances(squared_distances, query_squared_norms))
    for block in split_into_blocks(len(flat_indices), points.shape[1]):
        rows, columns = np.divmod(flat_indices[block], squared_distances.shape[1])
        differences = queries[rows] - points[columns if point_indices is None else point_indices[columns]]
        squared_distances[rows, columns] = np.einsum("ij,ij->i", differences, differences)
