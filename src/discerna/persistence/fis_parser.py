"""Parser of MATLAB's `.fis` format for Sugeno systems."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from discerna.core.errors import DiscernaError
from discerna.core.events import notify
from discerna.core.formatting import truncate_text
from discerna.estimators.fuzzy.memberships import PARAMETER_COUNTS
from discerna.estimators.fuzzy.sugeno import RuleLogic, SugenoSystem
from discerna.persistence.fis_text import FisDocument, FisTerm

_TERM_PATTERN = re.compile(r"'(?P<label>.*)'\s*:\s*'(?P<type>\w+)'\s*,\s*\[(?P<parameters>.*)\]")
_RULE_PATTERN = re.compile(r"([^,(]*),([^,(]*)\(([^()]*)\)\s*:\s*([12])")
"""The groups are the input terms, the output terms, the weight and the connective."""
_OR_CONNECTIVE = 2
_OCTAVE_METHOD_NAMES = {"algebraic_product": "prod", "algebraic_sum": "probor"}
_WIDTH_INDICES = {"gaussmf": [0], "gbellmf": [0], "gauss2mf": [0, 2]}
"""The parameters of each membership function that are divisors."""
_BREAKPOINT_FUNCTIONS = ("trimf", "trapmf", "smf", "zmf", "pimf")
_MAX_PARAMETER_COUNT = 4
_MAX_COUNT_DIGITS = 9
_MAX_QUOTED_LENGTH = 60


def parse_fis(text: str, source_name: str) -> FisDocument:
    """Parse the text of a `.fis` file. Errors name `source_name` and the line."""
    return _FisParser(text, source_name).parse_document()


def _quote(text: str) -> str:
    return repr(truncate_text(text, _MAX_QUOTED_LENGTH))


@dataclass(frozen=True)
class _Line:
    number: int
    text: str


@dataclass(frozen=True, eq=False)
class _Rules:
    """The `[Rules]` section. Terms are numbered from 1 within their variable, and 0 means unused."""

    input_terms: np.ndarray
    output_terms: np.ndarray
    weights: np.ndarray
    or_mask: np.ndarray


class _FisParser:
    """Holds the sections of a file, and the number of the last line read for error messages."""

    def __init__(self, text: str, source_name: str) -> None:
        self.source_name = source_name
        self.line_number = 0
        self.sections: dict[str, dict[str, _Line]] = {}
        self.rule_lines: list[_Line] = []
        self._split_sections(text)

    def parse_document(self) -> FisDocument:
        self._parse_choice("Type", "sugeno")
        n_inputs = self._parse_count("System", "NumInputs", minimum=1)
        n_outputs = self._parse_count("System", "NumOutputs", minimum=1)
        output_parameter_counts = {"constant": 1, "linear": n_inputs + 1}
        inputs = [self._parse_terms(f"Input{index + 1}", PARAMETER_COUNTS) for index in range(n_inputs)]
        outputs = [
            self._parse_terms(f"Output{index + 1}", output_parameter_counts) for index in range(n_outputs)
        ]
        term_counts = np.array([len(terms) for terms in inputs])
        rules = self._parse_rules(term_counts, np.array([len(terms) for terms in outputs]))

        input_terms = [*terms for terms in inputs]
        parameters = np.zeros((len(input_terms), _MAX_PARAMETER_COUNT))
        for index, term in enumerate(input_terms):
            parameters[index, : len(term.parameters)] = term.parameters
        consequents = np.zeros((len(rules.weights), n_inputs + 1, n_outputs))
        for rule_index, output_index in zip(*np.nonzero(rules.output_terms)):
            coefficients = outputs[output_index][rules.output_terms[rule_index, output_index] - 1].parameters
            consequents[rule_index, -len(coefficients) :, output_index] = coefficients
        logic = self._parse_logic(rules)
        self._notify_octave_differences(rules, logic, consequents)
        term_offsets = np.cumsum(term_counts) - term_counts
        system = SugenoSystem(
            membership_types=np.array([term.function_type for term in input_terms], dtype=str),
            input_indices=np.repeat(np.arange(n_inputs), term_counts),
            parameters=parameters,
            rules=rules.input_terms + np.sign(rules.input_terms) * term_offsets,
            consequents=consequents,
            logic=logic,
        )
        return FisDocument(
            system, self._parse_names("Input", n_inputs), self._parse_names("Output", n_outputs)
        )

    def _split_sections(self, text: str) -> None:
        section = None
        for line_number, line in enumerate(map(str.strip, text.splitlines()), start=1):
            self.line_number = line_number
            if not line or line.startswith(("%", "#")):
                continue
            if line.startswith("[") and line.endswith("]"):
                section = "".join(line[1:-1].lower().split())
                if section in self.sections:
                    raise self._make_line_error(f"the section {line} is duplicated")
                self.sections[section] = {}
            elif section == "rules":
                self.rule_lines.append(_Line(line_number, line))
            elif section is not None:
                key, _, value = line.partition("=")
                self.sections[section][key.strip().lower()] = _Line(line_number, value.strip().rstrip(";"))
        if "system" not in self.sections:
            raise DiscernaError(f"{self.source_name} is not a .fis file: it has no [System] section.")

    def _get_value(self, section: str, key: str) -> str:
        """Return the text after ``key=``, and make its line the current one."""
        if section.lower() not in self.sections:
            raise self._make_truncation_error(f"it has no [{section}] section")
        line = self.sections[section.lower()].get(key.lower())
        if line is None:
            raise self._make_truncation_error(f"[{section}] has no {key}")
        self.line_number = line.number
        return line.text

    def _parse_count(self, section: str, key: str, minimum: int) -> int:
        value = self._get_value(section, key)
        if not value.isdecimal() or len(value) > _MAX_COUNT_DIGITS or int(value) < minimum:
            raise self._make_line_error(
                f"{key} must be an integer of at least {minimum}, got {_quote(value)}"
            )
        return int(value)

    def _parse_choice(self, key: str, *choices: str) -> str:
        value = self._get_value("System", key).strip("'\"").lower()
        value = _OCTAVE_METHOD_NAMES.get(value, value)
        if value not in choices:
            remedy = f"discerna evaluates {' and '.join(choices)} only."
            raise self._make_line_error(f"{key} is {_quote(value)}", remedy)
        return value

    def _parse_numbers(self, text: str) -> np.ndarray:
        try:
            values = np.array(text.replace(",", " ").split(), dtype=float)
        except ValueError:
            raise self._make_line_error(f"{_quote(text)} is not a list of numbers") from None
        if not np.isfinite(values).all():
            raise self._make_line_error(f"{_quote(text)} contains a number that is not finite")
        return values

    def _parse_names(self, prefix: str, count: int) -> tuple[str, ...]:
        """Return the names of the inputs or outputs, or numbered placeholders if any name is duplicated."""
        sections = [f"{prefix}{index + 1}" for index in range(count)]
        names = tuple(self._get_value(section, "Name").strip("'").replace("`", "'") for section in sections)
        return names if len(set(names)) == count else tuple(section.lower() for section in sections)

    def _parse_terms(self, section: str, parameter_counts: Mapping[str, int]) -> list[FisTerm]:
        """Parse the terms of one variable. `parameter_counts` has the allowed function types as keys."""
        n_terms = self._parse_count(section, "NumMFs", minimum=0)
        return [self._parse_term(section, f"MF{index + 1}", parameter_counts) for index in range(n_terms)]

    def _parse_term(self, section: str, key: str, parameter_counts: Mapping[str, int]) -> FisTerm:
        match = _TERM_PATTERN.fullmatch(self._get_value(section, key))
        if match is None:
            raise self._make_line_error(f"{key} is not of the form 'name':'type',[numbers]")
        function_type = match["type"].lower()
        parameters = self._parse_numbers(match["parameters"])
        if function_type not in parameter_counts:
            remedy = f"[{section}] may use {', '.join(parameter_counts)}."
            raise self._make_line_error(f"the type {function_type!r} is unknown", remedy)
        expected_count = parameter_counts[function_type]
        # MATLAB allows zeros that pad the parameters of a membership function to four.
        may_be_padded = function_type in PARAMETER_COUNTS and len(parameters) == _MAX_PARAMETER_COUNT
        if may_be_padded and not parameters[expected_count:].any():
            parameters = parameters[:expected_count]
        if len(parameters) != expected_count:
            raise self._make_line_error(
                f"{function_type} takes {expected_count} parameters, got {len(parameters)}"
            )
        if function_type in _BREAKPOINT_FUNCTIONS:
            increments = np.diff(parameters)
            if function_type == "pimf":  # its two sides may overlap
                increments = increments[::2]
            if (increments < 0).any():
                raise self._make_line_error(f"the breakpoints of {function_type} are not in ascending order")
        if not parameters[_WIDTH_INDICES.get(function_type, [])].all():
            raise self._make_line_error(f"{function_type} has a width of 0")
        return FisTerm(match["label"], function_type, parameters)

    def _parse_rules(self, input_term_counts: np.ndarray, output_term_counts: np.ndarray) -> _Rules:
        n_rules = self._parse_count("System", "NumRules", minimum=1)
        if len(self.rule_lines) != n_rules:
            raise self._make_truncation_error(
                f"NumRules is {n_rules}, and [Rules] has {len(self.rule_lines)} lines"
            )
        rules = [self._parse_rule(line, input_term_counts, output_term_counts) for line in self.rule_lines]
        input_terms, output_terms, weights, connectives = map(np.array, zip(*rules))
        or_mask = connectives[:, 0] == _OR_CONNECTIVE
        return _Rules(input_terms.astype(int), output_terms.astype(int), weights[:, 0], or_mask)

    def _parse_rule(
        self, line: _Line, input_term_counts: np.ndarray, output_term_counts: np.ndarray
    ) -> list[np.ndarray]:
        """Return the numbers in each group of `_RULE_PATTERN`."""
        self.line_number = line.number
        n_inputs, n_outputs = len(input_term_counts), len(output_term_counts)
        match = _RULE_PATTERN.fullmatch(line.text)
        groups = [self._parse_numbers(group) for group in match.groups()] if match else []
        if [len(group) for group in groups] != [n_inputs, n_outputs, 1, 1]:
            raise self._make_line_error(
                f"a rule must be {n_inputs} input terms, a comma, {n_outputs} output terms, "
                "(its weight), a colon, and 1 for AND or 2 for OR"
            )
        input_terms, output_terms, (weight,), _ = groups
        if (input_terms % 1).any() or (output_terms % 1).any() or (output_terms < 0).any():
            raise self._make_line_error(
                "the rule has a hedge or a negated output, which discerna does not evaluate"
            )
        if (np.abs(input_terms) > input_term_counts).any() or (output_terms > output_term_counts).any():
            raise self._make_line_error("the rule uses a membership function that its variable does not have")
        if not 0 <= weight <= 1:
            raise self._make_line_error(f"the rule's weight must be between 0 and 1, got {weight:g}")
        return groups

    def _parse_logic(self, rules: _Rules) -> RuleLogic:
        return RuleLogic(
            weights=rules.weights,
            or_mask=rules.or_mask,
            # MATLAB divides by the total firing strength, so a rule that omits an output contributes 0.
            output_mask=np.tile(rules.output_terms.any(axis=0), (len(rules.weights), 1)),
            and_method=self._parse_choice("AndMethod", "prod", "min"),
            or_method=self._parse_choice("OrMethod", "probor", "max"),
            is_averaged=self._parse_choice("DefuzzMethod", "wtaver", "wtsum") == "wtaver",
        )

    def _notify_octave_differences(self, rules: _Rules, logic: RuleLogic, consequents: np.ndarray) -> None:
        """Emit a notice for each feature of the system that Octave evaluates differently from MATLAB."""
        if logic.is_averaged and (logic.output_mask & (rules.output_terms == 0)).any():
            notify("A rule that omits an output counts as 0 for it, as in MATLAB. Octave skips the rule.")
        aggregation = self.sections["system"].get("aggmethod")
        if aggregation is None or aggregation.text.strip("'\"").lower() == "sum":
            return
        # Octave combines rules with identical consequents by AggMethod.
        for output_index, terms in enumerate(rules.output_terms.T):
            coefficients = consequents[terms > 0, :, output_index]
            if len(np.unique(coefficients, axis=0)) < len(coefficients):
                notify(
                    "Rules with the same output are summed, as in MATLAB. Octave would apply the AggMethod."
                )
                return

    def _make_line_error(
        self, cause: str, remedy: str = "Correct the line, or save the system again."
    ) -> DiscernaError:
        return DiscernaError(f"{self.source_name}, line {self.line_number}: {cause}. {remedy}")

    def _make_truncation_error(self, cause: str) -> DiscernaError:
        return DiscernaError(f"{self.source_name} is truncated or damaged: {cause}. Save the system again.")
