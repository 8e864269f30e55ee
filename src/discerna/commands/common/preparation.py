"""Preparing the training table of any command: quality control, and the substitution of non-detects."""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from discerna.commands.common.missing_values import contains_nan
from discerna.commands.common.non_detects import find_non_detect_features, looks_logarithmic
from discerna.commands.common.quality_control.result import QualityControl
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option
from discerna.io.options import ReadOptions
lazy from discerna.commands.common.quality_control.run import run_quality_control
lazy from discerna.preprocessing.dilution import find_internal_standard
lazy from discerna.preprocessing.injections import RunLayout
lazy from discerna.preprocessing.non_detects import FillNonDetects
lazy from discerna.preprocessing.preparation import Preparation, substitute_non_detects
lazy from discerna.preprocessing.registry import list_step_arguments

_LOG_BASES = {"none": None, "e": math.e, "2": 2.0, "10": 10.0}
_AMOUNT_STEPS = ("sum", "median", "pqn", "istd", "clr", "log10", "log2", "ln")
"""The steps that divide amounts or take their logarithms, which is wrong for logarithms."""


class PreparedTable(NamedTuple):
    """The study samples as a command receives them, and the record of how they were obtained."""

    data: Dataset
    quality_control: QualityControl | None = None
    non_detect_count: int = 0


def prepare_table(data: Dataset, preprocess: Sequence[str] = ()) -> PreparedTable:
    """Apply the read options of `data` that concern quality control. Most tables are returned as they are."""
    options = data.origin.options or ReadOptions()
    check_quality_options(options)
    record, layout, correction = None, None, None
    steps = list_step_arguments(preprocess) if preprocess else {}
    _check_amount_steps(data, options, steps)
    if options.requests_quality_control:
        log_base = resolve_log_base(data, options)
        # An internal standard is added to the blanks too, so it fails the blank ratio.
        standards = [
            data.features[find_internal_standard(name, data.features)] for name in steps.get("istd", ())[:1]
        ]
        data, layout, correction, record = run_quality_control(
            data, options, log_base, exempt_features=standards
        )
        data = data.take(~np.logical_or(*layout.find_controls(data)))

    # Naming an imputer in `preprocess` says that the empty cells are unknown values.
    non_detect_mask = np.full(data.measured_count, options.non_detects == "yes")
    if options.non_detects is None and "knn" not in steps and contains_nan(data.X):
        non_detect_mask = find_non_detect_features(data)
    if record is None:
        if not non_detect_mask.any():
            return PreparedTable(data)
        log_base = resolve_log_base(data, options)

    X, columns = data.X.copy(), np.arange(data.measured_count)
    substitutes = np.where(non_detect_mask, FillNonDetects(log_base).fit(X[:, columns]).substitutes_, np.nan)
    if count := substitute_non_detects(X, columns, substitutes):
        names = [
            data.features[index]
            for index in columns[non_detect_mask & np.isnan(data.X[:, columns]).any(axis=0)]
        ]
        notify(
            t"Taken as not detected, and set to half the variable's smallest amount: "
            t"{format_count(count, 'empty cell')} in {format_list(names)}. "
            t"If they mean 'not measured', add {Option('non_detects', 'no')}."
        )
    preparation = Preparation(
        features=data.features[: len(columns)],
        layout=layout or RunLayout(),
        log_base=log_base,
        correction=correction,
        substitutes=substitutes,
    )
    return PreparedTable(replace(data, X=X, preparation=preparation), record, count)


def check_quality_options(options: ReadOptions) -> None:
    """Raise DiscernaError for a filter without the rows that it needs."""
    for name, required in (("max_rsd", "qc"), ("min_blank_ratio", "blank")):
        if getattr(options, name) is not None and not getattr(options, required):
            raise DiscernaError(t"{Option(name)} needs the rows that {Option(required)} names.")


def resolve_log_base(data: Dataset, options: ReadOptions) -> float | None:
    """Return the base of the logarithms that `data` holds, as stated or assumed, or None for amounts."""
    if options.log_base is not None:
        return _LOG_BASES[options.log_base]
    is_logarithmic = data.axis is None and looks_logarithmic(data.X[:, : data.measured_count])
    return math.e if is_logarithmic else None


def _check_amount_steps(data: Dataset, options: ReadOptions, step_names: Collection[str]) -> None:
    """Refuse steps for amounts on a table of logarithms, or give a notice if it only looks like one."""
    name = next((name for name in step_names if name in _AMOUNT_STEPS), None)
    if name is None or resolve_log_base(data, options) is None:
        return
    problem = t"{Option('preprocess', name)} is meant for amounts"
    if options.log_base is not None:
        raise DiscernaError(
            t"{problem}, and {Option('log_base', options.log_base)} says that the values are logarithms. "
            t"Leave the step out."
        )
    notify(
        t"{problem}, and the values look like logarithms. If they are not, add {Option('log_base', 'none')}."
    )
