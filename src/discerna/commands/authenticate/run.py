"""The computation of `authenticate`: class models, with their sensitivity and specificity."""

import math
from dataclasses import replace
from typing import Literal

import numpy as np
import pandas as pd

from discerna.commands.authenticate.batches import validate_class_batches, validate_undeclared_batches
from discerna.commands.authenticate.evaluation import FittedClass, find_matching_classes, fit_class
from discerna.commands.authenticate.options import AuthenticateOptions
from discerna.commands.authenticate.plot_data import compute_coomans_data, compute_plot_data
from discerna.commands.authenticate.proportion import Proportion, format_percentage
from discerna.commands.authenticate.result import AuthenticateResult, ClassEvaluation
from discerna.commands.common.class_selection import find_control_classes
from discerna.commands.common.confounders import find_confounders
from discerna.commands.common.labeled import find_leaked_samples
from discerna.commands.common.replicates import group_replicates
from discerna.commands.common.sample_map import build_sample_map
from discerna.commands.common.tables import build_verdict_table
from discerna.commands.context import Context
from discerna.core.base import Step
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import notify, report_progress
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Option
from discerna.estimators.class_models.ensemble import SPECTRAL_RIDGES, TABLE_RIDGES, ClassEnsemble
from discerna.estimators.class_models.training import TrainingConfig
from discerna.io.feature_columns import TEXT_REASON
from discerna.io.schema import Schema
from discerna.models.authentication import AuthenticationModel
from discerna.models.base import MAX_MISSING_FRACTION
from discerna.models.ranges import FeatureRanges
from discerna.numerics.spectral_detection import is_spectral_data
from discerna.numerics.subsampling import subsample_evenly
from discerna.preprocessing import Autoscale, BridgeGaps
from discerna.preprocessing.class_scaling import ClassScale
from discerna.preprocessing.presets import build_spectral_presets
from discerna.preprocessing.registry import parse_steps
from discerna.preprocessing.shifted_log import ShiftedLog
from discerna.preprocessing.spectral import SpectralStep

_DEFAULT_CLASS_NAME = "genuine"
_METHOD_TITLES = {"ridge": "Ridge Mahalanobis model", "simca": "DD-SIMCA", "uneq": "UNEQ"}
_MAX_DESCRIBED_CLASSES = 4
_MAX_LISTED_CLASSES = 20
# A sample is kept while its missing fraction is within this multiple of the median fraction, so that a
# file in which all samples lack most values is still analysed.
_MEDIAN_MISSING_MULTIPLIER = 1.2
# On features that are less skewed than this, the arcsinh transform only hides values that are too high.
_MIN_LOG_SKEWNESS = 0.15
_MAX_SKEWNESS_SAMPLES = 1000


def run_authenticate(data: Dataset, options: AuthenticateOptions, context: Context) -> AuthenticateResult:
    """Fit a model of the target class, or of each class, and evaluate it on the other samples."""
    is_default_method = options.method == "auto"
    options = replace(options, method=options.resolve_method())
    schema = Schema.from_dataset(data)
    test = context.test
    if not len(data.classes):
        data = _assign_single_class(data, options.target)
        if test is not None:
            test = _drop_unrelated_labels(test, str(data.classes[0]))
    unlabeled = None
    if (data.codes < 0).any():
        unlabeled = data.take(data.codes < 0)
        notify(
            f"Predicted, and not trained on, for lack of a label: {format_count(len(unlabeled), 'sample')}."
        )
    training = _select_training_samples(data if options.target else _exclude_controls(data))
    class_indices = _find_target_indices(training, options.target)
    if test is not None:
        _notify_of_unknown_classes(data.classes, test)
    is_spectral = is_spectral_data(training.X)
    # The ridge model keeps every direction of a class, which in wide data span its rows.
    is_wide = training.class_counts[class_indices].min() <= len(training.features)
    if context.shareable and is_default_method and options.method == "ridge" and is_wide:
        notify("DD-SIMCA is used, since the ridge model would span the training rows of such wide data.")
        options = replace(options, method="simca")
    config = _make_training_config(training, class_indices, options, is_spectral)
    aliens = None if options.aliens is None else _load_aliens(options.aliens, schema)
    scored_test = None if test is None else _select_scored_samples(test, training, aliens)

    fitted_classes: list[FittedClass] = []
    for class_index in class_indices:
        report_progress("Modelling classes", len(fitted_classes), len(class_indices))
        fitted = fit_class(training, class_index, aliens, scored_test, config, context.seed)
        _notify_of_unreliable_limits(fitted.evaluation, config)
        if isinstance(fitted.model, ClassEnsemble) and len(fitted.model.ignored_indices):
            names = format_list(data.features[index] for index in fitted.model.ignored_indices)
            notify(
                f"Class {fitted.evaluation.name} has no value of these, so its model ignores them: {names}."
            )
        fitted_classes.append(fitted)

    classes = training.classes[class_indices]
    inlier_rows = np.concatenate([fitted.inliers.row_numbers for fitted in fitted_classes])
    inliers = training.take(np.isin(training.row_numbers, inlier_rows))
    model = AuthenticationModel(
        schema=schema,
        # The textbook rules decide by their distances alone.
        ranges=FeatureRanges.from_dataset(inliers) if options.limits == "held-out" else None,
        description=f"{_METHOD_TITLES[options.method]} of {format_list(classes, _MAX_DESCRIBED_CLASSES)}",
        sample_map=build_sample_map(training),
        classes=classes,
        class_models=[fitted.model for fitted in fitted_classes],
        alpha=options.alpha,
    )
    confounders = find_confounders(training)
    if training.batches is None:
        sensitivity = sum((fitted.evaluation.sensitivity for fitted in fitted_classes), Proportion())
        batch_validation = validate_undeclared_batches(training, classes, sensitivity, config, context.seed)
        if batch_validation is not None:  # those batches also show as drift
            confounders = [confounder for confounder in confounders if confounder.column is not None]
    else:
        batch_validation = validate_class_batches(training, classes, aliens, config, context.seed)
    new_samples = unlabeled if test is None else test
    return AuthenticateResult(
        data=training.get_info(),
        model=model,
        batch_validation=batch_validation,
        confounders=confounders,
        method=options.method,
        alpha=options.alpha,
        gamma=options.gamma,
        limits=options.limits,
        has_model_selection=config.requires_selection,
        removes_outliers=config.remove_outliers,
        is_spectral=is_spectral,
        n_incomplete=int(np.count_nonzero(data.codes >= 0)) - len(training),
        evaluations=[fitted.evaluation for fitted in fitted_classes],
        plot_data=compute_plot_data(model, fitted_classes, training, new_samples, is_spectral),
        coomans_data=compute_coomans_data(fitted_classes, training, new_samples),
        test_verdicts=None if test is None else build_verdict_table(model, test),
        unlabeled_verdicts=None if unlabeled is None else build_verdict_table(model, unlabeled),
    )


def _assign_single_class(data: Dataset, target: str | None) -> Dataset:
    """Return the unlabeled `data` with all samples in the class `target`."""
    if target is not None:
        # A misspelled target must not merge the classes of a file into one genuine class.
        text_columns = [
            column.name
            for column in data.origin.columns
            if column.role == "unused" and column.reason == TEXT_REASON
        ]
        if text_columns:
            raise DiscernaError(
                t"No column of {data.origin.name} holds the class {target!r}. Check its spelling in "
                t"{format_list(text_columns)}. If all samples are genuine, omit {Option('target')}."
            )
        notify(f"No column holds the class {target!r}, so all samples were assigned to it.")
    classes = np.array([target or _DEFAULT_CLASS_NAME])
    return replace(data, classes=classes, codes=np.zeros(len(data), dtype=int))


def _drop_unrelated_labels(test: Dataset, class_name: str) -> Dataset:
    """Remove the test labels if none is `class_name`, since they then do not identify the genuine samples."""
    if find_matching_classes(test.classes, class_name):
        return test
    if len(test.classes):
        notify(
            t"The training samples have no label. Name their class with {Option('target')} "
            t"to score the test samples."
        )
    return replace(test, classes=test.classes[:0], codes=np.full(len(test), -1))


def _exclude_controls(data: Dataset) -> Dataset:
    """Exclude quality controls and blanks, whose models would make genuine samples ambiguous."""
    control_mask = find_control_classes(data)
    if control_mask.all() or not control_mask.any():
        return data
    notify(
        t"Left out as quality controls or blanks: {format_list(data.classes[control_mask])}. "
        t"To model one, name it with {Option('target')}."
    )
    return data.take(~np.append(control_mask, False)[data.codes])


def _select_training_samples(data: Dataset) -> Dataset:
    """Return the labeled samples that have enough values, with undeclared replicates grouped."""
    missing_fractions = np.isnan(data.X).mean(axis=1)
    max_fraction = max(MAX_MISSING_FRACTION, _MEDIAN_MISSING_MULTIPLIER * float(np.median(missing_fractions)))
    labeled_mask = data.codes >= 0
    sparse_mask = labeled_mask & (missing_fractions > max_fraction)
    if sparse_mask.any():
        notify(f"Excluded, as most of their values are missing: {format_list(data.ids[sparse_mask])}.")
    train_mask = labeled_mask & ~sparse_mask
    if n_incomplete := int(np.count_nonzero(missing_fractions[train_mask])):
        notify(f"Missing values in {format_count(n_incomplete, 'sample')} are imputed from the other values.")
    return group_replicates(data if train_mask.all() else data.take(train_mask))


def _select_scored_samples(test: Dataset, training: Dataset, aliens: Dataset | None) -> Dataset:
    """Return the labeled test samples that are among neither `training` nor `aliens`."""
    test = test.take(test.codes >= 0)
    for known in (training, aliens):
        if known is not None and len(test):
            test = test.take(~find_leaked_samples(known, test))
    return test


def _find_target_indices(data: Dataset, target: str | None) -> list[int]:
    """Return the index of the class `target`, or those of all classes if it is None."""
    if target is None:
        return list(range(len(data.classes)))
    class_indices = find_matching_classes(data.classes, target)
    if len(class_indices) != 1:
        raise DiscernaError(
            t"{data.origin.name} has no class {target!r}. "
            t"Set {Option('target')} to one of: {format_list(data.classes, _MAX_LISTED_CLASSES)}."
        )
    return class_indices


def _notify_of_unknown_classes(training_classes: np.ndarray, test: Dataset) -> None:
    known_indices = [*find_matching_classes(test.classes, str(name)) for name in training_classes]
    unknown_mask = (test.codes >= 0) & ~np.isin(test.codes, known_indices)
    if unknown_mask.any():
        names = format_list(np.unique(test.get_class_names()[unknown_mask]))
        notify(f"These test classes are not among the training classes, and count as non-target: {names}.")


def _make_training_config(
    data: Dataset, class_indices: list[int], options: AuthenticateOptions, is_spectral: bool
) -> TrainingConfig:
    n_components: int | Literal["auto", "all"] = "auto" if options.components is None else options.components
    if options.method == "uneq":
        if options.components is not None:
            raise DiscernaError(
                t"UNEQ keeps all components. Omit {Option('components')}, or use {Option('method', 'simca')}."
            )
        n_components = "all"
    ridges: tuple[float, ...] = ()
    if options.method == "ridge":
        if options.components is not None or options.limits != "held-out":
            raise DiscernaError(
                t"{Option('components')} and the textbook {Option('limits')} apply to DD-SIMCA. "
                t"Omit them, or use {Option('method', 'simca')}."
            )
        ridges = SPECTRAL_RIDGES if is_spectral else TABLE_RIDGES
    candidates: list[list[Step]]
    if options.preprocess:
        candidates = [parse_steps(options.preprocess, data)]
    elif is_spectral:
        # The members of an ensemble must all interpolate missing values, or none.
        candidates = [[BridgeGaps(data.axis)] if ridges else [], *build_spectral_presets(data)]
    elif ridges and _measure_skewness(data, class_indices) > _MIN_LOG_SKEWNESS:
        candidates = [[Autoscale()], [ShiftedLog(), Autoscale()]]
    else:
        candidates = [[Autoscale()]]
    return TrainingConfig(
        preprocessing_candidates=[_adapt_steps(steps, data.axis) for steps in candidates],
        n_components=n_components,
        limits=options.limits,
        alpha=options.alpha,
        gamma=options.gamma,
        outliers=options.outliers,
        always_evaluate_candidates=True,
        ridges=ridges,
    )


def _measure_skewness(data: Dataset, class_indices: list[int]) -> float:
    """Return the mean skewness of the features within the given classes, winsorized against outliers."""
    skewnesses = []
    for index in class_indices:
        frame = pd.DataFrame(subsample_evenly(data.X[data.codes == index], _MAX_SKEWNESS_SAMPLES))
        frame = frame.loc[:, frame.nunique() > 2]
        lower = frame.quantile(0.05, interpolation="higher").to_numpy(float)
        upper = frame.quantile(0.95, interpolation="lower").to_numpy(float)
        skewnesses.append(pd.DataFrame(np.clip(frame.to_numpy(), lower, upper)).skew())
    return float(pd.concat(skewnesses).mean())


def _adapt_steps(steps: list[Step], axis: np.ndarray | None) -> list[Step]:
    """Substitute the scaling of class models, and interpolate missing values before spectral steps."""
    steps = [ClassScale() if isinstance(step, Autoscale) else step for step in steps]
    if any(isinstance(step, SpectralStep) and not isinstance(step, BridgeGaps) for step in steps):
        return [BridgeGaps(axis), *steps]
    return steps


def _load_aliens(source: object, schema: Schema) -> Dataset:
    aliens = schema.load_samples(source)
    for notice in aliens.origin.notices:
        notify(t"Aliens: {notice}")
    return aliens


def _notify_of_unreliable_limits(evaluation: ClassEvaluation, config: TrainingConfig) -> None:
    name, sensitivity = evaluation.name, evaluation.sensitivity
    # The smallest p-value of a rank among n distances is 1 / (n + 1). Rounding removes floating-point error.
    min_specimens = math.ceil(round(1 / config.alpha, ndigits=9)) - 1
    if evaluation.n_specimens < min_specimens:
        notify(
            f"Class {name} has {evaluation.n_specimens} independent samples, too few to support "
            f"alpha = {config.alpha:g}, which requires {min_specimens:,}. Its limit is an extrapolation."
        )
    _, upper_bound = sensitivity.interval
    if config.limits != "held-out" and upper_bound < 1 - config.alpha:
        notify(
            t"The textbook limits of class {name} accept only {format_percentage(sensitivity.value)} of "
            t"genuine samples in cross-validation, not {format_percentage(1 - config.alpha)}. "
            t"Omit {Option('limits')} to set them from cross-validated distances."
        )
    n_remaining_outliers = np.count_nonzero(evaluation.roles == "outlier")
    if config.remove_outliers and n_remaining_outliers:
        notify(
            f"Screening of class {name} stopped with {n_remaining_outliers:,} outliers left. "
            "It may be a mixture."
        )
