"""The rules, membership functions and outputs of a fitted ANFIS classifier or regressor."""

from dataclasses import dataclass

import numpy as np

from discerna.commands.common.diagnostics.base import BestPipeline, Diagnostics
from discerna.commands.common.diagnostics.cross_section import (
    CrossSection,
    DecisionMap,
    fit_cross_section,
    map_cross_section,
)
from discerna.commands.common.labeled import encode_test_labels, get_sample_info
from discerna.core.dataset import Dataset, DatasetInfo
from discerna.core.storable import storable
from discerna.estimators.fuzzy.anfis import ANFISClassifier, BaseANFIS
from discerna.estimators.fuzzy.sugeno import SugenoSystem
from discerna.models.fuzzy import PREPROCESSED_PREFIX, format_anfis, get_anfis_output_names
from discerna.numerics.scatter import encode_one_hot
from discerna.numerics.subsampling import subsample_evenly
from discerna.numerics.threads import split_into_blocks

_SURFACE_GRID_SIZE = 41
_CURVE_GRID_SIZE = 205
_MAX_BLOCK_ELEMENTS = 2**20
"""Bound on the grid points times inputs that are held at once: 8 MiB."""
_MAX_ABLATED_INPUTS = 30
"""Up to this many inputs, each one's importance is measured by ablation, at one evaluation each."""
_MAX_ABLATION_SAMPLES = 200
_MAX_GRADIENT_SAMPLES = 500
_GRADIENT_RCOND = 1e-2
"""Directions with less than this fraction of the largest singular value would give noisy gradients."""
_RANDOM_PROBE_COUNT = 8
"""Random points on which the preprocessing is checked for being an affine map of each feature."""
# The rounding error that this check allows, relative to the range and to the magnitude of a feature.
_RANGE_TOLERANCE = 1e-9
_MAGNITUDE_TOLERANCE = 1e-14


@storable("diagnostics.output_surface")
@dataclass(frozen=True, kw_only=True, eq=False)
class OutputSurface:
    """The outputs over the one or two most important inputs, with the other inputs at their means.

    `coordinates` holds the grid of each of `input_names`. `values` has shape (n_y, n_x, n_outputs), with
    n_y = 1 for a single input.
    """

    input_names: list[str]
    coordinates: list[np.ndarray]
    values: np.ndarray


@storable("diagnostics.sample_outputs")
@dataclass(frozen=True, kw_only=True, eq=False)
class SampleOutputs:
    """The `outputs` and `targets` of `samples`, both of shape (n_samples, n_outputs).

    `inputs` holds their values of the one or two inputs of the `OutputSurface`.
    """

    samples: DatasetInfo
    inputs: np.ndarray
    outputs: np.ndarray
    targets: np.ndarray


@storable("diagnostics.anfis")
@dataclass(kw_only=True, eq=False, repr=False)
class ANFISDiagnostics(Diagnostics):
    """A fitted ANFIS, expressed in the units of the data if the preprocessing can be inverted.

    Attributes
    ----------
    system : SugenoSystem
        The rules and the membership functions.
    has_data_units : bool
        Whether the inputs of `system` are the original features, and not the preprocessed ones.
    fis_text : str
        `system` in MATLAB's `.fis` format.
    input_names, output_names : list of str
        Names of the inputs and the outputs.
    input_ranges : ndarray of shape (2, n_inputs)
        Minimum and maximum of each input.
    input_order : ndarray of shape (n_inputs,)
        Input indices in descending order of importance.
    classes : ndarray of shape (n_classes,) or None
        Class labels. None for a regressor.
    firing_proportions : ndarray of shape (n_rules, n_classes) or (n_rules, 1)
        Normalized firing strengths, summed over each class and divided by the number of samples.
    initialization : {"grid", "subtractive", "cmeans"}
        How the rules were generated.
    ridge : float
        Regularization of the consequents.
    best_epoch : int
        The epoch that the parameters come from.
    training_errors, checking_errors : ndarray of shape (n_epochs,)
        Root mean squared error after each epoch. The latter is empty without a checking set.
    surface : OutputSurface
        Outputs on a grid.
    training_outputs, test_outputs : SampleOutputs or None
        Outputs for the complete samples that have a target.
    decision_map : DecisionMap or None
        Decision regions of a classifier with more than one input.
    """

    system: SugenoSystem
    has_data_units: bool
    fis_text: str
    input_names: list[str]
    output_names: list[str]
    input_ranges: np.ndarray
    input_order: np.ndarray
    classes: np.ndarray | None
    firing_proportions: np.ndarray
    initialization: str
    ridge: float
    best_epoch: int
    training_errors: np.ndarray
    checking_errors: np.ndarray
    surface: OutputSurface
    training_outputs: SampleOutputs | None
    test_outputs: SampleOutputs | None
    decision_map: DecisionMap | None

    @property
    def json_entries(self) -> dict[str, object]:
        """The `anfis` entry of results.json."""
        return {
            "anfis": {
                "start": self.initialization,
                "rules": len(self.system.rules),
                "ridge": self.ridge,
                "best_epoch": self.best_epoch,
                "training_errors": self.training_errors,
                "checking_errors": self.checking_errors,
            }
        }


def diagnose_anfis(best: BestPipeline) -> ANFISDiagnostics:
    """Express the fuzzy system in the units of the data, and evaluate it for the figures."""
    anfis: BaseANFIS = best.pipeline.method
    data, names = best.data, best.feature_names
    is_classifier = isinstance(anfis, ANFISClassifier)
    scaling = _invert_preprocessing(best)
    if scaling is None:
        shift, scale = np.zeros(len(names)), np.ones(len(names))
        fis_input_names = [PREPROCESSED_PREFIX + name for name in names]
    else:
        shift, scale = scaling
        fis_input_names = names
    target_name = next((column.name for column in data.origin.columns if column.role == "target"), "response")
    output_names = get_anfis_output_names(anfis, data.classes, target_name)
    input_order = _rank_inputs(anfis, best.X_transformed)

    def compute_outputs(X: np.ndarray, samples: DatasetInfo) -> SampleOutputs | None:
        indices = input_order[:2]
        return _compute_sample_outputs(
            anfis, data, X, samples, shift[indices] + scale[indices] * X[:, indices]
        )

    test_outputs = None
    if best.test_features is not None:
        test_outputs = compute_outputs(*best.test_features)
    return ANFISDiagnostics(
        system=anfis.get_fuzzy_system().rescale_inputs(shift, scale),
        has_data_units=scaling is not None,
        fis_text=format_anfis(anfis, fis_input_names, output_names, shift, scale),
        input_names=names,
        output_names=output_names,
        input_ranges=shift + scale * anfis.range_,
        input_order=input_order,
        classes=data.classes if is_classifier else None,
        firing_proportions=_sum_firing_strengths(best) / len(data),
        initialization=anfis.start_,
        ridge=anfis.ridge_,
        best_epoch=anfis.best_epoch_,
        training_errors=anfis.training_errors_,
        checking_errors=anfis.checking_errors_,
        surface=_compute_surface(best, input_order[:2], shift, scale),
        training_outputs=compute_outputs(best.X_transformed, get_sample_info(data)),
        test_outputs=test_outputs,
        decision_map=map_cross_section(best, _fit_gradient_section(best)) if is_classifier else None,
    )


def _invert_preprocessing(best: BestPipeline) -> tuple[np.ndarray, np.ndarray] | None:
    """Return `shift` and `scale` such that feature = shift + scale * input, or None if none exist.

    The steps are probed with synthetic samples. The feature minima and maxima determine an increasing
    affine map, and random samples between them verify it.
    """
    feature_indices = {name: index for index, name in enumerate(best.data.features)}
    if not feature_indices.keys() >= set(best.feature_names):
        return None
    if not best.pipeline.steps:
        return np.zeros(len(feature_indices)), np.ones(len(feature_indices))
    minimum = np.nan_to_num(np.fmin.reduce(best.data.X))
    maximum = np.nan_to_num(np.fmax.reduce(best.data.X))
    ranges = np.where(maximum > minimum, maximum - minimum, np.abs(minimum) + 1)
    fractions = np.random.default_rng(0).random((_RANDOM_PROBE_COUNT, len(ranges)))
    probes = np.vstack([minimum, minimum + ranges, minimum + ranges * fractions])
    features = probes[:, [feature_indices[name] for name in best.feature_names]]
    inputs = best.pipeline.transform(probes)

    is_constant = (inputs == inputs[0]).all(axis=0)  # a scaling step may map a constant feature to 0
    if not (is_constant | (inputs[1] > inputs[0])).all():
        return None
    feature_ranges = features[1] - features[0]
    scale = feature_ranges / np.where(is_constant, 1, inputs[1] - inputs[0])
    shift = features[0] - scale * inputs[0]
    tolerance = _RANGE_TOLERANCE * feature_ranges + _MAGNITUDE_TOLERANCE * np.abs(features)
    is_affine = np.abs(shift + scale * inputs - features) <= tolerance
    return (shift, scale) if (is_affine | is_constant).all() else None


def _rank_inputs(anfis: BaseANFIS, X: np.ndarray) -> np.ndarray:
    """Return the input indices in descending order of their effect on the outputs.

    With few inputs, the effect is the squared change of the outputs when an input is fixed at its mean.
    Otherwise it is the root mean square of the input's coefficients in the consequents.
    """
    n_inputs = X.shape[1]
    importances = np.zeros(n_inputs)
    if n_inputs <= _MAX_ABLATED_INPUTS:
        X_sample = subsample_evenly(X, _MAX_ABLATION_SAMPLES)
        baseline = anfis._compute_outputs(X_sample)
        for index in range(n_inputs):
            X_ablated = np.where(np.arange(n_inputs) == index, anfis.center_, X_sample)
            importances[index] = np.nansum(np.square(anfis._compute_outputs(X_ablated) - baseline))
    elif anfis.system_.is_linear:
        importances = np.sqrt(np.square(anfis.system_.consequents[:, :-1]).sum(axis=2).mean(axis=0))
    return np.argsort(-importances, kind="stable")


def _sum_firing_strengths(best: BestPipeline) -> np.ndarray:
    """Return each rule's normalized firing strengths, summed by class or, for a regressor, overall."""
    anfis: BaseANFIS = best.pipeline.method
    system, data = anfis.system_, best.data
    is_classifier = isinstance(anfis, ANFISClassifier)
    totals = np.zeros((len(system.rules), len(data.classes) if is_classifier else 1))
    for block in split_into_blocks(len(data), system.elements_per_sample):
        strengths = system.compute_firing_strengths(
            (best.X_transformed[block] - anfis.center_) / anfis.scale_
        )
        if is_classifier:
            totals += strengths @ encode_one_hot(data.codes[block], len(data.classes))
        else:
            totals += strengths.sum(axis=1, keepdims=True)
    return totals


def _compute_surface(
    best: BestPipeline, input_indices: np.ndarray, shift: np.ndarray, scale: np.ndarray
) -> OutputSurface:
    anfis: BaseANFIS = best.pipeline.method
    grid_size = _SURFACE_GRID_SIZE if len(input_indices) > 1 else _CURVE_GRID_SIZE
    axes = [np.linspace(minimum, maximum, grid_size) for minimum, maximum in anfis.range_.T[input_indices]]
    grid_points = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(input_indices))
    outputs = []
    for block in split_into_blocks(len(grid_points), len(anfis.center_), _MAX_BLOCK_ELEMENTS):
        X = np.tile(anfis.center_, (len(grid_points[block]), 1))
        X[:, input_indices] = grid_points[block]
        outputs.append(anfis._compute_outputs(X))
    return OutputSurface(
        input_names=[best.feature_names[index] for index in input_indices],
        coordinates=[shift[index] + scale[index] * axis for index, axis in zip(input_indices, axes)],
        values=np.vstack(outputs).reshape(-1, grid_size, outputs[0].shape[1]),
    )


def _compute_sample_outputs(
    anfis: BaseANFIS, training: Dataset, X: np.ndarray, samples: DatasetInfo, inputs: np.ndarray
) -> SampleOutputs | None:
    """Evaluate the complete samples that have a target, or return None if there are none."""
    if isinstance(anfis, ANFISClassifier):
        y_encoded = encode_test_labels(training, samples)
        targets = np.where(y_encoded[:, None] >= 0, anfis.encode_targets(y_encoded), np.nan)
    elif samples.target is not None:
        targets = samples.target[:, None]
    else:
        return None
    valid_mask = ~np.isnan(targets[:, 0]) & ~np.isnan(X.sum(axis=1))
    if not valid_mask.any():
        return None
    return SampleOutputs(
        samples=samples.take(valid_mask),
        inputs=inputs[valid_mask],
        outputs=anfis._compute_outputs(X[valid_mask]),
        targets=targets[valid_mask],
    )


def _fit_gradient_section(best: BestPipeline) -> CrossSection | None:
    """Return the plane in which a least-squares linear approximation of the class scores varies most."""
    anfis: ANFISClassifier = best.pipeline.method
    X = subsample_evenly(best.X_transformed, _MAX_GRADIENT_SAMPLES)
    X_standardized = (X - anfis.center_) / anfis.scale_
    X_centered = X_standardized - X_standardized.mean(axis=0)
    scores = anfis._compute_scores(X)
    relative_scores = scores - scores.mean(axis=1, keepdims=True)
    gradients, *_ = np.linalg.lstsq(X_centered, relative_scores, rcond=_GRADIENT_RCOND)
    return fit_cross_section(best, gradients.T, anfis.scale_, determines_predictions=False)
