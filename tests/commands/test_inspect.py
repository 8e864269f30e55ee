"""The `inspect` command, its data quality checks and its export."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from support import assert_close, make_blobs

import discerna
from discerna.core.errors import DiscernaError

FEATURE_NAMES = ["fat", "ash", "salt", "acid"]


@pytest.fixture
def frame():
    X, y = make_blobs(60, 4)
    labels = np.array(["red", "white", "=1+1"])[y]
    return pd.DataFrame(X, columns=FEATURE_NAMES).assign(
        kind=labels, no=np.arange(60), pot=np.arange(60) % 30
    )


def write_semicolon_csv(frame, directory):
    path = directory / "a.csv"
    frame.to_csv(path, index=False, sep=";", decimal=",")
    return path


def test_command_line_prints_the_summary_and_writes_no_file(frame, tmp_path):
    frame.loc[3, "ash"] = np.nan
    path = write_semicolon_csv(frame, tmp_path)
    command = [sys.executable, "-m", "discerna", "inspect", path, "--label", "kind"]
    stdout = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stdout
    for expected in (
        "60 samples with 4 variables, in 3 classes",
        "semicolons, with a decimal comma",
        "Label: kind (set by the option 'label')",
        "pot (a running number)",
        f"red ({frame['kind'].value_counts()['red']})",
        "Missing values: 1 cell in 1 row, most in ash",
        "Nothing looks suspicious",
    ):
        assert expected in stdout
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(
    ("rows", "columns", "value", "expected"),
    [
        (4, "fat", -999, "missing=-999"),
        (4, "fat", 1234, "1234 in row 5 of fat"),
        (4, "kind", "whitte", "'whitte' may be a misspelling of 'white'"),
        (slice(0, 5), "kind", "QC", "exclude_classes='QC'"),
        (4, ["fat", "ash", "salt"], np.nan, "missing in 1 row: 5"),
        (slice(0, 40), "salt", np.nan, "missing in salt"),
        (slice(None), "salt", lambda frame: frame["fat"], "Equal columns: fat = salt"),
        (
            slice(None),
            "salt",
            lambda frame: frame["fat"] + 99 * frame["kind"].str.len() ** 2,
            "separates all classes: salt",
        ),
        (slice(None), "salt", lambda frame: frame.index == 7, "Only one row differs from the rest in salt"),
        (1, FEATURE_NAMES, lambda frame: frame.iloc[0, :4], "have different classes: 1, 2"),
    ],
)
def test_data_problem_is_reported(frame, tmp_path, rows, columns, value, expected):
    frame.loc[rows, columns] = value(frame).astype(float) if callable(value) else value
    result = discerna.inspect(write_semicolon_csv(frame, tmp_path), label="kind")
    assert expected in " ".join(result.suspicious)


def test_skewed_intensities_are_not_called_outliers():
    X = np.random.default_rng(0).lognormal(0, 3, (20, 150))
    problems = " ".join(discerna.inspect(X).suspicious)
    assert "strongly skewed" in problems and "Extreme outliers" not in problems
    X[3] *= 1e6
    assert "Extreme outliers" in " ".join(discerna.inspect(X).suspicious)


def test_summary_keeps_the_option_references_of_problems(frame, tmp_path):
    frame.loc[4, "fat"] = -999
    result = discerna.inspect(write_semicolon_csv(frame, tmp_path), label="kind")
    summary = result.to_dict(lambda option: f"<{option.name}:{option.value}>")["summary"]
    assert summary[-1].startswith("Check: -999 in fat")
    assert summary[-1].endswith("add <missing:-999>.")


def test_missing_map_averages_blocks_of_a_large_table():
    X = np.random.default_rng(0).normal(size=(301, 3))
    X[[0, 1, 300], [0, 0, 2]] = np.nan
    proportions = discerna.inspect(X).missing_map.proportions
    expected = np.zeros((101, 3))  # 100 blocks of three rows, and one of a single row
    expected[0, 0], expected[100, 2] = 2 / 3, 1
    assert_close(proportions, expected)


def test_export_round_trips(frame, tmp_path):
    frame.loc[3, "ash"] = np.nan
    source, export_path = write_semicolon_csv(frame, tmp_path), tmp_path / "b.csv"
    discerna.inspect(source, label="kind", group="pot", export=export_path)
    lines = export_path.read_text("utf-8-sig").splitlines()
    assert lines[0] == "id,label,group,fat,ash,salt,acid"
    assert ",'=1+1," in lines[3]
    expected, actual = discerna.read(source, label="kind", group="pot"), discerna.read(export_path)
    for name in ("X", "y", "groups", "ids"):
        assert_array_equal(getattr(actual, name), getattr(expected, name))


def test_exported_sample_numbers_get_no_notice(tmp_path):
    discerna.inspect("example:iris", export=tmp_path / "iris.csv")
    data = discerna.read(tmp_path / "iris.csv", label="label")
    assert data.X.shape == (150, 4) and data.ids[-1] == "150"
    assert not data.origin.notices


def test_repeated_numbers_under_an_id_name_get_a_notice(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text("case,fat,ash\n0,1.5,2.1\n1,1.2,2.7\n1,1.9,2.2\n0,1.1,2.4\n")
    assert "case (the samples' numbers)" in discerna.read(path).origin.notices[0]


def test_export_requires_overwrite_and_never_replaces_the_input(frame, tmp_path):
    source, export_path = write_semicolon_csv(frame, tmp_path), tmp_path / "b.csv"
    export_path.write_text("existing")
    with pytest.raises(DiscernaError, match="exists") as error:
        discerna.inspect(source, export=export_path)
    assert "overwrite" in error.value.parameters
    with pytest.raises(DiscernaError, match="being read"):
        discerna.inspect(source, export=source, overwrite=True)
    assert export_path.read_text() == "existing"
    assert set(tmp_path.iterdir()) == {source, export_path}

    discerna.inspect(source, export=export_path, overwrite=True)
    assert len(discerna.read(export_path)) == 60


@pytest.mark.parametrize(
    ("source", "missing_count"),
    [("example:simulated-spectra", 0), (np.array([[1.0, np.nan]]), 1), (np.eye(12), 0)],
)
def test_report_is_written(source, missing_count, tmp_path):
    result = discerna.inspect(source)
    contents = json.loads((result.save(tmp_path / "out") / "results.json").read_text())
    assert contents["data"]["samples"] == len(result.data)
    assert contents["gaps"]["cells"] == missing_count
    assert result.figures()
