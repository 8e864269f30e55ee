"""The standard normal variate transform."""

import numpy as np

from discerna.core.base import EstimatorMetadata
from discerna.core.storable import storable
from discerna.numerics.scatter import invert_or_zero
from discerna.preprocessing.spectral import SpectralStep, center_rows
from discerna.preprocessing.syntax import StepSyntax


@storable("step.snv")
class SNV(SpectralStep):
    """Standard normal variate: scale each spectrum to mean 0 and standard deviation 1.

    The variance has divisor n_features - 1. A constant spectrum becomes all zeros.

    Attributes
    ----------
    n_features_in_ : int
        Number of features seen during `fit`.

    References
    ----------
    R. J. Barnes, M. S. Dhanoa and S. J. Lister, "Standard normal variate transformation and
    de-trending of near-infrared diffuse reflectance spectra", Applied Spectroscopy 43, 772-777, 1989.

    Examples
    --------
    >>> from discerna.preprocessing import SNV
    >>> SNV().fit_transform([[2, 4, 6]])
    array([[-1.,  0.,  1.]])
    """

    metadata = EstimatorMetadata("SNV")
    syntax = (StepSyntax("snv", "Scale each spectrum to mean 0 and SD 1."),)

    def _transform(self, X: np.ndarray) -> np.ndarray:
        X_centered = center_rows(X)
        std = np.sqrt(np.vecdot(X_centered, X_centered) / max(X.shape[1] - 1, 1))
        X_centered *= invert_or_zero(std)[:, None]
        return X_centered
