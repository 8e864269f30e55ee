import numpy as np
import pandas as pd
import pytest
from reference_implementations import predict_gaussian
from sklearn.pipeline import make_pipeline
from support import assert_close, load_reference, load_table, make_blobs

from discerna import KNN, LDA, PCA, PLSDA, QDA, RDA, DiscernaError, NearestPrototype, Notice
from discerna.numerics.scatter import compute_class_stats
from discerna.preprocessing import Autoscale


@pytest.mark.parametrize("dataset", ["iris", "wine"])
@pytest.mark.parametrize(("method", "classifier_class"), [("lda", LDA), ("qda", QDA)])
def test_posteriors_match_mass(dataset, method, classifier_class):
    X, y, train_mask = load_table(dataset)
    X_train, y_train, X_test = X[train_mask], y[train_mask], X[~train_mask]
    expected = load_reference(f"discriminant_{dataset}")[method]
    assert_close(classifier_class().fit(X, y).predict_proba(X), expected["posterior"])
    assert_close(classifier_class().fit(X_train, y_train).predict_proba(X_test), expected["test_posterior"])
    model = classifier_class(priors=[0.2, 0.1, 0.7]).fit(X_train, y_train)
    assert_close(model.predict_proba(X_test), expected["test_posterior_given_prior"])


@pytest.mark.parametrize(
    ("case", "estimator"),
    [
        ("bayes_quadratic", QDA()),
        ("bayes_linear", LDA()),
        ("nearest_neighbour", KNN(1)),
        ("nearest_prototype", NearestPrototype()),
        ("nearest_neighbour_autoscaled", make_pipeline(Autoscale(), KNN(1))),
        ("nearest_prototype_autoscaled", make_pipeline(Autoscale(), NearestPrototype())),
    ],
)
def test_wine_predictions_match_the_reference(case, estimator):
    X, y, train_mask = load_table("wine")
    predictions = estimator.fit(X[train_mask], y[train_mask]).predict(X[~train_mask])
    assert predictions.tolist() == load_reference("wine_lab")[case]["test_class"]


def test_qda_errors_match_the_tutorial():
    X, y, train_mask = load_table("iris")
    misclassified_rows = []
    for features in (X, PCA(2).fit(X[train_mask]).transform(X)):
        predictions = QDA().fit(features[train_mask], y[train_mask]).predict(features)
        misclassified_rows.append((np.flatnonzero(predictions != y) + 1).tolist())
    expected = load_reference("published_tutorial")["qda"]["computed"]["correct"]["wrong_rows"]
    assert expected in misclassified_rows


@pytest.mark.parametrize(("n_samples", "n_features"), [(80, 5), (24, 60)])
@pytest.mark.parametrize("target", ["diagonal", "spherical"])
@pytest.mark.parametrize(("model", "pooling"), [(LDA(), 1.0), (RDA(pooling=0.3), 0.3)])
def test_shrunk_fit_matches_the_reference_implementation(model, pooling, target, n_samples, n_features):
    X, y = make_blobs(n_samples, n_features, separation=0.4)
    X_test, _ = make_blobs(n_samples, n_features, seed=1)
    model.set_params(shrinkage=0.2, target=target).fit(X, y)
    assert_close(model.predict_proba(X_test), predict_gaussian(X, y, X_test, pooling, 0.2, target))


@pytest.mark.parametrize("model", [LDA(), QDA(), RDA(), NearestPrototype(), PLSDA(3, "lda")])
def test_fit_from_merged_statistics_equals_fit(model):
    X, y = make_blobs(200, 6, separation=0.4)
    first = compute_class_stats(X[:70], y[:70], 3, by_class=True)
    second = compute_class_stats(X[70:], y[70:], 3, by_class=True)
    expected = model.fit(X, y).predict_proba(X)
    assert_close(model.fit_stats(first + second).predict_proba(X), expected)


@pytest.mark.parametrize("classifier_class", [LDA, QDA])
def test_feature_without_within_class_variance_separates_the_classes(classifier_class):
    model = classifier_class().fit([[2], [2], [5], [5]], list("aabb"))
    assert model.predict([[2], [2.5], [5]]).tolist() == list("aab")
    y = np.arange(80) % 2
    X = np.c_[np.random.default_rng(0).normal(size=(80, 5)), 3.0 * y]
    assert np.array_equal(classifier_class().fit(X[:40], y[:40]).predict(X[40:]), y[40:])


def test_feature_that_varies_in_one_sample_gives_a_notice():
    frame = pd.DataFrame({"fat": [1, 2, 3, 7, 8, 9], "pH": [0, 1e-9, 0, 0, 0, 0]})
    with pytest.warns(Notice, match="Variable 2 varies in one row"):
        LDA().fit(frame.to_numpy(), list("aaabbb"))
    with pytest.warns(Notice, match=r"Variable 2 \(pH\) varies in one row only \(row 2\)"):
        LDA().fit(frame, list("aaabbb"))


@pytest.mark.parametrize("n_features", [38, 42, 400])
@pytest.mark.parametrize("classifier_class", [LDA, QDA])
def test_too_few_samples_require_shrinkage(classifier_class, n_features):
    X, y = make_blobs(440, n_features, 2, separation=6 / n_features**0.5)
    with pytest.warns(Notice, match="too few"):
        assert classifier_class().fit(X[:40], y[:40]).score(X[40:], y[40:]) > 0.93
    is_singular = n_features > 38 or classifier_class is QDA
    if is_singular:
        with pytest.raises(DiscernaError, match="too few for a covariance"):
            classifier_class(shrinkage=0).fit(X[:40], y[:40])


def test_singular_class_is_named():
    X, y = [[0, 1], [1, 1], [2, 1], [5, 0], [6, 3], [8, 1]], list("aaabbb")
    with pytest.raises(DiscernaError, match=r"class a, variable 2 is constant.*RDA"):
        QDA(shrinkage=0).fit(X, y)
    with pytest.warns(Notice, match=r"RDA.*class a, variable 2"):
        assert QDA().fit(X, y).predict(X).tolist() == y


@pytest.mark.parametrize("priors", [[0.5, 0.5], [1, 0, 1], "uniform"])
def test_invalid_priors_are_rejected(priors):
    with pytest.raises(DiscernaError, match="priors"):
        LDA(priors).fit(*make_blobs(30, 2))
