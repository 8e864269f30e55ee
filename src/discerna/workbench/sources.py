"""The data of a draft: one file, directory or example, or several tables that are stacked."""

from pathlib import Path

from discerna.commands.recipe import Recipe
from discerna.core.errors import DiscernaError
from discerna.core.files import list_sources, normalize_source
from discerna.core.formatting import format_list
from discerna.io.directory import find_label_file
from discerna.io.directory_listing import list_files
from discerna.io.options import ReadOptions
from discerna.io.preview import SourcePreview
from discerna.io.registry import detect_source_format, get_spectrum_suffixes
from discerna.io.spectra import Spectra, has_numeric_suffix
from discerna.io.strings import make_natural_sort_key

type DataSource = str | tuple[str, ...]
"""The value of `Recipe.data`."""

_MAX_LISTED_NAMES = 3


def get_source(recipe: Recipe) -> DataSource:
    """Return the data of a recipe that names its data."""
    assert recipe.data is not None
    return recipe.data


def format_source(source: DataSource) -> str:
    """Return the file names of `source`, without the server's directories."""
    return format_list((Path(path).name for path in list_sources(source)), max_items=_MAX_LISTED_NAMES)


def expand_tables(source: str) -> DataSource:
    """Return the files of a directory of tables, which are then stacked, or else `source`.

    Read as a directory of spectra, tables would be refused or lose their class column.
    """
    directory = Path(source)
    if not directory.is_dir() or detect_source_format(directory) or find_label_file(directory):
        return source
    names = sorted(list_files(directory, (".", "~$")).files, key=make_natural_sort_key)
    if not names or any(len(name.parts) > 1 for name in names):
        return source
    paths = [directory / name for name in names]
    return normalize_source(paths) if all(map(_is_sample_table, paths)) else source


def _is_sample_table(path: Path) -> bool:
    """Return whether `path` is a table other than plain spectra."""
    try:
        table = SourcePreview.read(str(path), ReadOptions(), first_chunk_only=True).table
    except DiscernaError:  # such as a workbook whose sheet must be chosen
        return path.suffix.lower() not in get_spectrum_suffixes() and not has_numeric_suffix(path)
    try:
        Spectra.from_table(table)
    except DiscernaError:
        return True
    # Spectra in columns keep their headings. Only text files and workbooks have line numbers.
    metadata_count = len(table.texts) - (table.line_noun == "column")
    return table.line_numbers is not None and len(table) > 1 and metadata_count > 0
