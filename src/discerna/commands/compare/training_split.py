"""The option `split`: the first samples of each class are the training set, and the rest the test set."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from discerna.commands.common.labeled import can_match_by_chance
from discerna.commands.common.replicates import find_replicates
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.core.messages import Message, Option
from discerna.model_selection.sampling import select_class_counts, select_class_fractions
from discerna.models.priors import match_class_names

_MIN_FRACTION = 0.05
_MAX_FRACTION = 0.95
_MIN_COUNT = 2
"""Cross-validation needs two training samples of each class."""
_MAX_COPY_FRACTION = 0.05
"""If more of the test set than this copies training rows, the copies are replicates."""
_FRACTION_PATTERN = re.compile(r"0[.,]\d+|\.\d+")
_NAMED_COUNT_PATTERN = re.compile(r"\s*([^=]+?)\s*=\s*([^,;\s]+)[,;\s]*")


def split_samples(data: Dataset, split: Any, has_declared_groups: bool) -> tuple[Dataset, Dataset]:
    """Return the training set and the test set of labeled `data`. Specimens stay on one side.

    `split` is a fraction, one count for all classes, or a count for each: "30,35,33", "a=30,b=35", a list or
    a mapping.
    """
    if isinstance(split, str) and _FRACTION_PATTERN.fullmatch(split.strip()):
        fraction = float(split.replace(",", "."))
        if _MIN_FRACTION <= fraction <= _MAX_FRACTION:
            train_mask = select_class_fractions(data, fraction)
            return data.take(train_mask), data.take(~train_mask)

    option, counts = Option("split"), _parse_counts(split, data.classes)
    sizes = format_list(f"{name}: {size:,}" for name, size in zip(data.classes, data.class_counts))
    if len(counts) != len(data.classes):
        raise DiscernaError(t"{option} has {len(counts)} counts for {len(data.classes)} classes ({sizes}).")
    if any(count > size for count, size in zip(counts, data.class_counts)):
        raise DiscernaError(t"{option} exceeds the size of a class ({sizes}), got {split!r}.")
    if not has_declared_groups:
        data = _ungroup_copies(data, select_class_counts(replace(data, groups=None), counts))
    train_mask = select_class_counts(data, counts)
    if train_mask.all():
        raise DiscernaError(t"{option} leaves no test sample. The class sizes are {sizes}.")
    actual_counts = np.bincount(data.codes[train_mask], minlength=len(counts)).tolist()
    if actual_counts != counts:
        notify(t"Specimens stay on one side of {option}, so its counts are {format_list(actual_counts)}.")
    return data.take(train_mask), data.take(~train_mask)


def _ungroup_copies(data: Dataset, train_mask: np.ndarray) -> Dataset:
    """Separate the groups that `train_mask` divides, if they are only a few exact copies.

    Coarse tables such as Iris have these by chance, and their published splits must stay as they are. In
    finer data, or if the names identify replicates, a copy is the same specimen and stays with it.
    """
    if data.groups is None:
        return data
    groups = encode_groups(data.groups, len(data))
    divided_mask = ~train_mask & np.isin(groups, groups[train_mask])
    if not 0 < divided_mask.sum() <= _MAX_COPY_FRACTION * np.count_nonzero(~train_mask):
        return data
    first_indices = np.unique(groups, return_index=True)[1][groups[divided_mask]]
    if not np.array_equal(data.X[divided_mask], data.X[first_indices], equal_nan=True):
        return data
    if not can_match_by_chance(data.X) or find_replicates(replace(data, groups=None), named_only=True)[0]:
        return data
    notify(
        t"As an exception, {Option('split')} keeps its counts and treats these test rows as independent, "
        t"although each equals a training row: {format_list(data.row_numbers[divided_mask])}. Data with so "
        t"few digits can have equal rows by chance. If they are one specimen, declare {Option('group')}."
    )
    return replace(data, groups=groups + len(data) * divided_mask)


def _parse_counts(split: Any, classes: np.ndarray) -> list[int]:
    option = Option("split")
    if isinstance(split, str) and "=" in split and not _NAMED_COUNT_PATTERN.sub("", split):
        split = dict(_NAMED_COUNT_PATTERN.findall(split))
    if isinstance(split, Mapping) or hasattr(split, "to_dict"):
        names, values = zip(*split.items()) if len(split) else ((), ())
        entries = [values[index] for index in match_class_names(names, classes, Message(option))]
    elif isinstance(split, str):
        entries = re.split(r"[,;/\s]+", split.strip())
    else:
        entries = list(np.ravel(split))
    words = [str(entry).removesuffix(".0") for entry in entries]
    if not all(word.isdecimal() and int(word) >= _MIN_COUNT for word in words):
        raise DiscernaError(
            t"{option} must be a fraction from {_MIN_FRACTION} to {_MAX_FRACTION}, or a count of at least "
            t"{_MIN_COUNT} training samples for each class (as 30,35,33), got {split!r}."
        )
    return [int(word) for word in words] * (len(classes) if len(words) == 1 else 1)
