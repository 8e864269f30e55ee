"""The decision tree against scikit-learn."""

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier
from support import make_blobs

from discerna import DecisionTree
from discerna.estimators.tree import decision_tree
from discerna.numerics.folds import FoldData, Folds


@pytest.mark.parametrize("parameters", [{}, {"max_depth": 3, "class_weight": "balanced"}])
def test_predictions_match_scikit_learn(parameters):
    X, y = make_blobs(900, 5, 4)
    reference = DecisionTreeClassifier(random_state=0, **parameters).fit(X[:300], y[:300])
    model = DecisionTree(**parameters).fit(X[:300], y[:300])
    np.testing.assert_array_equal(model.predict(X), reference.predict(X))


def test_large_offset_does_not_lose_precision():
    X, y = make_blobs(200, 4)
    assert DecisionTree().fit(X + 1e9, y).score(X + 1e9, y) == 1


def test_truncated_trees_match_refits_at_each_depth(monkeypatch):
    monkeypatch.setattr(decision_tree, "_MIN_TRUNCATED_VALUES", 0)
    X, y = make_blobs(300, 1, 3)  # one feature, so that there is no random choice among splits
    depths = [1, 2, 4, 8]
    method = DecisionTree(class_weight="balanced")
    folds = Folds.from_test_indices(FoldData(X, y, 3), [np.arange(100)])
    scores = method.cross_validate_folds(folds, [{"max_depth": depth} for depth in depths])
    for depth, actual in zip(depths, scores[:, 0]):
        expected = method.set_params(max_depth=depth).fit(X[100:], y[100:]).class_scores(X[:100])
        np.testing.assert_allclose(actual, expected)
