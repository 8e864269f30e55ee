import numpy as np
import pytest

from discerna import DiscernaError, Notice
from discerna.commands.common.missing_values import count_missing_values, exclude_empty_samples
from discerna.core.dataset import make_dataset

X = np.array([[1, 2], [np.nan, np.nan], [3, np.nan], [4, 5]])


def test_missing_values_are_counted():
    assert count_missing_values(X) == 3


def test_only_samples_without_any_value_are_excluded():
    with pytest.warns(Notice, match=r"1 sample \(2\)"):
        remaining = exclude_empty_samples(make_dataset(X))
    np.testing.assert_array_equal(remaining.X, X[[0, 2, 3]])


def test_dataset_of_only_empty_samples_raises_an_error():
    with pytest.raises(DiscernaError, match="are missing"):
        exclude_empty_samples(make_dataset(X).take(np.array([1])))
