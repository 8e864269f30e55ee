"""Ellipses, ROC curves, axis units and class marks."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2
from sklearn.metrics import roc_auc_score
from support import assert_close

from discerna.commands.common.roc_figures import plot_binary_curves
from discerna.core.dataset import make_dataset
from discerna.figures import base
from discerna.figures.ellipses import compute_ellipse
from discerna.figures.menus import combine_views
from discerna.model_selection.metrics import compute_roc_area_interval, compute_roc_curve
from discerna.reporting.plotly_figures import collect_figures
from discerna.reporting.sections import Section

POINTS = np.random.default_rng(0).normal(size=(40, 2)) @ [[2, 1], [0, 0.5]]


def test_the_ellipse_is_the_95_percent_contour():
    offsets = compute_ellipse(POINTS) - POINTS.mean(axis=0)
    squared_distances = (offsets @ np.linalg.inv(np.cov(POINTS.T)) * offsets).sum(axis=1)
    assert_close(squared_distances, np.full(len(offsets), chi2.ppf(0.95, 2)))


@pytest.mark.parametrize(("labels", "expected_count"), [(None, 1), ([0] * 19 + [1] * 19 + [2] * 2, 2)])
def test_each_class_of_three_or_more_samples_has_an_ellipse(labels, expected_count):
    figure = base.plot_samples("Scores", POINTS, make_dataset(POINTS, labels), "", "", ellipses=True)
    assert sum(trace["mode"] == "lines" for trace in figure["data"]) == expected_count


@pytest.mark.parametrize(("n_positives", "expected_count"), [(20, 1), (8, 2)])
def test_two_classes_have_one_roc_curve_whose_interval_counts_specimens(n_positives, expected_count):
    y = (np.arange(40) < n_positives).astype(int)
    scores = 1 / (1 + np.exp(-POINTS[:, 0] - y))
    data = make_dataset(POINTS, y, groups=np.arange(40) // 2)
    figures = plot_binary_curves(np.column_stack([1 - scores, scores]), data, data.prevalences, 1)
    auc = roc_auc_score(y, scores)
    low, high = compute_roc_area_interval(
        compute_roc_curve(scores, y == 1), n_positives / 2, 20 - n_positives / 2
    )
    note = figures[0]["layout"]["title"]["subtitle"]["text"]
    assert note.startswith(f"AUC {auc:.3f} (95% interval {low:.3f} to {high:.3f})")
    assert len(figures) == expected_count


@pytest.mark.parametrize(
    ("axis", "expected"), [(np.array([9.0, 8.0]), "Wavenumber (cm⁻¹)"), (None, "Variable")]
)
def test_spectra_have_their_unit_and_quantity(axis, expected):
    data = replace(make_dataset(POINTS), axis_unit="cm-1", quantity="absorbance")
    layout = base.plot_spectra("Spectra", POINTS, data, axis)["layout"]
    assert [layout[key]["title"]["text"] for key in ("xaxis", "yaxis")] == [expected, "Absorbance"]


def test_many_classes_have_distinct_markers_and_lines():
    markers = {(marker["color"], marker["symbol"]) for marker in map(base.make_marker, range(100))}
    lines = [base.make_line_trace("", [], [], index)["line"] for index in range(60)]
    assert len(markers) == 100
    assert len({(line["color"], line["dash"]) for line in lines}) == 60


def test_figures_with_one_title_are_all_returned():
    section = Section("", [base.plot_bars("Bars", ["a"], [value], "x") for value in (1, 2)])
    assert list(collect_figures([section])) == ["Bars", "Bars (2)"]


def test_a_static_image_names_the_view_instead_of_showing_the_menu(monkeypatch):
    views = {name: base.plot_bars("Bars", ["a"], [1], "x") for name in ("first", "second")}
    figure = collect_figures([Section("", [combine_views(views)])])["Bars"]
    monkeypatch.setattr("plotly.io.to_image", lambda exported, *args, **kwargs: exported.layout)
    exported_layout = figure.to_image("svg")
    assert (exported_layout.updatemenus, exported_layout.title.text) == ((), "Bars: first")
    assert figure.layout.updatemenus


def test_a_static_image_has_room_for_a_long_legend(monkeypatch):
    curves = {f"curve {index}": [0, index] for index in range(30)}
    figure = collect_figures([Section("", [base.plot_lines("Lines", [0, 1], curves, "x", "y")])])["Lines"]
    monkeypatch.setattr("plotly.io.to_image", lambda exported, *args, **kwargs: exported.layout)
    assert figure.to_image("svg").height > 30 * 19 > figure.layout.height
