"""The report on a fitted Kohonen layer."""

import numpy as np
import pandas as pd

from discerna.commands.common.diagnostics.base import DiagnosticsReport
from discerna.commands.common.diagnostics.figures import plot_cross_section, plot_learning_curves
from discerna.commands.common.diagnostics.kohonen import KohonenDiagnostics
from discerna.commands.common.tables import build_variable_table
from discerna.figures.base import Trace
from discerna.numerics.scatter import invert_or_zero
from discerna.reporting.sections import Item, Section


class KohonenReport(DiagnosticsReport[KohonenDiagnostics]):
    """Renders the neurons, the learning curve and the decision regions."""

    def build_summary(self) -> list[str]:
        """State the purity of the neurons."""
        win_counts = self.diagnostics.win_counts
        purity = self.diagnostics.majority_counts.sum() / win_counts.sum()
        return [
            f"The {len(win_counts)} neurons were trained without the labels, and {purity:.1%} of the "
            "training samples are nearest to a neuron of their own class."
        ]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the sample counts and the weights of the neurons."""
        return {"Neurons": self._build_neuron_table(), "Neuron weights": self._build_weight_table()}

    def build_sections(self) -> list[Section]:
        """Return a section on the training, and a collapsed one with the weights."""
        diagnostics = self.diagnostics
        y_title = "Mean distance to the nearest neuron"
        if diagnostics.is_standardized:
            y_title += ", in SD"
        items: list[Item] = [
            "Each neuron moved towards the samples that it won, and was then labelled with their majority "
            "class. A new sample is assigned to the nearest neuron.",
            plot_learning_curves({"": diagnostics.quantization_errors}, "Pass", y_title),
        ]
        if diagnostics.decision_map is not None and diagnostics.neuron_points is not None:
            figure = plot_cross_section(diagnostics.decision_map)
            figure["data"].append(_make_neuron_trace(diagnostics.neuron_points))
            items.append(figure)
        return [
            Section("Kohonen layer", [*items, self._build_neuron_table()]),
            Section("Neuron weights", [self._build_weight_table()], collapsed=True),
        ]

    def _build_neuron_table(self) -> pd.DataFrame:
        diagnostics = self.diagnostics
        win_counts = diagnostics.win_counts
        totals = win_counts.sum(axis=1)
        return pd.DataFrame(
            {
                "Neuron": np.arange(1, len(win_counts) + 1),
                "Class": diagnostics.neuron_labels,
                "Samples won": totals,
                "Purity, %": 100 * diagnostics.majority_counts * invert_or_zero(totals),
                **{f"Won from {name}": counts for name, counts in zip(diagnostics.classes, win_counts.T)},
            }
        )

    def _build_weight_table(self) -> pd.DataFrame:
        weights = self.diagnostics.weights
        neuron_names = [f"Neuron {index + 1}" for index in range(len(weights))]
        return build_variable_table(self.diagnostics.feature_names, weights.T, neuron_names)


def _make_neuron_trace(points: np.ndarray) -> Trace:
    return {
        "type": "scatter",
        "mode": "markers+text",
        "name": "neurons",
        "x": points[:, 0],
        "y": points[:, 1],
        "text": [str(number) for number in range(1, len(points) + 1)],
        "marker": {
            "symbol": "circle",
            "size": 17,
            "color": "white",
            "line": {"color": "black", "width": 1.5},
        },
    }
