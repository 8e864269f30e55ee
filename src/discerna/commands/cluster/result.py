"""The result of `discerna cluster`."""

from dataclasses import dataclass
from typing import ClassVar, Required, TypedDict

import numpy as np

from discerna.commands.cluster.options import ClusterMethod
from discerna.commands.result import Result
from discerna.core.dataset import DatasetInfo
from discerna.core.formatting import format_count
from discerna.core.storable import storable

NOISE_LABEL = 0
"""The label of samples that DBSCAN assigns to no cluster. Clusters are numbered from 1."""


class ClassAgreement(TypedDict):
    """The adjusted Rand index, and the accuracy under the best one-to-one matching of clusters to classes."""

    adjusted_rand: float
    matched: float


class ClusterStatistics(TypedDict, total=False):
    """The `cluster` entry of results.json.

    `clusters` and `suggested` are the fitted number of clusters and that with the highest silhouette.
    `chance_silhouette` is a level that unclustered data seldom exceed. `rounds` counts iterations, and
    `noise` samples. `last_heights` are the heights of the final merges, the last merge first.
    """

    method: Required[ClusterMethod]
    clusters: Required[int]
    sizes: Required[np.ndarray]
    silhouette: Required[float]
    means: Required[np.ndarray]
    # If the data have classes
    agreement: ClassAgreement
    # All methods except DBSCAN
    suggested: int
    chance_silhouette: float
    # k-means and fuzzy c-means
    centres: np.ndarray
    rounds: int
    # k-means
    starting_centres: np.ndarray
    sum_squares: float
    sum_distances: float
    # Fuzzy c-means
    exponent: float
    objective: float
    # DBSCAN
    eps: float
    min_points: int
    noise: int
    # Agglomerative clustering
    linkage: str
    last_heights: np.ndarray


@storable("cluster.count_score")
@dataclass(frozen=True)
class CountScore:
    """The mean silhouette, and the within-cluster proportion of the sum of squares, at `n_clusters`."""

    n_clusters: int
    silhouette: float
    within_scatter_ratio: float


@storable("cluster.projection")
@dataclass(frozen=True, kw_only=True, eq=False)
class ClusterProjection:
    """The samples and the cluster centers on the first two principal components, or on the only one."""

    scores: np.ndarray
    explained_variance_ratio: np.ndarray
    centers: np.ndarray | None
    initial_centers: np.ndarray | None


@storable("cluster.profiles")
@dataclass(frozen=True, eq=False)
class ClusterProfiles:
    """The means of the largest clusters.

    Attributes
    ----------
    labels : ndarray of shape (n_profiles,)
        The labels of these clusters, in ascending order.
    standardized_means : ndarray of shape (n_profiles, n_features)
        Their means, in standard deviations from the overall mean.
    """

    labels: np.ndarray
    standardized_means: np.ndarray


@storable("cluster.contingency")
@dataclass(frozen=True, eq=False)
class ClassContingency:
    """The `counts` of samples, with a row for each of `classes` and a column for each of `cluster_labels`."""

    classes: np.ndarray
    cluster_labels: np.ndarray
    counts: np.ndarray


@storable("cluster.test_predictions")
@dataclass(frozen=True, eq=False)
class ClusterPredictions:
    """The test samples, and the columns that the model's `predict` gives for them."""

    data: DatasetInfo
    columns: dict[str, np.ndarray]


@storable("cluster.result")
@dataclass(kw_only=True, eq=False, repr=False)
class ClusterResult(Result):
    """The result of `discerna.cluster`.

    Attributes
    ----------
    cluster : dict
        The entry of results.json. See `ClusterStatistics`.
    labels : ndarray of shape (n_samples,)
        The cluster of each sample, from 1, or 0 for noise.
    preprocessing : str
        The description of the preprocessing steps.
    feature_names : list of str
        The names of the features after preprocessing, which are the columns of the centers.
    projection : ClusterProjection
        The coordinates of the scatter plots.
    profiles : ClusterProfiles
        The standardized means of the clusters in ``cluster["means"]``.
    count_scores : list of CountScore
        The evaluated numbers of clusters, in ascending order. Empty for DBSCAN.
    contingency : ClassContingency or None
        The classes against the clusters, if any sample has a class.
    max_memberships : ndarray of shape (n_samples,) or None
        Fuzzy c-means: the membership of each sample in its cluster.
    memberships : ndarray of shape (n_samples, n_clusters) or None
        Fuzzy c-means: all memberships, unless they are too many to list.
    k_distances : ndarray or None
        DBSCAN: the sorted distances of the k-distance plot.
    linkage_matrix : ndarray of shape (n_samples - 1, 4) or None
        Agglomerative clustering: the merges, in SciPy's format.
    test_predictions : ClusterPredictions or None
        The clusters of the test samples.
    """

    json_keys: ClassVar[tuple[str, ...]] = ("cluster",)

    cluster: ClusterStatistics
    labels: np.ndarray
    preprocessing: str
    feature_names: list[str]
    projection: ClusterProjection
    profiles: ClusterProfiles
    count_scores: list[CountScore]
    contingency: ClassContingency | None = None
    max_memberships: np.ndarray | None = None
    memberships: np.ndarray | None = None
    k_distances: np.ndarray | None = None
    linkage_matrix: np.ndarray | None = None
    test_predictions: ClusterPredictions | None = None


def find_largest_clusters(sizes: np.ndarray, max_clusters: int) -> np.ndarray:
    """Return the labels of the `max_clusters` largest clusters, sorted. `sizes[0]` is cluster 1."""
    return np.sort(np.argsort(-sizes, kind="stable")[:max_clusters]) + 1


def describe_method(statistics: ClusterStatistics) -> str:
    """Return the name of the clustering method with its main parameters."""
    match statistics["method"]:
        case "kmeans":
            return "k-means"
        case "fuzzy":
            return f"fuzzy c-means (exponent {statistics['exponent']:g})"
        case "dbscan":
            min_points = format_count(statistics["min_points"], "point")
            return f"DBSCAN (eps {statistics['eps']:.4g}, at least {min_points} per core sample)"
        case "agglomerative":
            return "Ward linkage" if statistics["linkage"] == "ward" else f"{statistics['linkage']} linkage"
