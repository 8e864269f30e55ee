"""Baseline correction by asymmetric least squares."""

import numpy as np
from numpy.typing import ArrayLike
lazy import pybaselines

from discerna.core.base import EstimatorMetadata, Parameter
from discerna.core.events import report_progress
from discerna.core.storable import storable
from discerna.preprocessing.spectral import SpectralStep, find_segments, resolve_axis
from discerna.preprocessing.syntax import StepInput, StepSyntax

_SMOOTHING_LENGTHS_PER_SPECTRUM = 30
"""The default stiffness is the smoothing length, n_features divided by this number, to the power 4."""
_MAX_DEFAULT_STIFFNESS = 1e12
"""Above this penalty, the banded linear system is too ill-conditioned."""
_MIN_SEGMENT_LENGTH = 4
_PROGRESS_INTERVAL = 500
"""The number of spectra between progress reports."""


def _build_baseline(step_input: StepInput, stiffness: str | None = None) -> Baseline:
    return Baseline(None if stiffness is None else float(stiffness), axis=step_input.axis)


@storable("step.baseline")
class Baseline(SpectralStep):
    """Subtract a smooth baseline, estimated by asymmetric least squares.

    Each spectrum is fitted separately, and so is each segment between discontinuities of the axis.
    From a segment of fewer than four points, its minimum is subtracted.

    Parameters
    ----------
    stiffness : float, default=None
        Penalty on the second differences of the baseline. If None, it is ``(n_features / 30) ** 4``,
        which gives the same baseline at any resolution.
    asymmetry : float, default=0.01
        Weight of the points above the baseline. Those below have weight ``1 - asymmetry``.
    axis : array-like of shape (n_features,), default=None
        Position of each feature. If None, the spectrum is a single segment.

    Attributes
    ----------
    n_features_in_ : int
        Number of features seen during `fit`.

    References
    ----------
    P. H. C. Eilers and H. F. M. Boelens, "Baseline correction with asymmetric least squares
    smoothing", Leiden University Medical Centre report, 2005.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna.preprocessing import Baseline
    >>> peak = np.exp(-np.linspace(-20, 20, 201) ** 2)
    >>> float(Baseline().fit_transform([5 + peak]).max().round(1))
    1.0
    """

    metadata = EstimatorMetadata(
        "baseline removed",
        (
            Parameter("stiffness", "The penalty on curvature.", float, minimum=1e-3, maximum=1e13),
            Parameter(
                "asymmetry", "The weight of points above the baseline.", float, minimum=1e-6, maximum=0.5
            ),
        ),
    )
    syntax = (
        StepSyntax(
            "baseline", "Subtract an asymmetric least squares baseline.", "[:STIFFNESS]", _build_baseline
        ),
    )

    def __init__(
        self, stiffness: float | None = None, asymmetry: float = 0.01, axis: ArrayLike | None = None
    ) -> None:
        self.stiffness = stiffness
        self.asymmetry = asymmetry
        self.axis = axis

    def _transform(self, X: np.ndarray) -> np.ndarray:
        smoothing_length = max(X.shape[1] / _SMOOTHING_LENGTHS_PER_SPECTRUM, 1.0)
        stiffness = self.stiffness or min(smoothing_length**4, _MAX_DEFAULT_STIFFNESS)
        X_corrected = np.empty(X.shape)
        for segment in find_segments(resolve_axis(self.axis, X.shape[1])):
            X_corrected[:, segment] = X[:, segment] - X[:, segment].min(axis=1, keepdims=True)
            if segment.stop - segment.start < _MIN_SEGMENT_LENGTH:
                continue
            fitter = pybaselines.Baseline(check_finite=False)
            for index, spectrum in enumerate(X_corrected[:, segment]):
                if (index + 1) % _PROGRESS_INTERVAL == 0:
                    report_progress("Removing baselines", index, len(X))
                baseline, _ = fitter.asls(spectrum, lam=stiffness, p=self.asymmetry)
                spectrum -= baseline
        return X_corrected
