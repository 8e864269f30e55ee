"""The selection among regressors, and its nested cross-validation."""

import numpy as np
import pytest
from sklearn.cross_decomposition import PLSRegression
from support import assert_close

from discerna.core.base import ProblemSize
from discerna.core.dataset import make_dataset
from discerna.model_selection.search.regression import (
    RegressionSpace,
    run_regression_search,
    select_regressors,
)
from discerna.model_selection.search.settings import SearchSettings


def test_independent_errors_of_different_specs_are_averaged():
    errors = np.random.default_rng(0).normal(size=(4, 200)) * [[1.2], [1], [1.3], [9]]
    assert select_regressors(errors, np.array([0, 0, 1, 2]), 200, average=True) == [1, 2]
    assert select_regressors(errors, np.array([0, 0, 1, 2]), 200, average=False) == [1]


@pytest.mark.parametrize("scale", [1, 1e-15])
def test_simplest_of_equivalent_candidates_is_selected(scale):
    errors = scale * np.random.default_rng(0).normal(size=50) * np.array([[1.005], [1], [1.001]])
    assert select_regressors(errors, np.arange(3), 50, average=True) == [0]


def test_nested_predictions_equal_a_search_without_each_fold():
    rng = np.random.default_rng(1)
    X = rng.normal(size=(32, 5)) @ rng.normal(size=(5, 5))
    y = X[:, 0] + 2 * rng.normal(size=32)
    settings = SearchSettings(methods=["pls"], preprocess=["none"], folds=4)
    ranking = run_regression_search(make_dataset(X, target=y), settings)
    folds = ranking.plan.splits.fold_indices[0]

    def predict_fold(n_components, fold, excluded_fold):
        mask = (folds != fold) & (folds != excluded_fold)
        return PLSRegression(n_components, scale=False).fit(X[mask], y[mask]).predict(X[folds == fold])

    for outer in range(4):
        losses = np.array(
            [
                sum(
                    ((predict_fold(count, inner, outer) - y[folds == inner]) ** 2).sum()
                    for inner in {0, 1, 2, 3} - {outer}
                )
                for count in range(1, 6)
            ]
        )
        n_components = 1 + np.argmax(losses <= (1 + 1 / 24) * losses.min())
        assert_close(ranking.y_predicted[folds == outer], predict_fold(n_components, outer, outer))


@pytest.mark.parametrize(
    ("n_features", "settings", "expected_point"),
    [
        (20, {}, {}),
        (1000, {}, {"n_estimators": 39}),
        (2000, {}, {"n_estimators": 30}),
        (2000, {"methods": ["forest"]}, {}),
    ],
)
def test_default_search_grows_fewer_trees_on_a_large_table(n_features, settings, expected_point):
    rng = np.random.default_rng(0)
    data = make_dataset(rng.normal(size=(20, n_features)), target=rng.normal(size=20))
    specs, _ = RegressionSpace(data, SearchSettings(**settings)).build_specs(
        ProblemSize(2000, n_features, 1, 2000)
    )
    assert [spec.grids[0].points for spec in specs if spec.name == "forest"] == [[expected_point]]
