"""The report on a fitted OPLS-DA model."""

import pandas as pd

from discerna.commands.common.diagnostics.base import DiagnosticsReport
from discerna.commands.common.diagnostics.figures import plot_vip
from discerna.commands.common.diagnostics.oplsda import OPLSDADiagnostics
from discerna.estimators.pls.statistics import format_component_names
from discerna.figures.base import (
    TRAINING_SCORES_NOTE,
    Figure,
)
from discerna.figures.components import plot_scores
from discerna.figures.permutations import plot_null_distribution
from discerna.figures.s_plot import plot_s_plot
from discerna.model_selection.permutation import PermutationTestResult
from discerna.reporting.sections import Item, Section

_MAX_S_PLOTS = 3


class OPLSDAReport(DiagnosticsReport[OPLSDADiagnostics]):
    """Renders the scores, the permutation test, the S-plot and the variable importance."""

    def build_summary(self) -> list[str]:
        """State R2X, R2Y, Q2 with its p-value, and the variable with the highest VIP."""
        diagnostics, test = self.diagnostics, self.diagnostics.q2_test
        n_predictive = diagnostics.n_predictive
        significance = (
            "too large a table for a permutation test by default"
            if test is None
            else f"p = {test.p_value:.3g} in {len(test.permuted_scores):,} permutations"
        )
        return [
            f"OPLS-DA with {n_predictive} predictive + {len(diagnostics.r2x) - n_predictive} orthogonal "
            f"components has R²X {diagnostics.r2x.sum():.2f}, R²Y {diagnostics.r2y:.2f} and cross-validated "
            f"Q² {diagnostics.q2:.2f} ({significance}). The variable with the highest VIP is "
            f"{diagnostics.feature_names[diagnostics.vip.argmax()]}."
        ]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables of components, of variables and of scores."""
        diagnostics, names = self.diagnostics, self._component_names
        variables = {"Variable": diagnostics.feature_names, "VIP": diagnostics.vip}
        for statistic, values in (
            ("Covariance", diagnostics.covariances),
            ("p(corr)", diagnostics.correlations),
            ("Loading", diagnostics.loadings),
        ):
            variables |= {f"{statistic}, {name.lower()}": column for name, column in zip(names, values.T)}
        samples = diagnostics.scores.samples
        scores = {"Sample": samples.ids, "Class": samples.classes[samples.codes]}
        return {
            "OPLS-DA components": pd.DataFrame({"Component": names, "R²X": diagnostics.r2x}),
            "OPLS-DA variables": pd.DataFrame(variables).sort_values(
                "VIP", ascending=False, ignore_index=True
            ),
            "OPLS-DA scores": pd.DataFrame(scores | dict(zip(names, diagnostics.scores.values.T))),
        }

    def build_sections(self) -> list[Section]:
        """Return sections on the samples and on the variables."""
        diagnostics = self.diagnostics
        return self.build_sections_with(
            plot_vip(diagnostics.feature_names, diagnostics.axis, diagnostics.vip)
        )

    def build_sections_with(self, vip_figure: Figure) -> list[Section]:
        """Return those sections with the given figure of the VIP."""
        return [self._build_sample_section(), self._build_variable_section(vip_figure)]

    @property
    def _component_names(self) -> list[str]:
        return format_component_names(self.diagnostics.n_predictive, len(self.diagnostics.r2x))

    def _build_sample_section(self) -> Section:
        diagnostics, names = self.diagnostics, self._component_names
        scores, validated = diagnostics.scores, diagnostics.validated_scores
        axis_titles = [f"{name} ({ratio:.1%} of X)" for name, ratio in zip(names, diagnostics.r2x)]
        note = "Each sample is scored by a model that was fitted without it"
        validated_figure = plot_scores(validated.values, validated.samples, names, names, note=note)[0]
        validated_figure["layout"]["title"]["text"] = "Cross-validated scores"
        items: list[Item] = [
            "The fitted scores can separate even random classes. The cross-validated scores, Q² and its "
            "permutation test show what holds for new samples.",
            *plot_scores(
                scores.values, scores.samples, names, axis_titles, scores.test, TRAINING_SCORES_NOTE
            ),
            validated_figure,
        ]
        if diagnostics.q2_test is not None:
            items.append(_plot_q2_test(diagnostics.q2_test))
        return Section("OPLS-DA: samples", items)

    def _build_variable_section(self, vip_figure: Figure) -> Section:
        diagnostics = self.diagnostics
        names, classes = diagnostics.feature_names, diagnostics.scores.samples.classes
        note = f"Upper right: higher in {classes[1]}. Lower left: higher in {classes[0]}"
        s_plots = [
            plot_s_plot(covariances, correlations, names, note if len(classes) == 2 else name)
            for name, covariances, correlations in zip(
                self._component_names[:_MAX_S_PLOTS], diagnostics.covariances.T, diagnostics.correlations.T
            )
        ]
        text = (
            "Variables at the ends of the S-plot contribute both strongly (covariance) and reliably "
            "(correlation). After autoscaling the two are proportional, and form a line. Pareto scaling "
            "gives the S. A variable with VIP above 1 weighs more than the average in the predictive part."
        )
        return Section("OPLS-DA: variables", [text, *s_plots, vip_figure])


def _plot_q2_test(test: PermutationTestResult) -> Figure:
    return plot_null_distribution(
        "Permutation test of Q²",
        test.permuted_scores,
        test.observed_score,
        "Best Q² of a search on permuted labels",
        f"The line marks the true labels: Q² = {test.observed_score:.2f}, p = {test.p_value:.3g}",
    )
