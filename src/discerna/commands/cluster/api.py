"""`discerna.cluster`."""

from collections.abc import Sequence
from typing import Any, Unpack

from discerna.commands.api import CommonKeywords, document_common_parameters, run_analysis
from discerna.commands.cluster.options import ClusterMethod, Initialization, Linkage
from discerna.commands.cluster.result import ClusterResult


@document_common_parameters
def cluster(
    data: Any,
    y: Any = None,
    *,
    groups: Any = None,
    test: Any = None,
    seed: int = 0,
    method: ClusterMethod | None = None,
    clusters: int | None = None,
    preprocess: str | Sequence[str] = (),
    components: int | None = None,
    init: Initialization | None = None,
    centres: Any = None,
    starts: int | None = None,
    exponent: float | None = None,
    eps: float | None = None,
    min_points: int | None = None,
    linkage: Linkage | None = None,
    **keywords: Unpack[CommonKeywords],
) -> ClusterResult:
    """Cluster the samples, and compare the clusters with their classes if they have any.

    Parameters
    ----------
    {data}
    method : {"kmeans", "fuzzy", "dbscan", "agglomerative"}, default=None
        The algorithm. None selects the first of these that accepts all other options given.
    clusters : int, default=None
        The number of clusters. None selects the number with the highest mean silhouette.
    preprocess : str or sequence of str, default=()
        The preprocessing steps, such as "snv,d1". By default tables are autoscaled and spectra are
        left unchanged. "none" keeps the units of the variables.
    components : int, default=None
        If given, the samples are clustered on this many principal components.
    init : {"k-means++", "first"}, default=None
        The initial centres of k-means and fuzzy c-means: k-means++ (also for None), or the first samples.
    centres : str, Path, array-like or DataFrame, default=None
        Initial centres of shape (n_clusters, n_features), with the columns and units of `data`.
    starts : int, default=None
        The number of k-means++ initialisations. None means 10.
    exponent : float, default=None
        The exponent of fuzzy c-means, from 1.01 to 10. None means 2, or less if centres coincide.
    eps : float, default=None
        The neighbourhood radius of DBSCAN, after preprocessing. None derives it from the k-distances.
    min_points : int, default=None
        The number of samples within `eps` of a core sample, itself included. None means
        ``max(5, round(log(n_samples)))``.
    linkage : {"ward", "average", "complete", "single", "centroid"}, default=None
        The distance between clusters in agglomerative clustering. None means "ward".
    {keywords}

    Returns
    -------
    ClusterResult
        A `Result` whose `labels` number the clusters from 1, with 0 for noise, and whose `cluster`
        holds their statistics.

    Examples
    --------
    >>> import discerna
    >>> result = discerna.cluster([[0.0], [1.0], [10.0], [11.0]], clusters=2)
    >>> result.labels.tolist()
    [1, 1, 2, 2]
    """
    options = {
        "method": method,
        "clusters": clusters,
        "preprocess": preprocess,
        "components": components,
        "init": init,
        "centres": centres,
        "starts": starts,
        "exponent": exponent,
        "eps": eps,
        "min_points": min_points,
        "linkage": linkage,
    }
    return run_analysis(
        "cluster",
        ClusterResult,
        data,
        y,
        groups=groups,
        test=test,
        seed=seed,
        options=options,
        keywords=keywords,
    )
