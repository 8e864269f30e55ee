"""The ANFIS estimators against a published example, and on standard and synthetic data."""

import numpy as np
import pytest
from sklearn.metrics import root_mean_squared_error
from sklearn.model_selection import StratifiedKFold, cross_val_score
from support import assert_close, load_reference, load_table, make_blobs, require_dataset

from discerna import ANFISClassifier, ANFISRegressor, DiscernaError, FactorAnalysis, Notice
from discerna.core.events import collect_notices
from discerna.estimators.fuzzy.initialization import plan_rules

START_METHODS = ["grid", "subtractive", "cmeans"]


def cross_validate_accuracy(estimator, X, y):
    return cross_val_score(estimator, X, y, cv=StratifiedKFold(5, shuffle=True, random_state=0)).mean()


def make_surface(n_samples, noise, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_samples, 2))
    return X, np.sin(3 * X[:, 0]) * X[:, 1] + rng.normal(0, noise, n_samples)


@pytest.mark.parametrize("ridge", [0, "auto"])
def test_matches_the_published_example_on_one_iris_factor(ridge):
    expected = load_reference("published_factor_anfis")["anfis"]
    printed, computed = expected["printed"], expected["computed"]
    X, y, _ = load_table("iris")
    scores, train_mask = FactorAnalysis(1).fit_transform(X), np.arange(150) % 50 < 25
    model = ANFISClassifier(
        "grid", membership="triangle", consequent="constant", output="rounded", ridge=ridge
    )
    correct_mask = model.fit(scores[train_mask], y[train_mask]).predict(scores) == y
    assert_close(100 * correct_mask[train_mask].mean(), printed["train_percent"], 1e-5)
    assert_close(100 * correct_mask[~train_mask].mean(), printed["test_percent"], 1e-5)
    assert (np.flatnonzero(~correct_mask) + 1).tolist() == computed["wrong_rows"]
    assert_close(model.training_errors_, computed["rmse"], 1e-4)

    system = model.set_params(epochs=1, ridge=0).fit(scores[train_mask], y[train_mask]).get_fuzzy_system()
    assert_close(system.parameters, computed["initial_triangles"], 1e-4)
    assert_close(system.consequents.ravel(), computed["first_epoch_consequents"], 1e-4)


@pytest.mark.parametrize("name", ["iris", "wine"])
@pytest.mark.parametrize("start", ["auto", "subtractive", "cmeans"])
def test_accuracy_with_defaults(name, start):
    assert cross_validate_accuracy(ANFISClassifier(start), *load_table(name)[:2]) >= 0.94


def test_accuracy_on_the_seeds_dataset():
    seeds = np.loadtxt(require_dataset("seeds/seeds_dataset.txt"))
    assert cross_validate_accuracy(ANFISClassifier(), seeds[:, :-1], seeds[:, -1]) >= 0.92


@pytest.mark.parametrize("start", START_METHODS)
@pytest.mark.parametrize("membership", ["auto", "triangle"])
def test_other_units_and_an_outlier_do_not_reduce_accuracy(start, membership):
    X, y, _ = load_table("iris")
    baseline_accuracy = ANFISClassifier(start, membership=membership).fit(X, y).score(X, y)
    X_with_outlier = np.vstack([1000 * X, [1e9, -1e8, 1e7, 1e9]])
    model = ANFISClassifier(start, membership=membership).fit(X_with_outlier, np.r_[y, 1])
    assert np.isfinite(model.predict_proba(X_with_outlier)).all()
    assert model.score(1000 * X, y) >= baseline_accuracy - 0.02


def test_many_inputs_use_subtractive_clustering():
    model = ANFISClassifier().fit(*load_table("wine")[:2])
    assert model.start_ == "subtractive"
    assert len(model.system_.rules) <= 20


def test_oversized_system_raises():
    with pytest.raises(DiscernaError, match=r"13 inputs would have 8,192 rules.*subtractive"):
        ANFISClassifier("grid").fit(*load_table("wine")[:2])
    with pytest.raises(DiscernaError, match="trillions"):
        ANFISClassifier("grid").fit(*make_blobs(20, 2000))
    with pytest.raises(DiscernaError, match="12,005 coefficients on 6,000 samples"):
        ANFISClassifier(n_memberships=7).fit(*make_blobs(6000, 4))


def test_wide_data_use_a_subset_of_the_inputs_in_the_premises():
    X, y = make_blobs(160, 500)
    model = ANFISClassifier().fit(X[:60], y[:60])
    assert model.score(X[60:], y[60:]) > 0.95
    assert len(set(model.system_.input_indices)) == 64


@pytest.mark.parametrize("counts", [[2, 3, 1, 4], "2,3,1,4", np.array([2, 3, 1, 4])])
def test_n_memberships_accepts_a_count_for_each_input(counts):
    system = ANFISClassifier(n_memberships=counts, epochs=1).fit(*load_table("iris")[:2]).system_
    assert len(system.rules) == 24
    assert np.bincount(system.input_indices).tolist() == [2, 3, 0, 4]


@pytest.mark.parametrize("counts", [[2, 3], "many", 0, "", [2.5]])
def test_invalid_n_memberships_raises(counts):
    with pytest.raises(DiscernaError, match="n_memberships must be an integer"):
        ANFISClassifier(n_memberships=counts).fit(*load_table("iris")[:2])


def test_auto_start_follows_the_other_parameters():
    X, y, _ = load_table("iris")
    models = [ANFISClassifier(**parameters).fit(X, y) for parameters in ({}, {"radius": 0.3}, {"n_rules": 5})]
    assert [model.start_ for model in models] == START_METHODS
    assert len(models[2].system_.rules) == 5


@pytest.mark.parametrize("membership", ["triangle", "trapezoid", "gaussian", "bell"])
@pytest.mark.parametrize("start", START_METHODS)
def test_regressor_learns_a_surface(membership, start):
    X, y = make_surface(400, 0.05)
    model = ANFISRegressor(start, membership=membership, n_memberships=3).fit(X, y)
    assert model.score(*make_surface(300, 0, seed=1)) > 0.9
    assert model.training_errors_.min() < model.training_errors_[0]
    assert_close(root_mean_squared_error(y, model.predict(X)), model.training_errors_.min())


def test_checking_samples_stop_the_training_and_select_the_epoch():
    X_check, y_check = make_surface(200, 0.3, seed=1)
    model = ANFISRegressor(n_memberships=3, ridge=0, epochs=300).fit(*make_surface(50, 0.3), X_check, y_check)
    assert len(model.checking_errors_) == model.best_epoch_ + 10 < 300
    assert_close(root_mean_squared_error(y_check, model.predict(X_check)), model.checking_errors_.min())


def test_checking_fraction_selects_the_epoch():
    X, y, _ = load_table("iris")
    model = ANFISClassifier(checking=0.3, epochs=40, step=0.2).fit(X, y)
    assert model.best_epoch_ == model.checking_errors_.argmin() + 1
    assert model.score(X, y) > 0.95


def test_unknown_checking_class_raises():
    X, y, _ = load_table("iris")
    with pytest.raises(DiscernaError, match="a class that is not in y: 4"):
        ANFISClassifier().fit(X, y, X, y + 1)


def test_error_goal_stops_the_training():
    X, y = make_surface(200, 0.05)
    errors = ANFISRegressor().fit(X, y).training_errors_
    model = ANFISRegressor(error_goal=(errors[3] + errors[4]) / 2).fit(X, y)
    assert len(model.training_errors_) == 5


def test_sample_for_which_no_rule_fires_gets_the_default_prediction():
    X, y, _ = load_table("iris")
    outlier = np.full((1, 4), 100.0)
    for output in ("each_class", "rounded"):
        model = ANFISClassifier(membership="triangle", output=output).fit(X, y)
        assert_close(model.predict_proba(outlier), [[1 / 3] * 3])
    with pytest.warns(Notice, match="No fuzzy rule"):
        assert_close(ANFISRegressor(membership="triangle").fit(X, y).predict(outlier), [2])


@pytest.mark.parametrize("start", START_METHODS)
def test_constant_inputs_or_targets_give_the_mean(start):
    X, y = make_surface(30, 0)
    with collect_notices() as notices:
        assert_close(ANFISRegressor(start).fit(np.ones((30, 2)), y).predict(X), np.full(30, y.mean()))
        assert_close(ANFISRegressor(start).fit(X, np.full(30, 7.0)).predict(X), np.full(30, 7))
    assert not notices


def test_balanced_weights_detect_a_rare_class_in_large_data():
    rng = np.random.default_rng(0)
    y = (np.arange(4000) < 20).astype(int)
    X = rng.normal(size=(4000, 6)) + 1.5 * y[:, None]
    model = ANFISClassifier(class_weight="balanced").fit(X, y)
    assert model.predict(rng.normal(1.5, 1, (200, 6))).mean() > 0.8


def test_one_input_gets_enough_rules_for_many_classes():
    X, y = np.arange(100.0)[:, None], np.arange(100) // 10
    assert ANFISClassifier().fit(X, y).score(X, y) > 0.95


@pytest.mark.parametrize(
    ("n_samples", "n_features", "n_classes", "expected"),
    [(600, 10, 30, 60), (2400, 30, 100, 38), (4000, 30, 100, 64), (600, 200, 30, 20)],
)
def test_rules_of_many_classes_are_limited_by_their_coefficients(n_samples, n_features, n_classes, expected):
    varying_mask = np.ones(n_features, dtype=bool)
    assert plan_rules(ANFISClassifier(), n_samples, varying_mask, n_classes) == ("subtractive", expected)
