"""Running `biomarkers`: test each variable, measure the stability, and validate a panel."""

import math
from dataclasses import replace

import numpy as np
from sklearn.metrics import roc_curve

from discerna.commands.biomarkers import effects
from discerna.commands.biomarkers.design import (
    Design,
    adopt_batch_column,
    find_reference_class,
    select_comparable_samples,
)
from discerna.commands.biomarkers.latent import compact_features, fit_latent_model
from discerna.commands.biomarkers.options import BiomarkersOptions
from discerna.commands.biomarkers.panel import (
    MIN_SPECIMENS,
    CrossValidatedPanels,
    PanelSearch,
    compute_accuracy_threshold,
    compute_row_weights,
    remove_confounding,
)
from discerna.commands.biomarkers.result import (
    BiomarkersResult,
    DesignSummary,
    LeaderValues,
    PanelValidation,
)
from discerna.commands.biomarkers.variables import Variables, prepare_variables
from discerna.commands.common.batches import BatchValidation
from discerna.commands.common.class_selection import select_classes
from discerna.commands.common.classifier_batches import validate_classifier_batches
from discerna.commands.common.confounders import find_confounders
from discerna.commands.common.incomplete import ProbabilityFunction
from discerna.commands.common.labeled import get_sample_info, select_training_samples
from discerna.commands.common.sample_map import build_sample_map
from discerna.commands.compare.evaluation import evaluate_test_set
from discerna.commands.compare.performance import CROSS_VALIDATION_VARIANCE_FACTOR
from discerna.commands.context import Context
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, notify, report_progress
from discerna.core.formatting import format_list
from discerna.core.messages import Option
from discerna.core.pipeline import FittedPipeline, apply_steps
from discerna.estimators.discriminant.lda import LDA
from discerna.figures.base import subsample_by_class
from discerna.io.categories import move_categories_to_metadata
from discerna.model_selection.metrics import compute_accuracy_interval
from discerna.model_selection.selection import DecisionObjective
from discerna.models.classifier import ClassifierModel
from discerna.models.training_record import Metric
from discerna.numerics.calibration import fit_inverse_temperature
from discerna.numerics.probability import compute_softmax
from discerna.preprocessing import FillGaps

MAX_CLASSES = 30
_TOP_COUNT = 10
_LEADER_COUNT = 25
_MAX_LEADER_OBSERVATIONS = 1000
_REPEAT_COUNT = 3
_MAX_REPEATED_OBSERVATIONS = 300
"""With more observations, the choice of folds hardly changes the estimate."""
_MAX_ROC_POINTS = 500
_MULTIVARIATE_COLUMNS = ["vip", "vip_low", "vip_high", "selection_frequency", "panel_frequency"]


def run_biomarkers(data: Dataset, options: BiomarkersOptions, context: Context) -> BiomarkersResult:
    """Compare the classes in each variable, and select and validate a panel if the design allows that."""
    data = select_classes(_remove_categories(data), options.classes)
    labeled = adopt_batch_column(select_training_samples(data))
    if len(labeled.classes) > MAX_CLASSES:
        raise DiscernaError(
            t"At most {MAX_CLASSES} classes can be compared, got {len(labeled.classes)}. "
            t"Choose some with {Option('classes')}."
        )
    samples, single_class_batches = select_comparable_samples(labeled)
    is_confounded = samples is None
    if samples is None:
        samples = labeled
    elif omitted_classes := [name for name in labeled.classes if name not in samples.classes]:
        notify(
            f"Not compared, as no batch or subject holds another class too: {format_list(omitted_classes)}."
        )
    design = Design(samples)
    if is_confounded:  # describe the rows as they are
        design = Design(replace(samples, batches=None, groups=design.observation_indices))
    reference = find_reference_class(samples.classes, options.reference)
    variables = prepare_variables(samples, options.preprocess)

    report_progress("Testing each variable")
    table = effects.compute_effects(design, variables, reference)
    if is_confounded:
        table[["p_value", "q_value", "fold_change_low", "fold_change_high", "auc_low", "auc_high"]] = np.nan
    table[_MULTIVARIATE_COLUMNS] = np.nan
    table["significant"], table["in_panel"] = table["q_value"] <= options.fdr, False
    if variables.bands is not None and variables.spectra is not None:
        table[["band_start", "band_end"]] = variables.spectra.axis[variables.bands.bounds - [0, 1]]
    order = table.sort_values(["p_value", "auc"], ascending=[True, False], kind="stable").index.to_numpy()
    result = BiomarkersResult(
        data=samples.get_info(),
        biomarkers=table,
        design_summary=DesignSummary(
            test="" if is_confounded else design.describe_test(),
            reference=str(samples.classes[reference]),
            preprocessing=variables.description,
            fdr=options.fdr,
            observations=len(design.y),
            paired=design.is_paired,
            batches=design.n_batches if design.n_batches > 1 else 0,
            single_class_batches=single_class_batches,
            confounded=is_confounded,
            top_count=min(_TOP_COUNT, math.ceil(len(table) / 2)),
        ),
        leaders=_collect_leaders(design, variables, order[:_LEADER_COUNT]),
        spectra=variables.spectra,
        # The tests allow for the batch, so its imbalance needs no warning.
        confounders=[
            confounder
            for confounder in find_confounders(samples)
            if samples.batches is None or confounder.column != samples.batch_name
        ],
    )
    if not is_confounded and np.bincount(design.y).min() >= MIN_SPECIMENS:
        _add_multivariate_results(result, design, variables, options, context.seed)
    result.biomarkers = table.iloc[order].reset_index(drop=True)
    if result.model is not None:
        if context.test is not None:
            result.test_evaluation = evaluate_test_set(
                result.model, samples, context.test, _make_objective(design)
            )
        if (data.codes < 0).any():
            result.unlabelled = result.model.predict(data.take(data.codes < 0))
    return result


def _make_objective(design: Design) -> DecisionObjective:
    return DecisionObjective(np.full(design.n_classes, 1 / design.n_classes))


def _remove_categories(data: Dataset) -> Dataset:
    if names := list(data.indicator_columns):
        data = move_categories_to_metadata(data)
        if not data.features:
            raise DiscernaError("This analysis needs numeric variables, and all columns are categories.")
        notify(f"This analysis leaves out the categories {format_list(names)}.")
    return data


def _collect_leaders(design: Design, variables: Variables, indices: np.ndarray) -> LeaderValues:
    values = design.average_replicates(variables.values[:, indices])
    adjusted = np.where(
        np.isnan(values), np.nan, design.remove_batch_effects(FillGaps().fit_transform(values))
    )
    rows = subsample_by_class(design.y, _MAX_LEADER_OBSERVATIONS)[0]
    samples = get_sample_info(design.samples).take(design.first_rows[rows])
    return LeaderValues(adjusted[rows], samples, variables.quantity)


def _add_multivariate_results(
    result: BiomarkersResult, design: Design, variables: Variables, options: BiomarkersOptions, seed: int
) -> None:
    """Add OPLS-DA, the frequencies and the panel to `result`, whose table is in the variables' order."""
    table, X = result.biomarkers, variables.scale_values()
    search = PanelSearch(design, X, compact_features(X), options.panel_size)
    result.latent, vip = fit_latent_model(
        design, search.observations, search.compact_observations, variables.names, options.permutations, seed
    )
    all_mask = np.ones(len(design.y), dtype=bool)
    n_repeats = _REPEAT_COUNT if len(design.y) <= _MAX_REPEATED_OBSERVATIONS else 1
    validation = search.cross_validate(all_mask, n_repeats, seed, is_nested=True)
    size = search.sizes[validation.size_index]

    report_progress("Resampling the specimens")
    half_masks = effects.draw_half_samples(design, seed)
    path, *half_paths = search.select_panels(np.vstack([all_mask, half_masks]), size, with_scores=False)
    observations, terms = design.center_subjects(search.observations), design.center_subjects(design.terms)
    leaders = effects.rank_variables(
        observations, terms, design.n_batches, half_masks, result.design_summary.top_count
    )
    frequencies = [
        np.bincount(np.ravel(selections), minlength=len(table)) / len(half_masks)
        for selections in (leaders, [half_path.indices for half_path in half_paths])
    ]
    table[_MULTIVARIATE_COLUMNS] = np.column_stack([*vip, *frequencies])
    table.loc[path.indices, "in_panel"] = True

    names = [variables.names[index] for index in path.indices]
    result.panel_validation = _summarize_panel(search, validation, names)
    result.batch_validation = _validate_batches(search, seed) if design.n_batches > 1 else None
    data, steps = variables.build_panel_input(path.indices)
    X_panel = design.average_replicates(apply_steps(steps, data.X))
    with collect_notices():
        method = LDA("equal", path.shrinkage).fit(
            remove_confounding(design, X_panel, np.flatnonzero(all_mask)), design.y
        )
    scores = validation.scores[:, validation.size_index].reshape(1, -1, design.n_classes).mT.copy()
    weights = compute_row_weights(design, np.ones(len(data), dtype=bool)).weights
    result.model = ClassifierModel.from_pipelines(
        data,
        [FittedPipeline(steps, method)],
        f"LDA of a panel of {size}: {format_list(names)}",
        inverse_temperatures=fit_inverse_temperature(
            scores, np.tile(data.codes, n_repeats), np.tile(weights, n_repeats)
        ).tolist(),
        # A map of one or two features would hold the training rows themselves.
        sample_map=build_sample_map(data) if len(data.features) > 2 else None,
    )


def _summarize_panel(
    search: PanelSearch, validation: CrossValidatedPanels, names: list[str]
) -> PanelValidation:
    samples = search.design.samples
    weights, chance_level, effective_count = compute_row_weights(
        search.design, np.ones(len(samples), dtype=bool)
    )
    accuracy = min(
        float((validation.nested_scores.argmax(axis=2) == samples.codes).mean(axis=0) @ weights), 1.0
    )
    interval = compute_accuracy_interval(
        accuracy, np.array([effective_count / CROSS_VALIDATION_VARIANCE_FACTOR])
    )
    probabilities = compute_softmax(validation.nested_scores)
    roc_curves = []
    for index in range(len(samples.classes)):
        # The repeats are pooled and not averaged, since an average would be a better model than the panel.
        is_member, tiled_weights = (
            np.tile(values, len(probabilities)) for values in (samples.codes == index, weights)
        )
        rates = np.array(
            roc_curve(is_member, probabilities[..., index].ravel(), sample_weight=tiled_weights)[:2]
        )
        indices = np.unique(np.linspace(0, rates.shape[1] - 1, _MAX_ROC_POINTS).astype(int))
        roc_curves.append(rates[:, indices])
    return PanelValidation(
        variables=names,
        accuracy=Metric("balanced accuracy", accuracy, *interval),
        chance_level=chance_level,
        sizes=search.sizes,
        accuracies=validation.accuracies[:-1],
        full_accuracy=float(validation.accuracies[-1]),
        threshold=float(compute_accuracy_threshold(validation.accuracies.max(), effective_count)),
        n_repeats=len(probabilities),
        roc_curves=roc_curves,
    )


def _validate_batches(search: PanelSearch, seed: int) -> BatchValidation | None:
    """Repeat the selection of the panel, its size included, without each batch."""
    design = search.design

    def fit_classifier(training: Dataset, objective: DecisionObjective) -> ProbabilityFunction:
        mask = np.isin(np.arange(len(design.y)), design.observation_indices[training.X[:, 0].astype(int)])
        size = search.sizes[search.cross_validate(mask, 1, seed, is_nested=False).size_index]
        (path,) = search.select_panels(mask[None], size)
        probabilities = compute_softmax(path.scores[-1][:, np.unique(design.y[mask])])
        return lambda X: probabilities[X[:, 0].astype(int)]

    # The only feature is the row index, since `search` holds the values.
    indexed = replace(design.samples, X=np.arange(len(design.samples), dtype=float)[:, None])
    return validate_classifier_batches(indexed, fit_classifier, _make_objective(design))
