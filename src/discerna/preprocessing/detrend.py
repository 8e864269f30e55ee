"""Polynomial detrending."""

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import EstimatorMetadata, Parameter
from discerna.core.storable import storable
from discerna.preprocessing.spectral import SpectralStep, resolve_axis
from discerna.preprocessing.syntax import StepInput, StepSyntax


def _build_detrend(step_input: StepInput, order: str = "2") -> Detrend:
    return Detrend(int(order), step_input.axis)


@storable("step.detrend", fitted=("basis_",))
class Detrend(SpectralStep):
    """Subtract from each spectrum its least-squares polynomial in the axis.

    Parameters
    ----------
    order : int, default=2
        Degree of the polynomial.
    axis : array-like of shape (n_features,), default=None
        Position of each feature. If None, the features are evenly spaced.

    Attributes
    ----------
    basis_ : ndarray of shape (n_features, order + 1)
        Orthonormal basis of the polynomials.

    References
    ----------
    R. J. Barnes, M. S. Dhanoa and S. J. Lister, "Standard normal variate transformation and
    de-trending of near-infrared diffuse reflectance spectra", Applied Spectroscopy 43, 772-777, 1989.

    Examples
    --------
    >>> from discerna.preprocessing import Detrend
    >>> Detrend(1).fit_transform([[1, 5, 3]]).round(6)
    array([[-1.,  2., -1.]])
    """

    metadata = EstimatorMetadata(
        "detrended", (Parameter("order", "The degree of the polynomial.", int, minimum=0, maximum=10),)
    )
    syntax = (StepSyntax("detrend", "Subtract a polynomial in the axis.", "[:DEGREE]", _build_detrend),)

    def __init__(self, order: int = 2, axis: ArrayLike | None = None) -> None:
        self.order = order
        self.axis = axis

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        positions = resolve_axis(self.axis, X.shape[1])
        # Legendre polynomials on [-1, 1] are well conditioned.
        scaled_positions = 2 * (positions - positions.min()) / (np.ptp(positions) or 1) - 1
        self.basis_ = np.linalg.qr(np.polynomial.legendre.legvander(scaled_positions, self.order)).Q

    def _transform(self, X: np.ndarray) -> np.ndarray:
        residuals = X - X[:, :1]  # removing the offset first avoids cancellation
        residuals -= (residuals @ self.basis_) @ self.basis_.T
        return residuals
