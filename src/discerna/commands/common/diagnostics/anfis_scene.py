"""The outputs and the targets of a fitted ANFIS over two inputs, in three dimensions."""

import numpy as np

from discerna.commands.common.diagnostics.anfis import ANFISDiagnostics, SampleOutputs
from discerna.figures.base import GRAY, Figure, Trace, make_category_axis, subsample_by_class
from discerna.figures.components import join_segments
from discerna.figures.scenes import plot_samples_3d


def plot_outputs_3d(diagnostics: ANFISDiagnostics) -> list[Figure]:
    """Return the plot of each sample's output, joined to its target, or no figure for a single input.

    With one output for each class, the height is the number of the class with the largest output.
    """
    training, test = diagnostics.training_outputs, diagnostics.test_outputs
    if training is None or len(diagnostics.surface.input_names) < 2:
        return []
    segments = []
    for subset in filter(None, (training, test)):
        indices = subsample_by_class(subset.samples.codes)[0]
        segments.append(
            [_locate_values(subset, values)[indices] for values in (subset.outputs, subset.targets)]
        )
    outputs, targets = np.concatenate(segments, axis=1)
    shared = {"type": "scatter3d", "legendgroup": "targets", "name": "targets", "hoverinfo": "z"}
    traces: list[Trace] = [
        shared
        | {"mode": "lines", "line": {"color": GRAY, "width": 2}, "showlegend": False}
        | dict(zip("xyz", join_segments(outputs, targets).T)),
        shared | {"mode": "markers", "marker": {"color": GRAY, "size": 1.5}} | dict(zip("xyz", targets.T)),
    ]
    has_single_output = training.outputs.shape[1] == 1
    figure = plot_samples_3d(
        "Outputs and targets",
        _locate_values(training, training.outputs),
        training.samples,
        [*diagnostics.surface.input_names, "Output" if has_single_output else "Predicted class"],
        None if test is None else (_locate_values(test, test.outputs), test.samples),
        traces,
        note="A line joins each sample's output to its target",
    )
    if diagnostics.classes is not None and not has_single_output:
        figure["layout"]["scene"]["zaxis"] |= make_category_axis(diagnostics.classes.tolist(), showgrid=True)
    return [figure]


def _locate_values(subset: SampleOutputs, values: np.ndarray) -> np.ndarray:
    """Return the coordinates (n_samples, 3) of the outputs or targets `values` over the inputs."""
    return np.column_stack([subset.inputs, values[:, 0] if values.shape[1] == 1 else values.argmax(axis=1)])
