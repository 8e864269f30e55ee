"""Canonical (Kullback-Rao) discriminant analysis, with optional condensation."""

from typing import override

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import TransformerMixin

from discerna.core.base import (
    AFFINE_INVARIANCES,
    Cost,
    EstimatorMetadata,
    FastValidationResult,
    Grid,
    Parameter,
    ProblemSize,
)
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.feature_names import validate_input_features
from discerna.core.formatting import format_count
from discerna.core.storable import storable
from discerna.estimators.discriminant.base import EQUAL_PRIORS
from discerna.estimators.discriminant.lda import LDA
from discerna.estimators.discriminant.linear_rule import LinearRule, compute_pooled_dof
from discerna.numerics.folds import Folds
from discerna.numerics.gram import compute_inverse_sqrt
from discerna.numerics.scatter import compute_class_stats

# An eigenvalue below this fraction of the largest one, or of 1, is rounding error.
_EIGENVALUE_TOLERANCE = 1e-11
_MAX_GRID_POINTS = 12


@storable(
    "estimator.canonical",
    fitted=(
        "bias_",
        "center_",
        "centroids_",
        "classes_",
        "coef_",
        "eigenvalues_",
        "means_",
        "priors_",
        "scalings_",
        "shrinkage_",
    ),
    optional=("block_scalings_",),
)
class CanonicalAnalysis(TransformerMixin, LDA):
    """Canonical discriminant analysis: classification on the directions that best separate the classes.

    The canonical functions a solve B a = lambda W a for the between-class and within-class scatter. Each has
    unit pooled variance and a positive largest coefficient. Samples are classified by their distances to
    the class centroids on these functions and by the priors. With all functions, this equals `LDA`.

    Parameters
    ----------
    n_components : int, default=None
        Number of functions to keep. If None, all of them, which is at most n_classes - 1.
    priors : "equal" or array-like of shape (n_classes,), default=None
        Class priors. If None, the class proportions of the training samples.
    shrinkage : "auto" or float in [0, 1], default="auto"
        Shrinkage of the pooled covariance, as in `LDA`.
    target : {"diagonal", "spherical"}, default="diagonal"
        Shrinkage target, as in `LDA`.
    condensation : int, default=0
        Degree of Sorokin's condensation. Each training sample is concatenated with this many other samples
        of its class, and each new sample with copies of itself. This adds no information and inflates the
        eigenvalues, so it is for exploration only.
    random_state : int, default=0
        Seed for drawing the samples that condensation concatenates.

    Attributes
    ----------
    scalings_ : ndarray of shape (n_features, n_components)
        Raw coefficients of the functions. `transform` applies them to `X - center_`.
    block_scalings_ : ndarray of shape (condensation + 1, n_features, n_components)
        Coefficients of each concatenated block, whose sum is `scalings_`. Set only with condensation.
    eigenvalues_ : ndarray of shape (n_functions,)
        Eigenvalues of all functions, in decreasing order.
    centroids_ : ndarray of shape (n_classes, n_components)
        Class means of the functions.
    classes_, priors_, means_, center_, shrinkage_, coef_, bias_, intercept_ : ndarray or float
        As in `LDA`. The scores use only the functions that are kept.

    References
    ----------
    Rao, C. R. (1948). The utilization of multiple measurements in problems of biological classification.
    Journal of the Royal Statistical Society B, 10(2).

    Examples
    --------
    >>> from discerna import CanonicalAnalysis
    >>> from sklearn.datasets import load_iris
    >>> CanonicalAnalysis().fit(*load_iris(return_X_y=True)).eigenvalues_.round(3).tolist()
    [32.192, 0.285]
    """

    metadata = EstimatorMetadata(
        "Canonical analysis",
        parameters=(
            Parameter("n_components", "Number of canonical functions.", int, minimum=1),
            *LDA.metadata.parameters,
            Parameter("condensation", "Degree of condensation, for exploration.", int, minimum=0, maximum=20),
        ),
        invariances=AFFINE_INVARIANCES,
        complexity_parameter="n_components",
        flexibility=2,
        command_defaults=EQUAL_PRIORS,
        diagnostics="gaussian",
        cost=Cost(
            seconds=8.5e-4, overhead=3e-4, samples=0.5, features=0.5, classes=0.3, uses_principal_axes=True
        ),
    )

    scalings_: np.ndarray

    def __init__(
        self,
        n_components: int | None = None,
        priors: ArrayLike | None = None,
        shrinkage: float | str = "auto",
        target: str = "diagonal",
        condensation: int = 0,
        random_state: int = 0,
    ) -> None:
        super().__init__(priors, shrinkage, target)
        self.n_components = n_components
        self.condensation = condensation
        self.random_state = random_state

    def transform(self, X: ArrayLike) -> np.ndarray:
        """Evaluate the canonical functions.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Samples to transform.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Canonical scores.
        """
        return self._transform(self._validate_new_data(X))

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the names of the canonical functions.

        Parameters
        ----------
        input_features : array-like of str, default=None
            Names of the input features, which are only checked against those seen in `fit`.

        Returns
        -------
        ndarray of str objects
            The names "function1", "function2" and so on.
        """
        validate_input_features(self, input_features)
        return np.array([f"function{index + 1}" for index in range(self.scalings_.shape[1])], dtype=object)

    def compute_condensed_scores(self, X: np.ndarray, y_encoded: np.ndarray) -> np.ndarray:
        """Evaluate the canonical functions on the condensed training samples.

        With condensation, these scores cluster more tightly than those of new samples can.

        Parameters
        ----------
        X : ndarray of shape (n_samples, n_features)
            The training samples, in the order in which they were fitted.
        y_encoded : ndarray of shape (n_samples,)
            Index of each sample's class.

        Returns
        -------
        ndarray of shape (n_samples, n_components)
            Canonical scores. Without condensation, they equal those of `transform`.
        """
        block_scalings = self.block_scalings_ if self.condensation else self.scalings_[None]
        centered = X - self.center_
        scores = np.zeros((len(X), self.scalings_.shape[1]))
        for sample_indices, scalings in zip(self._draw_block_indices(y_encoded), block_scalings):
            scores += centered[sample_indices] @ scalings
        return scores

    @override
    def build_search_grid(self, size: ProblemSize) -> Grid:
        max_components = min(size.n_classes - 1, size.n_features)
        component_counts = np.unique(np.geomspace(1, max_components, _MAX_GRID_POINTS).round())
        return [{"n_components": int(n_components)} for n_components in component_counts]

    @override
    def cross_validate_folds(self, folds: Folds, grid: Grid) -> np.ndarray | None:
        if any(params["condensation"] for params in self.expand_grid(grid)):
            return None
        return super().cross_validate_folds(folds, grid)

    @override
    def cross_validate_samples(
        self, X: np.ndarray, y: np.ndarray, fold_indices: np.ndarray, grid: Grid, return_scores: bool
    ) -> FastValidationResult | None:
        if not self._is_equivalent_to_lda(grid, n_classes=y.max() + 1):
            return None
        return super().cross_validate_samples(X, y, fold_indices, grid, return_scores)

    @override
    def _reduce_rule(self, rule: LinearRule, folds: Folds, points: Grid) -> tuple[np.ndarray, np.ndarray]:
        means = folds.pca.centered_means
        _, scalings = _solve_canonical_functions(rule.coefficients, means, folds.class_counts)
        component_counts = np.array([params["n_components"] or folds.n_classes for params in points])
        scalings *= np.arange(scalings.shape[-1]) < component_counts[:, None, None, None]
        centroids = means @ scalings
        return scalings @ centroids.mT, -0.5 * np.vecdot(centroids, centroids)

    def _is_equivalent_to_lda(self, grid: Grid, n_classes: int) -> bool:
        """Return whether every point of `grid` keeps all functions and has no condensation."""
        return all(
            not params["condensation"] and (params["n_components"] or n_classes) >= n_classes - 1
            for params in self.expand_grid(grid)
        )

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray, sample_weight: np.ndarray | None = None) -> None:
        if not self.condensation:
            super()._fit(X, y_encoded, sample_weight)
            return
        if sample_weight is not None:
            raise DiscernaError("sample_weight cannot be combined with condensation.")
        n_features = X.shape[1]
        X_condensed = np.hstack([X[sample_indices] for sample_indices in self._draw_block_indices(y_encoded)])
        self._fit_functions(Folds.from_training_set(X_condensed, y_encoded))
        self.block_scalings_ = self.scalings_.reshape(self.condensation + 1, n_features, -1)
        self.scalings_ = self.block_scalings_.sum(axis=0)
        self.means_ = self.means_[:, :n_features]
        self.center_ = self.center_[:n_features]
        self._covariance = None
        # Single samples have a larger variance than condensed ones, which the probabilities must reflect.
        score_stats = compute_class_stats(self._transform(X), y_encoded, len(self.classes_))
        score_variance = np.diag(score_stats.within).mean() / compute_pooled_dof(score_stats.counts)
        self._set_coefficients(max(score_variance, 1))

    def _fit_folds(self, folds: Folds) -> None:
        if self.condensation:
            raise DiscernaError("Condensation requires the samples, not their statistics. Use fit.")
        self._fit_functions(folds)
        self._set_coefficients(score_variance=1)

    def _fit_functions(self, folds: Folds) -> None:
        """Fit LDA, and derive the canonical functions from its coefficients."""
        super()._fit_folds(folds)
        class_counts, centered_means = folds.class_counts[0], folds.moments.centered_means[0]
        eigenvalues, scalings = _solve_canonical_functions(self.coef_.T, centered_means, class_counts)
        # Equal class means give one function that is zero.
        n_functions = max(int(np.count_nonzero(eigenvalues)), 1)
        self.eigenvalues_ = eigenvalues[:n_functions] / compute_pooled_dof(class_counts)

        n_components = self.n_components or n_functions
        if n_components > n_functions:
            available = format_count(n_functions, "canonical function")
            notify(f"The classes have only {available}, not {n_components}.")
            n_components = n_functions
        scalings = scalings[:, :n_components]
        largest = np.take_along_axis(scalings, np.abs(scalings).argmax(axis=0)[None], axis=0)
        self.scalings_ = np.where(largest < 0, -scalings, scalings)
        self.centroids_ = centered_means @ self.scalings_

    def _set_coefficients(self, score_variance: float) -> None:
        """Set the linear rule for spherical classes with `score_variance` on the canonical functions."""
        self.coef_ = self.centroids_ @ self.scalings_.T / score_variance
        self.bias_ = np.log(self.priors_) - (self.centroids_**2).sum(axis=1) / (2 * score_variance)

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.center_) @ self.scalings_

    def _draw_block_indices(self, y_encoded: np.ndarray) -> list[np.ndarray]:
        """Return the sample indices of each concatenated block. The first block is the identity.

        In each further block, a sample is paired with its successor in a random cycle through its class.
        """
        rng = np.random.default_rng(self.random_state)
        n_samples = len(y_encoded)
        # The successor of each position, when the samples are sorted by class.
        class_ends = np.cumsum(np.bincount(y_encoded))
        successors = np.arange(1, n_samples + 1)
        successors[class_ends - 1] = np.r_[0, class_ends[:-1]]
        block_indices = [np.arange(n_samples)]
        for _ in range(self.condensation):
            order = np.lexsort((rng.random(n_samples), y_encoded))
            block_indices.append(order[successors][np.argsort(order)])
        return block_indices


def _solve_canonical_functions(
    coefficients: np.ndarray, means: np.ndarray, class_counts: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the decreasing eigenvalues (..., k) of S^-1 B and the functions (..., p, k).

    `coefficients` (..., p, K) are those of LDA, S^-1 `means`', and k = min(K - 1, p). Let M hold the centered
    `means` (..., K, p), weighted by the square roots of `class_counts` (..., K). Each eigenvector v of the
    small matrix M S^-1 M' gives a function a = S^-1 M' v. Both results are zero beyond the rank.
    """
    n_classes, n_features = means.shape[-2:]
    sqrt_counts = np.sqrt(class_counts)[..., None]
    weighted_means, weighted_coefficients = sqrt_counts * means, coefficients * sqrt_counts.mT
    if n_features < n_classes:  # an orthonormal basis of the columns of M gives a smaller matrix
        basis, weighted_means = np.linalg.qr(weighted_means)
        weighted_coefficients = weighted_coefficients @ basis
    mean_products = weighted_means @ weighted_coefficients
    eigenvalues, eigenvectors = np.linalg.eigh((mean_products + mean_products.mT) / 2)
    eigenvalues, eigenvectors = eigenvalues[..., :-n_classes:-1], eigenvectors[..., :-n_classes:-1]
    is_positive = eigenvalues > _EIGENVALUE_TOLERANCE * np.maximum(eigenvalues[..., :1], 1)
    eigenvalues = np.where(is_positive, eigenvalues, 0)
    return eigenvalues, weighted_coefficients @ eigenvectors * compute_inverse_sqrt(eigenvalues)[..., None, :]
