import numpy as np
import pytest
import reference_implementations
from scipy.stats import percentileofscore
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from support import assert_close, make_blobs

from discerna import PLSDA, held_out
from discerna.preprocessing import (
    Autoscale,
    Centre,
    FillGaps,
    LogLike,
    Pareto,
    Ranks,
    WeighByRelevance,
    WhitenWithinClasses,
)


@pytest.mark.parametrize("shape", [(30, 4), (12, 90), (200, 80)])
def test_steps_equal_their_formulas(shape):
    X, y = make_blobs(*shape)
    X_new = make_blobs(*shape, seed=1)[0]
    X_centered, std = X_new - X.mean(axis=0), X.std(axis=0, ddof=1)
    between_squares = sum((y == k).sum() * (X[y == k].mean(axis=0) - X.mean(axis=0)) ** 2 for k in range(3))
    assert_close(Centre().fit(X).transform(X_new), X_centered)
    assert_close(Autoscale().fit(X).transform(X_new), X_centered / std)
    assert_close(Pareto().fit(X).transform(X_new), X_centered / np.sqrt(std))
    assert_close(LogLike().fit(X).transform(X_new), reference_implementations.transform_arcsinh(X, X_new)[1])
    assert_close(
        WeighByRelevance().fit(X, y).transform(X_new),
        X_centered / std * between_squares / (std**2 * (len(X) - 1)),
    )
    X[1::3, ::2] = X_new[::4] = np.nan
    assert_close(FillGaps().fit(X).transform(X_new), reference_implementations.fill_medians(X, X_new)[1])


def test_degenerate_columns_stay_finite():
    X = np.c_[np.zeros(6), np.full(6, 0.1), np.full(6, np.nan), [0, 0, 0, -1, 2, 3]]
    X_transformed = make_pipeline(FillGaps(), LogLike(), Autoscale()).fit_transform(X)
    assert not X_transformed[:, :3].any()
    assert X_transformed[:, 3].std(ddof=1) == pytest.approx(1)


@pytest.mark.parametrize(
    "step", [Centre(), Pareto(), WeighByRelevance(0.5), Ranks(), WhitenWithinClasses(10)]
)
@pytest.mark.parametrize("shape", [(50, 6), (30, 80)])
def test_steps_in_folds_equal_refits(step, shape):
    X, y = make_blobs(*shape, separation=0.4)
    X = X.round()  # for ties
    pipeline = make_pipeline(step, PLSDA(2))
    expected = cross_val_predict(pipeline, X, y, cv=KFold(4), method="predict_proba")
    assert_close(held_out(pipeline, X, y, cv=KFold(4)).probabilities[:, 0], expected)


@pytest.mark.parametrize("n_samples", [3, 40])
def test_ranks_are_percentiles_of_the_training_values(n_samples):
    X, X_new = make_blobs(50, 4)[0].round(), make_blobs(n_samples, 4, seed=1)[0].round()
    expected = [percentileofscore(column, values, "mean") / 100 for column, values in zip(X.T, X_new.T)]
    assert_close(Ranks().fit(X).transform(X_new), np.transpose(expected))


def test_whitened_pooled_covariance_is_the_identity():
    X, y = make_blobs(200, 6)
    X_whitened = WhitenWithinClasses(shrinkage=1e-6).fit_transform(X, y)
    residuals = np.vstack([X_whitened[y == k] - X_whitened[y == k].mean(axis=0) for k in range(3)])
    assert_close(residuals.T @ residuals / 200, np.eye(6), 1e-4)
