"""The `factor` command."""

import json

import numpy as np
import pandas as pd
import pytest
from support import assert_close, load_reference, load_table

import discerna

ABILITY_FEATURES = ["general", "picture", "blocks", "maze", "reading", "vocab"]


def write_ability_correlations(directory, layout):
    matrix = pd.DataFrame(
        load_reference("factor")["ability_2"]["correlation"], ABILITY_FEATURES, ABILITY_FEATURES
    )
    if layout == "triangle":
        matrix = matrix.where(np.tri(6, dtype=bool))
    elif layout == "rows reversed":
        matrix = matrix[::-1]
    csv_options = {"sep": ";", "decimal": ","} if layout == "decimal commas" else {}
    path = directory / "correlations.csv"
    matrix.to_csv(path, **csv_options)
    return path


def test_saved_promax_results_match_reference(tmp_path):
    X, y, _ = load_table("wine")
    expected = load_reference("factor")["wine_3"]
    result = discerna.factor(X, y, rotation="promax", test=X[:10])
    directory = result.save(tmp_path / "out")

    actual = json.loads((directory / "results.json").read_text())["factor"]
    assert_close(actual["loadings"], expected["promax"]["loadings"], 1e-5)
    assert_close(actual["correlations"], expected["promax"]["factor_correlation"], 1e-5)
    assert_close(actual["uniquenesses"], expected["uniquenesses"], 1e-5)
    assert [test["factors"] for test in actual["tests"]] == list(range(1, 9))
    assert_close(actual["p_value"] / expected["p"], 1, 1e-6)
    assert_close(actual["tests"][2]["chi2"], expected["chi2"], 1e-6)

    predictions = discerna.load(directory / "model.discerna").predict(X[:10])
    for scores in (predictions, result.tables["Test scores"]):
        assert_close(scores[["F1", "F2", "F3"]], expected["promax"]["scores_bartlett"], 1e-5)
    assert {"Biplot", "3-D biplot", "Scree plot"} <= set(result.figures())


@pytest.mark.parametrize("layout", ["full", "triangle", "rows reversed", "decimal commas"])
def test_correlation_matrix_layouts_match_reference(layout, tmp_path):
    expected = load_reference("factor")["ability_2"]
    result = discerna.factor(write_ability_correlations(tmp_path, layout), samples=112, factors=2)
    assert result.factor["variables"] == ABILITY_FEATURES
    assert result.model is None
    assert_close(result.factor["loadings"], expected["varimax"]["loadings"], 1e-5)
    assert_close(result.factor["p_value"], expected["p"], 1e-6)

    repeated = discerna.run(result.save(tmp_path / "out") / "recipe.toml")
    assert repeated.to_dict() == result.to_dict()
    assert repeated.to_dict()["data"] == {"samples": 112, "features": 6, "classes": {}}


@pytest.mark.parametrize("layout", ["full", "triangle"])
def test_correlation_matrix_is_detected_without_options(layout, tmp_path):
    result = discerna.factor(write_ability_correlations(tmp_path, layout), factors=2)
    assert_close(result.factor["uniquenesses"], load_reference("factor")["ability_2"]["uniquenesses"], 1e-5)
    assert "samples=" in result.summary[1]
    assert any("symmetric" in notice for notice in result.notices)


def test_correlation_matrix_rejects_preprocessing(tmp_path):
    with pytest.raises(discerna.DiscernaError, match="require samples") as error:
        discerna.factor(write_ability_correlations(tmp_path, "full"), preprocess="log")
    assert "preprocess" in error.value.parameters


def test_heywood_case_is_reported():
    result = discerna.factor("example:iris")
    (feature_name,) = result.factor["heywood"]
    assert "petal" in feature_name
    assert any("Heywood" in notice for notice in result.notices)
    assert "Biplot" not in result.figures()  # There is only one factor.


def test_duplicate_and_constant_features_give_a_fit_without_a_test(tmp_path):
    X, _, _ = load_table("wine")
    result = discerna.factor(np.c_[X, X[:, 0], np.ones(len(X))], factors=3)
    assert "combinations of others" in result.summary[1]
    assert not result.factor["loadings"][-1].any()
    contents = json.loads((result.save(tmp_path / "out") / "results.json").read_text())
    assert contents["factor"]["p_value"] is None


def test_noise_has_no_significant_factor():
    summary = " ".join(discerna.factor(np.random.default_rng(0).normal(size=(100, 6))).summary)
    assert "no factor stronger than chance" in summary
    assert "does not show correlation" in summary


def test_fewer_than_three_features_raise():
    X, _, _ = load_table("iris")
    with pytest.raises(discerna.DiscernaError, match="at least 3 non-constant variables, got 2"):
        discerna.factor(X[:, :2])
