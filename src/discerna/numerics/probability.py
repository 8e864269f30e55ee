"""Conversion of class scores to probabilities."""

import numpy as np


def compute_softmax(scores: np.ndarray) -> np.ndarray:
    """Compute exp(s) / sum(exp(s)) along the last axis. A score of -inf gets probability 0."""
    probabilities = np.exp(scores - scores.max(axis=-1, keepdims=True))
    probabilities /= probabilities.sum(axis=-1, keepdims=True)
    return probabilities


def reweight_probabilities(probabilities: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return `probabilities` (n_samples, n_classes) times the `weights` of the classes, normalized."""
    weighted = probabilities * weights
    return weighted / weighted.sum(axis=1, keepdims=True)
