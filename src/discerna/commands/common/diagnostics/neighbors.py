"""Leave-one-out votes and nearest neighbors of kNN, Parzen windows and potential functions."""

from dataclasses import dataclass

import numpy as np

from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics
from discerna.commands.common.labeled import get_sample_info
from discerna.core.dataset import Dataset, DatasetInfo, encode_groups
from discerna.core.storable import storable
from discerna.estimators.neighbors.potential import PotentialFunctions
from discerna.estimators.neighbors.voting import NeighborVoteClassifier
from discerna.model_selection.budget import BUDGET
from discerna.numerics.subsampling import subsample_randomly

_MIN_QUERY_COUNT = 100
_MAX_QUERY_COUNT = 3000
_MAX_LISTED_SAMPLES = 200
_KERNEL_NEIGHBOR_COUNT = 5
"""Neighbors that are listed if every training sample has a weight."""
_MAX_TIED_NEIGHBORS = 10
"""Neighbors beyond k that are listed if they share the k-th vote."""
_MAX_LISTED_PAIRS = 200_000
_TIE_TOLERANCE = 1e-9
"""Relative difference below which two vote proportions are a tie."""


@storable("diagnostics.neighbor_list")
@dataclass(frozen=True, kw_only=True, eq=False)
class NeighborList:
    """Pairs of a query and one of its neighbors. Each attribute has shape (n_pairs,)."""

    query_ids: np.ndarray
    neighbor_ids: np.ndarray
    neighbor_classes: np.ndarray
    distances: np.ndarray
    vote_proportions: np.ndarray


@storable("diagnostics.outvoted_samples")
@dataclass(frozen=True, kw_only=True, eq=False)
class OutvotedSamples:
    """Samples for which another class gets more votes than the true class, the clearest cases first.

    `count` is the number of all such samples. The arrays list at most `_MAX_LISTED_SAMPLES` of them.
    """

    count: int
    ids: np.ndarray
    true_classes: np.ndarray
    true_class_votes: np.ndarray
    predicted_classes: np.ndarray
    predicted_class_votes: np.ndarray
    neighbors: NeighborList


@storable("diagnostics.leave_one_out_curve")
@dataclass(frozen=True, kw_only=True, eq=False)
class LeaveOneOutCurve:
    """The leave-one-out error at each of `parameter_values`, which are neighbor counts or bandwidths."""

    parameter_values: np.ndarray
    errors: np.ndarray
    selected_value: float
    is_neighbor_count: bool
    is_weighted_by_priors: bool


@storable("diagnostics.charges")
@dataclass(frozen=True, kw_only=True)
class ChargeSummary:
    """The outcome of training the charges of `PotentialFunctions`."""

    n_charged: int
    n_passes: int
    converged: bool


@storable("diagnostics.neighbors")
@dataclass(kw_only=True, eq=False, repr=False)
class NeighborDiagnostics(Diagnostics):
    """Leave-one-out votes on the training samples, or on a random subset of them.

    Attributes
    ----------
    n_samples : int
        Number of training samples.
    queries : DatasetInfo
        The samples that were left out, each together with the rest of its group.
    true_class_votes : ndarray of shape (n_queries,)
        Proportion of the vote for the true class.
    nearest_distances : ndarray of shape (n_queries,)
        Distance to the nearest sample of another group.
    curve : LeaveOneOutCurve or None
        None if computing it would exceed the cost limit.
    outvoted : OutvotedSamples or None
        None if the true class leads every vote.
    test_neighbors : NeighborList or None
        Neighbors of the complete test samples.
    charges : ChargeSummary or None
        The outcome of training the charges. None except for potential functions.
    """

    n_samples: int
    queries: DatasetInfo
    true_class_votes: np.ndarray
    nearest_distances: np.ndarray
    curve: LeaveOneOutCurve | None
    outvoted: OutvotedSamples | None
    test_neighbors: NeighborList | None
    charges: ChargeSummary | None

    @property
    def json_entries(self) -> dict[str, object]:
        """The `neighbours` entry of results.json."""
        n_outvoted = 0 if self.outvoted is None else self.outvoted.count
        return {"neighbours": {"judged": len(self.queries), "outvoted": n_outvoted}}


def diagnose_neighbors(best: BestPipeline) -> NeighborDiagnostics:
    """Classify training samples by leave-one-out, and list the neighbors of those that are outvoted."""
    classifier: NeighborVoteClassifier = best.pipeline.method
    data, n_samples = best.data, len(best.data)
    total_seconds = classifier.estimate_leave_one_out_seconds(n_samples, len(best.feature_names))
    affordable_count = n_samples * BUDGET.diagnostic_seconds / total_seconds
    max_queries = int(np.clip(affordable_count, _MIN_QUERY_COUNT, _MAX_QUERY_COUNT))
    query_indices = subsample_randomly(np.arange(n_samples), max_queries, best.seed)
    group_indices = encode_groups(data.groups, n_samples)
    votes, nearest_distances = classifier.cross_validate_votes(query_indices, group_indices)
    true_class_votes = votes[np.arange(len(query_indices)), data.codes[query_indices]]

    outvoted = None
    outvoted_queries = np.flatnonzero(true_class_votes < votes.max(axis=1) * (1 - _TIE_TOLERANCE))
    if len(outvoted_queries):
        order = np.lexsort((nearest_distances[outvoted_queries], true_class_votes[outvoted_queries]))
        listed_queries = outvoted_queries[order[:_MAX_LISTED_SAMPLES]]
        sample_indices = query_indices[listed_queries]
        ids = data.ids[sample_indices]
        outvoted = OutvotedSamples(
            count=len(outvoted_queries),
            ids=ids,
            true_classes=data.classes[data.codes[sample_indices]],
            true_class_votes=true_class_votes[listed_queries],
            predicted_classes=data.classes[votes[listed_queries].argmax(axis=1)],
            predicted_class_votes=votes[listed_queries].max(axis=1),
            neighbors=_list_neighbors(classifier, data, sample_indices, ids, group_indices),
        )
    return NeighborDiagnostics(
        n_samples=n_samples,
        queries=get_sample_info(data).take(query_indices),
        true_class_votes=true_class_votes,
        nearest_distances=nearest_distances,
        curve=_compute_curve(classifier, data, total_seconds),
        outvoted=outvoted,
        test_neighbors=_list_test_neighbors(best, max_queries),
        charges=_summarize_charges(classifier),
    )


def _compute_curve(
    classifier: NeighborVoteClassifier, data: Dataset, total_seconds: float
) -> LeaveOneOutCurve | None:
    """Compute the error curve or, if that is expensive, reuse the one from fitting or return None."""
    if total_seconds > BUDGET.diagnostic_seconds and classifier.curve_:
        curve = classifier.curve_
    elif total_seconds <= BUDGET.final_fit_seconds:
        curve = classifier.compute_error_curve(data.groups)
    else:
        return None
    is_neighbor_count = "n_neighbors" in curve
    return LeaveOneOutCurve(
        parameter_values=np.asarray(curve["n_neighbors" if is_neighbor_count else "bandwidth"]),
        errors=np.asarray(curve["error"]),
        selected_value=classifier.n_neighbors_ if is_neighbor_count else classifier.bandwidth_,
        is_neighbor_count=is_neighbor_count,
        is_weighted_by_priors=classifier.priors is not None,
    )


def _list_test_neighbors(best: BestPipeline, max_queries: int) -> NeighborList | None:
    if best.test is None:
        return None
    max_queries = min(max_queries, _MAX_LISTED_PAIRS // _count_listed_neighbors(best.pipeline.method))
    X_test = best.pipeline.transform(best.test.X[:max_queries])
    complete_indices = np.flatnonzero(~np.isnan(X_test).any(axis=1))
    if not len(complete_indices):
        return None
    return _list_neighbors(
        best.pipeline.method, best.data, X_test[complete_indices], best.test.ids[complete_indices]
    )


def _count_listed_neighbors(classifier: NeighborVoteClassifier) -> int:
    """Return the most neighbors to list for a sample: all that vote, if their number is fixed."""
    if isinstance(classifier, PotentialFunctions) or not hasattr(classifier, "n_neighbors_"):
        return _KERNEL_NEIGHBOR_COUNT
    return min(classifier.n_neighbors_ + _MAX_TIED_NEIGHBORS, _MAX_LISTED_PAIRS // _MAX_LISTED_SAMPLES)


def _list_neighbors(
    classifier: NeighborVoteClassifier,
    data: Dataset,
    queries: np.ndarray,
    query_ids: np.ndarray,
    group_indices: np.ndarray | None = None,
) -> NeighborList:
    """List the neighbors of `queries`: feature vectors or, with `group_indices`, indices into `data`."""
    pairs = classifier.list_neighbors(queries, _count_listed_neighbors(classifier), group_indices)
    return NeighborList(
        query_ids=query_ids[pairs["sample"]],
        neighbor_ids=data.ids[pairs["row"]],
        neighbor_classes=data.classes[data.codes[pairs["row"]]],
        distances=pairs["distance"].to_numpy(),
        vote_proportions=pairs["share"].to_numpy(),
    )


def _summarize_charges(classifier: NeighborVoteClassifier) -> ChargeSummary | None:
    if not isinstance(classifier, PotentialFunctions):
        return None
    return ChargeSummary(
        n_charged=int(np.count_nonzero(classifier.charges_)),
        n_passes=int(classifier.n_iter_),
        converged=bool(classifier.converged_),
    )
