"""The base class and the shared parameters of the clustering estimators."""

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClusterMixin

from discerna.core.base import Estimator, Parameter
from discerna.core.errors import DiscernaError
from discerna.estimators.cluster.centers import check_cluster_count, find_distinct_rows

N_CLUSTERS = Parameter("n_clusters", "The number of clusters.", int, minimum=1)
N_INIT = Parameter("n_init", "The number of k-means++ initialisations. The best is kept.", int, minimum=1)
MAX_ITER = Parameter("max_iter", "The maximum number of iterations of one run.", int, minimum=1)
INIT = Parameter("init", "How the initial centres are chosen.", choices=("k-means++", "first"))


class Clusterer(ClusterMixin, Estimator):
    """An estimator that partitions samples. `labels_` numbers the clusters from 0, and marks noise as -1."""

    labels_: np.ndarray

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        """Cluster the samples.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to cluster.
        y : None, default=None
            Ignored.

        Returns
        -------
        self
            The fitted estimator.
        """
        self._fit(self._validate_training_data(X, order="C"))
        return self

    def _fit(self, X: np.ndarray) -> None:
        raise NotImplementedError


def resolve_initial_centers(init: ArrayLike, X: np.ndarray, n_clusters: int) -> np.ndarray | None:
    """Return the centers (n_clusters, n_features) that `init` specifies, or None for k-means++."""
    check_cluster_count(X, n_clusters)
    if isinstance(init, str):
        return X[find_distinct_rows(X, n_clusters)] if init == "first" else None
    centers = np.array(init, dtype=float)
    if centers.shape != (n_clusters, X.shape[1]) or not np.isfinite(centers).all():
        raise DiscernaError(
            f"The initial centres must be {n_clusters} rows of {X.shape[1]} numbers with no missing values, "
            f"got an array of shape {centers.shape}."
        )
    return centers
