"""k-means against R and a plain implementation of Lloyd's algorithm."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from sklearn.metrics import adjusted_rand_score
from support import assert_close, load_reference, load_table, make_blobs

from discerna import PCA, DiscernaError, KMeans, Notice
from discerna.estimators.cluster import kmeans_algorithm


@pytest.fixture(params=["numpy", "compiled"])
def backend(request, monkeypatch):
    monkeypatch.setattr(kmeans_algorithm, "_MAX_NUMPY_SAMPLES", 0)
    monkeypatch.setattr(kmeans_algorithm, "_MAX_NUMPY_OPERATIONS", np.inf if request.param == "numpy" else 0)


def load_case(case):
    X = load_table(case.split("_")[0])[0]
    if "short" in case:
        return PCA(2).fit_transform(X[np.r_[50:90, 100:140]])
    return zscore(X, ddof=1) if "autoscaled" in case else X


def run_reference_lloyd(X, centers):
    labels = None
    while True:
        new_labels = cdist(X, centers).argmin(axis=1)
        if np.array_equal(new_labels, labels):
            return labels
        labels = new_labels
        centers = np.array([X[labels == cluster].mean(axis=0) for cluster in range(len(centers))])


@pytest.mark.parametrize("case", ["iris_short_first_two", "iris_short_last_two", "iris", "wine_autoscaled"])
def test_matches_r(case, backend):
    expected, X = load_reference("clustering")["kmeans"][case], load_case(case)
    initial_centers = X[np.array(expected["start_rows"]) - 1]
    model = KMeans(len(initial_centers), initial_centers).fit(X)
    assert (model.labels_ + 1).tolist() == expected["labels"] == (model.predict(X) + 1).tolist()
    assert_close(model.cluster_centers_, expected["centres"], 1e-9)
    assert_close(model.initial_centers_, initial_centers)
    assert_close(model.inertia_, expected["sum_squared_distances"], 1e-9)
    assert_close(model.sum_distances_, expected["sum_distances"], 1e-9)


def test_sums_of_distances_match_the_published_tutorial():
    X = load_case("iris_short")
    assert [round(KMeans(2, init).fit(X).sum_distances_, 3) for init in ("first", X[-2:])] == [52.830, 52.797]


@pytest.mark.parametrize("variant", ["normal", "offset", "tiny", "distant clusters", "wide", "integers"])
def test_matches_the_reference_lloyd(variant, backend):
    shape = (300, 300) if variant == "wide" else (5000, 5)
    X, y = make_blobs(*shape, seed=3)
    X = {
        "offset": X + 1e9,
        "tiny": X * 1e-30,
        "distant clusters": X + 1e9 * (y == 0)[:, None],
        "integers": np.rint(X),
    }.get(variant, X)
    np.testing.assert_array_equal(KMeans(7, X[:7]).fit(X).labels_, run_reference_lloyd(X, X[:7]))


def test_empty_cluster_moves_to_the_farthest_sample(backend):
    model = KMeans(3, [[0], [1], [500]]).fit([[0], [1], [2], [3], [20]])
    assert model.labels_[-1] == 2
    assert len(set(model.labels_)) == 3


def test_cluster_count_is_limited_by_the_distinct_points():
    with pytest.raises(DiscernaError, match="only 2 distinct points"):
        KMeans(3).fit([[1], [1], [4], [4]])
    assert KMeans(2, "first").fit([[1], [1], [4], [4]]).labels_.tolist() == [0, 0, 1, 1]


@pytest.mark.parametrize("seed", range(3))
def test_initializations_find_the_optimal_iris_partition(seed):
    assert_close(KMeans(3, random_state=seed).fit(load_case("iris")).inertia_, 78.851441)


def test_large_data_converge_on_all_samples_after_a_subsampled_start():
    X, y = make_blobs(40_000, 4, 4, separation=25)
    model = KMeans(4).fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.99
    assert_close(model.cluster_centers_, [X[model.labels_ == cluster].mean(axis=0) for cluster in range(4)])


def test_reaching_max_iter_gives_a_notice():
    with pytest.warns(Notice, match=r"did not converge in 1 iteration\."):
        KMeans(8, "first", max_iter=1).fit(make_blobs(500, 3)[0])


def test_initial_centers_of_the_wrong_shape_raise():
    X = make_blobs(500, 3)[0]
    with pytest.raises(DiscernaError, match="2 rows of 3 numbers"):
        KMeans(2, X[:3]).fit(X)
