"""Missing values that carry information about the class."""

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2_contingency

import discerna
from discerna.commands.common.missing_patterns import find_class_dependent_features
from discerna.commands.compare.missingness import select_missing_flags
from discerna.core.dataset import make_dataset

pytestmark = pytest.mark.filterwarnings("ignore::discerna.Notice")

Y = np.resize(["healthy", "ill"], 200)


def make_noise(missing_rates, n_columns=1, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(len(Y), n_columns + 1))
    X[:, 1:][rng.random((len(Y), n_columns)) < np.resize(missing_rates, len(Y))[:, None]] = np.nan
    return X


def test_values_missing_at_one_rate_are_seldom_flagged():
    datasets = (make_dataset(make_noise([0.3], n_columns=20, seed=seed), Y) for seed in range(100))
    assert sum(bool(select_missing_flags(data)) for data in datasets) <= 3


def test_flags_do_not_depend_on_the_labels():
    X = make_noise([0.4, 0.2])
    for labels in (Y, np.sort(Y)):
        assert select_missing_flags(make_dataset(X, labels)) == {"x2 is missing": "x2"}


def test_class_dependence_holds_in_every_training_set():
    rng = np.random.default_rng(0)
    y = np.arange(40) % 2
    missing_mask = rng.random((40, 200)) < np.where(y[:, None], 0.05, np.linspace(0.05, 1, 200))
    selected_mask = find_class_dependent_features(make_dataset(missing_mask * 1.0, y), missing_mask)
    assert 10 < selected_mask.sum() < 100
    for fold in range(5):
        train_mask = np.arange(40) // 8 != fold
        for column in missing_mask[train_mask][:, selected_mask].T[:5]:
            table = np.bincount(2 * column + y[train_mask], minlength=4).reshape(2, 2)
            assert chi2_contingency(table, correction=False, lambda_=0).pvalue * 200 <= 0.01


def test_replicates_count_once():
    missing_mask = np.isin(np.arange(20), [0, 2, 4, 6])[:, None].repeat(20, axis=0)
    X, y, groups = missing_mask * 1.0, Y[:20].repeat(20), np.arange(20).repeat(20)
    assert find_class_dependent_features(make_dataset(X, y), missing_mask).any()
    assert not find_class_dependent_features(make_dataset(X, y, groups=groups), missing_mask).any()


def test_a_flag_that_the_table_has_is_not_added():
    X = make_noise([0.7, 0.05])
    assert select_missing_flags(make_dataset(X, Y)) == {"x2 is missing": "x2"}
    assert not select_missing_flags(make_dataset(np.column_stack([X, np.isfinite(X[:, 1])]), Y))


def test_a_saved_model_derives_the_flag_from_any_source(tmp_path):
    frame = pd.DataFrame(make_noise([0.7, 0.05]), columns=["age", "assay"]).assign(sex=[*"FFMM"] * 50)
    result = discerna.fit(frame, Y, preprocess="none", folds=3)
    assert result.estimate["balanced_accuracy"] > 0.75
    result.model.save(tmp_path / "model.discerna")
    new = pd.DataFrame({"age": [0.1, 0.2], "assay": [np.nan, 0.3], "sex": "F"})
    new.to_csv(tmp_path / "new.csv", index=False)
    model = discerna.load(tmp_path / "model.discerna")
    for source in (
        new,
        tmp_path / "new.csv",
        discerna.read(tmp_path / "new.csv"),
        [[0, np.nan, 0], [0, 0, 0]],
    ):
        assert model.predict(source)["closest"].tolist() == ["healthy", "ill"]
