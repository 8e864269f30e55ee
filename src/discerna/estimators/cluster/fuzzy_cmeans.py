"""Fuzzy c-means clustering."""

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import EstimatorMetadata, Parameter
from discerna.core.events import collect_notices, notify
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
    compute_squared_distances,
    find_nearest_centers,
    subsample_for_initialization,
)
from discerna.estimators.cluster.fuzzy_cmeans_algorithm import compute_memberships, run_fuzzy_cmeans
from discerna.estimators.cluster.kmeans import KMeans

_AUTO_EXPONENTS = (2.0, 1.5, 1.25, 1.1, 1.05, 1.02)
# Centers have collapsed if their minimum separation is a smaller fraction of that of the k-means centers.
_MIN_SEPARATION_RATIO = 0.25
# The convergence tolerance on all samples of large data, where each iteration is expensive.
_LARGE_DATA_TOLERANCE = 1e-4


@storable(
    "estimator.fuzzy_cmeans",
    fitted=("cluster_centers_", "exponent_", "labels_", "memberships_", "n_iter_", "objective_"),
)
class FuzzyCMeans(Clusterer):
    """Fuzzy clustering, in which each sample has a membership in every cluster. Memberships sum to 1.

    Parameters
    ----------
    n_clusters : int, default=3
        Number of clusters.
    exponent : float or "auto", default="auto"
        Fuzzifier, from 1.01 to 10. Larger values give more equal memberships. With many features the usual
        value 2 makes the centers coincide, so "auto" takes the first of 2, 1.5, 1.25, 1.1, 1.05 and 1.02
        that keeps them separate.
    init : {"k-means++", "first"} or array-like of shape (n_clusters, n_features), default="k-means++"
        Initial centers. "k-means++" takes the final centers of the best of `n_init` k-means runs, and
        "first" takes the first distinct samples.
    n_init : int, default=10
        Number of k-means runs.
    max_iter : int, default=300
        Maximum number of iterations.
    random_state : int, default=0
        Seed of the k-means runs, and of the subsample of large data.

    Attributes
    ----------
    memberships_ : ndarray of shape (n_samples, n_clusters)
        Membership of each sample in each cluster.
    labels_ : ndarray of shape (n_samples,)
        Cluster of the largest membership of each sample, numbered from 0.
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        Final centers.
    exponent_ : float
        The exponent in use.
    objective_ : float
        Sum of the squared distances to the centers, weighted by ``membership ** exponent_``.
    n_iter_ : int
        Number of iterations of the last run.

    References
    ----------
    Bezdek, J. C. (1981). Pattern Recognition with Fuzzy Objective Function Algorithms. Plenum Press.

    Examples
    --------
    >>> from discerna import FuzzyCMeans
    >>> FuzzyCMeans(2).fit([[0.0], [1.0], [10.0], [11.0]]).predict_proba([[5.5]]).round(2).tolist()
    [[0.5, 0.5]]
    """

    metadata = EstimatorMetadata(
        "Fuzzy c-means",
        parameters=(
            N_CLUSTERS,
            Parameter(
                "exponent",
                "The fuzzifier. Larger values give more equal memberships.",
                float,
                ("auto",),
                minimum=1.01,
                maximum=10,
            ),
            INIT,
            N_INIT,
            MAX_ITER,
        ),
        invariances=KMeans.metadata.invariances,
        complexity_parameter="n_clusters",
    )

    def __init__(
        self,
        n_clusters: int = 3,
        exponent: float | str = "auto",
        init: ArrayLike = "k-means++",
        n_init: int = 10,
        max_iter: int = 300,
        random_state: int = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.exponent = exponent
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.random_state = random_state

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Assign each sample to the cluster of its largest membership.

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

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Compute the membership of each sample in each cluster.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to assign.

        Returns
        -------
        ndarray of shape (n_samples, n_clusters)
            Memberships. Each row sums to 1.
        """
        return compute_memberships(self._validate_new_data(X), self.cluster_centers_, self.exponent_)

    def _fit(self, X: np.ndarray) -> None:
        initial_centers = resolve_initial_centers(self.init, X, self.n_clusters)
        X_subsample = subsample_for_initialization(
            X, self.n_clusters, np.random.default_rng(self.random_state)
        )
        kmeans_init = "k-means++" if initial_centers is None else initial_centers
        kmeans = KMeans(self.n_clusters, kmeans_init, self.n_init, random_state=self.random_state)
        with collect_notices():
            kmeans.fit(X_subsample)
        if initial_centers is None:
            initial_centers = kmeans.cluster_centers_

        min_separation = _MIN_SEPARATION_RATIO * _compute_min_separation(kmeans.cluster_centers_)
        exponents = _AUTO_EXPONENTS if self.exponent == "auto" else (float(self.exponent),)
        for exponent in exponents:
            result = run_fuzzy_cmeans(X_subsample, initial_centers, exponent, self.max_iter)
            is_separated = _compute_min_separation(result.centers) >= min_separation
            if is_separated:
                break
        if X_subsample is not X:
            result = run_fuzzy_cmeans(X, result.centers, exponent, self.max_iter, _LARGE_DATA_TOLERANCE)

        self.cluster_centers_ = result.centers
        self.memberships_ = result.memberships
        self.labels_ = result.memberships.argmax(axis=1)
        self.exponent_ = exponent
        self.objective_ = result.objective
        self.n_iter_ = result.n_iter
        if not is_separated:
            notify("Some fuzzy centres nearly coincide. Use fewer clusters, or a smaller exponent.")
        elif exponent != exponents[0]:
            notify(f"The centres nearly coincide with the exponent 2, so the exponent {exponent:g} is used.")
        if not result.converged:
            notify(f"Fuzzy c-means did not converge in {format_count(result.n_iter, 'iteration')}.")


def _compute_min_separation(centers: np.ndarray) -> float:
    """Compute the smallest distance between two centers, which is infinite if there is only one."""
    squared_distances = compute_squared_distances(centers, centers)[np.triu_indices(len(centers), 1)]
    return float(np.sqrt(squared_distances.min(initial=np.inf)))
