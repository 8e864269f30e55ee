"""Multiplicative scatter correction."""

from typing import override

import numpy as np

from discerna.core.base import EstimatorMetadata
from discerna.core.storable import storable
from discerna.numerics.fold_views import TransformedFolds
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import EPSILON
from discerna.preprocessing.spectral import SpectralStep, center_rows
from discerna.preprocessing.syntax import StepSyntax


@storable("step.msc", fitted=("reference_",))
class MSC(SpectralStep):
    """Multiplicative scatter correction: fit x = a + b * reference, and return (x - a) / b.

    A spectrum that is uncorrelated with the reference is only shifted.

    Attributes
    ----------
    reference_ : ndarray of shape (n_features,)
        Mean training spectrum.

    References
    ----------
    P. Geladi, D. MacDougall and H. Martens, "Linearization and scatter-correction for
    near-infrared reflectance spectra of meat", Applied Spectroscopy 39, 491-500, 1985.

    Examples
    --------
    >>> from discerna.preprocessing import MSC
    >>> MSC().fit([[1, 2, 4]]).transform([[12, 14, 18]]).round(6)
    array([[1., 2., 4.]])
    """

    metadata = EstimatorMetadata("MSC")
    syntax = (StepSyntax("msc", "Correct each spectrum's offset and slope against the mean spectrum."),)
    requires_fit = True

    @override
    def transform_folds(self, folds: Folds) -> Folds:
        return TransformedFolds(folds, _correct_scatter(folds.X, folds.moments.mean))

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        self.reference_ = X.mean(axis=0)

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return _correct_scatter(X, self.reference_)


def _correct_scatter(X: np.ndarray, reference: np.ndarray) -> np.ndarray:
    """Correct `X` of shape (..., n_samples, n_features) to `reference` of shape (..., n_features)."""
    X_centered = center_rows(X)
    reference_centered = center_rows(reference)[..., None]
    cross_products = X_centered @ reference_centered
    reference_squares = reference_centered.mT @ reference_centered
    sample_squares = np.vecdot(X_centered, X_centered)[..., None]
    has_slope = cross_products**2 > EPSILON * reference_squares * sample_squares
    inverse_slopes = np.divide(
        reference_squares, cross_products, out=np.ones(cross_products.shape), where=has_slope
    )
    X_corrected = X_centered * inverse_slopes
    X_corrected += reference.mean(axis=-1)[..., None, None]
    return X_corrected
