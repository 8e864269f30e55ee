"""The format of results.archive, and the saving and loading of a result in it."""

import copy
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from discerna.commands.output_files import ARCHIVE_FILE, MODEL_FILE
from discerna.commands.recipe import Recipe
from discerna.core.errors import DiscernaError
from discerna.core.storable import storable
from discerna.models.archive_format import MODEL_FORMAT
from discerna.persistence.archive import ArchiveFormat, read_archive, write_archive
lazy from discerna.models.loading import load

# Formats 1 and 2 were never released, so they have no migrations.
RESULT_FORMAT = ArchiveFormat(
    name="result",
    version=3,
    packages=("discerna.commands", *MODEL_FORMAT.packages),
    migrations={},
    embedded=MODEL_FORMAT,
)


@storable("result.root")
@dataclass(frozen=True)
class _StoredResult:
    result: Any
    recipe_text: str
    has_model: bool


def write_result_archive(result: Any, recipe_text: str, path: Path) -> None:
    """Store a `Result` without its model, which has its own file, and without absolute paths."""
    stripped = copy.copy(result)
    vars(stripped).update(model=None, recipe=None, input_paths=[])
    write_archive(path, _StoredResult(stripped, recipe_text, result.model is not None), RESULT_FORMAT)


def read_result_archive(directory: Path) -> Any:
    """Return the `Result` in a results directory, with its recipe and its model."""
    path = directory / ARCHIVE_FILE
    if not path.is_file():
        raise DiscernaError(f"{directory} is not a results directory: it has no {path.name}.")
    stored = read_archive(path, RESULT_FORMAT)
    if not isinstance(stored, _StoredResult):
        raise DiscernaError(f"{path} does not hold a result.")
    result = stored.result
    result.recipe = Recipe.from_toml(stored.recipe_text, directory.resolve())
    result.input_paths = result.recipe.get_input_paths()
    if stored.has_model:
        result.model = load(directory / MODEL_FILE)
    return result
