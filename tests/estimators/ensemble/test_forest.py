"""The forest: its stored trees against scikit-learn, and its out-of-bag scores."""

import numpy as np
import pytest
from sklearn.ensemble import RandomForestRegressor
from support import assert_close, make_blobs

from discerna import DiscernaError, RandomForest
from discerna.core.base import ProblemSize
from discerna.estimators.ensemble.bagging import draw_in_bag_masks
from discerna.estimators.tree import tree_arrays
from discerna.estimators.tree.tree_arrays import TreeArrays, find_leaves


@pytest.mark.parametrize("max_traversals", [np.inf, 0], ids=["numpy", "compiled"])
def test_stored_trees_match_scikit_learn(max_traversals, monkeypatch):
    monkeypatch.setattr(tree_arrays, "_MAX_UNCOMPILED_TRAVERSALS", max_traversals)
    X, _ = make_blobs(200, 6)
    X = X.astype(np.float32)
    reference = RandomForestRegressor(5, random_state=0).fit(X[:100, :4], X[:100, 4:])
    trees = TreeArrays.from_trees([tree.tree_ for tree in reference.estimators_])
    assert_close(trees.sum_predictions(X[:, :4], np.full((1, 5), 0.2))[:, 0], reference.predict(X[:, :4]))
    trees.children[0] = len(trees.children)
    with pytest.raises(IndexError):
        trees.sum_predictions(X[:, :4], np.ones((1, 5)))


def test_traversal_of_a_damaged_tree_terminates():
    children = np.array([[1, 1], [0, 0]])
    assert find_leaves(np.zeros((1, 1)), np.zeros(2, int), np.zeros(2), children, np.zeros(1)).tolist() == [
        [1]
    ]


def test_whole_specimens_are_drawn_within_each_stratum():
    group_indices, strata = np.repeat(np.arange(13), 2), np.repeat([0, 1, 2], [10, 2, 1])
    masks = draw_in_bag_masks(group_indices, strata, np.array([0.3, 0.9, 0.1]), 20, np.random.default_rng(0))
    np.testing.assert_array_equal(masks[:, ::2], masks[:, 1::2])
    assert (masks[:, ::2] @ np.eye(3)[strata] == [3, 1, 1]).all()


def test_out_of_bag_scores_of_replicated_noise_are_at_chance_only_with_groups():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(80), 3)
    X, y = rng.normal(size=(80, 5))[groups] + 0.01 * rng.normal(size=(240, 5)), groups % 2
    forest = RandomForest(30)
    assert np.mean(forest.compute_out_of_bag_scores(X, y).argmax(axis=1) == y) > 0.85
    assert np.mean(forest.compute_out_of_bag_scores(X, y, groups).argmax(axis=1) == y) < 0.65


@pytest.mark.parametrize(("class_weight", "expected"), [(None, 0.1), ("balanced", 0.5), ({0: 1, 1: 3}, 0.25)])
def test_probabilities_without_information_are_the_weighted_class_proportions(class_weight, expected):
    X, y = np.zeros((100, 1)), np.arange(100) < 10
    forest = RandomForest(3, class_weight=class_weight).fit(X, y.astype(int))
    assert forest.predict_proba(X[:1])[0, 1] == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("splitter", ["best", "random"])
def test_interaction_is_learnt_under_a_large_offset(splitter):
    X = np.random.default_rng(0).uniform(-1, 1, size=(400, 2))
    y = X[:, 0] * X[:, 1] > 0
    assert RandomForest(20, splitter=splitter).fit(X[:300] + 1e9, y[:300]).score(X[300:] + 1e9, y[300:]) > 0.9


def test_groups_of_another_length_are_rejected():
    with pytest.raises(DiscernaError, match=r"groups must have shape \(30,\)"):
        RandomForest().fit(*make_blobs(30, 2), groups=[1, 2])


def test_search_leaves_out_a_forest_whose_leaves_would_not_fit_in_memory():
    assert RandomForest().build_search_grid(ProblemSize(3000, 20, 30, 100)) == [{}]
    with pytest.raises(DiscernaError, match="too large"):
        RandomForest().build_search_grid(ProblemSize(6000, 20, 200, 30))
