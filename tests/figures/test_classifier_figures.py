"""The figures of decision regions and of class scores."""

import numpy as np

from discerna.core.dataset import make_dataset
from discerna.figures.class_scores import plot_class_scores
from discerna.figures.regions import decision_regions


def test_the_drawn_boundary_lies_on_the_true_boundary():
    def compute_scores(points):
        return np.c_[np.ones(len(points)), np.hypot(*points.T)]

    X = np.random.default_rng(0).uniform(-2, 2, (50, 2))
    data = make_dataset(X, np.hypot(*X.T) > 1)
    regions, boundary = decision_regions("", compute_scores, X, data, "x", "y")["data"][:2]
    radii = np.hypot(boundary["x"], boundary["y"])
    assert np.isfinite(radii).sum() > 300
    assert np.nanmax(np.abs(radii - 1)) < 1e-3
    np.testing.assert_array_equal(regions["z"], np.hypot(*np.meshgrid(regions["x"], regions["y"])) > 1)


def test_the_menu_of_class_scores_starts_with_the_closest_pair():
    class_means, y = np.array([0.0, 10, 11]), np.arange(30) % 3
    X = class_means[y, None]
    figure = plot_class_scores(-((X - class_means) ** 2), make_dataset(X, np.array(list("abc"))[y]))
    buttons = figure["layout"]["updatemenus"][0]["buttons"]
    assert [button["label"] for button in buttons] == ["b and c", "a and b", "a and c"]
