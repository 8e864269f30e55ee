"""Quality control, the correction of drift and batches, and non-detects."""

import zipfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from omics_study import OPTIONS, simulate_study
from scipy.stats import pearsonr, variation

import discerna
from discerna import DiscernaError
from discerna.commands.common.non_detects import find_non_detect_features
from discerna.commands.common.preparation import prepare_table
from discerna.commands.common.quality_control.report import describe_limitations
from discerna.core.dataset import make_dataset
from discerna.core.events import collect_notices
from discerna.io.options import ReadOptions
from discerna.io.read import read_frame

FAST = {"method": "lda", "preprocess": "log2", "folds": 3}


def prepare(frame, **options):
    with collect_notices():
        return prepare_table(read_frame(frame, ReadOptions(**OPTIONS | options)))


def get_values(frame):
    return frame.filter(regex=r"^m\d").to_numpy()


def compute_error(prepared, true_logs):
    """Return the standard deviation of what remains of the batch effects and the drift."""
    return (np.log(prepared.data.X) - true_logs[prepared.data.row_numbers - 1]).std(axis=0).mean()


@pytest.fixture(scope="module")
def result():
    return discerna.fit(simulate_study().frame, **OPTIONS, **FAST)


def test_drift_and_batch_effects_are_removed():
    frame, true_logs = simulate_study()
    prepared = prepare(frame)
    assert prepared.data.classes.tolist() == ["case", "control"]
    assert compute_error(prepared, true_logs) < 0.07
    assert compute_error(prepare(frame, order=None, max_rsd=100), true_logs) > 0.15


def test_curves_add_little_noise_where_nothing_drifts():
    frame, true_logs = simulate_study(drift=0)
    assert compute_error(prepare(frame), true_logs) < 1.1 * compute_error(
        prepare(frame, order=None), true_logs
    )


def test_correction_ignores_labels_and_row_order():
    frame = simulate_study().frame
    expected = prepare(frame).data.X
    sample_mask = frame["class"] != "QC"
    frame.loc[sample_mask, "class"] = np.random.default_rng(0).permutation(
        frame["class"][sample_mask].tolist()
    )
    assert_allclose(prepare(frame[::-1]).data.X[::-1], expected)


def test_variable_that_no_qc_row_has_is_unchanged():
    frame = simulate_study().frame
    frame["age"] = np.where(
        frame["class"] == "QC", np.nan, np.random.default_rng(0).uniform(20, 70, len(frame))
    )
    prepared = prepare(frame)
    assert prepared.quality_control.uncorrected_features == ["age"]
    assert_allclose(prepared.data.X[:, -1], frame["age"].dropna())


def test_order_may_be_a_time_but_no_other_text():
    frame = simulate_study().frame
    times, expected = (
        pd.Timestamp("2026-03-01") + pd.to_timedelta(frame["injection"], unit="h"),
        prepare(frame),
    )
    for time_format in ("%Y-%m-%d %H:%M", "%Y/%m/%d %H:%M", "%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p"):
        assert_allclose(
            prepare(frame.assign(injection=times.dt.strftime(time_format))).data.X, expected.data.X
        )
    with pytest.raises(DiscernaError, match="whether the day or the month comes first"):
        prepare(frame.assign(injection=np.resize(["01/02/2026", "02/01/2026"], len(frame))))
    with pytest.raises(DiscernaError, match="needs the injection order"):
        prepare(frame.assign(injection="first"))


def test_logarithmic_table_gets_the_same_correction():
    frame = simulate_study().frame
    logged = frame.apply(lambda column: np.log2(column) if column.dtype == float else column)
    expected = np.log2(prepare(frame).data.X)
    assert_allclose(prepare(logged, log_base="2").data.X, expected)
    guessed = prepare(logged)
    assert guessed.quality_control.is_scale_assumed
    assert_allclose(guessed.data.X, expected)


def test_failed_qc_injection_is_not_used():
    frame, true_logs = simulate_study(drift=0.1)
    frame.iloc[8, 4:] /= 30
    prepared = prepare(frame)
    assert prepared.quality_control.failed_row_numbers == [9]
    assert compute_error(prepared, true_logs) < 0.07


def test_outlying_qc_row_is_kept_if_the_adjacent_samples_deviate_too():
    frame = simulate_study(batch_size=41, qc_interval=8, drift=0).frame
    frame.iloc[13:20, 4:] /= 5
    assert prepare(frame, max_rsd=1000).quality_control.failed_row_numbers == []


def test_measures_match_scipy():
    frame = simulate_study(n_batches=1).frame
    before, qc_mask = prepare(frame).quality_control.before, frame["class"] == "QC"
    assert_allclose(before.rsds, 100 * variation(get_values(frame[qc_mask]), ddof=1))
    samples = frame[~qc_mask]
    expected = pearsonr(np.log(get_values(samples)), samples[["injection"]].to_numpy()).statistic
    assert_allclose(before.drift_correlations, expected)


def test_corrected_rsd_is_not_optimistic():
    record = prepare(simulate_study(n_features=100).frame).quality_control
    assert 8 < np.median(record.after.rsds) < 12  # the analytical noise is 8%


def test_each_filter_lists_what_it_removed():
    frame = simulate_study().frame
    qc_mask = frame["class"] == "QC"
    frame.loc[qc_mask, "m5"] *= np.random.default_rng(0).lognormal(size=qc_mask.sum())
    frame.loc[~qc_mask & (frame.index % 2 == 0), "m6"] = np.nan
    frame.loc[frame["class"] == "control", "m0"] = np.nan
    blanks = pd.DataFrame({"class": "Blank", "m7": [frame["m7"].mean() / 2] * 2, "m8": 1.0})
    prepared = prepare(pd.concat([frame, blanks], ignore_index=True), blank="blank", max_missing=20)
    removed = prepared.quality_control.to_dict()["removed"]
    assert removed == {"blank_ratio": ["m7"], "missing": ["m6"], "qc_rsd": ["m5"]}
    assert prepared.data.X.shape == (45, 21)
    assert not np.isnan(prepared.data.X).any()


def test_batch_without_qc_rows_is_centered_on_its_samples():
    frame, true_logs = simulate_study(drift=0)
    kept_mask = (frame["class"] != "QC") | (frame["batch"] != "day01")
    prepared = prepare(frame[kept_mask])
    assert compute_error(prepared, true_logs[kept_mask]) < 0.08
    assert "only centred on their study samples: day01" in next(
        describe_limitations(prepared.quality_control)
    )


def test_single_class_batch_is_named_or_refused():
    frame = simulate_study().frame
    qc_mask, batch_mask = frame["class"] == "QC", frame["batch"] == "day01"
    frame.loc[batch_mask & ~qc_mask, "class"] = "case"
    assert "wholly one class: day01" in next(describe_limitations(prepare(frame).quality_control))
    with pytest.raises(DiscernaError, match="day01 cannot be corrected: it is wholly the class case"):
        prepare(frame[~(batch_mask & qc_mask)])
    frame.loc[~batch_mask & ~qc_mask, "class"] = "control"
    with pytest.raises(DiscernaError, match="no batch has it beside another"):
        prepare(frame)
    inspection = discerna.inspect(frame, **OPTIONS)
    assert inspection.quality_control.after is None
    assert "cannot be corrected" in inspection.suspicious[0]


def test_too_few_qc_rows_give_no_curve():
    with pytest.raises(DiscernaError, match="too few QC rows for a drift curve"):
        prepare(simulate_study(qc_interval=10).frame)
    with pytest.raises(DiscernaError, match="too few QC rows for a correction"):
        prepare(simulate_study(qc_interval=30).frame)
    record = prepare(simulate_study().frame.drop(index=[4, 8, 12])).quality_control
    assert "drift remains within these batches: day00" in next(describe_limitations(record))


def test_qc_rows_that_do_not_span_the_samples_give_no_full_curve(result):
    frame = simulate_study(n_batches=1).frame
    leading = frame.assign(
        injection=frame["injection"].where(frame["class"] == "QC", frame["injection"] + 99)
    )
    with pytest.raises(DiscernaError, match="spread among its samples"):
        prepare(leading)
    assert "Drift was not corrected" in result.model.schema.load_samples(leading).origin.notices[0]
    record = prepare(frame.drop(index=[16, 20])).quality_control
    assert "after the last QC row of these batches" in next(describe_limitations(record))


def test_qc_marker_may_be_a_word_of_a_class_or_name():
    frame = simulate_study().frame
    qc_mask, numbers = frame["class"] == "QC", frame["injection"].astype(str)
    for columns in (
        {"class": frame["class"].mask(qc_mask, "QC" + numbers)},
        {
            "class": frame["class"].mask(qc_mask),
            "name": np.where(qc_mask, "0301_qc_", "aqc_") + numbers + ".raw",
        },
    ):
        assert prepare(frame.assign(**columns)).quality_control.qc_count == qc_mask.sum()


def test_internal_standard_is_exempt_from_the_filters():
    frame = simulate_study().frame
    blanks = pd.DataFrame({"class": "Blank", "m7": [frame["m7"].mean()] * 2, "m8": frame["m8"].mean()})
    data = read_frame(pd.concat([frame, blanks], ignore_index=True), ReadOptions(**OPTIONS, blank="Blank"))
    with collect_notices():
        record = prepare_table(data, ["istd:M7,log2"]).quality_control
    assert record.to_dict()["removed"]["blank_ratio"] == ["m8"]


def test_steps_for_amounts_refuse_logarithms():
    data = read_frame(simulate_study().frame, ReadOptions(label="class", log_base="2"))
    with pytest.raises(DiscernaError, match="'pqn' is meant for amounts"):
        prepare_table(data, ["pqn,pareto"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"qc": "pool"}, "matches no class"),
        ({"min_blank_ratio": 2}, "needs the rows"),
        ({"max_rsd": 0}, "every variable"),
    ],
)
def test_invalid_options_are_refused(options, message):
    with pytest.raises(DiscernaError, match=message):
        prepare(simulate_study().frame, **options)


def test_saved_model_corrects_new_batches_from_their_own_qc_rows(result, tmp_path):
    directory = result.save(tmp_path / "results")
    model = discerna.load_result(directory).model
    frame = simulate_study(seed=1, n_batches=2).frame
    sample_mask = frame["class"] != "QC"
    frame.assign(**{"class": frame["class"].mask(sample_mask)}).to_csv(tmp_path / "new.csv", index=False)
    with collect_notices():
        verdicts = discerna.predict(model, tmp_path / "new.csv").verdicts
        alone = model.predict(frame[21:])
    assert verdicts["id"].tolist() == frame["name"][sample_mask].tolist()
    assert (verdicts["verdict"] == frame["class"][sample_mask].to_numpy()).mean() > 0.8
    assert alone.index.equals(frame[21:][sample_mask[21:]].index)
    assert_allclose(alone["p_case"], verdicts["p_case"][15:], atol=1e-9)
    with zipfile.ZipFile(directory / "model.discerna") as archive:
        contents = b"".join(map(archive.read, archive.namelist()))
    assert b"vial" not in contents
    assert b"day0" not in contents


def test_training_file_is_prepared_as_in_training(result):
    frame = simulate_study().frame
    assert_allclose(result.model.schema.load_samples(frame).X, prepare(frame).data.X)


def test_new_batch_without_qc_rows_is_refused(result):
    frame = simulate_study(seed=1).frame
    for samples in (frame[(frame["class"] != "QC") | (frame["batch"] != "day12")], get_values(frame)):
        with pytest.raises(DiscernaError, match="each new batch needs 2 or more"):
            result.model.predict(samples)


def test_new_qc_rows_are_found_in_any_text_column(result):
    frame = simulate_study(seed=1, n_batches=1).frame
    expected = result.model.schema.load_samples(frame)
    frame["kind"] = np.where(frame.pop("class") == "QC", "QC", "study")
    assert_allclose(result.model.schema.load_samples(frame).X, expected.X)
    assert (
        "rows marked 'QC', by the columns batch, injection"
        in discerna.inspect(result.model).settings["Preparation"]
    )


def test_new_batch_with_imprecise_qc_rows_gets_a_notice(result):
    frame = simulate_study(seed=1, n_batches=1).frame
    assert "unreliable" not in str(result.model.schema.load_samples(frame).origin.notices)
    frame.iloc[::4, 4:] *= np.random.default_rng(0).lognormal(0, 0.8, (6, 24))
    assert "unreliable in batch day10" in result.model.schema.load_samples(frame).origin.notices[0]


def test_transfer_corrects_the_standards_from_their_qc_rows(result):
    source = simulate_study(seed=2, n_batches=1).frame
    target = source.copy()
    target.iloc[:, 4:] *= np.linspace(0.5, 2, 24)
    assert discerna.transfer(result.model, source=source, target=target).error["before"] < 1e-6
    with pytest.raises(DiscernaError, match="each new batch needs 2 or more"):
        discerna.transfer(result.model, source=source, target=target[target["class"] != "QC"])


def test_arrays_and_their_test_set_are_corrected():
    training, test = simulate_study(n_batches=1).frame, simulate_study(seed=1, n_batches=1).frame
    result = discerna.pca(
        get_values(training),
        training["class"],
        metadata={"run": training["injection"]},
        qc="QC",
        order="run",
        test=(get_values(test), test["class"]),
    )
    assert result.quality_control.batches[0]["correction"] == "curve"
    assert any("Test samples: Not predicted, as quality controls" in notice for notice in result.notices)


def test_inspect_exports_the_corrected_table(tmp_path):
    frame = simulate_study().frame
    frame.loc[1, "m3"] = np.nan
    inspection = discerna.inspect(frame, **OPTIONS, export=tmp_path / "clean.csv")
    exported = pd.read_csv(tmp_path / "clean.csv")
    assert_allclose(get_values(exported[exported["label"] != "QC"]), prepare(frame).data.X)
    assert inspection.tables["Missing by class and batch"].iloc[-1, -1] == pytest.approx(100 / 63 / 24)
    assert "Principal components by batch, corrected" in inspection.figures()


def test_variable_that_one_class_lacks_is_a_marker():
    X, y = np.random.default_rng(0).lognormal(size=(40, 6)), np.arange(40) % 2
    X[y == 0, 0] = np.nan
    result = discerna.fit(X, y, **FAST)
    assert result.estimate["balanced_accuracy"] > 0.85
    assert "Non-detects (20)" in result.methods
    with collect_notices():
        verdicts = result.model.predict([X[0], X[1], np.full(6, np.nan)])
    assert verdicts["status"].tolist() == ["ok", "ok", "incomplete"]
    assert verdicts["verdict"][:2].tolist() == [0, 1]


def test_non_detects_are_told_from_other_missing_values():
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(np.linspace(5, 9, 40), 1, (40, 40)), np.arange(40) % 2

    def count_features(missing_mask, values=X):
        return find_non_detect_features(make_dataset(np.where(missing_mask, np.nan, values), y)).sum()

    assert count_features(X < 200) == (X < 200).any(axis=0).sum()
    assert count_features(rng.random(X.shape) < 0.2) == 0
    class_mask = np.outer(y == 0, np.arange(40) == 0)
    assert count_features(class_mask) == 1
    assert count_features(class_mask, X - 200) == 0  # not an amount
    detected_mask = np.isin(X, np.sort(X[y == 0, 0])[-3:])
    assert count_features(class_mask[:, :5], X[:, :5]) == 1
    # In a narrow table, the class has high values where it was measured.
    assert count_features((class_mask & ~detected_mask)[:, :5], X[:, :5]) == 0


def test_marker_of_a_small_study_is_found_without_the_labels():
    rng = np.random.default_rng(0)
    X, y = rng.lognormal(size=(8, 200)), np.arange(8) % 2
    X[rng.random(X.shape) < 0.02], X[y == 0, 0] = np.nan, np.nan
    for labels in (y, np.arange(8) // 4, None):
        assert np.flatnonzero(find_non_detect_features(make_dataset(X, labels))).tolist() == [0]


def test_variable_that_a_batch_lacks_was_not_measured():
    frame = simulate_study().frame
    frame.loc[frame["batch"] == "day01", "m3"] = np.nan
    assert prepare(frame).non_detect_count == 0
