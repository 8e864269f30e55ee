"""Counting missing values, and excluding the samples that have no other values."""

import numpy as np

from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list


def contains_nan(X: np.ndarray) -> bool:
    """Return whether `X` contains NaN. The sum propagates NaN, and needs no mask of the size of `X`."""
    return bool(np.isnan(X.sum()))


def count_missing_values(X: np.ndarray) -> int:
    """Count the NaN entries of `X`."""
    return int(np.isnan(X).sum()) if contains_nan(X) else 0


def exclude_empty_samples(data: Dataset) -> Dataset:
    """Return `data` without the samples whose values are all missing, which a notice lists."""
    if not contains_nan(data.X):
        return data
    empty_mask = np.isnan(data.X).all(axis=1)
    if not empty_mask.any():
        return data
    if empty_mask.all():
        raise DiscernaError(f"{data.origin.name}: all values of the training samples are missing.")
    notify(
        "Excluded for having no value at all: "
        f"{format_count(int(empty_mask.sum()), 'sample')} ({format_list(data.ids[empty_mask])})."
    )
    return data.take(~empty_mask)
