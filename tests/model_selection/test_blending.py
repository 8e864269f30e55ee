"""The weights and the calibration of a blend, and the forest's part in the search."""

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax
from support import assert_close, make_blobs

import discerna
from discerna import KernelDiscriminant
from discerna.core.base import ProblemSize
from discerna.core.dataset import make_dataset
from discerna.core.pipeline import FittedPipeline, share_equal_steps
from discerna.model_selection.blending import Blend, average_probabilities, compute_member_weights
from discerna.model_selection.data_source import InMemorySource
from discerna.model_selection.search.run import run_search
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.search.space import SearchSpace
from discerna.model_selection.selection import DecisionObjective
from discerna.model_selection.splits import make_splits
from discerna.numerics.calibration import fit_class_factors
from discerna.preprocessing import SNV, Autoscale


def test_family_has_one_weight_however_many_members_it_has():
    weights = compute_member_weights(np.full(5, 0.3), np.array(list("aaaab")), np.array([50, 50]))
    assert_close(weights, [1 / 6, 1 / 6, 1 / 6, 0, 0.5])


def test_weight_falls_with_the_standard_errors_behind_the_best():
    brier_scores, families = np.array([0.24, 0.29]), np.arange(2)
    # The standard error is sqrt((0.24 + 0.01) / 100) = 0.05.
    assert_close(compute_member_weights(brier_scores, families, np.array([50, 50, 0])), softmax([0, -1]))
    assert compute_member_weights(brier_scores, families, np.array([5e9, 5e9])).tolist() == [1, 0]
    # One small class makes the scores as uncertain as a small table does.
    assert compute_member_weights(brier_scores, families, np.array([5000, 10]))[1] > 0.3


def test_class_factors_minimize_the_penalized_cross_entropy():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 3], [60, 25, 5])
    scores = np.eye(4)[y].T + rng.normal(size=(4, 90)) + np.array([[1.5], [0], [-3], [-1]])
    class_counts = np.bincount(y)
    weights = 1 / (3 * class_counts[y])

    def compute_loss(offsets):
        log_probabilities = log_softmax(scores + np.insert(offsets, 2, 0)[:, None], axis=0)
        return (offsets**2 / (6 * class_counts[[0, 1, 3]])).sum() - weights @ log_probabilities[
            y, np.arange(90)
        ]

    expected = np.insert(minimize(compute_loss, np.zeros(3), tol=1e-10).x, 2, 0)
    assert_close(np.log(fit_class_factors(softmax(scores, axis=0), y, weights, class_counts)), expected, 1e-4)


def test_blend_recovers_the_posteriors_of_a_biased_and_cautious_member():
    rng = np.random.default_rng(0)
    y = (np.arange(20_000) < 4000).astype(int)
    log_odds = 2 * rng.normal(2 * y - 1)  # the exact ones for equal priors
    member = softmax([np.zeros(len(y)), log_odds / 1.5 - 1], axis=0)[None]
    blend = Blend.from_probabilities(np.ones(1), member, y, np.bincount(y))
    assert np.abs(blend.combine(member)[1] - 1 / (1 + np.exp(-log_odds))).max() < 0.03


@pytest.mark.usefixtures("small_ensembles")
def test_forest_is_scored_on_whole_specimens_and_fitted_once():
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(60), 3)
    X = rng.normal(size=(60, 5))[groups] + 0.01 * rng.normal(size=(180, 5))
    source = InMemorySource(make_dataset(X, groups % 2, groups))
    settings = SearchSettings(methods=["forest"], preprocess=["none"])
    ranking = run_search(source, settings, DecisionObjective(np.full(2, 0.5)))
    assert ranking.accuracies[0] < 0.65
    assert list(ranking.fitted_pipelines) == ranking.candidates


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"preprocess": ["log"], "folds": 3}, True),
        ({"preprocess": ["relevance"]}, False),
        ({"select": ["2"]}, False),
        ({"folds": make_splits(3, np.arange(30) % 3)}, False),
    ],
)
def test_out_of_bag_scores_are_not_used_with_supervised_steps_or_a_splitter(settings, expected):
    space = SearchSpace(make_dataset(*make_blobs(30, 4)), SearchSettings(methods=["forest"], **settings))
    assert space.build_specs(ProblemSize(20, 4, 3, 6))[0][0].is_out_of_bag is expected


def test_without_averaging_an_explainable_method_is_selected_and_its_cost_is_reported(tmp_path):
    rng = np.random.default_rng(0)
    X = rng.standard_cauchy(size=(90, 6))
    y = (X[:, 0] > 0) & (X[:, 1] > -1)
    blended = discerna.compare(X, y, preprocess="none", folds=3, set="n_estimators=40")
    single = discerna.compare(X, y, preprocess="none", folds=3, set="n_estimators=40", average=False)
    assert blended.best["method"] == "forest"
    assert blended.best.get("weights", [1]) == pytest.approx(blended.model.blend.weights, abs=1e-6)
    assert single.best["method"] != "forest"
    assert single.model.blend is None
    gain = blended.estimate["balanced_accuracy"] - single.estimate["balanced_accuracy"]
    assert single.best["averaging_gain"] == pytest.approx(gain, abs=1e-6)
    assert f"alone costs {100 * gain:.1f} percentage points" in str(single)
    blended.model.save(tmp_path / "model.discerna")
    assert discerna.load(tmp_path / "model.discerna").predict(X).equals(blended.model.predict(X))


def test_shared_steps_and_blocks_leave_the_probabilities_unchanged():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(600, 500)), np.arange(600) % 3
    pipelines = [
        FittedPipeline(steps, KernelDiscriminant("gaussian")).fit(X[start : start + 30], y[:30])
        for steps, start in (([SNV(), Autoscale()], 0), ([SNV(), Autoscale()], 30), ([Autoscale(), SNV()], 0))
    ]
    shared = share_equal_steps(pipelines)
    assert len({id(step) for pipeline in shared for step in pipeline.steps}) == 4
    expected = np.mean([each.method.predict_proba(each.transform(X)) for each in pipelines], axis=0)
    np.testing.assert_allclose(average_probabilities(shared, None, X), expected, rtol=1e-10)


def test_gaussian_rules_get_half_the_weight_of_an_equal_family():
    weights = compute_member_weights(np.full(2, 0.3), np.array(["gaussian", "trees"]), np.array([50, 50]))
    assert_close(weights, [1 / 3, 2 / 3])
