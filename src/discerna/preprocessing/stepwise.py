"""Stepwise feature selection by Wilks' lambda, vectorized over a batch of folds.

For within-class scatter W and total scatter T, Lambda(S) = det W_SS / det T_SS. The entry of feature j
multiplies it by the partial lambda w_j / t_j, the ratio of j's residual sums of squares given S. The
removal of j multiplies it by (W_SS^-1)_jj / (T_SS^-1)_jj. Each has an F test with K - 1 and n - K - q
degrees of freedom, for K classes and q features in the smaller set (Jennrich, 1977). If W is large,
only the columns of the selected features are formed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import fdtrc

from discerna.numerics.folds import Folds
from discerna.numerics.gram import take_rows
from discerna.numerics.scatter import encode_one_hot, estimate_center, invert_or_zero

MAX_SCATTER_FEATURES = 600
"""Up to this many features of tall data, forming all of W is cheaper than forming columns on demand."""
_MIN_TOLERANCE = 1e-8
"""A feature cannot enter if the selected ones leave less than this fraction of its variance unexplained."""
_RIDGE = 1e-13
"""Added to the diagonal, so that a feature that is constant within classes can be a pivot."""
_TIE_TOLERANCE = 1e-9
"""Partial lambdas within this relative difference are tied, and the first feature enters."""
_MIN_LAMBDA_IMPROVEMENT = 1e-6
"""A removal must lower the best lambda of its size by this fraction, so that rounding cannot cycle."""
_INITIAL_CAPACITY = 8
"""The number of Cholesky rows that are allocated first. The capacity doubles whenever it is reached."""


@dataclass(frozen=True)
class SelectionEvent:
    """The entry or removal of a feature, with its partial F test and the resulting set and lambda."""

    feature_index: int
    entered: bool
    f_statistic: float
    p_value: float
    wilks_lambda: float
    selected: tuple[int, ...]


class StepwiseSearch:
    """The stepwise searches of a batch of folds, advanced lazily.

    After each entry, a feature is removed if its p-value exceeds `remove` and the smaller set has a lower
    lambda than every earlier set of its size. The second condition guarantees termination.

    Attributes
    ----------
    histories : list of list of SelectionEvent
        The events so far of each fold.
    """

    def __init__(self, folds: Folds, remove: float) -> None:
        moments = folds.moments
        n_folds, n_features = moments.within_squares.shape
        self.histories: list[list[SelectionEvent]] = [[] for _ in range(n_folds)]
        self._remove = remove
        self._between_dof = max(folds.n_classes - 1, 1)
        self._within_dof = (moments.n_samples - folds.n_classes).astype(int)
        # Features are scaled so that T has a unit diagonal. The between-class scatter is then M'M, where
        # M is `_weighted_means`.
        self._scales = np.sqrt(invert_or_zero(moments.total_squares))
        self._weighted_means = (
            moments.centered_means * np.sqrt(moments.counts)[..., None] * self._scales[:, None]
        )
        self._get_within_columns = _make_within_column_getter(folds)
        # The first axis of the next three arrays is (W, T). With C their columns of the entered features:
        #   factor = inverse_factor @ C'
        #   residual_squares = diagonal - column sums of factor^2
        #   inverse of the selected submatrix = inverse_factor' @ inverse_factor
        within_diagonal = moments.within_squares * self._scales**2
        total_diagonal = within_diagonal + (self._weighted_means**2).sum(axis=1)
        self._residual_squares = np.stack([within_diagonal, total_diagonal]) + _RIDGE
        self._factor = np.zeros((2, n_folds, 0, n_features))
        self._inverse_factor = np.zeros((2, n_folds, 0, 0))
        # The feature that entered in each iteration, or -1 if it was removed or none entered.
        self._entered_features = np.zeros((n_folds, 0), dtype=int)
        self._n_iterations = 0
        # The set of each fold at the end of each iteration, after any removals.
        self._stable_sets: list[list[tuple[int, ...]]] = [[] for _ in range(n_folds)]
        self._active_mask = np.ones(n_folds, dtype=bool)

    def select_by_size(self, size: int) -> list[tuple[int, ...]]:
        """Return each fold's first stable set of `size` features, or its last set if it has none."""
        self._advance_until(
            lambda fold: bool(self._stable_sets[fold]) and len(self._stable_sets[fold][-1]) >= size
        )
        selections = []
        for stable_sets in self._stable_sets:
            last_set = stable_sets[-1] if stable_sets else ()
            selections.append(next((selected for selected in stable_sets if len(selected) >= size), last_set))
        return selections

    def select_by_significance(self, enter: float) -> list[tuple[int, ...]]:
        """Return each fold's set before the first entry with a p-value above `enter`.

        The first entry is always accepted.
        """

        def count_accepted_events(history: list[SelectionEvent]) -> int:
            for index, event in enumerate(history[1:], start=1):
                if event.entered and event.p_value > enter:
                    return index
            return len(history)

        self._advance_until(
            lambda fold: count_accepted_events(self.histories[fold]) < len(self.histories[fold])
        )
        return [
            history[count_accepted_events(history) - 1].selected if history else ()
            for history in self.histories
        ]

    def _advance_until(self, is_finished: Callable[[int], bool]) -> None:
        while not all(is_finished(fold) for fold in np.flatnonzero(self._active_mask).tolist()):
            self._run_iteration()

    def _run_iteration(self) -> None:
        """Enter the best feature in every active fold, then remove those that became redundant."""
        within, total = self._residual_squares
        ratios = np.divide(within, total, out=np.full(total.shape, np.inf), where=total > _MIN_TOLERANCE)
        tie_thresholds = ratios.min(axis=1, keepdims=True) * (1 + _TIE_TOLERANCE) + 10 * _RIDGE
        best_features = (ratios <= tie_thresholds).argmax(axis=1)
        best_ratios = ratios[np.arange(len(ratios)), best_features]
        set_sizes = (self._entered_features >= 0).sum(axis=1)
        self._active_mask &= np.isfinite(best_ratios) & (set_sizes < np.maximum(self._within_dof, 1))
        if not self._active_mask.any():
            return
        partial_lambdas = np.clip(best_ratios, _RIDGE, 1)
        self._enter_features(best_features)
        dof = self._within_dof - set_sizes
        f_statistics, p_values = self._compute_f_test(partial_lambdas, dof)
        weakest_entries, weakest_lambdas = self._find_weakest_entries(slice(None))
        _, removal_p_values = self._compute_f_test(weakest_lambdas, dof)
        removal_mask = (removal_p_values > self._remove) & (weakest_entries != self._n_iterations - 1)
        for fold in np.flatnonzero(self._active_mask).tolist():
            self._record_event(
                fold,
                best_features[fold],
                partial_lambdas[fold],
                f_statistics[fold],
                p_values[fold],
                entered=True,
            )
            if removal_mask[fold]:
                self._remove_redundant_features(fold)
            self._stable_sets[fold].append(self.histories[fold][-1].selected)

    def _enter_features(self, features: np.ndarray) -> None:
        """Append a Cholesky row for each fold's feature in `features`. Inactive folds get a zero row."""
        fold_indices = np.arange(len(features))
        row = self._n_iterations
        if row == self._entered_features.shape[1]:
            self._double_capacity()
        within = (
            self._get_within_columns(features) * self._scales * self._scales[fold_indices, features, None]
        )
        within[fold_indices, features] += _RIDGE
        between = (self._weighted_means[fold_indices, :, features][:, None] @ self._weighted_means)[:, 0]
        columns = np.stack([within, within + between])
        projections = self._factor[:, fold_indices, :row, features].transpose(1, 0, 2)[:, :, None]
        pivots = np.sqrt(self._residual_squares[:, fold_indices, features])
        inverse_pivots = (self._active_mask / pivots)[..., None]
        factor_row = (columns - (projections @ self._factor[:, :, :row])[:, :, 0]) * inverse_pivots
        self._factor[:, :, row] = factor_row
        self._inverse_factor[:, :, row] = (
            -(projections @ self._inverse_factor[:, :, :row])[:, :, 0] * inverse_pivots
        )
        self._inverse_factor[:, :, row, row] = inverse_pivots[..., 0]
        self._residual_squares = np.maximum(self._residual_squares - factor_row**2, _RIDGE)
        self._residual_squares[:, fold_indices, features] = _RIDGE
        self._entered_features[:, row] = np.where(self._active_mask, features, -1)
        self._n_iterations += 1

    def _double_capacity(self) -> None:
        padding = (0, max(self._n_iterations, _INITIAL_CAPACITY))
        self._factor = np.pad(self._factor, ((0, 0), (0, 0), padding, (0, 0)))
        self._inverse_factor = np.pad(self._inverse_factor, ((0, 0), (0, 0), padding, padding))
        self._entered_features = np.pad(self._entered_features, ((0, 0), padding), constant_values=-1)

    def _find_weakest_entries(self, fold_slice: slice) -> tuple[np.ndarray, np.ndarray]:
        """Return for each fold the iteration whose feature has the largest partial lambda, and its value."""
        within, total = (self._inverse_factor[:, fold_slice] ** 2).sum(axis=2)
        ratios = np.divide(
            total, within, out=np.zeros(total.shape), where=self._entered_features[fold_slice] >= 0
        )
        return ratios.argmax(axis=1), np.clip(ratios.max(axis=1), _RIDGE, 1)

    def _remove_redundant_features(self, fold: int) -> None:
        history = self.histories[fold]
        while len(history[-1].selected) > 1:
            new_size = len(history[-1].selected) - 1
            (entry,), (partial_lambda,) = self._find_weakest_entries(slice(fold, fold + 1))
            f_statistic, p_value = self._compute_f_test(partial_lambda, self._within_dof[fold] - new_size)
            best_lambda = min(event.wilks_lambda for event in history if len(event.selected) == new_size)
            new_lambda = history[-1].wilks_lambda / partial_lambda
            if p_value <= self._remove or new_lambda >= best_lambda * (1 - _MIN_LAMBDA_IMPROVEMENT):
                return
            # Project the direction that only this feature spans out of the factor.
            direction = self._inverse_factor[:, fold, :, entry, None].copy()
            direction /= np.linalg.norm(direction, axis=1, keepdims=True)
            removed_row = direction.mT @ self._factor[:, fold]
            self._factor[:, fold] -= direction * removed_row
            self._inverse_factor[:, fold] -= direction @ (direction.mT @ self._inverse_factor[:, fold])
            self._residual_squares[:, fold] += removed_row[:, 0] ** 2
            feature = self._entered_features[fold, entry]
            self._record_event(
                fold, feature, 1 / partial_lambda, float(f_statistic), float(p_value), entered=False
            )
            self._entered_features[fold, entry] = -1

    def _compute_f_test(
        self, partial_lambdas: np.ndarray, within_dof: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the F statistics and the p-values of `partial_lambdas`."""
        within_dof = np.maximum(within_dof, 1)
        f_statistics = (1 / partial_lambdas - 1) * within_dof / self._between_dof
        return f_statistics, fdtrc(self._between_dof, within_dof, f_statistics)

    def _record_event(
        self,
        fold: int,
        feature: int,
        lambda_ratio: float,
        f_statistic: float,
        p_value: float,
        *,
        entered: bool,
    ) -> None:
        history = self.histories[fold]
        feature = int(feature)
        previous_set = history[-1].selected if history else ()
        previous_lambda = history[-1].wilks_lambda if history else 1.0
        selected = (
            (*previous_set, feature)
            if entered
            else tuple(index for index in previous_set if index != feature)
        )
        wilks_lambda = float(previous_lambda * lambda_ratio)
        history.append(
            SelectionEvent(feature, entered, float(f_statistic), float(p_value), wilks_lambda, selected)
        )


def _make_within_column_getter(folds: Folds) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from one feature per fold (n_folds,) to its column of W, (n_folds, n_features)."""
    if not folds.is_wide and folds.n_features <= MAX_SCATTER_FEATURES:
        within = folds.get_class_stats().within
        fold_indices = np.arange(len(folds))
        return lambda features: within[fold_indices, features]
    X_centered = folds.X - estimate_center(folds.X)
    y_one_hot = encode_one_hot(folds.y_encoded, folds.n_classes)
    train_mask, class_counts = folds.train_mask, folds.class_counts

    def compute_columns(features: np.ndarray) -> np.ndarray:
        values = take_rows(X_centered.mT, features[:, None])[:, 0] * train_mask
        residuals = (values - (values @ y_one_hot / class_counts) @ y_one_hot.T) * train_mask
        if len(X_centered) == 1:  # all folds share the samples, so one matrix product serves them
            return residuals @ X_centered[0]
        return (residuals[:, None] @ X_centered)[:, 0]

    return compute_columns
