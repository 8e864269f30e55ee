"""The search space: methods x preprocessing x feature spaces x parameter values."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.base import clone

from discerna.core.base import Classifier, Grid, Predictor, ProblemSize, Step
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.messages import Option
from discerna.core.pipeline import get_output_names
from discerna.estimators.class_responses import METHOD_KEYWORDS
from discerna.estimators.decomposition.factor_analysis import FactorAnalysis
from discerna.estimators.decomposition.maximum_likelihood import get_max_factors
from discerna.estimators.decomposition.pca import PCA
from discerna.estimators.ensemble.forest import RandomForest
from discerna.estimators.external import wrap_classifier
from discerna.estimators.registry import get_method_classes, make_classifier, normalize_classifier_name
from discerna.model_selection.job import ParameterGrid
from discerna.model_selection.search.pipeline_spec import (
    FEATURE_SPACES,
    PipelineSpec,
    SkippedCandidate,
    Steps,
)
from discerna.model_selection.search.settings import SearchSettings
from discerna.model_selection.shareable import select_shareable_points
from discerna.model_selection.splits import Splits, make_splits
from discerna.preprocessing import (
    Autoscale,
    BridgeGaps,
    FillGaps,
    LogLike,
    SelectVariables,
    WeighByRelevance,
    WhitenWithinClasses,
)
from discerna.preprocessing.presets import build_spectral_presets
from discerna.preprocessing.registry import insert_imputer, parse_steps

# The dimensions that are tried in each feature space, as far as the data allow them.
_COMPONENT_COUNTS = (2, 3, 5, 8, 12, 16, 20)
_FACTOR_COUNTS = (1, 2, 3, 5)
_SELECTED_FEATURE_COUNTS = (1, 2, 3, 5, 8, 12, 20)
_WHITENED_COMPONENT_COUNT = 80

_MAX_COMPONENTS_PER_SAMPLE = 0.8
"""The default search tries at most this many principal components for each training sample."""

_MAX_SPECTRAL_PRESETS = 4
_SCALING_STEPS = (Autoscale, WeighByRelevance)

_WHITENING_PREPROCESSING_INDEX = 2
"""Whitening is tried after one default preprocessing: the arcsinh transform, or the first spectral preset."""

_SINGLE_PREPROCESSING_INDICES = {"forest": (0, 3), "logistic": (2, 3)}
"""The only default preprocessing that these costly methods get, on tables and on spectra: none or the arcsinh
transform, and the first derivative after SNV."""

_DEFAULT_SEARCH_PARAMETERS = {"logistic": {"max_iter": 60}}
"""Limits that apply unless the method is named. More iterations are needed only on highly collinear features,
where they would take half of the search."""

_UNEXPLAINABLE_METHODS = frozenset({"forest", "boosting", "convolutions", "mlp"})
"""Unless the user names them, these are not selected if averaging is off."""


class SearchSpace:
    """The pipelines that `settings` ask for on `data`. The constructor validates the settings.

    Attributes
    ----------
    methods : dict of str to Predictor
        The unfitted methods, by name.
    preprocessings : list of tuple of Step
        The alternative sequences of steps, the simplest first.
    """

    def __init__(self, data: Dataset, settings: SearchSettings) -> None:
        self.settings = settings
        self.preprocessings = self._list_preprocessings(data)
        self.methods = self._list_methods(data)
        self._fixed_parameters = _assign_fixed_parameters(settings.fixed_parameters, self.methods)
        if not settings.names_methods:
            for name, parameters in _DEFAULT_SEARCH_PARAMETERS.items():
                self._fixed_parameters[name] = parameters | self._fixed_parameters.get(name, {})
        self._spaces = _validate_spaces(settings)
        self._selected_counts = _parse_selected_counts(settings.select)
        self._feature_names = data.features
        self._reducers: dict[tuple[str, int], Step] = {}

    def build_specs(
        self, size: ProblemSize, method_type: type[Predictor] = Predictor
    ) -> tuple[list[PipelineSpec], list[SkippedCandidate]]:
        """Return the pipelines of `method_type` that can be fitted at this `size`, and those that cannot."""
        methods = {name: method for name, method in self.methods.items() if isinstance(method, method_type)}
        specs, skipped = [], {}
        for index, steps in enumerate(self.preprocessings):
            input_size = replace(size, n_features=len(get_output_names(steps, self._feature_names)))
            for name, method in methods.items():
                for space in self._list_spaces(method, index):
                    spec = PipelineSpec(name, method, steps, space)
                    if not self._is_searched(spec, index):
                        continue
                    try:
                        spec = self._add_grids(spec, input_size)
                    except DiscernaError as error:
                        skipped[spec.title] = SkippedCandidate(spec.title, "any", error.message)
                    if spec.grids:
                        specs.append(spec)
        return specs, list(skipped.values())

    def make_splits(self, data: Dataset, folds: int | str | Splits, n_repeats: int) -> Splits:
        """Assign the samples of `data` to stratified folds that do not depend on the class names."""
        strata = pd.factorize(data.codes)[0]  # in order of first occurrence
        return make_splits(folds, strata, data.groups, n_repeats, self.settings.seed)

    def _list_methods(self, data: Dataset) -> dict[str, Predictor]:
        only_imputes = len(self.preprocessings[0]) == 1 and not (self.settings.select or self.settings.spaces)
        methods = _make_methods(self.settings, data if only_imputes else None)
        return {name: method.set_class_names(data.classes) for name, method in methods.items()}

    def _list_preprocessings(self, data: Dataset) -> list[Steps]:
        return _make_preprocessings(data, self.settings.preprocess)

    def _list_spaces(self, method: Predictor, preprocessing_index: int) -> list[str]:
        if self._spaces:
            return self._spaces
        spaces = ["raw"]
        if self.settings.select or self.settings.fixed_parameters:
            return spaces
        if method.metadata.search_after_pca:
            spaces.append("pca")
        whitening_index = min(_WHITENING_PREPROCESSING_INDEX, len(self.preprocessings) - 1)
        if method.metadata.search_after_whitening and preprocessing_index == whitening_index:
            spaces.append("whitened")
        return spaces

    def _is_searched(self, spec: PipelineSpec, preprocessing_index: int) -> bool:
        """Return whether the method needs this preprocessing, and no earlier one is equivalent for it."""
        if spec.name in _SINGLE_PREPROCESSING_INDICES and not self.settings.preprocess:
            is_spectral = isinstance(spec.preprocessing_steps[0], BridgeGaps)
            if preprocessing_index == _SINGLE_PREPROCESSING_INDICES[spec.name][is_spectral]:
                return True
            if not self.settings.names_methods:
                return False
        earlier_preprocessings = self.preprocessings[:preprocessing_index]
        if not earlier_preprocessings:
            return True
        is_raw = spec.space == "raw"
        if is_raw and self.settings.names_methods and spec.method.metadata.keeps_input_units:
            return False
        if is_raw and spec.method.metadata.is_rank_based:
            ignored_types: tuple[type, ...] = (*_SCALING_STEPS, LogLike)
        elif spec.space == "factor" or (is_raw and spec.method.is_scale_invariant()):
            ignored_types = _SCALING_STEPS
        else:
            return True
        *earlier_steps, steps = (
            [step for step in preprocessing if not isinstance(step, ignored_types)]
            for preprocessing in (*earlier_preprocessings, spec.preprocessing_steps)
        )
        return steps not in earlier_steps

    def _add_grids(self, spec: PipelineSpec, size: ProblemSize) -> PipelineSpec:
        """Return `spec` with its grids. Raise DiscernaError if the method rejects every dimension."""
        grids, sizes, errors = [], [], []
        for reduction, reduced_size in self._iterate_reductions(spec.space, size):
            is_supervised = any(step.requires_y for step in spec.preprocessing_steps + reduction)
            reduced_size = replace(reduced_size, is_supervised=is_supervised)
            try:
                points = self._build_points(spec, reduced_size)
                if self.settings.shareable:
                    steps = spec.preprocessing_steps + reduction
                    points = select_shareable_points(steps, size, spec.method, points, reduced_size)
            except DiscernaError as error:
                errors.append(error)
                continue
            if points:
                grids.append(ParameterGrid(spec.preprocessing_steps + reduction, spec.method, points))
                sizes.append(reduced_size)
        if errors and not grids:
            raise errors[0]
        return replace(
            spec,
            grids=tuple(grids),
            problem_sizes=tuple(sizes),
            is_out_of_bag=len(grids) == 1 and self._allows_out_of_bag(grids[0]),
            is_blend_only=spec.name in _UNEXPLAINABLE_METHODS and not self.settings.names_methods,
        )

    def _allows_out_of_bag(self, grid: ParameterGrid) -> bool:
        """Return whether out-of-bag scores are as independent of a sample's label as those of the folds.

        They leave out specimens, whereas a user's own folds may keep larger units together.
        """
        return (
            isinstance(grid.method, RandomForest)
            and isinstance(self.settings.folds, int | str | None)
            and not replace(grid, is_transductive=True).stateful_steps
        )

    def _build_points(self, spec: PipelineSpec, size: ProblemSize) -> Grid:
        """Return the distinct points of the method's search grid, with the fixed parameters applied."""
        fixed, metadata = self._fixed_parameters[spec.name], spec.method.metadata
        method = clone(spec.method).set_params(**fixed) if fixed else spec.method
        try:
            points = method.build_search_grid(size)
        except DiscernaError:
            if not (self.settings.names_methods and metadata.adapts_to_size and spec.space == "raw"):
                raise
            points = [{}]
        if metadata.complexity_parameter in fixed:
            # The fixed value must mean what it does on the estimator, so the grid's constants are dropped.
            points = _remove_constant_parameters(points or [{}])
        return list({str(point | fixed): point | fixed for point in points}.values())

    def _iterate_reductions(self, space: str, size: ProblemSize) -> Iterator[tuple[Steps, ProblemSize]]:
        """Yield the steps that project to each dimension of `space`, and the size of their output."""
        if space == "raw" and not self.settings.select:
            yield (), size
            return
        for dimension in self._list_dimensions(space, size):
            # Pipelines share one reducer object, and with it the work in each fold.
            if (space, dimension) not in self._reducers:
                self._reducers[space, dimension] = _make_reducer(space, dimension)
            is_reduced = space != "raw" and not self._spaces
            yield (
                (self._reducers[space, dimension],),
                replace(size, n_features=dimension, is_reduced=is_reduced),
            )

    def _list_dimensions(self, space: str, size: ProblemSize) -> list[int]:
        max_rank = min(size.n_features, size.n_samples - size.n_classes)
        match space:
            case "raw" if self._selected_counts is None:
                return [count for count in _SELECTED_FEATURE_COUNTS if count <= max_rank]
            case "raw":
                return sorted({min(count, max_rank) for count in self._selected_counts or ()})
            case "whitened":
                return [max(1, min(max_rank, self.settings.components or _WHITENED_COMPONENT_COUNT))]
            case "factor":
                return self._filter_counts(_FACTOR_COUNTS, get_max_factors(size.n_features), "factors")
            case "pca" if self._spaces:
                return self._filter_counts(
                    _COMPONENT_COUNTS if max_rank > 1 else (1,), max_rank, "components"
                )
        # A rotation that keeps all components changes nothing for the methods of the default search.
        max_count = min(max_rank, size.n_features - 1, int(_MAX_COMPONENTS_PER_SAMPLE * size.n_samples))
        return self._filter_counts(_COMPONENT_COUNTS, max_count, "components")

    def _filter_counts(self, default_counts: Sequence[int], max_count: int, noun: str) -> list[int]:
        requested = [self.settings.components] if self.settings.components else default_counts
        counts = [count for count in requested if count <= max_count]
        if self._spaces and not counts:
            raise DiscernaError(f"these data allow at most {max_count} {noun}")
        return counts


def _make_methods(settings: SearchSettings, data: Dataset | None) -> dict[str, Classifier]:
    names = settings.methods
    if not settings.names_methods:
        classes = get_method_classes(Classifier)
        names = [name for name, cls in classes.items() if settings.methods or cls.metadata.in_default_search]
        if not settings.methods and (settings.select or settings.spaces):  # too slow for every dimension
            names = [name for name in names if name not in _SINGLE_PREPROCESSING_INDICES]
    methods = {
        normalize_classifier_name(name): make_classifier(name) for name in names if isinstance(name, str)
    }
    for method in methods.values():
        if "random_state" in method.get_params():
            method.set_params(random_state=settings.seed)
    for estimator in (name for name in names if not isinstance(name, str)):
        external = wrap_classifier(estimator, set(methods), data)
        methods[external.title] = external
    return methods


def _make_preprocessings(data: Dataset, requested: Sequence[str]) -> list[Steps]:
    """Return the preprocessings to try. Those with the same first steps share the objects and their work."""
    spectral_presets = build_spectral_presets(data)
    imputer = BridgeGaps(data.axis) if spectral_presets else FillGaps()
    if requested:
        return [
            tuple(
                insert_imputer(
                    imputer, parse_steps(requested, data, supervised=True, extra_keywords=METHOD_KEYWORDS)
                )
            )
        ]
    autoscale = Autoscale()
    if spectral_presets:
        presets = spectral_presets[:_MAX_SPECTRAL_PRESETS]
        return [(imputer,), (imputer, autoscale), *((imputer, *preset) for preset in presets)]
    arcsinh = LogLike()
    return [
        (imputer,),
        (imputer, autoscale),
        (imputer, arcsinh, autoscale),
        (imputer, arcsinh, WeighByRelevance()),
    ]


def _make_reducer(space: str, dimension: int) -> Step:
    match space:
        case "raw":
            return SelectVariables(dimension)
        case "whitened":
            return WhitenWithinClasses(dimension)
        case "factor":
            return FactorAnalysis(dimension, rotation="promax")
    return PCA(dimension)


def _remove_constant_parameters(points: Grid) -> Grid:
    first = points[0]
    varying = {name for name, value in first.items() if any(point.get(name) != value for point in points)}
    return [{name: value for name, value in point.items() if name in varying} for point in points]


def _validate_spaces(settings: SearchSettings) -> list[str]:
    spaces = [space.lower() for space in settings.spaces]
    for space in spaces:
        if space not in FEATURE_SPACES:
            raise DiscernaError(
                t"{Option('spaces')} cannot be {space!r}. Choose from: {', '.join(FEATURE_SPACES)}."
            )
    if settings.components and set(spaces) <= {"raw"}:
        raise DiscernaError(
            t"{Option('components')} requires {Option('spaces', 'pca')} or {Option('spaces', 'factor')}. "
            t"For PLS-DA use {Option('set', 'n_components=N')}."
        )
    if settings.select and spaces:
        raise DiscernaError(t"Give {Option('select')} or {Option('spaces')}, not both.")
    return spaces


def _parse_selected_counts(values: Sequence[str]) -> list[int] | None:
    """Return the numbers of features to select, or None for "auto"."""
    if [value.lower() for value in values] == ["auto"]:
        return None
    if not all(value.isdecimal() and int(value) > 0 for value in values):
        raise DiscernaError(
            t"{Option('select')} takes numbers of variables, or auto, got {','.join(values)!r}."
        )
    return [int(value) for value in values]


def _assign_fixed_parameters(
    parameters: Mapping[str, Any], methods: Mapping[str, Predictor]
) -> dict[str, dict[str, Any]]:
    """Return the validated parameters that apply to each method, by its name."""
    assigned: dict[str, dict[str, Any]] = {method_name: {} for method_name in methods}
    for name, value in parameters.items():
        method_names = [method_name for method_name, method in methods.items() if name in method.get_params()]
        if not method_names:
            known = {
                parameter.name for method in methods.values() for parameter in method.metadata.parameters
            }
            raise DiscernaError(
                t"{Option('set')}: there is no parameter {name!r}. "
                t"Choose from: {', '.join(sorted(known)) or 'none'}."
            )
        for method_name in method_names:
            methods[method_name].check_parameters({name: value})
            assigned[method_name][name] = value
    return assigned
