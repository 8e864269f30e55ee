"""The base class of centering, autoscaling and Pareto scaling."""

from typing import ClassVar, Self, override

import numpy as np

from discerna.core.base import ProblemSize, Step
from discerna.numerics.fold_views import RescaledFolds, SummaryFolds
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import ClassStats, invert_or_zero


class ScalingStep(Step):
    """Compute (x - mean) / std ** `power` with the training moments. A constant feature scales to 0."""

    power: ClassVar[float]

    def fit_stats(self, stats: ClassStats) -> Self:
        """Fit the step from sufficient statistics, without the samples.

        Parameters
        ----------
        stats : ClassStats
            Counts, means and scatter, for example merged over the chunks of a file.

        Returns
        -------
        ScalingStep
            The fitted step.
        """
        self.n_features_in_ = stats.means.shape[1]
        self._fit_single_fold(SummaryFolds(stats[None]))
        return self

    @override
    def transform_folds(self, folds: Folds) -> Folds | None:
        return RescaledFolds(folds, folds.moments.mean, self._compute_factors(folds))

    @override
    def estimate_fold_memory(self, size: ProblemSize) -> int:
        return size.n_features * min(size.n_samples, size.n_features)

    def _fit(self, X: np.ndarray, y_encoded: np.ndarray | None) -> None:
        self._fit_single_fold(Folds.from_training_set(X))

    def _fit_single_fold(self, folds: Folds) -> None:
        self.mean_ = folds.moments.mean[0]
        self.factor_ = self._compute_factors(folds)[0]

    def _transform(self, X: np.ndarray) -> np.ndarray:
        X_scaled = X - self.mean_
        X_scaled *= self.factor_
        return X_scaled

    def _compute_factors(self, folds: Folds) -> np.ndarray:
        return invert_or_zero(folds.moments.std**self.power)
