"""Univariate effect sizes, and the permutation importance of the features for the best pipeline."""

from dataclasses import dataclass, replace

import numpy as np

from discerna.commands.common.missing_values import contains_nan
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.pipeline import FittedPipeline
from discerna.core.storable import storable
from discerna.model_selection.blending import average_probabilities
from discerna.model_selection.job import get_stateless_prefix
from discerna.model_selection.metrics import compute_balanced_weights
from discerna.model_selection.refit import cross_validate
from discerna.model_selection.sampling import draw_balanced_sample
from discerna.model_selection.splits import Fold, make_splits
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import encode_one_hot
from discerna.numerics.spectral_detection import is_spectral_data
from discerna.numerics.threads import split_into_blocks
from discerna.preprocessing import FillGaps

_FOLD_COUNT = 4
_MAX_FEATURE_GROUPS = 30
"""Number of features, or of spectral bands, that are permuted. Each costs one prediction per fold."""
_MAX_SAMPLES = 600
_MAX_ELEMENTS = 2e6
"""Bound on the size of X. `_MIN_SAMPLES_PER_CLASS` takes precedence over it and over `_MAX_SAMPLES`."""
_MIN_SAMPLES_PER_CLASS = 12
_MAX_PROBABILITIES = 30_000
"""Bound on held-out samples times classes. Beyond it only some folds are evaluated, and at least one."""
# To reduce sampling noise, a small fold is repeated up to this many samples and elements.
_MAX_REPEATED_SAMPLES = 100
_MAX_REPEATED_ELEMENTS = 5e4
_MAX_STACKED_ELEMENTS = 2**18
"""The permuted copies of a fold are predicted together up to this size, since each call has an overhead."""


@storable("compare.feature_importance")
@dataclass(frozen=True, eq=False)
class FeatureImportance:
    """Two measures of the importance of each feature.

    Attributes
    ----------
    eta_squared : ndarray of shape (n_features,)
        Between-class sum of squares over total sum of squares.
    brier_increases : ndarray of shape (n_features,)
        Increase of the cross-validated Brier score when the feature, or its spectral band, is permuted.
        NaN if it was not measured.
    """

    eta_squared: np.ndarray
    brier_increases: np.ndarray


def compute_feature_importance(
    pipeline: FittedPipeline, inverse_temperature: float, data: Dataset, seed: int
) -> FeatureImportance:
    """Compute the importance of the features of `data` for the unfitted `pipeline`.

    Spectra are permuted one band at a time. In other data, only the features with the largest effect
    sizes are permuted, and the indicators of a categorical column together.
    """
    is_spectral = is_spectral_data(data.X)
    if is_spectral:
        pipeline, data = _apply_stateless_steps(pipeline, data)
    X_imputed = FillGaps().fit_transform(data.X) if contains_nan(data.X) else data.X
    eta_squared = Folds.from_training_set(X_imputed, data.codes).moments.eta_squared[0]
    n_features = len(eta_squared)
    if is_spectral:
        feature_groups = np.array_split(np.arange(n_features), _MAX_FEATURE_GROUPS)
    else:
        column_indices = np.arange(n_features)
        for indices in data.indicator_columns.values():
            column_indices[indices] = indices[0]
        columns = list(dict.fromkeys(column_indices[np.argsort(-eta_squared, kind="stable")].tolist()))
        feature_groups = [
            np.flatnonzero(column_indices == column) for column in columns[:_MAX_FEATURE_GROUPS]
        ]

    n_samples = max(
        int(min(_MAX_ELEMENTS / n_features, _MAX_SAMPLES)), _MIN_SAMPLES_PER_CLASS * len(data.classes)
    )
    if n_samples < len(data):
        data = data.take(draw_balanced_sample(data, n_samples, seed))
    group_increases = _compute_permutation_importance(
        pipeline, inverse_temperature, data, feature_groups, seed
    )
    brier_increases = np.full(n_features, np.nan)
    for feature_indices, increase in zip(feature_groups, group_increases):
        brier_increases[feature_indices] = increase
    return FeatureImportance(eta_squared, brier_increases)


def _apply_stateless_steps(pipeline: FittedPipeline, data: Dataset) -> tuple[FittedPipeline, Dataset]:
    """Move the leading steps that correct each spectrum by itself from `pipeline` into `data`.

    Otherwise a permuted band would mainly measure the baseline of the spectrum that it came from.
    """
    n_applied = 0
    for step in get_stateless_prefix(tuple(pipeline.steps)):
        X_transformed = step.fit(data.X)._transform(data.X)
        if X_transformed.shape != data.X.shape:
            break
        data = replace(data, X=X_transformed)
        n_applied += 1
    return FittedPipeline(pipeline.steps[n_applied:], pipeline.method), data


def _compute_permutation_importance(
    pipeline: FittedPipeline,
    inverse_temperature: float,
    data: Dataset,
    feature_groups: list[np.ndarray],
    seed: int,
) -> np.ndarray:
    """Return, for each group, the increase of the class-balanced Brier score on held-out samples.

    The group's values are replaced by those of samples drawn at random, with replacement.
    """
    rng = np.random.default_rng(seed)
    X, y_encoded = data.X, data.codes
    n_classes = len(data.classes)
    Y = encode_one_hot(y_encoded, n_classes)
    sample_weights = compute_balanced_weights(y_encoded)

    def evaluate_fold(fitted: FittedPipeline, fold: Fold) -> np.ndarray:
        n_test = len(fold.test_indices)
        max_repeats = min(_MAX_REPEATED_ELEMENTS / (n_test * X.shape[1]), _MAX_REPEATED_SAMPLES // n_test)
        n_repeats = max(1, int(max_repeats))
        indices = np.tile(fold.test_indices, n_repeats)
        X_test = X[indices]
        X_replacement = X[rng.integers(len(X), size=len(indices))]

        def compute_losses(groups: list[np.ndarray]) -> np.ndarray:
            X_permuted = np.tile(X_test, (len(groups), 1, 1))
            for X_copy, feature_indices in zip(X_permuted, groups):
                X_copy[:, feature_indices] = X_replacement[:, feature_indices]
            X_stacked = X_permuted.reshape(-1, X.shape[1])
            probabilities = average_probabilities([fitted], [inverse_temperature], X_stacked)
            errors = probabilities.reshape(len(groups), len(indices), n_classes) - Y[indices]
            return (errors**2).sum(axis=2) @ sample_weights[indices] / n_repeats

        groups = [np.zeros(0, dtype=int), *feature_groups]  # the first copy is not permuted
        blocks = split_into_blocks(len(groups), X_test.size, _MAX_STACKED_ELEMENTS)
        losses = np.concatenate([compute_losses(groups[block]) for block in blocks])
        return losses[1:] - losses[0]

    with collect_notices():
        splits = make_splits(_FOLD_COUNT, y_encoded, data.groups, seed=seed)
    folds = [
        fold
        for fold in splits.list_folds()
        if len(np.unique(y_encoded[splits.get_train_mask(fold.repeat, fold.index)])) == n_classes
    ]
    n_evaluated = max(1, min(_FOLD_COUNT, _FOLD_COUNT * _MAX_PROBABILITIES // Y.size))
    try:
        increases = cross_validate(
            pipeline,
            X,
            y_encoded,
            splits,
            evaluate_fold,
            folds=folds[:n_evaluated],
            stage="Measuring the importance of the variables",
            parallel=False,  # the folds share `rng`
        )
    except DiscernaError:
        return np.full(len(feature_groups), np.nan)  # the pipeline needs more samples than these folds have
    return sum(increases, np.zeros(len(feature_groups))) * (_FOLD_COUNT / n_evaluated)
