"""The study that the option `spaces` requests: each method on features, components and factors."""

import time
from dataclasses import dataclass, replace

import numpy as np

from discerna.commands.common.class_selection import select_classes
from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics, SamplePoints
from discerna.commands.common.diagnostics.cross_section import DecisionMap
from discerna.commands.common.diagnostics.pipeline_regions import map_pipeline_decisions
from discerna.commands.common.diagnostics.registry import compute_diagnostics
from discerna.commands.common.labeled import encode_test_labels
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.events import collect_notices, report_progress
from discerna.core.messages import Option
from discerna.core.pipeline import get_output_names
from discerna.core.storable import storable
from discerna.estimators.decomposition.factor_analysis import FactorAnalysis
from discerna.estimators.decomposition.pca import PCA
from discerna.estimators.registry import make_classifier, normalize_classifier_name
from discerna.model_selection.data_source import InMemorySource
from discerna.model_selection.metrics import compute_confusion_matrix
from discerna.model_selection.search.pipeline_spec import FEATURE_SPACES
from discerna.model_selection.search.ranking import Ranking
from discerna.model_selection.search.run import run_search
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.selection import DecisionObjective

_PAIR_METHOD = "perceptron"
_MAX_ILLUSTRATED_METHODS = 4
"""With more methods, the study has no figures of each: they would take longer than the search."""
_BIPLOT_DIMENSIONS = 3


@storable("compare.study_biplot")
@dataclass(frozen=True, kw_only=True, eq=False)
class Biplot:
    """The leading `loadings` (n_features, 2 or 3) and `scores` of the components or factors of a stage."""

    feature_names: list[str]
    component_names: list[str]
    loadings: np.ndarray
    scores: SamplePoints


@storable("compare.study_record")
@dataclass(frozen=True, kw_only=True, eq=False)
class StudyRecord:
    """The best candidate of one method in one feature space.

    Attributes
    ----------
    space_title, method_title, preprocessing, parameter_text : str
        Display forms of the candidate.
    n_features : int
        Dimension of the feature space.
    training_confusion : ndarray of shape (n_classes, n_classes)
        Confusion matrix of the training set. The classes outside a perceptron's pair have zero counts.
    validation_confusion : ndarray of shape (n_classes, n_classes)
        Confusion matrix of the labeled test samples or, if there are none, of the cross-validation.
    fit_seconds, predict_seconds : float
        Wall time of fitting, and of predicting the training set.
    diagnostics : Diagnostics or None
        The learning curves and decision regions of the method, if it defines any.
    pipeline_regions : DecisionMap or None
        The decision regions in a space of one or two dimensions that `diagnostics` do not show.
    biplot : Biplot or None
        Set on the record with the most dimensions in a space, if it has two or more components or factors.
    """

    space_title: str
    method_title: str
    preprocessing: str
    parameter_text: str
    n_features: int
    training_confusion: np.ndarray
    validation_confusion: np.ndarray
    fit_seconds: float
    predict_seconds: float
    diagnostics: Diagnostics | None
    pipeline_regions: DecisionMap | None
    biplot: Biplot | None


@dataclass(frozen=True)
class PairSearch:
    """The search of the perceptron on two of the `classes`, which serves only the study."""

    classes: tuple[str, ...]
    settings: SearchSettings


def separate_pair_search(settings: SearchSettings) -> tuple[SearchSettings, PairSearch | None]:
    """Move the perceptron to a search of its own if `pair` is fixed, as it cannot predict other classes."""
    parameters = dict(settings.fixed_parameters)
    if "pair" not in parameters:
        return settings, None
    pair = parameters.pop("pair")
    methods = [
        method
        for method in settings.methods
        if not (
            isinstance(method, str) and method != "all" and normalize_classifier_name(method) == _PAIR_METHOD
        )
    ]
    if not (settings.spaces and 0 < len(methods) < len(settings.methods)):
        raise DiscernaError(
            t"{Option('set', 'pair=A,B')} requires {Option('spaces')}, and the perceptron among several "
            t"{Option('methods')}. To use only two classes, give {Option('classes')}."
        )
    if not isinstance(pair, list) or len(set(pair)) != 2:
        raise DiscernaError(t"{Option('set')}: pair must be two different classes, got {pair!r}.")
    pair_names = make_classifier(_PAIR_METHOD).get_params()
    other_names = {
        name for method in methods if isinstance(method, str) for name in make_classifier(method).get_params()
    }
    pair_parameters = {name: value for name, value in parameters.items() if name in pair_names}
    other_parameters = {
        name: value for name, value in parameters.items() if name in other_names or name not in pair_names
    }
    pair_settings = replace(settings, methods=[_PAIR_METHOD], fixed_parameters=pair_parameters)
    return (
        replace(settings, methods=methods, fixed_parameters=other_parameters),
        PairSearch(tuple(map(str, pair)), pair_settings),
    )


def rank_pair(pair: PairSearch, data: Dataset) -> Ranking:
    """Rank the candidates of `pair` on its two classes of `data`, with equal priors."""
    source = InMemorySource(select_classes(data, pair.classes, "set"))
    return run_search(
        source, pair.settings, DecisionObjective(np.full(2, 0.5), None), estimates_performance=False
    )


def run_study(rankings: list[Ranking], test: Dataset | None, seed: int) -> list[StudyRecord]:
    """Refit, time and evaluate the best candidate of each method in each feature space.

    The first of `rankings` has all classes, and any other has two of them.
    """
    space_names = list(FEATURE_SPACES)
    # The keys sort the records by feature space, then by method.
    best_candidates: dict[tuple[int, str], tuple[Ranking, int]] = {}
    for ranking in rankings:
        for spec, index in ranking.get_best_per_spec().items():
            best_candidates.setdefault((space_names.index(spec.space), spec.name), (ranking, index))
    is_illustrated = len({name for _, name in best_candidates}) <= _MAX_ILLUSTRATED_METHODS

    records: list[StudyRecord] = []
    biplots: dict[str, tuple[int, Biplot]] = {}
    for _, (ranking, index) in sorted(best_candidates.items()):
        report_progress("Timing each method", len(records), len(best_candidates))
        with collect_notices():
            record, best = _evaluate_candidate(ranking, index, test, rankings[0].data.classes, seed)
            if is_illustrated:
                diagnostics = compute_diagnostics(best)
                regions = map_pipeline_decisions(best, diagnostics)
                record = replace(record, diagnostics=diagnostics, pipeline_regions=regions)
        widest = biplots.get(record.space_title)
        is_widest = widest is None or record.n_features > records[widest[0]].n_features
        if is_widest and ranking is rankings[0] and (biplot := _compute_biplot(best)):
            biplots[record.space_title] = len(records), biplot
        records.append(record)
    for index, biplot in biplots.values():
        records[index] = replace(records[index], biplot=biplot)
    return records


def _evaluate_candidate(
    ranking: Ranking, index: int, test: Dataset | None, classes: np.ndarray, seed: int
) -> tuple[StudyRecord, BestPipeline]:
    """Refit the candidate at `index`, and validate it on the labeled `test` samples or else on the folds."""
    candidate, data = ranking.candidates[index], ranking.data
    start_time = time.perf_counter()
    pipeline = candidate.make_pipeline().fit(data.X, data.codes)
    fit_end_time = time.perf_counter()
    training_predictions = pipeline.compute_scores(data.X).argmax(axis=1)
    predict_end_time = time.perf_counter()

    if test is not None:
        labeled_mask = encode_test_labels(data, test) >= 0
        test = test.take(labeled_mask) if labeled_mask.any() else None
    if test is None:
        # These are the predictions of the first repeat.
        y_true = data.codes
        y_pred = ranking.selector.probabilities[index, :, : len(data)].argmax(axis=0)
    else:
        y_true = encode_test_labels(data, test)
        y_pred = pipeline.compute_scores(test.X).argmax(axis=1)
    class_indices = np.flatnonzero(np.isin(classes, data.classes))
    title = candidate.spec.method.metadata.title
    if len(data.classes) < len(classes):
        title += f" ({data.classes[0]}, {data.classes[1]})"

    def count_predictions(y_true: np.ndarray, y_pred: np.ndarray) -> np.ndarray:
        return compute_confusion_matrix(class_indices[y_true], class_indices[y_pred], len(classes))

    record = StudyRecord(
        space_title=FEATURE_SPACES[candidate.spec.space],
        method_title=title,
        preprocessing=candidate.preprocessing,
        parameter_text=candidate.parameter_text,
        n_features=candidate.spec.problem_sizes[candidate.grid_index].n_features,
        training_confusion=count_predictions(data.codes, training_predictions),
        validation_confusion=count_predictions(y_true, y_pred),
        fit_seconds=fit_end_time - start_time,
        predict_seconds=predict_end_time - fit_end_time,
        diagnostics=None,
        pipeline_regions=None,
        biplot=None,
    )
    return record, BestPipeline.from_fitted(pipeline, data, ranking.plan.splits, test, seed)


def _compute_biplot(best: BestPipeline) -> Biplot | None:
    *steps, reducer = best.pipeline.steps
    if not isinstance(reducer, PCA | FactorAnalysis) or len(best.feature_names) < 2:
        return None
    loadings = reducer.components_.T if isinstance(reducer, PCA) else reducer.loadings_
    return Biplot(
        feature_names=get_output_names(steps, best.data.features),
        component_names=best.feature_names[:_BIPLOT_DIMENSIONS],
        loadings=loadings[:, :_BIPLOT_DIMENSIONS],
        scores=best.get_features().transform(lambda scores: scores[:, :_BIPLOT_DIMENSIONS]),
    )
