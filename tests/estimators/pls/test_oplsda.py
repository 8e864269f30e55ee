import numpy as np
import pytest
from support import assert_close, load_reference, load_table, make_blobs

from discerna import OPLSDA, PLSDA, Notice, held_out


@pytest.mark.parametrize("n_orthogonal", [1, 3])
def test_components_match_the_reference(n_orthogonal):
    X, y, _ = load_table("wine")
    X, y = X[y < 3], y[y < 3]
    expected = load_reference("oplsda")[str(n_orthogonal)]
    model = OPLSDA(n_orthogonal, scale=True).fit(X, y)
    signs = np.sign((model.x_weights_ * expected["weights"]).sum(axis=0))
    assert signs[0] == 1
    assert_close(model.x_weights_ * signs, expected["weights"], 1e-6)
    assert_close(model.x_loadings_ * signs, expected["loadings"], 1e-6)
    assert_close(model.transform(X[:5]) * signs, expected["first_scores"], 1e-6)
    assert_close(model.vip_, expected["vip"], 1e-6)
    assert_close([model.r2x_.sum(), model.r2y_], [expected["r2x"], expected["r2y"]], 1e-6)


@pytest.mark.parametrize("n_orthogonal", [1, 3])
def test_components_match_r(n_orthogonal):
    X, y, _ = load_table("wine")
    X, y = X[y < 3], y[y < 3]
    expected = load_reference("oplsda_r")[str(n_orthogonal)]
    model = OPLSDA(n_orthogonal, scale=True).fit(X, y)
    assert_close(np.abs(model.x_weights_.T @ expected["weights"]), np.eye(n_orthogonal + 1), 1e-6)
    assert_close(model.transform(X[:5])[:, 0], expected["first_scores"], 1e-6)
    assert_close(model.x_loadings_[:, 0], expected["loadings"], 1e-6)
    assert_close(model.correlations_[:, 0], expected["correlations"], 1e-6)
    assert_close([model.r2x_.sum(), model.r2y_], [expected["r2x"], expected["r2y"]], 1e-6)


@pytest.mark.parametrize(("n_features", "n_classes"), [(8, 2), (60, 2), (8, 4), (60, 3)])
def test_components_satisfy_the_identities(n_features, n_classes):
    X, y = make_blobs(40, n_features, n_classes)
    model = OPLSDA(2, rule="lda").fit(X, y)
    n_predictive, scores, X_centered = n_classes - 1, model.transform(X), X - X.mean(axis=0)
    assert (model.n_predictive_, model.n_orthogonal_) == (n_predictive, 2)
    assert_close(model.predict_proba(X), PLSDA(n_predictive + 2, rule="lda").fit(X, y).predict_proba(X))
    assert_close(scores @ model.y_loadings_.T + model.y_mean_, model.predict_responses(X))
    assert_close(scores[:, n_predictive:].T @ np.eye(n_classes)[y], np.zeros((2, n_classes)))
    assert_close(np.corrcoef(scores.T), np.eye(n_predictive + 2))
    assert_close(model.x_loadings_, X_centered.T @ scores / (scores**2).sum(axis=0))
    assert_close(model.covariances_, np.cov(X.T, scores.T)[:n_features, n_features:-2])
    assert_close(model.correlations_, np.corrcoef(X.T, scores.T)[:n_features, n_features:-2])
    assert_close(np.mean(model.vip_**2), 1)

    path = held_out(OPLSDA(), X, y, cv=4, grid={"n_orthogonal": [0, 2]})
    expected = held_out(PLSDA(), X, y, cv=4, grid={"n_components": [n_predictive, n_predictive + 2]})
    assert path.exact_shortcut
    assert_close(path.scores, expected.scores)


def test_fit_stops_at_the_rank():
    with pytest.warns(Notice, match="OPLS-DA stopped at 1 of 3"):
        model = OPLSDA(2).fit([[1, 5], [2, 5], [3, 5], [4, 5]], list("aabb"))
    assert model.get_feature_names_out().tolist() == ["Predictive 1"]
    assert_close(model.correlations_, [[1], [0]])
