"""A class model that averages ridge Mahalanobis distances over several preprocessings and ridges.

Genuine samples alone cannot tell which preprocessing or number of components will reveal a fake, so nothing
is selected. The limit comes from the cross-validated distribution of the average.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

import numpy as np

from discerna.core.base import Step
from discerna.core.events import report_progress
from discerna.core.pipeline import apply_steps
from discerna.core.storable import storable
from discerna.estimators.class_models.class_model import ClassModel
from discerna.estimators.class_models.component_path import count_groups
from discerna.estimators.class_models.ridge import RidgePath
from discerna.estimators.class_models.training import (
    OutlierScreener,
    OutlierThreshold,
    TrainingConfig,
    TrainingResult,
    calibrate_constant_features,
    validate_group_count,
)
from discerna.estimators.decomposition.distance_limits import DistanceDistribution, DistanceLimits
from discerna.numerics.threads import split_into_blocks
from discerna.preprocessing.bridge_gaps import BridgeGaps
from discerna.preprocessing.snv import SNV

SPECTRAL_RIDGES = (0.001, 0.03, 1.0)
"""A few directions, such as baseline and scatter, hold most variance of spectra, so ridges are small."""
TABLE_RIDGES = (0.03, 1.0, 100.0)
"""From nearly the Mahalanobis distance to nearly the Euclidean one."""

_OUTLIER_LIMIT_FACTOR = 3.0
"""Real classes have heavier tails than the robust outlier limit assumes. Removing such a tail would lower the
sensitivity below 1 - alpha, so a sample is removed only beyond this multiple of that limit."""
_AUROC_DIFFERENCE_SCALE = 0.1
"""About the standard error of the difference of two correlated AUROCs, over sqrt(1 / n1 + 1 / n2)."""
_BLOCK_ELEMENTS = 2**16
"""The samples are processed in blocks of this size, of which several transforms fit the cache together."""


@storable("class_ensemble")
@dataclass(frozen=True, eq=False)
class ClassEnsemble:
    """A one-class model with the methods of `ClassModel`, whose distance is the sum of its members'.

    Attributes
    ----------
    members : list of ClassModel
        One model for each preprocessing. All give the same features.
    limits : DistanceLimits
        The scale and the distribution of the sum, which takes the role of q. There is no score distance.
    ignored_indices : ndarray of shape (n_ignored,)
        The features that have no value in the class, and therefore no effect.
    """

    members: list[ClassModel]
    limits: DistanceLimits
    ignored_indices: np.ndarray

    @property
    def steps(self) -> list[Step]:
        """The preprocessing of the first member, which names the features."""
        return self.members[0].steps

    def compute_distances(self, X: np.ndarray) -> np.ndarray:
        """Return zeros and the summed distances, of shape (2, n_samples)."""
        distances = np.zeros(len(X))
        for block in split_into_blocks(len(X), X.shape[1], _BLOCK_ELEMENTS):
            for member, X_member in self._apply_shared_steps(X[block]):
                distances[block] += member.compute_full_distances(X_member)
        return _stack_distances(distances)

    def compute_full_distances(self, X: np.ndarray) -> np.ndarray:
        """Return the full distance f of each sample."""
        return self.limits.compute_full_distance(self.compute_distances(X))

    def compute_contributions(self, X: np.ndarray) -> np.ndarray:
        """Return the contributions to f, (n_samples, n_features_out), with the first member's signs."""
        signed, *others = (
            member.compute_contributions(X_member) for member, X_member in self._apply_shared_steps(X)
        )
        magnitudes = np.abs(signed)
        for contributions in others:
            magnitudes += np.abs(contributions, out=contributions)
        return np.copysign(self.limits.weights[1] * magnitudes, signed)

    def _apply_shared_steps(self, X: np.ndarray) -> Iterator[tuple[ClassModel, np.ndarray]]:
        """Yield each member without its leading interpolation and SNV, and their output, computed once."""
        outputs: dict[tuple[type, ...], np.ndarray] = {(): zero_features(X, self.ignored_indices)}
        for member in self.members:
            prefix: tuple[type, ...] = ()
            for step in takewhile(lambda step: isinstance(step, BridgeGaps | SNV), member.steps):
                X_input, prefix = outputs[prefix], (*prefix, type(step))
                if prefix not in outputs:
                    outputs[prefix] = apply_steps([step], X_input)
            yield ClassModel(member.steps[len(prefix) :], member.subspace, member.limits), outputs[prefix]


def extrapolate_distances(
    model: ClassModel | ClassEnsemble, distances: np.ndarray, X: np.ndarray
) -> np.ndarray:
    """Scale the `distances` of `X` from an ensemble up to those of complete samples, as its limit is."""
    if isinstance(model, ClassEnsemble) and np.isnan(X.sum()):
        return distances / _compute_observed_fractions(X, model.ignored_indices)
    return distances


def train_class_ensemble(
    X: np.ndarray, group_indices: np.ndarray, X_nontarget: np.ndarray, config: TrainingConfig, class_name: str
) -> TrainingResult[ClassEnsemble]:
    """Train the model of the target samples `X`. `X_nontarget`, which may be empty, weights the distances."""
    validate_group_count(count_groups(group_indices), class_name)
    is_interpolated = any(isinstance(step, BridgeGaps) for step in config.preprocessing_candidates[0])
    ignored_indices = np.flatnonzero(np.isnan(X).all(axis=0) & (not is_interpolated))
    observed_fractions = _compute_observed_fractions(X, ignored_indices)
    X, X_nontarget = zero_features(X, ignored_indices), zero_features(X_nontarget, ignored_indices)

    screener = OutlierScreener(X, group_indices, config)
    while True:
        indices = screener.inlier_indices
        n_groups = count_groups(group_indices[indices])
        paths = _fit_paths(X[indices], group_indices[indices], config)
        distances = np.hstack([path.held_out_distances for path in paths]) / observed_fractions[indices, None]
        medians = np.median(distances, axis=0)
        scales = np.where(medians > 0, medians, 1.0)
        # Equal weights keep the removals independent of the non-target samples.
        averages = (distances / scales).mean(axis=1)
        threshold = _fit_threshold(averages, n_groups, config.gamma)
        ratios = threshold.compute_distance_ratios(_stack_distances(averages))
        if not (config.remove_outliers and screener.remove_outliers(ratios, n_components=None)):
            break

    weights = _compute_weights(paths, distances, X_nontarget, n_groups)
    coefficients = weights / scales
    held_out = distances @ coefficients
    members = [path.build_model(row) for path, row in zip(paths, coefficients.reshape(len(paths), -1))]
    model = ClassEnsemble(members, _fit_limits(held_out, n_groups), ignored_indices)
    residual_weights = [model.limits.weights[1] * member.limits.weights[1] for member in members]
    calibrate_constant_features(
        members[int(np.argmax(residual_weights))].steps,
        max(residual_weights),
        model.limits,
        X[indices],
        group_indices[indices],
        config.alpha,
    )
    return TrainingResult(
        model=model,
        training_distances=model.compute_distances(X[indices]),
        cross_validate=lambda: _stack_distances(held_out),
        n_groups=n_groups,
        outlier_threshold=_fit_threshold(held_out, n_groups, config.gamma),
        inlier_indices=indices,
        removed_outliers=screener.removed_outliers,
        weights=weights.reshape(len(paths), -1),
    )


def _fit_paths(X: np.ndarray, group_indices: np.ndarray, config: TrainingConfig) -> list[RidgePath]:
    paths: list[RidgePath] = []
    for steps in config.preprocessing_candidates:
        report_progress("Cross-validating", len(paths), len(config.preprocessing_candidates))
        paths.append(RidgePath.from_samples(steps, X, group_indices, config.ridges))
    return paths


def _compute_weights(
    paths: Sequence[RidgePath], distances: np.ndarray, X_nontarget: np.ndarray, n_groups: int
) -> np.ndarray:
    """Return a weight for each column of the held-out `distances`, summing to 1.

    They are equal without non-target samples. Otherwise a weight falls by a factor of e for each standard
    error by which its AUROC is below the best, so that distances which cannot be told apart stay averaged.
    """
    log_weights = np.zeros(distances.shape[1])
    if len(X_nontarget):
        nontarget_distances = np.hstack([path.compute_distances(X_nontarget) for path in paths])
        sorted_columns = np.sort(distances, axis=0).T
        ranks = [np.searchsorted(*columns) for columns in zip(sorted_columns, nontarget_distances.T)]
        aurocs = np.mean(ranks, axis=1) / len(distances)
        standard_error = _AUROC_DIFFERENCE_SCALE * np.sqrt(1 / n_groups + 1 / len(X_nontarget))
        log_weights = (aurocs - aurocs.max()) / standard_error
    return np.exp(log_weights) / np.exp(log_weights).sum()


def _fit_limits(distances: np.ndarray, n_groups: int) -> DistanceLimits:
    """Return limits for cross-validated `distances`, whose median is about 1."""
    limits = DistanceLimits.from_distances(
        _stack_distances(distances), min_q=np.finfo(float).eps, robust=True
    )
    full_distances = limits.compute_full_distance(_stack_distances(distances))
    return replace(limits, tail=DistanceDistribution.from_distances(full_distances, n_groups))


def _fit_threshold(distances: np.ndarray, n_groups: int, gamma: float) -> OutlierThreshold:
    limits = _fit_limits(distances, n_groups)
    full_distances = limits.compute_full_distance(_stack_distances(distances))
    return OutlierThreshold(
        limits, _OUTLIER_LIMIT_FACTOR * limits.compute_outlier_limit(gamma, full_distances, n_groups)
    )


def _stack_distances(distances: np.ndarray) -> np.ndarray:
    return np.stack([np.zeros(len(distances)), distances])


def _compute_observed_fractions(X: np.ndarray, ignored_indices: np.ndarray) -> np.ndarray:
    missing_mask = np.delete(np.isnan(X), ignored_indices, axis=1)
    return np.maximum((~missing_mask).sum(axis=1), 1) / max(missing_mask.shape[1], 1)


def zero_features(X: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return `X` with 0 in the columns at `indices`."""
    if len(indices):
        X = X.copy()
        X[:, indices] = 0
    return X
