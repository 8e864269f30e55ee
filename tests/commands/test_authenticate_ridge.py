"""The default model of `authenticate`, and its validation by test set and by batch."""

import numpy as np
import pytest
from support import require_dataset

import discerna


def make_noise(n_samples, n_features=5, seed=0):
    return np.random.default_rng(seed).normal(size=(n_samples, n_features))


def test_components_or_textbook_limits_select_simca():
    X = make_noise(10)
    option_sets = [{}, {"preprocess": "none"}, {"components": 1}, {"limits": "classic"}]
    methods = [discerna.authenticate(X, **options).method for options in option_sets]
    assert methods == ["ridge", "ridge", "simca", "simca"]


def test_arcsinh_transform_is_averaged_only_for_skewed_features():
    X = make_noise(30, 8)
    symmetric, skewed = (discerna.authenticate(values).model for values in (X, np.exp(X)))
    assert [len(model.class_models[0].members) for model in (symmetric, skewed)] == [1, 2]
    assert (symmetric.predict(make_noise(200, 8, seed=1) + 2)["status"] == "foreign").mean() > 0.85


def test_quality_controls_are_modeled_only_as_the_target():
    X, y = make_noise(20), ["oak", "QC"] * 10
    assert discerna.authenticate(X, y).model.classes.tolist() == ["oak"]
    assert discerna.authenticate(X, y, target="QC").model.classes.tolist() == ["QC"]


@pytest.mark.parametrize(("limits", "status"), [("held-out", "foreign"), ("classic", "ok")])
def test_simca_checks_units_except_with_textbook_limits(limits, status):
    X = np.exp(0.5 * make_noise(60))
    model = discerna.authenticate(X, components=1, limits=limits).model
    assert model.predict([[1e-4, 1, 1, 1, 1]])["status"][0] == status


def test_a_saved_model_of_spectra_names_the_band_that_caused_a_rejection(tmp_path):
    data = discerna.read("example:simulated-spectra")
    result = discerna.authenticate(data, target="genuine")
    assert result.models[0]["components"] is None
    assert result.tables["Averaged distances"]["Weight"].sum() == pytest.approx(1)
    assert [title.partition(":")[0] for title in result.figures()] == [
        "Acceptance plot",
        "Extremes plot",
        "Contribution plot for genuine",
        "Spectra as measured",
    ]
    mean = data.X[data.y == "genuine"].mean(axis=0)
    band = 0.2 * np.ptp(mean) * np.exp(-(((np.arange(len(mean)) - 104) / 3) ** 2))
    result.model.save(tmp_path / "model.discerna")
    verdicts = discerna.load(tmp_path / "model.discerna").predict(np.array([mean, mean + band]))
    assert verdicts.status.tolist() == ["ok", "foreign"]
    low, high = sorted(map(float, verdicts.cause[1].split(" to ")))
    assert low <= data.axis[104] <= high


def test_an_acceptance_that_depends_on_missing_values_is_incomplete():
    X = make_noise(60, 4)
    result = discerna.authenticate(np.r_[X, [[0, np.nan, np.nan, np.nan]]], preprocess="none")
    assert result.summary[1].startswith("Not counted, as most values are missing: 1 sample.")
    X_new = np.full((4, 4), np.nan)
    X_new[:, 0] = [0, 2.8, 9, 0]
    X_new[:3, 1] = 0
    verdicts = result.model.predict(X_new)
    assert verdicts.status.tolist() == ["ok", "incomplete", "foreign", "incomplete"]
    assert verdicts.verdict.tolist() == ["genuine", "", "", ""]
    assert verdicts.closest.tolist() == ["genuine"] * 4


def test_indicators_and_unmeasured_variables_need_no_option():
    X = np.c_[make_noise(30, 3), np.arange(30) % 2, np.zeros(30), np.full(30, np.nan)]
    X[::7, 0] = np.nan
    result = discerna.authenticate(np.r_[X, make_noise(4, 6) + 9], ["a"] * 30 + ["b"] * 4, target="a")
    assert any(notice.endswith("so its model ignores them: x6.") for notice in result.notices)
    verdicts = result.model.predict([[0, 0, 0, 0, 0, 50], [0, 0, 0, 1, 0, np.nan], [0, 0, 0, 1, 1, 0]])
    assert verdicts.status.tolist() == ["ok", "ok", "foreign"]
    assert verdicts.cause[2] == "x5"


def test_each_batch_is_judged_by_a_model_of_the_others():
    X = make_noise(66)
    batches = np.repeat(["A", "B", "C"], 22)
    y = np.where(np.arange(66) % 22 < 20, "genuine", "fake")
    X[batches == "C", 0] += 30
    X[y == "fake", 1] += 30
    result = discerna.authenticate(X, y, target="genuine", preprocess="none", batches=batches)
    assert [entry["batch"] for entry in result.batches] == ["A", "B", "C"]
    assert min(entry["sensitivity"] for entry in result.batches[:2]) >= 0.85
    assert result.batches[2]["sensitivity"] == 0
    assert [entry["specificity"] for entry in result.batches] == [1, 1, 1]
    assert "from 0.0% in batch C" in result.summary[1]


@pytest.mark.parametrize("shift", [0, 30])
def test_an_undeclared_batch_column_is_reported_if_it_matters(shift):
    X, suppliers = make_noise(60), np.tile(["A", "B", "C"], 20)
    X[suppliers == "C", 0] += shift
    result = discerna.authenticate(X, preprocess="none", metadata={"supplier": suppliers})
    assert ("differ by 'supplier'" in " ".join(result.summary)) == bool(shift)
    assert (result.batches is not None) == bool(shift)


def test_oregano_suppliers_are_found_in_the_sample_names():
    result = discerna.authenticate(
        require_dataset("oregano/Target_Train.csv"), test=require_dataset("oregano/All_Test.csv")
    )
    assert result.models[0]["test"]["genuine_accepted"] >= 17
    assert result.models[0]["test"]["aliens_rejected"] >= 47
    assert [entry["batch"] for entry in result.batches] == ["Bio", "Drg", "Gad", "Spn"]
    assert "differ by 'name prefix'" in " ".join(result.summary[:4])


@pytest.mark.parametrize(
    ("options", "scheme"),
    [
        ({"preprocess": "none"}, "leave-one-sample-out"),
        ({"preprocess": "autoscale"}, "20-fold"),
        ({"preprocess": "none", "components": 1, "groups": np.arange(50) // 2}, "20-fold"),
        ({"preprocess": "autoscale", "groups": np.arange(50) // 5}, "leave-one-specimen-out"),
    ],
)
def test_the_methods_paragraph_gives_the_folds(options, scheme):
    X = np.random.default_rng(0).normal(size=(50, 3))
    assert f"by {scheme} cross-validation." in discerna.authenticate(X, **options).methods
