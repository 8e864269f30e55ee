"""Two-dimensional cross-sections of the feature space, on which decision regions are evaluated."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from discerna.commands.common.diagnostics.base import BestPipeline, SamplePoints
from discerna.core.storable import storable
from discerna.figures.regions import DecisionRegions, ScoreFunction, compute_decision_regions
from discerna.numerics.subsampling import subsample_evenly
from discerna.numerics.threads import split_into_blocks

_MAX_AXIS_SAMPLES = 300
"""Samples from which the center and a fallback second axis are estimated."""
_RANK_TOLERANCE = 1e-9
"""Singular values below this fraction of the largest count as zero."""
_MAX_BLOCK_ELEMENTS = 2**21
"""Bound on the grid points, mapped back to the feature space, that are held at once."""


@dataclass(frozen=True, eq=False)
class CrossSection:
    """A plane in the space of the standardized features `(x - center) / scale`.

    Attributes
    ----------
    center, scale : ndarray of shape (n_features,)
        The standardization.
    axes : ndarray of shape (2, n_features)
        Orthonormal basis of the plane.
    axis_titles : sequence of str
        A title for each basis vector.
    is_exact : bool
        Whether each sample has the same prediction as its projection.
    """

    center: np.ndarray
    scale: np.ndarray
    axes: np.ndarray
    axis_titles: Sequence[str]
    is_exact: bool

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Project `X` to plane coordinates of shape (n_samples, 2)."""
        return (X - self.center) / self.scale @ self.axes.T

    def inverse_transform(self, points: np.ndarray) -> np.ndarray:
        """Map plane coordinates to feature vectors of shape (n_points, n_features)."""
        return self.center + points @ self.axes * self.scale


@storable("diagnostics.decision_map")
@dataclass(frozen=True, kw_only=True, eq=False)
class DecisionMap:
    """Samples on a plane, with the decision regions around them.

    Attributes
    ----------
    points : SamplePoints
        Plane coordinates of the samples.
    regions : DecisionRegions
        Predictions on a grid over the plane.
    axis_titles : list of str
        Titles of the two axes.
    n_features : int
        Dimension of the space that the plane lies in.
    is_exact : bool
        Whether the region under each sample is its actual prediction.
    """

    points: SamplePoints
    regions: DecisionRegions
    axis_titles: list[str]
    n_features: int
    is_exact: bool


def fit_cross_section(
    best: BestPipeline, directions: np.ndarray, scale: np.ndarray, determines_predictions: bool
) -> CrossSection | None:
    """Return the plane of the two leading right singular vectors of `directions`.

    `directions` has shape (n_directions, n_features) and is in units of `scale`. `determines_predictions`
    states that the predictions are constant along every direction orthogonal to them. Two features are
    their own plane, and one feature has none.
    """
    n_features = best.X_transformed.shape[1]
    if n_features < 2:
        return None
    if n_features == 2:
        return CrossSection(np.zeros(2), np.ones(2), np.eye(2), best.feature_names, is_exact=True)
    X_sample = subsample_evenly(best.X_transformed, _MAX_AXIS_SAMPLES)
    center = np.median(X_sample, axis=0)
    _, singular_values, axes = np.linalg.svd(directions, full_matrices=False)
    rank = int((singular_values > _RANK_TOLERANCE * singular_values[0]).sum())
    axis_titles = ["Direction 1", "Direction 2"]
    if rank < 2:
        # The second axis is the first principal axis of the orthogonal complement.
        X_standardized = (X_sample - center) / scale
        residuals = X_standardized - X_standardized @ axes[:1].T @ axes[:1]
        second_axis = np.linalg.svd(residuals, full_matrices=False).Vh[0]
        axes = np.linalg.qr(np.column_stack([axes[0], second_axis])).Q.T
        axis_titles[1] = "Orthogonal direction of maximum variance"
    return CrossSection(center, scale, axes[:2], axis_titles, is_exact=determines_predictions and rank <= 2)


def map_cross_section(best: BestPipeline, section: CrossSection | None) -> DecisionMap | None:
    """Evaluate the fitted classifier on `section`, if there is one."""
    if section is None:
        return None
    classifier, n_features = best.pipeline.method, len(section.center)

    def compute_scores(grid_points: np.ndarray) -> np.ndarray:
        blocks = split_into_blocks(len(grid_points), n_features, _MAX_BLOCK_ELEMENTS)
        return np.vstack(
            [classifier._compute_scores(section.inverse_transform(grid_points[block])) for block in blocks]
        )

    points = best.get_features().transform(section.transform)
    return compute_decision_map(compute_scores, points, section.axis_titles, n_features, section.is_exact)


def compute_decision_map(
    compute_scores: ScoreFunction,
    points: SamplePoints,
    axis_titles: Sequence[str],
    n_features: int,
    is_exact: bool,
) -> DecisionMap:
    """Evaluate `compute_scores`, a function of plane coordinates, on a grid around `points`."""
    return DecisionMap(
        points=points,
        regions=compute_decision_regions(
            compute_scores, points.values, points.samples, points.test, n_features
        ),
        axis_titles=list(axis_titles),
        n_features=n_features,
        is_exact=is_exact,
    )
