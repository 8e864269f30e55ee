"""The private directory of projects, which one process at a time may use."""

import itertools
import secrets
import shutil
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Self

import filelock
import platformdirs

from discerna.core.errors import DiscernaError
from discerna.workbench.project import PROJECT_FILE, Project, read_manifest

_LOCK_FILE = ".discerna-lock"
_DELETED_PREFIX = ".discerna-deleted-"
_SUBDIRECTORY_NAME = "discerna-projects"


@dataclass(frozen=True)
class ProjectEntry:
    """A project in the list. `key` is its directory's name, and `error` why it cannot be opened."""

    key: str
    name: str
    modified: datetime
    error: str = ""


def locate_store(directory: str | Path | None) -> Path:
    """Return the directory of projects: by default in the user's data directory.

    A `directory` that holds unrelated files gets a subdirectory, so that its own permissions are kept.
    """
    if directory is None:
        return platformdirs.user_data_path("discerna", appauthor=False) / "projects"
    path = Path(directory).expanduser().resolve()
    if (path / PROJECT_FILE).is_file():
        raise DiscernaError(f"{path} is one project. Name the directory that holds it.")
    if (path / _SUBDIRECTORY_NAME).is_dir():
        return path / _SUBDIRECTORY_NAME
    is_store = (path / _LOCK_FILE).exists() or any(_find_projects(path)) or not any(path.glob("[!.]*"))
    return path if is_store else path / _SUBDIRECTORY_NAME


def _find_projects(directory: Path) -> list[Path]:
    return [path.parent for path in directory.glob(f"[!.]*/{PROJECT_FILE}")]


class ProjectStore:
    """The projects in `directory`. It holds a lock until it is closed or its process ends."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory = directory.resolve()
        self._lock = filelock.FileLock(directory / _LOCK_FILE, blocking=False, thread_local=False)
        try:
            directory.mkdir(mode=0o700, parents=True, exist_ok=True)
            directory.chmod(0o700)
            self._lock.acquire()
        except filelock.Timeout:
            raise DiscernaError(
                f"Another workbench is using {directory}. Open its page, stop it, or name another directory."
            ) from None
        except OSError as error:
            raise DiscernaError(f"Cannot keep projects in {directory}: {error.strerror}.") from error
        self._open_projects: dict[str, Project] = {}
        self._remove_deleted_projects()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        self._lock.release()

    def list_projects(self) -> list[ProjectEntry]:
        """Return the projects, the most recently used first. None is opened."""
        entries = []
        for path in _find_projects(self.directory):
            modified = datetime.fromtimestamp(max(child.stat().st_mtime for child in path.iterdir()))
            try:
                entries.append(ProjectEntry(path.name, read_manifest(path)["name"], modified))
            except DiscernaError as error:
                entries.append(ProjectEntry(path.name, path.name, modified, str(error)))
        return sorted(entries, key=lambda entry: entry.modified, reverse=True)

    def open_project(self, key: str) -> Project:
        """Return the project whose directory has the name `key`."""
        if key not in self._open_projects:
            self._open_projects[key] = Project(self._get_directory(key))
        return self._open_projects[key]

    def get_open_project(self, key: str) -> Project | None:
        """Return the project `key` if it has been opened."""
        return self._open_projects.get(key)

    def open_latest_project(self) -> Project:
        """Return the most recently used project that can be opened, or else a new one."""
        for entry in self.list_projects():
            with suppress(DiscernaError):
                return self.open_project(entry.key)
        return self.create_project()

    def create_project(self, name: str = "") -> Project:
        """Create a project. By default it gets the first free name of Project 1, Project 2, ..."""
        used_names = {entry.name for entry in self.list_projects()}
        default_names = (f"Project {number}" for number in itertools.count(1))
        name = name or next(candidate for candidate in default_names if candidate not in used_names)
        key = f"{datetime.now():%Y-%m-%d}-{secrets.token_hex(3)}"
        self._open_projects[key] = Project.create(self.directory / key, name)
        return self._open_projects[key]

    def delete_project(self, key: str) -> None:
        """Remove a project with all its files. It is renamed first, so that a kill leaves no part of it."""
        try:
            self._get_directory(key).rename(self.directory / f"{_DELETED_PREFIX}{secrets.token_hex(3)}")
        except OSError as error:
            raise DiscernaError(f"Cannot delete the project: {error.strerror}.") from error
        self._open_projects.pop(key, None)
        self._remove_deleted_projects()

    def _get_directory(self, key: str) -> Path:
        for path in _find_projects(self.directory):
            if path.name == key:
                return path
        raise DiscernaError("This project has been deleted or moved.")

    def _remove_deleted_projects(self) -> None:
        for path in self.directory.glob(f"{_DELETED_PREFIX}*"):
            shutil.rmtree(path, ignore_errors=True)
