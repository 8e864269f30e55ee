"""Frames, estimators and splitters of scikit-learn in `compare`, and its result as an estimator."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, RidgeClassifier
from sklearn.model_selection import PredefinedSplit, ShuffleSplit, cross_val_predict, cross_val_score
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.utils import estimator_checks

import discerna
from discerna.estimators.registry import make_classifier
from discerna.io.options import ReadOptions
from discerna.io.read import read_frame
from discerna.io.schema import Schema
from discerna.preprocessing import Autoscale

pytestmark = pytest.mark.filterwarnings("ignore::discerna.Notice")

RNG = np.random.default_rng(0)
N_SAMPLES = 60
Y = np.resize([10, 20], N_SAMPLES)
NUMBERS = RNG.normal(size=(N_SAMPLES, 2)) + (Y[:, None] == 20)
COLORS = np.where((Y == 20) ^ (np.arange(N_SAMPLES) % 11 == 0), "red", "blue")
FRAME = pd.DataFrame(
    {"u": NUMBERS[:, 0], "color": COLORS, "v": NUMBERS[:, 1]}, RNG.permutation(N_SAMPLES) + 100
)
SPLITTER = PredefinedSplit(np.arange(N_SAMPLES) // 20)


@pytest.fixture(scope="module")
def result():
    return discerna.compare(FRAME, Y, methods="lda", preprocess="autoscale", folds=3, test=(FRAME[:9], Y[:9]))


def test_predictions_keep_the_index_and_the_label_type(result):
    new = FRAME[:3].assign(color=["red", "green", "blue"], u=[1.0, 0.0, 1e4])
    table = result.model.predict(new)
    assert table.index.equals(new.index)
    assert table["closest"].dtype == Y.dtype
    assert table["verdict"].dtype == "Int64" and pd.isna(table["verdict"].iloc[2])
    assert table["unseen"].tolist() == ["", "color=green", ""]


def test_best_estimator_predicts_as_the_model_after_pickling_or_refitting(result):
    expected = result.model.predict(FRAME)
    unfitted = clone(result.best_estimator_)
    with pytest.raises(NotFittedError):
        unfitted.predict(FRAME)
    for estimator in (pickle.loads(pickle.dumps(result.best_estimator_)), unfitted.fit(FRAME, Y)):
        assert_allclose(estimator.predict_proba(FRAME), expected[["p_10", "p_20"]])
        assert_array_equal(estimator.predict(FRAME), expected["closest"], strict=True)
    assert cross_val_score(result.best_estimator_, FRAME, Y, cv=2).mean() > 0.8


def test_an_estimator_of_the_user_is_validated_on_the_folds_of_the_user(tmp_path):
    estimator = make_pipeline(StandardScaler(), GaussianNB(priors=[0.5, 0.5]))
    result = discerna.compare(NUMBERS, Y, methods=estimator, folds=SPLITTER)
    expected = cross_val_predict(estimator, NUMBERS, Y, cv=SPLITTER)
    assert result.best["method"] == "GaussianNB"
    assert result.candidates[0]["balanced_accuracy"] == pytest.approx((expected == Y).mean(), abs=1e-6)
    with pytest.raises(discerna.DiscernaError, match=r"GaussianNB.*pickle"):
        result.model.save(tmp_path / "model.discerna")
    with pytest.warns(discerna.Notice, match=r"GaussianNB.*pickle"):
        result.save(tmp_path / "results")
    assert (tmp_path / "results" / "report.html").exists()
    weights = np.linspace(0.1, 3, N_SAMPLES)
    weighted = clone(result.best_estimator_).fit(NUMBERS, Y, sample_weight=weights)
    estimator.fit(NUMBERS, Y, gaussiannb__sample_weight=weights)
    assert_array_equal(weighted.model_.pipelines[0].method.estimator_[-1].theta_, estimator[-1].theta_)


def test_a_lazy_frame_is_refused():
    with pytest.raises(discerna.DiscernaError, match="collect"):
        discerna.compare(pytest.importorskip("polars").LazyFrame({"u": NUMBERS[:, 0]}), Y)


def test_a_column_transformer_gets_the_named_columns(tmp_path):
    frame = FRAME.assign(size=np.resize(["small", "large", "medium"], N_SAMPLES))
    columns = make_column_transformer((OneHotEncoder(), ["color", "size"]), (StandardScaler(), ["v"]))
    estimator = make_pipeline(columns, GaussianNB(priors=[0.5, 0.5]))
    result = discerna.compare(frame, Y, methods=estimator, folds=SPLITTER.split())
    expected = cross_val_predict(estimator, frame, Y, cv=SPLITTER)
    assert result.candidates[0]["balanced_accuracy"] == pytest.approx((expected == Y).mean(), abs=1e-6)
    assert "folds = [" in result.recipe.to_toml(tmp_path)
    method = result.model.pipelines[0].method
    assert_allclose(method.estimator_[-1].theta_, estimator.fit(frame, Y)[-1].theta_)


@pytest.mark.parametrize("categories", [[1, 2], [1.0, 2.0]])
def test_numeric_categories_match_whatever_their_type_and_missing_values(categories):
    frame = FRAME.assign(color=pd.Categorical(np.where(COLORS == "red", 1, 2)))
    schema = Schema.from_dataset(read_frame(frame, ReadOptions(), Y))
    samples = schema.load_samples(frame[:3].assign(color=pd.Categorical.from_codes([0, 1, -1], categories)))
    assert_array_equal(samples.X[:, -1], [0, 1, np.nan])


def test_labels_with_a_reordered_index_get_a_notice():
    y = pd.Series(Y, FRAME.index)
    for labels, is_expected in ((y, False), (y.sort_index(), True), (y.reset_index(drop=True), False)):
        notices = read_frame(FRAME, ReadOptions(), labels).origin.notices
        assert any("another order" in notice for notice in notices) == is_expected


def test_names_and_estimators_may_be_mixed_and_a_failure_is_reported():
    methods = ["lda", RidgeClassifier(), RidgeClassifier(alpha=10), KNeighborsClassifier(N_SAMPLES)]
    result = discerna.compare(FRAME, Y, methods=methods, preprocess="none", folds=3)
    assert any(notice.startswith("KNeighborsClassifier was left out") for notice in result.notices)
    assert {entry["method"] for entry in result.candidates} == {
        "lda",
        "RidgeClassifier",
        "RidgeClassifier (2)",
    }


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": LinearRegression()}, "instances of scikit-learn classifiers"),
        ({"methods": GaussianNB}, "instances of scikit-learn classifiers"),
        ({"folds": ShuffleSplit(random_state=0)}, "each sample once"),
        ({"folds": PredefinedSplit(np.arange(99) % 3)}, "cannot split the 60"),
        ({"label": "color"}, "not both"),
    ],
)
def test_unusable_arguments_are_refused(options, message):
    with pytest.raises(discerna.DiscernaError, match=message):
        discerna.compare(FRAME, Y, **options)


@pytest.mark.parametrize("name", ["lda", "qda", "plsda", "logistic", "svm"])
def test_integer_weights_equal_repeated_samples(name):
    weights = np.arange(N_SAMPLES) % 3
    weighted = make_classifier(name).fit(NUMBERS, Y, sample_weight=weights)
    repeated = make_classifier(name).fit(NUMBERS.repeat(weights, axis=0), Y.repeat(weights))
    tolerance = 0.05 if name == "svm" else 1e-7  # the default kernel width ignores the weights
    assert_allclose(weighted.predict_proba(NUMBERS), repeated.predict_proba(NUMBERS), atol=tolerance)


@pytest.mark.parametrize("name", ["forest", "boosting", "mlp", "tree"])
def test_weights_decide_between_contradictory_labels(name, small_ensembles):
    X, y = np.vstack([NUMBERS, NUMBERS]), np.append(Y, 30 - Y)
    classifier = make_classifier(name).fit(X, y, sample_weight=np.repeat([0.01, 1], N_SAMPLES))
    assert classifier.score(NUMBERS, 30 - Y) > 0.7


def test_minimum_risk_keeps_feature_names():
    classifier = discerna.MinimumRisk(discerna.LDA()).fit(FRAME[["u", "v"]], Y)
    assert classifier.feature_names_in_.tolist() == ["u", "v"]


@pytest.mark.parametrize(
    "transformer", [Autoscale(), discerna.PCA(1), discerna.PLSDA(1), discerna.CanonicalAnalysis()]
)
def test_output_names_check_the_input_names(transformer):
    estimator_checks.check_transformer_get_feature_names_out("transformer", transformer)
    estimator_checks.check_transformer_get_feature_names_out_pandas("transformer", transformer)


@pytest.mark.parametrize("value", [None, [1, 2], np.array([1, 2])])
def test_a_numeric_parameter_refuses_other_types(value):
    with pytest.raises(discerna.DiscernaError, match="n_components must be an integer"):
        discerna.PLSDA(n_components=value).fit(NUMBERS, Y)
