"""The winning class at every k, in one pass over each neighbor list.

This fuses `rank_neighbors`, `count_neighbor_votes`, `normalize_votes` and `find_winners` of the module
`votes`, for millions of lists.
"""

import numpy as np

from discerna.estimators.neighbors.distances import TIE_TOLERANCE
from discerna.estimators.neighbors.neighbor_lists import NeighborLists
from discerna.numerics.compilation import compile_kernel


def compute_winners(
    neighbors: NeighborLists,
    y_encoded: np.ndarray,
    sample_counts: np.ndarray | None,
    k_values: np.ndarray,
    class_weights: np.ndarray,
    *,
    is_triangular: bool,
    proximity_weight: float,
) -> np.ndarray:
    """Compute the winning class (n_queries, n_values) at each of `k_values`, encoded as in `find_winners`.

    `y_encoded` and `sample_counts` give the class and the multiplicity of each indexed sample, and
    `class_weights` has shape (n_classes, n_queries). Votes are uniform unless `is_triangular`.
    `proximity_weight` is the size of the extra vote that the classes divide by their proximity.
    """
    k_order = np.argsort(k_values)
    winners = np.empty((len(neighbors.indices), len(k_values)), dtype=np.int32)
    # An empty array stands for multiplicities of 1, so that numba compiles only one signature.
    counts = np.ones((0, 0)) if sample_counts is None else sample_counts[neighbors.indices].astype(float)
    _scan_lists(
        np.ascontiguousarray(neighbors.distances),
        y_encoded.take(neighbors.indices),
        counts,
        k_values[k_order],
        k_order,
        np.array(class_weights.T, order="C"),
        is_triangular,
        proximity_weight,
        winners,
    )
    return winners


@compile_kernel(error_model="numpy")
def _scan_lists(
    distances: np.ndarray,
    labels: np.ndarray,
    counts: np.ndarray,
    k_values: np.ndarray,
    output_columns: np.ndarray,
    class_weights: np.ndarray,
    is_triangular: bool,
    proximity_weight: float,
    winners: np.ndarray,
) -> None:
    """Fill `winners`. `k_values` must be ascending. An offset is a distance minus the list's first one."""
    list_length, n_classes = distances.shape[1], class_weights.shape[1]
    # A class gets a slot when it first occurs in a list, so the cost does not grow with `n_classes`.
    class_slots, slot_classes = np.full(n_classes, -1), np.empty(n_classes, dtype=np.int64)
    # For each slot: the count and the summed offsets in the complete tie groups, and the count in the
    # current group.
    class_counts, offset_sums, group_counts = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    slot_weights, votes, proximity = np.empty(n_classes), np.empty(n_classes), np.empty(n_classes)
    for q in range(len(distances)):
        min_distance = distances[q, 0]
        n_slots, position = 0, 0
        total_count, total_offset = 0.0, 0.0
        group_size, group_offset = 0.0, 0.0
        for k_index in range(len(k_values)):
            k = k_values[k_index]
            # Accumulate complete tie groups, until the current group contains rank k + 1.
            while total_count + group_size <= k:
                for slot in range(n_slots):
                    class_counts[slot] += group_counts[slot]
                    offset_sums[slot] += group_counts[slot] * group_offset
                    group_counts[slot] = 0.0
                total_count += group_size
                total_offset += group_size * group_offset
                if position == list_length or distances[q, position] == np.inf:
                    # Ranks beyond the end of the list lie at twice the last distance.
                    group_offset, group_size = 2 * group_offset + min_distance, np.inf
                    break
                group_offset, group_size = distances[q, position] - min_distance, 0.0
                while True:
                    label = np.uint32(labels[q, position])
                    if class_slots[label] < 0:
                        class_slots[label], slot_classes[n_slots] = n_slots, label
                        slot_weights[n_slots] = class_weights[q, label]
                        class_counts[n_slots] = offset_sums[n_slots] = group_counts[n_slots] = 0.0
                        n_slots += 1
                    count = counts[q, position] if len(counts) else 1.0
                    group_counts[np.uint64(class_slots[label])] += count
                    group_size += count
                    position += 1
                    if position == list_length:
                        break
                    if distances[q, position] > distances[q, position - 1] * (1 + TIE_TOLERANCE):
                        break

            group_fraction = (k - total_count) / group_size if k > total_count else 0.0
            count_factor, proximity_factor = 1.0, 0.0
            if total_count > 0 and group_offset > 0:
                if is_triangular:
                    count_factor, proximity_factor = 0.0, 1.0
                elif proximity_weight:
                    proximity_factor = proximity_weight / (total_count * group_offset - total_offset)
            max_vote, second_vote, best_slot = 0.0, 0.0, 0
            for slot in range(n_slots):
                proximity[slot] = slot_weights[slot] * (class_counts[slot] * group_offset - offset_sums[slot])
                count = class_counts[slot] + group_fraction * group_counts[slot]
                vote = count_factor * slot_weights[slot] * count + proximity_factor * proximity[slot]
                votes[slot] = vote
                best_slot = slot if vote > max_vote else best_slot
                second_vote = max(second_vote, min(vote, max_vote))
                max_vote = max(max_vote, vote)
            winner = slot_classes[best_slot]
            if max_vote == 0:
                winner = ~0
            elif second_vote >= max_vote * (1 - TIE_TOLERANCE):
                winner = _break_tie(votes, proximity, slot_classes, n_slots, max_vote)
            winners[q, np.uint64(output_columns[k_index])] = winner
        for slot in range(n_slots):
            class_slots[slot_classes[slot]] = -1


@compile_kernel(inline="always")
def _break_tie(
    votes: np.ndarray, proximity: np.ndarray, slot_classes: np.ndarray, n_slots: int, max_vote: float
) -> int:
    """Return the leading class of greatest proximity, or the complement of the first one if several tie."""
    min_leading_vote, max_proximity = max_vote * (1 - TIE_TOLERANCE), 0.0
    for slot in range(n_slots):
        if votes[slot] >= min_leading_vote:
            max_proximity = max(max_proximity, proximity[slot])
    winner, n_tied = len(slot_classes), 0
    for slot in range(n_slots):
        if votes[slot] >= min_leading_vote and proximity[slot] >= max_proximity * (1 - TIE_TOLERANCE):
            winner = min(winner, slot_classes[slot])
            n_tied += 1
    return winner if n_tied == 1 else ~winner
