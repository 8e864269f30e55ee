"""Supervised weighting of features by their effect size."""

from typing import override

import numpy as np

from discerna.core.base import AFFINE_INVARIANCES, EstimatorMetadata, Parameter, ProblemSize, Step
from discerna.core.storable import storable
from discerna.numerics.fold_views import RescaledFolds
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import Moments, invert_or_zero
from discerna.preprocessing.syntax import StepSyntax


@storable("step.relevance", fitted=("factor_", "mean_"))
class WeighByRelevance(Step):
    """Autoscale each feature, then weight it by eta squared, its between-class fraction of variance.

    Uninformative features are shrunk instead of removed, so informative ones dominate distances.

    Parameters
    ----------
    power : float, default=1.0
        Exponent of eta squared. 0 gives plain autoscaling.

    Attributes
    ----------
    mean_ : ndarray of shape (n_features,)
        Training means.
    factor_ : ndarray of shape (n_features,)
        Weights divided by the standard deviations.

    References
    ----------
    D. Wettschereck, D. W. Aha and T. Mohri, "A review and empirical evaluation of feature weighting
    methods for a class of lazy learning algorithms", Artificial Intelligence Review 11, 273-314, 1997.

    Examples
    --------
    >>> from discerna.preprocessing import WeighByRelevance
    >>> X = [[0, 1], [0, 2], [4, 1], [4, 2]]
    >>> WeighByRelevance().fit(X, ["a", "a", "b", "b"]).factor_.round(2).tolist()
    [0.43, 0.0]
    """

    metadata = EstimatorMetadata(
        "supervised η² weighting",
        (Parameter("power", "The exponent of eta squared.", float, minimum=0, maximum=4),),
        AFFINE_INVARIANCES,
    )
    syntax = (StepSyntax("relevance", "Autoscale, then weight each variable by its eta squared."),)
    requires_y = True

    def __init__(self, power: float = 1.0) -> None:
        self.power = power

    @override
    def transform_folds(self, folds: Folds) -> Folds:
        return RescaledFolds(folds, folds.moments.mean, self._compute_factors(folds.moments))

    @override
    def estimate_fold_memory(self, size: ProblemSize) -> int:
        return size.n_features * min(size.n_samples, size.n_features)

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        moments = Folds.from_training_set(X, y_encoded).moments
        self.mean_ = moments.mean[0]
        self.factor_ = self._compute_factors(moments)[0]

    def _transform(self, X: np.ndarray) -> np.ndarray:
        return (X - self.mean_) * self.factor_

    def _compute_factors(self, moments: Moments) -> np.ndarray:
        return moments.eta_squared**self.power * invert_or_zero(moments.std)
