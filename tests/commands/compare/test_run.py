import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import has_notice, make_blobs, make_noise

import discerna
from discerna import DiscernaError
from discerna.core.base import Classifier
from discerna.core.messages import Message, Option, format_flag
from discerna.estimators.registry import get_method_classes
from discerna.model_selection.budget import Budget
from discerna.model_selection.search import plan
from discerna.model_selection.search.pipeline_spec import SkippedCandidate


@pytest.fixture(scope="module")
def wine_result():
    return discerna.compare("example:wine")


def test_wine_is_classified_accurately(wine_result):
    contents = wine_result.to_dict()
    estimate, candidates = contents["estimate"], contents["candidates"]
    class_counts = {"class_0": 59, "class_1": 71, "class_2": 48}
    assert contents["data"] == {"samples": 178, "features": 13, "classes": class_counts}
    assert 0.9 < estimate["low"] < estimate["balanced_accuracy"] <= estimate["high"] <= 1
    assert estimate["balanced_accuracy"] > 0.97
    default_methods = {"lda", "qda", "rda", "prototype", "plsda", "knn", "kernel"}
    assert default_methods <= {candidate["method"] for candidate in candidates}
    assert contents["best"]["parameters"] in [candidate["parameters"] for candidate in candidates]
    assert np.sum(contents["confusion"]) == 178
    assert "Expect a balanced accuracy" in repr(wine_result)
    json.dumps(contents, allow_nan=False)


def test_result_depends_only_on_the_seed(wine_result):
    assert discerna.compare("example:wine").to_dict() == wine_result.to_dict()
    assert discerna.compare("example:wine", seed=1).candidates != wine_result.candidates


def test_noise_is_no_better_than_chance(tmp_path):
    result = discerna.compare(*make_noise(20, 30))
    assert "no better than chance" in result.summary[0]
    assert "no better than chance" in (result.save(tmp_path) / "report.html").read_text(encoding="utf-8")


def test_estimate_on_noise_is_corrected_for_the_search():
    results = [discerna.compare(*make_noise(40, 60, seed), folds=5) for seed in range(8)]
    best_scores = [
        max(candidate["balanced_accuracy"] for candidate in result.candidates) for result in results
    ]
    assert np.mean(best_scores) > 0.6
    assert abs(np.mean([result.estimate["balanced_accuracy"] for result in results]) - 0.5) < 0.07


@pytest.mark.parametrize("declare_groups", [True, False])
def test_noise_in_triplicate_stays_near_chance(declare_groups):
    X, y = make_noise(30, 20, seed=3)
    X = np.repeat(X, 3, axis=0) + 0.01 * make_noise(90, 20)[0]
    result = discerna.compare(X, np.repeat(y, 3), groups=np.arange(90) // 3 if declare_groups else None)
    assert result.estimate["balanced_accuracy"] < 0.7
    assert has_notice(result, "stays in one fold") == (not declare_groups)


def test_class_of_one_sample_raises_an_error():
    with pytest.raises(DiscernaError, match="class c has only one sample"):
        discerna.compare(make_noise(9, 3)[0], list("aaaabbbbc"))


def test_small_classes_reduce_the_fold_count():
    result = discerna.compare(*make_noise(8, 3))
    assert result.validation["folds"] == 4
    assert has_notice(result, "reduced to 4")


def test_error_for_a_single_class_suggests_authenticate():
    with pytest.raises(DiscernaError, match="authenticate"):
        discerna.compare(make_noise(9, 3)[0], ["a"] * 9)


def test_candidates_that_cannot_run_are_listed():
    skipped = discerna.compare(*make_blobs(30, 40)).skipped
    assert any(entry["method"] == "QDA" and "smallest class" in entry["reason"] for entry in skipped)


def test_each_front_end_spells_the_options_in_the_reason_of_a_skipped_candidate(tmp_path):
    result = discerna.fit(*make_blobs(30, 2), folds=3)
    skipped = SkippedCandidate("QDA", "any", Message(t"use {Option('select', 5)}"))
    result.search = replace(result.search, skipped=[skipped])
    loaded = discerna.load_result(result.save(tmp_path))
    assert loaded.tables["Skipped candidates"]["Reason"].tolist() == ["use select=5"]
    assert loaded.to_document(format_flag).tables["Skipped candidates"]["Reason"].tolist() == [
        "use --select 5"
    ]
    assert loaded.to_dict(format_flag)["skipped"][0]["reason"] == "use --select 5"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": "lda,unknown"}, "no method 'unknown'"),
        ({"set": "depth=3"}, "no parameter 'depth'"),
        ({"set": "shrinkage"}, "NAME=VALUE"),
        ({"set": "n_neighbors=0"}, "integer of at least 1"),
        ({"folds": "one"}, "folds must be an integer"),
        ({"spaces": "ica"}, "spaces.*'ica'"),
        ({"alpha": 2}, "at most"),
        ({"method": "lda"}, "methods"),
        ({"classes": "setosa,rose"}, "no class 'rose'"),
        ({"split": 0.5, "test": "example:iris"}, "split= or test=, not both"),
    ],
)
def test_invalid_options_raise_an_error(options, message):
    with pytest.raises(DiscernaError, match=message):
        discerna.compare("example:iris", **options)


def test_costs_change_the_ranking_and_the_verdicts():
    X, y = make_blobs(400, 3, n_classes=2, separation=0.5, seed=2)
    costs = pd.DataFrame([[0, 1], [20, 0]], index=[0, 1], columns=[0, 1])
    baseline = discerna.compare(X, y, methods="lda,knn")
    result = discerna.compare(X, y, methods="lda,knn", costs=costs)
    assert result.confusion[1, 0] < baseline.confusion[1, 0] / 3
    expected_costs = [candidate["expected_cost"] for candidate in result.candidates]
    assert expected_costs[0] <= min(expected_costs) + 1e-2
    verdicts = result.model.predict(X).query("status == 'ok'")
    assert ((verdicts["verdict"] == 1) == (20 * verdicts["p_1"] > verdicts["p_0"])).all()


def test_study_has_a_row_for_each_method_and_space():
    result = discerna.compare("example:iris", methods="lda,knn", spaces="raw,pca,factor", split=0.5)
    study = result.study
    assert len(study) == 6
    assert len(result.data) in (75, 76)  # two samples are exact duplicates, and stay together
    assert study.query("Space == 'factor scores'")["Dimensions"].tolist() == [1, 1]
    assert (study["Control %"] > 85).all()
    assert (study["Fit time (s)"] > 0).all()


def test_informative_feature_has_the_highest_importance():
    X, y = make_noise(120, 8)
    X[:, 5] += 2.5 * y
    variables = discerna.compare(X, y).variables.set_index("Variable")
    assert variables.idxmax().tolist() == ["x6", "x6"]


def test_missing_values_are_counted_and_do_not_change_the_status(wine_result):
    X_complete = discerna.read("example:wine").X[::4]
    X = X_complete.copy()
    X[:, 3] = np.nan
    X[0] = np.nan
    verdicts = wine_result.model.predict(X)
    assert verdicts["status"].tolist()[0] == "incomplete"
    assert (verdicts["status"][1:] == wine_result.model.predict(X_complete)["status"][1:]).all()
    assert (verdicts["gaps"][1:] == 1).all()


def test_candidates_beyond_the_budget_are_dropped_with_a_notice(monkeypatch):
    monkeypatch.setattr(plan, "BUDGET", Budget(max_search_seconds=0.4))
    result = discerna.compare(*make_blobs(600, 100, separation=0.3))
    assert has_notice(result, "were dropped")
    assert any("this size" in entry["reason"] for entry in result.skipped)
    assert result.estimate["balanced_accuracy"] > 0.9


def test_feature_that_is_missing_in_one_class_does_not_leak_the_label():
    results = []
    for seed in range(4):
        X, y = make_noise(40, 5, seed)
        X[y == 0, 0] = np.nan
        results.append(discerna.compare(X, y, folds=4))
    assert np.mean([result.estimate["balanced_accuracy"] for result in results]) < 0.65
    assert has_notice(results[0], "x1 (class 0)")
    model, X_new = results[0].model, make_noise(10, 5, seed=9)[0]
    pd.testing.assert_frame_equal(model.predict(X_new), model.predict(X_new + np.array([50, 0, 0, 0, 0])))


@pytest.mark.usefixtures("small_ensembles")
def test_methods_all_searches_every_classifier():
    result = discerna.compare(*make_blobs(36, 3), methods="all", folds=3, preprocess="autoscale")
    assert {candidate["method"] for candidate in result.candidates} == set(get_method_classes(Classifier))
