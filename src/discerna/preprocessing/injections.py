"""The design of an instrument run: its quality-control rows, blanks, batches and injection order."""

import re
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.core.metadata_columns import format_levels
from discerna.core.storable import storable

SINGLE_BATCH = "(all rows)"


@dataclass(frozen=True, eq=False)
class Injections:
    """The role of each row. All arrays have the shape (n_samples,).

    Attributes
    ----------
    qc_mask, blank_mask : ndarray
        The quality-control rows and the blanks.
    batches : ndarray of str objects
        The batch of each row, or `SINGLE_BATCH`. None for the blanks and empty rows, which are not corrected.
    order : ndarray or None
        The injection order.
    """

    qc_mask: np.ndarray
    blank_mask: np.ndarray
    batches: np.ndarray
    order: np.ndarray | None

    @property
    def sample_mask(self) -> np.ndarray:
        """The study samples."""
        return ~(self.qc_mask | self.blank_mask)

    def get_batch_indices(self) -> dict[str, np.ndarray]:
        """Return the row indices of each batch, in injection order."""
        indices = np.arange(len(self.batches)) if self.order is None else self.order.argsort(kind="stable")
        batch_indices, names = pd.factorize(self.batches)
        return {name: indices[batch_indices[indices] == index] for index, name in enumerate(names)}


@storable("run_layout")
@dataclass(frozen=True, kw_only=True)
class RunLayout:
    """How a table states its `Injections`.

    Attributes
    ----------
    qc, blank : str or None
        The text that marks such a row: its class, a metadata cell, or a word of its class or name.
    batch_column, order_column : str or None
        The names of those columns.
    marker_columns : tuple of str
        The metadata columns of the training data that hold `qc` or `blank`.
    """

    qc: str | None = None
    blank: str | None = None
    batch_column: str | None = None
    order_column: str | None = None
    marker_columns: tuple[str, ...] = ()

    @classmethod
    def from_dataset(cls, data: Dataset, qc: str | None, blank: str | None, order: str | None) -> Self:
        """Return the layout of training data. Raise DiscernaError if an option matches nothing."""
        marker_columns = []
        for option, marker in (("qc", qc), ("blank", blank)):
            mask, column = _find_marked_rows(data, marker)
            if marker and not mask.any():
                classes = f" The classes are {format_list(data.classes, 15)}." if len(data.classes) else ""
                raise DiscernaError(t"{Option(option, marker)} matches no class, cell or name.{classes}")
            marker_columns += [column] if column else []
        if order and _get_metadata(data, order := _get_order_name(data) or order) is None:
            raise DiscernaError(t"{Option('order', order)} is not among the metadata of the samples.")
        batch_column = None if data.batches is None else data.batch_name
        return cls(
            qc=qc,
            blank=blank,
            batch_column=batch_column,
            order_column=order,
            marker_columns=(*marker_columns,),
        )

    def find_controls(self, data: Dataset) -> tuple[np.ndarray, np.ndarray]:
        """Return the masks of the QC rows and the blanks. The read options of `data` override the markers."""
        qc, blank = (
            getattr(data.origin.options, name, None) or getattr(self, name) for name in ("qc", "blank")
        )
        blank_mask = _find_marked_rows(data, blank)[0]
        return _find_marked_rows(data, qc)[0] & ~blank_mask, blank_mask

    def read_injections(self, data: Dataset, is_strict: bool = True) -> Injections:
        """Return the design of `data`. If `is_strict`, a row without its batch or its order is an error."""
        qc_mask, blank_mask = self.find_controls(data)
        used_mask = ~(blank_mask | np.isnan(data.X).all(axis=1))
        batches = _get_metadata(data, self.batch_column) if data.batches is None else data.batches
        batches = np.full(len(data), SINGLE_BATCH, object) if batches is None else format_levels(batches)
        order = _get_metadata(data, _get_order_name(data) or self.order_column)
        order = order if order is None or order.dtype != object else _parse_order(order)
        for values, noun in ((batches, "batch"), (order, "injection order (a number, or a date and time)")):
            if is_strict and values is not None and (unknown_mask := pd.isna(values) & used_mask).any():
                raise DiscernaError(
                    t"The correction needs the {noun} of every row, and these have none: "
                    t"{format_list(data.row_numbers[unknown_mask])}. "
                    t"Fill it in, or add {Option('exclude_rows')}."
                )
        batches = np.where(pd.isna(batches), "(unknown)", batches)
        return Injections(qc_mask, blank_mask, np.where(used_mask, batches, np.array(None)), order)


def _get_order_name(data: Dataset) -> str | None:
    return next((column.name for column in data.origin.columns if column.role == "order"), None)


def _parse_order(cells: np.ndarray) -> np.ndarray:
    """Return numbers as they are, and times as seconds from the first. Other text becomes NaN."""
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    if np.isfinite(numbers).any():
        return numbers
    first_cell = next((str(cell) for cell in cells if pd.notna(cell)), "")
    with warnings.catch_warnings(action="ignore"):  # pandas warns if only the other order of fields fits
        formats = [guess_datetime_format(first_cell, dayfirst=is_day_first) for is_day_first in (False, True)]
    readings = []
    # If the year comes first, the month follows it.
    for time_format in ["ISO8601"] if first_cell[:4].isdecimal() else filter(None, formats):
        times = pd.to_datetime(cells, format=time_format, errors="coerce", utc=True)
        readings.append(np.asarray((times - times.min()) / pd.Timedelta(seconds=1), dtype=float))
    min_unread_count = min((np.isnan(seconds).sum() for seconds in readings), default=0)
    readings = [seconds for seconds in readings if np.isnan(seconds).sum() == min_unread_count]
    if len({seconds.argsort(kind="stable").tobytes() for seconds in readings}) > 1:
        raise DiscernaError(
            f"The injection order depends on whether the day or the month comes first in {first_cell!r}. "
            "Write the times as 2026-03-01 14:05, or number the injections."
        )
    # Both readings give the same order, and a run lasts days rather than months.
    return min(readings, key=np.fmax.reduce, default=numbers)


def _make_key(text: object) -> str:
    return re.sub(r"[\W_]", "", str(text).casefold())


def _get_metadata(data: Dataset, name: str | None) -> np.ndarray | None:
    columns = {_make_key(key): values for key, values in data.metadata.items()}
    return None if name is None else data.metadata.get(name, columns.get(_make_key(name)))


def _find_marked_rows(data: Dataset, marker: str | None) -> tuple[np.ndarray, str | None]:
    """Return the rows that `marker` marks, and the metadata column that holds it, if it is no class."""
    if not marker:
        return np.zeros(len(data), dtype=bool), None
    texts = ((name, values) for name, values in data.metadata.items() if values.dtype == object)
    columns = ((None, data.get_class_names()), *texts)
    for name, values in columns:
        if (mask := _match_cells(values, lambda cell: _make_key(cell) == _make_key(marker))).any():
            return mask, name
    if marker[-1].isdecimal():  # the marker 1 must not match the name 12
        return np.zeros(len(data), dtype=bool), None
    # The marker as a word of a class or a name, as in QC3 or 20260301_QC_07.mzML.
    words = r"[\W_]*".join(map(re.escape, _make_key(marker)))
    pattern = re.compile(rf"(?<![^\W\d_]){words}(?![^\W\d_])")
    masks = (
        _match_cells(values, lambda cell: bool(pattern.search(str(cell).casefold())))
        for values in (data.get_class_names(), data.ids)
    )
    return next((mask for mask in masks if mask.any() and not mask.all()), np.zeros(len(data), bool)), None


def _match_cells(values: np.ndarray, is_match: Callable[[object], bool]) -> np.ndarray:
    level_indices, levels = pd.factorize(values)
    return np.isin(level_indices, [index for index, level in enumerate(levels) if is_match(level)])
