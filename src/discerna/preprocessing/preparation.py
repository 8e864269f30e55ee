"""What is done to a table before any pipeline sees it, in training and for new samples alike.

These corrections work on rows with roles, and remove rows, so they cannot be steps of a pipeline. They
precede the input checks of a model too, which would otherwise reject every new batch.
"""

from dataclasses import dataclass, replace

import numpy as np

from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option
from discerna.core.storable import storable
from discerna.numerics.drift import compute_means
from discerna.numerics.medians import compute_medians
from discerna.preprocessing.drift_correction import (
    MIN_CURVE_ROWS,
    MIN_LEVEL_ROWS,
    BatchPlan,
    DriftCorrection,
    plan_batches,
)
from discerna.preprocessing.injections import SINGLE_BATCH, Injections, RunLayout

_MAX_QC_LOG_ERROR = np.log(1.5)
"""Well above the usual limit of 30% for the RSD of single variables, which few QC rows estimate roughly."""
_MAX_UNDETECTED_PANEL_SIZE = 3
"""A sound sample may lack all of so few features. A row without a value in more of them has failed."""


def convert_to_logs(X: np.ndarray, log_base: float | None) -> np.ndarray:
    """Return the natural logarithms of the amounts, with NaN for a non-detect."""
    return np.log(np.where(X > 0, X, np.nan)) if log_base is None else X * np.log(log_base)


def remove_effects(X: np.ndarray, effects: np.ndarray, log_base: float | None) -> np.ndarray:
    """Return `X` on its own scale, without `effects`, which are natural logarithms of factors."""
    return X * np.exp(-effects) if log_base is None else X - effects / np.log(log_base)


def format_batches(plans: list[BatchPlan]) -> str:
    """Return the names of the batches, each with its number of usable QC rows."""
    names = ("the run" if plan.name == SINGLE_BATCH else f"batch {plan.name}" for plan in plans)
    return format_list(
        f"{name} ({format_count(len(plan.qc_indices), 'QC row')})" for name, plan in zip(names, plans)
    )


@storable("preparation")
@dataclass(frozen=True, kw_only=True, eq=False)
class Preparation:
    """The correction of batches, the removal of control rows and the substitution of non-detects.

    Attributes
    ----------
    features : tuple of str
        The measured features, to which the arrays refer.
    layout : RunLayout
        How control rows, batches and the injection order are found.
    log_base : float or None
        The base, if the values are logarithms.
    correction : DriftCorrection or None
        The correction of drift and batch effects.
    substitutes : ndarray of shape (n_features,)
        The value of an empty cell, or NaN where that is an unknown value and no non-detect.
    """

    features: tuple[str, ...]
    layout: RunLayout
    log_base: float | None
    correction: DriftCorrection | None
    substitutes: np.ndarray

    @property
    def metadata_columns(self) -> tuple[str, ...]:
        """The columns of new samples that `transform` reads, beside the features and the label."""
        names = (self.layout.batch_column, self.layout.order_column) if self.needs_whole_batches else ()
        return (*filter(None, names), *self.layout.marker_columns)

    @property
    def needs_whole_batches(self) -> bool:
        """Whether a sample's output depends on other rows."""
        return self.correction is not None

    def describe(self) -> str:
        """Return what is done to new samples, and what that requires of them."""
        sentences = []
        if self.correction is not None:
            columns = format_list(filter(None, (self.layout.batch_column, self.layout.order_column)))
            sentences.append(
                f"each batch is corrected from its own rows marked {self.layout.qc!r}"
                + (f", by the columns {columns}" if columns else "")
            )
        elif markers := format_list(map(repr, filter(None, (self.layout.qc, self.layout.blank)))):
            sentences.append(f"rows marked {markers} are left out")
        if count := int(np.isfinite(self.substitutes).sum()):
            sentences.append(f"empty cells are non-detects in {format_count(count, 'variable')}")
        return "; ".join(sentences)

    def transform(self, data: Dataset) -> Dataset:
        """Return the study samples of aligned `data`, prepared as the training samples were."""
        # A model may use only some of the features.
        index_by_name = {name: index for index, name in enumerate(self.features)}
        columns = np.array([index for index, name in enumerate(data.features) if name in index_by_name], int)
        indices = np.array([index_by_name[data.features[column]] for column in columns], int)
        X = data.X.copy()
        if self.correction is not None:
            injections = self.layout.read_injections(data)
            logs = convert_to_logs(X[:, columns], self.log_base)
            plans = plan_batches(logs, injections)
            self._check_new_batches(injections, plans)
            correction = self.correction.select_features(indices)
            _notify_of_imprecision(correction, logs, injections, plans)
            effects = correction.estimate_effects(logs, injections, plans)
            X[:, columns] = remove_effects(X[:, columns], effects, self.log_base)
        data = replace(data, X=X, preparation=self)
        if (control_mask := np.logical_or(*self.layout.find_controls(data))).any():
            if control_mask.all():
                raise DiscernaError("Every row is a quality control or a blank.")
            notify(
                f"Not predicted, as quality controls or blanks: {format_count(control_mask.sum(), 'row')}."
            )
            data = data.take(~control_mask)
        substitutes = self.substitutes[indices]
        is_small_panel = len(indices) <= min(_MAX_UNDETECTED_PANEL_SIZE, len(self.features) - 1)
        fill_empty_rows = is_small_panel and not np.isnan(substitutes).any()
        if count := substitute_non_detects(data.X, columns, substitutes, fill_empty_rows):
            notify(f"Taken as not detected, as in training: {format_count(count, 'empty cell')}.")
        return data

    def _check_new_batches(self, injections: Injections, plans: list[BatchPlan]) -> None:
        """Refuse a batch without QC rows: its own samples cannot serve, as they may be of one class."""
        layout = self.layout
        if unanchored := [plan for plan in plans if plan.method == "samples"]:
            raise DiscernaError(
                t"The model was trained on batches that were corrected from their QC rows, so each new batch "
                t"needs {MIN_LEVEL_ROWS} or more of the same QC sample: {format_batches(unanchored)}. "
                t"Include them, marked {layout.qc!r} as in training or as {Option('qc')} says."
            )
        if layout.batch_column and any(plan.name == SINGLE_BATCH for plan in plans):
            notify(f"There is no column {layout.batch_column!r}, so the rows were corrected as one batch.")
        if layout.order_column and injections.order is None:
            notify(f"There is no column {layout.order_column!r}, so drift within a batch was not corrected.")
        elif layout.order_column and (flat := [plan for plan in plans if plan.method == "level"]):
            notify(
                f"Drift was not corrected in {format_batches(flat)}: a curve needs {MIN_CURVE_ROWS} QC rows, "
                "spread among the samples."
            )
        if partial := [plan for plan in plans if plan.is_partly_covered]:
            notify(f"Drift remains before the first or after the last QC row of {format_batches(partial)}.")


def _notify_of_imprecision(
    correction: DriftCorrection, logs: np.ndarray, injections: Injections, plans: list[BatchPlan]
) -> None:
    """Name the batches whose QC rows still disagree when each is left out of the correction."""
    imprecise = []
    for plan in plans:
        values = np.vstack([values for _, values in correction.validate(logs, injections.order, [plan])])
        errors = np.sqrt(compute_means((values - correction.levels) ** 2))
        if compute_medians(errors[:, None])[0] > _MAX_QC_LOG_ERROR:
            imprecise.append(plan)
    if imprecise:
        notify(
            f"The correction is unreliable in {format_batches(imprecise)}: after it, most variables still "
            f"vary by more than {np.expm1(_MAX_QC_LOG_ERROR):.0%} in the QC rows."
        )


def substitute_non_detects(
    X: np.ndarray, columns: np.ndarray, substitutes: np.ndarray, fill_empty_rows: bool = False
) -> int:
    """Fill the NaN in `columns` of `X` in place, and return their count. Empty rows stay by default."""
    values = X[:, columns]
    mask = np.isnan(values)
    mask &= (fill_empty_rows | ~mask.all(axis=1, keepdims=True)) & ~np.isnan(substitutes)
    X[:, columns] = np.where(mask, substitutes, values)
    return int(mask.sum())
