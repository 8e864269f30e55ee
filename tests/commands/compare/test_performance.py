import numpy as np
import pytest
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, roc_auc_score
from support import assert_close

from discerna.commands.compare.performance import evaluate_probabilities
from discerna.commands.compare.tables import build_class_error_table, build_misclassified_table
from discerna.core.dataset import make_dataset
from discerna.model_selection.selection import DecisionObjective


def test_confusion_matrix_and_roc_areas_match_scikit_learn():
    y = np.arange(90) % 3
    weights = np.random.default_rng(0).random((90, 3)) + 0.4 * np.eye(3)[y]
    probabilities = weights / weights.sum(axis=1, keepdims=True)
    priors = np.array([0.5, 0.3, 0.2])
    performance = evaluate_probabilities(make_dataset(weights, y), probabilities, DecisionObjective(priors))
    assert_close(performance.confusion, confusion_matrix(y, (probabilities * priors).argmax(axis=1)))
    expected_areas = roc_auc_score(y, probabilities, multi_class="ovr", average=None)
    assert_close(build_class_error_table(performance)["Area under ROC"], expected_areas)


@pytest.mark.parametrize(("is_cross_validated", "effective_size"), [(False, 100), (True, 50)])
def test_cross_validated_samples_count_half_in_the_interval(is_cross_validated, effective_size):
    y = np.arange(100) % 2
    probabilities = np.eye(2)[np.where(np.arange(100) < 80, y, 1 - y)]
    objective = DecisionObjective(np.full(2, 0.5))
    data = make_dataset(probabilities, y)
    estimate = evaluate_probabilities(data, probabilities, objective, is_cross_validated).estimate
    expected = binomtest(round(0.8 * effective_size), effective_size).proportion_ci(method="exact")
    assert_close(
        [estimate.low, estimate.balanced_accuracy, estimate.high], [expected.low, 0.8, expected.high]
    )


def test_misclassified_samples_are_sorted_by_the_posterior_of_the_true_class():
    probabilities = np.array([[0.6, 0.4], [0.9, 0.1], [0.2, 0.8], [0.1, 0.9]])
    priors = np.array([0.25, 0.75])
    data = make_dataset(probabilities, list("aaab"))
    performance = evaluate_probabilities(data, probabilities, DecisionObjective(priors))
    table = build_misclassified_table(performance, priors)
    assert table["Row"].tolist() == [3, 1]
    assert_close(table["Probability of true class"], [0.05 / 0.65, 0.15 / 0.45])
