"""Converting a table whose columns have roles to a `Dataset`."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from discerna.core.dataset import Column, Dataset, Origin, format_indicator_name
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.files import Source, list_sources, normalize_source
from discerna.core.magnitude import MAX_ABSOLUTE_VALUE, find_oversized_value
from discerna.core.messages import Option
from discerna.io.categories import encode_indicators, join_unseen_levels
from discerna.io.cell_corrections import resolve_text_cells
from discerna.io.class_labels import encode_classes
from discerna.io.column_roles import ColumnRoles
from discerna.io.error_handling import prefix_errors
from discerna.io.examples import EXAMPLE_PREFIX
from discerna.io.exclusions import drop_excluded_samples
from discerna.io.options import ReadOptions
from discerna.io.sample_ids import get_sample_ids
from discerna.io.sample_metadata import extract_groups, extract_levels, extract_metadata
from discerna.io.strings import escape_surrogates
from discerna.io.table import RoleAssignment, Table
from discerna.io.units import parse_axis_unit

# The number of cells that are copied at once when the features are compacted, to stay within the cache.
_COPY_BLOCK_CELLS = 2**15
_DEFAULT_FEATURE = RoleAssignment("feature")


def build_dataset(
    table: Table, roles: ColumnRoles, options: ReadOptions, with_metadata: bool = True
) -> Dataset:
    """Convert `table`, after `resolve_text_cells` has checked its features. This overwrites its values."""
    classes, y_encoded = encode_classes(table, roles, options)
    indicators, unseen_levels = _encode_categories(table, roles, options)
    columns = _describe_columns(table, roles, y_encoded, indicators, options)
    ids = get_sample_ids(table, roles)
    groups = extract_groups(table, roles, options)
    batches = None if roles.batch is None else extract_levels(table, roles.batch, options)
    target = _extract_target(table, roles, options)
    metadata = extract_metadata(table, roles, options, ids) if with_metadata else {}
    feature_names = _get_feature_names(table, roles)
    X = _extract_features(table, roles, indicators)  # last, since it overwrites the table
    _check_magnitude(table, X, feature_names)
    if target is not None and roles.response is not None:
        _check_magnitude(table, target[:, None], (table.column_names[roles.response],))
    return Dataset(
        X=X,
        unseen_levels=unseen_levels,
        features=feature_names,
        ids=ids,
        row_numbers=table.row_numbers,
        classes=classes,
        codes=y_encoded,
        groups=groups,
        batches=batches,
        metadata=metadata,
        target=target,
        axis=roles.axis,
        axis_unit="" if roles.axis is None else find_axis_unit(table, roles),
        quantity=table.quantity,
        has_feature_names=table.has_header,
        origin=Origin(
            layout=tuple(table.layout),
            columns=columns,
            renamings=table.renamings,
            n_excluded=table.n_excluded,
        ),
    )


def convert_chunk(
    table: Table,
    roles: ColumnRoles,
    options: ReadOptions,
    is_complete: bool = False,
    with_metadata: bool = False,
) -> Dataset | None:
    """Convert a table with `roles` that were assigned elsewhere. Return None if all its rows are excluded."""
    table = drop_excluded_samples(table, roles, options, is_complete)
    if not len(table):
        return None
    resolve_text_cells(table, roles.numeric_features, options)
    return build_dataset(table, roles, options, with_metadata or is_complete)


def attach_origins(source: Source, options: ReadOptions, datasets: Iterator[Dataset]) -> Iterator[Dataset]:
    """Yield each of `datasets` with its source and the new notices in `origin`. Errors name the source."""
    name = " + ".join(
        escape_surrogates(path if path.startswith(EXAMPLE_PREFIX) else Path(path).resolve().name)
        for path in list_sources(source)
    )
    path = normalize_source(source)
    reported_notices: set[str] = set()
    while True:
        with collect_notices() as notices, prefix_errors(source):
            data = next(datasets, None)
        if data is None:
            return
        new_notices = tuple(
            notice for notice in (*notices, *data.origin.notices) if notice not in reported_notices
        )
        reported_notices.update(new_notices)
        origin = replace(data.origin, name=name, path=path, options=options, notices=new_notices)
        yield replace(data, origin=origin)


def find_axis_unit(table: Table, roles: ColumnRoles) -> str:
    """Return the unit that the file states, or else that of a feature name such as "1100 nm"."""
    return table.axis_unit or parse_axis_unit(table.column_names[roles.features[0]])


def _describe_columns(
    table: Table,
    roles: ColumnRoles,
    y_encoded: np.ndarray,
    indicators: list[np.ndarray],
    options: ReadOptions,
) -> tuple[Column, ...]:
    # einsum sums the columns of a byte matrix faster than ndarray.sum.
    missing_counts = np.einsum("ij->j", np.isnan(table.values).view(np.uint8), dtype=np.int32)
    for column in table.texts.keys() - {*roles.features, roles.label}:
        missing_counts[column] -= len(table.find_text_rows(column, options.missing))
    for column, block in zip(roles.levels, indicators):
        missing_counts[column] = np.isnan(block).any(axis=1).sum()
    if roles.label is not None:
        missing_counts[roles.label] = (y_encoded < 0).sum()
    assignments = dict.fromkeys(roles.features, _DEFAULT_FEATURE) | roles.assignments
    return tuple(
        Column(
            name,
            assignments[column].role,
            assignments[column].reason,
            missing_count,
            roles.levels.get(column, ()),
        )
        for column, (name, missing_count) in enumerate(zip(table.column_names, missing_counts.tolist()))
        if column in assignments
    )


def _extract_target(table: Table, roles: ColumnRoles, options: ReadOptions) -> np.ndarray | None:
    if roles.response is None:
        return None
    if table.is_mostly_text(roles.response) and not options.below_limit:
        raise DiscernaError(
            f"The response {table.column_names[roles.response]!r} holds text, not numbers. "
            "For classes, use compare."
        )
    resolve_text_cells(table, [roles.response], options)
    return table.values[:, roles.response].copy()


def _get_feature_names(table: Table, roles: ColumnRoles) -> tuple[str, ...]:
    names = [table.column_names[column] for column in roles.numeric_features]
    for column, categories in roles.levels.items():
        indicated = categories[1:] if column in roles.binary_columns else categories
        names += [format_indicator_name(table.column_names[column], category) for category in indicated]
    return tuple(names)


def _extract_features(table: Table, roles: ColumnRoles, indicators: list[np.ndarray]) -> np.ndarray:
    """Return the feature matrix. It reuses the memory of the table if it fills at least half of that."""
    columns = np.array(roles.numeric_features, int)
    n_samples, n_columns = table.values.shape
    if roles.levels or 2 * len(columns) < n_columns:
        return np.hstack([table.values.take(columns, axis=1), *indicators])
    if np.array_equal(columns, np.arange(n_columns)):
        return table.values
    # Rows of X are shorter than those of the table, so writing a block overwrites no unread row.
    X = table.values.ravel()[: n_samples * len(columns)].reshape(n_samples, -1)
    block_size = 1 + _COPY_BLOCK_CELLS // n_columns
    for start in range(0, n_samples, block_size):
        rows = slice(start, start + block_size)
        X[rows] = table.values[rows].take(columns, axis=1, mode="clip")
    return X


def _encode_categories(
    table: Table, roles: ColumnRoles, options: ReadOptions
) -> tuple[list[np.ndarray], np.ndarray | None]:
    """Return the indicators of each categorical feature, and `Dataset.unseen_levels`."""
    blocks, descriptions = [], []
    for column, levels in roles.levels.items():
        name, cells = table.column_names[column], table.get_text(column)
        indicators, unseen_levels = encode_indicators(name, cells, levels, options.missing)
        blocks.append(indicators[:, 1:] if column in roles.binary_columns else indicators)
        descriptions.append(unseen_levels)
    return blocks, join_unseen_levels(descriptions)


def _check_magnitude(table: Table, values: np.ndarray, names: tuple[str, ...]) -> None:
    position = find_oversized_value(values)
    if position is not None:
        row, column = position
        raise DiscernaError(
            t"In {table.describe_row(row)}, column {names[column]!r} holds {values[position]:g}, "
            t"past the limit of {MAX_ABSOLUTE_VALUE:g}. If it denotes a missing value, "
            t"specify it as {Option('missing')}. Otherwise use a larger unit."
        )
