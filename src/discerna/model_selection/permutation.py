"""A permutation test of the best cross-validated balanced accuracy or Q2, which includes the tuning.

Labels are permuted among the specimens of each fold. Every fold therefore keeps its class counts, and
all work that ignores the labels is done once. A specimen with several classes is permuted internally.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, repeat, takewhile
from typing import Literal

import numpy as np

from discerna.core.base import Step
from discerna.core.events import collect_notices
from discerna.core.storable import storable
from discerna.model_selection.engine import run_batch
from discerna.model_selection.job import Batch, ParameterGrid, ValidationJob
from discerna.model_selection.shortcuts import compute_shortcut_scores, make_batch_folds, transform_folds
from discerna.model_selection.splits import Splits
from discerna.model_selection.workers import map_tasks
from discerna.numerics.fold_views import RelabeledFolds
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import encode_one_hot

type PermutationMetric = Literal["balanced accuracy", "q2"]
"""Q2 = 1 - PRESS / TSS takes the class scores as predictions of the class indicators."""

_TIE_TOLERANCE = 1e-12
"""Scores that differ by less are equal up to rounding."""

_PERMUTATIONS_PER_TASK = 128

_PERMUTATIONS_PER_ROUND = 16 * _PERMUTATIONS_PER_TASK
"""The number of permutations whose scores are held for all candidates at once."""


@storable("permutation.result")
@dataclass(frozen=True)
class PermutationTestResult:
    """The score of the best candidate on the true labels, and on each permutation."""

    observed_score: float
    permuted_scores: np.ndarray

    @property
    def n_as_extreme(self) -> int:
        """The number of permutations that scored at least as high as the true labels, up to rounding."""
        return int((self.permuted_scores >= self.observed_score - _TIE_TOLERANCE).sum())

    @property
    def p_value(self) -> float:
        """The p-value, (1 + n_as_extreme) / (1 + n_permutations)."""
        return (1 + self.n_as_extreme) / (1 + len(self.permuted_scores))


def run_permutation_test(
    grids: Sequence[ParameterGrid],
    X: np.ndarray,
    y_encoded: np.ndarray,
    group_indices: np.ndarray,
    splits: Splits,
    n_permutations: int,
    seed: int,
    metric: PermutationMetric = "balanced accuracy",
) -> PermutationTestResult:
    """Cross-validate all grids on the true and on permuted labels, with the first repeat of `splits`."""
    job = ValidationJob(
        grids, X, y_encoded, Splits(splits.fold_indices[:1]), float if metric == "q2" else None
    )
    all_folds = [(0, fold) for fold in range(job.splits.n_folds)]
    batches = job.make_batches(dict.fromkeys(range(len(grids)), all_folds))
    labelings = permute_labels(y_encoded, group_indices, splits.fold_indices[0], n_permutations, seed)
    best_scores = np.concatenate(
        [
            _compute_best_scores(job, batches, round_labelings, metric)
            for round_labelings in _split_evenly(labelings, _PERMUTATIONS_PER_ROUND)
        ]
    )
    return PermutationTestResult(float(best_scores[0]), best_scores[1:])


def permute_labels(
    y_encoded: np.ndarray, group_indices: np.ndarray, fold_indices: np.ndarray, n_permutations: int, seed: int
) -> np.ndarray:
    """Return the true labels followed by permutations, of shape (1 + n_permutations, n_samples)."""
    rng = np.random.default_rng(seed)
    first_of_group = np.unique(group_indices, return_index=True)[1][group_indices]
    in_mixed_group = np.isin(group_indices, group_indices[y_encoded != y_encoded[first_of_group]])
    # A unit is a group of one class, which is permuted within its fold, or a sample of a mixed group,
    # which is permuted within that group. Its first sample represents it.
    representatives, unit_indices = np.unique(
        np.where(in_mixed_group, np.arange(len(y_encoded)), first_of_group), return_inverse=True
    )
    strata = np.where(in_mixed_group, -1 - group_indices, fold_indices)[representatives]
    unit_labels = y_encoded[representatives].astype(np.min_scalar_type(-y_encoded.max() - 1))
    labelings = np.tile(unit_labels, (1 + n_permutations, 1))
    for _, stratum in groupby(np.argsort(strata, kind="stable"), key=strata.__getitem__):
        units = list(stratum)
        labelings[1:, units] = rng.permuted(labelings[1:, units], axis=1)
    return labelings[:, unit_indices]


def _split_evenly(labelings: np.ndarray, max_length: int) -> list[np.ndarray]:
    return np.array_split(labelings, math.ceil(len(labelings) / max_length))


def _compute_best_scores(
    job: ValidationJob, batches: list[Batch], labelings: np.ndarray, metric: PermutationMetric
) -> np.ndarray:
    """Compute the highest score of any candidate for each labeling."""
    subsets = _split_evenly(labelings, _PERMUTATIONS_PER_TASK)
    tasks = [(batch, subset, metric) for batch in batches for subset in subsets]
    with collect_notices():
        results = iter(map_tasks(_compute_batch_losses, job, tasks, "Permuting the labels"))
    losses: dict[tuple[int, ...], np.ndarray] = {}
    for batch in batches:
        contributions = np.concatenate([next(results) for _ in subsets])
        losses[batch.grid_indices] = losses.get(batch.grid_indices, 0) + contributions
    return 1 - np.nanmin(np.hstack(list(losses.values())), axis=1)


def _compute_batch_losses(
    job: ValidationJob, task: tuple[Batch, np.ndarray, PermutationMetric]
) -> np.ndarray:
    """Compute the contribution of the test samples of a batch to 1 - score.

    The result has shape (n_labelings, n_candidates), with NaN where a candidate could not be fitted.
    """
    batch, labelings, metric = task
    labelings = labelings.astype(int)
    test_indices = np.concatenate(job.get_test_indices(batch))
    folds = make_batch_folds(job, batch)
    contributions = []
    for grid_index in batch.grid_indices:
        losses = []
        outputs = _predict_labelings(job, Batch((grid_index,), batch.folds), folds, labelings)
        for labeling, (y_pred, scores, failures) in zip(labelings, outputs):
            y_true, counts = labeling[test_indices], np.bincount(labeling, minlength=job.n_classes)
            if metric == "q2":
                assert scores is not None
                errors = scores.swapaxes(0, 1) - encode_one_hot(y_true, job.n_classes)
                press = np.einsum("pnk,pnk->p", errors, errors)
                losses.append(press / (counts.sum() - counts @ counts / counts.sum()))
            else:
                losses.append(1 / (job.n_classes * counts[y_true]) @ (y_pred != y_true[:, None]))
            losses[-1][failures] = np.nan
        contributions.append(np.array(losses))
    if folds is not None:
        folds.clear_cache()
    return np.hstack(contributions)


def _predict_labelings(
    job: ValidationJob, batch: Batch, folds: Folds | None, labelings: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray | None, list[int]]]:
    """Cross-validate a batch of one grid on each labeling.

    Yield the predictions (n_test, n_points), the class scores (n_test, n_points, n_classes), which may be
    None if `job` keeps none, and the indices of the points that failed.
    """
    grid = job.grids[batch.grid_indices[0]]
    shortcut_scores = repeat(None) if folds is None else _score_labelings(folds, grid, labelings)
    for labeling, scores in zip(labelings, shortcut_scores):
        if folds is None or scores is None or np.isnan(scores.sum()):
            (result,) = run_batch(job.replace_labels(labeling), batch)
            yield result.predictions, result.scores, list(result.failures)
        else:
            scores = scores[:, folds.valid_test_mask].swapaxes(0, 1)
            yield scores.argmax(axis=-1), scores, []


def _score_labelings(folds: Folds, grid: ParameterGrid, labelings: np.ndarray) -> Iterator[np.ndarray | None]:
    """Yield the shortcut's scores for each labeling, or None. Leading label-free steps run once."""
    label_free_steps = takewhile(lambda step: isinstance(step, Step) and not step.requires_y, grid.steps)
    n_shared = len(list(label_free_steps))
    shared = (
        None if grid.has_closed_form else transform_folds(folds, replace(grid, steps=grid.steps[:n_shared]))
    )
    if shared is None:
        yield from repeat(None)
    elif n_shared == len(grid.steps):
        yield from grid.method.cross_validate_permutations(shared, labelings, grid.points)
    else:
        for labeling in labelings:
            relabeled = RelabeledFolds(shared, labeling)
            shortcut = compute_shortcut_scores(relabeled, replace(grid, steps=grid.steps[n_shared:]))
            relabeled.clear_cache()
            yield None if shortcut is None else shortcut[0]
