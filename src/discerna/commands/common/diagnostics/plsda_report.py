"""The report on a fitted PLS-DA model."""

from functools import partial

import numpy as np
import pandas as pd

from discerna.commands.common.diagnostics.base import DiagnosticsReport
from discerna.commands.common.diagnostics.figures import plot_vip
from discerna.commands.common.diagnostics.plsda import PLSDADiagnostics
from discerna.commands.common.diagnostics.sample_tables import build_score_table
from discerna.estimators.pls.statistics import format_component_names
from discerna.figures.base import TRAINING_SCORES_NOTE, Figure, plot_lines, plot_profiles, plot_samples
from discerna.figures.class_scores import plot_class_scores
from discerna.figures.components import plot_loadings, plot_scores
from discerna.figures.limits import make_limit_line
from discerna.figures.menus import combine_views
from discerna.reporting.sections import Item, Section

_LIMIT_SIGNIFICANCE = 0.05
"""Expected proportion of regular samples beyond the inner limit of the distance plot."""
_MAX_CLASS_CURVES = 12
_TARGET_TICK_COUNT = 10


class PLSDAReport(DiagnosticsReport[PLSDADiagnostics]):
    """Renders the scores, the distances and the variable importance."""

    def build_summary(self) -> list[str]:
        """State R2Y, Q2 and the variable with the highest VIP."""
        diagnostics = self.diagnostics
        return [
            f"PLS-DA has R²Y {diagnostics.r2y[-1]:.2f} and cross-validated Q² {diagnostics.q2[-1]:.2f}. "
            f"The variable with the highest VIP is {diagnostics.feature_names[diagnostics.vip.argmax()]}."
        ]

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the tables of components, of variables and of any outliers."""
        tables = {
            "PLS-DA components": self._build_component_table(),
            "PLS-DA variables": self._build_variable_table(),
            "PLS-DA responses": self._build_response_table(),
        }
        if len(self.diagnostics.outlier_indices):
            tables["PLS-DA outliers"] = self._build_outlier_table()
        return tables

    def build_sections(self) -> list[Section]:
        """Return sections on the samples and on the variables, then the tables."""
        tables: list[Item] = [self._build_component_table(), self._build_variable_table()]
        return [
            self._build_sample_section(),
            self._build_variable_section(),
            Section("PLS-DA: tables", tables, collapsed=True),
            Section("PLS-DA: predicted responses", self._build_response_items(), collapsed=True),
        ]

    @property
    def _component_numbers(self) -> np.ndarray:
        return np.arange(1, len(self.diagnostics.r2x) + 1)

    @property
    def _component_names(self) -> list[str]:
        return [f"LV{number}" for number in self._component_numbers]

    @property
    def _explained_variances(self) -> dict[str, np.ndarray]:
        return {"R2X": self.diagnostics.r2x, "R2Y": self.diagnostics.r2y, "Q2": self.diagnostics.q2}

    def _build_component_table(self) -> pd.DataFrame:
        return pd.DataFrame({"Components": self._component_numbers, **self._explained_variances})

    def _build_variable_table(self) -> pd.DataFrame:
        diagnostics = self.diagnostics
        classes = diagnostics.scores.samples.classes
        columns = {"Variable": diagnostics.feature_names, "VIP": diagnostics.vip}
        for statistic, names, rows in (
            ("Selectivity ratio", classes, diagnostics.selectivity_ratios.T),
            ("Coefficient", classes, diagnostics.coefficients),
            ("Loading", self._component_names, diagnostics.loadings.T),
        ):
            columns |= {f"{statistic}, {name}": row for name, row in zip(names, rows)}
        return pd.DataFrame(columns)

    def _build_response_table(self) -> pd.DataFrame:
        responses = self.diagnostics.fitted_responses
        names = [f"Response for {name}" for name in responses.samples.classes]
        return build_score_table(responses, names, self.diagnostics.predictions)

    def _build_response_items(self) -> list[Item]:
        responses = self.diagnostics.fitted_responses
        return [
            "The responses are the fitted model's predictions of the 0/1 class indicators, and sum to 1. The "
            "predicted class is that of the PLS-DA rule, before any other priors or costs.",
            plot_class_scores(
                responses.values, responses.samples, "Response", responses.test, TRAINING_SCORES_NOTE
            ),
            self._build_response_table(),
        ]

    def _build_outlier_table(self) -> pd.DataFrame:
        diagnostics = self.diagnostics
        samples, indices = diagnostics.scores.samples, diagnostics.outlier_indices
        return pd.DataFrame(
            {
                "Sample": samples.ids[indices],
                "Row": samples.row_numbers[indices],
                "Class": samples.classes[samples.codes[indices]],
                "Distance / outlier limit": diagnostics.full_distances[indices] / diagnostics.outlier_limit,
            }
        )

    def _build_sample_section(self) -> Section:
        diagnostics, numbers = self.diagnostics, self._component_numbers
        scores, responses = diagnostics.scores, diagnostics.responses
        axis_titles = [
            f"{name} ({ratio:.1%} of X)"
            for name, ratio in zip(self._component_names, np.diff(diagnostics.r2x, prepend=0))
        ]
        x_axis = {"dtick": max(1, len(numbers) // _TARGET_TICK_COUNT)}
        items: list[Item] = [
            "Scores are fitted to the classes, so they can separate even random ones. Q² and the "
            "cross-validated responses estimate the performance. R²X and R²Y are the proportions of "
            "the variance of the variables and of the class indicators that the components explain.",
            plot_lines(
                "R² and Q²",
                numbers,
                {name.replace("2", "²"): values for name, values in self._explained_variances.items()},
                "Components",
                "Explained proportion",
                xaxis=x_axis,
            ),
            plot_class_scores(responses.values, responses.samples, "Cross-validated response"),
            *plot_scores(
                scores.values,
                scores.samples,
                self._component_names,
                axis_titles,
                scores.test,
                TRAINING_SCORES_NOTE,
            ),
        ]
        if len(numbers) > 1:
            items.append(self._plot_orthogonalized_scores())
        items.append(self._plot_distances())
        if len(diagnostics.outlier_indices):
            items += [
                "These samples exceed the outlier limit. They were not removed.",
                self._build_outlier_table(),
            ]
        return Section("PLS-DA: samples", items)

    def _build_variable_section(self) -> Section:
        diagnostics = self.diagnostics
        names, axis, unit = diagnostics.feature_names, diagnostics.axis, diagnostics.scores.samples.axis_unit
        classes = diagnostics.scores.samples.classes
        # With two classes, the curves of one determine those of the other.
        plotted = slice(1, None) if len(classes) == 2 else slice(_MAX_CLASS_CURVES)
        class_names = [str(name) for name in classes[plotted]]
        ratios = dict(zip(class_names, diagnostics.selectivity_ratios.T[plotted]))
        coefficients = dict(zip(class_names, diagnostics.coefficients[plotted]))
        note = f" The figures show {_MAX_CLASS_CURVES} classes." if len(classes) > _MAX_CLASS_CURVES else ""
        items: list[Item] = [
            "A variable with VIP above 1 is more important than the average one. Its selectivity ratio is "
            "the variance that a class's response explains, divided by the residual variance." + note,
            plot_vip(names, axis, diagnostics.vip, unit),
            plot_profiles("Selectivity ratio", names, axis, ratios, "Selectivity ratio", unit),
            plot_profiles("Regression coefficients", names, axis, coefficients, "Coefficient", unit),
            plot_loadings(diagnostics.loadings, names, axis, self._component_names, unit),
        ]
        return Section("PLS-DA: variables", items)

    def _plot_orthogonalized_scores(self) -> Figure:
        """Plot the first predictive component against the next two, and against two orthogonal ones."""
        rotation, n_predictive = self.diagnostics.rotation, self.diagnostics.n_predictive
        rotated = self.diagnostics.scores.transform(lambda scores: scores @ rotation)
        names = format_component_names(n_predictive, len(rotation))
        views = {}
        for index in dict.fromkeys((1, 2, n_predictive, n_predictive + 1)):
            if index >= len(rotation):
                continue
            pair = rotated.transform(partial(np.take, indices=[0, index], axis=1))
            views[f"{names[0]} and {names[index].lower()}"] = plot_samples(
                "Orthogonalised scores",
                pair.values,
                pair.samples,
                names[0],
                names[index],
                new=pair.test,
                ellipses=True,
                note=f"{TRAINING_SCORES_NOTE}. The predictive axes carry all class information",
            )
        return combine_views(views)

    def _plot_distances(self) -> Figure:
        diagnostics, limits = self.diagnostics, self.diagnostics.limits
        scale = np.array([limits.h0, limits.q0])
        inner_limit = limits.compute_limit(_LIMIT_SIGNIFICANCE)
        limit_lines = [
            make_limit_line(f"{1 - _LIMIT_SIGNIFICANCE:.0%} limit", limits, inner_limit, scale, np.sqrt),
            make_limit_line("outlier limit", limits, diagnostics.outlier_limit, scale, np.sqrt, outer=True),
        ]
        return plot_samples(
            "Distances",
            np.sqrt(diagnostics.distances.T / scale),
            diagnostics.scores.samples,
            "Score distance, √(h/h0)",
            "Orthogonal distance, √(q/q0)",
            limit_lines,
        )
