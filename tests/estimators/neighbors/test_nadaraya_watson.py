"""Kernel regression against statsmodels and against refitting."""

import numpy as np
import pytest
from scipy.optimize import minimize_scalar
from scipy.stats import zscore
from support import assert_close, load_reference, load_table

from discerna import NadarayaWatson, held_out


def make_noisy_sine(n_samples):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 6, (n_samples, 1))
    return X, np.sin(2 * X[:, 0]) + 0.3 * rng.normal(size=n_samples)


def compute_loo_error(X, y, bandwidth):
    return held_out(NadarayaWatson(bandwidth), X, y).errors[0] / len(y)


@pytest.mark.parametrize("name", ["iris", "wine"])
def test_matches_statsmodels(name):
    table, expected = load_table(name)[0], load_reference("kernel_regression")[name]
    if name == "iris":
        X, y = table[:, [2]], table[:, 3]
    else:
        X, y = zscore(table, ddof=1)[:, [9, 12]], table[:, 0]
    result = held_out(NadarayaWatson(), X, y, grid={"bandwidth": [case["h"] for case in expected["cases"]]})
    for case, squared_error in zip(expected["cases"], result.errors):
        assert_close(NadarayaWatson(case["h"]).fit(X, y).predict(expected["query"]), case["prediction"], 1e-9)
        assert_close(squared_error / len(y), case["loo_mse"], 1e-9)


def test_auto_minimizes_the_leave_one_out_error():
    X, y = make_noisy_sine(300)
    optimum = minimize_scalar(lambda bandwidth: compute_loo_error(X, y, bandwidth), bounds=(0.02, 1))
    assert NadarayaWatson().fit(X, y).bandwidth_ == pytest.approx(optimum.x, rel=0.02)


def test_curve_equals_separate_evaluations_of_each_bandwidth():
    X, y = make_noisy_sine(200)
    curve = NadarayaWatson().fit(X, y).curve_
    expected = [compute_loo_error(X, y, bandwidth) for bandwidth in curve["bandwidth"]]
    assert_close(curve["error"], expected, 1e-10)


def test_auto_finds_a_small_bandwidth_for_distant_clusters():
    X, y = make_noisy_sine(300)
    X[::2] += 1e5
    assert 0.05 < NadarayaWatson().fit(X, y).bandwidth_ < 0.4


def test_grouped_replicates_do_not_reduce_the_bandwidth():
    X, y = make_noisy_sine(80)
    groups = np.repeat(np.arange(80), 3)
    model = NadarayaWatson().fit(X[groups], y[groups], groups=groups)
    assert model.bandwidth_ == pytest.approx(NadarayaWatson().fit(X, y).bandwidth_)


def test_empty_window_predicts_nan_and_does_not_bias_the_bandwidth():
    model = NadarayaWatson(kernel="epanechnikov").fit(*make_noisy_sine(200))
    assert np.isnan(model.predict([[3], [30]])).tolist() == [False, True]
    assert 0.1 < model.bandwidth_ < 0.6


def test_gaussian_kernel_predicts_the_nearest_target_far_from_the_data():
    X, y = make_noisy_sine(50)
    assert NadarayaWatson(0.05).fit(X, y).predict([[1e5]])[0] == pytest.approx(y[X.argmax()])


def test_fast_cross_validation_equals_refitting_under_large_offsets():
    rng, offset = np.random.default_rng(1), 1e9
    X, y = rng.normal(size=(40, 12)) + offset, rng.normal(size=40) + offset
    result = held_out(NadarayaWatson(), X, y, cv=4, grid={"bandwidth": [0.5, 2.0]})
    for fold, test_indices in enumerate(result.splits.get_test_indices(0)):
        train_mask = result.splits.get_train_mask(0, fold)
        for grid_index, point in enumerate(result.grid):
            refitted = NadarayaWatson(**point).fit(X[train_mask] - offset, y[train_mask] - offset)
            expected = refitted.predict(X[test_indices] - offset)
            assert_close(result.predictions[test_indices, grid_index] - offset, expected, 1e-6)


def test_listed_neighbors_reproduce_the_prediction():
    model = NadarayaWatson(0.3).fit(*make_noisy_sine(60))
    table = model.neighbours([[2.0]], count=60)
    assert table["share"].is_monotonic_decreasing
    assert table["share"] @ table["target"] == pytest.approx(model.predict([[2.0]])[0])
