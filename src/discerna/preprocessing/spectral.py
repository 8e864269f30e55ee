"""The base class and the helpers of the steps that operate along a spectrum."""

from itertools import pairwise
from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import Step
from discerna.core.errors import DiscernaError

_DISCONTINUITY_RATIO = 5.0
"""An axis increment this many times larger than both adjacent increments separates two segments."""


class SpectralStep(Step):
    """A step that treats each sample as a curve, so that an output depends on the sample's other values."""

    requires_fit: ClassVar[bool] = False


def resolve_axis(axis: ArrayLike | None, n_features: int) -> np.ndarray:
    """Return `axis` as a validated float array, or 1 to `n_features` if it is None."""
    if axis is None:
        return np.arange(1.0, n_features + 1)
    positions = np.asarray(axis, dtype=float)
    if positions.shape != (n_features,):
        raise DiscernaError(f"axis has {positions.size} points but the spectra have {n_features}.")
    increments = np.diff(positions)
    if not ((increments > 0).all() or (increments < 0).all()):
        raise DiscernaError("axis must be strictly increasing or strictly decreasing.")
    return positions


def find_segments(positions: np.ndarray) -> list[slice]:
    """Split an axis at its discontinuities, such as those that `Cut` leaves."""
    increments = np.abs(np.diff(positions))
    if len(increments) < 2:
        return [slice(0, len(positions))]
    padded = np.pad(increments, 1, mode="reflect")
    starts = np.flatnonzero(increments > _DISCONTINUITY_RATIO * np.maximum(padded[:-2], padded[2:])) + 1
    return [slice(start, stop) for start, stop in pairwise([0, *starts, len(positions)])]


def center_rows(X: np.ndarray) -> np.ndarray:
    """Return `X` minus its means along the last axis. A constant row becomes exactly zero."""
    X_centered = X - X[..., :1]
    X_centered -= X_centered.mean(axis=-1, keepdims=True)
    return X_centered
