"""Tests of Bayes decisions from class probabilities."""

import numpy as np
import pytest

from discerna.numerics.decisions import TIE_TOLERANCE, decide_classes


def test_decision_without_costs_is_the_most_probable_class():
    probabilities = np.random.default_rng(0).dirichlet(np.ones(4), size=(5, 6))
    class_indices, tie_mask = decide_classes(probabilities)
    assert class_indices.tolist() == probabilities.argmax(axis=2).tolist()
    assert tie_mask.tolist() == np.zeros((5, 6), dtype=bool).tolist()


@pytest.mark.parametrize("cost_scale", [1e-20, 1, 1e20])
def test_decision_minimizes_risk_at_any_cost_scale(cost_scale):
    # The risks of the two decisions are (0.4, 0.9), (0.8, 0.8) and (1.2, 0.7).
    probabilities = np.array([[0.9, 0.1], [0.8, 0.2], [0.7, 0.3]])
    class_indices, tie_mask = decide_classes(probabilities, cost_scale * np.array([[0, 1], [4, 0]]))
    assert class_indices.tolist() == [0, 0, 1]
    assert tie_mask.tolist() == [False, True, False]


@pytest.mark.parametrize(
    ("difference", "expected_index", "is_tied"),
    [(0, 1, True), (1e-15, 1, True), (TIE_TOLERANCE, 1, True), (1e-12, 2, False)],
)
def test_first_class_is_chosen_within_the_tie_tolerance(difference, expected_index, is_tied):
    assert decide_classes(np.array([0.2, 0.4 - difference, 0.4])) == (expected_index, is_tied)
