"""Selection of ranges of the spectral axis."""

import re
from collections.abc import Sequence
from functools import partial
from typing import override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import EstimatorMetadata, Step
from discerna.core.errors import DiscernaError
from discerna.core.storable import storable
from discerna.preprocessing.spectral import resolve_axis
from discerna.preprocessing.syntax import StepInput, StepSyntax

_RANGE_PATTERN = re.compile(r"(-?[\d.]+)(?:-|–|\.\.)(-?[\d.]+)")


def _build_cut(step_input: StepInput, first_range: str, *other_ranges: str, keep: bool) -> Cut:
    """Build the step from one or more arguments of the form FROM-TO."""
    ranges = tuple(_parse_range(text) for text in (first_range, *other_ranges))
    return Cut(ranges, keep=keep, axis=step_input.axis)


def _parse_range(text: str) -> tuple[float, float]:
    match = _RANGE_PATTERN.fullmatch(text)
    if match is None:
        raise ValueError(f"{text!r} is not a range.")
    return float(match[1]), float(match[2])


@storable("step.cut", fitted=("columns_",))
class Cut(Step):
    """Keep or drop ranges of the spectral axis.

    Parameters
    ----------
    ranges : sequence of pairs of float, default=((-inf, inf),)
        Inclusive bounds of each range, in either order.
    keep : bool, default=True
        Whether to keep the features within `ranges`, or those outside them.
    axis : array-like of shape (n_features,), default=None
        Position of each feature. If None, the features are numbered from 1.

    Attributes
    ----------
    columns_ : ndarray of shape (n_features_out,)
        Indices of the retained features.

    References
    ----------
    P. Lasch, "Spectral pre-processing for biomedical vibrational spectroscopy and microspectroscopic
    imaging", Chemometrics and Intelligent Laboratory Systems 117, 100-114, 2012.

    Examples
    --------
    >>> from discerna.preprocessing import Cut
    >>> Cut([(1002, 1004)], axis=[1000, 1002, 1004]).fit_transform([[7, 8, 9]])
    array([[8., 9.]])
    """

    metadata = EstimatorMetadata("range cut")
    syntax = (
        StepSyntax(
            "keep",
            "Keep ranges of the axis.",
            ":FROM-TO",
            partial(_build_cut, keep=True),
            selects_features=True,
        ),
        StepSyntax(
            "cut",
            "Drop ranges of the axis.",
            ":FROM-TO",
            partial(_build_cut, keep=False),
            selects_features=True,
        ),
    )
    requires_fit = False
    allow_nan = True

    def __init__(
        self,
        ranges: Sequence[tuple[float, float]] = ((-np.inf, np.inf),),
        keep: bool = True,
        axis: ArrayLike | None = None,
    ) -> None:
        self.ranges = ranges
        self.keep = keep
        self.axis = axis

    @override
    def describe(self) -> str:
        ranges = ", ".join(f"{first:g} to {last:g}" for first, last in self.ranges)
        return f"only {ranges}" if self.keep else f"without {ranges}"

    @override
    def transform_axis(self, axis: np.ndarray | None) -> np.ndarray | None:
        return None if axis is None else axis[self._find_retained_indices(len(axis))]

    def _find_retained_indices(self, n_features: int) -> np.ndarray:
        positions = resolve_axis(self.axis, n_features)
        inside_mask = np.zeros(n_features, dtype=bool)
        for first, last in self.ranges:
            range_mask = (positions >= min(first, last)) & (positions <= max(first, last))
            if not range_mask.any():
                raise DiscernaError(
                    f"No variable lies from {first:g} to {last:g}: "
                    f"the axis runs from {positions[0]:g} to {positions[-1]:g}."
                )
            inside_mask |= range_mask
        if not self.keep and inside_mask.all():
            raise DiscernaError(f"No variable is left {self.describe()}. Specify a narrower range.")
        return np.flatnonzero(inside_mask == self.keep)

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        self.columns_ = self._find_retained_indices(X.shape[1])

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return X.take(self.columns_, axis=1)

    def _get_output_names(self, names: list[str]) -> list[str]:
        return [names[index] for index in self._find_retained_indices(len(names))]
