"""A data source for a large file, represented by a random sample and the statistics of each fold."""

from collections.abc import Sequence
from dataclasses import replace

import joblib
import numpy as np
from numpy.typing import DTypeLike
from sklearn.base import clone

from discerna.core.base import Step
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify, report_progress
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option
from discerna.core.metadata_columns import convert_metadata_column
from discerna.core.pipeline import FittedPipeline, apply_steps, fit_steps
from discerna.io.class_labels import make_class_key, make_class_sort_key
from discerna.io.partitions import PartitionedSource
from discerna.model_selection.chunked.fitting import FoldStats, check_steps, fit_from_stats, split_steps
from discerna.model_selection.chunked.passes import (
    MAX_SCATTER_ELEMENTS,
    METADATA_PREFIX,
    EvaluationJob,
    FileSummary,
    PassConfig,
    evaluate_partition,
    summarize_partition,
)
from discerna.model_selection.chunked.sampling import FoldAssigner
from discerna.model_selection.data_source import DataSource, Ensemble, RequiresInMemoryError
from discerna.model_selection.engine import BatchResult, CrossValidationResult, GridScorer
from discerna.model_selection.job import ParameterGrid, remove_imputers
from discerna.model_selection.metrics import MetricAccumulator
from discerna.model_selection.splits import Splits
from discerna.model_selection.workers import reduce_tasks
from discerna.numerics.fold_views import SummaryFolds
from discerna.numerics.scatter import ClassStats
from discerna.numerics.threads import map_threads

DEFAULT_FOLDS = 10
MAX_FOLDS = 100

# The uniform part of the random sample has at most this many samples and values.
MAX_SAMPLE_SIZE = 5000
_MAX_SAMPLE_ELEMENTS = 4_000_000

_MIN_UNSTRATIFIED_SPECIMENS = 100
"""Hashing may spread a class with fewer specimens unevenly over the folds, so it may be stratified."""


class ChunkedSource(DataSource):
    """A file that is read in chunks. The constructor makes the first pass over it.

    Pipelines end in an estimator with a `fit_stats` method. Their leading steps are fitted on the
    random sample, which costs one more pass. Pipelines that are cross-validated together must have
    the same leading steps. See `split_steps`.

    Parameters
    ----------
    file : PartitionedSource
        The file.
    n_folds : int
        The number of folds, or 1 if nothing is cross-validated.
    seed : int
        The seed of the folds and of the sample.
    labeled : bool
        Whether to use only the labeled samples, and keep statistics by class.
    class_scatter : bool
        Whether to keep a scatter matrix for each class.
    compute_hash : bool, default=True
        Whether to record the SHA-256 of the file in `data.origin`.

    Attributes
    ----------
    data : Dataset
        A uniform random sample with its metadata, in file order, extended to represent small classes.
    n_unlabeled : int
        The number of samples without a label.
    """

    is_chunked = True
    fixed_splits: Splits

    def __init__(
        self,
        file: PartitionedSource,
        n_folds: int,
        seed: int,
        labeled: bool,
        class_scatter: bool,
        compute_hash: bool = True,
    ) -> None:
        self._file = file
        self.data = file.first_chunk  # until the sample has been drawn
        n_features = len(self.data.features)
        _check_size(n_features, n_folds)
        if labeled and file.roles.label is None and not file.options.label_pattern:
            raise DiscernaError(t"{self.name} has no classes. Name their column with {Option('label')}.")
        assigner = FoldAssigner.from_first_chunk(file.first_chunk, n_folds, seed)
        sample_size = min(MAX_SAMPLE_SIZE, _MAX_SAMPLE_ELEMENTS // n_features)
        self._config = PassConfig(file.make_reader(), assigner, labeled, class_scatter, sample_size)

        summary = self._summarize(replace(self._config, with_metadata=True), "Reading")
        names = list(summary.class_names.values())
        self._class_order = sorted(range(len(names)), key=lambda index: make_class_sort_key(names[index]))
        classes = np.array(names, dtype=str)[self._class_order]
        self.class_counts = self.specimen_counts = summary.fold_class_counts.sum(axis=0)[self._class_order]
        self.n_unlabeled = summary.n_unlabeled
        self.n_samples = int(self.class_counts.sum()) + (0 if labeled else self.n_unlabeled)
        self.n_incomplete = summary.n_incomplete
        self.missing_count = int(np.sum(summary.missing_counts))
        self.has_class_scatter = summary.class_scatter
        self._forward_notices(summary)
        self._check_excluded_classes(summary)
        if labeled:
            self._count_specimens(summary, classes)
        if labeled and n_folds > 1:
            self._stratify_small_classes(summary, classes)
        self._build_sample(summary, classes, file.compute_sha256() if compute_hash else "")

        self._imputes = self.missing_count > 0
        self._sample_fits: dict[str, list[Step]] = {}
        self._fold_stats: dict[tuple[Step, ...], FoldStats] = {}
        if self._config.assigner is assigner:  # otherwise the folds have changed since the first pass
            self._fold_stats[()] = self._extract_fold_stats(summary)

    def drop_incomplete_samples(self) -> None:
        """Exclude samples with missing values from the statistics, and keep a uniform sample of the rest."""
        kept_mask = self._uniform_mask & ~np.isnan(self.data.X).any(axis=1)
        self._set_sample(
            self.data.take(kept_mask), self._fold_indices[kept_mask], self._uniform_mask[kept_mask]
        )
        self._imputes = False

    def fit_pipeline(self, pipeline: FittedPipeline) -> FittedPipeline:
        leading_steps, affine_steps = split_steps(pipeline.steps)
        fitted_steps = self._fit_on_sample(leading_steps)
        fitted = fit_from_stats(
            affine_steps, pipeline.method, self.compute_class_stats(fitted_steps), self.data
        )
        return FittedPipeline([*fitted_steps, *fitted.steps], fitted.method)

    def compute_class_stats(self, fitted_steps: Sequence[Step] = ()) -> ClassStats:
        return self.compute_fold_stats(fitted_steps).compute_total()

    def compute_fold_stats(self, fitted_steps: Sequence[Step] = ()) -> FoldStats:
        """Return the statistics of each fold after `fitted_steps`. New steps cost a pass over the file."""
        steps = self._select_effective_steps(fitted_steps)
        if steps not in self._fold_stats:
            stage = "Reading again, with the preprocessing and folds settled"
            summary = self._summarize(replace(self._config, steps=steps), stage)
            self._fold_stats[steps] = self._extract_fold_stats(summary)
        return self._fold_stats[steps]

    def compute_training_counts(self, steps: Sequence[Step]) -> np.ndarray:
        """Return the class counts of each fold's training set, for pipelines with the unfitted `steps`."""
        fold_stats = self.compute_fold_stats(self._fit_shared_steps([steps]))
        return self.class_counts - np.array([stats.counts for stats in fold_stats.test_stats.values()])

    def cross_validate_grids(
        self,
        grids: Sequence[ParameterGrid],
        splits: Splits,
        score_dtype: DTypeLike | None = None,
        stage: str = "Validating",
    ) -> list[CrossValidationResult]:
        self._check_splits(splits)
        fitted_steps = self._fit_shared_steps([grid.steps for grid in grids])
        fold_stats = self.compute_fold_stats(fitted_steps)
        X, n_classes = apply_steps(fitted_steps, self.data.X), len(self.data.classes)
        grids = [replace(grid, steps=grid.steps[len(fitted_steps) :]) for grid in grids]
        folds = np.unique(self._fold_indices).tolist()

        def score_fold(fold: int) -> list[BatchResult]:
            report_progress(stage, folds.index(fold), len(folds))
            stats, X_test = fold_stats.compute_training(fold), X[self._fold_indices == fold]
            summary_folds = SummaryFolds(stats[None], X_test[None])
            return [
                self._score_grid(grid, stats, summary_folds, X_test).build_result(n_classes, score_dtype)
                for grid in grids
            ]

        results = [
            CrossValidationResult.allocate(splits, len(grid.points), n_classes, score_dtype) for grid in grids
        ]
        for test_indices, batch_results in zip(splits.get_test_indices(0), map_threads(score_fold, folds)):
            for result, batch_result in zip(results, batch_results):
                result.update(0, test_indices, batch_result)
        return results

    def cross_validate_probabilities(self, pipeline: FittedPipeline, splits: Splits) -> np.ndarray:
        grid = ParameterGrid(tuple(pipeline.steps), pipeline.method, [{}])
        (result,) = self.cross_validate_grids([grid], splits, float)
        if result.failures:
            raise DiscernaError(t"In a fold, {result.failures[0]}")
        return pipeline.method.convert_to_probabilities(np.asarray(result.scores)[:, 0])

    def accumulate_metrics(self, ensembles: Sequence[Ensemble], splits: Splits) -> list[MetricAccumulator]:
        self._check_splits(splits)
        pipelines = [*ensemble.pipelines for ensemble in ensembles]
        fitted_steps = self._fit_shared_steps([pipeline.steps for pipeline in pipelines])
        fold_stats = self.compute_fold_stats(fitted_steps)

        def fit_ensemble(ensemble: Ensemble, stats: ClassStats) -> Ensemble:
            fitted = [
                fit_from_stats(pipeline.steps[len(fitted_steps) :], pipeline.method, stats, self.data)
                for pipeline in ensemble.pipelines
            ]
            return replace(ensemble, pipelines=fitted)

        ensembles_by_fold = {}
        with collect_notices():
            for fold in fold_stats.test_stats:
                stats = fold_stats.compute_training(fold)
                ensembles_by_fold[fold] = [fit_ensemble(ensemble, stats) for ensemble in ensembles]
        config = replace(self._config, steps=self._select_effective_steps(fitted_steps))
        job = EvaluationJob(config, self.data.classes, ensembles_by_fold)
        totals = job.make_accumulators()

        def merge(partition_metrics: list[MetricAccumulator]) -> None:
            for total, metrics in zip(totals, partition_metrics):
                total.merge(metrics)

        partitions, n_partitions = self._file.iterate_partitions(), self._file.estimated_partition_count
        reduce_tasks(evaluate_partition, job, partitions, merge, "Evaluating all samples", n_partitions)
        if (totals[0].class_counts != self.class_counts).any():
            raise DiscernaError(f"{self.name} changed while it was being read. Run the analysis again.")
        return totals

    def get_sample_fitted_steps(self, fitted_steps: Sequence[Step]) -> list[Step]:
        leading_steps = self._select_effective_steps(split_steps(fitted_steps)[0])
        return [step for step in leading_steps if step.requires_fit]

    def _score_grid(
        self, grid: ParameterGrid, stats: ClassStats, folds: SummaryFolds, X_test: np.ndarray
    ) -> GridScorer:
        """Score the test samples of one fold from its training statistics."""

        def score_point(point_index: int) -> np.ndarray:
            return fit_from_stats(grid.steps, grid.make_method(point_index), stats, self.data).compute_scores(
                X_test
            )

        lacks_scatter = grid.method.requires_class_scatter and len(stats.scatter) == 1  # the refit reports it
        scorer = GridScorer.from_folds(
            None if lacks_scatter else folds, grid, len(X_test), len(self.data.classes)
        )
        scorer.refit(score_point)
        return scorer

    def _check_splits(self, splits: Splits) -> None:
        if splits is not self.fixed_splits and not np.array_equal(
            splits.fold_indices, self.fixed_splits.fold_indices
        ):
            raise ValueError("A chunked source can be cross-validated only with its fixed_splits.")

    def _fit_shared_steps(self, step_lists: Sequence[Sequence[Step]]) -> list[Step]:
        """Return the fitted leading steps, which must be the same in all of `step_lists`."""
        first, *others = (self._fit_on_sample(split_steps(steps)[0]) for steps in step_lists)
        if any(other is not first for other in others):
            raise ValueError("Pipelines that are cross-validated together must have the same leading steps.")
        return first

    def _fit_on_sample(self, steps: Sequence[Step]) -> list[Step]:
        """Return clones of `steps`, fitted on the uniform sample. Equal steps give the same objects."""
        check_steps(steps)
        clones = [clone(step) for step in steps]
        key = joblib.hash(clones)
        if key not in self._sample_fits:
            fit_steps(clones, self.data.X[self._uniform_mask])
            self._sample_fits[key] = clones
        return self._sample_fits[key]

    def _select_effective_steps(self, steps: Sequence[Step]) -> tuple[Step, ...]:
        """Drop imputers if they would change nothing, which may save a pass."""
        return tuple(steps if self._imputes else remove_imputers(steps))

    def _summarize(self, config: PassConfig, stage: str) -> FileSummary:
        summary = FileSummary(config)
        partitions, n_partitions = self._file.iterate_partitions(), self._file.estimated_partition_count
        reduce_tasks(summarize_partition, config, partitions, summary.merge, stage, n_partitions)
        return summary

    def _extract_fold_stats(self, summary: FileSummary) -> FoldStats:
        """Return the statistics of `summary`, with the classes in sorted order."""
        class_map = np.argsort(self._class_order) if summary.labeled else None
        return FoldStats(
            {
                fold: summary.reindex_stats(summary.fold_stats[fold], class_map)
                for fold in sorted(summary.fold_stats)
            }
        )

    def _forward_notices(self, summary: FileSummary) -> None:
        first_notices = self._file.first_chunk.origin.notices
        for notice in first_notices:
            notify(notice)
        for notice in summary.notices.values():
            if notice not in first_notices:
                notify(t"In one chunk of the file, and perhaps in others: {notice}")

    def _check_excluded_classes(self, summary: FileSummary) -> None:
        """Reject unknown names. A single chunk cannot tell them from classes that other chunks hold."""
        for entry in self._file.options.exclude_classes:
            names = [entry] if make_class_key(entry) in summary.seen_class_keys else entry.split(",")
            for name in names:
                if make_class_key(name) not in summary.seen_class_keys:
                    raise DiscernaError(
                        t"{self.name} has no class {name!r}, which {Option('exclude_classes')} names."
                    )

    def _count_specimens(self, summary: FileSummary, classes: np.ndarray) -> None:
        if len(classes) < 2:
            raise DiscernaError(
                t"{self.name} has fewer than two classes. Check that {Option('label')} names the classes."
            )
        estimates = [summary.specimen_sketch.estimate_count(index) for index in self._class_order]
        self.specimen_counts = np.minimum(estimates, self.class_counts)

    def _stratify_small_classes(self, summary: FileSummary, classes: np.ndarray) -> None:
        """Ensure that every class is in several folds, reassigning small classes if hashing is uneven."""
        has_groups = self._file.first_chunk.groups is not None
        if (self.specimen_counts < 2).any():
            raise DiscernaError(
                t"{self.name}: class {format_list(classes[self.specimen_counts < 2])} has only one "
                t"{'group' if has_groups else 'distinct sample'}, so it cannot be cross-validated. "
                t"Remove it with {Option('exclude_classes')}."
            )
        assigner, fold_counts = self._config.assigner, summary.fold_class_counts
        hashes_by_class = [summary.specimen_sketch.lowest_hashes[index] for index in self._class_order]
        small_classes = np.flatnonzero(self.specimen_counts < _MIN_UNSTRATIFIED_SPECIMENS)
        has_dominant_fold = (2 * fold_counts.max(axis=0) > fold_counts.sum(axis=0)).any()
        if len(small_classes) and (has_groups or has_dominant_fold):
            assigner = assigner.stratify([hashes_by_class[index] for index in small_classes])
            self._config = replace(self._config, assigner=assigner)
            n_groups = len(assigner.pinned_hashes)
            if len(small_classes) == len(classes) and n_groups < assigner.n_folds:
                notify(f"There are only {n_groups} groups, so the folds were reduced to {n_groups}.")
        for name, hashes in zip(classes, hashes_by_class):
            if np.ptp(assigner.assign_folds(hashes)) == 0:
                raise DiscernaError(
                    t"{self.name}: all groups of class {name} are in one fold. Increase {Option('folds')}, "
                    t"or change {Option('seed')}."
                )

    def _build_sample(self, summary: FileSummary, classes: np.ndarray, sha256: str) -> None:
        first_chunk, columns = self._file.first_chunk, summary.reservoir.compact()
        features, origin = first_chunk.features, first_chunk.origin
        order = np.argsort(columns["row_numbers"])
        missing_counts = dict(zip(features, np.broadcast_to(summary.missing_counts, len(features)).tolist()))
        origin = replace(
            origin,
            columns=tuple(
                replace(column, missing_count=missing_counts.get(column.name, 0)) for column in origin.columns
            ),
            layout=(*origin.layout, f"Read in chunks, keeping {format_count(len(order), 'random sample')}."),
            notices=(),
            sha256=sha256,
        )
        class_map = np.append(np.argsort(self._class_order), -1).astype(int)
        sample = Dataset(
            X=columns["X"][order],
            features=features,
            ids=columns["ids"][order],
            row_numbers=columns["row_numbers"][order],
            classes=classes,
            codes=class_map[columns["y_encoded"][order]],
            groups=columns["groups"][order] if "groups" in columns else None,
            metadata={
                name: convert_metadata_column(columns[METADATA_PREFIX + name][order])
                for name in first_chunk.metadata
            },
            axis=first_chunk.axis,
            axis_unit=first_chunk.axis_unit,
            quantity=first_chunk.quantity,
            has_feature_names=first_chunk.has_feature_names,
            origin=origin,
            source_size={
                "samples": self.n_samples,
                "features": len(features),
                "classes": dict(zip(classes.tolist(), self.class_counts.tolist())),
            },
        )
        fold_indices = self._config.assigner.assign_folds(columns["specimen_hashes"][order]).astype(int)
        # The reservoir is sorted by key, so its first entries are the uniform sample.
        self._set_sample(sample, fold_indices, uniform_mask=order < self._config.sample_size)

    def _set_sample(self, sample: Dataset, fold_indices: np.ndarray, uniform_mask: np.ndarray) -> None:
        self.data = sample
        self._fold_indices = fold_indices
        self.fixed_splits = Splits(np.unique(fold_indices, return_inverse=True)[1][None])
        self._uniform_mask = uniform_mask


def _check_size(n_features: int, n_folds: int) -> None:
    """Raise RequiresInMemoryError if the pooled scatter matrices of the folds would exceed the limit."""
    if n_folds > MAX_FOLDS:
        raise RequiresInMemoryError(f"more than {MAX_FOLDS} folds need all samples in memory")
    max_features = int((MAX_SCATTER_ELEMENTS / max(n_folds, DEFAULT_FOLDS)) ** 0.5)
    if n_features > max_features:
        raise RequiresInMemoryError(
            f"it has {n_features:,} variables, more than the {max_features:,} that can be read in chunks "
            "with this number of folds"
        )
