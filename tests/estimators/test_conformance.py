"""The contract of every registered estimator. A new registry entry is tested automatically."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from conformance import METHODS, STEPS
from sklearn.base import clone, is_clusterer
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import check_estimator
from support import assert_close, make_blobs

from discerna import DiscernaError, held_out
from discerna.core.base import Classifier, Predictor, ProblemSize, Regressor, Step
from discerna.estimators.registry import get_method_classes, make_classifier

pytestmark = pytest.mark.usefixtures("small_ensembles")

ESTIMATORS = METHODS | STEPS
CLASSIFIERS = get_method_classes(Classifier)
DECLARED_INVARIANCES = [
    (name, invariance)
    for name, estimator_class in METHODS.items()
    for invariance in sorted(estimator_class.metadata.invariances)
]
FAST_CLASSIFIERS = [
    name
    for name, classifier_class in CLASSIFIERS.items()
    if classifier_class.cross_validate_folds is not Predictor.cross_validate_folds
]
FEATURE_TRANSFORMS = {
    "offset": [lambda X: X + 1e9],
    "unit": [lambda X: X * 1e-6, lambda X: X * 1e6],
    "column units": [lambda X: X * np.resize([1e-6, 1e6, 1], X.shape[1])],
    "column order": [lambda X: X[:, ::-1]],
    "constant column": [lambda X: np.c_[X, np.full(len(X), 0.1)]],
    "duplicated column": [lambda X: np.c_[X, X[:, 1]]],
}


def compute_outputs(estimator_class, X_train, y_train, X_test):
    """Fit a default estimator and return its output for `X_test`. Transformed values lose their sign."""
    estimator = estimator_class()
    if is_clusterer(estimator):
        return estimator.fit(np.vstack([X_train, X_test])).labels_[len(X_train) :]
    if isinstance(estimator, Regressor):
        return estimator.fit(X_train, y_train.astype(float)).predict(X_test)
    estimator.fit(X_train, y_train)
    if isinstance(estimator, Step):
        return np.abs(estimator.transform(X_test))
    if hasattr(estimator, "predict_proba"):
        return estimator.predict_proba(X_test)
    return estimator.decision_function(X_test)


def make_equivalent_datasets(invariance, X_train, y_train, X_test, seed):
    """Return the (X_train, y_train, X_test) triples that `invariance` declares equivalent to the input."""
    if invariance == "row order":
        order = np.random.default_rng(seed).permutation(len(X_train))
        return [(X_train[order], y_train[order], X_test)]
    if invariance == "class names":
        return [(X_train, 2 - y_train, X_test)]
    return [(transform(X_train), y_train, transform(X_test)) for transform in FEATURE_TRANSFORMS[invariance]]


def undo_label_reversal(estimator_class, outputs):
    """Convert outputs for the labels 2 - y to outputs for the labels y."""
    if issubclass(estimator_class, Regressor):
        return 2 - outputs
    if issubclass(estimator_class, Step):
        return outputs
    return outputs[:, ::-1]


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", ESTIMATORS)
def test_scikit_learn_checks(name):
    # As in scikit-learn, weights equal repeated samples only approximately for a random or iterative fit.
    # The kernel discriminant calibrates by leave-one-out, which would leave the copies of a sample in.
    is_approximate = name in ("svm", "forest", "boosting", "mlp", "kernel")
    expected = {"check_sample_weight_equivalence_on_dense_data": "approximate"} if is_approximate else None
    results = check_estimator(ESTIMATORS[name](), on_fail=None, expected_failed_checks=expected)
    failures = {
        result["check_name"]: result["exception"] for result in results if result["status"] == "failed"
    }
    assert not failures


@pytest.mark.parametrize("name", ESTIMATORS)
def test_metadata_refers_to_constructor_parameters(name):
    estimator_class = ESTIMATORS[name]
    metadata = estimator_class.metadata
    declared_names = {parameter.name for parameter in metadata.parameters} | set(metadata.command_defaults)
    assert declared_names <= set(estimator_class().get_params())
    assert estimator_class.__doc__


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize(("name", "invariance"), DECLARED_INVARIANCES)
def test_declared_invariances(name, invariance, seed):
    estimator_class = METHODS[name]
    X, y = make_blobs(110, 6, seed=seed, separation=1.5)
    X = np.round(X * 2**16) / 2**16  # adding the offset to these values is exact
    dataset = X[:90], y[:90], X[90:]
    expected = compute_outputs(estimator_class, *dataset)
    for equivalent_dataset in make_equivalent_datasets(invariance, *dataset, seed):
        actual = compute_outputs(estimator_class, *equivalent_dataset)
        if is_clusterer(estimator_class()):
            assert adjusted_rand_score(actual, expected) == 1
        elif invariance == "class names":
            assert_close(undo_label_reversal(estimator_class, actual), expected, 1e-5)
        else:
            assert_close(actual, expected, 1e-5)


@pytest.mark.parametrize(("n_samples", "n_features"), [(70, 5), (40, 60)])
@pytest.mark.parametrize("name", FAST_CLASSIFIERS)
def test_fast_cross_validation_equals_refitting(name, n_samples, n_features):
    X, y = make_blobs(n_samples, n_features, seed=4, separation=0.6)
    classifier = make_classifier(name)
    size = ProblemSize(n_samples * 3 // 4 - 1, n_features, n_classes=3, min_class_size=7)
    try:
        grid = classifier.build_search_grid(size)
    except DiscernaError:
        grid = [{}]
    # LIBSVM stops at its convergence tolerance, at a point that depends on rounding.
    tolerance = 1e-2 if name == "svm" else 1e-8
    result = held_out(classifier, X, y, cv=4, grid=grid)
    for point_index in range(0, len(grid), 3):
        for test_indices in result.splits.get_test_indices(0):
            train_indices = np.setdiff1d(np.arange(n_samples), test_indices)
            refitted = (
                clone(classifier).set_params(**grid[point_index]).fit(X[train_indices], y[train_indices])
            )
            expected = refitted.predict_proba(X[test_indices])
            assert_close(result.probabilities[test_indices, point_index], expected, tolerance)


@pytest.mark.parametrize("name", CLASSIFIERS)
@pytest.mark.parametrize("frame_class", [pd.DataFrame, pl.DataFrame])
def test_wide_data_frame_is_fitted_with_its_feature_names(name, frame_class):
    X, y = make_blobs(30, 40, separation=3)
    feature_names = [f"v{index}" for index in range(40)]
    frame = frame_class(dict(zip(feature_names, X.T)))
    labels = np.array(list("abc"))[y]
    classifier = CLASSIFIERS[name]().fit(frame, labels)
    assert classifier.feature_names_in_.tolist() == feature_names
    assert np.mean(classifier.predict(frame) == labels) > 0.8
