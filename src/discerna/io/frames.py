"""Converting pandas and polars frames to tables, so that their columns get roles as those of a file do."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from discerna.core.dataset import Dataset, convert_row_to_frame, get_frame_ids
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.magnitude import check_magnitude
from discerna.core.metadata_columns import format_levels
from discerna.io.cells import MAX_EXACT_INTEGER, NumberFormat, parse_categorical_numbers
from discerna.io.column_names import make_unique_names
from discerna.io.options import ReadOptions
from discerna.io.strings import make_string_array
from discerna.io.table import RoleAssignment, Table


def is_frame(X: Any) -> bool:
    """Return whether `X` is a pandas or polars frame. Raise DiscernaError for a lazy frame."""
    if type(X).__name__ == "LazyFrame":
        raise DiscernaError("The data are a LazyFrame. Call its method collect, and pass the result.")
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def is_numeric(X: Any) -> bool:
    """Return whether every column of a frame, or every cell of an array, is a number or a boolean."""
    if isinstance(X, pd.DataFrame):
        return all(dtype.kind in "biuf" for dtype in set(X.dtypes))
    if is_frame(X):
        return all(dtype.is_numeric() for dtype in set(X.dtypes))
    try:
        np.asarray(X, float)
    except TypeError, ValueError:
        return np.asarray(X, object).ndim != 2  # `make_dataset` reports what is not a table at all
    return True


def convert_to_pandas(X: Any) -> pd.DataFrame:
    """Return a frame, a pandas row or a two-dimensional array as a pandas frame."""
    X = convert_row_to_frame(X)
    if isinstance(X, pd.DataFrame):
        return X
    if is_frame(X):
        return pd.DataFrame({series.name: series.to_numpy() for series in X.get_columns()})
    return pd.DataFrame(np.asarray(X, object))


def convert_frame(frame: pd.DataFrame) -> Table:
    """Return the table of `frame`, which shares no memory with it."""
    if not frame.size:
        raise DiscernaError(f"X must be a table of samples x features, not of shape {frame.shape}.")
    numeric_mask = np.array([dtype.kind in "biuf" for dtype in frame.dtypes])
    values = np.empty(frame.shape)
    numeric_frame = frame if numeric_mask.all() else frame.loc[:, numeric_mask]
    values[:, slice(None) if numeric_mask.all() else numeric_mask] = numeric_frame.to_numpy(
        float, na_value=np.nan
    )
    # The text of long serial numbers is kept too, since float64 would round them.
    text_mask = ~numeric_mask | (
        (np.abs(values[0]) > MAX_EXACT_INTEGER) & [dtype.kind in "iu" for dtype in frame.dtypes]
    )
    has_header = not isinstance(frame.columns, pd.RangeIndex)
    names = [str(name) if has_header else "" for name in frame.columns]
    table = Table(make_unique_names(names), values, has_header=has_header, keeps_constants=True)
    for column in np.flatnonzero(text_mask).tolist():
        series = frame.iloc[:, column]
        table.texts[column] = pc.utf8_trim_whitespace(make_string_array(_format_cells(series)))
        values[:, column] = parse_categorical_numbers(table.texts[column], NumberFormat())
        if isinstance(series.dtype, pd.CategoricalDtype):
            table.categorical_columns.add(column)
    check_magnitude("X", values)
    return table


def append_index_column(table: Table, frame: pd.DataFrame, options: ReadOptions) -> Table:
    """Return `table` with the index of `frame` as its ID column, if an option refers to sample names."""
    needs_names = options.group_pattern or options.label_pattern or options.exclude_rows
    if not needs_names or options.id or get_frame_ids(frame) is None:
        return table
    index_role = RoleAssignment("id", "the frame's index")
    return table.append_columns({"index": frame.index.astype(str).tolist()}, {"index": index_role})


def attach_index(data: Dataset, frame: pd.DataFrame) -> Dataset:
    """Return `data`, which was read from `frame`, with the index as its IDs unless that is the default."""
    ids = get_frame_ids(frame)
    return data if ids is None else replace(data, ids=ids[data.row_numbers - 1])


def report_reordered_index(frame: pd.DataFrame, y: Any) -> None:
    """Issue a notice if `y` is a pandas object with the index of `frame` in another order."""
    if not isinstance(y, pd.Series | pd.DataFrame) or y.index.equals(frame.index):
        return
    if set(y.index) == set(frame.index):
        notify(
            "y has the index of X in another order. Rows are paired by position, as in scikit-learn. "
            "To pair them by index, pass y.loc[X.index]."
        )


def _format_cells(series: pd.Series) -> np.ndarray:
    """Return the text of each cell, or "" for a missing one. A numeric category 1 or 1.0 is always "1"."""
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return series.astype(str).where(series.notna(), "").to_numpy(object)
    categories = series.cat.categories
    levels = (
        format_levels(categories.to_numpy(float)) if categories.dtype.kind == "f" else categories.astype(str)
    )
    return np.array([*levels, ""], dtype=object)[series.cat.codes.to_numpy()]
