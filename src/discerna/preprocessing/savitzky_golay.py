"""Savitzky-Golay smoothing and differentiation on an arbitrary axis."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import EstimatorMetadata, Parameter
from discerna.core.errors import DiscernaError
from discerna.core.storable import storable
from discerna.preprocessing.spectral import SpectralStep, find_segments, resolve_axis
from discerna.preprocessing.syntax import StepInput, StepSyntax

_BLOCK_WIDTH = 64
"""Output features per dense block of the banded filter, which BLAS applies faster than a convolution."""
_DERIVATIVE_NAMES = ("smoothed", "1st derivative", "2nd derivative", "3rd derivative", "4th derivative")


def compute_default_window(n_features: int) -> int:
    """Return an odd window length from 5 to 15 that covers about 1/15 of the spectrum."""
    return min(15, max(5, n_features // 30 * 2 + 1))


def _build_filter(
    step_input: StepInput, window: str | None = None, order: str = "2", *, derivative: int
) -> SavitzkyGolay:
    n_features = len(step_input.feature_names)
    if window is not None and int(window) > n_features:
        raise DiscernaError(f"A window of {window} points is longer than the {n_features} variables.")
    window_length = compute_default_window(n_features) if window is None else int(window)
    return SavitzkyGolay(window_length, int(order), derivative, step_input.axis)


@dataclass(frozen=True, eq=False)
class _FilterBlock:
    """A dense block of the filter matrix: ``output[:, outputs] = X[:, inputs] @ weights``."""

    inputs: slice
    outputs: slice
    weights: np.ndarray


@storable("step.savitzky_golay")
class SavitzkyGolay(SpectralStep):
    """Smooth or differentiate spectra by local least-squares polynomials.

    The polynomials are fitted at the true axis positions, so a derivative is per unit of the axis, also
    if the axis is decreasing or uneven. Windows are shifted inward at the ends, and never span a
    discontinuity of the axis.

    Parameters
    ----------
    window : int, default=15
        Odd number of points in each fit. A shorter segment is fitted as a whole.
    order : int, default=2
        Degree of the polynomial.
    derivative : int, default=0
        Order of the derivative. 0 smooths.
    axis : array-like of shape (n_features,), default=None
        Position of each feature. If None, the features are one unit apart.

    Attributes
    ----------
    n_features_in_ : int
        Number of features seen during `fit`.

    References
    ----------
    A. Savitzky and M. J. E. Golay, "Smoothing and differentiation of data by simplified least
    squares procedures", Analytical Chemistry 36, 1627-1639, 1964.

    Examples
    --------
    >>> import numpy as np
    >>> from discerna.preprocessing import SavitzkyGolay
    >>> axis = np.array([10, 8, 6, 4, 2])
    >>> SavitzkyGolay(3, 2, derivative=1, axis=axis).fit_transform([3 * axis]).round(6)
    array([[3., 3., 3., 3., 3.]])
    """

    metadata = EstimatorMetadata(
        "Savitzky-Golay",
        (
            Parameter("window", "The number of points in each fit.", int, minimum=3, maximum=1001),
            Parameter("order", "The degree of the polynomial.", int, minimum=0, maximum=6),
            Parameter("derivative", "The order of the derivative. 0 smooths.", int, minimum=0, maximum=4),
        ),
    )
    syntax = tuple(
        StepSyntax(
            name,
            f"Savitzky-Golay {effect}.",
            "[:POINTS[:DEGREE]]",
            partial(_build_filter, derivative=derivative),
        )
        for name, derivative, effect in [
            ("smooth", 0, "smoothing"),
            ("d1", 1, "first derivative"),
            ("d2", 2, "second derivative"),
        ]
    )
    _blocks: list[_FilterBlock] | None = None  # a cache, rebuilt on first use after loading

    def __init__(
        self, window: int = 15, order: int = 2, derivative: int = 0, axis: ArrayLike | None = None
    ) -> None:
        self.window = window
        self.order = order
        self.derivative = derivative
        self.axis = axis

    @override
    def describe(self) -> str:
        degree = "" if self.order == 2 else f", degree {self.order}"
        return f"{_DERIVATIVE_NAMES[self.derivative]} ({self.window} points{degree})"

    @override
    def check_parameters(self, changes: Mapping[str, Any] | None = None) -> None:
        super().check_parameters(changes)
        parameters = vars(self) | dict(changes or {})
        window, order, derivative = parameters["window"], parameters["order"], parameters["derivative"]
        if window % 2 == 0 or not derivative <= order < window:
            raise DiscernaError(
                f"Savitzky-Golay cannot have window {window}, degree {order} and derivative {derivative}. "
                "It requires an odd window above the degree, and a degree of at least the derivative."
            )

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        self._blocks = self._build_blocks(X.shape[1])

    def _transform(self, X: np.ndarray) -> np.ndarray:
        if self._blocks is None:
            self._blocks = self._build_blocks(X.shape[1])
        if self.derivative:  # the weights sum to zero only up to rounding, which an offset would amplify
            X = X - X[:, :1]
        X_filtered = np.empty(X.shape)
        for block in self._blocks:
            np.matmul(X[:, block.inputs], block.weights, out=X_filtered[:, block.outputs])
        return X_filtered

    def _build_blocks(self, n_features: int) -> list[_FilterBlock]:
        positions = resolve_axis(self.axis, n_features)
        blocks = []
        for segment in find_segments(positions):
            window = min(self.window, segment.stop - segment.start)
            if window <= self.derivative:
                raise DiscernaError(
                    f"The segment of the axis at {positions[segment.start]:g} has {window} feature(s), "
                    f"too few for a derivative of order {self.derivative}."
                )
            for start in range(segment.start, segment.stop, _BLOCK_WIDTH):
                output_indices = np.arange(start, min(start + _BLOCK_WIDTH, segment.stop))
                window_starts = np.clip(output_indices - window // 2, segment.start, segment.stop - window)
                input_indices = window_starts[:, None] + np.arange(window)
                inputs = slice(window_starts[0], window_starts[-1] + window)
                weights = np.zeros((inputs.stop - inputs.start, len(output_indices)))
                offsets = positions[input_indices] - positions[output_indices, None]
                weight_indices = (input_indices - inputs.start, output_indices[:, None] - start)
                weights[weight_indices] = self._compute_weights(offsets)
                blocks.append(_FilterBlock(inputs, slice(start, output_indices[-1] + 1), weights))
        return blocks

    def _compute_weights(self, offsets: np.ndarray) -> np.ndarray:
        """Return the filter weights of windows whose positions relative to their output are `offsets`.

        Both have shape (n_outputs, window). The weights are derivative! times the row of the Vandermonde
        pseudo-inverse that gives the coefficient of that power.
        """
        window = offsets.shape[1]
        scales = np.abs(offsets).max(axis=1, keepdims=True) if window > 1 else 1.0
        vandermonde = np.polynomial.polynomial.polyvander(offsets / scales, min(self.order, window - 1))
        Q, R = np.linalg.qr(vandermonde)
        coefficient_weights = (Q @ np.linalg.inv(R)[:, self.derivative, :, None])[..., 0]
        return coefficient_weights * math.factorial(self.derivative) / scales**self.derivative
