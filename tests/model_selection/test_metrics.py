"""Tests of the classification metrics against scikit-learn and SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_equal
from scipy.stats import binomtest, norm
from sklearn import metrics as sklearn_metrics
from sklearn.utils.class_weight import compute_sample_weight
from support import assert_close

from discerna.model_selection import metrics

RNG = np.random.default_rng(0)
Y_TRUE = RNG.choice(3, size=200, p=[0.6, 0.3, 0.1])
PROBABILITIES = 0.8 * RNG.dirichlet(np.ones(3), size=200) + 0.2 * np.eye(3)[Y_TRUE]
Y_PRED = PROBABILITIES.argmax(axis=1)


def test_confusion_metrics_match_scikit_learn():
    confusion = metrics.compute_confusion_matrix(Y_TRUE, Y_PRED, 3)
    specificities = [sklearn_metrics.recall_score(label != Y_TRUE, label != Y_PRED) for label in range(3)]
    assert (confusion == sklearn_metrics.confusion_matrix(Y_TRUE, Y_PRED)).all()
    assert_close(
        metrics.compute_sensitivities(confusion), sklearn_metrics.recall_score(Y_TRUE, Y_PRED, average=None)
    )
    assert_close(metrics.compute_specificities(confusion), specificities)
    assert_close(
        metrics.compute_balanced_accuracy(confusion), sklearn_metrics.balanced_accuracy_score(Y_TRUE, Y_PRED)
    )


def test_balanced_accuracy_ignores_classes_without_samples():
    assert metrics.compute_balanced_accuracy(np.array([[3, 1, 0], [0, 0, 0], [0, 1, 1]])) == 0.625


def test_merged_accumulators_match_metrics_of_all_samples():
    total = metrics.MetricAccumulator.make_empty(3)
    for indices in np.array_split(np.arange(200), 7):
        total.merge(
            metrics.MetricAccumulator.from_predictions(
                Y_TRUE[indices], PROBABILITIES[indices], Y_PRED[indices]
            )
        )
    weights = compute_sample_weight("balanced", Y_TRUE)
    expected_brier = sklearn_metrics.brier_score_loss(Y_TRUE, PROBABILITIES, sample_weight=weights)
    assert_close([total.brier, metrics.compute_brier_score(PROBABILITIES, Y_TRUE)], [expected_brier] * 2)
    assert_close(total.balanced_accuracy, sklearn_metrics.balanced_accuracy_score(Y_TRUE, Y_PRED))
    assert_close(
        total.mean_true_probabilities, [PROBABILITIES[label == Y_TRUE, label].mean() for label in range(3)]
    )


@pytest.mark.parametrize("n_correct", [0, 13, 40])
def test_interval_of_equal_classes_is_clopper_pearson(n_correct):
    expected = binomtest(n_correct, 40).proportion_ci(method="exact")
    assert_close(metrics.compute_accuracy_interval(n_correct / 40, np.array([20, 0, 20])), expected)


def test_interval_of_unequal_classes_uses_the_harmonic_mean_size():
    expected = binomtest(24, 32).proportion_ci(method="exact")
    assert_close(metrics.compute_accuracy_interval(0.75, np.array([10, 40])), expected)


def test_roc_curve_with_ties_matches_scikit_learn():
    scores, positive_mask = PROBABILITIES[:, 1].round(1), Y_TRUE == 1
    *rates, area = metrics.compute_roc_curve(scores, positive_mask)
    assert_close(rates, sklearn_metrics.roc_curve(positive_mask, scores, drop_intermediate=False)[:2])
    assert_close(area, sklearn_metrics.roc_auc_score(positive_mask, scores))


@pytest.mark.filterwarnings("error")
def test_rates_without_samples_are_nan_without_a_warning():
    confusion = np.array([[0, 1], [0, 0]])
    assert_equal(metrics.compute_sensitivities(confusion), [0, np.nan])
    assert_equal(metrics.compute_specificities(confusion), [np.nan, 0])


def test_confusion_matrix_of_int8_labels_does_not_overflow():
    y = np.arange(20, dtype=np.int8)
    assert_equal(metrics.compute_confusion_matrix(y, y, 21), np.diag([1] * 20 + [0]))


@pytest.mark.parametrize("n_correct", [0, 1, 2])
def test_interval_counts_classes_of_one_sample(n_correct):
    expected = binomtest(n_correct, 2).proportion_ci(method="exact")
    assert_close(metrics.compute_accuracy_interval(n_correct / 2, np.array([1, 1])), expected)


@pytest.mark.parametrize(
    ("positive_mask", "expected_area"),
    [([False, False, True], 1), ([False, True, False], 0.5), ([True, False, False], 0), ([False] * 3, 0)],
)
def test_roc_area_increases_with_the_rank_of_the_positive_sample(positive_mask, expected_area):
    assert metrics.compute_roc_curve(np.array([0.1, 0.2, 0.3]), np.array(positive_mask))[2] == expected_area


def test_interval_of_three_equal_classes_uses_the_total_size():
    expected = binomtest(24, 30).proportion_ci(method="exact")
    assert_close(metrics.compute_accuracy_interval(0.8, np.array([10, 10, 10])), expected)


def test_accumulator_merges_a_chunk_that_lacks_classes_and_keeps_integer_counts():
    total = metrics.MetricAccumulator.make_empty(3)
    total.merge(
        metrics.MetricAccumulator.from_predictions(np.array([0]), np.array([[0.5, 0.5, 0]]), np.array([1]))
    )
    assert_equal(total.squared_error_sums, [0.5, 0, 0])
    assert_equal(total.true_probability_sums, [0.5, 0, 0])
    assert_equal(total.class_counts, np.array([1, 0, 0]), strict=True)


@pytest.mark.parametrize("true_auc", [0.5, 0.8, 0.95])
def test_auc_interval_covers_the_binormal_area(true_auc):
    rng = np.random.default_rng(0)
    positives = rng.normal(np.sqrt(2) * norm.ppf(true_auc), size=(1000, 15, 1))
    areas = (positives > rng.normal(size=(1000, 1, 40))).mean(axis=(1, 2))
    low, high = metrics.compute_auc_interval(areas, 15, 40)
    assert 0.93 < ((low <= true_auc) & (true_auc <= high)).mean() < 0.99


def test_auc_interval_widens_if_the_smaller_class_is_more_dispersed():
    rng, positive_mask = np.random.default_rng(0), np.arange(110) < 10
    scores = rng.normal(size=(200, 110))
    scores[:, positive_mask] = 2 * scores[:, positive_mask] + np.sqrt(5) * norm.ppf(0.7)
    curves = [metrics.compute_roc_curve(row, positive_mask) for row in scores]
    low, high = np.transpose([metrics.compute_roc_area_interval(curve, 10, 100) for curve in curves])
    assert ((low <= 0.7) & (high >= 0.7)).mean() > 0.92


def test_auc_interval_of_perfect_separation_has_a_width():
    low, high = metrics.compute_auc_interval(1.0, 10, 10)
    assert 0.7 < low < 0.9
    assert high == 1


def test_average_precision_matches_scikit_learn():
    scores, positive_mask = PROBABILITIES[:, 2].round(1), Y_TRUE == 2
    *rates, _ = metrics.compute_roc_curve(scores, positive_mask)
    *_, average_precision = metrics.compute_precision_recall_curve(*rates, positive_mask.mean())
    assert_close(average_precision, sklearn_metrics.average_precision_score(positive_mask, scores))
