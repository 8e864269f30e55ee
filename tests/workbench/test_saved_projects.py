"""Projects of every released format open whole."""

import json
import shutil

import pytest
from saved_models import FIXTURE_DIRECTORY
from saved_projects import CURRENT_PROJECT_DIRECTORY, EXPECTED_FILE, create_project, describe_project

from discerna.workbench.project import PROJECT_FORMAT, Project
from discerna.workbench.runs import Run
from discerna.workbench.tab import Tab


def test_the_current_format_has_a_fixture():
    assert CURRENT_PROJECT_DIRECTORY.is_dir(), "run python tests/saved_projects.py"


@pytest.mark.parametrize("version", range(1, PROJECT_FORMAT + 1))
def test_a_saved_project_opens_whole(version, tmp_path, queue, caplog):
    fixture = FIXTURE_DIRECTORY / f"project-{version}"
    if fixture == CURRENT_PROJECT_DIRECTORY and not fixture.exists():
        create_project(fixture := tmp_path / "new")
    project = Project(shutil.copytree(fixture, tmp_path / "copy"))
    tab = Tab(project, queue)
    assert describe_project(tab) == json.loads((fixture / EXPECTED_FILE).read_bytes())
    assert [run.status for run in project.runs.values()] == ["finished", "finished", "failed", "interrupted"]
    assert tab.data.build_recipe() == project.runs[1].recipe

    fit, pca = (Run.load(project, number) for number in (1, 2))
    assert fit.sections and pca.sections
    queue.resubmit(project, 5)
    queue.wait()
    stored, refitted = (project.load_result(number).model.predict(tab.data.source) for number in (1, 5))
    assert stored["closest"].tolist() == refitted["closest"].tolist()
    assert not caplog.records
