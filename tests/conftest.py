"""Fixtures that several test directories use."""

import shutil

import pytest

import discerna

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")


@pytest.fixture
def small_ensembles(monkeypatch):
    """Reduce the default numbers of trees and kernels, for the tests that fit every registered method."""
    sizes = {
        discerna.RandomForest: 8,
        discerna.RandomForestRegressor: 8,
        discerna.GradientBoosting: 2,
        discerna.RandomConvolutions: 4,
    }
    for estimator_class, size in sizes.items():
        monkeypatch.setattr(estimator_class.__init__, "__defaults__", (size,))


@pytest.fixture(scope="session")
def chromium_path():
    path = next(filter(None, map(shutil.which, BROWSER_NAMES)), None)
    return path or pytest.skip("no Chromium was found on PATH")


@pytest.fixture(scope="session")
def playwright_driver(chromium_path):
    """The only driver of the process, since a second one cannot start while the first is running."""
    playwright = pytest.importorskip("playwright.sync_api", reason="Playwright is not installed")
    with playwright.sync_playwright() as driver:
        yield driver
