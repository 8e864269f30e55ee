"""Only the points of a spectrum are joined by lines."""

import numpy as np
import pytest

from discerna.figures.base import plot_profiles

SMOOTH, ROUGH = np.sin(np.arange(60) / 6), np.random.default_rng(0).normal(size=60)
NUMBERED = [f"x{index}" for index in range(60)]


@pytest.mark.parametrize(
    ("names", "axis", "values", "expected_mode"),
    [
        (["citrate", *NUMBERED[1:]], None, SMOOTH, "markers"),
        (NUMBERED, None, ROUGH, "markers"),
        (NUMBERED[:5], None, SMOOTH[:5], "markers"),
        (NUMBERED, None, SMOOTH, "lines"),
        (NUMBERED, np.arange(60), ROUGH, "lines"),
        (NUMBERED, np.round(np.arange(60) * 1.3), ROUGH, "lines"),
    ],
)
def test_named_variables_are_drawn_as_markers(names, axis, values, expected_mode):
    (trace,) = plot_profiles("VIP", names, axis, {"": values}, "VIP")["data"]
    assert trace["mode"] == expected_mode
    assert trace.get("hovertext") == (names if expected_mode == "markers" else None)


def test_peak_list_is_drawn_as_markers():
    masses = np.sort(np.random.default_rng(0).uniform(100, 900, 60))
    (trace,) = plot_profiles("VIP", NUMBERED, masses, {"": SMOOTH}, "VIP")["data"]
    assert trace["mode"] == "markers"
