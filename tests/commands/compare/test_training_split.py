from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import load_table, make_blobs

import discerna
from discerna.commands.common.labeled import select_training_samples
from discerna.commands.compare.options import CompareOptions
from discerna.commands.compare.training_split import split_samples
from discerna.core.dataset import make_dataset
from discerna.core.events import collect_notices
from discerna.core.options import parse_options


def split_table(name, split):
    X, y, _ = load_table(name)
    with collect_notices():
        data = select_training_samples(make_dataset(X, y))
    return split_samples(data, parse_options(CompareOptions, {"split": split}).split, False)


@pytest.mark.parametrize(
    "split",
    [
        "33,39,26",
        "33; 39; 26",
        "3=26, 1=33, 2=39",
        [33, 39, 26],
        np.array([33.0, 39, 26]),
        {2: 39, 1: 33, 3: 26},
        pd.Series({3: 26, 1: 33, 2: 39}),
    ],
)
def test_counts_select_the_training_rows_of_the_reference(split):
    X, _, train_mask = load_table("wine")
    training, test = split_table("wine", split)
    assert np.array_equal(training.X, X[train_mask])
    assert np.array_equal(test.X, X[~train_mask])


def test_a_chance_copy_does_not_move_the_published_iris_split():
    X, _, train_mask = load_table("iris")
    with pytest.warns(discerna.Notice, match="As an exception.*equals a training row: 143"):
        training, test = split_table("iris", 40)
    assert np.array_equal(training.X, X[train_mask])
    assert not set(training.groups) & set(test.groups)


def test_a_copy_in_continuous_data_stays_with_its_original():
    X, groups = make_blobs(120, 8)[0], np.arange(120)
    X[59], groups[59] = X[0], 0
    data = replace(make_dataset(X, np.repeat(["a", "b"], 60)), groups=groups)
    training, test = split_samples(data, "30", False)
    assert 0 in training.groups
    assert 0 not in test.groups


@pytest.mark.parametrize("split", [0.5, "0.5", "0,5", ".5"])
def test_fraction_is_read_with_either_decimal_separator(split):
    assert split_table("wine", split)[0].class_counts.tolist() == [30, 36, 24]


@pytest.mark.parametrize("has_declared_groups", [True, False])
def test_replicates_stay_on_one_side_and_the_counts_are_reported(has_declared_groups):
    data = make_dataset(make_blobs(120, 2)[0], np.repeat(["a", "b"], 60))
    data = replace(data, groups=np.arange(120) // 3)
    with pytest.warns(discerna.Notice, match="its counts are 6, 6"):
        training, test = split_samples(data, "5,6", has_declared_groups)
    assert not set(training.groups) & set(test.groups)


@pytest.mark.parametrize(
    ("split", "message"),
    [
        ("30,35", "2 counts for 3 classes"),
        ("30,35,49", "exceeds the size of a class"),
        ("59,71,48", "leaves no test sample"),
        ("1=30,2=35", "omits the class '3'"),
        *((split, "must be a fraction from 0.05 to 0.95") for split in (0, 1.0, 0.99, "30,1,30", "half", -3)),
    ],
)
def test_invalid_split_is_refused(split, message):
    with pytest.raises(discerna.DiscernaError, match=message):
        split_table("wine", split)
