"""Decision regions of any classifier, drawn through its preprocessing in the axes of an earlier stage."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from discerna.commands.common.decision_plane import sample_classes_evenly
from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics
from discerna.commands.common.diagnostics.cross_section import DecisionMap, compute_decision_map
from discerna.commands.common.diagnostics.figures import plot_decision_map
from discerna.commands.common.diagnostics.sample_tables import use_row_axis
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.pipeline import FittedPipeline, get_output_names
from discerna.figures.base import Figure
from discerna.numerics.threads import split_into_blocks
from discerna.preprocessing import BridgeGaps, FillGaps, Polar

_MAX_SAMPLES = 20_000
"""Bound on the samples whose coordinates the result holds."""
_MAX_BLOCK_ELEMENTS = 2**21
"""Bound on the grid points, mapped back to the feature space, that are held at once."""
_MAX_SECTION_FEATURES = 200
"""Bound on the features of a cross-section, since each of its grid points is classified."""


def map_pipeline_decisions(best: BestPipeline, diagnostics: Diagnostics | None) -> DecisionMap | None:
    """Evaluate the pipeline on its first stage of one or two features, or on the inputs of a polar step.

    Return None if it has no such stage, or if the `diagnostics` of its method already show that one.
    """
    steps = best.pipeline.steps
    stage = _find_stage(best)
    if stage is None or (stage[0] == len(steps) and getattr(diagnostics, "decision_map", None)):
        return None
    index, columns = stage
    head = FittedPipeline(steps[:index], best.pipeline.method)
    tail = FittedPipeline(steps[index:], best.pipeline.method)
    X, names = head.transform(best.data.X), head.get_output_names(best.data.features)
    features = replace(best, pipeline=head, X_transformed=X).get_features(
        sample_classes_evenly(best.data, _MAX_SAMPLES, best.seed)
    )
    medians = np.nanmedian(X, axis=0)

    def compute_scores(minima: np.ndarray | float, grid_points: np.ndarray) -> np.ndarray:
        values = np.maximum(grid_points[:, : len(columns)], minima)
        values, inverse = np.unique(values, axis=0, return_inverse=True)
        scores = []
        for block in split_into_blocks(len(values), len(names), _MAX_BLOCK_ELEMENTS):
            X_grid = np.tile(medians, (len(values[block]), 1))
            X_grid[:, columns] = values[block]
            scores.append(tail.compute_scores(X_grid))
        return np.vstack(scores)[inverse]

    titles = [names[column] for column in columns]
    if len(columns) == 1:
        points, titles = use_row_axis(features, 0), [*titles, "Sample number"]
    else:
        points = features.transform(lambda values: values[:, columns])
    # A step such as a logarithm may reject the margin of the grid, which is then clipped to the samples.
    for minima in (-np.inf, np.nanmin(X[:, columns], axis=0)):
        with collect_notices(), suppress(DiscernaError):
            return compute_decision_map(
                partial(compute_scores, minima), points, titles, len(names), len(names) <= 2
            )
    return None


def plot_pipeline_regions(decision_map: DecisionMap) -> Figure:
    """Plot the regions that `map_pipeline_decisions` computed."""
    note = "" if decision_map.is_exact else "The other variables are at their medians"
    return plot_decision_map("Decision regions of the pipeline", decision_map, note)


def _find_stage(best: BestPipeline) -> tuple[int, list[int]] | None:
    """Return the number of steps that precede the stage to draw, and the indices of its axes."""
    steps = best.pipeline.steps
    for index, step in enumerate([*steps, best.pipeline.method]):
        if isinstance(step, FillGaps | BridgeGaps):
            continue  # a sample with a missing value has no position until it is imputed
        n_features = len(get_output_names(steps[:index], best.data.features))
        if n_features <= 2:
            return index, list(range(n_features))
        if isinstance(step, Polar) and n_features <= _MAX_SECTION_FEATURES:
            return index, step.columns_.tolist()
    return None
