"""The summary and the methods paragraph of `discerna regress`."""

import math

import numpy as np

from discerna.commands.common.validation_text import describe_grouped_folds, describe_nested_validation
from discerna.commands.regress.metrics import ErrorMetrics
from discerna.commands.regress.result import Predictions, RegressResult
from discerna.core.formatting import format_count


def build_summary(result: RegressResult) -> list[str]:
    """Describe the cross-validated error, the intervals, the test error, the model and its validation."""
    sentences = [_describe_estimate(result.estimate, result.model.response)]
    if result.incomplete_fraction:
        sentences.append(
            f"That includes the {result.incomplete_fraction:.1%} of the samples that are incomplete: "
            "their missing values make the prediction uncertain by more than that error."
        )
    if result.test is not None and result.test_predictions is not None:
        sentences.append(_describe_test_error(result.test, result.test_predictions, result.test_coverage))
    best, *others = result.search.member_descriptions
    model = f"The model averages {len(others) + 1} candidates. The best is" if others else "The model is"
    model_sentences = [f"{model} {best}.", *_describe_bandwidth_search(result)]
    validation = " ".join([_describe_validation(result), *describe_grouped_folds(result.data)])
    return [*sentences, _describe_intervals(result), " ".join(model_sentences), validation]


def build_methods(result: RegressResult) -> str:
    """Describe the search, the model and its validation, for a paper."""
    search, estimate = result.search, result.estimate
    sentences = [f"The model of {result.model.response} was {result.model.description}."]
    if len(search.candidates) > 1:
        titles = dict.fromkeys(candidate["title"] for candidate in search.candidates)
        sentences.append(
            f"The model was selected by cross-validated squared error from {len(search.candidates):,} "
            f"combinations of method, parameters and preprocessing ({', '.join(titles)})."
        )
    validation = _describe_validation(result)
    if search.is_nested:
        validation = describe_nested_validation(result.n_folds, search.holds_out_pairs, "the selection")
    errors = f"RMSEC was {result.calibration['rmse']:.3g}, RMSECV {estimate['rmse']:.3g}"
    if result.test is not None:
        errors += f", RMSEP {result.test['rmse']:.3g}"
    sentences += [
        *_describe_bandwidth_search(result),
        validation,
        *describe_grouped_folds(result.data),
        f"{errors} and the cross-validated R² {estimate['r2']:.3f}.",
        "The 95% prediction intervals are conformal intervals from the cross-validated residuals.",
    ]
    return " ".join(sentences)


def _describe_estimate(estimate: ErrorMetrics, response: str) -> str:
    error = f"{estimate['rmse']:.3g} (RMSECV; 95% interval {estimate['low']:.3g} to {estimate['high']:.3g})"
    if not estimate["better_than_mean"]:
        return (
            f"The model predicts {response} no better than its mean does, as far as these samples can show: "
            f"its error is {error}, and that of the mean is {estimate['rmse_of_mean']:.3g}."
        )
    r2_percent = math.floor(1000 * estimate["r2"]) / 10  # rounded down, so that 99.99% does not read as 100%
    return (
        f"On new samples, expect {response} to be predicted with an error of {error}. That explains "
        f"{r2_percent:g}% of its variance: the mean alone has an error of {estimate['rmse_of_mean']:.3g}."
    )


def _describe_test_error(metrics: ErrorMetrics, predictions: Predictions, coverage: float | None) -> str:
    text = (
        f"On {format_count(metrics['samples'], 'test sample')} the error (RMSEP) is {metrics['rmse']:.3g} "
        f"and the bias {metrics['bias']:.2g}, and {coverage:.0%} lie within their intervals."
    )
    n_unpredicted = int(np.isfinite(predictions.y_true).sum()) - metrics["samples"]
    if n_unpredicted:
        text += f" Another {n_unpredicted:,} could not be scored."
    return text


def _describe_intervals(result: RegressResult) -> str:
    model = result.model
    assert model.intervals is not None and model.response_range is not None
    narrowest, widest = (f"±{float(f'{bound(model.intervals.half_widths):.2g}'):g}" for bound in (min, max))
    widths = narrowest if narrowest == widest else f"{narrowest} to {widest}, depending on its value"
    low, high = model.response_range
    return f"The 95% interval of a prediction is {widths}. The calibration covers {low:.4g} to {high:.4g}."


def _describe_bandwidth_search(result: RegressResult) -> list[str]:
    """Return the sentence on the choice of the bandwidth, or no sentence if none was chosen."""
    if result.bandwidth_search is None:
        return []
    unit = "sample" if result.data.groups is None else "group"
    return [f"The bandwidth was chosen by leaving out one {unit} at a time."]


def _describe_validation(result: RegressResult) -> str:
    search = result.search
    source = f"{'nested ' * search.is_nested}{result.n_folds}-fold cross-validation"
    n_evaluated, n_samples = len(result.cross_validated.data), len(result.data)
    if n_evaluated < n_samples:
        source = (
            f"{n_evaluated:,} of the {n_samples:,} samples, "
            f"in {result.n_evaluated_folds} of the folds of a {source}"
        )
    repeated = "the fit" if result.bandwidth_search is None else "the choice of the bandwidth and the fit"
    if search.is_nested:
        repeated = f"the choice among {len(search.candidates):,} candidates"
        if not search.holds_out_pairs:
            repeated += ", on the cross-validated errors of the other folds"
    text = f"The error comes from {source}. Each fold repeated {repeated}."
    if len(search.candidates) > 1 and not search.is_nested:
        text += f" The {len(search.candidates):,} candidates were ranked on {search.n_samples:,} samples."
    return text
