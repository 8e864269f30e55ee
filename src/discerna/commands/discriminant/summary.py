"""The summary, the methods paragraph and the notes on the tests of `discriminant`."""

from collections.abc import Iterator

from discerna.commands.common.incomplete import describe_incomplete_samples
from discerna.commands.common.prevalence import describe_prevalence, format_prior_phrase
from discerna.commands.common.validation_text import describe_grouped_folds
from discerna.commands.discriminant.notices import describe_averaging, describe_sampling, describe_singularity
from discerna.commands.discriminant.result import DiscriminantResult
from discerna.commands.discriminant.selection import ACCURACY_TOLERANCE
from discerna.core.formatting import format_count, format_list, format_p_value
from discerna.core.messages import Message, Option

_SHORT_NAMES = {"lda": "LDA", "canonical": "Canonical analysis", "condensation": "Condensation", "qda": "QDA"}
_FULL_NAMES = {
    "lda": "linear discriminant analysis (Fisher-Anderson-Rao classification functions)",
    "canonical": "canonical discriminant analysis (Kullback-Rao)",
    "condensation": "canonical discriminant analysis with condensation",
    "qda": "quadratic discriminant analysis (a covariance for each class)",
}
_SIGNIFICANCE_LEVEL = 0.05
_MAX_LISTED_ITEMS = 12


def build_summary(result: DiscriminantResult) -> list[str]:
    """Return the sentences on the expected accuracy, the predictions, the tests and the variables."""
    return [
        _format_headline(result),
        *describe_incomplete_samples(
            result.incomplete_mask, result.data.codes, result.held_out_predictions.y_predicted
        ),
        *_describe_predictions(result),
        *describe_prevalence(result.held_out["confusion"], result.data, result.priors),
        *_describe_significance(result),
        *_describe_selection(result),
    ]


def build_methods(result: DiscriminantResult) -> str:
    """Return the methods paragraph."""
    data, inference = result.data, result.inference
    priors = format_prior_phrase(result.priors, data.classes)
    sentences = [f"The samples were classified by {_FULL_NAMES[result.method]}, with {priors}."]
    if shrinkage := result.model.pipelines[0].method.shrinkage_:
        sentences.append(f"The covariance was shrunk by {shrinkage:.2g} towards its diagonal.")
    if result.model.costs is not None:
        sentences.append("Decisions minimised the expected cost.")
    if result.has_missing_values and result.sampling is None:
        sentences.append("The medians for imputation were computed within each fold.")
    elif result.has_missing_values:
        sentences.append("The medians for imputation were those of a random sample.")
    if result.has_selection:
        sentences.append(
            f"{len(result.functions.features)} variables were selected stepwise by Wilks' lambda, and the "
            "selection was repeated inside each fold."
        )
    estimate = result.estimate
    scheme = estimate["scheme"].replace("leave-one-out", "leave-one-out cross-validation")
    sentences += [
        f"The balanced accuracy, estimated by {scheme}, was {estimate['balanced_accuracy']:.1%} "
        f"(95% Clopper-Pearson interval {estimate['low']:.1%} to {estimate['high']:.1%}).",
        *describe_grouped_folds(data),
    ]
    if result.test is not None:
        sentences.append(
            f"On the test set, the balanced accuracy was {result.test['balanced_accuracy']:.1%}."
        )
    if inference.significance is not None and not result.has_selection:
        sentences.append(
            "The canonical functions were tested by Wilks' lambda, with Bartlett's chi-square and Rao's F."
        )
    if inference.n_specimens is not None:
        sentences.append(describe_averaging(inference.n_specimens))
    if result.sampling is not None:
        sentences.append(describe_sampling(data, result.sampling))
    return " ".join(sentences)


def build_test_notes(result: DiscriminantResult) -> Iterator[str]:
    """Yield the sentences that qualify the significance tests, or explain their absence."""
    inference = result.inference
    if inference.n_specimens is not None:
        yield describe_averaging(inference.n_specimens)
    if inference.singularity is not None:
        yield describe_singularity(inference.singularity)
    elif result.method == "condensation":
        yield "Condensation inflates the eigenvalues, so its functions cannot be tested."
    elif result.has_selection:
        yield "The variables were selected to separate these same samples, so the means get no p-values."


def _format_headline(result: DiscriminantResult) -> str:
    estimate, n_classes = result.estimate, len(result.data.classes)
    accuracy = (
        f"a balanced accuracy of {estimate['balanced_accuracy']:.1%} (95% interval {estimate['low']:.1%} to "
        f"{estimate['high']:.1%}; {estimate['scheme']})"
    )
    subject = _SHORT_NAMES[result.method]
    if result.has_selection:
        subject = f"{subject} on {format_count(len(result.functions.features), 'selected variable')}"
    if estimate["low"] > 1 / n_classes:
        return f"{subject} tells the {n_classes} classes apart with {accuracy}."
    return f"{subject} does no better than chance ({1 / n_classes:.0%}), with {accuracy}."


def _describe_predictions(result: DiscriminantResult) -> Iterator[str]:
    held_out, resubstitution = result.held_out, result.resubstitution
    comparison = "" if resubstitution is None else f", against {resubstitution['right']:,} by resubstitution"
    n_samples = held_out["confusion"].sum()
    yield f"{held_out['right']:,} of {n_samples:,} samples are correct in cross-validation{comparison}."
    if "expected_cost" in held_out:
        yield f"Decisions are by least risk. The expected cost is {held_out['expected_cost']:.3g} a sample."
    if result.test is not None:
        yield f"{result.test['right']:,} of {result.test['confusion'].sum():,} test samples are correct."
    if result.new is not None:
        counts = result.new["statuses"]
        statuses = ", ".join(f"{count:,} {status}" for status, count in counts.items())
        yield f"The {sum(counts.values()):,} new samples: {statuses}."


def _describe_significance(result: DiscriminantResult) -> Iterator[str]:
    tests = result.inference.significance
    if result.method == "condensation":
        yield "Condensation is exploratory: it inflates the separation, so no significance tests are given."
    if tests is None or result.has_selection:
        return
    p_value, n_functions = tests.rao_f["p_value"], len(tests.p_values)
    statistics = f"Wilks' lambda {tests.wilks_lambda[0]:.3g}, {format_p_value(p_value)}"
    if not p_value < _SIGNIFICANCE_LEVEL:
        yield f"The class means do not differ significantly ({statistics})."
    elif n_functions == 1:
        yield f"The class means differ ({statistics})."
    else:
        # Rao's F has established the first function, and is more accurate than Bartlett's test of it.
        n_significant = next(
            (index for index in range(1, n_functions) if tests.p_values[index] >= _SIGNIFICANCE_LEVEL),
            n_functions,
        )
        functions = format_count(n_significant, "canonical function")
        yield f"The class means differ ({statistics}), along {functions}."


def _describe_selection(result: DiscriminantResult) -> Iterator[str]:
    n_features, suggested = len(result.data.features), result.stepwise.suggested
    if result.has_selection:
        yield f"The saved model needs only {format_list(result.functions.features, _MAX_LISTED_ITEMS)}."
    elif n_features == 1:
        return
    elif suggested is None:
        yield "No small set of variables does clearly better than chance."
    elif suggested.balanced_accuracy < result.estimate["low"] - ACCURACY_TOLERANCE:
        max_size = len(result.stepwise.subsets[-1].features)
        yield f"No selected set of up to {max_size} variables does as well as all {n_features:,}."
    elif len(suggested.features) == n_features:
        yield f"No smaller set that was tried does as well as all {n_features} variables."
    else:
        size = len(suggested.features)
        yield Message(
            t"Accuracy levels off at {size} of the {n_features:,} variables: "
            t"{format_list(suggested.features, _MAX_LISTED_ITEMS)}. "
            t"To save a model that needs no others, add {Option('select', size)}."
        )
