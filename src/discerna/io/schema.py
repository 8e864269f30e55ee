"""The features that a model expects, and the alignment of new samples with them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from discerna.core.dataset import (
    Dataset,
    Role,
    convert_row_to_frame,
    format_indicator_name,
    make_dataset,
)
from discerna.core.dataset_transformer import DatasetTransformer, IdentityTransformer
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify
from discerna.core.formatting import format_count
from discerna.core.storable import storable
from discerna.io.axis import (
    compute_coverage_mask,
    describe_axis,
    is_same_axis,
    resample_spectra,
)
from discerna.io.categories import recode_categories
from discerna.io.cell_corrections import apply_corrections
from discerna.io.column_matching import TrainingColumns, assign_roles, find_other_axis, match_all_names
from discerna.io.column_names import is_metadata_name, match_names
from discerna.io.column_roles import ColumnRoles
from discerna.io.dataset_builder import attach_origins, convert_chunk, find_axis_unit
from discerna.io.empty_rows import insert_empty_rows
from discerna.io.error_handling import prefix_errors
from discerna.io.frames import (
    append_index_column,
    attach_index,
    convert_frame,
    convert_to_pandas,
    is_frame,
    is_numeric,
)
from discerna.io.missing_flags import append_missing_flags, find_missing_flags
from discerna.io.options import NO_GROUPS, ReadOptions
from discerna.io.table import ExpectedColumns, Table
from discerna.io.table_loader import iterate_chunks, load_table
from discerna.io.units import check_units
from discerna.io.value_patterns import CONSTANT_REASON

_STORED_OPTION_NAMES = ("missing", "below_limit", "channel")


@storable("schema")
@dataclass(frozen=True, eq=False)
class Schema:
    """The training features, and the information that is needed to read new samples in the same way.

    Attributes
    ----------
    features, axis, axis_unit, quantity, has_feature_names
        As in the training `Dataset`.
    other_columns : tuple of (int, str, str)
        The index, name and role of each column of the training file that is not a feature.
    classes : tuple of str
        The class names, as spelled in the training data.
    levels : dict of str to tuple of str
        The categories of each categorical column.
    column_order : tuple of str
        `source_columns` in the order of the training file, if any is categorical.
    read_options : dict
        The `ReadOptions` fields that determine the meaning of cells, such as `below_limit`.
    renamings : dict of str to str
        The real name that replaced each coded heading of the training file. New samples may use either.
    constants : dict of str to float
        The value of each measurement that was left out for being constant. New samples may omit these.
    missing_flags : dict of str to str
        The last features, each with the feature whose missing values it marks.
    instrument_axis : ndarray or None
        The axis of the instrument that the model was transferred to, if it differs from `axis`. Spectra
        without a header are taken to be on it.
    preparation : DatasetTransformer or None
        The quality control and substitution of non-detects, which every way of loading samples applies.
    """

    features: tuple[str, ...]
    axis: np.ndarray | None = None
    has_feature_names: bool = True
    other_columns: tuple[tuple[int, str, Role], ...] = ()
    classes: tuple[str, ...] = ()
    levels: dict[str, tuple[str, ...]] = field(default_factory=dict)
    read_options: dict[str, Any] = field(default_factory=dict)
    column_order: tuple[str, ...] = ()
    axis_unit: str = ""
    quantity: str = ""
    renamings: dict[str, str] = field(default_factory=dict)
    constants: dict[str, float] = field(default_factory=dict)
    missing_flags: dict[str, str] = field(default_factory=dict)
    instrument_axis: np.ndarray | None = None
    preparation: DatasetTransformer[Dataset] | None = None

    @classmethod
    def from_dataset(cls, data: Dataset) -> Schema:
        """Create the schema of the training data."""
        columns, options = data.origin.columns, data.origin.options
        return cls(
            data.features,
            data.axis,
            data.has_feature_names,
            axis_unit=data.axis_unit,
            quantity=data.quantity,
            renamings=data.origin.renamings,
            other_columns=tuple(
                (index, column.name, column.role)
                for index, column in enumerate(columns)
                if column.role != "feature"
            ),
            constants={
                column.name: float(np.fmax.reduce(values))
                for column in columns
                if column.reason == CONSTANT_REASON
                and not is_metadata_name(column.name)
                and (values := data.metadata.get(column.name)) is not None
                and values.dtype == float
            },
            missing_flags=find_missing_flags(data),
            preparation=data.preparation,
            classes=tuple(map(str, data.classes)),
            levels={column.name: column.levels for column in columns if column.levels},
            column_order=tuple(column.name for column in columns if column.role == "feature")
            if data.indicator_columns
            else (),
            read_options={
                name: value for name in _STORED_OPTION_NAMES if (value := getattr(options, name, None))
            },
        )

    @property
    def source_columns(self) -> list[str]:
        """The names of the columns that the features come from."""
        if self.column_order:
            return list(self.column_order)
        indicator_names = {
            format_indicator_name(name, category)
            for name, categories in self.levels.items()
            for category in categories
        }
        derived_names = indicator_names | self.missing_flags.keys()
        return [*(name for name in self.features if name not in derived_names), *self.levels]

    @property
    def metadata_columns(self) -> tuple[str, ...]:
        """The names of the other columns that `preparation` reads."""
        return () if self.preparation is None else self.preparation.metadata_columns

    def prepare_samples(self, data: Dataset) -> Dataset:
        """Apply `preparation` to aligned samples, unless they are prepared. Notices go to their origin."""
        if self.preparation is None or data.preparation is not None:
            return data
        with collect_notices() as notices:
            data = self.preparation.transform(data)
        return replace(data, origin=replace(data.origin, notices=(*data.origin.notices, *notices)))

    def defer_preparation(self) -> Schema:
        """Return a schema that keeps the metadata for `prepare_samples`, but does not call it."""
        return (
            self
            if self.preparation is None
            else replace(self, preparation=IdentityTransformer(self.metadata_columns))
        )

    def load_samples(self, source: Any, keep_empty: bool = False) -> Dataset:
        """Return aligned samples from a path, a `Dataset`, an array or a data frame."""
        if isinstance(source, str | Path):
            return self.read(source, keep_empty=keep_empty)
        source = convert_row_to_frame(source)
        if self.renamings and hasattr(source, "set_axis"):
            source = source.set_axis(self._rename_columns(list(source.columns)), axis=1)
        if not isinstance(source, Dataset) and self._needs_parsing(source):
            return self._read_frame(source)
        return self.prepare_samples(self.align(make_dataset(source)))

    def load_with_options(self, source: Any, options: ReadOptions) -> Dataset:
        """Return aligned samples from memory. The columns of a frame get roles as those of a file do."""
        source = convert_row_to_frame(source)
        has_groups = any(role == "group" for _, _, role in self.other_columns)
        if is_frame(source) and (has_groups or options != ReadOptions()):
            return self._read_frame(source, options)
        if options not in (ReadOptions(), ReadOptions(group=(NO_GROUPS,))):
            raise DiscernaError(
                "The options for reading need a file or a data frame. With an array, pass groups."
            )
        return self.load_samples(source)

    def align(self, data: Dataset) -> Dataset:
        """Return `data` with exactly these features, in this order. Notices are added to `origin.notices`."""
        check_units(data.axis_unit, data.quantity, self.axis_unit, self.quantity)
        if data.features == self.features and all(
            column.levels in ((), self.levels.get(column.name)) for column in data.origin.columns
        ):
            return data
        if self.missing_flags and (data.has_feature_names or len(data.features) != len(self.features)):
            return append_missing_flags(self._remove_flags().align(data), self.missing_flags)
        with collect_notices() as notices:
            if self.levels:
                data = recode_categories(data, self.levels)
            X = self._align_features(data)
        if self.constants:
            data = self._attach_constants(data, dict(zip(data.features, data.X.T)) | data.metadata)
        origin = replace(data.origin, notices=(*data.origin.notices, *notices))
        return replace(self._replace_features(data, X), origin=origin)

    def read(
        self, source: str | Path, options: ReadOptions | None = None, keep_empty: bool = False
    ) -> Dataset:
        """Read and align new samples. They have labels if `source` has the training label's column.

        With `keep_empty`, an empty row among unnamed samples is a sample without values, so that the
        verdicts stay aligned with the rows of the file.
        """
        options = self._merge_options(options)

        def generate_table() -> Iterator[tuple[Table, bool]]:
            yield load_table(source, options, self.get_expected_columns()), True

        chunks = attach_origins(source, options, self._convert_chunks(generate_table(), options, keep_empty))
        data = next(chunks)
        with prefix_errors(source):
            return self.prepare_samples(data)

    def read_chunks(self, source: str | Path, options: ReadOptions | None = None) -> Iterator[Dataset]:
        """Yield the samples of `read` with `keep_empty` in chunks, in constant memory if the format can."""
        if self.preparation is not None and self.preparation.needs_whole_batches:
            return iter([self.read(source, options, keep_empty=True)])
        options = self._merge_options(options)
        chunks = iterate_chunks(source, options, self.get_expected_columns())
        samples = attach_origins(source, options, self._convert_chunks(chunks, options, keep_empty=True))
        return map(self.prepare_samples, samples)

    def _remove_flags(self) -> Schema:
        return replace(
            self, features=self.features[: len(self.features) - len(self.missing_flags)], missing_flags={}
        )

    def _rename_columns(self, names: Sequence[str]) -> list[str]:
        """Replace the coded headings in `names` as in training, unless the real name is there too."""
        present_names = set(names)
        return [
            name if self.renamings.get(name, name) in present_names else self.renamings[name]
            for name in names
        ]

    def _attach_constants(self, data: Dataset, columns: Mapping[Any, Any]) -> Dataset:
        """Return `data` with those of `columns` that are in `constants` as metadata, under those names."""
        keys = list(columns)
        metadata = {
            name: np.asarray(pd.to_numeric(columns[keys[index]], errors="coerce"), dtype=float)
            for name, index in zip(self.constants, match_names(list(self.constants), list(map(str, keys))))
            if index is not None
        }
        return replace(data, metadata=data.metadata | metadata)

    def _needs_parsing(self, X: Any) -> bool:
        """Return whether `X` has text, or a categorical column of the model instead of its indicators."""
        if not is_numeric(X) or (self.metadata_columns and is_frame(X)):
            return True
        if not self.levels:
            return False
        if is_frame(X):
            return not self.levels.keys().isdisjoint(map(str, X.columns))
        return np.shape(X)[1:] == (len(self.source_columns),) != (len(self._remove_flags().features),)

    def _read_frame(self, X: Any, options: ReadOptions | None = None) -> Dataset:
        frame, options = convert_to_pandas(X), self._merge_options(options)
        with collect_notices() as notices:
            table = apply_corrections(convert_frame(frame), options, is_last_chunk=True)
            table = append_index_column(table, frame, options)
            data = next(self._convert_chunks([(table, True)], options, keep_empty=False))
        origin = replace(data.origin, notices=tuple(notices), options=options)
        return self.prepare_samples(attach_index(replace(data, origin=origin), frame))

    def _merge_options(self, options: ReadOptions | None) -> ReadOptions:
        """Return `options`, with the stored values for those that are unset."""
        options = options or ReadOptions()
        unset_names = [
            name for name in _STORED_OPTION_NAMES if name in self.read_options and not getattr(options, name)
        ]
        return replace(options, **{name: self.read_options[name] for name in unset_names})

    def _assign_roles(self, table: Table, options: ReadOptions) -> ColumnRoles:
        training = TrainingColumns(*(getattr(self, name) for name in TrainingColumns._fields))
        if table.has_header or self.instrument_axis is None:
            return assign_roles(training, table, options)
        training = training._replace(source_columns=list(map(str, self.instrument_axis)))
        return replace(assign_roles(training, table, options), axis=self.instrument_axis)

    def get_expected_columns(self) -> ExpectedColumns:
        """Return what readers use to resolve an ambiguous layout of new samples."""
        other_names = (
            (*(name for _, name, _ in self.other_columns), *self.levels) if self.has_feature_names else ()
        )
        return ExpectedColumns(
            self._remove_flags().features, other_names, self.axis, is_spectral=self.axis is not None
        )

    def _replace_features(self, data: Dataset, X: np.ndarray) -> Dataset:
        return replace(
            data,
            X=X,
            features=self.features,
            axis=self.axis,
            axis_unit=self.axis_unit,
            has_feature_names=self.has_feature_names,
        )

    def _convert_chunks(
        self, chunks: Iterable[tuple[Table, bool]], options: ReadOptions, keep_empty: bool
    ) -> Iterator[Dataset]:
        if self.missing_flags:
            for samples in self._remove_flags()._convert_chunks(chunks, options, keep_empty):
                yield append_missing_flags(samples, self.missing_flags)
            return
        roles, last_row_number = None, 0
        for index, (table, is_last) in enumerate(chunks):
            table = replace(table, column_names=self._rename_columns(table.column_names))
            roles = roles or self._assign_roles(table, options)
            check_units(find_axis_unit(table, roles), table.quantity, self.axis_unit, self.quantity)
            empty_rows = np.arange(last_row_number + 1, table.row_numbers[-1] + 1)
            empty_rows = np.delete(empty_rows, table.row_numbers - last_row_number - 1)
            last_row_number = table.row_numbers[-1]
            data = convert_chunk(table, roles, options, is_complete=is_last and index == 0)
            if data is None:
                continue
            X = data.X if roles.axis is None else self._resample(data.X, roles.axis)
            if roles.levels:
                X = X[:, [data.features.index(name) for name in self._translate_feature_names(table, roles)]]
            if self.constants:
                data = self._attach_constants(data, data.metadata)
            data = self._replace_features(data, X)
            yield insert_empty_rows(data, empty_rows) if keep_empty and roles.id is None else data

    def _translate_feature_names(self, table: Table, roles: ColumnRoles) -> list[str]:
        """Return the model's features as they are spelled in `table`."""
        spellings = {
            name: table.column_names[column] for name, column in zip(self.source_columns, roles.features)
        }
        for name, categories in self.levels.items():
            for category in categories:
                indicator_name = format_indicator_name(name, category)
                spellings[indicator_name] = format_indicator_name(spellings[name], category)
        return [spellings[name] for name in self.features]

    def _resample(self, X: np.ndarray, axis: np.ndarray) -> np.ndarray:
        assert self.axis is not None
        if is_same_axis(axis, self.axis):
            return X
        X = resample_spectra(X, axis, self.axis)
        if self.instrument_axis is not None and is_same_axis(axis, self.instrument_axis):
            return X
        # Reversing or cropping the axis changes no value, so it needs no notice.
        if not is_same_axis(np.sort(axis[compute_coverage_mask(axis, self.axis)]), np.sort(self.axis)):
            notify(
                f"The spectra were resampled from {describe_axis(axis)} to the model's "
                f"{describe_axis(self.axis)}."
            )
        return X

    def _align_features(self, data: Dataset) -> np.ndarray:
        has_names = self.has_feature_names and data.has_feature_names
        if (
            not has_names
            and self.instrument_axis is not None
            and len(self.instrument_axis) == data.X.shape[1]
        ):
            return self._resample(data.X, self.instrument_axis)
        if not has_names and len(data.features) == len(self.features):
            return data.X
        # A feature of the model may have been left out of `data`, for example as a constant.
        numeric_metadata = {name: values for name, values in data.metadata.items() if values.dtype == float}
        names = [*data.features, *numeric_metadata]
        X = np.column_stack([data.X, *numeric_metadata.values()]) if numeric_metadata else data.X
        indices = match_all_names(self.features, names)
        if not has_names:
            file_order = [names.index(column.name) for column in data.origin.columns if column.name in names]
            if len(file_order) == len(self.features):
                return X.take(file_order, axis=1)
            n_columns = len(data.origin.columns or data.features)
            if not indices or n_columns != len(self.features) + len(self.other_columns):
                raise DiscernaError(
                    f"The new samples have {format_count(len(data.features), 'feature')}, "
                    f"but the model needs {len(self.features)}. For a file, pass its path to the model."
                )
        if indices:
            return X.take(indices, axis=1)
        axis_indices, axis = find_other_axis(
            self.axis, data.features, self.features, match_names(self.features, names)
        )
        return self._resample(data.X[:, axis_indices], axis)
