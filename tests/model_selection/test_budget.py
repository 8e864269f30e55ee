from dataclasses import replace

import numpy as np
import pytest
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from support import assert_close, make_blobs

from discerna import LDA, PCA, KernelDiscriminant
from discerna.core.base import Classifier, Cost, ProblemSize
from discerna.core.dataset import make_dataset
from discerna.core.events import collect_notices
from discerna.estimators.registry import get_method_classes
from discerna.model_selection.budget import BUDGET
from discerna.model_selection.engine import cross_validate_grids
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.search.plan import estimate_plan_seconds, make_search_plan
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.search.space import SearchSpace
from discerna.model_selection.splits import make_splits
from discerna.preprocessing import Autoscale, FillGaps, LogLike, WeighByRelevance


def plan_search(n_samples, n_features, group_size=1, **settings):
    """Plan a search whose trial favors the kernel discriminant, and its later grid points."""
    X, y = make_blobs(n_samples // group_size, n_features)
    data = make_dataset(X.repeat(group_size, axis=0), y.repeat(group_size))
    data = replace(data, groups=np.arange(len(data)) // group_size)
    trial_sizes = []

    def run_trial(sample, plan):
        trial_sizes.append(len(sample))
        return {
            spec: {
                str(point): (0.3 if spec.name == "kernel" else 0.35) - 0.001 * index
                for index, point in enumerate(spec.grids[0].points)
            }
            for spec in plan.specs
        }

    with collect_notices():
        plan = make_search_plan(data, SearchSpace(data, SearchSettings(**settings)), True, run_trial)
    return plan, data, trial_sizes


def test_cost_is_a_power_law_that_turns_linear():
    cost = Cost(seconds=2, overhead=0, samples=3, features=1, points=0.5, linear_above=2000)
    assert cost.estimate_seconds(ProblemSize(2000, 50, 3, 1), 4) == pytest.approx(16)
    assert cost.estimate_seconds(ProblemSize(6000, 50, 3, 1), 4) == pytest.approx(48)


def test_classifiers_of_the_default_search_declare_a_measured_cost():
    declarations = [cls.metadata for cls in get_method_classes(Classifier).values()]
    assert all(metadata.cost != Cost() for metadata in declarations if metadata.in_default_search)


def test_few_specimens_keep_exact_nesting_and_every_candidate():
    plan, _, trial_sizes = plan_search(900, 20, group_size=10)
    assert plan.holds_out_pairs
    assert trial_sizes == []


@pytest.mark.parametrize(("n_samples", "n_folds"), [(200, 10), (600, 5)])
def test_costly_search_ranks_on_its_ordinary_folds_and_keeps_ten_for_few_specimens(n_samples, n_folds):
    plan, *_ = plan_search(n_samples, 100)
    assert (plan.splits.n_folds, plan.nested_splits.n_blocks) == (n_folds, 5)
    assert plan.holds_out_pairs
    assert not plan.ranks_on_all_repeats


def test_folds_do_not_depend_on_the_names_of_the_classes():
    X, y = make_blobs(50, 3)
    datasets = make_dataset(X, y), make_dataset(X, 2 - y)
    first, second = (SearchSpace(data, SearchSettings()).make_splits(data, 10, 1) for data in datasets)
    assert first.fold_indices.tolist() == second.fold_indices.tolist()


def test_trial_keeps_each_method_and_the_best_points_of_costly_grids():
    plan, data, trial_sizes = plan_search(3000, 10)
    assert trial_sizes[0] < 1000
    assert {"lda", "plsda", "rda", "kernel"} <= {spec.name for spec in plan.specs}
    grids = {spec.name: spec.grids[0] for spec in plan.specs if spec.space == "raw"}
    assert len(grids["kernel"].points) == 2
    assert len(grids["lda"].points) > 2
    assert estimate_plan_seconds(plan, data) < 3 * BUDGET.base_search_seconds


def test_trial_selects_the_preprocessing_of_a_slow_named_method_only_with_many_specimens():
    plan, _, trial_sizes = plan_search(2000, 10, methods=["svm", "kernel"])
    assert trial_sizes[0] >= 200
    assert sorted(spec.name for spec in plan.specs) == ["kernel", "svm"]
    plan, _, trial_sizes = plan_search(1500, 10, group_size=10, methods=["svm"])
    assert trial_sizes == []
    assert len(plan.specs) > 1


def test_slow_named_method_keeps_its_best_points_unless_they_share_their_work(monkeypatch):
    all_points = KernelDiscriminant().build_search_grid(ProblemSize(3200, 10, 3, 1000))
    (spec,) = plan_search(4000, 10, methods=["kernel"])[0].specs
    assert spec.grids[0].points == all_points
    monkeypatch.setattr("discerna.model_selection.search.plan._MIN_NAMED_POINT_COUNT", 2)
    cost = replace(KernelDiscriminant.metadata.cost, points=1.0)
    monkeypatch.setattr(KernelDiscriminant, "metadata", replace(KernelDiscriminant.metadata, cost=cost))
    (spec,) = plan_search(4000, 10, methods=["kernel"])[0].specs
    assert spec.grids[0].points == all_points[-2:]


def test_simca_is_ranked_on_all_samples():
    plan, _, trial_sizes = plan_search(30_000, 10, methods=["simca"])
    assert (len(plan.specs), trial_sizes) == (4, [])


def test_named_method_with_one_pipeline_gets_no_trial():
    plan, _, trial_sizes = plan_search(3000, 200, methods=["tree"])
    assert (len(plan.specs), trial_sizes) == (1, [])


def test_named_methods_are_validated_as_by_a_refit():
    plan, *_ = plan_search(60, 5, methods=["lda", "kernel"])
    assert not any(grid.is_transductive for spec in plan.specs for grid in spec.grids)


@pytest.mark.parametrize("last_step", [WeighByRelevance(), PCA(2)])
def test_supervised_steps_and_projections_stay_inside_the_folds(last_step):
    steps = (FillGaps(), LogLike(), last_step, Autoscale())
    grid = ParameterGrid(steps, KernelDiscriminant(), [{}], is_transductive=True)
    assert grid.stateful_steps == steps[2:]
    assert not grid.has_closed_form


def test_transductive_grid_equals_refitting_after_one_fit_of_its_steps():
    X, y = make_blobs(40, 4)
    splits = make_splits(4, y)
    grid = ParameterGrid((LogLike(),), LDA(), [{}], is_transductive=True)
    (result,) = cross_validate_grids([grid], X, y, splits, float)
    cv = PredefinedSplit(splits.fold_indices[0])
    expected = cross_val_predict(LDA(), LogLike().fit_transform(X), y, cv=cv, method="predict_proba")
    assert_close(LDA().convert_to_probabilities(result.scores[0, 0]), expected)
