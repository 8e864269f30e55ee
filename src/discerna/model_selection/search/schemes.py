"""The schemes of cross-validation that a search can use, from the most thorough to the cheapest."""

from dataclasses import dataclass

import numpy as np

from discerna.core.dataset import Dataset
from discerna.core.events import notify
from discerna.model_selection.budget import BUDGET
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.splits import Splits

# Without the pairs of blocks, a block's labels affect its own selection, by less as the specimens increase.
# `benchmarks/estimate_bias.py` measures the effect.
_MIN_UNPAIRED_SPECIMENS = 800
"""From this number of specimens, the pairs of blocks may be omitted. At 400 that adds 0.02 on pure noise."""

_MAX_PAIRED_SPECIMENS = 1200
"""From this number of specimens the pairs of blocks are always omitted, since they change too little."""

# Holding out two blocks must leave specimens to train on, in the smallest and in the median class.
_MIN_PAIRED_CLASS_SPECIMENS = 3
_MIN_PAIRED_MEDIAN_SPECIMENS = 4

_MAX_SMALL_TABLE_SPECIMENS = 400
"""With fewer specimens, the ranking of classifiers changes with the size of the training sets."""

_DEFAULT_FOLDS = 10
_REDUCED_FOLDS = 5
_REDUCED_PAIRED_FOLDS = (8, 6, _REDUCED_FOLDS)


@dataclass(frozen=True, eq=False)
class ValidationScheme:
    """The folds of a search, and the inner folds of its nested cross-validation.

    Attributes
    ----------
    folds : int, "loo" or Splits
        The ordinary folds, or their number.
    max_seconds : float
        The estimated time above which the next scheme is used, if there is one.
    holds_out_pairs : bool
        Whether each pair of blocks is held out too.
    merges_folds : bool
        Whether the folds are merged into at most five blocks, whose pairs do not count in the ranking.
    """

    folds: int | str | Splits
    max_seconds: float
    holds_out_pairs: bool = False
    merges_folds: bool = False


def list_schemes(
    data: Dataset, settings: SearchSettings, specimen_counts: np.ndarray, is_nested: bool
) -> list[ValidationScheme]:
    """Return the schemes to try in turn. `specimen_counts` has one entry for each class."""
    n_specimens, is_regression = specimen_counts.sum(), len(data.classes) == 1
    use_pairs = bool(
        is_nested
        and specimen_counts.min() >= _MIN_PAIRED_CLASS_SPECIMENS
        and np.median(specimen_counts) >= _MIN_PAIRED_MEDIAN_SPECIMENS
        and n_specimens < _MAX_PAIRED_SPECIMENS
    )
    # A search that the user has narrowed gets more time, so that it usually keeps all folds.
    seconds = BUDGET.thorough_search_seconds if settings.is_default_space else BUDGET.base_search_seconds
    if is_regression:  # it has closed forms, whose time fewer folds hardly reduce
        seconds = BUDGET.get_search_seconds(data.X.size)
    fold_options = [settings.folds] if settings.folds else _list_fold_counts(data, specimen_counts, use_pairs)
    if use_pairs and not (is_regression or settings.fixes_splits):
        # The pairs of fewer than ten blocks leave training sets so small that they worsen the ranking.
        max_folds, min_folds = fold_options[0], fold_options[-1]
        schemes = [ValidationScheme(max_folds, seconds, True)] if max_folds == _DEFAULT_FOLDS else []
        if n_specimens < _MAX_SMALL_TABLE_SPECIMENS:
            schemes.append(ValidationScheme(max_folds, BUDGET.small_table_seconds, True, merges_folds=True))
        schemes.append(ValidationScheme(min_folds, seconds, True, merges_folds=True))
    else:
        schemes = [ValidationScheme(folds, seconds, use_pairs) for folds in fold_options]
    if use_pairs and n_specimens >= _MIN_UNPAIRED_SPECIMENS:
        schemes.append(ValidationScheme(fold_options[-1], seconds))
    return schemes


def _list_fold_counts(data: Dataset, specimen_counts: np.ndarray, use_pairs: bool) -> list[int]:
    """Return the default number of folds, followed by the smaller numbers to try if it is too slow."""
    # One small class should not cost all others a large fraction of their training samples.
    min_folds = min(_REDUCED_FOLDS, specimen_counts.max())
    n_folds = int(min(_DEFAULT_FOLDS, max(specimen_counts.min(), min_folds)))
    if n_folds < _DEFAULT_FOLDS and len(data.classes) > 1:
        notify(
            f"Class {data.classes[specimen_counts.argmin()]} has only {specimen_counts.min()} specimens, so "
            f"the folds were reduced to {n_folds}."
        )
    reduced_counts = _REDUCED_PAIRED_FOLDS if use_pairs else (_REDUCED_FOLDS,)
    return [n_folds, *(count for count in reduced_counts if count < n_folds)]
