"""The commands and snippets of the manual run in an empty directory, as they would for a new user.

The examples in architecture.md are run by test_extension_points.py. Building the site checks the links.
"""

import doctest
import json
import pkgutil
import re
import shlex
from importlib import import_module
from pathlib import Path

import pytest
from support import ROOT

import discerna
from discerna.cli import main

README = ROOT / "README.md"
PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text(encoding="utf-8")
    for path in sorted(ROOT.glob("docs/**/*.md"))
}
BLOCK_PATTERN = re.compile(r"^```(python|sh)\n(.*?)^```", re.DOTALL | re.MULTILINE)


def read_results(directory):
    return json.loads(Path(directory, "results.json").read_text(encoding="utf-8"))


def check_class_table():
    verdicts = discerna.load("wine/model.discerna").predict("new.csv")
    assert verdicts["status"].tolist() == ["ok", "ok", "ok", "foreign"]
    assert verdicts["cause"].iloc[3] == "proline"
    assert read_results("wine")["estimate"]["balanced_accuracy"] == pytest.approx(0.99, abs=0.015)


def check_authentication():
    specimens = discerna.predict("product/model.discerna", "delivery.csv").specimens
    assert specimens["status"].tolist() == ["ok", "ok", "ok", "foreign", "foreign"]


def check_calibration():
    specimens = discerna.predict("plant/model.discerna", "today.csv", group="sample").specimens
    assert specimens["specimen"][specimens["status"] == "foreign"].tolist() == ["L04"]
    assert read_results("plant")["error"]["after"] == pytest.approx(0.05, abs=0.01)


def check_omics():
    results = read_results("markers")
    fold_changes = {
        row["variable"]: row["fold_change"] for row in results["biomarkers"] if row["significant"]
    }
    assert fold_changes == pytest.approx({"m0": 2.35, "m1": 0.46}, abs=0.01)
    assert results["panel"]["variables"] == ["m0", "m1"]


def check_exercises():
    assert read_results("components")["pca"]["explained"][1] == pytest.approx(0.978, abs=5e-4)
    assert read_results("chain")["resubstitution_confusion"] == [[40, 0, 0], [0, 39, 1], [0, 1, 39]]


# Each function checks the results that the text of a tutorial states.
TUTORIAL_CHECKS = {
    "docs/tutorials/class-table.md": check_class_table,
    "docs/tutorials/authentication.md": check_authentication,
    "docs/tutorials/calibration.md": check_calibration,
    "docs/tutorials/omics.md": check_omics,
    "docs/tutorials/exercises.md": check_exercises,
}


@pytest.mark.parametrize(
    "page",
    [page for page, text in PAGES.items() if BLOCK_PATTERN.search(text) and page != "docs/architecture.md"],
)
def test_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "manual"}
    for language, code in BLOCK_PATTERN.findall(PAGES[page]):
        if language == "python":
            exec(compile(code, page, "exec"), namespace)
            continue
        for program, *arguments in map(shlex.split, code.splitlines()):
            assert program == "discerna"
            assert main(arguments) == 0, arguments
    if page.startswith("docs/tutorials/"):
        TUTORIAL_CHECKS[page]()


def test_readme_lists_every_page():
    readme = README.read_text(encoding="utf-8")
    assert [page for page in PAGES if f"({page})" not in readme] == ["docs/index.md"]


def test_ci_runs_the_commands_of_the_readme():
    (_, run_command), (_, test_command) = BLOCK_PATTERN.findall(README.read_text(encoding="utf-8"))
    assert run_command.partition("bin/discerna")[2].strip() in (ROOT / ".ci/install-check").read_text("utf-8")
    assert test_command.strip() in (ROOT / ".ci/run").read_text("utf-8")


def test_docstring_examples_hold():
    names = [module.name for module in pkgutil.walk_packages(discerna.__path__, "discerna.")]
    results = [doctest.testmod(import_module(name)) for name in names if "workbench" not in name]
    assert sum(result.attempted for result in results) > 50
    assert sum(result.failed for result in results) == 0


def test_every_public_name_can_be_imported():
    assert all(getattr(discerna, name).__doc__ for name in discerna.__all__)
