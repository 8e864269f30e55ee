"""The Apply step, without a browser."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import REFERENCE

import discerna
from discerna import DiscernaError
from discerna.commands.predict.descriptions import describe_columns
from discerna.commands.recipe import Recipe
from discerna.workbench import apply_actions
from discerna.workbench.exports import write_zip
from discerna.workbench.opening import open_source
from discerna.workbench.prediction import Prediction, read_sample_table, stream_verdict_file
from discerna.workbench.project import Project
from discerna.workbench.runs import Run
from discerna.workbench.tab import Tab
from discerna.workbench.table import set_cell

FAST_FIT = {"method": "lda", "preprocess": "none", "folds": 3}
WINES = pd.read_csv(REFERENCE / "wine.csv")


@pytest.fixture
def upload(tab, tmp_path):
    """A function that stores a table, a model or text in the project, and returns its path."""

    def store_file(name, contents):
        if isinstance(contents, pd.DataFrame):
            contents = contents.to_csv(index=False)
        path = tmp_path / name
        path.write_text(contents) if isinstance(contents, str) else contents.save(path)
        return tab.project.uploads.store_paths([path])

    return store_file


@pytest.fixture(scope="module")
def wine_model():
    return discerna.fit(REFERENCE / "wine.csv", **FAST_FIT).model


@pytest.fixture
def wine_tab(tab, upload, wine_model):
    apply_actions.open_model(tab, upload("wine.discerna", wine_model))
    return tab


def predict(tab):
    return tab.compute(Prediction.compute, tab.draft.apply.strip_forms())


def type_sample(tab, values, name=""):
    for column, value in {None: name, **values}.items():
        apply_actions.set_entry_value(tab, column, str(value))
    apply_actions.submit_entry(tab)


def finish_run(tab):
    tab.queue.wait()
    record = tab.project.runs[tab.view.run_number]
    assert record.status == "finished", record.error
    return tab.project.load_result(record.number)


def test_typed_and_pasted_samples_are_kept_corrected_removed_and_restored(wine_tab, upload):
    tab = wine_tab
    type_sample(tab, {name: str(value).replace(".", ",") for name, value in WINES.iloc[80].items()})
    apply_actions.add_file(tab, upload("pasted.txt", WINES.iloc[[0, 170]].to_csv(sep="\t", index=False)))
    assert predict(tab).record.verdicts[["input", "id", "verdict"]].values.tolist() == [
        ["pasted.txt", 1, "1"],
        ["pasted.txt", 2, "3"],
        ["typed samples", "typed 1", "2"],
    ]
    apply_actions.start_correction(tab, tab.draft.apply.typed_samples[0])
    type_sample(tab, {"alcohol": 120}, "lot 7")
    record = predict(tab).record
    assert record.summary == ["3 samples: 2 ok (1: 1, 3: 1), 1 foreign."]
    assert record.rejected["id"].tolist() == ["lot 7"] and "Input SHA-256 of pasted.txt" in record.provenance

    apply_actions.remove_file(tab, tab.draft.apply.files[0])
    apply_actions.remove_typed_sample(tab, tab.draft.apply.typed_samples[0])
    assert predict(tab).record is None
    tab.undo()
    tab.undo()
    reopened_tab = Tab(Project(tab.project.directory), tab.queue)
    assert reopened_tab.draft == tab.draft and predict(reopened_tab).record.summary == record.summary


@pytest.mark.parametrize(
    ("text", "expected"),
    [("", "at least one value"), ("1,250", "Type 1.250 or 1250"), ("abc", "not a number")],
)
def test_an_invalid_typed_value_stays_in_the_form(wine_tab, text, expected):
    with pytest.raises(DiscernaError, match=expected):
        type_sample(wine_tab, {"proline": text})
    assert wine_tab.draft.apply.entry.values["proline"] == text and not wine_tab.draft.apply.typed_samples


def test_a_refused_file_is_named_beside_the_other_verdicts_and_can_be_corrected(wine_tab, upload):
    tab = wine_tab
    apply_actions.add_file(tab, upload("new.csv", WINES.iloc[:3]))
    apply_actions.add_file(
        tab, upload("new.csv", WINES.iloc[:9].to_csv(index=False).replace("14.23", "14..23"))
    )
    prediction = predict(tab)
    assert list(prediction.records) == ["new.csv"] == [prediction.record.provenance["Input"]]
    table = read_sample_table(
        tab.draft.apply.model, tab.draft.apply.files[1], prediction.errors["new.csv (2)"]
    )
    assert table.refused_cell == (1, table.column_names.index("alcohol"))

    correct_cell = partial(set_cell, row_number=1, column="alcohol", value="14.23")
    apply_actions.update_file(tab, 1, "correct a cell", correct_cell)
    assert not predict(tab).errors and len(predict(tab).record.verdicts) == 12
    assert predict(tab).records["new.csv"] is prediction.records["new.csv"]


def test_a_sheet_belongs_to_its_file_and_samples_to_their_model(wine_tab, upload, tmp_path):
    tab, wine_path = wine_tab, wine_tab.draft.apply.model
    with pd.ExcelWriter(tmp_path / "lots.xlsx", engine="xlsxwriter") as writer:
        WINES.iloc[:5].to_excel(writer, sheet_name="May", index=False)
        WINES.iloc[:2].to_excel(writer, sheet_name="June", index=False)
    apply_actions.add_file(tab, tab.project.uploads.store_paths([tmp_path / "lots.xlsx"]))
    apply_actions.update_file(tab, 0, "choose a sheet", partial(replace, sheet="June"))
    apply_actions.add_file(tab, upload("new.csv", WINES.iloc[:3]))
    assert predict(tab).record.summary == ["5 samples: 5 ok (1: 5)."]

    apply_actions.add_file(tab, tab.project.uploads.store_paths([REFERENCE / "sugeno.fis"]))
    assert predict(tab).record is None and not predict(tab).errors
    first, second = discerna.load(tab.draft.apply.model).schema.source_columns
    apply_actions.add_file(tab, upload("inputs.csv", f"{first},{second}\n4,1.5\n5,\n4.5,1\n"))
    assert predict(tab).record.summary == ["3 samples: 2 predicted, 1 without a prediction (missing values)."]
    apply_actions.open_model(tab, wine_path)
    assert predict(tab).record.summary == ["5 samples: 5 ok (1: 5)."]


def test_all_figures_use_the_alpha_that_is_shown(tab, upload):
    genuine = WINES[WINES["class"] == 2]
    options = {"method": "simca", "components": 2, "preprocess": "autoscale"}
    tab.submit(Recipe(command="authenticate", data=upload("genuine.csv", genuine), options=options))
    finish_run(tab)
    apply_actions.open_run_model(tab, 1)
    apply_actions.add_file(tab, upload("new.csv", WINES))
    default_count = len(predict(tab).record.rejected)
    tab.update_apply("change alpha", alpha=0.2)
    record = predict(tab).record
    count = len(record.rejected)
    assert count > default_count
    assert record.summary == [f"178 samples: {178 - count} accepted (2: {178 - count}), {count} rejected."]
    assert {"accepted", "rejected"} <= {trace["name"] for trace in predict(tab).sections[1].items[0]["data"]}
    assert len(describe_columns(record.model, record.verdicts.columns)) == record.verdicts.shape[1]

    apply_actions.show_in_all_figures(tab)
    assert finish_run(tab).test_verdicts["status"].tolist() == record.verdicts["status"].tolist()
    assert tab.project.load_result(1).model.alpha == 0.05


def test_all_figures_get_every_input_with_its_categories_corrections_and_priors(tab, upload):
    rng = np.random.default_rng(0)
    y = np.repeat(["-a", "b"], 20)
    table = pd.DataFrame(
        {"soil": rng.choice(["clay", "loam", "sand"], 40), "wet": rng.choice(["dry", "damp"], 40)}
    )
    table = table.assign(ph=rng.normal(5, 0.3, 40) + (y == "b"), kind=y)
    read = {"label": "kind", "use": ["soil", "wet"]}
    tab.submit(Recipe(command="fit", data=upload("soils.csv", table), read=read, options=FAST_FIT))
    finish_run(tab)
    apply_actions.open_run_model(tab, 1)
    apply_actions.add_file(tab, upload("new.csv", table.iloc[17:23, ::-1]))
    apply_actions.update_file(tab, 0, "correct", partial(set_cell, row_number=1, column="ph", value="5.5"))
    type_sample(tab, {"soil": "sand", "ph": 5.4})
    tab.update_apply("change the priors", priors="0.1,0.9")
    verdicts = predict(tab).record.verdicts
    assert verdicts["gaps"].tolist() == [0] * 6 + [1]

    apply_actions.show_in_all_figures(tab)
    result = finish_run(tab)
    repeated = result.model.predict(result.recipe.test)
    np.testing.assert_allclose(repeated["p_b"], verdicts["p_b"], atol=0.02)
    assert set(repeated["priors"]) == set(verdicts["priors"]) == {"-a=0.1, b=0.9"}
    assert result.model.schema.read(result.recipe.test).y.tolist() == [*y[17:23], None]


def test_a_file_beyond_the_size_of_a_record_is_streamed(wine_tab, upload, tmp_path, monkeypatch):
    monkeypatch.setattr("discerna.commands.predict.api.MAX_RECORD_SAMPLES", 100)
    apply_actions.add_file(wine_tab, upload("long.csv", WINES))
    assert predict(wine_tab).outcomes["long.csv"].is_too_long
    draft = wine_tab.draft.apply
    assert len(pd.read_csv(stream_verdict_file(draft, draft.files[0], tmp_path / "verdicts.csv"))) == 178


def test_a_calibration_is_described_transferred_and_applied_with_intervals(tab, upload):
    table = WINES.drop(columns="class")
    model = discerna.regress(
        table.drop(columns="alcohol"), table["alcohol"], method="pls", preprocess="autoscale"
    ).model
    apply_actions.open_model(tab, upload("model.discerna", model))
    assert "178 samples" in apply_actions.describe_model(tab.draft.apply.model).summary[1]
    with pytest.raises(DiscernaError, match="Add the standards"):
        apply_actions.submit_transfer(tab)
    standards = table.iloc[::15]
    paths = {"source": upload("here.csv", standards), "target": upload("there.csv", 1.2 * standards)}
    tab.update_apply("add the standards", transfer=frozendict(paths))
    apply_actions.submit_transfer(tab)
    finish_run(tab)

    apply_actions.open_run_model(tab, 1)
    apply_actions.add_file(tab, paths["target"])
    prediction = predict(tab)
    columns = ["prediction", "lower", "upper"]
    np.testing.assert_allclose(
        prediction.record.verdicts[columns], model.predict(standards)[columns], rtol=0.01
    )
    assert "error_y" in prediction.sections[1].items[0]["data"][0]
    assert apply_actions.find_training_run(tab, tab.draft.apply) is None

    zip_path = write_zip(tab.project, Run.load(tab.project, 1))
    open_source(tab, tab.project.uploads.store_paths([zip_path]))
    assert Path(tab.draft.apply.model).name == "model.discerna" and not tab.draft.apply.files
    np.testing.assert_allclose(
        discerna.load(tab.draft.apply.model).predict(1.2 * standards)[columns],
        prediction.record.verdicts[columns],
    )


def test_the_zip_of_a_run_opens_as_its_model_and_each_dropped_table_is_an_input(tab, upload):
    tab.submit(Recipe(command="fit", data=upload("wines.csv", WINES), options=FAST_FIT))
    finish_run(tab)
    uploads = tab.project.uploads
    apply_actions.open_bundled_model(
        tab, uploads.store_paths([write_zip(tab.project, Run.load(tab.project, 1))])
    )
    paths = [Path(upload("a.csv", WINES[:2])), Path(upload("b.csv", WINES[2:5]))]
    apply_actions.add_file(tab, uploads.store_paths(paths))
    sample_counts = {name: len(record.verdicts) for name, record in predict(tab).records.items()}
    assert sample_counts == {"a.csv": 2, "b.csv": 3}
