"""A project: data files, drafts and runs, saved in one directory as they change.

    discerna-project.json   the format number and the name
    files/HASH/NAME         copies of the uploaded files
    data/, apply/           the latest draft for each source and for each model
    tabs/                   the state of each recent tab
    runs/NUMBER/            run.json and recipe.toml, and once finished results.archive and the model

Every file is replaced atomically, and run.json is written after the files that it announces.
"""

import json
import logging
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from threading import RLock
from typing import Any, Literal, Self

from discerna.commands.output_files import ARCHIVE_FILE, MODEL_FILE, RECIPE_FILE
from discerna.commands.recipe import Recipe
from discerna.commands.result import Result, load_result
from discerna.commands.result_archive import write_result_archive
from discerna.core.errors import DiscernaError
from discerna.core.messages import format_message
from discerna.workbench.documents import DECODING_ERRORS, DocumentSet, flush_file, resolve_inside, write_text
from discerna.workbench.drafts import ApplyDraft, DataDraft, Draft, TabState
from discerna.workbench.labels import format_label
from discerna.workbench.questions import get_view
from discerna.workbench.uploads import Uploads

type RunStatus = Literal["queued", "running", "finished", "failed", "cancelled", "interrupted"]

PROJECT_FILE = "discerna-project.json"
PROJECT_FORMAT = 1
MIGRATIONS: Mapping[int, Callable[[Path], None]] = frozendict()
"""For each earlier format number, a function that converts a project's directory to the next one.

It must be idempotent, since the format number is raised only after it has returned.
"""
_RUN_FILE = "run.json"
# Each page load saves a tab. This many recent tabs, and as many branches, are kept when a project opens.
_RETAINED_TAB_COUNT = 20


@dataclass(frozen=True)
class RunRecord:
    """A recipe that was submitted, and its outcome. `headline` and `error` are formatted for the page."""

    number: int
    recipe: Recipe
    created: str
    status: RunStatus = "queued"
    title: str = ""
    comment: str = ""
    headline: str = ""
    error: str = ""
    has_model: bool = False
    is_deleted: bool = False

    @property
    def name(self) -> str:
        """The user's title, or else the number and the command."""
        return self.title or f"Run {self.number}: {get_view(self.recipe.command).title}"

    @property
    def is_active(self) -> bool:
        """Whether the run is queued or running."""
        return self.status in ("queued", "running")


def read_manifest(directory: Path) -> dict[str, Any]:
    """Return the format and the name. Raise DiscernaError if they are corrupt, or the format is newer."""
    try:
        manifest = json.loads((directory / PROJECT_FILE).read_bytes())
        version, name = int(manifest["format"]), str(manifest["name"])
    except DECODING_ERRORS as error:
        raise DiscernaError(f"The file {PROJECT_FILE} of the project {directory.name} is corrupt.") from error
    if version > PROJECT_FORMAT:
        raise DiscernaError(
            f"The project {name} was saved by a newer discerna, in format {version}. "
            f"This one reads formats up to {PROJECT_FORMAT}. Upgrade to open it."
        )
    if version < PROJECT_FORMAT and version not in MIGRATIONS:
        raise DiscernaError(f"The project {name} has the unknown format {version}.")
    return {"format": version, "name": name}


class Project:
    """An open project. Its methods are thread-safe, and have written their change when they return.

    Only the process that holds the lock of the `ProjectStore` may open a project.

    Attributes
    ----------
    runs, deleted_runs : mapping of int to RunRecord
        The runs by number, in ascending order. Each change replaces the mapping.
    corrupt_run_numbers : list of int
        The runs that cannot be read. Their files are kept.
    """

    def __init__(self, directory: Path) -> None:
        self.directory = directory = directory.resolve()
        manifest = read_manifest(directory)
        self.name: str = manifest["name"]
        for version in range(manifest["format"], PROJECT_FORMAT):
            MIGRATIONS[version](directory)
            _write_manifest(directory, self.name, version + 1)
        self.files_directory = directory / "files"
        self.temporary_directory = directory / "temporary"
        shutil.rmtree(self.temporary_directory, ignore_errors=True)
        for subdirectory in (self.temporary_directory, directory / "runs"):
            subdirectory.mkdir(exist_ok=True)
        for pattern in ("", "*/", "runs/*/"):
            for path in directory.glob(f"{pattern}.discerna-*"):  # left by a kill in the middle of a save
                path.unlink()
        self.uploads = Uploads(self.files_directory)
        self.tabs = DocumentSet(directory, "tabs", TabState)
        self._prune_tabs()
        self._drafts: dict[type, DocumentSet[Any]] = {
            DataDraft: DocumentSet(directory, "data", DataDraft),
            ApplyDraft: DocumentSet(directory, "apply", ApplyDraft),
        }
        self._lock = RLock()
        self.corrupt_run_numbers: list[int] = []
        self._records = {record.number: record for record in self._read_records()}
        self._publish_records()

    @classmethod
    def create(cls, directory: Path, name: str) -> Self:
        """Create an empty project in the new directory `directory`."""
        directory.mkdir(mode=0o700)
        _write_manifest(directory, name, PROJECT_FORMAT)
        return cls(directory)

    def rename(self, name: str) -> None:
        """Change the name. The directory keeps its own."""
        _write_manifest(self.directory, name, PROJECT_FORMAT)
        self.name = name

    def format_message(self, message: str) -> str:
        """Return a message of the library with the page's labels, and without the project's directories."""
        text = self.uploads.strip_directories(format_message(message, format_label))
        return text.replace(str(self.directory), self.directory.name)

    def save_draft(self, draft: DataDraft | ApplyDraft) -> None:
        """Save `draft` as the latest for its source or model."""
        self._drafts[type(draft)].save_value(draft.key, draft)

    def list_drafts[T: (DataDraft, ApplyDraft)](self, draft_type: type[T]) -> list[T]:
        """Return the latest draft for each source or model, the most recent first."""
        return self._drafts[draft_type].list_values()

    def list_branches(self) -> list[TabState]:
        """Return a tab for each draft that no other tab has continued, the last edited first."""
        branches = []
        seen_drafts: set[Draft] = set()
        for state in sorted(self.tabs.list_values(), key=lambda state: state.modified, reverse=True):
            if state.draft not in seen_drafts:
                branches.append(state)
            history = (*state.undo_history, *state.redo_history)
            seen_drafts.update([state.draft], (change.draft for change in history))
        return branches

    def get_record(self, number: int) -> RunRecord:
        """Return the record of a run, even if that is deleted."""
        return self._records[number]

    def get_run_directory(self, number: int) -> Path:
        """Return the directory of a run."""
        return self.directory / "runs" / str(number)

    def get_model_path(self, number: int) -> str:
        """Return the path of a run's model."""
        return str(self.get_run_directory(number) / MODEL_FILE)

    def add_run(self, recipe: Recipe) -> RunRecord:
        """Save `recipe` as a queued run. Its files must be inside the project."""
        with self._lock:
            number = max(self._list_run_numbers(), default=0) + 1
            directory = self.get_run_directory(number)
            recipe_text = recipe.to_toml(directory)
            directory.mkdir()
            write_text(directory / RECIPE_FILE, recipe_text)
            created = datetime.now(UTC).isoformat(timespec="seconds")
            return self._save_record(
                RunRecord(number, recipe, created, title=recipe.title, comment=recipe.comment)
            )

    def update_run(self, number: int, **fields: Any) -> RunRecord:
        """Change fields of a run other than its recipe."""
        with self._lock:
            record = self._records[number]
            return self._save_record(replace(record, recipe=record.recipe, **fields))

    def store_result(self, number: int, result: Result) -> RunRecord:
        """Save the result and the model of a run, and mark it as finished."""
        directory = self.get_run_directory(number)
        headline = self.format_message(result.summary[0])
        if result.model is not None:
            result.model.save(directory / MODEL_FILE)
            flush_file(directory / MODEL_FILE)
        write_result_archive(result, result.recipe.to_toml(directory), directory / ARCHIVE_FILE)
        flush_file(directory / ARCHIVE_FILE)
        has_model = result.model is not None
        return self.update_run(number, status="finished", headline=headline, error="", has_model=has_model)

    def load_result(self, number: int) -> Result:
        """Load the result of a finished run, with its model."""
        return load_result(self.get_run_directory(number))

    def delete_run(self, number: int) -> None:
        """Move a run to `deleted_runs`. Its files are kept until `purge_deleted_runs`."""
        self.update_run(number, is_deleted=True)

    def restore_run(self, number: int) -> None:
        """Undo `delete_run`."""
        self.update_run(number, is_deleted=False)

    def purge_deleted_runs(self) -> None:
        """Remove the files of the deleted runs, except a model that is the input of a remaining run.

        The directories stay, so that no number is used again.
        """
        with self._lock:
            input_paths = {*record.recipe.get_input_paths() for record in self.runs.values()}
            for number in self.deleted_runs:
                directory = self.get_run_directory(number)
                for path in (directory / _RUN_FILE, *directory.iterdir()):
                    if path not in input_paths:
                        path.unlink(missing_ok=True)
                del self._records[number]
            self._publish_records()

    def _prune_tabs(self) -> None:
        states = self.tabs.list_values()
        retained_keys = {state.key for state in self.list_branches()[:_RETAINED_TAB_COUNT]}
        for state in states[_RETAINED_TAB_COUNT:]:
            if state.key not in retained_keys:
                self.tabs.delete_value(state.key)

    def _list_run_numbers(self) -> list[int]:
        return sorted(int(path.name) for path in (self.directory / "runs").iterdir() if path.name.isdecimal())

    def _read_records(self) -> list[RunRecord]:
        records = []
        for number in self._list_run_numbers():
            directory = self.get_run_directory(number)
            if not (directory / _RUN_FILE).exists():
                continue
            try:
                recipe = Recipe.from_toml((directory / RECIPE_FILE).read_text(encoding="utf-8"), directory)
                recipe = recipe.map_paths(partial(resolve_inside, root=self.directory))
                record = RunRecord(number, recipe, **json.loads((directory / _RUN_FILE).read_bytes()))
            except (DiscernaError, *DECODING_ERRORS) as error:
                logging.getLogger(__name__).warning("Skipping the corrupt run %s: %r", directory, error)
                self.corrupt_run_numbers.append(number)
            else:
                records.append(replace(record, status="interrupted") if record.is_active else record)
        return records

    def _save_record(self, record: RunRecord) -> RunRecord:
        values = {name: value for name, value in vars(record).items() if name not in ("number", "recipe")}
        write_text(self.get_run_directory(record.number) / _RUN_FILE, json.dumps(values, indent=1))
        self._records[record.number] = record
        self._publish_records()
        return record

    def _publish_records(self) -> None:
        records = self._records.values()
        self.runs = frozendict({record.number: record for record in records if not record.is_deleted})
        self.deleted_runs = frozendict({record.number: record for record in records if record.is_deleted})


def _write_manifest(directory: Path, name: str, version: int) -> None:
    write_text(directory / PROJECT_FILE, json.dumps({"format": version, "name": name}))
