"""The report of `discerna pca`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from discerna.commands.common.tables import build_sample_table, build_variable_table
from discerna.commands.pca import summary
from discerna.commands.pca.cross_validation import COMPONENT_PENALTY
from discerna.commands.pca.result import PCAResult, ProjectedSamples
from discerna.commands.report import CommandReport
from discerna.figures import base, components
from discerna.figures.scenes import plot_scores_3d
from discerna.reporting.sections import Item, Section

_MAX_WORKBOOK_OUTLIERS = 200
_MAX_DISPLAYED_OUTLIERS = 20


class PCAReport(CommandReport[PCAResult]):
    """The scores and loadings, the choice of the number of components, and the outliers."""

    def build_summary(self) -> list[str]:
        return summary.build_summary(self.result)

    def build_methods(self) -> str:
        return summary.build_methods(self.result)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        return {
            "Explained variance": self._build_variance_table(),
            **self._build_projection_tables(),
            "Outliers": self._build_outlier_table(_MAX_WORKBOOK_OUTLIERS),
        }

    def build_sections(self) -> Iterator[Section]:
        yield self._build_projection_section()
        yield self._build_count_section()
        yield self._build_distance_section()
        for title, table in self._build_projection_tables().items():
            yield Section(title, [table], collapsed=True)

    def _build_projection_section(self) -> Section:
        result = self.result
        scores = result.training.scores
        loadings = result.displayed_loadings
        feature_names = result.pca["variables"]
        axis_titles = [
            f"{name} ({ratio:.1%})"
            for name, ratio in zip(result.component_names, result.explained_variance_ratio)
        ]
        test_points = None if result.test_set is None else (result.test_set.scores, result.test_set.data)
        items: list[Item] = [
            "A score is a sample's coordinate on a component, and a loading a variable's weight in it.",
            *components.plot_scores(scores, result.data, result.component_names, axis_titles, test_points),
            components.plot_loadings(
                loadings, feature_names, result.axis, result.component_names, result.data.axis_unit
            ),
            *plot_scores_3d(scores, result.data, axis_titles, test_points),
            *components.plot_biplots(loadings, scores, feature_names, result.data, axis_titles),
        ]
        return Section("Scores and loadings", items)

    def _build_count_section(self) -> Section:
        result = self.result
        percentages = 100 * result.explained_variance_ratio
        numbers = np.arange(1, len(percentages) + 1)
        figures = [
            base.plot_lines("Scree plot", numbers, {"": percentages}, "Component", "Explained variance, %"),
            base.plot_lines(
                "Explained variance",
                numbers,
                self._compute_cumulative_percentages(),
                "Components",
                "Cumulative explained variance, %",
            ),
        ]
        text = "Each further component explains more variance, even if it describes only noise."
        if result.validation is not None:
            text += (
                " The prediction error is that of predicting each value of a validation sample from its "
                "other values, relative to the error without components. A "
                f"component is suggested if it reduces this by {100 * COMPONENT_PENALTY:.0f} percentage "
                "points."
            )
            errors = 100 * result.validation.relative_errors
            figures.append(
                base.plot_lines(
                    "Prediction error", numbers, {"": errors}, "Components", "Relative prediction error, %"
                )
            )
        figures = [components.mark_selected_count(figure, result.pca["components"]) for figure in figures]
        return Section("Number of components", [text, *figures, self._build_variance_table()])

    def _build_distance_section(self) -> Section:
        result, statistics = self.result, self.result.pca
        limits, new_limits = statistics["limits"], statistics["limits_for_new"]
        named_limits, test_points = {"limits": result.training.limits}, None
        if result.test_set is not None:
            named_limits["limits for new"] = result.test_set.limits
            test_points = result.test_set.distances, result.test_set.data
        items: list[Item] = [
            "A high T² marks a sample that is extreme within the model. A high Q marks one that the "
            f"components do not describe. The limits are {limits['T2']:.4g} for T² and "
            f"{limits['Q']:.4g} for Q. New samples were not used in the fit, so they have their own limits: "
            f"{new_limits['T2']:.4g} and {new_limits['Q']:.4g}.",
            components.plot_distances(
                result.training.distances, result.data, named_limits, test_points, statistics["components"]
            ),
        ]
        if statistics["beyond_limits"]:
            items.append(self._build_outlier_table(_MAX_DISPLAYED_OUTLIERS))
        return Section("Outliers", items)

    def _compute_cumulative_percentages(self) -> dict[str, np.ndarray]:
        """Return the cumulative explained variance of each available set of samples, by display name."""
        statistics = self.result.pca
        ratios = {
            "Training": statistics["explained"],
            "Cross-validated": statistics["explained_held_out"],
            "Test": statistics["explained_test"],
        }
        return {name: 100 * values for name, values in ratios.items() if values is not None}

    def _build_variance_table(self) -> pd.DataFrame:
        result = self.result
        columns = {
            "Component": np.arange(1, len(result.explained_variance_ratio) + 1),
            "Variance": result.pca["eigenvalues"],
            "Proportion, %": 100 * result.explained_variance_ratio,
        }
        for name, percentages in self._compute_cumulative_percentages().items():
            columns[f"{name}, cumulative %"] = percentages
        if result.validation is not None:
            columns["Prediction error, %"] = 100 * result.validation.relative_errors
        return pd.DataFrame(columns)

    def _build_projection_tables(self) -> dict[str, pd.DataFrame]:
        result = self.result
        tables = {
            "Loadings": build_variable_table(
                result.pca["variables"], result.displayed_loadings, result.component_names
            ),
            "Scores": self._build_score_table(result.training),
        }
        if result.test_set is not None:
            tables["Test scores"] = self._build_score_table(result.test_set)
        return tables

    def _build_score_table(self, samples: ProjectedSamples) -> pd.DataFrame:
        t2, q = samples.distances.T
        columns = dict(zip(self.result.component_names, samples.scores.T))
        return build_sample_table(
            samples.data, columns | {"T2": t2, "Q": q, "Beyond a limit": samples.outlier_mask}
        )

    def _build_outlier_table(self, max_rows: int) -> pd.DataFrame:
        training = self.result.training
        indices = training.rank_outliers()[:max_rows]
        t2, q = training.distances[indices].T
        columns = {"T2": t2, "Q": q, "Distance / limit": training.distance_ratios[indices]}
        return build_sample_table(training.data.take(indices), columns)
