"""The weighted average of several classifiers: its members, their weights, and its calibration.

Arrays of probabilities have shape (n_members, n_classes, n_samples), and assume equal priors.
`benchmarks/suite.py` measures the result.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from discerna.core.pipeline import FittedPipeline, iterate_transformed
from discerna.core.storable import storable
from discerna.numerics.calibration import fit_class_factors, fit_inverse_temperature
from discerna.numerics.probability import compute_softmax
from discerna.numerics.threads import CACHE_BLOCK_ELEMENTS, map_threads, split_into_blocks

_MEMBERS_PER_FAMILY = 3
"""Further members of a family repeat the errors of the first ones."""

_FAMILY_PRIORS = {"gaussian": 0.5}
"""Factors on the weight of a family. The Gaussian rules are linear like logistic regression or nearly so, and
their best score is the most optimistic, since they have two thirds of the candidates."""

_MIN_WEIGHT = 0.05
"""A member with less weight is not worth the time of its fits and predictions."""

_EXPONENT_BOUNDS = (1.0, 2.0)
"""An average of calibrated members can only be too cautious. The upper bound limits the effect of luck."""

_MIN_PROBABILITY = 1e-12
"""Keeps the logarithms finite."""

_MIN_BLOCK_SAMPLES = 256
"""A block has at least this many samples, over which the fixed cost of calling each member is spread."""


@storable("blend")
@dataclass(frozen=True, eq=False)
class Blend:
    """The rule p_k ~ (class_factors[k] * sum_m weights[m] * p_mk) ** exponent.

    Attributes
    ----------
    weights : ndarray of shape (n_members,)
        The weight of each member. They sum to 1.
    class_factors : ndarray of shape (n_classes,)
        Factors that remove the members' preference for some classes, typically the large ones.
    exponent : float
        Restores the confidence that averaging removes. It does not change the most probable class.
    """

    weights: np.ndarray
    class_factors: np.ndarray
    exponent: float = 1.0

    @classmethod
    def from_probabilities(
        cls,
        weights: np.ndarray,
        probabilities: np.ndarray,
        y_encoded: np.ndarray,
        specimen_counts: np.ndarray,
    ) -> Self:
        """Calibrate the average of out-of-fold `probabilities`. `specimen_counts` has one entry a class."""
        sample_weight = 1 / np.bincount(y_encoded)[y_encoded]
        average = np.tensordot(weights, probabilities, axes=1)
        blend = cls(weights, fit_class_factors(average, y_encoded, sample_weight, specimen_counts))
        scores = np.log(np.maximum(blend.combine(probabilities), _MIN_PROBABILITY))
        exponent = fit_inverse_temperature(scores[None], y_encoded, sample_weight)[0]
        return replace(blend, exponent=float(np.clip(exponent, *_EXPONENT_BOUNDS)))

    def combine(self, probabilities: np.ndarray) -> np.ndarray:
        """Return the probabilities (n_classes, n_samples) of the blend, from those of its members."""
        # A plain sum, unlike a matrix product, rounds a sample alike alone and in a batch.
        average = (self.weights[:, None, None] * probabilities).sum(axis=0)
        combined = (average * self.class_factors[:, None]) ** self.exponent
        return combined / combined.sum(axis=0)


def combine_probabilities(probabilities: np.ndarray, blend: Blend | None) -> np.ndarray:
    """Return the probabilities (n_samples, n_classes) of `blend`, or the plain mean if it is None."""
    return (probabilities.mean(axis=0, dtype=float) if blend is None else blend.combine(probabilities)).T


def average_probabilities(
    pipelines: list[FittedPipeline],
    inverse_temperatures: list[float] | None,
    X: np.ndarray,
    blend: Blend | None = None,
) -> np.ndarray:
    """Return the combined class probabilities of fitted `pipelines`, of shape (n_samples, n_classes).

    Each pipeline contributes softmax(inverse_temperature * scores), or its classifier's own
    probabilities if `inverse_temperatures` is None.
    """

    def average_block(X_block: np.ndarray) -> np.ndarray:
        probabilities = []
        for index, X_transformed in enumerate(iterate_transformed(pipelines, X_block)):
            method = pipelines[index].method
            # NumPy reduces over a few classes several times faster if each class is contiguous.
            scores = np.asfortranarray(method._compute_scores(X_transformed))
            if inverse_temperatures is None:
                probabilities.append(method.convert_to_probabilities(scores).T)
            else:
                probabilities.append(compute_softmax(inverse_temperatures[index] * scores).T)
        return combine_probabilities(np.array(probabilities), blend)

    # Blocks keep the outputs of the shared steps in the processor's cache, and bound their memory.
    blocks = split_into_blocks(len(X), X.shape[1], max(CACHE_BLOCK_ELEMENTS, _MIN_BLOCK_SAMPLES * X.shape[1]))
    if len(pipelines) == 1 or len(blocks) < 2:
        return average_block(X)
    return np.concatenate(map_threads(average_block, (X[block] for block in blocks)))


def compute_member_weights(
    brier_scores: np.ndarray, families: np.ndarray, specimen_counts: np.ndarray
) -> np.ndarray:
    """Weight pipelines by their Brier scores (n_pipelines,), which must be in increasing order.

    The weight of a family, and that of a pipeline within it, fall by a factor of e for each standard error
    by which it trails the best. The standard error is taken as sqrt(B / n) for the best score B and the
    effective number of specimens n. Small data thus give an even average of the families, which is more
    stable than a choice or than fitted weights, and large data give their best family.
    """
    class_sizes = specimen_counts[specimen_counts > 0]
    effective_size = len(class_sizes) ** 2 / (1 / class_sizes).sum()
    # The added error of one specimen keeps a perfect score from excluding all others.
    standard_error = np.sqrt((brier_scores[0] + 1 / effective_size) / effective_size)
    evidence = np.exp((brier_scores[0] - brier_scores) / standard_error)
    weights = np.zeros(len(evidence))
    for family in np.unique(families[evidence > 0]):
        members = np.flatnonzero(families == family)[:_MEMBERS_PER_FAMILY]
        family_weight = _FAMILY_PRIORS.get(family, 1) * evidence[members[0]]
        weights[members] = family_weight * evidence[members] / evidence[members].sum()
    weights[1:] *= weights[1:] >= _MIN_WEIGHT * weights.sum()
    return weights / weights.sum()
