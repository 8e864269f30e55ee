"""The draft of a tab: what Run runs, undo, and its independence of other tabs."""

import dataclasses
import shutil
from dataclasses import replace

import pytest

from discerna.commands.recipe import Recipe
from discerna.commands.registry import COMMANDS, get_options_class
from discerna.core.errors import DiscernaError
from discerna.io.options import ReadOptions
from discerna.workbench import editing
from discerna.workbench.descriptions import describe_recipe
from discerna.workbench.drafts import DataDraft, Draft
from discerna.workbench.opening import open_source
from discerna.workbench.project import Project
from discerna.workbench.questions import find_question
from discerna.workbench.tab import Tab

IRIS, WINE = "example:iris", "example:wine"
DATA_COMMANDS = [name for name, command in COMMANDS.items() if not command.takes_model]


@pytest.fixture
def tab(tab):
    tab.update("open", data=DataDraft(IRIS))
    return tab


def load_page(tab, project=None):
    """Return the tab of a reload or a duplicate of `tab`."""
    return Tab(project or tab.project, tab.queue, tab.key)


def test_each_tab_runs_its_own_settings_also_after_a_reload(tab):
    duplicate = load_page(tab)
    editing.set_option(tab, "compare", "permutations", 99)
    editing.set_option(duplicate, "compare", "methods", ["knn"])
    duplicate.show_step("ask")
    reopened = Project(tab.project.directory)
    for first, second in ((tab, duplicate), (load_page(tab, reopened), load_page(duplicate, reopened))):
        assert describe_recipe(first.data.build_recipe()) == "example:iris · permutations: 99"
        assert describe_recipe(second.data.build_recipe()) == "example:iris · methods: knn"
        assert (first.view.step, second.view.step) == ("data", "ask")


def test_a_new_tab_continues_the_last_edit_and_other_edits_outlast_many_reloads(tab):
    other = load_page(tab)
    editing.set_common_option(other, "seed", 1)
    editing.set_common_option(tab, "seed", 2)
    reloaded = tab
    for _ in range(25):
        reloaded = load_page(reloaded)
    assert load_page(other).data.common == {"seed": 1}
    for _ in range(25):
        reloaded = load_page(reloaded)
    load_page(Tab(tab.project, tab.queue, "unknown")).show_step("ask")
    reopened = Project(tab.project.directory)
    assert [state.draft.data.common["seed"] for state in reopened.list_branches()] == [2, 1]
    assert Tab(reopened, tab.queue).data.common == {"seed": 2}
    assert len(list(reopened.directory.glob("tabs/*"))) < 25


def test_typing_is_one_change_and_undo_and_redo_survive_a_reload(tab, monkeypatch):
    monkeypatch.setattr("discerna.workbench.tab.MAX_MERGE_PAUSE_SECONDS", float("inf"))
    opened = tab.draft
    tab.show_step("ask")
    for value in (1, 12, 123):
        editing.set_option(tab, "compare", "permutations", value)
    typed = tab.draft
    tab.show_step("data")
    tab.update("open other data", data=DataDraft(WINE))
    tab.undo()
    assert tab.draft == typed
    tab = load_page(tab, Project(tab.project.directory))
    tab.undo()
    assert tab.draft == opened and tab.view.step == "ask"
    for _ in range(2):
        tab.undo()
    assert tab.draft == Draft()
    for _ in range(4):
        tab.redo()
    assert tab.data.source == WINE and tab.find_draft(DataDraft, IRIS) == typed.data


def test_a_value_that_is_cleared_after_a_pause_can_be_restored(tab, monkeypatch):
    monkeypatch.setattr("discerna.workbench.tab.MAX_MERGE_PAUSE_SECONDS", 0)
    editing.set_common_option(tab, "seed", 7)
    editing.set_common_option(tab, "seed", None)
    tab.undo()
    assert tab.data.common == {"seed": 7}


def test_a_change_that_cannot_be_saved_is_not_shown(tab):
    state = tab.state
    shutil.rmtree(tab.project.directory)
    with pytest.raises(DiscernaError, match="Cannot write"):
        editing.set_common_option(tab, "seed", 1)
    assert tab.state is state
    tab.show_step("results")
    assert tab.view.step == "results"
    with tab.report_errors():
        tab.submit(tab.data.build_recipe())
    assert tab.message.startswith("Cannot use")


@pytest.mark.parametrize("command", DATA_COMMANDS)
def test_fixed_steps_reach_every_analysis_or_are_declared_unused(command):
    data = DataDraft(IRIS, preprocess=("snv, d1",))
    recipe = data.build_recipe(command)
    if "preprocess" in {field.name for field in dataclasses.fields(get_options_class(command))}:
        assert recipe.options.preprocess == ("snv, d1",) and not data.ignores_steps(command)
    else:
        assert data.ignores_steps(command) or COMMANDS[command].is_inspection
    assert DataDraft.from_recipe(recipe).build_recipe() == recipe


def test_fixed_steps_outlast_the_preview_and_a_visit_to_other_data(tab):
    tab.update_data("fix", preview_steps="snv, d1", preprocess=("snv, d1",))
    tab.update_data("clear the preview", preview_steps="")
    open_source(tab, WINE)
    assert tab.data.build_recipe().options.preprocess == ()
    open_source(tab, IRIS)
    assert describe_recipe(tab.data.build_recipe()) == "example:iris · preprocessing: snv, d1"


def test_changing_the_settings_of_an_earlier_run_restores_its_whole_recipe(tab):
    recipe = Recipe(command="fit", data=IRIS, options={"method": "knn", "set": ["n_neighbors=3"]}, seed=4)
    tab.update_data("leave out rows", read=ReadOptions(exclude_rows=("1-10",)), preprocess=("snv",))
    editing.set_option(tab, "pca", "components", 2)
    editing.set_common_option(tab, "shareable", True)
    with_exclusions = tab.data
    tab.update("open other data", data=DataDraft(WINE))
    tab.edit_recipe(recipe)
    assert tab.data.build_recipe() == recipe and tab.view.step == "ask"
    assert tab.data.get_form("pca") == {"components": 2}
    tab.undo()
    assert tab.find_draft(DataDraft, IRIS) == with_exclusions


def test_another_method_keeps_only_the_parameters_that_it_has(tab):
    tab.edit_recipe(Recipe(command="compare", data=IRIS, options={"methods": ["knn", "plsda"]}))
    editing.set_method_parameter(tab, "compare", "n_neighbors", "3")
    editing.set_method_parameter(tab, "compare", "n_components", "2")
    editing.set_option(tab, "compare", "methods", ["knn"])
    assert tab.data.build_recipe().options.set == ("n_neighbors=3",)
    tab.undo()
    assert tab.data.build_recipe().options.set == ("n_neighbors=3", "n_components=2")


def test_invalid_text_is_kept_and_refused(tab):
    editing.set_option(tab, "compare", "permutations", "many")
    data = load_page(tab, Project(tab.project.directory)).data
    with pytest.raises(DiscernaError, match="must be an integer, got 'many'"):
        data.build_recipe()
    assert replace(data, command="pca").build_recipe().command == "pca"


def test_a_question_starts_with_a_command_that_applies_the_fixed_steps(tab):
    commands = find_question("discriminant").commands
    editing.choose_command(tab, commands)
    assert tab.data.command == "discriminant"
    editing.set_option(tab, "compare", "preprocess", ["snv, d1"])
    editing.choose_command(tab, commands)
    assert tab.data.build_recipe().options.preprocess == ("snv, d1",)
