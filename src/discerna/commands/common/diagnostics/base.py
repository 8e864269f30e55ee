"""The input, the result and the renderer that the diagnostics of all methods share."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from discerna.commands.common.labeled import get_sample_info
from discerna.core.dataset import Dataset, DatasetInfo
from discerna.core.pipeline import FittedPipeline, get_output_axis
from discerna.core.storable import storable
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.splits import Splits
from discerna.reporting.sections import Section

type FeatureMap = Callable[[np.ndarray], np.ndarray]


@storable("diagnostics.sample_points")
@dataclass(frozen=True, eq=False)
class SamplePoints:
    """Coordinates or scores of training samples and, if there are any, of test samples.

    Attributes
    ----------
    values : ndarray of shape (n_samples, n_dimensions)
        One row for each of `samples`.
    samples : DatasetInfo
        The training samples.
    test : tuple of (ndarray, DatasetInfo) or None
        The values and the identities of the test samples, in the form that the figures take.
    """

    values: np.ndarray
    samples: DatasetInfo
    test: tuple[np.ndarray, DatasetInfo] | None = None

    def transform(self, function: FeatureMap) -> SamplePoints:
        """Return the same samples with `function` applied to their values."""
        if self.test is None:
            return SamplePoints(function(self.values), self.samples)
        test_values, test_samples = self.test
        return SamplePoints(function(self.values), self.samples, (function(test_values), test_samples))


@dataclass(frozen=True, eq=False)
class BestPipeline:
    """The selected pipeline with the data that it was fitted on. It exists only during a run.

    Attributes
    ----------
    pipeline : FittedPipeline
        Fitted on all of `data`, and for classification on `data.y_encoded`.
    data : Dataset
        The training samples.
    X_transformed : ndarray of shape (n_samples, n_output_features)
        `data.X` after the preprocessing steps.
    feature_names : list of str
        Names of the columns of `X_transformed`.
    axis : ndarray of shape (n_output_features,) or None
        Spectral axis of those columns, if the steps preserve one.
    splits : Splits
        The cross-validation folds of `data`.
    test : Dataset or None
        The test samples.
    seed : int
        Seed for any subsampling.
    grids : sequence of ParameterGrid
        The candidates that the pipeline was selected from, or none if it was given.
    n_permutations : int
        The number of label permutations that the user asked for, or 0.
    """

    pipeline: FittedPipeline
    data: Dataset
    X_transformed: np.ndarray
    feature_names: list[str]
    axis: np.ndarray | None
    splits: Splits
    test: Dataset | None
    seed: int
    grids: Sequence[ParameterGrid] = ()
    n_permutations: int = 0

    @classmethod
    def from_fitted(
        cls, pipeline: FittedPipeline, data: Dataset, splits: Splits, test: Dataset | None, seed: int
    ) -> Self:
        """Describe a `pipeline` that was fitted on `data`."""
        names, axis = pipeline.get_output_names(data.features), get_output_axis(pipeline.steps, data.axis)
        return cls(pipeline, data, pipeline.transform(data.X), names, axis, splits, test, seed)

    @cached_property
    def test_features(self) -> tuple[np.ndarray, DatasetInfo] | None:
        """The preprocessed test samples with their identities, or None without a test set."""
        if self.test is None:
            return None
        return self.pipeline.transform(self.test.X), get_sample_info(self.test)

    def get_features(self, sample_mask: np.ndarray | None = None) -> SamplePoints:
        """Return the preprocessed training samples, or those in `sample_mask`, with all test samples."""
        X, samples = self.X_transformed, get_sample_info(self.data)
        if sample_mask is not None:
            X, samples = X[sample_mask], samples.take(sample_mask)
        return SamplePoints(X, samples, self.test_features)


class Diagnostics:
    """Base class of the storable dataclasses that describe one fitted method."""

    @property
    def json_entries(self) -> dict[str, object]:
        """The top-level entries that these diagnostics add to results.json."""
        return {}


@dataclass(frozen=True)
class DiagnosticsReport[D]:
    """Renders diagnostics, and fits nothing. This base class renders an empty report."""

    diagnostics: D

    def build_summary(self) -> list[str]:
        """Return sentences for the summary."""
        return []

    def build_tables(self) -> dict[str, pd.DataFrame]:
        """Return the worksheets by title."""
        return {}

    def build_sections(self) -> list[Section]:
        """Return the sections of the report."""
        return []

    def build_files(self) -> dict[str, str]:
        """Return the text of additional output files by file name."""
        return {}
