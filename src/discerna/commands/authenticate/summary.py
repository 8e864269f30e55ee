"""The summary and the methods paragraph of `authenticate`."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from discerna.commands.authenticate.proportion import Proportion, format_percentage
from discerna.commands.authenticate.result import AuthenticateResult, ClassEvaluation, Evaluation
from discerna.commands.common.contradiction import MetricComparison
from discerna.commands.common.validation_text import describe_grouped_folds
from discerna.core.dataset import encode_groups
from discerna.core.formatting import format_count, format_list
from discerna.core.messages import Message, Option
from discerna.estimators.class_models.component_path import allows_leave_one_out, count_validation_folds
from discerna.estimators.class_models.ridge import allows_group_deletion
from discerna.preprocessing.registry import NO_PREPROCESSING

_MAX_SUMMARIZED_CLASSES = 4
_MAX_CLASSES_IN_METHODS = 10
_STATUS_DESCRIPTIONS = {
    "ok": "accepted",
    "ambiguous": "accepted by several classes",
    "foreign": "rejected",
    "incomplete": "too incomplete to judge",
}
_LIMIT_DESCRIPTIONS = {
    "held-out": "from cross-validated full distances, by their ranks and an exponential tail",
    "classic": "from the chi-square distribution, fitted to the moments of the training distances",
    "robust": "from the chi-square distribution, fitted to the quartiles of the training distances",
}


def build_summary(result: AuthenticateResult) -> list[str]:
    """Return the sentences on the models' performance, their settings and the new samples."""
    evaluations = result.evaluations
    sentences = [_format_headline(result), *_describe_undeclared_batches(result)]
    if result.n_incomplete:
        sentences.append(
            f"Not counted, as most values are missing: {format_count(result.n_incomplete, 'sample')}. "
            "The model calls such samples incomplete."
        )
    if len(evaluations) == 1:
        low, high = evaluations[0].sensitivity.interval
        sentences.append(
            f"The model uses {_format_settings(evaluations[0])}. "
            f"The 95% interval of its sensitivity is {low:.0%} to {high:.0%}."
        )
    elif len(evaluations) <= _MAX_SUMMARIZED_CLASSES:
        sentences += [
            f"{evaluation.name}: sensitivity {evaluation.sensitivity.value:.0%}, "
            f"specificity {evaluation.specificity.value:.0%} ({_format_settings(evaluation)})."
            for evaluation in evaluations
        ]
    if outlier_ids := [*evaluation.outliers.samples.ids for evaluation in evaluations]:
        sentences.append(
            Message(
                t"Removed as outliers, and not counted: {format_list(outlier_ids)}. "
                t"To keep them, use {Option('outliers', 'keep')}."
            )
        )
    sentences += _describe_test_performance(result)
    if result.test_verdicts is not None:
        sentences.append(f"Test samples: {_format_statuses(result.test_verdicts['status'])}.")
    if result.unlabeled_verdicts is not None:
        sentences.append(f"Unlabelled samples: {_format_statuses(result.unlabeled_verdicts['status'])}.")
    performances = [*evaluation.performance.values() for evaluation in evaluations]
    if not any(performance.specificity.total for performance in performances):
        sentences.append("No non-target samples were given, so the specificity is unknown.")
    return sentences


def compare_test_metrics(result: AuthenticateResult) -> list[MetricComparison]:
    """Return the sensitivity and the specificity, where both cross-validation and the test give them."""
    return [
        MetricComparison(name, expected.estimate, observed.estimate)
        for name, expected, observed in zip(
            ("sensitivity", "specificity"),
            result.pool_performance("held out"),
            result.pool_performance("test"),
        )
        if expected.total and observed.total
    ]


def build_methods(result: AuthenticateResult) -> str:
    """Return the methods paragraph."""
    evaluations = result.evaluations
    settings = [
        f"{evaluation.name}: {_format_settings(evaluation)}"
        for evaluation in evaluations[:_MAX_CLASSES_IN_METHODS]
    ]
    if len(evaluations) > _MAX_CLASSES_IN_METHODS:
        settings.append("...")
    if result.method == "ridge":
        sentences = _describe_ridge_method(evaluations)
    else:
        method = "Mahalanobis class models (UNEQ)" if result.method == "uneq" else "data-driven SIMCA"
        sentences = [f"Classes were modelled by {method} ({'; '.join(settings)})."]
    if result.has_model_selection and result.method != "ridge":
        if any(evaluation.n_selection_aliens for evaluation in evaluations):
            adulterants = "half of the non-target samples. Specificity was estimated on the other half"
        else:
            adulterants = "simulated non-target samples"
        sentences.append(
            "Settings that were not fixed were selected by minimising the largest accepted fraction of "
            f"adulterant in mixtures with {adulterants}."
        )
    if result.removes_outliers:
        n_outliers = sum(len(evaluation.outliers) for evaluation in evaluations)
        sentences.append(
            f"Screening with robust limits (gamma = {result.gamma:g}) removed "
            f"{format_count(n_outliers, 'training sample')}."
        )
    sentences += [
        f"Acceptance limits (alpha = {result.alpha:g}) were set {_LIMIT_DESCRIPTIONS[result.limits]}.",
        _describe_cross_validation(result),
        *describe_grouped_folds(result.data),
    ]
    if result.input_summary is not None and result.input_summary.missing_count:
        sentences.append("Missing values were estimated from the observed values of the same sample.")
    subjects: dict[Evaluation, str] = {"held out": "In validation", "test": "In the test set"}
    for set_name, subject in subjects.items():
        sensitivity, specificity = result.pool_performance(set_name)
        metrics = {"sensitivity": sensitivity, "specificity": specificity}
        if clauses := [
            f"the {name} was {format_percentage(proportion.value)} "
            f"({proportion.count:,} of {proportion.total:,})"
            for name, proportion in metrics.items()
            if proportion.total
        ]:
            pooling = ", pooled over the class models" * (len(evaluations) > 1)
            sentences.append(f"{subject}, {' and '.join(clauses)}{pooling}.")
    return " ".join(sentences)


def _describe_cross_validation(result: AuthenticateResult) -> str:
    """Return the sentence on the folds. Their number is not stored, and follows from each class's size."""
    has_missing = result.input_summary is None or result.input_summary.missing_count > 0
    leave_one_out = f"leave-one-{'sample' if result.data.groups is None else 'specimen'}-out"
    schemes = []
    for index, (evaluation, model) in enumerate(zip(result.evaluations, result.model.class_models)):
        samples, n_groups = evaluation.inliers.samples, evaluation.n_specimens
        n_samples, n_features = len(samples), len(result.model.get_output_features(index)[0])
        n_folds = count_validation_folds(n_samples, n_features, n_groups)
        k_fold = leave_one_out if n_folds == n_groups else f"{n_folds}-fold"
        if result.method == "ridge":
            group_indices = encode_groups(samples.groups, n_samples)
            has_closed_form = allows_group_deletion(min(n_samples - 1, n_features), group_indices)
        else:
            has_closed_form = allows_leave_one_out(n_samples, n_features, n_groups)
        for member in getattr(model, "members", [model]):
            if not has_closed_form or any(step.requires_fit for step in member.steps):
                schemes.append(k_fold)
            else:  # a class is refitted if it has missing values that its steps do not interpolate
                schemes += [leave_one_out, k_fold] if has_missing else [leave_one_out]
    schemes = list(dict.fromkeys(schemes))
    condition = ", depending on the size, missing values and preprocessing of the class" * (len(schemes) > 1)
    return f"Sensitivity was estimated by {' or '.join(schemes)} cross-validation{condition}."


def _format_headline(result: AuthenticateResult) -> str:
    evaluations = result.evaluations
    specificities = [evaluation.specificity for evaluation in evaluations if evaluation.specificity.total]
    if len(evaluations) == 1:
        subject = f"The model of {evaluations[0].name} accepts"
    else:
        subject = f"The {len(evaluations)} class models accept"
    sensitivity = result.pool_performance("held out")[0]
    clauses = [
        f"{subject} {_format_proportion(sensitivity, 'genuine samples')} in cross-validation",
        f"at a nominal sensitivity of {format_percentage(1 - result.alpha)}",
    ]
    if specificities and len(evaluations) == 1:
        clauses.append(f"and rejects {_format_proportion(specificities[0], 'non-target samples')}")
    elif specificities:
        mean_specificity = float(np.mean([specificity.value for specificity in specificities]))
        clauses.append(
            f"and each rejects on average {format_percentage(mean_specificity)} of non-target samples"
        )
    return f"{', '.join(clauses)}."


def _describe_ridge_method(evaluations: list[ClassEvaluation]) -> list[str]:
    ridges = dict.fromkeys(f"{distance['ridge']:g}" for distance in evaluations[0].distance_weights)
    sentences = [
        "Each class was modelled by the average of ridge-regularised Mahalanobis distances, each divided by "
        f"its cross-validated median (preprocessings: {evaluations[0].preprocessing}. Ridges: "
        f"{', '.join(ridges)} times the mean variance of a principal component)."
    ]
    if any(evaluation.n_selection_aliens for evaluation in evaluations):
        sentences.append(
            "The distances were weighted by their AUC against half of the non-target samples. "
            "Specificity was estimated on the other half."
        )
    return sentences


def _describe_undeclared_batches(result: AuthenticateResult) -> list[str]:
    validation = result.batch_validation
    if validation is None or result.data.batches is not None:
        return []
    return [
        f"No batches were declared, but the genuine samples differ by {validation.column!r}. If that is a "
        "supplier, day or instrument, the headline holds only for those that were trained on."
    ]


def _describe_test_performance(result: AuthenticateResult) -> list[str]:
    evaluations = result.evaluations
    sensitivity, specificity = result.pool_performance("test")
    clauses = []
    if sensitivity.total:
        clauses.append(f"{_format_proportion(sensitivity, 'genuine samples')} are accepted")
    if specificity.total and len(evaluations) == 1:
        clauses.append(f"{_format_proportion(specificity, 'non-target samples')} are rejected")
    elif specificity.total:
        # A sample is an alien to several models, so the counts would exceed the number of samples.
        clauses.append(f"{format_percentage(specificity.value)} of non-target samples are rejected")
    return [f"In the test, {' and '.join(clauses)}."] if clauses else []


def _format_statuses(statuses: Iterable[str]) -> str:
    counts = Counter(statuses)
    return ", ".join(
        f"{counts[status]:,} {description}"
        for status, description in _STATUS_DESCRIPTIONS.items()
        if status in counts
    )


def _format_settings(evaluation: ClassEvaluation) -> str:
    if evaluation.n_components is None:
        n_distances = len(evaluation.distance_weights)
        if n_distances > 1:
            return f"an average of {n_distances} ridge Mahalanobis distances"
        return f"a ridge Mahalanobis distance (preprocessing: {evaluation.preprocessing})"
    components = format_count(evaluation.n_components, "component")
    if evaluation.preprocessing != NO_PREPROCESSING:
        return f"{components} after {evaluation.preprocessing}"
    return f"{components} and no preprocessing"


def _format_proportion(proportion: Proportion, noun: str) -> str:
    return f"{proportion.count:,} of {proportion.total:,} {noun} ({format_percentage(proportion.value)})"
