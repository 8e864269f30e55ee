"""The coefficients and centroids of the canonical discriminant functions."""

from dataclasses import dataclass

import numpy as np

from discerna.core.dataset import Dataset
from discerna.core.storable import storable
from discerna.estimators.discriminant.canonical import CanonicalAnalysis
from discerna.estimators.discriminant.linear_rule import compute_pooled_dof
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import ClassStats, invert_or_zero
from discerna.numerics.threads import split_into_blocks

# The size of the centered copy of a block of samples, in elements (8 MB).
_MAX_BLOCK_ELEMENTS = 2**20


@storable("discriminant.functions")
@dataclass(frozen=True, kw_only=True, eq=False)
class CanonicalFunctions:
    """The canonical functions `X @ coefficients + constants`.

    Attributes
    ----------
    features : tuple[str, ...]
        The variables that the functions and the classifier use.
    eigenvalues : ndarray of shape (n_functions,)
        The ratios of between-class to within-class scatter.
    coefficients, standardized_coefficients : ndarray of shape (n_features, n_functions)
        The weights of the variables, and those times their pooled within-class standard deviations.
    constants : ndarray of shape (n_functions,)
    structure : ndarray of shape (n_features, n_functions)
        The pooled within-class correlations of the variables with the functions.
    centroids : ndarray of shape (n_classes, n_functions)
    shrinkage : float
        The shrinkage of the pooled covariance.
    """

    features: tuple[str, ...]
    eigenvalues: np.ndarray
    coefficients: np.ndarray
    standardized_coefficients: np.ndarray
    constants: np.ndarray
    structure: np.ndarray
    centroids: np.ndarray
    shrinkage: float

    @property
    def correlations(self) -> np.ndarray:
        """The canonical correlations, `sqrt(eigenvalue / (1 + eigenvalue))`."""
        return np.sqrt(self.eigenvalues / (1 + self.eigenvalues))


def compute_canonical_functions(
    canonical: CanonicalAnalysis, data: Dataset, scores: np.ndarray, source_stats: ClassStats | None
) -> CanonicalFunctions:
    """Compute the standardized and the structure coefficients of the fitted `canonical`.

    With W the within-class scatter matrix and a the coefficients of a function, the structure coefficient
    of variable j is (W a)_j / sqrt(W_jj a'W a). W is taken from `source_stats` if those are given. Otherwise
    W a is computed, without forming W, from `data` (which has no missing values) and its `scores`.
    """
    coefficients = canonical.scalings_
    if source_stats is None:
        moments = Folds.from_training_set(data.X, data.codes).moments
        residuals = scores - canonical.centroids_[data.codes]
        cross_products = np.zeros(coefficients.shape)
        for block in split_into_blocks(len(data), len(coefficients), _MAX_BLOCK_ELEMENTS):
            cross_products += (data.X[block] - canonical.center_).T @ residuals[block]
        function_squares = (residuals**2).sum(axis=0)
    else:
        moments = source_stats.moments
        cross_products = source_stats.within @ coefficients
        function_squares = (coefficients * cross_products).sum(axis=0)
    feature_squares = moments.within_squares.reshape(-1, 1)
    pooled_std = np.sqrt(feature_squares / compute_pooled_dof(moments.counts))
    return CanonicalFunctions(
        features=data.features,
        eigenvalues=canonical.eigenvalues_,
        coefficients=coefficients,
        standardized_coefficients=coefficients * pooled_std,
        constants=-canonical.center_ @ coefficients,
        structure=cross_products * np.sqrt(invert_or_zero(feature_squares * function_squares)),
        centroids=canonical.centroids_,
        shrinkage=float(canonical.shrinkage_),
    )
