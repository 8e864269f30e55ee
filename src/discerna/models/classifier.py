"""The saved classifier: an average of fitted pipelines, with novelty detection."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from discerna.core.dataset import Dataset
from discerna.core.pipeline import FittedPipeline, share_equal_steps
from discerna.core.storable import storable
from discerna.model_selection.blending import Blend, average_probabilities
from discerna.models.base import Model, SampleSource, fit_input_fields
from discerna.models.completion import N_COMPLETIONS, CompletionModel
from discerna.models.priors import PriorsLike, format_priors, parse_priors
from discerna.models.typicality import TypicalityModel
from discerna.numerics.decisions import decide_classes
from discerna.preprocessing import BridgeGaps

MAX_MISSING_RISK = 0.05
"""A sample is `incomplete` if measuring its missing values is expected to lower its probability of error
by more than this. With costs, the unit is the mean cost of an error."""
MAX_EXTRAPOLATED_FRACTION = 0.25
"""A spectrum with a longer run of missing values is `incomplete`: its completions are overconfident."""
MAX_INTERPOLATED_FRACTION = 0.03
"""Without a completion model, a spectrum with a longer run of missing values is `incomplete`."""
_ALWAYS_INTERPOLATED_LENGTH = 2
"""A run of up to this many missing points is accepted however short the spectrum is."""


@storable("model.classifier")
@dataclass(kw_only=True, eq=False, repr=False)
class ClassifierModel(Model):
    """A classifier that returns a verdict, a status and class probabilities for each sample.

    Attributes
    ----------
    classes : ndarray of shape (n_classes,)
        The class labels.
    class_counts : ndarray of shape (n_classes,) or None
        The number of training samples of each class, or None if the model file does not record it.
    pipelines : list of FittedPipeline
        Pipelines fitted on encoded labels. Their probabilities are averaged.
    typicality : TypicalityModel
        The novelty detector.
    inverse_temperatures : list of float or None
        The calibration factor on each pipeline's scores, or None for uncalibrated probabilities.
    blend : Blend or None
        The weights of the pipelines and the calibration of their average, or None for a plain mean.
    priors : ndarray of shape (n_classes,) or None
        Weights on the pipelines' probabilities. They are the priors if the pipelines assume equal ones.
    costs : ndarray of shape (n_classes, n_classes) or None
        The cost of each decision (column) for each true class (row). None minimizes the error rate.
    alpha : float
        A sample is `foreign` if its typicality is below `alpha` for every class.
    """

    classes: np.ndarray
    class_counts: np.ndarray | None = None
    pipelines: list[FittedPipeline]
    typicality: TypicalityModel
    inverse_temperatures: list[float] | None = None
    blend: Blend | None = None
    priors: np.ndarray | None = None
    costs: np.ndarray | None = None
    alpha: float = 0.01

    @classmethod
    def from_pipelines(
        cls, data: Dataset, pipelines: list[FittedPipeline], description: str, **fields: Any
    ) -> Self:
        """Build the model from `pipelines` fitted on `data`, and fit its checks of new samples on `data`."""
        fields = fit_input_fields(data, data.codes) | {"class_counts": data.class_counts} | fields
        return cls(
            description=description,
            classes=data.classes,
            pipelines=pipelines,
            typicality=TypicalityModel.from_dataset(data),
            **fields,
        )

    @property
    def effective_priors(self) -> np.ndarray:
        """The priors (n_classes,) under which `predict` computes its probabilities."""
        priors = self._get_pipeline_priors() * (1 if self.priors is None else self.priors)
        return priors / priors.sum()

    def predict(self, data: SampleSource, *, priors: PriorsLike | None = None) -> pd.DataFrame:
        """Classify new samples.

        Parameters
        ----------
        data : path-like, Dataset, DataFrame or array-like of shape (n_samples, n_features)
            The samples, as for `Model.predict`.
        priors : str, mapping or array-like of shape (n_classes,), default=None
            How common each class is among the new samples: "equal", "shares" (as in the training set),
            or a number for each class. By default, the priors that the model was trained with.

        Returns
        -------
        DataFrame
            One row for each sample: its `id`, `verdict` (empty unless the status is "ok"), `status`
            ("ok", "ambiguous", "foreign" or "incomplete"), `closest` (the most probable class),
            `typicality`, one column ``p_<class>`` for each class, `gaps` (the number of missing values),
            `priors` (those of the probabilities) and `cause` (the variable that makes it foreign).
            Numeric and boolean labels keep their type, unless `data` is a `Dataset`: an empty one is NA.

        Raises
        ------
        DiscernaError
            If `data` cannot be read or lacks a feature of the model, or `priors` is invalid.

        Examples
        --------
        >>> import discerna
        >>> model = discerna.fit("example:iris", method="lda", preprocess="none", folds=3).model
        >>> sample = [[6.0, 2.8, 4.9, 1.7]]
        >>> model.predict(sample)["verdict"].tolist()
        ['virginica']
        >>> model.predict(sample, priors=[0.01, 0.98, 0.01])["verdict"].tolist()
        ['versicolor']
        """
        return Model.predict(self if priors is None else self.replace_priors(priors), data)

    def replace_priors(self, priors: PriorsLike) -> Self:
        """Return a copy of the model whose probabilities and verdicts assume `priors`."""
        return replace(self, priors=parse_priors(priors, self) / self._get_pipeline_priors())

    def compute_probabilities(self, X: np.ndarray) -> np.ndarray:
        """Return the posterior probabilities (n_samples, n_classes) of aligned float64 samples."""
        return self.classify_samples(X)[0]

    def classify_samples(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior probabilities, and the mask of verdicts that depend on missing values."""
        if self.completion is None or not np.isnan(X.sum()):
            return self._apply_pipelines(X), np.zeros(len(X), dtype=bool)
        return classify_completions(
            X, self._apply_pipelines, self.completion, self.effective_priors, self.costs
        )

    def predict_columns(self, X: np.ndarray) -> dict[str, np.ndarray]:
        missing_counts, usable_mask = self.count_missing_values(X)
        if self.completion is None and any(isinstance(step, BridgeGaps) for step in self.pipelines[0].steps):
            max_run_length = max(_ALWAYS_INTERPOLATED_LENGTH, MAX_INTERPOLATED_FRACTION * X.shape[1])
            has_missing = missing_counts > 0
            usable_mask[has_missing] &= _measure_longest_missing_runs(X[has_missing]) <= max_run_length
        probabilities, p_values = np.full((2, len(self.classes), len(X)), np.nan).mT  # for fast reductions
        incomplete_mask = ~usable_mask
        causes = np.full(len(X), "", dtype=object)
        # A sample that overflows gets a NaN typicality, which `fmax` maps to 0, so it is foreign.
        with np.errstate(over="ignore", invalid="ignore"):
            if usable_mask.any():
                rows = slice(None) if usable_mask.all() else usable_mask
                probabilities[rows], incomplete_mask[rows] = self.classify_samples(X[rows])
                p_values[rows] = np.fmax(self.typicality.compute_typicality(X[rows]), 0)
            typicality = p_values.max(axis=1)
            foreign_mask = typicality < self.alpha
            if foreign_mask.any():
                causes[foreign_mask] = self.typicality.name_causes(
                    X[foreign_mask], p_values[foreign_mask], self.schema.features
                )
        decisions, tie_mask = decide_classes(probabilities, self.costs)
        status = np.array(["ok", "ambiguous"], dtype=object)[tie_mask.view(np.int8)]
        status[incomplete_mask] = "incomplete"
        status[foreign_mask] = "foreign"
        labels = self.classes.astype(object)
        return {
            "verdict": np.where(tie_mask | incomplete_mask | foreign_mask, "", labels[decisions]),
            "status": status,
            "closest": np.where(usable_mask, labels[probabilities.argmax(axis=1)], ""),
            "typicality": typicality,
            **{f"p_{name}": column for name, column in zip(self.classes, probabilities.T)},
            "gaps": missing_counts,
            "priors": np.array([format_priors(self.effective_priors, self.classes)], object).repeat(len(X)),
            "cause": causes,
        }

    def _convert_label_columns(self, columns: dict[str, np.ndarray]) -> dict[str, Any]:
        names = ("verdict", "closest") if self.classes.dtype.kind in "biuf" else ()
        return {name: _restore_label_type(columns[name], self.classes) for name in names}

    def _get_pipeline_priors(self) -> np.ndarray:
        """Return the priors that the pipelines assume. Calibration makes them equal."""
        priors = None if self.inverse_temperatures else getattr(self.pipelines[0].method, "priors_", None)
        return np.ones(len(self.classes)) if priors is None else priors

    @cached_property
    def _shared_pipelines(self) -> list[FittedPipeline]:
        return share_equal_steps(self.pipelines)

    def _apply_pipelines(self, X: np.ndarray) -> np.ndarray:
        probabilities = average_probabilities(
            self._shared_pipelines, self.inverse_temperatures, X, self.blend
        )
        if self.priors is not None:
            probabilities *= self.priors
        return probabilities / probabilities.sum(axis=1, keepdims=True)


def classify_completions(
    X: np.ndarray,
    compute_probabilities: Callable[[np.ndarray], np.ndarray],
    completion: CompletionModel,
    priors: np.ndarray,
    costs: np.ndarray | None,
    n_completions: int = N_COMPLETIONS,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the probabilities averaged over each sample's completions, and the mask of `incomplete` ones.

    The risk of a decision j is R_j = sum_i c_ij P(i | x). The expected gain from measuring the missing
    values is min_j E[R_j] - E[min_j R_j], with expectations over the completions. It is 0 if they all
    give one verdict, and small if they only cross a boundary near which either verdict is as good.
    """
    n_classes = len(priors)
    missing_mask = np.isnan(X).any(axis=1)
    probabilities = np.empty((len(X), n_classes))
    incomplete_mask = np.zeros(len(X), dtype=bool)
    if not missing_mask.all():
        probabilities[~missing_mask] = compute_probabilities(X[~missing_mask])
    costs = 1 - np.eye(n_classes) if costs is None else costs
    max_gain = MAX_MISSING_RISK * (costs - costs.min(axis=1, keepdims=True)).sum() / (costs.size - n_classes)
    for indices, draws in completion.evaluate_completions(X, compute_probabilities, priors, n_completions):
        risks = draws @ costs
        probabilities[indices] = draws.mean(axis=1)
        incomplete_mask[indices] = risks.mean(axis=1).min(axis=1) - risks.min(axis=2).mean(axis=1) > max_gain
        if completion.autocorrelation is not None:
            run_lengths = _measure_longest_missing_runs(X[indices])
            incomplete_mask[indices] |= run_lengths > MAX_EXTRAPOLATED_FRACTION * X.shape[1]
    return probabilities, incomplete_mask


def _restore_label_type(labels: np.ndarray, classes: np.ndarray) -> Any:
    """Return object `labels` in the dtype of `classes`, or in its nullable form if any is empty."""
    empty_mask = labels == ""
    if not empty_mask.any():
        return labels.astype(classes.dtype)
    return pd.array(np.where(empty_mask, np.array(None), labels), dtype=pd.array(classes).dtype)


def _measure_longest_missing_runs(X: np.ndarray) -> np.ndarray:
    """Return the length of the longest run of consecutive NaN in each sample."""
    positions = np.arange(1, X.shape[1] + 1)
    last_observed_positions = np.maximum.accumulate(np.where(np.isnan(X), 0, positions), axis=1)
    return (positions - last_observed_positions).max(axis=1)
