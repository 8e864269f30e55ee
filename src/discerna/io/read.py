"""Reading a whole source into memory."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from discerna.core.dataset import Dataset, convert_row_to_frame, make_dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify
from discerna.core.files import Source, is_source, list_sources, normalize_source
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option
from discerna.core.options import parse_options, serialize_options
from discerna.io.cell_corrections import apply_corrections
from discerna.io.checksum import compute_joint_sha256
from discerna.io.class_labels import encode_classes
from discerna.io.column_roles import assign_metadata_roles
from discerna.io.compression import decompress
from discerna.io.dataset_builder import attach_origins, build_dataset
from discerna.io.error_handling import prefix_errors, translate_parser_errors
from discerna.io.exclusions import ALL_EXCLUDED_MESSAGE, drop_excluded_samples
from discerna.io.feature_columns import report_leaking_columns, select_features
from discerna.io.frames import (
    append_index_column,
    attach_index,
    convert_frame,
    convert_to_pandas,
    is_frame,
    is_numeric,
    report_reordered_index,
)
from discerna.io.options import PREPARATION_OPTION_NAMES, ReadOptions
from discerna.io.registry import detect_source_format
from discerna.io.table import ExpectedColumns, Table
from discerna.io.table_loader import load_table, resolve_source

# A smaller file is hashed while it is read. For a larger one, an error would wait too long for the hash.
_MAX_CONCURRENT_HASH_BYTES = 2**29
_FILE_OPTIONS = (
    "labels",
    "sheet",
    "header",
    "samples_in",
    "separator",
    "decimal",
    "encoding",
    "dat_layout",
    "channel",
)

type _Reference = str | int
type _References = _Reference | Sequence[_Reference]


def read(
    source: Source,
    *,
    label: _Reference | None = None,
    response: _Reference | None = None,
    group: _References = (),
    batch: _Reference | None = None,
    qc: _Reference | None = None,
    blank: _Reference | None = None,
    order: _Reference | None = None,
    id: _Reference | None = None,
    drop: _References = (),
    use: _References = (),
    categories: Literal["use", "ignore"] | None = None,
    group_pattern: str | None = None,
    label_pattern: str | None = None,
    label_case: Literal["merge", "keep"] | None = None,
    labels: str | Path | None = None,
    exclude_rows: _References = (),
    exclude_classes: _References = (),
    edit: str | Sequence[str] = (),
    missing: str | float | Sequence[str | float] = (),
    below_limit: Literal["half", "limit", "zero", "gap"] | None = None,
    non_detects: Literal["yes", "no"] | None = None,
    log_base: Literal["none", "e", "2", "10"] | None = None,
    max_rsd: float | None = None,
    min_blank_ratio: float | None = None,
    max_missing: float | None = None,
    sheet: _Reference | None = None,
    channel: _Reference | None = None,
    header: int | None = None,
    samples_in: Literal["rows", "columns"] | None = None,
    separator: str | None = None,
    decimal: Literal["point", "comma"] | None = None,
    encoding: str | None = None,
    dat_layout: Literal["discrim", "discrym", "table"] | None = None,
) -> Dataset:
    """Read a table, a spectrum, a directory of spectra or a bundled example.

    The format, the layout and the roles of the columns are detected, unless the parameters specify them.
    Each such decision is issued as a `Notice` warning and kept in `origin.notices`. A column is given by
    its name, in any letter case, or by its number from 1.

    Parameters
    ----------
    source : str, path-like or list of these
        A file (delimited text, workbook, Parquet, MATLAB, DISCRIM, JCAMP-DX, SPC or OPUS), a directory,
        "FILE#SHEET" or "example:NAME". Several are stacked, with their columns matched by name or by
        spectral axis, and with the metadata column "file".
    label : str or int, default=None
        The column of class labels. By default, a column named "class" or "label".
    response : str or int, default=None
        The column of the regression target.
    group : str, int or sequence of these, default=()
        The columns that together identify each sample's specimen. Replicates stay in one fold.
        "none" declares the samples independent, so that no replicates are sought.
    batch : str or int, default=None
        The column of the day, supplier, plate or instrument. Validation leaves each batch out in turn.
    qc, blank : str or int, default=None
        The class, or the text in another column, that marks the pooled quality-control rows and the blanks.
        The values are returned as read: an analysis corrects and filters them, and leaves those rows out.
    order : str or int, default=None
        The column of the injection order, along which an analysis corrects drift.
    id : str or int, default=None
        The column of sample names.
    drop : str, int or sequence of these, default=()
        Columns to leave out. A range such as "3-7" is also accepted.
    use : str, int or sequence of these, default=()
        Columns to keep as features that would otherwise be left out. Text columns are one-hot encoded.
    categories : {"use", "ignore"}, default=None
        Whether categorical columns are features, as indicators. By default they are if there is a label or
        a response. Identifiers, free text, dates, batches and recodings of the label are left out anyway.
    group_pattern : str, default=None
        A regular expression that extracts the specimen from the `group` column or else from each
        sample name, such as ``"(.*)_"``.
    label_pattern : str, default=None
        A regular expression that extracts the class from each sample name.
    label_case : {"merge", "keep"}, default=None
        Whether classes that differ only in letter case are one class. By default a rare spelling is
        merged, and several frequent ones are an error.
    labels : str or path-like, default=None
        A second table with the classes. Its rows are matched by sample name, or else in order.
    exclude_rows : str, int or sequence of these, default=()
        Samples to leave out, by name or by number from 1, such as "3,17-20".
    exclude_classes : str, int or sequence of these, default=()
        Classes to leave out.
    edit : str or sequence of str, default=()
        Corrections of single cells, as "ROW:COLUMN=VALUE". The file is not changed.
    missing : str, float or sequence of these, default=()
        Additional markers for a missing value, such as -999.
    below_limit : {"half", "limit", "zero", "gap"}, default=None
        The substitute for a censored value such as "<0.1": half the limit, the limit, 0 or NaN.
        By default such a value is an error.
    non_detects : {"yes", "no"}, default=None
        Whether an analysis takes empty cells as amounts below the detection limit. By default it does
        where they look so.
    log_base : {"none", "e", "2", "10"}, default=None
        The base of the logarithms that the table holds. By default it is guessed whether it holds any.
    max_rsd : float, default=None
        An analysis removes variables whose RSD in the QC rows exceeds this percentage, by default 30.
    min_blank_ratio : float, default=None
        It removes variables whose mean is below this multiple of that of the blanks, by default 3.
    max_missing : float, default=None
        It removes variables that are missing in more than this percentage of samples, unless that depends
        on the class.
    sheet : str or int, default=None
        The sheet of a workbook, the variable of a MATLAB file or the block of an OPUS file.
    channel : str or int, default=None
        The signal to read from a file that holds several, such as "absorbance", "sample" or "reference".
        By default, the processed result.
    header : int, default=None
        The number of the line that names the columns, or 0 if there is none.
    samples_in : {"rows", "columns"}, default=None
        Whether each row or each column is a sample.
    separator : str, default=None
        The cell separator of a text file: one character, "tab" or "space".
    decimal : {"point", "comma"}, default=None
        The decimal mark.
    encoding : str, default=None
        The encoding of a text file, such as "utf-8" or "cp1251".
    dat_layout : {"discrim", "discrym", "table"}, default=None
        The layout of a .dat file.

    Returns
    -------
    Dataset
        The samples, with their labels and a record of how the source was read.

    Raises
    ------
    DiscernaError
        If the source is unreadable, invalid or ambiguous.

    Examples
    --------
    >>> import discerna
    >>> discerna.read("example:iris", drop=1)
    Dataset(150 samples x 3 features, 3 classes)
    """
    arguments = locals()
    if not is_source(source):
        raise DiscernaError("read takes a path. Pass a table or an array directly to the analysis.")
    settings = {name: value for name, value in arguments.items() if name != "source" and value is not None}
    data = read_dataset(source, parse_options(ReadOptions, settings))
    for notice in data.origin.notices:
        notify(notice)
    return data


def read_dataset(source: Source, options: ReadOptions) -> Dataset:
    """Read `source`, keeping its notices in `origin.notices` instead of issuing them."""
    source = normalize_source(source)
    paths = [resolve_source(path, options)[0] for path in list_sources(source)]
    with ThreadPoolExecutor(1) as executor:
        is_small = all(path.is_file() and path.stat().st_size < _MAX_CONCURRENT_HASH_BYTES for path in paths)
        hash_future = executor.submit(compute_joint_sha256, paths) if is_small else None
        data = next(attach_origins(source, options, _generate_dataset(source, options)))
        with prefix_errors(source), translate_parser_errors():
            sha256 = hash_future.result() if hash_future else compute_joint_sha256(paths)
    return replace(data, origin=replace(data.origin, sha256=sha256))


def read_frame(
    X: Any, options: ReadOptions, y: Any = None, groups: Any = None, target: Any = None
) -> Dataset:
    """Return the samples of a frame, whose columns get roles as those of a file do, or of an array.

    The columns of a numeric array have no names, so all are features. A `Dataset` keeps its roles.
    """
    X = convert_row_to_frame(X)
    has_names = is_frame(X) and not isinstance(X.columns, pd.RangeIndex)
    has_roles = not isinstance(X, Dataset) and (has_names or not is_numeric(X))
    for name in serialize_options(options):
        if name in _FILE_OPTIONS or not (
            has_roles or name in ("use", "categories", *PREPARATION_OPTION_NAMES)
        ):
            raise DiscernaError(
                t"The option {Option(name)} is for reading a file"
                t"{'' if name in _FILE_OPTIONS else ' or a data frame'}. With an array, pass y and groups."
            )
    if not has_roles:
        data = make_dataset(X, y, groups, target)
        return data if isinstance(X, Dataset) else report_leaking_columns(data)
    if (y is not None or target is not None) and (options.label or options.label_pattern or options.response):
        raise DiscernaError(t"Pass either y or the name of its column, such as {Option('label')}, not both.")

    frame = convert_to_pandas(X)
    given = make_dataset(np.zeros((len(frame), 1)), y, groups, target) if len(frame) else None
    with collect_notices() as notices:
        report_reordered_index(frame, y if target is None else target)
        table = apply_corrections(convert_frame(frame), options, is_last_chunk=True)
        data = build_training_set(append_index_column(table, frame, options), options, given)
    labels = [column.name for column in data.origin.columns if column.role == "label"]
    if labels and (series := frame.iloc[:, table.column_names.index(labels[0])]).dtype.kind in "biuf":
        data = make_dataset(data, series.iloc[data.row_numbers - 1].where(data.codes >= 0))
    data = replace(data, origin=replace(data.origin, notices=tuple(notices), options=options))
    return data if options.id else attach_index(data, frame)


def read_cells(source: Source, options: ReadOptions) -> pd.DataFrame:
    """Return the corrected cells of `source` before roles and exclusions apply, indexed by row number."""
    with collect_notices(), prefix_errors(source):
        return convert_to_cells(load_table(source, options, ExpectedColumns()))


def convert_to_cells(table: Table, decimal_mark: str = ".") -> pd.DataFrame:
    """Return `table` as a frame. A column with anything other than numbers and missing values is text."""
    numbers = pd.DataFrame(table.values, table.row_numbers, table.column_names, copy=False)
    texts = pd.DataFrame(
        {
            table.column_names[column]: table.get_text(column, decimal_mark).to_numpy(zero_copy_only=False)
            for column in table.texts
        },
        index=table.row_numbers,
    )
    return pd.concat([numbers.drop(columns=texts.columns), texts], axis=1)[table.column_names]


def list_sheets(source: str | Path) -> list[str]:
    """Return the valid values of the option `sheet`, or an empty list if the format does not list any."""
    with prefix_errors(source), translate_parser_errors(), decompress(Path(source)) as path:
        file_format = detect_source_format(path)
        return file_format.list_sheets(path) if file_format and file_format.list_sheets else []


def _generate_dataset(source: Source, options: ReadOptions) -> Iterator[Dataset]:
    """Yield the one dataset of `source`, lazily, so that `attach_origins` receives its notices and errors."""
    yield build_training_set(load_table(source, options, ExpectedColumns()), options)


def build_training_set(
    table: Table, options: ReadOptions, given: Dataset | None = None, is_complete: bool = True
) -> Dataset:
    """Assign the roles and convert `table`, which is overwritten.

    `given` has the labels, groups or response passed beside it. `is_complete` is False for a chunk.
    """
    has_labels = given is not None and len(given.classes) > 0
    roles = assign_metadata_roles(table, options, detect_label=not has_labels)
    table = drop_excluded_samples(table, roles, options, is_complete)
    if not len(table):
        raise DiscernaError(ALL_EXCLUDED_MESSAGE)
    fields: dict[str, Any] = {}
    if given is not None:
        for notice in given.origin.notices:
            notify(notice)
        given = given.take(table.row_numbers - 1)
        names = ("groups", "target", *(("classes", "codes") if has_labels else ()))
        fields = {name: values for name in names if (values := getattr(given, name)) is not None}
    y_encoded = fields["codes"] if has_labels else encode_classes(table, roles, options)[1]
    select_features(table, roles, y_encoded, options, fields.get("target"))
    data = replace(build_dataset(table, roles, options), **fields)
    _report_missing_values(data)
    return data


def _report_missing_values(data: Dataset) -> None:
    missing_counts = {
        column.name: column.missing_count
        for column in data.origin.columns
        if column.role == "feature" and column.missing_count
    }
    if missing_counts:
        incomplete_row_count = int(np.isnan(data.X).any(axis=1).sum())
        notify(
            f"There are missing values: {format_count(sum(missing_counts.values()), 'cell')} in "
            f"{format_count(incomplete_row_count, 'row')}, in {format_list(missing_counts, max_items=4)}."
        )
    unlabeled_row_numbers = data.row_numbers[data.codes < 0]
    if len(data.classes) and len(unlabeled_row_numbers):
        notify(
            f"No class is given for {format_count(len(unlabeled_row_numbers), 'row')}: "
            f"{format_list(unlabeled_row_numbers)}."
        )
