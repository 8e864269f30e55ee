"""Writer of MATLAB's `.fis` format for Sugeno systems: sections of key=value lines, then the rules."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from discerna.estimators.fuzzy.memberships import compute_centers
from discerna.estimators.fuzzy.sugeno import SugenoSystem

_LABELS_BY_TERM_COUNT = {
    2: ("low", "high"),
    3: ("low", "medium", "high"),
    4: ("very low", "low", "high", "very high"),
    5: ("very low", "low", "medium", "high", "very high"),
}


@dataclass(frozen=True, eq=False)
class FisDocument:
    """The content of a `.fis` file: a system, and the names of its inputs and outputs."""

    system: SugenoSystem
    input_names: tuple[str, ...]
    output_names: tuple[str, ...]


@dataclass(frozen=True, eq=False)
class FisTerm:
    """One `MF` line: a membership function of an input, or a consequent function of an output."""

    label: str
    function_type: str
    parameters: np.ndarray


def get_term_labels(system: SugenoSystem) -> list[str | None]:
    """Return a linguistic label such as "low" for each term, by the rank of its center.

    The label is None if the term's input has one term or more than five.
    """
    labels: list[str | None] = []
    for n_terms in np.unique_counts(system.input_indices).counts.tolist():
        parameters = system.parameters[len(labels) : len(labels) + n_terms]
        ranks = compute_centers(system.membership_types[0], parameters).argsort().argsort()
        ordered_labels = _LABELS_BY_TERM_COUNT.get(n_terms)
        labels += [ordered_labels[rank] if ordered_labels else None for rank in ranks]
    return labels


def format_fis(document: FisDocument, input_ranges: np.ndarray, output_ranges: np.ndarray) -> str:
    """Return the text of a trained system, with ranges of shape (2, n_inputs) and (2, n_outputs)."""
    system = document.system
    # The terms of input j are term_offsets[j]:term_offsets[j + 1].
    term_offsets = np.searchsorted(system.input_indices, np.arange(len(document.input_names) + 1))
    lines = [
        "[System]",
        "Name='discerna'",
        "Type='sugeno'",
        "Version=2.0",
        f"NumInputs={len(document.input_names)}",
        f"NumOutputs={len(document.output_names)}",
        f"NumRules={len(system.rules)}",
        "AndMethod='prod'",
        "OrMethod='max'",
        "ImpMethod='prod'",
        "AggMethod='sum'",
        "DefuzzMethod='wtaver'",
        *_format_inputs(document, term_offsets, input_ranges),
        *_format_outputs(document, output_ranges),
        *_format_rules(document, term_offsets),
    ]
    return "\n".join(lines) + "\n"


def _format_inputs(document: FisDocument, term_offsets: np.ndarray, ranges: np.ndarray) -> Iterator[str]:
    system, labels = document.system, get_term_labels(document.system)
    for index, name in enumerate(document.input_names):
        terms = [
            FisTerm(labels[term] or f"mf{number}", system.membership_types[term], system.parameters[term])
            for number, term in enumerate(range(term_offsets[index], term_offsets[index + 1]), start=1)
        ]
        if not terms:  # an input that no rule uses gets a placeholder term
            minimum, maximum = ranges[:, index]
            terms = [FisTerm("unused", "gaussmf", np.array([maximum - minimum, (minimum + maximum) / 2]))]
        yield from _format_variable(f"Input{index + 1}", name, ranges[:, index], terms)


def _format_outputs(document: FisDocument, ranges: np.ndarray) -> Iterator[str]:
    function_type = "linear" if document.system.is_linear else "constant"
    for index, name in enumerate(document.output_names):
        terms = [
            FisTerm(f"rule{number}", function_type, coefficients)
            for number, coefficients in enumerate(document.system.consequents[..., index], start=1)
        ]
        yield from _format_variable(f"Output{index + 1}", name, ranges[:, index], terms)


def _format_rules(document: FisDocument, term_offsets: np.ndarray) -> Iterator[str]:
    yield from ("", "[Rules]")
    rules = document.system.rules
    # The file numbers the terms of each input from 1, whereas `rules` numbers them across inputs.
    for number, antecedent in enumerate(np.where(rules, rules - term_offsets[:-1], 0).tolist(), start=1):
        consequent = " ".join(str(number) for _ in document.output_names)
        yield f"{' '.join(map(str, antecedent))}, {consequent} (1) : 1"


def _format_variable(
    section: str, name: str, value_range: np.ndarray, terms: Sequence[FisTerm]
) -> Iterator[str]:
    yield from ("", f"[{section}]", f"Name='{_escape_name(name)}'")
    yield from (f"Range={_format_vector(value_range)}", f"NumMFs={len(terms)}")
    for number, term in enumerate(terms, start=1):
        label = term.label.replace(" ", "_")
        yield f"MF{number}='{label}':'{term.function_type}',{_format_vector(term.parameters)}"


def _escape_name(name: str) -> str:
    """Replace line breaks by spaces, and the apostrophe, which would end the string, by a backtick."""
    return " ".join(name.replace("'", "`").split()) or "_"


def _format_vector(values: np.ndarray) -> str:
    return f"[{' '.join(map(repr, values.tolist()))}]"
