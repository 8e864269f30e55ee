"""Running an analysis and writing its results directory."""

import sys
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any
lazy import json

from discerna.cli.options import OutputOptions
from discerna.cli.terminal import print_notices, show_progress
from discerna.commands.output_files import REPORT_FILE, STANDARD_FILES
from discerna.commands.recipe import Recipe, RecipeOptions
from discerna.commands.registry import get_command
from discerna.core.events import collect_notices
from discerna.core.files import check_output_directory, reserve_directory
from discerna.core.messages import format_flag, format_message
from discerna.io.options import ReadOptions
lazy from discerna.commands.runner import run
lazy from discerna.model_selection.workers import connect_scheduler

_DEFAULT_DIRECTORY = "results"


def run_command(
    command: str,
    data: str | tuple[str, ...],
    options: Any,
    read: ReadOptions,
    common: RecipeOptions,
    output: OutputOptions,
) -> None:
    """Run a command on one or several files."""
    _run_and_report(Recipe(command=command, data=data, read=read, options=options, **asdict(common)), output)


def run_recipe_file(path: str, output: OutputOptions) -> None:
    """Run the recipe in a file."""
    _run_and_report(Recipe.load(path), output, path)


def _run_and_report(recipe: Recipe, output: OutputOptions, recipe_path: str | None = None) -> None:
    writes_results = bool(output.out) or not get_command(recipe.command).is_inspection
    if writes_results:
        _check_output(recipe, output)
    if output.scheduler:
        sys.set_lazy_imports("normal")  # cloudpickle cannot serialize a closure's unresolved globals
    with show_progress(), connect_scheduler(output.scheduler), collect_notices() as output_notices:
        result = run(recipe_path or recipe, overwrite=output.overwrite)
        if writes_results:
            reservation = (
                nullcontext(Path(output.out)) if output.out else reserve_directory(_DEFAULT_DIRECTORY)
            )
            with reservation as directory:
                result.save(directory, output.overwrite, format_flag)
    print_notices([*result.notices, *output_notices])
    if output.json:
        print(json.dumps(result.to_dict(format_flag), indent=1))
        return
    for sentence in result.summary:
        print(format_message(sentence, format_flag))
    if writes_results:
        print(f"\nReport: {directory / REPORT_FILE}")


def _check_output(recipe: Recipe, output: OutputOptions) -> None:
    """Refuse an unusable results directory before the analysis starts."""
    directory = Path(output.out or ".")
    names = STANDARD_FILES if output.out else ()
    check_output_directory(directory, names, output.overwrite, recipe.get_input_paths())
    recipe.to_toml(directory)  # refuses a file name that a recipe cannot hold
