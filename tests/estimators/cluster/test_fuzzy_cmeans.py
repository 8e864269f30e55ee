"""Fuzzy c-means against R's e1071 and its fixed-point equations."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score
from support import assert_close, load_reference, load_table, make_blobs

from discerna import FuzzyCMeans, Notice


@pytest.mark.parametrize("init", ["k-means++", "first"])
def test_matches_e1071(init):
    expected = load_reference("clustering")["fuzzy_cmeans_iris"]
    model = FuzzyCMeans(3, init=init).fit(load_table("iris")[0])
    assert model.exponent_ == 2
    assert_close(sorted(model.cluster_centers_.tolist()), sorted(expected["centres"]), 1e-5)
    assert_close(model.objective_, expected["objective"], 1e-9)


@pytest.mark.parametrize("exponent", [1.3, 2, 3])
def test_result_is_a_fixed_point(exponent):
    X, offset = make_blobs(3000, 6, separation=6)[0], 1e8
    model = FuzzyCMeans(3, exponent).fit(X + offset)
    centers = model.cluster_centers_ - offset
    memberships = cdist(X, centers) ** (-2 / (exponent - 1))
    memberships /= memberships.sum(axis=1, keepdims=True)
    assert_close(model.memberships_, memberships, 1e-6)
    assert_close(model.predict_proba(X + offset), memberships, 1e-6)
    weights = memberships.T**exponent
    assert_close(centers, weights @ X / weights.sum(axis=1, keepdims=True), 1e-5)


def test_sample_at_a_center_has_membership_one():
    assert_close(FuzzyCMeans(2).fit([[1], [1], [4], [4]]).memberships_, [[1, 0], [1, 0], [0, 1], [0, 1]])


def test_auto_exponent_keeps_centers_separate_with_many_features():
    rng = np.random.default_rng(0)
    y = np.arange(150) % 3
    X = 0.6 * rng.normal(size=(3, 100))[y] + rng.normal(size=(150, 100))
    with pytest.warns(Notice, match="Some fuzzy centres nearly coincide"):
        FuzzyCMeans(3, exponent=2).fit(X)
    with pytest.warns(Notice, match="coincide with the exponent 2"):
        model = FuzzyCMeans(3).fit(X)
    assert adjusted_rand_score(y, model.labels_) == 1
    assert model.memberships_.max(axis=1).mean() > 0.5
