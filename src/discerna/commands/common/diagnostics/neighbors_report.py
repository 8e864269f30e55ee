"""The report on a fitted kNN, Parzen window or potential function classifier."""

import pandas as pd

from discerna.commands.common.diagnostics.base import DiagnosticsReport
from discerna.commands.common.diagnostics.neighbors import (
    LeaveOneOutCurve,
    NeighborDiagnostics,
    NeighborList,
    OutvotedSamples,
)
from discerna.figures.base import Figure
from discerna.figures.neighbors import plot_error_curve, plot_neighbor_votes
from discerna.reporting.sections import Item, Section


class NeighborReport(DiagnosticsReport[NeighborDiagnostics]):
    """Renders the leave-one-out curve, the votes and the neighbor lists."""

    def build_summary(self) -> list[str]:
        """Describe the charges of a potential function classifier."""
        charges = self.diagnostics.charges
        if charges is None:
            return []
        outcome = "until all were classified correctly" if charges.converged else "without converging"
        return [
            f"{charges.n_charged:,} of {self.diagnostics.n_samples:,} samples carry a charge. "
            f"Training made {charges.n_passes} passes over the samples, {outcome}."
        ]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the curve, the outvoted samples and the neighbor lists, where each exists."""
        curve, outvoted = self.diagnostics.curve, self.diagnostics.outvoted
        tables = {}
        if curve is not None:
            tables["Leave-one-out curve"] = pd.DataFrame(
                {_get_parameter_title(curve): curve.parameter_values, "Error": curve.errors}
            )
        if outvoted is not None:
            tables["Outvoted samples"] = _build_outvoted_table(outvoted)
            tables["Neighbours of outvoted samples"] = _build_neighbor_table(outvoted.neighbors)
        if self.diagnostics.test_neighbors is not None:
            tables["Neighbours of test samples"] = _build_neighbor_table(self.diagnostics.test_neighbors)
        return tables

    def build_sections(self) -> list[Section]:
        """Return the figures, then collapsed sections with the neighbor lists."""
        diagnostics, outvoted = self.diagnostics, self.diagnostics.outvoted
        sections = [self._build_vote_section()]
        if outvoted is not None:
            caption = (
                f"Another class leads the vote for {outvoted.count:,} of {len(diagnostics.queries):,} "
                "samples. The clearest cases come first."
            )
            tables = [_build_outvoted_table(outvoted), _build_neighbor_table(outvoted.neighbors)]
            sections.append(Section("Outvoted samples", [caption, *tables], collapsed=True))
        if diagnostics.test_neighbors is not None:
            table = _build_neighbor_table(diagnostics.test_neighbors)
            sections.append(Section("Neighbours of test samples", [table], collapsed=True))
        return sections

    def _build_vote_section(self) -> Section:
        diagnostics, queries = self.diagnostics, self.diagnostics.queries
        subject = "Each sample" if queries.groups is None else "Each sample, with the rest of its group,"
        items: list[Item] = [
            f"{subject} was left out and classified by its neighbours. A small distance with few votes "
            "for the true class indicates a wrong label or overlapping classes, and a large distance an "
            "outlier. The preprocessing was fitted once on all samples, so these figures "
            "describe the model and do not estimate its accuracy."
        ]
        if diagnostics.curve is not None:
            items.append(self._plot_curve(diagnostics.curve))
        note = ""
        if len(queries) < diagnostics.n_samples:
            note = f"A random {len(queries):,} of {diagnostics.n_samples:,} samples"
        items.append(
            plot_neighbor_votes(diagnostics.nearest_distances, diagnostics.true_class_votes, queries, note)
        )
        return Section("Neighbours", items)

    def _plot_curve(self, curve: LeaveOneOutCurve) -> Figure:
        if self.diagnostics.charges is not None:
            y_title = "Error with unit charges"
        elif curve.is_weighted_by_priors:
            y_title = "Error, classes weighted by their priors"
        else:
            y_title = "Error"
        x_title = _get_parameter_title(curve)
        return plot_error_curve(
            curve.parameter_values, curve.errors, curve.selected_value, x_title, y_title, as_percent=True
        )


def _get_parameter_title(curve: LeaveOneOutCurve) -> str:
    return "Neighbours" if curve.is_neighbor_count else "Bandwidth"


def _build_outvoted_table(outvoted: OutvotedSamples) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Sample": outvoted.ids,
            "Class": outvoted.true_classes,
            "Vote for true class": outvoted.true_class_votes,
            "Predicted class": outvoted.predicted_classes,
            "Vote for predicted class": outvoted.predicted_class_votes,
        }
    )


def _build_neighbor_table(neighbors: NeighborList) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "Sample": neighbors.query_ids,
            "Neighbour": neighbors.neighbor_ids,
            "Neighbour's class": neighbors.neighbor_classes,
            "Distance": neighbors.distances,
            "Vote proportion": neighbors.vote_proportions,
        }
    )
