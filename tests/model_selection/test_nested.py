"""Tests of nested cross-validation from shared fits."""

from itertools import combinations

import numpy as np
import pytest
from support import assert_close, make_blobs

from discerna import LDA, held_out
from discerna.model_selection.engine import cross_validate_grids
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.nested import compute_nested_probabilities, make_nested_splits
from discerna.model_selection.selection import CandidateSelector, DecisionObjective, SelectionRule
from discerna.model_selection.splits import Splits, make_splits


@pytest.mark.parametrize("cv", [4, 5, 7, 10, "loo"])
def test_each_pair_of_blocks_forms_a_fold(cv):
    nested = make_nested_splits(make_splits(cv, np.arange(40) % 2), hold_out_pairs=True)
    for first, second in combinations(range(nested.block_indices.max() + 1), 2):
        assert nested.pair_repeats[first, second] == nested.pair_repeats[second, first]
        fold_indices = nested.splits.fold_indices[nested.pair_repeats[first, second]]
        test_mask = fold_indices == fold_indices[nested.block_indices == first][0]
        assert (test_mask == np.isin(nested.block_indices, [first, second])).all()


def test_shared_fits_match_an_explicit_nested_loop():
    X, y = make_blobs(60, 12, separation=0.3)
    points = [{"shrinkage": shrinkage} for shrinkage in (1.0, 0.5, 0.1, 0.01)]
    nested = make_nested_splits(make_splits(5, y), hold_out_pairs=True)
    objective = DecisionObjective(np.full(3, 1 / 3))
    rule = SelectionRule(np.arange(4), np.arange(4) % 2, np.ones(4, dtype=bool), average=True)
    (result,) = cross_validate_grids([ParameterGrid((), LDA(), points)], X, y, nested.splits, float)
    scores = result.scores.transpose(1, 3, 0, 2).reshape(4, 3, -1)
    probabilities = compute_nested_probabilities(scores, nested, y, np.arange(60), objective, rule)

    for block in range(5):
        inner_mask = nested.block_indices != block
        X_inner, y_inner = X[inner_mask], y[inner_mask]
        inner_splits = Splits(np.unique(nested.block_indices[inner_mask], return_inverse=True)[1][None])
        inner_scores = held_out(LDA(), X_inner, y_inner, cv=inner_splits, grid=points).scores.transpose(
            1, 2, 0
        )
        selector = CandidateSelector.from_scores(inner_scores.copy(), y_inner, len(y_inner), objective)
        selection = selector.select(rule)
        expected = []
        for index in selection.indices:
            model = LDA(**points[index]).fit(X_inner, y_inner)
            outer_scores = selector.inverse_temperatures[index] * model.class_scores(X[~inner_mask])
            expected.append(model.convert_to_probabilities(outer_scores).T)
        assert_close(probabilities[~inner_mask], selection.blend.combine(np.array(expected)).T)


@pytest.mark.parametrize(("n_folds", "n_blocks", "n_added_repeats"), [(4, 4, 3), (5, 5, 5), (20, 10, 9)])
def test_pairs_are_appended_to_the_ordinary_repeats(n_folds, n_blocks, n_added_repeats):
    splits = make_splits(n_folds, np.arange(40) % 2, n_repeats=2)
    nested = make_nested_splits(splits, hold_out_pairs=True)
    assert (nested.n_ordinary_repeats, nested.splits.n_repeats) == (2, 2 + n_added_repeats)
    assert (nested.splits.fold_indices[:2] == splits.fold_indices).all()
    assert (nested.block_indices == splits.fold_indices[0] % n_blocks).all()
    for fold_indices in nested.splits.fold_indices[2:]:
        assert set(fold_indices) == set(range((n_blocks + 1) // 2))


@pytest.mark.parametrize("n_folds", [4, 5, 7, 10])
def test_merged_folds_add_one_fit_for_each_pair_of_blocks(n_folds):
    splits = make_splits(n_folds, np.arange(40) % 2)
    nested = make_nested_splits(splits, hold_out_pairs=True, merge_folds=True)
    n_blocks = min(n_folds, 5)
    assert len(nested.splits.list_folds()) == n_folds + n_blocks * (n_blocks - 1) // 2
    for block in range(n_blocks):
        outer_indices, _, score_indices = nested.split_block(block)
        repeats = score_indices // 40
        inner_folds = nested.splits.fold_indices.ravel()[score_indices]
        assert inner_folds.min() >= 0
        assert (nested.splits.fold_indices[repeats][:, outer_indices] == inner_folds[:, None]).all()


def test_first_repeat_replaces_the_inner_folds_if_pairs_are_not_held_out():
    splits = make_splits(4, np.arange(40) % 2, n_repeats=2)
    nested = make_nested_splits(splits, hold_out_pairs=False)
    assert nested.splits.fold_indices.tolist() == splits.fold_indices.tolist()
    assert nested.pair_repeats.tolist() == [[0] * 4] * 4


def test_probabilities_of_a_block_do_not_depend_on_its_labels(monkeypatch):
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    nested = make_nested_splits(make_splits(4, y), hold_out_pairs=True)
    scores = np.tile(np.eye(2)[y].T, 4) + rng.normal(size=(3, 2, 160))
    rule = SelectionRule(np.arange(3), np.arange(3), np.ones(3, dtype=bool), average=True)
    arguments = (np.arange(40), DecisionObjective(np.full(2, 0.5)), rule)
    expected = compute_nested_probabilities(scores, nested, y, *arguments)
    block_mask = nested.block_indices == 2
    # The second call also covers the sequential loop.
    monkeypatch.setattr("discerna.model_selection.nested._MAX_PARALLEL_SCORES", 0)
    actual = compute_nested_probabilities(scores, nested, np.where(block_mask, 1 - y, y), *arguments)
    assert_close(actual[block_mask], expected[block_mask])
    assert (actual[~block_mask] != expected[~block_mask]).all()
