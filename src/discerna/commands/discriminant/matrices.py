"""The class and pooled covariance matrices and the correlation matrix, with their tables and figure."""

import math
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import pandas as pd

from discerna.commands.common.tables import CaptionedTable, list_table_items
from discerna.commands.discriminant.fitting import impute_missing, select_features
from discerna.commands.discriminant.screening import MIN_CORRELATION
from discerna.core.dataset import Dataset
from discerna.core.formatting import format_list
from discerna.core.storable import storable
from discerna.estimators.discriminant.linear_rule import compute_pooled_dof
from discerna.estimators.discriminant.manova import select_feature_stats
from discerna.figures.base import TEXT_COLOR, Figure, plot_heatmap
from discerna.numerics.scatter import ClassStats, compute_class_stats
from discerna.reporting.sections import Item, Section

# The matrices grow with the square of the number of variables. These limits keep them within one sheet each.
_MAX_FEATURES = 100
_MAX_COVARIANCE_ELEMENTS = 90_000
# A larger table is left to the workbook.
_MAX_DISPLAYED_FEATURES = 20
_HEATMAP_HEIGHT_PX = 560


class CovariancesEntry(TypedDict):
    """The entry `covariances` of results.json: the `pooled` matrix, and that of each class by its name."""

    variables: list[str]
    pooled: np.ndarray
    classes: dict[str, np.ndarray]


class CorrelationsEntry(TypedDict):
    """The entry `correlations` of results.json: Pearson's r over all samples, NaN for a constant variable."""

    variables: list[str]
    matrix: np.ndarray


@storable("discriminant.matrices")
@dataclass(frozen=True, kw_only=True, eq=False)
class VariableMatrices:
    """The unshrunk covariances and the correlations of all `n_features` variables, or of the strongest."""

    n_features: int
    covariances: CovariancesEntry
    correlations: CorrelationsEntry


def compute_variable_matrices(
    data: Dataset, ranking: np.ndarray, source_stats: ClassStats | None
) -> VariableMatrices:
    """Compute the matrices of as many of the features in `ranking` as the limits allow, in column order.

    If `data` is a sample of a chunked source, `source_stats` may hold the scatter of each of its classes.
    """
    n_classes = len(data.classes)
    indices = np.sort(ranking[: min(_MAX_FEATURES, math.isqrt(_MAX_COVARIANCE_ELEMENTS // (n_classes + 1)))])
    if source_stats is None:
        X = impute_missing(select_features(data, indices)).X
        stats = compute_class_stats(X, data.codes, n_classes, True)
    else:
        stats = select_feature_stats(source_stats, indices)
    names = [data.features[index] for index in indices]
    class_covariances = stats.scatter / (stats.counts - 1)[:, None, None]
    total_squares = stats.moments.total_squares
    scale = np.sqrt(np.where(total_squares > 0, total_squares, np.nan))
    return VariableMatrices(
        n_features=len(data.features),
        covariances={
            "variables": names,
            "pooled": stats.within / compute_pooled_dof(stats.counts),
            "classes": dict(zip(map(str, data.classes), class_covariances)),
        },
        correlations={"variables": names, "matrix": np.clip(stats.total / scale / scale[:, None], -1, 1)},
    )


def build_matrix_tables(matrices: VariableMatrices) -> list[CaptionedTable]:
    """Return the correlation matrix, the pooled covariance matrix and the stacked class covariances."""
    covariances, names = matrices.covariances, np.array(matrices.correlations["variables"], dtype=object)
    correlation_table = _build_matrix_table(names, matrices.correlations["matrix"])
    partners = [format_list(names[row_mask]) for row_mask in _find_high_correlations(matrices)]
    correlation_table.insert(len(names) + 1, f"|r| > {MIN_CORRELATION} with", partners, allow_duplicates=True)
    class_table = _build_matrix_table(names, np.vstack(list(covariances["classes"].values())))
    class_names = np.repeat(list(covariances["classes"]), len(names))
    class_table.insert(0, "Class", class_names, allow_duplicates=True)
    return [
        CaptionedTable("Correlation matrix", correlation_table, "Pearson correlations over all samples:"),
        CaptionedTable(
            "Pooled covariance matrix",
            _build_matrix_table(names, covariances["pooled"]),
            "The pooled within-class covariance matrix, with divisor n − K for K classes:",
        ),
        CaptionedTable(
            "Class covariance matrices",
            class_table,
            "The covariance matrix of each class, with divisor n − 1:",
        ),
    ]


def build_matrix_section(matrices: VariableMatrices) -> Section:
    """Return a collapsed section with the correlation heatmap and, for few variables, the tables."""
    n_listed = len(matrices.correlations["variables"])
    items: list[Item] = []
    if n_listed < matrices.n_features:
        items.append(
            f"The matrices cover the {n_listed} of {matrices.n_features:,} variables with the largest F."
        )
    if n_listed > _MAX_DISPLAYED_FEATURES:
        items.append("The workbook and results.json hold the correlation and covariance matrices.")
    if n_listed > 1:
        items.append(_plot_correlations(matrices))
    if n_listed <= _MAX_DISPLAYED_FEATURES:
        items += list_table_items(build_matrix_tables(matrices))
    return Section("Correlation and covariance matrices", items, collapsed=True)


def _find_high_correlations(matrices: VariableMatrices) -> np.ndarray:
    matrix = matrices.correlations["matrix"]
    return (np.abs(matrix) > MIN_CORRELATION) & ~np.eye(len(matrix), dtype=bool)


def _build_matrix_table(names: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """Label one or more square matrices that are stacked in `values`."""
    table = pd.DataFrame(values, columns=names)
    table.insert(0, "Variable", np.resize(names, len(values)), allow_duplicates=True)
    return table


def _plot_correlations(matrices: VariableMatrices) -> Figure:
    """Plot the correlation matrix, with an outline around each region of highly correlated pairs."""
    names, matrix = matrices.correlations["variables"], matrices.correlations["matrix"]
    high_mask = _find_high_correlations(matrices)
    is_large = len(names) > _MAX_DISPLAYED_FEATURES
    if is_large:  # the diagonal would cut each band of adjacent variables in two
        np.fill_diagonal(high_mask, high_mask.any(axis=1))
    high_mask = np.pad(high_mask, 1)
    # The mask is symmetric, so the vertical edges of its cells are the horizontal ones, transposed.
    rows, columns = np.nonzero(high_mask[1:] != high_mask[:-1])
    separators = np.full(len(rows), np.nan)
    x = np.column_stack([columns - 1.5, columns - 0.5, separators]).ravel()
    y = np.column_stack([rows - 0.5, rows - 0.5, separators]).ravel()
    note = f"Outlined: |r| > {MIN_CORRELATION}" if len(rows) else f"No pair has |r| > {MIN_CORRELATION}"
    figure = plot_heatmap("Correlation matrix", matrix, names, names, note=note, height=_HEATMAP_HEIGHT_PX)
    figure["data"][0] |= {"zmin": -1 if np.nanmin(matrix) < 0 else 0, "zmax": 1}
    if is_large:
        figure["data"][0] |= {"xgap": 0, "ygap": 0}
    outline = {"type": "scatter", "mode": "lines", "line": {"color": TEXT_COLOR, "width": 2}}
    figure["data"].append(outline | {"x": np.r_[x, y], "y": np.r_[y, x], "hoverinfo": "skip"})
    figure["layout"]["showlegend"] = False
    figure["layout"]["xaxis"]["tickangle"] = -45
    tick_step = math.ceil(len(names) / _MAX_DISPLAYED_FEATURES)
    for name, limits in (("xaxis", [-0.55, len(names) - 0.45]), ("yaxis", [len(names) - 0.45, -0.55])):
        axis = figure["layout"][name]
        axis |= {key: axis[key][::tick_step] for key in ("tickvals", "ticktext")}
        axis |= {"autorange": False, "range": limits}
    return figure
