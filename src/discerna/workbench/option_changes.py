"""How a change of one reading option affects the others."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from discerna.core.errors import DiscernaError
from discerna.io.options import ReadOptions
from discerna.workbench.sources import DataSource
from discerna.workbench.suggestions import Grouping
from discerna.workbench.table import Table, read_preview, update_options

# These options may select other cells of the source, to which the references no longer apply.
_SELECTING_OPTION_NAMES = ("sheet", "channel", "header", "samples_in", "separator", "dat_layout")
_REFERENCE_OPTION_NAMES = (
    *("label", "response", "id", "group", "group_pattern", "batch", "order", "drop", "use", "label_pattern"),
    *("qc", "blank", "max_rsd", "min_blank_ratio", "exclude_rows", "exclude_classes", "edit"),
)


def change_options(
    table: Table, values: Mapping[str, Any], options_by_table: Mapping[str, ReadOptions]
) -> ReadOptions:
    """Return the options of `table` with `values` set.

    If these select other cells, such as another sheet, the roles, corrections and exclusions are those that
    `options_by_table` has for them, by `Table.key`. Excluded classes last as long as the class column does.
    """
    options = update_options(table.options, values)
    is_changed = any(
        getattr(options, name) != getattr(table.options, name) for name in _SELECTING_OPTION_NAMES
    )
    key = compute_table_key(table.source, options) if is_changed else table.key
    if key != table.key:
        return _copy_references(options, options_by_table.get(key, ReadOptions()))
    if "label" in values and not _is_label_column(table, options.label):
        options = replace(options, exclude_classes=())
    if options.label_pattern != table.options.label_pattern or options.labels != table.options.labels:
        options = replace(options, exclude_classes=())
    if "group" in values and "group_pattern" not in values:
        options = _choose_group_pattern(table, options)
    return options


def compute_table_key(source: DataSource, options: ReadOptions) -> str:
    """Return the `Table.key` of the cells that `options` select, or "" if they cannot be read."""
    try:
        return read_preview(source, _copy_references(options, ReadOptions())).fingerprint
    except DiscernaError:
        return ""


def _copy_references(options: ReadOptions, source_options: ReadOptions) -> ReadOptions:
    return replace(options, **{name: getattr(source_options, name) for name in _REFERENCE_OPTION_NAMES})


def _is_label_column(table: Table, reference: str | None) -> bool:
    columns = table.data.origin.columns if table.data else ()
    references = [table.get_column_reference(column.name) for column in columns if column.role == "label"]
    return reference == table.options.label or reference in references


def _choose_group_pattern(table: Table, options: ReadOptions) -> ReadOptions:
    """Drop the pattern of the previous column. A column without repeats gets the part that repeats."""
    for grouping in table.groupings:
        is_chosen = options.group == (table.get_column_reference(grouping.source_column),)
        if is_chosen and table.cells is not None and table.cells[grouping.source_column].is_unique:
            return replace(options, group_pattern=grouping.pattern)
    return replace(options, group_pattern=None)


def get_grouping_values(table: Table, grouping: Grouping) -> dict[str, Any]:
    """Return the option values that declare `grouping`."""
    columns = [] if grouping.uses_ids else [table.get_column_reference(grouping.source_column)]
    return {"group": columns, "group_pattern": grouping.pattern}
