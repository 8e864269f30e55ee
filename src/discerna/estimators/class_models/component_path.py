"""The training and cross-validated distances of one class, for every number of components."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np

from discerna.core.base import Step
from discerna.core.events import report_progress
from discerna.core.pipeline import apply_steps
from discerna.estimators.class_models.leave_one_out import compute_leave_one_out_distances
from discerna.estimators.class_models.subspace import (
    MAX_EXACT_DIMENSION,
    Subspace,
    assign_folds_by_distance,
    impute_class_samples,
)
from discerna.estimators.decomposition.distance_limits import DistanceDistribution, DistanceLimits

_MAX_LEAVE_ONE_OUT_SAMPLES = 3000
"""Larger classes use k-fold cross-validation, which is faster and about as accurate at that size."""
_MAX_OPERATION_COUNT = 2e9
"""The budget of all folds together, which determines their number within `_FOLD_COUNT_BOUNDS`."""
_FOLD_COUNT_BOUNDS = (4, 20)
_MIN_RESIDUAL_RATIO = 1e-10
"""A mean q below this fraction of the total variance is rounding error."""


@dataclass(frozen=True, eq=False)
class ComponentPath:
    """One class under one preprocessing, with 0 to `n_components` principal components.

    Attributes
    ----------
    steps : list of Step
        The preprocessing, fitted on all samples.
    subspace : Subspace
        The principal subspace of all samples.
    training_distances : ndarray of shape (2, n_samples, n_components + 1)
        The distances h and q from `subspace`.
    n_groups : int
        The number of groups of replicates.
    min_train_size : int
        The number of samples in the smallest training fold.
    """

    steps: list[Step]
    subspace: Subspace
    training_distances: np.ndarray
    n_groups: int
    min_train_size: int
    _cross_validate: Callable[[], np.ndarray]

    @classmethod
    def from_samples(
        cls, steps: Sequence[Step], X: np.ndarray, group_indices: np.ndarray, n_components: int
    ) -> Self:
        """Fit copies of `steps` and the subspace. Steps with `requires_fit` are refitted in each fold."""
        stateless_steps, unfitted_steps, X = fit_stateless_steps(steps, X)
        X_imputed = impute_class_samples(X)
        is_complete = X_imputed is X
        stateful_steps, X_transformed = fit_step_copies(unfitted_steps, X_imputed)
        subspace = Subspace.from_samples(X_transformed, n_components)
        group_indices = np.unique_inverse(group_indices).inverse_indices
        n_samples = len(X)
        n_groups = int(group_indices.max()) + 1

        if is_complete and not stateful_steps and allows_leave_one_out(n_samples, X.shape[1], n_groups):
            cross_validate = partial(compute_leave_one_out_distances, X_transformed, n_components)
            min_train_size = n_samples - 1
        else:
            fold_indices = assign_validation_folds(X_transformed, group_indices, X.shape[1])
            cross_validate = partial(
                _compute_fold_distances, unfitted_steps, X, X_imputed, fold_indices, n_components
            )
            min_train_size = n_samples - int(np.bincount(fold_indices).max())
        distances = subspace.compute_distance_paths(
            X_transformed if is_complete else apply_steps(stateful_steps, X)
        )
        return cls(
            stateless_steps + stateful_steps, subspace, distances, n_groups, min_train_size, cross_validate
        )

    @cached_property
    def held_out_distances(self) -> np.ndarray:
        """The cross-validated `training_distances`. Computed lazily: chi-square limits do not need them."""
        return self._cross_validate()

    @property
    def max_components(self) -> int:
        """The largest number of components within the rank that leaves a residual in every fold."""
        return max(0, min(self.subspace.rank, self.min_train_size - 2))

    def truncate(self, n_components: int) -> Self:
        """Return the path up to `n_components`, which shares the cross-validation of this one."""
        return replace(
            self,
            subspace=self.subspace.truncate(n_components),
            training_distances=self.training_distances[..., : n_components + 1],
            _cross_validate=lambda: self.held_out_distances[..., : n_components + 1],
        )

    def fit_theoretical_limits(self, n_components: int, robust: bool = False) -> DistanceLimits:
        """Return chi-square limits fitted to the training distances."""
        total_variance = float(self.training_distances[1, :, 0].mean())
        min_q = _MIN_RESIDUAL_RATIO * (total_variance or 1)
        limits = DistanceLimits.from_distances(self.training_distances[..., n_components], min_q, robust)
        if n_components and not limits.q_dof:  # UNEQ: f is the squared Mahalanobis distance
            return replace(limits, h0=float(n_components), h_dof=n_components)
        return limits

    def fit_held_out_limits(self, n_components: int, robust: bool = False) -> DistanceLimits:
        """Return limits on the same full distance, from its cross-validated distribution."""
        limits = self.fit_theoretical_limits(n_components, robust)
        full_distances = limits.compute_full_distance(self.held_out_distances[..., n_components])
        return replace(limits, tail=DistanceDistribution.from_distances(full_distances, self.n_groups))

    def fit_limits(self, limit_type: str, n_components: int) -> DistanceLimits:
        """Return the limits of `limit_type`, which is "held-out", "classic" or "robust"."""
        if limit_type == "held-out":
            return self.fit_held_out_limits(n_components)
        return self.fit_theoretical_limits(n_components, robust=limit_type == "robust")

    def get_distances(self, n_components: int, limits: DistanceLimits) -> np.ndarray:
        """Return the h and q, of shape (2, n_samples), that the distribution of `limits` was fitted to."""
        distances = self.training_distances if limits.tail is None else self.held_out_distances
        return distances[..., n_components]


def count_groups(group_indices: np.ndarray) -> int:
    """Return the number of distinct non-negative integers in `group_indices`."""
    return int(np.count_nonzero(np.bincount(group_indices)))


def allows_leave_one_out(n_samples: int, n_features: int, n_groups: int) -> bool:
    """Return whether complete samples without fitted steps get leave-one-out distances in closed form."""
    is_small = n_samples <= _MAX_LEAVE_ONE_OUT_SAMPLES and min(n_samples, n_features) <= MAX_EXACT_DIMENSION
    return is_small and n_groups == n_samples


def count_validation_folds(n_samples: int, n_features: int, n_groups: int) -> int:
    """Return the number of folds that the budget allows, if each has to be refitted."""
    fold_cost = n_samples * n_features * (min(n_samples, n_features) + 500)
    return min(n_groups, int(np.clip(_MAX_OPERATION_COUNT / fold_cost, *_FOLD_COUNT_BOUNDS)))


def assign_validation_folds(X: np.ndarray, group_indices: np.ndarray, n_raw_features: int) -> np.ndarray:
    """Return the fold index of each preprocessed sample."""
    n_folds = count_validation_folds(len(X), n_raw_features, int(group_indices.max()) + 1)
    return assign_folds_by_distance(X, group_indices, n_folds)


def _compute_fold_distances(
    steps: Sequence[Step], X: np.ndarray, X_imputed: np.ndarray, fold_indices: np.ndarray, n_components: int
) -> np.ndarray:
    """Return h and q of each fold of `X` from a model fitted on the other folds of `X_imputed`."""
    distances = np.empty((2, len(X), n_components + 1))
    n_folds = int(fold_indices.max()) + 1
    for fold in range(n_folds):
        report_progress("Cross-validating", fold, n_folds)
        test_mask = fold_indices == fold
        fold_steps, X_train = fit_step_copies(steps, X_imputed[~test_mask])
        subspace = Subspace.from_samples(X_train, n_components)
        distances[:, test_mask] = subspace.compute_distance_paths(apply_steps(fold_steps, X[test_mask]))
    return distances


def fit_stateless_steps(
    steps: Sequence[Step], X: np.ndarray
) -> tuple[list[Step], Sequence[Step], np.ndarray]:
    """Return fitted copies of the leading steps without `requires_fit`, the other steps, and the new `X`."""
    n_stateless = next((index for index, step in enumerate(steps) if step.requires_fit), len(steps))
    fitted_steps, X = fit_step_copies(steps[:n_stateless], X)
    return fitted_steps, steps[n_stateless:], X


def fit_step_copies(steps: Sequence[Step], X: np.ndarray) -> tuple[list[Step], np.ndarray]:
    """Return copies of `steps` fitted on `X`, and the transformed `X`."""
    fitted_steps = [copy.copy(step) for step in steps]
    for step in fitted_steps:
        step._fit(X, None)
        X = step._transform(X)
    return fitted_steps, X
