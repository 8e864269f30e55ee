"""A view of folds in which each fold has its own subset of the features."""

import numpy as np

from discerna.numerics.cache import locked_cached_property
from discerna.numerics.fold_views import FoldView
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import ClassStats, Moments
from discerna.preprocessing.stepwise import MAX_SCATTER_FEATURES


class SelectedFeatureFolds(FoldView):
    """The features `feature_indices`, of shape (n_folds, n_selected), of the folds `parent`.

    For tall data the statistics are submatrices of the parent's, so the samples are not copied.
    """

    def __init__(self, parent: Folds, feature_indices: np.ndarray) -> None:
        super().__init__(parent, feature_indices.shape[1])
        self.feature_indices = feature_indices

    @property
    def X(self) -> np.ndarray:
        return self.get_or_compute("X", lambda: self._select_features(self.parent.X))

    @locked_cached_property
    def X_test(self) -> np.ndarray:
        return self._select_features(self.parent.X_test)

    def _select_features(self, values: np.ndarray) -> np.ndarray:
        return np.take_along_axis(values, self.feature_indices[:, None], axis=2)

    def _compute_class_stats(self, by_class: bool) -> ClassStats:
        n_features = self.parent.n_features
        class_scatter_exceeds_data = by_class and self.n_classes * n_features > self.n_samples
        if self.parent.is_wide or n_features > MAX_SCATTER_FEATURES or class_scatter_exceeds_data:
            return self._compute_training_stats(self.X, by_class)
        stats = self.parent.get_class_stats(by_class)
        column_indices = self.feature_indices[:, None, None, :]
        scatter_rows = np.take_along_axis(stats.scatter, column_indices.mT, axis=2)
        scatter = np.take_along_axis(scatter_rows, column_indices, axis=3)
        return ClassStats(stats.counts, self._select_features(stats.means), scatter)

    def _compute_moments(self) -> Moments:
        return self.get_class_stats().moments
