"""The result of `biomarkers`."""

from dataclasses import asdict, dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from discerna.commands.common.diagnostics.oplsda import OPLSDADiagnostics
from discerna.commands.compare.evaluation import TestEvaluation
from discerna.commands.result import Result
from discerna.core.dataset import DatasetInfo
from discerna.core.storable import storable
from discerna.models.classifier import ClassifierModel
from discerna.models.training_record import Metric

MIN_STABLE_FREQUENCY = 0.7
"""A variable that leads in this fraction of the half-samples is called stable."""


@storable("biomarkers.design")
@dataclass(frozen=True, kw_only=True)
class DesignSummary:
    """How the classes were compared.

    Attributes
    ----------
    test, reference, preprocessing : str
        The names of the test, of the reference class and of the preprocessing steps.
    fdr : float
        The largest significant q-value.
    observations : int
        The number of independent values of a variable, after replicates were averaged.
    paired : bool
        Whether the classes were compared within subjects.
    batches : int
        The number of batches that were adjusted for, or 0.
    single_class_batches : list of str
        The batches that hold one class, and so gave no evidence.
    confounded : bool
        Whether the classes cannot be told from the batches or subjects. Nothing is then tested.
    top_count : int
        A selection frequency is that of ranking among this many variables.
    """

    test: str
    reference: str
    preprocessing: str
    fdr: float
    observations: int
    paired: bool
    batches: int
    single_class_batches: list[str]
    confounded: bool
    top_count: int


@storable("biomarkers.panel")
@dataclass(frozen=True, kw_only=True, eq=False)
class PanelValidation:
    """The panel, and the performance of the procedure that selected it.

    Attributes
    ----------
    variables : list of str
        The variables in order of entry.
    accuracy : Metric
        The nested cross-validated balanced accuracy.
    chance_level : float
        The balanced accuracy of guessing.
    sizes, accuracies : ndarray of shape (n_sizes,)
        The sizes that were tried, and their cross-validated balanced accuracies.
    full_accuracy, threshold : float
        That of all variables, and the best accuracy minus its standard error.
    n_repeats : int
        The number of repeats of the cross-validation.
    roc_curves : list of ndarray of shape (2, n_points)
        The false and true positive rates of each class against the rest.
    """

    variables: list[str]
    accuracy: Metric
    chance_level: float
    sizes: np.ndarray
    accuracies: np.ndarray
    full_accuracy: float
    threshold: float
    n_repeats: int
    roc_curves: list[np.ndarray]

    @property
    def is_better_than_chance(self) -> bool:
        """Whether the whole confidence interval lies above `chance_level`."""
        return bool(self.accuracy.low > self.chance_level)

    @property
    def is_within_error(self) -> bool:
        """Whether the panel reaches `threshold`."""
        return bool(self.accuracies[self.sizes == len(self.variables)][0] >= self.threshold)


@storable("biomarkers.leaders")
@dataclass(frozen=True, eq=False)
class LeaderValues:
    """The batch-adjusted `values` (n_observations, n_leaders) of the first variables of the table."""

    values: np.ndarray
    samples: DatasetInfo
    quantity: str


@storable("biomarkers.spectra")
@dataclass(frozen=True, eq=False)
class BandSpectra:
    """The preprocessed mean spectra (n_classes, n_points) on `axis`."""

    axis: np.ndarray
    class_means: np.ndarray


@storable("biomarkers.result")
@dataclass(kw_only=True, eq=False, repr=False)
class BiomarkersResult(Result):
    """The result of `biomarkers`. Each key of results.json is also an attribute.

    Attributes
    ----------
    biomarkers : DataFrame
        A row for each variable or spectral band, by increasing p-value.
    model : ClassifierModel or None
        The classifier of the panel.
    design_summary : DesignSummary
        The design and the test.
    panel_validation : PanelValidation or None
        The panel. None if the classes are confounded, or have too few specimens.
    latent : OPLSDADiagnostics or None
        The OPLS-DA model of all variables, in their original order.
    leaders : LeaderValues
        The values that the heat map and the box plots show.
    spectra : BandSpectra or None
        The mean spectra, if the variables are bands.
    test_evaluation : TestEvaluation or None
        The panel's predictions for the test set.
    unlabelled : DataFrame or None
        Its predictions for the samples without a label.
    """

    json_keys: ClassVar[tuple[str, ...]] = ("design", "biomarkers", "panel", "oplsda", "test", "unlabelled")
    nullable_json_keys: ClassVar[tuple[str, ...]] = ("panel", "oplsda")
    omission_reason: ClassVar[str] = "for belonging to a batch or a paired subject with one class"

    model: ClassifierModel | None = None
    biomarkers: pd.DataFrame
    design_summary: DesignSummary
    panel_validation: PanelValidation | None = None
    latent: OPLSDADiagnostics | None = None
    leaders: LeaderValues
    spectra: BandSpectra | None = None
    test_evaluation: TestEvaluation | None = None
    unlabelled: pd.DataFrame | None = None

    @property
    def variable_noun(self) -> str:
        """What a row of `biomarkers` is."""
        return "variable" if self.spectra is None else "band"

    @property
    def design(self) -> dict[str, Any]:
        """The fields of `design_summary`."""
        return asdict(self.design_summary)

    @property
    def panel(self) -> dict[str, Any] | None:
        """The panel's variables, the columns that its model needs, and its expected performance."""
        panel = self.panel_validation
        if panel is None or self.model is None:
            return None
        return {
            "variables": panel.variables,
            "required_variable_count": len(self.model.schema.features),
            "balanced_accuracy": panel.accuracy.value,
            "low": panel.accuracy.low,
            "high": panel.accuracy.high,
            "better_than_chance": panel.is_better_than_chance,
            "all_variables_accuracy": panel.full_accuracy,
            "sizes": panel.sizes,
            "accuracies": panel.accuracies,
        }

    @property
    def oplsda(self) -> dict[str, Any] | None:
        """The numbers of components, R2X, R2Y, Q2 and its p-value."""
        if self.latent is None:
            return None
        entry: Any = self.latent.json_entries["oplsda"]
        return {key: value for key, value in entry.items() if key not in ("vip", "correlations")}

    @property
    def test(self) -> dict[str, Any] | None:
        """The counts and the metrics of the test set."""
        return None if self.test_evaluation is None else self.test_evaluation.to_dict()

    def list_metrics(self) -> list[Metric]:
        """Return the nested cross-validated balanced accuracy of the panel."""
        return [] if self.panel_validation is None else [self.panel_validation.accuracy]
