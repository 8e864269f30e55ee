"""Telling the data, the recipe and the model of one upload apart."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from discerna.commands.output_files import JSON_FILE, MODEL_FILE, STANDARD_FILES, list_result_files
from discerna.commands.recipe import Recipe
from discerna.commands.registry import get_command
from discerna.core.errors import DiscernaError
from discerna.core.files import split_sheet_name
from discerna.core.formatting import format_list
from discerna.io.examples import EXAMPLE_PREFIX
from discerna.models.loading import MODEL_SUFFIXES, is_model
from discerna.workbench.sources import DataSource, expand_tables
from discerna.workbench.uploads import Uploads

_RECIPE_SUFFIX = ".toml"
_COMMAND_LINE = re.compile(rb"\bcommand\s*=")


@dataclass(frozen=True)
class Bundle:
    """The paths of the parts of an upload. `other_inputs` are the further files that its recipe names."""

    data: DataSource | None = None
    recipe: str | None = None
    model: str | None = None
    other_inputs: tuple[str, ...] = ()


def find_bundle(source: DataSource, uploads: Uploads) -> Bundle:
    """Return the parts of an upload or example.

    Data and a model get the paths that they would have if uploaded alone, so that earlier work on them is
    found. The model may be in a results directory, as in the zip of a run.
    """
    if not isinstance(source, str):
        return Bundle(data=source)
    path = Path(source)
    if not path.is_dir():
        if path.suffix.lower() == _RECIPE_SUFFIX:
            return Bundle(recipe=source)
        return Bundle(model=source) if is_model(source) else Bundle(data=source)
    entries = sorted(path.iterdir())
    recipe = _select_single_file(list(filter(_is_recipe, entries)), "recipes")
    models = [entry for entry in entries if entry.suffix.lower() in MODEL_SUFFIXES]
    # In the zip of a transfer, the model beside the recipe is the input.
    model = _select_single_file((recipe and list(path.glob(f"*/{MODEL_FILE}"))[:1]) or models, "models")
    if recipe is None and model is None:
        return Bundle(data=expand_tables(source))
    model_path = None if model is None else uploads.store_paths([model])
    # A user's own data may be named results.xlsx too.
    result_names = list_result_files(path) if (path / JSON_FILE).is_file() else []
    candidates = [
        entry
        for entry in entries
        if entry not in (recipe, model) and entry.name not in result_names and not _holds_results(entry)
    ]
    if recipe is not None:
        return replace(_find_recipe_inputs(recipe, candidates, uploads), model=model_path)
    return Bundle(expand_tables(uploads.store_paths(candidates)) if candidates else None, model=model_path)


def _is_recipe(path: Path) -> bool:
    """Return whether `path` is a recipe, as opposed to other TOML in a directory of spectra."""
    is_toml = path.suffix.lower() == _RECIPE_SUFFIX and path.is_file()
    return is_toml and _COMMAND_LINE.search(path.read_bytes()) is not None


def _select_single_file(paths: list[Path], plural_noun: str) -> Path | None:
    # A results directory may hold one model in both formats.
    paths = [path for path in paths if path.name in STANDARD_FILES] or paths
    if len(paths) > 1:
        names = format_list(path.name for path in paths)
        raise DiscernaError(f"The upload holds several {plural_noun}: {names}. Drop one of them.")
    return paths[0] if paths else None


def _holds_results(path: Path) -> bool:
    return path.is_dir() and bool(list_result_files(path))


def _find_recipe_inputs(recipe_path: Path, candidates: list[Path], uploads: Uploads) -> Bundle:
    """Match the files that a recipe names to `candidates` by name. Data may also have been renamed."""
    recipe = Recipe.load(recipe_path)
    if get_command(recipe.command).takes_model:
        return Bundle(recipe=str(recipe_path))
    data_names = [
        split_sheet_name(recipe_path.with_name(Path(path).name or "_"))[0].name for path in recipe.sources
    ]
    other_names = {path.name for path in recipe.get_input_paths()}.difference(data_names)
    other_inputs = [path for path in candidates if path.name in other_names]
    data_paths = [path for path in candidates if path.name in data_names] or [
        path for path in candidates if path not in other_inputs
    ]
    example = next((path for path in recipe.sources if path.startswith(EXAMPLE_PREFIX)), None)
    data: DataSource | None = uploads.store_paths(data_paths) if data_paths else example
    if len(data_paths) > 1:
        directory = Path(str(data))
        # Row numbers count through stacked tables, so these must have the order of the recipe.
        is_stack = len(data_paths) == len(data_names) and all(path.name in data_names for path in data_paths)
        data = tuple(str(directory / name) for name in data_names) if is_stack else expand_tables(str(data))
    return Bundle(data, str(recipe_path), other_inputs=tuple(map(str, other_inputs)))
