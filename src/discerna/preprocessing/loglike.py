"""The arcsinh transform."""

from typing import override

import numpy as np

from discerna.core.base import AFFINE_INVARIANCES, EstimatorMetadata, Parameter, ProblemSize, Step
from discerna.core.storable import storable
from discerna.numerics.fold_views import TransformedFolds
from discerna.numerics.folds import Folds
from discerna.preprocessing.quantiles import compute_training_quantiles
from discerna.preprocessing.syntax import StepSyntax


@storable("step.arcsinh", fitted=("cofactors_",))
class LogLike(Step):
    """Apply arcsinh(x / c), which is linear near zero and logarithmic above the cofactor c.

    Unlike the logarithm, it is defined for zero and negative values. NaN is passed through.

    Parameters
    ----------
    quantile : float, default=0.1
        The cofactor of a feature is this quantile of the absolute nonzero training values.

    Attributes
    ----------
    cofactors_ : ndarray of shape (n_features,)
        The cofactor of each feature, or 1 if it has no nonzero values.

    References
    ----------
    J. B. Burbidge, L. Magee and A. L. Robb, "Alternative transformations to handle extreme values
    of the dependent variable", Journal of the American Statistical Association 83, 123-127, 1988.

    Examples
    --------
    >>> from discerna.preprocessing import LogLike
    >>> LogLike(quantile=0).fit_transform([[0], [1], [100]]).round(2).ravel().tolist()
    [0.0, 0.88, 5.3]
    """

    metadata = EstimatorMetadata(
        "arcsinh transform",
        (
            Parameter(
                "quantile", "The quantile of absolute values used as cofactor.", float, minimum=0, maximum=1
            ),
        ),
        AFFINE_INVARIANCES - {"offset"},
    )
    syntax = (StepSyntax("log", "Apply an arcsinh transform, which accepts zero and negative values."),)
    allow_nan = True

    def __init__(self, quantile: float = 0.1) -> None:
        self.quantile = quantile

    @override
    def transform_folds(self, folds: Folds) -> Folds:
        ratios = folds.X / self._compute_cofactors(folds)[:, None]
        return TransformedFolds(folds, np.arcsinh(ratios, out=ratios))

    @override
    def estimate_fold_memory(self, size: ProblemSize) -> int:
        return size.n_samples * (size.n_features + min(size.n_samples, size.n_features))

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        self.cofactors_ = self._compute_cofactors(Folds.from_training_set(X))[0]

    def _transform(self, X: np.ndarray) -> np.ndarray:
        ratios = X / self.cofactors_
        return np.arcsinh(ratios, out=ratios)

    def _compute_cofactors(self, folds: Folds) -> np.ndarray:
        return np.nan_to_num(
            compute_training_quantiles(folds, self.quantile, _convert_to_magnitudes), nan=1.0
        )


def _convert_to_magnitudes(values: np.ndarray) -> np.ndarray:
    """Replace `values` in place by their absolute values, and zeros by NaN."""
    values[values == 0] = np.nan
    return np.abs(values, out=values)
