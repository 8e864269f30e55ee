"""Feature quantiles of the training samples of each fold."""

from collections.abc import Callable

import numpy as np

from discerna.numerics.folds import Folds
from discerna.numerics.threads import split_into_blocks


def compute_training_quantiles(
    folds: Folds, quantile: float, convert_values: Callable[[np.ndarray], np.ndarray] | None = None
) -> np.ndarray:
    """Return the linearly interpolated `quantile` of each fold's training values, (n_folds, n_features).

    NaN is ignored, and a feature without values gives NaN. `convert_values` is applied elementwise
    first, and may modify its argument.
    """
    quantiles = np.empty((len(folds), folds.n_features))
    for block in split_into_blocks(folds.n_features, folds.n_samples * len(folds)):
        values = np.empty((len(folds), block.stop - block.start, folds.n_samples))
        values[:] = folds.X[..., block].mT
        if convert_values is not None:
            values = convert_values(values)
        np.copyto(values, np.nan, where=~folds.train_mask[:, None])
        values.sort(axis=-1)  # NaN sorts last
        observed_counts = folds.n_samples - np.isnan(values).sum(axis=-1, keepdims=True)
        fractional_indices = quantile * np.maximum(observed_counts - 1, 0)
        lower = np.take_along_axis(values, np.floor(fractional_indices).astype(int), axis=-1)
        upper = np.take_along_axis(values, np.ceil(fractional_indices).astype(int), axis=-1)
        quantiles[:, block] = (lower + (upper - lower) * (fractional_indices % 1))[..., 0]
    return quantiles
