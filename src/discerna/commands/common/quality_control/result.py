"""The record of what quality control measured, corrected and removed."""

from dataclasses import dataclass
from typing import Any, Literal, TypedDict

import numpy as np

from discerna.core.storable import storable

type Filter = Literal["blank_ratio", "missing", "qc_rsd"]

REMOVAL_REASONS: dict[Filter, str] = {
    "blank_ratio": "too high in the blanks",
    "missing": "too often missing",
    "qc_rsd": "too variable in the QC rows",
}


class BatchRecord(TypedDict):
    """One batch: its numbers of study samples and usable QC rows, and its `BatchMethod` or "none"."""

    batch: str
    samples: int
    qc_rows: int
    correction: str


@storable("quality_control.snapshot")
@dataclass(frozen=True, kw_only=True, eq=False)
class QualitySnapshot:
    """The state of the table before or after the correction.

    Attributes
    ----------
    rsds : ndarray of shape (n_features,)
        The relative standard deviation in the QC rows in percent, or NaN with fewer than three values.
    drift_correlations : ndarray of shape (n_features,)
        The correlation of the study samples' logarithms with the injection order within batches, or NaN.
    drifting_count : int or None
        The number of features in which that is significant at a false discovery rate of 5%.
    intensities : ndarray of shape (n_points,)
        The median ratio of a plotted row's values to the features' medians.
    scores : ndarray of shape (n_points, 2)
        The first principal components of the plotted rows.
    """

    rsds: np.ndarray
    drift_correlations: np.ndarray
    drifting_count: int | None
    intensities: np.ndarray
    scores: np.ndarray


@storable("quality_control.result")
@dataclass(frozen=True, kw_only=True, eq=False)
class QualityControl:
    """The quality of each measured feature, and what was done about it.

    Attributes
    ----------
    features : tuple of str
        All measured features, including the removed ones.
    qc_count, blank_count : int
        The numbers of such rows.
    failed_row_numbers : list of int
        The QC injections that were not used.
    batches : list of dict
        A `BatchRecord` for each batch.
    partly_corrected_batches : list of str
        The batches in which many study samples lie outside the range of the curve.
    single_class_batches : list of str
        The batches whose study samples are all of one class, among several.
    uncorrected_features : list of str
        The features that no QC row has, so that the correction leaves them as they are.
    has_order, is_scale_assumed : bool
        Whether the injection order is known, and whether the values were taken for logarithms by their look.
    before, after : QualitySnapshot
        `after` is None if nothing was corrected. Its RSDs are of QC rows left out of the correction.
    blank_ratios, missing_fractions : ndarray of shape (n_features,)
        The mean of the study samples over that of the blanks, and their fraction of non-detects.
    limits, removed_indices : dict
        The limit of each filter that was applied, and the features that it removed.
    point_batches, point_order, point_qc_mask, point_row_numbers : ndarray of shape (n_points,)
        The plotted rows. Without an injection order, `point_order` is the row number.
    """

    features: tuple[str, ...]
    qc_count: int
    blank_count: int
    failed_row_numbers: list[int]
    batches: list[BatchRecord]
    partly_corrected_batches: list[str]
    single_class_batches: list[str]
    uncorrected_features: list[str]
    has_order: bool
    is_scale_assumed: bool
    before: QualitySnapshot
    after: QualitySnapshot | None
    blank_ratios: np.ndarray
    missing_fractions: np.ndarray
    limits: dict[Filter, float]
    removed_indices: dict[Filter, np.ndarray]
    point_batches: np.ndarray
    point_order: np.ndarray
    point_qc_mask: np.ndarray
    point_row_numbers: np.ndarray

    def to_dict(self) -> dict[str, Any]:
        """Return the entry `quality_control` of results.json."""
        snapshots = {"before": self.before, "after": self.after}
        return {
            "qc_rows": self.qc_count,
            "blank_rows": self.blank_count,
            "batches": self.batches,
            "single_class_batches": self.single_class_batches,
            "limits": self.limits,
            "removed": {
                name: [self.features[index] for index in indices]
                for name, indices in self.removed_indices.items()
            },
            **{
                name: {"qc_rsd": dict(zip(self.features, snapshot.rsds)), "drifting": snapshot.drifting_count}
                for name, snapshot in snapshots.items()
                if snapshot is not None
            },
        }
