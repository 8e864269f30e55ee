"""Pipelines of preprocessing steps and a method. Importing this module does not import scikit-learn."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
lazy import joblib
lazy from sklearn.base import clone

from discerna.core.feature_names import assign_feature_names
from discerna.core.storable import storable
lazy from discerna.core.base import Step


def select_metadata(function: Callable[..., Any], metadata: Mapping[str, Any]) -> dict[str, Any]:
    """Return the entries of `metadata` that are not None and that `function` names as parameters."""
    if not metadata:
        return {}
    parameters = inspect.signature(function).parameters
    return {name: values for name, values in metadata.items() if name in parameters and values is not None}


def fit_steps(
    steps: Sequence[Step], X: np.ndarray, y: np.ndarray | None = None, **metadata: Any
) -> np.ndarray:
    """Fit the steps in place, each with the `metadata` that it accepts, and return `X` transformed."""
    for step in steps:
        X = step.fit(X, y, **select_metadata(step.fit, metadata))._transform(X)
    return X


def apply_steps(steps: Sequence[Step], X: np.ndarray) -> np.ndarray:
    """Transform a validated float64 array with fitted steps."""
    for step in steps:
        X = step._transform(X)
    return X


def get_output_names(steps: Sequence[Step], feature_names: Sequence[str]) -> list[str]:
    """Return the names of the features that the steps produce from `feature_names`."""
    names = list(feature_names)
    for step in steps:
        names = step._get_output_names(names)
    return names


def get_output_axis(steps: Sequence[Step], axis: np.ndarray | None) -> np.ndarray | None:
    """Return the spectral axis of the features that the steps produce, or None if they have none."""
    for step in steps:
        axis = step.transform_axis(axis)
    return axis


@storable("pipeline")
@dataclass(eq=False)
class FittedPipeline:
    """Preprocessing steps followed by a method.

    Unlike `sklearn.pipeline.Pipeline`, it can be stored in a model file, and it does not validate
    its input again at prediction. `sklearn.base.clone` returns an unfitted copy.

    Attributes
    ----------
    steps : list of Step
        The transformers, in order of application.
    method : estimator
        The final estimator.
    """

    steps: list[Any]
    method: Any

    def __sklearn_clone__(self) -> Self:
        return type(self)([clone(step) for step in self.steps], clone(self.method))

    def fit(
        self, X: np.ndarray, y: np.ndarray | None = None, feature_names: Sequence[str] = (), **metadata: Any
    ) -> Self:
        """Fit the steps and the method in place.

        Each per-sample array in `metadata`, such as `groups`, goes to the `fit` methods that name it.
        Notices and errors use the `feature_names` of `X`, if they are given.
        """
        for step in self.steps:
            with assign_feature_names(step, feature_names):
                X = fit_steps([step], X, y, **metadata)
            feature_names = feature_names and get_output_names([step], feature_names)
        with assign_feature_names(self.method, feature_names):
            self.method.fit(X, y, **select_metadata(self.method.fit, metadata))
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Apply the fitted steps to `X`."""
        return apply_steps(self.steps, X)

    def compute_scores(self, X: np.ndarray) -> np.ndarray:
        """Return the class scores of a classifier for `X`, of shape (n_samples, n_classes)."""
        return self.method._compute_scores(self.transform(X))

    def get_output_names(self, feature_names: Sequence[str]) -> list[str]:
        """Return the names of the features that the method receives."""
        return get_output_names(self.steps, feature_names)


def share_equal_steps(pipelines: Sequence[FittedPipeline]) -> list[FittedPipeline]:
    """Return equivalent pipelines in which the steps with equal fitted state are one object."""
    if len(pipelines) == 1:
        return list(pipelines)
    steps_by_hash: dict[str, Step] = {}
    return [
        FittedPipeline(
            [steps_by_hash.setdefault(joblib.hash(step), step) for step in pipeline.steps], pipeline.method
        )
        for pipeline in pipelines
    ]


def iterate_transformed(pipelines: Sequence[FittedPipeline], X: np.ndarray) -> Iterator[np.ndarray]:
    """Yield `X` after the steps of each pipeline. Leading step objects that they share are applied once."""
    outputs: dict[tuple[int, ...], np.ndarray] = {(): X}
    for pipeline in pipelines:
        prefix: tuple[int, ...] = ()
        for step in pipeline.steps:
            X_input, prefix = outputs[prefix], (*prefix, id(step))
            if prefix not in outputs:
                outputs[prefix] = step._transform(X_input)
        yield outputs[prefix]
