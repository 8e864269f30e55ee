"""The fit, scores and fast cross-validation that QDA and RDA share."""

from typing import override

import numpy as np
from numpy.typing import ArrayLike

from discerna.core.base import (
    Grid,
)
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.estimators.discriminant.base import (
    MIN_SAMPLES_PER_DIMENSION,
    ClassStatsClassifier,
    compute_log_priors,
    group_grid_points,
    resolve_priors,
)
from discerna.estimators.discriminant.covariance import compute_class_covariances
from discerna.estimators.discriminant.linear_rule import (
    compute_target_variances,
    count_varying_features,
    estimate_oas_shrinkage,
    scale_folds,
)
from discerna.estimators.discriminant.quadratic_rule import (
    ClassCovariances,
    compute_log_densities,
    compute_squared_coordinates,
    compute_squared_mahalanobis,
    decompose_class_covariances,
)
from discerna.numerics.folds import Folds
from discerna.numerics.threads import map_threads, split_into_blocks

# A feature is named as part of a singular direction if its weight exceeds this fraction of the largest.
_MIN_REPORTED_WEIGHT = 0.01
QUADRATIC_FITTED_ATTRIBUTES = (
    "axes_",
    "basis_",
    "center_",
    "centered_means_",
    "classes_",
    "means_",
    "priors_",
    "shrinkage_",
    "variances_",
)


class QuadraticClassifier(ClassStatsClassifier):
    """Base class of Gaussian classifiers with a covariance for each class."""

    requires_class_scatter = True
    priors: ArrayLike | None
    shrinkage: float | str
    _target_variances: np.ndarray | None = None

    @property
    def covariance_(self) -> np.ndarray:
        """The covariances that the rule uses, of shape (n_classes, n_features, n_features)."""
        covariances = (self.axes_ * self.variances_[:, None]) @ self.axes_.mT
        return compute_class_covariances(self.basis_, covariances, self.shrinkage_, self._target_variances)

    @override
    def cross_validate_folds(self, folds: Folds, grid: Grid) -> np.ndarray:
        points = self._expand_to_rda_grid(grid)
        scores = np.empty((len(points), *folds.test_indices.shape, folds.n_classes))
        for shared_params, indices in group_grid_points(points, "pooling", "target"):
            scaled_folds, _ = scale_folds(folds, standardize=shared_params["target"] == "diagonal")
            covariances, auto_shrinkage = _estimate_covariances(scaled_folds, shared_params["pooling"])
            pca = scaled_folds.pca
            coordinates = compute_squared_coordinates(pca.test_scores, pca.centered_means, covariances.axes)
            for index in indices:
                shrinkage = _resolve_shrinkage(points[index]["shrinkage"], auto_shrinkage)
                variances = covariances.shrink_variances(shrinkage)
                distances = compute_squared_mahalanobis(coordinates, variances)
                scores[index] = compute_log_densities(distances, variances)
                scores[index] += compute_log_priors(points[index]["priors"], folds)
        return scores

    def _expand_to_rda_grid(self, grid: Grid) -> Grid:
        """Return the values of all of `RDA`'s parameters at each point. `pooling` may be "auto"."""
        return self.expand_grid(grid)

    def _fit_folds(self, folds: Folds) -> None:
        (params,) = self._expand_to_rda_grid([{}])
        scaled_folds, factors = scale_folds(folds, standardize=params["target"] == "diagonal")
        covariances, auto_shrinkage = _estimate_covariances(scaled_folds, params["pooling"])
        shrinkage = _resolve_shrinkage(self.shrinkage, auto_shrinkage)
        variances = covariances.shrink_variances(shrinkage)[0]
        if np.isnan(variances).any():
            reason = self._describe_singularity(scaled_folds)
            raise DiscernaError(
                f"{self.metadata.title} cannot be fitted without shrinkage: {reason}. "
                "Use RDA with shrinkage, fewer variables, or principal components."
            )
        if auto_shrinkage[0] > 0:
            reason = self._describe_singularity(scaled_folds)
            notify(f"QDA mixed each class's covariance with the pooled covariance, as RDA does: {reason}.")
        self.shrinkage_ = float(shrinkage[0])
        self.priors_ = np.array(resolve_priors(self.priors, folds.class_counts[0]))
        self.means_ = folds.moments.means[0]
        self.center_ = folds.moments.mean[0]
        self.basis_ = scaled_folds.map_to_features(np.eye(variances.shape[1])[None])[0] * factors.T
        self.centered_means_ = scaled_folds.pca.centered_means[0]
        self.axes_ = covariances.axes[0]
        self.variances_ = variances
        self._target_variances = compute_target_variances(folds.moments, params["target"] == "diagonal")[0]

    def _compute_scores(self, X: np.ndarray) -> np.ndarray:
        log_densities = compute_log_densities(self._compute_squared_distances(X), self.variances_)
        return log_densities + np.log(self.priors_)

    def _compute_squared_distances(self, X: np.ndarray) -> np.ndarray:
        """Compute the squared Mahalanobis distances (n_samples, n_classes) to the class means."""

        def compute_block(block: slice) -> np.ndarray:
            projected = (X[block] - self.center_) @ self.basis_
            coordinates = compute_squared_coordinates(projected, self.centered_means_, self.axes_)
            return compute_squared_mahalanobis(coordinates, self.variances_)

        blocks = split_into_blocks(len(X), self.variances_.size, max_elements=2**19)
        return np.concatenate(map_threads(compute_block, blocks))

    def _describe_singularity(self, folds: Folds) -> str:
        """Return a clause that names a class whose covariance is singular or poorly determined, and why."""
        class_counts = folds.class_counts[0]
        smallest_class = int(class_counts.argmin())
        if class_counts[smallest_class] > folds.pca.rank[0]:
            covariances = decompose_class_covariances(folds, pooling=np.zeros(1))
            is_singular = covariances.singular_mask[0]
            if is_singular.any():
                singular_class = int(is_singular.argmax())
                null_direction = covariances.axes[:, singular_class, :, :1]
                weights = np.abs(folds.map_to_features(null_direction)[0, :, 0])
                feature_indices = np.flatnonzero(weights > _MIN_REPORTED_WEIGHT * weights.max())
                features = format_list(map(self.describe_feature, feature_indices.tolist()))
                problem = "is constant" if len(feature_indices) == 1 else "are linearly dependent"
                return f"in class {self.get_class_name(singular_class)}, {features} {problem}"
        return (
            f"class {self.get_class_name(smallest_class)} has {int(class_counts[smallest_class])} samples, "
            f"too few for a covariance of {folds.n_features} variables"
        )


def _estimate_covariances(folds: Folds, pooling: float | str) -> tuple[ClassCovariances, np.ndarray]:
    """Return the class covariances, and the value (n_folds,) of `shrinkage="auto"` that goes with them.

    With `pooling="auto"`, a fold is regularized only if a class covariance is singular or poorly determined.
    """
    zeros = np.zeros(len(folds))
    if pooling != "auto":
        return decompose_class_covariances(folds, np.full(len(folds), float(pooling))), zeros
    min_class_size = folds.class_counts.min(axis=1)
    is_well_determined = min_class_size >= MIN_SAMPLES_PER_DIMENSION * folds.pca.rank
    if is_well_determined.any():
        covariances = decompose_class_covariances(folds, pooling=zeros)
        is_well_determined &= ~covariances.singular_mask.any(axis=1)
        if is_well_determined.all():
            return covariances, zeros
    # The pooled covariance is weighted like one extra degree of freedom per feature in the smallest class.
    n_features = count_varying_features(folds.moments)
    auto_pooling = n_features / np.maximum(n_features + min_class_size - 1, 1)
    covariances = decompose_class_covariances(folds, np.where(is_well_determined, 0, auto_pooling))
    return covariances, np.where(is_well_determined, 0, estimate_oas_shrinkage(folds))


def _resolve_shrinkage(shrinkage: float | str, auto_shrinkage: np.ndarray) -> np.ndarray:
    return auto_shrinkage if shrinkage == "auto" else np.full(len(auto_shrinkage), float(shrinkage))
