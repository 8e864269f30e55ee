"""Bayes decisions from class probabilities."""

import numpy as np

TIE_TOLERANCE = 1e-13
"""Probabilities, or risks relative to the largest cost, that differ by less than this are tied."""


def decide_classes(
    probabilities: np.ndarray, costs: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the most probable class or, with `costs`, the class j of least risk sum_i c_ij P(i | x).

    Parameters
    ----------
    probabilities : ndarray of shape (..., n_classes)
        Posterior probabilities.
    costs : ndarray of shape (n_classes, n_classes), default=None
        Cost of each decision (column) for each true class (row).

    Returns
    -------
    class_indices : ndarray of shape (...)
        The decisions. The first of several tied classes is chosen.
    tie_mask : ndarray of shape (...)
        Whether another class ties with the decision.
    """
    utilities = probabilities if costs is None else -probabilities @ (costs / np.abs(costs).max())
    is_optimal = utilities >= utilities.max(axis=-1, keepdims=True) - TIE_TOLERANCE
    return is_optimal.argmax(axis=-1), is_optimal.sum(axis=-1) > 1
