"""Saved results open in later releases."""

import json
from dataclasses import dataclass, replace
from typing import Any

import pytest
from saved_models import FIXTURE_DIRECTORY
from saved_results import CURRENT_RESULT_DIRECTORY

import discerna
from discerna import DiscernaError
from discerna.commands.registry import COMMANDS
from discerna.commands.result_archive import RESULT_FORMAT
from discerna.core.storable import storable
from discerna.models.archive_format import MODEL_FORMAT
from discerna.persistence.archive import read_archive, write_archive
from discerna.preprocessing import Autoscale


@storable("test.result")
@dataclass(frozen=True)
class StepResult:
    step: Any
    count: int = 0


def test_every_command_has_a_fixture_of_the_current_format():
    missing = [name for name in COMMANDS if not (CURRENT_RESULT_DIRECTORY / name).is_dir()]
    assert not missing, "Run: python tests/saved_results.py"


@pytest.mark.parametrize(
    "directory",
    sorted(FIXTURE_DIRECTORY.glob("results-*/*")),
    ids=lambda path: f"{path.parent.name}-{path.name}",
)
def test_fixtures_render_and_give_their_recorded_numbers(directory):
    result, recorded = discerna.load_result(directory), json.loads((directory / "results.json").read_bytes())
    contents = json.loads(json.dumps(result.to_dict()))
    assert {key: contents[key] for key in recorded} == recorded  # later releases may add keys
    assert result.to_document().sections


def test_a_result_is_migrated_by_its_own_and_by_the_model_migrations(tmp_path):
    def migrate_result(manifest):
        manifest["result"]["state"]["count"] += 1
        return manifest

    def migrate_model(manifest):
        manifest["model"]["state"]["step"]["type"] = "step.pareto"
        return manifest

    write_archive(tmp_path / "archive", StepResult(Autoscale()), RESULT_FORMAT)
    model_format = replace(
        MODEL_FORMAT, version=MODEL_FORMAT.version + 1, migrations={MODEL_FORMAT.version: migrate_model}
    )
    later_format = replace(RESULT_FORMAT, embedded=model_format)
    loaded = read_archive(tmp_path / "archive", later_format)
    assert (type(loaded.step).__name__, loaded.count) == ("Pareto", 0)

    migrations = {RESULT_FORMAT.version: migrate_result}
    later_format = replace(later_format, version=RESULT_FORMAT.version + 1, migrations=migrations)
    loaded = read_archive(tmp_path / "archive", later_format)
    assert (type(loaded.step).__name__, loaded.count) == ("Pareto", 1)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"version": 2, "embedded": None}, "has result format 2, .* Run its recipe again"),
        ({"embedded": replace(MODEL_FORMAT, version=MODEL_FORMAT.version + 1)}, "newer discerna.*Upgrade"),
    ],
)
def test_unreleased_and_newer_formats_are_refused(tmp_path, changes, expected):
    write_archive(tmp_path / "results.archive", 1, replace(RESULT_FORMAT, **changes))
    with pytest.raises(DiscernaError, match=expected):
        discerna.load_result(tmp_path)
