"""DBSCAN against reference values and scikit-learn."""

import numpy as np
import pytest
from scipy.stats import zscore
from sklearn import cluster
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score
from support import load_reference, load_table

from discerna import DBSCAN, DiscernaError
from discerna.estimators.cluster import dbscan_algorithm


@pytest.fixture(params=["brute force", "tree"])
def backend(request, monkeypatch):
    max_samples = 0 if request.param == "tree" else np.inf
    monkeypatch.setattr(dbscan_algorithm, "_MAX_BRUTE_FORCE_SAMPLES", max_samples)


@pytest.mark.parametrize("case", ["iris", "wine_autoscaled"])
def test_matches_the_reference(case, backend):
    expected = load_reference("dbscan")[case]
    X = load_table(case.removesuffix("_autoscaled"))[0]
    if case.endswith("_autoscaled"):
        X = zscore(X, ddof=1)
    model = DBSCAN(expected["eps"], expected["min_points"]).fit(X)
    assert model.labels_.tolist() == expected["labels"]
    assert (model.core_sample_indices_ + 1).tolist() == expected["core_rows"]


@pytest.mark.parametrize("seed", range(12))
def test_matches_scikit_learn_with_ties_duplicates_and_an_offset(seed, backend):
    rng = np.random.default_rng(seed)
    n_features, scale = [(1, 300), (2, 25), (3, 7), (4, 4)][seed % 4]
    min_samples = int(rng.choice([1, 3, 6, 45]))
    X = np.rint(rng.normal(size=(1500, n_features)) * scale)
    eps = float(rng.choice([1, 2, 3, 9]))
    expected = cluster.DBSCAN(eps, min_samples=min_samples, algorithm="kd_tree").fit(X)
    model = DBSCAN(eps, min_samples).fit(X + 2e9)
    np.testing.assert_array_equal(model.labels_, expected.labels_)
    np.testing.assert_array_equal(model.core_sample_indices_, expected.core_sample_indices_)


def test_large_offset_does_not_lose_precision(backend):
    assert DBSCAN(1.5, 2).fit(2e9 + np.array([[0], [1], [10], [11]])).labels_.tolist() == [0, 0, 1, 1]


def test_distance_that_exceeds_eps_only_by_rounding_is_within_eps(backend):
    assert DBSCAN(0.1, 2).fit([[0.7], [0.8], [5.0]]).labels_.tolist() == [0, 0, -1]


def test_auto_eps_separates_two_moons_and_an_outlier():
    X, y = make_moons(600, noise=0.05, random_state=0)
    labels = DBSCAN().fit(np.vstack([X, [1e6, 1e6]])).labels_
    assert labels[-1] == -1
    assert adjusted_rand_score(y, labels[:-1]) > 0.85


def test_oversized_problem_raises_and_names_an_alternative(monkeypatch):
    monkeypatch.setattr(dbscan_algorithm, "MAX_OPERATION_COUNT", 1e6)
    with pytest.raises(DiscernaError, match="components=3") as raised:
        DBSCAN().fit(np.random.default_rng(0).normal(size=(5000, 12)))
    assert raised.value.parameters == ("components",)
