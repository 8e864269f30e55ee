"""The report on a fitted ANFIS."""

import numpy as np
import pandas as pd

from discerna.commands.common.diagnostics.anfis import ANFISDiagnostics, OutputSurface, SampleOutputs
from discerna.commands.common.diagnostics.anfis_scene import plot_outputs_3d
from discerna.commands.common.diagnostics.anfis_tables import (
    build_parameter_tables,
    build_rule_table,
    format_terms,
    get_linguistic_labels,
)
from discerna.commands.common.diagnostics.base import DiagnosticsReport
from discerna.commands.common.diagnostics.figures import plot_cross_section, plot_learning_curves
from discerna.core.formatting import format_count
from discerna.estimators.fuzzy.memberships import compute_log_membership
from discerna.figures.base import (
    GRAY,
    Figure,
    Trace,
    escape_text,
    get_color,
    make_figure,
    make_line_trace,
    plot_lines,
    plot_samples,
    subsample_by_class,
)
from discerna.reporting.sections import Item, Section

_INITIALIZATION_NAMES = {"grid": "a grid", "subtractive": "subtractive clustering", "cmeans": "fuzzy c-means"}
_MAX_PLOTTED_INPUTS = 6
_MAX_PLOTTED_TERMS = 48
_MAX_LEGEND_ENTRIES = 8
_MAX_SURFACES = 8
_MEMBERSHIP_GRID_SIZE = 121
_LIGHT_GRAY = "#b8bfc7"


class ANFISReport(DiagnosticsReport[ANFISDiagnostics]):
    """Renders the rules, the membership functions, the learning curves and the outputs."""

    def build_summary(self) -> list[str]:
        """State how the system was built, and which file holds it."""
        diagnostics = self.diagnostics
        rules = format_count(len(diagnostics.system.rules), "rule")
        units = (
            ", in the units of the data"
            if diagnostics.has_data_units
            else ". It needs the same preprocessing"
        )
        return [
            f"ANFIS made {rules} by {_INITIALIZATION_NAMES[diagnostics.initialization]}, and kept epoch "
            f"{diagnostics.best_epoch} of {len(diagnostics.training_errors)}. "
            f"{self._file_name} holds it for MATLAB and Octave{units}."
        ]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the rules and their parameters."""
        return {"Fuzzy rules": build_rule_table(self.diagnostics), **build_parameter_tables(self.diagnostics)}

    def build_sections(self) -> list[Section]:
        """Return sections on the rules and on the outputs, then the parameter tables."""
        sections = [self._build_rule_section(), self._build_output_section()]
        for title, table in build_parameter_tables(self.diagnostics).items():
            sections.append(Section(title, [table], collapsed=True))
        return sections

    def build_files(self) -> dict[str, str]:
        """Return the `.fis` file."""
        return {self._file_name: self.diagnostics.fis_text}

    @property
    def _file_name(self) -> str:
        return "system.fis" if self.diagnostics.has_data_units else "system-on-prepared-inputs.fis"

    def _build_rule_section(self) -> Section:
        diagnostics, order = self.diagnostics, self.diagnostics.input_order
        fuzzified_inputs = order[np.isin(order, diagnostics.system.input_indices)]
        sentences = [
            "Each rule fires to the degree that its conditions hold, and the output is the average of the "
            "rules' outputs, weighted by that degree."
        ]
        if diagnostics.classes is not None:
            sentences.append(
                "A rule is listed with the class that fires it most. The prediction uses its consequents."
            )
        if len(fuzzified_inputs) > _MAX_PLOTTED_INPUTS:
            sentences.append("The most important inputs are shown.")
        figures = _plot_memberships(diagnostics, fuzzified_inputs[:_MAX_PLOTTED_INPUTS])
        return Section("Fuzzy rules", [" ".join(sentences), build_rule_table(diagnostics), *figures])

    def _build_output_section(self) -> Section:
        diagnostics = self.diagnostics
        errors = {"training": diagnostics.training_errors}
        if len(diagnostics.checking_errors):
            errors["validation"] = diagnostics.checking_errors
        note = "The other inputs are at their means" if len(diagnostics.input_names) > 2 else ""
        items: list[Item] = [
            plot_learning_curves(errors, "Epoch", "Root mean squared error", diagnostics.best_epoch),
            _plot_surface(diagnostics.surface, diagnostics.output_names, note),
        ]
        plot_outputs = _plot_regressor_outputs if diagnostics.classes is None else _plot_classifier_outputs
        for name, outputs in (
            ("training", diagnostics.training_outputs),
            ("test", diagnostics.test_outputs),
        ):
            if outputs is not None:
                items.append(plot_outputs(f"Output against target: {name} samples", outputs))
        if diagnostics.decision_map is not None:
            items.append(plot_cross_section(diagnostics.decision_map))
        items += plot_outputs_3d(diagnostics)
        return Section("ANFIS training and outputs", items)


def _plot_memberships(diagnostics: ANFISDiagnostics, input_indices: np.ndarray) -> list[Figure]:
    """Plot the membership functions of each of `input_indices` over its range."""
    system = diagnostics.system
    terms = format_terms(diagnostics)
    linguistic_labels = get_linguistic_labels(diagnostics)
    figures = []
    for input_index in input_indices:
        term_indices = np.flatnonzero(system.input_indices == input_index)[:_MAX_PLOTTED_TERMS]
        labels = [terms[index] for index in term_indices]
        if not linguistic_labels[term_indices[0]]:
            # Two rounded centers may be equal, and the labels must be distinct.
            labels = [f"{number}: {label}" for number, label in enumerate(labels, start=1)]
        minimum, maximum = diagnostics.input_ranges[:, input_index]
        x = np.linspace(minimum, maximum, _MEMBERSHIP_GRID_SIZE)
        memberships = np.exp(
            compute_log_membership(system.membership_types[0], x[None], system.parameters[term_indices])
        )
        name = diagnostics.input_names[input_index]
        figures.append(
            plot_lines(
                f"Memberships of {name}",
                x,
                dict(zip(labels, memberships)),
                name,
                "Membership",
                yaxis={"range": [0, 1.04]},
                height=300,
                showlegend=len(labels) <= _MAX_LEGEND_ENTRIES,
            )
        )
    return figures


def _plot_surface(surface: OutputSurface, output_names: list[str], note: str) -> Figure:
    """Plot each output as a curve over one input, or as a surface over two."""
    has_single_output = len(output_names) == 1
    output_title = output_names[0] if has_single_output else "Output"
    plotted_names = output_names[:_MAX_SURFACES]
    if len(surface.input_names) == 1:
        curves = dict(zip(plotted_names, surface.values[0].T))
        return plot_lines(
            "Output", surface.coordinates[0], curves, surface.input_names[0], output_title, note=note
        )
    traces: list[Trace] = [
        {
            "type": "surface",
            "name": escape_text(name),
            "x": surface.coordinates[0],
            "y": surface.coordinates[1],
            "z": surface.values[..., index],
            "colorscale": "Viridis" if has_single_output else [[0, get_color(index)], [1, get_color(index)]],
            "showscale": False,
            "showlegend": not has_single_output,
        }
        for index, name in enumerate(plotted_names)
    ]
    axis_titles = zip(("xaxis", "yaxis", "zaxis"), (*surface.input_names, output_title))
    scene = {
        **{axis: {"title": {"text": escape_text(title)}} for axis, title in axis_titles},
        "camera": {"eye": {"x": -1.5, "y": -1.6, "z": 0.8}, "center": {"z": -0.2}},
        "aspectmode": "cube",
    }
    margin = {"l": 0, "r": 0, "t": 65, "b": 0}
    return make_figure("Output surface", traces, note=note, scene=scene, margin=margin)


def _plot_regressor_outputs(title: str, evaluation: SampleOutputs) -> Figure:
    """Plot the output against the target, with the identity line."""
    outputs, targets = evaluation.outputs, evaluation.targets
    target_range = [targets.min(), targets.max()]
    identity = make_line_trace("", target_range, target_range, color=GRAY, dash="dash", width=1)
    note = f"Root mean squared error {np.sqrt(np.nanmean((outputs - targets) ** 2)):.4g}"
    points = np.column_stack([targets, outputs])
    return plot_samples(
        title, points, evaluation.samples, "Target", "Output", [identity], note=note, showlegend=False
    )


def _plot_classifier_outputs(title: str, evaluation: SampleOutputs) -> Figure:
    """Plot each sample's output and target, with the samples sorted by class."""
    samples, outputs, targets = evaluation.samples, evaluation.outputs, evaluation.targets
    ranks = np.argsort(np.argsort(samples.codes, kind="stable")) + 1
    indices = subsample_by_class(samples.codes)[0]
    indices = indices[np.argsort(ranks[indices])]
    if outputs.shape[1] == 1:
        y = outputs[:, 0]
        y_title = "Class number"
        traces = [
            make_line_trace("target", ranks[indices], targets[indices, 0], color=GRAY, shape="hvh", width=1.2)
        ]
    else:
        y = (outputs * targets).sum(axis=1)
        y_title = "Output for the true class"
        other_maxima = np.where(targets == 0, outputs, -np.inf).max(axis=1)[indices]
        traces = [
            make_line_trace("target", [1, len(y)], [1, 1], color=GRAY, width=1.2),
            make_line_trace("highest other", ranks[indices], other_maxima, mode="markers", color=_LIGHT_GRAY),
        ]
    return plot_samples(title, np.column_stack([ranks, y]), samples, "Samples, by class", y_title, traces)
