"""A small result of every command. Run this file to add the missing fixtures of the current format.

Existing fixtures are never rewritten: they represent the runs in users' projects.
"""

import json
import shutil
import tempfile
from pathlib import Path

import numpy as np
from saved_models import FIXTURE_DIRECTORY, make_samples

import discerna
from discerna.commands.output_files import ARCHIVE_FILE, JSON_FILE, MODEL_FILE
from discerna.commands.registry import COMMANDS
from discerna.commands.result_archive import RESULT_FORMAT

CURRENT_RESULT_DIRECTORY = FIXTURE_DIRECTORY / f"results-{RESULT_FORMAT.version}"
_OPTIONS = {
    "compare": {"methods": "lda,plsda,knn", "preprocess": "none", "folds": 3},
    "fit": {"method": "lda", "preprocess": "autoscale", "folds": 3},
    "discriminant": {"select": 3},
    "authenticate": {"method": "simca"},
    "factor": {"factors": 2},
    "regress": {"method": "pls"},
}


def make_result(command):
    X, y_encoded, _ = make_samples(command)
    if command == "transfer":
        return discerna.transfer(make_result("fit").model, X[:6], X[:6] + 0.5)
    y = X[:, 0] + y_encoded if command == "regress" else np.array(list("abc"))[y_encoded]
    return getattr(discerna, command)(X, y, **_OPTIONS.get(command, {}))


def add_fixture(command):
    """Keep the archive and the model, and the contents of results.json without its prose."""
    directory = CURRENT_RESULT_DIRECTORY / command
    directory.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as temporary_directory:
        saved = make_result(command).save(temporary_directory)
        for path in filter(Path.exists, (saved / ARCHIVE_FILE, saved / MODEL_FILE)):
            shutil.copy(path, directory)
        contents = json.loads((saved / JSON_FILE).read_bytes())
    del contents["summary"]
    (directory / JSON_FILE).write_text(json.dumps(contents), encoding="utf-8")


if __name__ == "__main__":
    for name in COMMANDS:
        if not (CURRENT_RESULT_DIRECTORY / name).exists():
            add_fixture(name)
