"""The summary and the methods paragraph of `discerna factor`."""

import math

from discerna.commands.factor.options import FactorOptions
from discerna.commands.factor.result import FactorResult, FactorStatistics, UntestableReason
from discerna.core.formatting import format_count, format_p_value
from discerna.core.messages import Message, Option
from discerna.estimators.decomposition.maximum_likelihood import MIN_UNIQUENESS
from discerna.models.projection import ScoresModel
from discerna.preprocessing.registry import NO_PREPROCESSING

SIGNIFICANCE_LEVEL = 0.05
"""A smaller p-value is close to floating-point underflow, so only this bound is reported."""

# Conventional grades of the Kaiser-Meyer-Olkin measure.
_MIN_GOOD_KMO = 0.7
_MIN_ACCEPTABLE_KMO = 0.5

_SAMPLED_OUTPUTS = "scores and plots"
_UNTESTABLE_MESSAGES: dict[UntestableReason, str] = {
    "unknown_sample_count": Message(
        t"The tests require the sample size of the matrix: set {Option('samples')}."
    ),
    "incomplete_samples": "There is no test of fit, because too few samples are complete.",
    "wide_data": "There is no test of fit, and no KMO, because there are no more samples than variables.",
    "collinear_features": (
        "There is no test of fit, and no KMO, because some variables are linear combinations of others."
    ),
}
_ROTATION_DESCRIPTIONS = {
    "varimax": "Kaiser-normalised varimax rotation",
    "quartimax": "Kaiser-normalised quartimax rotation",
    "promax": "promax rotation (power 4, from Kaiser-normalised varimax)",
    "oblimin": "direct oblimin rotation (delta 0, Kaiser-normalised)",
    "none": "no rotation",
}


def build_summary(result: FactorResult) -> list[str]:
    """Describe the explained variance, the test of fit, the suggested count and the sampling adequacy."""
    statistics = result.factor
    verb = "explains" if statistics["factors"] == 1 else "explain"
    sentences = [
        f"{format_count(statistics['factors'], 'factor')} {verb} {statistics['explained']:.1%} of the "
        f"variance of {result.n_varying_features:,} variables.",
        _describe_fit(result),
        _describe_suggestion(result),
    ]
    if not math.isnan(statistics["kmo"]):
        sentences.append(_describe_adequacy(statistics))
    if result.chunked_fit is not None:
        sentences.append(result.chunked_fit.describe(_SAMPLED_OUTPUTS))
    return sentences


def build_methods(result: FactorResult) -> str:
    """Describe the model, the choice of its size and the scores, for a paper."""
    options: FactorOptions = result.recipe.options
    steps = "" if result.preprocessing == NO_PREPROCESSING else f" after {result.preprocessing}"
    sentences = [
        f"A model of {format_count(result.factor['factors'], 'common factor')} was fitted by maximum "
        f"likelihood to the correlations of the variables{steps}, from "
        f"{format_count(result.n_starts, 'start')}, with uniquenesses of at least {MIN_UNIQUENESS} and "
        f"{_ROTATION_DESCRIPTIONS[options.rotation]}."
    ]
    has_missing_values = result.input_summary is not None and result.input_summary.missing_count > 0
    if has_missing_values and isinstance(result.model, ScoresModel) and not result.model.pipeline.steps:
        sentences.append(
            "Correlations were pairwise complete, and the test of fit used the complete samples."
        )
    if not result.has_samples and result.n_samples is not None:
        sentences.append(f"The input was the matrix of {format_count(result.n_samples, 'sample')}.")
    if options.factors is None and result.n_samples is not None:
        sentences.append("The number of factors was selected by parallel analysis at the 95th percentile.")
    if result.training is not None:
        estimator_name = "Bartlett" if options.scores == "bartlett" else "regression"
        sentences.append(f"Scores are {estimator_name} estimates.")
    if result.chunked_fit is not None:
        sentences += ["The file was read in chunks.", result.chunked_fit.describe(_SAMPLED_OUTPUTS)]
    return " ".join(sentences)


def _describe_fit(result: FactorResult) -> str:
    if result.untestable_reason is not None:
        return _UNTESTABLE_MESSAGES[result.untestable_reason]
    statistics = result.factor
    p_value, tests = statistics["p_value"], statistics["tests"]
    if math.isnan(p_value):
        return "This many factors leave no degrees of freedom, so there is no test of fit."
    verdict = "fits" if p_value >= SIGNIFICANCE_LEVEL else "does not account for all the correlations"
    text = (
        f"The model {verdict}: chi-square {statistics['chi2']:,.2f} on {statistics['df']:,} degrees of "
        f"freedom, {format_p_value(p_value)}."
    )
    adequate_counts = tests["factors"][tests["p_value"] >= SIGNIFICANCE_LEVEL].tolist()
    if adequate_counts and adequate_counts[0] != statistics["factors"]:
        text += f" The smallest model that fits has {format_count(adequate_counts[0], 'factor')}."
    return text


def _describe_suggestion(result: FactorResult) -> str:
    suggested_count, max_factors = result.factor["suggested"], result.factor["most_factors"]
    criterion = "Kaiser's rule" if result.n_samples is None else "Parallel analysis"
    outcome = f"suggests {suggested_count}" if suggested_count else "finds no factor stronger than chance"
    return f"{criterion} {outcome}, and the variables allow at most {format_count(max_factors, 'factor')}."


def _describe_adequacy(statistics: FactorStatistics) -> str:
    kmo, p_value = statistics["kmo"], statistics["sphericity"]["p_value"]
    if kmo >= _MIN_GOOD_KMO:
        grade = "good"
    elif kmo >= _MIN_ACCEPTABLE_KMO:
        grade = "mediocre"
    else:
        grade = "poor"
    text = f"The sampling adequacy is {grade} (KMO {kmo:.2f})."
    if not math.isnan(p_value):
        verb = "shows" if p_value < SIGNIFICANCE_LEVEL else "does not show"
        text += f" Bartlett's test {verb} correlation ({format_p_value(p_value)})."
    return text
