"""The variables that are analysed: preprocessed features or spectral bands. No label is used."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import dropwhile, takewhile
from typing import Any

import numpy as np
from sklearn.base import clone

from discerna.commands.biomarkers.result import BandSpectra
from discerna.commands.common.missing_values import contains_nan
from discerna.commands.common.preparation import resolve_log_base
from discerna.core.base import Step
from discerna.core.dataset import Dataset
from discerna.core.events import notify
from discerna.core.messages import Option
from discerna.core.pipeline import apply_steps, fit_steps, get_output_axis, get_output_names
from discerna.io.options import ReadOptions
from discerna.numerics.spectral_detection import has_numbered_names, is_spectral_data
from discerna.numerics.univariate import average_groups
from discerna.preprocessing import (
    CLR,
    Autoscale,
    BridgeGaps,
    FillGaps,
    InternalStandard,
    Logarithm,
    LogLike,
    Ranks,
)
from discerna.preprocessing.amounts import compute_non_detect_values
from discerna.preprocessing.bands import AverageBands, find_bands
from discerna.preprocessing.registry import NO_PREPROCESSING, describe_steps, insert_imputer, parse_steps
from discerna.preprocessing.scaling import ScalingStep
from discerna.preprocessing.spectral import SpectralStep, resolve_axis

_MAX_NEGATIVE_FRACTION = 0.2
"""With more negative values, as after SNV or a derivative, even the positive ones are no amounts."""
_COLUMN_STEPS = (FillGaps, Logarithm, LogLike, Ranks, ScalingStep)
"""The steps that transform each feature by itself. Except after imputation, values are no longer amounts."""


@dataclass(frozen=True, kw_only=True, eq=False)
class Variables:
    """The variables of the rows of `data`.

    Attributes
    ----------
    data : Dataset
        The samples as measured.
    steps : list of Step
        The fitted steps from `data.X` to `values`, up to the averaging of bands.
    scaling_steps : list of Step
        The unfitted steps that end the preprocessing. They affect only the models of all variables.
    values : ndarray of shape (n_rows, n_variables)
        The values that are tested. A missing value stays NaN, unless `steps` impute it.
    names : list of str
        The name of each variable.
    log_base : float or None
        The base if `data` holds logarithms, which is NaN unless it was stated.
    bands : AverageBands or None
        The bands of spectra.
    spectra : BandSpectra or None
        The axis of the preprocessed spectra, and the mean of each class for a figure.
    """

    data: Dataset
    steps: list[Step]
    scaling_steps: list[Step]
    values: np.ndarray
    names: list[str]
    log_base: float | None
    bands: AverageBands | None = None
    spectra: BandSpectra | None = None

    @property
    def description(self) -> str:
        """The preprocessing, in words."""
        return describe_steps([*self.steps, *self.scaling_steps])

    @property
    def quantity(self) -> str:
        """The title of an axis that shows `values`."""
        if self.steps and isinstance(self.steps[-1], Logarithm):
            return f"{self.steps[-1].describe()} value"
        return "Value" if describe_steps(self.steps) == NO_PREPROCESSING else "Preprocessed value"

    @cached_property
    def holds_logarithms(self) -> bool:
        """Whether `values` are logarithms of amounts."""
        last_step = self.steps[-1] if self.steps else None
        return isinstance(last_step, Logarithm | CLR) or (self.log_base is not None and last_step is None)

    def scale_values(self) -> np.ndarray:
        """Return the complete, scaled and centered values for the multivariate models."""
        imputers = [FillGaps()] if contains_nan(self.values) else []
        X = fit_steps([*imputers, *map(clone, self.scaling_steps)], self.values)
        return X if self.scaling_steps else X - X.mean(axis=0)

    def compute_log2_amounts(self) -> np.ndarray:
        """Return log2 of the normalized amounts, for fold changes, or NaN where they are unknown."""
        if self.holds_logarithms:
            base: Any = getattr(self.steps[-1], "base", "e") if self.steps else self.log_base
            factor = np.log2(np.e if base == "e" else base)
            return self.values if factor == 1 else self.values * factor
        steps = list(takewhile(lambda step: not isinstance(step, _COLUMN_STEPS[1:]), self.steps))
        amounts = apply_steps(steps, self.data.X)
        if get_output_names(steps, self.data.features) != get_output_names(self.steps, self.data.features):
            return np.full(self.values.shape, np.nan)
        if self.bands is not None:
            amounts = self.bands._transform(amounts)
        if self.log_base is not None or any(isinstance(step, CLR) for step in steps):
            return amounts * np.log2(self.log_base or np.e)
        if (amounts < 0).mean() > _MAX_NEGATIVE_FRACTION:
            return np.full(amounts.shape, np.nan)
        amounts = np.where(amounts == 0, compute_non_detect_values(amounts), amounts)
        return np.log2(np.where((amounts < 0).any(axis=0), np.nan, amounts))

    def build_panel_input(self, indices: np.ndarray) -> tuple[Dataset, list[Step]]:
        """Return the samples and the fitted steps that give the complete variables at `indices`.

        The samples keep only the features that those variables need, if the steps allow that and the features
        have names by which a file can identify them.
        """
        data = self.data
        standards = [step for step in self.steps if isinstance(step, InternalStandard)]
        is_separable = len(standards) < 2 and all(
            isinstance(step, (*_COLUMN_STEPS, InternalStandard)) for step in self.steps
        )
        if self.bands is not None or not is_separable or not data.has_feature_names:
            bounds = np.c_[indices, indices + 1] if self.bands is None else self.bands.bounds[indices]
            selection = AverageBands(bounds).fit(apply_steps(self.steps, data.X[:1]))
            return data, [*self.steps, selection, FillGaps().fit(self.values[:, indices])]
        columns = list(indices)
        steps = [*map(clone, self.steps), FillGaps()]
        for standard in standards:
            columns = [*(index + (index >= standard.index) for index in indices), standard.index]
            steps[self.steps.index(standard)].set_params(index=len(indices))
        data = replace(
            data, X=data.X[:, columns], features=tuple(data.features[i] for i in columns), axis=None
        )
        fit_steps(steps, data.X)
        return data, steps


def prepare_variables(data: Dataset, preprocess: tuple[str, ...]) -> Variables:
    """Fit the steps that `preprocess` names, or the default ones, and divide spectra into bands."""
    read_options = data.origin.options or ReadOptions()
    steps = parse_steps(preprocess, data)
    # Features with names of their own are never merged, however smooth their values are.
    is_spectral = (data.axis is not None or has_numbered_names(data.features)) and is_spectral_data(data.X)
    log_base = None
    if read_options.log_base or not (is_spectral or any(isinstance(step, Logarithm | CLR) for step in steps)):
        log_base = resolve_log_base(data, read_options)
    if log_base is not None and read_options.log_base is None:
        log_base = np.nan  # a guessed base would give wrong fold changes
        notify(
            t"The values look like logarithms or scaled values, so there are no fold changes. For those, "
            t"give the base, as in {Option('log_base', '2')}, or {Option('log_base', 'none')} for amounts."
        )
    if not preprocess and not is_spectral:
        transform = LogLike() if np.fmin.reduce(data.X, axis=None) < 0 else Logarithm(2)
        steps = [transform, Autoscale()] if log_base is None else [Autoscale()]
    n_transforms = len(list(dropwhile(lambda step: isinstance(step, ScalingStep), reversed(steps))))
    steps, scaling_steps = steps[:n_transforms], steps[n_transforms:]
    if is_spectral or any(isinstance(step, SpectralStep) and not step.allow_nan for step in steps):
        steps = insert_imputer(BridgeGaps(data.axis), steps)
    elif not all(step.allow_nan for step in steps):
        steps = insert_imputer(FillGaps(), steps)
    variables = Variables(
        data=data,
        steps=steps,
        scaling_steps=scaling_steps,
        values=fit_steps(steps, data.X),
        names=get_output_names(steps, data.features),
        log_base=log_base,
    )
    return _average_bands(variables) if is_spectral else variables


def _average_bands(variables: Variables) -> Variables:
    data, spectra = variables.data, variables.values
    axis = get_output_axis(variables.steps, resolve_axis(data.axis, len(data.features)))
    axis = resolve_axis(axis, spectra.shape[1])
    bands = AverageBands(find_bands(spectra, axis))
    points = variables.names if data.axis is None else [f"{position:.6g}" for position in axis]
    return replace(
        variables,
        values=bands._transform(spectra),
        names=[f"{name} {data.axis_unit}".strip() for name in bands._get_output_names(points)],
        bands=bands,
        spectra=BandSpectra(axis, average_groups(spectra, data.codes)),
    )
