"""Nested cross-validation of the selection among candidates, from shared fits.

The samples are divided into B blocks, the outer folds. For each block, calibration and selection are
repeated on the other blocks alone, and the selected candidates predict the block. To select without
block i, block j needs scores from a fit that saw neither. The same fit serves the selection without j,
so B (B - 1) / 2 fits replace B (B - 1). Scheduled as a round-robin tournament, they also form B - 1
additional repeats of cross-validation.

A bootstrap of the out-of-fold predictions (Tsamardinos et al., 2018) is cheaper, but each sample has
contributed to the predictions of the others: on 60 x 300 noise it estimated an accuracy of 0.57.
"""

from dataclasses import dataclass

import numpy as np

from discerna.model_selection.blending import combine_probabilities
from discerna.model_selection.selection import CandidateSelector, DecisionObjective, SelectionRule
from discerna.model_selection.splits import Splits
from discerna.numerics.calibration import calibrate_scores
from discerna.numerics.threads import map_threads

MAX_BLOCKS = 10
"""The largest number of outer folds. The number of fits grows with its square."""

MERGED_BLOCKS = 5
"""The number of outer folds if the folds are merged to save time: ten folds then need 20 fits, not 55."""

_MAX_PARALLEL_SCORES = 2**25
"""Each block copies part of the scores, so above this size the blocks are processed one at a time."""


@dataclass(frozen=True, eq=False)
class NestedSplits:
    """The folds of ordinary cross-validation, extended with the inner folds of nested cross-validation.

    Attributes
    ----------
    splits : Splits
        The ordinary repeats, followed by those that hold out pairs of blocks. If the folds are merged, an
        added repeat may leave one block with the fold index -1, whose scores are then placeholders.
    n_ordinary_repeats : int
        The number of ordinary repeats.
    block_indices : ndarray of shape (n_samples,)
        The block of each sample. A block is a union of folds of the first repeat.
    pair_repeats : ndarray of shape (n_blocks, n_blocks)
        At [i, j], the repeat that scores block j for the selection without block i.
    """

    splits: Splits
    n_ordinary_repeats: int
    block_indices: np.ndarray
    pair_repeats: np.ndarray

    @property
    def n_blocks(self) -> int:
        """The number of outer folds."""
        return len(self.pair_repeats)

    def split_block(self, block: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the indices of the samples in `block` and outside it, and those of the inner scores.

        The last index the flattened (n_repeats, n_samples) scores, at the fits that held out `block` too.
        """
        inner_indices = np.flatnonzero(self.block_indices != block)
        inner_repeats = self.pair_repeats[block, self.block_indices[inner_indices]]
        score_indices = inner_repeats * len(self.block_indices) + inner_indices
        return np.flatnonzero(self.block_indices == block), inner_indices, score_indices


def make_nested_splits(splits: Splits, hold_out_pairs: bool, merge_folds: bool = False) -> NestedSplits:
    """Add the folds that hold out each pair of blocks.

    If `hold_out_pairs` is False none are added, and the first repeat approximates the inner folds. With
    `merge_folds`, the added repeats serve only as inner folds, so they omit a block that has no partner.
    """
    n_blocks = min(splits.n_folds, MERGED_BLOCKS if merge_folds else MAX_BLOCKS)
    blocks = np.arange(n_blocks)
    block_indices = splits.fold_indices[0] % n_blocks
    pair_repeats = np.zeros((n_blocks, n_blocks), dtype=int)
    fold_indices = [splits.fold_indices]
    if hold_out_pairs:
        for repeat, partners in enumerate(_schedule_round_robin(n_blocks), start=splits.n_repeats):
            pair_repeats[blocks, partners] = repeat
            held_out = blocks[partners != blocks] if merge_folds else blocks
            block_folds = np.full(n_blocks, -1)
            block_folds[held_out] = np.unique(np.minimum(blocks, partners)[held_out], return_inverse=True)[1]
            fold_indices.append(block_folds[block_indices])
    return NestedSplits(Splits(np.vstack(fold_indices)), splits.n_repeats, block_indices, pair_repeats)


def compute_nested_probabilities(
    scores: np.ndarray,
    nested_splits: NestedSplits,
    y_encoded: np.ndarray,
    group_indices: np.ndarray,
    objective: DecisionObjective,
    rule: SelectionRule,
) -> np.ndarray:
    """Compute the probabilities of each sample from candidates that were selected without its block.

    `scores` has shape (n_candidates, n_classes, n_repeats * n_samples), and the result
    (n_samples, n_classes).
    """
    n_samples = len(y_encoded)
    probabilities = np.empty((n_samples, scores.shape[1]))

    def predict_block(block: int) -> None:
        outer_indices, inner_indices, score_indices = nested_splits.split_block(block)
        inner_scores = np.take(scores, score_indices, axis=2)
        n_groups = len(np.unique(group_indices[inner_indices]))
        selector = CandidateSelector.from_scores(inner_scores, y_encoded[inner_indices], n_groups, objective)
        selection = selector.select(rule)
        selected = selection.indices
        outer_scores = np.stack([scores[index][:, outer_indices] for index in selected]).astype(float)
        calibrated = calibrate_scores(outer_scores, selector.inverse_temperatures[selected])
        probabilities[outer_indices] = combine_probabilities(calibrated, selection.blend)

    blocks = range(nested_splits.n_blocks)
    if scores.size < _MAX_PARALLEL_SCORES:
        map_threads(predict_block, blocks)
    else:
        for block in blocks:
            predict_block(block)
    return probabilities


def _schedule_round_robin(n_blocks: int) -> list[np.ndarray]:
    """Return the partner of each block in each round, such that every pair occurs once.

    This is the circle method: in round r, block i is paired with (r - i) modulo an odd number. The one
    block that this pairs with itself gets the last block if `n_blocks` is even, and no partner otherwise.
    """
    n_rounds = n_blocks if n_blocks % 2 else n_blocks - 1
    rounds = []
    for round_index in range(n_rounds):
        partners = (round_index - np.arange(n_rounds)) % n_rounds
        if n_rounds < n_blocks:
            unpaired = np.flatnonzero(partners == np.arange(n_rounds))[0]
            partners = np.append(partners, unpaired)
            partners[unpaired] = n_blocks - 1
        rounds.append(partners)
    return rounds
