"""Counts and lists of names, as messages and summaries spell them."""

from collections.abc import Iterable, Mapping
from itertools import islice
from typing import Any

_MAX_NAME_LENGTH = 60


def format_count(count: int, noun: str) -> str:
    """Return a count with its noun, such as "1 row", "1,200 rows" or "3 classes"."""
    if count == 1:
        return f"1 {noun}"
    suffix = "es" if noun.endswith(("s", "ch")) else "s"
    return f"{count:,} {noun}{suffix}"


def format_list(names: Iterable[Any], max_items: int = 6) -> str:
    """Return the first `max_items` names, and the number of the remaining ones."""
    iterator = iter(names)
    text = ", ".join(truncate_text(str(name), _MAX_NAME_LENGTH) for name in islice(iterator, max_items))
    remaining_count = sum(1 for _ in iterator)
    return f"{text} and {remaining_count:,} more" if remaining_count else text


def truncate_text(text: str, max_length: int) -> str:
    """Return `text`, shortened to `max_length` characters by an ellipsis if it is longer.

    The last third is kept, since similar names differ at their end, where a unit also stands.
    """
    if len(text) <= max_length:
        return text
    tail_length = max_length // 3
    return f"{text[: max_length - tail_length - 1]}…{text[len(text) - tail_length :]}"


def format_p_value(p_value: float) -> str:
    """Return text such as "p = 0.0234" or "p < 0.001"."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3g}"


def format_assignments(values: Mapping[str, object]) -> str:
    """Return text such as "id = sample; group = lot, day"."""
    return "; ".join(
        f"{name} = {', '.join(map(str, value)) if isinstance(value, list | tuple) else value}"
        for name, value in values.items()
    )
