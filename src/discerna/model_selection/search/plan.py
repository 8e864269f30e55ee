"""Fitting a search to the budget: the choice of its folds, and of the pipelines that are dropped."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from discerna.core.base import ProblemSize
from discerna.core.dataset import Dataset
from discerna.core.events import notify
from discerna.model_selection.budget import BUDGET, estimate_fit_seconds, estimate_validation_seconds
from discerna.model_selection.nested import NestedSplits, make_nested_splits
from discerna.model_selection.sampling import count_specimens, draw_balanced_sample
from discerna.model_selection.search.pipeline_spec import PipelineSpec, SkippedCandidate
from discerna.model_selection.search.schemes import list_schemes
from discerna.model_selection.search.space import SearchSpace
from discerna.model_selection.splits import LEAVE_ONE_OUT, Splits, make_splits
from discerna.preprocessing.registry import describe_steps

_MIN_TRIAL_SPECIMENS = 400
"""From this number of specimens, a trial run may drop candidates from a search of ordinary cost. It lets a
block's labels affect its own selection, by less as the specimens increase (`benchmarks/estimate_bias.py`)."""

_MIN_PAIRED_FOLDS = 4

# A trial run ranks the pipelines on a subsample, if not all of them can be cross-validated.
_TRIAL_FOLDS = 3
_MIN_TRIAL_SAMPLES = 40
_MIN_TRIAL_SAMPLES_PER_CLASS = 6

_MIN_NAMED_TRIAL_SAMPLES = 200
"""The trial of a slow named method decides its preprocessing, which takes at least this many samples."""

_UNTRIED_LOSS_QUANTILE = 0.15
"""A pipeline that the subsample was too small for is ranked at this quantile, just behind the best."""

_HOPELESS_LOSS_RATIO = 1.5
_HOPELESS_LOSS_MARGIN = 0.05
"""A method whose trial loss exceeds the best by both that ratio and this margin has no priority."""

_CHEAP_FRACTION = 0.03
"""The best pipeline of a method is kept, even beyond the limit on time, if it takes at most this fraction."""

_KEPT_SPECS_PER_METHOD = 4
"""A trial keeps at most this many pipelines of a method in a default search. An average uses fewer."""

_KEPT_POINT_COUNT = 2
_MIN_SAVED_FOLD_SECONDS = 0.02
"""A trial reduces a grid to that many points, if this saves at least this time in each fold."""

_MIN_NAMED_POINT_COUNT = 7
"""A named method keeps at least this many points, since the best one on a subsample can differ."""


@dataclass(frozen=True, eq=False)
class SearchPlan:
    """The pipelines to cross-validate, and the folds.

    Attributes
    ----------
    specs : list of PipelineSpec
        The pipelines to cross-validate.
    splits : Splits
        The ordinary folds.
    skipped : list of SkippedCandidate
        The pipelines that were left out.
    holds_out_pairs : bool
        Whether the folds of exact nested cross-validation are added.
    merges_folds : bool
        Whether those hold out pairs of `MERGED_BLOCKS` blocks, each of which may have several folds.
    ranks_on_all_repeats : bool
        Whether the added folds also count in the ranking.
    estimates_performance : bool
        Whether nested probabilities are computed. False if the selection is evaluated on other samples.
    n_trial_samples : int
        The size of the subsample on which a trial run preselected the pipelines, or 0.
    """

    specs: list[PipelineSpec]
    splits: Splits
    skipped: list[SkippedCandidate]
    holds_out_pairs: bool = False
    merges_folds: bool = False
    ranks_on_all_repeats: bool = False
    estimates_performance: bool = False
    n_trial_samples: int = 0

    @cached_property
    def nested_splits(self) -> NestedSplits:
        """All the folds that are fitted."""
        return make_nested_splits(self.splits, self.holds_out_pairs, self.merges_folds)


type TrialLosses = dict[PipelineSpec, dict[str, float]]
"""The lowest loss of each pipeline at each of its grid points, by `str(point)`."""

type TrialRunner = Callable[[Dataset, SearchPlan], TrialLosses]
"""Runs a plan on a subsample."""


@dataclass(frozen=True)
class _Trial:
    """The losses of a trial run on `n_samples`, by `_make_spec_key`. Empty if no trial was affordable."""

    n_samples: int = 0
    point_losses: dict[tuple, dict[str, float]] = field(default_factory=dict)

    @cached_property
    def losses(self) -> dict[tuple, float]:
        return {key: min(losses.values()) for key, losses in self.point_losses.items()}


def make_search_plan(
    data: Dataset, space: SearchSpace, estimates_performance: bool, run_trial: TrialRunner
) -> SearchPlan:
    """Choose the folds, and as many of the pipelines of `space` as the budget allows."""
    settings, specimen_counts = space.settings, count_specimens(data)
    for scheme in list_schemes(data, settings, specimen_counts, estimates_performance):
        n_repeats = 1 if scheme.folds == LEAVE_ONE_OUT else settings.repeats or 1
        splits = space.make_splits(data, scheme.folds, n_repeats)
        empty_plan = SearchPlan(
            specs=[],
            splits=splits,
            skipped=[],
            holds_out_pairs=scheme.holds_out_pairs and splits.n_folds >= _MIN_PAIRED_FOLDS,
            merges_folds=scheme.merges_folds,
            ranks_on_all_repeats=not (settings.fixes_splits or scheme.merges_folds),
            estimates_performance=estimates_performance,
        )
        plan = _add_specs(empty_plan, data, space, is_transductive=settings.is_default_space)
        if _fits_budget(plan, data, scheme.max_seconds):
            return plan
    max_seconds = _get_max_seconds(data, space, specimen_counts.sum())
    if _fits_budget(plan, data, max_seconds):
        return plan
    # Every named method is kept, so a trial can only choose among the pipelines of one method.
    has_choice = not settings.names_methods or len(plan.specs) > len({spec.name for spec in plan.specs})
    trial = _run_trial(data, space, run_trial, max_seconds) if has_choice else _Trial()
    return _prune_plan(plan, data, trial, max_seconds, settings.names_methods)


def estimate_plan_seconds(plan: SearchPlan, data: Dataset) -> float:
    """Estimate the CPU time of cross-validating and ranking the candidates of `plan`.

    The one fit of an out-of-bag pipeline is not counted: it is also the final fit.
    """
    data_size = ProblemSize(len(data), len(data.features), len(data.classes), int(data.class_counts.min()))
    sized_grids = [*zip(spec.grids, spec.problem_sizes) for spec in plan.specs if not spec.is_out_of_bag]
    return estimate_validation_seconds(sized_grids, data_size, plan.nested_splits.splits)


def compute_min_training_size(train_counts: np.ndarray, n_features: int) -> ProblemSize:
    """Return the smallest training set and class of any fold, from class counts of shape (..., n_classes)."""
    n_samples, n_classes = int(train_counts.sum(axis=-1).min()), train_counts.shape[-1]
    return ProblemSize(n_samples, n_features, n_classes, int(train_counts.min()))


def _get_max_seconds(data: Dataset, space: SearchSpace, n_specimens: int) -> float:
    """Return the estimated time of a search above which pipelines are dropped."""
    settings = space.settings
    if settings.fixes_splits:  # setting the folds or repeats should not reduce the number of candidates
        return BUDGET.requested_search_seconds
    if n_specimens < _MIN_TRIAL_SPECIMENS or settings.preprocess or settings.spaces:
        return BUDGET.max_search_seconds
    if all(method.metadata.needs_full_classes for method in space.methods.values()):
        return BUDGET.max_search_seconds
    return BUDGET.get_search_seconds(data.X.size)


def _add_specs(plan: SearchPlan, data: Dataset, space: SearchSpace, is_transductive: bool) -> SearchPlan:
    """Return `plan` with the pipelines that can be fitted in all of its folds."""
    splits = plan.nested_splits.splits
    # The additional last fold receives the samples that a repeat does not hold out.
    test_counts = np.zeros((splits.n_repeats, splits.n_folds + 1, len(data.classes)), dtype=int)
    np.add.at(test_counts, (np.arange(splits.n_repeats)[:, None], splits.fold_indices, data.codes), 1)
    specs, skipped = space.build_specs(
        compute_min_training_size(data.class_counts - test_counts[:, :-1], len(data.features))
    )
    for spec in [spec for spec in specs if spec.is_out_of_bag and not space.settings.names_methods]:
        if estimate_fit_seconds(spec.method, spec.problem_sizes[0]) > BUDGET.max_search_seconds:
            specs.remove(spec)
            skipped.append(SkippedCandidate(spec.title, "any", "too slow at this size"))
    if is_transductive:
        specs = [
            replace(spec, grids=tuple(replace(grid, is_transductive=True) for grid in spec.grids))
            for spec in specs
        ]
    return replace(plan, specs=specs, skipped=skipped)


def _count_scores(plan: SearchPlan, data: Dataset) -> int:
    """Count the class scores of all candidates in all repeats."""
    n_candidates = sum(len(grid.points) for spec in plan.specs for grid in spec.grids)
    return n_candidates * plan.nested_splits.splits.n_repeats * len(data) * len(data.classes)


def _fits_budget(plan: SearchPlan, data: Dataset, max_seconds: float) -> bool:
    """Return whether both the time and the memory of a plan are within their limits."""
    has_memory = _count_scores(plan, data) <= BUDGET.max_score_count
    return has_memory and estimate_plan_seconds(plan, data) <= max_seconds


def _run_trial(data: Dataset, space: SearchSpace, run_trial: TrialRunner, search_seconds: float) -> _Trial:
    """Run all pipelines on the largest subsample that a fraction of `search_seconds` allows."""
    seed, names_methods = space.settings.seed, space.settings.names_methods
    min_samples = max(_MIN_TRIAL_SAMPLES, _MIN_TRIAL_SAMPLES_PER_CLASS * len(data.classes))
    max_seconds = BUDGET.trial_fraction * min(search_seconds, BUDGET.max_search_seconds)
    if names_methods:
        min_samples = max(min_samples, min(_MIN_NAMED_TRIAL_SAMPLES, len(data) // 2))
        max_seconds = max(max_seconds, BUDGET.base_search_seconds)
    n_samples = len(data) // 2
    while n_samples >= min_samples:
        sample = data.take(draw_balanced_sample(data, n_samples, seed))
        splits = make_splits(_TRIAL_FOLDS, sample.codes, sample.groups, seed=seed)
        plan = _add_specs(SearchPlan([], splits, []), sample, space, is_transductive=True)
        plan = replace(plan, specs=[spec for spec in plan.specs if not spec.is_out_of_bag])
        n_samples = n_samples * 2 // 3
        if names_methods and n_samples < min_samples:  # the smallest trial is better than none
            max_seconds = BUDGET.max_search_seconds
        if _fits_budget(plan, sample, max_seconds):
            losses = run_trial(sample, plan)
            return _Trial(len(sample), {_make_spec_key(spec): losses[spec] for spec in losses})
    return _Trial()


def _make_spec_key(spec: PipelineSpec) -> tuple:
    """Return a key that identifies the same pipeline in plans for different sizes."""
    return spec.name, spec.preprocessing_steps, spec.space


def _prune_plan(
    plan: SearchPlan, data: Dataset, trial: _Trial, max_seconds: float, names_methods: bool
) -> SearchPlan:
    """Keep the most promising pipelines that fit `max_seconds`, and list the others as skipped."""
    specs = []
    for spec in plan.specs:
        n_points = (
            _count_affordable_points(spec, plan, data, max_seconds) if names_methods else _KEPT_POINT_COUNT
        )
        specs.append(_prune_points(spec, trial, n_points))
    trial_losses = list(trial.losses.values()) or [0.0]
    untried_loss = float(np.quantile(trial_losses, _UNTRIED_LOSS_QUANTILE))
    losses = {spec: trial.losses.get(_make_spec_key(spec), untried_loss) for spec in specs}
    by_loss = sorted(specs, key=losses.__getitem__)
    # A small subsample favors rigid methods, so the best pipeline of each method precedes all others.
    best_of_methods = {spec.name: spec for spec in reversed(by_loss)}.values()
    hopeless_loss = max(_HOPELESS_LOSS_RATIO * min(trial_losses), min(trial_losses) + _HOPELESS_LOSS_MARGIN)
    priority_specs = {spec for spec in best_of_methods if names_methods or losses[spec] <= hopeless_loss}
    priority_specs |= {spec for spec in specs if spec.is_out_of_bag}
    priority_seconds = BUDGET.requested_search_seconds if names_methods else BUDGET.max_search_seconds
    kept: list[PipelineSpec] = []
    skipped = list(plan.skipped)
    for spec in sorted(by_loss, key=lambda spec: spec not in priority_specs):
        limit = max(priority_seconds, max_seconds) if spec in priority_specs else max_seconds
        extended_plan = replace(plan, specs=[*kept, spec])
        if kept:
            is_affordable = _fits_budget(extended_plan, data, limit)
        else:  # the first pipeline may exceed the ordinary limits, so that there is a result
            is_affordable = estimate_plan_seconds(extended_plan, data) <= BUDGET.requested_search_seconds
        if kept and spec in best_of_methods and not is_affordable:
            has_memory = _count_scores(extended_plan, data) <= BUDGET.max_score_count
            is_cheap = _fits_budget(replace(plan, specs=[spec]), data, _CHEAP_FRACTION * max_seconds)
            is_affordable = has_memory and is_cheap
        n_alike = 0 if names_methods else sum(other.name == spec.name for other in kept)
        if is_affordable and n_alike < _KEPT_SPECS_PER_METHOD:
            kept.append(spec)
            continue
        is_slow = not _fits_budget(replace(plan, specs=[spec]), data, limit)
        reason = "too slow at this size" if is_slow else _explain_displacement(spec, trial)
        skipped.append(SkippedCandidate(spec.title, describe_steps(spec.preprocessing_steps), reason))
    if len(kept) < len(specs):
        notify(
            f"At this size {len(specs) - len(kept)} of {len(specs)} combinations of method and "
            "preprocessing were dropped, the least promising or most costly. The report lists them."
        )
    return replace(
        plan, specs=[spec for spec in specs if spec in kept], skipped=skipped, n_trial_samples=trial.n_samples
    )


def _count_affordable_points(spec: PipelineSpec, plan: SearchPlan, data: Dataset, max_seconds: float) -> int:
    """Return the number of points that each grid of a named method keeps: all, if they share their work."""
    n_points = max(len(grid.points) for grid in spec.grids)
    seconds = estimate_plan_seconds(replace(plan, specs=[spec]), data)
    if spec.method.metadata.cost.points < 1 or seconds <= max_seconds:
        return n_points
    return max(int(n_points * max_seconds / seconds), _MIN_NAMED_POINT_COUNT)


def _prune_points(spec: PipelineSpec, trial: _Trial, n_points: int) -> PipelineSpec:
    """Return `spec` with only the `n_points` best of the trial, in each grid whose points are costly."""
    losses = trial.point_losses.get(_make_spec_key(spec))
    if losses is None:
        return spec
    estimate_seconds = spec.method.metadata.cost.estimate_seconds
    grids = []
    for grid, size in zip(spec.grids, spec.problem_sizes):
        points = grid.points
        saved_seconds = estimate_seconds(size, len(points)) - estimate_seconds(size, n_points)
        if saved_seconds >= _MIN_SAVED_FOLD_SECONDS:
            by_loss = sorted(points, key=lambda point: losses.get(str(point), np.inf))
            points = [point for point in points if point in by_loss[:n_points]]
        grids.append(replace(grid, points=points))
    return replace(spec, grids=tuple(grids))


def _explain_displacement(spec: PipelineSpec, trial: _Trial) -> str:
    reason = "other candidates were more promising at this size"
    loss = trial.losses.get(_make_spec_key(spec))
    if loss is None:
        return reason
    best_loss = min(trial.losses.values())
    return (
        f"{reason}; in a trial on {trial.n_samples:,} samples its loss was {loss:.3f}, "
        f"and the best {best_loss:.3f}"
    )
