"""The rules and the parameters of a fitted ANFIS as tables."""

import numpy as np
import pandas as pd

from discerna.commands.common.diagnostics.anfis import ANFISDiagnostics
from discerna.estimators.fuzzy.memberships import compute_centers
from discerna.persistence.fis_text import get_term_labels

_MAX_RULE_INPUTS = 5
"""Inputs that the text of a rule mentions."""
_MIN_CENTER_DIGITS = 1.5
"""A center is rounded to a step of at most 10^-1.5, or 3%, of the range of its input."""
_MAX_PARAMETER_COUNT = 200_000
"""A larger system has no parameter tables. Its `.fis` file still holds every parameter."""
_PARAMETER_TITLES = {
    "gaussmf": ["Width (SD)", "Centre"],
    "gbellmf": ["Half width", "Exponent", "Centre"],
    "trimf": ["Left foot", "Peak", "Right foot"],
    "trapmf": ["Left foot", "Left shoulder", "Right shoulder", "Right foot"],
}


def get_linguistic_labels(diagnostics: ANFISDiagnostics) -> list[str | None]:
    """Return "low", "high" or the like for each term of a grid, and None for a term without such a label."""
    system = diagnostics.system
    if diagnostics.initialization == "grid" and len(system.input_indices):
        return list(get_term_labels(system))
    return [None] * len(system.input_indices)


def format_terms(diagnostics: ANFISDiagnostics) -> list[str]:
    """Name each term by its linguistic label or else by its center, rounded."""
    system = diagnostics.system
    if not len(system.input_indices):
        return []
    centers = compute_centers(system.membership_types[0], system.parameters).tolist()
    ranges = np.ptp(diagnostics.input_ranges, axis=0)[system.input_indices]
    decimal_counts = np.ceil(_MIN_CENTER_DIGITS - np.log10(ranges)).astype(int).tolist()
    return [
        label or f"near {round(center, decimals):.15g}"
        for label, center, decimals in zip(get_linguistic_labels(diagnostics), centers, decimal_counts)
    ]


def build_rule_table(diagnostics: ANFISDiagnostics) -> pd.DataFrame:
    """Return the text of each rule, in descending order of total firing strength."""
    system, proportions = diagnostics.system, diagnostics.firing_proportions
    table = pd.DataFrame(
        {"Rule": np.arange(1, len(system.rules) + 1), "If": _format_antecedents(diagnostics)}
    )
    if diagnostics.classes is not None:
        table["Then"] = [_format_majority_class(row, diagnostics.classes) for row in proportions]
    if system.consequents.shape[2] == 1:
        table["Then" if diagnostics.classes is None else "Output"] = _format_consequents(diagnostics)
    totals = proportions.sum(axis=1)
    table["Firing strength, %"] = (100 * totals).round(1)
    return table.iloc[np.argsort(-totals, kind="stable")]


def build_parameter_tables(diagnostics: ANFISDiagnostics) -> dict[str, pd.DataFrame]:
    """Return the parameters of the membership functions and of the consequents, unless there are too many."""
    system, input_names = diagnostics.system, diagnostics.input_names
    n_parameters = system.consequents.size + system.parameters.size
    if n_parameters > _MAX_PARAMETER_COUNT or not len(system.input_indices):
        return {}
    memberships = {
        "Variable": np.array(input_names)[system.input_indices],
        "Term": format_terms(diagnostics),
        **dict(zip(_PARAMETER_TITLES[system.membership_types[0]], system.parameters.T)),
    }
    n_rules, n_coefficients, _ = system.consequents.shape
    consequents = {
        "Rule": np.repeat(np.arange(1, n_rules + 1), n_coefficients),
        "Term": [*input_names[: n_coefficients - 1], "(constant)"] * n_rules,
        **{
            f"For {name}": system.consequents[..., index].ravel()
            for index, name in enumerate(diagnostics.output_names)
        },
    }
    return {"Memberships": pd.DataFrame(memberships), "Consequents": pd.DataFrame(consequents)}


def _format_antecedents(diagnostics: ANFISDiagnostics) -> list[str]:
    # A rule holds a term number, from 1, for each input, or 0 for an input that it does not use.
    rules, order = diagnostics.system.rules, diagnostics.input_order
    terms = format_terms(diagnostics)
    used_inputs = order[rules[0, order] > 0]
    listed_inputs = np.sort(used_inputs[:_MAX_RULE_INPUTS])
    n_omitted = len(used_inputs) - len(listed_inputs)
    suffix = f" (and {n_omitted:,} more)" if n_omitted else ""
    antecedents = []
    for rule in rules:
        conditions = [
            f"{diagnostics.input_names[index]} is {terms[rule[index] - 1]}" for index in listed_inputs
        ]
        antecedents.append(" and ".join(conditions) + suffix if conditions else "always")
    return antecedents


def _format_majority_class(proportions: np.ndarray, classes: np.ndarray) -> str:
    if not proportions.any():
        return ""
    return f"{classes[proportions.argmax()]} ({proportions.max() / proportions.sum():.0%} of its samples)"


def _format_consequents(diagnostics: ANFISDiagnostics) -> list[str]:
    """Return each rule's formula for the single output."""
    system = diagnostics.system
    listed_inputs = sorted(diagnostics.input_order[:_MAX_RULE_INPUTS]) if system.is_linear else []
    formulas = []
    for *slopes, intercept in system.consequents[..., 0]:
        terms = [f"{diagnostics.output_names[0]} = {intercept:.4g}"]
        for index in listed_inputs:
            sign = "−" if slopes[index] < 0 else "+"
            terms.append(f"{sign} {abs(slopes[index]):.4g} × {diagnostics.input_names[index]}")
        if len(slopes) > len(listed_inputs):
            terms.append("+ …")
        formulas.append(" ".join(terms))
    return formulas
