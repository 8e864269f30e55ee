"""`biomarkers` as a whole: its table, its panel and model, and its treatment of batches."""

import json

import numpy as np
import pandas as pd
import pytest
from omics_study import OPTIONS, simulate_study
from scipy.stats import gmean
from support import require_dataset

import discerna
from discerna.commands.biomarkers.design import (
    Design,
    adopt_batch_column,
    find_reference_class,
    select_comparable_samples,
)
from discerna.commands.biomarkers.variables import prepare_variables
from discerna.core.dataset import attach_metadata, make_dataset
from discerna.core.pipeline import apply_steps
from discerna.io.options import ReadOptions
from discerna.io.read import read_frame

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def make_table(n_samples=40, n_features=30, effect=1.5):
    """Return amounts of which m0 is up and m1 is down in the class "case"."""
    y = np.arange(n_samples) % 2
    logs = np.random.default_rng(0).normal(8, 0.4, (n_samples, n_features))
    logs[:, :2] += effect * y[:, None] * [1, -1]
    return pd.DataFrame(2**logs).add_prefix("m").assign(label=np.array(["control", "case"])[y])


@pytest.fixture(scope="module")
def result():
    table = make_table()
    table.loc[0, "label"] = None
    return discerna.biomarkers(table, label="label", permutations=19, test=make_table(50).iloc[40:])


def test_table_names_the_markers_with_direction_and_stability(result):
    table = result.biomarkers.set_index("variable")
    assert set(table.index[table["significant"]]) == {"m0", "m1"}
    assert table.loc[["m0", "m1"], "direction"].tolist() == ["up", "down"]
    means = make_table().iloc[1:].groupby("label")["m0"].agg(gmean)
    assert table.loc["m0", "fold_change"] == pytest.approx(means["case"] / means["control"])
    assert (table["selection_frequency"][:2] == 1).all() and table[
        "selection_frequency"
    ].sum() == pytest.approx(10)
    assert (table["vip_low"][:2] > 1).all() and (table["vip"] ** 2).mean() == pytest.approx(1)
    assert result.oplsda["q2_p_value"] == 0.05


def test_saved_panel_needs_only_its_variables(result, tmp_path):
    loaded = discerna.load_result(result.save(tmp_path / "out"))
    assert loaded.summary == result.summary
    assert {"Volcano plot", "S-plot", "VIP", "Clustered heat map", "Box plots"} <= loaded.figures().keys()
    row = json.loads((tmp_path / "out" / "results.json").read_text())["biomarkers"][0]
    assert {
        "variable",
        "fold_change",
        "p_value",
        "q_value",
        "auc",
        "vip",
        "selection_frequency",
    } <= row.keys()
    assert set(result.panel["variables"]) <= {"m0", "m1"} and result.panel["better_than_chance"]
    new = make_table(60).iloc[40:]
    new[result.panel["variables"]].to_csv(tmp_path / "new.csv", index=False)
    assert (loaded.model.predict(tmp_path / "new.csv")["closest"].to_numpy() == new["label"]).mean() >= 0.9
    assert result.test["balanced_accuracy"] >= 0.8 and result.unlabelled["closest"].tolist() == ["control"]


@pytest.mark.parametrize(
    ("preprocess", "n_inputs"),
    [("log10,pareto", 2), ("istd:m3,ln", 3), ("pqn,log2", 30), ("knn,clr", 30), ("snv", 30)],
)
def test_panel_input_reproduces_the_analysed_values(preprocess, n_inputs):
    variables = prepare_variables(make_dataset(make_table().drop(columns="label")), (preprocess,))
    data, steps = variables.build_panel_input(np.array([7, 1]))
    assert len(data.features) == n_inputs
    np.testing.assert_allclose(apply_steps(steps, data.X), variables.values[:, [7, 1]])


@pytest.mark.parametrize("preprocess", ["none", "log10,pareto", "ln", "log,autoscale", "ranks", "autoscale"])
def test_fold_changes_do_not_depend_on_the_scale(preprocess):
    data = make_dataset(make_table().drop(columns="label"))
    np.testing.assert_allclose(prepare_variables(data, (preprocess,)).compute_log2_amounts(), np.log2(data.X))


@pytest.mark.filterwarnings("ignore::discerna.Notice")
def test_logarithms_give_fold_changes_only_with_their_base():
    logs = np.log2(make_table().drop(columns="label"))
    guessed, stated = (
        prepare_variables(read_frame(logs, ReadOptions(log_base=base)), ()).compute_log2_amounts()
        for base in (None, "2")
    )
    assert np.isnan(guessed).all()
    np.testing.assert_allclose(stated, logs)


def test_panel_of_a_non_detect_classifies_an_empty_cell():
    table = make_table(effect=0)
    table.loc[table["label"] == "control", "m5"] = np.nan
    result = discerna.biomarkers(table, label="label", permutations=19)
    assert result.panel["variables"] == ["m5"]
    new = pd.DataFrame({"id": ["a", "b"], "m5": [np.nan, 256]})
    assert result.model.predict(new)["verdict"].tolist() == ["control", "case"]


def test_an_undeclared_unbalanced_batch_gives_no_marker_and_no_panel():
    table = make_table(60, effect=0)
    batches = (table["label"] == "case") ^ (np.arange(60) % 5 == 0)
    table.iloc[:, :30] *= np.where(batches, 3, 1)[:, None]
    plates = np.where(batches, "A", "B")
    plates[[2, 4]] = "C"
    result = discerna.biomarkers(table.assign(plate=plates), label="label", permutations=19)
    assert "plate C" in repr(result) and "2 for belonging to a batch" in result.methods
    assert result.design["batches"] == len(result.batches) == 2
    assert not result.biomarkers["significant"].any() and not result.panel["better_than_chance"]
    assert result.oplsda["q2"] < 0.1
    panel_index = next(index for index, line in enumerate(result.summary) if line.startswith("No panel"))
    assert "left out in turn" in result.summary[panel_index + 1]


def test_batches_of_one_class_each_allow_no_claim(tmp_path):
    table = make_table()
    result = discerna.biomarkers(
        table.assign(run=table["label"].map({"case": "A", "control": "B"})), label="label", batch="run"
    )
    assert "confounded" in result.summary[0] and "wholly one class" in result.summary[0]
    assert result.biomarkers["q_value"].isna().all() and result.model is None
    assert json.loads((result.save(tmp_path / "out") / "results.json").read_text())["panel"] is None


def test_only_batches_with_several_classes_are_compared():
    def select_samples(y, batches):
        return select_comparable_samples(
            attach_metadata(make_dataset(np.eye(len(y)), list(y)), list(batches))
        )

    samples, names = select_samples("aabbabaa", "11112233")
    assert len(samples) == 6 and names == ["3"]
    assert select_samples("aabbccdd", "11112222") == (None, [])


def test_subjects_are_paired_only_if_most_have_several_classes():
    X, y = np.eye(8), list("abababab")
    samples = select_comparable_samples(make_dataset(X, y, [0, 0, 1, 1, 2, 2, 3, 4]))[0]
    assert len(samples) == 6 and Design(samples).is_paired
    assert not Design(make_dataset(X, y, [0, 0, 1, 2, 3, 4, 5, 6])).is_paired


def test_a_dropped_column_or_a_time_point_is_no_batch():
    table = make_table().assign(plate=np.arange(40) // 10, patient=np.arange(40) // 2, day=[0, 7] * 20)

    def adopt_batches(**options):
        return adopt_batch_column(
            read_frame(table, ReadOptions(label="label", group=("patient",), **options))
        )

    assert adopt_batches().batch_name == "plate"
    assert adopt_batches(drop=("plate",)).batches is None


def test_reference_is_the_control_unless_named():
    classes = np.array(["AD", "Healthy control", "MCI"])
    assert [find_reference_class(classes, name) for name in (None, "mci")] == [1, 2]
    assert find_reference_class(np.array(["Abnormal", "Non-healthy", "Tissue, normal"]), None) == 2
    with pytest.raises(discerna.DiscernaError, match="AD, Healthy control, MCI"):
        find_reference_class(classes, "PD")


def test_spectra_give_bands_around_the_peak_that_differs():
    rng = np.random.default_rng(0)
    axis, y = np.arange(1000, 1400, 2), np.arange(30) % 2
    heights = rng.normal(1, 0.1, (30, 3)) + np.outer(y, [0, 0.4, 0])
    X = 1 + heights @ np.exp(-(((axis - np.array([[1080], [1200], [1320]])) / 15) ** 2))
    result = discerna.biomarkers(
        pd.DataFrame(X + rng.normal(0, 0.01, X.shape), columns=axis), y, permutations=19
    )
    bands = result.biomarkers.query("significant")
    assert len(result.biomarkers) == 25 and " to " in "".join(bands["variable"])
    assert bands["band_start"].min() >= 1160 and bands["band_end"].max() <= 1240
    assert "Mean spectra by class" in result.figures()
    assert (result.model.predict(X)["closest"] == y).mean() > 0.9


def test_panel_corrects_a_new_batch_from_its_own_variables():
    result = discerna.biomarkers(simulate_study().frame, permutations=19, panel_size=2, **OPTIONS)
    assert set(result.panel["variables"]) == {"m0", "m1"}
    new = simulate_study(seed=1, n_batches=1).frame[["class", "batch", "injection", "m0", "m1"]]
    assert result.model.predict(new)["closest"].tolist() == new["class"][new["class"] != "QC"].tolist()


def test_gastric_workbook_gives_metabolite_names():
    path = require_dataset("gastric_nmr/GastricCancer_NMR.xlsx")
    options = {"qc": "QC", "max_rsd": 20, "max_missing": 10, "classes": "GC,HE", "reference": "HE"}
    result = discerna.biomarkers(path, label="Class", permutations=19, **options)
    assert len(result.biomarkers) == 52 and "Tropate" in result.biomarkers["variable"][:10].tolist()
    assert "Benjamini-Hochberg" in result.methods
