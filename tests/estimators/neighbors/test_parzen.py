"""Parzen windows and potential functions against their formulas."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import zscore
from support import assert_close, load_reference, load_table, make_blobs

from discerna import DiscernaError, Parzen, PotentialFunctions, held_out
from discerna.estimators.neighbors import potential

KERNELS = {
    "gaussian": lambda u: np.exp(-(u**2) / 2),
    "rectangular": lambda u: (u <= 1).astype(float),
    "triangular": lambda u: np.maximum(1 - u, 0),
    "epanechnikov": lambda u: np.maximum(1 - u**2, 0),
    "quartic": lambda u: np.maximum(1 - u**2, 0) ** 2,
}


@pytest.mark.parametrize("name", ["iris", "wine_autoscaled"])
def test_matches_the_reference(name):
    X, y, train_mask = load_table(name.removesuffix("_autoscaled"))
    if name.endswith("_autoscaled"):
        X = zscore(X, ddof=1)
    expected = load_reference("metric")[name]
    models = {
        "parzen_fixed_share": Parzen(expected["h"]),
        "parzen_variable_share": Parzen(window="variable", n_neighbors=7, kernel="epanechnikov"),
    }
    for key, model in models.items():
        assert_close(
            model.fit(X[train_mask], y[train_mask]).predict_proba(X[~train_mask]), expected[key], 1e-9
        )


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize("window", ["fixed", "variable"])
def test_probabilities_follow_the_kernel_formula(kernel, window):
    X, y = make_blobs(120, 3)
    distances = cdist(X[100:], X[:100])
    if window == "fixed":
        weights = KERNELS[kernel](distances / 7)
    else:
        bandwidths = np.sort(distances, axis=1)[:, 9, None]
        weights = np.where(distances < bandwidths, KERNELS[kernel](distances / bandwidths), 0)
    votes = weights @ np.eye(3)[y[:100]]
    expected = votes / votes.sum(axis=1, keepdims=True)
    model = Parzen(7.0, window=window, n_neighbors=9, kernel=kernel).fit(X[:100], y[:100])
    assert_close(model.predict_proba(X[100:]), expected, 1e-6)
    table = model.neighbours(X[100:], 100)
    assert_close(table.pivot_table("share", "sample", "class", "sum", fill_value=0), expected)


@pytest.mark.parametrize("estimator_class", [Parzen, PotentialFunctions])
def test_sample_with_an_empty_window_is_undecided(estimator_class):
    model = estimator_class(1.0, kernel="quartic").fit([[0], [0.1], [3]], list("aab"))
    assert model.undecided([[0.5], [1.5], [90]]).tolist() == [False, True, True]
    assert model.predict_proba([[90]]).tolist() == [[0.5, 0.5]]
    assert model.neighbours([[90]]).empty


def test_gaussian_weights_do_not_underflow_far_from_the_data():
    assert Parzen(0.01).fit([[0], [3]], list("ab")).predict_proba([[1e4]]).round(9).tolist() == [[0, 1]]


def test_edge_of_a_window_does_not_depend_on_rounding():
    X, y = [[0.1], [0.7]], list("ab")
    assert Parzen(0.3, kernel="rectangular").fit(X, y).neighbours([[0.4]])["share"].tolist() == [0.5, 0.5]
    assert Parzen(0.3, kernel="triangular").fit(X, y).neighbours([[0.4]]).empty


def test_coincident_samples_vote_equally_in_a_window_of_zero_width():
    model = Parzen(window="variable", n_neighbors=2, kernel="quartic").fit([[1]] * 4 + [[2]], list("aaabb"))
    assert_close(model.predict_proba([[1]]), [[0.75, 0.25]])


@pytest.mark.parametrize("cv", ["loo", 4])
@pytest.mark.parametrize(
    "grid",
    [
        {"bandwidth": [0.7, 3.0], "kernel": ["gaussian", "rectangular"]},
        {"width": [0.2, 1.0]},
        {"window": ["variable"], "n_neighbors": [6, 1], "kernel": ["quartic"]},
        {"bandwidth": [1.0], "metric": ["mahalanobis"]},
    ],
)
def test_fast_cross_validation_equals_refitting(cv, grid):
    X, y = make_blobs(30, 3)
    result = held_out(Parzen(priors="equal"), X, y, cv=cv, grid=grid)
    assert "refitting" not in result.route
    for fold, test_indices in enumerate(result.splits.get_test_indices(0)):
        train_mask = result.splits.get_train_mask(0, fold)
        for grid_index, point in enumerate(result.grid):
            refitted = Parzen(priors="equal", **point).fit(X[train_mask], y[train_mask])
            assert_close(
                result.probabilities[test_indices, grid_index], refitted.predict_proba(X[test_indices])
            )


def test_auto_selects_the_largest_bandwidth_of_minimum_error_despite_units_and_an_outlier():
    X, y = make_blobs(100, 2, separation=3)
    X[0] = 1e7
    model = Parzen().fit(X, y)
    bandwidths = model.curve_["bandwidth"]
    error_counts = held_out(Parzen(), X, y, grid={"bandwidth": bandwidths}).errors
    assert model.bandwidth_ == bandwidths[error_counts == error_counts.min()].max() < 10
    assert Parzen().fit(X * 1e-6, y).bandwidth_ == pytest.approx(model.bandwidth_ * 1e-6)


@pytest.mark.parametrize("max_cached_potentials", [0, 1e6])
@pytest.mark.parametrize(
    ("kernel", "window"), [("gaussian", "fixed"), ("quartic", "fixed"), ("triangular", "variable")]
)
def test_charges_match_the_reference_loop(monkeypatch, max_cached_potentials, kernel, window):
    monkeypatch.setattr(potential, "_MAX_CACHED_POTENTIALS", max_cached_potentials)
    X, y = make_blobs(340, 3)
    X, y, X_new = X[:300], y[:300], X[300:]
    bandwidths = np.sort(cdist(X, X), axis=1)[:, 5] if window == "variable" else 1.2
    kernel_matrix = KERNELS[kernel](cdist(X, X) / bandwidths)
    if kernel != "gaussian":
        kernel_matrix[kernel_matrix <= 1e-9] = 0
    charges, y_one_hot = np.zeros(300), np.eye(3)[y]
    for _ in range(4):
        for sample, label in enumerate(y):
            potentials = (kernel_matrix[sample] * charges) @ y_one_hot
            if potentials[label] <= np.delete(potentials, label).max() or potentials.max() < 1e-200:
                charges[sample] += 1
    model = PotentialFunctions(1.2, kernel=kernel, window=window, n_neighbors=4, max_iter=4).fit(X, y)
    np.testing.assert_array_equal(model.charges_, charges)
    votes = KERNELS[kernel](cdist(X_new, X) / bandwidths) * charges @ y_one_hot
    np.testing.assert_array_equal(model.predict(X_new), votes.argmax(axis=1))


def test_converged_charges_are_sparse_and_give_no_training_error():
    X, y, _ = load_table("iris")
    model = PotentialFunctions(0.2).fit(X, y)
    assert model.converged_
    assert model.score(X, y) == 1
    assert np.count_nonzero(model.charges_) < 50


def test_duplicates_with_conflicting_labels_stop_at_max_iter():
    model = PotentialFunctions(1.0, max_iter=7).fit([[0], [0], [5]], list("abb"))
    assert (model.converged_, model.n_iter_) == (False, 7)


def test_potential_functions_raise_for_too_many_samples():
    with pytest.raises(DiscernaError, match="at most 20,000 samples"):
        PotentialFunctions().fit(np.zeros((20_001, 1)), np.arange(20_001) % 2)
