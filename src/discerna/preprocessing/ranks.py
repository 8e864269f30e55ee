"""The rank transform."""

from dataclasses import dataclass
from functools import partial
from typing import Self, override

import numpy as np

from discerna.core.base import AFFINE_INVARIANCES, EstimatorMetadata, Step
from discerna.core.storable import storable
from discerna.numerics.fold_views import FoldView, TransformedFolds
from discerna.numerics.folds import Folds
from discerna.numerics.threads import split_into_blocks
from discerna.preprocessing.syntax import StepSyntax

_MAX_QUANTILE_COUNT = 8000
"""Bounds the model size. Twice this count must fit in an int16."""
_MAX_BROADCAST_SAMPLES = 8
"""Up to this many samples, comparing with every quantile is faster than a binary search per feature."""


@storable("step.ranks", fitted=("quantiles_",))
class Ranks(Step):
    """Replace each value by the fraction of its feature's training values that are smaller.

    Equal training values count one half. The result is invariant to any increasing transformation of a
    feature, and so is robust to outliers and skewness.

    Attributes
    ----------
    quantiles_ : ndarray of shape (n_features, n_quantiles)
        Sorted training values. Above 8,000 samples, 8,000 evenly spaced order statistics.

    References
    ----------
    W. J. Conover and R. L. Iman, "The rank transformation as a method of discrimination with some
    examples", Communications in Statistics - Theory and Methods 9, 465-487, 1980.

    Examples
    --------
    >>> from discerna.preprocessing import Ranks
    >>> Ranks().fit([[1], [2], [3], [1000]]).transform([[2], [500]]).ravel().tolist()
    [0.375, 0.75]
    """

    metadata = EstimatorMetadata("ranks", invariances=AFFINE_INVARIANCES, retained_data="values")
    syntax = (StepSyntax("ranks", "Replace each value by its rank among the training values."),)

    @override
    def transform_folds(self, folds: Folds) -> Folds | None:
        if folds.n_samples > _MAX_QUANTILE_COUNT:
            return None
        ranks = np.empty((len(folds), folds.n_samples, folds.n_features))
        for block in split_into_blocks(folds.n_features, folds.n_samples):
            for fold, train_mask in enumerate(folds.train_mask):
                if isinstance(folds, FoldView):
                    sort_index = _SortIndex.from_samples(folds.X[fold, :, block])
                else:  # the values are the same in all folds and batches, so they are sorted once
                    build_index = partial(_SortIndex.from_samples, folds.X[0, :, block])
                    sort_index = folds.data.get_or_compute(("sort_index", block.start), build_index)
                doubled_ranks = sort_index.compute_doubled_ranks(train_mask)
                np.divide(doubled_ranks, 2.0 * train_mask.sum(), out=ranks[fold, :, block])
        return TransformedFolds(folds, ranks)

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        if len(X) <= _MAX_QUANTILE_COUNT:
            self.quantiles_ = np.sort(X.T)
        else:
            indices = np.linspace(0, len(X) - 1, _MAX_QUANTILE_COUNT).round().astype(int)
            self.quantiles_ = np.array([np.sort(column)[indices] for column in X.T])

    def _transform(self, X: np.ndarray) -> np.ndarray:
        # Twice the mid-rank is the number of smaller quantiles plus the number of those not larger.
        doubled_ranks = np.empty(X.shape, dtype=np.int16)
        if len(X) <= _MAX_BROADCAST_SAMPLES:
            for index, sample in enumerate(X[:, :, None]):
                smaller_counts = (self.quantiles_ < sample).sum(axis=1)
                doubled_ranks[index] = smaller_counts + (self.quantiles_ <= sample).sum(axis=1)
        else:
            for index, quantiles in enumerate(self.quantiles_):
                order = X[:, index].argsort()  # `searchsorted` is several times faster on sorted keys
                keys = X[order, index]
                smaller_counts = quantiles.searchsorted(keys, "left")
                doubled_ranks[order, index] = smaller_counts + quantiles.searchsorted(keys, "right")
        return doubled_ranks / (2.0 * self.quantiles_.shape[1])


@dataclass(frozen=True, eq=False)
class _SortIndex:
    """The sort order of each feature, from which the ranks within any training set follow without sorting.

    Attributes
    ----------
    order : ndarray of shape (n_features, n_samples)
        The indices that sort each feature.
    tie_starts, tie_stops : ndarray of shape (n_samples, n_features)
        The bounds of each value's run of equal values in sorted order, as flat indices into an array of
        shape (n_features, n_samples + 1).
    """

    order: np.ndarray
    tie_starts: np.ndarray
    tie_stops: np.ndarray

    @classmethod
    def from_samples(cls, X: np.ndarray) -> Self:
        n_samples, n_features = X.shape
        columns = np.ascontiguousarray(X.T)
        order = np.argsort(columns, axis=1)
        boundary_mask = np.ones((n_features, n_samples + 1), dtype=bool)
        boundary_mask[:, 1:-1] = np.diff(np.take_along_axis(columns, order, axis=1), axis=1) != 0
        boundaries = np.flatnonzero(boundary_mask).astype(np.int32)
        sorted_run_indices = np.cumsum(boundary_mask).reshape(n_features, -1)[:, :-1] - 1
        run_indices = np.empty((n_features, n_samples), dtype=int)
        np.put_along_axis(run_indices, order, sorted_run_indices, axis=1)
        run_indices = np.ascontiguousarray(run_indices.T)
        return cls(order.astype(np.int16), boundaries[run_indices], boundaries[run_indices + 1])

    def compute_doubled_ranks(self, train_mask: np.ndarray) -> np.ndarray:
        """Return twice the mid-rank of every value among the training samples, (n_samples, n_features)."""
        cumulative_counts = np.zeros((len(self.order), len(train_mask) + 1), dtype=np.int16)
        np.cumsum(train_mask.take(self.order), axis=1, dtype=np.int16, out=cumulative_counts[:, 1:])
        return cumulative_counts.take(self.tie_starts) + cumulative_counts.take(self.tie_stops)
