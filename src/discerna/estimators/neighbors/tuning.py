"""Selection of k or a bandwidth from a curve of cross-validated errors."""

from collections.abc import Callable

import numpy as np

from discerna.estimators.neighbors.distances import TIE_TOLERANCE, compute_minkowski_distances
from discerna.estimators.neighbors.search import NeighborIndex
from discerna.numerics.subsampling import subsample_randomly

# Each bandwidth weights every pair of a held-out and a training sample. Above this number of pairs, only
# a subsample is held out, but never a smaller one than the minimum.
_MAX_PAIRS = 4e7
_MIN_HELD_OUT_SAMPLES = 500
# Bandwidths are the median radius times a power of 2. These are the exponents of the search.
_MAX_EXPONENT = 3
_MIN_EXPONENT = -40
_INITIAL_MIN_EXPONENT = -5
_REFINEMENT_STEPS = np.array([-0.75, -0.5, -0.25, 0.25, 0.5, 0.75])
# Adjacent errors with a smaller relative difference form a plateau.
_PLATEAU_TOLERANCE = 1e-6


def find_last_minimum(errors: np.ndarray) -> int:
    """Return the index of the last error that ties with the minimum."""
    return int(np.flatnonzero(errors <= errors.min() * (1 + TIE_TOLERANCE))[-1])


def compute_median_radius(index: NeighborIndex) -> float:
    """Compute the median distance of the indexed samples from their median, the unit of bandwidths."""
    median = np.median(index.points, axis=0, keepdims=True)
    embedded_distances = compute_minkowski_distances(median, index.points, index.distance.order)
    distances = index.distance.convert_from_embedded(embedded_distances)
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def search_bandwidths(
    index: NeighborIndex, compute_errors: Callable[[np.ndarray, np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Evaluate bandwidths in steps of a factor of 2, and then in finer steps around the best one.

    `compute_errors(bandwidths, sample_indices)` returns the cross-validated error of those samples at each
    bandwidth. It should query `index`, which caches their distances. Return the bandwidths in ascending
    order, and their errors.
    """
    n_samples = len(index.points)
    radius = compute_median_radius(index)
    n_held_out = max(_MIN_HELD_OUT_SAMPLES, int(_MAX_PAIRS / n_samples))
    sample_indices = subsample_randomly(np.arange(n_samples), n_held_out)
    index.cache_distances(sample_indices)
    errors_by_exponent: dict[float, float] = {}

    def get_curve() -> tuple[np.ndarray, np.ndarray]:
        exponents = sorted(errors_by_exponent)
        return np.array(exponents), np.array([errors_by_exponent[exponent] for exponent in exponents])

    def extend_curve(new_exponents: np.ndarray) -> float:
        """Evaluate `new_exponents`, and return the best exponent so far."""
        new_errors = compute_errors(radius * 2.0**new_exponents, sample_indices)
        errors_by_exponent.update(zip(new_exponents, new_errors))
        exponents, errors = get_curve()
        return exponents[find_last_minimum(errors)]

    # Samples may form tight, distant clusters, so the search extends down to the spacing of neighbors.
    spacing = _compute_median_spacing(index, sample_indices, radius)
    min_exponent = np.clip(np.ceil(np.log2(spacing / radius)) + 1, _MIN_EXPONENT, _INITIAL_MIN_EXPONENT)
    best_exponent = extend_curve(np.arange(_MAX_EXPONENT, min_exponent - 1, -1))
    while best_exponent == min(errors_by_exponent) and best_exponent > _MIN_EXPONENT:
        best_exponent = extend_curve(best_exponent - np.arange(1.0, 4))
    extend_curve(best_exponent + _REFINEMENT_STEPS)
    exponents, errors = get_curve()
    return radius * 2.0**exponents, errors


def interpolate_minimum(bandwidths: np.ndarray, errors: np.ndarray) -> float:
    """Return the vertex of the parabola, in log bandwidth, through the best point and its two neighbors."""
    best = find_last_minimum(errors)
    # At an end of the curve, or on a plateau, there is no vertex to find.
    if not 0 < best < len(bandwidths) - 1 or errors[best - 1] <= errors[best] * (1 + _PLATEAU_TOLERANCE):
        return float(bandwidths[best])
    adjacent = [best - 1, best + 1]
    left_step, right_step = np.log(bandwidths[adjacent] / bandwidths[best])
    left_slope, right_slope = (errors[adjacent] - errors[best]) / (left_step, right_step)
    log_ratio = (right_slope * left_step - left_slope * right_step) / (2 * (right_slope - left_slope))
    return float(bandwidths[best] * np.exp(log_ratio))


def _compute_median_spacing(index: NeighborIndex, sample_indices: np.ndarray, max_distance: float) -> float:
    """Compute the median distance to the nearest distinct sample of another fold, up to `max_distance`."""
    spacings = np.empty(len(sample_indices))

    def store_block(query_indices: np.ndarray, distances: np.ndarray) -> None:
        spacings[query_indices] = distances.min(axis=1, where=distances > 0, initial=max_distance)

    index.visit_distances(sample_indices, store_block)
    return float(np.median(spacings))
