"""Detection of undeclared replicates, so that cross-validation keeps them in one fold."""

from dataclasses import replace

import numpy as np
import pandas as pd

from discerna.commands.common.named_replicates import find_named_replicates
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.core.metadata_columns import convert_metadata_column
from discerna.io.options import NO_GROUPS, ReadOptions
from discerna.numerics.near_duplicates import find_exact_duplicates, find_near_duplicates, merge_groups

# Two specimens with two replicates each are the least that can be grouped and cross-validated.
_MIN_SAMPLES = 4
_MAX_EXAMPLE_ROWS = 5


def group_replicates(data: Dataset, named_only: bool = False) -> Dataset:
    """Return `data` with `groups` that join duplicates and repeated measurements.

    `data` itself is returned if it has declared groups, or if no replicates are found. With `named_only`,
    only the metadata and the sample names are examined, which takes no pass over all measurements.
    """
    descriptions, groups = find_replicates(data, named_only)
    if not descriptions:
        return data
    group_sizes = np.bincount(groups)
    replicate_mask = group_sizes[groups] > 1
    example_rows = data.row_numbers[groups == groups[replicate_mask.argmax()]][:_MAX_EXAMPLE_ROWS]
    notify(
        t"{replicate_mask.sum():,} rows are {' or '.join(descriptions)} (such as rows "
        t"{', '.join(map(str, example_rows))}). Each set stays in one fold, which leaves "
        t"{len(group_sizes):,} specimens. To declare the specimens yourself, use {Option('group')}, "
        t"or {Option('group', NO_GROUPS)} for independent rows."
    )
    return replace(data, groups=groups)


def find_replicates(data: Dataset, named_only: bool = False) -> tuple[list[str], np.ndarray]:
    """Return a description of each kind of undeclared replicate in `data`, and each sample's group index."""
    groups = np.arange(len(data))
    descriptions: list[str] = []
    if len(data) < _MIN_SAMPLES or (data.groups is not None and not _has_distinct_names(data.groups)):
        return descriptions, groups

    def add_groups(description: str, candidate_groups: np.ndarray | None) -> None:
        nonlocal groups
        if candidate_groups is None:
            return
        merged_groups = merge_groups(groups, candidate_groups)
        if (
            merged_groups.max() < groups.max()
            and not _find_single_group_samples(merged_groups, data.codes).any()
        ):
            groups = merged_groups
            descriptions.append(description)

    if not named_only:
        add_groups("exact copies", find_exact_duplicates(data.X))
    examined = (
        data
        if data.groups is None
        else replace(data, metadata=data.metadata | {"groups": convert_metadata_column(data.groups)})
    )
    sources, named_groups = find_named_replicates(examined, np.flatnonzero(~pd.Series(groups).duplicated()))
    if sources:
        description = f"repeats of a specimen according to {' and '.join(dict.fromkeys(sources))}"
        add_groups(description, _split_single_groups(named_groups, data))
    if not named_only:
        add_groups("near-copies that are well separated from other rows", _find_near_copies(data))
    return descriptions, groups


def check_declared_groups(data: Dataset, options: ReadOptions) -> None:
    """Raise DiscernaError if the options `group` and `group_pattern` leave each sample on its own."""
    if not (options.group or options.group_pattern) or options.has_independent_rows or data.groups is None:
        return
    if len(data) > 1 and data.source_size is None and pd.Index(data.groups).is_unique:
        option = Option("group_pattern" if options.group_pattern else "group")
        raise DiscernaError(
            t"{data.origin.name}: {option} groups nothing, as each row has a specimen of its own "
            t"({format_list(data.groups[:3])}). If a part of these names gives the specimen, capture it as "
            t"in {Option('group_pattern', '(.*)_')}. For independent rows, use {Option('group', NO_GROUPS)}."
        )


def _find_near_copies(data: Dataset) -> np.ndarray | None:
    """Return the clusters of near-copies, ignoring categories: these part any rows by clear gaps."""
    if not data.indicator_columns:
        return find_near_duplicates(data.X, data.codes)
    continuous_mask = ~((data.X == 0) | (data.X == 1) | np.isnan(data.X)).all(axis=0)
    return find_near_duplicates(data.X[:, continuous_mask], data.codes) if continuous_mask.any() else None


def _has_distinct_names(groups: np.ndarray) -> bool:
    """Return whether `groups` are texts that join nothing, such as sample names passed by mistake."""
    return groups.dtype.kind in "OU" and int(encode_groups(groups, len(groups)).max()) + 1 == len(groups)


def _find_single_group_samples(groups: np.ndarray, y_encoded: np.ndarray) -> np.ndarray:
    """Return the mask of the classes' samples if several form one group. Unlabeled data are one class."""
    by_class = pd.Series(groups).groupby(y_encoded)
    mask = (by_class.transform("min") == by_class.transform("max")) & (by_class.transform("size") > 1)
    return mask.to_numpy() & ((y_encoded >= 0) | (y_encoded.max() < 0))


def _split_single_groups(groups: np.ndarray, data: Dataset) -> np.ndarray:
    """Ungroup each class that has one specimen, which could not be cross-validated otherwise."""
    single_mask = _find_single_group_samples(groups, data.codes)
    if single_mask.any():
        names = format_list(pd.unique(data.get_class_names()[single_mask]))
        notify(
            f"All rows of class {names} are repeats of one specimen. Its figures hold for that specimen only."
        )
    return np.where(single_mask, len(data) + np.arange(len(data)), groups)
