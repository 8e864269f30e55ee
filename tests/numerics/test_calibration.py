"""Tests of temperature scaling against SciPy."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax

from discerna.numerics.calibration import calibrate_scores, fit_inverse_temperature


@pytest.mark.parametrize("expected", [1e-3, 1, 50])
def test_known_inverse_temperature_is_recovered(expected):
    rng = np.random.default_rng(0)
    logits = 2 * rng.normal(size=(20_000, 4))
    y = (softmax(logits, axis=1).cumsum(axis=1) > rng.random((20_000, 1))).argmax(axis=1)
    (actual,) = fit_inverse_temperature((logits / expected).T[None], y, np.ones(20_000))
    assert actual == pytest.approx(expected, rel=0.04)


def minimize_cross_entropy(scores, y, sample_weight):
    """Return the inverse temperature of `scores` (n_classes, n_samples) by a bounded scalar search."""
    n_classes, n_samples = scores.shape
    true_mask = np.arange(n_classes)[:, None] == y
    best_wrong_mask = np.arange(n_classes)[:, None] == np.where(true_mask, -np.inf, scores).argmax(axis=0)
    targets = ((n_samples + 1) * true_mask + best_wrong_mask) / (n_samples + 2)

    def compute_loss(log_factor):
        return -(targets * log_softmax(np.exp(log_factor) * scores, axis=0)).sum(axis=0) @ sample_weight

    return np.exp(minimize_scalar(compute_loss, bounds=(-10, 10), options={"xatol": 1e-9}).x)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float64, 1e-6), (np.float32, 1e-4)])
@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_inverse_temperature_minimizes_the_smoothed_cross_entropy(n_classes, dtype, tolerance):
    rng = np.random.default_rng(0)
    y, sample_weight = np.arange(60) % n_classes, rng.uniform(1, 5, 60)
    separations = np.array([0.5, 1, 3, 10])[:, None, None]
    scores = separations * np.eye(n_classes)[y].T + rng.normal(size=(4, n_classes, 60))
    expected = [minimize_cross_entropy(candidate, y, sample_weight) for candidate in scores]
    actual = fit_inverse_temperature(scores.astype(dtype), y, sample_weight)
    assert actual.dtype == dtype
    assert actual == pytest.approx(expected, rel=tolerance)


@pytest.mark.parametrize("margin", [1e-6, 1, 1e6])
def test_separated_classes_get_the_platt_target_probability(margin):
    y = np.arange(18) % 2
    (factor,) = fit_inverse_temperature(margin * np.eye(2)[y].T[None], y, np.ones(18))
    assert softmax([factor * margin, 0]) == pytest.approx([19 / 20, 1 / 20])


def test_constant_scores_give_uniform_probabilities():
    scores = np.full((1, 4, 12), 3, dtype=np.float32)
    factors = fit_inverse_temperature(scores, np.arange(12) % 4, np.ones(12))
    assert (calibrate_scores(scores, factors) == 0.25).all()


def test_calibration_is_an_in_place_softmax():
    scores = 1000 + np.random.default_rng(0).normal(size=(2, 3, 5))
    factors = np.array([0.5, 4])
    expected = softmax(factors[:, None, None] * scores, axis=1)
    assert calibrate_scores(scores, factors) is scores
    assert scores == pytest.approx(expected)


def test_float32_probabilities_do_not_underflow():
    probabilities = calibrate_scores(np.array([[[0], [-1e4]]], dtype=np.float32), np.ones(1))
    assert probabilities[0, 0, 0] == 1
    assert np.finfo(np.float32).tiny < probabilities[0, 1, 0] < 1e-20


def test_calibration_is_invariant_to_sample_offsets_and_the_scale_of_the_weights():
    rng = np.random.default_rng(0)
    y = np.arange(60) % 3
    scores = np.eye(3)[y].T + rng.normal(size=(1, 3, 60))
    shifted_scores = scores + 1e4 * rng.normal(size=60) * (np.arange(60) < 10)
    factors = fit_inverse_temperature(scores, y, np.ones(60))
    assert fit_inverse_temperature(shifted_scores, y, np.full(60, 1e-12)) == pytest.approx(factors)
    assert calibrate_scores(shifted_scores, factors) == pytest.approx(softmax(factors * scores, axis=1))


def test_outlier_is_clipped_at_thirty_typical_margins_of_its_candidate():
    y = np.arange(300) % 3
    scores = np.eye(3)[y].T - 1  # every margin is 1
    clipped_scores = scores.copy()
    scores[:, 0], clipped_scores[:, 0] = [-1e6, 0, -1], [-30, 0, -1]
    expected = minimize_cross_entropy(clipped_scores, y, np.ones(300))
    actual = fit_inverse_temperature(np.array([scores, 100 * scores]), y, np.ones(300))
    assert actual == pytest.approx([expected, expected / 100], rel=1e-4)


def test_scores_that_are_mostly_tied_are_calibrated_at_any_scale():
    y = np.arange(40) % 2
    scores = np.eye(2)[y].T * (np.arange(40) < 16)
    expected = minimize_cross_entropy(scores, y, np.ones(40))
    actual = fit_inverse_temperature(np.array([scores, 1e6 * scores]), y, np.ones(40))
    assert actual == pytest.approx([expected, expected / 1e6], rel=1e-4)


def test_scores_worse_than_chance_get_a_small_positive_factor():
    y = np.arange(40) % 2
    (factor,) = fit_inverse_temperature(-np.eye(2, dtype=np.float32)[y].T[None], y, np.ones(40))
    assert 1e-6 < factor < 1e-2


def test_newton_steps_converge_for_margins_of_very_different_sizes():
    y = np.arange(400) % 2
    scores = np.eye(2)[y].T * np.where(np.arange(400) < 40, 0.02, 1)
    expected = minimize_cross_entropy(scores, y, np.ones(400))
    assert fit_inverse_temperature(scores[None], y, np.ones(400)) == pytest.approx([expected], rel=1e-3)
