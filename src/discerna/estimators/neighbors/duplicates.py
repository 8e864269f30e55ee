"""Merging of duplicate training samples, which would otherwise make every neighbor list very long."""

from dataclasses import dataclass

import numpy as np

# Size of the random subsample from which the frequency of duplicates is estimated.
_SUBSAMPLE_SIZE = 2000
# With fewer duplicates per sample, listing the ties is faster than sorting all samples to merge them.
_MIN_DUPLICATES_PER_SAMPLE = 4


@dataclass(frozen=True)
class MergedSamples:
    """Weighted representatives of the sets of identical samples.

    Attributes
    ----------
    indices : ndarray of shape (n_representatives,)
        Index of each representative among the samples.
    counts : ndarray of shape (n_representatives,)
        Number of samples that each representative votes for.
    inverse : ndarray of shape (n_samples,)
        Position in `indices` of a representative with the same cross-validated prediction as each sample.
    """

    indices: np.ndarray
    counts: np.ndarray
    inverse: np.ndarray


def merge_duplicates(X: np.ndarray, y_encoded: np.ndarray, fold_indices: np.ndarray) -> MergedSamples | None:
    """Merge identical samples of the same class and fold, or return None if duplicates are rare."""
    if len(X) < 2 * _SUBSAMPLE_SIZE or _estimate_duplicates_per_sample(X) < _MIN_DUPLICATES_PER_SAMPLE:
        return None
    singleton_mask = np.bincount(fold_indices)[fold_indices] == 1
    keys = _view_rows_as_bytes(np.column_stack([X, y_encoded, np.where(singleton_mask, -1, fold_indices)]))
    _, first_indices, inverse, counts = np.unique(
        keys, return_index=True, return_inverse=True, return_counts=True
    )
    # Duplicates that are each a fold of their own need two representatives: the first sample is held
    # out, and the last one votes for the others.
    split_mask = singleton_mask[first_indices] & (counts > 1)
    last_indices = np.zeros_like(first_indices)
    np.maximum.at(last_indices, inverse, np.arange(len(X)))
    return MergedSamples(
        indices=np.concatenate([first_indices, last_indices[split_mask]]),
        counts=np.concatenate([np.where(split_mask, 1, counts), counts[split_mask] - 1]),
        inverse=inverse,
    )


def _estimate_duplicates_per_sample(X: np.ndarray) -> float:
    subsample = X[np.random.default_rng(0).choice(len(X), _SUBSAMPLE_SIZE, replace=False)]
    repeated_fraction = 1 - len(np.unique(_view_rows_as_bytes(subsample))) / _SUBSAMPLE_SIZE
    # Each repeated sample forms a pair, and the number of duplicates grows linearly with the sample size.
    return repeated_fraction * 2 * len(X) / _SUBSAMPLE_SIZE


def _view_rows_as_bytes(X: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(X).view(f"V{X.itemsize * X.shape[1]}").ravel()
