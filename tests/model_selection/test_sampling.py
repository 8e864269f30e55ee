"""Tests of stratified subsets."""

import numpy as np

from discerna.core.dataset import make_dataset
from discerna.model_selection.sampling import count_specimens, draw_balanced_sample, select_class_fractions


def make_data(class_counts, n_replicates=1):
    y = np.repeat(np.arange(len(class_counts)), class_counts)
    return make_dataset(np.zeros((len(y), 1)), y, groups=np.arange(len(y)) // n_replicates)


def test_specimen_with_two_classes_counts_in_both():
    assert count_specimens(make_data([5, 7], n_replicates=2)).tolist() == [3, 4]


def test_balanced_sample_caps_the_large_classes():
    data = make_data([200, 10, 100])
    assert data.take(draw_balanced_sample(data, 110, seed=0)).class_counts.tolist() == [50, 10, 50]
    assert draw_balanced_sample(data, 1000, seed=0).all()


def test_balanced_sample_keeps_three_whole_specimens_of_each_class():
    data = make_data([40, 40], n_replicates=4)
    mask = draw_balanced_sample(data, 4, seed=0)
    assert count_specimens(data.take(mask)).tolist() == [3, 3]
    assert mask.sum() == 24


def test_class_fractions_take_the_first_specimens_and_leave_one():
    data = make_data([10, 2])
    assert np.flatnonzero(select_class_fractions(data, 0.3)).tolist() == [0, 1, 2, 10]
    assert data.take(select_class_fractions(data, 0.99, seed=0)).class_counts.tolist() == [9, 1]
