"""Parsing of the `priors` and `costs` options into arrays in the order of the classes."""

import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.core.messages import Message, Option
from discerna.estimators.discriminant.costs import validate_costs
from discerna.io.labeled_matrix import read_matrix

type PriorsLike = str | Mapping[Any, float] | pd.Series | Sequence[float] | np.ndarray
type CostsLike = str | Path | Mapping[Any, Mapping[Any, float]] | pd.DataFrame | ArrayLike

# Matches "name=0.2", "name = 0,2" or "name=20%", with the separator that follows it.
_NAMED_PRIOR_PATTERN = re.compile(
    r"(.+?)=\s*(\d*[.,]?\d+(?:e[-+]?\d+)?\s*%?)\s*(?:[,;\s]\s*|$)", re.IGNORECASE
)
# Relative deviation of the sum from 1 or 100 that rounding explains, as in 0.33,0.33,0.33.
_SUM_TOLERANCE = 0.011
_MAX_EXAMPLE_CLASSES = 3
_MAX_LISTED_CLASSES = 12


class _ClassCounts(Protocol):
    """A dataset or a classifier model."""

    @property
    def classes(self) -> np.ndarray: ...
    @property
    def class_counts(self) -> np.ndarray | None: ...


def parse_priors(
    priors: PriorsLike | None, data: _ClassCounts, class_counts: np.ndarray | None = None
) -> np.ndarray:
    """Return the prior of each class, of shape (n_classes,), normalized to sum to 1.

    `priors` is "equal", "shares" (the class proportions), "a=0.2,b=0.8", "0.2,0.8", a mapping or a list.
    If `data` is a sample of a larger source, `class_counts` are those of the source.
    """
    n_classes = len(data.classes)
    keyword = priors.strip().lower() if isinstance(priors, str) else None
    if priors is None or keyword == "equal":
        return np.full(n_classes, 1 / n_classes)
    if keyword == "shares":
        counts = data.class_counts if class_counts is None else class_counts
        if counts is None:
            raise DiscernaError(
                t"{Option('priors', 'shares')} needs the class sizes, which this model file does not record. "
                t"Give a number for each class, as {_format_example(data.classes)}."
            )
        return counts / counts.sum()

    option = Option("priors")
    valid_forms = f"equal, shares, or a number above 0 for each class (as {_format_example(data.classes)})"
    invalid_message = t"{option} must be {valid_forms}, got {priors!r}."
    try:
        names, entries = _split_priors(priors)
        values = np.array([float(str(entry).replace(",", ".").rstrip("% ")) for entry in entries])
    except TypeError, ValueError:
        raise DiscernaError(invalid_message) from None
    if names is not None:
        values = values[match_class_names(names, data.classes, Message(option))]
    if len(values) != n_classes:
        raise DiscernaError(
            t"{option} has {len(values)} numbers for {n_classes} classes. It must be {valid_forms}."
        )
    if not (np.isfinite(values) & (values > 0)).all():
        raise DiscernaError(invalid_message)
    if not np.isclose(values.sum(), [1, 100], rtol=_SUM_TOLERANCE).any():
        notify(f"The priors add up to {values.sum():g}, and were normalized to add up to 1.")
    return values / values.sum()


def format_priors(priors: np.ndarray, classes: np.ndarray) -> str:
    """Return "equal", or text such as "a=0.05, b=0.95", which `parse_priors` accepts."""
    values = priors.tolist()
    if math.isclose(min(values), max(values)):
        return "equal"
    return ", ".join(f"{name}={value:.3g}" for name, value in zip(classes.tolist(), values))


def read_cost_matrix(costs: CostsLike, classes: np.ndarray) -> np.ndarray:
    """Return the cost of each predicted class (column) for each true class (row).

    `costs` is a path, a DataFrame or a nested mapping, whose labels are matched to `classes`, or an
    array in the order of `classes`.
    """
    source: str | Option = Option("costs")
    if isinstance(costs, str | Path):
        source = Path(costs).name
        costs = read_matrix(costs)
    elif isinstance(costs, Mapping):
        costs = pd.DataFrame.from_dict(dict(costs), orient="index")
    if isinstance(costs, pd.DataFrame):
        row_indices = match_class_names(list(costs.index), classes, Message(t"The first column of {source}"))
        column_indices = match_class_names(list(costs.columns), classes, Message(t"The header of {source}"))
        costs = costs.iloc[row_indices, column_indices].to_numpy()
    return validate_costs(costs, classes)


def _split_priors(priors: PriorsLike) -> tuple[list[Any] | None, list[Any]]:
    """Return the class names (None if the priors are positional) and the unparsed values."""
    if isinstance(priors, Mapping | pd.Series):
        return [name for name, _ in priors.items()], [value for _, value in priors.items()]
    if not isinstance(priors, str):
        return None, list(priors)
    if "=" in priors:
        if _NAMED_PRIOR_PATTERN.sub("", priors).strip():
            raise ValueError(priors)
        names, values = zip(*_NAMED_PRIOR_PATTERN.findall(priors))
        return list(names), list(values)
    # A comma is a decimal separator only if another character separates the numbers.
    entries = re.split(r"\s*[;:]\s*|,?\s+", priors.strip())
    if len(entries) > 1 and "." not in priors:
        return None, entries
    return None, re.split(r"[,;:\s]+", priors.strip())


def match_class_names(names: Sequence[Any], classes: np.ndarray, location: Message) -> list[int]:
    """Return the index in `names` of each class. An exact match takes precedence over a normalized one.

    `location` is the subject of the messages: the option or the part of a file that holds `names`.
    """
    stripped_names = [str(name).strip() for name in names]
    normalized_names = [_normalize_class_name(name) for name in stripped_names]
    indices: list[int] = []
    for label in map(str, classes):
        matches = [index for index, name in enumerate(stripped_names) if name == label]
        if not matches:
            normalized_label = _normalize_class_name(label)
            matches = [index for index, name in enumerate(normalized_names) if name == normalized_label]
        if len(matches) != 1 or matches[0] in indices:
            problem = "repeats" if len(matches) > 1 else "omits"
            raise DiscernaError(
                t"{location} {problem} the class {label!r}. "
                t"Name each of these once: {format_list(classes, _MAX_LISTED_CLASSES)}."
            )
        indices.append(matches[0])
    if unknown_names := [name for index, name in enumerate(stripped_names) if index not in indices]:
        notify(t"{location} names classes without samples, which were ignored: {format_list(unknown_names)}.")
    return indices


def _normalize_class_name(name: str) -> str:
    """Fold the letter case, and remove the ".0" that a spreadsheet appends to an integer label."""
    return re.sub(r"(?<=\d)\.0$", "", name.casefold())


def _format_example(classes: np.ndarray) -> str:
    entries = [f"{name}={1 / len(classes):.2g}" for name in classes[:_MAX_EXAMPLE_CLASSES]]
    if len(classes) > _MAX_EXAMPLE_CLASSES:
        entries.append("...")
    return ",".join(entries)
