"""The summary and the methods paragraph of `discerna pca`."""

from discerna.commands.common.unlabeled import format_preprocessing
from discerna.commands.common.validation_text import describe_grouped_folds
from discerna.commands.pca.cross_validation import COMPONENT_PENALTY, MAX_CANDIDATE_COMPONENTS
from discerna.commands.pca.options import PCAOptions
from discerna.commands.pca.result import PCAResult, PCAStatistics
from discerna.core.formatting import format_count, format_list

_MAX_NAMED_OUTLIERS = 3
_SAMPLED_OUTPUTS = "scores, plots, list of outliers, limit of Q and cross-validation"


def build_summary(result: PCAResult) -> list[str]:
    """Describe the explained variance, the suggested number of components, and the outliers."""
    statistics = result.pca
    sentences = [_describe_variance(result), _describe_suggestion(statistics), _describe_outliers(result)]
    test_set, test_ratios = result.test_set, statistics["explained_test"]
    if test_set is not None and test_ratios is not None:
        sentences.append(
            f"Test samples: {test_ratios[statistics['components'] - 1]:.1%} of the variance is explained, "
            f"and {test_set.outlier_mask.sum():,} of {len(test_set.data):,} are beyond a limit."
        )
    if result.chunked_fit is not None:
        sentences.append(result.chunked_fit.describe(_SAMPLED_OUTPUTS))
    return sentences


def build_methods(result: PCAResult) -> str:
    """Describe the decomposition, the choice of its size and the limits, for a paper."""
    options: PCAOptions = result.recipe.options
    n_components = result.pca["components"]
    algorithm = "NIPALS on the observed values" if result.uses_nipals else "singular value decomposition"
    sentences = [
        f"Principal components of the centred variables {format_preprocessing(result.preprocessing)} were "
        f"computed by {algorithm}."
    ]
    if result.validation is not None and options.components is None:
        sentences.append(
            f"Their number was selected by {result.validation.n_folds}-fold cross-validation, predicting "
            "each value of a validation sample from its other values."
        )
        if result.pca["suggested"] == 0:
            sentences.append("It supported no component, so the minimum of one was retained.")
        sentences += describe_grouped_folds(result.data)
    sentences += [
        f"Hotelling's T² over {format_count(n_components, 'component')} and the squared residual distance Q "
        f"were each tested at alpha = {options.alpha:g}.",
    ]
    q_limit = "The limit of Q came from a scaled chi-square distribution"
    if result.validation is not None:
        q_limit += ", and that for new samples from cross-validated distances"
    sentences.append(f"{q_limit}.")
    if result.chunked_fit is not None:
        sentences += ["The file was read in chunks.", result.chunked_fit.describe(_SAMPLED_OUTPUTS)]
    return " ".join(sentences)


def _describe_variance(result: PCAResult) -> str:
    statistics = result.pca
    n_components, held_out_ratios = statistics["components"], statistics["explained_held_out"]
    verb = "explains" if n_components == 1 else "explain"
    clause = (
        f"{format_count(n_components, 'component')} {verb} {statistics['explained'][n_components - 1]:.1%} "
        f"of the variance of {format_count(len(statistics['variables']), 'variable')} "
        f"{format_preprocessing(result.preprocessing)}"
    )
    if held_out_ratios is None:
        return f"{clause}."
    return f"{clause}, and {held_out_ratios[n_components - 1]:.1%} in cross-validation."


def _describe_suggestion(statistics: PCAStatistics) -> str:
    suggested_count, n_candidates = statistics["suggested"], len(statistics["eigenvalues"])
    if suggested_count is None:
        return "There are too few distinct samples to cross-validate."
    if suggested_count == 0:
        return (
            "Cross-validation suggests no component: no single one reduces the prediction error "
            f"by {COMPONENT_PENALTY:.0%}."
        )
    suggestion = format_count(suggested_count, "component")
    if suggested_count == n_candidates and n_candidates >= MAX_CANDIDATE_COMPONENTS:
        return f"Cross-validation suggests {suggestion} or more."
    return f"Cross-validation suggests {suggestion}."


def _describe_outliers(result: PCAResult) -> str:
    outlier_indices = result.training.rank_outliers()
    n_samples = len(result.data)
    if not len(outlier_indices):
        return "No sample is beyond the limit of T² or Q."
    alpha = result.recipe.options.alpha
    expected_count = (1 - (1 - alpha) ** 2) * n_samples  # two independent tests
    return (
        f"Beyond the limit of T² or Q: {len(outlier_indices):,} of {n_samples:,} samples, where chance gives "
        f"about {expected_count:,.0f}. "
        f"Farthest: {format_list(result.data.ids[outlier_indices[:_MAX_NAMED_OUTLIERS]])}."
    )
