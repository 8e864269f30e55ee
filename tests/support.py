"""Inputs and comparisons that many tests share."""

import json
from pathlib import Path

import numpy as np
import pytest

ROOT = Path(__file__).parent.parent
REFERENCE = ROOT / "tests" / "reference"
DATASET_DIRECTORY = ROOT.parent / "shared" / "data"
TRAINING_COUNTS = {"iris": (40, 40, 40), "wine": (33, 39, 26)}


def load_reference(name):
    """Return the values of tests/reference/<name>.json."""
    return json.loads((REFERENCE / f"{name}.json").read_text(encoding="utf-8"))


def load_table(name):
    """Return X and y (classes from 1) of "iris" or "wine", and the mask of the references' training rows."""
    values = np.loadtxt(REFERENCE / f"{name}.csv", delimiter=",", skiprows=1)
    X, y = values[:, :-1], values[:, -1].astype(int)
    train = np.zeros(len(y), dtype=bool)
    for label, count in enumerate(TRAINING_COUNTS[name], start=1):
        train[np.flatnonzero(y == label)[:count]] = True
    return X, y, train


def require_dataset(path):
    """Return the path of a real dataset, or skip the test if it is absent."""
    if not (DATASET_DIRECTORY / path).exists():
        pytest.skip("the real data sets are not in ../shared/data")
    return DATASET_DIRECTORY / path


def assert_close(actual, expected, tolerance=1e-8):
    """Assert |actual - expected| <= tolerance * max(1, |expected|), as the references do."""
    actual, expected = np.asarray(actual, dtype=float), np.asarray(expected, dtype=float)
    assert actual.shape == expected.shape
    assert np.all(np.abs(actual - expected) <= tolerance * np.maximum(1, np.abs(expected))), np.abs(
        actual - expected
    ).max()


def make_blobs(n_samples, n_features, n_classes=3, seed=0, separation=1.0):
    """Return normal classes of unequal size with correlated variables."""
    rng = np.random.default_rng(seed)
    y = np.r_[np.arange(n_samples // 2) % n_classes, rng.integers(n_classes, size=n_samples - n_samples // 2)]
    common_factors = rng.normal(size=(n_samples, 3)) @ rng.normal(size=(3, n_features))
    centers = separation * rng.normal(size=(n_classes, n_features))
    return (centers[y] + common_factors + rng.normal(size=(n_samples, n_features))) * rng.uniform(
        0.5, 2, n_features
    ), y


def make_noise(n_samples, n_features, seed=0):
    """Return standard normal features with two alternating classes that do not depend on them."""
    return np.random.default_rng(seed).normal(size=(n_samples, n_features)), np.arange(n_samples) % 2


def has_notice(result, *fragments):
    """Return whether one notice of `result` contains all `fragments`."""
    return any(all(fragment in notice for fragment in fragments) for notice in result.notices)
