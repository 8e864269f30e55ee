import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from support import assert_close, load_reference, load_table, require_dataset

from discerna import DiscernaError, FactorAnalysis, Notice
from discerna.estimators.decomposition.correlation_inputs import correlate_samples
from discerna.estimators.decomposition.maximum_likelihood import get_max_factors
from discerna.numerics.scatter import compute_class_stats

ROTATIONS = ["none", "varimax", "quartimax", "promax", "oblimin"]


def load_samples(name):
    if name == "stocks":
        return pd.read_csv(require_dataset("stockreturns.csv")).to_numpy()
    return load_table(name)[0]


def make_simple_structure(n_samples, features_per_factor=4, correlation=0.0, seed=0):
    """Return samples, pattern and factor correlations of three factors without cross-loadings."""
    rng = np.random.default_rng(seed)
    pattern = np.kron(np.diag([0.85, 0.75, 0.65]), np.ones((features_per_factor, 1)))
    factor_correlations = np.full((3, 3), correlation) + (1 - correlation) * np.eye(3)
    noise = rng.normal(size=(n_samples, 3 * features_per_factor)) * np.sqrt(
        1 - np.square(pattern).sum(axis=1)
    )
    return (
        rng.normal(size=(n_samples, 3)) @ np.linalg.cholesky(factor_correlations).T @ pattern.T + noise,
        pattern,
        factor_correlations,
    )


@pytest.mark.parametrize("case", ["stocks_3", "stocks_2", "iris_1", "wine_3", "ability_2"])
def test_matches_factanal(case):
    expected = load_reference("factor")[case]
    for rotation in {"none", "varimax", "promax"} & set(expected):
        model, expected_rotation = FactorAnalysis(expected["factors"], rotation), expected[rotation]
        if "correlation" in expected:
            model.fit_correlations(expected["correlation"], expected["n"])
        else:
            X = load_samples(case.split("_")[0])
            model.fit(X)
            for score_type in ("bartlett", "regression"):
                scores = expected_rotation[f"scores_{score_type}"]
                assert_close(model.set_params(scores=score_type).transform(X)[: len(scores)], scores, 1e-5)
        assert_close(model.uniquenesses_, expected["uniquenesses"], 1e-5)
        assert_close(model.loadings_, expected_rotation["loadings"], 1e-5)
        assert_close(model.rotation_matrix_, expected_rotation["rotation"], 1e-5)
        assert_close(model.factor_correlations_, expected_rotation["factor_correlation"], 1e-5)
        assert_close([model.chi2_, model.dof_], [expected["chi2"], expected["df"]], 1e-6)
        assert_close(model.p_value_ / expected["p"], 1, 1e-6)


def test_stock_example_matches_every_published_digit():
    X, printed = load_samples("stocks"), load_reference("published_factor_anfis")["stocks_printed"]
    model = FactorAnalysis(3, "promax").fit(X)
    for name, actual in {
        "loadings": model.unrotated_loadings_,
        "uniquenesses": model.uniquenesses_,
        "promax": model.loadings_,
        "factor_correlation": model.factor_correlations_,
    }.items():
        expected = np.array(printed[name], dtype=float)
        assert np.array_equal(actual.round(4)[~np.isnan(expected)], expected[~np.isnan(expected)]), name
    assert f"{model.p_value_:.4f} {FactorAnalysis(2).fit(X).p_value_:.3e}" == "0.8144 3.561e-06"


@pytest.mark.parametrize("rotation", ROTATIONS)
def test_rotation_preserves_the_model_and_normalizes_order_and_sign(rotation):
    X = load_samples("wine")
    unrotated, model = FactorAnalysis(3, "none").fit(X).loadings_, FactorAnalysis(3, rotation).fit(X)
    pattern, factor_correlations = model.loadings_, model.factor_correlations_
    assert_close(pattern @ factor_correlations @ pattern.T, unrotated @ unrotated.T)
    assert_close(unrotated @ model.rotation_matrix_, pattern)
    assert_close(np.diag(factor_correlations), np.ones(3))
    assert (pattern.sum(axis=0) > 0).all()
    assert (np.diff(np.square(pattern).sum(axis=0)) < 0).all()
    X_scaled = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    scores = model.set_params(scores="regression").transform(X)
    assert_close(X_scaled.T @ scores / (len(X) - 1), model.structure_, 1e-6)


def test_quartimax_finds_the_best_angle():
    model = FactorAnalysis(2, "quartimax").fit(load_samples("wine"))
    normalized_loadings = (model.loadings_ @ [1, 1j]) / np.linalg.norm(model.loadings_, axis=1)

    def compute_loss(angle):
        rotated = normalized_loadings * np.exp(1j * angle)
        return -(rotated.real**4 + rotated.imag**4).sum()

    assert abs(minimize_scalar(compute_loss, bounds=(-0.78, 0.78), options={"xatol": 1e-9}).x) < 1e-6


def test_oblimin_recovers_correlated_factors_exactly():
    _, pattern, factor_correlations = make_simple_structure(5, correlation=0.4)
    matrix = pattern @ factor_correlations @ pattern.T
    np.fill_diagonal(matrix, 1)
    model = FactorAnalysis(3, "oblimin").fit_correlations(matrix)
    assert_close(model.loadings_, pattern, 1e-5)
    assert_close(model.factor_correlations_, factor_correlations, 1e-5)
    assert np.isnan(model.p_value_)


def test_number_of_factors_is_bounded():
    for n_features in range(1, 300):
        assert get_max_factors(n_features) == max(
            m for m in range(n_features) if (n_features - m) ** 2 >= n_features + m
        )
    with pytest.raises(DiscernaError, match="4 variables allow at most 1 factor, not 2"):
        FactorAnalysis(2).fit(load_samples("iris"))


def test_heywood_notice_names_the_feature():
    with pytest.warns(Notice, match=r"Heywood.*variable 3 \(petal\)"):
        FactorAnalysis(1).fit(pd.DataFrame(load_samples("iris"), columns=["a", "b", "petal", "d"]))


def test_more_initializations_find_a_lower_minimum():
    single_start, multi_start = (
        FactorAnalysis(8, n_init=n_init).fit(load_samples("wine")) for n_init in (1, 20)
    )
    assert multi_start.discrepancy_ < 0.6 * single_start.discrepancy_


def test_parallel_analysis_finds_the_number_of_factors():
    assert FactorAnalysis().fit(make_simple_structure(300)[0]).n_components_ == 3


@pytest.mark.parametrize("n_samples", [60, 500])
def test_large_solution_satisfies_the_likelihood_equations(n_samples):
    X = make_simple_structure(n_samples, features_per_factor=110)[0]
    model = FactorAnalysis(3).fit(X)
    model_correlations = model.loadings_ @ model.loadings_.T + np.diag(model.uniquenesses_)
    assert_close(np.diag(model_correlations), np.ones(330), 1e-5)
    assert_close(
        np.corrcoef(X.T) @ np.linalg.solve(model_correlations, model.loadings_), model.loadings_, 1e-5
    )
    assert np.isnan(model.p_value_) == (n_samples < 330)


def test_missing_values_bias_neither_loadings_nor_test_of_fit():
    X, pattern, _ = make_simple_structure(4000)
    X_missing = np.where(np.random.default_rng(1).random(X.shape) < 0.2, np.nan, X)
    model = FactorAnalysis(3).fit(X_missing)
    assert_close(model.loadings_, pattern, 0.06)
    assert_close(
        model.p_value_, FactorAnalysis(3).fit(X_missing[~np.isnan(X_missing).any(axis=1)]).p_value_, 1e-6
    )
    assert np.corrcoef(model.transform(X_missing)[:, 0], model.transform(X)[:, 0])[0, 1] > 0.95


def test_merged_statistics_and_a_covariance_triangle_give_the_same_model():
    X, y, _ = load_table("wine")
    expected = FactorAnalysis(3).fit(X)
    merged_stats = compute_class_stats(X[:70], y[:70] - 1, 3) + compute_class_stats(X[70:], y[70:] - 1, 3)
    assert_close(FactorAnalysis(3).fit_stats(merged_stats).transform(X), expected.transform(X), 1e-5)
    for fill_value in (np.nan, 0):
        triangle = np.where(np.tri(13, dtype=bool), np.cov(X.T), fill_value)
        assert_close(FactorAnalysis(3).fit_correlations(triangle, 178).loadings_, expected.loadings_, 1e-5)


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        ([[1, 0.5, 0.2]], "must be square"),
        ([[1, 0.5, 0.2], [0.4, 1, 0.1], [0.2, 0.1, 1]], "not symmetric in row 1, column 2"),
        ([[1, 5, 0.2], [5, 1, 0.1], [0.2, 0.1, 1]], "beyond 1 in row 1, column 2"),
        ([[1, 0.9, 0.9], [0.9, 1, -0.9], [0.9, -0.9, 1]], "negative eigenvalue"),
        ([[1, np.nan, 0.2], [np.nan, 1, 0.1], [0.2, 0.1, 1]], "no number in row 1, column 2"),
        (np.eye(4), "uncorrelated"),
    ],
)
def test_invalid_matrix_is_rejected(matrix, message):
    with pytest.raises(DiscernaError, match=message):
        FactorAnalysis(1).fit_correlations(matrix)


def test_kmo_and_sphericity_follow_their_definitions():
    X = load_samples("iris")
    correlations = correlate_samples(X)[2]
    squared_correlations, squared_partials = 0.0, 0.0
    for pair in map(list, zip(*np.triu_indices(4, 1))):
        design = np.c_[np.ones(150), np.delete(X, pair, axis=1)]
        residuals = X[:, pair] - design @ np.linalg.lstsq(design, X[:, pair])[0]
        squared_correlations += np.corrcoef(X[:, pair].T)[0, 1] ** 2
        squared_partials += np.corrcoef(residuals.T)[0, 1] ** 2
    assert_close(
        correlations.compute_sampling_adequacy()[0],
        squared_correlations / (squared_correlations + squared_partials),
    )
    statistic = -(149 - 13 / 6) * np.log(np.linalg.det(np.corrcoef(X.T)))
    assert_close(correlations.compute_bartlett_test(-correlations.log_determinant, 0)[:2], [statistic, 6])
