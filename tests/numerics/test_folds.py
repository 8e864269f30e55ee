import numpy as np
import pytest
from scipy.spatial.distance import cdist
from support import assert_close, make_blobs

from discerna.numerics.fold_views import (
    RelabeledFolds,
    RescaledFolds,
    TransformedFolds,
    project_on_components,
)
from discerna.numerics.folds import FoldData, Folds

N_FOLDS = 4
VIEW_FACTORIES = {
    "plain": lambda folds: folds,
    "rescaled": lambda folds: RescaledFolds(folds, folds.moments.mean, 1 / folds.moments.std),
    "transformed": lambda folds: TransformedFolds(folds, np.arcsinh(folds.X - folds.moments.mean[:, None])),
    "relabeled": lambda folds: RelabeledFolds(folds, np.roll(folds.y_encoded, 1)),
    "components": lambda folds: project_on_components(folds, 3),
}


def make_folds(X, y):
    """Make folds of unequal sizes, so that the batch is padded."""
    test_sets = [np.arange(start, len(X), N_FOLDS) for start in range(N_FOLDS)]
    return Folds.from_test_indices(FoldData(X, y, 3), test_sets)


@pytest.mark.parametrize(("n_samples", "n_features"), [(61, 5), (101, 70), (31, 40)])
@pytest.mark.parametrize("view_name", VIEW_FACTORIES)
def test_statistics_match_direct_computation(view_name, n_samples, n_features):
    folds = VIEW_FACTORIES[view_name](make_folds(*make_blobs(n_samples, n_features)))
    stats = folds.get_class_stats(by_class=True)
    test_distances = folds.compute_squared_distances(folds.test_indices)
    for fold in range(N_FOLDS):
        X_train, y_train = folds.get_training_set(fold)
        for label in range(3):
            X_class = X_train[y_train == label]
            assert_close(folds.moments.means[fold, label], X_class.mean(axis=0))
            assert_close(stats.scatter[fold, label], np.cov(X_class.T) * (len(X_class) - 1))
        assert_close(folds.moments.std[fold], X_train.std(axis=0, ddof=1))
        singular_values = np.linalg.svd(X_train - X_train.mean(axis=0), compute_uv=False)
        assert_close(folds.pca.eigenvalues[fold, :3], singular_values[:3] ** 2)
        expected_distances = cdist(folds.X_test[fold], X_train, "sqeuclidean")
        assert_close(test_distances[fold, :, : len(X_train)], expected_distances)


def test_extreme_test_sample_does_not_corrupt_the_downdate():
    X, y = make_blobs(61, 5)
    X[0, 0] = 1e12
    folds = make_folds(X, y)
    X_train, _ = folds.get_training_set(0)
    assert_close(folds.get_class_stats().total[0], np.cov(X_train.T) * (len(X_train) - 1))


def test_clear_cache_releases_the_values_of_cached_views():
    folds = make_folds(*make_blobs(61, 5))
    view = project_on_components(folds, 2)
    stats = view.get_class_stats()
    assert view.get_class_stats() is stats
    folds.clear_cache()
    assert view.get_class_stats() is not stats
