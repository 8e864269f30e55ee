"""Projects on disk: what survives a restart, a move, a kill and an upgrade."""

import io
import json
import os
import shutil
import signal
import stat
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest
from support import REFERENCE

from discerna.commands.recipe import Recipe
from discerna.core.errors import DiscernaError
from discerna.io.options import ReadOptions
from discerna.workbench import project as project_module
from discerna.workbench.drafts import DataDraft
from discerna.workbench.project import PROJECT_FILE, Project
from discerna.workbench.store import ProjectStore, locate_store
from discerna.workbench.tab import Tab

FAST_FIT = frozendict(method="lda", folds="3", repeats=1)

# Saves a change, a run, its result and its title. The process is killed at the n-th replacement of a file,
# with half of the new file written. Forking for each n saves importing the library again.
KILLED_WRITER = """
import os, pathlib, signal, sys
from discerna.commands.runner import run
from discerna.workbench.store import ProjectStore
from discerna.workbench.drafts import DataDraft
from discerna.workbench.tab import Tab

root = pathlib.Path(sys.argv[1])
forms = frozendict(fit=frozendict(folds="3", repeats=1))
data = DataDraft("example:iris", command="fit", preprocess=("none",), forms=forms)
result = run(data.build_recipe())
replace_file = pathlib.Path.replace

def save_until_killed(directory, remaining_count):
    def replace_or_die(path, target):
        nonlocal remaining_count
        if (remaining_count := remaining_count - 1) == 0:
            os.truncate(path, path.stat().st_size // 2)
            os.kill(os.getpid(), signal.SIGKILL)
        return replace_file(path, target)

    def acknowledge(name):
        (root / f"{directory.name}.{name}").touch()

    project = ProjectStore(directory).create_project()
    tab = Tab(project, None)
    tab.update("open", data=data)
    pathlib.Path.replace = replace_or_die
    tab.update_data("change", preview_steps="snv")
    acknowledge("change")
    project.add_run(data.build_recipe())
    acknowledge("queued")
    project.store_result(1, result)
    acknowledge("finished")
    project.update_run(1, title="named")
    acknowledge("named")

for count in range(1, 100):
    if (pid := os.fork()) == 0:
        save_until_killed(root / str(count), count)
        os._exit(0)
    print(status := os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), flush=True)
    if status != -signal.SIGKILL:
        break
"""


def upload_file(project, name, contents):
    return project.uploads.get_path(project.uploads.store_files([(name, io.BytesIO(contents))]))


def read_stored_bytes(directory):
    for path in filter(os.path.isfile, directory.rglob("*")):
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                yield from map(archive.read, archive.namelist())
        else:
            yield path.read_bytes()


def test_a_moved_project_keeps_its_drafts_history_and_runs(tab, tmp_path):
    project = tab.project
    source = upload_file(project, "my wine.csv", (REFERENCE / "wine.csv").read_bytes())
    costs = upload_file(project, "costs.csv", b",1,2,3\n1,0,1,1\n2,5,0,1\n3,1,1,0\n")
    forms = frozendict(fit=FAST_FIT | {"costs": costs})
    tab.update("open", data=DataDraft(source, command="fit", forms=forms, preprocess=("none",)))
    tab.update_data("correct", read=ReadOptions(edit=("1:ash=9",), exclude_rows=("3",)))
    tab.submit(tab.data.build_recipe())
    tab.submit(replace(tab.data.build_recipe(), test=costs))
    tab.queue.wait()
    project.update_run(1, title="Lot 7")
    expected_summary = project.load_result(1).summary
    assert not any(os.fsencode(project.directory) in text for text in read_stored_bytes(project.directory))

    moved = Project(project.directory.rename(tmp_path / "moved"))
    new_tab = Tab(moved, tab.queue)
    assert new_tab.data.read == tab.data.read and new_tab.view == tab.view
    assert new_tab.data.build_recipe() == moved.runs[1].recipe
    assert all(path.is_file() for path in moved.runs[1].recipe.get_input_paths())
    assert [(record.name, record.status) for record in moved.runs.values()] == [
        ("Lot 7", "finished"),
        ("Run 2: One method", "failed"),
    ]
    assert moved.runs[2].error.startswith("costs.csv")
    result = moved.load_result(1)
    assert result.summary == expected_summary and len(result.data) == 177
    assert len(result.model.predict(new_tab.data.source)) == 178
    new_tab.undo()
    assert new_tab.data.read == ReadOptions()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="it needs fork and SIGKILL")
def test_a_kill_at_any_point_of_a_save_loses_nothing_that_was_acknowledged(tmp_path, caplog):
    command = [sys.executable, "-W", "ignore", "-c", KILLED_WRITER, tmp_path]
    statuses = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.split()
    assert list(map(int, statuses)) == [-signal.SIGKILL] * 8 + [0]
    for count in range(1, len(statuses) + 1):
        acknowledged = {path.suffix[1:] for path in tmp_path.glob(f"{count}.*")}
        with ProjectStore(tmp_path / str(count)) as store:  # the lock ended with its process
            project = store.open_latest_project()
        assert Tab(project, None).data.preview_steps == ("snv" if "change" in acknowledged else "")
        assert (1 in project.runs) == ("queued" in acknowledged)
        if "finished" in acknowledged:
            assert project.load_result(1).model.predict([[5, 3, 1.5, 0.2]])["closest"].tolist() == ["setosa"]
            assert project.runs[1].title == ("named" if "named" in acknowledged else "")
        elif "queued" in acknowledged:
            assert project.runs[1].status == "interrupted"
        assert not list(project.directory.rglob(".discerna-*"))
    assert not caplog.records


def test_listing_runs_loads_no_result(project, monkeypatch):
    for seed in range(3):
        project.add_run(Recipe(command="pca", data="example:iris", seed=seed))
        project.update_run(seed + 1, status="finished", headline=f"Answer {seed}")
    monkeypatch.delattr(project_module, "load_result")
    runs = Project(project.directory).runs
    assert [(record.recipe.seed, record.headline) for record in runs.values()] == [
        (seed, f"Answer {seed}") for seed in range(3)
    ]
    with pytest.raises(TypeError):
        project.update_run(1, recipe=runs[2].recipe)


def test_a_corrupt_file_costs_only_its_own_contents(tab):
    project = tab.project
    tab.update("open", data=DataDraft("example:iris", preview_steps="snv"))
    for _ in range(3):
        project.add_run(tab.data.build_recipe())
    (project.get_run_directory(1) / "run.json").write_text("{")
    (project.get_run_directory(3) / "recipe.toml").write_text("command='pca'\ndata='../../../other.csv'")
    next(project.directory.glob("tabs/*")).write_text("[]")
    reopened = Project(project.directory)
    assert list(reopened.runs) == [2] and reopened.corrupt_run_numbers == [1, 3]
    assert Tab(reopened, tab.queue).find_draft(DataDraft, "example:iris").preview_steps == "snv"
    assert reopened.add_run(tab.data.build_recipe()).number == 4


def test_a_deleted_run_is_restorable_until_purged_and_its_number_is_not_reused(tab):
    project, recipe = tab.project, Recipe(command="pca", data="example:iris")
    for _ in range(2):
        tab.show_run(project.add_run(recipe).number)
    tab.delete_run(2)
    assert list(Project(project.directory).runs) == [1] and tab.view.run_number == 1
    tab.restore_run(2)
    assert list(Project(project.directory).runs) == [1, 2] and tab.view.run_number == 2
    tab.delete_run(2)
    project.purge_deleted_runs()
    assert not list(project.get_run_directory(2).iterdir())
    assert Project(project.directory).add_run(recipe).number == 3


def test_purging_keeps_a_model_that_another_run_reads(project):
    project.add_run(Recipe(command="pca", data="example:iris"))
    model_path = project.get_run_directory(1) / "model.discerna"
    model_path.touch()
    project.add_run(Recipe(command="inspect", data=str(model_path)))
    project.delete_run(1)
    project.purge_deleted_runs()
    assert list(model_path.parent.iterdir()) == [model_path] and list(Project(project.directory).runs) == [2]


def test_an_older_format_is_migrated_once_and_a_newer_one_is_refused_untouched(tmp_path, monkeypatch):
    directory = Project.create(tmp_path / "old", "Old").directory
    migrated_directories = []
    with monkeypatch.context() as newer_version:
        newer_version.setattr(project_module, "PROJECT_FORMAT", project_module.PROJECT_FORMAT + 1)
        migrations = {project_module.PROJECT_FORMAT - 1: migrated_directories.append}
        newer_version.setattr(project_module, "MIGRATIONS", migrations)
        assert Project(directory).name == Project(directory).name == "Old"
    assert migrated_directories == [directory]

    manifest = (directory / PROJECT_FILE).read_text()
    with ProjectStore(tmp_path) as store:
        assert "saved by a newer discerna" in store.list_projects()[0].error
        with pytest.raises(DiscernaError, match=f"in format {json.loads(manifest)['format']}"):
            store.open_project("old")
        assert store.open_latest_project().name == "Project 1"
    assert (directory / PROJECT_FILE).read_text() == manifest


def test_projects_are_named_listed_and_deleted(tmp_path):
    with ProjectStore(tmp_path) as store:
        first, second = store.create_project(), store.create_project()
        first.rename("Oils / 2027")
        assert {entry.name for entry in store.list_projects()} == {"Oils / 2027", "Project 2"}
        store.delete_project(second.directory.name)
        assert [path.name for path in tmp_path.iterdir() if path.is_dir()] == [first.directory.name]
        for key in (second.directory.name, "..", ""):
            with pytest.raises(DiscernaError, match="deleted or moved"):
                store.open_project(key)
    with ProjectStore(tmp_path) as store:
        assert store.open_latest_project().name == "Oils / 2027"


def test_a_second_store_on_one_directory_is_refused(tmp_path):
    with ProjectStore(tmp_path), pytest.raises(DiscernaError, match="Another workbench is using"):
        ProjectStore(tmp_path)


@pytest.mark.skipif(os.name == "nt", reason="Windows has no permission bits")
def test_the_store_is_private_and_leaves_a_directory_of_other_files_as_it_is(tmp_path):
    tmp_path.chmod(0o755)
    assert locate_store(tmp_path) == tmp_path
    shutil.copy(REFERENCE / "iris.csv", tmp_path)
    with ProjectStore(locate_store(tmp_path)) as store:
        project = store.create_project()
    assert [stat.S_IMODE(path.stat().st_mode) for path in (tmp_path, store.directory)] == [0o755, 0o700]
    (store.directory / "notes.txt").touch()
    assert locate_store(tmp_path) == locate_store(store.directory) == tmp_path / "discerna-projects"
    with pytest.raises(DiscernaError, match="is one project"):
        locate_store(project.directory)
    with pytest.raises(DiscernaError, match="Cannot keep projects"):
        ProjectStore(locate_store(tmp_path / "iris.csv"))
