import pytest
from diagnostics_support import fit_best_pipeline, render_figure_titles
from support import make_blobs

from discerna import ANFISClassifier, Kohonen, Perceptron
from discerna.commands.common.diagnostics.kohonen import fit_neuron_section
from discerna.commands.common.diagnostics.perceptron import fit_hyperplane_section
from discerna.commands.common.diagnostics.registry import compute_diagnostics
from discerna.core.dataset import make_dataset


@pytest.mark.parametrize(
    "method",
    [
        ANFISClassifier(output="rounded", membership="triangle", consequent="constant"),
        ANFISClassifier("cmeans", checking=0.2),
        ANFISClassifier(n_memberships=1),
        Perceptron(),
        Kohonen(7),
    ],
)
@pytest.mark.parametrize("n_features", [1, 2, 5])
def test_decision_regions_are_drawn_for_two_or_more_features(method, n_features):
    best = fit_best_pipeline(method, make_dataset(*make_blobs(60, n_features, 4)))
    titles = render_figure_titles(compute_diagnostics(best))
    assert "Learning" in titles
    assert ("Separating surfaces" in titles) == (n_features > 1)


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    ("method", "fit_section"), [(Perceptron(), fit_hyperplane_section), (Kohonen(), fit_neuron_section)]
)
def test_exact_cross_section_preserves_the_predictions(method, fit_section, n_classes):
    X, y = make_blobs(200, 6, n_classes)
    section = fit_section(fit_best_pipeline(method, make_dataset(X, y)))
    assert section.is_exact
    assert (method.predict(section.inverse_transform(section.transform(X))) == method.predict(X)).all()
