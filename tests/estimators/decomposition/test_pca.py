import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from support import assert_close, load_reference, load_table, make_blobs

from discerna import LDA, PCA, DiscernaError, Notice, held_out
from discerna.numerics.folds import FoldData, Folds
from discerna.numerics.scatter import compute_class_stats


@pytest.mark.parametrize("method", ["svd", "nipals"])
@pytest.mark.parametrize("case", ["iris_train", "iris_all", "wine_autoscaled"])
def test_matches_prcomp(case, method):
    expected = load_reference("pca")[case]
    X, _, train_mask = load_table(case.split("_")[0])
    model = PCA(scale="autoscaled" in case, method=method).fit(X[train_mask] if "train" in case else X)
    assert_close(model.mean_, expected["mean"], 1e-9)
    assert_close(model.explained_variance_, expected["eigenvalues"], 1e-9)
    assert_close(model.components_.T[:, : len(expected["loadings"][0])], expected["loadings"], 1e-9)
    assert_close(model.transform(X)[:, : len(expected["scores"][0])], expected["scores"], 1e-9)
    assert_close(model.hotelling(X), expected["t2_all_components"], 1e-9)
    assert_close(model.truncate(2).hotelling(X), expected["t2_two_components"], 1e-9)
    assert_close(model.inverse_transform(model.transform(X)), X)


def test_explained_share_matches_the_published_tutorial():
    X, _, train_mask = load_table("iris")
    model, expected = PCA(2).fit(X[train_mask]), load_reference("published_tutorial")["pca"]["computed"]
    assert_close(model.explained_share(X[train_mask]), expected["train"], 1e-9)
    assert_close(model.explained_share(X[~train_mask]), expected["test"], 1e-9)
    residuals = X - model.inverse_transform(model.transform(X))
    assert_close(model.residual_distance(X), np.square(residuals).sum(axis=1))


@pytest.mark.parametrize("shape", [(20, 300), (300, 80), (1050, 1020)])
def test_every_solver_matches_svd(shape):
    X = make_blobs(*shape)[0]
    _, singular_values, axes = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    model = PCA(5).fit(X + 1e6)
    assert_close(model.explained_variance_, singular_values[:5] ** 2 / (len(X) - 1), 1e-7)
    assert_close(np.abs(model.components_ @ axes[:5].T), np.eye(5), 1e-7)


def make_rotated_samples(standard_deviations):
    rng = np.random.default_rng(0)
    return rng.normal(size=(200, 3)) * standard_deviations @ np.linalg.qr(rng.normal(size=(3, 3)))[0]


def test_small_component_is_accurate_or_dropped_with_a_notice():
    X = make_rotated_samples([1, 1e-3, 1e-6])
    expected = np.linalg.svd(X - X.mean(axis=0), compute_uv=False) ** 2 / 199
    assert_close(PCA().fit(X).explained_variance_ / expected, np.ones(3), 1e-8)
    with pytest.warns(Notice, match="keeps 2 of 3"):
        assert PCA().fit(make_rotated_samples([1, 1e-3, 1e-9])).n_components_ == 2


def test_identical_samples_are_rejected():
    with pytest.raises(DiscernaError, match="all samples are the same"):
        PCA().fit(np.full((5, 3), 0.1))


def test_nipals_recovers_the_components_with_missing_values():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(300, 2)) * [3, 1.5] @ rng.normal(size=(2, 25)) + 0.1 * rng.normal(size=(300, 25))
    X_missing = np.where(rng.random(X.shape) < 0.25, np.nan, X)
    complete_model, model = PCA(2).fit(X), PCA(2, method="nipals").fit(X_missing)
    assert_close(model.components_ @ model.components_.T, np.eye(2))
    assert_close(model.explained_variance_ / complete_model.explained_variance_, [1, 1], 0.08)
    assert np.abs(np.diag(model.components_ @ complete_model.components_.T)).min() > 0.995
    X_reconstructed = model.inverse_transform(model.transform(X_missing))
    assert np.abs(X_reconstructed - X)[np.isnan(X_missing)].mean() < 0.1 * X.std()
    with pytest.raises(ValueError, match="NaN"):
        PCA(2).fit(X_missing)


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("shape", [(60, 8), (24, 90)])
def test_folds_equal_refits(shape, scale):
    X, y = make_blobs(*shape)
    test_indices = np.array_split(np.arange(len(X)), 5)
    folds = PCA(4, scale).transform_folds(Folds.from_test_indices(FoldData(X, y, 3), test_indices))
    for indices, scores in zip(test_indices, folds.X_test):
        expected_scores = PCA(4, scale).fit(np.delete(X, indices, axis=0)).transform(X[indices])
        assert_close(np.abs(scores[: len(indices)]), np.abs(expected_scores))


def test_pca_works_as_a_pipeline_step():
    X, y, _ = load_table("wine")
    assert held_out(make_pipeline(PCA(3, scale=True), LDA()), X, y, cv=5).errors[0] < 10


def test_merged_statistics_give_the_same_model():
    X, y = make_blobs(200, 7)
    merged_stats = compute_class_stats(X[:90], y[:90], 3) + compute_class_stats(X[90:], y[90:], 3)
    assert_close(
        PCA(3, scale=True).fit_stats(merged_stats).transform(X), PCA(3, scale=True).fit(X).transform(X)
    )
