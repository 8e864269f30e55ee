import numpy as np
import pytest
from sklearn.svm import SVC
from support import assert_close, make_blobs

from discerna import SVM, DiscernaError
from discerna.estimators.kernel import svm
from discerna.numerics.folds import FoldData, Folds


@pytest.mark.parametrize("n_classes", [2, 3, 7])
@pytest.mark.parametrize("params", [{}, {"C": 30, "gamma": 0.05, "class_weight": "balanced"}])
def test_predictions_match_scikit_learn(n_classes, params):
    X, y = make_blobs(1200, 5, n_classes)
    model = SVM(**params).fit(X[:200], y[:200])
    reference = SVC(**params, break_ties=True).fit(X[:200], y[:200])
    assert np.array_equal(model.predict(X), reference.predict(X))
    if n_classes == 2:
        assert_close(model.class_scores(X)[:, 1], reference.decision_function(X), 1e-6)


def test_scores_do_not_depend_on_precomputing_the_kernel(monkeypatch):
    X, y = make_blobs(150, 5)
    expected = SVM().fit(X, y).class_scores(X)
    monkeypatch.setattr(svm, "_MAX_PRECOMPUTED_SAMPLES", 10)
    assert_close(SVM().fit(X + 1e6, y).class_scores(X + 1e6), expected, 1e-5)


@pytest.mark.parametrize(("separation", "n_features"), [(0.7, 6), (5, 6), (0.7, 100)])
def test_fast_cross_validation_equals_refitting(separation, n_features):
    X, y = make_blobs(91, n_features, 4, separation=separation)
    test_sets = np.array_split(np.random.default_rng(0).permutation(91), 4)
    grid = [{"C": 1}, {"C": 100}, {"C": 10}, {"C": 10, "gamma": 0.01}, {"C": 10, "class_weight": "balanced"}]
    scores = SVM().cross_validate_folds(Folds.from_test_indices(FoldData(X, y, 4), test_sets), grid)
    for params, point_scores in zip(grid, scores):
        for fold, test_indices in enumerate(test_sets):
            refitted = SVM(**params).fit(np.delete(X, test_indices, axis=0), np.delete(y, test_indices))
            assert_close(
                point_scores[fold, : len(test_indices)], refitted.class_scores(X[test_indices]), 1e-6
            )


def test_too_many_samples_are_rejected():
    with pytest.raises(DiscernaError, match="at most 50,000 samples"):
        SVM().fit(*make_blobs(50_001, 2))
