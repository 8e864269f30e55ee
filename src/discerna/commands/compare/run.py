"""Running `compare`: search, estimate, refit and describe."""

from dataclasses import replace
from functools import partial

from discerna.commands.chunked import ChunkedRead, require_unset
from discerna.commands.common.confounders import find_confounders
from discerna.commands.common.diagnostics.base import BestPipeline
from discerna.commands.common.diagnostics.pipeline_regions import map_pipeline_decisions
from discerna.commands.common.diagnostics.registry import compute_diagnostics
from discerna.commands.common.options import LEAVE_ONE_OUT, parse_assignments, parse_fold_count, split_words
from discerna.commands.compare.batches import search_without_each_batch
from discerna.commands.compare.curves import compute_validation_curves
from discerna.commands.compare.evaluation import evaluate_held_out, evaluate_test_set
from discerna.commands.compare.final_fit import FittedSelection, build_model, fit_selection
from discerna.commands.compare.importance import compute_feature_importance
from discerna.commands.compare.options import CompareOptions
from discerna.commands.compare.partition import Partition, partition_samples
from discerna.commands.compare.performance import Performance
from discerna.commands.compare.projections import compute_projections
from discerna.commands.compare.result import CompareResult, EstimationScheme
from discerna.commands.compare.search_summary import summarize_search
from discerna.commands.compare.splitter import make_user_splits
from discerna.commands.compare.study import rank_pair, run_study, separate_pair_search
from discerna.commands.context import Context
from discerna.core.dataset import Dataset, encode_groups
from discerna.core.events import collect_notices, notify
from discerna.core.messages import Option
from discerna.estimators.class_responses import ClassResponses
from discerna.estimators.discriminant.base import ClassStatsClassifier
from discerna.estimators.registry import make_classifier
from discerna.figures.base import SpectraSample, sample_spectra
from discerna.model_selection.data_source import DataSource, InMemorySource, RequiresInMemoryError
from discerna.model_selection.metrics import compute_confusion_matrix
from discerna.model_selection.permutation import PermutationTestResult, run_permutation_test
from discerna.model_selection.search.chunked_search import check_chunked_settings
from discerna.model_selection.search.ranking import Ranking
from discerna.model_selection.search.run import run_search
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.selection import DecisionObjective
from discerna.model_selection.splits import make_splits
from discerna.models.priors import parse_priors, read_cost_matrix
from discerna.numerics.decisions import decide_classes
from discerna.numerics.spectral_detection import is_spectral_data


def run_compare(data: Dataset, options: CompareOptions, context: Context) -> CompareResult:
    """Search for the best classifier, estimate its performance on new samples, and fit it."""
    seed = context.seed
    scheme: EstimationScheme
    if context.source.is_chunked:
        scheme = "chunked"
        partition = Partition(training=data, search=data, test=context.test)
        training_source = search_source = context.source
    else:
        partition = partition_samples(data, options, context.test, seed)
        scheme = "nested" if partition.holdout_mask is None else "holdout"
        training_source = InMemorySource(partition.training)
        search_source = InMemorySource(partition.search)
    training, test = partition.training, partition.test

    costs = None if options.costs is None else read_cost_matrix(options.costs, training.classes)
    objective = DecisionObjective(parse_priors(options.priors, training, training_source.class_counts), costs)
    settings = replace(make_search_settings(options, seed), shareable=context.shareable)
    settings, pair = separate_pair_search(settings)
    pair_rankings = [] if pair is None else [rank_pair(pair, partition.search)]
    search_settings = settings
    if not isinstance(options.folds, str | None):
        search_settings = replace(settings, folds=make_user_splits(options.folds, partition, options.repeats))
    ranking = run_search(search_source, search_settings, objective, estimates_performance=scheme != "holdout")
    held_out = evaluate_held_out(ranking, partition, seed)
    if scheme == "chunked":
        _notify_of_sampling(context.source, held_out)
    selection = fit_selection(ranking, training_source, seed, "Fitting the model")
    model = build_model(selection, training, objective, options.alpha)

    best_index = ranking.selected_indices[0]
    importance = compute_feature_importance(
        ranking.candidates[best_index].make_draft().make_pipeline(),
        ranking.inverse_temperatures[best_index],
        ranking.data,
        seed,
    )
    best = replace(
        _build_best_pipeline(ranking, selection, partition, seed), n_permutations=options.permutations
    )
    spectra, preprocessed_spectra = _sample_spectra(best)
    sample_fitted_steps = training_source.get_sample_fitted_steps(selection.pipelines[0].steps)
    has_single_method = len({spec.name for spec in ranking.plan.specs}) == 1
    diagnostics = compute_diagnostics(best) if has_single_method else None
    resubstitution_confusion = None
    if has_single_method and scheme == "nested":
        y_predicted, _ = decide_classes(model.compute_probabilities(training.X), costs)
        resubstitution_confusion = compute_confusion_matrix(
            training.codes, y_predicted, len(training.classes)
        )
    return CompareResult(
        data=training.get_info(),
        model=model,
        objective=objective,
        search=summarize_search(ranking, selection.candidates, model.description),
        scheme=scheme,
        held_out=held_out,
        confounders=find_confounders(training),
        batch_validation=search_without_each_batch(training, settings, objective),
        # For a chunked source, training errors would be those of fits to its sample only.
        curves=compute_validation_curves(ranking, include_training=scheme != "chunked"),
        importance=importance,
        projections=compute_projections(best),
        measured_spectra=spectra,
        preprocessed_spectra=preprocessed_spectra,
        sample_fitted_steps=[step.describe() for step in sample_fitted_steps],
        unlabelled=None if partition.unlabeled is None else model.predict(partition.unlabeled),
        test_evaluation=None if test is None else evaluate_test_set(model, training, test, objective),
        study_records=run_study([ranking, *pair_rankings], test, seed) if options.spaces else None,
        permutation_test=_run_permutations(ranking, options.permutations, seed),
        resubstitution_confusion=resubstitution_confusion,
        diagnostics=diagnostics,
        pipeline_regions=map_pipeline_decisions(best, diagnostics) if has_single_method else None,
    )


def make_search_settings(options: CompareOptions, seed: int) -> SearchSettings:
    """Parse the text of the options that define the search."""
    folds = None
    if isinstance(options.folds, str):
        folds = parse_fold_count(options.folds) or LEAVE_ONE_OUT
    return SearchSettings(
        methods=[*(split_words([entry]) if isinstance(entry, str) else [entry]) for entry in options.methods],
        fixed_parameters=parse_assignments(options.set),
        preprocess=options.preprocess,
        select=split_words(options.select),
        spaces=split_words(options.spaces),
        components=options.components,
        folds=folds,
        repeats=options.repeats,
        average=options.average,
        seed=seed,
    )


def plan_chunked_read(options: CompareOptions) -> ChunkedRead:
    """Return how to read a large file, or raise RequiresInMemoryError if `options` rule chunks out."""
    require_unset(options, "select", "spaces", "classes", "split", "permutations")
    settings = make_search_settings(options, seed=0)  # only validated here, so the seed has no effect
    if not all(isinstance(value, str | None) for value in (*options.methods, options.folds)):
        raise RequiresInMemoryError("a scikit-learn estimator or splitter needs all samples in memory")
    if options.repeats is not None and options.repeats > 1:
        raise RequiresInMemoryError(t"{Option('repeats')} needs all samples in memory")
    if settings.fixed_parameters.get("condensation"):
        raise RequiresInMemoryError("condensation needs all samples in memory")
    method_names = [name for name in settings.methods if name != "all"]
    requires_class_scatter = not method_names
    for method in map(make_classifier, method_names):
        if not isinstance(method, ClassStatsClassifier):
            raise RequiresInMemoryError(f"{method.metadata.title} needs all samples in memory")
        requires_class_scatter |= method.requires_class_scatter
    return ChunkedRead(
        labeled=True,
        folds=options.folds,
        class_scatter=requires_class_scatter,
        check=partial(check_chunked_settings, settings=settings),
    )


def _notify_of_sampling(source: DataSource, held_out: Performance) -> None:
    """Say which results come from the whole of a chunked `source`, and which from its random sample."""
    from_file, from_sample = "The model, its accuracy and the confusion matrix come", "The"
    if held_out.confusion.sum() < source.n_samples:
        from_file = "The model comes"
        from_sample = "Its accuracy and the confusion matrix, which allow for the missing values, the"
    notify(
        f"{source.name} was read in chunks. {from_file} from all {source.n_samples:,} labelled rows. "
        f"{from_sample} ranking, the other figures, the lists of samples, the importance of the variables "
        f"and the limits of typicality come from a random sample of {len(source.data):,}."
    )


def _build_best_pipeline(
    ranking: Ranking, selection: FittedSelection, partition: Partition, seed: int
) -> BestPipeline:
    """Return the best pipeline together with the samples that it was fitted on, for the figures."""
    pipeline = selection.pipelines[0]
    data, splits = ranking.data, ranking.plan.splits
    if selection.is_retuned:
        # The neighbor count suits the whole training set, and not the search set.
        data = partition.training
        splits = make_splits(splits.n_folds, data.codes, data.groups, seed=seed)
    elif partition.holdout_mask is not None:
        # Refitting on the search set bounds the cost of the diagnostics.
        best_candidate = ranking.candidates[ranking.selected_indices[0]]
        with collect_notices():
            pipeline = best_candidate.make_draft().make_pipeline().fit(data.X, data.codes)
    best = BestPipeline.from_fitted(pipeline, data, splits, partition.test, seed)
    return replace(best, grids=[*spec.grids for spec in ranking.plan.specs])


def _sample_spectra(best: BestPipeline) -> tuple[SpectraSample | None, SpectraSample | None]:
    """Return the spectra to draw before and after preprocessing, each None if there are none."""
    data, steps = best.data, best.pipeline.steps
    if not is_spectral_data(data.X):
        return None, None
    measured = sample_spectra(data.X, data, data.axis)
    only_imputes = len(steps) <= 1  # the first step is the imputer
    outputs_components = any(
        step.metadata.complexity_parameter or isinstance(step, ClassResponses) for step in steps
    )
    if only_imputes or outputs_components:
        return measured, None
    return measured, sample_spectra(best.X_transformed, data, best.axis)


def _run_permutations(ranking: Ranking, n_permutations: int, seed: int) -> PermutationTestResult | None:
    if not n_permutations:
        return None
    data = ranking.data
    # A forest takes longer to refit than all the other candidates.
    specs = [spec for spec in ranking.plan.specs if not spec.is_out_of_bag] or ranking.plan.specs
    grids = [*spec.grids for spec in specs]
    group_indices = encode_groups(data.groups, len(data))
    return run_permutation_test(
        grids, data.X, data.codes, group_indices, ranking.plan.splits, n_permutations, seed
    )
