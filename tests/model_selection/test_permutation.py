"""Tests of the permutation test."""

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from support import assert_close, make_blobs

import discerna
from discerna import KNN, LDA, PCA, PLSDA, QDA, DecisionTree, DiscernaError
from discerna.core.events import listen_to_progress
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.permutation import PermutationTestResult, permute_labels, run_permutation_test
from discerna.model_selection.splits import Splits, make_splits
from discerna.preprocessing import Autoscale, LogLike, WeighByRelevance

GRIDS = {
    "PLS-DA": ParameterGrid((), PLSDA(rule="lda"), [{"n_components": 1}, {"n_components": 3}]),
    "scaled PLS-DA": ParameterGrid((Autoscale(),), PLSDA(), [{"n_components": 2}]),
    "LDA": ParameterGrid(
        (LogLike(),), LDA(), [{"shrinkage": 0.3, "target": "spherical"}, {"shrinkage": 0.3}]
    ),
    "PCA-QDA": ParameterGrid((PCA(2),), QDA(), [{}]),
    "supervised step": ParameterGrid((WeighByRelevance(),), KNN(), [{"n_neighbors": 1}, {"n_neighbors": 3}]),
    "supervised step after a shared one": ParameterGrid((LogLike(), WeighByRelevance()), PLSDA(), [{}]),
    "PLS-DA on samples that differ by fold": ParameterGrid((LogLike(),), PLSDA(rule="lda"), [{}]),
    "kNN": ParameterGrid((), KNN(), [{"n_neighbors": 1}]),
    "no shortcut": ParameterGrid((), DecisionTree(), [{}]),
}


@pytest.mark.parametrize("n_features", [5, 60])
@pytest.mark.parametrize("name", GRIDS)
def test_scores_match_an_explicit_refit_loop(name, n_features):
    grid = GRIDS[name]
    X, y = make_blobs(40, n_features)
    splits, group_indices = make_splits(4, y), np.arange(40)
    result = run_permutation_test([grid], X, y, group_indices, splits, 3, seed=0)
    cv = PredefinedSplit(splits.fold_indices[0])
    pipelines = [make_pipeline(*grid.steps, grid.make_method(index)) for index in range(len(grid.points))]
    expected = [
        max(
            balanced_accuracy_score(labels, cross_val_predict(pipeline, X, labels, cv=cv))
            for pipeline in pipelines
        )
        for labels in permute_labels(y, group_indices, splits.fold_indices[0], 3, seed=0)
    ]
    assert_close([result.observed_score, *result.permuted_scores], expected)


def test_permutations_respect_groups_and_folds():
    group_indices = np.arange(60) // 3
    y = group_indices % 2
    y[:3] = [0, 1, 1]  # a group with two classes
    fold_indices = make_splits(4, y, group_indices).fold_indices[0]
    labelings = permute_labels(y, group_indices, fold_indices, 50, seed=0)
    assert (labelings[0] == y).all()
    assert len(np.unique(labelings, axis=0)) > 45
    assert (np.ptp(labelings[:, 3:].reshape(51, -1, 3), axis=2) == 0).all()
    assert (labelings[:, :3].sum(axis=1) == 2).all()
    assert all(np.ptp(labelings[:, fold_indices == fold].sum(axis=1)) == 0 for fold in range(4))


def test_p_value_is_minimal_for_separated_classes():
    assert discerna.fit("example:iris", method="plsda", permutations=99).permutations["p_value"] == 0.01


def test_p_values_are_uniform_for_noise():
    y = np.arange(40) % 2
    p_values = [
        run_permutation_test([GRIDS["PLS-DA"]], X, y, np.arange(40), make_splits(5, y), 39, seed=0).p_value
        for X in np.random.default_rng(0).normal(size=(60, 40, 50))
    ]
    assert 0.42 < np.mean(p_values) < 0.68


def test_p_value_counts_the_observed_score_and_ties_up_to_rounding():
    result = PermutationTestResult(0.75, np.array([0.5, 0.75 - 1e-9, 0.75 - 1e-15, 0.75, 0.9, 0.1, 0.2]))
    assert (result.n_as_extreme, result.p_value) == (3, 0.5)


def test_seed_determines_the_permutations():
    y, fold_indices = np.arange(20) % 2, np.arange(20) // 10
    first, repeated, other = (permute_labels(y, np.arange(20), fold_indices, 3, seed) for seed in (1, 1, 2))
    assert (first == repeated).all()
    assert (first[1:] != other[1:]).any(axis=1).all()


def test_mixed_groups_are_permuted_internally_and_never_with_a_fold():
    group_indices = np.array([0, 0, 1, 1, 2, 2, 3, 4, 5, 6])
    y = np.array([0, 1, 2, 3, 4, 5, 6, 7, 8, 9])
    labelings = permute_labels(y, group_indices, np.array([0, 0, 0, 0, 1, 1, 0, 0, 1, 1]), 30, seed=0)
    assert [set(labels) for labels in labelings.T] == [{label // 2 * 2, label // 2 * 2 + 1} for label in y]


@pytest.mark.parametrize(("n_classes", "expected_dtype"), [(128, np.int8), (129, np.int16)])
def test_labelings_use_the_smallest_signed_type(n_classes, expected_dtype):
    y = np.arange(n_classes)
    labelings = permute_labels(y, y, np.zeros(n_classes, dtype=int), 1, seed=0)
    assert labelings.dtype == expected_dtype
    assert (labelings[0] == y).all()


def compute_permutation_scores(grids, n_permutations=4, n_repeats=1):
    """Return the observed score and the permuted scores of `grids` on a fixed dataset."""
    X, y = make_blobs(30, 4)
    splits = make_splits(3, y, n_repeats=n_repeats)
    result = run_permutation_test(grids, X, y, np.arange(30), splits, n_permutations, seed=0)
    return np.array([result.observed_score, *result.permuted_scores])


def test_score_of_several_grids_is_the_maximum():
    grids = [GRIDS["kNN"], GRIDS["PLS-DA"], GRIDS["scaled PLS-DA"]]
    expected = np.max([compute_permutation_scores([grid]) for grid in grids], axis=0)
    assert_close(compute_permutation_scores(grids), expected)


def test_scores_do_not_depend_on_batching_or_later_repeats(monkeypatch):
    expected = compute_permutation_scores([GRIDS["kNN"]], 8)
    monkeypatch.setattr("discerna.model_selection.job._MAX_BATCH_ELEMENTS", 1)
    monkeypatch.setattr("discerna.model_selection.permutation._PERMUTATIONS_PER_TASK", 2)
    monkeypatch.setattr("discerna.model_selection.permutation._PERMUTATIONS_PER_ROUND", 5)
    assert_close(compute_permutation_scores([GRIDS["kNN"]], 8, n_repeats=2), expected)


def test_random_stream_follows_the_order_of_folds_and_samples():
    y, fold_indices = np.arange(200) % 3, np.arange(200) % 2
    rng = np.random.default_rng(0)
    labelings = permute_labels(y, np.arange(200), fold_indices, 1, seed=0)
    for fold in range(2):
        assert (labelings[1, fold_indices == fold] == rng.permuted(y[fold_indices == fold])).all()


def test_progress_is_reported_under_one_stage():
    stages = set()
    with listen_to_progress(lambda stage, completed, total: stages.add(stage)):
        compute_permutation_scores([GRIDS["kNN"]], 1)
    assert stages == {"Permuting the labels"}


@pytest.mark.parametrize("name", ["kNN", "scaled PLS-DA", "supervised step after a shared one"])
def test_label_free_steps_are_not_repeated(name, monkeypatch):
    monkeypatch.setattr("discerna.model_selection.permutation.run_batch", lambda *_: pytest.fail("refitted"))
    assert np.isfinite(compute_permutation_scores([GRIDS[name]])).all()


def test_class_that_a_training_set_lacks_is_misclassified():
    y = np.array([0, 1, 0, 1, 2])
    splits = Splits(np.array([[0, 0, 1, 1, 1]]))
    result = run_permutation_test([GRIDS["kNN"]], y[:, None] * 1.0, y, np.arange(5), splits, 1, seed=0)
    assert_close(result.observed_score, 2 / 3)


def test_candidate_that_fails_in_one_batch_is_ignored(monkeypatch):
    def fail_on_negative_values(self, X, y_encoded):
        if X.min() < 0:
            raise DiscernaError("X has negative values.")
        fit_tree(self, X, y_encoded)

    fit_tree = DecisionTree._fit
    monkeypatch.setattr(DecisionTree, "_fit", fail_on_negative_values)
    monkeypatch.setattr("discerna.model_selection.job._MAX_BATCH_ELEMENTS", 1)
    # Fold 0 alone would give the tree a score of 0.75. The second feature misleads the nearest neighbor.
    y = np.arange(40) % 2
    splits = Splits((np.arange(40) >= 30).astype(int)[None])
    X = np.c_[y, 10.0 * np.arange(40)]
    X[0, 0] = -1
    result = run_permutation_test(
        [GRIDS["no shortcut"], GRIDS["kNN"]], X, y, np.arange(40), splits, 1, seed=0
    )
    expected = run_permutation_test([GRIDS["kNN"]], X, y, np.arange(40), splits, 1, seed=0)
    assert result.observed_score == expected.observed_score < 0.75
