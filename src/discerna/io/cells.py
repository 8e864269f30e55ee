"""Parsing the text of cells: numbers, missing-value markers and censored values."""

import math
import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from discerna.core.errors import DiscernaError
from discerna.core.messages import Message, Option
from discerna.io.strings import match_pattern

_SPREADSHEET_ERRORS = ("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!", "#н/д", "#дел/0!")

MISSING_LABEL_MARKERS = ("", "?", "nan", *_SPREADSHEET_ERRORS)
"""Lowercase cells that are never a class name."""

MISSING_MARKERS = (
    *MISSING_LABEL_MARKERS,
    *("na", "n/a", "n.a.", "<na>", "-nan", "null", "none", "-", "--", "–", "—", ".", "н/д"),
)
"""Lowercase cells that denote a missing value in a numeric column."""

MISSING_LEVEL_MARKERS = tuple(marker for marker in MISSING_MARKERS if marker not in ("none", "-"))
"""Lowercase cells that denote a missing value in a categorical column, where "none" and "-" are levels."""

CENSORED_PATTERN = r"(?i)^(?:[<>≤≥]=?\s*\S.*|n\.?\s?d\.?|b\.?d\.?l\.?|bl[dq]|lo[dq]|b\.?d\.?|н\.?о\.?)$"
"""A value beyond a detection limit, such as <0.1 or n.d."""

LETTER_CLASSES = "[:alpha:][:^ascii:]"
"""A superset of the letters, for RE2. Arrow compiles a pattern at each call, in 30 ms if it repeats \\pL."""

_MONTH_PATTERN = rf"[{LETTER_CLASSES}]{{3,9}}\.?"
DATE_PATTERN = (
    r"(?i)^(\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}:\d\d(:\d\d)?|"
    rf"\d{{1,2}}[- ]{_MONTH_PATTERN}[- ]\d{{2,4}}|{_MONTH_PATTERN} \d{{1,2}},? \d{{4}})([ T].*)?$"
)
ZERO_PADDED_PATTERN = r"^0\d+$"

MAX_EXACT_INTEGER = 2**53
"""The magnitude above which float64 cannot represent every integer."""

_ARROW_NUMBER_PATTERN = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
_NUMBER_LIKE_PATTERN = r"^[-+−–]?[\pN\pZ.,'’．]+([eEdD][-+−]?\d+)?$"
_NUMBER = re.compile(r"[-+]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_GROUPED_NUMBER = re.compile(
    r"[-+]?[1-9]\d{0,2}(?P<separator>[ ,.'’])\d{3}(\1\d{3})*(?!\1)((?P<decimal_mark>[.,])\d+)?"
)
_AMBIGUOUS_NUMBER = re.compile(r"[-+]?[1-9]\d{0,2}(?P<mark>[.,])\d{3}")
_FORTRAN_EXPONENT = re.compile(r"[dD](?=[-+]\d)")

# Up to this many distinct cells, parsing each one in Python is faster than parsing the column in Arrow.
_MAX_DICTIONARY_SIZE = 100
# Arrow processes the whole array even after a failure, so a cast is first tried on this many cells.
_TRIAL_CAST_SIZE = 500


@dataclass(frozen=True)
class NumberFormat:
    """The decimal mark, and whether the other mark is known to separate thousands."""

    decimal_mark: str = "."
    has_thousands_separator: bool = False


def detect_number_format(
    cells: Iterable[str], decimal: str | None, default_mark: str | None = None
) -> NumberFormat:
    """Infer the number format from `cells`, unless the option `decimal` specifies it.

    `default_mark` is the decimal mark to assume if the only evidence is ambiguous, such as 1,234.
    """
    if decimal:
        return NumberFormat("," if decimal == "comma" else ".", has_thousands_separator=True)
    mark_counts = {".": 0, ",": 0}
    ambiguous_cells = {}
    has_thousands_separator = False
    for cell in map(str.strip, cells):
        if match := _AMBIGUOUS_NUMBER.fullmatch(cell):
            ambiguous_cells[match["mark"]] = cell
        elif match := _GROUPED_NUMBER.fullmatch(cell):
            if match["decimal_mark"]:
                mark_counts[match["decimal_mark"]] += 1
                has_thousands_separator |= match["separator"] in ",."
        elif _NUMBER.fullmatch(cell):
            for mark in mark_counts:
                mark_counts[mark] += cell.count(mark)
    if any(mark_counts.values()):
        return NumberFormat(max(mark_counts, key=mark_counts.__getitem__), has_thousands_separator)
    if "," in ambiguous_cells:
        if not default_mark:
            raise DiscernaError(describe_ambiguous_number(ambiguous_cells[","]))
        return NumberFormat(default_mark)
    if default_mark and not ambiguous_cells:
        return NumberFormat(default_mark)
    return NumberFormat(".")


def describe_ambiguous_number(cell: str) -> Message:
    """Return the message for a number such as 1,234, or an empty message for any other cell."""
    if not _AMBIGUOUS_NUMBER.fullmatch(cell):
        return Message()
    return Message(
        t"The mark in {cell!r} may be a decimal mark or a thousands separator. "
        t"Add {Option('decimal', 'comma')} or {Option('decimal', 'point')}."
    )


def parse_number(cell: str, number_format: NumberFormat | None = None) -> float:
    """Return the finite value of `cell`, or NaN. Without `number_format`, either mark is a decimal mark."""
    if "²" not in cell and "³" not in cell:  # NFKC would convert 10² to 102
        cell = unicodedata.normalize("NFKC", cell)
    cell = _FORTRAN_EXPONENT.sub("e", cell.strip().replace("−", "-").replace("–", "-"))
    if match := _AMBIGUOUS_NUMBER.fullmatch(cell):
        if number_format and match["mark"] != number_format.decimal_mark:
            return float(cell.replace(match["mark"], "")) if number_format.has_thousands_separator else np.nan
    elif match := _GROUPED_NUMBER.fullmatch(cell):
        cell = cell.replace(match["separator"], "")
    if not _NUMBER.fullmatch(cell):
        return np.nan
    value = float(cell.replace(",", "."))
    return value if math.isfinite(value) else np.nan


def is_number(cell: str, number_format: NumberFormat | None = None) -> bool:
    """Return whether `cell` holds a finite number."""
    return not math.isnan(parse_number(cell, number_format))


def parse_numbers(cells: pa.Array, number_format: NumberFormat) -> np.ndarray:
    """Apply `parse_number` to each cell, using Arrow's parser for every cell that it accepts."""
    normalized = _swap_commas_and_points(cells) if number_format.decimal_mark == "," else cells
    values = _try_cast_to_float(normalized)
    if values is None:
        normalized = pc.ascii_trim_whitespace(normalized)
        is_missing = pc.is_in(normalized, pa.array(["", "NA"]))
        values = _try_cast_to_float(pc.if_else(is_missing, None, normalized))
    if values is None:
        castable_mask = match_pattern(normalized, _ARROW_NUMBER_PATTERN)
        values = np.full(len(cells), np.nan)
        values[castable_mask] = normalized.filter(castable_mask).cast(pa.float64())
        indices = np.flatnonzero(~castable_mask)
        indices = indices[match_pattern(normalized.take(indices), _NUMBER_LIKE_PATTERN)]
        values[indices] = _parse_dictionary(cells.take(indices).dictionary_encode(), number_format)
    infinite_mask = np.isinf(values)
    return np.where(infinite_mask, np.nan, values) if infinite_mask.any() else values


def parse_categorical_numbers(cells: pa.Array, number_format: NumberFormat) -> np.ndarray:
    """Return the same values as `parse_numbers`, faster for a column with few distinct cells."""
    encoded = cells.dictionary_encode()
    if len(encoded.dictionary) > _MAX_DICTIONARY_SIZE:
        return parse_numbers(cells, number_format)
    return _parse_dictionary(encoded, number_format)


def format_number(value: float) -> str:
    """Return the shortest exact text of `value`: "3" for 3.0, and an empty string for NaN."""
    return "" if math.isnan(value) else repr(float(value)).removesuffix(".0")


def has_fractions(values: np.ndarray) -> bool:
    """Return whether any of `values` is not an integer. NaN is ignored."""
    return bool((values % 1 > 0).any())


def _parse_dictionary(encoded: pa.DictionaryArray, number_format: NumberFormat) -> np.ndarray:
    distinct_values = np.array([parse_number(cell, number_format) for cell in encoded.dictionary.to_pylist()])
    return distinct_values[encoded.indices.to_numpy()]


def _try_cast_to_float(cells: pa.Array) -> np.ndarray | None:
    with suppress(pa.ArrowInvalid):
        cells[:_TRIAL_CAST_SIZE].cast(pa.float64())
        return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)
    return None


def _swap_commas_and_points(cells: pa.Array) -> pa.Array:
    validity, offsets, data = cells.buffers()
    characters = np.frombuffer(data or b"", np.uint8)
    # The ASCII codes of the comma and the point differ in one bit, which is flipped in both.
    differing_bit = ord(",") ^ ord(".")
    is_mark = (characters | differing_bit) == ord(".")
    swapped = pa.py_buffer(characters ^ (is_mark.view(np.uint8) * differing_bit))
    return pa.Array.from_buffers(cells.type, len(cells), [validity, offsets, swapped], offset=cells.offset)
