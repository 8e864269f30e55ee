"""The test, fold change and AUC of each variable, and the stability of their ranking."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from discerna.commands.biomarkers.design import Design
from discerna.commands.biomarkers.variables import Variables
from discerna.model_selection.metrics import compute_auc_interval
from discerna.model_selection.splits import make_splits
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.threads import split_into_blocks
from discerna.numerics.univariate import (
    RANK_TOLERANCE,
    TAIL_PROBABILITY,
    compute_auc,
    compute_design_basis,
    compute_q_values,
)

HALF_SAMPLE_COUNT = 100
"""With this many resamples, a frequency has a standard error of at most 0.05."""
_MAX_BLOCK_ELEMENTS = 2**20
_MAX_BASIS_ELEMENTS = 2**22
_MAX_LOG2_FOLD_CHANGE = 100
"""A larger value comes from a variable that is no logarithm, and would overflow."""


def compute_effects(design: Design, variables: Variables, reference: int) -> pd.DataFrame:
    """Return a row for each variable, in their order, with its test and its effect sizes.

    The effects compare `reference` with the class that differs most from it. The interval of the fold change
    allows for that choice by Bonferroni's correction.
    """
    values = design.average_replicates(variables.values)
    logs = variables.compute_log2_amounts()
    logs = values if logs is variables.values else design.average_replicates(logs)
    blocks = split_into_blocks(values.shape[1], len(values), _MAX_BLOCK_ELEMENTS)
    table = pd.concat(
        [_compute_block(design, values[:, block], logs[:, block], reference) for block in blocks],
        ignore_index=True,
    )
    table.insert(0, "variable", variables.names)
    table.insert(
        table.columns.tolist().index("p_value") + 1, "q_value", compute_q_values(table["p_value"].to_numpy())
    )
    return table


def draw_half_samples(design: Design, seed: int) -> np.ndarray:
    """Return masks (HALF_SAMPLE_COUNT, n_observations) of complementary, stratified half-samples."""
    fold_indices = make_splits(2, design.y, design.subjects, HALF_SAMPLE_COUNT // 2, seed).fold_indices
    return np.vstack([fold_indices == 0, fold_indices == 1])


def rank_variables(
    X: np.ndarray, terms: np.ndarray, n_nuisance: int, masks: np.ndarray, count: int
) -> np.ndarray:
    """Return the indices (n_subsets, count) of the leading variables in each subset of the observations.

    They are ranked by the partial eta^2 of the class: the proportion of the sum of squares left after
    regression on the first `n_nuisance` columns of `terms` (n, d), which the others explain. `X` (n, p)
    is centered and complete, and `masks` is (n_subsets, n). One matrix product serves many subsets.
    """
    rankings = []
    for block in split_into_blocks(len(masks), terms.size + X.shape[1], _MAX_BASIS_ELEMENTS):
        subset_terms = masks[block, :, None] * terms
        nuisance = compute_design_basis(subset_terms[..., :n_nuisance])[0]
        class_terms = subset_terms[..., n_nuisance:]
        bases = np.concatenate(
            [nuisance, compute_design_basis(class_terms - nuisance @ (nuisance.mT @ class_terms))[0]], 2
        )
        stacked_bases, weights = bases.mT.reshape(-1, len(X)), masks[block].astype(float)
        scores = np.empty((len(bases), X.shape[1]))
        for columns in split_into_blocks(X.shape[1], max(stacked_bases.shape), _MAX_BLOCK_ELEMENTS):
            squares = (stacked_bases @ X[:, columns]).reshape(len(bases), terms.shape[1], -1) ** 2
            total = weights @ X[:, columns] ** 2
            remaining = total - squares[:, :n_nuisance].sum(axis=1)
            remaining[remaining < RANK_TOLERANCE * total] = 0
            scores[:, columns] = squares[:, n_nuisance:].sum(axis=1) * invert_or_zero(remaining)
        rankings.append(np.argsort(-scores, axis=1, kind="stable")[:, :count].copy())
    return np.vstack(rankings)


def _compute_block(design: Design, values: np.ndarray, logs: np.ndarray, reference: int) -> pd.DataFrame:
    comparison = design.compare_classes(values, reference)
    magnitudes = np.nan_to_num(np.abs(comparison.differences), nan=-1)
    magnitudes[reference] = -2
    class_indices = magnitudes.argmax(axis=0)
    contrasts = class_indices, np.arange(values.shape[1])
    differences = comparison.differences[contrasts]

    is_same = np.shares_memory(values, logs)
    log_comparison = comparison if is_same else design.compare_classes(logs, reference)
    quantiles = -stdtrit(log_comparison.dof[contrasts], TAIL_PROBABILITY / (design.n_classes - 1))
    margins = quantiles * log_comparison.standard_errors[contrasts]
    log_ratios = log_comparison.differences[contrasts] + np.array([np.zeros_like(margins), -margins, margins])
    fold_changes = np.exp2(np.where(np.abs(log_ratios) < _MAX_LOG2_FOLD_CHANGE, log_ratios, np.nan))

    auc_statistics = np.empty((4, values.shape[1]))
    for class_index in np.unique(class_indices):
        rows, columns = np.isin(design.y, [class_index, reference]), class_indices == class_index
        oriented = values[np.ix_(rows, columns)] * np.where(differences[columns] < 0, -1, 1)
        auc_statistics[:, columns] = compute_auc(oriented, design.y[rows] == class_index, design.strata[rows])
    areas = [auc_statistics[0], *compute_auc_interval(*auc_statistics)]
    return pd.DataFrame(
        {
            "class": design.samples.classes.astype(str)[class_indices],
            "direction": np.select([differences > 0, differences < 0], ["up", "down"], ""),
            **dict(zip(("fold_change", "fold_change_low", "fold_change_high"), fold_changes)),
            "difference": differences,
            "p_value": comparison.p_values,
            **dict(zip(("auc", "auc_low", "auc_high"), areas)),
            "observations": (~np.isnan(values)).sum(axis=0),
            "pooled_variance": comparison.pooled_mask,
        }
    )
