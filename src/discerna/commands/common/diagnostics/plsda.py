"""Explained variance, variable importance and sample distances of a fitted PLS-DA model."""

from dataclasses import dataclass

import numpy as np
from sklearn.base import clone

from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics, SamplePoints
from discerna.commands.common.labeled import get_sample_info
from discerna.core.base import Grid
from discerna.core.events import collect_notices
from discerna.core.pipeline import FittedPipeline
from discerna.core.storable import storable
from discerna.estimators.decomposition.distance_limits import DistanceLimits
from discerna.estimators.pls.plsda import PLSDA
from discerna.estimators.pls.statistics import (
    compute_orthogonal_rotation,
    compute_selectivity_ratio,
    compute_vip,
)
from discerna.model_selection.held_out import held_out
from discerna.model_selection.splits import Splits
from discerna.numerics.scatter import encode_one_hot
from discerna.numerics.subsampling import subsample_randomly
from discerna.numerics.threads import split_into_blocks

_OUTLIER_SIGNIFICANCE = 0.01
"""Probability that any regular training sample exceeds the outlier limit."""
_RESIDUAL_TOLERANCE = 1e-10
"""Squared residuals below this fraction of the total variance are rounding error."""
_MAX_RESPONSE_ELEMENTS = 2e7
"""Bound on samples x components x classes of the cross-validated responses."""
_MIN_CLASS_SAMPLES = 20
"""Subsampling for that bound keeps at least this many samples of a class."""
_MAX_BLOCK_ELEMENTS = 2**19
"""Bound on the residuals that are held at once: 4 MiB."""


@storable("diagnostics.plsda")
@dataclass(kw_only=True, eq=False, repr=False)
class PLSDADiagnostics(Diagnostics):
    """The latent variables of a PLS-DA model.

    Attributes
    ----------
    feature_names : list of str
        Names of the preprocessed features.
    axis : ndarray of shape (n_features,) or None
        Their spectral axis.
    scores : SamplePoints
        X scores, of shape (n_samples, n_components).
    responses : SamplePoints
        Cross-validated predictions of the one-hot responses, of shape (n_validated, n_classes).
    fitted_responses : SamplePoints
        Responses of the fitted model, of shape (n_samples, n_classes).
    predictions : SamplePoints
        Index of the class that the model's rule predicts from them, of shape (n_samples,).
    r2x, r2y, q2 : ndarray of shape (n_components,)
        Cumulative explained variance of X and of Y, and the cross-validated counterpart of `r2y`.
    loadings : ndarray of shape (n_features, n_components)
        X loadings.
    coefficients : ndarray of shape (n_classes, n_features)
        Regression coefficients.
    vip : ndarray of shape (n_features,)
        Variable importance in projection.
    selectivity_ratios : ndarray of shape (n_features, n_classes)
        Explained over residual variance under the target projection of each class.
    rotation : ndarray of shape (n_components, n_components)
        Maps `scores` to `n_predictive` predictive components, followed by components orthogonal to Y.
    n_predictive : int
        Number of predictive components.
    distances : ndarray of shape (2, n_samples)
        Score distance h and orthogonal distance q.
    limits : DistanceLimits
        Robustly fitted distribution of `distances`.
    outlier_limit : float
        Full distance beyond which a sample is an outlier.
    """

    feature_names: list[str]
    axis: np.ndarray | None
    scores: SamplePoints
    responses: SamplePoints
    fitted_responses: SamplePoints
    predictions: SamplePoints
    r2x: np.ndarray
    r2y: np.ndarray
    q2: np.ndarray
    loadings: np.ndarray
    coefficients: np.ndarray
    vip: np.ndarray
    selectivity_ratios: np.ndarray
    rotation: np.ndarray
    n_predictive: int
    distances: np.ndarray
    limits: DistanceLimits
    outlier_limit: float

    @property
    def full_distances(self) -> np.ndarray:
        """The full distance of each training sample."""
        return self.limits.compute_full_distance(self.distances)

    @property
    def outlier_indices(self) -> np.ndarray:
        """The indices of the outliers, the most distant first."""
        distances = self.full_distances
        indices = np.flatnonzero(distances > self.outlier_limit)
        return indices[np.argsort(-distances[indices], kind="stable")]

    @property
    def json_entries(self) -> dict[str, object]:
        """The `plsda` entry of results.json."""
        test = self.fitted_responses.test
        return {
            "plsda": {
                "r2x": self.r2x,
                "r2y": self.r2y,
                "q2": self.q2,
                "vip": self.vip,
                "selectivity_ratio": self.selectivity_ratios.max(axis=1),
                "test_responses": None if test is None else test[0],
                "outliers": self.scores.samples.ids[self.outlier_indices].tolist(),
            }
        }


@dataclass(frozen=True, eq=False)
class _Projection:
    """Scores and squared residual norms of samples, with each standardized feature's sum of squares."""

    scores: np.ndarray
    squared_residuals: np.ndarray
    feature_squares: np.ndarray


def diagnose_plsda(best: BestPipeline) -> PLSDADiagnostics | None:
    """Compute the diagnostics, or return None for a model without components.

    With scores t_a, X loadings p_a and Y loadings c_a, component a explains |t_a|^2 |p_a|^2 of the sum of
    squares of X and |t_a|^2 |c_a|^2 of that of Y. The score distance is sum_a t_a^2 / var(t_a).
    """
    model: PLSDA = best.pipeline.method
    if not model.n_components_:
        return None
    n_samples = len(best.data)
    x_loadings, y_loadings = model.x_loadings_, model.y_loadings_
    projection = _project_samples(model, best.X_transformed)
    scores, feature_squares = projection.scores, projection.feature_squares
    score_squares = (scores**2).sum(axis=0)
    x_squares = feature_squares.sum()
    y_squares = n_samples * (1 - model.y_mean_ @ model.y_mean_)  # holds for one-hot responses

    distances = np.array([scores**2 @ ((n_samples - 1) / score_squares), projection.squared_residuals])
    limits = DistanceLimits.from_distances(
        distances, _RESIDUAL_TOLERANCE * x_squares / n_samples, robust=True
    )
    full_distances = limits.compute_full_distance(distances)

    test_scores = None
    if best.test_features is not None:
        X_test, test_samples = best.test_features
        test_scores = _project_samples(model, X_test).scores, test_samples
    grid = [{"n_components": index + 1} for index in range(model.n_components_)]
    responses, q2 = cross_validate_responses(best, grid)
    rotation, n_predictive = compute_orthogonal_rotation(model.x_rotations_, score_squares, y_loadings)
    sample_scores = SamplePoints(scores, get_sample_info(best.data), test_scores)
    return PLSDADiagnostics(
        feature_names=best.feature_names,
        axis=best.axis,
        scores=sample_scores,
        responses=responses,
        fitted_responses=sample_scores.transform(lambda values: values @ y_loadings.T + model.y_mean_),
        predictions=best.get_features().transform(lambda X: model._compute_scores(X).argmax(axis=1)),
        r2x=np.cumsum(score_squares * (x_loadings**2).sum(axis=0)) / x_squares,
        r2y=np.cumsum(score_squares * (y_loadings**2).sum(axis=0)) / y_squares,
        q2=q2,
        loadings=x_loadings,
        coefficients=model.coef_,
        vip=compute_vip(model.x_weights_, score_squares, y_loadings),
        selectivity_ratios=compute_selectivity_ratio(x_loadings, score_squares, y_loadings, feature_squares),
        rotation=rotation,
        n_predictive=n_predictive,
        distances=distances,
        limits=limits,
        outlier_limit=limits.compute_outlier_limit(_OUTLIER_SIGNIFICANCE, full_distances, n_samples),
    )


def _project_samples(model: PLSDA, X: np.ndarray) -> _Projection:
    scores = np.empty((len(X), model.n_components_))
    squared_residuals = np.empty(len(X))
    feature_squares = np.zeros(X.shape[1])
    for block in split_into_blocks(len(X), X.shape[1], _MAX_BLOCK_ELEMENTS):
        residuals = (X[block] - model.x_mean_) / model.x_scale_
        feature_squares += np.einsum("ij,ij->j", residuals, residuals)
        scores[block] = residuals @ model.x_rotations_
        residuals -= scores[block] @ model.x_loadings_.T
        squared_residuals[block] = np.vecdot(residuals, residuals)
    return _Projection(scores, squared_residuals, feature_squares)


def cross_validate_responses(best: BestPipeline, grid: Grid) -> tuple[SamplePoints, np.ndarray]:
    """Return the responses at the last point of `grid`, and Q2 = 1 - PRESS / TSS at each point.

    The folds are the first repeat of `best.splits`.
    """
    model: PLSDA = best.pipeline.method
    data, fold_indices = best.data, best.splits.fold_indices[:1]
    n_classes = len(data.classes)
    max_class_size = max(int(_MAX_RESPONSE_ELEMENTS / (len(grid) * n_classes**2)), _MIN_CLASS_SAMPLES)
    if data.class_counts.max() > max_class_size:
        indices_by_class = [
            subsample_randomly(np.flatnonzero(data.codes == class_index), max_class_size)
            for class_index in range(n_classes)
        ]
        sample_indices = np.sort(np.concatenate(indices_by_class))
        data = data.take(sample_indices)
        fold_indices = fold_indices[:, sample_indices]

    # With rule="argmax" the class scores are the predicted responses.
    pipeline = FittedPipeline(best.pipeline.steps, clone(model).set_params(rule="argmax"))
    with collect_notices():
        path = held_out(pipeline, data.X, data.codes, Splits(fold_indices), grid=grid)
        responses = path.scores
    responses = np.where(np.isfinite(responses), responses, 0)
    Y = encode_one_hot(data.codes[path.sample_indices], n_classes)
    press = ((responses - Y[:, None]) ** 2).sum(axis=(0, 2))
    q2 = 1 - press / ((Y - Y.mean(axis=0)) ** 2).sum()
    return SamplePoints(responses[:, -1], get_sample_info(data).take(path.sample_indices)), q2
