"""No command destroys an input or leaves a results directory half-replaced."""

import errno
import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pandas as pd
import pytest

import discerna
from discerna.core.files import reserve_directory
from discerna.reporting import workbook

FIT = ["fit", "wine.csv", "--label", "class", "--preprocess", "none", "--folds", 3]
MODEL = "results/model.discerna"


def read_tree(directory="."):
    return {path: path.is_file() and path.read_bytes() for path in Path(directory).rglob("*")}


def assert_refused(run, message, *arguments):
    """The command fails before any analysis, names the cause and changes nothing."""
    before = read_tree()
    status, _, stderr = run(*arguments)
    assert (status, read_tree()) == (2, before)
    assert message in stderr and "Reading..." not in stderr


@pytest.mark.parametrize("directory", ["lab", "lab/../lab/", "link"])
def test_results_never_replace_the_input(run, directory):
    Path("lab").mkdir()
    Path("link").symlink_to("lab")
    pd.read_csv("wine.csv").to_excel("lab/results.xlsx", index=False)
    assert_refused(run, "as an input", "fit", "lab/results.xlsx", "--out", directory, "--overwrite")


def test_results_never_replace_a_file_that_an_option_names(run):
    Path("lab").mkdir()
    pd.read_csv("wine.csv").to_excel("lab/results.xlsx", index=False)
    for option in ("--test", "--labels", "--costs"):
        assert_refused(run, "as an input", *FIT, option, "lab/results.xlsx", "--out", "lab", "--overwrite")


def test_an_input_with_a_sheet_name_is_never_replaced(run):
    run(*FIT)
    source, output = "results/results.xlsx#wines", "results/results.xlsx"
    pd.read_csv("wine.csv").to_excel(output, sheet_name="wines", index=False)
    assert_refused(run, "as an input", "pca", source, "--out", "results", "--overwrite")
    assert_refused(run, "as an input", *FIT, "--test", source, "--out", "results", "--overwrite")
    assert_refused(run, "as an input", "predict", MODEL, source, "--out", output, "--overwrite")


@pytest.mark.parametrize("output", ["new.csv", "spectra/link.csv"])
def test_a_file_linked_from_an_input_directory_is_never_replaced(run, output):
    Path("spectra").mkdir()
    Path("spectra/link.csv").symlink_to("../new.csv")
    assert_refused(run, "as an input", "inspect", "spectra", "--export", output, "--overwrite")


def test_the_library_never_replaces_the_input(run):
    pd.read_csv("wine.csv").to_excel("results.xlsx", index=False)
    data, before = discerna.read("results.xlsx"), read_tree()
    with pytest.raises(discerna.DiscernaError, match="as an input"):
        discerna.pca(data, groups=range(len(data))).save(".", overwrite=True)
    assert read_tree() == before


def test_predict_and_export_never_replace_an_input(run):
    run(*FIT)
    os.link("new.csv", "hard-link.csv")
    for output in ("new.csv", Path("new.csv").absolute(), "hard-link.csv", MODEL):
        assert_refused(run, "as an input", "predict", MODEL, "new.csv", "--out", output, "--overwrite")
    assert_refused(
        run, "as an input", "inspect", "wine.csv", "--test", "new.csv", "--export", "new.csv", "--overwrite"
    )
    Path("spectra").mkdir()
    shutil.copy("new.csv", "spectra")
    assert_refused(run, "as an input", "predict", MODEL, "spectra", "--out", "spectra/new.csv", "--overwrite")


def test_a_recipe_run_into_its_directory_is_kept(run):
    run(*FIT)
    recipe = Path("results/recipe.toml")
    recipe.write_text(text := "# my notes\n" + recipe.read_text())
    assert run("run", recipe, "--out", "results", "--overwrite")[0] == 0
    assert recipe.read_text() == text


def test_files_that_are_not_written_anew_are_kept_and_named(run):
    run(*FIT)
    model = Path(MODEL).read_bytes()
    status, _, stderr = run("inspect", "wine.csv", "--out", "results", "--overwrite")
    assert (status, Path(MODEL).read_bytes()) == (0, model)
    assert "earlier analysis: model.discerna" in stderr


@pytest.mark.parametrize("failing_side", ["source", "target"])
def test_a_locked_workbook_leaves_the_directory_unchanged(run, monkeypatch, failing_side):
    run(*FIT)
    before, replace, failures = read_tree(), Path.replace, [PermissionError(errno.EACCES, "Access is denied")]

    def replace_unless_locked(source, target):
        if {"source": source, "target": target}[failing_side] == Path("results/results.xlsx") and failures:
            raise failures.pop()
        return replace(source, target)

    monkeypatch.setattr(Path, "replace", replace_unless_locked)
    status, _, stderr = run(*FIT, "--seed", 1, "--out", "results", "--overwrite")
    assert (status, read_tree()) == (2, before)
    assert "results.xlsx: Access is denied" in stderr


def test_a_full_disk_leaves_the_directory_unchanged(run, monkeypatch):
    def fail_write(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    run(*FIT)
    before = read_tree()
    monkeypatch.setattr(workbook, "write_workbook", fail_write)
    for output in ([], ["--out", "results", "--overwrite"]):
        status, _, stderr = run(*FIT, "--seed", 1, *output)
        assert (status, read_tree()) == (2, before)
        assert "No space left" in stderr


def test_unusable_output_paths_are_refused_before_the_analysis(run):
    run(*FIT)
    assert_refused(run, "not a directory", *FIT, "--out", "wine.csv/a/b")
    assert_refused(run, "Cannot write", *FIT, "--out", "x" * 300)
    assert_refused(run, "it is a directory", "predict", MODEL, "new.csv", "--out", ".", "--overwrite")
    assert_refused(run, "Cannot write", "predict", MODEL, "new.csv", "--out", "wine.csv/out.csv")
    Path("other/results.xlsx").mkdir(parents=True)
    assert_refused(run, "it is a directory", *FIT, "--out", "other", "--overwrite")


def test_the_working_directory_can_hold_the_results(run):
    assert run(*FIT, "--out", ".")[0] == 0
    assert Path("model.discerna").is_file() and not list(Path().glob(".discerna*"))


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux allows file names that are not UTF-8")
def test_a_file_name_that_is_not_utf8_is_refused(run):
    name = os.fsdecode(b"caf\xe9.csv")
    shutil.copy("wine.csv", name)
    assert_refused(run, "not valid UTF-8", "fit", name, "--label", "class")


def test_simultaneous_runs_get_different_directories(tmp_path):
    barrier = Barrier(4)

    def reserve_name(_):
        with reserve_directory(str(tmp_path / "results")) as directory:
            barrier.wait()
            return directory.name

    with ThreadPoolExecutor(4) as executor:
        assert set(executor.map(reserve_name, range(4))) == {"results", "results-2", "results-3", "results-4"}


def test_results_have_the_permissions_of_an_ordinary_directory(run):
    run(*FIT, "--out", "new/results")
    Path("ordinary").mkdir()
    assert Path("new/results").stat().st_mode == Path("ordinary").stat().st_mode
