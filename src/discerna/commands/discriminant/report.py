"""The report of `discriminant`."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from discerna.commands.common.contradiction import Estimate, MetricComparison
from discerna.commands.common.equations import build_equation_sections, build_equation_tables
from discerna.commands.common.roc_figures import plot_binary_curves
from discerna.commands.common.tables import index_tables, list_table_items
from discerna.commands.discriminant import summary, tables
from discerna.commands.discriminant.function_figures import plot_function_histogram, plot_function_scores
from discerna.commands.discriminant.matrices import build_matrix_section, build_matrix_tables
from discerna.commands.discriminant.result import DiscriminantResult
from discerna.commands.discriminant.variable_figures import (
    plot_accuracy_curve,
    plot_class_means,
    plot_scatter_matrix,
)
from discerna.commands.report import CommandReport
from discerna.figures.base import TRAINING_SCORES_NOTE, Figure, LabeledPoints, plot_profiles
from discerna.figures.class_scores import plot_class_scores
from discerna.figures.metadata import plot_by_metadata
from discerna.figures.regions import plot_decision_regions
from discerna.model_selection.metrics import CROSS_VALIDATION_VARIANCE_FACTOR, compute_accuracy_interval
from discerna.reporting.sections import Item, Section

# The number of variables in the menu of the class means. With more, the screening section starts collapsed.
_MAX_LISTED_VARIABLES = 40


class DiscriminantReport(CommandReport[DiscriminantResult]):
    """The canonical scores and the accuracy, then the tests, the variables and the reference tables."""

    def build_summary(self) -> list[str]:
        return summary.build_summary(self.result)

    def compare_test_metrics(self) -> list[MetricComparison]:
        estimate, test = self.result.estimate, self.result.test
        if test is None:
            return []
        accuracy = test["balanced_accuracy"]
        expected = Estimate(estimate["balanced_accuracy"], estimate["low"], estimate["high"])
        observed = Estimate(accuracy, *compute_accuracy_interval(accuracy, test["confusion"].sum(axis=1)))
        return [MetricComparison("balanced accuracy", expected, observed)]

    def build_methods(self) -> str:
        return summary.build_methods(self.result)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        result = self.result
        return {
            **index_tables(tables.build_classification_tables(result)),
            **index_tables(tables.build_sample_tables(result)),
            **index_tables(tables.build_new_sample_tables(result)),
            **index_tables(tables.build_separation_tables(result)),
            **index_tables(tables.build_coefficient_tables(result)),
            **build_equation_tables(result.equations),
            **index_tables(tables.build_mean_tables(result)),
            **index_tables(build_matrix_tables(result.inference.matrices)),
            **index_tables(tables.build_univariate_tables(result)),
            **index_tables(tables.build_redundancy_tables(result)),
            **index_tables(tables.build_step_tables(result)),
            **index_tables(tables.build_subset_tables(result)),
        }

    def build_sections(self) -> Iterator[Section]:
        result = self.result
        yield Section("Canonical score plots", list(self._build_function_items()))
        classification_items = list_table_items(tables.build_classification_tables(result))
        yield Section(
            "Classification", [*self._plot_decisions(), *self._plot_curves(), *classification_items]
        )
        if result.new_predictions is not None:
            yield Section("New samples", list_table_items(tables.build_new_sample_tables(result)))
        separation_items = list_table_items(tables.build_separation_tables(result))
        yield Section("Significance tests", [*summary.build_test_notes(result), *separation_items])
        yield Section("Variable selection", list(self._build_selection_items()))
        has_many_variables = len(result.data.features) > _MAX_LISTED_VARIABLES
        yield Section("Screening", list(self._build_screening_items()), collapsed=has_many_variables)
        yield Section("Variables by class", list(self._plot_variables()))
        coefficient_items = list_table_items(tables.build_coefficient_tables(result))
        yield Section("Coefficients of the functions", coefficient_items, collapsed=True)
        yield from build_equation_sections(result.equations)
        yield build_matrix_section(result.inference.matrices)
        yield Section("Class means", list_table_items(tables.build_mean_tables(result)), collapsed=True)
        yield Section(
            "Training samples", list_table_items(tables.build_sample_tables(result)), collapsed=True
        )

    def _attach_new_samples(self, values: np.ndarray | None) -> LabeledPoints | None:
        """Return the argument `new` of the figures: `values` with the new samples that they belong to."""
        predictions = self.result.new_predictions
        return None if values is None or predictions is None else (values, predictions.samples)

    def _build_function_items(self) -> Iterator[Item]:
        result = self.result
        data = result.data
        functions = result.functions
        indices = result.plotted_functions
        scores = result.scores.functions
        new = self._attach_new_samples(None if result.new_scores is None else result.new_scores.functions)
        if functions.shrinkage:
            yield (
                f"These functions use a covariance shrunk by {functions.shrinkage:.2g}. They separate the "
                "training samples better than they will separate new ones."
            )
        if result.condensed_scores is not None:
            yield "These exploratory plots show condensed training samples, which vary less than single ones."
            scores = result.condensed_scores
        titles = [f"Function {index + 1}" for index in indices]
        if len(indices) == 2:
            yield plot_function_scores(scores, data, (indices[0], indices[1]), new)
            yield from plot_by_metadata(scores[:, indices], data, titles[0], titles[1], TRAINING_SCORES_NOTE)
        else:
            points = np.column_stack([scores[:, indices[0]], data.row_numbers])
            yield from plot_by_metadata(points, data, titles[0], "Row", TRAINING_SCORES_NOTE)
        for index in indices:
            yield plot_function_histogram(scores, data, index, new)
        if data.axis is not None and not result.has_selection:
            curves = {f"Function {index + 1}": functions.structure[:, index] for index in indices}
            yield plot_profiles(
                "Structure coefficients", data.features, data.axis, curves, "Correlation", data.axis_unit
            )

    def _plot_decisions(self) -> Iterator[Figure]:
        result = self.result
        new = self._attach_new_samples(None if result.new_scores is None else result.new_scores.classes)
        yield plot_class_scores(result.scores.classes, result.data, new=new, note=TRAINING_SCORES_NOTE)
        plot = result.decision_plot
        if plot is None:
            return
        title = "Decision regions" if result.model.costs is None else "Minimum-risk decision regions"
        note = TRAINING_SCORES_NOTE
        if plot.is_refitted:
            n_features = len(result.functions.features)
            note = f"Fitted on this plane, not cross-validated. The model uses all {n_features:,} variables"
        x_title, y_title = plot.axis_titles
        new = self._attach_new_samples(plot.new_points)
        yield plot_decision_regions(
            title, plot.regions, plot.points, result.data, x_title, y_title, new, note=note
        )

    def _plot_curves(self) -> list[Figure]:
        data, probabilities = self.result.data, self.result.held_out_predictions.probabilities
        if len(data.classes) > 2:
            return []
        return plot_binary_curves(probabilities, data, data.prevalences, CROSS_VALIDATION_VARIANCE_FACTOR)

    def _build_selection_items(self) -> Iterator[Item]:
        result = self.result
        if result.stepwise.subsets:
            if result.has_selection:
                marked_size, full_accuracy = len(result.functions.features), None
            else:
                marked_size = len(result.selection["suggested"])
                full_accuracy = result.estimate["balanced_accuracy"]
            yield plot_accuracy_curve(
                result.stepwise.subsets, marked_size, full_accuracy, len(result.data.classes)
            )
        yield from list_table_items(tables.build_step_tables(result))

    def _build_screening_items(self) -> Iterator[Item]:
        yield from list_table_items(tables.build_univariate_tables(self.result))
        if not self.result.correlated["count"]:
            yield tables.describe_correlations(self.result)
        yield from list_table_items(tables.build_redundancy_tables(self.result))

    def _plot_variables(self) -> Iterator[Figure]:
        result = self.result
        moments = {"training": result.class_moments}
        if result.test_moments is not None:
            moments["test"] = result.test_moments
        yield plot_class_means(
            moments, result.data, result.inference.univariate.ranking[:_MAX_LISTED_VARIABLES]
        )
        if len(result.scatter_matrix.feature_indices) > 1:
            yield plot_scatter_matrix(result.scatter_matrix, result.data)
