"""The result of `discriminant`."""

from dataclasses import dataclass
from typing import ClassVar, NotRequired, TypedDict

import numpy as np
import pandas as pd

from discerna.commands.common.equations import ClassificationFunctions, ClassifierEquations
from discerna.commands.common.prevalence import build_predictive_value_table
from discerna.commands.common.specimen_metrics import score_classified_specimens
from discerna.commands.discriminant.class_statistics import ClassMoments
from discerna.commands.discriminant.functions import CanonicalFunctions
from discerna.commands.discriminant.matrices import CorrelationsEntry, CovariancesEntry, VariableMatrices
from discerna.commands.discriminant.options import DiscriminantMethod
from discerna.commands.discriminant.plot_data import DecisionPlotData, SampleScores, ScatterMatrixData
from discerna.commands.discriminant.predictions import (
    AccuracyEstimate,
    ClassificationMetrics,
    NewPredictions,
    TrainingPredictions,
)
from discerna.commands.discriminant.scatter import Singularity
from discerna.commands.discriminant.screening import CorrelatedPairs, RedundancyTest, UnivariateTests
from discerna.commands.discriminant.selection import StepwiseSelection
from discerna.commands.discriminant.significance import SignificanceTests
from discerna.commands.result import Result
from discerna.core.storable import storable
from discerna.models.classifier import ClassifierModel
from discerna.models.training_record import Metric


class CanonicalEntry(TypedDict):
    """The entry `canonical` of results.json. `wilks` and `chi2` are None if there are no tests."""

    eigenvalues: np.ndarray
    correlations: np.ndarray
    variables: tuple[str, ...]
    coefficients: np.ndarray
    constants: np.ndarray
    standardised: np.ndarray
    structure: np.ndarray
    centroids: np.ndarray
    wilks: np.ndarray | None
    chi2: np.ndarray | None
    df: NotRequired[np.ndarray]
    p_value: NotRequired[np.ndarray]
    rao_f: NotRequired[dict[str, float]]
    rao_v: NotRequired[dict[str, float]]


class AnovaEntry(TypedDict):
    """The entry `anova` of results.json, with one value for each variable."""

    f: np.ndarray
    p_value: np.ndarray
    advice: np.ndarray


class RedundancyEntry(TypedDict):
    """The entry `redundancy` of results.json. `removed` and `kept` hold names. See `RedundancyTest`."""

    variables: np.ndarray
    rao_v_without: np.ndarray
    drop_percent: np.ndarray
    f: np.ndarray
    p_value: np.ndarray
    rao_v_p_value: np.ndarray
    removed: np.ndarray
    removed_p_value: np.ndarray
    kept: np.ndarray


class SelectionEntry(TypedDict):
    """The entry `selection` of results.json.

    `balanced_accuracy` has a value for each subset size in `counts`. `suggested` and `by_f_test` name the
    variables that the one-standard-error rule and the F test select.
    """

    counts: list[int]
    balanced_accuracy: list[float]
    suggested: list[str]
    by_f_test: list[str] | None


class NewSamplesEntry(TypedDict):
    """The entry `new` of results.json: the number of new samples with each status."""

    statuses: dict[str, int]


@storable("discriminant.inference")
@dataclass(frozen=True, kw_only=True, eq=False)
class Inference:
    """The statistical tests and the screening of the variables.

    Attributes
    ----------
    n_specimens : int or None
        The number of specimen means that were tested, or None if the samples themselves were.
    singularity : Singularity or None
        Why the pooled scatter matrix permits neither `significance` nor `redundancy`, or None.
    significance : SignificanceTests or None
        None if there is a `singularity`, and for condensation.
    redundancy : RedundancyTest or None
        None if there is a `singularity`, and for too many variables.
    """

    n_specimens: int | None
    univariate: UnivariateTests
    correlated: CorrelatedPairs
    matrices: VariableMatrices
    singularity: Singularity | None
    significance: SignificanceTests | None
    redundancy: RedundancyTest | None


@storable("discriminant.sampling")
@dataclass(frozen=True, kw_only=True)
class Sampling:
    """For a chunked source, whether the tests, the class means and the accuracy come from its sample."""

    includes_tests: bool
    includes_means: bool
    includes_accuracy: bool = False


@storable("discriminant.result")
@dataclass(kw_only=True, eq=False, repr=False)
class DiscriminantResult(Result):
    """The result of `discerna.discriminant`.

    The attributes in `json_keys` are the entries of results.json, and are None where they do not apply.

    Attributes
    ----------
    method : str
        The option of the same name.
    has_selection, has_missing_values : bool
        Whether the classifier uses selected variables, and whether values were imputed.
    sampling : Sampling or None
        Set if `data` is the sample of a file that was read in chunks.
    estimate : dict
        The cross-validated balanced accuracy, with its interval.
    held_out_predictions, resubstitution_predictions : TrainingPredictions
        The latter is None for condensation and for a chunked source.
    incomplete_mask : ndarray of shape (n_samples,) or None
        The training samples whose cross-validated class depends on their missing values.
    typicality : ndarray of shape (n_samples,)
        The typicality of each training sample for its class.
    new_predictions : NewPredictions or None
        The predictions for the test and unlabeled samples.
    functions, equations
        The canonical functions, and the classifier in closed form.
    class_moments, test_moments : ClassMoments
        The statistics of the training samples and, if any are labeled, of the test samples.
    inference, stepwise
        The statistical tests and the stepwise selection.
    scores, new_scores : SampleScores
        The canonical and class scores of the training samples and, if there are any, of the new samples.
    condensed_scores : ndarray of shape (n_samples, n_functions) or None
        The canonical scores of the condensed training samples.
    plotted_functions : list of int
        The indices of the one or two canonical functions to draw.
    decision_plot, scatter_matrix
        The data of these figures.
    """

    json_keys: ClassVar[tuple[str, ...]] = (
        "held_out",
        "resubstitution",
        "estimate",
        "predictive_values",
        "new",
        "test",
        "canonical",
        "classification_functions",
        "surfaces",
        "anova",
        "correlated",
        "correlations",
        "covariances",
        "redundancy",
        "box_m",
        "selection",
    )

    model: ClassifierModel
    method: DiscriminantMethod
    has_selection: bool
    has_missing_values: bool
    incomplete_mask: np.ndarray | None
    sampling: Sampling | None
    estimate: AccuracyEstimate
    held_out_predictions: TrainingPredictions
    resubstitution_predictions: TrainingPredictions | None
    typicality: np.ndarray
    new_predictions: NewPredictions | None
    functions: CanonicalFunctions
    equations: ClassifierEquations
    class_moments: ClassMoments
    test_moments: ClassMoments | None
    inference: Inference
    stepwise: StepwiseSelection
    scores: SampleScores
    new_scores: SampleScores | None
    condensed_scores: np.ndarray | None
    plotted_functions: list[int]
    decision_plot: DecisionPlotData | None
    scatter_matrix: ScatterMatrixData

    def list_metrics(self) -> list[Metric]:
        """Return the cross-validated balanced accuracy of the samples and of their specimens."""
        estimate, probabilities = self.estimate, self.held_out_predictions.probabilities
        return [
            Metric("balanced accuracy", estimate["balanced_accuracy"], estimate["low"], estimate["high"]),
            *score_classified_specimens(self.data, probabilities, self.model.costs),
        ]

    @property
    def predictive_values(self) -> pd.DataFrame:
        """The prior and the prevalence of each class, and its predictive values at that prevalence."""
        return build_predictive_value_table(self.held_out["confusion"], self.data, self.priors)

    @property
    def priors(self) -> np.ndarray:
        """The prior probability of each class."""
        return self.model.pipelines[0].method.priors_

    @property
    def held_out(self) -> ClassificationMetrics:
        """The metrics of the cross-validated predictions."""
        return self.held_out_predictions.metrics

    @property
    def resubstitution(self) -> ClassificationMetrics | None:
        """The metrics of the classifier on its own training samples."""
        return None if self.resubstitution_predictions is None else self.resubstitution_predictions.metrics

    @property
    def new(self) -> NewSamplesEntry | None:
        """The number of test and unlabeled samples with each status."""
        if self.new_predictions is None:
            return None
        return {"statuses": self.new_predictions.verdicts["status"].value_counts().to_dict()}

    @property
    def test(self) -> ClassificationMetrics | None:
        """The metrics on the labeled test samples."""
        return None if self.new_predictions is None else self.new_predictions.metrics

    @property
    def canonical(self) -> CanonicalEntry:
        """The canonical functions and their tests."""
        functions, tests = self.functions, self.inference.significance
        entry: CanonicalEntry = {
            "eigenvalues": functions.eigenvalues,
            "correlations": functions.correlations,
            "variables": functions.features,
            "coefficients": functions.coefficients,
            "constants": functions.constants,
            "standardised": functions.standardized_coefficients,
            "structure": functions.structure,
            "centroids": functions.centroids,
            "wilks": None,
            "chi2": None,
        }
        if tests is not None:
            entry |= {
                "wilks": tests.wilks_lambda,
                "chi2": tests.chi2,
                "df": tests.dof,
                "p_value": tests.p_values,
                "rao_f": tests.rao_f,
                "rao_v": tests.rao_v,
            }
        return entry

    @property
    def classification_functions(self) -> ClassificationFunctions | None:
        """The class scores of a linear classifier."""
        return self.equations.classification_functions

    @property
    def surfaces(self) -> dict[str, str] | None:
        """The equation of the separating surface of each pair of classes."""
        return self.equations.surfaces

    @property
    def anova(self) -> AnovaEntry:
        """The one-way ANOVA of each variable."""
        tests = self.inference.univariate
        return {"f": tests.f_statistics, "p_value": tests.p_values, "advice": tests.advice}

    @property
    def correlated(self) -> CorrelatedPairs:
        """The highly correlated pairs of variables."""
        return self.inference.correlated

    @property
    def correlations(self) -> CorrelationsEntry:
        """The correlation matrix of the variables, over all samples."""
        return self.inference.matrices.correlations

    @property
    def covariances(self) -> CovariancesEntry:
        """The pooled covariance matrix and that of each class, without shrinkage."""
        return self.inference.matrices.covariances

    @property
    def redundancy(self) -> RedundancyEntry | None:
        """The redundancy test."""
        test = self.inference.redundancy
        if test is None:
            return None
        return {
            "variables": test.features,
            "rao_v_without": test.rao_v_without,
            "drop_percent": test.drop_percent,
            "f": test.f_statistics,
            "p_value": test.p_values,
            "rao_v_p_value": test.rao_v_p_values,
            "removed": np.array([step["weakest_feature"] for step in test.rounds[:-1]], dtype=object),
            "removed_p_value": np.array([step["p_value"] for step in test.rounds[:-1]]),
            "kept": test.kept_features,
        }

    @property
    def box_m(self) -> dict[str, float] | None:
        """Box's test of equal covariances."""
        return None if self.inference.significance is None else self.inference.significance.box_m

    @property
    def selection(self) -> SelectionEntry:
        """The cross-validated accuracy against the number of variables, and the suggested variables."""
        stepwise = self.stepwise
        return {
            "counts": [len(subset.features) for subset in stepwise.subsets],
            "balanced_accuracy": [subset.balanced_accuracy for subset in stepwise.subsets],
            "suggested": [] if stepwise.suggested is None else stepwise.suggested.features,
            "by_f_test": stepwise.significant_features,
        }
