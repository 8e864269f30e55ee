import numpy as np
import pandas as pd
import pytest
from scipy.signal import savgol_filter
from sklearn.pipeline import make_pipeline
from support import assert_close, load_table, make_blobs

from discerna import LDA, DiscernaError, held_out
from discerna.core.dataset import make_dataset
from discerna.core.pipeline import get_output_axis
from discerna.numerics.spectral_detection import is_spectral_data
from discerna.preprocessing import MSC, SNV, Baseline, BridgeGaps, Cut, Detrend, Normalise, SavitzkyGolay
from discerna.preprocessing.presets import build_spectral_presets
from discerna.preprocessing.registry import describe_steps, parse_steps

AXIS = np.linspace(4000, 1000, 151)


def make_spectra(n_samples=12, noise=0.005, seed=0):
    rng = np.random.default_rng(seed)
    bands = np.exp(-(((AXIS - np.array([[1500], [2200], [3300]])) / 150) ** 2))
    return rng.uniform(0.5, 1.5, (n_samples, 3)) @ bands + rng.normal(0.2, noise, (n_samples, len(AXIS)))


def make_spectral_dataset(X):
    return make_dataset(pd.DataFrame(X, columns=AXIS))


@pytest.mark.parametrize(("window", "order", "derivative"), [(15, 2, 0), (7, 2, 1), (21, 4, 2)])
def test_savitzky_golay_matches_scipy_on_an_even_decreasing_axis(window, order, derivative):
    X = make_spectra()
    expected = savgol_filter(X[:, ::-1], window, order, derivative, delta=20)[:, ::-1]
    actual = SavitzkyGolay(window, order, derivative, AXIS).fit_transform(X)
    assert_close(actual * 20**derivative, expected * 20**derivative, 1e-10)


def test_derivative_is_per_unit_of_a_decreasing_or_uneven_axis():
    decreasing_axis = np.array([10, 8, 6, 4, 2])
    assert_close(
        SavitzkyGolay(derivative=1, axis=decreasing_axis).fit_transform([3 * decreasing_axis]), [[3] * 5]
    )
    uneven_axis = 1e7 / AXIS
    assert_close(SavitzkyGolay(9, 2, 1, uneven_axis).fit_transform([uneven_axis**2]), [2 * uneven_axis])


def test_a_window_never_spans_a_cut():
    X = (np.where(AXIS > 2500, 5.0, 0.0) + 2 * AXIS)[None]
    for step in parse_steps("cut:2400-2600,d1", make_spectral_dataset(X)):
        X = step.fit_transform(X)
    assert_close(X, np.full((1, 140), 2))


def test_snv_and_msc_undo_scatter():
    X = make_spectra()
    X_scattered = X * np.linspace(0.5, 2, 12)[:, None] + np.arange(12)[:, None]
    assert_close(SNV().fit_transform(X_scattered), (X - X.mean(1)[:, None]) / X.std(1, ddof=1)[:, None])
    coefficients = np.polyfit(X.mean(axis=0), X.T, 1)
    assert_close(
        MSC().fit(X).transform(X_scattered), (X - coefficients[1][:, None]) / coefficients[0][:, None]
    )


@pytest.mark.parametrize("step", [SNV(), MSC(), Normalise(), Detrend(), Baseline(), SavitzkyGolay(5, 2, 1)])
def test_samples_are_independent_unmodified_and_may_be_constant(step):
    X = np.vstack([make_spectra(), np.full(len(AXIS), 0.1), np.zeros(len(AXIS))])
    X_original = X.copy()
    X_transformed = step.fit(X).transform(X)
    assert np.isfinite(X_transformed).all()
    assert np.array_equal(X, X_original)
    assert_close(step.transform(X[5:6]), X_transformed[5:6], 1e-12)


def test_msc_fits_its_reference_inside_each_fold():
    X, y = make_spectra(18, noise=0.1), np.arange(18) % 2
    pipeline = make_pipeline(MSC(), LDA(shrinkage=0.5))
    result = held_out(pipeline, X, y, cv="loo")
    expected = [pipeline.fit(np.delete(X, i, 0), np.delete(y, i)).predict_proba(X[[i]])[0] for i in range(18)]
    assert result.exact_shortcut
    assert_close(result.probabilities[:, 0], expected, 1e-7)


@pytest.mark.parametrize(("norm", "expected_norm"), [("length", 5), ("area", 7), ("max", 4)])
def test_normalization_divides_by_the_norm(norm, expected_norm):
    assert_close(Normalise(norm).fit_transform([[3, -4]]), [[3 / expected_norm, -4 / expected_norm]])


def test_detrend_subtracts_the_polynomial_in_the_axis_positions():
    X, positions = make_spectra(), 1e7 / AXIS
    trends = np.array([np.polynomial.Polynomial.fit(positions, row, 2)(positions) for row in X])
    assert_close(Detrend(2, positions).fit_transform(X), X - trends)


@pytest.mark.parametrize("n_features", [200, 4000])
def test_baseline_keeps_a_peak_at_any_resolution(n_features):
    positions = np.linspace(0, 1, n_features)
    peak = np.exp(-(((positions - 0.4) / 0.015) ** 2))
    assert (
        np.abs(Baseline().fit_transform([peak + 3 + positions + 0.5 * positions**2])[0] - peak).max() < 0.08
    )


def test_missing_values_are_interpolated_along_the_axis():
    assert_close(BridgeGaps([9, 8, 5, 4]).fit_transform([[0, np.nan, 8, np.nan]]), [[0, 2, 8, 8]])


def test_a_cut_changes_the_axis_and_the_names():
    steps = parse_steps(["keep:1100-1000:3960-4000", "snv"], make_spectral_dataset(make_spectra()))
    assert get_output_axis(steps, AXIS).tolist() == [4000, 3980, 3960, 1100, 1080, 1060, 1040, 1020, 1000]
    assert Cut([(2, 3)], keep=False).fit(np.eye(4)).get_feature_names_out().tolist() == ["x0", "x3"]


def test_separators_letter_case_and_aliases_are_accepted():
    data = make_spectral_dataset(make_spectra())
    for specification in ("snv,d1:11", "SNV + D1: 11", ("snv", "d1=11"), "none; snv d1:11:2"):
        assert describe_steps(parse_steps(specification, data)) == "SNV, 1st derivative (11 points)"
    class_names = [type(step).__name__ for step in parse_steps("center,autoscale,pareto,log,polar:2:3", data)]
    assert class_names == ["Centre", "Autoscale", "Pareto", "LogLike", "Polar"]


@pytest.mark.parametrize(
    ("specification", "message"),
    [
        ("svn", "Choose from"),
        ("d1:wide", r"The syntax is d1\[:POINTS"),
        ("keep", "The syntax is keep:FROM-TO"),
        ("snv:2", "The syntax is snv"),
        ("polar:1", "The syntax is polar"),
        ("whiten", "preprocess='whiten' needs class labels"),
        ("d1:10", "odd window"),
        ("d2:9:1", "at least the derivative"),
        ("smooth:201", "longer than"),
        ("keep:10-20", "axis runs from 4000 to 1000"),
        ("cut:0-9000", "No variable is left"),
        ("normalise:sum", "length or area or max"),
    ],
)
def test_invalid_specification_names_its_cause(specification, message):
    with pytest.raises(DiscernaError, match=message):
        parse_steps(specification, make_spectral_dataset(make_spectra()))


def test_spectra_are_detected_without_an_axis():
    X_missing = make_spectra()
    X_missing[::2, 30:33] = np.nan
    for X in (
        make_spectra(),
        make_spectra(40, noise=0.1),
        X_missing,
        make_spectra() - make_spectra().mean(axis=0),
        make_spectra(1),
    ):
        assert is_spectral_data(X)
    assert describe_steps(build_spectral_presets(make_dataset(make_spectra()))[0]) == "SNV"


def test_noisy_spectra_on_a_varying_background_are_detected():
    rng = np.random.default_rng(0)
    backgrounds = rng.uniform(5, 50, (30, 1)) * np.linspace(2, 1, 1000) ** 2
    assert is_spectral_data(backgrounds + rng.normal(size=backgrounds.shape))
    assert not is_spectral_data(rng.permutation(backgrounds + rng.normal(size=backgrounds.shape), axis=1))


def test_tables_are_not_spectra_whatever_their_headers():
    rng = np.random.default_rng(0)
    X_sorted_by_magnitude = rng.lognormal(size=(40, 151)) * np.geomspace(1000, 1, 151)
    X_rank_one = rng.normal(10, 1, (40, 1)) * rng.uniform(1, 2, 151) + rng.normal(0, 0.1, (40, 151))
    for X in (make_blobs(40, 151)[0], X_sorted_by_magnitude, X_rank_one, np.ones((5, 151))):
        assert build_spectral_presets(make_spectral_dataset(X)) == []
    assert not is_spectral_data(load_table("wine")[0])
