"""The report of `biomarkers`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from discerna.commands.biomarkers import figures, summary
from discerna.commands.biomarkers.heat_map import plot_clustered_heat_map
from discerna.commands.biomarkers.result import BiomarkersResult, PanelValidation
from discerna.commands.common.contradiction import Estimate, MetricComparison
from discerna.commands.common.diagnostics.oplsda_report import OPLSDAReport
from discerna.commands.common.roc_figures import plot_class_roc_curves, plot_two_class_curves
from discerna.commands.compare.report import build_test_section
from discerna.commands.report import CommandReport
from discerna.figures.base import Figure
from discerna.model_selection.metrics import CROSS_VALIDATION_VARIANCE_FACTOR, ROCCurve
from discerna.reporting.sections import Item, Section

_COLUMN_TITLES = {
    "variable": "Variable",
    "class": "Class",
    "direction": "Direction",
    "fold_change": "Fold change",
    "fold_change_low": "Fold change, lower 95%",
    "fold_change_high": "Fold change, upper 95%",
    "p_value": "p-value",
    "q_value": "q-value",
    "auc": "AUC",
    "auc_low": "AUC, lower 95%",
    "auc_high": "AUC, upper 95%",
    "vip": "VIP",
    "vip_low": "VIP, lower 95%",
    "vip_high": "VIP, upper 95%",
    "selection_frequency": "Selection frequency",
    "in_panel": "In panel",
    "panel_frequency": "Panel frequency",
    "difference": "Difference of means",
    "observations": "Observations",
    "pooled_variance": "Pooled variance",
}
_MAX_PAGE_ROWS = 30
_PRIORS_NOTE = "The probabilities assume that the classes are equally common."


class BiomarkersReport(CommandReport[BiomarkersResult]):
    """Renders the table of variables, their figures, the panel and OPLS-DA."""

    describes_imputation = True
    describes_batches = True

    def build_summary(self) -> list[str]:
        """Return the markers, their stability and the panel."""
        return summary.build_summary(self.result)

    def build_methods(self) -> str:
        """Return a methods paragraph for a paper."""
        return summary.build_methods(self.result)

    def compare_test_metrics(self) -> list[MetricComparison]:
        """Return the panel's balanced accuracy beside that of the test set."""
        panel, evaluation = self.result.panel_validation, self.result.test_evaluation
        if panel is None or evaluation is None or evaluation.performance is None:
            return []
        expected, observed = panel.accuracy, evaluation.performance.estimate
        return [
            MetricComparison(
                expected.name,
                Estimate(expected.value, expected.low, expected.high),
                Estimate(observed.balanced_accuracy, observed.low, observed.high),
            )
        ]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the sheets of the workbook by title."""
        result = self.result
        tables = {"Biomarkers": _rename_columns(result.biomarkers)}
        if (panel := result.panel_validation) is not None:
            tables["Panel"] = _rename_columns(self._select_panel_rows(panel))
            tables["Panel sizes"] = pd.DataFrame(
                {
                    "Variables": [*panel.sizes, len(result.biomarkers)],
                    "Method": ["LDA"] * len(panel.sizes) + ["PLS-DA"],
                    "Cross-validated balanced accuracy": [*panel.accuracies, panel.full_accuracy],
                }
            )
        if result.latent is not None:
            tables |= OPLSDAReport(result.latent).build_tables()
        if result.test_evaluation is not None:
            tables["Test samples"] = result.test_evaluation.predictions
        if result.unlabelled is not None:
            tables["Unlabelled samples"] = result.unlabelled
        return tables

    def build_sections(self) -> Iterator[Section]:
        """Yield the sections of the report."""
        result = self.result
        yield self._build_marker_section()
        names = result.biomarkers["variable"].iloc[: result.leaders.values.shape[1]].tolist()
        text = "These variables were chosen for differing between the classes, so even noise shows a pattern."
        if result.design_summary.batches:
            text += " Batch effects have been subtracted."
        heat_map_text = (
            "Similar observations and similar variables are adjacent. The strip shows the classes."
        )
        yield Section(
            "The leading variables",
            [
                text,
                figures.plot_boxes(result.leaders, names),
                heat_map_text,
                plot_clustered_heat_map(result.leaders, names),
            ],
        )
        if result.panel_validation is not None:
            yield self._build_panel_section(result.panel_validation)
        if result.test_evaluation is not None:
            yield build_test_section(result.test_evaluation, _PRIORS_NOTE)
        if result.unlabelled is not None:
            yield Section("Unlabelled samples", [_PRIORS_NOTE, result.unlabelled])
        if result.latent is not None:
            yield from OPLSDAReport(result.latent).build_sections_with(figures.plot_vip(result.biomarkers))

    def _build_marker_section(self) -> Section:
        result, design = self.result, self.result.design_summary
        table = result.biomarkers
        text = (
            f"Direction, fold change and AUC compare the class that is named with {design.reference}. "
            "Brackets hold 95% confidence intervals, which do not allow for choosing the top of a list: "
            "expect the largest effects to be smaller in a new study."
        )
        if design.confounded:
            text = "These differences are not adjusted, and any of them may be a batch effect."
        if len(table) > _MAX_PAGE_ROWS:
            text += f" These are the first {_MAX_PAGE_ROWS}. The workbook has all {len(table):,}."
        items: list[Item] = [text, _format_intervals(table.head(_MAX_PAGE_ROWS))]
        if table["q_value"].notna().any():
            items.append(figures.plot_volcano(table, design, len(result.data.classes)))
        if result.panel_validation is not None:
            items.append(figures.plot_stability(table, design.top_count))
        if result.spectra is not None:
            items.append(figures.plot_bands(result.spectra, table, result.data, design.reference))
        return Section("Biomarkers", items)

    def _build_panel_section(self, panel: PanelValidation) -> Section:
        text = (
            "The variables in order of entry. A panel leaves out markers that repeat what it has, and may "
            "include a variable that only corrects another. The panel frequency is the proportion of random "
            "halves of the specimens whose panel of this size has the variable."
        )
        if not panel.is_better_than_chance:
            text = f"This panel is not demonstrably better than chance. {text}"
        rows = self._select_panel_rows(panel)
        table = _rename_columns(rows[["variable", "class", "direction", "q_value", "panel_frequency"]])
        return Section("Panel", [text, table, figures.plot_panel_sizes(panel), *self._plot_roc_curves(panel)])

    def _plot_roc_curves(self, panel: PanelValidation) -> list[Figure]:
        samples = self.result.data
        curves = [ROCCurve(x, y, float(np.trapezoid(y, x))) for x, y in panel.roc_curves]
        if len(curves) > 2:
            return [plot_class_roc_curves(curves, samples.classes)]
        index = int(str(samples.classes[0]) == self.result.design_summary.reference)
        prevalence = float(np.mean(samples.codes == index))
        return plot_two_class_curves(
            curves[index], index, samples, prevalence, CROSS_VALIDATION_VARIANCE_FACTOR, " of the panel"
        )

    def _select_panel_rows(self, panel: PanelValidation) -> pd.DataFrame:
        rows = self.result.biomarkers.query("in_panel")
        return rows.sort_values(
            "variable", key=lambda names: names.map(panel.variables.index), ignore_index=True
        )


def _rename_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table[[name for name in _COLUMN_TITLES if name in table]].rename(columns=_COLUMN_TITLES)


def _format_intervals(table: pd.DataFrame) -> pd.DataFrame:
    """Return the table for the page: each interval beside its value, and no empty column."""
    directions = (table["direction"] + " in " + table["class"]).where(table["direction"] != "")
    table = table.assign(direction=directions, q_value=table["q_value"].map(lambda q: float(f"{q:.2g}")))
    table = table.drop(
        columns=[
            "class",
            "p_value",
            "in_panel",
            "panel_frequency",
            "difference",
            "observations",
            "pooled_variance",
        ]
    )
    for name, spec in (("fold_change", "#.3g"), ("auc", ".2f"), ("vip", ".2f")):
        table[name] = [
            None
            if pd.isna(value)
            else f"{value:{spec}}"
            + (f" ({low:{spec}},\N{NO-BREAK SPACE}{high:{spec}})" if low <= high else "")
            for value, low, high in zip(table[name], table.pop(f"{name}_low"), table.pop(f"{name}_high"))
        ]
    return _rename_columns(table.dropna(axis=1, how="all"))
