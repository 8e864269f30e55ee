"""Selection of a class model's preprocessing and number of components.

Cross-validated limits give every candidate about the same sensitivity, so sensitivity cannot be the
criterion. The selection instead minimizes the largest accepted fraction of adulterant, in mixtures of
the class mean with non-target samples.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from discerna.core.base import Step
from discerna.core.events import report_progress
from discerna.core.pipeline import apply_steps
from discerna.estimators.class_models.component_path import ComponentPath, count_groups
from discerna.estimators.class_models.subspace import impute_class_samples
from discerna.numerics.scatter import invert_or_zero
from discerna.numerics.spectral_detection import is_spectral_data

_MAX_AUTO_COMPONENTS = 10
_TIE_TOLERANCE = 0.03
"""Candidates whose accepted fractions differ by less than this relative amount are tied."""
_MAX_ACCEPTED_FRACTION = 1.5
"""Cap for measured non-target samples, so that those deep inside the class do not dominate the mean."""
_NORMAL_QUANTILE_95 = 1.645
_SYNTHETIC_SAMPLE_COUNT = 40
_SYNTHETIC_BAND_WIDTHS = (0.02, 0.06, 0.2)
"""Widths of the synthetic Gaussian bands, as fractions of the spectrum."""
_MIN_DISTANCE = 1e-30
"""Lower bound that keeps ratios and logarithms of distances finite."""


@dataclass(frozen=True, eq=False)
class ClassModelCandidate:
    """A combination of preprocessing and number of components, with its performance.

    Attributes
    ----------
    preprocessing_index : int
        The index in the list of preprocessing candidates.
    n_components : int
        The number of principal components.
    sensitivity : float
        The cross-validated fraction of accepted target samples.
    specificity : float
        The fraction of rejected non-target samples, or NaN if there are none.
    accepted_fraction : float
        The largest accepted fraction of adulterant, as a geometric mean over the non-target samples.
    """

    preprocessing_index: int
    n_components: int
    sensitivity: float
    specificity: float
    accepted_fraction: float


def count_candidate_components(X: np.ndarray, group_indices: np.ndarray, requested_components: int) -> int:
    """Return the largest number of components to evaluate. It is at least `requested_components`."""
    auto_components = min(_MAX_AUTO_COMPONENTS, count_groups(group_indices) // 2)
    return min(max(requested_components, auto_components), X.shape[1])


def evaluate_candidates(
    preprocessing_candidates: Sequence[Sequence[Step]],
    fit_path: Callable[[Sequence[Step]], ComponentPath],
    X: np.ndarray,
    X_nontarget: np.ndarray,
    limit_type: str,
    alpha: float | None,
) -> list[ClassModelCandidate]:
    """Evaluate every preprocessing with every number of components of its path, which is fitted on `X`.

    If `X_nontarget` is empty, synthetic non-target samples determine `accepted_fraction`. If `alpha` is None,
    the sensitivity and the specificity, which only a report needs, are NaN.
    """
    is_synthetic = not len(X_nontarget)
    if is_synthetic:
        X_nontarget = _make_synthetic_nontargets(impute_class_samples(X))
    max_fraction = np.inf if is_synthetic else _MAX_ACCEPTED_FRACTION
    candidates = []
    for index, steps in enumerate(preprocessing_candidates):
        report_progress("Choosing preprocessing and components", index, len(preprocessing_candidates))
        path = fit_path(steps)
        nontarget_paths = path.subspace.compute_distance_paths(apply_steps(path.steps, X_nontarget))
        for n_components in range(min(1, path.max_components), path.max_components + 1):
            limits = path.fit_theoretical_limits(n_components, robust=limit_type == "robust")
            target_distances = limits.compute_full_distance(path.held_out_distances[..., n_components])
            nontarget_distances = limits.compute_full_distance(nontarget_paths[..., n_components])
            sensitivity = specificity = np.nan
            if alpha is not None:
                limit = path.fit_limits(limit_type, n_components).compute_limit(alpha)
                sensitivity = float(np.mean(target_distances <= limit))
                specificity = np.nan if is_synthetic else float(np.mean(nontarget_distances > limit))
            fraction = _compute_accepted_fraction(target_distances, nontarget_distances, max_fraction)
            candidates.append(ClassModelCandidate(index, n_components, sensitivity, specificity, fraction))
    return candidates


def select_best_candidate(candidates: Sequence[ClassModelCandidate]) -> ClassModelCandidate:
    """Return the simplest of the candidates that tie for the smallest `accepted_fraction`."""
    threshold = min(candidate.accepted_fraction for candidate in candidates) * (1 + _TIE_TOLERANCE)
    tied = [candidate for candidate in candidates if candidate.accepted_fraction <= threshold]
    return min(tied, key=lambda candidate: (candidate.n_components, candidate.preprocessing_index))


def _compute_accepted_fraction(
    target_distances: np.ndarray, nontarget_distances: np.ndarray, max_fraction: float
) -> float:
    """Return the geometric mean of sqrt(limit / f), as f is quadratic in the fraction of adulterant."""
    # A normal approximation to the cube roots has less variance than the tail's limit, and so reduces
    # the chance that a candidate is selected because of noise.
    cube_roots = np.cbrt(target_distances)
    limit = max((cube_roots.mean() + _NORMAL_QUANTILE_95 * cube_roots.std()) ** 3, _MIN_DISTANCE)
    fractions = np.minimum(np.sqrt(limit / np.maximum(nontarget_distances, _MIN_DISTANCE)), max_fraction)
    return float(np.exp(np.log(fractions).mean()))


def _make_synthetic_nontargets(X: np.ndarray) -> np.ndarray:
    """Return the mean spectrum plus a band at varying positions, or for tables the mean plus noise."""
    mean = X.mean(axis=0)
    n_features = X.shape[1]
    if is_spectral_data(X):
        offsets = np.linspace(0, 1, n_features) - np.linspace(0, 1, _SYNTHETIC_SAMPLE_COUNT)[:, None]
        widths = np.resize(_SYNTHETIC_BAND_WIDTHS, (_SYNTHETIC_SAMPLE_COUNT, 1))
        return mean + np.ptp(mean) / 5 * np.exp(-((offsets / widths) ** 2))
    # Assigning the noise columns by rank of skewness makes the result independent of the feature order.
    std = X.std(axis=0)
    skewness_ranks = np.argsort(np.argsort((((X - mean) * invert_or_zero(std)) ** 3).sum(axis=0)))
    noise = np.random.default_rng(0).normal(size=(_SYNTHETIC_SAMPLE_COUNT, n_features))
    return mean + std * noise[:, skewness_ranks]
