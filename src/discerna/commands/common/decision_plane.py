"""A two-dimensional projection on which the decision regions of a Gaussian classifier are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from discerna.core.base import Classifier
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.estimators.discriminant.canonical import CanonicalAnalysis
from discerna.estimators.discriminant.linear_rule import standardize_folds
from discerna.numerics.folds import Folds
from discerna.numerics.subsampling import subsample_evenly

# The residual axis only spreads the points of a figure, so it is estimated from this many samples.
_MAX_RESIDUAL_SAMPLES = 300


@dataclass(frozen=True, eq=False)
class DecisionPlane:
    """An affine projection to two dimensions, with a classifier of the projected points.

    Attributes
    ----------
    center : ndarray of shape (n_features,)
        The origin of the plane.
    axes : ndarray of shape (n_features, 2)
        The projection of centered samples.
    axis_titles : sequence of str
        The titles of the two axes.
    classifier : Classifier
        Fitted on points of shape (n_samples, 2).
    """

    center: np.ndarray
    axes: np.ndarray
    axis_titles: Sequence[str]
    classifier: Classifier

    def project(self, X: np.ndarray) -> np.ndarray:
        """Return the coordinates of the samples on the plane, of shape (n_samples, 2)."""
        return (X - self.center) @ self.axes


def fit_decision_plane(
    classifier: Classifier,
    X: np.ndarray,
    y_encoded: np.ndarray,
    feature_names: Sequence[str],
    canonical: CanonicalAnalysis,
) -> DecisionPlane | None:
    """Return the plane on which to draw the fitted `classifier`, or None if `X` does not span one.

    Two features are their own plane. With more, the axes are the first two functions of `canonical`, and a
    clone of `classifier` is fitted on the projected samples.
    """
    n_features = X.shape[1]
    if n_features < 2:
        return None
    if n_features == 2:
        return DecisionPlane(np.zeros(2), np.eye(2), feature_names, classifier)

    center, axes = canonical.center_, canonical.scalings_[:, :2]
    axis_titles = ["Function 1", "Function 2"]
    if axes.shape[1] == 1:
        X_subsample = subsample_evenly(X, _MAX_RESIDUAL_SAMPLES)
        axes = np.column_stack([axes, _compute_residual_axis(X_subsample - center, axes)])
        axis_titles[1] = "Orthogonal direction of maximum variance"
    try:
        with collect_notices():
            planar_classifier = clone(classifier).fit((X - center) @ axes, y_encoded)
    except DiscernaError:
        return None
    return DecisionPlane(center, axes, axis_titles, planar_classifier)


def sample_classes_evenly(data: Dataset, max_samples: int, seed: int) -> np.ndarray:
    """Return a mask of all samples or, above `max_samples`, of an equal expected number per class."""
    class_quota = max_samples / len(data.classes) if len(data) > max_samples else len(data)
    return np.random.default_rng(seed).random(len(data)) * data.class_counts[data.codes] < class_quota


def _compute_residual_axis(X_centered: np.ndarray, first_axis: np.ndarray) -> np.ndarray:
    """Return the first principal axis of the standardized residuals of a regression on the first function.

    Both axes have shape (n_features, 1) and apply to `X_centered`, on which their scores are orthogonal.
    """
    scores = X_centered @ first_axis
    slopes = np.linalg.lstsq(scores, X_centered)[0]
    standardized, scale_factors = standardize_folds(Folds.from_training_set(X_centered - scores @ slopes))
    first_component = np.eye(standardized.pca.eigenvalues.shape[1], 1)[None]
    axis = standardized.map_to_features(first_component)[0] * scale_factors.T
    return axis - first_axis @ (slopes @ axis)
