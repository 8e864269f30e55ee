"""The samples of an analysis: their measurements, labels and origin."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from typing import Any, Literal, NotRequired, Self, TypedDict

import numpy as np
import pandas as pd

from discerna.core.dataset_transformer import DatasetTransformer
from discerna.core.errors import DiscernaError
from discerna.core.formatting import format_list
from discerna.core.magnitude import check_magnitude
from discerna.core.metadata_columns import (
    MAX_EXACT_INTEGER,
    convert_metadata_column,
    format_levels,
    select_plottable_columns,
)
from discerna.core.storable import storable

type Role = Literal["feature", "label", "target", "group", "batch", "order", "id", "unused"]

MISSING_FLAG_SUFFIX = " is missing"


@storable("dataset.column")
@dataclass(frozen=True)
class Column:
    """One column of the source, with its role and the reason for that role."""

    name: str
    role: Role
    reason: str = ""
    missing_count: int = 0
    levels: tuple[str, ...] = ()
    """The categories of a text column that is analysed. Each has an indicator feature, named
    column=level, but the first of two may have none."""


@storable("dataset.origin")
@dataclass(frozen=True)
class Origin:
    """The source of a dataset and how it was read."""

    name: str = "arrays"
    sha256: str = ""
    layout: tuple[str, ...] = ()
    columns: tuple[Column, ...] = ()
    notices: tuple[str, ...] = ()
    path: str | tuple[str, ...] | None = None
    options: Any = None
    """The `ReadOptions` that give this dataset from `path`."""
    renamings: dict[str, str] = field(default_factory=dict)
    """The real name that replaced each coded heading, such as M1."""
    n_excluded: int = 0
    """The number of samples that `options` excluded. Of a file read in chunks, those of the first chunk."""


class DatasetSize(TypedDict):
    """The `data` entry of results.json. `sampled` is the size of the sample of a file read in chunks."""

    samples: int
    features: int
    classes: dict[str, int]
    sampled: NotRequired[int]


@storable("dataset.info")
@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class DatasetInfo:
    """Everything about a `Dataset` except its measurements. Results and figures hold this."""

    features: tuple[str, ...]
    ids: np.ndarray
    row_numbers: np.ndarray
    classes: np.ndarray
    codes: np.ndarray
    groups: np.ndarray | None = None
    batches: np.ndarray | None = None
    metadata: dict[str, np.ndarray] = field(default_factory=dict)
    target: np.ndarray | None = None
    axis: np.ndarray | None = None
    axis_unit: str = ""
    quantity: str = ""
    has_feature_names: bool = True
    origin: Origin = field(default_factory=Origin)
    source_size: DatasetSize | None = None

    @cached_property
    def y(self) -> np.ndarray | None:
        """The label of each sample (None where it has none), or None if the data have no classes."""
        if not len(self.classes):
            return None
        labels = self.classes[self.codes]
        if (self.codes < 0).any():
            labels = labels.astype(object)
            labels[self.codes < 0] = None
        return labels

    @property
    def class_counts(self) -> np.ndarray:
        """The number of samples in each class."""
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.classes))

    @property
    def indicator_columns(self) -> dict[str, list[int]]:
        """The indices in `features` of the indicators of each categorical column, by its name."""
        column_by_indicator = {
            format_indicator_name(column.name, level): column.name
            for column in self.origin.columns
            for level in column.levels
        }
        indices: dict[str, list[int]] = {}
        for index, name in enumerate(self.features):
            if name in column_by_indicator:
                indices.setdefault(column_by_indicator[name], []).append(index)
        return indices

    @property
    def measured_count(self) -> int:
        """The number of features before the indicators of categories and of missing values."""
        flag_count = sum(name.endswith(MISSING_FLAG_SUFFIX) for name in self.features)
        return len(self.features) - sum(map(len, self.indicator_columns.values())) - flag_count

    @property
    def batch_name(self) -> str:
        """The name of the column that `batches` came from, or "batch"."""
        return next((column.name for column in self.origin.columns if column.role == "batch"), "batch")

    @property
    def prevalences(self) -> np.ndarray:
        """The proportion of each class among the labelled samples of the whole source."""
        counts = np.array(list(self.describe()["classes"].values()))
        return counts / counts.sum()

    def get_class_names(self, unknown: str = "") -> np.ndarray:
        """Return the class of each sample as text, and `unknown` for an unlabelled sample."""
        return np.append(self.classes.astype(str), unknown)[self.codes]

    def get_info(self) -> DatasetInfo:
        """Return the description of the samples, without measurements and without the source's path.

        Of the metadata it keeps the first columns that a figure can be coloured by, so no names or remarks.
        """
        values = {field.name: getattr(self, field.name) for field in fields(DatasetInfo)}
        values["origin"] = replace(self.origin, path=None, options=None)
        ids = {column.name for column in self.origin.columns if column.role == "id"}
        values["metadata"] = select_plottable_columns(self.metadata, ids)
        return DatasetInfo(**values)

    def take(self, indices: np.ndarray) -> Self:
        """Return the samples at `indices` (integers or a mask), with the classes that occur among them."""
        y_encoded = self.codes[indices]
        present_mask = np.bincount(y_encoded[y_encoded >= 0], minlength=len(self.classes)) > 0
        merged_indices = np.append(np.cumsum(present_mask) - 1, -1)
        return replace(
            self,
            ids=self.ids[indices],
            row_numbers=self.row_numbers[indices],
            classes=self.classes[present_mask],
            codes=merged_indices[y_encoded],
            groups=None if self.groups is None else self.groups[indices],
            batches=None if self.batches is None else self.batches[indices],
            metadata={name: values[indices] for name, values in self.metadata.items()},
            target=None if self.target is None else self.target[indices],
        )

    def describe(self) -> DatasetSize:
        """Return the numbers of samples, features and samples in each class."""
        if self.source_size is not None:
            return {**self.source_size, "sampled": len(self)}
        class_counts = {str(name): int(count) for name, count in zip(self.classes, self.class_counts)}
        return {"samples": len(self), "features": len(self.features), "classes": class_counts}

    def __len__(self) -> int:
        return len(self.codes)

    def __repr__(self) -> str:
        size = f"{len(self)} samples x {len(self.features)} features, {len(self.classes)} classes"
        return f"{type(self).__name__}({size})"


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dataset(DatasetInfo):
    """Measurements with samples in rows, and what is known about each sample.

    Parameters
    ----------
    features : tuple of str
        The names of the columns of `X`.
    ids : ndarray of shape (n_samples,)
        The name or number of each sample.
    row_numbers : ndarray of shape (n_samples,)
        The number of each sample in the source, from 1, as `exclude_rows` takes it.
    classes : ndarray of shape (n_classes,)
        The distinct labels, sorted. Labels from a file are text, with 2 before 10.
    codes : ndarray of shape (n_samples,)
        The index of each sample's label in `classes`, or -1 if it has none.
    groups : ndarray of shape (n_samples,), default=None
        The specimen of each sample. The samples of one specimen stay in one fold.
    batches : ndarray of shape (n_samples,), default=None
        The day, supplier, plate or instrument of each sample, as text, or None where it is unknown.
    metadata : dict of str to ndarray of shape (n_samples,), optional
        Each column that is not a feature, the label or the response, by name. A numeric column is float64,
        with NaN for a missing value. Any other holds str objects, with None for a missing value.
    target : ndarray of shape (n_samples,), default=None
        The response, for regression.
    axis : ndarray of shape (n_features,), default=None
        The wavelength, wavenumber or other position of each feature, for spectra.
    axis_unit : str, default=""
        The unit of `axis`, such as "nm", "cm-1" or "ppm", if the source states it.
    quantity : str, default=""
        What the spectra measure, such as "absorbance", if the source states it.
    has_feature_names : bool, default=True
        Whether the source named its features. If not, they are matched by position.
    origin : Origin, optional
        The source and how it was read.
    source_size : dict, default=None
        The size of the whole source, if these samples are a random sample of it.
    X : ndarray of shape (n_samples, n_features)
        The measurements, as float64. A missing value is NaN. The indicators of the categorical columns,
        which are 0 or 1, come last.
    unseen_levels : ndarray of shape (n_samples,), default=None
        For samples aligned with a model, their categories that it was not trained on, such as "site=Oslo",
        or else "". None if no sample has one.
    n_transfers : int, default=0
        The number of a model's transfers whose corrections `X` already includes.
    preparation : DatasetTransformer, default=None
        The quality control and substitution of non-detects that the samples have undergone, if any.

    Attributes
    ----------
    y : ndarray of shape (n_samples,) or None
        The label of each sample.

    Examples
    --------
    >>> import discerna
    >>> discerna.read("example:iris")
    Dataset(150 samples x 4 features, 3 classes)
    """

    X: np.ndarray
    unseen_levels: np.ndarray | None = None
    n_transfers: int = 0
    preparation: DatasetTransformer[Dataset] | None = None

    def take(self, indices: np.ndarray) -> Self:
        """Return the samples at `indices` (integers or a mask), with the classes that occur among them."""
        unseen_levels = None if self.unseen_levels is None else self.unseen_levels[indices]
        return replace(super().take(indices), X=self.X[indices], unseen_levels=unseen_levels)


def format_indicator_name(column_name: str, level: str) -> str:
    """Return the name of the indicator feature for one level of a categorical column."""
    return f"{column_name}={level}"


def encode_labels(labels: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the sorted distinct labels, and the index of each label among them (-1 for None or NaN)."""
    y_encoded, classes = pd.factorize(np.asarray(labels).ravel(), sort=True)
    return (classes.astype(str) if classes.dtype == object else classes), y_encoded


def encode_groups(groups: Any, n_samples: int) -> np.ndarray:
    """Return the index of each sample's group, from 0. A sample without a group forms a group alone."""
    if groups is None:
        return np.arange(n_samples)
    group_names, group_indices = encode_labels(groups)
    ungrouped_mask = group_indices < 0
    group_indices[ungrouped_mask] = len(group_names) + np.arange(ungrouped_mask.sum())
    return group_indices


def parse_axis(names: tuple[str, ...]) -> np.ndarray | None:
    """Return the names as numbers if there are at least three and they are strictly monotonic."""
    try:
        axis = np.array([name.replace(",", ".") for name in names], dtype=float)
    except ValueError:
        return None
    differences = np.diff(axis)
    is_monotonic = (differences > 0).all() or (differences < 0).all()
    return axis if len(axis) > 2 and is_monotonic else None


def make_dataset(X: Any, y: Any = None, groups: Any = None, target: Any = None) -> Dataset:
    """Return a Dataset of an array, a pandas or polars frame, or a Dataset, with the given metadata."""
    data = X if isinstance(X, Dataset) else _wrap_measurements(X)
    for name, values in (("y", y), ("groups", groups), ("target", target)):
        if values is not None and np.size(values) != len(data):
            raise DiscernaError(f"X has {len(data)} rows but {name} has {np.size(values)} values.")
    if y is not None:
        data = _attach_labels(data, y)
    if groups is not None:
        data = replace(data, groups=np.asarray(groups).ravel())
    if target is not None:
        target = np.asarray(target, dtype=float).ravel()
        check_magnitude("y", target)
        data = replace(data, target=target)
    return data


def attach_metadata(data: Dataset, batches: Any = None, metadata: Any = None) -> Dataset:
    """Return `data` with `batches`, and with the columns of `metadata`, a mapping or a data frame."""
    if batches is None and metadata is None:
        return data
    if metadata is None:
        metadata = {}
    elif not (isinstance(metadata, Mapping) or hasattr(metadata, "columns")):
        raise DiscernaError(f"metadata must be a dict or a data frame, got {type(metadata).__name__}.")
    names = metadata if isinstance(metadata, Mapping) else metadata.columns
    columns = {str(name): convert_metadata_column(metadata[name]) for name in names}
    lengths = {f"metadata[{name!r}]": len(values) for name, values in columns.items()}
    if batches is not None:
        data = replace(data, batches=format_levels(convert_metadata_column(batches)))
        lengths["batches"] = np.size(batches)
    for name, length in lengths.items():
        if length != len(data):
            raise DiscernaError(f"X has {len(data)} rows but {name} has {length} values.")
    return replace(data, metadata=data.metadata | columns)


def convert_row_to_frame(X: Any) -> Any:
    """Return a pandas Series with a named index as a frame of one row, and anything else unchanged."""
    if isinstance(X, pd.Series) and not isinstance(X.index, pd.RangeIndex):
        return X.to_frame(1 if X.name is None else X.name).T
    return X


def get_frame_ids(X: Any) -> np.ndarray | None:
    """Return the index of a pandas frame, or None if it is the default one or `X` has none."""
    if not isinstance(X, pd.DataFrame):
        return None
    is_default = isinstance(X.index, pd.RangeIndex) and X.index.start == 0 and X.index.step == 1
    return None if is_default else X.index.to_numpy()


def _attach_labels(data: Dataset, y: Any) -> Dataset:
    """Label the samples as a file would: a blank is no class, 1.0 is the class 1, and spacing is ignored."""
    # NumPy would convert a NaN in a list of strings to the class "nan".
    labels = y if hasattr(y, "dtype") else pd.Series(np.asarray(y, dtype=object).ravel()).infer_objects()
    classes, y_encoded = encode_labels(labels)
    if classes.dtype.kind == "f" and (np.abs(classes) < MAX_EXACT_INTEGER).all() and not (classes % 1).any():
        classes = classes.astype(np.int64)
    elif classes.dtype.kind == "U":
        normalized = np.array([" ".join(name.split()) or None for name in classes.tolist()], dtype=object)
        classes, merged_indices = encode_labels(normalized)
        y_encoded = np.append(merged_indices, -1)[y_encoded]
        # Genotypes such as Aa and aa differ in letter case alone, so they are not merged.
        similar = classes[pd.Index(np.char.lower(classes)).duplicated(keep=False)]
        if len(similar):
            notice = (
                f"These differ only in letter case, and count as different classes: {format_list(similar)}."
            )
            data = replace(data, origin=replace(data.origin, notices=(*data.origin.notices, notice)))
    return replace(data, classes=classes, codes=y_encoded)


def _wrap_measurements(X: Any) -> Dataset:
    X = convert_row_to_frame(X)
    is_frame = hasattr(X, "columns")  # pandas or polars
    if is_frame and any(str(dtype).lower().startswith(("date", "timestamp")) for dtype in set(X.dtypes)):
        raise DiscernaError("X must hold numbers only, and has dates. Drop those columns.")
    try:
        values = X.to_numpy(float, na_value=np.nan) if isinstance(X, pd.DataFrame) else np.asarray(X, float)
    except (TypeError, ValueError) as error:
        raise DiscernaError(f"X must hold numbers only ({error}). Drop or encode the text.") from error
    if values.ndim == 1:
        values = values[None]
    if values.ndim != 2 or not values.size:
        raise DiscernaError(f"X must be a table of samples x features, not of shape {values.shape}.")
    check_magnitude("X", values)
    n_samples, n_features = values.shape
    has_feature_names = is_frame and not isinstance(X.columns, pd.RangeIndex)
    names = X.columns if has_feature_names else (f"x{index + 1}" for index in range(n_features))
    features = tuple(map(str, names))
    ids = get_frame_ids(X)
    row_numbers = np.arange(1, n_samples + 1)
    return Dataset(
        X=np.ascontiguousarray(values),
        features=features,
        ids=row_numbers if ids is None else ids,
        row_numbers=row_numbers,
        classes=np.array([], dtype=str),
        codes=np.full(n_samples, -1),
        axis=parse_axis(features) if has_feature_names else None,
        has_feature_names=has_feature_names,
    )
