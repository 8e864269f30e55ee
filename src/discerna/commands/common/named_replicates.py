"""Finding the metadata column, or the part of the sample names, that identifies the specimens."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from itertools import islice

import numpy as np
import pandas as pd

from discerna.core.dataset import Dataset, encode_groups
from discerna.io.column_names import is_batch_name, is_specimen_name
from discerna.numerics.association import (
    MAX_TESTED_SAMPLES,
    Association,
    compute_contingency_table,
    measure_group_similarity,
)
from discerna.numerics.near_duplicates import merge_groups

# The probability of grouping independent samples, and the least intraclass correlation that is grouped.
_FALSE_ALARM_RATE = 0.01
_MIN_EFFECT_SIZE = 0.05
# Groups that cross the classes do not reveal the class of a held-out sample, so a weak one is left alone.
_MIN_CROSSED_EFFECT_SIZE = 0.15
# This bounds the time for a file from which hundreds of columns were dropped.
_MAX_CANDIDATES = 40
# A large file is tested on random runs of this many rows, which keep adjacent replicates together.
_RUN_LENGTH = 5

# Levels are nested in the classes if this fraction of the samples has the most frequent class of its level.
_MIN_NESTED_FRACTION = 0.9
# Levels that are not nested in several classes are no specimens below this count.
_MIN_LEVELS = 5
# Levels are few below these counts. If they are also larger than their count, they are batches. The count
# is lower for nested levels, since only those reveal the class of a held-out sample.
_FEW_NESTED_LEVELS = 10
_FEW_LEVELS = 20
# Few levels are sources or subtypes if one exceeds this multiple of the median size, and if a class has
# fewer of them than a class model needs.
_MAX_SIZE_RATIO = 3
_MIN_LEVELS_PER_CLASS = 3

# A code that was read as a feature is sought among this many features at each end. It must change the
# class this often along its sorted values, or repeat evenly, which a measurement does not.
_EDGE_FEATURE_COUNT = 10
_MIN_CLASS_CHANGES = 8

_EXTENSION = re.compile(r"\.[a-z][a-z\d]{1,4}$")
_TOKEN = re.compile(r"[^\W\d_]+|\d+")
# The tokens of a name that may identify its specimen: all, all but the last few, the first few, and the
# same after a leading serial number.
STEM_SLICES = (
    *(slice(stop) for stop in (None, -1, -2, -3, -4, 1, 2, 3, 4)),
    *(slice(1, stop) for stop in (None, -1, -2)),
)
# One token among these, such as the 7 in "2024-03-01_scan12_M7", may number the specimens by itself.
SINGLE_TOKEN_SLICES = tuple(slice(index, index + 1 or None) for index in (*range(1, 10), -1, -2, -3, -4))


@dataclass(frozen=True, eq=False)
class _Candidate:
    """A possible grouping. `encode` returns the group indices of the samples at the given indices.

    With `requires_nesting`, it counts only if its groups are nested in the classes. `feature_index` is that
    of the feature which it was read from, if any.
    """

    description: str
    encode: Callable[[np.ndarray], np.ndarray]
    column_name: str = ""
    has_replicate_suffix: bool = False
    requires_nesting: bool = False
    feature_index: int | None = None


def find_named_replicates(data: Dataset, sample_indices: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Group by each column and name stem whose rows are more alike than their class is.

    Only the samples at `sample_indices` are tested, so that the caller can omit known duplicates. Returns
    the descriptions of those columns and stems, and the group index of each sample of `data`.
    """
    all_indices = groups = np.arange(len(data))
    tested_indices = _subsample_runs(sample_indices)
    candidates = list(islice(_select_candidates(data, tested_indices), _MAX_CANDIDATES))

    def measure_similarity(candidate: _Candidate, indices: np.ndarray) -> Association:
        X = data.X[indices]
        if candidate.feature_index is not None:
            X[:, candidate.feature_index] = 0
        return measure_group_similarity(X, candidate.encode(indices), data.codes[indices])

    def is_significant(candidate: _Candidate, association: Association) -> bool:
        has_pure_groups = is_pure(candidate.encode(tested_indices), data.codes[tested_indices])
        is_named = is_specimen_name(candidate.column_name)
        min_effect_size = _MIN_EFFECT_SIZE if has_pure_groups or is_named else _MIN_CROSSED_EFFECT_SIZE
        is_rare = association.p_value < _FALSE_ALARM_RATE / len(candidates)
        return is_rare and association.effect_size >= min_effect_size

    associations = {candidate: measure_similarity(candidate, tested_indices) for candidate in candidates}
    descriptions: list[str] = []
    for candidate in sorted(candidates, key=lambda candidate: -associations[candidate].effect_size):
        if not is_significant(candidate, associations[candidate]):
            continue
        # A further grouping must also join different specimens that are alike, so one row of each is tested.
        first_indices = tested_indices[~pd.Series(groups[tested_indices]).duplicated()]
        if descriptions and not is_significant(candidate, measure_similarity(candidate, first_indices)):
            continue
        merged = merge_groups(groups, candidate.encode(all_indices))
        if has_specimen_shape(merged, data.codes, candidate.column_name, candidate.has_replicate_suffix):
            groups = merged
            descriptions.append(candidate.description)
    return descriptions, groups


def has_specimen_shape(
    groups: np.ndarray, y_encoded: np.ndarray, column_name: str, has_replicate_suffix: bool = False
) -> bool:
    """Return whether `groups` could be specimens, as opposed to a few large batches or categories.

    Few large groups still count if their names say so: by `column_name`, or by a suffix as in "S1_001".
    """
    sizes = np.unique_counts(groups).counts
    n_samples, n_levels = len(groups), len(sizes)
    if n_levels == n_samples or 2 * sizes.max() > n_samples:
        return False
    n_classes = len(np.unique(y_encoded))
    is_batch = is_batch_name(column_name)
    if n_levels >= max(_FEW_LEVELS, 2 * n_classes) and not is_batch:
        return True
    has_pure_groups = is_pure(groups, y_encoded)
    is_nested = has_pure_groups and n_classes > 1
    if n_levels < (2 * n_classes if is_nested else _MIN_LEVELS):
        return False
    # Even sizes tell a design from a count that has the name of an ID, such as "Number".
    is_designed = is_nested or sizes.max() <= 2 * sizes.min()
    is_named = is_designed and (is_specimen_name(column_name) or (has_replicate_suffix and has_pure_groups))
    is_uneven = sizes.max() > _MAX_SIZE_RATIO * np.median(sizes)
    if is_nested and is_uneven and not is_named:
        level_counts = np.count_nonzero(compute_contingency_table(groups, y_encoded), axis=0)
        if level_counts.min() < _MIN_LEVELS_PER_CLASS:
            return False
    if is_nested and n_levels >= _FEW_NESTED_LEVELS:
        return True  # even days, since each reveals the class of its samples as a specimen does
    return not is_batch and (is_named or n_samples <= n_levels**2)


def split_name(name: object) -> list[str]:
    """Return the runs of letters and of digits in `name`, in lower case and without a file extension."""
    return [] if name is None else _TOKEN.findall(_EXTENSION.sub("", str(name).casefold()))


def is_pure(groups: np.ndarray, y_encoded: np.ndarray) -> bool:
    """Return whether nearly all samples have the most frequent class of their group."""
    majority_count = compute_contingency_table(groups, y_encoded).max(axis=1).sum()
    return bool(majority_count >= _MIN_NESTED_FRACTION * len(groups))


def _subsample_runs(indices: np.ndarray) -> np.ndarray:
    if len(indices) <= MAX_TESTED_SAMPLES:
        return indices
    n_runs = len(indices) // _RUN_LENGTH
    runs = np.random.default_rng(0).choice(n_runs, MAX_TESTED_SAMPLES // _RUN_LENGTH, replace=False)
    return indices[(_RUN_LENGTH * np.sort(runs)[:, None] + np.arange(_RUN_LENGTH)).ravel()]


def _select_candidates(data: Dataset, indices: np.ndarray) -> Iterator[_Candidate]:
    """Yield the distinct candidates that could be specimens among the samples at `indices`."""
    seen_partitions = set()
    if data.batches is not None:
        seen_partitions.add(pd.factorize(_encode_values(data.batches, indices))[0].tobytes())
    y_encoded = data.codes[indices]
    for candidate in _generate_candidates(data, indices):
        groups = pd.factorize(candidate.encode(indices))[0]
        if candidate.requires_nesting and not (np.ptp(y_encoded) and is_pure(groups, y_encoded)):
            continue
        if groups.tobytes() not in seen_partitions and has_specimen_shape(
            groups, y_encoded, candidate.column_name, candidate.has_replicate_suffix
        ):
            seen_partitions.add(groups.tobytes())
            yield candidate


def _generate_candidates(data: Dataset, indices: np.ndarray) -> Iterator[_Candidate]:
    """Yield the columns, the features that are codes, and the stems of the sample names and other names."""
    columns = dict(sorted(data.metadata.items(), key=lambda item: not is_specimen_name(item[0])))
    for name, values in columns.items():
        is_remark = 2 * pd.isna(values[indices]).sum() > len(indices)
        if not is_remark and (values.dtype == object or not np.nansum(values[indices] % 1)):
            yield _Candidate(f"the column {name!r}", partial(_encode_values, values), name)
    all_features = range(len(data.features))
    for index in sorted({*all_features[:_EDGE_FEATURE_COUNT], *all_features[-_EDGE_FEATURE_COUNT:]}):
        if _is_specimen_code(data.X[indices, index], data.codes[indices]):
            encode = partial(_encode_values, data.X[:, index])
            yield _Candidate(f"the column {data.features[index]!r}", encode, feature_index=index)
    if data.ids.dtype.kind not in "iuf" or not pd.Index(data.ids[indices]).is_unique:
        yield from _generate_stem_candidates("their names", data.ids, indices)
    for name, values in columns.items():
        # A column without many distinct values holds categories, and one that equals the IDs is done.
        has_names = values.dtype == object and len(pd.unique(values[indices])) ** 2 > len(indices)
        if has_names and not is_batch_name(name) and not np.array_equal(values[indices], data.ids[indices]):
            yield from _generate_stem_candidates(f"the names in {name!r}", values, indices)


def _is_specimen_code(values: np.ndarray, y_encoded: np.ndarray) -> bool:
    """Return whether a feature, such as an ear tag, repeats exactly and has one class for each value."""
    if np.isnan(values).any() or not np.ptp(y_encoded) or 2 * len(np.unique(values)) > len(values):
        return False
    counts = compute_contingency_table(values, y_encoded)
    sizes = counts.sum(axis=1)
    if (counts.max(axis=1) < sizes).any():
        return False
    class_change_count = np.count_nonzero(np.diff(counts[sizes > 1].argmax(axis=1)))
    return bool(class_change_count >= _MIN_CLASS_CHANGES or sizes.max() <= 2 * sizes.min())


def _encode_values(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    return encode_groups(values[indices], len(indices))


def _generate_stem_candidates(source: str, names: np.ndarray, indices: np.ndarray) -> Iterator[_Candidate]:
    """Yield a candidate for each part of `names`."""
    get_tokens = cache(split_name)

    def encode_stems(rows: np.ndarray, tokens: slice) -> np.ndarray:
        stems = [" ".join(get_tokens(name)[tokens]) or None for name in names[rows].tolist()]
        return encode_groups(np.array(stems, dtype=object), len(rows))

    for tokens in STEM_SLICES:
        # Specimens are numbered, as in "S1_001". A stem without a number, as in "Gad12", is often a source.
        is_numbered = any(token.isdigit() for token in split_name(names[indices[0]])[tokens])
        yield _Candidate(
            source,
            partial(encode_stems, tokens=tokens),
            has_replicate_suffix=tokens == slice(None) or (tokens == slice(-1) and is_numbered),
        )
    for tokens in SINGLE_TOKEN_SLICES:
        yield _Candidate(source, partial(encode_stems, tokens=tokens), requires_nesting=True)
