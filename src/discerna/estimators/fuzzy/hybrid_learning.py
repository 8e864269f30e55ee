"""Hybrid learning (Jang, 1993): consequents by least squares, and memberships by gradient descent.

Samples are processed in blocks, so that memory does not grow with n_samples * n_coefficients.
"""

import copy
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.linalg import cho_factor, cho_solve

from discerna.estimators.fuzzy.memberships import backpropagate_log_membership, constrain_parameters
from discerna.estimators.fuzzy.sugeno import SugenoSystem
from discerna.numerics.scatter import EPSILON, invert_or_zero
from discerna.numerics.threads import limit_to_one_thread, map_threads, split_into_blocks

# With a ridge, each consequent is c_r + _COUPLING * sum_s c_s, and the penalty applies to the c_r. This
# shrinks the rules towards a common consequent, which is itself penalized far less.
_COUPLING = 1.0
_RIDGE_GRID = 10.0 ** np.arange(-8, 3.1, 0.5)
# This factor on the degrees of freedom keeps generalized cross-validation from overfitting small data
# (Kim and Gu, 2004).
_DOF_INFLATION = 1.4
# BLAS threads slow down the factorization of a smaller matrix.
_MIN_PARALLEL_MATRIX_SIZE = 1000
# A fixed number of partial sums makes the result independent of the CPU count.
_N_PARTIAL_SUMS = 4
# Jang's step adaptation: the factor that follows each sequence of signs of the last four error changes.
_STEP_FACTORS = frozendict({(-1, -1, -1, -1): 1.1, (1, -1, 1, -1): 0.9})
# Training has converged if the norm of the gradient is a smaller fraction of the squared error.
_GRADIENT_TOLERANCE = 1e-9


@dataclass(frozen=True, eq=False)
class WeightedSamples:
    """Standardized inputs `X` (n_samples, n_features), targets `Y` (n_samples, n_outputs) and `weights`."""

    X: np.ndarray
    Y: np.ndarray
    weights: np.ndarray

    def __getitem__(self, key: slice | np.ndarray) -> WeightedSamples:
        return WeightedSamples(self.X[key], self.Y[key], self.weights[key])

    @cached_property
    def target_mean(self) -> np.ndarray:
        """The weighted mean of each target."""
        return self.weights @ self.Y / self.weights.sum()

    @cached_property
    def gram(self) -> np.ndarray:
        """The inner products of the inputs, of shape (n_samples, n_samples)."""
        return self.X @ self.X.T

    def sum_over_blocks(
        self,
        function: Callable[[WeightedSamples], tuple[Any, ...]],
        elements_per_sample: int,
        min_block_size: int,
    ) -> list[Any]:
        """Apply `function` to blocks of samples in threads, and sum each of its return values."""
        max_elements = max(2**17, min_block_size * elements_per_sample)
        blocks = split_into_blocks(len(self.X), elements_per_sample, max_elements)

        def compute_partial_sums(block_indices: np.ndarray) -> list[Any]:
            results = (function(self[blocks[index]]) for index in block_indices)
            totals = list(next(results))
            for result in results:
                totals = [total + value for total, value in zip(totals, result)]
            return totals

        tasks = np.array_split(np.arange(len(blocks)), min(len(blocks), _N_PARTIAL_SUMS))
        return [sum(partial_sums) for partial_sums in zip(*map_threads(compute_partial_sums, tasks))]


@dataclass(frozen=True)
class Epoch:
    """A system with fitted consequents, its root mean squared training error, and the ridge used."""

    system: SugenoSystem
    error: float
    ridge: float


def iterate_epochs(
    system: SugenoSystem,
    samples: WeightedSamples,
    linear: bool,
    ridge: float | None,
    step: float,
    learn_slopes: bool,
) -> Iterator[Epoch]:
    """Yield epochs until the gradient or the error vanishes.

    Each epoch moves the membership parameters a distance `step` along the negative gradient. The step
    grows by 10% after four consecutive decreases of the error, and shrinks by 10% after two increases that
    were each followed by a decrease. If `ridge` is None, it is selected in the first epoch.
    """
    total_squares = (samples.weights @ (samples.Y - samples.target_mean) ** 2).sum()
    previous_error: float | None = None
    error_signs: list[int] = []
    while True:
        system, ridge = fit_consequents(system, samples, linear, ridge)
        squared_error, gradient = compute_error_gradient(system, samples)
        yield Epoch(system, _convert_to_rmse(squared_error, samples), ridge)

        if not learn_slopes and "gbellmf" in system.membership_types[:1]:
            gradient[:, 1] = 0
        gradient_norm = np.linalg.norm(gradient)
        if gradient_norm <= _GRADIENT_TOLERANCE * squared_error or squared_error <= EPSILON * total_squares:
            return
        if previous_error is not None and squared_error != previous_error:
            error_signs.append(1 if squared_error > previous_error else -1)
        previous_error = squared_error
        recent_signs = tuple(error_signs[-4:])
        if recent_signs in _STEP_FACTORS:
            step *= _STEP_FACTORS[recent_signs]
            error_signs.clear()
        parameters = system.parameters - step / gradient_norm * gradient
        system = copy.replace(system, parameters=constrain_parameters(system.membership_types[0], parameters))


def compute_rmse(system: SugenoSystem, samples: WeightedSamples, default_outputs: np.ndarray) -> float:
    """Compute the weighted root mean squared error, with `default_outputs` where no rule fires."""
    outputs = system.compute_outputs(samples.X)
    residuals = np.where(np.isnan(outputs), default_outputs, outputs) - samples.Y
    return _convert_to_rmse((samples.weights @ residuals**2).sum(), samples)


def compute_error_gradient(system: SugenoSystem, samples: WeightedSamples) -> tuple[float, np.ndarray]:
    """Compute the weighted sum of squared errors E, and its gradient with respect to ``system.parameters``.

    With the normalized strengths s_r, the rule outputs z_r and the system outputs f,
    ``dE / d log w_r = 2 s_r sum_outputs (f - y)(z_r - f)``. A term sums this over the rules that contain it.
    """
    term_incidence = system.incidence_matrix.T.tocsr()

    def compute_block(block: WeightedSamples) -> tuple[float, np.ndarray]:
        strengths = system.compute_firing_strengths(block.X)
        rule_outputs = system.compute_rule_outputs(block.X)
        default_outputs = np.where(strengths.any(axis=0), 0, samples.target_mean[:, None])
        outputs = np.einsum("rn,rmn->mn", strengths, rule_outputs) + default_outputs
        residuals = outputs - block.Y.T
        weighted_residuals = residuals * block.weights
        squared_error = float(np.vdot(weighted_residuals, residuals))
        if not len(system.input_indices):
            return squared_error, np.zeros(system.parameters.shape)
        rule_terms = np.einsum("rmn,mn->rn", rule_outputs, weighted_residuals)
        rule_gradient = 2 * strengths * (rule_terms - (outputs * weighted_residuals).sum(axis=0))
        return squared_error, backpropagate_log_membership(
            system.membership_types[0],
            block.X.T[system.input_indices],
            system.parameters,
            term_incidence @ rule_gradient,
        )

    squared_error, gradient = samples.sum_over_blocks(
        compute_block, system.elements_per_sample, min_block_size=32
    )
    return squared_error, gradient


def fit_consequents(
    system: SugenoSystem, samples: WeightedSamples, linear: bool, ridge: float | None
) -> tuple[SugenoSystem, float]:
    """Return `system` with the consequents of ridge regression, and the ridge used.

    A `ridge` of 0 gives the minimum-norm least-squares solution. None selects the ridge by generalized
    cross-validation (Golub, Heath and Wahba, 1979).
    """
    n_samples, n_features = samples.X.shape
    n_rules, n_terms = len(system.rules), len(system.input_indices)
    n_regressors = n_features + 1 if linear else 1
    n_coefficients = n_rules * n_regressors
    system = copy.replace(system, consequents=np.zeros((n_rules, n_regressors, samples.Y.shape[1])))
    coupling = 0.0 if ridge == 0 else _COUPLING

    def weight_block(block: WeightedSamples) -> tuple[np.ndarray, np.ndarray]:
        """Return the coupled strengths and the centered targets, both times the root of the weights."""
        strengths = system.compute_firing_strengths(block.X)
        root_weights = np.sqrt(block.weights)
        coupled_strengths = strengths + coupling * strengths.sum(axis=0)
        return coupled_strengths * root_weights, (block.Y - samples.target_mean) * root_weights[:, None]

    def build_normal_equations(block: WeightedSamples) -> tuple[np.ndarray, np.ndarray, float]:
        strengths, targets = weight_block(block)
        design = (strengths[:, None] * system.build_regressors(block.X)).reshape(n_coefficients, -1)
        return design @ design.T, design @ targets, float(np.vdot(targets, targets))

    is_small = min(n_coefficients, n_samples) < _MIN_PARALLEL_MATRIX_SIZE
    thread_limit = limit_to_one_thread() if is_small else nullcontext()
    if n_coefficients <= n_samples:
        gram, moments, target_squares = samples.sum_over_blocks(
            build_normal_equations, max(n_coefficients, n_terms), min_block_size=512
        )
        with thread_limit:
            solution, ridge = _solve_ridge(gram, moments, ridge, n_samples, target_squares)
        consequents = solution.reshape(system.consequents.shape)
    else:  # The dual problem is smaller: it has one coefficient for each sample.
        block_strengths, block_targets = zip(
            *(weight_block(samples[block]) for block in split_into_blocks(n_samples, n_terms))
        )
        strengths = np.hstack(block_strengths)
        gram = strengths.T @ strengths
        if linear:
            gram *= samples.gram + 1
        with thread_limit:
            solution, ridge = _solve_ridge(gram, np.vstack(block_targets), ridge, n_samples, None)
        consequents = system.build_regressors(samples.X) @ (strengths[..., None] * solution)
    consequents = consequents + coupling * consequents.sum(axis=0)
    consequents[:, -1] += samples.target_mean
    return copy.replace(system, consequents=consequents), ridge


def _solve_ridge(
    gram: np.ndarray,
    right_side: np.ndarray,
    ridge: float | None,
    n_samples: int,
    target_squares: float | None,
) -> tuple[np.ndarray, float]:
    """Return ``(gram + ridge I)^-1 right_side`` and the ridge. `gram` may be overwritten.

    `target_squares` is the sum of squares of the targets in a primal problem. It is None in a dual problem,
    where `right_side` holds the targets.
    """
    rank_tolerance = 100 * EPSILON * np.trace(gram)
    if ridge is not None and ridge > rank_tolerance:
        gram.flat[:: len(gram) + 1] += ridge
        factorization = cho_factor(gram.T, overwrite_a=True, check_finite=False)
        return cho_solve(factorization, right_side, check_finite=False), ridge

    eigenvalues, eigenvectors = np.linalg.eigh(gram)
    eigenvalues = np.where(eigenvalues > rank_tolerance, eigenvalues, 0)
    projections = eigenvectors.T @ right_side
    if ridge is None:
        component_squares, residual_squares = np.vecdot(projections, projections), 0.0
        if target_squares is not None:
            component_squares *= invert_or_zero(eigenvalues)
            residual_squares = max(target_squares - component_squares.sum(), 0)
        ridges = np.maximum(_RIDGE_GRID, 10 * rank_tolerance)
        ridge = _select_ridge(ridges, eigenvalues, component_squares, residual_squares, n_samples)
    inverse_eigenvalues = invert_or_zero(np.where(eigenvalues > 0, eigenvalues + ridge, 0))
    return eigenvectors @ (projections * inverse_eigenvalues[:, None]), ridge


def _select_ridge(
    ridges: np.ndarray,
    eigenvalues: np.ndarray,
    component_squares: np.ndarray,
    residual_squares: float,
    n_samples: int,
) -> float:
    """Return the one of the ascending `ridges` that minimizes ``RSS / (n_samples - inflation * dof)^2``.

    The targets' sum of squares is `component_squares` along the eigenvectors, plus `residual_squares`.
    """
    shrinkage = eigenvalues / (eigenvalues + ridges[:, None])
    # The lower bound ascends, which favors a larger ridge if no degrees of freedom remain.
    min_dof = 1e-9 * np.arange(1, len(ridges) + 1)
    residual_dof = np.maximum(n_samples - _DOF_INFLATION * shrinkage.sum(axis=1), min_dof)
    scores = (residual_squares + (1 - shrinkage) ** 2 @ component_squares) / residual_dof**2
    return float(ridges[scores.argmin()])


def _convert_to_rmse(squared_error: float, samples: WeightedSamples) -> float:
    return float(np.sqrt(squared_error / samples.weights.sum() / samples.Y.shape[1]))
