"""Training of a class model: outlier removal, model selection and estimation of the limits."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from discerna.core.base import Step
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.messages import Option
from discerna.estimators.class_models.class_model import ClassModel
from discerna.estimators.class_models.component_path import ComponentPath, count_groups
from discerna.estimators.class_models.selection import (
    ClassModelCandidate,
    count_candidate_components,
    evaluate_candidates,
    select_best_candidate,
)
from discerna.estimators.class_models.subspace import impute_class_samples
from discerna.estimators.decomposition.distance_limits import DistanceLimits
from discerna.numerics.subsampling import subsample_randomly
from discerna.preprocessing.class_scaling import ClassScale

MIN_GROUP_COUNT = 3
"""With one group held out, at least two are needed to estimate a variance."""
MAX_SELECTION_SAMPLES = 500
"""Model selection uses at most this many target samples, and as many non-target samples."""
_SCREENING_COMPONENTS = 3
"""The number of components for outlier removal before the number has been selected."""
_MAX_SCREENING_STAGES = 5
_MAX_OUTLIER_FRACTION = 0.2
"""More outliers than this fraction indicate a heterogeneous class, so no more are removed."""
_MIN_EXPECTED_ALPHA = 1e-3
"""A deviation in a constant feature is still rejected if `alpha` is later lowered to this value."""


@dataclass(frozen=True)
class TrainingConfig:
    """The hyperparameters of a class model. `SIMCA` documents those that it shares.

    Attributes
    ----------
    preprocessing_candidates : sequence of sequence of Step
        The alternative lists of unfitted steps to select from, or for an ensemble to average over.
    ridges : tuple of float
        The ridges of an ensemble, relative to the mean variance of a principal axis. Empty for SIMCA.
    always_evaluate_candidates : bool
        Whether to evaluate the candidates for a report: with their sensitivity and specificity, and even if
        there is nothing to select.
    """

    preprocessing_candidates: Sequence[Sequence[Step]] = ((),)
    n_components: int | str = "auto"
    limits: str = "held-out"
    alpha: float = 0.05
    gamma: float = 0.01
    outliers: str = "auto"
    always_evaluate_candidates: bool = False
    ridges: tuple[float, ...] = ()

    @property
    def requires_selection(self) -> bool:
        """Whether there are several preprocessings, ridges or numbers of components."""
        has_alternatives = len(self.ridges) > 1 if self.ridges else self.n_components == "auto"
        return len(self.preprocessing_candidates) > 1 or has_alternatives

    @property
    def remove_outliers(self) -> bool:
        """Whether to remove outliers. "auto" removes them only with held-out limits."""
        return self.limits == "held-out" if self.outliers == "auto" else self.outliers == "remove"


@dataclass(frozen=True)
class RemovedOutlier:
    """A removed training sample. `distance_ratio` is its full distance over the outlier limit."""

    sample_index: int
    stage: int
    n_components: int | None
    distance_ratio: float


@dataclass(frozen=True, eq=False)
class OutlierThreshold:
    """The outlier limit: a full `distance`, defined by `limits` that may be more robust than the model's."""

    limits: DistanceLimits
    distance: float

    def compute_distance_ratios(self, distances: np.ndarray) -> np.ndarray:
        """Return the full distance over the outlier limit, for h and q of shape (2, n_samples)."""
        return self.limits.compute_full_distance(distances) / self.distance


@dataclass(frozen=True, kw_only=True, eq=False)
class TrainingResult[M]:
    """A class model with the diagnostics of its training.

    Attributes
    ----------
    model : ClassModel or ClassEnsemble
        The fitted model.
    training_distances : ndarray of shape (2, n_inliers)
        The distances h and q of the inliers from `model`.
    cross_validate : callable
        Returns the cross-validated `training_distances`, which chi-square limits do not need.
    n_groups : int
        The number of groups of replicates among the inliers.
    outlier_threshold : OutlierThreshold
        The outlier limit of the last screening stage.
    inlier_indices : ndarray of shape (n_inliers,)
        The samples that the model was fitted on.
    removed_outliers : list of RemovedOutlier
        The other samples, in order of removal.
    candidates : list of ClassModelCandidate
        The evaluated candidates, if any.
    best_candidate : ClassModelCandidate or None
        The candidate that `model` was built from. None for an ensemble.
    weights : ndarray of shape (n_preprocessings, n_ridges) or None
        The weight of each distance of an ensemble.
    """

    model: M
    training_distances: np.ndarray
    cross_validate: Callable[[], np.ndarray]
    n_groups: int
    outlier_threshold: OutlierThreshold
    inlier_indices: np.ndarray
    removed_outliers: list[RemovedOutlier]
    candidates: list[ClassModelCandidate] = field(default_factory=list)
    best_candidate: ClassModelCandidate | None = None
    weights: np.ndarray | None = None


def train_class_model(
    X: np.ndarray, group_indices: np.ndarray, X_nontarget: np.ndarray, config: TrainingConfig, class_name: str
) -> TrainingResult[ClassModel]:
    """Train the model of the target samples `X`. `X_nontarget`, which may be empty, guides the selection."""
    n_groups = count_groups(group_indices)
    validate_group_count(n_groups, class_name)
    _validate_class_samples(X, config.n_components, class_name)
    n_components = _resolve_initial_components(X, n_groups, config.n_components)
    screener = OutlierScreener(X, group_indices, config)
    candidates = []
    best_candidate = ClassModelCandidate(0, n_components, np.nan, np.nan, 1.0)
    if config.requires_selection or config.always_evaluate_candidates:
        candidates = _evaluate_on_subsample(screener, X_nontarget, n_components)
        if config.n_components == "auto":
            best_candidate = select_best_candidate(candidates)
            n_components = best_candidate.n_components
        else:
            best_candidate = select_best_candidate(_filter_by_components(candidates, n_components))

    steps = config.preprocessing_candidates[best_candidate.preprocessing_index]
    path, threshold = screener.fit_inliers(steps, n_components)
    if not isinstance(config.n_components, str) and path.max_components < config.n_components:
        notify(
            f"The samples of {class_name} support only {path.max_components} "
            f"of the {config.n_components} requested components."
        )
    limits = path.fit_limits(config.limits, path.max_components)
    model = ClassModel(path.steps, path.subspace.truncate(path.max_components), limits)
    if config.limits == "held-out":
        indices = screener.inlier_indices
        calibrate_constant_features(
            model.steps, limits.weights[1], limits, X[indices], group_indices[indices], config.alpha
        )
    return TrainingResult(
        model=model,
        training_distances=path.training_distances[..., model.n_components],
        cross_validate=lambda: path.held_out_distances[..., model.n_components],
        n_groups=path.n_groups,
        outlier_threshold=threshold,
        inlier_indices=screener.inlier_indices,
        removed_outliers=screener.removed_outliers,
        candidates=candidates,
        best_candidate=best_candidate,
    )


class OutlierScreener:
    """Removes outliers in stages, refitting on the remaining samples after each stage."""

    def __init__(self, X: np.ndarray, group_indices: np.ndarray, config: TrainingConfig) -> None:
        self.X = X
        self.group_indices = group_indices
        self.config = config
        self.inlier_indices = np.arange(len(X))
        self.removed_outliers: list[RemovedOutlier] = []
        self._latest_path: tuple[tuple, ComponentPath] | None = None

    def fit_path(self, steps: Sequence[Step], n_components: int) -> ComponentPath:
        """Return the path of the inliers. Screening, selection and the final fit share the latest one."""
        X = self.X[self.inlier_indices] if self.removed_outliers else self.X
        group_indices = self.group_indices[self.inlier_indices]
        n_fitted = n_components
        # Imputed values depend on all components, so a path with missing values cannot be truncated.
        if self.config.requires_selection and len(self.X) <= MAX_SELECTION_SAMPLES and not np.isnan(X.sum()):
            n_fitted = count_candidate_components(X, group_indices, n_components)
        key = (steps, len(X), n_fitted)  # inliers are only ever removed, so their count identifies them
        if self._latest_path is None or self._latest_path[0] != key:
            self._latest_path = key, ComponentPath.from_samples(steps, X, group_indices, n_fitted)
        return self._latest_path[1].truncate(n_components)

    def fit_inliers(self, steps: Sequence[Step], n_components: int) -> tuple[ComponentPath, OutlierThreshold]:
        """Refit until no more outliers are removed, and return the last path and outlier limit."""
        while True:
            path = self.fit_path(steps, n_components)
            threshold = self._fit_threshold(path)
            distances = path.get_distances(path.max_components, threshold.limits)
            ratios = threshold.compute_distance_ratios(distances)
            if not (self.config.remove_outliers and self.remove_outliers(ratios, path.max_components)):
                return path, threshold

    def _fit_threshold(self, path: ComponentPath) -> OutlierThreshold:
        robust = self.config.remove_outliers or self.config.limits != "classic"
        if self.config.limits == "held-out":
            limits = path.fit_held_out_limits(path.max_components, robust)
        else:
            limits = path.fit_theoretical_limits(path.max_components, robust)
        distances = limits.compute_full_distance(path.get_distances(path.max_components, limits))
        return OutlierThreshold(
            limits, limits.compute_outlier_limit(self.config.gamma, distances, path.n_groups)
        )

    def remove_outliers(self, ratios: np.ndarray, n_components: int | None) -> bool:
        """Remove the inliers whose `ratios` to the outlier limit exceed 1. Return whether any was removed."""
        stage = self.removed_outliers[-1].stage + 1 if self.removed_outliers else 1
        max_removals = int(_MAX_OUTLIER_FRACTION * len(self.X)) - len(self.removed_outliers)
        outlier_indices = np.flatnonzero(ratios > 1)
        outlier_indices = outlier_indices[np.argsort(-ratios[outlier_indices])][:max_removals]
        remaining_indices = np.delete(self.inlier_indices, outlier_indices)
        if (
            not len(outlier_indices)
            or stage > _MAX_SCREENING_STAGES
            or count_groups(self.group_indices[remaining_indices]) <= MIN_GROUP_COUNT
        ):
            return False
        self.removed_outliers += [
            RemovedOutlier(int(self.inlier_indices[index]), stage, n_components, float(ratios[index]))
            for index in outlier_indices
        ]
        self.inlier_indices = remaining_indices
        return True


def validate_group_count(n_groups: int, class_name: str) -> None:
    """Raise DiscernaError if `n_groups` is too small for a class model."""
    if n_groups < MIN_GROUP_COUNT:
        count_phrase = "is 1 sample" if n_groups == 1 else f"are {n_groups} samples"
        raise DiscernaError(
            f"There {count_phrase} of {class_name} (replicates count once), and a class model needs "
            f"{MIN_GROUP_COUNT}. Add samples, or exclude the class."
        )


def _validate_class_samples(X: np.ndarray, n_components: int | str, class_name: str) -> None:
    n_samples, n_features = X.shape
    if np.isnan(X[0]).any():  # otherwise every feature is observed, and the full scan is unnecessary
        unobserved_mask = np.isnan(X).all(axis=0)
        if unobserved_mask.any():
            raise DiscernaError(
                t"Variable {unobserved_mask.argmax() + 1} has no value in any sample of {class_name}. "
                t"Remove it with {Option('drop')}."
            )
    if n_components == "all" and n_samples < n_features + 3:
        raise DiscernaError(
            f"There are {n_samples} samples of {class_name}, and UNEQ on {n_features} variables needs "
            f"{n_features + 3}. Specify a number of components, or use automatic selection."
        )


def _resolve_initial_components(X: np.ndarray, n_groups: int, n_components: int | str) -> int:
    """Return the number of components for the first outlier screening."""
    n_samples, n_features = X.shape
    if n_components == "auto":
        return min(_SCREENING_COMPONENTS, n_groups // 3, n_features)
    if n_components == "all":
        return n_features
    return min(int(n_components), n_features, n_samples - 1)


def _evaluate_on_subsample(
    screener: OutlierScreener, X_nontarget: np.ndarray, n_components: int
) -> list[ClassModelCandidate]:
    """Evaluate the candidates on the inliers of a bounded subsample.

    If the subsample is the whole class, its outliers remain removed in `screener`.
    """
    config = screener.config
    indices = subsample_randomly(np.arange(len(screener.X)), MAX_SELECTION_SAMPLES)
    if len(indices) < len(screener.X):
        screener = OutlierScreener(screener.X[indices], screener.group_indices[indices], config)
    if config.remove_outliers:
        screener.fit_inliers(config.preprocessing_candidates[0], n_components)
    X, group_indices = screener.X[screener.inlier_indices], screener.group_indices[screener.inlier_indices]
    max_components = count_candidate_components(X, group_indices, n_components)
    fit_path = partial(screener.fit_path, n_components=max_components)
    alpha = config.alpha if config.always_evaluate_candidates else None
    return evaluate_candidates(
        config.preprocessing_candidates, fit_path, X, X_nontarget, config.limits, alpha
    )


def _filter_by_components(
    candidates: list[ClassModelCandidate], n_components: int
) -> list[ClassModelCandidate]:
    """Return for each preprocessing its last candidate with at most `n_components` components."""
    by_preprocessing = {
        candidate.preprocessing_index: candidate
        for candidate in candidates
        if candidate.n_components <= max(n_components, 1)
    }
    return list(by_preprocessing.values())


def calibrate_constant_features(
    steps: Sequence[Step],
    residual_weight: float,
    limits: DistanceLimits,
    X_inliers: np.ndarray,
    group_indices: np.ndarray,
    alpha: float,
) -> None:
    """Make any deviation in a constant feature exceed the limit, which is wide for a small class.

    `residual_weight` is the coefficient of a squared deviation after `steps` in the full distance.
    This is skipped if some feature deviates in a single group of inliers. Such deviations are then
    normal for the class, and the cross-validated limits already account for them.
    """
    scaler = next((step for step in steps if isinstance(step, ClassScale)), None)
    if scaler is None or not len(scaler.constant_indices_):
        return
    X_inliers = impute_class_samples(X_inliers)
    deviation_counts = (X_inliers != np.median(X_inliers, axis=0)).sum(axis=0)
    max_group_size = min(np.bincount(group_indices).max(), len(X_inliers) // 3)
    if not ((deviation_counts > 0) & (deviation_counts <= max_group_size)).any():
        rejected_distance = 2 * limits.compute_limit(min(alpha, _MIN_EXPECTED_ALPHA))
        scaler.increase_deviation_score((rejected_distance / residual_weight) ** 0.5)
