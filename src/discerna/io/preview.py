"""Reading a source once for display: its cells, and its samples if the cells are valid."""

import hashlib
from collections.abc import Generator, Iterator
from contextlib import closing
from copy import copy
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from discerna.core.dataset import Dataset
from discerna.core.events import collect_notices, notify
from discerna.core.files import Source
from discerna.io.cell_corrections import apply_corrections
from discerna.io.column_roles import assign_metadata_roles
from discerna.io.dataset_builder import attach_origins
from discerna.io.error_handling import prefix_errors
from discerna.io.exclusions import drop_excluded_samples, find_excluded_rows
from discerna.io.options import ReadOptions
from discerna.io.read import build_training_set, convert_to_cells
from discerna.io.table import ExpectedColumns, Table
from discerna.io.table_loader import iterate_chunks, load_table

# This many leading cells tell the tables of one source apart, beside their size and column names.
_FINGERPRINT_CELLS = 10_000


@dataclass(frozen=True, eq=False)
class SourcePreview:
    """The corrected cells of a source, or of its first chunk that has a class in use.

    Attributes
    ----------
    is_complete : bool
        False if the source has further chunks.
    fingerprint : str
        Equal for all options that select the same cells of the source, whatever their corrections.
    """

    source: Source
    options: ReadOptions
    table: Table
    is_complete: bool
    fingerprint: str
    notices: tuple[str, ...]

    @classmethod
    def read(
        cls,
        source: Source,
        options: ReadOptions,
        first_chunk_only: bool = False,
        expected: ExpectedColumns | None = None,
    ) -> Self:
        """Read the cells of `source`, without checking that they are valid samples."""
        raw_options, expected = replace(options, edit=(), missing=()), expected or ExpectedColumns()
        chunks = _iterate_tables(source, raw_options, expected, first_chunk_only)
        with collect_notices() as notices, prefix_errors(source), closing(chunks):
            table, is_complete = next(chunks)
            fingerprint = _compute_fingerprint(table)
            apply_corrections(table, options, is_last_chunk=is_complete)
            while not is_complete and _is_excluded(table, options) and (chunk := next(chunks, None)):
                table = apply_corrections(chunk[0], options, is_last_chunk=False)
        return cls(source, options, table, is_complete, fingerprint, tuple(notices))

    def to_frame(self) -> pd.DataFrame:
        """Return the cells before roles and exclusions apply, indexed by row number."""
        return convert_to_cells(self.table, self.table.number_format.decimal_mark)

    def to_dataset(self) -> Dataset:
        """Return the samples as `read_dataset` does, but without the checksum of the source."""
        return next(attach_origins(self.source, self.options, self._generate_dataset()))

    def find_excluded_rows(self) -> set[int]:
        """Return the numbers of the rows that the option `exclude_rows` gives by name, number or range."""
        with collect_notices(), prefix_errors(self.source):
            roles = assign_metadata_roles(self.table, self.options)
            return find_excluded_rows(self.table, roles, self.options, self.is_complete)

    def _generate_dataset(self) -> Iterator[Dataset]:
        for notice in self.notices:
            notify(notice)
        yield build_training_set(_copy_table(self.table), self.options, is_complete=self.is_complete)


def _iterate_tables(
    source: Source, options: ReadOptions, expected: ExpectedColumns, is_chunked: bool
) -> Generator[tuple[Table, bool]]:
    if is_chunked:
        yield from iterate_chunks(str(source), options, expected)
    else:
        yield load_table(source, options, expected), True


def _is_excluded(chunk: Table, options: ReadOptions) -> bool:
    """Return whether `exclude_classes` leaves no row of `chunk`, as it may in a file sorted by class."""
    if not options.exclude_classes:
        return False
    with collect_notices():
        table = _copy_table(chunk)
        roles = assign_metadata_roles(table, options)
        return not len(drop_excluded_samples(table, roles, options, is_complete=False))


def _copy_table(table: Table) -> Table:
    return Table(**{name: copy(value) for name, value in vars(table).items()})


def _compute_fingerprint(table: Table) -> str:
    values = np.nan_to_num(table.values.flat[:_FINGERPRINT_CELLS], nan=np.inf)
    description = ascii((table.layout[:1], table.column_names, len(table)))
    return hashlib.sha256(description.encode() + values.tobytes()).hexdigest()[:16]
