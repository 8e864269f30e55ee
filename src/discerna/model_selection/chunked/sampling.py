"""Fold assignment and random sampling for samples that arrive in chunks.

Both depend only on a hash of the sample or its specimen, and so not on how the file is partitioned.
"""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import pandas as pd

from discerna.core.dataset import Dataset
from discerna.io.class_labels import make_class_key
from discerna.model_selection.splits import make_splits
from discerna.numerics.near_duplicates import find_exact_duplicates, hash_rows

_MAX_HASH = np.iinfo(np.uint64).max

_SKETCH_SIZE = 1024
"""The number of hashes that are kept of each class. The count's relative error is 1 / sqrt of this: 3%."""

_MIN_SAMPLES_PER_CLASS = 20
"""The number of samples that the reservoir keeps of each class, however many classes there are."""

_RESERVOIR_GROWTH_FACTOR = 3
"""The reservoir is compacted when it holds this multiple of its size."""

_RUN_LENGTH = 8
"""Unless specimens are declared, this many adjacent rows are sampled together, so that replicates show."""

_GOLDEN_RATIO_64 = 0x9E3779B97F4A7C15
"""2^64 divided by the golden ratio. Its multiples turn consecutive salts into distant offsets."""


@dataclass(frozen=True, eq=False)
class FoldAssigner:
    """Assigns each sample a specimen hash, and each specimen a fold.

    Attributes
    ----------
    n_folds, seed : int
        The number of folds, and the salt of the hashes.
    group_duplicates : bool
        Whether, in data without groups, samples with equal values are one specimen.
    run_length : int
        The number of adjacent rows that enter the random sample together.
    pinned_hashes, pinned_folds : ndarray of shape (n_pinned,)
        The sorted hashes of the specimens whose folds are assigned explicitly, and those folds.
    """

    n_folds: int
    seed: int
    group_duplicates: bool
    run_length: int = 1
    pinned_hashes: np.ndarray = field(default_factory=lambda: np.zeros(0, np.uint64))
    pinned_folds: np.ndarray = field(default_factory=lambda: np.zeros(0, int))

    @classmethod
    def from_first_chunk(cls, chunk: Dataset, n_folds: int, seed: int) -> Self:
        """Group duplicates, unless the values of `chunk` are so coarse that samples are equal by chance."""
        if n_folds == 1:
            return cls(n_folds, seed, group_duplicates=False)
        all_distinct = len(pd.unique(hash_rows(chunk.X))) == len(chunk)
        group_duplicates = all_distinct or find_exact_duplicates(chunk.X) is not None
        has_specimens = chunk.groups is not None and not pd.Index(chunk.groups).is_unique
        return cls(n_folds, seed, group_duplicates, 1 if has_specimens else _RUN_LENGTH)

    def hash_specimens(self, chunk: Dataset) -> np.ndarray:
        """Return a pseudorandom uint64 for each sample, which is equal within a specimen."""
        if (
            chunk.groups is not None and chunk.groups.dtype.kind in "iu"
        ):  # independent rows have their numbers
            keys = chunk.groups.astype(np.uint64)
        elif chunk.groups is not None:
            group_indices, names = pd.factorize(chunk.groups)
            keys = pd.util.hash_array(np.array([make_class_key(name) for name in names], object))[
                group_indices
            ]
        elif self.group_duplicates:
            keys = hash_rows(chunk.X)
        else:
            keys = chunk.row_numbers.astype(np.uint64)
        return _hash_with_salt(keys, 2 * self.seed + 1)

    def compute_sampling_keys(self, chunk: Dataset) -> np.ndarray:
        """Return a pseudorandom uint64 for each sample, consecutive within a run. The lowest are sampled."""
        runs, offsets = np.divmod(chunk.row_numbers.astype(np.uint64), self.run_length)
        return _hash_with_salt(runs, 2 * self.seed + 2) // self.run_length * self.run_length + offsets

    def assign_folds(self, specimen_hashes: np.ndarray) -> np.ndarray:
        """Return the fold that holds out each specimen."""
        folds = (specimen_hashes % np.uint64(self.n_folds)).astype(np.int16)
        if len(self.pinned_hashes):
            indices = np.minimum(
                np.searchsorted(self.pinned_hashes, specimen_hashes), len(self.pinned_hashes) - 1
            )
            pinned_mask = self.pinned_hashes[indices] == specimen_hashes
            folds[pinned_mask] = self.pinned_folds[indices[pinned_mask]]
        return folds

    def stratify(self, hashes_by_class: list[np.ndarray]) -> Self:
        """Return a copy that pins all specimens of some small classes to stratified folds."""
        y_encoded = np.repeat(np.arange(len(hashes_by_class)), [len(hashes) for hashes in hashes_by_class])
        unique_hashes, first_indices, group_indices = np.unique(
            np.concatenate(hashes_by_class), return_index=True, return_inverse=True
        )
        splits = make_splits(min(self.n_folds, len(unique_hashes)), y_encoded, group_indices, seed=self.seed)
        return replace(self, pinned_hashes=unique_hashes, pinned_folds=splits.fold_indices[0, first_indices])


class Reservoir:
    """A random sample of a stream: the `size` samples with the lowest keys.

    In addition, each class keeps its own lowest keys, up to `size / n_classes`. Samples are passed as
    a dict of arrays, which must include "sampling_keys" and "y_encoded" (-1 for no label).
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self._batches: list[dict[str, np.ndarray]] = []
        self._max_key_by_class: dict[int, int] = {}

    def add(self, columns: dict[str, np.ndarray]) -> None:
        """Add the samples whose keys are low enough that they may be kept."""
        y_encoded = columns["y_encoded"]
        class_indices = range(-1, y_encoded.max() + 1)
        max_keys = np.array(
            [self._max_key_by_class.get(index, _MAX_HASH) for index in class_indices], np.uint64
        )
        kept_indices = np.flatnonzero(columns["sampling_keys"] <= max_keys[y_encoded + 1])
        self._batches.append({name: values[kept_indices] for name, values in columns.items()})
        if sum(len(batch["y_encoded"]) for batch in self._batches) > _RESERVOIR_GROWTH_FACTOR * self.size:
            self.compact()

    def compact(self) -> dict[str, np.ndarray]:
        """Discard the samples that cannot be kept, and return the others in order of increasing key."""
        columns = {
            name: np.concatenate([batch[name] for batch in self._batches]) for name in self._batches[0]
        }
        order = np.argsort(columns["sampling_keys"])
        keys, y_encoded = columns["sampling_keys"][order], columns["y_encoded"][order]
        kept_mask = np.arange(len(order)) < self.size
        class_indices = np.unique(y_encoded).tolist()
        class_quota = max(self.size // len(class_indices), _MIN_SAMPLES_PER_CLASS)
        for class_index in class_indices:
            positions = np.flatnonzero(y_encoded == class_index)[:class_quota]
            kept_mask[positions] = True
            if len(positions) == class_quota and len(order) >= self.size:
                self._max_key_by_class[class_index] = int(keys[max(positions[-1], self.size - 1)])
        self._batches = [{name: values[order[kept_mask]] for name, values in columns.items()}]
        return self._batches[0]


class SpecimenSketch:
    """Counts the distinct specimens of each class from their lowest hashes (Bar-Yossef et al., 2002).

    `lowest_hashes` maps a class index to its sorted lowest hashes: all of them, for a small class.
    """

    def __init__(self) -> None:
        self.lowest_hashes: dict[int, np.ndarray] = {}

    def add(self, hashes: np.ndarray, y_encoded: np.ndarray) -> None:
        """Add the specimen hashes of labeled samples."""
        max_hashes = np.full(y_encoded.max() + 1, _MAX_HASH)
        for class_index, lowest in self.lowest_hashes.items():
            if class_index < len(max_hashes) and len(lowest) == _SKETCH_SIZE:
                max_hashes[class_index] = lowest[-1]
        kept_mask = hashes <= max_hashes[y_encoded]
        hashes, y_encoded = hashes[kept_mask], y_encoded[kept_mask]
        for class_index in np.unique(y_encoded).tolist():
            previous = self.lowest_hashes.get(class_index, hashes[:0])
            merged = np.sort(np.concatenate([previous, hashes[y_encoded == class_index]]))
            is_distinct = np.r_[True, merged[1:] != merged[:-1]]
            self.lowest_hashes[class_index] = merged[is_distinct][:_SKETCH_SIZE]

    def estimate_count(self, class_index: int) -> int:
        """Return the number of specimens of a class, which is exact below the size of the sketch."""
        lowest = self.lowest_hashes[class_index]
        if len(lowest) < _SKETCH_SIZE:
            return len(lowest)
        return round((_SKETCH_SIZE - 1) * _MAX_HASH / int(lowest[-1]))


def _hash_with_salt(keys: np.ndarray, salt: int) -> np.ndarray:
    return pd.util.hash_array(keys + np.uint64(salt * _GOLDEN_RATIO_64 % 2**64))
