"""k-means clustering."""

import copy

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import EstimatorMetadata
from discerna.core.events import notify
from discerna.core.formatting import format_count
from discerna.core.storable import storable
from discerna.estimators.cluster.base import (
    INIT,
    MAX_ITER,
    N_CLUSTERS,
    N_INIT,
    Clusterer,
    resolve_initial_centers,
)
from discerna.estimators.cluster.centers import (
    INERTIA_TOLERANCE,
    find_nearest_centers,
    initialize_kmeans_plusplus,
    relabel_by_first_occurrence,
    subsample_for_initialization,
)
from discerna.estimators.cluster.kmeans_algorithm import KMeansResult, run_lloyd
from discerna.numerics.scatter import estimate_center


@storable(
    "estimator.kmeans",
    fitted=("cluster_centers_", "inertia_", "initial_centers_", "labels_", "n_iter_", "sum_distances_"),
)
class KMeans(Clusterer):
    """Clustering by Lloyd's k-means algorithm, run until no label changes.

    Parameters
    ----------
    n_clusters : int, default=3
        Number of clusters.
    init : {"k-means++", "first"} or array-like of shape (n_clusters, n_features), default="k-means++"
        Initial centers. "first" takes the first distinct samples. With "k-means++" the clusters are
        numbered in the order of their first samples, and otherwise in the order of the initial centers.
    n_init : int, default=10
        Number of k-means++ initializations. On large data they are compared on a random subsample, and
        the best one is continued on all samples.
    max_iter : int, default=300
        Maximum number of iterations of one run.
    random_state : int, default=0
        Seed of the initializations and of the subsample.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Cluster of each sample, numbered from 0.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Final centers.
    initial_centers_ : ndarray of shape (n_clusters, n_features)
        Initial centers of the best run.
    inertia_ : float
        Sum of the squared distances from the samples to their centers.
    sum_distances_ : float
        Sum of the distances from the samples to their centers.
    n_iter_ : int
        Number of iterations of the last run.

    References
    ----------
    Lloyd, S. P. (1982). Least squares quantization in PCM. IEEE Transactions on Information Theory, 28(2),
    129-137.

    Arthur, D. and Vassilvitskii, S. (2007). k-means++: the advantages of careful seeding. Proceedings of
    SODA 2007, 1027-1035.

    Examples
    --------
    >>> from discerna import KMeans
    >>> KMeans(2).fit([[0.0], [1.0], [10.0], [11.0]]).cluster_centers_.tolist()
    [[0.5], [10.5]]
    """

    metadata = EstimatorMetadata(
        "k-means",
        parameters=(N_CLUSTERS, INIT, N_INIT, MAX_ITER),
        invariances=frozenset({"offset", "unit", "column order", "constant column"}),
        complexity_parameter="n_clusters",
    )

    def __init__(
        self,
        n_clusters: int = 3,
        init: ArrayLike = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        random_state: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Assign each sample to the cluster with the nearest center.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to assign.

        Returns
        -------
        ndarray of shape (n_samples,)
            Index of the cluster of each sample.
        """
        return find_nearest_centers(self._validate_new_data(X), self.cluster_centers_)[0]

    def _fit(self, X: np.ndarray) -> None:
        initial_centers = resolve_initial_centers(self.init, X, self.n_clusters)
        order = np.arange(self.n_clusters)
        if initial_centers is None:
            result = self._run_initializations(X)
            self.labels_, old_labels = relabel_by_first_occurrence(result.labels)
            order[: len(old_labels)] = old_labels  # An empty last cluster has no label.
        else:
            result = run_lloyd(X, initial_centers, self.max_iter)
            self.labels_ = result.labels
        self.cluster_centers_ = result.centers[order]
        self.initial_centers_ = result.initial_centers[order]
        self.inertia_ = result.inertia
        self.sum_distances_ = float(result.distances.sum())
        self.n_iter_ = result.n_iter
        if not result.converged:
            notify(f"k-means did not converge in {format_count(result.n_iter, 'iteration')}.")

    def _run_initializations(self, X: np.ndarray) -> KMeansResult:
        """Return the result of least inertia among `n_init` runs from k-means++ centers."""
        rng = np.random.default_rng(self.random_state)
        X_subsample = subsample_for_initialization(X, self.n_clusters, rng)
        origin = estimate_center(X_subsample)
        X_centered = X_subsample - origin

        def run_once() -> KMeansResult:
            return run_lloyd(
                X_centered, initialize_kmeans_plusplus(X_centered, self.n_clusters, rng), self.max_iter
            )

        best = run_once()
        for _ in range(self.n_init - 1):
            result = run_once()
            if result.inertia < best.inertia * (1 - INERTIA_TOLERANCE):
                best = result
        initial_centers, centers = best.initial_centers + origin, best.centers + origin
        if X_subsample is X:
            return copy.replace(best, initial_centers=initial_centers, centers=centers)
        return copy.replace(run_lloyd(X, centers, self.max_iter), initial_centers=initial_centers)
