"""Cross-validation of PCA models with 0, 1, 2, ... components."""

from dataclasses import dataclass

import numpy as np

from discerna.commands.common.options import parse_refit_fold_count
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.errors import DiscernaError
from discerna.core.pipeline import FittedPipeline
from discerna.estimators.decomposition.pca import PCA
from discerna.model_selection.refit import cross_validate
from discerna.model_selection.splits import Fold, Splits
from discerna.numerics.principal_axes import compute_observed_squared_norms
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.threads import split_into_blocks

MAX_CANDIDATE_COMPONENTS = 20
"""The number of components that are fitted and cross-validated, unless more are requested."""
COMPONENT_PENALTY = 0.02
"""The reduction of the relative prediction error that a component must achieve to be suggested."""
_SUFFICIENT_VARIANCE_RATIO = 0.999
"""No further component is suggested once this proportion of the held-out variance is explained."""

_DEFAULT_FOLD_COUNT = 10
_MAX_SAMPLES = 10_000
"""Larger data are reduced to about this many samples, by drawing whole groups."""
_MIN_GROUP_COUNT = 10
_MAX_OPERATION_COUNT = 1e11
"""Budget of all refits together. On large data it skips folds, as a few hold out enough samples."""


@dataclass(frozen=True, eq=False)
class ReconstructionErrors:
    """The errors of some samples under the models with 0 to n_components components.

    Attributes
    ----------
    residuals : ndarray of shape (n_samples, n_components + 1)
        The squared residual distance Q of each sample.
    press : ndarray of shape (n_components + 1,)
        The sum of the squared errors of predicting each value from the other values of its sample.
        Unlike Q, it stops decreasing once the components describe noise.
    """

    residuals: np.ndarray
    press: np.ndarray

    @property
    def explained_variance_ratio(self) -> np.ndarray:
        """The cumulative proportion of the variance about the training mean, for 1 to n_components."""
        totals = self.residuals.sum(axis=0)
        return 1 - totals[1:] * invert_or_zero(totals[0])


@dataclass(frozen=True, eq=False)
class PCAValidation:
    """The `errors` of the held-out samples. `groups_per_sample` is below 1 if there are replicates."""

    errors: ReconstructionErrors
    n_folds: int
    groups_per_sample: float

    @property
    def relative_errors(self) -> np.ndarray:
        """The prediction error with 0 to n_components components, relative to that with none."""
        return self.errors.press / self.errors.press[0]

    @property
    def suggested_count(self) -> int:
        """The number of components with the lowest penalized prediction error. It may be 0."""
        penalties = COMPONENT_PENALTY * np.arange(len(self.relative_errors))
        best_count = np.argmin(self.relative_errors + penalties)
        sufficient_count = 1 + (self.errors.explained_variance_ratio < _SUFFICIENT_VARIANCE_RATIO).sum()
        return int(min(best_count, sufficient_count))


def cross_validate_components(
    pipeline: FittedPipeline, data: Dataset, n_components: int, folds: str | None, seed: int
) -> PCAValidation | None:
    """Refit the steps and the PCA in each fold, and evaluate 0 to `n_components` components.

    `folds` is the value of the option. Return None if the samples are too few or too similar.
    """
    groups = encode_groups(data.groups, len(data))
    n_groups = int(groups.max()) + 1
    shuffled_groups = np.random.default_rng(seed).permutation(n_groups)[groups]
    selected_mask = shuffled_groups < max(_MIN_GROUP_COUNT, n_groups * _MAX_SAMPLES / len(data))
    X = data.X if selected_mask.all() else data.X[selected_mask]
    shuffled_groups = shuffled_groups[selected_mask]

    n_folds = _DEFAULT_FOLD_COUNT if folds is None else parse_refit_fold_count(folds, n_groups)
    n_folds = min(n_folds, int(shuffled_groups.max()) + 1)
    splits = Splits((shuffled_groups % n_folds)[None])
    max_folds = max(2, int(_MAX_OPERATION_COUNT / (X.size * min(X.shape))))
    evaluated_folds = splits.list_folds()[:max_folds]
    if any(len(X) - len(fold.test_indices) < 2 for fold in evaluated_folds):
        return None

    def evaluate_fold(fitted: FittedPipeline, fold: Fold) -> ReconstructionErrors:
        return compute_reconstruction_errors(
            fitted.method, fitted.transform(X[fold.test_indices]), n_components
        )

    try:
        fold_errors = cross_validate(
            pipeline,
            X,
            None,
            splits,
            evaluate_fold,
            folds=evaluated_folds,
            stage="Cross-validating",
            parallel=False,
        )
    except DiscernaError:  # for example, the training samples of a fold are identical
        return None
    errors = _concatenate_errors(fold_errors)
    return PCAValidation(errors, n_folds, n_groups / len(data)) if errors.press[0] > 0 else None


def compute_reconstruction_errors(pca: PCA, X: np.ndarray, n_components: int) -> ReconstructionErrors:
    """Compute the errors of `X` (n_samples, n_features) under the first 0 to `n_components` of `pca`."""
    blocks = split_into_blocks(*X.shape)
    return _concatenate_errors([_compute_block_errors(pca, X[block], n_components) for block in blocks])


def _concatenate_errors(errors: list[ReconstructionErrors]) -> ReconstructionErrors:
    return ReconstructionErrors(
        np.vstack([item.residuals for item in errors]), np.sum([item.press for item in errors], axis=0)
    )


def _compute_block_errors(pca: PCA, X: np.ndarray, n_components: int) -> ReconstructionErrors:
    """Compute Q and the prediction errors in closed form.

    Under probabilistic PCA with noise variance s2, loadings p_a and score variances v_a, the precision
    matrix is proportional to P = I - sum_a w_a p_a p_a', with w_a = 1 - s2 / v_a. The error of predicting
    x_j from the other values of x by its conditional mean is (P x)_j / P_jj.
    """
    residuals = np.empty((len(X), n_components + 1))
    press = np.empty(n_components + 1)
    has_missing = np.isnan(X.sum())
    X_standardized = np.nan_to_num((X - pca.mean_) / pca.scale_)
    for count in range(n_components + 1):
        model = pca.truncate(count)
        if has_missing and count > 0:  # The imputed values depend on the model.
            X_standardized = model.standardize(X)
        axes = model.components_
        scores = X_standardized @ axes.T
        residuals[:, count] = compute_observed_squared_norms(X_standardized - scores @ axes, X)
        weights = 1 - model.noise_variance_ / model.explained_variance_
        prediction_errors = (X_standardized - (scores * weights) @ axes) / (1 - weights @ axes**2)
        press[count] = compute_observed_squared_norms(prediction_errors, X).sum()
    return ReconstructionErrors(residuals, press)
