"""The choice of the initial rules of ANFIS, from its parameters and the size of the data."""

import math
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from discerna.core.errors import DiscernaError
from discerna.estimators.fuzzy.hybrid_learning import WeightedSamples
from discerna.estimators.fuzzy.initial_rules import (
    build_cluster_system,
    build_grid_system,
    find_subtractive_centers,
    fit_cmeans_clusters,
)
from discerna.estimators.fuzzy.memberships import GAUSSIAN_HALF_WIDTH
from discerna.estimators.fuzzy.sugeno import SugenoSystem
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.standardization import ColumnScaling

MEMBERSHIP_TYPES = frozendict(triangle="trimf", trapezoid="trapmf", gaussian="gaussmf", bell="gbellmf")
MAX_RULES = 2500
"""Bounds the time of an epoch. The size of a grid is exponential in the number of inputs."""
MAX_EQUATIONS = 5000
"""Bounds the least-squares system, of size min(n_samples, number of coefficients of one output)."""
MAX_PREMISE_FEATURES = 64
"""Only this many inputs, those that covary most with the targets, are clustered. Consequents use all."""
MAX_CLUSTERED_SAMPLES = 2000
"""Larger data are subsampled for clustering, because subtractive clustering stores all distances."""

# The range of the number of rules that an automatic grid aims at.
_MIN_TARGET_RULES = 5
_MAX_TARGET_RULES = 100
# start="auto" uses clustering instead of a larger grid.
_MAX_AUTO_GRID_RULES = 32
# The maximum number of rules of subtractive clustering, with an automatic and with a given radius.
_MAX_AUTO_RADIUS_RULES = 20
_MAX_GIVEN_RADIUS_RULES = 200
# Many classes get more rules, but beyond this number of coefficients only with two samples for each.
_MAX_SMALL_COEFFICIENTS = 1200
_DEFAULT_RADIUS = 0.5


class RuleParameters(Protocol):
    """The parameters of an ANFIS estimator that determine its initial rules."""

    start: str
    membership: str
    n_memberships: int | str | Sequence[int]
    radius: str | float
    n_rules: str | int
    consequent: str
    random_state: int


def plan_rules(
    anfis: RuleParameters, n_samples: int, varying_mask: np.ndarray, n_classes: int
) -> tuple[str, int]:
    """Return the initialization method and its maximum number of rules.

    `varying_mask` (n_features,) marks the inputs that are not constant. Raise `DiscernaError` if the system
    would exceed `MAX_RULES` or `MAX_EQUATIONS`.
    """
    n_regressors = len(varying_mask) + 1 if anfis.consequent == "linear" else 1
    n_grid_rules = math.prod(_resolve_term_counts(anfis, varying_mask, n_classes).tolist())
    start = _resolve_start(anfis, n_grid_rules, n_classes)
    if start == "grid":
        n_rules = n_grid_rules
        if n_rules > MAX_RULES:
            rule_count = f"{n_rules:,}" if n_rules < 1e12 else "trillions of"
            raise DiscernaError(
                f"A grid on {varying_mask.sum()} inputs would have {rule_count} rules, and the limit is "
                f"{MAX_RULES:,}. Use start=subtractive, or fewer inputs or memberships."
            )
    elif anfis.n_rules != "auto":
        n_rules = int(anfis.n_rules)
    else:
        max_class_rules = max(_MAX_SMALL_COEFFICIENTS, n_samples // 2) // n_regressors
        n_auto_rules = max(_MAX_AUTO_RADIUS_RULES, min(2 * n_classes, max_class_rules))
        n_rules = n_auto_rules if anfis.radius == "auto" else _MAX_GIVEN_RADIUS_RULES
        if min(n_samples, n_rules * n_regressors) > MAX_EQUATIONS / 2:
            n_rules = max(2, MAX_EQUATIONS // 2 // n_regressors)
    if min(n_samples, n_rules * n_regressors) > MAX_EQUATIONS:
        raise DiscernaError(
            f"ANFIS would fit {n_rules * n_regressors:,} coefficients on {n_samples:,} samples, and one "
            f"of the two must be at most {MAX_EQUATIONS:,}. Use fewer rules, or principal components."
        )
    return start, n_rules


def build_initial_system(
    anfis: RuleParameters, samples: WeightedSamples, y_encoded: np.ndarray, scaling: ColumnScaling
) -> tuple[str, SugenoSystem]:
    """Return the initialization method, and its rules in standardized units, without consequents."""
    varying_mask = scaling.maximum > scaling.minimum
    n_classes = int(y_encoded.max()) + 1
    start, max_rules = plan_rules(anfis, len(y_encoded), varying_mask, n_classes)
    membership_type = MEMBERSHIP_TYPES.get(anfis.membership, "gbellmf" if start == "grid" else "gaussmf")
    if start == "grid":
        term_counts = _resolve_term_counts(anfis, varying_mask, n_classes)
        return start, build_grid_system(membership_type, term_counts, scaling.minimum, scaling.maximum)

    if len(y_encoded) > MAX_CLUSTERED_SAMPLES:
        samples = _subsample_classes(samples, y_encoded, anfis.random_state)
    features = _select_premise_features(samples)
    minimum, ranges = scaling.minimum[features], (scaling.maximum - scaling.minimum)[features]
    inputs = np.clip((samples.X[:, features] - minimum) * invert_or_zero(ranges), 0, 1)
    unit_centers, unit_widths = _cluster_samples(anfis, start, max_rules, inputs, samples)
    centers, half_widths = np.zeros((2, len(unit_centers), len(varying_mask)))
    centers[:, features] = minimum + ranges * unit_centers
    half_widths[:, features] = GAUSSIAN_HALF_WIDTH * ranges * unit_widths
    return start, build_cluster_system(membership_type, centers, half_widths)


def draw_stratified_mask(y_encoded: np.ndarray, counts: np.ndarray, seed: int) -> np.ndarray:
    """Return a mask of ``counts[k]`` random samples of each class k."""
    rng = np.random.default_rng(seed)
    mask = np.zeros(len(y_encoded), dtype=bool)
    for label, count in enumerate(counts):
        mask[rng.choice(np.flatnonzero(y_encoded == label), int(count), replace=False)] = True
    return mask


def _has_auto_term_counts(anfis: RuleParameters) -> bool:
    return isinstance(anfis.n_memberships, str) and anfis.n_memberships == "auto"  # It may be an array.


def _resolve_term_counts(anfis: RuleParameters, varying_mask: np.ndarray, n_classes: int) -> np.ndarray:
    """Return the number of terms of each input in a grid, which is 1 for a constant input."""
    value = anfis.n_memberships
    if _has_auto_term_counts(anfis):
        # Two terms on one or two inputs can neither follow a curve nor separate many classes.
        target_rules = 2
        if anfis.start == anfis.membership == "auto":
            target_rules = min(max(n_classes, _MIN_TARGET_RULES), _MAX_TARGET_RULES)
        # The offset keeps rounding error from raising an exact root to the next integer.
        value = max(2, math.ceil(target_rules ** (1 / max(varying_mask.sum(), 1)) - 1e-9))
    tokens = value.replace(",", " ").split() if isinstance(value, str) else map(str, np.ravel(value))
    counts = [int(token) if token.isdecimal() else 0 for token in tokens]
    if len(counts) not in (1, len(varying_mask)) or not 1 <= min(counts) <= max(counts) <= MAX_RULES:
        raise DiscernaError(
            f"ANFIS: n_memberships must be an integer from 1 to {MAX_RULES}, or one for each of the "
            f"{len(varying_mask)} inputs, got {value!r}."
        )
    return np.where(varying_mask, counts, 1)


def _resolve_start(anfis: RuleParameters, n_grid_rules: int, n_classes: int) -> str:
    """Return ``anfis.start``, or for "auto" the method to which the other given parameters belong."""
    if anfis.start != "auto":
        return anfis.start
    if anfis.n_rules != "auto":
        return "cmeans"
    if anfis.radius != "auto":
        return "subtractive"
    is_small_grid = n_grid_rules <= max(_MAX_AUTO_GRID_RULES, 2 * n_classes)
    return "grid" if is_small_grid or not _has_auto_term_counts(anfis) else "subtractive"


def _subsample_classes(samples: WeightedSamples, y_encoded: np.ndarray, seed: int) -> WeightedSamples:
    """Draw equally many samples from each class, with weights that preserve the total of each class."""
    class_counts = np.bincount(y_encoded)
    drawn_counts = np.minimum(class_counts, np.ceil(MAX_CLUSTERED_SAMPLES / len(class_counts)))
    mask = draw_stratified_mask(y_encoded, drawn_counts, seed)
    weights = samples.weights[mask] * (class_counts / drawn_counts)[y_encoded[mask]]
    return WeightedSamples(samples.X[mask], samples.Y[mask], weights)


def _select_premise_features(samples: WeightedSamples) -> np.ndarray:
    """Return the ascending indices of the inputs with the largest squared covariances with the targets."""
    covariances = (samples.weights[:, None] * (samples.Y - samples.target_mean)).T @ samples.X
    ranking = np.argsort(-np.square(covariances).sum(axis=0), kind="stable")
    return np.sort(ranking[:MAX_PREMISE_FEATURES])


def _cluster_samples(
    anfis: RuleParameters, start: str, max_rules: int, inputs: np.ndarray, samples: WeightedSamples
) -> tuple[np.ndarray, np.ndarray]:
    """Cluster `inputs`, scaled from 0 to 1, jointly with the targets.

    Return the centers and the Gaussian widths (n_rules, n_inputs) in the units of `inputs`.
    """
    n_inputs = inputs.shape[1]
    if anfis.radius == "auto":
        # Distances grow with the number of inputs, so the radius scales with the typical distance.
        distance_scale = max(1, np.sqrt(8 * inputs.var(axis=0).sum()))
        radius = _DEFAULT_RADIUS * distance_scale
    else:
        distance_scale, radius = 1, float(anfis.radius)
    targets = (samples.Y - samples.Y.min(axis=0)) * invert_or_zero(np.ptp(samples.Y, axis=0))
    points = np.hstack([inputs, distance_scale * targets])

    init: int | np.ndarray = max_rules
    if start == "subtractive" or anfis.n_rules == "auto":
        init = centers = points[find_subtractive_centers(points, samples.weights, radius, max_rules)]
        if start == "subtractive":
            return centers[:, :n_inputs], np.full((len(centers), n_inputs), radius / np.sqrt(8))
    centers, widths = fit_cmeans_clusters(points, init, anfis.random_state)
    return centers[:, :n_inputs], np.clip(distance_scale * widths[:, :n_inputs], 0.02, 10 * distance_scale)
