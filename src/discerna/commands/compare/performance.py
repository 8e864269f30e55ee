"""The performance of the selected model on samples that it was not trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from discerna.commands.common.labeled import get_sample_info
from discerna.core.dataset import Dataset, DatasetInfo
from discerna.core.storable import storable
from discerna.model_selection.metrics import (
    CROSS_VALIDATION_VARIANCE_FACTOR,
    ROCCurve,
    compute_brier_score,
    compute_confusion_matrix,
    compute_roc_area_interval,
    compute_roc_curve,
)
from discerna.model_selection.sampling import count_specimens
from discerna.model_selection.selection import DecisionObjective, PerformanceEstimate, estimate_performance
from discerna.numerics.probability import reweight_probabilities


@storable("compare.performance")
@dataclass(frozen=True, kw_only=True, eq=False)
class Performance:
    """Predictions for labeled samples, with their metrics.

    Attributes
    ----------
    samples : DatasetInfo
        The samples, encoded with the classes of the model.
    probabilities : ndarray of shape (n_samples, n_classes)
        Class probabilities under equal priors.
    predictions : ndarray of shape (n_samples,)
        Index of the predicted class, under the actual priors and costs.
    confusion : ndarray of shape (n_classes, n_classes)
        Counts, with a row for each true class. For a file read in chunks, this and `estimate` cover the
        whole file, of which `samples` is a subsample, unless imputation would bias them.
    estimate : PerformanceEstimate
        The metrics, with the confidence interval of the balanced accuracy.
    incomplete_mask : ndarray of shape (n_samples,) or None
        The samples whose predicted class depends on their missing values, so that they get no verdict.
    """

    samples: DatasetInfo
    probabilities: np.ndarray
    predictions: np.ndarray
    confusion: np.ndarray
    estimate: PerformanceEstimate
    incomplete_mask: np.ndarray | None = None

    def compute_posteriors(self, priors: np.ndarray) -> np.ndarray:
        """Return the class probabilities under `priors`, of shape (n_samples, n_classes)."""
        return reweight_probabilities(self.probabilities, priors)

    @cached_property
    def roc_curves(self) -> list[ROCCurve]:
        """The ROC curve of each class."""
        return [
            compute_roc_curve(scores, self.samples.codes == class_index)
            for class_index, scores in enumerate(self.probabilities.T)
        ]

    def estimate_auc(self, variance_factor: float) -> tuple[float, float, float]:
        """Return the AUC of two classes and its 95% interval, at the specimen counts / `variance_factor`."""
        curve, sizes = self.roc_curves[1], count_specimens(self.samples) / variance_factor
        return curve.area, *compute_roc_area_interval(curve, sizes[1], sizes[0])


def evaluate_probabilities(
    samples: Dataset,
    probabilities: np.ndarray,
    objective: DecisionObjective,
    is_cross_validated: bool = False,
    incomplete_mask: np.ndarray | None = None,
) -> Performance:
    """Classify `samples` from their `probabilities` under equal priors, and compute the metrics."""
    predictions = objective.decide(probabilities.T)
    confusion = compute_confusion_matrix(samples.codes, predictions, len(samples.classes))
    variance_factor = CROSS_VALIDATION_VARIANCE_FACTOR if is_cross_validated else 1
    effective_sizes = count_specimens(samples) / variance_factor
    brier = compute_brier_score(probabilities, samples.codes)
    return Performance(
        samples=get_sample_info(samples),
        probabilities=probabilities,
        predictions=predictions,
        confusion=confusion,
        estimate=estimate_performance(confusion, brier, objective, effective_sizes),
        incomplete_mask=incomplete_mask,
    )
