"""Dividing a large source into partitions that any process can convert to samples."""

from collections.abc import Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from discerna.core import limits
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.io.cell_corrections import apply_corrections, convert_boolean_columns
from discerna.io.checksum import compute_sha256
from discerna.io.class_labels import encode_classes
from discerna.io.column_roles import ColumnRoles, assign_metadata_roles
from discerna.io.dataset_builder import attach_origins, convert_chunk
from discerna.io.error_handling import prefix_errors, translate_parser_errors
from discerna.io.exclusions import ALL_EXCLUDED_MESSAGE, drop_excluded_samples
from discerna.io.feature_columns import select_features
from discerna.io.file_format import ChunkedReading, FilePartition
from discerna.io.options import ReadOptions
from discerna.io.registry import detect_source_format
from discerna.io.table import ExpectedColumns, Table, concatenate_tables
from discerna.io.table_loader import CHUNK_CELLS, iterate_chunks
from discerna.io.value_patterns import find_constant_within_classes

PARTITION_CELLS = 2**23
"""The number of cells after which a partition of a random-access format ends: 64 MB of values."""

type Partition = FilePartition | Table
"""A reference to rows that the worker reads itself, or a chunk that has been read sequentially."""


def estimate_cell_count(source: str | Path) -> int:
    """Return the approximate number of cells in `source`, or 0 if it cannot be read in chunks."""
    path = Path(source)
    with prefix_errors(source), translate_parser_errors():
        chunked_reading = _get_chunked_reading(path)
        return chunked_reading.estimate_cell_count(path) if chunked_reading else 0


@dataclass(frozen=True, eq=False)
class PartitionedSource:
    """A source whose column roles are fixed, so that its partitions can be read independently.

    Attributes
    ----------
    partitions : list of FilePartition
        Empty if the source must be read sequentially.
    first_chunk : Dataset
        The first samples. Its `origin` holds the notices about the whole source.
    """

    path: Path
    options: ReadOptions
    roles: ColumnRoles
    partitions: list[FilePartition]
    first_chunk: Dataset

    @classmethod
    def open(cls, source: str | Path, options: ReadOptions) -> PartitionedSource:
        """Assign the column roles of `source`, and list its partitions."""
        with collect_notices() as notices, prefix_errors(source):
            roles = _assign_roles(source, options)
            with translate_parser_errors():
                partitions = _list_partitions(Path(source).resolve(), options)
        chunks = _convert_tables(
            _iterate_tables(source, options), deepcopy(roles), options, with_metadata=True
        )
        first_chunk = next(attach_origins(source, options, chunks))
        origin = replace(first_chunk.origin, notices=tuple(notices))
        return cls(Path(source), options, roles, partitions, replace(first_chunk, origin=origin))

    @property
    def estimated_partition_count(self) -> int:
        """The approximate number of partitions."""
        return len(self.partitions) or 1 + estimate_cell_count(self.path) // CHUNK_CELLS

    def iterate_partitions(self) -> Iterator[Partition]:
        """Yield all partitions in order."""
        if self.partitions:
            yield from self.partitions
        else:
            with prefix_errors(self.path):
                yield from _iterate_tables(self.path, self.options)

    def compute_sha256(self) -> str:
        """Return the checksum of the whole source."""
        with prefix_errors(self.path), translate_parser_errors():
            return compute_sha256(self.path)

    def make_reader(self) -> PartitionReader:
        """Return a reader of this source's partitions, which holds no samples and is cheap to pickle."""
        return PartitionReader(self.path.resolve(), self.options, self.roles)


@dataclass(frozen=True, eq=False)
class PartitionReader:
    """Converts partitions to samples, with the same result in every process and on every call."""

    path: Path
    options: ReadOptions
    roles: ColumnRoles

    def read_chunks(
        self, partition: Partition, class_keys: set[str], with_metadata: bool = False
    ) -> Iterator[Dataset]:
        """Yield the samples of `partition`, then add its classes, even excluded ones, to `class_keys`."""
        roles = deepcopy(self.roles)
        with prefix_errors(self.path.name):
            yield from _convert_tables(self._read_tables(partition), roles, self.options, with_metadata)
        class_keys.update(roles.class_names)

    def _read_tables(self, partition: Partition) -> Iterator[Table]:
        if isinstance(partition, Table):
            yield partition
            return
        with translate_parser_errors():
            for table in partition.read_tables():
                yield apply_corrections(table, self.options, is_last_chunk=False)


def _get_chunked_reading(path: Path) -> ChunkedReading | None:
    file_format = detect_source_format(path)
    return file_format.chunked_reading if file_format else None


def _list_partitions(path: Path, options: ReadOptions) -> list[FilePartition]:
    # Only sequential reading detects an edit past the last row, and joins a label file.
    if options.edit or options.labels:
        return []
    chunked_reading = _get_chunked_reading(path)
    if chunked_reading is None or chunked_reading.list_partitions is None:
        return []
    return list(chunked_reading.list_partitions(path, PARTITION_CELLS))


def _iterate_tables(source: str | Path, options: ReadOptions) -> Iterator[Table]:
    for table, _ in iterate_chunks(source, options, ExpectedColumns()):
        yield table


def _convert_tables(
    tables: Iterable[Table], roles: ColumnRoles, options: ReadOptions, with_metadata: bool = False
) -> Iterator[Dataset]:
    for table in tables:
        data = convert_chunk(table, roles, options, with_metadata=with_metadata)
        if data is not None:
            yield data


def _assign_roles(source: str | Path, options: ReadOptions) -> ColumnRoles:
    """Assign the roles from the first chunk, plus the later rows that show something new.

    Those rows make a constant column vary, or pair a level of a text column with another class. So the
    levels are those of the whole source, and a constant or a copy of the label is one throughout it.
    """
    roles, sample = None, None
    seen_pairs: dict[int, set[tuple[str, str]]] = {}
    for table in _iterate_tables(source, options):
        roles = roles or assign_metadata_roles(table, options)
        with collect_notices():
            chunk = drop_excluded_samples(table, roles, options, is_complete=False)
            if not len(chunk):
                continue
            columns = [column for column in range(chunk.n_columns) if column not in roles.assignments]
            convert_boolean_columns(chunk, columns, options)
            classes, chunk_y_encoded = encode_classes(chunk, roles, options)
            if sample is None:
                sample = chunk
                text_columns = [column for column in columns if _may_be_categorical(chunk, column)]
                constant_columns = np.setdiff1d(np.array(columns, int), text_columns).astype(int)
                if options.categories != "ignore" or options.use:
                    seen_pairs = {column: set() for column in text_columns}
            new_rows = _find_new_levels(chunk, np.append(classes, "")[chunk_y_encoded], seen_pairs)
            if chunk is not sample:
                extreme_rows = _find_extreme_rows(chunk.values, constant_columns, chunk_y_encoded)
                sample = concatenate_tables([sample, chunk.take(np.union1d(extreme_rows, new_rows))])
            _, y_encoded = encode_classes(sample, roles, options)
        # Without labels, all samples count as one class.
        strata = y_encoded if (y_encoded >= 0).any() else np.zeros_like(y_encoded)
        constant_columns = find_constant_within_classes(sample.values, constant_columns, strata)
        if not (len(constant_columns) or seen_pairs):
            break
    if roles is None or sample is None:
        raise DiscernaError(ALL_EXCLUDED_MESSAGE)
    select_features(sample, roles, y_encoded, options)
    return roles


def _may_be_categorical(table: Table, column: int) -> bool:
    """Return whether `column` is text, or has only cells such as "none" that may be a level."""
    lacks_numbers = column in table.texts and bool(np.isnan(table.values[:, column]).all())
    return lacks_numbers or table.is_mostly_text(column)


def _find_new_levels(
    chunk: Table, class_names: np.ndarray, seen_pairs: dict[int, set[tuple[str, str]]]
) -> np.ndarray:
    """Return the first row of each pair of a cell and a class that is not in `seen_pairs`, and add it.

    A column is removed from `seen_pairs` once it has too many levels to be a feature.
    """
    rows = []
    for column, pairs in list(seen_pairs.items()):
        cells = pd.DataFrame({"cell": chunk.get_text(column).to_pandas(), "class": class_names})
        for row, *pair in cells.drop_duplicates().itertuples():
            if tuple(pair) not in pairs:
                pairs.add(tuple(pair))
                rows.append(row)
        if len({cell for cell, _ in pairs}) > limits.MAX_TEXT_SPELLINGS:
            del seen_pairs[column]
    return np.array(rows, int)


def _find_extreme_rows(values: np.ndarray, columns: np.ndarray, y_encoded: np.ndarray) -> np.ndarray:
    """Return the rows that hold the minimum or maximum of any of `columns` within a class."""
    extreme_rows = []
    for class_index in np.unique(y_encoded):
        rows = np.flatnonzero(y_encoded == class_index)
        class_values = values[np.ix_(rows, columns)]
        extreme_rows.append(rows[np.nan_to_num(class_values, nan=np.inf).argmin(axis=0)])
        extreme_rows.append(rows[np.nan_to_num(class_values, nan=-np.inf).argmax(axis=0)])
    return np.unique(np.concatenate(extreme_rows))
