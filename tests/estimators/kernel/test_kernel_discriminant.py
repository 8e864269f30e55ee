import numpy as np
import pytest
from reference_implementations import predict_kernel_ridge
from scipy.spatial.distance import cdist, pdist
from sklearn.datasets import make_circles
from sklearn.model_selection import KFold, cross_val_predict
from support import assert_close, make_blobs

from discerna import KernelDiscriminant, held_out
from discerna.estimators.kernel import kernel_discriminant
from discerna.estimators.kernel.kernel_ridge import compute_squared_distances, solve_with_leave_one_out
from discerna.numerics.folds import FoldData, Folds


@pytest.mark.parametrize("kernel", ["gaussian", "exponential"])
def test_fit_matches_the_reference_implementation(kernel):
    X, y = make_blobs(50, 4)
    X_test, _ = make_blobs(20, 4, seed=1)
    model = KernelDiscriminant(kernel, width=0.8, ridge=0.05, calibrate=False).fit(X, y)
    assert_close(model.predict_proba(X_test), predict_kernel_ridge(X, y, X_test, kernel, 0.8, 0.05))


def test_leave_one_out_responses_equal_refits_with_the_same_kernel():
    X, y = make_blobs(25, 3)
    system = np.exp(-0.1 * compute_squared_distances(X, X)) + 0.3 * np.eye(25)
    targets = np.eye(3)[y]
    _, responses = solve_with_leave_one_out(system, targets)
    for index in range(25):
        train_mask = np.arange(25) != index
        coefficients = np.linalg.solve(system[np.ix_(train_mask, train_mask)], targets[train_mask])
        assert_close(responses[index], system[index, train_mask] @ coefficients)


@pytest.mark.parametrize("max_exact_samples", [31, 30], ids=["block deletion", "landmarks"])
def test_closed_form_equals_refits_with_the_same_kernel_and_weights(max_exact_samples, monkeypatch):
    # Every training sample is a landmark, so the approximation equals the exact solution.
    monkeypatch.setattr(kernel_discriminant, "MAX_EXACT_SAMPLES", max_exact_samples)
    X, y = make_blobs(31, 3)
    test_sets = [np.arange(0, 31, 4), np.arange(3, 15), np.array([30])]
    folds = Folds.from_test_indices(FoldData(X, y, 3), test_sets)
    ridges = (1.0, 0.05)
    scores = KernelDiscriminant(calibrate=False).cross_validate_closed_form(
        folds, [{"ridge": ridge} for ridge in ridges]
    )
    kernel = np.exp(-cdist(X, X) / np.median(pdist(X)))
    weights, targets = 31 / 3 / np.bincount(y)[y], np.eye(3)[y] - 1 / 3
    for ridge, ridge_scores in zip(ridges, scores):
        for test, fold_scores in zip(test_sets, ridge_scores):
            train = np.setdiff1d(np.arange(31), test)
            system = kernel[np.ix_(train, train)] + np.diag(ridge / weights[train])
            expected = kernel[np.ix_(test, train)] @ np.linalg.solve(system, targets[train])
            np.testing.assert_allclose(fold_scores[: len(test)], expected, atol=1e-6)


def test_fast_cross_validation_with_calibration_equals_refitting():
    X, y = make_blobs(47, 4, separation=0.7)
    expected = cross_val_predict(KernelDiscriminant(), X, y, cv=KFold(5), method="predict_proba")
    assert_close(held_out(KernelDiscriminant(), X, y, cv=KFold(5)).probabilities[:, 0], expected)


@pytest.mark.parametrize(("n_train", "n_landmarks"), [(400, 400), (3000, 1000)])
def test_concentric_classes_get_calibrated_probabilities(n_train, n_landmarks):
    X, y = make_circles(n_train + 3000, noise=0.2, factor=0.5, random_state=0)
    model = KernelDiscriminant("gaussian", width=0.6, ridge=0.1).fit(X[:n_train], y[:n_train])
    accuracy = model.score(X[n_train:], y[n_train:])
    mean_confidence = model.predict_proba(X[n_train:]).max(axis=1).mean()
    assert accuracy > 0.86
    assert abs(mean_confidence - accuracy) < 0.035
    assert len(model.landmarks_) == n_landmarks


@pytest.mark.parametrize("kernel", ["exponential", "gaussian"])
def test_integer_weights_equal_repeated_samples(kernel):
    X, y = make_blobs(45, 4)
    weights = np.random.default_rng(0).integers(0, 4, len(y))
    model = KernelDiscriminant(kernel, ridge=0.2, calibrate=False)
    expected = model.fit(X.repeat(weights, axis=0), y.repeat(weights)).class_scores(X)
    assert_close(model.fit(X, y, sample_weight=weights).class_scores(X), expected)
