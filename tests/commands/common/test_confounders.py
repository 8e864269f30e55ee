"""Confounded metadata, and drift along the order of the rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import discerna
from discerna.commands.common.confounders import find_confounders
from discerna.core.dataset import attach_metadata, make_dataset

Y = np.repeat([0, 1], 50)
NOISE = np.random.default_rng(0).normal(size=(100, 6))
ALIGNED = np.where(Y ^ (np.arange(100) % 10 == 0), "B", "A")


def list_confounded_columns(data):
    return [confounder.column for confounder in find_confounders(data, data.target is not None)]


def test_aligned_column_follows_the_headline_and_is_suspicious():
    metadata = {"operator": np.arange(100) % 3, "instrument": ALIGNED}
    result = discerna.discriminant(NOISE, Y, metadata=metadata)
    assert (
        "'instrument' is confounded with the class: it is A in 90% of class 0, and in 10%"
        in result.summary[1]
    )
    assert [entry["column"] for entry in result.to_dict()["confounders"]] == ["instrument"]
    assert discerna.inspect(NOISE, Y, metadata=metadata).suspicious == [result.summary[1]]


@pytest.mark.parametrize(
    ("name", "values", "is_feature"),
    [
        ("Instrument ID", ALIGNED, False),
        ("scanner model", ALIGNED, False),
        ("site", 1 + (ALIGNED == "B"), False),
        ("extraction", ALIGNED, True),
        ("LCMS", 1 + (ALIGNED == "B"), True),
    ],
)
def test_aligned_column_is_reported_under_any_name(name, values, is_feature):
    sex = np.where(Y ^ (np.arange(100) % 10 < 3), "M", "F")
    frame = pd.DataFrame(NOISE).add_prefix("protein_").assign(**{name: values}, sex=sex)
    result = discerna.inspect(frame, Y)
    assert (name in (*result.data.features, *result.data.indicator_columns)) == is_feature
    assert "sex" in result.data.indicator_columns
    (finding,) = result.suspicious
    assert name in finding
    assert ("is a variable, and may be confounded" in finding) == is_feature


def test_column_may_be_confounded_with_a_response():
    data = make_dataset(NOISE, target=Y + 0.1 * np.random.default_rng(1).normal(size=100))
    assert list_confounded_columns(attach_metadata(data, ALIGNED)) == ["batch"]


def test_injection_order_is_tested_in_bins_and_a_serial_number_is_not():
    metadata = {"injection order": np.arange(100), "number": np.arange(100)}
    assert list_confounded_columns(attach_metadata(make_dataset(NOISE, Y), metadata=metadata)) == [
        "injection order"
    ]


def test_another_name_for_the_class_is_not_a_confounder():
    data = attach_metadata(make_dataset(NOISE, Y), metadata={"Group code": Y + 1, "instrument": Y + 1})
    assert list_confounded_columns(data) == ["instrument"]


def test_replicates_count_once():
    groups = np.arange(100) // 10
    data = attach_metadata(make_dataset(NOISE, Y), metadata={"site": np.isin(groups, [0, 1, 2, 3, 9])})
    assert list_confounded_columns(data) == ["site"]
    assert list_confounded_columns(replace(data, groups=groups)) == []


@pytest.mark.parametrize(("y", "is_shared"), [(Y, True), (np.arange(100) % 2, False)])
def test_drift_is_found(y, is_shared):
    (drift,) = find_confounders(make_dataset(NOISE + np.linspace(0, 2.5, 100)[:, None], y))
    assert drift.column is None
    assert ("in which the classes differ" in drift.description) == is_shared


def test_sorting_is_not_drift():
    X = NOISE + 3 * Y[:, None]
    response = X.sum(axis=1)
    by_feature, by_response = np.lexsort([X[:, 0], Y]), response.argsort()
    batches = np.arange(100) // 25
    for data in (
        make_dataset(X, Y),
        make_dataset(X, Y, target=NOISE[:, 0]),
        make_dataset(X[by_feature], Y),
        make_dataset(X[by_response], target=response[by_response]),
        attach_metadata(make_dataset(NOISE + batches[:, None], np.arange(100) % 2), batches),
    ):
        assert list_confounded_columns(data) == []
