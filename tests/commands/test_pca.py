"""The `pca` command."""

import json

import numpy as np
import pytest
from support import assert_close, load_reference, load_table, require_dataset

import discerna
from discerna.commands.pca.cross_validation import compute_reconstruction_errors


def make_rank_three_data(n_samples, n_features, seed=0):
    loadings = np.random.default_rng(99).normal(size=(3, n_features))
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_samples, 3)) @ loadings + 0.5 * rng.normal(size=(n_samples, n_features))


def test_explained_variance_and_scores_match_published_tutorial():
    X, y, train_mask = load_table("iris")
    test = X[~train_mask], y[~train_mask]
    result = discerna.pca(X[train_mask], y[train_mask], test=test, components=2, preprocess="none")
    expected_ratios = list(load_reference("published_tutorial")["pca"]["computed"].values())
    assert_close([result.pca["explained"][1], result.pca["explained_test"][1]], expected_ratios)

    expected = load_reference("pca")["iris_train"]
    predictions = result.model.predict(X)
    assert_close(predictions[["PC1", "PC2"]], np.array(expected["scores"])[:, :2])
    assert_close(predictions["T2"], expected["t2_two_components"])
    assert_close(result.tables["Test scores"]["Q"], predictions["Q"][~train_mask])


def test_tables_are_autoscaled_and_spectra_are_not():
    result = discerna.pca(load_table("wine")[0])
    assert_close(result.pca["eigenvalues"], load_reference("pca")["wine_autoscaled"]["eigenvalues"])
    assert result.pca["suggested"] == 3
    assert "in their own units" in discerna.pca("example:simulated-spectra").summary[0]


def test_cross_validated_variance_matches_leave_one_out_refits():
    X = make_rank_three_data(9, 6)
    explained_sum = total_sum = 0
    for test_index in range(len(X)):
        X_train = np.delete(X, test_index, axis=0)
        X_scaled = (X - X_train.mean(axis=0)) / X_train.std(axis=0, ddof=1)
        axes = np.linalg.svd(np.delete(X_scaled, test_index, axis=0)).Vh[:2]
        explained_sum += np.square(axes @ X_scaled[test_index]).sum()
        total_sum += np.square(X_scaled[test_index]).sum()
    assert_close(discerna.pca(X).pca["explained_held_out"][1], explained_sum / total_sum)


def test_prediction_error_matches_gaussian_conditional_means():
    X_train, X_test = make_rank_three_data(40, 6), make_rank_three_data(7, 6, seed=1)
    pca = discerna.PCA(2).fit(X_train)
    signal_variances = pca.explained_variance_ - pca.noise_variance_
    covariance = pca.components_.T * signal_variances @ pca.components_ + pca.noise_variance_ * np.eye(6)
    X_centered, expected = X_test - pca.mean_, 0
    for feature_index in range(6):
        other_mask = np.arange(6) != feature_index
        coef = np.linalg.solve(
            covariance[np.ix_(other_mask, other_mask)], covariance[other_mask, feature_index]
        )
        expected += np.square(X_centered[:, feature_index] - X_centered[:, other_mask] @ coef).sum()
    assert_close(compute_reconstruction_errors(pca, X_test, 2).press[2], expected)


@pytest.mark.parametrize(("shape", "missing_rate"), [((40, 400), 0), ((300, 15), 0), ((120, 20), 0.2)])
def test_true_rank_is_suggested(shape, missing_rate):
    X = make_rank_three_data(*shape)
    X[np.random.default_rng(1).random(shape) < missing_rate] = np.nan
    assert discerna.pca(X).pca["suggested"] == 3


def test_methods_claim_no_cross_validation_if_none_was_run():
    result = discerna.pca(np.array([[1.0, 2, 3], [2, 1, 5]]))
    assert result.validation is None
    assert "cross-validat" not in result.methods


def test_no_component_is_suggested_for_noise():
    assert "no component" in discerna.pca(np.random.default_rng(0).normal(size=(60, 10))).summary[1]


@pytest.mark.parametrize(("n_samples", "n_features"), [(25, 300), (150, 12)])
def test_new_samples_exceed_limits_at_rate_alpha(n_samples, n_features):
    X_new = make_rank_three_data(500, n_features, seed=50)
    exceedance_rates = []
    for seed in range(6):
        model = discerna.pca(
            make_rank_three_data(n_samples, n_features, seed), components=3, alpha=0.05
        ).model
        exceedance_rates.append((model.predict(X_new)[["T2", "Q"]] > list(model.limits)).mean())
    for mean_rate in np.mean(exceedance_rates, axis=0):
        assert 0.015 < mean_rate < 0.08


def test_outlier_is_listed_and_rejected_by_the_saved_model(tmp_path):
    X = make_rank_three_data(80, 10)
    X[17] += 6 * np.resize([1, -1], 10)
    result = discerna.pca(X, components=3)
    assert result.tables["Outliers"]["Sample"].iloc[0] == 18
    assert "Farthest: 18" in result.summary[2]
    expected_titles = {"Scores", "Loadings", "Biplot", "3-D biplot", "Scree plot"}
    assert expected_titles <= set(result.figures())

    directory = result.save(tmp_path / "out")
    assert json.loads((directory / "results.json").read_text())["pca"]["components"] == 3
    X_new = X[[0, 0, 17, 0]]
    X_new[1, 2] = X_new[3, :8] = np.nan
    predictions = discerna.load(directory / "model.discerna").predict(X_new)
    assert predictions["status"].tolist() == ["ok", "ok", "foreign", "incomplete"]
    expected_score = result.tables["Scores"]["PC1"][0]
    assert_close(predictions["PC1"][:2], [expected_score, expected_score], 0.2)


@pytest.mark.parametrize(
    "X",
    [
        [[1, 2], [3, 5]],
        [[1], [2], [4]],
        [[1, 5], [2, 5], [3, 5], [4, 5]],
        [[0, 0], [0, 0], [0, 1], [np.nan, np.nan]],
    ],
)
def test_rank_one_data_give_one_component_and_a_report(X, tmp_path):
    result = discerna.pca(np.array(X, dtype=float), components=2)
    assert result.pca["components"] == 1
    assert any("only 1 component" in notice for notice in result.notices)
    assert (result.tables["Scores"]["Q"] < result.pca["limits"]["Q"]).all()
    assert "1 component explains 100.0%" in (result.save(tmp_path / "out") / "report.html").read_text("utf-8")


def test_measured_spectra_with_preprocessing():
    result = discerna.pca(require_dataset("milk_powder/milk-powder.csv"), preprocess="snv,keep:100-500")
    assert len(result.axis) == len(result.pca["loadings"]) == 401
    assert result.pca["explained_held_out"][2] > 0.9


def test_missing_value_in_a_spectrum_creates_no_outlier():
    X = discerna.read("example:simulated-spectra").X.copy()
    complete_result = discerna.pca(X, preprocess="snv,d1", components=3)
    X[::12, 100] = np.nan
    incomplete_result = discerna.pca(X, preprocess="snv,d1", components=3)
    assert (incomplete_result.tables["Scores"]["Q"] < 1.2 * complete_result.tables["Scores"]["Q"]).all()
