"""The base class, priors and grid helpers of classifiers that are fitted from class statistics."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, ClassVar, Self, override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import FastValidationResult, Grid, Parameter, ProblemSize
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count
from discerna.core.sample_weight import WeightedFitClassifier
from discerna.estimators.discriminant.leave_one_out import (
    MIN_DOWNDATE_MARGIN,
    LeaveOneOutScores,
    find_singleton_values,
)
from discerna.numerics.fold_views import SummaryFolds
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import ClassStats, compute_weighted_class_stats

PRIORS = Parameter("priors", "Class priors. By default, the class proportions.", choices=("equal",))
TARGET = Parameter(
    "target",
    "Shrinkage target: the covariance's diagonal, which is scale invariant, or a multiple of the identity.",
    choices=("diagonal", "spherical"),
)
EQUAL_PRIORS = frozendict(priors="equal")

MIN_SAMPLES_PER_DIMENSION = 2
"""With fewer samples per dimension, the error of an unshrunk covariance estimate grows quickly."""
_MAX_WEIGHTED_FEATURES = 5000
"""A scatter matrix of this size takes 200 MB, and some seconds to decompose."""


class ClassStatsClassifier(WeightedFitClassifier):
    """Base class of classifiers whose sufficient statistics are class counts, means and scatter.

    A subclass implements `_fit_folds`, which serves both `fit` and `fit_stats`.
    """

    requires_class_scatter: ClassVar[bool] = False
    """Whether the classifier needs a scatter matrix for each class, rather than the pooled one."""

    def fit_stats(self, stats: ClassStats, classes: ArrayLike | None = None) -> Self:
        """Fit the classifier from class statistics, such as those merged from the chunks of a large file.

        Parameters
        ----------
        stats : ClassStats
            Statistics of the training samples.
        classes : array-like of shape (n_classes,), default=None
            Class labels. If None, 0 to n_classes - 1.

        Returns
        -------
        self
            The fitted classifier.
        """
        self.check_parameters()
        self.classes_ = np.arange(len(stats.counts)) if classes is None else np.asarray(classes)
        self.n_features_in_ = stats.means.shape[1]
        self._fit_folds(SummaryFolds(stats[None]))
        return self

    @override
    def estimate_fold_memory(self, size: ProblemSize) -> int:
        max_rank = min(size.n_samples, size.n_features)
        n_square_matrices = 4 + 3 * size.n_classes if self.requires_class_scatter else 4
        n_vectors = size.n_samples if size.n_features >= size.n_samples else size.n_classes
        return n_square_matrices * max_rank**2 + n_vectors * size.n_features

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        self._notify_singleton_values(X)
        if sample_weight is None:
            folds = Folds.from_training_set(X, y_encoded)
            self._fit_folds(folds)
            folds.clear_cache()
            return
        if X.shape[1] > _MAX_WEIGHTED_FEATURES:
            raise DiscernaError(
                f"sample_weight needs the scatter matrix, so it takes at most {_MAX_WEIGHTED_FEATURES:,} "
                f"features, got {X.shape[1]:,}."
            )
        # Degrees of freedom follow from the weights, so small ones, as with a sum of 1, are scaled up.
        scale = max(1, (np.bincount(y_encoded) / np.bincount(y_encoded, sample_weight)).max())
        stats = compute_weighted_class_stats(X, y_encoded, scale * sample_weight, self.requires_class_scatter)
        self._fit_folds(SummaryFolds(stats[None]))

    def _fit_folds(self, folds: Folds) -> None:
        """Set the fitted attributes from the training set of the only fold in `folds`."""
        raise NotImplementedError

    def _notify_singleton_values(self, X: np.ndarray) -> None:
        sample_indices, feature_indices = find_singleton_values(X)
        if not len(sample_indices):
            return
        feature = self.describe_feature(feature_indices[0])
        sentences = [
            f"{feature[0].upper()}{feature[1:]} varies in one row only (row {sample_indices[0] + 1}), "
            "so its effect cannot be estimated reliably."
        ]
        if len(feature_indices) > 1:
            sentences.append(
                f"The same holds for {format_count(len(feature_indices) - 1, 'other variable')}."
            )
        notify(" ".join(sentences))


def resolve_priors(priors: ArrayLike | None, class_counts: np.ndarray) -> np.ndarray:
    """Return normalized priors with the shape (..., n_classes) of `class_counts`. They may be read-only.

    `priors` is None for the class proportions, "equal", or a positive weight for each class.
    """
    if priors is None:
        return class_counts / class_counts.sum(axis=-1, keepdims=True)
    n_classes = class_counts.shape[-1]
    weights = np.ones(n_classes) if isinstance(priors, str) else np.asarray(priors, dtype=float)
    if weights.shape != (n_classes,) or not (weights > 0).all() or not np.isfinite(weights).all():
        raise DiscernaError(f"priors must be {n_classes} positive numbers, one per class, got {priors!r}.")
    return np.broadcast_to(weights / weights.sum(), class_counts.shape)


def compute_log_priors(priors: ArrayLike | None, folds: Folds) -> np.ndarray:
    """Compute each fold's log priors, (n_folds, 1, n_classes)."""
    return np.log(resolve_priors(priors, folds.class_counts))[:, None]


def group_grid_points(points: Grid, *names: str) -> Iterator[tuple[dict[str, Any], list[int]]]:
    """Group `points` by their values of `names`. Yield each group's first point and its indices."""
    groups = defaultdict(list)
    for index, params in enumerate(points):
        groups[tuple(params[name] for name in names)].append(index)
    for indices in groups.values():
        yield points[indices[0]], indices


def is_leave_one_out(fold_indices: np.ndarray, y_encoded: np.ndarray, min_class_size: int) -> bool:
    """Return whether each sample is one fold and each class has at least `min_class_size` samples."""
    return bool(
        fold_indices.max() + 1 == len(fold_indices) and np.bincount(y_encoded).min() >= min_class_size
    )


def collect_leave_one_out_results(
    point_results: Iterable[LeaveOneOutScores], points: Grid, y_encoded: np.ndarray, return_scores: bool
) -> FastValidationResult:
    """Add the leave-one-out priors to the log densities of each grid point, in place, and predict."""
    class_counts = np.bincount(y_encoded)
    n_classes = len(class_counts)
    # Row k holds the class counts without one sample of class k.
    train_counts = class_counts - np.eye(n_classes)
    predictions = np.empty((len(y_encoded), len(points)), dtype=np.min_scalar_type(-n_classes))
    refit_mask = np.zeros(len(y_encoded), dtype=bool)
    point_scores = []
    for index, result in enumerate(point_results):
        scores = result.log_densities
        scores += np.log(resolve_priors(points[index]["priors"], train_counts)).take(y_encoded, axis=0)
        predictions[:, index] = scores.argmax(axis=1)
        refit_mask |= ~(result.margins > MIN_DOWNDATE_MARGIN)  # true for NaN as well
        if return_scores:
            point_scores.append(scores)
    stacked_scores = np.stack(point_scores) if return_scores else None
    return FastValidationResult("rank-one downdates", predictions, stacked_scores, refit_mask)
