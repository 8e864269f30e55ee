"""The competitive layer against a plain Python loop."""

import numpy as np
import pytest
from support import assert_close, load_table, make_blobs

from discerna import Kohonen, Notice


@pytest.mark.parametrize("n_features", [4, 400])
def test_neurons_match_the_reference_loop(n_features):
    X, y = make_blobs(150, n_features)
    neurons = np.tile((X.min(axis=0) + X.max(axis=0)) / 2, (3, 1))
    win_rates = np.full(3, 1 / 3)
    rng = np.random.default_rng(4)
    for _ in range(5):
        for x in X[rng.permutation(150)]:
            winner = (np.exp(1 - np.log(win_rates)) - np.linalg.norm(x - neurons, axis=1)).argmax()
            win_rates = 0.999 * win_rates + 0.001 * (np.arange(3) == winner)
            neurons[winner] += 0.01 * (x - neurons[winner])
    assert_close(Kohonen(passes=5, scale=False, random_state=4).fit(X, y).neurons_, neurons)


def test_labels_affect_only_the_classes_of_the_neurons():
    X, y, _ = load_table("wine")
    model = Kohonen().fit(X, y)
    assert_close(Kohonen().fit(X, np.random.default_rng(0).permutation(y)).neurons_, model.neurons_)
    assert model.neuron_classes_.tolist() == model.wins_.argmax(axis=1).tolist()
    assert model.score(X, y) == model.wins_.max(axis=1).sum() / len(y) > 0.92
    assert model.errors_[-1] < model.errors_[0]


def test_conscience_keeps_every_neuron_in_use():
    y = np.arange(200) % 2
    X = np.random.default_rng(0).normal(size=(200, 5)) + 20 * y[:, None]
    assert Kohonen(8).fit(X, y).wins_.sum(axis=1).min() >= 5
    assert Kohonen(8, conscience=0).fit(X, y).wins_.sum(axis=1).min() == 0


def test_class_without_a_neuron_is_reported_and_never_predicted():
    X, y, _ = load_table("iris")
    with pytest.warns(Notice, match="no neuron for 1 of the classes"):
        model = Kohonen(2).fit(X, y)
    assert len(set(model.predict(X))) == 2
    assert np.isfinite(model.class_scores(X)).all()


def test_outlier_does_not_displace_a_neuron():
    X, y, _ = load_table("wine")
    assert Kohonen().fit(np.vstack([X, X[0] * 1e6]), np.r_[y, 1]).score(X, y) > 0.9
