"""Loading any source as one table, or as a sequence of chunks."""

from collections.abc import Generator, Iterator
from dataclasses import replace
from pathlib import Path

from discerna.core.errors import DiscernaError
from discerna.core.files import Source, list_sources, split_sheet_name
from discerna.io.cell_corrections import apply_corrections
from discerna.io.column_roles import find_id_column
from discerna.io.compression import decompress
from discerna.io.directory import find_label_file, read_spectrum_directory
from discerna.io.error_handling import prefix_errors, translate_parser_errors
from discerna.io.examples import EXAMPLE_PREFIX, load_example
from discerna.io.label_file import LabelFile, join_label_file
from discerna.io.options import ReadOptions
from discerna.io.registry import detect_source_format
from discerna.io.strings import escape_surrogates
from discerna.io.table import FILE_NAME_ID, ExpectedColumns, RoleAssignment, Table, concatenate_tables
from discerna.io.table_union import unite_tables

CHUNK_CELLS = 2**21
"""The number of cells after which a chunk ends: 16 MB of values."""


def resolve_source(source: str | Path, options: ReadOptions) -> tuple[Path, ReadOptions]:
    """Return the path and options of `source`, which may have the form FILE#SHEET."""
    path, sheet = split_sheet_name(source)
    return path, options if sheet is None else replace(options, sheet=sheet)


def load_table(source: Source, options: ReadOptions, expected: ExpectedColumns) -> Table:
    """Read all of `source`, join its label file and apply the corrections."""
    label_path = _get_label_file(source, options)
    label_file = LabelFile.read(label_path) if label_path else None
    if label_file:
        expected = replace(expected, sample_names=label_file.list_name_columns())
    if isinstance(source, str | Path):
        table = concatenate_tables(_read_tables(source, options, expected, is_chunked=False))
    else:
        table = _load_several_tables(list_sources(source), options, expected)
    if label_file:
        id_column = find_id_column(table, options)
        ids = None if id_column is None else table.get_text(id_column).to_pylist()
        table = join_label_file(table, ids, label_file, options)
    return apply_corrections(table, options, is_last_chunk=True)


def iterate_chunks(
    source: str | Path, options: ReadOptions, expected: ExpectedColumns
) -> Generator[tuple[Table, bool]]:
    """Yield corrected tables of about `CHUNK_CELLS` cells, each with whether it is the last."""
    path = Path(source)
    # A label file, which a directory of spectra may contain, is matched against all samples at once.
    if options.labels or (path.is_dir() and detect_source_format(path) is None):
        yield load_table(source, options, expected), True
        return
    pending_tables: list[Table] = []
    for table in _read_tables(source, options, expected, is_chunked=True):
        if sum(pending.values.size for pending in pending_tables) >= CHUNK_CELLS:
            chunk, pending_tables = concatenate_tables(pending_tables), []
            yield apply_corrections(chunk, options, is_last_chunk=False), False
        pending_tables.append(table)
    yield apply_corrections(concatenate_tables(pending_tables), options, is_last_chunk=True), True


def _load_several_tables(sources: tuple[str, ...], options: ReadOptions, expected: ExpectedColumns) -> Table:
    """Read and stack `sources`. Each is named by its file name, or by its path if that is not unique."""
    paths = [Path(source).resolve() for source in sources]
    file_names = [path.name for path in paths]
    tables = {}
    for index, (source, path) in enumerate(zip(sources, paths)):
        if path in paths[:index]:
            raise DiscernaError(f"{escape_surrogates(source)} is given twice. Name each file once.")
        name = escape_surrogates(path.name if file_names.count(path.name) == 1 else source)
        with prefix_errors(source):
            tables[name] = load_table(source, replace(options, edit=(), labels=None), expected)
    return unite_tables(tables, options)


def _get_label_file(source: Source, options: ReadOptions) -> Path | None:
    if options.labels:
        return Path(options.labels)
    is_directory = isinstance(source, str | Path) and Path(source).is_dir()
    return find_label_file(Path(str(source))) if is_directory and not options.label_pattern else None


def _read_tables(
    source: str | Path, options: ReadOptions, expected: ExpectedColumns, is_chunked: bool
) -> Iterator[Table]:
    if str(source).startswith(EXAMPLE_PREFIX):
        yield load_example(str(source).removeprefix(EXAMPLE_PREFIX))
        return
    path, options = resolve_source(source, options)
    with translate_parser_errors(), decompress(path) as path:
        file_format = detect_source_format(path, options, expected)
        if file_format:
            if not (is_chunked and file_format.chunked_reading):
                file_format.check_size(path)
            for table in file_format.read_tables(path, options, expected):
                is_single_column = len(table) == 1 and table.line_noun == "column"
                yield _add_file_name_id(table, path) if is_single_column else table
        elif path.is_dir():
            yield read_spectrum_directory(path, options, expected)
        elif path.exists():
            raise DiscernaError("It is not a regular file. Save it as one.")
        else:
            raise DiscernaError("There is no such file or directory.")


def _add_file_name_id(table: Table, path: Path) -> Table:
    """Name a single spectrum after its file, since its column has a name such as "Absorbance"."""
    if table.texts and find_id_column(table, ReadOptions()) not in (None, 0):
        return table
    if table.has_text(0):
        table.format_roles[0] = RoleAssignment("unused", "a heading")
    return table.append_columns({"id": [escape_surrogates(path.stem)]}, {"id": FILE_NAME_ID})
