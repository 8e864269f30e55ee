"""Tests of the search space and of its budget."""

import numpy as np
import pytest
from support import make_blobs

from discerna import DiscernaError
from discerna.core.base import ProblemSize
from discerna.core.dataset import make_dataset
from discerna.core.events import collect_notices
from discerna.model_selection.budget import Budget
from discerna.model_selection.data_source import InMemorySource, RequiresInMemoryError
from discerna.model_selection.search import plan, schemes
from discerna.model_selection.search.chunked_search import check_chunked_settings
from discerna.model_selection.search.run import run_search
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.search.space import SearchSpace
from discerna.model_selection.selection import DecisionObjective

DATA = make_dataset(*make_blobs(120, 6))
SIZE = ProblemSize(100, 6, 3, 25)


def search_data(data, **settings):
    with collect_notices() as notices:
        ranking = run_search(
            InMemorySource(data), SearchSettings(**settings), DecisionObjective(np.full(3, 1 / 3))
        )
    return ranking, notices


@pytest.mark.parametrize(
    ("settings", "parameter"),
    [
        ({"spaces": ["fourier"]}, "spaces"),
        ({"components": 2}, "components"),
        ({"select": ["2"], "spaces": ["pca"]}, "select"),
        ({"select": ["0"]}, "select"),
        ({"fixed_parameters": {"depth": 2}}, "set"),
    ],
)
def test_invalid_settings_name_the_option(settings, parameter):
    with pytest.raises(DiscernaError) as error:
        SearchSpace(DATA, SearchSettings(**settings))
    assert error.value.parameters[0] == parameter


def test_fixed_parameter_applies_only_to_methods_that_have_it():
    settings = SearchSettings(
        methods=["lda", "knn"], fixed_parameters={"n_neighbors": 7}, preprocess=["none"]
    )
    specs, _ = SearchSpace(DATA, settings).build_specs(SIZE)
    values = {spec.name: {point.get("n_neighbors") for point in spec.grids[0].points} for spec in specs}
    assert values == {"lda": {None}, "knn": {7}}


def test_selected_counts_are_capped_at_the_number_of_features():
    settings = SearchSettings(methods=["lda"], select=["2", "10", "20"], preprocess=["none"])
    (spec,), _ = SearchSpace(DATA, settings).build_specs(SIZE)
    assert [size.n_features for size in spec.problem_sizes] == [2, 6]


def test_supervised_step_rules_out_chunked_reading():
    with pytest.raises(RequiresInMemoryError, match="WeighByRelevance"):
        check_chunked_settings(DATA, SearchSettings(preprocess=["relevance"]))


def test_small_class_reduces_the_default_folds():
    data = DATA.take((DATA.codes > 0) | (np.cumsum(DATA.codes == 0) <= 7))
    ranking, notices = search_data(data, methods=["lda"], preprocess=["none"])
    assert ranking.plan.splits.n_folds == 7
    assert "only 7 specimens" in notices[0]


def test_small_budget_keeps_each_named_method_and_lists_the_rest(monkeypatch):
    n_specs = len(search_data(DATA, methods=["lda", "knn"])[0].plan.specs)
    budget = Budget(base_search_seconds=0.01, small_table_seconds=0.01, max_search_seconds=0.05)
    for module in (plan, schemes):
        monkeypatch.setattr(module, "BUDGET", budget)
    ranking, notices = search_data(DATA, methods=["lda", "knn"])
    assert {spec.name for spec in ranking.plan.specs} == {"lda", "knn"}
    assert 0 < len(ranking.skipped) == n_specs - len(ranking.plan.specs)
    assert f"{len(ranking.skipped)} of {n_specs} combinations" in notices[-1]


def test_error_gives_the_reasons_if_no_candidate_can_be_fitted():
    data = make_dataset(*make_blobs(18, 30))
    with pytest.raises(DiscernaError, match=r"Nothing could run on arrays\. .*in a fold, "):
        search_data(data, methods=["lda"], fixed_parameters={"shrinkage": 0}, preprocess=["none"], folds=3)


@pytest.mark.parametrize("name", ["tree", "forest", "boosting"])
def test_rank_based_method_gets_no_monotonic_preprocessing(name):
    data = make_dataset(*make_blobs(60, 4))
    specs, _ = SearchSpace(data, SearchSettings(methods=[name])).build_specs(ProblemSize(48, 4, 3, 16))
    assert [len(spec.preprocessing_steps) for spec in specs] == [1]
