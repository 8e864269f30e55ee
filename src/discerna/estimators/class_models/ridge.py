"""Ridge Mahalanobis distances from one class under one preprocessing, and their cross-validation.

For a class with mean m and covariance S, the distance is d = (x - m)' (S + r I)^-1 (x - m). Unlike a number
of principal components, the ridge r discards no direction: it bounds the weight of the weak ones.

Shapes: n samples, p features, a axes, k ridges.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discerna.core.base import Step
from discerna.core.pipeline import apply_steps
from discerna.estimators.class_models.class_model import ClassModel
from discerna.estimators.class_models.component_path import (
    assign_validation_folds,
    fit_stateless_steps,
    fit_step_copies,
)
from discerna.estimators.class_models.subspace import Subspace, impute_class_samples
from discerna.estimators.decomposition.distance_limits import DistanceLimits

_MAX_FULL_RANK = 256
"""A class of higher rank keeps `_TRUNCATED_RANK` axes, which bounds the size of the model and its time."""
_TRUNCATED_RANK = 64
_MAX_DELETED_GROUP_SIZE = 200
"""The closed form inverts a matrix of the order of each group. Refitting is faster for larger groups."""


@dataclass(frozen=True, eq=False)
class RidgePath:
    """One class under one preprocessing, with several ridges.

    Attributes
    ----------
    steps : list of Step
        The preprocessing, fitted on all samples.
    subspace : Subspace
        The principal axes of all samples.
    ridges : ndarray of shape (k,)
        The variances that are added to the diagonal of the covariance.
    held_out_distances : ndarray of shape (n, k)
        The distance of each sample from the class without its group.
    """

    steps: list[Step]
    subspace: Subspace
    ridges: np.ndarray
    held_out_distances: np.ndarray

    @classmethod
    def from_samples(
        cls, steps: Sequence[Step], X: np.ndarray, group_indices: np.ndarray, relative_ridges: Sequence[float]
    ) -> Self:
        """Fit copies of `steps` and the axes. `relative_ridges` multiply the mean variance of an axis."""
        stateless_steps, stateful_steps, X = fit_stateless_steps(steps, X)
        X_imputed = impute_class_samples(X)
        fitted_steps, X_transformed = fit_step_copies(stateful_steps, X_imputed)
        variances = (X_transformed - X_transformed[0]).var(axis=0, ddof=1)
        max_rank = max(min(len(X) - 1, int(np.count_nonzero(variances))), 1)
        ridges = np.multiply(relative_ridges, variances.sum() / max_rank or 1.0)
        n_axes = max_rank if max_rank <= _MAX_FULL_RANK else _TRUNCATED_RANK
        subspace = _fit_subspace(X_transformed, n_axes)

        group_indices = np.unique_inverse(group_indices).inverse_indices
        if X_imputed is X and not stateful_steps and allows_group_deletion(max_rank, group_indices):
            scores = (X - subspace.mean) @ subspace.axes
            distances = compute_leave_group_out_distances(scores, group_indices, ridges)
        else:
            distances = np.empty((len(X), len(ridges)))
            fold_indices = assign_validation_folds(X_transformed, group_indices, X.shape[1])
            for fold in range(fold_indices.max() + 1):
                test_mask = fold_indices == fold
                fold_steps, X_train = fit_step_copies(stateful_steps, X_imputed[~test_mask])
                fold_path = cls(fold_steps, _fit_subspace(X_train, n_axes), ridges, distances[:0])
                distances[test_mask] = fold_path.compute_distances(X[test_mask])
        return cls(stateless_steps + fitted_steps, subspace, ridges, distances)

    def compute_distances(self, X: np.ndarray) -> np.ndarray:
        """Return the distances (n, k) of the observed values of `X`."""
        X = apply_steps(self.steps, X)
        models = (replace(self.build_model(weights), steps=[]) for weights in np.eye(len(self.ridges)))
        return np.column_stack([model.compute_full_distances(X) for model in models])

    def build_model(self, weights: np.ndarray) -> ClassModel:
        """Return the model whose full distance is the sum of the distances times `weights` (k,).

        That sum is one quadratic form, with the precision sum w / (s^2 + r) along an axis of variance s^2,
        and sum w / r orthogonal to the axes.
        """
        precisions = (1 / (self.subspace.variances[:, None] + self.ridges)) @ weights
        limits = DistanceLimits(h0=1.0, h_dof=1, q0=float(1 / (weights @ (1 / self.ridges))), q_dof=1)
        return ClassModel(self.steps, replace(self.subspace, variances=1 / precisions), limits)


def allows_group_deletion(rank: int, group_indices: np.ndarray) -> bool:
    """Return whether complete samples without fitted steps get leave-group-out distances in closed form."""
    return rank <= _MAX_FULL_RANK and bool(np.bincount(group_indices).max() <= _MAX_DELETED_GROUP_SIZE)


def compute_leave_group_out_distances(
    scores: np.ndarray, group_indices: np.ndarray, ridges: np.ndarray
) -> np.ndarray:
    """Return the distance (n, k) of each sample from the other groups, without refitting.

    `scores` T (n, a) are the centered samples on all their principal axes, with scatter eigenvalues e. Let a
    group B leave m samples, and H = 1 / n + T_B diag(1 / (e + (m - 1) r)) T_B'. By the Woodbury identity, the
    distances of its samples are (m - 1) (diag((I - H)^-1) - 1 - 1 / m).
    """
    n_samples = len(scores)
    eigenvalues = np.einsum("ij,ij->j", scores, scores)
    sorted_indices = np.argsort(group_indices, kind="stable")
    sorted_sizes = np.bincount(group_indices)[group_indices[sorted_indices]]
    distances = np.empty((n_samples, len(ridges)))
    for size in np.unique(sorted_sizes):
        indices = sorted_indices[sorted_sizes == size].reshape(-1, size)
        group_scores, n_train = scores[indices], n_samples - size
        for ridge_index, ridge in enumerate(ridges):
            leverages = (group_scores / (eigenvalues + (n_train - 1) * ridge)) @ group_scores.mT
            inverses = np.linalg.inv(np.eye(size) - 1 / n_samples - leverages)
            distances[indices, ridge_index] = (n_train - 1) * (np.linalg.diagonal(inverses) - 1 - 1 / n_train)
    return np.maximum(distances, 0)


def _fit_subspace(X: np.ndarray, max_axes: int) -> Subspace:
    subspace = Subspace.from_samples(X, max_axes)
    return subspace.truncate(subspace.rank)
