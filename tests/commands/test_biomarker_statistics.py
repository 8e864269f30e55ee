"""The statistics of `biomarkers`, against R, statsmodels, SciPy and plain refits."""

import json

import numpy as np
import pytest
from scipy import stats
from support import REFERENCE

from discerna import LDA, OPLSDA, held_out
from discerna.commands.biomarkers.design import Design
from discerna.commands.biomarkers.effects import compute_effects, draw_half_samples, rank_variables
from discerna.commands.biomarkers.latent import compact_features, cross_validate_labelings
from discerna.commands.biomarkers.panel import PanelSearch, compute_row_weights, select_forward
from discerna.commands.biomarkers.variables import prepare_variables
from discerna.core.dataset import attach_metadata, make_dataset
from discerna.model_selection.splits import Splits
from discerna.numerics.univariate import compute_auc

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")

VALUES = json.loads((REFERENCE / "univariate.json").read_text())
LOGS = np.array(VALUES["X"], dtype=float)
Y, SUBJECTS, BATCHES = (np.array(VALUES[key]) for key in ("class", "subject", "batch"))


def make_design(X, y, groups=None, batches=None):
    return Design(attach_metadata(make_dataset(X, y, groups), batches))


def compute_table(X, y, groups=None, batches=None, preprocess=("log2",)):
    design = make_design(X, y, groups, batches)
    return compute_effects(design, prepare_variables(design.samples, preprocess), 0)


def compute_reference_table(n_classes, is_paired=False, has_batches=False):
    rows = n_classes > Y
    return compute_table(
        2 ** LOGS[rows],
        Y[rows],
        SUBJECTS[rows] if is_paired else None,
        BATCHES[rows] if has_batches else None,
    )


@pytest.mark.parametrize(
    ("source", "key", "column", "design"),
    [
        ("R", "welch_p", "p_value", (2,)),
        ("R", "welch_q", "q_value", (2,)),
        ("R", "welch_anova_p", "p_value", (3,)),
        ("R", "paired_p", "p_value", (2, True)),
        ("R", "repeated_measures_p", "p_value", (3, True)),
        ("R", "paired_batch_p", "p_value", (2, True, True)),
        ("R", "batch_p", "p_value", (2, False, True)),
        ("R", "batch_difference", "difference", (2, False, True)),
        ("statsmodels", "welch_anova_p", "p_value", (3,)),
        ("statsmodels", "welch_anova_q", "q_value", (3,)),
        ("statsmodels", "paired_batch_p", "p_value", (2, True, True)),
    ],
)
def test_tests_match_the_reference(source, key, column, design):
    expected = VALUES[source][key]
    np.testing.assert_allclose(compute_reference_table(*design)[column][: len(expected)], expected, rtol=1e-8)


@pytest.mark.parametrize("test", ["welch", "paired"])
def test_fold_change_intervals_match_r(test):
    table = compute_reference_table(2, test == "paired")
    for bound in ("low", "high"):
        np.testing.assert_allclose(np.log2(table[f"fold_change_{bound}"]), VALUES["R"][f"{test}_{bound}"])


def test_auc_matches_r_in_the_direction_of_the_difference():
    table, expected = compute_reference_table(2), np.array(VALUES["R"]["auc"])
    np.testing.assert_allclose(table["auc"], np.where(table["direction"] == "up", expected, 1 - expected))
    assert (table["auc_low"] < table["auc"]).all() and (table["auc"] <= table["auc_high"]).all()


def test_auc_variance_is_that_of_delong():
    values, positive_mask = LOGS[:, 0].round(), Y == 1
    wins = np.heaviside(values[positive_mask, None] - values[~positive_mask], 0.5)
    expected = sum(wins.mean(axis).var(ddof=1) / wins.shape[1 - axis] for axis in (0, 1))
    assert compute_auc(values[:, None], positive_mask, Y * 0)[3, 0] == pytest.approx(expected)


def test_auc_within_batches_ignores_the_batch():
    batches = np.repeat([0, 1], 10)
    positive_mask = np.arange(20) % 10 < np.where(batches, 8, 2)
    assert compute_auc(batches[:, None] * 1.0, positive_mask, batches)[0, 0] == pytest.approx(0.5)


@pytest.mark.parametrize(("offset", "unit"), [(0, 1), (1e9, 1), (0, 1e-6)])
def test_welch_tests_match_scipy_in_any_unit(offset, unit):
    X = LOGS[:, :4] * unit + offset
    expected = stats.f_oneway(*(LOGS[k == Y, :4] for k in range(3)), equal_var=False).pvalue
    np.testing.assert_allclose(compute_table(X, Y, preprocess=("none",))["p_value"], expected, rtol=1e-4)


def test_replicates_count_once():
    rows = np.arange(len(Y)).repeat(3)
    noise = np.tile([-0.2, 0, 0.2], len(Y))[:, None]
    table = compute_table(2 ** (LOGS[rows] + noise), Y[rows], rows)
    np.testing.assert_allclose(table["p_value"], VALUES["R"]["welch_anova_p"])


def test_replicates_in_different_batches_are_adjusted():
    rng = np.random.default_rng(0)
    rows = np.arange(len(Y)).repeat(2)
    batches = rng.integers(3, size=len(rows))
    tables = [
        compute_table(2 ** (LOGS[rows] + size * batches[:, None]), Y[rows], rows, batches) for size in (0, 5)
    ]
    np.testing.assert_allclose(tables[0]["p_value"], tables[1]["p_value"])


def test_degenerate_variables_are_not_called_significant():
    y = np.repeat([0, 1], 3)
    X = np.column_stack([np.full(6, 0.1), 1.0 + y, [1, 2, 3, np.nan, np.nan, np.nan], [1, 1, 1, 7, 8, 9]])
    p_values = compute_table(X, y, preprocess=("none",))["p_value"]
    expected = stats.ttest_1samp([7, 8, 9], 1).pvalue
    np.testing.assert_allclose(p_values, [np.nan, 1 / 16, np.nan, expected], rtol=1e-8)


def test_false_discovery_rate_holds_with_unequal_variances_and_unbalanced_batches():
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [45, 15])
    batches = np.where(rng.random(60) < 0.75, y, 1 - y)
    logs = rng.normal(size=(60, 10_000)) * (1 + y[:, None]) + rng.normal(size=(2, 10_000))[batches]
    logs[:, ::100] += 3 * y[:, None]
    indices = np.flatnonzero(compute_table(np.exp(logs), y, None, batches)["q_value"] <= 0.05)
    assert len(indices) > 40 and (indices % 100 > 0).mean() < 0.12


@pytest.mark.parametrize(("small_size", "detected_fraction"), [(3, 1), (12, 0.25)])
def test_a_small_class_gives_no_false_markers(small_size, detected_fraction):
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1], [small_size, 80])
    X = rng.lognormal(size=(len(y), 1000)) * (rng.random((len(y), 1000)) < detected_fraction)
    table, logs = compute_table(X, y), np.log2(np.maximum(X, X.min(axis=0, where=X > 0, initial=np.inf) / 2))
    welch, student = (
        stats.ttest_ind_from_stats(
            *(
                value
                for part in (logs[y == 0], logs[y == 1])
                for value in (part.mean(0), part.std(0, ddof=1), len(part))
            ),
            equal_var=equal_var,
        ).pvalue
        for equal_var in (False, True)
    )
    np.testing.assert_allclose(
        table["p_value"], np.where(table["pooled_variance"], student, welch), rtol=1e-6
    )
    assert stats.false_discovery_control(welch).min() < 0.05 < table["q_value"].min()


def test_ranking_of_half_samples_follows_the_adjusted_f_statistic():
    X = np.random.default_rng(0).normal(size=(24, 12))
    design = make_design(X, Y, None, BATCHES)
    masks = draw_half_samples(design, 0)[:5]
    for mask, ranking in zip(masks, rank_variables(X, design.terms, 3, masks, 12)):
        reduced, full = (
            ((X[mask] - terms @ np.linalg.lstsq(terms, X[mask])[0]) ** 2).sum(axis=0)
            for terms in (design.terms[mask, :3], design.terms[mask])
        )
        assert ranking.tolist() == np.argsort(full / reduced).tolist()


def test_forward_selection_scores_as_lda_and_skips_a_copy():
    rng = np.random.default_rng(0)
    y = np.arange(90) % 3
    X = rng.normal(size=(90, 8)) + 2.0 * np.eye(3, 8)[y] * [1.2, 0, 1, 0, 0, 0, 0, 0]
    X[:, 1] = X[:, 0]
    path = select_forward(X, y, X[:7] + 1, 5)
    assert set(path.indices[:2]) == {0, 2}
    for size, scores in enumerate(path.scores, 1):
        X_panel = X[:, path.indices[:size]]
        expected = LDA("equal", path.shrinkage).fit(X_panel, y).class_scores(X_panel[:7] + 1)
        np.testing.assert_allclose(scores - np.log(3), expected, atol=1e-9)


def test_no_held_out_label_reaches_the_nested_scores(monkeypatch):
    rng = np.random.default_rng(0)
    y, batches, fold_indices = np.arange(30) % 2, np.arange(30) // 10, np.arange(30) % 5
    X = rng.normal(size=(30, 120)) + 0.3 * y[:, None]
    monkeypatch.setattr(
        "discerna.commands.biomarkers.panel.make_splits", lambda *_: Splits(fold_indices[None])
    )
    scores = [
        PanelSearch(make_design(X, labels, None, batches), X, compact_features(X), None)
        .cross_validate(np.ones(30, dtype=bool), 1, 0, is_nested=True)
        .nested_scores[0]
        for labels in (y, np.where(fold_indices == 0, 1 - y, y))
    ]
    np.testing.assert_allclose(scores[0][fold_indices == 0], scores[1][fold_indices == 0])
    assert not np.allclose(*scores)


def test_recognising_the_batch_scores_at_chance():
    y, batches = np.array([0] * 9 + [1] * 3 + [0] * 2 + [1] * 6), np.repeat([0, 1], [12, 8])
    weights, chance_level, _ = compute_row_weights(
        make_design(np.ones((20, 1)), y, None, batches), np.ones(20, bool)
    )
    assert (batches == y) @ weights == pytest.approx(chance_level) == 0.5


@pytest.mark.parametrize("n_features", [8, 50])
def test_q2_equals_that_of_refitted_oplsda(n_features):
    X = np.random.default_rng(0).normal(size=(24, n_features)) + Y[:, None]
    fold_indices, labelings = np.arange(24) % 4, np.array([Y, np.roll(np.sort(Y), 2)])
    q2 = cross_validate_labelings(make_design(X, Y), compact_features(X), fold_indices, labelings)[0]
    for labels, values in zip(labelings, q2):
        responses = held_out(
            OPLSDA(), X, labels, Splits(fold_indices[None]), grid={"n_orthogonal": [1, 2, 3]}
        ).scores
        indicators = np.eye(3)[labels]
        means = np.array([indicators[fold_indices != fold].mean(axis=0) for fold in fold_indices])
        press = ((responses - indicators[:, None]) ** 2).sum(axis=(0, 2))
        np.testing.assert_allclose(values, 1 - press / ((indicators - means) ** 2).sum())
