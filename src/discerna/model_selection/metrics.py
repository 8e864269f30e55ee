"""Classification metrics. In a confusion matrix, rows are true classes and columns are predicted classes."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import betaincinv, ndtri

CROSS_VALIDATION_VARIANCE_FACTOR = 2
"""In cross-validation each sample also trains the models that predict the others. That up to doubles the
variance of the estimate (Bengio and Grandvalet, 2004)."""

_EPSILON = np.finfo(float).eps
_BISECTION_STEPS = 30


def compute_confusion_matrix(y_true: np.ndarray, y_pred: np.ndarray, n_classes: int) -> np.ndarray:
    """Count each pair of true and predicted class index, in an array of shape (n_classes, n_classes)."""
    flat_indices = y_true.astype(int) * n_classes + y_pred
    return np.bincount(flat_indices.ravel(), minlength=n_classes**2).reshape(n_classes, n_classes)


def compute_sensitivities(confusion: np.ndarray) -> np.ndarray:
    """Compute TP / (TP + FN) for each class, or NaN for a class without samples."""
    n_positives = confusion.sum(axis=1)
    return np.diagonal(confusion) / np.where(n_positives > 0, n_positives, np.nan)


def compute_specificities(confusion: np.ndarray) -> np.ndarray:
    """Compute TN / (TN + FP) for each class, or NaN if no other class has samples."""
    n_negatives = confusion.sum() - confusion.sum(axis=1)
    n_false_positives = confusion.sum(axis=0) - np.diagonal(confusion)
    return 1 - n_false_positives / np.where(n_negatives > 0, n_negatives, np.nan)


def compute_balanced_accuracy(confusion: np.ndarray) -> float:
    """Compute the mean sensitivity of the classes that have samples."""
    return float(np.nanmean(compute_sensitivities(confusion)))


def compute_balanced_weights(y_encoded: np.ndarray) -> np.ndarray:
    """Compute sample weights that sum to 1 and give each class the same total."""
    class_counts = np.bincount(y_encoded)
    return 1 / (class_counts[y_encoded] * np.count_nonzero(class_counts))


def compute_brier_score(probabilities: np.ndarray, y_true: np.ndarray) -> float:
    """Compute the class-balanced mean of sum_k (p_k - [k = y])^2.

    `probabilities` has shape (n_samples, n_classes). The score is 0 for perfect predictions, and
    1 - 1 / n_classes for uniform probabilities.
    """
    return float(compute_balanced_weights(y_true) @ _compute_squared_errors(probabilities, y_true))


def compute_accuracy_interval(accuracy: float, class_sizes: np.ndarray) -> tuple[float, float]:
    """Compute a 95% confidence interval for a balanced accuracy.

    It is the Clopper-Pearson interval at the effective sample size K^2 / sum_k (1 / n_k), at which
    equal classes would give the same variance. `class_sizes` holds the independent samples n_k.
    """
    class_sizes = class_sizes[class_sizes > 0]
    n_effective = len(class_sizes) ** 2 / (1 / class_sizes).sum()
    n_correct = accuracy * n_effective
    lower = betaincinv(n_correct, n_effective - n_correct + 1, 0.025) if n_correct > 0 else 0.0
    upper = betaincinv(n_correct + 1, n_effective - n_correct, 0.975) if n_correct < n_effective else 1.0
    return float(lower), float(upper)


class ROCCurve(NamedTuple):
    """The ROC curve of one class against the rest."""

    false_positive_rates: np.ndarray
    true_positive_rates: np.ndarray
    area: float


def compute_roc_curve(scores: np.ndarray, positive_mask: np.ndarray) -> ROCCurve:
    """Compute the false and true positive rates at decreasing thresholds, and the area under the curve."""
    order = np.argsort(-scores, kind="stable")
    is_threshold = np.r_[np.diff(scores[order]) != 0, True]  # tied scores share one threshold

    def compute_rates(mask: np.ndarray) -> np.ndarray:
        return np.r_[0, np.cumsum(mask[order])[is_threshold]] / max(mask.sum(), 1)

    false_positive_rates, true_positive_rates = compute_rates(~positive_mask), compute_rates(positive_mask)
    area = float(np.trapezoid(true_positive_rates, false_positive_rates))
    return ROCCurve(false_positive_rates, true_positive_rates, area)


def compute_auc_interval(
    auc: float | np.ndarray,
    n_positives: float | np.ndarray,
    n_negatives: float | np.ndarray,
    variance: float | np.ndarray = 0,
) -> tuple[np.ndarray, np.ndarray]:
    """Compute 95% confidence intervals of areas under ROC curves. The arguments are broadcast.

    The sizes m and n count independent specimens. The bounds are the roots t of (auc - t)^2 = z^2 V(t), with
    V(t) = t (1 - t) [1 + ((m + n) / 2 - 1) ((1 - t) / (2 - t) + t / (1 + t))] / (m n), the symmetrized
    variance of Hanley and McNeil (Newcombe, 2006). Unlike DeLong's, the interval has a width at an area of 1.

    V is too small if the scores of the smaller class are the more dispersed. Where the empirical `variance`
    of the area exceeds V(auc), V is therefore multiplied by their ratio.
    """
    shape = np.broadcast(auc, n_positives, n_negatives).shape
    inside = np.broadcast_to(np.asarray(auc, dtype=float), (2, *shape))
    outside = np.stack([np.zeros(shape), np.ones(shape)])
    pair_factor = np.maximum((n_positives + n_negatives) / 2 - 1, 0)

    def compute_variance(t: float | np.ndarray) -> np.ndarray:
        variance_sum = t * (1 - t) * (1 + pair_factor * ((1 - t) / (2 - t) + t / (1 + t)))
        return variance_sum / np.maximum(n_positives * n_negatives, _EPSILON)

    inflation = np.maximum(1, variance / np.maximum(compute_variance(auc), _EPSILON))
    for _ in range(_BISECTION_STEPS):
        t = (inside + outside) / 2
        is_inside = (auc - t) ** 2 <= ndtri(0.975) ** 2 * inflation * compute_variance(t)
        inside, outside = np.where(is_inside, t, inside), np.where(is_inside, outside, t)
    return inside[0], inside[1]


def compute_roc_area_interval(curve: ROCCurve, n_positives: float, n_negatives: float) -> tuple[float, float]:
    """Compute the interval of `compute_auc_interval` with DeLong's variance, at the given specimen counts.

    A sample's placement is the fraction of the other class that it ranks correctly against. The variance is
    the sum over both classes of var(placements) / (n - 1), and the curve holds their distributions.
    """
    x, y, area = curve
    variance = sum(
        np.diff(rates) @ ((other_rates[1:] + other_rates[:-1]) / 2 - area) ** 2 / max(size - 1, 1)
        for rates, other_rates, size in ((y, 1 - x, n_positives), (x, y, n_negatives))
    )
    low, high = compute_auc_interval(area, n_positives, n_negatives, variance)
    return float(low), float(high)


def compute_precision_recall_curve(
    false_positive_rates: np.ndarray, true_positive_rates: np.ndarray, prevalence: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """Convert a ROC curve to recalls and precisions at `prevalence`, and compute the average precision."""
    true_positives = prevalence * true_positive_rates[1:]
    precisions = true_positives / (true_positives + (1 - prevalence) * false_positive_rates[1:])
    average_precision = float(np.diff(true_positive_rates) @ precisions)
    return true_positive_rates, np.r_[precisions[0], precisions], average_precision


@dataclass(eq=False)
class MetricAccumulator:
    """Sums over predictions that can be merged across folds and chunks.

    Attributes
    ----------
    confusion : ndarray of shape (n_classes, n_classes)
        The confusion matrix.
    squared_error_sums : ndarray of shape (n_classes,)
        The sum of the samples' Brier scores, by true class.
    true_probability_sums : ndarray of shape (n_classes,)
        The sum of the probabilities that were given to the true class, by true class.
    """

    confusion: np.ndarray
    squared_error_sums: np.ndarray
    true_probability_sums: np.ndarray

    @classmethod
    def make_empty(cls, n_classes: int) -> Self:
        """Return an accumulator without samples."""
        return cls(np.zeros((n_classes, n_classes), int), np.zeros(n_classes), np.zeros(n_classes))

    @classmethod
    def from_predictions(cls, y_true: np.ndarray, probabilities: np.ndarray, y_pred: np.ndarray) -> Self:
        """Summarize `probabilities`, of shape (n_samples, n_classes), and the predicted class indices."""
        n_samples, n_classes = probabilities.shape
        return cls(
            compute_confusion_matrix(y_true, y_pred, n_classes),
            np.bincount(y_true, _compute_squared_errors(probabilities, y_true), n_classes),
            np.bincount(y_true, probabilities[np.arange(n_samples), y_true], n_classes),
        )

    @property
    def class_counts(self) -> np.ndarray:
        """The number of samples of each true class."""
        return self.confusion.sum(axis=1)

    @property
    def balanced_accuracy(self) -> float:
        """The mean sensitivity of the classes."""
        return compute_balanced_accuracy(self.confusion)

    @property
    def brier(self) -> float:
        """The class-balanced Brier score."""
        return float((self.squared_error_sums / self.class_counts).mean())

    @property
    def mean_true_probabilities(self) -> np.ndarray:
        """The mean probability that the samples of each class were given for that class."""
        return self.true_probability_sums / self.class_counts

    def merge(self, other: MetricAccumulator) -> None:
        """Add the sums of `other` in place."""
        self.confusion += other.confusion
        self.squared_error_sums += other.squared_error_sums
        self.true_probability_sums += other.true_probability_sums


def _compute_squared_errors(probabilities: np.ndarray, y_true: np.ndarray) -> np.ndarray:
    """Compute the Brier score of each sample, as |p|^2 - 2 p_y + 1."""
    true_probabilities = probabilities[np.arange(len(y_true)), y_true]
    return np.einsum("ij,ij->i", probabilities, probabilities) - 2 * true_probabilities + 1
