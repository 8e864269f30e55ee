"""The policy that limits the work of a command, and its estimates of CPU time.

All times are estimates for one 2 GHz core. They come from sizes and from the `Cost` that each estimator
declares, never from the clock, so a seed reproduces a run on any machine. `benchmarks/bench_budget.py`
compares them with measured times.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from discerna.core.base import Predictor, ProblemSize
from discerna.model_selection.job import ParameterGrid, remove_imputers
from discerna.model_selection.splits import Splits
lazy from discerna.estimators.decomposition.factor_analysis import FactorAnalysis

# The work that the methods share: seconds per multiply-add of a cross-product matrix, per n^2 and n^3 of an
# eigendecomposition, per value that a step transforms, and per class score that is calibrated and ranked.
_PRODUCT_SECONDS = 6e-11
_DECOMPOSITION_SECONDS = (1.3e-7, 3e-10)
_STEP_SECONDS = 1e-8
_SCORE_SECONDS = 1e-7

_FACTOR_ANALYSIS_DECOMPOSITIONS = 10
"""The cost of one iterative factor analysis, in eigendecompositions."""

_CLOSED_FORM_FITS = 2.5
"""The cost of a closed-form cross-validation, in fits on all samples."""

_REFERENCE_VALUE_COUNT = 100_000
"""The size of X up to which a search gets `Budget.base_search_seconds`."""


@dataclass(frozen=True, kw_only=True)
class Budget:
    """The limits on estimated CPU time and on memory.

    Attributes
    ----------
    thorough_search_seconds : float
        The search uses ten outer folds as long as it stays within this.
    small_table_seconds : float
        With few specimens, it keeps ten folds for the ranking as long as it stays within this.
    base_search_seconds : float
        Beyond this, a search with many specimens drops the candidates that a trial run shows to be poor.
        It grows with the square root of the size of X.
    max_search_seconds : float
        The limit of any default search.
    requested_search_seconds : float
        The limit for the methods, folds or repeats that the user asked for.
    trial_fraction : float
        The fraction of the search's limit that the trial run may add.
    final_fit_seconds : float
        The limit for fitting the selected candidates. Beyond it they are fitted on a subsample.
    diagnostic_seconds : float
        The limit for each optional figure that needs further fits.
    max_score_count : float
        The number of class scores that are held for all candidates: 240 MB of float32.
    """

    thorough_search_seconds: float = 1.5
    small_table_seconds: float = 8.0
    base_search_seconds: float = 3.0
    max_search_seconds: float = 40.0
    requested_search_seconds: float = 1000.0
    trial_fraction: float = 0.3
    final_fit_seconds: float = 30.0
    diagnostic_seconds: float = 0.5
    max_score_count: float = 6e7

    def get_search_seconds(self, n_values: int) -> float:
        """Return the time within which a search of an X with `n_values` elements should stay."""
        growth = max(n_values / _REFERENCE_VALUE_COUNT, 1) ** 0.5
        return min(self.base_search_seconds * growth, self.max_search_seconds)


BUDGET = Budget()


def estimate_fit_seconds(method: Predictor, size: ProblemSize, n_points: int = 1) -> float:
    """Estimate the time to fit `n_points` grid points of `method` once, sharing no work with others."""
    cost = method.metadata.cost
    return cost.estimate_seconds(size, n_points) + _estimate_shared_seconds(size, cost.uses_principal_axes)


def estimate_validation_seconds(
    sized_grids: Iterable[tuple[ParameterGrid, ProblemSize]], data_size: ProblemSize, splits: Splits
) -> float:
    """Estimate the time to cross-validate some grids on `splits`, and to rank their candidates.

    Each grid comes with the size of its method's input. `data_size` describes all samples.
    """
    n_folds = int((splits.fold_indices.max(axis=1) + 1).sum())
    n_train = round(data_size.n_samples - (splits.fold_indices >= 0).sum() / n_folds)
    fold_size = replace(data_size, n_samples=n_train)
    seconds = 0.0
    needs_axes_by_steps: dict[tuple, bool] = {}
    for grid, size in sized_grids:
        cost, n_points = grid.method.metadata.cost, len(grid.points)
        seconds += _SCORE_SECONDS * n_points * splits.fold_indices.size * max(size.n_classes, 1)
        if grid.has_closed_form:
            full_size = replace(size, n_samples=data_size.n_samples)
            seconds += _CLOSED_FORM_FITS * cost.estimate_seconds(full_size, n_points)
        else:
            seconds += n_folds * cost.estimate_seconds(replace(size, n_samples=n_train), n_points)
        steps = tuple(step for step in grid.steps if not step.metadata.complexity_parameter)
        is_projected = len(steps) < len(grid.steps)
        if any(isinstance(step, FactorAnalysis) for step in grid.steps):
            seconds += n_folds * _FACTOR_ANALYSIS_DECOMPOSITIONS * _estimate_shared_seconds(fold_size, True)
        key = steps, len(remove_imputers(steps[len(grid.global_steps) :]))
        needs_axes = is_projected or (cost.uses_principal_axes and not grid.has_closed_form)
        needs_axes_by_steps[key] = needs_axes_by_steps.get(key) or needs_axes
    for (_, n_stateful_steps), needs_axes in needs_axes_by_steps.items():
        step_seconds = _STEP_SECONDS * (1 + n_stateful_steps) * data_size.n_samples * data_size.n_features
        seconds += _estimate_shared_seconds(data_size, needs_axes=False)
        seconds += n_folds * (
            step_seconds
            + _estimate_shared_seconds(fold_size, needs_axes, needs_products=n_stateful_steps > 0)
        )
    return seconds


def _estimate_shared_seconds(size: ProblemSize, needs_axes: bool, needs_products: bool = True) -> float:
    """Estimate the time for the scatter or Gram matrix of one training set, and for its eigenvectors."""
    rank = min(size.n_samples, size.n_features)
    product_seconds = _PRODUCT_SECONDS * size.n_samples * size.n_features * rank
    square_seconds, cube_seconds = _DECOMPOSITION_SECONDS
    decomposition_seconds = square_seconds * rank**2 + cube_seconds * rank**3
    return needs_products * product_seconds + needs_axes * decomposition_seconds
