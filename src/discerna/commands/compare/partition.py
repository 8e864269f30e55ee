"""Partitioning the samples into the training, search, holdout, test and unlabeled sets."""

from dataclasses import dataclass

import numpy as np

from discerna.commands.common.class_selection import select_classes
from discerna.commands.common.labeled import select_training_samples
from discerna.commands.common.missing_values import count_missing_values
from discerna.commands.compare.missingness import select_missing_flags
from discerna.commands.compare.options import SearchOptions
from discerna.commands.compare.training_split import split_samples
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.messages import Option
from discerna.io.missing_flags import append_missing_flags
from discerna.model_selection.sampling import draw_balanced_sample, select_class_fractions

MAX_FULL_SEARCH_SAMPLES = 8000
"""A larger training set is searched on a subsample, and the choice is evaluated on a holdout set."""
SEARCH_SAMPLE_SIZE = 6000
"""The size of that subsample, unless the classes are too many for it."""

_MIN_SEARCH_SAMPLES_PER_CLASS = 30
_MAX_SEARCH_SIZE_RATIO = 4
"""Whole specimens are drawn, so the subsample is capped at this multiple of `MAX_FULL_SEARCH_SAMPLES`."""
_MAX_HOLDOUT_SAMPLES = 20_000
_MAX_HOLDOUT_FRACTION = 0.2


@dataclass(frozen=True, kw_only=True, eq=False)
class Partition:
    """The roles of the samples in a comparison.

    Attributes
    ----------
    training : Dataset
        The samples that the final model is fitted on.
    search : Dataset
        The samples that the candidates are ranked on: `training`, or a subsample of it.
    holdout_mask : ndarray of shape (len(training),) or None
        If `search` is a subsample, the samples outside it on which performance is estimated.
    test : Dataset or None
        The test set.
    unlabeled : Dataset or None
        The samples without a label.
    """

    training: Dataset
    search: Dataset
    holdout_mask: np.ndarray | None = None
    test: Dataset | None = None
    unlabeled: Dataset | None = None


def partition_samples(
    data: Dataset, options: SearchOptions, test: Dataset | None, seed: int, adds_flags: bool = True
) -> Partition:
    """Apply the options `classes` and `split`, and subsample a large training set for the search.

    Without `adds_flags`, no flags of missing values are appended, so the features stay those of `data`.
    """
    data = select_classes(data, options.classes)
    training = select_training_samples(data)
    if options.split is not None:
        if test is not None:
            raise DiscernaError(t"Specify {Option('split')} or {Option('test')}, not both.")
        training, test = split_samples(training, options.split, has_declared_groups=data.groups is not None)
        training = select_training_samples(training)
    missing_count = count_missing_values(training.X)
    if missing_count:
        notify(
            f"{missing_count:,} values are missing. The search imputes them without the labels, or "
            "interpolates along the spectrum."
        )
    unlabeled_mask = data.codes < 0
    unlabeled = data.take(unlabeled_mask) if unlabeled_mask.any() else None
    if adds_flags and (flags := select_missing_flags(training)):
        training = append_missing_flags(training, flags)
        test = None if test is None else append_missing_flags(test, flags)

    search, holdout_mask = training, None
    if len(training) > MAX_FULL_SEARCH_SAMPLES:
        fractions = _MAX_HOLDOUT_SAMPLES / len(training.classes) / training.class_counts
        holdout_mask = select_class_fractions(training, np.minimum(_MAX_HOLDOUT_FRACTION, fractions), seed)
        search = _draw_search_sample(training, np.flatnonzero(~holdout_mask), seed)
    return Partition(
        training=training, search=search, holdout_mask=holdout_mask, test=test, unlabeled=unlabeled
    )


def _draw_search_sample(training: Dataset, available_indices: np.ndarray, seed: int) -> Dataset:
    """Draw a class-balanced search set from the samples of `training` at `available_indices`."""
    # The draw needs no measurements, and a copy of them might not fit in memory.
    available = training.get_info().take(available_indices)
    n_samples = max(SEARCH_SAMPLE_SIZE, _MIN_SEARCH_SAMPLES_PER_CLASS * len(available.classes))
    indices = available_indices[draw_balanced_sample(available, n_samples, seed)]
    max_samples = _MAX_SEARCH_SIZE_RATIO * MAX_FULL_SEARCH_SAMPLES
    if len(indices) > max_samples:
        indices = indices[np.sort(np.random.default_rng(seed).permutation(len(indices))[:max_samples])]
    return select_training_samples(training.take(indices))
