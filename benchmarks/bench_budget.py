"""The time estimates of the budget policy, beside measured CPU times.

python benchmarks/run.py budget               compare the estimate of whole searches with their time
python benchmarks/bench_budget.py [NAME ...]  measure classifiers, and print the `Cost` to declare for each
"""

import sys
import time
import warnings
from dataclasses import replace

import numpy as np
from datasets import simulate_classes
from scipy.optimize import least_squares
from sklearn.base import clone
from timing import Measurement

from discerna import DiscernaError
from discerna.core.base import Classifier, Cost, ProblemSize
from discerna.core.dataset import make_dataset
from discerna.estimators.registry import get_method_classes, make_classifier
from discerna.model_selection.data_source import InMemorySource
from discerna.model_selection.search.plan import estimate_plan_seconds
from discerna.model_selection.search.ranking import rank_candidates
from discerna.model_selection.search.run import run_search
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.selection import DecisionObjective
from discerna.numerics.folds import FoldData, Folds
from discerna.numerics.threads import limit_to_one_thread

SEARCH_SHAPES = [(80, 15, 3), (60, 2000, 2), (300, 30, 6), (350, 500, 2), (1000, 250, 3), (3000, 12, 4)]
METHOD_SHAPES = [
    *[(80, 5, 2), (80, 1000, 4), (300, 8, 8), (300, 40, 4), (300, 300, 2)],
    *[(1000, 10, 2), (900, 150, 3), (2000, 30, 8), (1500, 30, 60), (6000, 20, 3)],
]
MAX_FOLD_SECONDS = 0.6
"""After a fold that is slower than this, only two more shapes are measured."""
EXPONENTS = ("samples", "features", "classes", "points")


def run_benchmarks():
    for n_samples, n_features, n_classes in SEARCH_SHAPES:
        data = make_dataset(*simulate_classes(n_samples, n_features, n_classes))
        source, objective = InMemorySource(data), DecisionObjective(np.full(n_classes, 1 / n_classes))
        with limit_to_one_thread():
            plan = run_search(source, SearchSettings(), objective).plan
            start = time.process_time()
            rank_candidates(source, plan, objective)
            seconds = time.process_time() - start
        estimate = estimate_plan_seconds(plan, data)
        yield Measurement(
            f"Search, {n_samples:,} x {n_features:,}, {n_classes} classes",
            "its estimate",
            estimate,
            seconds,
            results_match=True,
        )


def measure_fold_seconds(method, folds, grid):
    """Return the CPU time of `grid` on one fold, apart from the work that methods share."""
    start = time.process_time()
    if method.cross_validate_folds(folds, grid) is not None:
        return (time.process_time() - start) / len(folds)
    for point in grid:
        clone(method).set_params(**point).fit(*folds.get_training_set(0)).class_scores(folds.X_test[0])
    return time.process_time() - start


def measure_method(method):
    """Yield (size, n_points, seconds) for each shape, with one grid point and with the search grid."""
    n_slow_shapes = 0
    for n_samples, n_features, n_classes in METHOD_SHAPES:
        n_train = n_samples * 4 // 5
        size = ProblemSize(n_train, n_features, n_classes, n_train // n_classes)
        try:
            grid = method.build_search_grid(size)
        except DiscernaError:
            continue
        data = FoldData(*simulate_classes(n_samples, n_features, n_classes), n_classes)
        test_sets = np.array_split(np.arange(n_samples), 5)[: 5 if n_samples < 100 else 1]
        seconds = 0
        for points in [grid[len(grid) // 2 :][:1], grid][: min(len(grid), 2)]:
            folds = Folds.from_test_indices(data, test_sets)
            if method.metadata.cost.uses_principal_axes:
                _ = folds.pca
            seconds = measure_fold_seconds(method, folds, points)
            if len(points) == 1 and not n_slow_shapes:  # the first run may import or compile
                seconds = min(seconds, measure_fold_seconds(method, folds, points))
            yield size, len(points), seconds
            if seconds > MAX_FOLD_SECONDS:
                break
        n_slow_shapes += seconds > MAX_FOLD_SECONDS
        if n_slow_shapes > 2:
            return


def fit_cost(declared, measurements):
    """Return `declared` with the constants that fit `measurements` best, on a logarithmic scale."""

    def make_cost(values):
        seconds, overhead = (float(f"{value:.2g}") for value in np.exp(values[:2]))
        return replace(declared, seconds=seconds, overhead=overhead, **dict(zip(EXPONENTS, values[2:])))

    def compute_residuals(values):
        cost = replace(make_cost(values), seconds=np.exp(values[0]), overhead=np.exp(values[1]))
        return compute_log_errors(cost, measurements)

    bounds = [-12, np.log(1e-4), 0.5, 0, 0, 0], [5, 0, 3, 3, 2, 1]
    values = least_squares(compute_residuals, [-4, -8, 1, 1, 0.5, 0.5], bounds=bounds, loss="soft_l1").x
    return make_cost([*values[:2], *values[2:].round(1).tolist()])


def compute_log_errors(cost, measurements):
    return np.log(
        [cost.estimate_seconds(size, n_points) / seconds for size, n_points, seconds in measurements]
    )


def format_cost(cost):
    arguments = [f"{name}={value}" for name, value in vars(cost).items() if value != getattr(Cost, name)]
    return f"Cost({', '.join(arguments)})"


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| Method | Largest error factor, as declared | As fitted | Fitted cost |\n" + "|---" * 4 + "|")
    for name in sys.argv[1:] or get_method_classes(Classifier):
        method = make_classifier(name)
        with limit_to_one_thread():
            measurements = list(measure_method(method))
        costs = method.metadata.cost, fit_cost(method.metadata.cost, measurements)
        errors = [np.exp(np.abs(compute_log_errors(cost, measurements)).max()) for cost in costs]
        print(f"| {name} | {errors[0]:.1f} | {errors[1]:.1f} | {format_cost(costs[1])} |", flush=True)
