"""The statistical tests and the correlation screening of a fitted analysis."""

import numpy as np

from discerna.commands.discriminant import screening
from discerna.commands.discriminant.class_statistics import ClassMoments
from discerna.commands.discriminant.fitting import FittedAnalysis, impute_missing, select_features
from discerna.commands.discriminant.matrices import compute_variable_matrices
from discerna.commands.discriminant.notices import describe_averaging, describe_singularity
from discerna.commands.discriminant.options import DiscriminantOptions
from discerna.commands.discriminant.result import Inference, Sampling
from discerna.commands.discriminant.scatter import Singularity, analyze_scatter
from discerna.commands.discriminant.significance import average_replicates, compute_significance_tests
from discerna.core.dataset import Dataset
from discerna.core.events import notify
from discerna.core.formatting import format_list
from discerna.model_selection.data_source import DataSource
from discerna.numerics.scatter import compute_class_stats


def plan_sampling(source: DataSource) -> Sampling | None:
    """Return which statistics of a chunked `source` must come from its sample, or None in memory."""
    if not source.is_chunked:
        return None
    # The statistics of the whole source include replicates and imputed values. The tests require
    # independent samples, and the means require observed values.
    includes_tests = source.data.groups is not None or not source.has_class_scatter
    return Sampling(includes_tests=includes_tests, includes_means=includes_tests or source.missing_count > 0)


def compute_class_moments(data: Dataset, fit: FittedAnalysis, sampling: Sampling | None) -> ClassMoments:
    """Return the class means and sums of squares of all features, from the whole source if possible."""
    if fit.source_stats is None or (sampling is not None and sampling.includes_means):
        return ClassMoments.from_dataset(data)
    return ClassMoments.from_class_stats(fit.source_stats)


def run_tests(
    data: Dataset,
    fit: FittedAnalysis,
    class_moments: ClassMoments,
    sampling: Sampling | None,
    options: DiscriminantOptions,
) -> Inference:
    """Test and screen the features. If `data` has replicates, the tests use the specimen means."""
    is_sampled = sampling is not None and sampling.includes_tests
    scatter = analyze_scatter(fit.imputed) if is_sampled else fit.scatter
    total_scatter = scatter.total if fit.feature_indices is None else None
    specimens = average_replicates(data)
    if specimens is not None:
        notify(f"{describe_averaging(len(specimens))} Replicates are not independent samples.")
        class_moments = ClassMoments.from_dataset(specimens)
        scatter = analyze_scatter(impute_missing(select_features(specimens, fit.feature_indices)))

    singularity = significance = redundancy = None
    if isinstance(scatter.within, Singularity):
        singularity = scatter.within
        notify(describe_singularity(singularity))
    else:
        if len(scatter.within.excluded_features):
            names = format_list(scatter.within.excluded_features)
            notify(f"The tests exclude variables that are constant or follow from others: {names}.")
        if len(scatter.within.features) <= screening.MAX_REDUNDANCY_FEATURES:
            redundancy = screening.compute_redundancy_test(scatter.within, bool(options.select))
        if options.method != "condensation":
            significance = compute_significance_tests(scatter.within, has_selection=bool(options.select))
    univariate = screening.compute_univariate_tests(class_moments)
    return Inference(
        n_specimens=None if specimens is None else len(specimens),
        univariate=univariate,
        correlated=_screen_correlations(data, univariate.ranking, total_scatter),
        matrices=compute_variable_matrices(
            data, univariate.ranking, None if is_sampled else fit.source_stats
        ),
        singularity=singularity,
        significance=significance,
        redundancy=redundancy,
    )


def _screen_correlations(
    data: Dataset, ranking: np.ndarray, total_scatter: np.ndarray | None
) -> screening.CorrelatedPairs:
    """Search the top-ranked features. `total_scatter` is that of all features, if it has been computed."""
    indices = ranking[: screening.MAX_CORRELATION_FEATURES]
    if total_scatter is not None and len(indices) == len(ranking):
        total_scatter = total_scatter[np.ix_(indices, indices)]
    else:
        X = impute_missing(select_features(data, indices)).X
        total_scatter = compute_class_stats(X, data.codes, len(data.classes)).total
    return screening.find_correlated_pairs(total_scatter, [data.features[index] for index in indices])
