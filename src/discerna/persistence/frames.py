"""Conversion of pandas DataFrames to and from the arrays and containers that an archive stores."""

from collections import defaultdict
from typing import Any

import numpy as np
import pandas as pd


def decompose_frame(frame: pd.DataFrame) -> dict[str, Any]:
    """Return the labels, values and dtypes of `frame` as arrays and built-in containers.

    Columns that share a NumPy dtype form one 2-D array, so that a table of spectra does not
    become thousands of archive members.
    """
    indices_by_dtype = defaultdict(list)
    extension_columns = {}
    for index, dtype in enumerate(frame.dtypes):
        if isinstance(dtype, np.dtype):
            indices_by_dtype[dtype].append(index)
        else:
            extension_columns[index] = _decompose_values(frame.iloc[:, index])
    return {
        "index": _decompose_index(frame.index),
        "columns": _decompose_index(frame.columns),
        "blocks": [(indices, frame.iloc[:, indices].to_numpy()) for indices in indices_by_dtype.values()],
        "extension_columns": extension_columns,
        "attrs": frame.attrs,
    }


def compose_frame(components: dict[str, Any]) -> pd.DataFrame:
    """Rebuild a DataFrame from the output of `decompose_frame`."""
    index = _compose_index(components["index"])
    # An explicit dtype stops pandas from inferring `str` or `datetime64` for object columns.
    blocks = [
        pd.DataFrame(values, columns=indices, dtype=values.dtype) for indices, values in components["blocks"]
    ]
    extension_columns = {
        column_index: _compose_values(column)
        for column_index, column in components["extension_columns"].items()
    }
    blocks.append(pd.DataFrame(extension_columns, index=pd.RangeIndex(len(index))))
    frame = pd.concat(blocks, axis=1).sort_index(axis=1)
    frame.index = index
    frame.columns = _compose_index(components["columns"])
    frame.attrs = components["attrs"]
    return frame


def _decompose_index(index: pd.Index) -> dict[str, Any]:
    if isinstance(index, pd.RangeIndex):
        return {"range": (index.start, index.stop, index.step), "name": index.name}
    if isinstance(index, pd.MultiIndex):
        return {"levels": [_decompose_index(index.get_level_values(level)) for level in range(index.nlevels)]}
    return {"labels": _decompose_values(index), "name": index.name}


def _compose_index(components: dict[str, Any]) -> pd.Index:
    if "range" in components:
        return pd.RangeIndex(*components["range"], name=components["name"])
    if "levels" in components:
        return pd.MultiIndex.from_arrays([_compose_index(level) for level in components["levels"]])
    labels = _compose_values(components["labels"])
    return pd.Index(labels, dtype=labels.dtype, name=components["name"], tupleize_cols=False)


def _decompose_values(values: pd.Series | pd.Index) -> dict[str, Any]:
    if isinstance(values.dtype, np.dtype):
        return {"values": values.to_numpy()}
    if isinstance(values.dtype, pd.CategoricalDtype):
        categorical = pd.Categorical(values)
        return {
            "codes": categorical.codes,
            "categories": _decompose_index(categorical.categories),
            "ordered": categorical.ordered,
        }
    return {"values": values.to_numpy(dtype=object, na_value=None), "dtype": str(values.dtype)}


def _compose_values(components: dict[str, Any]) -> np.ndarray | pd.api.extensions.ExtensionArray:
    if "codes" in components:
        categories = _compose_index(components["categories"])
        return pd.Categorical.from_codes(components["codes"], categories, ordered=components["ordered"])
    if "dtype" in components:
        return pd.array(components["values"], dtype=components["dtype"])
    return components["values"]
