"""The decision whether a command reads its file in chunks.

It depends on the size of the file and on the options, never on the free memory, so a run is reproducible.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import compress
from pathlib import Path

import pandas as pd

from discerna.commands.common.class_selection import find_control_classes
from discerna.commands.common.labeled import mask_class_dependent_missing
from discerna.commands.common.non_detects import find_non_detect_features
from discerna.commands.common.options import LEAVE_ONE_OUT, parse_fold_count
from discerna.commands.common.replicates import find_replicates
from discerna.core import limits
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.io.options import NO_GROUPS, PREPARATION_OPTION_NAMES, ReadOptions
from discerna.io.partitions import PartitionedSource, estimate_cell_count
from discerna.model_selection.data_source import RequiresInMemoryError
from discerna.numerics.near_duplicates import hash_rows
lazy from discerna.model_selection.chunked.source import DEFAULT_FOLDS, ChunkedSource

MAX_IN_MEMORY_CELLS = 200_000_000
"""A file with more cells of Parquet, or eight times as many bytes of text, is read in chunks if possible."""


@dataclass(frozen=True)
class ChunkedRead:
    """How a command reads a file in chunks.

    Attributes
    ----------
    labeled : bool
        Whether the command cross-validates classifiers on the labeled samples. If False, it models
        the complete samples, without their classes.
    folds : str or None
        The value of the option `folds`.
    class_scatter : bool
        Whether a scatter matrix is needed for each class.
    check : callable or None
        Validates the options against the first chunk, so that an error does not wait for a whole pass.
    """

    labeled: bool
    folds: str | None = None
    class_scatter: bool = False
    check: Callable[[Dataset], object] | None = None


def require_unset(options: object, *names: str) -> None:
    """Raise RequiresInMemoryError if any of the options `names` is set."""
    for name in names:
        if (value := getattr(options, name)) and (name, value) != ("non_detects", "no"):
            raise RequiresInMemoryError(t"{Option(name)} needs all samples in memory")


def open_large_file(
    path: str, read_options: ReadOptions, seed: int, plan_read: Callable[[], ChunkedRead]
) -> ChunkedSource | None:
    """Make the first pass over a large file, or return None if the file is to be read whole.

    `plan_read` raises RequiresInMemoryError if the command or its options rule out chunks.
    """
    n_cells = estimate_cell_count(path)
    if n_cells <= MAX_IN_MEMORY_CELLS:
        return None
    try:
        plan = plan_read()
        require_unset(read_options, "labels", "batch", *PREPARATION_OPTION_NAMES)
        if read_options.label_case == "keep":
            raise RequiresInMemoryError(t"{Option('label_case', 'keep')} needs all samples in memory")
        n_folds = _get_fold_count(plan)
        file = PartitionedSource.open(path, read_options)
        if plan.check is not None:
            plan.check(file.first_chunk)
        with collect_notices() as notices:  # reading the file whole would give its own
            source = ChunkedSource(file, n_folds, seed, plan.labeled, plan.class_scatter)
            _check_sample(source.data, read_options, plan.labeled)
        for notice in notices:
            notify(notice)
        if plan.labeled:
            _notify_of_labeled_source(source)
        else:
            _drop_incomplete_samples(source)
    except RequiresInMemoryError as cause:
        name = Path(path).name
        if n_cells > limits.MAX_CELLS:
            raise DiscernaError(
                t"{name} is too large to hold in memory, and {cause}. Use a subset of the file, or an "
                t"analysis that reads it in chunks: fit and compare with lda, qda, rda, prototype, canonical "
                t"or plsda; discriminant; pca; factor; predict."
            ) from None
        notify(t"{name} is large, but was read whole, because {cause}.")
        return None
    return source


def _check_sample(sample: Dataset, read_options: ReadOptions, labeled: bool) -> None:
    """Raise RequiresInMemoryError if an analysis in memory would alter or group the samples.

    `sample` is drawn from the whole file, with its metadata and in runs of adjacent rows.
    """
    if read_options.non_detects is None and find_non_detect_features(sample).any():
        raise RequiresInMemoryError(
            t"its empty cells look like non-detects, which {Option('non_detects', 'no')} would deny"
        )
    if not labeled:
        return
    if len(controls := sample.classes[find_control_classes(sample)]):
        option = Option("exclude_classes", ",".join(controls))
        raise RequiresInMemoryError(t"it has quality controls or blanks, which {option} would leave out")
    if (masked := mask_class_dependent_missing(sample)) is not sample:
        names = format_list(compress(sample.features, pd.isna(masked.X).all(axis=0)))
        raise RequiresInMemoryError(t"one class lacks {names}, which {Option('drop')} would leave out")
    # Exact copies already share a fold.
    distinct = sample.take(~pd.Index(hash_rows(sample.X)).duplicated())
    if descriptions := find_replicates(distinct)[0]:
        raise RequiresInMemoryError(
            t"its rows are {descriptions[0]}, and {Option('group')} neither names their specimens nor is "
            t"{NO_GROUPS!r}"
        )


def _get_fold_count(plan: ChunkedRead) -> int:
    if not plan.labeled:
        return 1
    n_folds = DEFAULT_FOLDS if plan.folds is None else parse_fold_count(plan.folds)
    if n_folds is None:
        raise RequiresInMemoryError(t"{Option('folds', LEAVE_ONE_OUT)} needs all samples in memory")
    return n_folds


def _notify_of_labeled_source(source: ChunkedSource) -> None:
    if source.n_unlabeled:
        notify(
            f"{source.n_unlabeled:,} samples have no label, and were excluded. To classify them, "
            "use `discerna predict`."
        )
    if source.missing_count:
        notify(
            f"{source.missing_count:,} values are missing. They were imputed from a random sample, "
            "or along the spectrum."
        )


def _drop_incomplete_samples(source: ChunkedSource) -> None:
    if 2 * source.n_incomplete > source.n_samples:
        raise RequiresInMemoryError(
            "only complete samples are used when reading in chunks, while "
            f"{source.n_incomplete:,} of {source.n_samples:,} have missing values"
        )
    if source.n_incomplete:
        notify(
            f"{source.n_incomplete:,} samples have missing values. In a file of this size they are excluded."
        )
    source.drop_incomplete_samples()
