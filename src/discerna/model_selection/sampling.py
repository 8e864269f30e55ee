"""Stratified subsets of a dataset. The samples of a specimen are selected together."""

import numpy as np

from discerna.core.dataset import DatasetInfo, encode_groups
from discerna.model_selection.splits import assign_group_classes

_MIN_SAMPLED_SPECIMENS = 3
"""The number of specimens that a balanced sample keeps of each class, so that it can be cross-validated."""


def count_specimens(data: DatasetInfo) -> np.ndarray:
    """Count the independent specimens of each class. All samples must have a label."""
    if data.groups is None:
        return data.class_counts
    n_classes = len(data.classes)
    group_class_pairs = np.unique(encode_groups(data.groups, len(data)) * n_classes + data.codes)
    return np.bincount(group_class_pairs % n_classes, minlength=n_classes)


def draw_balanced_sample(data: DatasetInfo, n_samples: int, seed: int) -> np.ndarray:
    """Return the mask of about `n_samples` random samples.

    All classes are capped at one size, so the smallest classes are kept whole.
    """
    max_class_size = len(data)
    if n_samples < len(data):
        sorted_counts = np.sort(data.class_counts)
        # The cap if the k smallest classes are kept whole and the others share the rest equally.
        caps = (n_samples - np.r_[0, np.cumsum(sorted_counts[:-1])]) / np.arange(len(sorted_counts), 0, -1)
        max_class_size = caps[np.argmax(caps <= sorted_counts)]
    fractions = np.minimum(1, max_class_size / data.class_counts)
    return _select_specimens(data, fractions, seed, min_selected=_MIN_SAMPLED_SPECIMENS, min_remaining=0)


def select_class_fractions(
    data: DatasetInfo, fraction: float | np.ndarray, seed: int | None = None
) -> np.ndarray:
    """Return the mask of a fraction of the specimens of each class.

    They are the first in the dataset, or random ones if `seed` is given. At least one specimen of a
    class is selected, and one remains if it has several.
    """
    fractions = np.broadcast_to(fraction, len(data.classes))
    return _select_specimens(data, fractions, seed, min_selected=1, min_remaining=1)


def select_class_counts(data: DatasetInfo, counts: list[int]) -> np.ndarray:
    """Return the mask of the first specimens of each class that have, together, `counts` samples or more."""
    group_indices = encode_groups(data.groups, len(data))
    group_classes = assign_group_classes(data.codes, group_indices)
    _, first_indices, group_sizes = np.unique(group_indices, return_index=True, return_counts=True)
    selected_mask = np.zeros(len(group_classes), dtype=bool)
    for class_index, count in enumerate(counts):
        groups = np.flatnonzero(group_classes == class_index)
        groups = groups[np.argsort(first_indices[groups])]
        selected_mask[groups] = np.cumsum(group_sizes[groups]) - group_sizes[groups] < count
    return selected_mask[group_indices]


def _select_specimens(
    data: DatasetInfo, fractions: np.ndarray, seed: int | None, min_selected: int, min_remaining: int
) -> np.ndarray:
    group_indices = encode_groups(data.groups, len(data))
    group_classes = assign_group_classes(data.codes, group_indices)
    if seed is None:
        order = np.argsort(np.unique(group_indices, return_index=True)[1])  # by first appearance
    else:
        order = np.random.default_rng(seed).permutation(len(group_classes))
    order = order[np.argsort(group_classes[order], kind="stable")]
    class_sizes = np.bincount(group_classes, minlength=len(fractions))
    n_selected = np.minimum(np.floor(fractions * class_sizes + 0.5), class_sizes - min_remaining)
    n_selected = np.maximum(n_selected, min_selected)
    class_starts = np.cumsum(class_sizes) - class_sizes
    rank_in_class = np.arange(len(order)) - class_starts[group_classes[order]]
    selected_mask = np.zeros(len(group_classes), dtype=bool)
    selected_mask[order] = rank_in_class < n_selected[group_classes[order]]
    return selected_mask[group_indices]
