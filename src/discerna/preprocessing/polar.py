"""Polar coordinates for a pair of features."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import EstimatorMetadata, Step
from discerna.core.errors import DiscernaError
from discerna.core.storable import storable
from discerna.preprocessing.syntax import StepInput, StepSyntax


def _build_polar(step_input: StepInput, *columns: str) -> Polar:
    if not columns:
        return Polar()
    first, second = (_parse_column(column, step_input.feature_names) for column in columns)
    return Polar((first, second))


def _parse_column(text: str, feature_names: list[str]) -> int:
    """Return the index of the feature that `text` gives by name or by 1-based number."""
    if text in feature_names:
        return feature_names.index(text)
    if not (text.isdigit() and 1 <= int(text) <= len(feature_names)):
        raise DiscernaError(f"There is no variable {text!r}. Specify its name, or its number from 1.")
    return int(text) - 1


@storable("step.polar", fitted=("centre_", "columns_"))
class Polar(Step):
    """Replace two features by the radius and the angle about a center.

    This makes classes that form rings or sectors linearly separable. The angle is in radians, from -pi
    to pi, measured from the axis of the first feature toward that of the second.

    Parameters
    ----------
    columns : pair of int or str, default=(0, 1)
        The two features, by index or by name. Other features are passed through.
    centre : array-like of shape (2,), default=None
        Origin of the polar coordinates. If None, the training mean.

    Attributes
    ----------
    columns_ : ndarray of shape (2,)
        Indices of the features that become the radius and the angle.
    centre_ : ndarray of shape (2,)
        Origin of the polar coordinates.

    References
    ----------
    T. Hastie, R. Tibshirani and J. Friedman, "The Elements of Statistical Learning", 2nd edition,
    Springer, 2009, chapter 5.

    Examples
    --------
    >>> from discerna.preprocessing import Polar
    >>> Polar(centre=(0, 0)).fit_transform([[3.0, 4.0], [0.0, 2.0]]).round(2).tolist()
    [[5.0, 0.93], [2.0, 1.57]]
    """

    metadata = EstimatorMetadata("polar coordinates")
    syntax = (StepSyntax("polar", "Replace two variables by radius and angle.", "[:A:B]", _build_polar),)

    def __init__(self, columns: Sequence[int | str] = (0, 1), centre: ArrayLike | None = None) -> None:
        self.columns = columns
        self.centre = centre

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        names = list(getattr(self, "feature_names_in_", ()))
        indices = [names.index(column) if column in names else column for column in self.columns]
        if (
            len(indices) != 2
            or indices[0] == indices[1]
            or any(index not in range(X.shape[1]) for index in indices)
        ):
            raise DiscernaError(
                "Polar: columns must be the names or indices of two different features, "
                f"got {self.columns!r} for data with {X.shape[1]} feature(s)."
            )
        self.columns_ = np.array(indices, dtype=int)
        self.centre_ = (
            X[:, self.columns_].mean(axis=0) if self.centre is None else np.array(self.centre, float)
        )
        if self.centre_.shape != (2,) or not np.isfinite(self.centre_).all():
            raise DiscernaError(f"Polar: centre must be two finite numbers, got {self.centre!r}.")

    def _transform(self, X: np.ndarray) -> np.ndarray:
        first, second = (X[:, self.columns_] - self.centre_).T
        X_polar = X.copy()
        X_polar[:, self.columns_] = np.column_stack([np.hypot(first, second), np.arctan2(second, first)])
        return X_polar

    def _get_output_names(self, names: list[str]) -> list[str]:
        new_names = dict(zip(getattr(self, "columns_", ()), ("radius", "angle")))
        return [new_names.get(index, name) for index, name in enumerate(names)]
