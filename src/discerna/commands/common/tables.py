"""Builders of the tables that several commands report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from discerna.core.dataset import Dataset, DatasetInfo
from discerna.model_selection.metrics import compute_sensitivities, compute_specificities
from discerna.models.base import Model
from discerna.reporting.sections import Item
lazy from discerna.model_selection.search.pipeline_spec import SkippedCandidate


@dataclass(frozen=True, eq=False)
class CaptionedTable:
    """A table with its `title` in the workbook, and the `caption` that precedes it in the report."""

    title: str
    table: pd.DataFrame
    caption: str = ""


def index_tables(tables: Iterable[CaptionedTable]) -> dict[str, pd.DataFrame]:
    """Return the tables by title, as sheets of the workbook."""
    return {table.title: table.table for table in tables}


def list_table_items(tables: Iterable[CaptionedTable]) -> list[Item]:
    """Return the items of a section: each table, preceded by its caption if it has one."""
    items: list[Item] = []
    for table in tables:
        if table.caption:
            items.append(table.caption)
        items.append(table.table)
    return items


def build_skipped_table(skipped: Sequence[SkippedCandidate]) -> pd.DataFrame:
    """Return a row for each candidate that did not run."""
    return pd.DataFrame(
        {
            "Method": [candidate.method for candidate in skipped],
            "Preprocessing": [candidate.preprocessing for candidate in skipped],
            # The inferred string dtype would convert each Message to str, and lose its option references.
            "Reason": pd.Series([candidate.reason for candidate in skipped], dtype=object),
        }
    )


def build_confusion_table(confusion_matrix: np.ndarray, classes: np.ndarray) -> pd.DataFrame:
    """Return a table with a row for each true class and a column for each predicted class."""
    table = pd.DataFrame(confusion_matrix, columns=[f"Predicted {name}" for name in classes])
    table.insert(0, "True class", classes)
    return table


def build_class_table(confusion_matrix: np.ndarray, classes: np.ndarray) -> pd.DataFrame:
    """Return the sensitivity, the specificity and the type I and II error rates of each class."""
    sensitivities = compute_sensitivities(confusion_matrix)
    specificities = compute_specificities(confusion_matrix)
    return pd.DataFrame(
        {
            "Class": classes,
            "Samples": confusion_matrix.sum(axis=1),
            "Sensitivity": sensitivities,
            "Specificity": specificities,
            "Type I error": 1 - sensitivities,
            "Type II error": 1 - specificities,
        }
    )


def build_verdict_table(model: Model, samples: Dataset) -> pd.DataFrame:
    """Return the output of `model.predict`, with the true class as its second column if that is known."""
    table = model.predict(samples)
    if samples.y is not None:
        table.insert(1, "class", samples.y)
    return table


def build_sample_table(data: DatasetInfo, columns: Mapping[str, np.ndarray]) -> pd.DataFrame:
    """Return `columns`, preceded by each sample's ID, its row number (IDs may repeat) and its class."""
    identifiers = {"Sample": data.ids}
    if not np.array_equal(data.ids, data.row_numbers):
        identifiers["Row"] = data.row_numbers
    if data.y is not None:
        identifiers["Class"] = data.y
    return pd.DataFrame({**identifiers, **columns}, copy=False)


def build_term_table(terms: Sequence[str], function_names: Sequence[str], values: np.ndarray) -> pd.DataFrame:
    """Return a column for each function, with the coefficients of `terms` and then the constant.

    `values` has shape (n_functions, n_terms + 1).
    """
    table = pd.DataFrame(values.T, columns=list(function_names))
    table.insert(0, "Term", [*terms, "(constant)"])
    return table


def build_variable_table(names: Sequence[str], values: np.ndarray, columns: Sequence[str]) -> pd.DataFrame:
    """Return `values`, of shape (len(names), len(columns)), preceded by the variables' `names`."""
    table = pd.DataFrame(values, columns=list(columns))
    table.insert(0, "Variable", list(names))
    return table
