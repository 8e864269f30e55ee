"""The result of `compare` and `fit`."""

from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any, ClassVar, Literal, NotRequired, TypedDict, cast

import numpy as np
import pandas as pd

from discerna.commands.common.diagnostics.base import Diagnostics
from discerna.commands.common.diagnostics.cross_section import DecisionMap
from discerna.commands.common.prevalence import build_predictive_value_table
from discerna.commands.common.specimen_metrics import score_classified_specimens
from discerna.commands.compare import tables
from discerna.commands.compare.curves import ValidationCurve
from discerna.commands.compare.evaluation import TestEvaluation
from discerna.commands.compare.importance import FeatureImportance
from discerna.commands.compare.performance import Performance
from discerna.commands.compare.projections import Projections
from discerna.commands.compare.search_summary import CandidateSummary, SearchSummary
from discerna.commands.compare.study import StudyRecord
from discerna.commands.result import Result
from discerna.core.storable import storable
from discerna.figures.base import SpectraSample
from discerna.model_selection.metrics import CROSS_VALIDATION_VARIANCE_FACTOR
from discerna.model_selection.permutation import PermutationTestResult
from discerna.model_selection.selection import DecisionObjective
from discerna.models.classifier import ClassifierModel
from discerna.models.training_record import Metric
lazy from discerna.commands.compare.best_estimator import SelectedClassifier

type EstimationScheme = Literal["nested", "holdout", "chunked"]

_SCORE_DECIMALS = 6


class PipelineEntry(TypedDict):
    """A method with its parameters and preprocessing."""

    method: str
    parameters: dict[str, Any]
    preprocessing: str


class BestEntry(PipelineEntry):
    """The best pipeline, those that the saved model averages it with, and the weights of them all."""

    averaged_with: list[PipelineEntry]
    weights: NotRequired[list[float]]
    averaging_gain: NotRequired[float]


class CandidateEntry(PipelineEntry):
    """A candidate with its cross-validated scores, which are not corrected for the search."""

    balanced_accuracy: float
    brier: float
    expected_cost: NotRequired[float]


class SkippedEntry(TypedDict):
    """A candidate that did not run."""

    method: str
    preprocessing: str
    reason: str


class EstimateEntry(TypedDict):
    """The expected performance. `low` and `high` bound the 95% interval of the balanced accuracy."""

    balanced_accuracy: float
    low: float
    high: float
    brier: float
    expected_cost: float
    better_than_chance: bool


class ValidationEntry(TypedDict):
    """The cross-validation on which the candidates were ranked."""

    folds: int
    repeats: int


class TestEntry(TypedDict):
    """Counts of test samples and, if any could be scored, their metrics."""

    samples: int
    foreign: int
    incomplete: int
    balanced_accuracy: NotRequired[float]
    low: NotRequired[float]
    high: NotRequired[float]
    brier: NotRequired[float]
    expected_cost: NotRequired[float]
    confusion: NotRequired[np.ndarray]


class PermutationEntry(TypedDict):
    """The number of permutations, the balanced accuracy on the true labels, and its p-value."""

    count: int
    observed: float
    p_value: float


def _define_diagnostics_property(key: str) -> property:
    def get_entry(result: CompareResult) -> object:
        return None if result.diagnostics is None else result.diagnostics.json_entries.get(key)

    return property(get_entry, doc=f"The `{key}` entry of the diagnostics, or None if they have none.")


@storable("compare.result")
@dataclass(kw_only=True, eq=False, repr=False)
class CompareResult(Result):
    """The result of `compare` and `fit`. Each key of results.json is also an attribute.

    Attributes
    ----------
    model : ClassifierModel
        The selected pipelines, fitted on the training set.
    objective : DecisionObjective
        The priors and the costs.
    search : SearchSummary
        The candidates and their scores.
    scheme : {"nested", "holdout", "chunked"}
        How `held_out` was obtained: by nested cross-validation, on a holdout set that the search did not
        see, or by cross-validation over a file read in chunks.
    held_out : Performance
        The predictions and metrics that the headline estimate comes from.
    curves : list of ValidationCurve
        Error against complexity, for the best methods.
    importance : FeatureImportance
        The importance of each feature.
    projections : Projections or None
        Coordinates for the score plots.
    preprocessed_spectra : SpectraSample or None
        The spectra of `measured_spectra` after the preprocessing of the best pipeline.
    sample_fitted_steps : list of str
        For a file read in chunks, the preprocessing steps that were fitted on its sample only.
    test_evaluation : TestEvaluation or None
        The predictions for the test set.
    unlabelled : DataFrame or None
        The predictions for the samples without a label.
    study_records : list of StudyRecord or None
        The best candidate of each method in each feature space, if the option `spaces` is set.
    permutation_test : PermutationTestResult or None
        The null distribution and the p-value, if the option `permutations` is set.
    resubstitution_confusion : ndarray of shape (n_classes, n_classes) or None
        The confusion matrix of the model on its training set, if one method was searched on all of it.
    pipeline_regions : DecisionMap or None
        The decision regions in one or two original variables, if only one method was searched.
    diagnostics : Diagnostics or None
        The method-specific diagnostics, if only one method was searched and it defines any.
    """

    json_keys: ClassVar[tuple[str, ...]] = (
        "best",
        "estimate",
        "incomplete_fraction",
        "validation",
        "confusion",
        "resubstitution_confusion",
        "candidates",
        "skipped",
        "unlabelled",
        "test",
        "study",
        "permutations",
        "classification_functions",
        "surfaces",
        "anfis",
        "kohonen",
        "neighbours",
        "perceptron",
        "plsda",
        "oplsda",
        "class_errors",
        "predictive_values",
        "misclassified",
        "variables",
    )

    model: ClassifierModel
    objective: DecisionObjective
    search: SearchSummary
    scheme: EstimationScheme
    held_out: Performance
    curves: list[ValidationCurve]
    importance: FeatureImportance
    projections: Projections | None
    preprocessed_spectra: SpectraSample | None
    sample_fitted_steps: list[str]
    test_evaluation: TestEvaluation | None
    unlabelled: pd.DataFrame | None
    study_records: list[StudyRecord] | None
    permutation_test: PermutationTestResult | None
    resubstitution_confusion: np.ndarray | None
    pipeline_regions: DecisionMap | None
    diagnostics: Diagnostics | None

    @property
    def best(self) -> BestEntry:
        """The members of the saved model."""
        best, *others = map(_describe_pipeline, self.search.selected)
        entry: BestEntry = {**best, "averaged_with": others}
        if others:
            entry["weights"] = [
                round(candidate.weight, _SCORE_DECIMALS) for candidate in self.search.selected
            ]
        if self.search.averaging_gain is not None:
            entry["averaging_gain"] = round(self.search.averaging_gain, _SCORE_DECIMALS)
        return entry

    @cached_property
    def best_estimator_(self) -> SelectedClassifier:
        """The model as a fitted scikit-learn classifier, with its encoding and preprocessing."""
        return SelectedClassifier.from_model(self.model)

    def list_metrics(self) -> list[Metric]:
        """Return the balanced accuracy of the held-out samples and of their specimens."""
        estimate, posteriors = self.held_out.estimate, self.held_out.compute_posteriors(self.objective.priors)
        return [
            Metric("balanced accuracy", estimate.balanced_accuracy, estimate.low, estimate.high),
            *score_classified_specimens(
                self.held_out.samples, posteriors, self.objective.costs, self.variance_factor
            ),
        ]

    @property
    def variance_factor(self) -> int:
        """The factor by which the specimen counts are divided in the confidence intervals."""
        return CROSS_VALIDATION_VARIANCE_FACTOR if self.scheme == "nested" else 1

    @property
    def chance_level(self) -> float:
        """The balanced accuracy of guessing."""
        return 1 / len(self.data.classes)

    @property
    def is_better_than_chance(self) -> bool:
        """Whether the whole confidence interval lies above `chance_level`."""
        return bool(self.held_out.estimate.low > self.chance_level)

    @property
    def estimate(self) -> EstimateEntry:
        """The performance to expect on new samples."""
        metrics = asdict(self.held_out.estimate)
        return cast(EstimateEntry, metrics | {"better_than_chance": self.is_better_than_chance})

    @property
    def incomplete_fraction(self) -> float:
        """The fraction of the held-out samples that get no verdict because of their missing values."""
        mask = self.held_out.incomplete_mask
        return 0.0 if mask is None else float(mask.mean())

    @property
    def validation(self) -> ValidationEntry:
        """The numbers of folds and of repeats."""
        return {"folds": self.search.n_folds, "repeats": self.search.n_repeats}

    @property
    def confusion(self) -> np.ndarray:
        """The confusion matrix of the held-out samples, with a row for each true class."""
        return self.held_out.confusion

    @cached_property
    def candidates(self) -> list[CandidateEntry]:
        """Every candidate that ran, the best first."""
        entries = []
        for candidate in self.search.candidates:
            entry: CandidateEntry = {
                **_describe_pipeline(candidate),
                "balanced_accuracy": round(candidate.balanced_accuracy, _SCORE_DECIMALS),
                "brier": round(candidate.brier, _SCORE_DECIMALS),
            }
            if self.objective.costs is not None:
                entry["expected_cost"] = round(candidate.expected_cost, _SCORE_DECIMALS)
            entries.append(entry)
        return entries

    @property
    def skipped(self) -> list[SkippedEntry]:
        """The candidates that did not run, with the reasons."""
        return [
            {"method": candidate.method, "preprocessing": candidate.preprocessing, "reason": candidate.reason}
            for candidate in self.search.skipped
        ]

    @property
    def test(self) -> TestEntry | None:
        """The counts and the metrics of the test set."""
        return None if self.test_evaluation is None else cast(TestEntry, self.test_evaluation.to_dict())

    @cached_property
    def study(self) -> pd.DataFrame | None:
        """The accuracy and the timings of each method in each feature space."""
        if self.study_records is None:
            return None
        return tables.build_study_table(self.study_records, self.data.classes)

    @property
    def permutations(self) -> PermutationEntry | None:
        """The outcome of the permutation test."""
        test = self.permutation_test
        if test is None:
            return None
        return {"count": len(test.permuted_scores), "observed": test.observed_score, "p_value": test.p_value}

    @cached_property
    def class_errors(self) -> pd.DataFrame:
        """The error rates of each class on the held-out samples."""
        return tables.build_class_error_table(self.held_out)

    @cached_property
    def predictive_values(self) -> pd.DataFrame:
        """The prior and the prevalence of each class, and its predictive values at that prevalence."""
        return build_predictive_value_table(self.confusion, self.data, self.objective.priors)

    @cached_property
    def misclassified(self) -> pd.DataFrame:
        """The misclassified held-out samples, the most confident errors first."""
        return tables.build_misclassified_table(self.held_out, self.objective.priors)

    @cached_property
    def variables(self) -> pd.DataFrame:
        """The effect size and the permutation importance of each feature."""
        return tables.build_importance_table(self.importance, self.data.features)

    classification_functions = _define_diagnostics_property("classification_functions")
    surfaces = _define_diagnostics_property("surfaces")
    anfis = _define_diagnostics_property("anfis")
    kohonen = _define_diagnostics_property("kohonen")
    neighbours = _define_diagnostics_property("neighbours")
    perceptron = _define_diagnostics_property("perceptron")
    plsda = _define_diagnostics_property("plsda")
    oplsda = _define_diagnostics_property("oplsda")


def _describe_pipeline(candidate: CandidateSummary) -> PipelineEntry:
    return {
        "method": candidate.method,
        "parameters": candidate.parameters,
        "preprocessing": candidate.preprocessing,
    }
