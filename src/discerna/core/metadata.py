"""The value types of the estimator protocol: parameter constraints, metadata and the hooks' data."""

from collections.abc import Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from discerna.core.errors import DiscernaError

type Grid = list[dict[str, Any]]
"""Points of a parameter grid. Each maps parameter names to the values that override an estimator's."""

type Invariance = Literal[
    "offset",  # a large constant is added to every value
    "unit",  # all features are multiplied by one factor
    "column units",  # each feature is multiplied by a different factor
    "row order",  # the training samples are permuted
    "column order",  # the features are permuted
    "class names",  # the class labels are permuted
    "constant column",  # a constant feature is appended
    "duplicated column",  # a copy of a feature is appended
]
"""A change of the data that leaves an estimator's output unchanged. The conformance tests check each."""

type RetainedData = Literal[
    "rows",  # training rows, or points that may coincide with them
    "values",  # values of single rows without their other features, as in a quantile table or a tree
    "span",  # `n_components` directions or else all, which in wide data can span the training rows
    "class span",  # the same for each class
]
"""What a fitted estimator keeps of single training rows. The tests look for them in its stored arrays."""

_MIN_SPANNING_FRACTION = 0.8
"""Directions count as spanning the rows from this fraction of their rank, since the rest is mostly noise."""

GEOMETRIC_INVARIANCES: frozenset[Invariance] = frozenset(
    {"offset", "unit", "row order", "column order", "class names", "constant column"}
)
"""The invariances of an estimator that depends only on relative Euclidean distances."""

AFFINE_INVARIANCES: frozenset[Invariance] = GEOMETRIC_INVARIANCES | {"column units", "duplicated column"}
"""The invariances of an estimator that is unaffected by invertible affine maps of the features."""


@dataclass(frozen=True)
class Parameter:
    """The constraint on one parameter of an estimator.

    Attributes
    ----------
    name : str
        Name of the constructor argument.
    help : str
        Description for the command line and the workbench.
    value_type : type or None
        `int`, `float`, `bool` or `str` if values of that type are valid besides `choices`.
    choices : tuple
        Individual valid values.
    minimum, maximum : float
        Inclusive bounds of an `int` or `float` value.
    """

    name: str
    help: str
    value_type: type | None = None
    choices: tuple[Any, ...] = ()
    minimum: float = -np.inf
    maximum: float = np.inf

    def check(self, value: Any, estimator_name: str) -> None:
        """Raise `DiscernaError` for an invalid value. One that is not numeric may also be an array."""
        is_checked = isinstance(value, str | Real) or self.value_type in (int, float, bool)
        if is_checked and not self._is_valid(value):
            raise DiscernaError(
                f"{estimator_name}: {self.name} must be {self.describe_valid_values()}, got {value!r}."
            )

    def _is_valid(self, value: Any) -> bool:
        if not isinstance(value, str | Real | np.bool_ | None):
            return False
        if value in self.choices or self.value_type is str:
            return True
        if self.value_type is bool:
            return isinstance(value, bool | np.bool_)
        if self.value_type not in (int, float):
            return False
        if not isinstance(value, Real) or (self.value_type is int and not isinstance(value, Integral)):
            return False
        return self.minimum <= float(value) <= self.maximum

    def describe_valid_values(self) -> str:
        """Return the valid values in words, for error messages and the manual."""
        descriptions = [str(choice) for choice in self.choices]
        if self.value_type is bool:
            descriptions.append("true or false")
        elif self.value_type in (int, float):
            noun = "an integer" if self.value_type is int else "a number"
            if self.maximum < np.inf:
                descriptions.append(f"{noun} from {self.minimum:g} to {self.maximum:g}")
            elif self.minimum > -np.inf:
                descriptions.append(f"{noun} of at least {self.minimum:g}")
            else:
                descriptions.append(noun)
        return " or ".join(descriptions)


@dataclass(frozen=True, kw_only=True)
class Cost:
    """The CPU time of one fold of cross-validation on one 2 GHz core, as a power law of the problem size.

    `python benchmarks/bench_budget.py NAME` measures an estimator, and prints the values to declare.

    Attributes
    ----------
    seconds : float
        The time for 1,000 training samples, 100 features, 3 classes and one grid point.
    overhead : float
        The part of the time, in seconds, that does not depend on the size.
    samples, features, classes, points : float
        The exponents of the numbers of samples, features, classes and grid points.
    linear_above : float
        The number of samples above which the time is proportional to it.
    uses_principal_axes : bool
        Whether the estimator works on the principal axes of a fold. Their time is counted once for all
        such estimators, and the number of features counts only up to the number of samples.
    """

    seconds: float = 0.2
    overhead: float = 0.002
    samples: float = 1.0
    features: float = 1.0
    classes: float = 0.0
    points: float = 1.0
    linear_above: float = np.inf
    uses_principal_axes: bool = False

    def estimate_seconds(self, size: ProblemSize, n_points: int) -> float:
        """Estimate the time of `n_points` grid points on one fold of `size`."""
        n_samples = min(size.n_samples, self.linear_above)
        n_features = min(size.n_features, size.n_samples) if self.uses_principal_axes else size.n_features
        factor = (n_samples / 1000) ** self.samples * max(size.n_samples / self.linear_above, 1)
        factor *= (n_features / 100) ** self.features * (max(size.n_classes, 1) / 3) ** self.classes
        return (self.overhead + self.seconds * factor) * n_points**self.points


@dataclass(frozen=True)
class EstimatorMetadata:
    """The description of an estimator for the front ends, the search and the conformance tests.

    Attributes
    ----------
    title : str
        Name in reports and messages.
    parameters : tuple of Parameter
        The parameters that users can set by name.
    invariances : frozenset of Invariance
        Changes of the data that leave the output unchanged.
    complexity_parameter : str or None
        The parameter on the horizontal axis of the validation curve.
    flexibility : int
        From 1 (most constrained) to 9. Among equally good candidates, the search prefers the lowest.
    in_default_search : bool
        Whether `compare` includes the estimator by default.
    search_after_pca : bool
        Whether the search also fits it on principal component scores.
    search_after_whitening : bool
        Whether the search also fits it after whitening the within-class covariance.
    adapts_to_size : bool
        Whether its default parameters work at problem sizes that `build_search_grid` rejects. They are
        used there if the user requests the estimator.
    keeps_input_units : bool
        Whether the model is interpreted in the input's units, so that requesting it adds no preprocessing.
    is_rank_based : bool
        Whether it only compares single features with thresholds, so that the search omits preprocessing
        that preserves the order of each feature's values.
    needs_full_classes : bool
        Whether a subsample misranks its pipelines, so that only the longest search justifies a trial run.
    command_defaults : mapping
        Parameter values that the commands use instead of the constructor's defaults.
    diagnostics : str or None
        Name of the diagnostics with which reports describe the fitted estimator.
    retained_data : {"rows", "values", "span", "class span"} or None
        What the fitted estimator keeps of single training rows. A shareable model has none.
    cost : Cost
        The time that the budget of the search expects.
    """

    title: str
    parameters: tuple[Parameter, ...] = ()
    invariances: frozenset[Invariance] = frozenset()
    complexity_parameter: str | None = None
    flexibility: int = 5
    in_default_search: bool = False
    search_after_pca: bool = False
    search_after_whitening: bool = False
    adapts_to_size: bool = False
    keeps_input_units: bool = False
    is_rank_based: bool = False
    needs_full_classes: bool = False
    command_defaults: Mapping[str, Any] = frozendict()
    diagnostics: str | None = None
    retained_data: RetainedData | None = None
    cost: Cost = Cost()


@dataclass(frozen=True)
class ProblemSize:
    """The size of one fold's training set.

    Attributes
    ----------
    n_samples, n_features, n_classes : int
        Numbers of training samples, of features after preprocessing, and of classes.
    min_class_size : int
        Number of training samples in the smallest class.
    is_reduced : bool
        Whether the features are principal components whose number is searched too.
    is_supervised : bool
        Whether the preprocessing uses the labels, so that no two folds share their features.
    """

    n_samples: int
    n_features: int
    n_classes: int
    min_class_size: int
    is_reduced: bool = False
    is_supervised: bool = False


@dataclass(frozen=True)
class FastValidationResult:
    """Cross-validated predictions of all samples at all grid points, from `cross_validate_samples`.

    Attributes
    ----------
    route : str
        Name of the algorithm, for reports.
    predictions : ndarray of shape (n_samples, n_points)
        Class indices, or target values for regression.
    scores : ndarray of shape (n_points, n_samples, n_classes) or None
        Class scores, if they were requested.
    refit_mask : ndarray of shape (n_samples,) or None
        Samples whose results are unreliable. The engine refits their folds.
    """

    route: str
    predictions: np.ndarray
    scores: np.ndarray | None = None
    refit_mask: np.ndarray | None = None


def spans_samples(n_axes: float, dof: int, n_features: int) -> bool:
    """Return whether `n_axes` directions span centered samples that have `dof` degrees of freedom.

    If that is a proper subspace, a zero residual identifies a training row, and `dof` of the row's values
    determine the others.
    """
    return dof < n_features and n_axes >= _MIN_SPANNING_FRACTION * dof
