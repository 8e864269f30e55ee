"""The numbers, keys and titles of every command's result change only on purpose."""

import json

import pytest
from sklearn.utils.validation import validate_data
from snapshot_cases import CASES, SNAPSHOT_DIRECTORY, make_snapshot, run_case

import discerna


def flatten_value(value, path=""):
    if isinstance(value, dict | list) and value:
        items = value.items() if isinstance(value, dict) else enumerate(value)
        return {
            key: leaf for name, item in items for key, leaf in flatten_value(item, f"{path}/{name}").items()
        }
    return {path: repr(value) if isinstance(value, dict | list | bool) else value}


def forbid_fit(estimator, *arguments, reset=True, **keywords):
    assert not reset, f"rendering fitted {estimator}"
    return validate_data(estimator, *arguments, reset=False, **keywords)


def read_rendered_files(directory):
    """Return a hash of each file, except those whose bytes hold a time or depend on object identity."""
    paths = (path for path in directory.iterdir() if path.suffix not in (".xlsx", ".archive", ".discerna"))
    return {path.name: hash(path.read_bytes()) for path in paths}


@pytest.mark.parametrize("name", CASES)
def test_result_matches_snapshot_and_renders_again_after_loading(name, tmp_path, monkeypatch):
    expected = json.loads((SNAPSHOT_DIRECTORY / f"{name}.json").read_text(encoding="utf-8"))
    result = run_case(name, tmp_path, monkeypatch)
    result.save(tmp_path / "first")
    # A loaded result renders the same files, without fitting anything.
    with monkeypatch.context() as patch:
        patch.setattr("discerna.core.base.validate_data", forbid_fit)
        discerna.load_result(tmp_path / "first").save(tmp_path / "second")
    assert read_rendered_files(tmp_path / "second") == read_rendered_files(tmp_path / "first")
    actual = make_snapshot(result)
    assert flatten_value(actual) == {
        path: pytest.approx(value, rel=1e-5, abs=1e-8) if isinstance(value, float) else value
        for path, value in flatten_value(expected).items()
    }
