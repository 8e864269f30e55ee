"""The report of `compare` and `fit`."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from discerna.commands.common.contradiction import Estimate, MetricComparison
from discerna.commands.common.diagnostics.base import DiagnosticsReport
from discerna.commands.common.diagnostics.pipeline_regions import plot_pipeline_regions
from discerna.commands.common.diagnostics.registry import make_diagnostics_report
from discerna.commands.common.prevalence import (
    PREDICTIVE_VALUE_CAPTION,
    PREDICTIVE_VALUE_TITLE,
    describe_priors,
)
from discerna.commands.common.tables import build_confusion_table, build_skipped_table
from discerna.commands.compare import figures, summary
from discerna.commands.compare.evaluation import TestEvaluation
from discerna.commands.compare.result import CompareResult
from discerna.commands.compare.stage_report import build_stage_sections
from discerna.commands.compare.study import StudyRecord
from discerna.commands.compare.tables import (
    build_candidate_table,
    build_class_error_table,
    build_prediction_table,
    select_leading_candidates,
)
from discerna.commands.report import CommandReport
from discerna.figures.base import PREPROCESSED_SIGNAL_TITLE, plot_spectra_sample
from discerna.reporting.sections import Item, Section

# The keys are those of `class_errors` in results.json.
_CLASS_ERROR_HEADINGS = {
    "Type I error": "Type I error (false-negative rate)",
    "Type II error": "Type II error (false-positive rate)",
    "Area under ROC": "AUC",
}


class CompareReport(CommandReport[CompareResult]):
    """Renders a search, from the ranking down to single samples and variables."""

    plots_spectra = True

    def build_summary(self) -> list[str]:
        """Return the expected accuracy, the model and the basis of the estimate."""
        return summary.build_summary(self.result, self._diagnostics_report.build_summary())

    def compare_test_metrics(self) -> list[MetricComparison]:
        """Return the balanced accuracy of the headline beside that of the test set."""
        evaluation = self.result.test_evaluation
        if evaluation is None or evaluation.performance is None:
            return []
        expected, observed = (
            Estimate(estimate.balanced_accuracy, estimate.low, estimate.high)
            for estimate in (self.result.held_out.estimate, evaluation.performance.estimate)
        )
        return [MetricComparison("balanced accuracy", expected, observed)]

    def build_methods(self) -> str:
        """Return a methods paragraph for a paper."""
        return summary.build_methods(self.result)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the sheets of the workbook by title."""
        result = self.result
        search, classes = result.search, result.data.classes
        tables = {
            "Ranking": build_candidate_table(select_leading_candidates(search.candidates), self._has_costs),
            "Classes": result.class_errors,
            PREDICTIVE_VALUE_TITLE: result.predictive_values,
            "Confusion, validation": build_confusion_table(result.confusion, classes),
            "Misclassified samples": result.misclassified,
            "Validation samples": build_prediction_table(result.held_out, result.objective.priors),
            "Variables": result.variables,
            "All candidates": build_candidate_table(search.candidates, self._has_costs),
        }
        if search.skipped:
            tables["Skipped candidates"] = build_skipped_table(search.skipped)
        if result.unlabelled is not None:
            tables["Unlabelled samples"] = result.unlabelled
        if result.test_evaluation is not None:
            tables["Test samples"] = result.test_evaluation.predictions
            performance = result.test_evaluation.performance
            if performance is not None:
                tables["Classes, test"] = build_class_error_table(performance)
                tables["Confusion, test"] = build_confusion_table(performance.confusion, classes)
        if result.resubstitution_confusion is not None:
            tables["Confusion, resubstitution"] = build_confusion_table(
                result.resubstitution_confusion, classes
            )
        if result.study is not None:
            tables["Study"] = result.study
        return tables | self._diagnostics_report.build_tables()

    def build_sections(self) -> Iterator[Section]:
        """Yield the sections of the report."""
        result = self.result
        if result.study is not None and result.study_records is not None:
            yield self._build_study_section(result.study, result.study_records)
            yield from build_stage_sections(result.study_records)
        yield self._build_ranking_section()
        yield self._build_error_section()
        if result.test_evaluation is not None:
            yield build_test_section(result.test_evaluation, self._priors_note)
        if result.unlabelled is not None:
            yield Section("Unlabelled samples", [self._priors_note, result.unlabelled])
        if result.permutation_test is not None:
            text = summary.describe_permutation_test(result.permutation_test)
            yield Section("Permutation test", [text, figures.plot_permutation_test(result.permutation_test)])
        if result.projections is not None:
            text = "Principal components after the unsupervised preprocessing steps of the best candidate."
            yield Section("Score plots", [text, *figures.plot_projections(result.projections)])
        yield self._build_misclassified_section()
        yield self._build_variable_section()
        if result.resubstitution_confusion is not None:
            yield _build_resubstitution_section(result.resubstitution_confusion, result.data.classes)
        if result.pipeline_regions is not None:
            yield Section("Decision regions", [plot_pipeline_regions(result.pipeline_regions)])
        yield from self._diagnostics_report.build_sections()
        if result.search.skipped:
            table = build_skipped_table(result.search.skipped)
            yield Section("Skipped candidates", [table], collapsed=True)

    def build_files(self) -> dict[str, str]:
        """Return the files of the method's diagnostics."""
        return self._diagnostics_report.build_files()

    @cached_property
    def _diagnostics_report(self) -> DiagnosticsReport[Any]:
        return make_diagnostics_report(self.result.diagnostics)

    @property
    def _priors_note(self) -> str:
        return describe_priors(self.result.objective.priors, self.result.data.classes)

    @property
    def _has_costs(self) -> bool:
        return self.result.objective.costs is not None

    def _build_study_section(self, table: pd.DataFrame, records: list[StudyRecord]) -> Section:
        evaluation = self.result.test_evaluation
        text = (
            "The accuracy of the best candidate of each method in each feature space. Components and factors "
            "were fitted on training samples only."
        )
        validation_title = "Test"
        if evaluation is None or evaluation.performance is None:
            validation_title = "Cross-validated"
            text += " The cross-validated accuracies are not corrected for the tuning."
        table = table.rename(columns=lambda name: name.replace("Control %", f"{validation_title} %"))
        return Section("Feature spaces", [text, table, figures.plot_study(records)])

    def _build_ranking_section(self) -> Section:
        result = self.result
        candidates = select_leading_candidates(result.search.candidates)
        loss = "the Brier score, the squared error of the probabilities (lower is better)"
        if self._has_costs:
            loss = "expected cost"
        choice = "Among those with an equivalent loss, the simplest is selected."
        if len(result.search.selected) > 1:
            choice = "The model averages several of the best candidates, with the weights in the table."
        items: list[Item] = []
        if len(result.search.candidates) > 1:
            items.append(
                f"Candidates are ranked by {loss}. {choice} These scores were used for the selection, so "
                "they are optimistically biased. Report the estimate at the top of the page."
            )
        if len({candidate.title for candidate in candidates}) > 1:
            items.append(figures.plot_ranking(candidates, result.chance_level))
        items += map(figures.plot_validation_curve, result.curves)
        return Section("Ranking", [*items, build_candidate_table(candidates, self._has_costs)])

    def _build_error_section(self) -> Section:
        held_out = self.result.held_out
        variance_factor = self.result.variance_factor
        text = (
            f"These results come from {summary.SCHEME_TITLES[self.result.scheme]}. Sensitivity is the "
            "proportion of a class that is assigned to it, and specificity the proportion of the other "
            f"samples that is not. The Brier score is {held_out.estimate.brier:.3f}."
        )
        items: list[Item] = [
            text,
            self.result.class_errors.rename(columns=_CLASS_ERROR_HEADINGS),
            PREDICTIVE_VALUE_CAPTION,
            self.result.predictive_values,
            figures.plot_confusion_matrix(held_out, "Confusion matrix"),
            *figures.plot_threshold_curves(held_out, self.result.data.prevalences, variance_factor),
            figures.plot_calibration(held_out, self.result.objective.priors, self.result.data.prevalences),
        ]
        return Section("Performance by class", items)

    def _build_misclassified_section(self) -> Section:
        table, n_samples = self.result.misclassified, len(self.result.held_out.samples)
        if table.empty:
            return Section(
                "Misclassified samples", [f"None of {n_samples:,} validation samples was misclassified."]
            )
        text = (
            f"{len(table):,} of {n_samples:,} validation samples were misclassified. "
            f"The most confident errors come first: check their labels and measurements. {self._priors_note}"
        )
        return Section("Misclassified samples", [text, table])

    def _build_variable_section(self) -> Section:
        result = self.result
        is_spectral = result.measured_spectra is not None
        items: list[Item] = [
            "Permutation importance is the increase of the cross-validated Brier score when a "
            f"{'band' if is_spectral else 'variable'} is permuted. Correlated variables substitute for "
            "each other, so a low value does not show that one is uninformative. η² is the proportion of a "
            "variable's variance that lies between the classes.",
            *figures.plot_importance(result.importance, result.data, is_spectral),
        ]
        if result.measured_spectra is not None:
            items.append(plot_spectra_sample("Spectra as measured", result.measured_spectra))
        if result.preprocessed_spectra is not None:
            items.append(
                plot_spectra_sample(
                    "Spectra after preprocessing", result.preprocessed_spectra, PREPROCESSED_SIGNAL_TITLE
                )
            )
        return Section("Variable importance", items)


def build_test_section(evaluation: TestEvaluation, priors_note: str) -> Section:
    """Return the errors and the verdicts of the test set."""
    items: list[Item] = []
    if evaluation.performance is not None:
        items += [
            "The test samples were not used for fitting or model selection.",
            build_class_error_table(evaluation.performance).rename(columns=_CLASS_ERROR_HEADINGS),
            figures.plot_confusion_matrix(evaluation.performance, "Confusion matrix, test set"),
        ]
        if len(evaluation.performance.confusion) == 2 and evaluation.performance.samples.class_counts.all():
            samples = evaluation.performance.samples
            items += figures.plot_threshold_curves(
                evaluation.performance, samples.prevalences, 1, ", test set"
            )
    return Section("Test samples", [*items, priors_note, evaluation.predictions])


def _build_resubstitution_section(confusion: np.ndarray, classes: np.ndarray) -> Section:
    text = (
        f"The model misclassifies {confusion.sum() - np.trace(confusion):,} of its {confusion.sum():,} "
        "training samples. Textbooks print this count, which is optimistically biased."
    )
    return Section("Resubstitution", [text, build_confusion_table(confusion, classes)], collapsed=True)
