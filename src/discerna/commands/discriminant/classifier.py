"""Construction, fitting and cross-validation of the classifier that the options describe."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.base import clone

from discerna.commands.common.batches import BatchValidation
from discerna.commands.common.classifier_batches import validate_classifier_batches
from discerna.commands.common.incomplete import (
    ProbabilityFunction,
    cross_validate_completions,
    is_imputation_biased,
)
from discerna.commands.discriminant.options import DiscriminantOptions
from discerna.core.base import Step
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.errors import DiscernaError
from discerna.core.feature_names import assign_feature_names
from discerna.core.pipeline import FittedPipeline
from discerna.estimators.discriminant.canonical import CanonicalAnalysis
from discerna.estimators.discriminant.lda import LDA
from discerna.estimators.discriminant.quadratic import QDA
from discerna.model_selection.blending import average_probabilities
from discerna.model_selection.data_source import DataSource, Ensemble
from discerna.model_selection.metrics import MetricAccumulator
from discerna.model_selection.refit import fit_clone
from discerna.model_selection.selection import DecisionObjective
from discerna.model_selection.splits import Splits, make_splits
from discerna.numerics.decisions import decide_classes
from discerna.numerics.probability import compute_softmax
from discerna.preprocessing import FillGaps, SelectVariables

type GaussianClassifier = LDA | QDA | CanonicalAnalysis

_DEFAULT_FOLD_COUNT = 10
# About two seconds, in operations of a matrix product. Leave-one-out is the default if all its fits are
# within this, and the number of folds is halved if a single fit is not.
_OPERATION_BUDGET = 1e11
# Cross-validation is repeated until it has predicted this many samples or read this many values.
_MAX_REPEATS = 5
_MAX_REPEATED_SAMPLES = 1000
_MAX_REPEATED_ELEMENTS = 2e6


@dataclass(frozen=True, eq=False)
class CrossValidation:
    """The output of the cross-validation.

    Attributes
    ----------
    probabilities : ndarray of shape (n_repeats, n_samples, n_classes)
        The out-of-fold probabilities of the samples in memory.
    scheme : str
        The description of the folds.
    source_metrics : MetricAccumulator or None
        The metrics of all samples of a chunked source. None in memory, or if imputation would bias them.
    incomplete_mask : ndarray of shape (n_samples,) or None
        The samples whose predicted class depends on their missing values.
    """

    probabilities: np.ndarray
    scheme: str
    source_metrics: MetricAccumulator | None = None
    incomplete_mask: np.ndarray | None = None


def make_classifier(options: DiscriminantOptions, priors: np.ndarray, seed: int) -> GaussianClassifier:
    """Return the unfitted classifier."""
    shrinkage = "auto" if options.shrinkage is None else options.shrinkage
    if options.method == "lda":
        return LDA(priors, shrinkage)
    if options.method == "qda":
        return QDA(priors, shrinkage)
    return CanonicalAnalysis(
        options.components, priors, shrinkage, condensation=options.condensation_degree, random_state=seed
    )


def make_selector(options: DiscriminantOptions, n_variables: int | None) -> SelectVariables:
    """Return the unfitted stepwise selection of `n_variables`, or of all that pass the F test for None."""
    return SelectVariables(n_variables, options.enter, options.remove)


def fit_classifier[C: GaussianClassifier](classifier: C, data: Dataset) -> C:
    """Return a clone fitted on `data.y_encoded`, whose notices and errors name the classes and features."""
    fitted = clone(classifier)
    fitted.classes_, fitted.n_features_in_ = data.classes, len(data.features)
    with assign_feature_names(fitted, data.features):
        fitted._fit(data.X, data.codes)
    fitted.classes_ = np.arange(len(data.classes))
    return fitted


def make_repeated_splits(data: Dataset, options: DiscriminantOptions, seed: int) -> Splits:
    """Return shuffled folds, repeated for small data, and fewer by default if each fit is slow."""
    n_repeats = min(_MAX_REPEATS, _MAX_REPEATED_SAMPLES / len(data), _MAX_REPEATED_ELEMENTS / data.X.size)
    n_folds = options.n_folds
    if n_folds is None:
        is_slow = _estimate_fit_cost(data, options, has_steps=False) >= _OPERATION_BUDGET
        n_groups = int(encode_groups(data.groups, len(data)).max()) + 1
        n_folds = min(_DEFAULT_FOLD_COUNT // 2 if is_slow else _DEFAULT_FOLD_COUNT, n_groups)
    return make_splits(n_folds, data.codes, data.groups, max(int(n_repeats), 1), seed)


def cross_validate_classifier(
    classifier: GaussianClassifier,
    source: DataSource,
    options: DiscriminantOptions,
    costs: np.ndarray | None,
    seed: int,
) -> CrossValidation:
    """Cross-validate `classifier`, with imputation and variable selection inside each fold."""
    pipeline = _make_pipeline(classifier, source, options)

    def predict_samples(pipelines: Sequence[FittedPipeline], X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probabilities = classifier.convert_to_probabilities(pipelines[0].compute_scores(X))
        return probabilities, decide_classes(probabilities, costs)[0]

    validation: CrossValidation | None = None
    try:
        if source.fixed_splits is not None:
            splits = source.fixed_splits
            metrics = source.accumulate_metrics([Ensemble([pipeline], predict_samples)], splits)[0]
            probabilities = source.cross_validate_probabilities(pipeline, splits)
            validation = CrossValidation(probabilities, _describe_folds(splits), metrics)
        elif options.n_folds is None:
            validation = _run_leave_one_out(pipeline, source, options)
        if validation is None:
            splits = make_repeated_splits(source.data, options, seed)
            probabilities = source.cross_validate_probabilities(pipeline, splits)
            validation = CrossValidation(probabilities, _describe_folds(splits))
    except DiscernaError as error:
        raise DiscernaError(t"The classifier fits all samples, but cannot be validated. {error}") from error

    def fit_fold(training: Dataset) -> ProbabilityFunction:
        return partial(average_probabilities, [fit_clone(pipeline, training.X, training.codes)], None)

    probabilities, incomplete_mask = cross_validate_completions(
        source.data, validation.probabilities, fit_fold, np.asarray(classifier.priors), costs, seed
    )
    uses_source_metrics = validation.source_metrics is not None and not is_imputation_biased(
        source.y, *decide_classes(np.array([validation.probabilities[0], probabilities[0]]), costs)[0]
    )
    source_metrics = validation.source_metrics if uses_source_metrics else None
    return CrossValidation(probabilities, validation.scheme, source_metrics, incomplete_mask)


def validate_by_batch(
    classifier: GaussianClassifier, source: DataSource, options: DiscriminantOptions, costs: np.ndarray | None
) -> BatchValidation | None:
    """Leave out each batch in turn, with imputation and variable selection inside each fold."""

    def fit_classifier(training: Dataset, objective: DecisionObjective) -> ProbabilityFunction:
        method = clone(classifier).set_params(priors=objective.priors)
        pipeline = fit_clone(_make_pipeline(method, source, options), training.X, training.codes)
        return partial(average_probabilities, [pipeline], None)

    objective = DecisionObjective(np.asarray(classifier.priors), costs)
    return validate_classifier_batches(source.data, fit_classifier, objective)


def _make_pipeline(
    classifier: GaussianClassifier, source: DataSource, options: DiscriminantOptions
) -> FittedPipeline:
    steps: list[Step] = []
    if source.missing_count:
        steps.append(FillGaps())
    if options.select:
        steps.append(make_selector(options, options.n_selected))
    return FittedPipeline(steps, classifier)


def _run_leave_one_out(
    pipeline: FittedPipeline, source: DataSource, options: DiscriminantOptions
) -> CrossValidation | None:
    """Leave out one specimen at a time, if that is requested, or else if it is fast and selects nothing."""
    data = source.data
    groups = encode_groups(data.groups, len(data))
    n_fits = int(groups.max()) + 1
    scheme = "leave-one-out, with replicates left out together" if n_fits < len(data) else "leave-one-out"
    # Only the closed form itself can tell how many samples need a refit, and so what leave-one-out costs.
    if not pipeline.steps:
        closed_form = pipeline.method.cross_validate_samples(
            data.X, data.codes, groups, [{}], return_scores=True
        )
        if closed_form is not None:
            n_fits = int(closed_form.refit_mask.sum())
            if not n_fits:
                return CrossValidation(compute_softmax(closed_form.scores), scheme)
    total_cost = n_fits * _estimate_fit_cost(data, options, has_steps=bool(pipeline.steps))
    is_fast = n_fits <= _DEFAULT_FOLD_COUNT or total_cost < _OPERATION_BUDGET
    # Leave-one-out folds select nearly the same variables, so the variance of the selection does not
    # average out over them.
    if options.folds or (is_fast and not options.select):
        return CrossValidation(source.cross_validate_probabilities(pipeline, Splits(groups[None])), scheme)
    return None


def _describe_folds(splits: Splits) -> str:
    repeats = f", {splits.n_repeats} times" if splits.n_repeats > 1 else ""
    return f"{splits.n_folds}-fold cross-validation{repeats}"


def _estimate_fit_cost(data: Dataset, options: DiscriminantOptions, has_steps: bool) -> float:
    """Estimate the cost of one fold, in operations of a matrix product. The factors are empirical."""
    (n_samples, n_features), n_classes = data.X.shape, len(data.classes)
    n_dimensions = min(n_features, options.n_selected or n_features) * (1 + options.condensation_degree)
    rank = min(n_samples, n_dimensions)
    n_decompositions = 1 + n_classes if options.method == "qda" else 1
    cost = n_decompositions * (2e6 + 4e3 * rank**2 + 25 * rank**3) + 100 * n_classes**3
    requires_refit = options.method == "condensation" or options.components is not None
    if requires_refit:
        cost += 1e8
    # Otherwise the statistics of a fold are downdated from those of all samples, without a pass over them.
    if requires_refit or has_steps or n_features >= n_samples:
        cost += n_samples * n_features * (300 + min(n_samples, n_features))
    return cost
