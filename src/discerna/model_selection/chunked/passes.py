"""The passes over a partitioned file. Each processes one partition, and its results can be merged."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from discerna.core import limits
from discerna.core.base import Step
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices
from discerna.core.messages import Option
from discerna.core.pipeline import apply_steps
from discerna.io.class_labels import make_class_key
from discerna.io.partitions import Partition, PartitionReader
from discerna.model_selection.chunked.sampling import FoldAssigner, Reservoir, SpecimenSketch
from discerna.model_selection.data_source import Ensemble
from discerna.model_selection.job import IMPUTERS
from discerna.model_selection.metrics import MetricAccumulator
from discerna.numerics.scatter import ClassStats, compute_class_stats

MAX_CLASSES = 200
"""The largest number of classes, for each of which every fold keeps statistics."""

MAX_SCATTER_ELEMENTS = 40_000_000
"""The largest number of elements in the scatter matrices of all folds: 320 MB."""

METADATA_PREFIX = "metadata:"
"""Precedes the name of a metadata column among the columns of the random sample."""

_MAX_NOTICES = 20

_VARIABLE_TEXT = re.compile(r"\d[\d,.]*|s\b| ")
"""Numbers, plural endings and spaces: what differs between the same notice from different chunks."""


@dataclass(frozen=True, eq=False)
class PassConfig:
    """All that a worker needs for a pass.

    Attributes
    ----------
    reader : PartitionReader
        Reads the chunks of a partition.
    assigner : FoldAssigner
        Assigns the samples to folds.
    labeled : bool
        If True, samples without a label are skipped. If False, the statistics have one class.
    class_scatter : bool
        Whether to keep a scatter matrix for each class, if they fit in memory.
    sample_size : int
        The size of the random sample.
    steps : sequence of Step
        Fitted steps that are applied to the samples. Unless the first is an imputer, samples with
        missing values are excluded from the statistics.
    with_metadata : bool
        Whether the random sample includes the columns that are not features.
    """

    reader: PartitionReader
    assigner: FoldAssigner
    labeled: bool
    class_scatter: bool
    sample_size: int
    steps: Sequence[Step] = ()
    with_metadata: bool = False


class FileSummary:
    """The counts, a random sample and the class statistics of each fold, for part of a file.

    Classes are numbered in order of appearance.

    Attributes
    ----------
    class_names : dict of str to str
        The first spelling of each class, by its key.
    fold_class_counts : ndarray of shape (n_folds, max_classes)
        The number of samples of each class in each fold.
    fold_stats : dict of int to ClassStats
        The statistics of the samples that each fold holds out.
    missing_counts : ndarray of shape (n_features,), or 0
        The number of missing values of each feature.
    seen_class_keys : set of str
        The keys of all classes, including those that the reading options exclude.
    """

    def __init__(self, config: PassConfig) -> None:
        self.labeled = config.labeled
        self.class_scatter = config.class_scatter
        self.n_folds = config.assigner.n_folds
        self.class_names: dict[str, str] = {}
        max_classes = MAX_CLASSES if self.labeled else limits.MAX_CLASSES
        self.fold_class_counts = np.zeros((self.n_folds, max_classes), int)
        self.fold_stats: dict[int, ClassStats] = {}
        self.n_unlabeled = 0
        self.n_incomplete = 0
        self.missing_counts: np.ndarray | int = 0
        self.reservoir = Reservoir(config.sample_size)
        self.specimen_sketch = SpecimenSketch()
        self.notices: dict[str, str] = {}
        self.seen_class_keys: set[str] = set()

    @property
    def n_classes(self) -> int:
        """The number of classes in the statistics."""
        return len(self.class_names) if self.labeled else 1

    def add_chunk(self, chunk: Dataset, config: PassConfig) -> None:
        """Add the samples of a chunk."""
        self.n_unlabeled += int((chunk.codes < 0).sum())
        if self.labeled and chunk.codes.min() < 0:
            chunk = chunk.take(chunk.codes >= 0)
        if not len(chunk):
            return
        y_encoded = self._register_classes(chunk.classes.tolist())[chunk.codes]
        if self.labeled:
            specimen_hashes = config.assigner.hash_specimens(chunk)
            self.specimen_sketch.add(specimen_hashes, y_encoded)
        else:
            specimen_hashes = np.zeros(len(chunk), np.uint64)
        fold_indices = config.assigner.assign_folds(specimen_hashes)
        counts = self.fold_class_counts
        flat_indices = (fold_indices.astype(int) * counts.shape[1] + y_encoded)[y_encoded >= 0]
        counts += np.bincount(flat_indices, minlength=counts.size).reshape(counts.shape)
        columns = {
            "X": chunk.X,
            "ids": chunk.ids,
            "row_numbers": chunk.row_numbers,
            "y_encoded": y_encoded,
            "specimen_hashes": specimen_hashes,
            "sampling_keys": config.assigner.compute_sampling_keys(chunk),
            **{METADATA_PREFIX + name: values for name, values in chunk.metadata.items()},
        }
        if chunk.groups is not None:
            columns["groups"] = chunk.groups
        self.reservoir.add(columns)

        if np.isnan(chunk.X.sum()):
            missing_mask = np.isnan(chunk.X)
            incomplete_mask = missing_mask.any(axis=1)
            self.missing_counts += missing_mask.sum(axis=0)
            self.n_incomplete += int(incomplete_mask.sum())
            if not starts_with_imputer(config.steps):
                fold_indices[incomplete_mask] = -1
        y_stats = y_encoded if self.labeled else np.zeros(len(chunk), int)
        for fold, indices, X in _iterate_folds(chunk, fold_indices, range(self.n_folds), config.steps):
            self._limit_scatter(X.shape[1])
            self._add_stats(
                fold, compute_class_stats(X, y_stats[indices], self.n_classes, self.class_scatter)
            )

    def merge(self, other: FileSummary) -> None:
        """Add the summary of the next partition."""
        class_map = self._register_classes(list(other.class_names.values()))
        self.fold_class_counts[:, class_map[:-1]] += other.fold_class_counts[:, : len(other.class_names)]
        self.n_unlabeled += other.n_unlabeled
        self.n_incomplete += other.n_incomplete
        self.missing_counts += other.missing_counts
        self.seen_class_keys |= other.seen_class_keys
        self.add_notices(other.notices.values())
        if other.fold_class_counts.any() or (other.n_unlabeled and not self.labeled):
            columns = other.reservoir.compact()
            self.reservoir.add(columns | {"y_encoded": class_map[columns["y_encoded"]]})
        for class_index, hashes in other.specimen_sketch.lowest_hashes.items():
            self.specimen_sketch.add(hashes, np.full(len(hashes), class_map[class_index]))
        for fold, stats in other.fold_stats.items():
            self._limit_scatter(stats.means.shape[1])
            self._add_stats(fold, self.reindex_stats(stats, class_map if self.labeled else None))

    def add_notices(self, notices: Iterable[str]) -> None:
        """Keep the first of each set of notices that differ only in their numbers."""
        for notice in notices:
            if len(self.notices) < _MAX_NOTICES:
                self.notices.setdefault(_VARIABLE_TEXT.sub("", notice), notice)

    def reindex_stats(self, stats: ClassStats, class_map: np.ndarray | None = None) -> ClassStats:
        """Return `stats` padded to all classes so far, with class `k` moved to `class_map[k]`."""
        if not self.class_scatter:
            stats = stats.pool_classes()
        n_classes = len(stats.counts)
        if class_map is None and n_classes == self.n_classes:
            return stats
        indices = np.arange(n_classes) if class_map is None else class_map[:n_classes]

        def reindex(values: np.ndarray) -> np.ndarray:
            padded = np.zeros((self.n_classes, *values.shape[1:]))
            padded[indices] = values
            return padded

        scatter = reindex(stats.scatter) if self.class_scatter else stats.scatter
        return ClassStats(reindex(stats.counts), reindex(stats.means), scatter)

    def _register_classes(self, names: list[str]) -> np.ndarray:
        """Return the index of each class, followed by -1, which the index -1 of unlabeled samples selects."""
        keys = [make_class_key(name) for name in names]
        for key, name in zip(keys, names):
            self.class_names.setdefault(key, name)
        max_classes = self.fold_class_counts.shape[1]
        if len(self.class_names) > max_classes:
            raise DiscernaError(
                t"The label has more than {max_classes:,} distinct values, which is the limit for a file "
                t"that is read in chunks. Check that {Option('label')} names the classes."
            )
        index_by_key = {key: index for index, key in enumerate(self.class_names)}
        return np.array([*(index_by_key[key] for key in keys), -1])

    def _limit_scatter(self, n_features: int) -> None:
        """Switch to pooled scatter matrices if those of the classes would exceed the memory limit."""
        if self.n_folds * self.n_classes * n_features**2 > MAX_SCATTER_ELEMENTS:
            self.class_scatter = False

    def _add_stats(self, fold: int, stats: ClassStats) -> None:
        if fold in self.fold_stats:
            stats = self.reindex_stats(self.fold_stats[fold]) + stats
        self.fold_stats[fold] = stats


@dataclass(frozen=True, eq=False)
class EvaluationJob:
    """The input of the evaluation pass. `ensembles_by_fold` holds the ensembles fitted without each fold."""

    config: PassConfig
    classes: np.ndarray
    ensembles_by_fold: Mapping[int, Sequence[Ensemble]]

    def make_accumulators(self) -> list[MetricAccumulator]:
        """Return an empty accumulator for each ensemble."""
        ensembles = next(iter(self.ensembles_by_fold.values()))
        return [MetricAccumulator.make_empty(len(self.classes)) for _ in ensembles]


def starts_with_imputer(steps: Sequence[Step]) -> bool:
    """Return whether the first step fills missing values."""
    return bool(steps) and isinstance(steps[0], IMPUTERS)


def summarize_partition(config: PassConfig, partition: Partition) -> FileSummary:
    """Read one partition and return its summary."""
    summary = FileSummary(config)
    with collect_notices() as notices:
        for chunk in config.reader.read_chunks(partition, summary.seen_class_keys, config.with_metadata):
            summary.add_chunk(chunk, config)
    summary.add_notices(notices)
    return summary


def evaluate_partition(job: EvaluationJob, partition: Partition) -> list[MetricAccumulator]:
    """Return the out-of-fold metrics of each ensemble on the labeled samples of one partition."""
    config, assigner = job.config, job.config.assigner
    index_by_key = {make_class_key(name): index for index, name in enumerate(job.classes.tolist())}
    totals = job.make_accumulators()
    with collect_notices():  # the first pass has reported them
        for chunk in config.reader.read_chunks(partition, set()):
            class_map = [index_by_key.get(make_class_key(name), -1) for name in chunk.classes.tolist()]
            y_encoded = np.array([*class_map, -1])[chunk.codes]
            fold_indices = np.where(y_encoded < 0, -1, assigner.assign_folds(assigner.hash_specimens(chunk)))
            for fold, indices, X in _iterate_folds(chunk, fold_indices, job.ensembles_by_fold, config.steps):
                for total, ensemble in zip(totals, job.ensembles_by_fold[fold]):
                    total.merge(ensemble.evaluate(X, y_encoded[indices]))
    return totals


def _iterate_folds(
    chunk: Dataset, fold_indices: np.ndarray, folds: Iterable[int], steps: Sequence[Step]
) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
    """Yield each fold that has samples in `chunk`, with their indices and their features after `steps`."""
    for fold in folds:
        indices = np.flatnonzero(fold_indices == fold)
        if len(indices):
            yield fold, indices, apply_steps(steps, chunk.X.take(indices, axis=0))
