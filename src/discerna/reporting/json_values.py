"""Converting arrays, tables and messages to values that JSON can hold."""

import datetime
import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from discerna.core.messages import Message, OptionFormatter, format_message

_DISPLAY_DIGITS = 6


def convert_to_json(value: Any, compact: bool = False, format_option: OptionFormatter | None = None) -> Any:
    """Return `value` as lists and dictionaries of numbers and strings. NaN and infinity become None.

    With `compact`, arrays are rounded to the digits that a figure can show. `format_option` spells the
    options that messages name.
    """
    if type(value) in (str, int, bool):  # most values, which would otherwise fail every test below
        return value
    if isinstance(value, pd.DataFrame):
        value = value.to_dict("records")
    elif isinstance(value, np.ndarray | pd.Series | pd.Index):
        array = np.asarray(value)
        if array.dtype.kind == "f":
            return _convert_float_array(array, compact)
        if array.dtype != object:
            return array.tolist()
        value = array.tolist()
    elif isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if isinstance(value, Message):
        return format_message(value, format_option)
    if isinstance(value, Mapping):
        return {str(key): convert_to_json(item, compact, format_option) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [convert_to_json(item, compact, format_option) for item in value]
    if value is pd.NA or value is pd.NaT:
        return None
    return str(value) if isinstance(value, datetime.date) else value


def _convert_float_array(array: np.ndarray, compact: bool) -> Any:
    finite_mask = np.isfinite(array)
    if compact and finite_mask.any():
        # Small values keep their significant digits, for log axes. Large ones keep those of the range.
        magnitudes = np.minimum(np.abs(np.where(finite_mask, array, 1)), np.ptp(array[finite_mask]) or np.inf)
        exponents = np.floor(np.log10(np.maximum(magnitudes, 1e-300)))
        scales = 10.0 ** np.clip(_DISPLAY_DIGITS - 1 - exponents, 0, 300)
        array = np.round(array.astype(float) * scales) / scales
    if not finite_mask.all():
        array = np.where(finite_mask, array, np.array(None))
    return array.tolist()
