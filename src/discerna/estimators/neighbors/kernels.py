"""Window kernels, which convert a distance to a weight."""

from collections.abc import Iterator

import numpy as np

from discerna.estimators.neighbors.distances import TIE_TOLERANCE

KERNELS = ("gaussian", "rectangular", "triangular", "epanechnikov", "quartic")

# Products of smaller weights would be subnormal numbers, which are slow.
_MIN_LOG_WEIGHT = -500.0
# Each halving of the bandwidth by repeated squaring loses two bits of precision.
_MAX_HALVINGS = 6


def evaluate_kernel(kernel: str, scaled_distances: np.ndarray) -> np.ndarray:
    """Evaluate a kernel at u = distance / bandwidth. The edge u = 1 has the tolerance of a tie.

    The kernels are ``exp(-u^2 / 2)`` and, for u <= 1: ``1``, ``1 - u``, ``1 - u^2`` and ``(1 - u^2)^2``.
    """
    if kernel == "gaussian":
        exponents = np.square(scaled_distances)
        exponents *= -0.5
        return np.exp(exponents.clip(_MIN_LOG_WEIGHT, 0.0, out=exponents), out=exponents)
    if kernel == "rectangular":
        return (scaled_distances <= 1 + TIE_TOLERANCE).astype(float)
    weights = 1 - (scaled_distances if kernel == "triangular" else scaled_distances**2)
    weights[weights < TIE_TOLERANCE] = 0
    return weights**2 if kernel == "quartic" else weights


def iterate_kernel_weights(
    distances: np.ndarray, bandwidths: np.ndarray, kernel: str
) -> Iterator[np.ndarray]:
    """Yield the weights (n_queries, n_samples) at each bandwidth, up to a factor for each query.

    The next iteration may overwrite the yielded array.
    """
    if kernel == "gaussian":
        return _iterate_gaussian_weights(distances, bandwidths)
    return (evaluate_kernel(kernel, distances / bandwidth) for bandwidth in bandwidths)


def _iterate_gaussian_weights(distances: np.ndarray, bandwidths: np.ndarray) -> Iterator[np.ndarray]:
    """Yield weights relative to that of the nearest sample, so that they cannot all underflow."""
    exponents = np.square(distances)
    np.subtract(exponents.min(axis=1, keepdims=True, initial=1e300), exponents, out=exponents)
    min_exponent = exponents.min()
    weights = np.empty_like(exponents)
    previous_bandwidth, n_halvings = 0.0, 0
    for bandwidth in bandwidths:
        would_underflow = min_exponent * 0.5 / bandwidth**2 < _MIN_LOG_WEIGHT
        if 2 * bandwidth == previous_bandwidth and n_halvings < _MAX_HALVINGS:
            # Half the bandwidth gives the fourth power of the weights, which is faster than exp.
            n_halvings += 1
            if would_underflow:
                weights.clip(np.exp(_MIN_LOG_WEIGHT / 4), 1.0, out=weights)
            np.square(np.square(weights, out=weights), out=weights)
        else:
            n_halvings = 0
            np.multiply(exponents, 0.5 / bandwidth**2, out=weights)
            if would_underflow:
                weights.clip(_MIN_LOG_WEIGHT, 0.0, out=weights)
            np.exp(weights, out=weights)
        previous_bandwidth = bandwidth
        yield weights
