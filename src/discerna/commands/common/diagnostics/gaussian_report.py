"""The report on a fitted LDA, QDA, RDA, canonical or prototype classifier."""

import pandas as pd

from discerna.commands.common.diagnostics.base import DiagnosticsReport
from discerna.commands.common.diagnostics.figures import plot_decision_map
from discerna.commands.common.diagnostics.gaussian import GaussianDiagnostics
from discerna.commands.common.equations import build_equation_sections, build_equation_tables
from discerna.figures.class_scores import plot_class_scores
from discerna.reporting.sections import Item, Section


class GaussianReport(DiagnosticsReport[GaussianDiagnostics]):
    """Renders the class scores, the decision regions and the equations."""

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the coefficients of the functions and of the boundaries."""
        return build_equation_tables(self.diagnostics.equations)

    def build_sections(self) -> list[Section]:
        """Return the figures, then the equations."""
        scores, decision_map = self.diagnostics.scores, self.diagnostics.decision_map
        figures: list[Item] = [plot_class_scores(scores.values, scores.samples, new=scores.test)]
        if decision_map is not None:
            note = ""
            if not decision_map.is_exact:
                note = f"Refitted on this plane. The model uses all {decision_map.n_features:,} variables"
            figures.append(plot_decision_map("Decision regions", decision_map, note))
        return [
            Section("Class scores and decision regions", figures),
            *build_equation_sections(self.diagnostics.equations),
        ]
