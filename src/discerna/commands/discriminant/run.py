"""The computation of `discriminant`: the classifier, its functions and tests, and the variable screening."""

from dataclasses import replace

import numpy as np

from discerna.commands.common.class_selection import select_classes
from discerna.commands.common.confounders import find_confounders
from discerna.commands.common.equations import compute_equations
from discerna.commands.common.labeled import select_training_samples
from discerna.commands.common.sample_map import build_sample_map
from discerna.commands.context import Context
from discerna.commands.discriminant import plot_data, predictions
from discerna.commands.discriminant.checks import check_options, parse_function_indices
from discerna.commands.discriminant.class_statistics import ClassMoments
from discerna.commands.discriminant.classifier import (
    cross_validate_classifier,
    make_classifier,
    validate_by_batch,
)
from discerna.commands.discriminant.fitting import fit_estimators, select_features
from discerna.commands.discriminant.functions import compute_canonical_functions
from discerna.commands.discriminant.inference import compute_class_moments, plan_sampling, run_tests
from discerna.commands.discriminant.notices import describe_sampling
from discerna.commands.discriminant.options import DiscriminantOptions
from discerna.commands.discriminant.result import DiscriminantResult
from discerna.commands.discriminant.scatter import compute_fisher_functions
from discerna.commands.discriminant.selection import run_stepwise_selection
from discerna.core.dataset import Dataset
from discerna.core.events import notify, report_progress
from discerna.model_selection.data_source import InMemorySource
from discerna.model_selection.sampling import count_specimens
from discerna.models.classifier import ClassifierModel
from discerna.models.priors import parse_priors, read_cost_matrix


def run_discriminant(data: Dataset, options: DiscriminantOptions, context: Context) -> DiscriminantResult:
    """Fit, cross-validate and describe the classifier, and test and screen the variables."""
    source = context.source
    if not source.is_chunked:
        data = select_classes(data, options.classes)
        source = InMemorySource(select_training_samples(data))
    training = source.data
    check_options(training, options)
    priors = parse_priors(options.priors, training, source.class_counts)
    costs = None if options.costs is None else read_cost_matrix(options.costs, training.classes)
    classifier = make_classifier(options, priors, context.seed)

    report_progress("Fitting")
    fit = fit_estimators(classifier, source, options)
    fitted_classifier = fit.pipeline.method
    canonical = fit.canonical
    imputed = fit.imputed
    plotted_functions = parse_function_indices(options.functions, canonical.scalings_.shape[1])
    model = ClassifierModel.from_pipelines(
        fit.selected,
        [fit.pipeline],
        classifier.metadata.title,
        costs=costs,
        alpha=options.alpha,
        class_counts=source.class_counts,
    )
    model.sample_map = build_sample_map(fit.selected)
    new_samples = predictions.collect_new_samples(data, context.test, training.classes)
    validation = cross_validate_classifier(classifier, source, options, costs, context.seed)

    report_progress("Describing")
    specimen_counts = source.specimen_counts if validation.source_metrics else count_specimens(training)
    estimate, held_out = predictions.summarize_cross_validation(
        validation, model, training.codes, specimen_counts
    )
    scores = plot_data.compute_sample_scores(fitted_classifier, canonical, imputed.X)
    resubstitution = condensed_scores = None
    if options.method == "condensation":
        condensed_scores = canonical.compute_condensed_scores(imputed.X, imputed.codes)
    elif not source.is_chunked:
        probabilities = fitted_classifier.convert_to_probabilities(scores.classes)
        resubstitution = predictions.score_predictions(model, probabilities, training.codes)
    typicality = model.typicality.compute_typicality(fit.selected.X)

    new_predictions = new_imputed = new_scores = test_moments = None
    if new_samples is not None:
        new_selected = select_features(new_samples.data, fit.feature_indices)
        new_predictions = predictions.predict_new_samples(model, new_selected, new_samples.labels)
        new_imputed = replace(new_selected, X=fit.pipeline.transform(new_selected.X))
        new_scores = plot_data.compute_sample_scores(fitted_classifier, canonical, new_imputed.X)
        if (new_selected.codes >= 0).any():
            test_moments = ClassMoments.from_dataset(new_samples.data)

    sampling = plan_sampling(source)
    class_moments = compute_class_moments(training, fit, sampling)
    inference = run_tests(training, fit, class_moments, sampling, options)
    stepwise = run_stepwise_selection(training, fit.training_set, classifier, options, context.seed)
    if sampling is not None:
        sampling = replace(sampling, includes_accuracy=validation.source_metrics is None)
        notify(f"{source.name} was read in chunks. {describe_sampling(training, sampling)}")

    fisher_functions = compute_fisher_functions(fitted_classifier, fit.scatter)
    return DiscriminantResult(
        data=training.get_info(),
        model=model,
        method=options.method,
        has_selection=bool(options.select),
        has_missing_values=source.missing_count > 0,
        incomplete_mask=validation.incomplete_mask,
        sampling=sampling,
        estimate=estimate,
        confounders=find_confounders(training),
        batch_validation=validate_by_batch(classifier, source, options, costs),
        held_out_predictions=held_out,
        resubstitution_predictions=resubstitution,
        typicality=typicality[np.arange(len(training)), training.codes],
        new_predictions=new_predictions,
        functions=compute_canonical_functions(canonical, imputed, scores.functions, fit.source_stats),
        equations=compute_equations(fitted_classifier, imputed.features, training.classes, fisher_functions),
        class_moments=class_moments,
        test_moments=test_moments,
        inference=inference,
        stepwise=stepwise,
        scores=scores,
        new_scores=new_scores,
        condensed_scores=condensed_scores,
        plotted_functions=plotted_functions,
        decision_plot=plot_data.compute_decision_plot_data(
            fitted_classifier, canonical, costs, imputed, new_imputed
        ),
        scatter_matrix=plot_data.sample_scatter_matrix(training, stepwise, inference.univariate.ranking),
    )
