"""Batches of folds that are derived from other folds, or from class statistics alone.

A view computes its statistics from its parent's where it can, without a pass over the samples. The shapes
are those of `discerna.numerics.folds`.
"""

import copy
from typing import override

import numpy as np

from discerna.numerics.cache import locked_cached_property
from discerna.numerics.folds import MAX_CHEAP_SCATTER_FEATURES, FoldData, FoldPCA, Folds
from discerna.numerics.gram import compute_gram
from discerna.numerics.scatter import ClassStats, Moments, compute_class_stats

# Class scatter is computed for at least this many components, so that smaller counts share one pass.
_MIN_SCATTER_COMPONENTS = 20


class SummaryFolds(Folds):
    """Folds whose training samples are known only by their statistics, as for a chunked file.

    `n_samples` is 0, and attributes that need the training samples are unavailable.

    Parameters
    ----------
    stats : ClassStats
        Statistics of the training samples, with a leading axis of F folds.
    X_test : ndarray of shape (F, m, p), default=None
        Test samples. If None, there are none.
    """

    def __init__(self, stats: ClassStats, X_test: np.ndarray | None = None) -> None:
        n_folds, n_classes, n_features = stats.means.shape
        if X_test is None:
            X_test = np.zeros((n_folds, 0, n_features))
        empty_data = FoldData(np.zeros((0, n_features)), np.zeros(0, dtype=int), n_classes)
        test_shape = X_test.shape[:2]
        super().__init__(empty_data, np.zeros(test_shape, dtype=int), np.ones(test_shape, dtype=bool))
        self._stats = stats
        self._X_test = X_test

    @property
    @override
    def is_wide(self) -> bool:
        return False

    @locked_cached_property
    @override
    def class_counts(self) -> np.ndarray:
        return self._stats.counts

    @locked_cached_property
    @override
    def X_test(self) -> np.ndarray:
        return self._X_test

    @override
    def _compute_class_stats(self, by_class: bool) -> ClassStats:
        return self._stats if by_class else self._stats.pool_classes()

    @override
    def _compute_moments(self) -> Moments:
        return self._stats.moments


class _DerivedFolds(Folds):
    """Folds with the same training and test sets as `parent`."""

    def __init__(self, parent: Folds, data: FoldData) -> None:
        super().__init__(data, parent.test_indices, parent.valid_test_mask)
        self.parent = parent

    @locked_cached_property
    @override
    def train_mask(self) -> np.ndarray:
        return self.parent.train_mask

    @locked_cached_property
    @override
    def train_indices(self) -> np.ndarray:
        return self.parent.train_indices


class RelabeledFolds(_DerivedFolds):
    """The folds of `parent` with other class indices `y_encoded` (n,). The Gram matrix and PCA are shared."""

    def __init__(self, parent: Folds, y_encoded: np.ndarray) -> None:
        super().__init__(parent, FoldData(parent.X[0], y_encoded, parent.n_classes))

    @property
    @override
    def is_wide(self) -> bool:
        return self.parent.is_wide

    @property
    @override
    def X(self) -> np.ndarray:
        return self.parent.X

    @locked_cached_property
    @override
    def X_test(self) -> np.ndarray:
        return self.parent.X_test

    @override
    def _compute_class_stats(self, by_class: bool) -> ClassStats:
        if len(self.X) == 1:  # a downdate requires that all folds share their samples
            return super()._compute_class_stats(by_class)
        return self._compute_training_stats(self.X, by_class)

    @override
    def _compute_gram(self) -> np.ndarray:
        return self.parent.gram

    @override
    def _compute_pca(self) -> FoldPCA:
        pca = self.parent.pca
        return copy.replace(pca, centered_means=self._project_class_means(pca.eigenvalues, pca.eigenvectors))


class FoldView(_DerivedFolds):
    """Base class of folds with the labels of `parent` and `n_features` transformed features.

    `data` still holds the untransformed samples, so a subclass must override `X` and
    `_compute_class_stats`.
    """

    def __init__(self, parent: Folds, n_features: int) -> None:
        super().__init__(parent, parent.data)
        self.n_features = n_features

    @property
    @override
    def has_missing(self) -> bool:
        return self.parent.has_missing

    @locked_cached_property
    @override
    def class_counts(self) -> np.ndarray:
        return self.parent.class_counts

    @locked_cached_property
    @override
    def y_train(self) -> np.ndarray:
        return self.parent.y_train

    @override
    def _compute_gram(self) -> np.ndarray:
        return compute_gram(self.X)


class TransformedFolds(FoldView):
    """The folds of `parent` with samples `X` (F, n, p) that were transformed separately for each fold."""

    def __init__(self, parent: Folds, X: np.ndarray) -> None:
        super().__init__(parent, X.shape[-1])
        self._X = X

    @property
    @override
    def X(self) -> np.ndarray:
        return self._X

    @property
    @override
    def has_missing(self) -> bool:
        return self.get_or_compute("has_missing", lambda: bool(np.isnan(self._X.sum())))

    @override
    def _compute_class_stats(self, by_class: bool) -> ClassStats:
        return self._compute_training_stats(self.X, by_class)


class RescaledFolds(FoldView):
    """The folds of (X - shift) * factor, for `shift` and `factor` of shape (F, p)."""

    def __init__(self, parent: Folds, shift: np.ndarray, factor: np.ndarray) -> None:
        super().__init__(parent, parent.n_features)
        self.shift = shift
        self.factor = factor

    @property
    @override
    def is_wide(self) -> bool:
        return self.parent.is_wide

    @property
    @override
    def X(self) -> np.ndarray:
        return self.get_or_compute("X", lambda: self._rescale(self.parent.X))

    @locked_cached_property
    @override
    def X_test(self) -> np.ndarray:
        return self._rescale(self.parent.X_test)

    @override
    def _compute_gram(self) -> np.ndarray:
        return compute_gram(self.parent.X, self.parent.moments.mean, self.factor)

    @override
    def _compute_class_stats(self, by_class: bool) -> ClassStats:
        return self.parent.get_class_stats(by_class).rescale(self.shift, self.factor)

    @override
    def _compute_moments(self) -> Moments:
        moments = self.parent.moments
        return Moments(moments.counts, self._rescale(moments.means), moments.within_squares * self.factor**2)

    def _rescale(self, X: np.ndarray) -> np.ndarray:
        rescaled = X - self.shift[:, None]
        rescaled *= self.factor[:, None]
        return rescaled


class ComponentFolds(FoldView):
    """The folds of the first `n_components` principal component scores. See `project_on_components`."""

    def __init__(self, parent: Folds, n_components: int) -> None:
        super().__init__(parent, min(n_components, parent.pca.eigenvalues.shape[1]))

    @property
    @override
    def is_wide(self) -> bool:
        return False

    @property
    @override
    def X(self) -> np.ndarray:
        return self.parent.pca_scores[..., : self.n_features]

    @locked_cached_property
    @override
    def X_test(self) -> np.ndarray:
        return self.parent.pca.test_scores[..., : self.n_features]

    @override
    def _compute_class_stats(self, by_class: bool) -> ClassStats:
        pca, n_components = self.parent.pca, self.n_features
        means = pca.centered_means[..., :n_components]
        if not by_class:
            total = pca.eigenvalues[:, :n_components, None] * np.eye(n_components)
            between = (means * self.class_counts[..., None]).mT @ means
            return ClassStats(self.class_counts, means, (total - between)[:, None])
        n_computed = min(max(n_components, _MIN_SCATTER_COMPONENTS), pca.eigenvalues.shape[1])
        scatter = self.parent.get_or_compute(
            ("component_scatter", n_computed), lambda: self._compute_class_scatter(n_computed)
        )
        return ClassStats(self.class_counts, means, scatter[..., :n_components, :n_components])

    @override
    def _compute_moments(self) -> Moments:
        return self.get_class_stats().moments

    @override
    def _compute_pca(self) -> FoldPCA:
        pca, n_components = self.parent.pca, self.n_features
        return FoldPCA(
            eigenvalues=pca.eigenvalues[:, :n_components],
            centered_means=pca.centered_means[..., :n_components],
            test_scores=self.X_test,
            eigenvectors=np.broadcast_to(np.eye(n_components), (len(self), n_components, n_components)),
        )

    def _compute_class_scatter(self, n_components: int) -> np.ndarray:
        """Compute each class's scatter (F, K, n_components, n_components) of the leading scores."""
        parent = self.parent
        eigenvectors = parent.pca.eigenvectors[..., :n_components]
        if parent.is_wide:
            train_scores = eigenvectors * np.sqrt(parent.pca.eigenvalues[:, None, :n_components])
            return compute_class_stats(train_scores, self.y_train, self.n_classes, by_class=True).scatter
        has_samples = parent.n_samples > 0
        if not has_samples or parent.n_features <= max(MAX_CHEAP_SCATTER_FEATURES, n_components):
            return parent.get_class_stats(by_class=True).project(parent.moments.mean, eigenvectors).scatter
        scores = (parent.X - parent.moments.mean[:, None]) @ eigenvectors
        return self._compute_training_stats(scores, by_class=True).scatter


def project_on_components(folds: Folds, n_components: int) -> Folds:
    """Return the folds of the first `n_components` principal component scores, cached on `folds`."""
    return folds.get_or_compute(("components", n_components), lambda: ComponentFolds(folds, n_components))
