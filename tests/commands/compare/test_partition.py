import re

import numpy as np
import pytest
from support import has_notice, make_blobs

import discerna
from discerna.commands.compare import partition
from discerna.commands.compare.options import CompareOptions
from discerna.core.dataset import make_dataset
from discerna.estimators.kernel import svm


def limit_search_size(monkeypatch, threshold, sample_size):
    monkeypatch.setattr(partition, "MAX_FULL_SEARCH_SAMPLES", threshold)
    monkeypatch.setattr(partition, "SEARCH_SAMPLE_SIZE", sample_size)


def test_large_data_are_searched_on_a_subsample_and_evaluated_on_a_holdout_set(monkeypatch):
    limit_search_size(monkeypatch, threshold=500, sample_size=300)
    X, y = make_blobs(22_000, 5, separation=0.5)
    data = make_dataset(X[:2000], y[:2000])
    X_new, y_new = X[2000:], y[2000:]
    result = discerna.compare(data, methods="lda,knn")
    search = partition.partition_samples(data, CompareOptions(), test=None, seed=0).search
    assert result.scheme == "holdout"
    assert result.search.n_samples == len(search)
    assert not set(search.row_numbers) & set(result.held_out.samples.row_numbers)
    predictions = result.model.predict(X_new)["closest"]
    true_accuracy = np.mean([np.mean(predictions[y_new == label] == label) for label in range(3)])
    assert result.estimate["low"] < true_accuracy < result.estimate["high"]


def test_method_with_a_sample_limit_is_fitted_on_a_subsample(monkeypatch):
    limit_search_size(monkeypatch, threshold=200, sample_size=100)
    monkeypatch.setattr(svm, "MAX_SAMPLES", 300)
    result = discerna.fit(*make_blobs(600, 4), method="svm", preprocess="autoscale")
    [notice] = [notice for notice in result.notices if "was fitted on" in notice]
    n_fitted = int(re.search(r"fitted on (\d+)", notice)[1])
    assert 200 < n_fitted <= 300
    assert len(result.model.pipelines[0].method.support_vectors_) <= n_fitted


def test_neighbor_count_is_retuned_on_the_whole_training_set(monkeypatch):
    limit_search_size(monkeypatch, threshold=200, sample_size=100)
    result = discerna.fit(*make_blobs(600, 2, separation=0.5), method="knn", preprocess="none")
    n_neighbors = result.model.pipelines[0].method.n_neighbors_
    assert has_notice(result, "all 600 samples", f"k = {n_neighbors}")
    assert result.best["parameters"]["n_neighbors"] == n_neighbors
    assert result.model.inverse_temperatures is None
    assert result.neighbours["judged"] == 600


@pytest.mark.parametrize(
    ("classes", "requested", "expected"),
    [
        pytest.param(["a", "b", "c"], ("A, b",), ["a", "b"], id="other letter case"),
        pytest.param(["a", "b", "c, d"], ("c, d", "a"), ["a", "c, d"], id="comma in a name"),
        pytest.param(["AA", "Aa", "aa"], ("AA,Aa",), ["AA", "Aa"], id="exact match takes precedence"),
    ],
)
def test_classes_are_selected_by_name(classes, requested, expected):
    X, y = make_blobs(30, 2)
    data = make_dataset(X, np.array(classes)[y])
    options = CompareOptions(classes=requested)
    training = partition.partition_samples(data, options, test=None, seed=0).training
    assert training.classes.tolist() == expected


def test_samples_without_any_value_are_excluded():
    X, y = make_blobs(40, 3)
    X[:4] = np.nan
    result = discerna.fit(X, y)
    assert result.confusion.sum() == 36
    assert has_notice(result, "no value at all: 4 samples")
