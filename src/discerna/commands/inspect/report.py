"""The report of `discerna inspect`."""

from collections.abc import Iterator

import pandas as pd

from discerna.commands.inspect import figures, summary
from discerna.commands.inspect.result import InspectResult, ZScoreSubsample
from discerna.commands.report import CommandReport, build_input_section
from discerna.figures.base import plot_spectra_sample
from discerna.figures.metadata import plot_by_metadata
from discerna.reporting.sections import Item, Section

_MAX_EXPANDED_COLUMNS = 40
"""With more columns than this, the table of their roles starts collapsed."""


class InspectReport(CommandReport[InspectResult]):
    """An overview of the data, their first rows, and the role of each column."""

    has_input_section = True

    def build_summary(self) -> list[str]:
        return summary.build_summary(self.result)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        data = self.result.data
        rows = [
            (column["name"], column["role"], column["reason"], column["gaps"])
            for column in self.result.columns
        ]
        tables = {
            "Columns": pd.DataFrame(rows, columns=["Column", "Role", "Reason", "Missing values"]),
            "Variables": self._build_feature_table(),
        }
        if len(data.classes):
            tables["Classes"] = pd.DataFrame({"Class": data.classes, "Samples": data.class_counts})
        if self.result.missing_by_group is not None:
            tables["Missing by class and batch"] = self.result.missing_by_group
        return tables

    def build_sections(self) -> Iterator[Section]:
        result = self.result
        yield self._build_overview_section()
        yield Section("First rows, as read", [result.preview])
        yield build_input_section(result.data, collapsed=len(result.columns) > _MAX_EXPANDED_COLUMNS)
        yield Section("Variables", [self._build_feature_table()], collapsed=True)

    def _build_overview_section(self) -> Section:
        result = self.result
        if isinstance(result.overview, ZScoreSubsample):
            overview = figures.plot_z_scores(result.overview, result.data)
        else:
            overview = plot_spectra_sample("Spectra", result.overview)
            overview["layout"]["meta"] = "wide"
        items: list[Item] = [overview]
        if result.scores is not None:
            items += plot_by_metadata(*result.scores, "PC1", "PC2")
        if len(result.data.classes) > 1:
            items.append(figures.plot_class_counts(result.data))
        if result.missing_map is not None:
            items.append(figures.plot_missing_map(result.missing_map, result.data))
        if result.missing_by_group is not None:
            items.append(figures.plot_missing_by_group(result.missing_by_group))
        return Section("Overview", items)

    def _build_feature_table(self) -> pd.DataFrame:
        statistics = self.result.feature_statistics
        return pd.DataFrame(
            {
                "Variable": self.result.data.features,
                "Missing values": statistics.missing_counts,
                "Minimum": statistics.minimum,
                "Mean": statistics.mean,
                "Maximum": statistics.maximum,
                "Standard deviation": statistics.std,
            }
        )
