"""The base class of the commands' reports, and the parts that all reports share."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from itertools import compress
from typing import ClassVar

import pandas as pd

from discerna.commands.common.contradiction import MetricComparison
from discerna.core.dataset import DatasetInfo
from discerna.reporting.sections import Item, Section

INPUT_SECTION_TITLE = "How the data were read"
_MAX_LISTED_FEATURES = 30


class CommandReport[R](ABC):
    """Turns a command's result into prose, tables and figures. It reads `result` only, and fits nothing."""

    has_input_section: ClassVar[bool] = False
    """Whether `build_sections` yields `build_input_section` itself. If not, that section is appended."""
    plots_spectra: ClassVar[bool] = False
    """Whether `build_sections` draws the spectra itself. If not, they get a section of their own."""

    describes_imputation: ClassVar[bool] = False
    """Whether `build_methods` says how missing values were treated. If not, that follows from the model."""
    describes_batches: ClassVar[bool] = False
    """Whether `build_summary` gives the performance on a new batch. If not, that follows the headline."""

    def __init__(self, result: R) -> None:
        self.result = result

    @abstractmethod
    def build_summary(self) -> list[str]:
        """Return the answer in plain sentences, the headline first."""

    @abstractmethod
    def build_sections(self) -> Iterable[Section]:
        """Return the sections that follow the summary and the notices."""

    @abstractmethod
    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the sheets of the workbook by title (31 characters at most). The index is not shown."""

    def compare_test_metrics(self) -> list[MetricComparison]:
        """Return the headline's metrics beside those of the test set. A contradiction leads the summary."""
        return []

    def build_methods(self) -> str:
        """Return the command's part of the methods paragraph, which follows the account of the input."""
        return ""

    def build_files(self) -> dict[str, str]:
        """Return the text of further files for the results directory, by file name."""
        return {}


def build_input_section(data: DatasetInfo, collapsed: bool = True) -> Section:
    """Return the section on the input's layout, its classes and the role of each column."""
    size = data.describe()
    items: list[Item] = [
        f"{data.origin.name}: {size['samples']:,} samples with {len(data.features):,} variables.",
        *data.origin.layout,
    ]
    if len(data.classes):
        items.append(pd.DataFrame({"Class": data.classes, "Samples": list(size["classes"].values())}))
    columns = sorted(
        data.origin.columns, key=lambda column: (column.role == "feature", not column.missing_count)
    )
    is_complete = [column.role == "feature" and not column.missing_count for column in columns]
    if sum(is_complete) > _MAX_LISTED_FEATURES:
        names = [column.name for column in compress(columns, is_complete)]
        columns = columns[: -len(names)]
        items.append(
            f"The table leaves out {len(names):,} variables without missing values, from {names[0]} to "
            f"{names[-1]}."
        )
    if columns:
        rows = [(column.name, column.role, column.reason, column.missing_count) for column in columns]
        items.append(pd.DataFrame(rows, columns=["Column", "Role", "Reason", "Missing values"]))
    return Section(INPUT_SECTION_TITLE, items, collapsed)
