"""Tests of `held_out` against reference implementations, R's MASS and scikit-learn."""

import numpy as np
import pandas as pd
import pytest
import reference_implementations as reference
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    RepeatedStratifiedKFold,
    ShuffleSplit,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from support import assert_close, load_reference, load_table, make_blobs

from discerna import KNN, LDA, PCA, PLSDA, QDA, RDA, DiscernaError, KernelDiscriminant, Notice, held_out
from discerna.preprocessing import Autoscale, FillGaps, LogLike

TALL_SHAPE, WIDE_SHAPE = (60, 6), (36, 70)
CV_SCHEMES = {
    "loo": {"cv": "loo"},
    "five": {"cv": 5},
    "repeated": {"cv": 4, "repeats": 2},
    "grouped": {"cv": 4},
    "group out": {"cv": "loo"},
}
GROUPED_SCHEMES = ("grouped", "group out")
SHRINKAGE_TARGETS = ["diagonal", "spherical"]

# Each case is (estimator, grid, reference implementation).
CASES = {
    "LDA": (
        LDA(),
        {"shrinkage": [0.01, 0.4, 1.0], "target": SHRINKAGE_TARGETS, "priors": [None, "equal"]},
        reference.predict_gaussian,
    ),
    "spherical LDA": (
        LDA(),
        {"shrinkage": [0.001, 0.3, 1.0], "target": "spherical"},
        reference.predict_gaussian,
    ),
    "RDA": (
        RDA(),
        {"pooling": [0.0, 0.6], "shrinkage": [0.05, 0.5], "target": SHRINKAGE_TARGETS},
        reference.predict_gaussian,
    ),
    "PLS-DA": (
        PLSDA(),
        {"n_components": [1, 2, 5], "rule": ["argmax", "nearest_one", "lda"]},
        reference.predict_pls,
    ),
    "kernel": (
        KernelDiscriminant(calibrate=False),
        {"kernel": ["gaussian", "exponential"], "width": [0.7], "ridge": [0.01, 1.0]},
        reference.predict_kernel_ridge,
    ),
}


def make_cv_arguments(scheme, n_samples):
    groups = np.arange(n_samples) // 3 if scheme in GROUPED_SCHEMES else None
    return CV_SCHEMES[scheme] | {"groups": groups}


@pytest.mark.parametrize("shape", [TALL_SHAPE, WIDE_SHAPE])
@pytest.mark.parametrize("scheme", CV_SCHEMES)
@pytest.mark.parametrize("case", CASES)
def test_grid_matches_reference(case, scheme, shape):
    estimator, grid, predict = CASES[case]
    X, y = make_blobs(*shape, seed=len(case + scheme), separation=0.4)
    path = held_out(estimator, X, y, grid=grid, **make_cv_arguments(scheme, len(y)))
    assert "refitting" not in path.route
    stride = 3 if scheme == "loo" and len(path.grid) > 8 else 1  # the reference is slow
    for index in range(0, len(path.grid), stride):
        expected = reference.cross_validate(predict, X, y, path.splits, path.grid[index])
        assert_close(path.probabilities[:, index], expected)
        assert path.errors[index] == (expected.argmax(axis=1) != y[path.sample_indices]).sum()


@pytest.mark.parametrize("scheme", CV_SCHEMES)
@pytest.mark.parametrize(("estimator_class", "pooling"), [(LDA, 1.0), (QDA, 0.0)])
@pytest.mark.parametrize("priors", [None, "equal"])
def test_unregularized_classifiers_match_reference(estimator_class, pooling, priors, scheme):
    X, y = make_blobs(120, 5, seed=3, separation=0.5)
    path = held_out(estimator_class(priors), X, y, **make_cv_arguments(scheme, len(y)))
    assert (path.route == "rank-one downdates") == (scheme == "loo")
    parameters = {"pooling": pooling, "priors": priors}
    expected = reference.cross_validate(reference.predict_gaussian, X, y, path.splits, parameters)
    assert_close(path.probabilities[:, 0], expected)


@pytest.mark.parametrize("shape", [(90, 6), (90, 70), (60, 100)])
@pytest.mark.parametrize("scheme", ["five", "grouped", "loo"])
@pytest.mark.parametrize(("estimator_class", "pooling"), [(LDA, 1.0), (QDA, 0.0)])
def test_steps_are_fitted_inside_each_fold(estimator_class, pooling, scheme, shape):
    X, y = make_blobs(*shape, seed=5, separation=0.5)
    X[np.random.default_rng(0).random(X.shape) < 0.05] = np.nan
    pipeline = make_pipeline(FillGaps(), LogLike(), Autoscale(), PCA(), estimator_class(shrinkage=0))
    path = held_out(pipeline, X, y, grid={"pca__n_components": [2, 4]}, **make_cv_arguments(scheme, len(y)))
    assert "refitting" not in path.route
    for index, n_components in enumerate([2, 4]):
        steps = (
            reference.fill_medians,
            reference.transform_arcsinh,
            reference.autoscale,
            reference.make_pca_projection(n_components),
        )
        expected = reference.cross_validate(
            reference.predict_gaussian, X, y, path.splits, {"pooling": pooling}, steps
        )
        assert_close(path.probabilities[:, index], expected)


def test_results_follow_grid_order_when_step_parameters_vary_fastest():
    X, y = make_blobs(*TALL_SHAPE, separation=0.4)
    pipeline = make_pipeline(PCA(), LDA())
    path = held_out(
        pipeline, X, y, cv=KFold(4), grid={"lda__shrinkage": [0.0, 0.9], "pca__n_components": [2, 3, 5]}
    )
    for index, point in enumerate(path.grid):
        expected = cross_val_predict(pipeline.set_params(**point), X, y, cv=KFold(4), method="predict_proba")
        assert_close(path.probabilities[:, index], expected)


@pytest.mark.parametrize("shape", [(4000, 150), (3000, 8)])
@pytest.mark.parametrize(("estimator_class", "pooling"), [(LDA, 1.0), (QDA, 0.0)])
def test_blocked_computation_on_large_data_matches_reference(estimator_class, pooling, shape):
    X, y = make_blobs(*shape, seed=1, separation=0.1)
    path = held_out(make_pipeline(Autoscale(), estimator_class()), X, y, cv=3)
    expected = reference.cross_validate(reference.predict_gaussian, X, y, path.splits, {"pooling": pooling})
    assert_close(path.probabilities[:, 0], expected)


@pytest.mark.parametrize("dataset", ["iris", "wine"])
@pytest.mark.parametrize(("method", "estimator_class"), [("lda", LDA), ("qda", QDA)])
def test_leave_one_out_matches_mass(dataset, method, estimator_class):
    X, y, _ = load_table(dataset)
    expected = load_reference(f"discriminant_{dataset}")[method]
    path = held_out(estimator_class(priors=expected["prior"]), X, y)
    assert_close(path.probabilities[:, 0], expected["loo_posterior"])
    misclassified_rows = np.flatnonzero(path.predictions[:, 0] != y) + 1
    assert misclassified_rows.tolist() == np.ravel(expected["loo_wrong_rows"]).tolist()


@pytest.mark.parametrize("estimator", [LDA(), QDA(), PLSDA(2), LDA(shrinkage=0.2, target="spherical")])
@pytest.mark.parametrize("cv", [KFold(60), KFold(5, shuffle=True, random_state=0)])
@pytest.mark.parametrize("defect", ["single nonzero value", "extreme outlier"])
def test_ill_conditioned_folds_match_refit(estimator, cv, defect):
    X, y = make_blobs(60, 4, seed=2)
    if defect == "single nonzero value":
        X[:, 2] = np.arange(60) == 7
    else:
        X[7] *= 1e4
    expected = cross_val_predict(estimator, X, y, cv=cv, method="predict_proba")
    assert_close(held_out(estimator, X, y, cv=cv).probabilities[:, 0], expected, 1e-7)


@pytest.mark.parametrize("estimator", [LDA(), KNN(1), PLSDA(2)])
def test_feature_that_is_constant_in_a_fold_gives_finite_probabilities(estimator):
    X = np.c_[[0, 0, 0, 0, 0, 1.0], [1, 2, 3, 7, 8, 9]]
    path = held_out(make_pipeline(Autoscale(), estimator), X, list("aaabbb"))
    assert np.isfinite(path.probabilities).all()
    assert path.errors[0] == 0


def test_components_are_capped_by_the_smallest_training_set():
    X, y = np.random.default_rng(0).normal(size=(6, 50)), list("aaabbb")
    with pytest.warns(Notice, match="capped at 3"):
        path = held_out(PLSDA(), X, y, cv=3, grid={"n_components": [3, 5]})
    assert_close(path.probabilities[:, 0], path.probabilities[:, 1])


@pytest.mark.parametrize("estimator", [LDA(), KNN(3), LogisticRegression()])
def test_class_missing_from_a_training_set_gets_zero_probability(estimator):
    X, y = make_blobs(30, 3, 2)
    y[0] = 2
    probabilities = held_out(estimator, X, y, cv=KFold(30)).probabilities[:, 0]
    assert probabilities[0, 2] == 0
    assert_close(probabilities.sum(axis=1), np.ones(30))


@pytest.mark.parametrize(
    ("estimator", "uses_shortcut"),
    [
        (LogisticRegression(), False),
        (CalibratedClassifierCV(LogisticRegression(), cv=2), False),
        (make_pipeline(StandardScaler(), KNN(3)), True),
    ],
)
def test_scikit_learn_estimators_and_splitters_are_supported(estimator, uses_shortcut):
    X, y = make_blobs(60, 4)
    X, classes, groups = pd.DataFrame(X, columns=list("wxyz")), np.array(list("abc")), np.arange(60) % 12
    path = held_out(estimator, X, classes[y], cv=GroupKFold(4), groups=groups)
    expected = cross_val_predict(
        estimator, X, classes[y], cv=GroupKFold(4), groups=groups, method="predict_proba"
    )
    assert_close(path.probabilities[:, 0], expected)
    assert path.predictions[:, 0].tolist() == classes[expected.argmax(axis=1)].tolist()
    assert path.exact_shortcut == uses_shortcut


@pytest.mark.parametrize(
    "cv",
    [
        ShuffleSplit(4, train_size=0.5, test_size=0.2, random_state=0),
        RepeatedStratifiedKFold(n_repeats=2, random_state=0),
    ],
)
def test_splitters_may_repeat_or_skip_samples(cv):
    X, y = make_blobs(80, 4, separation=0.4)
    expected = sum(
        (LDA().fit(X[train], y[train]).predict(X[test]) != y[test]).sum() for train, test in cv.split(X, y)
    )
    assert held_out(LDA(), X, y, cv=cv).errors.tolist() == [expected]


def test_regressor_reports_squared_error_and_no_probabilities():
    X, y = make_blobs(40, 3)
    y = y.astype(float)
    expected = ((cross_val_predict(Ridge(3.0), X, y, cv=KFold(4)) - y) ** 2).sum()
    path = held_out(Ridge(), X, y, cv=KFold(4), grid={"alpha": [3.0]})
    assert_close(path.errors, [expected])
    with pytest.raises(DiscernaError, match="regressor has no class scores"):
        _ = path.probabilities


def test_folds_keep_groups_whole_and_are_stratified():
    X, groups = make_blobs(90, 3)[0], np.tile(np.arange(30), 3)
    y = groups % 3
    fold_indices = held_out(LDA(), X, y, cv=5, groups=groups).splits.fold_indices[0]
    assert all(len(set(fold_indices[groups == group])) == 1 for group in range(30))
    assert np.bincount(fold_indices * 3 + y).tolist() == [6] * 15


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"cv": "ten"}, "cv must be"),
        ({"cv": []}, "no folds"),
        ({"cv": [([0, 1, 2], [2, 3])]}, "both its training set and its test set"),
        ({"grid": {"shrink": [1]}}, "no parameter"),
        ({"grid": {"shrinkage": []}}, "no points"),
        ({"grid": {"shrinkage": [2]}}, "from 0 to 1"),
        ({"groups": [1, 2]}, "groups has 2 values"),
        ({"grid": {"shrinkage": [0]}}, "In a fold, .*too few for a covariance"),
    ],
)
def test_invalid_arguments_are_reported(arguments, message):
    with pytest.raises(DiscernaError, match=message):
        held_out(LDA(), *make_blobs(20, 30), **arguments)
