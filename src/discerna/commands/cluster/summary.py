"""The summary and the methods paragraph of `discerna cluster`."""

import math

from discerna.commands.cluster.options import DEFAULT_START_COUNT, ClusterOptions
from discerna.commands.cluster.result import ClusterResult, ClusterStatistics, describe_method
from discerna.commands.common.unlabeled import format_preprocessing
from discerna.core.formatting import format_count
from discerna.core.messages import Message, Option

_MAX_LISTED_SIZES = 8


def build_summary(result: ClusterResult) -> list[str]:
    """Describe the clusters, the evidence that they are real, and their agreement with the classes."""
    statistics = result.cluster
    method = f"by {describe_method(statistics)} on the variables {format_preprocessing(result.preprocessing)}"
    if statistics["clusters"] == 0:
        return [
            Message(
                t"No cluster was found {method}: all samples are noise. "
                t"Raise {Option('eps')}, or lower {Option('min_points')}."
            )
        ]

    headline = (
        f"{format_count(statistics['clusters'], 'cluster')} of {_format_sizes(statistics)} samples, {method}."
    )
    if statistics["silhouette"] <= statistics.get("chance_silhouette", -math.inf):
        headline += " They may be arbitrary partitions of a single group."
    sentences = [headline]
    if "noise" in statistics:
        sentences.append(
            f"Noise, in no cluster (numbered 0): {statistics['noise']:,} of {len(result.data):,} samples."
        )
    if not math.isnan(statistics["silhouette"]):
        sentences.append(_describe_silhouette(statistics))
    if "suggested" in statistics:
        sentences.append(f"The silhouette is highest at {format_count(statistics['suggested'], 'cluster')}.")
    if "sum_squares" in statistics:
        sentences.append(
            f"Distances to the centres sum to {_format_sum(statistics['sum_distances'])}, "
            f"and their squares to {_format_sum(statistics['sum_squares'])}."
        )
    if "agreement" in statistics:
        agreement = statistics["agreement"]
        sentences.append(
            f"With each cluster paired with one class, {agreement['matched']:.1%} of the samples match "
            f"(adjusted Rand index {agreement['adjusted_rand']:.2f}; chance gives 0)."
        )
    return sentences


def build_methods(result: ClusterResult) -> str:
    """Describe the method, its initialization and the automatic choices, for a paper."""
    options: ClusterOptions = result.recipe.options
    method = result.cluster["method"]
    sentences = [
        f"The samples were clustered by {describe_method(result.cluster)}, with Euclidean distance on the "
        f"variables {format_preprocessing(result.preprocessing)}."
    ]
    if method in ("kmeans", "fuzzy"):
        sentences.append(f"The centres were initialised from {_describe_initialization(options)}.")
    if method == "dbscan":
        if options.eps is None:
            sentences.append("Eps was set just past the knee of the k-distance plot.")
    elif options.clusters is None and options.centres is None:
        sentences.append("The number of clusters was the one with the highest mean silhouette.")
    if "chance_silhouette" in result.cluster:
        sentences.append(
            "The mean silhouette was compared with that of k-means on simulated normal and uniform data with "
            "the same principal variances."
        )
    return " ".join(sentences)


def _describe_silhouette(statistics: ClusterStatistics) -> str:
    silhouette = statistics["silhouette"]
    null_silhouette = statistics.get("chance_silhouette")
    opening = f"Their silhouette is {silhouette:.2f}"
    scale = "Well-separated groups give nearly 1."
    if null_silhouette is None:
        return f"{opening}. {scale}"
    if silhouette <= null_silhouette:
        return f"{opening}, and data without groups reach {null_silhouette:.2f}."
    return f"{opening}, where data without groups reach {null_silhouette:.2f}. {scale}"


def _describe_initialization(options: ClusterOptions) -> str:
    if options.centres is not None:
        return "given points"
    if options.init == "first":
        return "the first samples"
    return f"the best of {options.starts or DEFAULT_START_COUNT} k-means++ starts"


def _format_sizes(statistics: ClusterStatistics) -> str:
    sizes = statistics["sizes"]
    if len(sizes) > _MAX_LISTED_SIZES:
        return f"{sizes.min():,} to {sizes.max():,}"
    return " + ".join(f"{size:,}" for size in sizes)


def _format_sum(value: float) -> str:
    return f"{value:,.3f}" if 1 <= value < 1e4 else f"{value:.5g}"
