"""Median imputation."""

from typing import override

import numpy as np

from discerna.core.base import AFFINE_INVARIANCES, EstimatorMetadata, Step
from discerna.core.storable import storable
from discerna.numerics.fold_views import TransformedFolds
from discerna.numerics.folds import Folds
from discerna.numerics.subsampling import subsample_evenly
from discerna.preprocessing.quantiles import compute_training_quantiles

_MAX_MEDIAN_SAMPLES = 20_000
"""Larger training sets are subsampled: sorting more samples hardly changes the median."""


@storable("step.fill_gaps", fitted=("medians_",))
class FillGaps(Step):
    """Replace each missing value by the training median of its feature.

    A feature without any observed training value is set to 0 in every sample. Above 20,000 samples,
    the medians are those of at least 10,000 evenly spaced samples.

    Attributes
    ----------
    medians_ : ndarray of shape (n_features,)
        Training medians, or NaN for features without observed values.

    References
    ----------
    T. Hastie, R. Tibshirani and J. Friedman, "The Elements of Statistical Learning", 2nd edition,
    Springer, 2009, section 9.6.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna.preprocessing import FillGaps
    >>> FillGaps().fit_transform([[1], [np.nan], [2], [9]]).ravel().tolist()
    [1.0, 2.0, 2.0, 9.0]
    """

    metadata = EstimatorMetadata("gaps filled with medians", invariances=AFFINE_INVARIANCES)
    allow_nan = True

    @override
    def transform_folds(self, folds: Folds) -> Folds | None:
        if not folds.has_missing:
            return folds
        if folds.n_samples > _MAX_MEDIAN_SAMPLES:
            return None
        return TransformedFolds(
            folds, _impute_medians(folds.X, compute_training_quantiles(folds, 0.5)[:, None])
        )

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        medians = _compute_medians(subsample_evenly(X, _MAX_MEDIAN_SAMPLES))
        unobserved_mask = np.isnan(medians)
        if unobserved_mask.any():  # the subsample may have missed the only observed values
            medians[unobserved_mask] = _compute_medians(X[:, unobserved_mask])
        self.medians_ = medians

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return _impute_medians(X, self.medians_) if np.isnan(X.sum() + self.medians_.sum()) else X


def _impute_medians(X: np.ndarray, medians: np.ndarray) -> np.ndarray:
    return np.where(np.isnan(X) | np.isnan(medians), np.nan_to_num(medians), X)


def _compute_medians(X: np.ndarray) -> np.ndarray:
    return compute_training_quantiles(Folds.from_training_set(X), 0.5)[0]
