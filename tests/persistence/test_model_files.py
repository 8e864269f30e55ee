import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import pandas as pd
import pytest
from saved_models import ANALYSES, CURRENT_FIXTURE_DIRECTORY, FIXTURE_DIRECTORY, make_model, make_samples

import discerna
from discerna import DiscernaError
from discerna.estimators.registry import METHODS
from discerna.io.read import read_dataset
from discerna.models.archive_format import MODEL_FORMAT
from discerna.persistence.archive import write_archive

PREDICT_SCRIPT = """
import pathlib, sys, numpy, discerna
for path in pathlib.Path(sys.argv[1]).glob("*.discerna"):
    predictions = discerna.load(path).predict(numpy.load(path.with_suffix(".npy")))
    predictions.to_csv(path.with_suffix(".csv"), index=False)
"""
LIST_MODULES_SCRIPT = "import sys, discerna; discerna.load(sys.argv[1]); print(*sys.modules)"
FORMAT_1_LDA = FIXTURE_DIRECTORY / "format-1" / "lda.discerna"


@pytest.fixture
def model_path(tmp_path):
    """The path of an LDA model in the current format."""
    path = tmp_path / "model.discerna"
    discerna.load(FORMAT_1_LDA).save(path)
    return path


def round_trip_csv(table):
    return pd.read_csv(io.StringIO(table.to_csv(index=False)))


def copy_with_members(source_path, directory, convert_member):
    """Copy an archive with each member replaced by `convert_member(name, content)`, and return the path."""
    path = directory / "modified.discerna"
    with zipfile.ZipFile(source_path) as source, zipfile.ZipFile(path, "w") as target:
        for name in source.namelist():
            target.writestr(name, convert_member(name, source.read(name)))
    return path


def copy_with_manifest(source_path, directory, modify_manifest):
    def convert_member(name, content):
        if name != "model.json":
            return content
        manifest = json.loads(content)
        modify_manifest(manifest)
        return json.dumps(manifest)

    return copy_with_members(source_path, directory, convert_member)


@pytest.mark.usefixtures("small_ensembles")
def test_every_model_predicts_the_same_in_a_new_process(tmp_path):
    expected = {}
    for name in ANALYSES:
        model, X_new = make_model(name), make_samples(name)[2]
        model.save(tmp_path / f"{name}.discerna")
        np.save(tmp_path / f"{name}.npy", X_new)
        expected[name] = model.predict(X_new).to_csv(index=False)
    subprocess.run([sys.executable, "-c", PREDICT_SCRIPT, tmp_path], check=True)
    assert {name: (tmp_path / f"{name}.csv").read_text() for name in ANALYSES} == expected


def test_every_method_has_a_fixture_of_the_current_format():
    assert set(METHODS) <= set(ANALYSES) <= {path.stem for path in CURRENT_FIXTURE_DIRECTORY.iterdir()}


@pytest.mark.parametrize(
    "path",
    sorted(FIXTURE_DIRECTORY.glob("format-*/*.discerna")),
    ids=lambda path: f"{path.parent.name}-{path.stem}",
)
def test_fixtures_give_their_recorded_predictions(path, tmp_path):
    model, X_new = discerna.load(path), make_samples(path.stem)[2]
    batch = round_trip_csv(model.predict(X_new))
    recorded = pd.read_csv(path.with_suffix(".csv"))
    # Later releases may append columns.
    pd.testing.assert_frame_equal(batch.iloc[:, : recorded.shape[1]], recorded, rtol=1e-7, atol=1e-9)

    model.save(tmp_path / path.name)
    resaved = discerna.load(tmp_path / path.name)
    one_by_one = round_trip_csv(pd.concat([resaved.predict(sample) for sample in X_new]))
    pd.testing.assert_frame_equal(
        one_by_one.drop(columns="id"), batch.drop(columns="id"), rtol=1e-9, atol=1e-12
    )


@pytest.mark.parametrize("field", ["sharpness", "priors"])
def test_renamed_format_1_field_is_rejected(tmp_path, field):
    def rename_field(manifest):
        state = manifest["model"]["state"]
        state["renamed"] = state.pop(field)

    with pytest.raises(DiscernaError, match=r"missing fields .* and undeclared fields \['renamed'\]"):
        discerna.load(copy_with_manifest(FORMAT_1_LDA, tmp_path, rename_field))


def test_missing_field_with_a_default_is_rejected(model_path, tmp_path):
    path = copy_with_manifest(model_path, tmp_path, lambda manifest: manifest["model"]["state"].pop("priors"))
    with pytest.raises(DiscernaError, match=r"'model.classifier' has missing fields \['priors'\]"):
        discerna.load(path)


def test_newer_format_asks_for_an_upgrade(model_path, tmp_path):
    with pytest.raises(DiscernaError, match=r"newer discerna.*Upgrade"):
        discerna.load(copy_with_manifest(model_path, tmp_path, lambda manifest: manifest.update(format=99)))


def test_unknown_type_is_rejected_and_only_discerna_modules_are_imported(model_path, tmp_path):
    def replace_root_type(manifest):
        manifest["model"]["type"] = "Unknown"
        manifest["modules"]["Unknown"] = "this"

    with pytest.raises(DiscernaError, match="'Unknown', which this version does not know"):
        discerna.load(copy_with_manifest(model_path, tmp_path, replace_root_type))
    assert "this" not in sys.modules


def test_root_must_be_a_model(tmp_path):
    write_archive(tmp_path / "lda.discerna", discerna.LDA(), MODEL_FORMAT)
    with pytest.raises(DiscernaError, match="its root is of type LDA"):
        discerna.load(tmp_path / "lda.discerna")


def test_pickled_array_is_rejected(model_path, tmp_path):
    stream = io.BytesIO()
    np.save(stream, np.array([{}]), allow_pickle=True)
    path = copy_with_members(
        model_path, tmp_path, lambda name, content: stream.getvalue() if name.endswith("npy") else content
    )
    with pytest.raises(DiscernaError, match="damaged"):
        discerna.load(path)


def list_modules_after_loading(path):
    command = [sys.executable, "-c", LIST_MODULES_SCRIPT, path]
    return set(subprocess.run(command, check=True, capture_output=True, text=True).stdout.split())


def test_loading_imports_only_the_estimators_in_the_file(model_path):
    modules = list_modules_after_loading(model_path)
    assert "discerna.estimators.discriminant.lda" in modules
    assert not modules & {"discerna.estimators.cluster", "discerna.estimators.fuzzy", "numba"}


def test_type_is_found_after_its_module_has_moved(model_path, tmp_path):
    def move_module(manifest):
        manifest["modules"]["estimator.lda"] = "discerna.estimators.removed"

    path = copy_with_manifest(model_path, tmp_path, move_module)
    assert "discerna.estimators.discriminant.lda" in list_modules_after_loading(path)


def test_undeclared_attribute_is_refused_and_the_existing_file_is_kept(model_path, tmp_path):
    model, expected = discerna.load(model_path), model_path.read_bytes()
    model.pipelines[0].method.extra_ = 1.0
    with pytest.raises(DiscernaError, match=r"'estimator.lda' has undeclared fields \['extra_'\]"):
        model.save(model_path)
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [expected]


@pytest.mark.parametrize(
    "path", sorted(FIXTURE_DIRECTORY.glob("*/recipe.toml")), ids=lambda path: path.parent.name
)
def test_saved_recipes_apply_all_their_options(path):
    result = discerna.run(path)
    assert (len(result.data), len(result.data.features)) == (173, 12)
    data = read_dataset(result.recipe.data, result.recipe.read)
    assert data.X[0, data.features.index("hue")] == 1.05
    assert (result.recipe.title, result.recipe.seed, result.model.alpha) == ("Wines", 3, 0.02)
    assert {candidate["method"] for candidate in result.candidates} == {"lda", "plsda"}
    assert {candidate["preprocessing"] for candidate in result.candidates} == {"autoscaling"}
    assert result.validation["folds"] == 5
