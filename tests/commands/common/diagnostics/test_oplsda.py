from dataclasses import replace

import numpy as np
import pytest
from diagnostics_support import fit_best_pipeline, load_iris_with_markup, render_figure_titles
from support import assert_close, make_blobs

import discerna
from discerna import OPLSDA
from discerna.commands.common.diagnostics.oplsda import diagnose_oplsda
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.permutation import permute_labels, run_permutation_test
from discerna.model_selection.splits import make_splits
from discerna.preprocessing import WeighByRelevance


@pytest.mark.parametrize("steps", [(), (WeighByRelevance(),)])
def test_permuted_q2_equals_that_of_refitting(steps):
    X, y = make_blobs(24, 30, 2)
    splits, groups = make_splits(3, y), np.arange(24)
    grid = ParameterGrid(steps, OPLSDA(), [{"n_orthogonal": 1}])
    test = run_permutation_test([grid], X, y, groups, splits, 2, seed=0, metric="q2")
    expected = []
    for labels in permute_labels(y, groups, splits.fold_indices[0], 2, seed=0):
        press = 0
        for mask in splits.fold_indices[0] == np.arange(3)[:, None]:
            features = steps[0].fit(X[~mask], labels[~mask]).transform(X) if steps else X
            responses = OPLSDA(1).fit(features[~mask], labels[~mask]).predict_responses(features[mask])
            press += ((responses[:, 1] - labels[mask]) ** 2).sum()
        expected.append(1 - press / (24 * labels.var()))
    assert_close([test.observed_score, *test.permuted_scores], expected)


def test_fit_exposes_noise():
    X, y = np.random.default_rng(0).normal(size=(30, 200)), np.arange(30) % 2
    result = discerna.fit(
        X, y, method="oplsda", set={"n_orthogonal": 1}, preprocess="none", folds=3, repeats=1
    )
    assert result.oplsda["r2y"] > 0.95
    assert result.oplsda["q2"] < 0.1
    assert result.oplsda["q2_p_value"] > 0.05
    assert np.corrcoef(result.diagnostics.scores.values[:, 0], y)[0, 1] > 0.95
    assert np.corrcoef(result.diagnostics.validated_scores.values[:, 0], y)[0, 1] < 0.4


def test_report_of_three_classes_has_all_figures():
    data = load_iris_with_markup()
    best = fit_best_pipeline(OPLSDA(1, rule="lda"), data, splits=make_splits(3, data.codes))
    grids = [ParameterGrid((), OPLSDA(), [{"n_orthogonal": 1, "rule": "lda"}])]
    diagnostics = diagnose_oplsda(replace(best, grids=grids, n_permutations=9))
    assert diagnostics.q2_test.p_value == 0.1
    assert np.abs(diagnostics.q2_test.permuted_scores).max() < 0.2
    assert render_figure_titles(diagnostics) == {
        "Scores",
        "Cross-validated scores",
        "Permutation test of Q²",
        "S-plot",
        "VIP",
    }
