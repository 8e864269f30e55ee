"""The sentences, tables and figures on quality control, which every command's report can have."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from discerna.commands.common.quality_control.result import Filter, QualityControl, QualitySnapshot
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Message, Option
from discerna.figures import base
from discerna.figures.base import Figure, Trace
from discerna.reporting.sections import Item, Section

_REFERENCE_RSD = 20
"""The usual limit for LC-MS, in percent, which the summary counts against."""
_MAX_PLOTTED_RSD = 100
_RATIO_TICKS = (0.001, 0.01, 0.1, 0.25, 0.5, 0.8, 1, 1.25, 2, 4, 10, 100, 1000)
_FILTER_PHRASES: dict[Filter, str] = {
    "blank_ratio": "a mean below {:g} times that of the blanks",
    "missing": "more than {:g}% of values missing (unless that depends on the class)",
    "qc_rsd": "a QC RSD above {:g}%",
}
_CORRECTION_TITLES = {
    "curve": "Curve fitted to the QC samples",
    "level": "Mean of the QC samples",
    "samples": "Mean of the study samples",
    "none": "None",
}


def describe_limitations(record: QualityControl) -> Iterator[str]:
    """Yield a sentence for each way in which the correction is incomplete."""
    if record.after is None:
        return

    def list_batches(correction: str) -> str:
        return format_list(batch["batch"] for batch in record.batches if batch["correction"] == correction)

    if record.single_class_batches:
        yield (
            f"Each of these batches is wholly one class: {format_list(record.single_class_batches)}. "
            "What the QC rows leave of their batch effect cannot be corrected, and may pass for a "
            "difference between classes."
        )
    if record.has_order and (names := list_batches("level")):
        yield f"Too few spaced QC rows for a curve, so drift remains within these batches: {names}."
    if names := format_list(record.partly_corrected_batches):
        yield f"Drift remains before the first or after the last QC row of these batches: {names}."
    if names := list_batches("samples"):
        yield (
            f"For lack of QC rows, these batches were only centred on their study samples: {names}. "
            "Their drift remains, and real differences shrink if their mix of samples is unusual."
        )


def describe_quality(record: QualityControl) -> Iterator[str]:
    """Yield the sentences on the precision, the drift and the filters."""
    before, after = record.before, record.after
    if np.isfinite(before.rsds).any():
        text = f"In {format_count(record.qc_count, 'QC row')}, {_describe_rsds(before)}."
        if after is not None and np.isfinite(after.rsds).any():
            text += f" After the correction, in QC rows that were left out of it, {_describe_rsds(after)}."
        yield text
    elif record.qc_count:
        yield f"{format_count(record.qc_count, 'QC row')} cannot give an RSD, which needs three."
    if record.failed_row_numbers:
        yield f"QC injections that failed, and were not used: rows {format_list(record.failed_row_numbers)}."
    if record.uncorrected_features:
        yield f"Not corrected, as no QC row has them: {format_list(record.uncorrected_features)}."
    if before.drifting_count is not None:
        outcome = (
            "It was not corrected" if after is None else f"After the correction, {after.drifting_count:,}"
        )
        yield (
            "Variables that drift with the injection order in the study samples: "
            f"{before.drifting_count:,} of {len(record.features):,}. {outcome}."
        )
    for name, indices in record.removed_indices.items():
        names = f" ({format_list(record.features[index] for index in indices)})" if len(indices) else ""
        criterion = _FILTER_PHRASES[name].format(record.limits[name])
        yield f"Removed for {criterion}: {format_count(len(indices), 'variable')}{names}."
    if record.is_scale_assumed and (record.qc_count or record.blank_count):
        yield Message(
            t"The values look like logarithms, and were taken as natural ones. RSDs and blank ratios depend "
            t"on the base, so their default limits apply only once {Option('log_base')} states it."
        )


def describe_method(record: QualityControl) -> str:
    """Return the sentences for the methods paragraph."""
    sentences = []
    if record.after is not None:
        corrections = {batch["correction"] for batch in record.batches}
        effects = "Drift and batch effects" if "curve" in corrections else "Batch effects"
        estimate = "a penalised curve against injection order" if "curve" in corrections else "a mean"
        sentences.append(
            f"{effects} were corrected on the logarithmic scale, without class labels, by {estimate}, "
            "fitted for each variable and batch to the quality-control (QC) injections "
            f"({record.qc_count:,} in all). "
            "RSDs were computed on QC injections that were left out of the correction."
        )
        sentences += describe_limitations(record)
    for name, indices in record.removed_indices.items():
        criterion = _FILTER_PHRASES[name].format(record.limits[name])
        sentences.append(
            f"Variables with {criterion} were removed ({len(indices):,} of {len(record.features):,})."
        )
    return " ".join(sentences)


def describe_non_detects(count: int) -> str:
    """Return the sentence for the methods paragraph on the substitution of non-detects."""
    return f"Non-detects ({count:,}) were replaced by half the smallest detected amount of their variable."


def build_tables(record: QualityControl) -> dict[str, pd.DataFrame]:
    """Return the table of the batches, and that of the variables with the removed ones first."""
    reasons = np.full(len(record.features), "", dtype=object)
    for name, indices in record.removed_indices.items():
        reasons[indices] = _FILTER_PHRASES[name].format(record.limits[name])
    columns = {"Variable": record.features, "Removed for": reasons}
    for suffix, snapshot in (("", record.before), (", corrected", record.after)):
        if snapshot is not None:
            columns |= {
                f"QC RSD (%){suffix}": snapshot.rsds,
                f"Drift (r){suffix}": snapshot.drift_correlations,
            }
    columns |= {"Blank ratio": record.blank_ratios, "Missing (%)": 100 * record.missing_fractions}
    variables = pd.DataFrame(columns).dropna(axis=1, how="all").iloc[np.argsort(reasons == "", kind="stable")]
    rows = [
        (batch["batch"], batch["samples"], batch["qc_rows"], _CORRECTION_TITLES[batch["correction"]])
        for batch in record.batches
    ]
    return {
        "Quality of batches": pd.DataFrame(
            rows, columns=["Batch", "Study samples", "QC samples", "Correction"]
        ),
        "Quality of variables": variables.reset_index(drop=True),
    }


def build_sections(record: QualityControl) -> list[Section]:
    """Return the section with the figures, and the collapsed one with every variable."""
    snapshots = {"as measured": record.before} | ({} if record.after is None else {"corrected": record.after})
    batches, variables = build_tables(record).values()
    items: list[Item] = [_plot_intensities(record, snapshot, state) for state, snapshot in snapshots.items()]
    title = "Principal components by batch" if len(record.batches) > 1 else "Principal components"
    for state, snapshot in snapshots.items():
        traces = _make_batch_traces(record, *snapshot.scores.T)
        items.append(base.make_figure(f"{title}, {state}", traces, "PC1", "PC2"))
    if np.isfinite(record.before.rsds).any():
        items.append(_plot_rsds(record, snapshots))
    return [Section("Quality control", [*items, batches]), Section("Quality of variables", [variables], True)]


def _describe_rsds(snapshot: QualitySnapshot) -> str:
    rsds = snapshot.rsds[np.isfinite(snapshot.rsds)]
    return (
        f"the median RSD is {np.median(rsds):.1f}%, and the RSD exceeds {_REFERENCE_RSD}% for "
        f"{(rsds > _REFERENCE_RSD).sum():,} of {format_count(len(rsds), 'variable')}"
    )


def _make_batch_traces(record: QualityControl, x: np.ndarray, y: np.ndarray) -> list[Trace]:
    """Return a trace for the study samples of each batch, and one for all QC rows."""
    groups = [
        (
            f"Batch {batch['batch']}" if len(record.batches) > 1 else "Study samples",
            (record.point_batches == batch["batch"]) & ~record.point_qc_mask,
            base.make_marker(index, size=5, opacity=0.6),
        )
        for index, batch in enumerate(record.batches)
    ]
    qc_marker = {"symbol": "diamond", "size": 9, "color": "white", "line": {"color": "black", "width": 1.5}}
    return [
        {
            "type": "scatter",
            "mode": "markers",
            "name": base.escape_text(name),
            "x": x[mask],
            "y": y[mask],
            "text": [f"Row {number}" for number in record.point_row_numbers[mask]],
            "marker": marker,
        }
        for name, mask, marker in (*groups, ("QC", record.point_qc_mask, qc_marker))
        if mask.any()
    ]


def _plot_intensities(record: QualityControl, snapshot: QualitySnapshot, state: str) -> Figure:
    """Plot the intensities on one scale for both states. Batches with equal orders are set side by side."""
    order = record.point_order
    if record.has_order and len(np.unique(order)) < len(order):
        batch_indices = pd.factorize(record.point_batches)[0]
        order = np.lexsort((order, batch_indices)).argsort() + 1
    intensities = np.log10(
        np.concatenate([record.before.intensities, (record.after or snapshot).intensities])
    )
    limit = 1.05 * np.fmax.reduce(np.abs(intensities), initial=0.01)
    return base.make_figure(
        f"Signal by {'injection order' if record.has_order else 'row'}, {state}",
        _make_batch_traces(record, order, snapshot.intensities),
        "Injection order" if record.has_order else "Row",
        "Median ratio to the median sample",
        "The QC rows shown are those that the correction was fitted to" if snapshot is record.after else "",
        yaxis={"type": "log", "range": [-limit, limit], "tickvals": _RATIO_TICKS},
    )


def _plot_rsds(record: QualityControl, snapshots: dict[str, QualitySnapshot]) -> Figure:
    limits = np.linspace(0, _MAX_PLOTTED_RSD, 2 * _MAX_PLOTTED_RSD + 1)
    curves = {}
    for state, snapshot in snapshots.items():
        rsds = np.sort(snapshot.rsds[np.isfinite(snapshot.rsds)])
        curves[state.capitalize()] = 100 * np.searchsorted(rsds, limits, side="right") / max(len(rsds), 1)
    limit = record.limits.get("qc_rsd", _REFERENCE_RSD)
    line = {"type": "line", "x0": limit, "x1": limit, "y0": 0, "y1": 100}
    return base.plot_lines(
        "Precision of the QC samples",
        limits,
        curves,
        "QC RSD (%)",
        "Variables within that RSD (%)",
        note="" if record.after is None else "Each corrected QC row was left out of its correction",
        xaxis={"range": [0, _MAX_PLOTTED_RSD]},
        shapes=[line | {"line": {"color": base.GRAY, "dash": "dash", "width": 1}}],
    )
