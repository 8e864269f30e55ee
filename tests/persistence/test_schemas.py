import copy
import json
import zipfile

import pytest
from saved_models import CURRENT_FIXTURE_DIRECTORY, FIXTURE_DIRECTORY
from stored_schemas import ARCHIVE_VERSIONS, describe_types, read_schema

from discerna import preprocessing
from discerna.commands.result_archive import RESULT_FORMAT
from discerna.core.storable import get_stored_type
from discerna.estimators.registry import get_method_classes
from discerna.persistence.migrations import migrate_format_1, migrate_format_2

FIRST_RELEASED_RESULT_FORMAT = 3


@pytest.mark.parametrize(("format_name", "version"), ARCHIVE_VERSIONS.items())
def test_stored_types_match_the_snapshot_of_the_current_version(format_name, version):
    assert describe_types(format_name) == read_schema(format_name, version), (
        "A changed type id or field needs a new format version. "
        "Then, or for a new type, run: python tests/stored_schemas.py"
    )


def test_every_method_and_step_is_storable():
    steps = [getattr(preprocessing, name) for name in preprocessing.__all__]
    assert [cls for cls in (*get_method_classes().values(), *steps) if get_stored_type(cls) is None] == []


@pytest.mark.parametrize("type_name", read_schema("model", 1))
def test_every_format_1_field_migrates_to_a_format_2_field(type_name):
    groups = read_schema("model", 1)[type_name]
    # The value of each field is the name of its group, so that the groups survive the migration.
    state = {name: group for group, names in groups.items() for name in names}
    migrated = migrate_format_1({"model": {"type": type_name, "state": state}})["model"]
    expected = read_schema("model", 2)[migrated["type"]]
    assert migrated["state"] == {name: group for group, names in expected.items() for name in names}


@pytest.mark.parametrize("type_id", read_schema("model", 2))
def test_every_format_2_type_migrates_to_a_valid_format_3_type(type_id):
    state = dict.fromkeys(name for names in read_schema("model", 2)[type_id].values() for name in names)
    migrated = migrate_format_2({"model": {"type": type_id, "state": state}})["model"]
    expected = describe_types("model")[migrated["type"]]
    mandatory_names = {*expected.get("required", ()), *expected.get("fitted", ())}
    assert mandatory_names <= migrated["state"].keys() <= {*mandatory_names, *expected.get("optional", ())}


def test_every_released_result_type_migrates_to_a_valid_current_type():
    for version in range(FIRST_RELEASED_RESULT_FORMAT, RESULT_FORMAT.version + 1):
        for type_id, groups in read_schema("result", version).items():
            state = dict.fromkeys(name for names in groups.values() for name in names)
            manifest = {"result": {"type": type_id, "state": state}}
            for number in range(version, RESULT_FORMAT.version):
                manifest = RESULT_FORMAT.migrations[number](manifest)
            expected = describe_types("result")[manifest["result"]["type"]]
            assert set(manifest["result"]["state"]) == set().union(*expected.values()), (version, type_id)


def test_model_files_contain_no_type_of_the_result_schema():
    """Such a type could change without a migration of models."""
    for path in CURRENT_FIXTURE_DIRECTORY.glob("*.discerna"):
        type_ids = json.loads(zipfile.Path(path, "model.json").read_bytes())["modules"]
        assert not type_ids.keys() & describe_types("result").keys()


def test_migration_does_not_modify_its_input():
    with zipfile.ZipFile(FIXTURE_DIRECTORY / "format-1" / "costs.discerna") as archive:
        manifest = json.loads(archive.read("model.json"))
    original = copy.deepcopy(manifest)
    assert migrate_format_2(migrate_format_1(manifest))["format"] == 3
    assert manifest == original


def test_migration_flattens_object_arrays():
    node = {"objects": [["a", {"float": "inf"}], [None, 1]]}
    expected = {"objects": ["a", {"float": "inf"}, None, 1], "shape": [2, 2]}
    assert migrate_format_1({"model": node})["model"] == expected
