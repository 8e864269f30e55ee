"""The summary and the methods paragraph of `compare` and `fit`."""

import numpy as np

from discerna.commands.common.incomplete import describe_incomplete_samples
from discerna.commands.common.prevalence import describe_prevalence, format_prior_phrase
from discerna.commands.common.validation_text import describe_grouped_folds, describe_nested_validation
from discerna.commands.compare.evaluation import TestEvaluation
from discerna.commands.compare.result import CompareResult, EstimationScheme
from discerna.commands.compare.search_summary import SearchSummary
from discerna.core.formatting import format_count
from discerna.model_selection.metrics import compute_sensitivities
from discerna.model_selection.permutation import PermutationTestResult
from discerna.model_selection.selection import PerformanceEstimate

_PROMISING_GAIN = 0.6
"""A result that is not significant is called promising if its balanced accuracy covers more than this
fraction of the distance from chance to 1."""

SCHEME_TITLES: dict[EstimationScheme, str] = {
    "nested": "nested cross-validation",
    "holdout": "a holdout set that the search did not use",
    "chunked": "cross-validation",
}

_SIGNIFICANCE_LEVEL = 0.05


def build_summary(result: CompareResult, diagnostics_summary: list[str]) -> list[str]:
    """Return the headline, the model, its errors, any further analyses, and the basis of the estimate."""
    held_out = result.held_out
    lines = [
        *_describe_estimate(result),
        *describe_incomplete_samples(held_out.incomplete_mask, held_out.samples.codes, held_out.predictions),
        _describe_model(result),
    ]
    if result.objective.costs is not None:
        lines.append(
            "The model decides by least expected cost. "
            f"Expect a cost of {result.held_out.estimate.expected_cost:.3g} a sample."
        )
    if result.is_better_than_chance:
        lines += _describe_hardest_class(result.confusion, result.data.classes)
    lines += describe_prevalence(result.confusion, result.data, result.objective.priors)
    if result.test_evaluation is not None:
        lines += describe_test_set(result.test_evaluation)
    if result.permutation_test is not None:
        test = result.permutation_test
        lines.append(
            f"With the labels permuted, {test.n_as_extreme} of {len(test.permuted_scores):,} searches did "
            f"as well (p = {test.p_value:.3g})."
        )
    return [*lines, *diagnostics_summary, _describe_basis(result)]


def build_methods(result: CompareResult) -> str:
    """Describe the search, the selected model, its validation and its test, for a paper."""
    estimate, evaluation = result.held_out.estimate, result.test_evaluation
    sentences = [
        *(_describe_chunked_search(result) if result.scheme == "chunked" else _describe_search(result)),
        f"The selected model was {result.search.model_description}.",
        *_describe_blend(result.search),
        _describe_estimation(result),
        f"The balanced accuracy was {_format_accuracy(estimate)}, and the Brier score {estimate.brier:.3f}.",
    ]
    if len(result.data.classes) == 2:
        auc, low, high = result.held_out.estimate_auc(result.variance_factor)
        sentences.append(
            f"The area under the ROC curve was {auc:.3f} (95% interval {low:.3f} to {high:.3f})."
        )
    sentences.append(_describe_intervals(result))
    if evaluation is not None and (performance := evaluation.performance) is not None:
        sentences.append(
            f"On {format_count(len(performance.samples), 'labelled test sample')}, the balanced accuracy was "
            f"{_format_accuracy(performance.estimate)}."
        )
    if records := result.study_records:
        methods = ", ".join(dict.fromkeys(record.method_title for record in records))
        spaces = ", ".join(dict.fromkeys(record.space_title for record in records))
        sentences.append(f"The best candidates of these methods were compared on {spaces}: {methods}.")
    if result.permutation_test is not None:
        test = result.permutation_test
        sentences.append(
            f"A permutation test repeated the tuning on {len(test.permuted_scores):,} permutations of the "
            f"specimens' labels within the folds (p = {test.p_value:.3g})."
        )
    return " ".join(sentences)


def describe_permutation_test(test: PermutationTestResult) -> str:
    """Return what was permuted, and whether the observed accuracy is significant."""
    n_permutations = len(test.permuted_scores)
    if test.p_value <= _SIGNIFICANCE_LEVEL:
        conclusion = "The observed accuracy is significantly higher than with permuted labels"
    elif test.n_as_extreme == 0:
        conclusion = "No permutation reached the observed accuracy, but they are too few for significance"
    else:
        conclusion = "The observed accuracy is not significantly higher than with permuted labels"
    return (
        f"The tuning was repeated on {format_count(n_permutations, 'permutation')} of the labels. "
        f"{conclusion} (p = {test.p_value:.3g})."
    )


def _format_accuracy(estimate: PerformanceEstimate) -> str:
    return f"{estimate.balanced_accuracy:.1%} (95% interval {estimate.low:.1%} to {estimate.high:.1%})"


def _describe_estimate(result: CompareResult) -> list[str]:
    estimate, chance_level = result.held_out.estimate, result.chance_level
    accuracy = _format_accuracy(estimate)
    baseline = f"Guessing gives {chance_level:.1%}."
    if result.is_better_than_chance:
        return [f"Expect a balanced accuracy of {accuracy} on new samples. {baseline}"]
    if estimate.balanced_accuracy > chance_level + _PROMISING_GAIN * (1 - chance_level):
        return [
            "There are too few samples to rule out that this is no better than chance. "
            f"The balanced accuracy was {accuracy}. {baseline}",
            "It looks promising: measure more specimens before you rely on the saved model.",
        ]
    return [
        f"The result is no better than chance: the balanced accuracy to expect is {accuracy}. {baseline}",
        "Either these variables do not tell the classes apart, or there are too few samples to show it. "
        "Do not rely on the saved model.",
    ]


def _describe_model(result: CompareResult) -> str:
    label = "Model" if result.recipe.command == "fit" else "Best method"
    sentence = f"{label}: {result.search.best_description}."
    others = result.search.selected[1:]
    if (gain := result.search.averaging_gain) is not None:
        if round(100 * gain, 1) <= 0:
            return (
                f"{sentence} Using it alone costs nothing here: an average of methods was no more accurate."
            )
        return (
            f"{sentence} Using it alone costs {100 * gain:.1f} percentage points of balanced accuracy, "
            "compared with an average of methods."
        )
    if not others:
        return sentence
    titles = ", ".join(dict.fromkeys(candidate.title for candidate in others))
    return (
        f"{sentence} The saved model averages it with {len(others)} more ({titles}), "
        "since an average is more reliable than one winner."
    )


def _describe_hardest_class(confusion: np.ndarray, classes: np.ndarray) -> list[str]:
    sensitivities = compute_sensitivities(confusion)
    hardest = int(np.nanargmin(sensitivities))
    if sensitivities[hardest] == 1:
        return []
    error_counts = np.where(np.arange(len(classes)) == hardest, -1, confusion[hardest])
    return [
        f"Class {classes[hardest]} is the hardest: {sensitivities[hardest]:.0%} of its samples were "
        f"recognised, and it is most often misclassified as {classes[error_counts.argmax()]}."
    ]


def describe_test_set(evaluation: TestEvaluation) -> list[str]:
    """Return the sentences on the verdicts and the accuracy of the test set."""
    lines = []
    if evaluation.n_incomplete:
        lines.append(
            f"Incomplete, so without a verdict: {format_count(evaluation.n_incomplete, 'test sample')}."
        )
    performance = evaluation.performance
    if performance is None:
        sentences = [
            f"The report gives verdicts for {format_count(len(evaluation.predictions), 'test sample')}."
        ]
    else:
        sentences = [
            f"On the {len(performance.samples):,} test samples, {np.trace(performance.confusion):,} were "
            f"correct: a balanced accuracy of {_format_accuracy(performance.estimate)}."
        ]
    if evaluation.n_foreign:
        verb = "is" if evaluation.n_foreign == 1 else "are"
        sentences.append(f"{evaluation.n_foreign} of the test samples {verb} like no class (foreign).")
    return [*lines, " ".join(sentences)]


def _describe_basis(result: CompareResult) -> str:
    definition = (
        "Balanced accuracy is the proportion of each class that is recognised, averaged over the classes."
    )
    candidates = format_count(len(result.search.candidates), "candidate")
    if result.scheme == "holdout":
        return (
            f"{definition} The search tried {candidates} on {result.search.n_samples:,} of the samples. "
            f"The estimate comes from {len(result.held_out.samples):,} others, which it never saw."
        )
    correction = f", and allows for having tried {candidates}" * (len(result.search.candidates) > 1)
    return f"{definition} The estimate comes from {SCHEME_TITLES[result.scheme]}{correction}."


def _format_candidates(result: CompareResult) -> str:
    search = result.search
    return f"{format_count(len(search.candidates), 'candidate')} ({', '.join(search.method_titles)})"


def _describe_search(result: CompareResult) -> list[str]:
    search = result.search
    validation = f"stratified {search.n_folds}-fold cross-validation"
    if not isinstance(result.recipe.options.folds, str | None):
        validation = f"cross-validation on {search.n_folds} user-defined folds"
    if search.n_repeats > 1:
        validation += f", repeated {search.n_repeats} times"
    if search.ranks_on_pairs:
        validation += ", together with the inner folds described below"
    if search.has_out_of_bag_scores:
        specimens = ", with subsamples of whole specimens" * (result.data.groups is not None)
        validation += f" (the random forest by its out-of-bag predictions{specimens})"
    loss = "class-balanced Brier score" if result.objective.costs is None else "expected cost"
    ranking = f", and candidates were ranked by {loss}" * (len(search.candidates) > 1)
    if search.n_trial_samples:
        validation += f", after a preselection on {search.n_trial_samples:,} of the samples"
    preprocessing = "All preprocessing was fitted on the training samples of each fold."
    if search.is_transductive:
        preprocessing = (
            "Unsupervised imputation, scaling and transforms were fitted once, on all training samples. "
            "Principal components and supervised preprocessing were fitted within each fold."
        )
    elif search.has_out_of_bag_scores:
        preprocessing += " Only the unsupervised steps of the random forest were fitted once."
    return [
        f"The search evaluated {_format_candidates(result)} by {validation}.",
        *describe_grouped_folds(result.data),
        preprocessing,
        f"Scores were calibrated on the out-of-fold predictions{ranking}, "
        f"with {format_prior_phrase(result.objective.priors, result.data.classes)}.",
    ]


def _describe_chunked_search(result: CompareResult) -> list[str]:
    assignment = "at random" if result.data.groups is None else "at random by specimen"
    sentences = [
        f"The search evaluated {_format_candidates(result)} by {result.search.n_folds}-fold "
        f"cross-validation, with folds assigned {assignment}.",
        "Candidates were fitted in each fold from merged class means and scatter matrices "
        "(Chan, Golub and LeVeque, 1983).",
    ]
    if result.sample_fitted_steps:
        steps = ", ".join(result.sample_fitted_steps)
        sentences.append(f"These steps were fitted once, on a random sample and without its labels: {steps}.")
    sentences.append(
        "Candidates were calibrated and ranked on the out-of-fold predictions of "
        f"{result.search.n_samples:,} random samples, "
        f"with {format_prior_phrase(result.objective.priors, result.data.classes)}."
    )
    return sentences


def _describe_blend(search: SearchSummary) -> list[str]:
    if not search.is_blended:
        return []
    calibration = (
        "calibrated on the out-of-fold predictions, with a factor for each class and one temperature"
    )
    if len(search.selected) == 1:
        return [f"It was {calibration}."]
    return [f"The weights were derived from the cross-validated Brier scores. The average was {calibration}."]


def _describe_estimation(result: CompareResult) -> str:
    search = result.search
    if result.scheme == "chunked":
        if result.held_out.confusion.sum() < result.data.describe()["samples"]:
            return "Performance was estimated on those samples, by nested cross-validation."
        return (
            "Performance was estimated from the out-of-fold predictions of all samples. The selection bias, "
            "from nested cross-validation on the random sample, was subtracted."
        )
    if result.scheme == "holdout":
        return (
            f"The search used {search.n_samples:,} samples. Performance was estimated on a holdout set of "
            f"{len(result.held_out.samples):,} other samples, with the selected model refitted "
            "without them."
        )
    steps = "the calibration and the selection" if len(search.candidates) > 1 else "the calibration"
    # With default folds, the pairs of blocks are omitted from the ranking only if the folds were merged.
    options = result.recipe.options
    has_default_folds = options.folds is None and options.repeats is None
    merges_folds = has_default_folds and search.holds_out_pairs and not search.ranks_on_pairs
    return describe_nested_validation(search.n_folds, search.holds_out_pairs, steps, merges_folds)


def _describe_intervals(result: CompareResult) -> str:
    text = "The interval of the balanced accuracy is a Clopper-Pearson interval"
    if len(result.data.classes) == 2:
        text += ", and that of the area a score interval"
        text += " with the larger of the Hanley-McNeil and DeLong variances"
    if result.scheme == "nested":
        return f"{text}. The specimen counts were halved, to allow for the dependence between folds."
    return f"{text}."
