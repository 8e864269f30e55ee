"""Tests of the statuses, verdicts and causes of the saved class models."""

from dataclasses import dataclass, field

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.stats import chi2

from discerna.core.pipeline import apply_steps
from discerna.io.schema import Schema
from discerna.models.authentication import AuthenticationModel
from discerna.preprocessing import BridgeGaps

LIMIT = chi2.isf(0.05, 2)


class ChiSquareLimits:
    """Limits of a full distance with two degrees of freedom."""

    def compute_limit(self, alpha):
        return chi2.isf(alpha, 2)

    def compute_p_values(self, distances):
        return chi2.sf(distances, 2)


@dataclass
class SphericalClassModel:
    """A class model whose full distance is the squared Euclidean distance from `center`."""

    center: tuple | float
    steps: list = field(default_factory=list)
    limits = ChiSquareLimits()

    def compute_contributions(self, X):
        residuals = np.nan_to_num(apply_steps(self.steps, X) - self.center)
        return residuals * np.abs(residuals)

    def compute_full_distances(self, X):
        return np.abs(self.compute_contributions(X)).sum(axis=1)


def make_model(centers=((0, 0), (4, 0), (2, 3)), features=("x", "y"), axis=None, steps=(), **fields):
    """Return a model with one class, named from "a", at each of `centers`."""
    return AuthenticationModel(
        schema=Schema(features, axis),
        description="",
        classes=np.array(list("abc")[: len(centers)]),
        class_models=[SphericalClassModel(center, list(steps)) for center in centers],
        **fields,
    )


def test_status_follows_the_number_of_accepting_classes():
    X = np.array([[-1, 0], [5, np.nan], [2.1, 0], [2, 1.1], [np.nan, np.nan], [-9, 1]])
    columns = make_model().predict_columns(X)
    assert columns["status"].tolist() == ["ok", "ok", "ambiguous", "ambiguous", "incomplete", "foreign"]
    assert columns["verdict"].tolist() == ["a", "b", "", "", "", ""]
    assert columns["closest"].tolist() == ["a", "b", "b", "c", "", "a"]
    assert columns["accepted_by"].tolist() == ["a", "b", "a; b", "a; b; c", "", ""]
    assert columns["cause"].tolist() == ["", "", "", "", "", "x"]
    assert columns["gaps"].tolist() == [0, 1, 0, 0, 2, 0]
    min_distances = np.array([1, 1, 3.61, 3.61, np.nan, 82])
    assert_allclose(columns["times_limit"], min_distances / LIMIT)
    assert_allclose(columns["typicality"], np.exp(-min_distances / 2))
    assert_allclose(columns["p_b"], np.exp(-np.array([25, 1, 3.61, 5.21, np.nan, 170]) / 2))


@pytest.mark.parametrize(("alpha", "expected_status"), [(0.13, "ok"), (0.14, "foreign")])
def test_sample_is_rejected_if_its_p_value_is_below_alpha(alpha, expected_status):
    columns = make_model(alpha=alpha).predict_columns(np.array([[-2.0, 0]]))  # the p-value is 0.135
    assert columns["status"].tolist() == [expected_status]


def test_sample_exactly_at_the_limit_is_accepted(monkeypatch):
    monkeypatch.setattr(ChiSquareLimits, "compute_limit", lambda self, alpha: 4)
    assert make_model().predict_columns(np.array([[-2.0, 0]]))["verdict"].tolist() == ["a"]


def test_cause_is_the_largest_contribution_for_the_closest_class():
    columns = make_model().predict_columns(np.array([[-3.0, -2], [6, -3], [4, 0], [-1, -5], [9, 0]]))
    assert columns["closest"].tolist() == ["a", "b", "b", "a", "b"]
    assert columns["cause"].tolist() == ["x", "y", "", "y", "x"]


def test_rejected_sample_with_interpolated_values_is_incomplete():
    model = make_model(steps=[BridgeGaps().fit(np.ones((3, 2)))])
    columns = model.predict_columns(np.array([[-9, np.nan], [-9, -9], [-1, np.nan]]))
    assert columns["status"].tolist() == ["incomplete", "foreign", "ok"]
    assert make_model().predict_columns(np.array([[-9, np.nan]]))["status"].tolist() == ["foreign"]


@pytest.mark.parametrize(
    ("n_features", "has_axis", "expected_count"), [(60, True, 60), (61, True, 25), (61, False, 61)]
)
def test_only_long_spectra_are_summed_into_bands(n_features, has_axis, expected_count):
    axis = np.arange(n_features) if has_axis else None
    model = make_model([0], tuple(map(str, range(n_features))), axis)
    names, proportions = model.compute_contribution_proportions(0, np.ones((2, n_features)))
    assert (names.shape, proportions.shape) == ((expected_count,), (2, expected_count))


def test_bands_have_axis_ranges_and_proportions_of_absolute_contributions():
    axis = 1000.123 + np.arange(100)
    X = np.zeros((2, 100))
    X[0, [0, 3, 4]] = [1, -1, 2]
    X[1, 99] = 3
    names, proportions = make_model([0], tuple(map(str, axis)), axis).compute_contribution_proportions(0, X)
    assert names[[0, 1, -1]].tolist() == ["1000.1 to 1003.1", "1004.1 to 1007.1", "1096.1 to 1099.1"]
    assert_allclose(proportions[:, [0, 1, -1]], [[1 / 3, 2 / 3, 0], [0, 0, 1]])


def test_every_foreign_sample_gets_the_full_feature_name():
    columns = make_model(features=("length", "width")).predict_columns(np.tile([-9.0, 0], (5, 1)))
    assert columns["cause"].tolist() == ["length"] * 5
