import numpy as np
import pytest
from reference_implementations import predict_pls
from support import assert_close, load_reference, load_table, make_blobs

from discerna import PCA, PLSDA, Notice, SequentialDiscriminant


@pytest.mark.parametrize("dataset", ["iris", "wine"])
@pytest.mark.parametrize("rule", ["argmax", "nearest_one"])
def test_responses_and_predictions_match_r(dataset, rule):
    X, y, train_mask = load_table(dataset)
    for case in load_reference("plsda")[dataset]:
        model = PLSDA(case["ncomp"], rule, scale=dataset == "wine").fit(X[train_mask], y[train_mask])
        assert_close(model.predict_responses(X[~train_mask]), case["test_response"], 1e-6)
        assert model.predict(X).tolist() == case[f"class_{rule}"]


@pytest.mark.parametrize("n_components", [2, 3, 4])
def test_errors_match_the_tutorial(n_components):
    X, y, train_mask = load_table("iris")
    model = PLSDA(n_components, "nearest_one").fit(X[train_mask], y[train_mask])
    responses = model.predict_responses(X)
    pca_scores = PCA(2).fit(responses[train_mask]).transform(responses)
    discriminant = SequentialDiscriminant().fit(pca_scores[train_mask], y[train_mask])
    predictions_by_case = {"plsda": model.predict(X), "plsda_pca_lda": discriminant.predict(pca_scores)}
    for case, predictions in predictions_by_case.items():
        expected = load_reference("published_tutorial")[case]["computed"][str(n_components)]["wrong_rows"]
        assert (np.flatnonzero(predictions != y) + 1).tolist() == expected


@pytest.mark.parametrize(("n_samples", "n_features"), [(50, 8), (20, 60)])
def test_fitted_attributes_satisfy_the_pls_identities(n_samples, n_features):
    X, y = make_blobs(n_samples, n_features)
    model = PLSDA(4).fit(X, y)
    weights, loadings, scores = model.x_weights_, model.x_loadings_, model.transform(X)
    assert_close(weights.T @ weights, np.eye(4))
    assert_close(model.x_rotations_, weights @ np.linalg.inv(loadings.T @ weights))
    assert_close(loadings, (X - X.mean(axis=0)).T @ scores / (scores**2).sum(axis=0))
    assert_close(scores @ model.y_loadings_.T + model.y_mean_, model.predict_responses(X))
    assert_close(model.predict_proba(X), predict_pls(X, y, X, 4))


def test_only_the_lda_rule_recognizes_a_class_between_two_others():
    y = np.arange(90) % 3
    X = np.c_[5 * y, np.zeros(90)] + np.random.default_rng(0).normal(size=(90, 2))
    assert np.mean(PLSDA(2, "argmax").fit(X, y).predict(X[y == 1]) == 1) < 0.6
    assert np.mean(PLSDA(2, "lda").fit(X, y).predict(X[y == 1]) == 1) > 0.95


def test_fitting_stops_at_the_rank():
    with pytest.warns(Notice, match="stopped at 1 of 2"):
        model = PLSDA(2).fit([[1, 5], [2, 5], [3, 5], [4, 5]], list("aabb"))
    assert model.predict([[1, 5], [4, 5]]).tolist() == ["a", "b"]
