"""The `authenticate` command."""

import json
import runpy
import sys

import numpy as np
import pandas as pd
import pytest
from support import ROOT, assert_close, load_reference, load_table, make_blobs, require_dataset

import discerna
from discerna import DiscernaError
from discerna.core.dataset import make_dataset


@pytest.fixture(scope="module")
def spectra():
    return discerna.read("example:simulated-spectra")


@pytest.fixture(scope="module")
def spectral_result(spectra):
    return discerna.authenticate(spectra, target="genuine", method="simca", preprocess="snv,d1")


@pytest.mark.parametrize("limits", ["classic", "robust"])
@pytest.mark.parametrize("name", ["iris", "wine"])
def test_roles_match_ddsimca(name, limits):
    X, y, train_mask = load_table(name)
    for case in load_reference("simca")[name]:
        sample_indices = np.flatnonzero(train_mask & (y == case["class"]))
        result = discerna.authenticate(
            X[sample_indices],
            groups=sample_indices,
            components=case["ncomp"],
            alpha=case["alpha"],
            limits=limits,
            preprocess="autoscale" if case["autoscaled"] else "none",
        )
        roles, expected = result.tables["Training samples"]["Role"], case[limits]
        assert_close(result.models[0]["outlier_limit"], expected["f_outlier"])
        for role in ("extreme", "outlier"):
            assert (sample_indices[roles == role] + 1).tolist() == expected[f"train_{role}_rows"]


@pytest.mark.parametrize(
    ("case_number", "options", "n_accepted", "type_ii_error"),
    [
        (1, {"components": 6, "limits": "classic"}, 55, 0.04294),
        (2, {"components": 4, "limits": "robust", "alpha": 0.01, "gamma": 0.001}, 56, 0.02565),
    ],
)
def test_wine_matches_the_published_ddsimca_cases(case_number, options, n_accepted, type_ii_error):
    test_path = require_dataset("wine/wines_full.csv")
    result = discerna.authenticate(
        require_dataset("wine/wines_baro.csv"), target="Barolo", test=test_path, **options
    )
    performance = result.models[0]["test"]
    # The test file repeats the 59 training samples, which get a verdict but are not scored.
    assert (performance["genuine"], result.models[0]["training_accepted"]) == (0, n_accepted)
    assert (performance["aliens_rejected"], performance["aliens"]) == (116, 119)
    assert performance["type_two_error"] == pytest.approx(type_ii_error, abs=5e-4)

    reference_path = require_dataset(f"wine/ddsimca-case{case_number}-full.csv")
    expected_rows = [
        line.replace(",", ".").split(";")
        for line in reference_path.read_text(encoding="utf-8-sig").splitlines()
        if line.startswith(";") and line[1].isdigit()
    ]
    assert_close(
        result.plot_data[0].new_samples.full_distances, [float(row[-1]) for row in expected_rows], 1e-4
    )
    assert result.tables["Training samples"]["Role"].tolist() == [row[3] for row in expected_rows[:59]]


@pytest.mark.parametrize("components", [2, 3, None])
def test_oregano_screening_removes_both_outliers(components):
    result = discerna.authenticate(
        require_dataset("oregano/Target_Train.csv"),
        test=require_dataset("oregano/All_Test.csv"),
        method="simca",
        preprocess="none",
        components=components,
    )
    outliers = result.tables["Removed outliers"]
    assert list(zip(outliers["Sample"], outliers["Stage"])) == [("Drg12", 1), ("Drg13", 2)]
    assert result.models[0]["test"]["genuine_accepted"] >= 17
    assert result.models[0]["test"]["aliens_rejected"] >= 45


@pytest.mark.parametrize(("outliers", "n_rejected"), [("keep", 43), ("remove", 49)])
def test_oregano_with_textbook_limits_matches_ddsimca(outliers, n_rejected):
    path = require_dataset("oregano/Target_Train.csv")
    options = {
        "test": require_dataset("oregano/All_Test.csv"),
        "components": 3,
        "preprocess": "none",
        "outliers": outliers,
    }
    classic_result = discerna.authenticate(path, limits="classic", **options)
    assert classic_result.models[0]["test"]["aliens_rejected"] == n_rejected
    textbook_table = discerna.authenticate(path, **options).tables["With chi-square limits"]
    assert textbook_table["Non-target rejected"].iloc[-1] == f"{n_rejected} of 49"


def test_amlodipine_is_authenticated_from_its_mat_file():
    path = require_dataset("amlodipine/example.mat")
    model = discerna.authenticate(path, sheet="Training_A6").model
    assert (model.predict(discerna.read(path, sheet="Test_A6")).status == "ok").sum() >= 9
    assert (model.predict(discerna.read(path, sheet="TestSet_A4_A5")).status == "foreign").all()


def test_a_sample_is_accepted_by_zero_one_or_several_classes(tmp_path):
    X, y, _ = load_table("iris")
    discerna.authenticate(X, y).model.save(tmp_path / "model.discerna")
    model = discerna.load(tmp_path / "model.discerna")
    verdicts = model.predict([[5, 3.4, 1.5, 0.2], [6.2, 2.8, 4.8, 1.7], [5, 3.4, 1.5, 9], [5, *[np.nan] * 3]])
    assert list(verdicts)[:8] == ["id", "verdict", "status", "closest", "typicality", "p_1", "p_2", "p_3"]
    assert verdicts.status.tolist() == ["ok", "ambiguous", "foreign", "incomplete"]
    assert verdicts.verdict.tolist() == [1, "", "", ""]
    assert verdicts.accepted_by.tolist() == ["1", "2; 3", "", ""]
    assert verdicts.cause.tolist() == ["", "", "x4", ""]
    n_foreign = (model.predict(X).status == "foreign").sum()
    model.alpha = 0.3
    assert (model.predict(X).status == "foreign").sum() > n_foreign + 15


def test_specificity_is_estimated_on_aliens_that_model_selection_did_not_use(spectra, spectral_result):
    evaluation, expected = spectral_result.evaluations[0], spectral_result.models[0]
    assert evaluation.n_selection_aliens == expected["aliens"] == 40
    # Perturbing the aliens that are counted must not change the model.
    X = spectra.X.copy()
    X[evaluation.aliens.samples.row_numbers - 1] += np.sin(np.arange(X.shape[1]) / 5)
    result = discerna.authenticate(
        X, spectra.y, groups=spectra.groups, target="genuine", method="simca", preprocess="snv,d1"
    )
    assert result.models[0]["components"] == expected["components"]
    assert result.models[0]["limit"] == pytest.approx(expected["limit"])
    assert result.models[0]["specificity"] == 1


def test_aliens_are_read_from_a_separate_file(tmp_path):
    X, y, _ = load_table("wine")
    for name, sample_mask in (("genuine", y == 1), ("aliens", y == 3)):
        pd.DataFrame(X[sample_mask]).add_prefix("v").to_csv(tmp_path / f"{name}.csv", index=False)
    result = discerna.authenticate(tmp_path / "genuine.csv", aliens=tmp_path / "aliens.csv")
    assert (result.models[0]["aliens_rejected"], result.models[0]["aliens"]) == (24, 24)
    assert "Acceptance plot: genuine" in result.figures()


def test_aliens_are_combined_with_a_dataset_that_has_unused_columns(tmp_path):
    X, y, _ = load_table("wine")
    frame = pd.DataFrame(X).add_prefix("v")
    frame[y == 1].assign(volume=750).to_csv(tmp_path / "genuine.csv", index=False)
    data = discerna.read(tmp_path / "genuine.csv")
    assert "volume" in data.metadata
    assert discerna.authenticate(data, aliens=frame[y == 3]).models[0]["aliens"] == 24


def test_the_target_identifies_the_label_column(tmp_path):
    X, y, _ = load_table("wine")
    path = tmp_path / "wines.csv"
    frame = pd.DataFrame(X).add_prefix("v").assign(winery=np.array(["Asti", "Alba", "Roero"])[y - 1])
    frame.to_csv(path, index=False)
    entry = discerna.authenticate(path, target="asti").models[0]
    assert (entry["class"], entry["samples"] + len(entry["removed"])) == ("Asti", 59)
    with pytest.raises(DiscernaError, match="Check its spelling in winery"):
        discerna.authenticate(path, target="Barolo")
    with pytest.raises(DiscernaError, match="Alba, Asti, Roero") as error:
        discerna.authenticate(path, label="winery", target="Barolo")
    assert error.value.parameters == ("target",)


@pytest.mark.parametrize("training_labels", [None, ["Setosa"] * 40])
def test_test_labels_match_the_target_in_any_letter_case(training_labels):
    X, _, _ = load_table("iris")
    test = X[40:55], ["SETOSA"] * 10 + ["other"] * 5
    result = discerna.authenticate(X[:40], training_labels, target="Setosa", test=test)
    performance = result.models[0]["test"]
    assert (performance["genuine"], performance["aliens"]) == (10, 5)
    assert any(notice.endswith("count as non-target: other.") for notice in result.notices)


def test_missing_values_never_make_a_spectrum_foreign(spectra, spectral_result):
    model, X = spectral_result.model, spectra.X[spectra.y == "genuine"]
    X_accepted = X[model.predict(X).status == "ok"]
    X_missing_point, X_missing_band = X_accepted.copy(), X_accepted.copy()
    X_missing_point[:, 100] = X_missing_band[:, 60:130] = np.nan
    assert (model.predict(X_missing_point).status == "ok").mean() > 0.9
    assert set(model.predict(X_missing_band).status) <= {"ok", "incomplete"}


def test_a_loaded_model_predicts_one_spectrum_as_in_a_batch(spectra, spectral_result, tmp_path):
    spectral_result.model.save(tmp_path / "model.discerna")
    verdict = discerna.load(tmp_path / "model.discerna").predict(spectra.X[7])
    assert_close(verdict.times_limit, spectral_result.model.predict(spectra.X).times_limit[7:8], 1e-10)


def test_the_report_of_spectra_shows_their_preprocessing(spectral_result, tmp_path):
    titles = [title.partition(":")[0] for title in spectral_result.figures()]
    assert titles == [
        "Acceptance plot",
        "Extremes plot",
        "Figures of merit",
        "Contribution plot for genuine",
        "Spectra as measured",
        "After SNV, 1st derivative (15 points)",
    ]
    saved = json.loads((spectral_result.save(tmp_path / "out") / "results.json").read_text(encoding="utf-8"))
    assert saved["models"][0]["preprocessing"] == "SNV, 1st derivative (15 points)"
    assert "at a nominal sensitivity of 95%" in saved["summary"][0]


@pytest.mark.parametrize("options", [{}, {"method": "uneq"}, {"components": 0}, {"limits": "robust"}])
def test_the_report_of_several_classes_escapes_their_names(options, tmp_path):
    X, y, train_mask = load_table("iris")
    labels = np.array(["</script>", "<b>x", "=1+1"], dtype=object)[y - 1]
    labels[:2] = None
    test = X[~train_mask], labels[~train_mask]
    result = discerna.authenticate(X[train_mask], labels[train_mask], test=test, **options)
    assert "Coomans plot" in result.figures()
    assert (len(result.tables["Test samples"]), len(result.tables["Unlabelled samples"])) == (30, 2)
    assert "<b>x" not in (result.save(tmp_path / "out") / "report.html").read_text(encoding="utf-8")


def test_a_removed_outlier_changes_no_other_distance_or_verdict():
    X = make_blobs(30, 12, n_classes=1)[0]
    X_contaminated = np.r_[X[:10], X[:1] + 300]
    expected, result = discerna.authenticate(X[:10]), discerna.authenticate(X_contaminated)
    assert result.models[0]["removed"] == [11]
    assert any("outliers='keep'" in sentence for sentence in result.summary)
    pd.testing.assert_frame_equal(result.model.predict(X), expected.model.predict(X))
    assert_close(result.evaluations[0].inliers.distances, expected.evaluations[0].inliers.distances)
    assert discerna.authenticate(X_contaminated, outliers="keep").evaluations[0].roles[-1] == "outlier"


def test_unreliable_limits_give_notices():
    X = make_blobs(15, 200, n_classes=1)[0]
    notices = " ".join(discerna.authenticate(X, limits="classic", components=3).notices)
    assert "too few to support alpha = 0.05, which requires 19" in notices
    assert "textbook limits of class genuine accept only" in notices


@pytest.mark.parametrize("shape", [(3, 1), (3, 50), (4, 2), (8, 1)])
def test_the_smallest_datasets_give_a_report(shape):
    X = np.random.default_rng(0).normal(size=shape)
    result = discerna.authenticate(X)
    assert result.model.predict(np.vstack([X.mean(axis=0), X[0] + 1e4])).status.tolist() == ["ok", "foreign"]
    assert "Extremes plot: genuine" in result.figures()


def test_errors_name_their_cause():
    X, y = make_blobs(20, 4, n_classes=2)
    y_with_singleton = np.r_[y[:-1], 2]
    with pytest.raises(DiscernaError, match="1 sample of class 2"):
        discerna.authenticate(X, y_with_singleton)
    assert discerna.authenticate(X, y_with_singleton, target=0).models[0]["class"] == "0"
    with pytest.raises(DiscernaError, match="UNEQ keeps all components") as error:
        discerna.authenticate(X, y, method="uneq", components=2)
    assert error.value.parameters == ("components", "method")
    X[y == 1, 2] = np.nan
    with pytest.raises(DiscernaError, match="Variable 3 has no value in any sample of class 1"):
        discerna.authenticate(make_dataset(X, y), method="simca")
    with pytest.raises(DiscernaError, match="apply to DD-SIMCA"):
        discerna.authenticate(X, y, method="ridge", limits="classic")


def test_the_example_script_rejects_the_adulterated_spectra(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["authenticate_spectra.py", str(tmp_path)])
    script = runpy.run_path(str(ROOT / "examples" / "authenticate_spectra.py"))
    assert script["result"].models[0]["removed"] == ["ref40"]
    assert script["verdicts"].status.tolist() == ["ok"] * 3 + ["foreign"] * 3
    band_start, band_end = map(float, script["verdicts"].cause.iloc[-1].split(" to "))
    assert band_start <= 1580 <= band_end
    assert (script["lenient"].times_limit < script["verdicts"].times_limit).all()
