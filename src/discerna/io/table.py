"""The table that every file format is read into, before its columns have roles."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from discerna.core import limits
from discerna.core.dataset import Role
from discerna.io.cell_grid import LineNoun
from discerna.io.cells import (
    MAX_EXACT_INTEGER,
    MISSING_MARKERS,
    NumberFormat,
    has_fractions,
    parse_number,
    parse_numbers,
)
from discerna.io.column_names import make_unique_names
from discerna.io.options import ReadOptions
from discerna.io.strings import make_string_array, match_any

# This many feature names suffice to identify a layout.
_MAX_SEARCHED_FEATURES = 50


@dataclass(frozen=True)
class ExpectedColumns:
    """The columns that a model requires of new samples. Readers use them to resolve ambiguous layouts.

    Attributes
    ----------
    features : tuple of str
        The names of the model's features.
    other_names : tuple of str
        The names of the training file's other columns.
    axis : ndarray or None
        The model's spectral axis.
    is_spectral : bool
        Whether the samples are spectra, even if `axis` is unknown.
    sample_names : tuple of tuple of str
        The columns of a label file that may name the samples.
    """

    features: tuple[str, ...] = ()
    other_names: tuple[str, ...] = ()
    axis: np.ndarray | None = None
    is_spectral: bool = False
    sample_names: tuple[tuple[str, ...], ...] = ()

    def list_names(self, options: ReadOptions) -> list[str]:
        """Return the column references in `options` and the first features, to look for in a file."""
        return [*options.metadata_columns, *self.features[:_MAX_SEARCHED_FEATURES]]


@dataclass(frozen=True)
class RoleAssignment:
    """The role of a column, the reason to report for it, and whether an option specified it."""

    role: Role
    reason: str = ""
    is_explicit: bool = False


UNNAMED_COLUMN = RoleAssignment("unused", "has no heading")
SOURCE_FILE = RoleAssignment("unused", "the file that the sample came from")
FILE_NAME_ID = RoleAssignment("id", "the file's name")


@dataclass(eq=False)
class Table:
    """Samples in rows, with every cell as a number and, where necessary, also as text.

    Attributes
    ----------
    column_names : list of str
        Unique names.
    values : ndarray of shape (n_samples, n_columns)
        The cells as numbers, with NaN for those that are not numbers.
    texts : dict of int to pyarrow.Array
        The stripped cells of some columns, by column index. A null cell is fully described by `values`.
    row_numbers : ndarray of shape (n_samples,)
        The number of each sample in the source. By default 1, 2, 3, ...
    line_numbers : ndarray of shape (n_samples,) or None
        The location of each sample in the file.
    line_noun : {"line", "sheet row", "column"}
        What `line_numbers` counts.
    has_header : bool
        Whether the file names its columns.
    format_roles : dict of int to RoleAssignment
        The roles that the file format defines, by column index.
    declares_features : bool
        Whether the format defines every numeric column outside `format_roles` as a feature.
    allows_axis : bool
        False if numeric column names are known to be identifiers, and not a spectral axis.
    renamings : dict of str to str
        The name in `column_names` of each coded heading that was replaced with a real name.
    keeps_constants : bool
        Whether constant numeric columns are features, as those of a data frame are.
    categorical_columns : set of int
        The columns that the source declares to be categorical, even if their levels are numbers.
    missing_markers : set of str
        The missing-value markers that occur in numeric columns.
    layout : list of str
        Sentences that describe how the file was read.
    axis_unit : str
        The unit of the spectral axis as `parse_axis_unit` spells it, if the file states it.
    quantity : str
        What the spectra measure, such as "absorbance", if the file states it.
    number_format : NumberFormat
        How the file spells numbers. Corrected cells are parsed in the same way.
    n_excluded : int
        The number of samples that the options `exclude_rows` and `exclude_classes` removed.
    """

    column_names: list[str]
    values: np.ndarray
    texts: dict[int, pa.Array] = field(default_factory=dict)
    row_numbers: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    line_numbers: np.ndarray | None = None
    line_noun: LineNoun = "line"
    has_header: bool = True
    format_roles: dict[int, RoleAssignment] = field(default_factory=dict)
    declares_features: bool = False
    allows_axis: bool = True
    renamings: dict[str, str] = field(default_factory=dict)
    keeps_constants: bool = False
    categorical_columns: set[int] = field(default_factory=set)
    missing_markers: set[str] = field(default_factory=set)
    layout: list[str] = field(default_factory=list)
    axis_unit: str = ""
    quantity: str = ""
    number_format: NumberFormat = field(default_factory=NumberFormat)
    n_excluded: int = 0

    def __post_init__(self) -> None:
        if len(self.row_numbers) != len(self.values):
            self.row_numbers = np.arange(1, len(self.values) + 1)

    def __len__(self) -> int:
        return len(self.values)

    @property
    def n_columns(self) -> int:
        """The number of columns."""
        return len(self.column_names)

    def get_text(self, column: int, decimal_mark: str = ".") -> pa.Array:
        """Return the cells of `column` as strings, formatting those that are stored only as numbers."""
        cells = self.texts.get(column)
        if cells is not None and not cells.null_count:
            return cells
        values = self.values[:, column]
        numbers = pa.array(values, from_pandas=True)
        if not has_fractions(values) and not (abs(values) > MAX_EXACT_INTEGER).any():
            numbers = numbers.cast(pa.int64())
        formatted = numbers.cast(pa.string())
        if decimal_mark != ".":
            formatted = pc.replace_substring(formatted, ".", decimal_mark)
        return (formatted if cells is None else pc.coalesce(cells, formatted)).fill_null("")

    def find_text_rows(self, column: int, extra_markers: Iterable[str] = ()) -> np.ndarray:
        """Return the indices of the rows in which `column` is neither a number nor a missing-value marker."""
        if column not in self.texts:
            return np.zeros(0, int)
        rows = np.flatnonzero(np.isnan(self.values[:, column]))
        markers = (*MISSING_MARKERS, *(marker.strip().lower() for marker in extra_markers))
        cells = self.texts[column] if len(rows) == len(self) else self.texts[column].take(rows)
        return rows[~match_any(cells.fill_null(""), markers)]

    def has_text(self, column: int) -> bool:
        """Return whether any cell of `column` is text."""
        return len(self.find_text_rows(column)) > 0

    def is_mostly_text(self, column: int) -> bool:
        """Return whether more than half of the cells of `column` are text."""
        return 2 * len(self.find_text_rows(column)) > len(self)

    def describe_row(self, row: int) -> str:
        """Return the location of the sample at index `row`, such as "row 3 (line 5)"."""
        if self.line_numbers is None:
            return f"row {self.row_numbers[row]}"
        location = f"{self.line_noun} {self.line_numbers[row]}"
        if self.format_roles.get(self.n_columns - 1) == SOURCE_FILE:
            location += f" of {self.texts[self.n_columns - 1][row]}"
        return f"row {self.row_numbers[row]} ({location})"

    def take(self, rows: np.ndarray) -> Table:
        """Return the table of the samples at the indices `rows`."""
        return replace(
            self,
            values=self.values[rows],
            texts={column: cells.take(rows) for column, cells in self.texts.items()},
            row_numbers=self.row_numbers[rows],
            line_numbers=None if self.line_numbers is None else self.line_numbers[rows],
        )

    def set_cell(self, row: int, column: int, cell: str) -> None:
        """Replace the text and the value of one cell."""
        cells = self.texts.get(column, pa.nulls(len(self), pa.string()))
        replacement = make_string_array([cell.strip()])
        self.texts[column] = pa.concat_arrays([cells[:row], replacement, cells[row + 1 :]])
        self.values[row, column] = parse_number(cell, self.number_format)

    def append_columns(
        self, columns: Mapping[str, Sequence[str] | np.ndarray], roles: Mapping[str, RoleAssignment]
    ) -> Table:
        """Return a table with additional text `columns` on the right. `roles` is keyed by their names."""
        indices = {name: index for index, name in enumerate(columns, start=self.n_columns)}
        texts = {
            indices[name]: pc.utf8_trim_whitespace(make_string_array(cells))
            for name, cells in columns.items()
        }
        values = [parse_numbers(cells, NumberFormat()) for cells in texts.values()]
        return replace(
            self,
            column_names=make_unique_names([*self.column_names, *columns]),
            values=np.column_stack([self.values, *values]),
            texts=self.texts | texts,
            format_roles=self.format_roles
            | {indices[name]: roles[name] for name in columns if name in roles},
        )


def concatenate_tables(tables: Iterable[Table]) -> Table:
    """Join tables with the same columns. The array of values grows in place, so it is never held twice."""
    values = np.zeros((0, 0))
    chunks: list[Table] = []  # the tables, without their values
    for table in tables:
        start, n_columns = len(values), table.values.shape[1]
        limits.check_table_size(start + len(table), n_columns)
        values.resize((start + len(table), n_columns), refcheck=False)
        values[start:] = table.values
        chunks.append(replace(table, values=np.empty((len(table), 0))))
    texts = {}
    for column in {*chunk.texts for chunk in chunks}:
        texts[column] = pa.concat_arrays(
            [
                chunk.texts[column] if column in chunk.texts else pa.nulls(len(chunk), pa.string())
                for chunk in chunks
            ]
        )
    line_numbers = [chunk.line_numbers for chunk in chunks if chunk.line_numbers is not None]
    return replace(
        chunks[0],
        values=values,
        texts=texts,
        row_numbers=np.concatenate([chunk.row_numbers for chunk in chunks]),
        line_numbers=np.concatenate(line_numbers) if line_numbers else None,
        missing_markers={*chunk.missing_markers for chunk in chunks},
    )
