"""Tests of the step that averages bands or selects single features."""

import numpy as np

from discerna.preprocessing.bands import AverageBands


def test_bands_of_one_feature_are_described_as_a_selection():
    assert AverageBands(np.array([[0, 1], [4, 5]])).describe() == "variable selection"
    assert AverageBands(np.array([[0, 1], [4, 8]])).describe() == "band means"
