"""Parquet files, and directories of Parquet files that form one table."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import parse_qsl

import pyarrow as pa
lazy import pyarrow.parquet as pq

from discerna.core import limits
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_list
from discerna.io.array_table import convert_arrays
from discerna.io.column_names import make_unique_names
from discerna.io.options import ReadOptions
from discerna.io.strings import escape_surrogates, make_natural_sort_key
from discerna.io.table import ExpectedColumns, Table

BATCH_CELLS = 2**20
"""The approximate number of cells that are converted at once."""

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
# Each batch costs time for every column, so a wide table exceeds `BATCH_CELLS` to have this many rows.
_MIN_BATCH_ROWS = 256
# The buffer for each column. Without one, whole column chunks would be held in memory.
_COLUMN_BUFFER_BYTES = 2**16


@dataclass(frozen=True)
class RowGroupRange:
    """Consecutive row groups of one file of a Parquet source.

    Attributes
    ----------
    source, file : Path
        The source, which may be a directory, and the file.
    row_groups : list of int
        The indices of the row groups in the file.
    row_offset : int
        The number of preceding rows in the source.
    column_names : list of str
        The columns of the source, in the order of its first file.
    """

    source: Path
    file: Path
    row_groups: list[int]
    row_offset: int
    column_names: list[str]

    def read_tables(self) -> Iterator[Table]:
        """Yield the rows in batches."""
        return _read_files(self.source, [self.file], self.column_names, self.row_offset, self.row_groups)


def find_files(source: Path) -> list[Path]:
    """Return the Parquet files under a directory in natural order, or `source` itself if it is a file."""
    if not source.is_dir():
        return [source]
    paths = (path for path in source.rglob("*") if path.suffix.lower() in (".parquet", ".pq"))
    return sorted(
        (
            path
            for path in paths
            if path.is_file() and not any(map(_is_hidden, path.relative_to(source).parts))
        ),
        key=make_natural_sort_key,
    )


def read_tables(source: Path, options: ReadOptions, expected: ExpectedColumns) -> Iterator[Table]:
    """Yield the rows in batches. A subdirectory with a name such as class=a contributes a column."""
    return _read_files(source, find_files(source))


def count_cells(source: Path) -> int:
    """Return the number of cells according to the metadata."""
    return sum(
        metadata.num_rows * metadata.num_columns for metadata in map(_read_metadata, find_files(source))
    )


def check_size(source: Path) -> None:
    """Reject a source that is too large to hold in memory, according to its metadata."""
    row_count = 0
    for path in find_files(source):
        limits.check_file_size(path)
        metadata = _read_metadata(path)
        row_count += metadata.num_rows
        limits.check_table_size(row_count, metadata.num_columns)


def list_partitions(source: Path, min_cells: int) -> list[RowGroupRange]:
    """Divide the row groups of each file into ranges that end once they have `min_cells` cells."""
    paths = find_files(source)
    with _open_file(paths[0]) as file:
        column_names = make_unique_names(
            [*file.schema_arrow.names, *_parse_directory_columns(source, paths[0])]
        )
    partitions: list[RowGroupRange] = []
    row_offset = 0
    for path in paths:
        metadata = _read_metadata(path)
        cell_count = min_cells  # each file starts a new partition
        for row_group in range(metadata.num_row_groups):
            row_count = metadata.row_group(row_group).num_rows
            if not row_count:
                continue
            if cell_count >= min_cells:
                partitions.append(RowGroupRange(source, path, [], row_offset, column_names))
                cell_count = 0
            partitions[-1].row_groups.append(row_group)
            row_offset += row_count
            cell_count += row_count * metadata.num_columns
    return partitions


def _is_hidden(name: str) -> bool:
    """Return whether Hadoop's convention hides a file or directory, such as _temporary, but not _key=a."""
    return name.startswith(".") or (name.startswith("_") and "=" not in name)


@contextmanager
def _open_file(path: Path) -> Iterator[pq.ParquetFile]:
    # Python opens the file, since Arrow rejects a path that is not valid UTF-8.
    with path.open("rb") as stream:
        yield pq.ParquetFile(
            stream, buffer_size=_COLUMN_BUFFER_BYTES, pre_buffer=False, page_checksum_verification=True
        )


def _read_metadata(path: Path) -> pq.FileMetaData:
    with _open_file(path) as file:
        return file.metadata


def _parse_directory_columns(source: Path, path: Path) -> dict[str, str]:
    """Return the constant columns that Hive-style directory names, such as class=a, define for a file."""
    directory_names = map(escape_surrogates, path.relative_to(source).parts[:-1])
    # The names are percent-encoded, but "+" does not stand for a space.
    pairs = [*parse_qsl(name.replace("+", "%2B")) for name in directory_names]
    return {key: "" if value == _NULL_PARTITION else value for key, value in pairs}


def _read_files(
    source: Path,
    paths: list[Path],
    column_names: list[str] | None = None,
    row_offset: int = 0,
    row_groups: list[int] | None = None,
) -> Iterator[Table]:
    """Yield the rows of `paths` in batches, with columns ordered as in `column_names` or the first file."""
    layout = ["Parquet." if paths == [source] else f"Parquet, in {len(paths):,} parts."]
    for path in paths:
        constants = _parse_directory_columns(source, path)
        with _open_file(path) as file:
            file_column_names = make_unique_names([*file.schema_arrow.names, *constants])
            column_names = column_names or file_column_names
            if differing_names := set(file_column_names) ^ set(column_names):
                raise DiscernaError(
                    f"{escape_surrogates(path.name)} and the first part differ in "
                    f"{format_list(sorted(differing_names))}."
                )
            limits.check_table_size(1, len(column_names))
            batch_rows = max(_MIN_BATCH_ROWS, BATCH_CELLS // len(column_names))
            if row_groups is None and 0 < file.metadata.num_rows <= batch_rows:
                batches = file.read(use_threads=False).to_batches()  # sets up a column in half the time
            else:
                batches = file.iter_batches(batch_rows, row_groups)
            for batch in batches:
                constant_arrays = [pa.repeat(value, len(batch)) for value in constants.values()]
                arrays = dict(zip(file_column_names, [*batch.columns, *constant_arrays]))
                table = convert_arrays(column_names, [arrays[name] for name in column_names], layout)
                table.row_numbers += row_offset
                row_offset += len(batch)
                yield table
    if not row_offset:
        raise DiscernaError("It has no samples.")
