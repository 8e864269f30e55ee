"""The multilayer perceptron against scikit-learn."""

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from support import assert_close, make_blobs

from discerna import MLP


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("n_classes", [2, 4])
def test_probabilities_match_scikit_learn(n_classes):
    X, y = make_blobs(150, 5, n_classes)
    X_scaled = (X - X.mean(axis=0)) / X.std(axis=0)
    reference = MLPClassifier((16,), "tanh", solver="lbfgs", alpha=0.1, max_iter=15, random_state=0)
    expected = reference.fit(X_scaled, y).predict_proba(X_scaled)
    assert_close(MLP(max_iter=15).fit(X, y).predict_proba(X), expected, 1e-3)

    reweighted = expected / np.bincount(y)
    balanced = MLP(max_iter=15, class_weight="balanced").fit(X, y).predict_proba(X)
    assert_close(balanced, reweighted / reweighted.sum(axis=1, keepdims=True), 1e-3)


def test_training_in_blocks_learns_a_circular_boundary():
    X = np.random.default_rng(0).normal(size=(6000, 2))
    y = np.linalg.norm(X, axis=1) > 1.2
    assert MLP(max_iter=40).fit(X, y).score(X, y) > 0.95


def test_wide_data_get_weights_in_the_span_of_the_samples():
    X, y = make_blobs(20, 60)
    model = MLP().fit(X, y)
    X_scaled = (X - model.center_) / model.scale_
    assert_close(np.linalg.pinv(X_scaled, 1e-10) @ X_scaled @ model.coefs_[0], model.coefs_[0])
    assert model.score(X, y) == 1
