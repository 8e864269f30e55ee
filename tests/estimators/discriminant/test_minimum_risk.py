import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from support import assert_close, load_reference, load_table, make_blobs

from discerna import LDA, QDA, DiscernaError, MinimumRisk


@pytest.mark.parametrize("dataset", ["iris", "wine"])
@pytest.mark.parametrize(("method", "classifier_class"), [("lda", LDA), ("qda", QDA)])
def test_decisions_and_adjusted_priors_match_r(dataset, method, classifier_class):
    X, y, train_mask = load_table(dataset)
    reference = load_reference(f"discriminant_{dataset}")
    predictions = MinimumRisk(classifier_class(), reference["cost"]).fit(X, y).predict(X)
    assert predictions.tolist() == reference[method]["min_risk_class"]
    for estimator in (classifier_class(), make_pipeline(StandardScaler(), classifier_class(priors="equal"))):
        model = MinimumRisk(estimator, priors=[0.2, 0.1, 0.7]).fit(X[train_mask], y[train_mask])
        assert_close(model.predict_proba(X[~train_mask]), reference[method]["test_posterior_given_prior"])


def test_costs_are_aligned_by_class_name_for_any_classifier():
    X, y = make_blobs(80, 2, 2)
    labels = np.array(["good", "bad"])[y]
    costs = pd.DataFrame([[0, 1], [9, 0]], index=["good", "bad"], columns=["good", "bad"])
    bad_probabilities = LogisticRegression().fit(X, labels).predict_proba(X)[:, 0]
    predictions = MinimumRisk(LogisticRegression(), costs).fit(X, labels).predict(X)
    assert np.array_equal(predictions == "bad", bad_probabilities > 0.1)


def test_classifier_without_probabilities_is_rejected():
    with pytest.raises(DiscernaError, match="must have predict_proba"):
        MinimumRisk(LinearSVC()).fit(*make_blobs(80, 2, 2))
