"""Density-based clustering."""

import numpy as np

from discerna.core.base import EstimatorMetadata, Parameter
from discerna.core.storable import storable
from discerna.estimators.cluster.base import Clusterer
from discerna.estimators.cluster.dbscan_algorithm import (
    build_search_tree,
    compute_k_distances,
    estimate_eps,
    run_dbscan,
)


@storable("estimator.dbscan", fitted=("core_sample_indices_", "eps_", "k_distances_", "labels_"))
class DBSCAN(Clusterer):
    """Clustering into connected regions of high density, of any shape. The other samples are noise.

    Parameters
    ----------
    eps : float or "auto", default="auto"
        Euclidean radius of the neighborhood of a sample. "auto" is slightly above the knee of the
        k-distance plot.
    min_samples : int, default=5
        Minimum number of samples in the neighborhood of a core sample, including itself.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        Cluster of each sample, numbered from 0. Noise is -1.
    core_sample_indices_ : ndarray of shape (n_core_samples,)
        Indices of the core samples.
    eps_ : float
        The radius in use.
    k_distances_ : ndarray or None
        The ascending values of the k-distance plot, if `eps` is "auto".

    References
    ----------
    Ester, M., Kriegel, H.-P., Sander, J. and Xu, X. (1996). A density-based algorithm for discovering
    clusters in large spatial databases with noise. Proceedings of KDD-96, 226-231.

    Examples
    --------
    >>> from discerna import DBSCAN
    >>> DBSCAN(1.5, 2).fit([[0.0], [1.0], [10.0], [11.0], [50.0]]).labels_.tolist()
    [0, 0, 1, 1, -1]
    """

    metadata = EstimatorMetadata(
        "DBSCAN",
        parameters=(
            Parameter("eps", "The radius of a sample's neighbourhood.", float, ("auto",), minimum=0),
            Parameter(
                "min_samples",
                "The minimum number of samples within eps of a core sample, including itself.",
                int,
                minimum=1,
            ),
        ),
        invariances=frozenset({"offset", "unit", "column order", "constant column"}),
    )

    k_distances_: np.ndarray | None

    def __init__(self, eps: float | str = "auto", min_samples: int = 5) -> None:
        self.eps = eps
        self.min_samples = min_samples

    def _fit(self, X: np.ndarray) -> None:
        tree = build_search_tree(X, self.min_samples)
        if self.eps == "auto":
            self.k_distances_ = compute_k_distances(X, self.min_samples)
            n_varying_features = int(np.count_nonzero(np.ptp(X, axis=0)))
            self.eps_ = estimate_eps(self.k_distances_, n_varying_features)
        else:
            self.k_distances_ = None
            self.eps_ = float(self.eps)
        self.labels_, core_mask = run_dbscan(X, tree, self.eps_, self.min_samples)
        self.core_sample_indices_ = np.flatnonzero(core_mask)
