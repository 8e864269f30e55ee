"""The neurons of a fitted Kohonen layer, and the samples assigned to them."""

from dataclasses import dataclass

import numpy as np

from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics
from discerna.commands.common.diagnostics.cross_section import (
    CrossSection,
    DecisionMap,
    fit_cross_section,
    map_cross_section,
)
from discerna.core.storable import storable
lazy from discerna.estimators.neural.kohonen import Kohonen


@storable("diagnostics.kohonen")
@dataclass(kw_only=True, eq=False, repr=False)
class KohonenDiagnostics(Diagnostics):
    """The neurons of a competitive layer.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        Class labels.
    feature_names : list of str
        Names of the preprocessed features.
    weights : ndarray of shape (n_neurons, n_features)
        Position of each neuron.
    neuron_classes : ndarray of shape (n_neurons,)
        Index of each neuron's majority class, or -1 if it won no sample.
    win_counts : ndarray of shape (n_neurons, n_classes)
        Number of training samples of each class that are nearest to each neuron.
    quantization_errors : ndarray of shape (n_passes,)
        Mean distance to the nearest neuron in each pass.
    is_standardized : bool
        Whether those distances are in standard deviations.
    decision_map : DecisionMap or None
        The decision regions. None for a single feature.
    neuron_points : ndarray of shape (n_neurons, 2) or None
        Coordinates of the neurons on `decision_map`.
    """

    classes: np.ndarray
    feature_names: list[str]
    weights: np.ndarray
    neuron_classes: np.ndarray
    win_counts: np.ndarray
    quantization_errors: np.ndarray
    is_standardized: bool
    decision_map: DecisionMap | None
    neuron_points: np.ndarray | None

    @property
    def neuron_labels(self) -> list[str]:
        """The name of each neuron's class, empty if it has none."""
        return [str(self.classes[index]) if index >= 0 else "" for index in self.neuron_classes]

    @property
    def majority_counts(self) -> np.ndarray:
        """The number of samples that each neuron won from its majority class."""
        return self.win_counts[np.arange(len(self.win_counts)), self.neuron_classes]

    @property
    def json_entries(self) -> dict[str, object]:
        """The `kohonen` entry of results.json."""
        return {"kohonen": {"weights": self.weights, "classes": self.neuron_labels, "wins": self.win_counts}}


def diagnose_kohonen(best: BestPipeline) -> KohonenDiagnostics:
    """Collect the neurons and the training history, and evaluate the decision regions."""
    layer: Kohonen = best.pipeline.method
    section = fit_neuron_section(best)
    return KohonenDiagnostics(
        classes=best.data.classes,
        feature_names=best.feature_names,
        weights=layer.neurons_,
        neuron_classes=layer.neuron_classes_,
        win_counts=layer.wins_,
        quantization_errors=layer.errors_,
        is_standardized=bool(layer.scale),
        decision_map=map_cross_section(best, section),
        neuron_points=None if section is None else section.transform(layer.neurons_),
    )


def fit_neuron_section(best: BestPipeline) -> CrossSection | None:
    """Return the plane that best spans the differences between the neurons."""
    layer: Kohonen = best.pipeline.method
    centered_weights = (layer.neurons_ - layer.neurons_.mean(axis=0)) / layer.scale_
    return fit_cross_section(best, centered_weights, layer.scale_, determines_predictions=True)
