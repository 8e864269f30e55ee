import numpy as np
import pytest
from scipy import stats
from support import assert_close, load_reference, load_table, make_blobs

from discerna import DiscernaError, NearestPrototype, NormalClasses
from discerna.estimators.discriminant.quadratic_form import compute_positive_probability

MEANS = [[0, 0, 1], [1, 2, 0]]
COVARIANCES = [[[1, 0.5, 0], [0.5, 2, 0], [0, 0, 1]], [[3, -1, 0], [-1, 1, 0.2], [0, 0.2, 1]]]


@pytest.mark.parametrize(("key", "variances"), [("computed", [1.4, 2.1]), ("computed_equal_variances", 1.4)])
def test_cutoff_error_rates_match_the_tutorial(key, variances):
    for case in load_reference("published_tutorial")["sieve"][key]:
        errors = NormalClasses([3, 8], variances).errors(cut=case["cut"])
        assert_close([errors.type_i, errors.type_ii], [case["alpha"], case["beta"]], 1e-9)
        assert_close(NormalClasses([-3, -8], variances).errors(cut=-case["cut"]), errors)


def test_densities_match_scipy_and_posteriors_match_r():
    X, y, _ = load_table("wine")
    means = [X[y == label].mean(axis=0) for label in (1, 2, 3)]
    covariances = [np.cov(X[y == label].T) for label in (1, 2, 3)]
    model = NormalClasses(means, covariances, priors=[59, 71, 48], classes=[1, 2, 3])
    assert_close(model.predict_proba(X), load_reference("discriminant_wine")["qda"]["posterior"])
    expected_log_densities = stats.multivariate_normal(means[1], covariances[1]).logpdf(X)
    assert_close(model.compute_log_densities(X)[:, 1], expected_log_densities)
    assert model.pair(3, 1).threshold == pytest.approx(59 / 48)


def test_default_parameters_equal_the_nearest_prototype():
    X, y = make_blobs(90, 4)
    prototype = NearestPrototype().fit(X, y)
    assert np.array_equal(NormalClasses(prototype.means_).predict(X), prototype.predict(X))


def test_likelihood_ratio_surface_and_risk_give_the_same_decision():
    model = NormalClasses(MEANS, COVARIANCES, priors=[0.7, 0.3], costs=[[1, 3], [9, 2]])
    X, _ = model.sample(500)
    assert model.threshold == pytest.approx(0.3 * (9 - 2) / (0.7 * (3 - 1)))
    assert np.array_equal(model.predict(X) == 0, model.likelihood_ratio(X) > model.threshold)
    assert_close(model.surface()(X), np.log(model.likelihood_ratio(X) / model.threshold))


@pytest.mark.parametrize("offset", [0, 1e9])
def test_bayes_error_with_a_shared_covariance_matches_the_closed_form(offset):
    difference = np.subtract(*MEANS)
    distance = np.sqrt(difference @ np.linalg.solve(COVARIANCES[0], difference))
    errors = NormalClasses(np.add(MEANS, offset), COVARIANCES[0]).errors()
    assert errors.total == pytest.approx(stats.norm.sf(distance / 2))


def test_small_bayes_error_keeps_its_relative_accuracy():
    assert NormalClasses([0, 20]).errors().total == pytest.approx(stats.norm.sf(10), rel=1e-9, abs=0)


def test_identical_classes_are_assigned_to_the_first():
    errors = NormalClasses([0, 0]).errors()
    assert (errors.type_i, errors.type_ii, errors.total) == (0, 1, 0.5)


def test_bayes_errors_with_separate_covariances_match_simulation():
    costs = np.array([[0, 1], [4, 0]])
    model = NormalClasses(MEANS, COVARIANCES, priors=[0.7, 0.3], costs=costs)
    X, y = model.sample(400_000)
    predictions = model.predict(X)
    is_error = predictions != y
    simulated = [
        is_error[y == 0].mean(),
        is_error[y == 1].mean(),
        is_error.mean(),
        costs[y, predictions].mean(),
    ]
    assert_close(model.errors(), simulated, 0.003)


@pytest.mark.parametrize("limit", [0.001, 3, 400])
def test_quadratic_form_matches_chi_square_in_the_tails(limit):
    upper_tail = compute_positive_probability(np.ones(3), np.array([4.0, 0, 0]), 4 - limit)
    assert upper_tail == pytest.approx(stats.ncx2.sf(limit, 3, 4), rel=1e-9, abs=0)
    lower_tail = compute_positive_probability(-np.ones(1), np.zeros(1), limit)
    assert lower_tail == pytest.approx(stats.chi2.cdf(limit, 1))


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: NormalClasses([1]), "two classes or more"),
        (lambda: NormalClasses(MEANS, np.eye(2)), "3 x 3"),
        (lambda: NormalClasses(MEANS, np.ones((3, 3))), "positive definite"),
        (lambda: NormalClasses([0, 1], [1, -1]), "class 1"),
        (lambda: NormalClasses([0, 1, 2]).errors(), "pair"),
        (lambda: NormalClasses(MEANS).errors(cut=1), "one variable"),
        (lambda: NormalClasses(MEANS).predict([[1, 2]]), "3 columns"),
        (lambda: NormalClasses(MEANS, costs=np.eye(2)), "not gains"),
    ],
)
def test_invalid_arguments_are_rejected(invalid_call, message):
    with pytest.raises(DiscernaError, match=message):
        invalid_call()
