"""Limits in the plane of score distance and orthogonal distance."""

from collections.abc import Callable
from typing import Any

import numpy as np

from discerna.estimators.decomposition.distance_limits import DistanceLimits
from discerna.figures.base import ANNOTATION_COLOR, Trace, make_line_trace

_LIMIT_POINT_COUNT = 80


def make_limit_line(
    name: str,
    limits: DistanceLimits,
    full_distance: float,
    scale: np.ndarray,
    transform: Callable[[np.ndarray], np.ndarray],
    outer: bool = False,
) -> Trace:
    """Return the contour of `full_distance` on the axes `transform(h / scale[0])`, `transform(q / scale[1])`.

    An `outer` limit is dashed.
    """
    # The spacing is densest at both ends, where a root or log transform curves the line most.
    fractions = np.sin(np.linspace(0, np.pi / 2, _LIMIT_POINT_COUNT)) ** 2
    x_intercept, y_intercept = full_distance / np.array(limits.weights) / scale
    x = transform(x_intercept * fractions)
    y = transform(y_intercept * (1 - fractions))
    return make_line_trace(name, x, y, **get_limit_style(outer))


def get_limit_style(outer: bool) -> dict[str, Any]:
    """Return the line style of an acceptance limit or, if `outer`, of an outlier limit."""
    return {"color": ANNOTATION_COLOR, "dash": "dash" if outer else "solid", "width": 1.5}
