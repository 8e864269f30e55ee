"""The report on a fitted perceptron."""

import numpy as np
import pandas as pd

from discerna.commands.common.diagnostics.base import DiagnosticsReport
from discerna.commands.common.diagnostics.figures import plot_cross_section, plot_learning_curves
from discerna.commands.common.diagnostics.perceptron import PerceptronDiagnostics
from discerna.commands.common.tables import build_term_table
from discerna.reporting.sections import Item, Section

_MAX_LISTED_HYPERPLANES = 3


class PerceptronReport(DiagnosticsReport[PerceptronDiagnostics]):
    """Renders the convergence, the decision regions and the weights."""

    def build_summary(self) -> list[str]:
        """State whether the perceptron converged, and name the hyperplanes that did not."""
        diagnostics = self.diagnostics
        n_passes = max(diagnostics.pass_counts)
        unconverged = [
            diagnostics.hyperplane_names[index] for index in np.flatnonzero(~diagnostics.converged)
        ]
        if not unconverged:
            return [f"The perceptron converged: pass {n_passes:,} had no errors."]
        listed = unconverged[:_MAX_LISTED_HYPERPLANES]
        if len(unconverged) > len(listed):
            listed.append(f"and {len(unconverged) - len(listed)} more")
        return [
            f"The perceptron did not converge in {n_passes:,} passes ({'; '.join(listed)}): "
            "these classes are probably not linearly separable."
        ]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the convergence table and the weights."""
        return {
            "Perceptron convergence": self._build_convergence_table(),
            "Perceptron weights": self._build_weight_table(),
        }

    def build_sections(self) -> list[Section]:
        """Return a section on the training, and a collapsed one with the weights."""
        diagnostics = self.diagnostics
        introduction = (
            "The perceptron updates a hyperplane at every misclassified sample, until a pass finds none."
        )
        if diagnostics.is_averaged and not diagnostics.converged.all():
            introduction += " A hyperplane that did not converge is the mean of its iterates."
        curves = dict(zip(diagnostics.hyperplane_names, diagnostics.mistake_counts))
        items: list[Item] = [
            introduction,
            self._build_convergence_table(),
            plot_learning_curves(curves, "Pass", "Training errors"),
        ]
        if diagnostics.decision_map is not None:
            items.append(plot_cross_section(diagnostics.decision_map))
        caption = (
            "The sum of weight × value, plus the constant, is positive on the side of the class named first."
        )
        return [
            Section("Perceptron", items),
            Section("Perceptron weights", [caption, self._build_weight_table()], collapsed=True),
        ]

    def _build_convergence_table(self) -> pd.DataFrame:
        diagnostics = self.diagnostics
        return pd.DataFrame(
            {
                "Plane": diagnostics.hyperplane_names,
                "Converged": diagnostics.converged,
                "Passes": diagnostics.pass_counts,
                "Errors in the last pass": [counts[-1] for counts in diagnostics.mistake_counts],
            }
        )

    def _build_weight_table(self) -> pd.DataFrame:
        diagnostics = self.diagnostics
        weights = np.column_stack([diagnostics.coefficients, diagnostics.intercepts])
        return build_term_table(diagnostics.feature_names, diagnostics.hyperplane_names, weights)
