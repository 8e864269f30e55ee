"""The distribution of a quadratic form in normal variables."""

import numpy as np
from scipy.optimize import minimize_scalar

# The integration variable is the log distance from the saddle point, relative to the saddle point.
_LOG_DISTANCE_RANGE = (-35, 55)
_LOG_DISTANCE_STEP = 0.02
# Angle between the contour and the imaginary axis, in radians.
_CONTOUR_TILT = np.pi / 8
# The contour ends where the log of the integrand has fallen this far below its value at the saddle point.
_MAX_LOG_DECAY = 100
# A standard deviation below this fraction of the constant term makes the form deterministic.
_DEGENERACY_TOLERANCE = 1e-12
# The saddle point lies strictly between the poles of the integrand at 0 and at the first pole of M.
_MIN_LOG_SADDLE_POINT = -30
_LOG_POLE_MARGIN = 1e-9


def compute_positive_probability(quadratic: np.ndarray, linear: np.ndarray, constant: float) -> float:
    """Compute P(Q > 0) for Q = sum_i (quadratic_i z_i^2 + linear_i z_i) + constant, with z ~ N(0, I).

    The probability is the integral of M(s) / (2 pi i s) along a contour that crosses the positive real axis,
    where M is the moment generating function of Q. The contour crosses at the saddle point, which preserves
    the relative accuracy of small probabilities. It is tilted to the side on which the integrand decays, so
    that the trapezoidal rule converges.
    """
    std = np.sqrt(2 * quadratic @ quadratic + linear @ linear)
    if std <= _DEGENERACY_TOLERANCE * max(abs(constant), 1):
        return float(constant > 0)
    quadratic, linear, constant = quadratic / std, linear / std, constant / std

    def compute_log_integrand(s: np.ndarray) -> np.ndarray:
        denominators = 1 - 2 * np.multiply.outer(s, quadratic)
        linear_term = s**2 * (linear**2 / denominators).sum(axis=-1)
        return constant * s + (linear_term - np.log(denominators).sum(axis=-1)) / 2 - np.log(s)

    first_pole = 0.5 / max(quadratic.max(), _DEGENERACY_TOLERANCE)
    minimum = minimize_scalar(
        lambda log_s: compute_log_integrand(np.exp(log_s)),
        bounds=(_MIN_LOG_SADDLE_POINT, np.log(first_pole) - _LOG_POLE_MARGIN),
    )
    saddle_point = np.exp(minimum.x)
    log_peak = compute_log_integrand(saddle_point)

    def compute_log_terms(tilt: float) -> np.ndarray:
        log_distances = np.arange(*_LOG_DISTANCE_RANGE, _LOG_DISTANCE_STEP)
        offsets = saddle_point * np.exp(log_distances + 1j * (np.pi / 2 + tilt))
        log_values = compute_log_integrand(saddle_point + offsets) - log_peak
        # Once the integrand has decayed, the contour can continue vertically and contributes nothing.
        is_before_decay = np.minimum.accumulate(log_values.real) > -_MAX_LOG_DECAY
        return (log_values + np.log(offsets))[is_before_decay]

    # The contour with the smaller sum of magnitudes suffers less cancellation.
    contours = [compute_log_terms(_CONTOUR_TILT), compute_log_terms(-_CONTOUR_TILT)]
    log_terms = min(contours, key=lambda terms: np.logaddexp.reduce(terms.real))
    probability = np.exp(log_terms + log_peak).sum().imag * _LOG_DISTANCE_STEP / np.pi
    return float(np.clip(probability, 0, 1))
