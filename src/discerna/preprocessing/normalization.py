"""Scaling of each spectrum to unit norm."""

from typing import override

import numpy as np

from discerna.core.base import EstimatorMetadata, Parameter
from discerna.core.storable import storable
from discerna.numerics.scatter import invert_or_zero
from discerna.preprocessing.spectral import SpectralStep
from discerna.preprocessing.syntax import StepInput, StepSyntax

_NORM_ORDERS = {"length": 2, "area": 1, "max": np.inf}


def _build_normalization(step_input: StepInput, norm: str = "length") -> Normalise:
    return Normalise(norm.lower())


@storable("step.normalize")
class Normalise(SpectralStep):
    """Divide each spectrum by its norm.

    Parameters
    ----------
    norm : {"length", "area", "max"}, default="length"
        The L2, L1 or maximum norm.

    Attributes
    ----------
    n_features_in_ : int
        Number of features seen during `fit`.

    References
    ----------
    A. Rinnan, F. van den Berg and S. B. Engelsen, "Review of the most common pre-processing
    techniques for near-infrared spectra", Trends in Analytical Chemistry 28, 1201-1222, 2009.

    Examples
    --------
    >>> from discerna.preprocessing import Normalise
    >>> Normalise("area").fit_transform([[1, 3]])
    array([[0.25, 0.75]])
    """

    metadata = EstimatorMetadata(
        "normalised", (Parameter("norm", "The L2, L1 or maximum norm.", choices=tuple(_NORM_ORDERS)),)
    )
    syntax = (
        StepSyntax(
            "normalise",
            "Divide each spectrum by its norm.",
            "[:length|area|max]",
            _build_normalization,
            aliases=("normalize",),
        ),
    )

    def __init__(self, norm: str = "length") -> None:
        self.norm = norm

    @override
    def describe(self) -> str:
        return f"unit {self.norm}"

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return X * invert_or_zero(np.linalg.norm(X, _NORM_ORDERS[self.norm], axis=1, keepdims=True))
