"""Variable selection and fitting on all samples."""

from dataclasses import dataclass, replace

import numpy as np
from sklearn.base import clone

from discerna.commands.discriminant.classifier import GaussianClassifier, fit_classifier, make_selector
from discerna.commands.discriminant.options import DiscriminantOptions
from discerna.commands.discriminant.scatter import RegularScatter, ScatterAnalysis, analyze_scatter
from discerna.core.dataset import Column, Dataset
from discerna.core.events import collect_notices, notify
from discerna.core.formatting import format_count
from discerna.core.pipeline import FittedPipeline
from discerna.estimators.discriminant.canonical import CanonicalAnalysis
from discerna.model_selection.data_source import DataSource
from discerna.numerics.folds import Folds
from discerna.numerics.scatter import ClassStats
from discerna.preprocessing import FillGaps


@dataclass(frozen=True, kw_only=True, eq=False)
class FittedAnalysis:
    """The estimators fitted on all samples, and the intermediate values that later stages share.

    Attributes
    ----------
    training_set : Folds
        The imputed samples with all features, which caches the stepwise search.
    feature_indices : ndarray or None
        The selected features, or None without selection.
    selected, imputed : Dataset
        The samples with the selected features, before and after imputation.
    source_stats : ClassStats or None
        The statistics of all imputed samples of a chunked source, or None.
    """

    training_set: Folds
    feature_indices: np.ndarray | None
    selected: Dataset
    imputed: Dataset
    pipeline: FittedPipeline
    canonical: CanonicalAnalysis
    scatter: ScatterAnalysis
    source_stats: ClassStats | None


def fit_estimators(
    classifier: GaussianClassifier, source: DataSource, options: DiscriminantOptions
) -> FittedAnalysis:
    """Select the variables, and fit the classifier and the canonical analysis on all samples of `source`."""
    if source.is_chunked:
        return _fit_chunked(classifier, source, options)
    return _fit_in_memory(classifier, source.data, options)


def _fit_in_memory(
    classifier: GaussianClassifier, data: Dataset, options: DiscriminantOptions
) -> FittedAnalysis:
    imputed = impute_missing(data)
    training_set = Folds.from_training_set(imputed.X, data.codes)
    feature_indices = None
    if options.select:
        feature_indices = np.sort(make_selector(options, options.n_selected).select_features(training_set)[0])
        if len(feature_indices) < (options.n_selected or 0):
            notify(f"Only {len(feature_indices)} variables could be selected: the others follow from these.")
    selected = select_features(data, feature_indices)
    imputed = select_features(imputed, feature_indices)
    if n_missing := int(np.isnan(selected.X).sum()):
        notify(
            "Replaced by the variable's median, except in the means and ANOVA: "
            f"{format_count(n_missing, 'missing value')}."
        )
    pipeline = FittedPipeline([FillGaps().fit(selected.X)], fit_classifier(classifier, imputed))
    scatter = analyze_scatter(imputed)
    with collect_notices():
        canonical = fit_classifier(_make_canonical_analysis(classifier, scatter, options), imputed)
    return FittedAnalysis(
        training_set=training_set,
        feature_indices=feature_indices,
        selected=selected,
        imputed=imputed,
        pipeline=pipeline,
        canonical=canonical,
        scatter=scatter,
        source_stats=None,
    )


def _fit_chunked(
    classifier: GaussianClassifier, source: DataSource, options: DiscriminantOptions
) -> FittedAnalysis:
    data = source.data
    pipeline = source.fit_pipeline(FittedPipeline([FillGaps()], classifier))
    imputed = replace(data, X=pipeline.transform(data.X))
    source_stats = source.compute_class_stats(pipeline.steps)
    scatter = analyze_scatter(imputed, source_stats)
    with collect_notices():
        canonical = _make_canonical_analysis(classifier, scatter, options).fit_stats(
            source_stats.pool_classes()
        )
    return FittedAnalysis(
        training_set=Folds.from_training_set(imputed.X, data.codes),
        feature_indices=None,
        selected=data,
        imputed=imputed,
        pipeline=pipeline,
        canonical=canonical,
        scatter=scatter,
        source_stats=source_stats,
    )


def _make_canonical_analysis(
    classifier: GaussianClassifier, scatter: ScatterAnalysis, options: DiscriminantOptions
) -> CanonicalAnalysis:
    """Return the estimator of all canonical functions: unshrunk, unless shrinkage is requested or needed."""
    if options.method == "condensation":
        return clone(classifier).set_params(n_components=None)
    default_shrinkage = 0 if isinstance(scatter.within, RegularScatter) else "auto"
    return CanonicalAnalysis(shrinkage=options.shrinkage or default_shrinkage)


def impute_missing(data: Dataset) -> Dataset:
    """Return `data` with missing values replaced by the medians of their features."""
    if not np.isnan(data.X.sum()):
        return data
    return replace(data, X=FillGaps().fit(data.X)._transform(data.X))


def select_features(data: Dataset, feature_indices: np.ndarray | None) -> Dataset:
    """Return `data` with only the features `feature_indices`, or `data` itself for None."""
    if feature_indices is None:
        return data
    features = tuple(data.features[index] for index in feature_indices)
    # The origin keeps the other columns as unused, so that the model can still read a file that has all
    # columns and no header.
    selected_names = set(features)
    columns = []
    for column in data.origin.columns or [Column(name, "feature") for name in data.features]:
        names = [column.name, *(f"{column.name}={level}" for level in column.levels)]
        is_dropped = column.role == "feature" and selected_names.isdisjoint(names)
        columns.append(Column(column.name, "unused", "not selected") if is_dropped else column)
    origin = replace(data.origin, columns=tuple(columns))
    return replace(data, X=data.X[:, feature_indices], features=features, axis=None, origin=origin)
