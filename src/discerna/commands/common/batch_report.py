"""The summary sentence, the table and the report section of a leave-one-batch-out validation."""

import numpy as np
import pandas as pd

from discerna.commands.common.batches import MAX_FOLDS, BatchValidation
from discerna.core.formatting import format_count, truncate_text
from discerna.core.messages import Message
from discerna.figures.base import Figure, plot_bars
from discerna.reporting.sections import Item, Section

BATCH_TITLE = "Batches"

_PROPORTIONS = ("balanced_accuracy", "sensitivity", "specificity")
_TITLES = {"rmse": "RMSE", "mae": "mean absolute error"}
_MAX_BARS = 40
_MAX_NAME_LENGTH = 40


def summarize_batches(validation: BatchValidation | None) -> list[str]:
    """Return the sentence of `describe_batches`, or no sentence if there are no batches."""
    return [] if validation is None else [describe_batches(validation)]


def describe_batches(validation: BatchValidation) -> str:
    """Return the summary sentence: the main metric over all batches, and its range."""
    subject = _format_batches(validation)
    if not validation.overall:
        return Message(
            t"None of the {subject} could be predicted from the others, so the figure above may not hold "
            t"for a new batch. {validation.entries[0]['reason']}"
        )
    key = next(iter(validation.overall))
    entries = sorted(_get_scored_entries(validation, key), key=lambda entry: entry[key])
    sentence = (
        f"With each of the {subject} left out in turn, the {_get_title(key)} is "
        f"{_format_metric(key, validation.overall[key])}"
    )
    if entries and entries[0][key] < entries[-1][key]:
        lowest, highest = (
            f"{_format_metric(key, entry[key])} in batch {truncate_text(entry['batch'], _MAX_NAME_LENGTH)}"
            for entry in (entries[0], entries[-1])
        )
        sentence += f" (from {lowest} to {highest})"
    sentence += ". That is the figure for a new batch."
    if unscored_count := sum(entry["samples"] - entry["scored"] for entry in validation.entries):
        sentence += f" It omits {format_count(unscored_count, 'sample')} that could not be scored."
    return sentence


def describe_batch_method(validation: BatchValidation) -> str:
    """Return the sentence for the methods paragraph."""
    scheme = "in turn" if len(validation.entries) <= MAX_FOLDS else f"in one of {MAX_FOLDS} folds"
    return (
        f"Each of the {_format_batches(validation)} was left out {scheme}, together with its specimens, "
        "and the model was selected and fitted again on the other batches."
    )


def build_batch_table(validation: BatchValidation) -> pd.DataFrame:
    """Return a row for each batch."""
    table = pd.DataFrame(validation.entries, dtype=object)
    # Inferring a string dtype for the reasons would lose their option references.
    numeric_keys = table.columns.difference(["batch", "reason"])
    table[numeric_keys] = table[numeric_keys].infer_objects()
    table = table[sorted(table.columns, key=lambda key: key == "reason")]
    return table.rename(columns=_get_heading)


def build_batch_section(validation: BatchValidation) -> Section:
    """Return the section with the metrics of each batch."""
    items: list[Item] = [
        f"{describe_batch_method(validation)} A performance clearly below the main estimate indicates "
        "that the model depends on batch effects."
    ]
    if validation.overall and len(validation.entries) <= _MAX_BARS:
        items.append(_plot_batches(validation))
    return Section(BATCH_TITLE, [*items, build_batch_table(validation)])


def _plot_batches(validation: BatchValidation) -> Figure:
    key = next(iter(validation.overall))
    entries = _get_scored_entries(validation, key)
    figure = plot_bars(
        "Leave-one-batch-out validation",
        [entry["batch"] for entry in entries],
        np.array([entry[key] for entry in entries]),
        _get_heading(key),
        xaxis={"range": [0, 1.02], "tickformat": ".0%"} if key in _PROPORTIONS else {},
    )
    figure["data"][0]["text"] = [_format_metric(key, entry[key]) for entry in entries]
    return figure


def _get_scored_entries(validation: BatchValidation, key: str) -> list[dict]:
    return [entry for entry in validation.entries if pd.notna(entry.get(key))]


def _format_batches(validation: BatchValidation) -> str:
    source = "" if validation.column.casefold() == "batch" else f" of {validation.column!r}"
    return f"{len(validation.entries):,} batches{source}"


def _format_metric(key: str, value: float) -> str:
    return f"{value:.1%}" if key in _PROPORTIONS else f"{value:.3g}"


def _get_title(key: str) -> str:
    return _TITLES.get(key, key.replace("_", " "))


def _get_heading(key: str) -> str:
    title = _get_title(key)
    return title[0].upper() + title[1:]
