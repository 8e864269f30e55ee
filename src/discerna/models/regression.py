"""The saved model of `regress`."""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from discerna.core.pipeline import FittedPipeline
from discerna.core.storable import storable
from discerna.estimators.ensemble.average import predict_targets
from discerna.models.base import Model
from discerna.models.completion import N_COMPLETIONS, CompletionModel
from discerna.models.intervals import PredictionIntervals
from discerna.models.typicality import TypicalityModel

_RESPONSE_MARGIN = 0.15
"""A prediction may exceed the range of the training responses by this fraction of it. About 1% of genuine
samples lie farther out for a normal response and 30 training samples, and fewer for more samples."""


@storable("model.regression")
@dataclass(kw_only=True, eq=False, repr=False)
class RegressionModel(Model):
    """A regressor that returns a prediction, its 95% interval and a status for each sample.

    There is no prediction if nothing was measured, or if the status is `ambiguous` (the sample is
    outside the support of every kernel or rule). `gap_sd` is the standard deviation of the prediction
    over the completions of the sample's missing values.

    Attributes
    ----------
    pipeline : FittedPipeline
        The preprocessing steps and the regressor.
    response : str
        The name of the target.
    typicality : TypicalityModel or None
        The novelty detector, with all training samples as one class.
    alpha : float
        A sample is `foreign` if its typicality is below `alpha`.
    max_missing_error : float
        A sample is `incomplete` if its `gap_sd` exceeds this.
    intervals : PredictionIntervals or None
        The source of the columns `lower` and `upper`. Older model files have none.
    response_range : tuple of float or None
        The smallest and the largest training response. A prediction well outside them is `foreign`.
    feature_bounds : ndarray of shape (2, n_features) or None
        The lower and upper bounds that older model files have instead of `ranges`.
    """

    pipeline: FittedPipeline
    response: str
    typicality: TypicalityModel | None = None
    alpha: float = 0.01
    max_missing_error: float = 0.0
    intervals: PredictionIntervals | None = None
    response_range: tuple[float, float] | None = None
    feature_bounds: np.ndarray | None = None

    def predict_columns(self, X: np.ndarray) -> dict[str, np.ndarray]:
        missing_counts, usable_mask = self.count_missing_values(X)
        status, causes = np.array([["ok"], [""]], dtype=object).repeat(len(X), axis=1)
        # A sample that overflows gets a NaN typicality, so it is foreign.
        with np.errstate(over="ignore", invalid="ignore"):
            predictions, missing_errors = predict_completions(self.pipeline, self.completion, X)
            status[missing_errors > self.max_missing_error] = "incomplete"
            if self.response_range is not None:
                low, high = self.response_range
                outside_mask = np.abs(predictions - (low + high) / 2) > (0.5 + _RESPONSE_MARGIN) * (
                    high - low
                )
                status[outside_mask], causes[outside_mask] = "foreign", self.response
            if self.typicality is not None:
                p_values = self.typicality.compute_typicality(X)
                if len(indices := (~(p_values[:, 0] >= self.alpha)).nonzero()[0]):
                    status[indices] = "foreign"
                    causes[indices] = self.typicality.name_causes(
                        X[indices], p_values[indices], self.schema.features
                    )
        if self.feature_bounds is not None:
            status[((self.feature_bounds[0] > X) | (self.feature_bounds[1] < X)).any(axis=1)] = "foreign"
        if math.isnan(predictions.sum()):
            status[np.isnan(predictions) & (causes == "")] = "ambiguous"
        if not usable_mask.all():
            status[~usable_mask] = "incomplete"
            predictions[~usable_mask] = missing_errors[~usable_mask] = np.nan
        columns = {"prediction": predictions}
        if self.intervals is not None:
            transfer_error = math.hypot(*(transfer.prediction_error for transfer in self.transfers))
            half_widths = self.intervals.compute_half_widths(
                predictions, np.hypot(missing_errors, transfer_error)
            )
            columns |= {"lower": predictions - half_widths, "upper": predictions + half_widths}
        return columns | {
            "status": status,
            "gaps": missing_counts,
            "gap_sd": missing_errors,
            "cause": causes,
        }


def predict_completions(
    pipeline: FittedPipeline,
    completion: CompletionModel | None,
    X: np.ndarray,
    n_completions: int = N_COMPLETIONS,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and the standard deviation of the predictions for each sample's completions."""
    means, stds = predict_targets(pipeline, X), np.zeros(len(X))
    if completion is not None and math.isnan(X.sum()):
        predict = partial(predict_targets, pipeline)
        for indices, draws in completion.evaluate_completions(X, predict, n_completions=n_completions):
            covered = np.ma.masked_invalid(draws)
            means[indices] = covered.mean(axis=1).filled(np.nan)
            stds[indices] = covered.std(axis=1).filled(np.nan)
    return means, stds
