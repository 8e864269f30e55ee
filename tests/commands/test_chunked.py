"""Tests of the commands on files that are read in chunks."""

import json

import numpy as np
import pandas as pd
import pytest
from large_files import force_small_chunks, get_features, make_collinear_frame, make_frame, write_table
from support import assert_close

import discerna
from discerna import LDA, DiscernaError
from discerna.cli import main
from discerna.commands import chunked
from discerna.core import limits
from discerna.core.events import collect_notices
from discerna.io.options import ReadOptions
from discerna.model_selection.chunked import passes, source


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    force_small_chunks(monkeypatch)
    monkeypatch.setattr(source, "MAX_SAMPLE_SIZE", 400)


def has_notice(result, text):
    return any(text in notice for notice in result.notices)


def test_fit_writes_a_report_and_a_model_of_all_samples(tmp_path):
    table, output_directory = make_frame(), tmp_path / "out"
    path, X = write_table(table, tmp_path), get_features(table)
    arguments = ["fit", str(path), "--method", "lda", "--label", "y", "--folds", "10", "--set", "shrinkage=0"]
    assert main([*arguments, "--preprocess", "none", "--out", str(output_directory)]) == 0
    results = json.loads((output_directory / "results.json").read_text())
    assert results["data"]["samples"] == np.sum(results["confusion"]) == 3000
    assert results["data"]["sampled"] < 600
    assert any("read in chunks" in notice for notice in results["notices"])
    assert results["sha256"] == discerna.read(path).origin.sha256

    model = discerna.load(output_directory / "model.discerna")
    expected = LDA(priors="equal", shrinkage=0).fit(X, table.y)
    assert_close(model.pipelines[0].method.coef_, expected.coef_, 1e-8)
    training_accuracy = (expected.predict(X) == table.y).groupby(table.y).mean().mean()
    assert results["estimate"]["balanced_accuracy"] == pytest.approx(training_accuracy, abs=0.01)
    assert (model.predict(X).status == "ok").mean() > 0.97
    assert (model.predict(X + 50).status == "foreign").all()
    assert discerna.run(output_directory / "recipe.toml").to_dict()["estimate"] == results["estimate"]


def test_compare_selects_a_quadratic_boundary_and_lists_skipped_methods(tmp_path):
    table = make_frame(separation=0)
    table.loc[table.y == "class 1", ["v0", "v1"]] *= 4
    table.loc[::50, "v3"] = np.nan
    result = discerna.compare(write_table(table, tmp_path, "big.csv"), label="y", priors="shares")
    assert result.best["method"] in ("qda", "rda")
    assert result.confusion.sum() == 3000
    assert_close(result.model.priors, table.y.value_counts(normalize=True).sort_index())
    assert has_notice(result, "Not tried")
    assert "Confusion matrix" in result.figures()


def test_noise_is_not_better_than_chance(tmp_path):
    table = make_frame(separation=0)
    table.loc[table.y == "class 2", "y"] = "class 1"
    table.loc[:24, "y"] = "rare"
    assert not discerna.compare(write_table(table, tmp_path), label="y").estimate["better_than_chance"]


@pytest.mark.parametrize("method", ["canonical", "plsda", "prototype", "rda"])
def test_methods_accept_preprocessing_and_a_test_set(method, tmp_path):
    table = make_frame(separation=2)
    path, test_path = write_table(table, tmp_path), write_table(table.iloc[::30], tmp_path, "test.csv")
    result = discerna.fit(path, label="y", method=method, preprocess="log,autoscale", test=test_path)
    assert has_notice(result, "read in chunks")
    assert result.test["samples"] == 100
    assert result.test["balanced_accuracy"] == pytest.approx(result.estimate["balanced_accuracy"], abs=0.1)
    assert result.figures()


def test_only_linear_methods_run_if_class_scatter_exceeds_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(passes, "MAX_SCATTER_ELEMENTS", 10 * 2 * 6**2)  # enough for two of the three classes
    table = make_frame()
    path = write_table(table, tmp_path)
    candidates = discerna.compare(path, label="y").candidates
    assert {candidate["method"] for candidate in candidates} == {"lda", "plsda", "prototype"}
    model = discerna.fit(path, label="y", set="shrinkage=0", preprocess="none", method="lda").model
    assert_close(model.pipelines[0].method.coef_, LDA().fit(get_features(table), table.y).coef_, 1e-8)
    with pytest.raises(DiscernaError, match="covariance for each class"):
        discerna.fit(path, label="y", method="qda")


def test_finalists_are_compared_on_all_samples_if_errors_are_rare(tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_SAMPLE_SIZE", 60)
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=12_000)
    X = rng.normal(size=(len(y), 2)) * [1, 0.1] + y[:, None] * [5, 1]
    path = write_table(pd.DataFrame(X @ [[1, 1], [-1, 1]]).add_prefix("v").assign(y=y), tmp_path)
    result = discerna.fit(path, label="y")
    assert np.trace(result.confusion) == len(y)
    assert has_notice(result, "finalist")


def test_discriminant_statistics_match_in_memory(tmp_path):
    path = write_table(make_frame(), tmp_path)
    result, expected = (
        discerna.discriminant(path, label="y"),
        discerna.discriminant(discerna.read(path, label="y")),
    )
    assert len(result.data) < len(expected.data)
    for name in ("eigenvalues", "coefficients", "standardised", "structure", "wilks", "chi2"):
        assert_close(result.canonical[name], expected.canonical[name], 1e-8)
    assert_close(result.box_m["m"], expected.box_m["m"], 1e-8)
    assert_close(result.anova["f"], expected.anova["f"], 1e-8)
    assert abs(result.held_out["right"] - expected.held_out["right"]) < 20
    assert "of 3,000 samples" in result.summary[1]
    assert result.figures()


def test_pca_and_factor_use_all_complete_samples(tmp_path):
    table = make_frame(n_features=8)
    table.loc[::40, "v1"] = np.nan
    path, X_complete = write_table(table, tmp_path), get_features(table.dropna())
    pca, factor = discerna.pca(path, components=3), discerna.factor(path, factors=2)
    assert_close(pca.pca["loadings"], discerna.pca(X_complete, components=3).pca["loadings"], 1e-8)
    assert_close(factor.factor["chi2"], discerna.factor(X_complete, factors=2).factor["chi2"], 1e-6)
    assert "all 2,925 complete" in pca.summary[-1]
    assert pca.figures()
    assert factor.figures()
    assert len(pca.model.predict(path)) == 3000


def test_file_is_read_whole_if_most_samples_are_incomplete(tmp_path):
    table = make_frame(300)
    table.loc[table.index % 3 > 0, "v1"] = np.nan
    assert has_notice(discerna.pca(write_table(table, tmp_path)), "200 of 300 have missing values")


@pytest.mark.parametrize("options", [{"folds": "loo"}, {"preprocess": "relevance"}])
def test_file_is_read_whole_if_the_options_need_all_samples(options, tmp_path):
    assert has_notice(
        discerna.fit(write_table(make_frame(300), tmp_path), label="y", **options), "read whole"
    )


def open_table(table, directory, **options):
    """Return the chunked source of `table`, or None, and the notices."""
    path, plan = str(write_table(table, directory)), chunked.ChunkedRead(labeled=True)
    with collect_notices() as notices:
        opened = chunked.open_large_file(path, ReadOptions(label="y", **options), 0, lambda: plan)
    return opened, " ".join(notices)


@pytest.mark.parametrize(
    ("noise", "expected"), [(0.7, "according to the column 'patient'"), (0.001, "near-copies")]
)
def test_replicates_after_the_first_chunk_are_found(noise, expected, tmp_path):
    table, indices = make_frame(), np.arange(3000)
    specimens = np.where(indices < 600, indices, indices // 4 * 4)
    table = table.iloc[specimens].reset_index(drop=True)
    table.iloc[:, :6] += np.random.default_rng(1).normal(0, noise, (3000, 6))
    if "patient" in expected:
        table["patient"] = specimens
    opened, notices = open_table(table, tmp_path)
    assert opened is None
    assert expected in notices
    assert open_table(table, tmp_path, group=("none",))[0] is not None


def test_exact_copies_are_read_in_chunks(tmp_path):
    assert open_table(make_frame().iloc[np.arange(3000) // 3 * 3], tmp_path)[0] is not None


def test_controls_after_the_first_chunk_are_not_read_in_chunks(tmp_path):
    opened, notices = open_table(make_frame().replace("class 0", "QC"), tmp_path)
    assert opened is None
    assert "quality controls" in notices


def test_feature_that_one_class_lacks_is_not_imputed_in_chunks(tmp_path):
    table = make_frame()
    table["v0"] = np.exp(table.v0).where(table.y != "class 0")
    assert "non-detects" in open_table(table, tmp_path)[1]
    assert "one class lacks v0" in open_table(table, tmp_path, non_detects="no")[1]


def test_confounded_and_constant_columns_are_checked(tmp_path):
    table = make_frame(n_classes=2).assign(lead=0.0)
    is_aligned = np.random.default_rng(1).random(3000) < 0.9
    table["instrument"] = np.where((table.y == "class 0") == is_aligned, "A", "B")
    result = discerna.discriminant(write_table(table, tmp_path), label="y")
    assert result.sampling is not None
    assert [confounder.column for confounder in result.confounders] == ["instrument"]
    assert result.model.predict(table[:1].assign(lead=5000.0))["cause"].tolist() == ["lead"]


@pytest.mark.parametrize("command", ["fit", "discriminant"])
def test_accuracy_with_missing_values_is_that_of_predict(command, tmp_path, monkeypatch):
    monkeypatch.setattr(source, "MAX_SAMPLE_SIZE", 2000)
    table = make_collinear_frame(3000)
    table.iloc[:, 1:3] = table.iloc[:, 1:3].mask(np.eye(3, 2, dtype=bool)[np.arange(3000) % 3])
    options = {"method": "lda", "set": {"shrinkage": 0.1}} if command == "fit" else {"shrinkage": 0.1}
    result = getattr(discerna, command)(write_table(table, tmp_path), label="y", folds=3, **options)
    expected = (result.model.predict(table)["closest"] == table.y).mean()
    assert result.to_dict()["estimate"]["balanced_accuracy"] == pytest.approx(expected, abs=0.04)
    assert has_notice(result, "for the missing values")


def test_file_below_the_threshold_is_read_whole_without_notice(tmp_path, monkeypatch):
    monkeypatch.setattr(chunked, "MAX_IN_MEMORY_CELLS", 300 * 7)
    result = discerna.pca(write_table(make_frame(300), tmp_path))
    assert "sampled" not in result.to_dict()["data"]
    assert not has_notice(result, "read whole")


def test_file_that_cannot_be_read_whole_or_in_chunks_is_rejected(tmp_path, monkeypatch):
    path = write_table(make_frame(300), tmp_path)
    monkeypatch.setattr(limits, "MAX_CELLS", 1000)
    with pytest.raises(DiscernaError, match=r"too large to hold.*needs all samples in memory"):
        discerna.fit(path, label="y", method="knn")
    with pytest.raises(DiscernaError, match="`cluster` needs all samples"):
        discerna.cluster(path)
    with pytest.raises(DiscernaError, match="needs all samples") as error:
        discerna.compare(path, label="y", permutations=9)
    assert error.value.parameters == ("permutations",)


def test_predict_writes_all_chunks_in_order(tmp_path, capsys):
    table, model_path, output_path = make_frame(), tmp_path / "model.discerna", tmp_path / "verdicts.csv"
    path = write_table(table, tmp_path)
    discerna.fit(get_features(table)[::20], table.y[::20]).model.save(model_path)
    assert main(["predict", str(model_path), str(path), "--out", str(output_path)]) == 0
    verdicts, expected = pd.read_csv(output_path), discerna.load(model_path).predict(path)
    assert verdicts.id.tolist() == list(range(1, 3001))
    assert verdicts.closest.tolist() == expected.closest.tolist()
    assert_close(verdicts["p_class 1"], expected["p_class 1"], 1e-7)
    assert main(["predict", str(model_path), str(path), "--exclude-rows", "1-3000"]) == 2
    assert "Every row is left out" in capsys.readouterr().err
