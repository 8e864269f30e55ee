"""The actions that open a file, and that change how the data are read. Each blocks until it is done."""

from collections.abc import Callable, Collection, Mapping
from typing import Any

from discerna.core.errors import DiscernaError
from discerna.io.options import ReadOptions
from discerna.workbench.apply_actions import open_bundle
from discerna.workbench.bundles import find_bundle
from discerna.workbench.drafts import DataDraft
from discerna.workbench.option_changes import change_options
from discerna.workbench.recipes import adapt_recipe
from discerna.workbench.sources import DataSource, format_source
from discerna.workbench.tab import Tab
from discerna.workbench.table import Table


def open_source(tab: Tab, source: DataSource) -> None:
    """Open data, a recipe or a model, or data together with a recipe or a model."""
    bundle = find_bundle(source, tab.project.uploads)
    if bundle.model is not None and (bundle.recipe is None or bundle.data is None):
        open_bundle(tab, bundle)
    elif bundle.recipe is not None:
        if bundle.data is not None:  # the data may be unreadable without the recipe's options
            show_source(tab, bundle.data)
        open_recipe(tab, bundle.recipe, bundle.other_inputs)
    elif bundle.data is not None:
        _open_data(tab, bundle.data)


def show_source(tab: Tab, source: DataSource) -> None:
    """Show a source on the Data step with its last draft, whether or not it can be read."""
    tab.update(f"open {format_source(source)}", data=tab.find_draft(DataDraft, source) or DataDraft(source))
    tab.show_step("data")


def open_recipe(tab: Tab, path: str, other_inputs: Collection[str] = ()) -> None:
    """Apply a recipe's options to the open data. Of the files that it names, only `other_inputs` are read."""
    if tab.draft.data is None:
        raise DiscernaError("Open the data first, and then drop its recipe. Or drop both together.")
    table = read_table(tab)
    adapted = adapt_recipe(path, table, other_inputs, tab.data.options_by_table)
    tab.edit_recipe(adapted.recipe, options_by_table=_record_options(tab, table, adapted.table))
    if adapted.notices:
        tab.message = " ".join(["The recipe's settings were applied.", *adapted.notices])


def read_table(tab: Tab) -> Table:
    """Return the open data as the draft reads them."""
    return tab.compute(Table.read, tab.data.source, tab.data.read)


def set_read_values(tab: Tab, description: str, values: Mapping[str, Any]) -> None:
    """Set reading options by name, and adapt the others to them."""
    options = change_options(read_table(tab), values, tab.data.options_by_table)
    update_read_options(tab, description, lambda _: options)


def update_read_options(tab: Tab, description: str, update: Callable[[ReadOptions], ReadOptions]) -> None:
    """Read the data with updated options, unless that causes an error which no cell can correct."""
    previous = read_table(tab)
    table = tab.compute(Table.read, previous.source, update(previous.options))
    if table.error is not None and previous.cells is not None and not _can_be_corrected(table, previous):
        raise DiscernaError(t"The change was not made. {table.error}")
    tab.update_data(description, read=table.options, options_by_table=_record_options(tab, previous, table))


def _open_data(tab: Tab, source: DataSource) -> None:
    """Show a source. A new one that cannot be read leaves the open data in place."""
    if tab.draft.data is not None and tab.find_draft(DataDraft, source) is None:
        error = tab.compute(Table.read, source, ReadOptions()).error
        if error is not None and "sheet" not in error.option_names:  # choosing one is no correction
            tab.update_view(refused_source=source)
            raise DiscernaError(error)
    show_source(tab, source)
    read_table(tab)


def _can_be_corrected(table: Table, previous: Table) -> bool:
    """Return whether a table with an error is worth showing in place of `previous`."""
    if table.cells is None:
        return False
    has_other_cells = table.key != previous.key or table.options.edit != previous.options.edit
    return has_other_cells or previous.error is not None or table.refused_cell is not None


def _record_options(tab: Tab, previous: Table, table: Table) -> frozendict[str, ReadOptions]:
    """Return `DataDraft.options_by_table` after a change from `previous` to `table`."""
    is_left = previous.key not in ("", table.key)
    return tab.data.options_by_table | ({previous.key: previous.options} if is_left else {})
