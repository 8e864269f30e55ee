"""Conversion of a user's parameter grid, in scikit-learn's notation, to the grids of the engine."""

from collections.abc import Mapping
from itertools import product
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from discerna.core.base import Estimator, Grid
from discerna.core.errors import DiscernaError
from discerna.core.pipeline import FittedPipeline
from discerna.model_selection.job import ParameterGrid


def expand_grid(grid: Mapping[str, Any] | Grid | None) -> Grid:
    """Return the list of grid points. In a mapping of names to values, the last name varies fastest."""
    if grid is None:
        return [{}]
    if isinstance(grid, Mapping):
        value_lists = [
            [values] if isinstance(values, str) or not np.iterable(values) else values
            for values in grid.values()
        ]
        points = [dict(zip(grid, values)) for values in product(*value_lists)]
    else:
        points = list(grid)
    if not points:
        raise DiscernaError("grid has no points.")
    return points


def convert_pipeline(pipeline: FittedPipeline, points: Grid) -> tuple[Pipeline, Grid]:
    """Return the equivalent scikit-learn pipeline, and the points with bare names assigned to its method."""
    named_steps = [(f"step{index}", step) for index, step in enumerate(pipeline.steps)]
    prefixed_points = [
        {name if "__" in name else f"method__{name}": value for name, value in point.items()}
        for point in points
    ]
    return Pipeline([*named_steps, ("method", pipeline.method)]), prefixed_points


def get_named_steps(estimator: Any) -> list[tuple[str, Any]]:
    """Return the (name, estimator) pairs of a pipeline. Any other estimator is one unnamed pair."""
    return list(estimator.steps) if isinstance(estimator, Pipeline) else [("", estimator)]


def build_parameter_grids(estimator: Any, points: Grid) -> tuple[list[ParameterGrid], np.ndarray]:
    """Group the points by the parameters of the preprocessing steps.

    Steps with equal parameters become one object, so that the engine shares their work.

    Returns
    -------
    grids : list of ParameterGrid
        One for each distinct preprocessing.
    positions : ndarray of shape (n_points,)
        The position of each of `points` in the concatenated points of `grids`.
    """
    *named_steps, (method_name, method) = get_named_steps(estimator)
    named_steps = [(name, step) for name, step in named_steps if step not in (None, "passthrough")]
    parameter_names = list(estimator.get_params())
    step_cache: dict[tuple[str, str], Any] = {}
    grids: dict[tuple, ParameterGrid] = {}
    point_indices: dict[tuple, list[int]] = {}
    for point_index, point in enumerate(points):
        if unknown := [name for name in point if name not in parameter_names]:
            raise DiscernaError(
                f"grid names {unknown[0]!r}, but the estimator has no parameter of that name. "
                f"Choose from: {', '.join(parameter_names)}."
            )
        step_keys = []
        for name, step in named_steps:
            parameters = _select_parameters(point, name, step)
            step_keys.append((name, repr(parameters)))
            if step_keys[-1] not in step_cache:
                step_cache[step_keys[-1]] = clone(step).set_params(**parameters)
        grid_key = tuple(step_keys)
        if grid_key not in grids:
            grids[grid_key] = ParameterGrid(tuple(step_cache[key] for key in step_keys), method, [])
        grids[grid_key].points.append(_select_parameters(point, method_name, method))
        point_indices.setdefault(grid_key, []).append(point_index)
    return list(grids.values()), np.argsort(np.concatenate(list(point_indices.values())))


def _select_parameters(point: Mapping[str, Any], step_name: str, step: Any) -> dict[str, Any]:
    """Return the validated parameters of `point` that belong to one step, without their prefix."""
    prefix = f"{step_name}__" if step_name else ""
    parameters = {
        name.removeprefix(prefix): value for name, value in point.items() if name.startswith(prefix)
    }
    if isinstance(step, Estimator):
        step.check_parameters(parameters)
    return parameters
