"""Selection of the number of clusters, and a check for cluster structure, by the silhouette.

The silhouette of a sample is (b - a) / max(a, b), where a is its mean distance to the other samples of
its cluster and b its mean distance to the nearest other cluster (Rousseeuw, 1987). A singleton cluster
scores 0 and is never the nearest other cluster. Otherwise, splitting off one outlier would score higher
than any real partition.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Self

import numpy as np

from discerna.commands.cluster.result import CountScore
from discerna.core.events import collect_notices, report_progress
from discerna.estimators.cluster.centers import find_distinct_rows, sum_by_cluster
from discerna.estimators.cluster.kmeans import KMeans
from discerna.estimators.neighbors.distances import compute_minkowski_distances
from discerna.numerics.principal_axes import compute_principal_axes
from discerna.numerics.scatter import invert_or_zero

MAX_SILHOUETTE_SAMPLES = 2000
"""Size of the random subsample, which bounds the quadratic cost of the distance matrix."""
_MAX_COMPONENTS = 50

_MAX_CLUSTERS = 150
_MIN_MEAN_CLUSTER_SIZE = 3
_MAX_EXHAUSTIVE_CLUSTERS = 10
"""Every number of clusters up to this one is evaluated. Beyond it the numbers grow by 20% per step."""
_MAX_OVERSHOOT_RATIO = 1.7
"""The search stops at this multiple of the best number so far."""

_THOROUGH_START_COUNT = 10
_FAST_START_COUNT = 3

_MIN_NULL_SAMPLES = 500
_MIN_NULL_CLUSTER_SIZE = 5
# Each simulation fits k-means, so fewer are run for many clusters.
_MAX_THOROUGH_NULL_CLUSTERS = 20
_THOROUGH_SIMULATION_COUNT = 8
_FAST_SIMULATION_COUNT = 3
_NULL_MARGIN = 3.5
"""Standard deviations above the mean of the simulated silhouettes. Unclustered data seldom exceed it."""

type LabelFunction = Callable[[int], np.ndarray]
"""Returns the labels of the subsample, from 0, for a number of clusters."""


@dataclass(eq=False)
class SilhouetteEvaluator:
    """Scores partitions of a random subsample, on its leading principal components.

    Attributes
    ----------
    sample_indices : ndarray of shape (n_samples,)
        The indices of the subsample in the data.
    X : ndarray of shape (n_samples, n_features)
        The centered subsample.
    distances : ndarray of shape (n_samples, n_samples)
        The Euclidean distances between the rows of `X`.
    seed : int
        The seed of k-means and of the simulations.
    scores : dict of int to CountScore
        The numbers of clusters evaluated so far.
    """

    sample_indices: np.ndarray
    X: np.ndarray
    distances: np.ndarray
    seed: int
    scores: dict[int, CountScore] = field(default_factory=dict)

    @classmethod
    def from_samples(cls, X: np.ndarray, seed: int) -> Self:
        """Draw the subsample from `X` (n_samples, n_features), which must have two distinct rows."""
        random_indices = np.random.default_rng(seed).permutation(len(X))[:MAX_SILHOUETTE_SAMPLES]
        sample_indices = np.union1d(random_indices, find_distinct_rows(X, 2))
        X_subsample = X[sample_indices]
        X_subsample = X_subsample - X_subsample.mean(axis=0)
        if X.shape[1] > _MAX_COMPONENTS:
            _, axes = compute_principal_axes(X_subsample, _MAX_COMPONENTS)
            X_subsample = X_subsample @ axes
        return cls(sample_indices, X_subsample, _compute_distances(X_subsample), seed)

    @property
    def best_count(self) -> int:
        """The evaluated number of clusters with the highest silhouette. Ties go to the smallest."""

        def get_sort_key(n_clusters: int) -> float:
            return round(np.nan_to_num(self.scores[n_clusters].silhouette, nan=-1), ndigits=9)

        return max(sorted(self.scores), key=get_sort_key)

    def compute_kmeans_labels(self, n_clusters: int) -> np.ndarray:
        """Return the k-means labels of the subsample."""
        is_small = n_clusters <= _MAX_EXHAUSTIVE_CLUSTERS
        n_init = _THOROUGH_START_COUNT if is_small else _FAST_START_COUNT
        return _compute_kmeans_labels(self.X, n_clusters, n_init, self.seed)

    def compute_silhouette(self, labels: np.ndarray) -> float:
        """Return the mean silhouette of the subsample's `labels`, without noise (-1).

        It is NaN unless two clusters have more than one sample.
        """
        clustered_mask = labels >= 0
        if clustered_mask.all():
            return _compute_mean_silhouette(self.distances, labels)
        distances = self.distances[np.ix_(clustered_mask, clustered_mask)]
        return _compute_mean_silhouette(distances, labels[clustered_mask])

    def select_cluster_count(self, compute_labels: LabelFunction) -> int:
        """Return the number of clusters with the highest silhouette, by a coarse and then a local search."""
        n_distinct = len(find_distinct_rows(self.X, _MAX_CLUSTERS))
        max_clusters = min(n_distinct, max(2, len(self.X) // _MIN_MEAN_CLUSTER_SIZE))
        n_clusters = 2
        while n_clusters <= max_clusters:
            if n_clusters > _MAX_EXHAUSTIVE_CLUSTERS and n_clusters > _MAX_OVERSHOOT_RATIO * self.best_count:
                break
            self._evaluate_count(n_clusters, compute_labels)
            n_clusters += max(1, n_clusters // 5)
        # Bisect the intervals that the coarse search skipped around the best number.
        for step in (8, 4, 2, 1):
            best_count = self.best_count
            if step <= best_count // 8:
                self._evaluate_count(best_count - step, compute_labels)
                self._evaluate_count(min(best_count + step, max_clusters), compute_labels)
        return self.best_count

    def simulate_null_silhouette(self, n_clusters: int) -> float:
        """Return a silhouette that k-means seldom exceeds on data without clusters.

        The data are drawn from a normal and from a uniform distribution, both with the variances of the
        subsample along its principal axes. The higher of the two levels is returned.
        """
        rng = np.random.default_rng(self.seed)
        # The silhouette is scale-invariant, so sums of squares can stand in for the variances.
        sums_of_squares, _ = compute_principal_axes(self.X, self.X.shape[1])
        scales = np.sqrt(sums_of_squares)
        shape = min(len(self.X), max(_MIN_NULL_SAMPLES, _MIN_NULL_CLUSTER_SIZE * n_clusters)), len(scales)
        is_small = n_clusters <= _MAX_THOROUGH_NULL_CLUSTERS
        n_simulations = _THOROUGH_SIMULATION_COUNT if is_small else _FAST_SIMULATION_COUNT
        draw_uniform = partial(rng.uniform, -math.sqrt(3), math.sqrt(3))  # unit variance
        levels = []
        for draw in (rng.standard_normal, draw_uniform):
            silhouettes = np.empty(n_simulations)
            for index in range(n_simulations):
                X_null = draw(shape) * scales
                labels = _compute_kmeans_labels(X_null, n_clusters, _FAST_START_COUNT, self.seed)
                silhouettes[index] = _compute_mean_silhouette(_compute_distances(X_null), labels)
            # With very few samples k-means may only split off singletons, which score 0.
            silhouettes = np.nan_to_num(silhouettes)
            levels.append(silhouettes.mean() + _NULL_MARGIN * silhouettes.std(ddof=1))
        return min(1.0, float(max(levels)))

    def _evaluate_count(self, n_clusters: int, compute_labels: LabelFunction) -> None:
        if n_clusters in self.scores:
            return
        report_progress("Choosing the number of clusters")
        labels = compute_labels(n_clusters)
        cluster_sums = sum_by_cluster(self.X, labels, n_clusters)
        cluster_sizes = np.bincount(labels, minlength=n_clusters)
        between_scatter = np.square(cluster_sums).sum(axis=1) @ invert_or_zero(cluster_sizes)
        within_scatter_ratio = float(1 - between_scatter / np.square(self.X).sum())
        self.scores[n_clusters] = CountScore(
            n_clusters, self.compute_silhouette(labels), within_scatter_ratio
        )


def _compute_kmeans_labels(X: np.ndarray, n_clusters: int, n_init: int, seed: int) -> np.ndarray:
    with collect_notices():
        return KMeans(n_clusters, n_init=n_init, random_state=seed).fit(X).labels_


def _compute_distances(X: np.ndarray) -> np.ndarray:
    return compute_minkowski_distances(X, X, 2.0)


def _compute_mean_silhouette(distances: np.ndarray, labels: np.ndarray) -> float:
    """Compute the mean silhouette from `distances` (n_samples, n_samples) and `labels` (n_samples,)."""
    _, labels, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    non_singleton_mask = sizes > 1
    if non_singleton_mask.sum() < 2:
        return np.nan
    distance_sums = sum_by_cluster(distances, labels, len(sizes))  # (n_clusters, n_samples)
    assigned = labels, np.arange(len(labels))
    intra_distances = distance_sums[assigned] * invert_or_zero(sizes[labels] - 1)
    distance_sums[assigned] = np.inf
    inter_distances = (distance_sums / sizes[:, None])[non_singleton_mask].min(axis=0)
    normalizers = invert_or_zero(np.maximum(intra_distances, inter_distances))
    silhouettes = np.where(non_singleton_mask[labels], (inter_distances - intra_distances) * normalizers, 0)
    return float(silhouettes.mean())
