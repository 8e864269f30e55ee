"""Gradient boosting against scikit-learn."""

import numpy as np
import pytest
from sklearn.ensemble import GradientBoostingClassifier
from support import assert_close, make_blobs

from discerna import GradientBoosting
from discerna.estimators.tree.tree_arrays import standardize_to_float32


@pytest.mark.parametrize(
    ("n_classes", "class_weight"), [(2, None), (2, "balanced"), (3, None), (3, "balanced")]
)
def test_probabilities_match_scikit_learn(n_classes, class_weight):
    X, y = make_blobs(200, 4, 4)
    y = y.clip(max=n_classes - 1)
    if n_classes > 2:  # scikit-learn grows a tree for each class, which then all have the same leaves
        X = np.digitize(X[:, :1], np.quantile(X[:, 0], [0.3, 0.6]))
    parameters = {"n_estimators": 8, "subsample": 1.0, "min_weight_fraction_leaf": 0.051}
    sample_weight = np.random.default_rng(0).uniform(1, 2, len(y))  # no two splits are then equally good
    model = GradientBoosting(class_weight=class_weight, **parameters).fit(X, y, sample_weight)
    if class_weight:
        sample_weight /= np.bincount(y, sample_weight)[y]
    X_scaled = standardize_to_float32(X, model.center_, model.scale_)
    reference = GradientBoostingClassifier(**parameters, random_state=0).fit(X_scaled, y, sample_weight)
    assert_close(model.predict_proba(X), reference.predict_proba(X_scaled))


def test_rare_classes_do_not_make_the_scores_diverge():
    rng = np.random.default_rng(1)
    y = np.repeat(np.arange(8), [400, 200, 20, 5, 3, 3, 2, 2])
    X = 2 * rng.normal(size=(8, 4))[y] + rng.normal(size=(len(y), 4))
    model = GradientBoosting(n_estimators=20, random_state=np.random.RandomState(0)).fit(X, y)
    assert np.abs(model.class_scores(X) - model.intercept_).max() <= 20
    assert model.score(X, y) > 0.95
