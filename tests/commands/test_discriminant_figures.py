"""The figures of `discriminant`."""

import json

import numpy as np
import pandas as pd
from scipy import stats
from support import assert_close, make_blobs

import discerna
from discerna.commands.discriminant.function_figures import plot_function_histogram, plot_function_scores
from discerna.core.dataset import make_dataset
from discerna.reporting.json_values import convert_to_json


def test_any_pair_of_functions_is_drawn_with_95_percent_ellipses():
    scores, y = make_blobs(3000, 8, n_classes=2)
    figure = plot_function_scores(scores, make_dataset(scores, y), (7, 1), None)
    class_scores = scores[y == 0][:, [7, 1]]
    assert_close(figure["data"][2]["x"], class_scores[:, 0])

    offsets = np.c_[figure["data"][0]["x"], figure["data"][0]["y"]] - class_scores.mean(axis=0)
    squared_distances = (offsets @ np.linalg.inv(np.cov(class_scores.T)) * offsets).sum(axis=1)
    assert_close(squared_distances, np.full(61, stats.chi2.ppf(0.95, 2)), 1e-6)

    pair_menu, label_menu = figure["layout"]["updatemenus"]
    assert pair_menu["buttons"][0]["label"] == "Functions 8 and 2"
    assert len(label_menu["buttons"]) == 3


def test_histograms_are_exact_for_every_number_of_bins():
    scores, y = make_blobs(20_000, 1)
    figure = plot_function_histogram(scores, make_dataset(scores, y), 0, None)
    trace = figure["data"][1]
    for step in figure["layout"]["sliders"][0]["steps"]:
        edges = np.linspace(scores.min(), scores.max(), int(step["label"]) + 1)
        expected_counts = np.histogram(scores[y == 1], edges)[0]
        np.testing.assert_array_equal(np.histogram(trace["x"], edges, weights=trace["y"])[0], expected_counts)


def test_names_are_escaped_in_every_figure():
    X, y = make_blobs(60, 4, n_classes=4)
    frame = pd.DataFrame(X).add_prefix("<b>").add_prefix("<b>s", axis="index")
    result = discerna.discriminant(frame, [f"<b>c{label}" for label in y], test=frame[:3])
    for figure in result.figures().values():
        assert "<b>" not in json.dumps(convert_to_json(figure.update_layout(template=None).to_dict()))
