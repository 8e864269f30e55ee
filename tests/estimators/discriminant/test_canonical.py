import numpy as np
import pytest
from scipy.linalg import eigh
from support import assert_close, load_reference, load_table, make_blobs

from discerna import LDA, CanonicalAnalysis, DiscernaError, Notice, held_out
from discerna.numerics.scatter import compute_class_stats


def compute_pooled_covariance(X, y_encoded):
    n_classes = y_encoded.max() + 1
    return compute_class_stats(X, y_encoded, n_classes).within / (len(X) - n_classes)


@pytest.mark.parametrize("dataset", ["iris", "wine"])
def test_functions_match_r(dataset):
    X, y, _ = load_table(dataset)
    model = CanonicalAnalysis().fit(X, y)
    expected = load_reference("canonical")[dataset]
    assert_close(model.eigenvalues_, expected["eigenvalues"])
    assert_close(model.scalings_, expected["coefficients"])
    assert_close(model.centroids_, expected["centred_class_centroids"])
    assert_close(model.predict_proba(X), load_reference(f"discriminant_{dataset}")["lda"]["posterior"])


def test_more_classes_than_features_match_the_generalized_eigenproblem():
    X, y = make_blobs(300, 3, 7)
    stats = compute_class_stats(X, y, 7)
    model = CanonicalAnalysis().fit(X, y)
    assert_close(model.eigenvalues_, eigh(stats.between, stats.within, eigvals_only=True)[::-1])
    assert_close(compute_pooled_covariance(model.transform(X), y), np.eye(3))


def test_one_function_predicts_the_nearest_centroid():
    X, y, _ = load_table("wine")
    model = CanonicalAnalysis(1, priors="equal").fit(X, y)
    nearest_indices = np.abs(model.transform(X) - model.centroids_.T).argmin(axis=1)
    assert np.array_equal(model.predict(X), nearest_indices + 1)


@pytest.mark.parametrize("n_features", [3, 8, 70])
@pytest.mark.parametrize("shrinkage", ["auto", 0.2])
def test_fast_cross_validation_of_fewer_functions_equals_a_refit(n_features, shrinkage):
    X, y = make_blobs(60, n_features, 5)
    model = CanonicalAnalysis(shrinkage=shrinkage)
    path = held_out(model, X, y, cv=3, grid={"n_components": [1, 2, 6]})
    assert "refitting" not in path.route
    for scores, n_components in zip(path.scores.swapaxes(0, 1), [1, 2, 6]):
        test_mask = path.splits.fold_indices[0] == 0
        model.set_params(n_components=n_components).fit(X[~test_mask], y[~test_mask])
        assert_close(scores[test_mask], model.class_scores(X[test_mask]))


def test_too_many_components_give_a_notice():
    X, y, _ = load_table("wine")
    with pytest.warns(Notice, match="only 2 canonical functions"):
        CanonicalAnalysis(5).fit(X, y)


def test_fit_from_merged_statistics_equals_fit():
    X, y = make_blobs(200, 6, 4)
    merged = compute_class_stats(X[:70], y[:70], 4) + compute_class_stats(X[70:], y[70:], 4)
    expected = CanonicalAnalysis(2).fit_transform(X, y)
    assert_close(CanonicalAnalysis(2).fit_stats(merged).transform(X), expected)


def test_scores_on_wide_data_equal_shrunk_lda():
    X, y = make_blobs(40, 300, separation=0.3)
    assert_close(CanonicalAnalysis().fit(X, y).class_scores(X + 1), LDA().fit(X, y).class_scores(X + 1), 1e-7)


def test_identical_class_means_give_the_priors():
    model = CanonicalAnalysis().fit([[0], [2], [0], [2], [1]], list("aabbb"))
    assert_close(model.predict_proba([[5]]), [[0.4, 0.6]])
    assert_close(model.eigenvalues_, [0])


def test_condensation_inflates_the_eigenvalues_but_not_the_accuracy():
    X, y, _ = load_table("iris")
    model = CanonicalAnalysis(condensation=1).fit(X, y)
    assert 55 < model.eigenvalues_[0] < 80
    assert_close(compute_pooled_covariance(model.compute_condensed_scores(X, y - 1), y - 1), np.eye(2))
    assert 2 <= held_out(CanonicalAnalysis(condensation=1), X, y, cv=10).errors[0] <= 6


def test_condensation_is_determined_by_random_state():
    X, y, _ = load_table("iris")
    first, repeated, reseeded = (
        CanonicalAnalysis(condensation=1, random_state=seed).fit(X, y).scalings_ for seed in (0, 0, 1)
    )
    assert np.array_equal(first, repeated)
    assert not np.allclose(first, reseeded)


def test_condensation_pairs_each_sample_with_another_of_its_class():
    _, y = make_blobs(50, 2)
    for sample_indices in CanonicalAnalysis(condensation=3)._draw_block_indices(y)[1:]:
        assert sorted(sample_indices) == list(range(50))
        assert np.array_equal(y[sample_indices], y)
        assert (sample_indices != np.arange(50)).all()


def test_condensation_rejects_fit_from_statistics():
    stats = compute_class_stats(*make_blobs(30, 2), 3)
    with pytest.raises(DiscernaError, match="requires the samples"):
        CanonicalAnalysis(condensation=1).fit_stats(stats)
