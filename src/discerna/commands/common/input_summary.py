"""The account of samples and variables with which the methods paragraph of every command begins."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from discerna.commands.common.missing_values import contains_nan
from discerna.commands.common.quality_control.result import REMOVAL_REASONS
from discerna.core.dataset import MISSING_FLAG_SUFFIX, Dataset, DatasetInfo, encode_groups
from discerna.core.formatting import format_count, format_list
from discerna.core.storable import storable
from discerna.io.options import ReadOptions
lazy from discerna.commands.common.labeled import count_copies, find_class_dependent_missing
lazy from discerna.estimators.ensemble.average import get_members
lazy from discerna.io.column_roles import make_explicit_assignment
lazy from discerna.model_selection.data_source import DataSource
lazy from discerna.models.base import Model
lazy from discerna.models.classifier import ClassifierModel
lazy from discerna.preprocessing import BridgeGaps, FillFromNeighbors, FillGaps

_MAX_LISTED_NAMES = 12


@storable("common.input_summary")
@dataclass(frozen=True, kw_only=True, eq=False)
class InputSummary:
    """What happened to the samples and variables between reading and analysis.

    Attributes
    ----------
    exclusion_counts : dict of str to int
        The number of samples that were read and not analysed, by a phrase that gives the reason.
    chunked_exclusions : list of str
        The values of `exclude_rows` and `exclude_classes` for a file read in chunks, which has no count.
    edit_count : int
        The number of cells that the option `edit` replaced.
    masked_features : list of str
        The features that were ignored for being missing in nearly all samples of one class.
    missing_count, n_incomplete : int
        The number of missing values in the analysed samples, and of samples that have any.
    n_test_samples : int
        The size of the test set, or 0.
    is_split : bool
        Whether the test set was split from the same source.
    n_split_copies : int
        The number of test samples of a split that equal a training sample.
    """

    exclusion_counts: dict[str, int]
    chunked_exclusions: list[str]
    edit_count: int
    masked_features: list[str]
    missing_count: int
    n_incomplete: int
    n_test_samples: int
    is_split: bool
    n_split_copies: int


def summarize_input(
    source: DataSource,
    analyzed: DatasetInfo,
    model: Model | None,
    test: Dataset | None,
    is_split: bool,
    omission_reason: str,
) -> InputSummary:
    """Compare the samples of `source` with those that the command `analyzed`."""
    data, masked_features = source.data, []
    options = data.origin.options or ReadOptions()
    counts = {"on request": 0 if source.is_chunked else data.origin.n_excluded}
    n_test_samples = 0 if test is None else len(test)
    missing_count = n_incomplete = n_split_copies = 0
    if source.is_chunked:
        counts["for having no class label"] = getattr(source, "n_unlabeled", 0)
        if analyzed.describe()["samples"] < source.n_samples:
            counts["for having missing values"] = source.n_incomplete
        else:
            missing_count, n_incomplete = source.missing_count, source.n_incomplete
    else:
        analyzed_mask = np.isin(data.row_numbers, analyzed.row_numbers)
        omitted_counts, n_remaining = _count_omitted_samples(data, ~analyzed_mask, analyzed)
        counts |= omitted_counts
        if is_split:
            n_test_samples = n_remaining
            n_split_copies = count_copies(data.X[analyzed_mask], data.X[~analyzed_mask & (data.codes >= 0)])
        else:
            counts[omission_reason] = n_remaining
        if contains_nan(data.X):
            training = data.take(analyzed_mask)
            missing_mask = np.isnan(training.X)
            if isinstance(model, ClassifierModel):
                feature_mask = find_class_dependent_missing(training)[0]
                masked_features = [data.features[index] for index in np.flatnonzero(feature_mask)]
                missing_mask[:, feature_mask] = False
            for indices in data.indicator_columns.values():  # a missing category is NaN in all its indicators
                missing_mask[:, indices[1:]] = False
            missing_count, n_incomplete = int(missing_mask.sum()), int(missing_mask.any(axis=1).sum())
    return InputSummary(
        exclusion_counts={reason: count for reason, count in counts.items() if count},
        chunked_exclusions=[*options.exclude_rows, *options.exclude_classes] if source.is_chunked else [],
        edit_count=len(options.edit),
        masked_features=masked_features,
        missing_count=missing_count,
        n_incomplete=n_incomplete,
        n_test_samples=n_test_samples,
        is_split=is_split,
        n_split_copies=n_split_copies,
    )


def describe_input(summary: InputSummary, data: DatasetInfo, model: Model | None) -> Iterator[str]:
    """Yield the sentences on the counts, the exclusions, the missing values and the test set."""
    yield _describe_size(data, "The training set" if summary.n_test_samples else "The dataset")
    if summary.n_test_samples:
        origin = "the last of each class in the input" if summary.is_split else "supplied separately"
        yield (
            f"A test set of {format_count(summary.n_test_samples, 'sample')}, {origin}, was not used for "
            "fitting or model selection."
        )
    if summary.n_split_copies:
        yield f"Of these, {summary.n_split_copies:,} had the same values as a training sample."
    if summary.exclusion_counts:
        counts = (f"{count:,} {reason}" for reason, count in summary.exclusion_counts.items())
        yield f"Further samples were excluded: {'; '.join(counts)}."
    if summary.chunked_exclusions:
        yield f"These rows and classes were excluded on request: {', '.join(summary.chunked_exclusions)}."
    if summary.edit_count:
        yield f"Manual corrections were applied to {format_count(summary.edit_count, 'cell')}."
    names_by_reason, dropped_reason = defaultdict(list), make_explicit_assignment("unused", "drop").reason
    for column in data.origin.columns:
        # The sentences on quality control count what its filters removed.
        if column.role == "unused" and column.reason not in REMOVAL_REASONS.values():
            names_by_reason["on request" if column.reason == dropped_reason else column.reason].append(
                column.name
            )
    if summary.masked_features:
        names_by_reason["missing in nearly all samples of one class"] = summary.masked_features
    if names_by_reason:
        groups = (
            format_list(names, _MAX_LISTED_NAMES) + (f" ({reason})" if reason else "")
            for reason, names in names_by_reason.items()
        )
        yield f"These columns were not used as variables: {'; '.join(groups)}."
    if data.indicator_columns:
        names = format_list(data.indicator_columns, _MAX_LISTED_NAMES)
        yield f"Categorical columns were coded as 0/1 indicator variables: {names}."
    if flags := [name for name in data.features if name.endswith(MISSING_FLAG_SUFFIX)]:
        yield f"The variables included missing-value indicators: {format_list(flags, _MAX_LISTED_NAMES)}."
    if summary.missing_count:
        yield from _describe_missing_values(summary, data, model)


def _count_omitted_samples(
    data: Dataset, omitted_mask: np.ndarray, analyzed: DatasetInfo
) -> tuple[dict[str, int], int]:
    """Count the omitted samples by the first reason that applies. Also return the number without one."""
    omitted = data.take(omitted_mask)
    masks = {"for having no measured value": np.isnan(omitted.X).all(axis=1)}
    if omitted.target is not None:
        masks["for having no response value"] = np.isnan(omitted.target)
    elif len(analyzed.classes):
        masks["for having no class label"] = omitted.codes < 0
    if len(other_classes := np.setdiff1d(omitted.classes.astype(str), analyzed.classes.astype(str))):
        reason = f"for belonging to a class that was not analysed ({format_list(other_classes)})"
        masks[reason] = np.isin(omitted.get_class_names(), other_classes)
    counts, remaining_mask = {}, np.ones(len(omitted), dtype=bool)
    for reason, mask in masks.items():
        counts[reason] = int((mask & remaining_mask).sum())
        remaining_mask &= ~mask
    return counts, int(remaining_mask.sum())


def _describe_size(data: DatasetInfo, subject: str) -> str:
    size = data.describe()
    text = f"{subject} comprised {format_count(size['samples'], 'sample')}"
    if data.groups is not None and data.source_size is None:
        n_specimens = int(encode_groups(data.groups, len(data)).max()) + 1
        if n_specimens < len(data):
            text += f" from {format_count(n_specimens, 'specimen')}"
    if len(data.classes) > 1:
        counts = [f"{name}: {count:,}" for name, count in size["classes"].items()]
        text += f" in {len(data.classes):,} classes ({format_list(counts, _MAX_LISTED_NAMES)})"
    text += f", with {format_count(len(data.features), 'variable')}"
    if data.axis is not None:
        text += f" from {data.axis[0]:.6g} to {data.axis[-1]:.6g} {data.axis_unit.replace('-1', '⁻¹')}"
    return f"{text.rstrip()}."


def _describe_missing_values(summary: InputSummary, data: DatasetInfo, model: Model | None) -> Iterator[str]:
    percentage = 100 * summary.missing_count / (data.describe()["samples"] * len(data.features))
    yield (
        f"The data had {format_count(summary.missing_count, 'missing value')} ({percentage:.3g}%), in "
        f"{format_count(summary.n_incomplete, 'sample')}."
    )
    strategies: dict[type, str] = {
        FillGaps: "by the median of the variable",
        BridgeGaps: "by linear interpolation along the spectrum",
        FillFromNeighbors: "by the mean of the nearest neighbours",
    }
    pipeline = model.pipelines[0] if isinstance(model, ClassifierModel) else getattr(model, "pipeline", None)
    steps = [] if pipeline is None else get_members(pipeline)[0].steps
    if strategy := next((strategies[type(step)] for step in steps if type(step) in strategies), None):
        yield f"Missing values were imputed {strategy}."
    if isinstance(model, ClassifierModel) and data.source_size is None:
        yield (
            "In validation and prediction, the class probabilities of an incomplete sample were averaged "
            "over multiple imputations from a class-conditional factor model."
        )
