"""`discerna inspect`: how a file was read, and the likely problems in its data."""

import math
from pathlib import Path

import numpy as np
import pandas as pd

from discerna.commands.common.data_quality import find_data_problems
from discerna.commands.common.sample_map import build_sample_map, draw_map_samples
from discerna.commands.context import Context
from discerna.commands.inspect.options import InspectOptions
from discerna.commands.inspect.quality import inspect_quality, notify_of_non_detects, tabulate_missing_values
from discerna.commands.inspect.result import (
    ColumnDescription,
    FeatureStatistics,
    InspectResult,
    MissingCounts,
    MissingMap,
    ZScoreSubsample,
)
from discerna.core.dataset import Column, Dataset
from discerna.figures.base import LabeledPoints, SpectraSample, sample_spectra, subsample_by_class
from discerna.figures.metadata import list_color_columns
from discerna.io.export import build_export_frame, export_dataset
from discerna.numerics.spectral_detection import is_peak_list

# Bounds on the measurements that the result keeps for the report.
_MAX_PLOTTED_FEATURES = 40
_MAX_PLOTTED_VALUES = 6000
_MAX_BLOCKS_PER_AXIS = 150
_PREVIEW_ROWS = 8
_PREVIEW_COLUMNS = 12


def run_inspect(data: Dataset, options: InspectOptions, context: Context) -> InspectResult:
    """Summarize and check the data, and export the clean table if the options name a file."""
    corrected, quality_control, problems = inspect_quality(data, is_exported=bool(options.export))
    problems += find_data_problems(data)
    missing_mask = np.isnan(data.X)
    statistics = _compute_feature_statistics(data.X, missing_mask)
    n_missing = int(statistics.missing_counts.sum())
    n_incomplete_samples = int(missing_mask.any(axis=1).sum()) if n_missing else 0
    if n_missing:
        notify_of_non_detects(data)
    if options.export:
        export_dataset(corrected, Path(options.export), options.export_layout, context.overwrite)
    first_samples = data.take(np.arange(min(len(data), _PREVIEW_ROWS)))
    return InspectResult(
        data=data.get_info(),
        columns=_describe_columns(data, statistics),
        gaps=MissingCounts(cells=n_missing, rows=n_incomplete_samples),
        specimens=None if data.groups is None else len(pd.unique(data.groups)),
        suspicious=problems,
        feature_statistics=statistics,
        overview=_sample_measurements(data, statistics),
        missing_map=_compute_missing_map(missing_mask) if n_missing else None,
        missing_by_group=tabulate_missing_values(data, missing_mask) if n_missing else None,
        quality_control=quality_control,
        scores=_project_samples(data),
        preview=build_export_frame(first_samples).iloc[:, :_PREVIEW_COLUMNS],
        export_path=options.export,
    )


def _compute_feature_statistics(X: np.ndarray, missing_mask: np.ndarray) -> FeatureStatistics:
    frame = pd.DataFrame(X, copy=False)  # Unlike NumPy, pandas skips NaN without a warning for empty columns.
    return FeatureStatistics(
        missing_counts=missing_mask.sum(axis=0),
        minimum=np.fmin.reduce(X),
        mean=frame.mean().to_numpy(),
        maximum=np.fmax.reduce(X),
        std=frame.std().to_numpy(),
    )


def _describe_columns(data: Dataset, statistics: FeatureStatistics) -> list[ColumnDescription]:
    """Describe the columns of the source, or the features if the data did not come from a file."""
    columns = data.origin.columns or [
        Column(name, "feature", missing_count=missing_count)
        for name, missing_count in zip(data.features, statistics.missing_counts.tolist())
    ]
    return [
        ColumnDescription(name=column.name, role=column.role, reason=column.reason, gaps=column.missing_count)
        for column in columns
    ]


def _sample_measurements(data: Dataset, statistics: FeatureStatistics) -> ZScoreSubsample | SpectraSample:
    if data.axis is not None and not is_peak_list(data.axis):
        return sample_spectra(data.X, data, data.axis)
    n_features = min(len(data.features), _MAX_PLOTTED_FEATURES)
    sample_indices, _ = subsample_by_class(data.codes, _MAX_PLOTTED_VALUES // n_features)
    mean, std = statistics.mean[:n_features], statistics.std[:n_features]
    return ZScoreSubsample(
        sample_indices, (data.X[sample_indices, :n_features] - mean) / np.where(std > 0, std, 1)
    )


def _project_samples(data: Dataset) -> LabeledPoints | None:
    if not list_color_columns(data.get_info()):
        return None
    subsample = draw_map_samples(data)
    return build_sample_map(subsample).points, subsample.get_info()


def _compute_missing_map(missing_mask: np.ndarray) -> MissingMap:
    """Average `missing_mask` over rectangular blocks, which are single cells in a small table."""
    n_samples, n_features = missing_mask.shape
    row_indices = np.arange(0, n_samples, math.ceil(n_samples / _MAX_BLOCKS_PER_AXIS))
    column_indices = np.arange(0, n_features, math.ceil(n_features / _MAX_BLOCKS_PER_AXIS))
    counts = np.add.reduceat(missing_mask, row_indices, axis=0, dtype=np.int32)
    counts = np.add.reduceat(counts, column_indices, axis=1)
    block_sizes = np.outer(np.diff(row_indices, append=n_samples), np.diff(column_indices, append=n_features))
    return MissingMap(counts / block_sizes, row_indices, column_indices)
