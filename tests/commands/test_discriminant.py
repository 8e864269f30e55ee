"""The `discriminant` command."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import REFERENCE, assert_close, load_reference, load_table, make_blobs

import discerna
from discerna import DiscernaError
from discerna.estimators.discriminant import manova
from discerna.numerics.scatter import compute_class_stats


@pytest.fixture(scope="module", params=["iris", "wine"])
def result_and_reference(request):
    """The result on a dataset, and the values that R gives for it."""
    X, y, _ = load_table(request.param)
    return discerna.discriminant(X, y), load_reference("canonical")[request.param]


def assert_relatively_close(actual, expected):
    """Compare each value on its own scale, as p-values span hundreds of orders of magnitude."""
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-300)


def make_named_frame(X):
    return pd.DataFrame(X, columns=[f"v{index + 1}" for index in range(X.shape[1])])


def test_functions_and_tests_match_r(result_and_reference):
    result, expected = result_and_reference
    canonical = result.canonical
    reference_keys = {
        "eigenvalues": "eigenvalues",
        "correlations": "canonical_correlations",
        "wilks": "wilks",
        "coefficients": "coefficients",
        "centroids": "centred_class_centroids",
        "chi2": "bartlett_chi2",
        "df": "bartlett_df",
    }
    for key, reference_key in reference_keys.items():
        assert_close(canonical[key], expected[reference_key])
    assert_relatively_close(canonical["p_value"], expected["bartlett_p"])
    for key, expected_value in expected["wilks_rao_f"].items():
        assert_relatively_close(canonical["rao_f"]["p_value" if key == "p" else key], expected_value)
    assert_close(canonical["rao_v"]["v"], expected["rao_v"])
    assert canonical["rao_v"]["df"] == expected["rao_v_df"]


def test_screening_matches_r(result_and_reference):
    result, expected = result_and_reference
    assert_close(result.anova["f"], expected["anova_f"])
    assert_relatively_close(result.anova["p_value"], expected["anova_p"])
    assert_close(result.redundancy["rao_v_without"], expected["without_feature"]["rao_v"])
    assert_close(result.redundancy["drop_percent"], expected["without_feature"]["drop_percent"])
    table, expected_means = result.tables["Class means"], np.ravel(expected["class_means"], "F")
    assert_close(table["Mean"], expected_means)
    assert_close(table["CV, %"], 100 * np.ravel(expected["class_sd"], "F") / expected_means)
    correlations = np.triu(expected["correlation"], 1)
    assert_close([pair[2] for pair in result.correlated["pairs"]], correlations[np.abs(correlations) > 0.95])


def test_iris_matches_sorokins_corrected_values_and_the_textbook_formulas():
    X, y, _ = load_table("iris")
    result = discerna.discriminant(X, y)
    canonical, expected = result.canonical, load_reference("published_sorokin")["canonical"]["computed"]
    assert_close(canonical["eigenvalues"], [32.19193, 0.285391], 1e-6)
    assert_close(canonical["coefficients"].T, expected["coefficients"])
    assert_close(
        [*canonical["chi2"], canonical["rao_v"]["v"]], [*expected["bartlett_chi2"], expected["rao_v"]]
    )
    assert_close(
        [result.box_m[key] for key in ("m", "chi2", "f", "df1")], [146.663, 140.943, 7.045, 20], 1e-4
    )
    assert_close(
        result.tables["Distances between classes"]["Squared distance"], [89.86419, 179.38471, 17.20107], 1e-6
    )

    means = np.array([X[y == label].mean(axis=0) for label in (1, 2, 3)])
    residuals = X - means[y - 1]
    covariance = residuals.T @ residuals / 147
    weights = np.linalg.solve(covariance, means.T).T
    assert_close(result.classification_functions["coefficients"], weights)
    assert_close(result.classification_functions["constants"], np.log(1 / 3) - (weights * means).sum(1) / 2)
    coefficients = canonical["coefficients"]
    assert_close(canonical["standardised"], coefficients * np.sqrt(np.diag(covariance))[:, None])
    assert_close(canonical["structure"], np.corrcoef(residuals.T, (residuals @ coefficients).T)[:4, 4:])


def test_screening_formulas_match_sorokins_example():
    reference = load_reference("published_sorokin")
    screening, redundancy = reference["screening"], reference["redundancy"]
    # These class statistics give the printed F values.
    counts = np.array([[8.0], [8], [7]]) * np.ones(10)
    means = np.array([[1.0], [-1], [0]]) * np.sqrt(np.array(screening["printed_f"]) / 8)
    assert_close(manova.compute_one_way_anova(counts, means, counts - 1)[2], screening["computed_p"])
    step = manova.EliminationStep(redundancy["printed_full"], np.array(redundancy["printed_without"]))
    assert_close(step.drop_percent, redundancy["computed_drop"])


def test_each_elimination_step_equals_a_recomputation_on_the_remaining_features():
    X, y, _ = load_table("wine")
    steps = manova.eliminate_redundant_features(compute_class_stats(X, y - 1, 3))
    assert len(steps) > 3
    assert steps[-1].drop_percent[steps[-1].weakest_index] >= 5
    for step in steps[1:]:
        remaining_mask = ~np.isnan(step.rao_v_without)
        expected = manova.eliminate_redundant_features(compute_class_stats(X[:, remaining_mask], y - 1, 3))[0]
        assert_close(
            [step.rao_v, *step.rao_v_without[remaining_mask]], [expected.rao_v, *expected.rao_v_without]
        )


def test_two_classes_and_one_feature_give_students_t_test():
    X, y = make_blobs(30, 1, n_classes=2)
    result = discerna.discriminant(X, y)
    expected_p_value = stats.ttest_ind(X[y == 0, 0], X[y == 1, 0]).pvalue
    assert_relatively_close(result.canonical["rao_f"]["p_value"], expected_p_value)
    assert_relatively_close(result.tables["Distances between classes"]["p"], [expected_p_value])
    assert len(result.figures()) >= 3


@pytest.mark.parametrize(("method", "reference_key"), [("lda", "lda"), ("canonical", "lda"), ("qda", "qda")])
def test_posteriors_leave_one_out_and_costs_match_r(method, reference_key, tmp_path):
    X, y, _ = load_table("wine")
    reference = load_reference("discriminant_wine")
    expected = reference[reference_key]
    result = discerna.discriminant(X, y, method=method, priors="shares")
    samples = result.tables["Samples"]
    assert_close(samples[["P(1)", "P(2)", "P(3)"]], expected["posterior"])
    assert_close(
        samples["True-class posterior, cross-validated"],
        np.array(expected["loo_posterior"])[np.arange(178), y - 1],
    )
    assert sorted(result.tables["Misclassified samples"]["Row"]) == expected["loo_wrong_rows"]

    result = discerna.discriminant(X, y, method=method, priors="shares", costs=reference["cost"])
    assert result.tables["Samples"]["Predicted class, resubstitution"].tolist() == expected["min_risk_class"]
    verdicts = discerna.load(result.save(tmp_path / "out") / "model.discerna").predict(X)
    ok_mask = verdicts["status"] == "ok"
    assert verdicts["verdict"][ok_mask].tolist() == np.array(expected["min_risk_class"])[ok_mask].tolist()


@pytest.mark.parametrize("name", ["wine_discrim.dat", "wine_discrym.dat"])
def test_dat_files_give_the_same_result_as_the_csv_file(name):
    result, expected = discerna.discriminant(REFERENCE / name), discerna.discriminant(REFERENCE / "wine.csv")
    for key in ("eigenvalues", "wilks", "chi2", "coefficients", "centroids"):
        assert_close(result.canonical[key], expected.canonical[key])
    assert_close(result.redundancy["drop_percent"], expected.redundancy["drop_percent"])
    assert_close(result.held_out["confusion"], expected.held_out["confusion"])


def test_selection_among_noise_features_is_estimated_at_chance():
    datasets = [np.random.default_rng(seed).normal(size=(40, 1000)) for seed in range(6)]
    results = [discerna.discriminant(X, np.arange(40) % 2, select=10) for X in datasets]
    assert abs(np.mean([result.estimate["balanced_accuracy"] for result in results]) - 0.5) < 0.08
    for result in results:
        assert result.resubstitution["balanced_accuracy"] > 0.95
        assert "no better than chance" in result.summary[0]
        assert np.isnan(result.canonical["p_value"]).all()
        assert not result.selection["suggested"]


def test_selection_finds_the_informative_features_and_the_model_needs_no_others(tmp_path):
    y = np.arange(150) % 3
    X = make_named_frame(np.random.default_rng(0).normal(size=(150, 30)))
    X["v7"] += 5 * (y == 1)
    X["v21"] += 5 * (y == 2)
    informative_features = ["v21", "v7"]
    result = discerna.discriminant(X, y)
    assert sorted(result.selection["suggested"]) == informative_features
    assert "add select=2" in result.summary[-1]

    result = discerna.discriminant(X, y, select=2)
    assert result.estimate["balanced_accuracy"] == pytest.approx(result.selection["balanced_accuracy"][1])
    model = discerna.load(result.save(tmp_path / "out") / "model.discerna")
    verdicts = model.predict(X)
    pd.testing.assert_frame_equal(model.predict(X[informative_features]), verdicts)
    assert (verdicts["closest"] == y).mean() > 0.95
    array_model = discerna.discriminant(X.to_numpy(), y, select=2).model
    assert array_model.predict(X.to_numpy())["closest"].equals(verdicts["closest"])

    result = discerna.discriminant(X, y, select="auto", enter=0.001)
    assert sorted(result.canonical["variables"]) == informative_features
    assert sorted(result.selection["by_f_test"]) == informative_features


def test_wide_data_give_a_report_without_tests(tmp_path):
    result = discerna.discriminant(*make_blobs(40, 400))
    saved = json.loads((result.save(tmp_path / "out") / "results.json").read_text())
    assert saved["canonical"]["wilks"] is None
    assert len(saved["canonical"]["eigenvalues"]) == 2
    assert saved["estimate"]["balanced_accuracy"] > 0.9
    assert any("40 samples in 3 classes are too few for 400 variables" in notice for notice in result.notices)


def test_a_singular_class_is_reported_with_its_features():
    X, y = make_blobs(90, 4)
    X[y == 1, 2] = X[y == 1, 0] - 2 * X[y == 1, 1]
    X[y == 2, 3] = 0.1
    frame, labels = make_named_frame(X), np.array(["oak", "elm", "ash"])[y]
    causes = dict(discerna.discriminant(frame, labels, method="qda").tables["Singular classes"].to_numpy())
    assert set(causes) == {"ash", "elm"}
    assert causes["ash"] == "v4 is constant"
    assert sorted(causes["elm"].replace(" follows from", ",").split(", ")) == ["v1", "v2", "v3"]
    with pytest.raises(DiscernaError, match=r"class ash.*v4"):
        discerna.discriminant(frame, labels, method="qda", shrinkage=0)


def test_results_are_invariant_to_offsets_units_and_redundant_features():
    X, y = make_blobs(90, 4)
    expected = discerna.discriminant(X, y)
    X_redundant = np.c_[X, X[:, 0], np.full(90, 0.1), X.sum(axis=1)]
    for X_transformed in (X + 1e9, X * [1e-6, 1, 1e6, 1], X_redundant):
        result = discerna.discriminant(X_transformed, y)
        for key in ("eigenvalues", "chi2", "df"):
            assert_close(result.canonical[key], expected.canonical[key], 1e-5)
        assert_close(result.box_m["m"], expected.box_m["m"], 1e-5)
        assert_close(result.held_out["quality"], expected.held_out["quality"], 1e-5)


def test_a_feature_that_is_constant_within_the_classes_separates_them(tmp_path):
    result = discerna.discriminant(np.c_[np.repeat([2.0, 5], 6), np.arange(12) % 5], list("aaaaaabbbbbb"))
    assert result.estimate["balanced_accuracy"] == 1
    assert any("within the classes x1 is constant" in notice for notice in result.notices)
    assert "x1 is constant" in (result.save(tmp_path / "out") / "report.html").read_text(encoding="utf-8")


def test_replicates_are_neither_split_nor_counted_as_independent():
    rng = np.random.default_rng(1)
    X_specimens, y = rng.normal(size=(30, 8)), np.arange(30) % 2
    X = np.repeat(X_specimens, 5, axis=0) + 1e-3 * rng.normal(size=(150, 8))
    result = discerna.discriminant(X, np.repeat(y, 5), groups=np.arange(150) // 5)
    expected = discerna.discriminant(X_specimens, y)
    assert_close(result.canonical["p_value"], expected.canonical["p_value"], 0.01)
    assert_close(result.anova["p_value"], expected.anova["p_value"], 0.01)
    assert "no better than chance" in result.summary[0]
    assert "the means of the 30 specimens" in result.methods


def test_missing_values_unlabeled_samples_and_a_test_set_are_handled_together():
    X, y, train_mask = load_table("wine")
    X[::7, 0] = np.nan
    labels = y.astype(str).astype(object)
    labels[:2] = None
    test = X[~train_mask][26:], labels[~train_mask][26:]
    result = discerna.discriminant(X[train_mask], labels[train_mask], test=test)
    assert_close(result.tables["Class means"]["Mean"][1], np.nanmean(X[train_mask & (y == 2), 0]))
    assert result.tables["New samples"]["Closest"].tolist()[-2:] == ["1", "1"]
    assert result.test["confusion"].sum(axis=1).tolist() == [0, 32, 22]
    assert result.test["right"] >= 51
    assert [trace.name for trace in result.figures()["Class means with one SD"].data] == ["training", "test"]


def test_condensation_has_no_tests_and_no_resubstitution():
    X, y, _ = load_table("iris")
    result = discerna.discriminant(X, y, method="condensation", folds=5)
    assert result.canonical["eigenvalues"][0] > 55
    assert result.canonical["chi2"] is None
    assert "resubstitution" not in result.to_dict()
    assert "exploratory" in str(result)
    assert 0.94 < result.estimate["balanced_accuracy"] < 0.995
    assert "Canonical scores" in result.figures()


@pytest.mark.parametrize(
    ("options", "message", "parameters"),
    [
        ({"select": 9}, "there are 8 variables", ("select",)),
        ({"select": "some"}, "an integer of at least 1, or auto", ("select",)),
        ({"folds": 1}, "an integer of at least 2, or loo", ("folds",)),
        ({"degree": 2}, "method='condensation'", ("degree", "method")),
        ({"components": 1}, "method='canonical'", ("components", "method")),
        ({"method": "condensation", "select": "auto"}, "must be a number", ("method", "select")),
        ({"functions": (1, 3)}, "from 1 to 2", ("functions",)),
        ({"functions": "1,1"}, "two different numbers", ("functions",)),
    ],
)
def test_invalid_options_raise_an_error_that_names_them(options, message, parameters):
    with pytest.raises(DiscernaError, match=message) as error:
        discerna.discriminant(*make_blobs(30, 8), **options)
    assert error.value.parameters == parameters


@pytest.mark.parametrize("method", ["lda", "qda", "rda", "prototype", "canonical"])
def test_fit_reports_the_equations_and_decision_regions(method):
    result = discerna.fit(*make_blobs(60, 3), method=method, test=make_blobs(12, 3, seed=1))
    assert {"Decision regions", "Pairwise class scores"} <= set(result.figures())
    assert len(result.tables["Equations"]) == 3


def test_a_reduced_model_reads_headerless_files_with_all_or_only_the_selected_columns(tmp_path):
    X, y = make_blobs(60, 6, separation=3)
    np.savetxt(tmp_path / "train.txt", np.c_[X, y], "%.4g")
    result = discerna.discriminant(tmp_path / "train.txt", label=7, select=2)
    feature_indices = [int(name[1:]) - 1 for name in result.model.schema.features]
    for name, X_new in (("all.txt", X), ("selected.txt", X[:, feature_indices])):
        np.savetxt(tmp_path / name, X_new, "%.4g")
        assert_close(result.model.predict(tmp_path / name)["p_1"], result.tables["Samples"]["P(1)"])
