"""Imputation by linear interpolation along a spectrum."""

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import EstimatorMetadata
from discerna.core.storable import storable
from discerna.preprocessing.spectral import SpectralStep, resolve_axis


@storable("step.bridge_gaps")
class BridgeGaps(SpectralStep):
    """Replace the missing values of each spectrum by linear interpolation.

    Missing values at either end take the nearest observed value. A spectrum without observed values
    becomes all zeros.

    Parameters
    ----------
    axis : array-like of shape (n_features,), default=None
        Position of each feature. If None, the features are evenly spaced.

    Attributes
    ----------
    n_features_in_ : int
        Number of features seen during `fit`.

    References
    ----------
    W. H. Press et al., "Numerical Recipes", 3rd edition, Cambridge University Press, 2007,
    chapter 3.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna.preprocessing import BridgeGaps
    >>> BridgeGaps().fit_transform([[1, np.nan, 3]])
    array([[1., 2., 3.]])
    """

    metadata = EstimatorMetadata("gaps bridged")
    allow_nan = True

    def __init__(self, axis: ArrayLike | None = None) -> None:
        self.axis = axis

    def _transform(self, X: np.ndarray) -> np.ndarray:
        incomplete_indices = np.flatnonzero(np.isnan(X.sum(axis=1)))
        if not len(incomplete_indices):
            return X
        positions = resolve_axis(self.axis, X.shape[1])
        if positions[0] > positions[-1]:  # `np.interp` needs increasing positions
            positions = -positions
        X = X.copy()
        for index in incomplete_indices:
            spectrum = X[index]
            missing_mask = np.isnan(spectrum)
            if missing_mask.all():
                spectrum[:] = 0
            else:
                spectrum[missing_mask] = np.interp(
                    positions[missing_mask], positions[~missing_mask], spectrum[~missing_mask]
                )
        return X
