"""The `regress` command, from a file to a saved model."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import cross_decomposition
from sklearn.base import clone
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import assert_close

import discerna
from discerna import DiscernaError, NadarayaWatson
from discerna.commands.regress import cross_validation
from discerna.commands.regress.metrics import compute_error_metrics
from discerna.core.dataset import make_dataset
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.splits import make_regression_splits

FEATURE_NAMES = ["time", "dose"]


def make_yield_frame(n_samples, seed=0):
    """Return a nonlinear response of two features, with noise of standard deviation 0.2."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"time": rng.uniform(0, 6, n_samples), "dose": rng.uniform(0, 1000, n_samples)})
    return frame.assign(yield_=np.sin(frame.time) + frame.dose / 500 + 0.2 * rng.normal(size=n_samples))


def write_yield_csv(path, seed):
    make_yield_frame(200, seed).to_csv(path, index=False)
    return path


@pytest.mark.parametrize("method", [(), "anfis"])
def test_estimated_error_matches_error_of_the_saved_model(tmp_path, method):
    train_path = write_yield_csv(tmp_path / "train.csv", seed=0)
    test_path = write_yield_csv(tmp_path / "test.csv", seed=1)
    result = discerna.regress(train_path, response="yield_", method=method, test=test_path)
    directory = result.save(tmp_path / "out")

    new_samples = make_yield_frame(2000, seed=2)
    predictions = discerna.load(directory / "model.discerna").predict(new_samples[["dose", "time"]])
    true_rmse = np.sqrt(np.mean((predictions["prediction"] - new_samples["yield_"]) ** 2))
    assert 0.19 < true_rmse < 0.3
    assert result.estimate["low"] < true_rmse < result.estimate["high"]
    assert result.test["rmse"] == pytest.approx(true_rmse, rel=0.15)
    assert 0.92 < new_samples["yield_"].between(predictions["lower"], predictions["upper"]).mean() < 0.98
    assert "yield_" in result.summary[0]
    assert "200 test samples" in result.summary[1]
    assert {"Cross-validated predictions", "Cross-validated residuals", "Response curve: time"} <= set(
        result.figures()
    )
    assert (directory / "system.fis").exists() == (method == "anfis")
    assert discerna.run(directory / "recipe.toml").estimate == result.estimate


def test_label_option_names_the_response(tmp_path):
    path = write_yield_csv(tmp_path / "train.csv", seed=0)
    assert discerna.regress(path, label="yield_", method="pls", folds=3).model.response == "yield_"


def test_each_fold_refits_the_scaling_and_the_bandwidth():
    frame = make_yield_frame(60)
    X, y = frame[FEATURE_NAMES].to_numpy(), frame["yield_"].to_numpy()
    result = discerna.regress(X, y, method="nadaraya-watson", folds=3)
    splits = make_regression_splits(y, None, n_folds=3, seed=0)
    for fold in splits.list_folds():
        train_mask = splits.get_train_mask(fold.repeat, fold.index)
        X_scaled = X / X[train_mask].std(axis=0, ddof=1)
        expected = (
            NadarayaWatson().fit(X_scaled[train_mask], y[train_mask]).predict(X_scaled[fold.test_indices])
        )
        assert_close(result.cross_validated.y_predicted[fold.test_indices], expected, 1e-6)


def test_rmse_interval_counts_groups_not_samples():
    errors = np.random.default_rng(0).normal(size=20)
    mse = np.mean(errors**2)
    log_margin = stats.t.ppf(0.975, 19) * stats.sem(errors**2) / mse
    expected = np.sqrt(mse * np.exp([-log_margin, log_margin]))
    groups = np.repeat(np.arange(20), 3)
    for metrics in (
        compute_error_metrics(np.zeros(20), errors, 1.0, None),
        compute_error_metrics(np.zeros(60), errors[groups], 1.0, groups),
    ):
        assert_close([metrics["low"], metrics["high"]], expected)


@pytest.mark.parametrize("groups", [np.repeat(range(30), 3), None], ids=["declared", "detected"])
def test_replicated_noise_is_no_better_than_the_mean(groups):
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.normal(size=(30, 20)), 3, axis=0), np.repeat(rng.normal(size=30), 3)
    X += 0.01 * rng.normal(size=X.shape)
    result = discerna.regress(X, y, groups=groups, method="pls,kernel", folds=4)
    assert "no better than its mean" in result.summary[0]
    assert result.estimate["r2"] < 0.1


def test_duplicated_rows_do_not_leak_across_folds():
    frame = pd.concat([make_yield_frame(60), make_yield_frame(60)], ignore_index=True)
    assert (
        discerna.regress(frame[FEATURE_NAMES], frame["yield_"], method="nadaraya-watson", folds=3).estimate[
            "rmse"
        ]
        > 0.2
    )


def test_repeated_scans_of_standards_are_grouped():
    rng = np.random.default_rng(0)
    y = np.repeat(np.arange(12.0), 15)
    X = y[:, None] + 0.2 * rng.normal(size=(180, 8))
    result = discerna.regress(X, y, method="nadaraya-watson")
    assert "12 standards" in result.notices[0]
    assert result.estimate["rmse"] > 0.3
    assert discerna.regress(X + 3 * rng.normal(size=X.shape), y, method="pls", folds=2).data.groups is None


def test_missing_values_missing_responses_and_out_of_range_samples():
    frame = make_yield_frame(80)
    frame.loc[3, "dose"] = frame.loc[5, "yield_"] = np.nan
    result = discerna.regress(
        frame[FEATURE_NAMES], frame["yield_"], set={"kernel": "quartic", "bandwidth": 4}
    )
    assert result.best["method"] == "nadaraya-watson"
    assert len(result.data) == 79
    assert len(result.notices) == 3
    assert result.tables["New samples"]["Sample"].tolist() == [6]

    predictions = result.model.predict([[3, 500], [3, np.nan], [np.nan, np.nan], [3, 2050], [3, 9000]])
    assert predictions["status"].tolist() == ["ok", "ok", "incomplete", "foreign", "foreign"]
    assert predictions["prediction"].isna().tolist() == [False, False, True, False, True]
    assert predictions["gaps"].tolist() == [0, 1, 2, 0, 0]


def test_pls_report_matches_scikit_learn():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(50, 6)) @ rng.normal(size=(6, 6))
    y = X[:, 0] - X[:, 3] + rng.normal(size=50)
    result = discerna.regress(
        X[:40], y[:40], test=(X[40:], y[40:]), set="n_components=3", preprocess="none", folds=4
    )
    reference = cross_decomposition.PLSRegression(3, scale=False).fit(X[:40], y[:40])
    errors = result.tables["Errors"].set_index("Samples")
    for name, rows in (("Calibration (RMSEC)", slice(40)), ("Test (RMSEP)", slice(40, None))):
        y_predicted = reference.predict(X[rows])
        rmse = np.sqrt(np.mean((y_predicted - y[rows]) ** 2))
        slope = np.polyfit(y[rows], y_predicted, 1)[0]
        expected = [rmse, np.mean(y_predicted - y[rows]), slope, y[rows].std(ddof=1) / rmse]
        assert_close(errors.loc[name, ["RMSE", "Bias", "Slope", "RPD"]].to_numpy(float), expected)

    *coefficients, intercept = result.tables["Coefficients"]["Coefficient"]
    assert_close(X @ coefficients + intercept, reference.predict(X))
    assert (result.tables["VIP"]["VIP"] ** 2).mean() == pytest.approx(1)
    scores = reference.transform(X[40:])
    t2 = (scores**2 / reference.x_scores_.var(axis=0, ddof=1)).sum(axis=1)
    q = ((X[40:] - reference.inverse_transform(scores)) ** 2).sum(axis=1)
    assert_close(result.latent_variables.distances.test[0], np.column_stack([t2, q]))
    assert {"Regression coefficients", "VIP", "Distances"} <= set(result.figures())


def test_average_is_saved_and_refitted_as_best_estimator(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(80, 2)), columns=FEATURE_NAMES).assign(site=["a", "b"] * 40)
    y = 2 * frame["time"] + frame["dose"] ** 2 + (frame["site"] == "a") + 0.3 * rng.normal(size=80)
    frame.loc[3, "time"] = np.nan
    result = discerna.regress(frame, y, method="pls,forest", set="n_estimators=20", folds=4)
    assert {member["method"] for member in (result.best, *result.best["averaged_with"])} == {"pls", "forest"}
    result.model.save(tmp_path / "model.discerna")
    expected = discerna.load(tmp_path / "model.discerna").predict(frame)["prediction"]
    assert_close(result.best_estimator_.predict(frame), expected)
    assert_close(clone(result.best_estimator_).fit(frame, y).predict(frame), expected)


def test_large_data_are_searched_outside_the_evaluated_folds(monkeypatch):
    limits = {"_MAX_NESTED_SAMPLES": 100, "_SEARCH_SAMPLES": 60, "_MIN_GROUPS_TO_SKIP_FOLDS": 50}
    for name, value in limits.items():
        monkeypatch.setattr(cross_validation, name, value)
    frame = make_yield_frame(200)
    data = make_dataset(frame[FEATURE_NAMES], target=frame["yield_"])
    validation = cross_validation.search_and_validate(data, SearchSettings(methods=["pls"]))
    assert len(validation.ranking.data) == 60
    assert len(validation.sample_indices) == 100
    assert not set(validation.ranking.data.ids) & set(data.ids[validation.sample_indices])


def test_large_data_evaluate_a_subset_of_folds():
    frame = make_yield_frame(5000)
    result = discerna.regress(frame[FEATURE_NAMES], frame["yield_"], set="bandwidth=0.1")
    assert result.estimate["samples"] == 2000
    assert "2,000 of the 5,000 samples" in " ".join(result.summary)


@pytest.mark.parametrize(
    ("y", "options", "message"),
    [
        (None, {}, "no response to predict"),
        (np.ones(8), {}, "the same in every row"),
        ([1, 2, 3, *np.full(5, np.nan)], {}, "at least 5 samples, got 3"),
        ([*range(7), np.inf], {}, "infinite in row 8"),
        (range(8), {"groups": [1, 2] * 4}, "2 groups"),
        (range(8), {"method": "lda"}, "no regression method 'lda'"),
        (range(8), {"set": "bandwith=1"}, "no parameter 'bandwith'"),
        (range(8), {"set": "bandwidth=0"}, "bandwidth must be .* got 0"),
    ],
)
def test_invalid_input_raises(y, options, message):
    with pytest.raises(DiscernaError, match=message):
        discerna.regress(np.arange(8.0)[:, None], y, **options)


def test_missing_values_widen_only_the_intervals_of_incomplete_samples():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 4))
    y = 2 * X[:, 0] + X[:, 1] + rng.normal(0, 0.2, 1200)
    X[::8, 0] = np.nan
    model = discerna.regress(X[:200], y[:200], method="pls", preprocess="none", folds=3).model
    predictions = model.predict(X[200:])
    half_widths, is_incomplete = predictions["upper"] - predictions["prediction"], predictions["gaps"] > 0
    assert half_widths[~is_incomplete].mean() < 1
    coverage = (abs(predictions["prediction"] - y[200:]) <= half_widths).groupby(is_incomplete).mean()
    assert coverage.between(0.9, 0.99).all()


def test_the_estimate_uses_the_completions_of_predict():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 1)) + rng.normal(0, 0.3, (60, 4))
    y = X.sum(axis=1)
    X[rng.random(X.shape) < [0, 0.4, 0.4, 0.4]] = np.nan
    options = {"method": "pls", "set": "n_components=2", "preprocess": "none", "folds": 3}
    result = discerna.regress(X, y, **options)
    fold_indices = make_regression_splits(y, None, 3, 0).fold_indices[0]
    expected = cross_val_predict(result.best_estimator_, X, y, cv=PredefinedSplit(fold_indices))
    assert result.cross_validated.y_predicted == pytest.approx(expected, abs=1e-4)
