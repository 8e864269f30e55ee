"""Sugeno fuzzy inference systems (Takagi and Sugeno, 1985).

The output is ``sum_r w_r z_r / sum_r w_r``, where rule r has the firing strength w_r and the output z_r.
"""

import copy
from dataclasses import dataclass
from functools import cached_property

import numpy as np
lazy from scipy.sparse import csr_array

from discerna.core.storable import storable
from discerna.estimators.fuzzy.memberships import LOG_ZERO, compute_log_membership, rescale_parameters
from discerna.numerics.threads import map_threads, split_into_blocks

# Relative strengths below exp(-300) = 5e-131 count as 0, because their products would be slow subnormals.
_MIN_LOG_RATIO = -300


@storable("rule_logic")
@dataclass(frozen=True, eq=False)
class RuleLogic:
    """The options of a ``.fis`` file beyond a weighted average of rules that multiply their memberships.

    Attributes
    ----------
    weights : ndarray of shape (n_rules,)
        Factor on the firing strength of each rule.
    or_mask : ndarray of shape (n_rules,)
        True for the rules whose terms are connected by OR.
    output_mask : ndarray of shape (n_rules, n_outputs)
        True where a rule contributes to an output.
    and_method : {"prod", "min"}
        The AND operator.
    or_method : {"probor", "max"}
        The OR operator.
    is_averaged : bool
        Whether the output is the weighted average of the rule outputs, instead of their weighted sum.
    """

    weights: np.ndarray
    or_mask: np.ndarray
    output_mask: np.ndarray
    and_method: str
    or_method: str
    is_averaged: bool


@storable("sugeno_system")
@dataclass(frozen=True, eq=False)
class SugenoSystem:
    """The terms of all inputs, the rules that combine them, and the consequent of each rule.

    Attributes
    ----------
    membership_types : ndarray of shape (n_terms,)
        Type of the membership function of each term.
    input_indices : ndarray of shape (n_terms,)
        Input of each term, in ascending order.
    parameters : ndarray of shape (n_terms, n_parameters)
        Up to four parameters of each term.
    rules : ndarray of shape (n_rules, n_features)
        Term of each input in each premise, numbered from 1. Negative means NOT, and 0 an unused input.
    consequents : ndarray of shape (n_rules, n_features + 1, n_outputs) or (n_rules, 1, n_outputs)
        The slopes followed by the constant, or the constant alone.
    logic : RuleLogic or None
        None means the product for AND, no OR, and a weighted average.
    """

    membership_types: np.ndarray
    input_indices: np.ndarray
    parameters: np.ndarray
    rules: np.ndarray
    consequents: np.ndarray
    logic: RuleLogic | None = None

    @cached_property
    def incidence_matrix(self) -> csr_array:
        """The sparse (n_rules, n_terms) indicator of the terms in each premise."""
        rule_indices, feature_indices = np.nonzero(self.rules)
        term_indices = self.rules[rule_indices, feature_indices] - 1
        return csr_array(
            (np.ones(len(rule_indices)), (rule_indices, term_indices)),
            shape=(len(self.rules), len(self.input_indices)),
        )

    @property
    def elements_per_sample(self) -> int:
        """The size of the largest intermediate array for one sample, which determines block sizes."""
        n_rules, _, n_outputs = self.consequents.shape
        premise_size = self.rules.size if self.logic else self.rules.shape[1]
        return max(len(self.input_indices), n_rules * n_outputs, premise_size)

    @property
    def is_linear(self) -> bool:
        """Whether the consequents have slopes."""
        return self.consequents.shape[1] > 1

    def compute_outputs(self, X: np.ndarray) -> np.ndarray:
        """Compute the outputs (n_samples, n_outputs), which are NaN where no rule fires."""
        blocks = split_into_blocks(len(X), self.elements_per_sample)
        return np.concatenate(map_threads(lambda block: self._compute_block_outputs(X[block]), blocks))

    def compute_log_memberships(self, X: np.ndarray) -> np.ndarray:
        """Compute the log membership (n_terms, n_samples) of each term."""
        values = X.T[self.input_indices]
        distinct_types = set(self.membership_types.tolist())
        if len(distinct_types) == 1:
            return compute_log_membership(distinct_types.pop(), values, self.parameters)
        for membership_type in distinct_types:
            mask = self.membership_types == membership_type
            values[mask] = compute_log_membership(membership_type, values[mask], self.parameters[mask])
        return values

    def compute_firing_strengths(self, X: np.ndarray) -> np.ndarray:
        """Compute the firing strengths (n_rules, n_samples), which sum to 1, or to 0 if no rule fires."""
        return _normalize_strengths(self._compute_log_strengths(X))

    def build_regressors(self, X: np.ndarray) -> np.ndarray:
        """Return the factors (n_coefficients, n_samples) of the consequents: the inputs, if linear, and 1."""
        regressors = np.ones((self.consequents.shape[1], len(X)))
        if self.is_linear:
            regressors[:-1] = X.T
        return regressors

    def compute_rule_outputs(self, X: np.ndarray) -> np.ndarray:
        """Compute the outputs (n_rules, n_outputs, n_samples) of the individual rules."""
        return (self._coefficient_matrix @ self.build_regressors(X)).reshape(len(self.rules), -1, len(X))

    def rescale_inputs(self, shift: np.ndarray, scale: np.ndarray) -> SugenoSystem:
        """Convert a trained system of z to the equivalent system of ``x = shift + scale * z``.

        `shift` and `scale` have shape (n_features,), and `scale` must be positive.
        """
        parameters = self.parameters
        if len(parameters):
            parameters = rescale_parameters(
                self.membership_types[0], parameters, shift[self.input_indices], scale[self.input_indices]
            )
        consequents = self.consequents.copy()
        if self.is_linear:
            consequents[:, :-1] /= scale[:, None]
            consequents[:, -1] -= shift @ consequents[:, :-1]
        return copy.replace(self, parameters=parameters, consequents=consequents)

    @cached_property
    def _coefficient_matrix(self) -> np.ndarray:
        return self.consequents.mT.reshape(-1, self.consequents.shape[1])

    def _compute_log_strengths(self, X: np.ndarray) -> np.ndarray:
        log_memberships = self.compute_log_memberships(X)
        logic = self.logic
        if logic is None:
            return self.incidence_matrix @ log_memberships
        with np.errstate(divide="ignore"):
            # Row t is term t, and row -t is its negation. Row 0, for an unused input, is neutral for AND.
            log_negations = np.log(-np.expm1(log_memberships[::-1]))
            log_premises = np.vstack([np.zeros(len(X)), log_memberships, log_negations])[self.rules]
            log_strengths = (
                log_premises.sum(axis=1) if logic.and_method == "prod" else log_premises.min(axis=1)
            )
            used_mask = self.rules[logic.or_mask] != 0
            or_memberships = np.exp(log_premises[logic.or_mask]) * used_mask[..., None]
            if logic.or_method == "max":
                log_strengths[logic.or_mask] = np.log(or_memberships.max(axis=1))
            else:  # The probabilistic OR is 1 - prod(1 - membership).
                log_strengths[logic.or_mask] = np.log(-np.expm1(np.log1p(-or_memberships).sum(axis=1)))
            return np.maximum(log_strengths + np.log(logic.weights)[:, None], LOG_ZERO)

    def _compute_block_outputs(self, X: np.ndarray) -> np.ndarray:
        log_strengths = self._compute_log_strengths(X)[:, None]
        rule_outputs = self.compute_rule_outputs(X)
        if self.logic is not None:
            log_strengths = np.where(self.logic.output_mask[..., None], log_strengths, LOG_ZERO)
            if not self.logic.is_averaged:
                return (np.exp(log_strengths) * rule_outputs).sum(axis=0).T
        strengths = _normalize_strengths(log_strengths)
        return np.where(strengths.any(axis=0), (strengths * rule_outputs).sum(axis=0), np.nan).T


def _normalize_strengths(log_strengths: np.ndarray) -> np.ndarray:
    """Compute the softmax along the first axis, or zeros where no rule fires."""
    max_log_strengths = log_strengths.max(axis=0)
    strengths = np.exp(
        log_strengths - max_log_strengths,
        out=np.zeros(log_strengths.shape),
        where=log_strengths >= max_log_strengths + _MIN_LOG_RATIO,
    )
    fired_mask = max_log_strengths > LOG_ZERO / 2
    strengths *= fired_mask / strengths.sum(axis=0)
    return strengths
