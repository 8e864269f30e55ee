"""Selecting a small panel of variables for LDA, and validating the selection by nested cross-validation.

Shapes: n observations, m rows, K classes, S panel sizes. Models are trained on observations and scored on
rows, as they will be used. Everything that uses the labels, batch adjustment included, sees training
observations only.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from sklearn import config_context
from sklearn.covariance import ledoit_wolf_shrinkage

from discerna.commands.biomarkers.design import Design
from discerna.commands.biomarkers.effects import rank_variables
from discerna.core.events import collect_notices, report_progress
from discerna.estimators.discriminant.linear_rule import compute_pooled_dof, compute_pooled_variances
from discerna.estimators.pls.plsda import PLSDA
from discerna.model_selection.splits import make_splits
from discerna.numerics.folds import FoldData, Folds
from discerna.numerics.scatter import encode_one_hot, invert_or_zero
from discerna.numerics.univariate import RANK_TOLERANCE

FOLD_COUNT = 5
MIN_SPECIMENS = 3
"""Nested cross-validation omits two folds, which must leave a specimen of each class."""
SCREENED_COUNT = 100
"""The panel is selected among this many variables with the largest univariate effects."""
MAX_REFERENCE_COMPONENTS = 10
"""The model of all variables is PLS-DA with its best number of components up to this, or up to K."""
_PANEL_SIZES = (1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 25, 30)
_SHRINKAGE_RANGE = (0.01, 0.5)
"""The lower bound keeps the covariance regular. The upper one keeps a copy of a marker out of the panel."""
_BHATTACHARYYA_DIVISOR = 8


class PanelPath(NamedTuple):
    """Variables in order of entry, the shrinkage of their LDA, and the class scores (size, m, K) of rows."""

    indices: np.ndarray
    shrinkage: float
    scores: np.ndarray


class RowWeights(NamedTuple):
    """The weights (m,) of a balanced accuracy, its chance level, and the effective number of observations."""

    weights: np.ndarray
    chance_level: float
    effective_count: float


def compute_row_weights(design: Design, row_mask: np.ndarray) -> RowWeights:
    """Weight the rows in `row_mask`, so that within each batch the classes and their specimens count equally.

    A model that recognises only the batch then scores at chance. A batch has the weight of its effective size
    K^2 / sum_k (1 / n_k). With one batch, the weighted accuracy is the balanced accuracy of the specimens.
    """
    observations, cells = design.observation_indices, (design.row_batches, design.samples.codes)
    weights = row_mask / np.bincount(observations)[observations]
    counts = np.zeros((design.n_batches, design.n_classes))
    np.add.at(counts, cells, weights)
    class_counts = np.count_nonzero(counts, axis=1)
    cell_weights = class_counts * invert_or_zero(invert_or_zero(counts).sum(axis=1))
    weights *= (cell_weights[:, None] * invert_or_zero(counts))[cells]
    weights /= weights.sum()
    chance_level = cell_weights.sum() / (cell_weights @ class_counts)
    return RowWeights(
        weights, float(chance_level), float(1 / (np.bincount(observations, weights) ** 2).sum())
    )


def remove_confounding(design: Design, X: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Subtract from each class of `X`, the observations at `indices`, its excess of the batch effects.

    The variation between batches stays within the classes, since new samples will have it too.
    """
    if design.n_batches == 1:
        return X
    fractions, membership = (
        design.batch_fractions[indices],
        encode_one_hot(design.y[indices], design.n_classes),
    )
    class_fractions = membership.T @ fractions * invert_or_zero(membership.sum(axis=0))[:, None]
    effects = np.linalg.pinv(fractions - membership @ class_fractions, rtol=RANK_TOLERANCE) @ X
    return X - membership @ ((class_fractions - fractions.mean(axis=0)) @ effects)


def select_forward(X: np.ndarray, y_encoded: np.ndarray, X_new: np.ndarray, size: int) -> PanelPath:
    """Add `size` features one at a time, and score `X_new` by the shrunk LDA of each set, for equal priors.

    Each new feature minimizes the Bhattacharyya bound on the error, sum exp(-D^2 / 8) over the pairs of
    classes, for Mahalanobis distances D. The covariance is shrunk towards its diagonal (Ledoit and Wolf,
    2004). Each entry is a step of its Cholesky decomposition, which also whitens the means and `X_new`.
    """
    moments = Folds.from_training_set(X, y_encoded).moments
    factors = invert_or_zero(np.sqrt(compute_pooled_variances(moments)[0]))
    residuals = (X - moments.means[0][y_encoded]) * factors
    with config_context(skip_parameter_validation=True, assume_finite=True):
        shrinkage = float(np.clip(ledoit_wolf_shrinkage(residuals, assume_centered=True), *_SHRINKAGE_RANGE))
    covariance = (1 - shrinkage) * residuals.T @ residuals / compute_pooled_dof(moments.counts[0])
    covariance[np.diag_indices_from(covariance)] += shrinkage
    means, points = moments.centered_means[0] * factors, (X_new - moments.mean[0]) * factors
    first, second = np.triu_indices(len(means), 1)
    distances = np.zeros((len(first), 1))
    indices: list[int] = []
    factor_rows, scores = np.zeros((size, X.shape[1])), np.zeros((size, len(X_new), len(means)))
    whitened_points, variances = np.zeros((size, len(X_new))), np.diag(covariance).copy()
    for step in range(size):
        candidates = distances + (means[first] - means[second]) ** 2 / variances
        bounds = np.logaddexp.reduce(-candidates / _BHATTACHARYYA_DIVISOR)
        bounds[indices] = np.inf
        index = int(bounds.argmin())
        indices.append(index)
        distances, pivot, loadings = (
            candidates[:, [index]],
            np.sqrt(variances[index]),
            factor_rows[:step, index],
        )
        factor_rows[step] = (covariance[index] - loadings @ factor_rows[:step]) / pivot
        whitened_points[step] = (points[:, index] - loadings @ whitened_points[:step]) / pivot
        whitened_means = means[:, index] / pivot
        scores[step] = whitened_points[step, :, None] * whitened_means - whitened_means**2 / 2
        means = means - whitened_means[:, None] * factor_rows[step]
        variances = variances - factor_rows[step] ** 2
        variances[index] = np.inf
    return PanelPath(np.array(indices), shrinkage, scores.cumsum(axis=0))


@dataclass(frozen=True, eq=False)
class CrossValidatedPanels:
    """The output of `PanelSearch.cross_validate`, for R repeats.

    Attributes
    ----------
    accuracies : ndarray of shape (S + 1,)
        The balanced accuracy of each size, and last that of all variables.
    size_index : int
        The index of the chosen size.
    scores : ndarray of shape (R, S, m, K)
        The cross-validated class scores of each size.
    nested_scores : ndarray of shape (R, m, K)
        The scores of the size that was chosen without each row's fold.
    """

    accuracies: np.ndarray
    size_index: int
    scores: np.ndarray
    nested_scores: np.ndarray


class PanelSearch:
    """Selects panels on subsets of the observations.

    Parameters
    ----------
    design : Design
        The design of the rows.
    X, X_compact : ndarray of shape (m, p) and (m, r)
        The centered rows, and a narrower matrix with the same inner products.
    panel_size : int or None
        The only size to try. By default there are several.
    """

    def __init__(self, design: Design, X: np.ndarray, X_compact: np.ndarray, panel_size: int | None) -> None:
        self.design = design
        self.X, self.X_compact = X, X_compact
        self.observations = design.average_replicates(X)
        self.compact_observations = design.average_replicates(X_compact)
        sizes = _PANEL_SIZES if panel_size is None else [panel_size]
        self.sizes = np.unique(np.minimum(sizes, X.shape[1]))

    def select_panels(
        self, train_masks: np.ndarray, size: int, with_scores: bool = True
    ) -> Iterator[PanelPath]:
        """Yield the path up to `size` variables for each of `train_masks` (n_subsets, n).

        A class without training observations has a score of -inf.
        """
        design = self.design
        rankings = rank_variables(
            self.observations, design.terms, design.n_batches, train_masks, SCREENED_COUNT
        )
        for mask, screened in zip(train_masks, rankings):
            indices = np.flatnonzero(mask)
            classes, y_encoded = np.unique(design.y[indices], return_inverse=True)
            X_train = remove_confounding(design, self.observations[np.ix_(indices, screened)], indices)
            path = select_forward(X_train, y_encoded, self.X[: None if with_scores else 0, screened], size)
            scores = np.full((*path.scores.shape[:2], design.n_classes), -np.inf)
            scores[..., classes] = path.scores
            yield PanelPath(screened[path.indices], path.shrinkage, scores)

    def cross_validate(
        self, mask: np.ndarray, n_repeats: int, seed: int, is_nested: bool
    ) -> CrossValidatedPanels:
        """Cross-validate each size on the observations in `mask`, and choose one.

        If `is_nested`, the choice is also repeated without each fold. The fit that omits two folds then
        serves both of them.
        """
        design = self.design
        y_rows, row_mask = design.samples.codes, mask[design.observation_indices]
        with collect_notices():
            splits = make_splits(FOLD_COUNT, design.y[mask], design.subjects[mask], n_repeats, seed)
        held_out_sets = [*combinations(range(splits.n_folds), 1 + order) for order in range(1 + is_nested)]
        fold_indices = np.full((n_repeats, len(mask)), -1)
        fold_indices[:, mask] = splits.fold_indices
        train_masks = np.array(
            [mask & ~np.isin(row, folds) for row in fold_indices for folds in held_out_sets]
        )
        fits = zip(train_masks, self.select_panels(train_masks, self.sizes[-1]))

        scores = np.zeros((n_repeats, len(self.sizes), len(y_rows), design.n_classes))
        nested_scores = np.zeros_like(scores[:, 0])
        n_candidates = len(self.sizes) + self._reference_count
        correct = np.zeros((n_repeats, n_candidates, len(y_rows)), dtype=bool)
        for repeat, row_folds in enumerate(fold_indices[:, design.observation_indices]):
            inner_correct = np.zeros((splits.n_folds, *correct.shape[1:]), dtype=bool)
            for step, (folds, (train_mask, path)) in enumerate(zip(held_out_sets, fits)):
                report_progress("Validating the panel", repeat * len(held_out_sets) + step, len(train_masks))
                rows = np.flatnonzero(np.isin(row_folds, folds))
                panel_scores = path.scores[self.sizes - 1][:, rows]
                predictions = np.vstack(
                    [panel_scores.argmax(axis=2), self._predict_from_all(train_mask, rows)]
                )
                if len(folds) == 1:
                    scores[repeat][:, rows] = panel_scores
                    correct[repeat][:, rows] = predictions == y_rows[rows]
                else:  # a row informs the choice for the other of the two folds
                    inner_correct[sum(folds) - row_folds[rows], :, rows] = (predictions == y_rows[rows]).T
            for fold in range(splits.n_folds * is_nested):
                fold_mask = row_folds == fold
                size_index = self._choose_size(inner_correct[fold], row_mask & ~fold_mask)[1]
                nested_scores[repeat, fold_mask] = scores[repeat, size_index, fold_mask]
        return CrossValidatedPanels(*self._choose_size(correct.mean(axis=0), row_mask), scores, nested_scores)

    @property
    def _reference_count(self) -> int:
        return max(MAX_REFERENCE_COMPONENTS, self.design.n_classes)

    def _choose_size(self, correct: np.ndarray, row_mask: np.ndarray) -> tuple[np.ndarray, int]:
        """Return the accuracies (S + 1,), and the smallest size within one standard error of the best."""
        weights, _, effective_count = compute_row_weights(self.design, row_mask)
        accuracies = np.clip(correct @ weights, 0, 1)
        accuracies = np.append(accuracies[: len(self.sizes)], accuracies[len(self.sizes) :].max())
        threshold = min(compute_accuracy_threshold(accuracies.max(), effective_count), accuracies[:-1].max())
        return accuracies, int((accuracies >= threshold).argmax())

    def _predict_from_all(self, train_mask: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Return the classes (n_component_counts, n_rows) of `rows` by PLS-DA of all variables."""
        indices = np.flatnonzero(train_mask)
        classes, y_encoded = np.unique(self.design.y[indices], return_inverse=True)
        X_train = remove_confounding(self.design, self.compact_observations[indices], indices)
        data = FoldData(
            np.vstack([X_train, self.X_compact[rows]]), np.pad(y_encoded, (0, len(rows))), len(classes)
        )
        folds = Folds.from_test_indices(data, [len(indices) + np.arange(len(rows))])
        grid = [{"n_components": count} for count in range(1, self._reference_count + 1)]
        with collect_notices():
            scores = PLSDA(rule="lda", priors="equal").cross_validate_folds(folds, grid)
        return classes[scores[:, 0].argmax(axis=2)]


def compute_accuracy_threshold(accuracy: float, effective_count: float) -> float:
    """Return `accuracy` minus its binomial standard error, and minus a margin for rounding.

    The standard error allows for at least one misclassified observation, so it is not 0 at 100%.
    """
    error_rate = max(1 - accuracy, 1 / effective_count)
    return accuracy - np.sqrt(accuracy * error_rate / effective_count) - 1e-9
