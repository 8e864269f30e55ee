import numpy as np
import pytest
from diagnostics_support import fit_best_pipeline, render_figure_titles
from sklearn.cross_decomposition import PLSRegression
from support import assert_close, load_table, make_blobs

import discerna
from discerna import PLSDA
from discerna.commands.common.diagnostics.plsda import diagnose_plsda
from discerna.commands.common.diagnostics.plsda_report import PLSDAReport
from discerna.core.dataset import make_dataset
from discerna.model_selection.splits import make_splits


def fit_plsda(X, y, method):
    data = make_dataset(X, y)
    return fit_best_pipeline(method, data, splits=make_splits(5, data.codes))


def fit_reference(X, Y, n_components):
    return PLSRegression(n_components, scale=False, tol=1e-20, max_iter=5000).fit(X, Y)


@pytest.mark.parametrize(("n_features", "n_classes"), [(8, 2), (60, 3)])
def test_statistics_match_scikit_learn(n_features, n_classes):
    X, y = make_blobs(40, n_features, n_classes)
    Y, X_centered = np.eye(n_classes)[y], X - X.mean(axis=0)
    best = fit_plsda(X, y, PLSDA(3, rule="lda"))
    diagnostics = diagnose_plsda(best)
    reference = fit_reference(X, Y, 3)
    y_squares = ((Y - Y.mean(axis=0)) ** 2).sum()

    y_residual_squares = [((Y - fit_reference(X, Y, count).predict(X)) ** 2).sum() for count in (1, 2, 3)]
    r2y = 1 - np.array(y_residual_squares) / y_squares
    X_residuals = X_centered - reference.x_scores_ @ reference.x_loadings_.T
    assert_close(diagnostics.r2y, r2y, 1e-6)
    assert_close(diagnostics.r2x[-1], 1 - (X_residuals**2).sum() / (X_centered**2).sum(), 1e-6)
    assert_close(diagnostics.distances[1], (X_residuals**2).sum(axis=1), 1e-6)
    squared_vip = n_features * reference.x_weights_**2 @ np.diff(r2y, prepend=0) / r2y[-1]
    assert_close(diagnostics.vip**2, squared_vip, 1e-6)

    press = 0
    for fold in range(5):
        test_mask = best.splits.fold_indices[0] == fold
        Y_predicted = fit_reference(X[~test_mask], Y[~test_mask], 3).predict(X[test_mask])
        press += ((Y[test_mask] - Y_predicted) ** 2).sum()
    assert_close(diagnostics.q2[-1], 1 - press / y_squares, 1e-6)

    target_scores = X_centered @ reference.coef_[0]
    X_explained = np.outer(target_scores, target_scores @ X_centered / (target_scores @ target_scores))
    ratios = X_explained.var(axis=0) / (X_centered - X_explained).var(axis=0)
    variables = PLSDAReport(diagnostics).build_tables()["PLS-DA variables"]
    assert_close(variables["Selectivity ratio, 0"], ratios, 1e-6)

    assert diagnostics.n_predictive == n_classes - 1
    orthogonal_scores = (diagnostics.scores.values @ diagnostics.rotation)[:, n_classes - 1 :]
    assert_close(orthogonal_scores.T @ Y, np.zeros((4 - n_classes, n_classes)), 1e-8)


def test_q2_exposes_a_fit_to_noise():
    X = np.random.default_rng(0).normal(size=(40, 500))
    diagnostics = diagnose_plsda(fit_plsda(X, np.arange(40) % 2, PLSDA(3)))
    assert diagnostics.q2[-1] < 0.15
    assert diagnostics.r2y[-1] > 0.95


def test_outlier_is_listed():
    X, y = make_blobs(60, 20)
    X[17] += np.random.default_rng(1).normal(0, 8, 20)
    diagnostics = diagnose_plsda(fit_plsda(X, y, PLSDA(3, scale=True)))
    assert diagnostics.json_entries["plsda"]["outliers"] == [18]  # IDs count from 1


@pytest.mark.parametrize("n_components", [1, 4])
def test_figures_with_one_component_or_all(n_components):
    X, y, _ = load_table("iris")
    titles = render_figure_titles(diagnose_plsda(fit_plsda(X, y, PLSDA(n_components))))
    assert {"R² and Q²", "Scores", "Distances", "VIP", "Selectivity ratio", "Loadings"} <= titles
    assert ("Orthogonalised scores" in titles) == (n_components > 1)


def test_profiles_use_the_axis_after_preprocessing():
    data = discerna.read("example:simulated-spectra")
    result = discerna.fit(
        data, method="plsda", preprocess="keep:1400-2000,snv", test=(data.X[:9], data.y[:9])
    )
    expected_axis = data.axis[(data.axis >= 1400) & (data.axis <= 2000)]
    assert np.array_equal(result.figures()["VIP"].data[0].x, expected_axis)
