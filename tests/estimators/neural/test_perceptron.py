"""The perceptron against a plain Python loop."""

import numpy as np
import pytest
from support import assert_close, load_table

from discerna import DiscernaError, Notice, Perceptron
from discerna.core.events import collect_notices


def train_reference_perceptron(X, targets, max_passes):
    """Return the final weights, the mistakes of each pass, and the mean of the weights over all steps."""
    weights, mistake_counts, history = np.zeros(X.shape[1] + 1), [], []
    for _ in range(max_passes):
        mistake_counts.append(0)
        for x, target in zip(np.c_[X, np.ones(len(X))], targets):
            error = target - (weights @ x >= 0)
            weights = weights + error * x
            mistake_counts[-1] += abs(error)
            history.append(weights)
        if mistake_counts[-1] == 0:
            break
    return weights, mistake_counts, np.mean(history, axis=0)


@pytest.mark.parametrize("pair", [(1, 2), (2, 3)])
def test_textbook_rule_matches_the_reference_loop(pair):
    X, y, _ = load_table("iris")
    X, pair_mask = np.round(10 * X), np.isin(y, pair)
    targets = (y[pair_mask] == pair[1]).astype(int)
    weights, mistake_counts, mean_weights = train_reference_perceptron(X[pair_mask], targets, 30)
    model = Perceptron(pair, max_passes=30, scale=False, shuffle=False, average=False).fit(X, y)
    assert model.classes_.tolist() == list(pair)
    assert model.mistakes_[0].tolist() == mistake_counts
    assert_close(np.r_[model.coef_[0], model.intercept_], weights)
    model.set_params(average=True).fit(X, y)
    assert_close(np.r_[model.coef_[0], model.intercept_], mean_weights if mistake_counts[-1] else weights)


def test_separable_classes_converge_in_any_units():
    X, y, _ = load_table("wine")
    X = X * 1e-4 + 1e3
    with collect_notices() as notices:
        model = Perceptron().fit(X, y)
    assert model.converged_.all()
    assert not notices
    np.testing.assert_array_equal(X @ model.coef_.T + model.intercept_ >= 0, y[:, None] == model.classes_)


def test_overlapping_classes_give_a_notice_and_an_accurate_hyperplane():
    X, y, _ = load_table("iris")
    with pytest.warns(Notice, match="did not converge in 1000 passes"):
        model = Perceptron((2, 3)).fit(X, y)
    assert not model.converged_[0]
    assert model.score(X[50:], y[50:]) >= 0.95


@pytest.mark.parametrize("pair", [(1, 7), (1, 1), (1, 2, 3)])
def test_invalid_pair_raises(pair):
    with pytest.raises(DiscernaError, match="pair must be two of the classes 1, 2, 3"):
        Perceptron(pair).fit(*load_table("iris")[:2])
