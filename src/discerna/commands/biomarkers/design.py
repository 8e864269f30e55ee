"""The design of a study: its independent observations, subjects, batches and reference class."""

import re
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from discerna.core.dataset import Dataset, DatasetInfo, encode_groups
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option
from discerna.core.metadata_columns import format_levels
from discerna.io.column_names import is_batch_name
from discerna.io.column_roles import make_explicit_assignment
from discerna.model_selection.sampling import count_specimens
from discerna.numerics.scatter import encode_one_hot
from discerna.numerics.univariate import (
    RANK_TOLERANCE,
    ClassComparison,
    average_groups,
    center_groups,
    compare_class_means,
)

_MIN_PAIRED_FRACTION = 0.5
"""If fewer observations share a subject with another class, all are tested as independent."""
_MIN_MEAN_BATCH_SIZE = 4
"""A column with smaller levels, such as the time of each injection, is not adopted as the batch."""
_REFERENCE_NAME = re.compile(
    r"(?i)(healthy|normal|negative)?[\W_]*(controls?|ctrl?)?|ctl|con|hc|ref(erence)?|wt|wild[\W_]*type"
    r"|untreated|placebo|vehicle|sham|mock|baseline|pre|before|no|neg"
)
_REFERENCE_WORD = re.compile(r"(?i)(?<![a-z])(?<!no[nt][\W_])(controls?|ctrl|healthy|normal)(?![a-z])")


@dataclass(frozen=True, eq=False)
class Design:
    """The structure of labeled `samples`. An observation is the mean of a specimen's rows of one class."""

    samples: Dataset

    @property
    def n_classes(self) -> int:
        """The number of classes."""
        return len(self.samples.classes)

    @cached_property
    def observation_indices(self) -> np.ndarray:
        """The observation of each row, numbered in order of appearance."""
        return pd.factorize(self._row_subjects * self.n_classes + self.samples.codes)[0]

    @cached_property
    def first_rows(self) -> np.ndarray:
        """The index of each observation's first row."""
        return np.unique(self.observation_indices, return_index=True)[1]

    @cached_property
    def y(self) -> np.ndarray:
        """The class index of each observation."""
        return self.samples.codes[self.first_rows]

    @cached_property
    def subjects(self) -> np.ndarray:
        """The index of each observation's specimen or subject."""
        return self._row_subjects[self.first_rows]

    @cached_property
    def is_paired(self) -> bool:
        """Whether the classes are compared within subjects."""
        return bool((np.bincount(self.subjects)[self.subjects] > 1).mean() >= _MIN_PAIRED_FRACTION)

    @cached_property
    def row_batches(self) -> np.ndarray:
        """The batch index of each row. Rows without a batch form one."""
        if self.samples.batches is None:
            return np.zeros(len(self.samples), dtype=int)
        return pd.factorize(self.samples.batches, use_na_sentinel=False)[0]

    @cached_property
    def batch_fractions(self) -> np.ndarray:
        """The fraction of each observation's rows in each batch, (n_observations, n_batches)."""
        return self.average_replicates(encode_one_hot(self.row_batches, self.row_batches.max() + 1))

    @property
    def n_batches(self) -> int:
        """The number of batches, which is 1 if none are given."""
        return self.batch_fractions.shape[1]

    @cached_property
    def strata(self) -> np.ndarray:
        """An index that the observations share whose rows are in the same batches."""
        return np.unique(self.batch_fractions, axis=0, return_inverse=True)[1]

    @cached_property
    def terms(self) -> np.ndarray:
        """The design matrix: `batch_fractions`, which span the intercept, and then the class indicators."""
        return np.hstack([self.batch_fractions, encode_one_hot(self.y, self.n_classes)])

    @cached_property
    def is_confounded(self) -> bool:
        """Whether some difference between the classes is also one between subjects or batches."""
        terms = self.center_subjects(self.terms)
        ranks = [np.linalg.matrix_rank(part, RANK_TOLERANCE) for part in (terms, terms[:, : self.n_batches])]
        return bool(ranks[0] - ranks[1] < self.n_classes - 1)

    def average_replicates(self, X: np.ndarray) -> np.ndarray:
        """Return the values of the observations, given those of the rows."""
        return X if len(self.y) == len(X) else average_groups(X, self.observation_indices)

    def center_subjects(self, X: np.ndarray) -> np.ndarray:
        """Return the values of the observations minus their subjects' means, if the design is paired."""
        return center_groups(X, self.subjects) if self.is_paired else X

    def remove_batch_effects(self, X: np.ndarray) -> np.ndarray:
        """Return the complete values of the observations as if they were of one batch, for fitted plots."""
        if self.n_batches == 1:
            return X
        effects = np.linalg.pinv(self.center_subjects(self.terms), rtol=RANK_TOLERANCE)[: self.n_batches] @ X
        return X - (self.batch_fractions - self.batch_fractions.mean(axis=0)) @ effects

    def compare_classes(self, X: np.ndarray, reference: int) -> ClassComparison:
        """Apply the test that suits the design to the values `X` of the observations."""
        blocks, covariates = self.subjects * self.is_paired, self.batch_fractions[:, 1:]
        if not self.is_paired and self.batch_fractions.max(axis=1).min() == 1:
            blocks, covariates = self.strata, covariates[:, :0]  # the same model, and faster
        return compare_class_means(X, self.y, reference, blocks, covariates, self.is_paired)

    def describe_test(self) -> str:
        """Return the name of the test of `compare_classes`."""
        if self.is_paired:
            name = (
                "the paired t test" if self.n_classes == 2 else "repeated-measures ANOVA (Greenhouse-Geisser)"
            )
        else:
            name = "Welch's t test" if self.n_classes == 2 else "Welch's ANOVA"
        return f"{name} adjusted for batch" if self.n_batches > 1 else name

    @cached_property
    def _row_subjects(self) -> np.ndarray:
        return encode_groups(self.samples.groups, len(self.samples))


def adopt_batch_column(data: Dataset) -> Dataset:
    """Return `data` with batches from the unused column that is named as one, unless it has batches.

    Tests that ignore an unbalanced batch give false markers. Of several columns, the finest is taken.
    """
    if data.batches is not None:
        return data
    dropped_reason = make_explicit_assignment("unused", "drop").reason
    ignored_names = {
        column.name
        for column in data.origin.columns
        if column.role != "unused" or column.reason == dropped_reason
    }
    if Design(data).is_paired:  # a day that goes with the class is then its time point
        ignored_names |= {
            name
            for name, values in data.metadata.items()
            if pd.Series(values).groupby(data.codes).nunique().max() == 1
        }
    level_counts = {
        name: count
        for name, values in data.metadata.items()
        if name not in ignored_names
        and is_batch_name(name)
        and 1 < (count := pd.Series(values).nunique()) <= len(data) / _MIN_MEAN_BATCH_SIZE
    }
    if not level_counts:
        return data
    name = max(level_counts, key=level_counts.__getitem__)
    notify(
        t"The column {name!r} was taken as the batch, by its name. Name another with {Option('batch')}, or "
        t"ignore it with {Option('drop', name)}."
    )
    if data.origin.options is not None and data.origin.options.qc:
        notify(t"To correct the batches from the QC rows before the filters, add {Option('batch', name)}.")
    columns = tuple(
        replace(column, role="batch") if column.name == name else column for column in data.origin.columns
    )
    return replace(
        data, batches=format_levels(data.metadata[name]), origin=replace(data.origin, columns=columns)
    )


def select_comparable_samples(data: Dataset) -> tuple[Dataset | None, list[str]]:
    """Leave out the batches and paired subjects that hold one class, since they allow no comparison.

    Return the other samples, or None if they cannot tell the classes apart, and the names of those batches.
    """
    design = Design(data)
    single_mask = np.zeros(len(data), dtype=bool)
    batch_names: list[str] = []
    if data.batches is not None and design.n_batches > 1:
        single_mask = _find_single_class_rows(data, design.row_batches)
        batch_names = [
            "(not given)" if name is None else name for name in pd.unique(data.batches[single_mask])
        ]
    if single_mask.all():
        return None, batch_names
    if single_mask.any():
        data = data.take(~single_mask)
    if Design(data).is_paired:
        unpaired_mask = _find_single_class_rows(data, encode_groups(data.groups, len(data)))
        if unpaired_mask.any():
            notify(
                t"The classes are compared within subjects, so those with one class were left out: "
                t"{format_count(int(unpaired_mask.sum()), 'row')} ({format_list(data.ids[unpaired_mask])}). "
                t"To compare independent classes, name only those with {Option('classes')}."
            )
            data = data.take(~unpaired_mask)
    is_comparable = count_specimens(data).min() >= 2 and not Design(data).is_confounded
    return data if is_comparable else None, batch_names


def find_reference_class(classes: np.ndarray, name: str | None) -> int:
    """Return the index of the class `name`, in any letter case. By default that of a control, or else 0."""
    names = [str(label) for label in classes]
    if name is None:
        matchers = _REFERENCE_NAME.fullmatch, _REFERENCE_WORD.search
        return next((index for match in matchers for index, label in enumerate(names) if match(label)), 0)
    for matches in (
        [label == name for label in names],
        [label.casefold() == name.casefold() for label in names],
    ):
        if any(matches):
            return matches.index(True)
    raise DiscernaError(
        t"{Option('reference', name)} is not among the classes that are compared: {format_list(names, 30)}."
    )


def _find_single_class_rows(data: DatasetInfo, block_indices: np.ndarray) -> np.ndarray:
    return pd.Series(data.codes).groupby(block_indices).transform("nunique").to_numpy() == 1
