"""Correcting and filtering a table by its quality-control rows and blanks."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress
from typing import NamedTuple

import numpy as np

from discerna.commands.common.missing_patterns import find_class_dependent_features
from discerna.commands.common.quality_control.metrics import compute_blank_ratios, measure_quality
from discerna.commands.common.quality_control.result import (
    REMOVAL_REASONS,
    BatchRecord,
    Filter,
    QualityControl,
)
from discerna.core.dataset import Column, Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.io.options import ReadOptions
from discerna.numerics.subsampling import subsample_evenly
from discerna.preprocessing.drift_correction import (
    MIN_CURVE_ROWS,
    MIN_LEVEL_ROWS,
    BatchPlan,
    DriftCorrection,
    plan_batches,
)
from discerna.preprocessing.injections import Injections, RunLayout
from discerna.preprocessing.preparation import convert_to_logs, format_batches, remove_effects

DEFAULT_MAX_RSD = 30.0
"""In percent. The usual limits are 20 for LC-MS and 30 for GC-MS, and the default is the more lenient."""
DEFAULT_MIN_BLANK_RATIO = 3.0
"""Below this ratio, over a third of a feature's signal is background."""

_MIN_FALLBACK_SAMPLES = 8
"""The mean of fewer study samples reflects their biology as much as their batch."""
_MAX_PLOTTED_ROWS = 1500
_MAX_PLOTTED_VALUES = 5_000_000
_MIN_PLOTTED_ROWS = 200


class ControlledTable(NamedTuple):
    """All rows of a table with the retained features, after the `correction`."""

    data: Dataset
    layout: RunLayout
    correction: DriftCorrection | None
    record: QualityControl


def run_quality_control(
    data: Dataset,
    options: ReadOptions,
    log_base: float | None,
    is_dry_run: bool = False,
    exempt_features: Collection[str] = (),
) -> ControlledTable:
    """Measure, correct and filter the features, keeping `exempt_features`. A dry run only measures."""
    layout = RunLayout.from_dataset(data, options.qc, options.blank, options.order)
    # Without QC rows nothing is corrected, so rows need no batch.
    injections = layout.read_injections(data, is_strict=bool(options.qc) and not is_dry_run)
    if not injections.sample_mask.any() or not data.measured_count:
        raise DiscernaError("Quality control needs study samples with numeric variables, and there are none.")
    logs = convert_to_logs(data.X[:, : data.measured_count], log_base)
    plans = plan_batches(logs, injections)
    single_class_plans = _find_single_class_batches(data, injections, plans)
    qc_logs = logs[np.concatenate([plan.qc_indices for plan in plans])]
    max_points = np.clip(_MAX_PLOTTED_VALUES // logs.shape[1], _MIN_PLOTTED_ROWS, _MAX_PLOTTED_ROWS)
    used_indices = np.sort(np.concatenate([plan.indices for plan in plans]))
    point_indices = np.union1d(
        subsample_evenly(used_indices, max_points),
        subsample_evenly(used_indices[injections.qc_mask[used_indices]], max_points),
    )
    before, after, correction = measure_quality(logs, qc_logs, injections, point_indices), None, None
    if options.qc and not is_dry_run and (len(plans) > 1 or options.order):
        _check_design(data, injections, plans, single_class_plans)
        correction = DriftCorrection.fit(logs, injections.order, plans)
        qc_logs = np.vstack([values for _, values in correction.validate(logs, injections.order, plans)])
        corrected = logs - correction.estimate_effects(logs, injections, plans)
        after = measure_quality(corrected, qc_logs, injections, point_indices)
        del corrected

    is_scale_assumed = log_base is not None and options.log_base is None
    record = QualityControl(
        features=data.features[: data.measured_count],
        qc_count=int(injections.qc_mask.sum()),
        blank_count=int(injections.blank_mask.sum()),
        failed_row_numbers=[*data.row_numbers[plan.failed_indices].tolist() for plan in plans],
        batches=[
            BatchRecord(
                batch=plan.name,
                samples=int(injections.sample_mask[plan.indices].sum()),
                qc_rows=len(plan.qc_indices),
                correction="none" if correction is None else plan.method,
            )
            for plan in plans
        ],
        partly_corrected_batches=[plan.name for plan in plans if plan.is_partly_covered],
        single_class_batches=[plan.name for plan in single_class_plans],
        uncorrected_features=[]
        if correction is None
        else list(compress(data.features, np.isnan(correction.levels))),
        has_order=injections.order is not None,
        is_scale_assumed=is_scale_assumed,
        before=before,
        after=after,
        blank_ratios=compute_blank_ratios(logs, injections),
        missing_fractions=np.isnan(logs)[injections.sample_mask].mean(axis=0),
        # Ratios depend on the base of the logarithms, and a spectrum should not get holes unasked.
        limits={} if is_dry_run else _get_limits(options, not is_scale_assumed and data.axis is None),
        removed_indices={},
        point_batches=injections.batches[point_indices],
        point_order=(data.row_numbers if injections.order is None else injections.order)[point_indices],
        point_qc_mask=injections.qc_mask[point_indices],
        point_row_numbers=data.row_numbers[point_indices],
    )
    record = replace(record, removed_indices=_apply_filters(record, data, logs, injections, exempt_features))
    data, kept_indices = _remove_features(data, record)
    if correction is not None:
        # The shared curve is estimated again from the retained features, as it will be for new batches.
        correction, logs, X = correction.select_features(kept_indices), logs[:, kept_indices], data.X.copy()
        effects = correction.estimate_effects(logs, injections, plans)
        X[:, : len(kept_indices)] = remove_effects(X[:, : len(kept_indices)], effects, log_base)
        data = replace(data, X=X)
    return ControlledTable(data, layout, correction, record)


def _find_single_class_batches(
    data: Dataset, injections: Injections, plans: list[BatchPlan]
) -> list[BatchPlan]:
    y_encoded = np.where(injections.sample_mask, data.codes, -1)
    if len(plans) < 2 or len(np.setdiff1d(y_encoded, -1)) < 2:
        return []
    return [plan for plan in plans if len(np.setdiff1d(y_encoded[plan.indices], -1)) == 1]


def _check_design(
    data: Dataset, injections: Injections, plans: list[BatchPlan], single_class_plans: list[BatchPlan]
) -> None:
    """Raise DiscernaError if a correction would be unfounded, or would hide a confounded design."""
    sample_counts = {plan.name: injections.sample_mask[plan.indices].sum() for plan in plans}
    if not any(plan.method != "samples" and sample_counts[plan.name] for plan in plans):
        raise DiscernaError(
            f"There are too few QC rows for a correction, which needs {MIN_LEVEL_ROWS} in a batch of study "
            f"samples: {format_batches(plans)}."
        )
    if injections.order is not None and not any(plan.method == "curve" for plan in plans):
        raise DiscernaError(
            t"There are too few QC rows for a drift curve, which needs {MIN_CURVE_ROWS} in a batch, spread "
            t"among its samples: {format_batches(plans)}. "
            t"Remove {Option('order')} to go on without correcting drift."
        )
    single_class_names = {plan.name for plan in single_class_plans}
    y_encoded = np.where(injections.sample_mask, data.codes, -1)
    mixed_classes = {*y_encoded[plan.indices] for plan in plans if plan.name not in single_class_names}
    for plan in single_class_plans:
        class_index = y_encoded[plan.indices].max()
        if plan.method == "samples" or class_index not in mixed_classes:
            name = data.classes[class_index]
            cause = "it has too few QC rows" if plan.method == "samples" else "no batch has it beside another"
            raise DiscernaError(
                t"Batch {plan.name} cannot be corrected: it is wholly the class {name}, and {cause}, "
                t"so the effect of the batch cannot be told from that of the class. Measure the "
                t"classes in mixed batches, or leave the batch out with {Option('exclude_rows')}."
            )
    small = [
        plan
        for plan in plans
        if plan.method == "samples" and 0 < sample_counts[plan.name] < _MIN_FALLBACK_SAMPLES
    ]
    if small:
        raise DiscernaError(
            t"A batch needs {MIN_LEVEL_ROWS} QC rows or {_MIN_FALLBACK_SAMPLES} study samples: "
            t"{format_batches(small)}. Leave it out with {Option('exclude_rows')}."
        )
    order = injections.order
    if order is not None and any(len(np.unique(order[plan.indices])) < len(plan.indices) for plan in plans):
        notify(
            t"The injection order repeats. If it restarts in each run, name the runs with {Option('batch')}."
        )


def _get_limits(options: ReadOptions, uses_defaults: bool) -> dict[Filter, float]:
    limits: dict[Filter, float | None] = {
        "blank_ratio": options.min_blank_ratio,
        "missing": options.max_missing,
        "qc_rsd": options.max_rsd,
    }
    if uses_defaults and options.blank and options.min_blank_ratio is None:
        limits["blank_ratio"] = DEFAULT_MIN_BLANK_RATIO
    if uses_defaults and options.qc and options.max_rsd is None:
        limits["qc_rsd"] = DEFAULT_MAX_RSD
    return {name: limit for name, limit in limits.items() if limit is not None}


def _apply_filters(
    record: QualityControl,
    data: Dataset,
    logs: np.ndarray,
    injections: Injections,
    exempt_features: Collection[str],
) -> dict[Filter, np.ndarray]:
    """Return the features that each filter removes, of those that the earlier filters leave."""
    removed_indices, kept_mask = {}, np.ones(len(record.features), dtype=bool)
    for name, limit in record.limits.items():
        if name == "blank_ratio":
            mask = record.blank_ratios < limit
        elif name == "qc_rsd":
            mask = (record.after or record.before).rsds > limit
        else:  # a feature that one class lacks is a marker
            missing_mask = np.isnan(logs)[injections.sample_mask]
            mask = record.missing_fractions > limit / 100
            mask &= ~find_class_dependent_features(data.get_info().take(injections.sample_mask), missing_mask)
        mask &= [feature not in exempt_features for feature in record.features]
        removed_indices[name] = np.flatnonzero(mask & kept_mask)
        kept_mask &= ~mask
    if not kept_mask.any():
        counts = (f"{len(indices):,} {REMOVAL_REASONS[name]}" for name, indices in removed_indices.items())
        raise DiscernaError(
            t"The filters remove every variable: {format_list(counts)}. Relax {Option('max_rsd')}, "
            t"{Option('min_blank_ratio')} or {Option('max_missing')}."
        )
    return removed_indices


def _remove_features(data: Dataset, record: QualityControl) -> tuple[Dataset, np.ndarray]:
    """Return `data` without the filtered features, and the indices of the retained measured features."""
    reasons = {
        data.features[index]: REMOVAL_REASONS[name]
        for name, indices in record.removed_indices.items()
        for index in indices
    }
    if not reasons:
        return data, np.arange(len(record.features))
    indices = np.array([index for index, name in enumerate(data.features) if name not in reasons])
    columns = tuple(
        replace(column, role="unused", reason=reasons[column.name]) if column.name in reasons else column
        for column in data.origin.columns or [Column(name, "feature") for name in data.features]
    )
    data = replace(
        data,
        X=data.X.take(indices, axis=1),
        features=tuple(data.features[index] for index in indices),
        axis=None if data.axis is None else data.axis[indices],
        origin=replace(data.origin, columns=columns),
    )
    return data, indices[indices < len(record.features)]
