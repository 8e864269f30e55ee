"""Ordinary inputs on which tools of this field go wrong, taken through the commands."""

import re

import numpy as np
import pandas as pd
import pytest
from support import assert_close, load_table

import discerna
from discerna.cli import main

IRIS, SPECIES = (part[::3] for part in load_table("iris")[:2])
NEW = load_table("iris")[0][1::3]
COLUMNS = ["sl", "sw", "pl", "pw"]
CLASSIFICATION_COMMANDS = ["compare", "discriminant", "authenticate"]


def join_messages(result):
    return " ".join([*result.summary, *result.notices])


def make_noise(n_samples, n_features):
    return np.random.default_rng(0).normal(size=(n_samples, n_features))


@pytest.mark.parametrize("command", CLASSIFICATION_COMMANDS)
def test_verdicts_ignore_offset_units_names_and_constant_columns(command):
    def predict_transformed(transform, names=SPECIES):
        return getattr(discerna, command)(transform(IRIS), names).model.predict(transform(NEW))

    expected = predict_transformed(lambda X: X)
    for transform in (
        lambda X: X + 1e9,
        lambda X: X * 1e-6,
        lambda X: X * 1e6,
        lambda X: X[:, ::-1],
        lambda X: np.c_[X, np.full(len(X), 7.0)],
    ):
        assert predict_transformed(transform)[["closest", "status"]].equals(expected[["closest", "status"]])
    renamed = predict_transformed(lambda X: X, 4 - SPECIES)
    assert (4 - renamed["closest"].astype(int)).tolist() == expected["closest"].astype(int).tolist()


@pytest.mark.parametrize("command", ["fit", "compare", "discriminant"])
def test_classes_without_spread_are_separated(command):
    model = getattr(discerna, command)([[2], [2], [5], [5]], list("aabb")).model
    assert model.predict([[2], [5]])["verdict"].tolist() == ["a", "b"]


@pytest.mark.parametrize("command", ["fit", "compare", "discriminant"])
def test_a_new_value_of_a_variable_that_varied_in_one_row_is_foreign(command):
    X = np.c_[[1, 2, 3, 7, 8, 9], [0, 1e-9, 0, 0, 0, 0]]
    model = getattr(discerna, command)(X, list("aaabbb")).model
    assert model.predict([[8, 1e-7], [8, 0]])["status"].tolist() == ["foreign", "ok"]


@pytest.mark.parametrize("n_samples", [5, 12, 40])
def test_much_of_a_contaminant_that_no_genuine_sample_had_is_rejected(n_samples):
    X = make_noise(n_samples, 4)
    model = discerna.authenticate(np.c_[X, np.zeros(n_samples)], ["genuine"] * n_samples).model
    new = np.c_[[X.mean(axis=0)] * 2, [0, 1000]]
    assert model.predict(new)["status"].tolist() == ["ok", "foreign"]


@pytest.mark.parametrize("command", ["fit", "discriminant"])
def test_a_singular_class_is_named_by_its_label(command):
    X = [(0, 1), (1, 1), (2, 1), (5, 0), (6, 3), (8, 1)]
    text = join_messages(getattr(discerna, command)(X, list("aaabbb"), method="qda"))
    assert "class a, variable 2" in text and "RDA" in text


def test_plsda_stops_at_the_rank_in_fit():
    X = np.c_[[1, 2, 3, 4], [5, 5, 5, 5]]
    result = discerna.fit(X, list("aabb"), method="plsda", set={"n_components": 2})
    assert result.model.pipelines[0].method.n_components_ == 1
    assert re.search(r"\b1 (of 2 )?component", " ".join(result.notices))


def test_a_column_that_is_constant_in_one_fold_leaves_the_search_finite():
    X = np.c_[[0, 0, 0, 0, 0, 1], make_noise(6, 1)]
    result = discerna.compare(X, list("aaabbb"), preprocess="autoscale", folds="loo")
    assert np.isfinite([candidate["brier"] for candidate in result.candidates]).all()


def test_the_remedy_for_a_single_sample_class_works_as_typed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    pd.DataFrame(make_noise(9, 2), columns=["u", "v"]).assign(kind=list("aaaabbbbc")).to_csv(
        "t.csv", index=False
    )
    command = ["fit", "t.csv", "--label", "kind"]
    assert main(command) == 2
    message = capsys.readouterr().err
    assert "class c" in message
    assert main([*command, re.findall(r"--[a-z-]+", message)[-1], "c"]) == 0


def test_a_row_midway_between_two_classes_is_ambiguous():
    X, y = np.array([[-5.0], [-3], [-1], [1], [3], [5]]), np.array(list("aaabbb"))
    verdicts = [
        discerna.fit(X[order], y[order], method="knn", preprocess="none", set={"n_neighbors": 1})
        .model.predict([[0]])
        .loc[0, ["verdict", "status", "closest"]]
        .tolist()
        for order in (np.s_[:], np.s_[::-1])
    ]
    assert verdicts[0] == verdicts[1] and verdicts[0][:2] == ["", "ambiguous"]


@pytest.mark.parametrize("method", ["kmeans", "fuzzy", "agglomerative"])
def test_more_clusters_than_distinct_points(method):
    with pytest.raises(discerna.DiscernaError, match="2 distinct points"):
        discerna.cluster([[1], [1], [4], [4]], method=method, clusters=3)


@pytest.mark.parametrize("command", [*CLASSIFICATION_COMMANDS, "pca", "factor", "cluster"])
def test_a_row_alone_equals_it_in_a_batch_and_one_gap_is_not_foreign(command):
    model = getattr(discerna, command)(IRIS, SPECIES).model
    batch, alone = model.predict(NEW), model.predict(NEW[:1])
    assert alone.loc[0, "status"] == batch.loc[0, "status"]
    assert_close(alone.select_dtypes("float"), batch.select_dtypes("float")[:1], 1e-10)
    incomplete = model.predict(np.where(np.eye(4), np.nan, IRIS[0]))
    assert "foreign" not in set(incomplete["status"]) and (incomplete["gaps"] == 1).all()


def test_one_row_of_a_table_is_matched_by_name():
    frame = pd.DataFrame(IRIS, columns=COLUMNS)
    model = discerna.fit(frame, SPECIES).model
    assert model.predict(frame[COLUMNS[::-1]].iloc[0]).loc[0, "verdict"] == SPECIES[0]


def test_a_spectrum_that_lacks_its_peak_gets_no_verdict():
    axis, y = np.arange(1000, 1100, 2), np.arange(30) % 2
    spectra = np.exp(-(((axis - 1040 - 4 * y[:, None]) / 12) ** 2)) + 0.002 * make_noise(30, 50)
    frame = pd.DataFrame(spectra + 0.1 * make_noise(30, 1), columns=axis.astype(str))
    new = frame[:2].copy()
    new.iloc[:, 10:30] = np.nan
    assert set(discerna.compare(frame, y).model.predict(new)["status"]) == {"incomplete"}


def test_a_value_too_large_to_square_gets_no_verdict():
    model = discerna.fit(IRIS, SPECIES).model
    try:
        assert model.predict([[5.1, 3.5, 1e200, 0.2]]).loc[0, "status"] != "ok"
    except discerna.DiscernaError as error:
        assert "row 1" in str(error)


def test_gaps_that_go_with_the_class_do_not_make_noise_a_classifier():
    X = make_noise(40, 5)
    X[:20, 0] = np.nan
    result = discerna.compare(X, np.repeat(["a", "b"], 20))
    assert not result.estimate["better_than_chance"]
    assert "x1" in join_messages(result)


METADATA_COLUMNS = {
    "running number": np.arange(1, 31),
    "coded label": np.repeat([1, 2, 3], 10),
    "running number with a gap": np.r_[1, 2, np.nan, 4:31],
    "number of each pair": np.arange(30) // 2 + 1,
    "date as a number": 20240101 + np.arange(30) // 3,
}


@pytest.mark.parametrize(
    ("kind", "source"),
    [*((kind, "file") for kind in METADATA_COLUMNS), ("running number", "table"), ("coded label", "table")],
)
def test_metadata_on_sorted_rows_is_not_a_variable(kind, source, tmp_path):
    y = np.repeat(["a", "b", "c"], 10)
    frame = pd.DataFrame(make_noise(30, 2), columns=["fat", "ash"]).assign(extra=METADATA_COLUMNS[kind])
    frame.assign(kind=y).to_csv(tmp_path / "t.csv", index=False)
    result = discerna.fit(frame, y) if source == "table" else discerna.fit(tmp_path / "t.csv", label="kind")
    assert result.data.features == ("fat", "ash")
    assert not result.estimate["better_than_chance"]


@pytest.mark.parametrize("n_samples", [5, 8, 40])
def test_a_file_of_genuine_samples_keeps_the_contaminant_that_none_has(n_samples, tmp_path):
    frame = pd.DataFrame(make_noise(n_samples, 4), columns=COLUMNS).assign(melamine=0)
    frame.to_csv(tmp_path / "t.csv", index=False)
    new = pd.DataFrame([frame.mean()] * 2).assign(melamine=[0, 50])
    verdicts = discerna.authenticate(tmp_path / "t.csv").model.predict(new)
    assert verdicts["status"].tolist() == ["ok", "foreign"] and verdicts["cause"][1] == "melamine"


def test_one_outlier_does_not_break_the_perceptron():
    X, y = np.r_[IRIS, [[1e6, 3, 1.4, 0.2]]], np.r_[SPECIES, SPECIES[0]]
    assert discerna.fit(X, y, method="perceptron").estimate["balanced_accuracy"] > 0.88


def test_the_network_stops_without_a_warning(recwarn):
    X = IRIS * 1000
    X[0] = 1e9
    discerna.fit(X, SPECIES, method="mlp", folds=2, repeats=1)
    assert [str(warning.message) for warning in recwarn if issubclass(warning.category, UserWarning)] == []


def test_table_without_a_class_column_names_its_categorical_columns():
    frame = pd.DataFrame(IRIS, columns=COLUMNS).assign(variety=np.array(list("xabc"))[SPECIES])
    with pytest.raises(discerna.DiscernaError, match="categorical columns are variety"):
        discerna.compare(frame)
