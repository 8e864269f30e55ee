"""Correction of drift and batch effects from quality-control rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from discerna.core.storable import storable
from discerna.numerics.drift import (
    ControlSeries,
    compute_means,
    find_outliers,
    mask_outliers,
    predict_controls,
    select_penalties,
)
from discerna.numerics.medians import compute_medians
from discerna.preprocessing.injections import Injections

type BatchMethod = Literal["curve", "level", "samples"]
"""A batch is corrected by a curve through its QC rows, by their mean, or by the mean of its study samples."""

MIN_CURVE_ROWS = 4
"""With fewer QC rows, drift cannot be told from noise."""
MIN_LEVEL_ROWS = 2
"""The noise of a single QC row would be passed on, undetected, to its whole batch."""
_MIN_CURVE_COVERAGE = 0.5
"""The fraction of the study samples that must lie between the QC rows, beyond which a curve is constant."""
_MIN_FULL_COVERAGE = 0.8
"""Below this fraction, the drift that remains is reported."""
_MAX_VALIDATION_FOLDS = 5
_ADJACENT_ROWS = 3
_MIN_SHARED_SHIFT = 0.5
"""An outlying QC row is kept if the study samples on its sides show this fraction of its deviation."""


class BatchPlan(NamedTuple):
    """The rows of one batch in injection order: all, the usable QC rows, and the failed QC injections."""

    name: str
    indices: np.ndarray
    qc_indices: np.ndarray
    failed_indices: np.ndarray
    method: BatchMethod
    is_partly_covered: bool
    """Whether many study samples lie outside the range of a curve."""


def plan_batches(logs: np.ndarray, injections: Injections) -> list[BatchPlan]:
    """Choose the method of each batch, by the number and the positions of its usable QC rows."""
    plans = []
    for name, indices in injections.get_batch_indices().items():
        qc_indices = indices[injections.qc_mask[indices]]
        failed_mask = _find_failed_injections(
            logs[indices], injections.qc_mask[indices], injections.order is not None
        )
        count = np.count_nonzero(~failed_mask)
        method: BatchMethod = "level" if count >= MIN_LEVEL_ROWS else "samples"
        usable_indices, coverage = qc_indices[~failed_mask], 0.0
        if injections.order is not None and count >= MIN_CURVE_ROWS:
            first, last = injections.order[usable_indices[[0, -1]]]
            sample_order = injections.order[indices[~injections.qc_mask[indices]]]
            coverage = np.mean((first <= sample_order) & (sample_order <= last)) if len(sample_order) else 1
        if coverage >= _MIN_CURVE_COVERAGE:
            method = "curve"
        is_partly_covered = bool(_MIN_CURVE_COVERAGE <= coverage < _MIN_FULL_COVERAGE)
        plans.append(
            BatchPlan(name, indices, usable_indices, qc_indices[failed_mask], method, is_partly_covered)
        )
    return plans


@storable("drift_correction")
@dataclass(frozen=True, eq=False)
class DriftCorrection:
    """Brings the QC rows of any batch to the level that they had in training. It uses no labels.

    The methods take natural logarithms `logs` (n_samples, n_features), with NaN for a non-detect.

    Attributes
    ----------
    levels : ndarray of shape (n_features,)
        The mean logarithm of the training QC rows, or NaN for a feature that they lack.
    shared_penalty : float
        The smoothness of the curve that the features share.
    penalties : ndarray of shape (n_features,) or None
        The smoothness of each feature's own curve. None if only the levels of the batches are corrected.
    """

    levels: np.ndarray
    shared_penalty: float = 0.0
    penalties: np.ndarray | None = None

    @classmethod
    def fit(cls, logs: np.ndarray, order: np.ndarray | None, plans: list[BatchPlan]) -> Self:
        """Estimate the levels and the smoothness from the QC rows of `plans`."""
        values = [mask_outliers(logs[plan.qc_indices]) for plan in plans]
        levels = compute_means(np.vstack(values))
        if order is None:
            return cls(levels)
        pairs = ((plan, batch) for plan, batch in zip(plans, values) if plan.method == "curve")
        return cls(
            levels, *select_penalties([ControlSeries(batch, order[plan.qc_indices]) for plan, batch in pairs])
        )

    def select_features(self, indices: np.ndarray) -> Self:
        """Return the correction of the features at `indices`."""
        penalties = None if self.penalties is None else self.penalties[indices]
        return replace(self, levels=self.levels[indices], penalties=penalties)

    def estimate_effects(
        self, logs: np.ndarray, injections: Injections, plans: list[BatchPlan]
    ) -> np.ndarray:
        """Return what to subtract from `logs`."""
        effects, anchored_mask = np.zeros(logs.shape), np.zeros(len(logs), dtype=bool)
        for plan in plans:
            if plan.method != "samples":
                effects[plan.indices] = self._estimate_batch(logs, injections.order, plan)
                anchored_mask[plan.indices] = True
        if unanchored := [plan for plan in plans if plan.method == "samples"]:
            anchored_mask &= injections.sample_mask
            target = compute_means(logs[anchored_mask] - effects[anchored_mask])
            for plan in unanchored:
                sample_indices = plan.indices[injections.sample_mask[plan.indices]]
                offsets = compute_means(logs[sample_indices], MIN_LEVEL_ROWS) - target
                effects[plan.indices] = _fill_unknown_effects(offsets[None])
        effects[:, np.isnan(self.levels)] = 0  # these may be no peaks at all, but an age or a weight
        return effects

    def validate(
        self, logs: np.ndarray, order: np.ndarray | None, plans: list[BatchPlan]
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the indices of QC rows, and their logarithms as corrected by the batch's other QC rows.

        The ends of a curve are not left out, since study samples lie between QC rows.
        """
        for plan in plans:
            candidates = plan.qc_indices[1:-1] if plan.method == "curve" else plan.qc_indices
            n_folds = 0 if plan.method == "samples" else min(len(candidates), _MAX_VALIDATION_FOLDS)
            for fold in range(n_folds):
                indices = candidates[fold::n_folds]
                fold_plan = plan._replace(indices=indices, qc_indices=np.setdiff1d(plan.qc_indices, indices))
                yield indices, logs[indices] - self._estimate_batch(logs, order, fold_plan)

    def _estimate_batch(self, logs: np.ndarray, order: np.ndarray | None, plan: BatchPlan) -> np.ndarray:
        values = mask_outliers(logs[plan.qc_indices])
        expected = compute_means(values, min(MIN_LEVEL_ROWS, len(values)))[None]
        if plan.method == "curve" and self.penalties is not None and order is not None:
            series = ControlSeries(values, order[plan.qc_indices])
            curves = predict_controls(series, order[plan.indices], self.shared_penalty, self.penalties)
            expected = np.where(np.isnan(expected), np.nan, curves)
        return _fill_unknown_effects(expected - self.levels)


def _find_failed_injections(logs: np.ndarray, qc_mask: np.ndarray, is_ordered: bool) -> np.ndarray:
    """Return the mask of the QC rows of one batch in which most values are outlying or lost.

    If the adjacent study samples deviate too, the instrument did, and the QC row is needed to correct them.
    """
    values = logs[qc_mask]
    expected_mask = 2 * (~np.isnan(values)).sum(axis=0) > len(values)
    bad_counts = (find_outliers(values) | np.isnan(values))[:, expected_mask].sum(axis=1)
    failed_mask = 2 * bad_counts > expected_mask.sum()
    if not (is_ordered and failed_mask.any()):
        return failed_mask
    qc_shifts, sample_shifts = (
        compute_medians((rows - compute_medians(rows)).T) for rows in (values, logs[~qc_mask])
    )
    for index in np.flatnonzero(failed_mask):
        position = np.count_nonzero(~qc_mask[: np.flatnonzero(qc_mask)[index]])
        adjacent = sample_shifts[max(position - _ADJACENT_ROWS, 0) : position + _ADJACENT_ROWS]
        shift = qc_shifts[index]
        is_shared = compute_medians(adjacent[:, None])[0] * shift > _MIN_SHARED_SHIFT * shift**2
        failed_mask[index] = (
            not is_shared or 2 * np.isnan(values[index, expected_mask]).sum() > expected_mask.sum()
        )
    return failed_mask


def _fill_unknown_effects(effects: np.ndarray) -> np.ndarray:
    """Give a feature that the QC rows lack the median effect of the other features, row by row."""
    unknown_mask = np.isnan(effects)
    if not unknown_mask.any():
        return effects
    return np.where(unknown_mask, np.nan_to_num(compute_medians(effects.T))[:, None], effects)
