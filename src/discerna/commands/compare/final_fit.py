"""Fitting the selected candidates on a training set, which may be much larger than the search set."""

from dataclasses import dataclass, replace

import numpy as np

from discerna.commands.common.sample_map import build_sample_map
from discerna.core.base import ProblemSize
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import notify, report_progress
from discerna.core.pipeline import FittedPipeline
from discerna.estimators.neighbors.voting import MAX_NEIGHBORS, NeighborVoteClassifier
from discerna.model_selection.blending import Blend, average_probabilities
from discerna.model_selection.budget import BUDGET, estimate_fit_seconds
from discerna.model_selection.data_source import DataSource
from discerna.model_selection.sampling import draw_balanced_sample
from discerna.model_selection.search.ranking import Candidate, Ranking
from discerna.model_selection.selection import DecisionObjective
from discerna.models.classifier import ClassifierModel

_SAMPLE_REDUCTION_FACTOR = 0.75
"""The number of samples is multiplied by this until a candidate is within the budget."""
_DATA_DEPENDENT_PARAMETERS = ("n_components", "n_neighbors", "shrinkage")
"""Parameters that `fit` may cap or choose. The fitted attribute of the same name holds the value in use."""


@dataclass(frozen=True, eq=False)
class FittedSelection:
    """The selected candidates after fitting, the best first.

    Attributes
    ----------
    pipelines : list of FittedPipeline
        One for each selected candidate.
    candidates : list of Candidate
        The candidates, with the parameter values of their fitted pipelines.
    inverse_temperatures : list of float or None
        The calibration of each pipeline's scores. None if `is_retuned`: the calibration of one neighbor
        count does not hold for another, and a vote of many neighbors needs none.
    blend : Blend or None
        How the pipelines are combined, or None for one that is used as it is.
    is_retuned : bool
        Whether the neighbor count was chosen again on the training set.
    """

    pipelines: list[FittedPipeline]
    candidates: list[Candidate]
    inverse_temperatures: list[float] | None
    blend: Blend | None
    is_retuned: bool

    def compute_probabilities(self, X: np.ndarray) -> np.ndarray:
        """Return the probabilities (n_samples, n_classes) of `X`, for equal priors."""
        return average_probabilities(self.pipelines, self.inverse_temperatures, X, self.blend)


def fit_selection(
    ranking: Ranking, source: DataSource, seed: int, stage: str, is_draft: bool = False
) -> FittedSelection:
    """Fit the selected candidates of `ranking` on `source`, reporting progress as `stage`.

    If `is_draft`, each is replaced by `Candidate.make_draft`.
    """
    candidates = [ranking.candidates[index] for index in ranking.selected_indices]
    if is_draft:
        candidates = [candidate.make_draft() for candidate in candidates]
    is_retuned = _should_retune_neighbors(candidates, len(source.data), len(ranking.data))
    pipelines: list[FittedPipeline] = []
    for candidate in candidates:
        report_progress(stage, len(pipelines), len(candidates))
        if source.is_chunked:
            pipeline = source.fit_pipeline(candidate.make_pipeline())
        elif source.data is ranking.data and candidate in ranking.fitted_pipelines:
            pipeline = ranking.fitted_pipelines[candidate]
        elif is_retuned:
            pipeline = _retune_neighbors(candidate, source.data)
        else:
            max_seconds = BUDGET.final_fit_seconds / len(candidates)
            pipeline = _fit_within_budget(candidate, source.data, len(ranking.data), max_seconds, seed)
        pipelines.append(pipeline)
    inverse_temperatures = ranking.inverse_temperatures[ranking.selected_indices].tolist()
    return FittedSelection(
        pipelines,
        list(map(_apply_fitted_parameters, candidates, pipelines)),
        None if is_retuned else inverse_temperatures,
        None if is_retuned else ranking.selection.blend,
        is_retuned,
    )


def build_model(
    selection: FittedSelection, training: Dataset, objective: DecisionObjective, alpha: float
) -> ClassifierModel:
    """Return the model that `predict` applies."""
    names = [candidate.describe() for candidate in selection.candidates]
    description = names[0]
    if selection.blend is not None and len(names) > 1:
        members = "; ".join(f"{weight:.0%} {name}" for weight, name in zip(selection.blend.weights, names))
        description = f"the average of {len(names)} models: {members}"
    return ClassifierModel.from_pipelines(
        training,
        selection.pipelines,
        description,
        inverse_temperatures=selection.inverse_temperatures,
        blend=selection.blend,
        priors=None if objective.has_equal_priors else objective.priors,
        costs=objective.costs,
        alpha=alpha,
        sample_map=build_sample_map(training),
    )


def _should_retune_neighbors(candidates: list[Candidate], n_samples: int, n_search_samples: int) -> bool:
    """Return whether to choose `n_neighbors` again, since its optimum grows with the number of samples.

    That takes one neighbor search over all samples, which is affordable in few dimensions.
    """
    best = candidates[0]
    is_tuned = len({point.get("n_neighbors") for point in best.grid.points}) > 1
    if not is_tuned or len(candidates) > 1 or n_samples <= n_search_samples:
        return False
    method = best.make_pipeline().method
    assert isinstance(method, NeighborVoteClassifier)
    n_features = best.spec.problem_sizes[best.grid_index].n_features
    return method.estimate_leave_one_out_seconds(n_samples, n_features) <= BUDGET.final_fit_seconds


def _retune_neighbors(candidate: Candidate, data: Dataset) -> FittedPipeline:
    """Fit `candidate` on `data`, with `n_neighbors` chosen by leave-one-out."""
    pipeline = candidate.make_pipeline()
    pipeline.method.set_params(n_neighbors="auto")
    pipeline.fit(data.X, data.codes, data.features, groups=data.groups)
    notify(
        f"Exact leave-one-out on all {len(data):,} samples, for every k to {MAX_NEIGHBORS}, "
        f"chose k = {pipeline.method.n_neighbors_}."
    )
    return pipeline


def _fit_within_budget(
    candidate: Candidate, data: Dataset, min_samples: int, max_seconds: float, seed: int
) -> FittedPipeline:
    """Fit on `data` or, if that costs more than `max_seconds`, on a subsample of at least `min_samples`."""
    search_size = candidate.spec.problem_sizes[candidate.grid_index]
    n_samples = len(data)
    while n_samples > min_samples:
        size = replace(search_size, n_samples=n_samples, min_class_size=n_samples)
        if _is_within_budget(candidate, size, max_seconds):
            break
        n_samples = max(min_samples, int(_SAMPLE_REDUCTION_FACTOR * n_samples))
    if n_samples < len(data):
        data = data.take(draw_balanced_sample(data, n_samples, seed))
        notify(
            f"{candidate.spec.title} was fitted on {len(data):,} of the samples, as all would take too long."
        )
    groups = data.groups if candidate.spec.is_out_of_bag else None  # as in its validation
    return candidate.make_pipeline().fit(data.X, data.codes, data.features, groups=groups)


def _is_within_budget(candidate: Candidate, size: ProblemSize, max_seconds: float) -> bool:
    method = candidate.spec.method
    try:
        method.build_search_grid(size)
    except DiscernaError:
        return False  # beyond the size limit of the method itself
    return estimate_fit_seconds(method, size) <= max_seconds


def _apply_fitted_parameters(candidate: Candidate, pipeline: FittedPipeline) -> Candidate:
    """Return `candidate` with the values that `fit` chose or capped for `_DATA_DEPENDENT_PARAMETERS`."""
    requested = pipeline.method.get_params()
    overrides = {}
    for name in _DATA_DEPENDENT_PARAMETERS:
        value = getattr(pipeline.method, f"{name}_", None)
        if name not in requested or value is None:
            continue
        # SIMCA has a component count for each class, which is not reported.
        if np.ndim(value) == 0 and value not in (0, requested[name]):
            overrides[name] = value
    return replace(candidate, overrides=overrides)
