"""Tests of the selection among candidates, and of the estimates that are reported for it."""

import copy

import numpy as np
import pytest
from large_files import force_small_chunks, make_frame, write_table
from scipy.special import softmax
from scipy.stats import beta
from sklearn.metrics import roc_auc_score
from sklearn.utils.class_weight import compute_sample_weight
from support import assert_close, has_notice, make_blobs

import discerna
from discerna.model_selection.metrics import compute_accuracy_interval
from discerna.model_selection.selection import (
    CandidateScores,
    CandidateSelector,
    DecisionObjective,
    SelectionRule,
    estimate_performance,
    score_candidates,
)
from discerna.numerics.calibration import fit_inverse_temperature


def select_indices(selector, average, spec_indices=None, single_mask=None):
    """Return the selected indices. By default the candidates belong to one pipeline."""
    n_candidates = len(selector.probabilities)
    spec_indices = np.zeros(n_candidates) if spec_indices is None else np.array(spec_indices)
    single_mask = np.ones(n_candidates, dtype=bool) if single_mask is None else np.array(single_mask)
    return selector.select(SelectionRule(spec_indices, spec_indices, single_mask, average)).indices


def test_averages_candidates_whose_errors_are_independent():
    rng = np.random.default_rng(0)
    y = np.arange(400) % 2
    scores = (np.eye(2)[y].T + rng.normal(size=(3, 2, 400))).astype(np.float32)
    selector = CandidateSelector.from_scores(scores, y, 400, DecisionObjective(np.full(2, 0.5)))
    assert sorted(select_indices(selector, True, range(3))) == [0, 1, 2]


def make_selector(true_probabilities):
    """Return a selector among candidates that give each sample's true class a constant probability."""
    y = np.arange(100) % 2
    one_hot = np.eye(2)[y].T
    probabilities = np.array([np.where(one_hot, value, 1 - value) for value in true_probabilities])
    n_candidates = len(probabilities)
    objective = DecisionObjective(np.full(2, 0.5))
    return CandidateSelector(probabilities, np.ones(n_candidates), y, 100, objective)


def test_selects_the_simplest_candidate_within_the_margin():
    # The Brier scores are 0.32, 0.1824, 0.1800 and 0.1776, and the margin is 0.005.
    selector = make_selector([0.6, 0.698, 0.7, 0.702])
    # Candidates of one pipeline are never averaged.
    assert select_indices(selector, True) == [1]


def test_selects_the_simplest_candidate_without_errors_if_averaging_is_off():
    assert select_indices(make_selector([0.4, 0.6, 0.9]), False) == [1]


def test_only_a_blend_may_include_the_candidates_outside_the_single_mask():
    selector, options = make_selector([0.8, 0.78]), {"spec_indices": [0, 1], "single_mask": [False, True]}
    assert select_indices(selector, False, **options) == [1]
    assert select_indices(selector, True, **options) == [0, 1]


def test_decisions_minimize_expected_cost():
    probabilities = np.array([[0.9, 0.7, 0.4], [0.1, 0.3, 0.6]])
    costs = np.array([[0, 1], [4, 0]])
    assert DecisionObjective(np.full(2, 0.5)).decide(probabilities).tolist() == [0, 0, 1]
    assert DecisionObjective(np.full(2, 0.5), costs).decide(probabilities).tolist() == [0, 1, 1]
    assert DecisionObjective(np.array([0.9, 0.1]), costs).decide(probabilities).tolist() == [0, 0, 0]


def test_candidate_metrics_weight_classes_by_their_priors():
    probabilities = np.array([[[0.9, 0.1, 0.5, 0.05], [0.1, 0.9, 0.5, 0.95]]])
    scores = score_candidates(probabilities, np.array([0, 0, 0, 1]), DecisionObjective(np.array([0.8, 0.2])))
    assert_close(scores.balanced_accuracy, [5 / 6])
    assert_close(scores.cost, [0.8 / 3])
    assert_close(scores.brier, [0.8 * (0.02 + 1.62 + 0.5) / 3 + 0.2 * 0.005])


def test_estimate_subtracts_optimism_and_weights_costs():
    objective = DecisionObjective(np.array([0.75, 0.25]), np.array([[0, 1], [4, 0]]))
    estimate = estimate_performance(
        np.array([[8, 2], [5, 15]]), 0.3, objective, np.array([10, 20]), optimism=0.025
    )
    assert_close([estimate.balanced_accuracy, estimate.expected_cost], [0.75, 0.75 * 0.2 + 0.25 * 1])
    assert estimate.low < 0.75 < estimate.high


def test_headline_interval_uses_half_the_sample_size():
    X, y = np.random.default_rng(0).normal(size=(80, 3)), np.arange(80) % 2
    estimate = discerna.fit(X + y[:, None], y, method="lda").estimate
    correct_count = 40 * estimate["balanced_accuracy"]
    assert estimate["low"] == pytest.approx(beta.ppf(0.025, correct_count, 40 - correct_count + 1))
    assert estimate["high"] == pytest.approx(beta.ppf(0.975, correct_count + 1, 40 - correct_count))


def test_reported_auc_matches_scikit_learn():
    tables = discerna.fit(*make_blobs(90, 4, separation=0.8), method="lda").tables
    samples = tables["Validation samples"]
    expected = [roc_auc_score(samples["Class"] == label, samples[f"P({label})"]) for label in range(3)]
    assert tables["Classes"]["Area under ROC"].tolist() == pytest.approx(expected)


def test_compare_averages_candidates_by_default():
    X, y = make_blobs(60, 6, separation=0.8)
    options = {"methods": ["lda", "knn", "plsda"], "preprocess": "none", "folds": 3}
    assert len(discerna.compare(X, y, **options).model.pipelines) > 1
    assert len(discerna.compare(X, y, average=False, **options).model.pipelines) == 1


@pytest.mark.parametrize(("difference", "expected"), [(1e-15, True), (1e-6, False)])
def test_priors_are_equal_up_to_rounding(difference, expected):
    assert DecisionObjective(np.array([0.5, 0.5 + difference])).has_equal_priors is expected


def test_unequal_priors_move_the_decision_threshold():
    probabilities = np.array([[[0.25, 0.15, 0.9], [0.75, 0.85, 0.1]]])
    assert DecisionObjective(np.array([0.8, 0.2])).decide(probabilities).tolist() == [[0, 1, 0]]


def test_loss_with_costs_is_relative_cost_plus_a_brier_tie_break():
    probabilities = np.array([[[0.9, 0.7, 0.9], [0.1, 0.3, 0.1]]])
    objective = DecisionObjective(np.full(2, 0.5), np.array([[0, 1], [4, 0]]))
    scores = score_candidates(probabilities, np.array([0, 0, 1]), objective)
    assert_close([scores.cost, scores.brier, scores.balanced_accuracy], [[2.25], [0.86], [0.25]])
    assert_close(scores.loss, [2.25 / 4 + 0.86 / 1000])


def test_priors_of_candidate_metrics_are_renormalized_over_the_present_classes():
    probabilities = np.array([[[1.0, 1], [0, 0], [0, 0]]])
    scores = score_candidates(probabilities, np.array([0, 1]), DecisionObjective(np.array([0.3, 0.1, 0.6])))
    assert_close([scores.cost, scores.loss], [[0.25], [0.5]])


def test_expected_cost_ignores_classes_without_samples():
    confusion = np.array([[3, 1, 0], [1, 0, 0], [0, 0, 0]])
    objective = DecisionObjective(np.array([0.3, 0.1, 0.6]))
    estimate = estimate_performance(confusion, 0.3, objective, np.array([4, 4, 0]))
    assert_close([estimate.balanced_accuracy, estimate.brier], [3 / 8, 0.3])
    assert_close(estimate.expected_cost, 0.75 * 0.25 + 0.25 * 1)
    assert_close([estimate.low, estimate.high], [beta.ppf(0.025, 3, 6), beta.ppf(0.975, 4, 5)])


def make_selector_from_losses(losses, costs, cost_matrix=None):
    """Return a selector among candidates of one pipeline. Its margin is 1 / 128 without `cost_matrix`."""
    n_candidates = len(losses)
    selector = copy.replace(
        make_selector([0.5] * n_candidates),
        n_groups=64,
        objective=DecisionObjective(np.full(2, 0.5), cost_matrix),
    )
    vars(selector)["candidate_scores"] = CandidateScores(None, None, np.array(costs), np.array(losses))
    return selector


@pytest.mark.parametrize(
    ("average", "excess_loss", "costs", "expected_index"),
    [
        (True, 1 / 128, [0.1, 0.1], 0),
        (True, 1.01 / 128, [0.1, 0.1], 1),
        (True, 1.01 / 128, [0, 0], 1),
        (True, 1 / 128, [0.11, 0.1], 1),
        (True, 1 / 128, [0.1 + 1e-12, 0.1], 0),
        (False, 4 / 128, [0.1, 0.1], 0),
        (False, 4.01 / 128, [0.1, 0.1], 1),
        (False, 1, [0, 0], 0),
        (False, 1, [0.1, 0], 1),
    ],
)
def test_simpler_candidate_needs_a_loss_within_the_margin_and_no_higher_cost(
    average, excess_loss, costs, expected_index
):
    selector = make_selector_from_losses([0.125 + excess_loss, 0.125], costs)
    assert select_indices(selector, average) == [expected_index]


@pytest.mark.parametrize(("excess_loss", "expected_index"), [(0.99e-3 / 128, 0), (1.01e-3 / 128, 1)])
def test_margin_with_costs_is_scaled_like_the_brier_tie_break(excess_loss, expected_index):
    selector = make_selector_from_losses([0.125 + excess_loss, 0.125], [0.1, 0.1], 1 - np.eye(2))
    assert select_indices(selector, True) == [expected_index]


def make_complementary_selector(n_candidates, **fields):
    """Return a selector whose candidate i is uncertain only about sample i, and more so for higher i."""
    selector = make_selector([1.0] * n_candidates)
    for index in range(n_candidates):
        uncertainty = 0.4 + 0.001 * index
        selector.probabilities[index, :, index] = np.abs(
            selector.probabilities[index, :, index] - uncertainty
        )
    return copy.replace(selector, **{"n_groups": 10_000, **fields})


def test_average_includes_only_the_best_candidate_of_each_pipeline():
    selector = make_complementary_selector(4)
    assert select_indices(selector, True, [7, 7, 3, 3]) == [0, 2]


@pytest.mark.parametrize(("n_groups", "expected_indices"), [(150, [0]), (160, [0, 1])])
def test_candidate_with_a_negligible_loss_is_not_averaged(n_groups, expected_indices):
    # The best loss is 0.0032, which equals the margin for 156 specimens.
    assert select_indices(make_complementary_selector(2, n_groups=n_groups), True, [0, 1]) == expected_indices


@pytest.mark.parametrize(
    ("n_samples", "n_classes", "stride"), [(1000, 3, 1), (1001, 3, 2), (1200, 60, 1), (1201, 60, 2)]
)
def test_calibration_uses_a_stratified_subset_of_the_first_repeat(n_samples, n_classes, stride):
    rng = np.random.default_rng(0)
    y = rng.integers(n_classes, size=n_samples)
    scores = np.tile(np.eye(n_classes)[y].T, 2) + rng.normal(size=(1, n_classes, 2 * n_samples))
    subset = np.concatenate([np.flatnonzero(y == label) for label in range(n_classes)])[::stride]
    weights = compute_sample_weight("balanced", y[subset])
    expected = fit_inverse_temperature(scores[:, :, subset], y[subset], weights)
    objective = DecisionObjective(np.full(n_classes, 1 / n_classes))
    selector = CandidateSelector.from_scores(scores.copy(), y, n_samples, objective)
    assert_close(selector.inverse_temperatures, expected)
    assert_close(selector.probabilities, softmax(expected[0] * scores, axis=1))
    assert selector.y_encoded.tolist() == [*y, *y]


def test_only_the_cost_of_the_best_candidate_lifts_the_margin():
    selector = make_selector_from_losses([0.4, 0.2, 0.1], [0, 0.1, 0])
    assert select_indices(selector, False) == [0]


def test_candidate_metrics_do_not_depend_on_the_division_into_blocks():
    y = np.arange(2**17) % 2
    true_probabilities = np.array([0.6, 0.7, 0.8])[:, None, None]
    probabilities = np.where(np.eye(2)[y].T, true_probabilities, 1 - true_probabilities)
    scores = score_candidates(probabilities, y, DecisionObjective(np.full(2, 0.5)))
    assert_close(scores.brier, [0.32, 0.18, 0.08])


def test_more_candidates_than_predictions_are_all_scored():
    probabilities = np.tile(np.eye(2), (9, 1, 1))
    scores = score_candidates(probabilities, np.arange(2), DecisionObjective(np.full(2, 0.5)))
    assert scores.balanced_accuracy.tolist() == [1] * 9


def test_headline_interval_of_a_chunked_file_uses_half_the_sample_size(tmp_path, monkeypatch):
    force_small_chunks(monkeypatch)
    result = discerna.fit(write_table(make_frame(), tmp_path), label="y", method="lda", preprocess="none")
    assert has_notice(result, "read in chunks")
    estimate = result.estimate
    low, high = compute_accuracy_interval(estimate["balanced_accuracy"], result.confusion.sum(axis=1) / 2)
    # The number of specimens of a chunked file is an estimate.
    assert estimate["high"] - estimate["low"] == pytest.approx(high - low, rel=0.05)
