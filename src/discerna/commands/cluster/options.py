"""The options of `discerna cluster`."""

from dataclasses import dataclass
from typing import Literal

from discerna.commands.common.options import PREPROCESS_HELP
from discerna.core.options import define_option

DEFAULT_START_COUNT = 10

# These are not `type` statements, because the option parser reads the choices from the annotations.
ClusterMethod = Literal["kmeans", "fuzzy", "dbscan", "agglomerative"]
Initialization = Literal["k-means++", "first"]
Linkage = Literal["ward", "average", "complete", "single", "centroid"]


@dataclass(frozen=True, kw_only=True)
class ClusterOptions:
    """The clustering method and its parameters. None means that an option was not given."""

    method: ClusterMethod | None = define_option(
        None, "The algorithm. By default k-means, unless another option belongs to another method."
    )
    clusters: int | None = define_option(
        None, "The number of clusters. By default the one with the highest silhouette.", minimum=1
    )
    preprocess: tuple[str, ...] = define_option((), PREPROCESS_HELP)
    components: int | None = define_option(None, "Cluster on this many principal components.", minimum=1)
    init: Initialization | None = define_option(
        None, "k-means and fuzzy: start from k-means++ centres (the default) or from the first rows."
    )
    centres: str | None = define_option(
        None,
        "k-means and fuzzy: a file of initial centres, with the data's columns and units.",
        is_path=True,
    )
    starts: int | None = define_option(
        None,
        f"k-means and fuzzy: the number of initialisations ({DEFAULT_START_COUNT}).",
        minimum=1,
        maximum=1000,
    )
    exponent: float | None = define_option(
        None,
        "Fuzzy: the fuzziness exponent. By default 2, or less if centres coincide.",
        minimum=1.01,
        maximum=10,
    )
    eps: float | None = define_option(
        None,
        "DBSCAN: the neighbourhood radius, after preprocessing. By default from the k-distance plot.",
        minimum=0,
    )
    min_points: int | None = define_option(
        None,
        "DBSCAN: the samples within eps of a core sample, itself included (5, more for large data).",
        minimum=1,
    )
    linkage: Linkage | None = define_option(None, "Agglomerative: the distance between clusters (ward).")
