"""Computation of the coordinates that the figures of `discriminant` show."""

from dataclasses import dataclass

import numpy as np

from discerna.commands.common.decision_plane import fit_decision_plane
from discerna.commands.discriminant.selection import StepwiseSelection
from discerna.core.base import Classifier
from discerna.core.dataset import Dataset
from discerna.core.storable import storable
from discerna.estimators.discriminant.canonical import CanonicalAnalysis
from discerna.figures.base import subsample_by_class
from discerna.figures.regions import DecisionRegions, compute_decision_regions
from discerna.numerics.probability import compute_softmax

# These limits keep the scatter matrix legible and the report small.
_MAX_MATRIX_FEATURES = 5
_MAX_MATRIX_SAMPLES = 800


@storable("discriminant.scores")
@dataclass(frozen=True, eq=False)
class SampleScores:
    """Scores on the canonical `functions`, (n_samples, n_functions), and for `classes`, (n_samples, K)."""

    functions: np.ndarray
    classes: np.ndarray


@storable("discriminant.decision_plot")
@dataclass(frozen=True, kw_only=True, eq=False)
class DecisionPlotData:
    """The decision regions on a plane, with the coordinates of the training and the new samples."""

    regions: DecisionRegions
    points: np.ndarray
    new_points: np.ndarray | None
    axis_titles: list[str]
    is_refitted: bool


@storable("discriminant.scatter_matrix")
@dataclass(frozen=True, eq=False)
class ScatterMatrixData:
    """The values `X` of the training samples `sample_indices` and the features `feature_indices`."""

    X: np.ndarray
    sample_indices: np.ndarray
    feature_indices: list[int]


def compute_sample_scores(
    classifier: Classifier, canonical: CanonicalAnalysis, X: np.ndarray
) -> SampleScores:
    """Compute the canonical and the class scores of `X`, which has no missing values."""
    return SampleScores(canonical._transform(X), classifier._compute_scores(X))


def compute_decision_plot_data(
    classifier: Classifier,
    canonical: CanonicalAnalysis,
    costs: np.ndarray | None,
    training: Dataset,
    new_samples: Dataset | None,
) -> DecisionPlotData | None:
    """Compute the regions of least expected cost, or return None if `training` does not span a plane.

    The datasets have the features of `classifier`, and no missing values.
    """
    plane = fit_decision_plane(classifier, training.X, training.codes, training.features, canonical)
    if plane is None:
        return None

    def compute_utilities(points: np.ndarray) -> np.ndarray:
        scores = plane.classifier._compute_scores(points)
        return scores if costs is None else -compute_softmax(scores) @ costs

    points = plane.project(training.X)
    new = None if new_samples is None else (plane.project(new_samples.X), new_samples)
    return DecisionPlotData(
        regions=compute_decision_regions(compute_utilities, points, training, new),
        points=points,
        new_points=None if new is None else new[0],
        axis_titles=list(plane.axis_titles),
        is_refitted=plane.classifier is not classifier,
    )


def sample_scatter_matrix(
    data: Dataset, selection: StepwiseSelection, ranking: np.ndarray
) -> ScatterMatrixData:
    """Subsample the first variables of the stepwise `selection`, completed from the univariate `ranking`.

    Selected variables complement each other, whereas the top-ranked ones are often nearly collinear.
    """
    candidates = [
        *(step["feature_index"] for step in selection.steps),
        *ranking[:_MAX_MATRIX_FEATURES].tolist(),
    ]
    feature_indices = list(dict.fromkeys(candidates))[:_MAX_MATRIX_FEATURES]
    sample_indices = subsample_by_class(data.codes, _MAX_MATRIX_SAMPLES)[0]
    return ScatterMatrixData(data.X[np.ix_(sample_indices, feature_indices)], sample_indices, feature_indices)
