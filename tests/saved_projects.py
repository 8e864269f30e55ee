"""A small workbench project. Run this file to add the fixture of the current project format.

Existing fixtures are never rewritten: they represent users' projects.
"""

import io
import json

import pandas as pd
from saved_models import FIXTURE_DIRECTORY, make_samples

from discerna.io.options import ReadOptions
from discerna.workbench import apply_actions, editing
from discerna.workbench.drafts import DataDraft
from discerna.workbench.jobs import JobQueue
from discerna.workbench.prediction import Prediction
from discerna.workbench.project import PROJECT_FORMAT, Project
from discerna.workbench.tab import Tab

CURRENT_PROJECT_DIRECTORY = FIXTURE_DIRECTORY / f"project-{PROJECT_FORMAT}"
EXPECTED_FILE = "expected.json"


def upload_table(project, name, frame):
    contents = frame.to_csv(index=False, lineterminator="\n").encode()
    return project.uploads.get_path(project.uploads.store_files([(name, io.BytesIO(contents))]))


def describe_project(tab):
    """Return what must not change from one version to the next: runs, drafts and verdicts, without prose."""
    project, data = tab.project, tab.data
    verdicts = Prediction.compute(tab.draft.apply).record.verdicts
    return {
        "name": project.name,
        "runs": [[run.recipe.command, run.status, run.title, run.comment] for run in project.runs.values()],
        "deleted_runs": list(project.deleted_runs),
        "data": [data.command, *data.preprocess, *data.read.edit, *data.read.exclude_rows],
        "undo_count": len(tab.state.undo_history),
        "verdicts": verdicts[["id", "closest"]].astype(str).to_numpy().tolist(),
    }


def create_project(directory):
    """Create a project with corrected data, runs of each kind of outcome, and judged samples."""
    project = Project.create(directory, "Fixture")
    tab = Tab(project, JobQueue())
    X, y_encoded, _ = make_samples("project")
    features = pd.DataFrame(X.round(3)).add_prefix("v")
    source = upload_table(project, "training.csv", features.assign(label=["abc"[code] for code in y_encoded]))
    tab.update("open training.csv", data=DataDraft(source, command="fit"))
    tab.update_data("correct the table", read=ReadOptions(edit=("2:v0=0.5",), exclude_rows=("3",)))
    for name, value in {"preprocess": ["autoscale"], "folds": "3", "repeats": 1}.items():
        editing.set_option(tab, "fit", name, value)
    for command in ("fit", "pca", "regress", "inspect"):  # regress fails, as there is no response
        tab.submit(tab.data.build_recipe(command))
    tab.queue.wait()
    project.update_run(1, title="First model", comment="With a corrected cell")
    tab.delete_run(4)
    project.add_run(tab.data.build_recipe())  # it is never started, so it opens as interrupted

    apply_actions.open_run_model(tab, 1)
    apply_actions.add_file(tab, upload_table(project, "new.csv", features.iloc[::10]))
    for column, value in features.iloc[1].items():
        apply_actions.set_entry_value(tab, column, str(value))
    apply_actions.submit_entry(tab)
    expected = describe_project(tab)
    expected["runs"][-1][1] = "interrupted"
    (directory / EXPECTED_FILE).write_text(json.dumps(expected), encoding="utf-8")


if __name__ == "__main__" and not CURRENT_PROJECT_DIRECTORY.exists():
    create_project(CURRENT_PROJECT_DIRECTORY)
