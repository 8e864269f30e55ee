"""Agglomerative clustering."""

import numpy as np

from discerna.core.base import GEOMETRIC_INVARIANCES, EstimatorMetadata, Parameter
from discerna.core.storable import storable
from discerna.estimators.cluster.base import N_CLUSTERS, Clusterer
from discerna.estimators.cluster.centers import check_cluster_count
from discerna.estimators.cluster.linkage import LINKAGES, build_tree, cut_tree


@storable("estimator.agglomerative", fitted=("labels_", "tree_"))
class Agglomerative(Clusterer):
    """Hierarchical clustering that repeatedly merges the two nearest clusters.

    Parameters
    ----------
    n_clusters : int, default=2
        Number of clusters at which the tree is cut.
    linkage : {"ward", "average", "complete", "single", "centroid"}, default="ward"
        Distance between clusters, based on the Euclidean distance between samples. Average and complete
        linkage store all pairwise distances, and raise an error if those do not fit in memory.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Cluster of each sample. Clusters are numbered from 0 in the order of their first samples.
    tree_ : ndarray of shape (n_samples - 1, 4)
        The merges, as a SciPy linkage matrix.

    References
    ----------
    Ward, J. H. (1963). Hierarchical grouping to optimize an objective function. Journal of the American
    Statistical Association, 58(301), 236-244.

    Examples
    --------
    >>> from discerna import Agglomerative
    >>> model = Agglomerative(2, "single").fit([[0.0], [1.0], [10.0], [12.0]])
    >>> model.labels_.tolist(), model.heights_.tolist()
    ([0, 0, 1, 1], [1.0, 2.0, 9.0])
    """

    metadata = EstimatorMetadata(
        "Agglomerative clustering",
        parameters=(N_CLUSTERS, Parameter("linkage", "The distance between clusters.", choices=LINKAGES)),
        invariances=GEOMETRIC_INVARIANCES - {"class names"},
        complexity_parameter="n_clusters",
    )

    def __init__(self, n_clusters: int = 2, linkage: str = "ward") -> None:
        self.n_clusters = n_clusters
        self.linkage = linkage

    @property
    def heights_(self) -> np.ndarray:
        """The distance of each merge. For centroid linkage, these need not be ascending."""
        return self.tree_[:, 2]

    def cut(self, n_clusters: int) -> np.ndarray:
        """Cut the fitted tree at another number of clusters.

        Parameters
        ----------
        n_clusters : int
            Number of clusters, from 1 to the number of samples.

        Returns
        -------
        ndarray of shape (n_samples,)
            Cluster of each training sample, numbered as in `labels_`.
        """
        Parameter("n_clusters", "", int, minimum=1, maximum=len(self.labels_)).check(n_clusters, "cut")
        return cut_tree(self.tree_, n_clusters)

    def _fit(self, X: np.ndarray) -> None:
        check_cluster_count(X, self.n_clusters)
        self.tree_ = build_tree(X, self.linkage)
        self.labels_ = cut_tree(self.tree_, self.n_clusters)
