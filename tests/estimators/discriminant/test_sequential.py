import numpy as np
import pytest
from support import assert_close, load_reference, load_table, make_blobs

from discerna import LDA, PCA, QDA, DiscernaError, SequentialDiscriminant


def find_misclassified_rows(classifier, X, y, train_mask):
    """Fit on the training samples, and return the row numbers, from 1, of all misclassified samples."""
    predictions = classifier.fit(X[train_mask], y[train_mask]).predict(X)
    return (np.flatnonzero(predictions != y) + 1).tolist()


@pytest.mark.parametrize("order", [None, [1, 2, 3]])
def test_errors_match_the_tutorial(order):
    X, y, train_mask = load_table("iris")
    reference = load_reference("published_tutorial")
    pca_scores = PCA(2).fit(X[train_mask]).transform(X)
    for classifier, features, expected in [
        (SequentialDiscriminant(order), X, reference["lda"]["computed"]),
        (SequentialDiscriminant(order), pca_scores, reference["pca_lda"]["computed"]),
        (QDA(priors="equal"), X, reference["qda"]["computed"]["correct"]),
    ]:
        assert find_misclassified_rows(classifier, features, y, train_mask) == expected["wrong_rows"]


@pytest.mark.parametrize(("rule", "step_class"), [("lda", LDA), ("qda", QDA)])
def test_prediction_is_the_first_class_that_its_step_predicts(rule, step_class):
    X, y = make_blobs(300, 3, 4)
    order = [2, 0, 3, 1]
    expected = np.full(300, -1)
    train_mask = np.ones(300, dtype=bool)
    for label in order[:-1]:
        step = step_class(priors="equal").fit(X[train_mask], y[train_mask] == label)
        expected[(expected < 0) & step.predict(X)] = label
        train_mask &= y != label
    expected[expected < 0] = order[-1]
    assert np.array_equal(SequentialDiscriminant(order, rule).fit(X, y).predict(X), expected)


def test_two_classes_give_the_posteriors_of_lda():
    X, y = make_blobs(60, 3, 2)
    expected = LDA(priors="equal").fit(X, y).predict_proba(X)
    assert_close(SequentialDiscriminant().fit(X, y).predict_proba(X), expected)


def test_outermost_class_is_separated_first():
    X, y, _ = load_table("iris")
    labels = np.array(["z", "a", "m"])[y - 1]  # setosa sorts last
    assert SequentialDiscriminant().fit(X, labels).order_[0] == 2


def test_incomplete_order_is_rejected():
    with pytest.raises(DiscernaError, match="each of the classes"):
        SequentialDiscriminant([0, 1]).fit(*make_blobs(30, 2))
