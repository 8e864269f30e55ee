import numpy as np
import pytest
from scipy.stats import chi2
from support import assert_close, load_reference, load_table, make_blobs

from discerna import SIMCA, DiscernaError, Notice
from discerna.estimators.class_models.component_path import ComponentPath
from discerna.preprocessing.class_scaling import ClassScale


def get_row_numbers(mask):
    return (np.flatnonzero(mask) + 1).tolist()


@pytest.mark.parametrize("limit_type", ["classic", "robust"])
@pytest.mark.parametrize("name", ["iris", "wine"])
def test_chi_square_limits_match_ddsimca(name, limit_type):
    X, y, train_mask = load_table(name)
    for case in load_reference("simca")[name]:
        simca = SIMCA(case["ncomp"], case["alpha"], case["gamma"], limit_type, scale=case["autoscaled"])
        simca.fit(X[train_mask & (y == case["class"])])
        limits, expected = simca.models_[0].limits, case[limit_type]
        assert (limits.h_dof, limits.q_dof) == (expected["Nh"], expected["Nq"])
        assert_close(
            [limits.h0, limits.q0, limits.compute_limit(case["alpha"])],
            [expected[k] for k in ("h0", "q0", "f_accept")],
        )
        for key, values in zip("hqf", simca.distances(X)):
            if key in expected:
                assert_close(values[:, 0], expected[key])
        assert get_row_numbers(simca.predict(X) == 1) == expected["accepted_rows"]


def test_iris_acceptances_match_the_published_tutorial():
    X, y, train_mask = load_table("iris")
    accepted = SIMCA(2, alpha=0.01, limits="classic").fit(X[train_mask], y[train_mask]).accepts(X)
    for k, expected in enumerate(load_reference("published_tutorial")["simca"]["computed"]["rounded"]):
        assert get_row_numbers((y == k + 1) & ~accepted[:, k]) == expected["own_rejected_rows"]
        counts = [accepted[~train_mask & (y == label), k].sum() for label in (1, 2, 3)]
        assert counts == expected["test_accepted_by_true_class"]


def test_uneq_is_the_mahalanobis_distance():
    X = load_table("wine")[0]
    simca = SIMCA("all", limits="classic", scale=True).fit(X[:59])
    X_centered = X - X[:59].mean(axis=0)
    squared_distances = (X_centered @ np.linalg.inv(np.cov(X[:59].T)) * X_centered).sum(axis=1)
    assert_close(simca.distances(X)[2][:, 0], squared_distances, 1e-4)
    assert np.array_equal(simca.accepts(X)[:, 0], squared_distances <= chi2.ppf(0.95, 13))
    with pytest.raises(DiscernaError, match="needs 16"):
        SIMCA("all").fit(X[:12])


def test_uneq_rejects_a_sample_that_violates_an_exact_linear_relation():
    compositions = np.random.default_rng(0).dirichlet([20, 20, 20], 40)
    assert SIMCA("all").fit(compositions).predict([[0.33, 0.33, 0.34], [0.34, 0.34, 0.35]]).tolist() == [
        1,
        -1,
    ]


@pytest.mark.parametrize("n_samples", [20, 50])
def test_held_out_limits_keep_alpha_where_classic_limits_do_not(n_samples):
    accepted = []
    for seed in range(20):
        X = make_blobs(n_samples + 200, 200, n_classes=1, seed=seed)[0]
        estimators = (SIMCA().fit(X[:n_samples]), SIMCA(3, limits="classic").fit(X[:n_samples]))
        accepted.append([simca.accepts(X[n_samples:]).mean() for simca in estimators])
    held_out_rate, classic_rate = np.mean(accepted, axis=0)
    assert 0.92 < held_out_rate < 0.98
    assert classic_rate < 0.8


def test_replicates_are_held_out_together():
    X = make_blobs(220, 100, n_classes=1)[0]
    groups = np.repeat(np.arange(20), 3)
    X_train = X[groups] + np.random.default_rng(0).normal(0, 0.05, (60, 100))
    assert SIMCA().fit(X_train, groups=groups).accepts(X[20:]).mean() > 0.88
    assert SIMCA().fit(X_train).accepts(X[20:]).mean() < 0.5


def test_scaling_is_fitted_inside_each_fold():
    X = make_blobs(12, 6, n_classes=1)[0]
    X[:, 0] = np.eye(12)[5]
    held_out_distances = ComponentPath.from_samples([ClassScale()], X, np.arange(12), 2).held_out_distances[
        ..., 2
    ]
    for index in range(12):
        refitted = SIMCA(2, limits="classic", scale=True).fit(np.delete(X, index, axis=0))
        assert_close(held_out_distances[:, index], np.ravel(refitted.distances(X[[index]])[:2]))


def test_deviation_in_a_constant_feature_is_rejected():
    X = np.c_[make_blobs(60, 5, n_classes=1)[0], np.zeros(60)]
    X_new = np.tile(X.mean(axis=0), (2, 1))
    X_new[1, -1] = 1e-4
    assert SIMCA(scale=True).fit(X).predict(X_new).tolist() == [1, -1]


def test_selected_components_reject_adulterated_samples():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(4, 100)) * [[8], [4], [2], [1]]
    X = rng.normal(size=(140, 4)) @ loadings + rng.normal(0, 0.1, (140, 100))
    X_adulterated = X[40:] + rng.normal(0, 0.15, 100)
    simca = SIMCA().fit(X[:40])
    assert simca.n_components_.tolist() == [4]
    assert (
        simca.accepts(X_adulterated).mean() < 0.05 < 0.8 < SIMCA(1).fit(X[:40]).accepts(X_adulterated).mean()
    )


def test_five_spectra_get_at_most_two_components():
    X = make_blobs(5, 200, n_classes=1)[0]
    assert SIMCA().fit(X).n_components_[0] <= 2
    with pytest.warns(Notice, match="only 2 of the 4 requested components"):
        SIMCA(4).fit(X)
    with pytest.raises(DiscernaError, match="2 samples of class b"):
        SIMCA().fit(X, list("aaabb"))


def test_removed_outlier_does_not_affect_the_model():
    X = make_blobs(40, 30, n_classes=1)[0]
    X_with_outlier = np.r_[X[:10], X[:1] + 200]
    screened = SIMCA().fit(X_with_outlier)
    assert screened.outliers_.tolist() == [10]
    assert_close(screened.typicality(X), SIMCA().fit(X[:10]).typicality(X))
    assert not len(SIMCA(outliers="keep").fit(X_with_outlier).outliers_)


def test_screening_rarely_removes_an_inlier():
    rng = np.random.default_rng(0)
    loadings = rng.normal(size=(4, 300)) * [[1], [0.6], [0.4], [0.2]]
    classes = (rng.normal(size=(40, 4)) @ loadings + rng.normal(0, 0.1, (40, 300)) for _ in range(50))
    assert sum(len(SIMCA(4).fit(X).outliers_) > 0 for X in classes) <= 2


def test_alpha_can_change_after_fitting():
    X = make_blobs(400, 6, n_classes=1)[0]
    simca = SIMCA().fit(X[:200])
    for alpha in (0.3, 0.05):
        accepted = simca.set_params(alpha=alpha).accepts(X[200:])
        assert np.array_equal(accepted, simca.typicality(X[200:]) >= alpha)
        assert accepted.mean() == pytest.approx(1 - alpha, abs=0.08)


def test_contributions_sum_to_the_distance_and_identify_the_feature():
    X = make_blobs(80, 10, n_classes=1)[0]
    model, X_new = SIMCA(3, scale=True).fit(X).models_[0], X[:5] - 30 * np.eye(10)[7]
    contributions = model.compute_contributions(X_new)
    assert_close(np.abs(contributions).sum(axis=1), model.compute_full_distances(X_new))
    assert (contributions.argmin(axis=1) == 7).all()


def test_missing_values_keep_alpha_and_never_lower_typicality():
    X = make_blobs(700, 20, n_classes=1)[0]
    X_missing = np.where(np.random.default_rng(0).random(X.shape) < 0.15, np.nan, X)
    simca = SIMCA(scale=True).fit(X_missing[:200])
    assert 0.9 < simca.accepts(X[200:]).mean() < 0.99
    assert (simca.typicality(X_missing[200:]) >= simca.typicality(X[200:]) - 1e-12).all()


def test_constant_class_accepts_only_identical_samples():
    assert SIMCA().fit(np.ones((6, 3))).predict([[1, 1, 1], [1, 1, 2]]).tolist() == [1, -1]
