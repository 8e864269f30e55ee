"""The files of a run, and the commands that repeat it outside the page."""

import copy
import hashlib
import tempfile
import zipfile
from dataclasses import replace
from pathlib import Path
from typing import Any

from discerna.commands.output_files import RECIPE_FILE
from discerna.commands.recipe import Recipe
from discerna.core.messages import Option, format_flag
from discerna.io.export import export_dataset
from discerna.io.read import read_dataset
from discerna.workbench.labels import format_label
from discerna.workbench.project import Project
from discerna.workbench.runs import Run, get_changed_options
from discerna.workbench.shells import format_command
from discerna.workbench.sources import get_source

_MAX_INLINE_CALL_LENGTH = 60


def get_titled_recipe(project: Project, run: Run) -> Recipe:
    """Return the recipe of `run` with its current title and comment."""
    record = project.get_record(run.number)
    return replace(run.result.recipe, title=record.title, comment=record.comment)


def get_input_names(recipe: Recipe) -> dict[str, str]:
    """Return the name under which a portable recipe expects each input, by the path of the project's copy."""
    names: dict[str, str] = {}

    def assign_name(path: str) -> str:
        name = Path(path).name
        while path not in names and name in (RECIPE_FILE, *names.values()):
            name = f"other-{name}"
        return names.setdefault(path, name)

    recipe.map_paths(assign_name)
    return names


def make_portable_recipe(recipe: Recipe) -> Recipe:
    """Return `recipe` as it runs in a directory that holds the user's files."""
    return recipe.map_paths(get_input_names(recipe).__getitem__)


def format_command_line(recipe: Recipe, shell: str) -> str:
    """Return `recipe` as a command, quoted for one of `SHELLS`."""
    recipe = make_portable_recipe(recipe)
    sources = (f"./{source}" if source.startswith("-") else source for source in recipe.sources)
    arguments = ["discerna", recipe.command, *sources]
    for name, value in _get_keywords(recipe).items():
        for item in value if isinstance(value, list) else [value]:
            arguments += _format_argument(name, item)
    return format_command(arguments, shell)


def format_script(recipe: Recipe) -> str:
    """Return `recipe` as a Python script."""
    recipe = make_portable_recipe(recipe)
    arguments = [repr(recipe.data), *(f"{name}={value!r}" for name, value in _get_keywords(recipe).items())]
    call = ", ".join(arguments)
    if len(call) > _MAX_INLINE_CALL_LENGTH:
        call = "".join(f"\n    {argument}," for argument in arguments) + "\n"
    return f"import discerna\n\nresult = discerna.{recipe.command}({call})\nprint(result)\n"


def make_download_path(project: Project, name: str) -> Path:
    """Return a new path with the file name `name`. It is removed when the project is next opened."""
    return Path(tempfile.mkdtemp(dir=project.temporary_directory), name)


def save_results(project: Project, run: Run) -> Path:
    """Return a results directory of `run`. It is written again only if the title or comment has changed."""
    recipe = get_titled_recipe(project, run)
    key = hashlib.sha256(ascii((run.number, recipe.title, recipe.comment)).encode()).hexdigest()[:16]
    directory = project.temporary_directory / key
    if not directory.exists():
        result = copy.copy(run.result)
        result.recipe = recipe
        saved = result.save(make_download_path(project, "results"), format_option=format_label)
        (saved / RECIPE_FILE).write_text(make_portable_recipe(recipe).to_toml(), encoding="utf-8")
        saved.rename(directory)
    return directory


def export_table(project: Project, recipe: Recipe, dat_layout: str | None) -> Path:
    """Write the clean table of `recipe` as CSV, or as a .dat file of the given layout."""
    path = make_download_path(project, "clean.dat" if dat_layout else "clean.csv")
    export_dataset(read_dataset(get_source(recipe), recipe.read), path, dat_layout or "discrim")
    return path


def write_zip(project: Project, run: Run) -> Path:
    """Write a zip of the results, and of the recipe beside its inputs."""
    zip_path = make_download_path(project, "discerna-results.zip")
    with zipfile.ZipFile(zip_path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for path in save_results(project, run).iterdir():
            archive.write(path, RECIPE_FILE if path.name == RECIPE_FILE else f"results/{path.name}")
        for source, name in get_input_names(run.result.recipe).items():
            for path in (Path(source), *Path(source).rglob("*")):
                archive.write(path, name / path.relative_to(source))
    return zip_path


def _get_keywords(recipe: Recipe) -> dict[str, Any]:
    texts = {name: text for name in ("title", "comment") if (text := getattr(recipe, name))}
    return get_changed_options(recipe) | texts


def _format_argument(name: str, value: Any) -> list[str]:
    if isinstance(value, bool):
        return [format_flag(Option(name, value))]
    flag = format_flag(Option(name))
    return [f"{flag}={value}"] if str(value).startswith("-") else [flag, str(value)]
