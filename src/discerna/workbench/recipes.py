"""Applying the options of an uploaded recipe to the open data."""

import hashlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any

from discerna.commands.recipe import Recipe
from discerna.commands.registry import get_command
from discerna.core.errors import DiscernaError
from discerna.core.files import list_sources
from discerna.core.formatting import format_count
from discerna.core.messages import join_messages
from discerna.core.options import get_output_paths, get_paths
from discerna.io.cell_corrections import parse_edit
from discerna.io.checksum import compute_joint_sha256
from discerna.io.options import ReadOptions
from discerna.workbench.option_changes import compute_table_key
from discerna.workbench.sources import DataSource
from discerna.workbench.table import Table, get_excluded_rows, read_preview, set_excluded_rows

# A file up to this size, which covers pasted cells, also matches a recipe with other line ends.
_MAX_COMPARED_BYTES = 2**24


@dataclass(frozen=True)
class AdaptedRecipe:
    """A recipe for the open data, those data read with its options, and notices of what differs."""

    recipe: Recipe
    table: Table
    notices: list[str]


def adapt_recipe(
    path: str,
    table: Table,
    other_inputs: Collection[str] = (),
    options_by_table: Mapping[str, ReadOptions] = frozendict(),
) -> AdaptedRecipe:
    """Load a recipe for the data of `table`, keeping the corrections and exclusions that were made to them.

    A file that the recipe names is replaced with the one of that name in `other_inputs`, or else removed.
    `options_by_table` has the options of the source's other tables, by `Table.key`.
    """
    recipe = Recipe.load(path)
    if get_command(recipe.command).takes_model:
        raise DiscernaError("This recipe applies to a saved model. Repeat it with `discerna run`.")
    path_by_name = {Path(input_path).name: input_path for input_path in other_inputs}
    notices = []

    def replace_paths(options: Any, **defaults: str | None) -> Any:
        paths = {}
        for name, old_path in get_paths(options).items():
            is_output = name in get_output_paths(options)
            paths[name] = None if is_output else path_by_name.get(Path(old_path).name, defaults.get(name))
            if not (is_output or paths[name]):
                notices.append(f"It also needs {Path(old_path).name}.")
        return replace(options, **defaults | paths)

    options = replace_paths(recipe.options)
    read_options = replace_paths(recipe.read, labels=table.options.labels)
    _, separator, sheet = str(recipe.data).rpartition(f"{table.name}#")
    if separator:
        read_options = replace(read_options, sheet=sheet)
    if (read_options.exclude_rows or read_options.edit) and not _is_recipe_source(recipe, table.source):
        read_options = replace(read_options, exclude_rows=(), edit=())
        notices.append("Its corrections and excluded rows are for another file, and do not apply.")
    recipe = replace_paths(replace(recipe, data=None))

    known_options = {**options_by_table, table.key: table.options}
    user_options = known_options.get(
        compute_table_key(table.source, read_options) or table.key, ReadOptions()
    )
    try:
        read_options, kept_count = _merge_corrections(table.source, read_options, user_options)
        new_table = Table.read(table.source, read_options)
        if new_table.error is not None:
            raise DiscernaError(new_table.error)
    except DiscernaError as error:
        raise DiscernaError(
            join_messages([f"The recipe does not fit {table.name}.", error.message, *notices])
        ) from error
    if kept_count:
        notices.append(f"Also in force: {format_count(kept_count, 'change')} that you made to cells or rows.")
    recipe = replace(recipe, data=table.source, read=read_options, options=options)
    return AdaptedRecipe(recipe, new_table, notices)


def _is_recipe_source(recipe: Recipe, source: DataSource) -> bool:
    """Return whether `source` has the contents that `recipe` was written for."""
    return recipe.sha256 in _generate_checksums(source) if recipe.sha256 else recipe.data == source


def _generate_checksums(source: DataSource) -> Iterator[str]:
    """Yield the checksum of `source`, and for one file those of its text with each kind of line end."""
    path, *other_paths = map(Path, list_sources(source))
    yield compute_joint_sha256([path, *other_paths])
    if not other_paths and path.is_file() and path.stat().st_size <= _MAX_COMPARED_BYTES:
        lines = path.read_bytes().rstrip(b"\r\n").splitlines()
        for line_end, final_count in product((b"\n", b"\r\n", b"\r"), range(3)):
            yield hashlib.sha256(line_end.join(lines) + final_count * line_end).hexdigest()


def _merge_corrections(
    source: DataSource, options: ReadOptions, user_options: ReadOptions
) -> tuple[ReadOptions, int]:
    """Return `options` with the edits and excluded rows of `user_options`, and how many of these are new.

    Edits and rows are spelled as the page does. The user's edit of a cell replaces the recipe's.
    """
    if not any(other.edit or other.exclude_rows for other in (options, user_options)):
        return options, 0
    preview = read_preview(source, options)
    names = preview.table.column_names

    def index_edits(edits: tuple[str, ...]) -> dict[tuple[int, int], str]:
        parsed_edits = (parse_edit(edit, names) for edit in edits)
        return {(row, column): f"{row}:{names[column]}={value}" for row, column, value in parsed_edits}

    edits, user_edits = index_edits(options.edit), index_edits(user_options.edit)
    rows, user_rows = preview.find_excluded_rows(), get_excluded_rows(user_options)
    kept_count = len(user_edits.items() - edits.items()) + len(user_rows - rows)
    options = replace(options, edit=tuple((edits | user_edits).values()))
    return set_excluded_rows(options, rows | user_rows), kept_count
