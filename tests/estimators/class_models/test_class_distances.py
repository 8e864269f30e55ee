import numpy as np
import pytest
from scipy import stats
from support import assert_close, load_table, make_blobs

from discerna.estimators.class_models.leave_one_out import compute_leave_one_out_distances
from discerna.estimators.class_models.subspace import Subspace, impute_class_samples
from discerna.estimators.decomposition.distance_limits import DistanceDistribution, estimate_type_ii_error


def compute_reference_distances(X_train, X_test, n_components):
    """Return h and q of `X_test` for 0 to `n_components` components, from a plain SVD."""
    mean = X_train.mean(axis=0)
    _, singular_values, axes = np.linalg.svd(X_train - mean, full_matrices=False)
    distances = np.zeros((2, len(X_test), n_components + 1))
    for index in range(n_components + 1):
        rank = min(index, int((singular_values > 1e-7 * singular_values[0]).sum()))
        scores = (X_test - mean) @ axes[:rank].T
        distances[0, :, index] = (scores**2 / singular_values[:rank] ** 2).sum(axis=1) * (len(X_train) - 1)
        distances[1, :, index] = ((X_test - mean - scores @ axes[:rank]) ** 2).sum(axis=1)
    return distances


@pytest.mark.parametrize(
    ("X", "n_components"),
    [
        (make_blobs(25, 80)[0], 10),
        (load_table("iris")[0][:50], 4),
        (np.c_[make_blobs(12, 3)[0], np.eye(12)[0]], 4),
        (np.r_[make_blobs(15, 40)[0], np.full((1, 40), 1e5)], 3),
        (np.repeat(make_blobs(8, 30)[0], 2, axis=0), 5),
        (np.r_[np.diag([3.0, 2, 1]), -np.diag([3.0, 2, 1]), np.zeros((1, 3))], 3),
    ],
    ids=["wide", "all components", "varies in one sample", "outlier", "duplicates", "zero scores"],
)
def test_leave_one_out_equals_refitting(X, n_components):
    expected = np.concatenate(
        [compute_reference_distances(np.delete(X, i, 0), X[[i]], n_components) for i in range(len(X))], axis=1
    )
    assert_close(compute_leave_one_out_distances(X, n_components), expected, 1e-4 if X.max() > 1e4 else 1e-8)


def test_leave_one_out_ignores_an_offset():
    X = make_blobs(20, 50)[0]
    assert_close(compute_leave_one_out_distances(X + 1e9, 5), compute_leave_one_out_distances(X, 5), 1e-5)


def test_subspace_iteration_matches_svd():
    X = make_blobs(620, 610)[0]
    assert_close(
        Subspace.from_samples(X, 3).compute_distance_paths(X[:5]),
        compute_reference_distances(X, X[:5], 3),
        1e-4,
    )


def test_imputed_values_are_conditional_means():
    X = make_blobs(60, 8)[0]
    subspace = Subspace.from_samples(X, 3)
    covariance = 0.7 * np.eye(8) + subspace.axes * (subspace.variances - 0.7) @ subspace.axes.T
    X_centered = X[:6] - subspace.mean
    X_centered[:, :2] = np.nan
    expected = X_centered[:, 2:] @ np.linalg.solve(covariance[2:, 2:], covariance[2:, :2])
    assert_close(subspace.impute(X_centered, 0.7)[:, :2], expected)
    assert_close(subspace.impute(X_centered[:1], 0.7)[:, :2], expected[:1])


def test_class_imputation_beats_mean_imputation():
    X = make_blobs(100, 30)[0]
    missing_mask = np.random.default_rng(0).random(X.shape) < 0.1
    errors = impute_class_samples(np.where(missing_mask, np.nan, X)) - X
    assert not errors[~missing_mask].any()
    assert (errors**2).sum() < 0.5 * ((X - X.mean(axis=0))[missing_mask] ** 2).sum()


@pytest.mark.parametrize("n_samples", [8, 30, 2000])
@pytest.mark.parametrize("distribution", [stats.chi2(3), stats.chi2(100), stats.f(5, 8)])
def test_limit_has_the_nominal_error_rate_at_any_sample_size(n_samples, distribution):
    draws = distribution.rvs((20 if n_samples > 100 else 300, n_samples), random_state=0)
    tails = [DistanceDistribution.from_distances(distances, n_samples) for distances in draws]
    for alpha in (0.05, 0.01):
        assert (
            0.1 * alpha < distribution.sf([tail.compute_limit(alpha) for tail in tails]).mean() < 1.4 * alpha
        )


def test_p_values_invert_limits_beyond_the_largest_distance():
    tail = DistanceDistribution.from_distances(stats.chi2(4).rvs(12, random_state=0), 12)
    for alpha in (0.9, 0.5, 0.05, 1e-6):
        assert tail.compute_p_values(tail.compute_limit(alpha)) == pytest.approx(alpha)


def test_replicates_do_not_narrow_the_limit():
    distances = stats.chi2(4).rvs(10, random_state=0)
    replicated_distances = np.repeat(distances, 5)
    expected = DistanceDistribution.from_distances(distances, 10).compute_limit(0.01)
    assert DistanceDistribution.from_distances(replicated_distances, 10).compute_limit(0.01) == pytest.approx(
        expected
    )
    assert DistanceDistribution.from_distances(replicated_distances, 50).compute_limit(0.01) < expected


def test_type_ii_error_matches_noncentral_chi_square():
    nontarget_distances = 1.5 * stats.ncx2(6, 20).rvs(20_000, random_state=0)
    assert estimate_type_ii_error(nontarget_distances, 6, 25) == pytest.approx(
        stats.ncx2(6, 20).cdf(25 / 1.5), abs=0.01
    )
    assert np.isnan(estimate_type_ii_error(np.array([30.0, 40]), 6, 25))
