"""The report of `authenticate`."""

from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from discerna.commands.authenticate import figures, summary
from discerna.commands.authenticate.result import AuthenticateResult, ClassEvaluation, ClassPlotData
from discerna.commands.authenticate.tables import AuthenticateTables, build_tables
from discerna.commands.common.contradiction import MetricComparison
from discerna.commands.report import CommandReport
from discerna.core.messages import Message, Option
from discerna.figures.base import PREPROCESSED_SIGNAL_TITLE, plot_spectra_sample
from discerna.reporting.sections import Item, Section

# With more classes, their sections start collapsed.
_MAX_EXPANDED_CLASSES = 3


class AuthenticateReport(CommandReport[AuthenticateResult]):
    """The performance of the class models, the figures of each, and the tables of samples."""

    plots_spectra = True

    def build_summary(self) -> list[str]:
        return summary.build_summary(self.result)

    def compare_test_metrics(self) -> list[MetricComparison]:
        return summary.compare_test_metrics(self.result)

    def build_methods(self) -> str:
        return summary.build_methods(self.result)

    def build_tables(self) -> dict[str, pd.DataFrame]:
        sheets = {
            "Figures of merit": self._tables.performance,
            "With chi-square limits": self._tables.textbook,
            "Models": self._tables.models,
            "Removed outliers": self._tables.outliers,
            "Acceptance by class": self._tables.acceptance,
            "Candidates": self._tables.candidates,
            "Averaged distances": self._tables.distances,
            "Training samples": self._tables.training,
            "Test samples": self._tables.test,
            "Unlabelled samples": self._tables.unlabeled,
        }
        return {title: table for title, table in sheets.items() if len(table)}

    def build_sections(self) -> Iterator[Section]:
        evaluations = self.result.evaluations
        yield Section("Figures of merit", list(self._build_performance_items()))
        if len(self._tables.outliers):
            caption = (
                "Each stage refitted the model, and removed the samples beyond its robust outlier limit."
            )
            yield Section("Removed outliers", [caption, self._tables.outliers])
        for evaluation, plot_data in zip(evaluations, self.result.plot_data):
            items = list(self._build_class_items(evaluation, plot_data))
            yield Section(
                f"Class {evaluation.name}", items, collapsed=len(evaluations) > _MAX_EXPANDED_CLASSES
            )
        if len(self._tables.textbook):
            caption = (
                "The same models with chi-square limits from training distances, as in classical DD-SIMCA."
            )
            yield Section("With chi-square limits", [caption, self._tables.textbook], collapsed=True)
        if len(self._tables.test):
            yield Section("Test samples", [self._tables.test])
        if len(self._tables.unlabeled):
            yield Section("Unlabelled samples", [self._tables.unlabeled])
        yield Section("Training samples", [self._tables.training], collapsed=True)
        if len(self._tables.distances):
            caption = "A ridge is a multiple of the mean variance of the class's principal components."
            yield Section("Averaged distances", [caption, self._tables.distances], collapsed=True)
        if len(self._tables.candidates):
            yield Section("Candidates", [self._tables.candidates], collapsed=True)

    @cached_property
    def _tables(self) -> AuthenticateTables:
        return build_tables(self.result)

    def _build_performance_items(self) -> Iterator[Item]:
        result = self.result
        yield (
            "Sensitivity is the proportion of target samples that is accepted, and specificity the "
            "proportion of non-target samples that is rejected. Efficiency is their geometric "
            "mean. The type II error (false-positive rate) is the probability of accepting one of the "
            "nearest non-target samples, estimated from a distribution fitted to their distances."
        )
        yield self._tables.performance
        if any(evaluation.n_selection_aliens for evaluation in result.evaluations):
            yield "Half of the non-target samples tuned the model. Specificity is that of the other half."
        if len(self._tables.acceptance):
            yield self._tables.acceptance
        yield self._tables.models
        if result.coomans_data:
            yield figures.plot_coomans(result)
        if len(result.plot_data) < len(result.evaluations):
            yield Message(
                t"The first {len(result.plot_data)} classes are drawn below. "
                t"To draw another, name it with {Option('target')}."
            )

    def _build_class_items(self, evaluation: ClassEvaluation, plot_data: ClassPlotData) -> Iterator[Item]:
        result, name = self.result, evaluation.name
        yield figures.plot_acceptance(evaluation, plot_data.new_samples, result.data.classes)
        yield figures.plot_extremes(evaluation)
        if len(evaluation.candidates) > 1:
            yield figures.plot_figures_of_merit(evaluation, result.alpha)
        if plot_data.rejections is not None:
            yield figures.plot_contributions(
                name, plot_data.rejections, result.data.axis_unit, result.is_spectral
            )
        if plot_data.raw_spectra is not None:
            yield plot_spectra_sample(f"Spectra as measured: {name}", plot_data.raw_spectra)
        if plot_data.preprocessed_spectra is not None:
            title = f"After {evaluation.preprocessing}: {name}"
            yield plot_spectra_sample(title, plot_data.preprocessed_spectra, PREPROCESSED_SIGNAL_TITLE)
