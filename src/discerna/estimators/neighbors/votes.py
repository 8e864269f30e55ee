"""Weighted class votes for many values of k or of the bandwidth at once.

Queries are the last axis of most arrays, so that NumPy's inner loops are long. Samples at the same
distance divide their ranks equally, so that no result depends on the order of the samples.
"""

from dataclasses import dataclass

import numpy as np

from discerna.estimators.neighbors.distances import TIE_TOLERANCE
from discerna.estimators.neighbors.kernels import evaluate_kernel, iterate_kernel_weights
from discerna.numerics.scatter import invert_or_zero

PROXIMITY_VOTE = 0.5
"""The size of an extra vote that the classes divide by their proximity when priors are given.

Without it, equal counts would be decided by the class sizes. In cross-validation that favors the class of
the held-out sample, which has one training sample fewer.
"""

# Relative reduction of a tied vote that loses on proximity: decisive, but negligible in a probability.
_TIE_PENALTY = 1e-6


@dataclass(frozen=True)
class RankedNeighbors:
    """The classes and distances at the first ranks of each query.

    Ranks beyond the number of samples have no class, and lie at twice the distance of the last sample.

    Attributes
    ----------
    class_fractions : ndarray of shape (n_ranks, n_classes, n_queries)
        Fraction of each class among the samples that tie for each rank.
    distances : ndarray of shape (n_ranks, n_queries)
        Distance at each rank.
    """

    class_fractions: np.ndarray
    distances: np.ndarray


@dataclass(frozen=True)
class Votes:
    """The votes for each class, at each value of k or of the bandwidth.

    Attributes
    ----------
    totals : ndarray of shape (n_values, n_classes, n_queries)
        Sum of the weights of the voters.
    proximity : ndarray of shape (n_values, n_classes, n_queries)
        Sum of ``d_(k+1) - d_i`` over the voters, which breaks ties. Of two classes with equally many
        voters, the one with the smaller sum of distances has the greater proximity.
    """

    totals: np.ndarray
    proximity: np.ndarray

    def apply_class_weights(self, class_weights: np.ndarray) -> Votes:
        """Return the votes multiplied by `class_weights` (n_classes, n_queries or 1)."""
        return Votes(self.totals * class_weights, self.proximity * class_weights)


def rank_neighbors(
    distances: np.ndarray, labels: np.ndarray, n_classes: int, n_ranks: int, counts: np.ndarray | None = None
) -> RankedNeighbors:
    """Distribute sorted neighbors over the first `n_ranks` ranks.

    `distances`, `labels` and `counts` have shape (n_queries, list_length). `counts` is the number of
    identical samples that each neighbor represents, or None for 1.
    """
    n_queries = len(distances)
    distances, labels = np.ascontiguousarray(distances.T), labels.T
    groups = assign_tie_groups(distances, n_ranks)
    if counts is None and len(groups) == n_ranks and (groups[-1] == n_ranks - 1).all():  # No ties.
        one_hot = np.ascontiguousarray(labels)[:, None] == np.arange(n_classes)[:, None]
        return RankedNeighbors(one_hot.astype(float), distances)

    # The last of these groups collects the padding and the neighbors beyond `n_ranks`.
    n_groups = n_ranks + 1
    query_indices = np.arange(n_queries)
    used_mask = groups < n_ranks
    weights = used_mask * (1.0 if counts is None else counts.T)
    flat_indices = (groups * n_classes + labels) * n_queries + query_indices
    flat_counts = np.bincount(flat_indices.ravel(), weights.ravel(), n_groups * n_classes * n_queries)
    class_counts = flat_counts.reshape(n_groups, n_classes, n_queries)
    group_sizes = class_counts.sum(axis=1)
    class_fractions = class_counts / np.maximum(group_sizes, 1)[:, None]

    group_distances = np.full(n_groups * n_queries, np.inf)
    np.minimum.at(group_distances, (groups * n_queries + query_indices).ravel(), distances.ravel())
    group_distances[-n_queries:] = 2 * np.where(used_mask, distances, 0).max(axis=0)

    # The group of a rank is the number of groups that end at or before it.
    group_ends = np.minimum(np.cumsum(group_sizes[:-1], axis=0), n_ranks).astype(int)
    end_counts = np.bincount((group_ends * n_queries + query_indices).ravel(), minlength=n_groups * n_queries)
    rank_groups = np.cumsum(end_counts.reshape(n_groups, n_queries)[:-1], axis=0)
    class_offsets = np.arange(n_classes)[:, None] * n_queries
    fraction_indices = (rank_groups * (n_classes * n_queries) + query_indices)[:, None] + class_offsets
    return RankedNeighbors(
        class_fractions.ravel()[fraction_indices], group_distances[rank_groups * n_queries + query_indices]
    )


def assign_tie_groups(distances: np.ndarray, n_groups: int) -> np.ndarray:
    """Number the distinct values in each column of sorted `distances` (list_length, n_queries) from 0.

    Padding, and all values after the first `n_groups`, get the number `n_groups`.
    """
    groups = np.zeros(distances.shape, dtype=int)
    np.cumsum(distances[1:] > distances[:-1] * (1 + TIE_TOLERANCE), axis=0, out=groups[1:])
    return np.where(distances < np.inf, np.minimum(groups, n_groups), n_groups)


def count_neighbor_votes(
    ranked: RankedNeighbors, k_values: np.ndarray, weighting: str, has_priors: bool
) -> Votes:
    """Count the votes of the k nearest neighbors, for each of `k_values`.

    The `weighting` of neighbor i is "uniform" (1), "rank" (``k + 1 - i``), "distance" (``1 / d_i``) or
    "triangular" (``d_(k+1) - d_i``).
    """
    fractions, distances = ranked.class_fractions, ranked.distances
    ranks = np.arange(len(fractions))
    uniform_weights = (ranks < k_values[:, None]).astype(float)
    counts = _sum_over_ranks(uniform_weights, fractions)
    offsets = distances - distances[0]
    edge_offsets = offsets[k_values, None]
    proximity = counts * edge_offsets - _sum_over_ranks(uniform_weights, fractions * offsets[:, None])
    np.maximum(proximity, 0, out=proximity)

    if weighting == "triangular":
        return Votes(np.where(edge_offsets > 0, proximity, counts), proximity)
    if weighting == "distance":
        # Samples that coincide with the query, if there are any, are the only voters.
        inverse_distances = np.where(distances[0] > 0, invert_or_zero(distances), distances == 0)
        return Votes(_sum_over_ranks(uniform_weights, fractions * inverse_distances[:, None]), proximity)
    totals = counts
    if weighting == "rank":
        n_voters = counts.sum(axis=1, keepdims=True)
        totals = counts * n_voters - _sum_over_ranks(uniform_weights * ranks, fractions)
    return _add_proximity_vote(totals, proximity) if has_priors else Votes(totals, proximity)


def count_variable_window_votes(
    ranked: RankedNeighbors, k_values: np.ndarray, kernel: str, has_priors: bool
) -> Votes:
    """Count the votes of the k nearest neighbors with the weights ``kernel(d_i / d_(k+1))``."""
    if kernel == "rectangular":
        return count_neighbor_votes(ranked, k_values, "uniform", has_priors)
    totals = np.empty((len(k_values), *ranked.class_fractions.shape[1:]))
    for k_index, k in enumerate(k_values):
        weights = evaluate_kernel(kernel, ranked.distances[:k] * invert_or_zero(ranked.distances[k]))
        np.einsum("rq,rcq->cq", weights, ranked.class_fractions[:k], out=totals[k_index])
    return Votes(totals, count_neighbor_votes(ranked, k_values, "uniform", has_priors=False).proximity)


def count_fixed_window_votes(
    distances: np.ndarray, bandwidths: np.ndarray, kernel: str, sample_votes: np.ndarray, has_priors: bool
) -> Votes:
    """Count the votes of all samples with the weights ``kernel(distance / bandwidth)``.

    `distances` has shape (n_queries, n_samples). `sample_votes` (n_samples, n_classes) is the vote of each
    sample at weight 1.
    """

    def sum_votes(kernel_name: str) -> np.ndarray:
        all_weights = iterate_kernel_weights(distances, bandwidths, kernel_name)
        return np.stack([(weights @ sample_votes).T for weights in all_weights])

    totals = sum_votes(kernel)
    if kernel != "rectangular":
        return Votes(totals, np.zeros(totals.shape))
    proximity = sum_votes("triangular")
    return _add_proximity_vote(totals, proximity) if has_priors else Votes(totals, proximity)


def normalize_votes(votes: Votes) -> np.ndarray:
    """Convert votes to proportions (n_values, n_queries, n_classes), breaking ties by proximity.

    Classes that also tie in proximity get equal proportions, as do all classes if there is no voter.
    """
    totals = votes.totals
    max_totals = totals.max(axis=1, keepdims=True)
    leading_mask = totals >= max_totals * (1 - TIE_TOLERANCE)
    if np.count_nonzero(leading_mask) > max_totals.size:
        max_proximity = (votes.proximity * leading_mask).max(axis=1, keepdims=True)
        losing_mask = votes.proximity < max_proximity * (1 - TIE_TOLERANCE)
        leading_totals = np.where(max_totals > 0, max_totals * (1 - _TIE_PENALTY * losing_mask), 1.0)
        totals = np.where(leading_mask, leading_totals, totals)
    return (totals / totals.sum(axis=1, keepdims=True)).mT


def find_winners(proportions: np.ndarray) -> np.ndarray:
    """Return the index of the largest of `proportions` (..., n_classes).

    A tie is encoded as ``~index`` of the first tied class, which is negative.
    """
    winners = proportions.argmax(axis=-1)
    tied_mask = np.count_nonzero(proportions == proportions.max(axis=-1, keepdims=True), axis=-1) > 1
    return np.where(tied_mask, ~winners, winners)


def _add_proximity_vote(totals: np.ndarray, proximity: np.ndarray) -> Votes:
    extra_votes = PROXIMITY_VOTE * proximity * invert_or_zero(proximity.sum(axis=1, keepdims=True))
    return Votes(totals + extra_votes, proximity)


def _sum_over_ranks(weights: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Contract `weights` (n_values, n_ranks) with `values` (n_ranks, n_classes, n_queries)."""
    return (weights @ values.reshape(len(values), -1)).reshape(len(weights), *values.shape[1:])
