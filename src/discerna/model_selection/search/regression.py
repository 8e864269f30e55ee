"""The search with squared error as its loss: the candidates for a regression, and the selection among them.

The plan, the budget, the engine and the nested folds are those of classification. To them the samples are
one class, and a prediction is its only score.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import override

import numpy as np
from numpy.typing import DTypeLike

from discerna.core.base import Grid, Predictor, ProblemSize
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.errors import DiscernaError
from discerna.estimators.ensemble.forest_regression import RandomForestRegressor
from discerna.estimators.neighbors.nadaraya_watson import NadarayaWatson
from discerna.estimators.registry import get_regressor_classes, make_regressor
from discerna.model_selection.budget import estimate_fit_seconds
from discerna.model_selection.data_source import InMemorySource
from discerna.model_selection.engine import CrossValidationResult, cross_validate_grids
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.search.pipeline_spec import PipelineSpec, SkippedCandidate, Steps
from discerna.model_selection.search.plan import SearchPlan, TrialLosses, make_search_plan
from discerna.model_selection.search.ranking import Candidate, compute_scores
from discerna.model_selection.search.run import collect_trial_losses
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.search.space import SearchSpace
from discerna.model_selection.splits import Splits, make_regression_splits
from discerna.preprocessing import SNV, Autoscale, BridgeGaps, FillGaps, LogLike
from discerna.preprocessing.presets import build_spectral_presets
from discerna.preprocessing.registry import insert_imputer, parse_steps

_TABLE_METHODS = frozenset({"forest", "nadaraya-watson"})
"""The default search does not try these on spectra."""

_SINGLE_PREPROCESSING_METHODS = _TABLE_METHODS | {"anfis"}
"""These get only the first preprocessing, in whose units a bandwidth or a rule is then expressed."""

_MAX_FOREST_SECONDS = 5.0
_MIN_FOREST_TREES = 30
"""In the default search, a forest whose fit is estimated to take longer gets fewer trees. The minimum adds
about 1% to its error, whereas fewer features in each split, for the same saving, can add 30%."""

_MAX_AVERAGE_SIZE = 5
"""The largest number of candidates whose predictions are averaged."""

_MARGIN_GROUPS = 1.0
"""A difference in loss below the squared error of this many specimens does not justify more complexity."""

_ROUNDING_LOSS = 1e-20
"""A mean squared error below this fraction of the target's variance is rounding error."""


class RegressionSource(InMemorySource):
    """Samples whose methods are fitted to `data.target`."""

    def __init__(self, data: Dataset) -> None:
        super().__init__(replace(data, classes=np.zeros(1), codes=np.zeros(len(data), dtype=int)))

    @property
    @override
    def y(self) -> np.ndarray:
        return np.asarray(self.data.target)

    @override
    def cross_validate_grids(
        self,
        grids: Sequence[ParameterGrid],
        splits: Splits,
        score_dtype: DTypeLike | None = None,
        stage: str = "Validating",
    ) -> list[CrossValidationResult]:
        metadata = {} if self.data.groups is None else {"groups": self.data.groups}
        return cross_validate_grids(grids, self.data.X, self.y, splits, stage=stage, metadata=metadata)


class RegressionSpace(SearchSpace):
    """The regression pipelines that `settings` ask for on `data`."""

    @override
    def make_splits(self, data: Dataset, folds: int | str | Splits, n_repeats: int) -> Splits:
        return make_regression_splits(
            np.asarray(data.target), data.groups, folds, self.settings.seed, n_repeats
        )

    @override
    def _list_methods(self, data: Dataset) -> dict[str, Predictor]:
        names = [name.strip().lower() for name in self.settings.methods]
        if not self.settings.names_methods:
            is_spectral = bool(build_spectral_presets(data))
            names = [
                name
                for name, cls in get_regressor_classes().items()
                if names or (cls.metadata.in_default_search and not (is_spectral and name in _TABLE_METHODS))
            ]
        methods: dict[str, Predictor] = {name: make_regressor(name) for name in names}
        for method in methods.values():
            if "random_state" in method.get_params():
                method.set_params(random_state=self.settings.seed)
        return methods

    @override
    def _list_preprocessings(self, data: Dataset) -> list[Steps]:
        presets = build_spectral_presets(data)
        imputer = BridgeGaps(data.axis) if presets else FillGaps()
        if self.settings.preprocess:
            return [tuple(insert_imputer(imputer, parse_steps(self.settings.preprocess, data)))]
        if presets:
            # Autoscaling a derivative lets a weak band compete with the strong bands of water or starch.
            snv, snv_d1, d1, snv_d2 = presets[:4]
            d2 = [step for step in snv_d2 if not isinstance(step, SNV)]
            sequences = snv, snv_d1, d1, [*snv_d1, Autoscale()], [*d2, Autoscale()]
            return [(imputer,), *((imputer, *steps) for steps in sequences)]
        if len(data.features) == 1:
            return [(imputer,), (imputer, LogLike())]
        return [(imputer, Autoscale()), (imputer,), (imputer, LogLike(), Autoscale())]

    @override
    def _is_searched(self, spec: PipelineSpec, preprocessing_index: int) -> bool:
        return not preprocessing_index or spec.name not in _SINGLE_PREPROCESSING_METHODS

    @override
    def _build_points(self, spec: PipelineSpec, size: ProblemSize) -> Grid:
        points = super()._build_points(spec, size)
        if self.settings.names_methods or not isinstance(spec.method, RandomForestRegressor):
            return points
        n_trees = round(
            spec.method.n_estimators * _MAX_FOREST_SECONDS / estimate_fit_seconds(spec.method, size)
        )
        if n_trees >= spec.method.n_estimators:
            return points
        return [{"n_estimators": max(n_trees, _MIN_FOREST_TREES)} | point for point in points]

    @override
    def _allows_out_of_bag(self, grid: ParameterGrid) -> bool:
        # Nadaraya-Watson has tuned its bandwidth on those scores, so on request it is refitted in each fold.
        is_allowed = isinstance(grid.method, RandomForestRegressor) or (
            isinstance(grid.method, NadarayaWatson) and not self.settings.names_methods
        )
        return is_allowed and not replace(grid, is_transductive=True).stateful_steps


@dataclass(frozen=True, eq=False)
class RegressionRanking:
    """The result of a search for a regression.

    Attributes
    ----------
    data : Dataset
        The samples on which the candidates were ranked.
    plan : SearchPlan
        The pipelines and folds.
    candidates : list of Candidate
        Those that could be fitted in every fold, the simplest first.
    losses : ndarray of shape (n_candidates,)
        Their cross-validated mean squared errors, as fractions of the variance of the target.
    selected_indices : list of int
        The candidates to average, the best first.
    y_predicted : ndarray of shape (n_samples,)
        The out-of-fold predictions. If the plan estimates the performance, each comes from a selection that
        was made without the sample's block. NaN where no kernel window covers the sample.
    skipped : list of SkippedCandidate
        What was not tried, or could not be fitted.
    """

    data: Dataset
    plan: SearchPlan
    candidates: list[Candidate]
    losses: np.ndarray
    selected_indices: list[int]
    y_predicted: np.ndarray
    skipped: list[SkippedCandidate]

    @property
    def selected(self) -> list[Candidate]:
        """The candidates to average, the best first."""
        return [self.candidates[index] for index in self.selected_indices]


def run_regression_search(
    data: Dataset, settings: SearchSettings, estimates_performance: bool = True
) -> RegressionRanking:
    """Rank the regressors that `settings` ask for, as far as the budget allows, and select the best.

    Set `estimates_performance` to False if the selection will be evaluated on other samples.
    """
    source = RegressionSource(data)
    space = RegressionSpace(source.data, _restrict_to_fixed_parameters(settings))

    def run_trial(sample: Dataset, plan: SearchPlan) -> TrialLosses:
        trial = rank_regressors(RegressionSource(sample), plan, stage="Trying the candidates on a sample")
        return collect_trial_losses(trial.candidates, trial.losses)

    plan = make_search_plan(source.data, space, estimates_performance, run_trial)
    if sum(len(grid.points) for spec in plan.specs for grid in spec.grids) == 1 and estimates_performance:
        plan = make_search_plan(source.data, space, False, run_trial)  # without a choice, nothing is nested
    return rank_regressors(source, plan, settings.average)


def rank_regressors(
    source: RegressionSource,
    plan: SearchPlan,
    average: bool = False,
    stage: str = "Validating the candidates",
) -> RegressionRanking:
    """Cross-validate and rank every candidate of `plan`."""
    data, y, nested_splits = source.data, source.y, plan.nested_splits
    candidates, scores, skipped = compute_scores(source, plan, stage, {})
    predictions = scores[:, 0]
    # A sample outside every kernel window counts as predicted by the mean.
    errors = np.where(np.isnan(predictions), y.mean(), predictions)
    errors -= np.tile(y, nested_splits.splits.n_repeats)
    errors /= y.std() or 1
    spec_indices = np.array([plan.specs.index(candidate.spec) for candidate in candidates])
    group_indices = encode_groups(data.groups, len(data))
    ranked_errors = errors if plan.ranks_on_all_repeats else errors[:, : plan.splits.fold_indices.size]
    selected_indices = select_regressors(ranked_errors, spec_indices, group_indices.max() + 1, average)
    y_predicted = predictions[selected_indices, : len(y)].mean(axis=0)
    for block in range(nested_splits.n_blocks if plan.estimates_performance else 0):
        outer_indices, inner_indices, score_indices = nested_splits.split_block(block)
        n_groups = len(np.unique(group_indices[inner_indices]))
        members = select_regressors(errors[:, score_indices], spec_indices, n_groups, average)
        y_predicted[outer_indices] = predictions[np.ix_(members, outer_indices)].mean(axis=0)
    losses = np.mean(ranked_errors**2, axis=1)
    return RegressionRanking(data, plan, candidates, losses, selected_indices, y_predicted, skipped)


def select_regressors(
    errors: np.ndarray, spec_indices: np.ndarray, n_groups: int, average: bool
) -> list[int]:
    """Return the simplest of the best candidates, or several whose average has a measurably lower loss.

    `errors` (n_candidates, n_predictions) are out-of-fold errors in standard deviations of the target, the
    simplest candidate first. An average takes the best candidate of each leading spec. The minimum loss is
    optimistically biased, so the largest average that beats it is preferred to the one of least loss.
    """
    losses = np.mean(errors**2, axis=1) + _ROUNDING_LOSS
    tolerance = 1 + _MARGIN_GROUPS / n_groups
    simplest = int(np.argmax(losses <= tolerance * losses.min()))
    order = np.argsort(losses, kind="stable")
    members = order[np.sort(np.unique(spec_indices[order], return_index=True)[1])][:_MAX_AVERAGE_SIZE]
    sizes = np.arange(1, len(members) + 1)
    average_losses = np.mean((errors[members].cumsum(axis=0) / sizes[:, None]) ** 2, axis=1) + _ROUNDING_LOSS
    if not average or losses[simplest] <= tolerance * average_losses.min():
        return [simplest]
    return members[: sizes[average_losses <= average_losses[0]].max()].tolist()


def _restrict_to_fixed_parameters(settings: SearchSettings) -> SearchSettings:
    """If `settings` fix parameters and name no method, name the default methods that accept those values."""
    if settings.methods or not settings.fixed_parameters:
        return settings
    methods = {name: cls() for name, cls in get_regressor_classes().items() if cls.metadata.in_default_search}
    names = [
        name
        for name, method in methods.items()
        if settings.fixed_parameters.keys() <= method.get_params().keys()
    ]
    valid_names = []
    for name in names:
        with suppress(DiscernaError):
            methods[name].check_parameters(settings.fixed_parameters)
            valid_names.append(name)
    return replace(settings, methods=valid_names or names)  # the space reports what none of them accepts
