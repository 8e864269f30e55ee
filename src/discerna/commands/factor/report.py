"""The report of `discerna factor`."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from discerna.commands.common.tables import build_sample_table, build_variable_table
from discerna.commands.factor import summary
from discerna.commands.factor.result import FactorResult
from discerna.commands.report import INPUT_SECTION_TITLE, CommandReport, build_input_section
from discerna.core.formatting import format_list
from discerna.figures import base, components
from discerna.figures.base import Figure
from discerna.figures.scenes import plot_scores_3d
from discerna.reporting.sections import Item, Section

_MIN_SALIENT_LOADING = 0.4
"""Variables with at least this absolute loading are listed as characterizing a factor."""
_MAX_EXPANDED_LOADING_ROWS = 30
_DECIMALS = 4
_TEST_COLUMN_TITLES = {
    "factors": "Factors",
    "chi2": "Chi-square",
    "df": "Degrees of freedom",
    "p_value": "p-value",
    "rmsea": "RMSEA",
    "bic": "BIC",
    "heywood": "Heywood cases",
}


class FactorReport(CommandReport[FactorResult]):
    """The factors, the samples' scores, and the choice of the number of factors."""

    has_input_section = True

    def build_summary(self) -> list[str]:
        return summary.build_summary(self.result)

    def build_methods(self) -> str:
        return summary.build_methods(self.result)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        tables = {"Loadings": self._build_loading_table(), "Factors": self._build_factor_table()}
        tables |= self._build_structure_tables()
        if self._is_oblique:
            tables["Factor correlations"] = self._build_square_table(self.result.factor["correlations"])
        tables |= self._build_coefficient_tables()
        if len(self.result.factor["tests"]):
            tables["Number of factors"] = self._build_test_table()
        tables["Eigenvalues"] = self._build_eigenvalue_table()
        return tables | self._build_score_tables()

    def build_sections(self) -> Iterator[Section]:
        result = self.result
        n_features = len(result.factor["variables"])
        yield self._build_factor_section()
        loading_table = self._build_loading_table().round(_DECIMALS)
        yield Section("Loadings", [loading_table], collapsed=n_features > _MAX_EXPANDED_LOADING_ROWS)
        if figures := self._plot_samples_and_variables():
            yield Section("Scores and biplots", figures)
        yield self._build_count_section()
        tables = (
            self._build_structure_tables() | self._build_coefficient_tables() | self._build_score_tables()
        )
        for title, table in tables.items():
            yield Section(title, [table.round(_DECIMALS)], collapsed=True)
        if result.training is None:
            text = f"{result.data.origin.name}: the matrix of {n_features} variables."
            yield Section(INPUT_SECTION_TITLE, [text], collapsed=True)
        else:
            yield build_input_section(result.data)

    @property
    def _is_oblique(self) -> bool:
        return self.result.factor["rotation"] in ("promax", "oblimin")

    def _build_factor_section(self) -> Section:
        result, statistics = self.result, self.result.factor
        items: list[Item] = [
            "A loading is a factor's weight in a variable. The uniqueness is the proportion of a variable's "
            "variance that no factor explains.",
            self._build_factor_table(),
            components.plot_loadings(
                statistics["loadings"],
                statistics["variables"],
                result.axis,
                result.factor_names,
                result.data.axis_unit,
            ),
            self._plot_uniquenesses(),
        ]
        if self._is_oblique:
            items += [
                "The factors are correlated as below. The loadings are therefore the pattern matrix, and the "
                "structure table has each variable's correlation with each factor.",
                self._build_square_table(statistics["correlations"]).round(_DECIMALS),
            ]
        return Section("Factors", items)

    def _build_count_section(self) -> Section:
        result = self.result
        numbers = np.arange(1, len(result.eigenvalues) + 1)
        curves = {"Eigenvalue": result.eigenvalues, "Parallel analysis threshold": result.null_eigenvalues}
        scree_plot = base.plot_lines(
            "Scree plot", numbers, curves, "Factor", "Eigenvalue of the correlation matrix"
        )
        items: list[Item] = [
            "Parallel analysis retains the factors whose eigenvalues exceed those of uncorrelated variables.",
            components.mark_selected_count(scree_plot, result.factor["factors"]),
        ]
        if len(result.factor["tests"]):
            items += [
                f"A p-value below {summary.SIGNIFICANCE_LEVEL} means that the factors leave some correlation "
                "unexplained, which is nearly always so with many samples. An RMSEA below 0.05 is a close "
                "fit, and the lowest BIC balances fit against the number of parameters.",
                self._build_test_table(),
            ]
        return Section("Number of factors", items)

    def _plot_uniquenesses(self) -> Figure:
        names, uniquenesses = self.result.factor["variables"], self.result.factor["uniquenesses"]
        axis, axis_title = self.result.axis, "Proportion of variance"
        if axis is not None or len(names) > components.MAX_LABELED_FEATURES:
            return base.plot_profiles(
                "Uniquenesses", names, axis, {"": uniquenesses}, axis_title, self.result.data.axis_unit
            )
        height = components.compute_feature_list_height(len(names))
        return base.plot_bars("Uniquenesses", names, uniquenesses, axis_title, height=height)

    def _plot_samples_and_variables(self) -> list[Item]:
        result, statistics = self.result, self.result.factor
        scores = None if result.training is None else result.training.scores
        figures: list[Item] = [
            *components.plot_biplots(
                statistics["loadings"], scores, statistics["variables"], result.data, result.factor_names
            )
        ]
        if scores is not None:
            test_points = None if result.test_set is None else (result.test_set.scores, result.test_set.data)
            names = result.factor_names
            figures += components.plot_scores(scores, result.data, names, names, test_points)
            figures += plot_scores_3d(scores, result.data, names, test_points)
        return figures

    def _build_loading_table(self) -> pd.DataFrame:
        uniquenesses = self.result.factor["uniquenesses"]
        return self._build_feature_table(self.result.factor["loadings"]).assign(
            Communality=1 - uniquenesses, Uniqueness=uniquenesses, KMO=self.result.feature_kmo
        )

    def _build_factor_table(self) -> pd.DataFrame:
        statistics = self.result.factor
        return pd.DataFrame(
            {
                "Factor": self.result.factor_names,
                "Explained variance, %": 100 * self.result.explained_variance_ratio,
                "Salient loadings": [
                    _format_salient_features(loadings, statistics["variables"])
                    for loadings in statistics["loadings"].T
                ],
            }
        )

    def _build_structure_tables(self) -> dict[str, pd.DataFrame]:
        """Return the structure matrix, unless the rotation is orthogonal, where it equals the loadings."""
        if not self._is_oblique:
            return {}
        return {"Structure": self._build_feature_table(self.result.factor["structure"])}

    def _build_coefficient_tables(self) -> dict[str, pd.DataFrame]:
        return {
            "Unrotated loadings": self._build_feature_table(self.result.unrotated_loadings),
            "Rotation matrix": self._build_square_table(self.result.factor["rotation_matrix"]),
            "Score weights": self._build_feature_table(self.result.score_weights),
        }

    def _build_test_table(self) -> pd.DataFrame:
        return self.result.factor["tests"].rename(columns=_TEST_COLUMN_TITLES)

    def _build_eigenvalue_table(self) -> pd.DataFrame:
        eigenvalues = self.result.eigenvalues
        return pd.DataFrame(
            {
                "Number": np.arange(1, len(eigenvalues) + 1),
                "Eigenvalue": eigenvalues,
                "Parallel analysis threshold": self.result.null_eigenvalues,
            }
        )

    def _build_score_tables(self) -> dict[str, pd.DataFrame]:
        sample_sets = {"Scores": self.result.training, "Test scores": self.result.test_set}
        return {
            title: build_sample_table(samples.data, dict(zip(self.result.factor_names, samples.scores.T)))
            for title, samples in sample_sets.items()
            if samples is not None
        }

    def _build_feature_table(self, matrix: np.ndarray) -> pd.DataFrame:
        """Label a `matrix` of shape (n_features, n_factors)."""
        return build_variable_table(self.result.factor["variables"], matrix, self.result.factor_names)

    def _build_square_table(self, matrix: np.ndarray) -> pd.DataFrame:
        """Label a `matrix` of shape (n_factors, n_factors)."""
        table = pd.DataFrame(matrix, columns=self.result.factor_names)
        table.insert(0, "Factor", self.result.factor_names)
        return table


def _format_salient_features(loadings: np.ndarray, feature_names: Sequence[str]) -> str:
    """List the features with salient `loadings` on one factor, strongest first. One is always listed."""
    n_salient = max(1, int((np.abs(loadings) >= _MIN_SALIENT_LOADING).sum()))
    indices = np.argsort(-np.abs(loadings), kind="stable")[:n_salient]
    return format_list(f"{feature_names[index]} ({loadings[index]:.2f})" for index in indices)
