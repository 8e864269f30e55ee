"""Tests of association, against classical tests that they reduce to."""

import numpy as np
import pytest
from scipy import stats

from discerna.numerics.association import measure_dependence, measure_group_similarity, measure_trend


def test_similarity_of_one_feature_is_the_anova_of_its_ranks():
    groups = np.repeat(np.arange(6), [3, 4, 5, 6, 7, 8])
    x = np.random.default_rng(0).normal(size=33) + 0.3 * groups
    expected = stats.f_oneway(*(stats.rankdata(x)[groups == group] for group in range(6))).pvalue
    assert measure_group_similarity(x[:, None], groups, np.zeros(33)).p_value == pytest.approx(expected)


def test_trend_of_one_feature_is_spearmans_test():
    positions = np.arange(30.0)
    x = np.random.default_rng(0).normal(size=30) + 0.05 * positions
    expected = stats.spearmanr(x, positions).pvalue
    assert measure_trend(x[:, None], positions, np.zeros(30)).p_value == pytest.approx(expected)


def test_dependence_of_two_binary_variables_is_fishers_test():
    y, levels = np.repeat([0, 1], 15), np.repeat([0, 1, 0, 1], [11, 4, 4, 11])
    expected = stats.fisher_exact([[11, 4], [4, 11]]).pvalue
    assert measure_dependence(levels, y).p_value == pytest.approx(expected, rel=0.5)
    assert measure_dependence(y, y).effect_size == pytest.approx(1)
    association = measure_dependence(levels, y)
    assert measure_dependence(levels, y, min_effect_size=association.effect_size) == association
    assert measure_dependence(levels, y, min_effect_size=0.99) == (1, 0)


def test_constant_features_have_no_association():
    X, groups = np.column_stack([np.ones(20), np.full(20, np.nan)]), np.arange(20) // 2
    assert measure_group_similarity(X, groups, groups % 2) == (1, 0)
