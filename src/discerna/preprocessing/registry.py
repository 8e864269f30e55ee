"""The parser of the `preprocess` option, whose keywords the exported steps declare."""

import inspect
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from operator import attrgetter

import discerna.preprocessing as preprocessing
from discerna.core.base import Step
from discerna.core.dataset import Dataset
from discerna.core.errors import DiscernaError
from discerna.core.messages import Option
from discerna.preprocessing.bridge_gaps import BridgeGaps
from discerna.preprocessing.fill_gaps import FillGaps
from discerna.preprocessing.neighbor_imputation import FillFromNeighbors
from discerna.preprocessing.spectral import resolve_axis
from discerna.preprocessing.syntax import StepInput, StepSyntax

NO_PREPROCESSING = "no preprocessing"
_NO_STEP_KEYWORDS = ("none", "raw")
_SEPARATOR_PATTERN = re.compile(r"[,;\s]+|(?<!\de)\+")
"""A plus sign separates steps unless it belongs to an exponent, as in 1e+5."""
_PADDED_PUNCTUATION_PATTERN = re.compile(r"\s*([:=–-])\s*")


type Keyword = tuple[type[Step], StepSyntax]


def parse_steps(
    specification: str | Sequence[str],
    data: Dataset,
    supervised: bool = False,
    extra_keywords: Sequence[Keyword] = (),
) -> list[Step]:
    """Return the unfitted steps for `data` that a value of the `preprocess` option names.

    Steps are separated by commas, semicolons, plus signs or spaces, and arguments by colons or equals
    signs. Steps that need class labels are rejected unless `supervised` is true. `extra_keywords` add
    steps that are not in this package.
    """
    step_input = StepInput(
        list(data.features),
        data.axis,
        len(data.features) - data.measured_count,
        tuple(map(str, data.classes)),
    )
    steps = []
    for token in _split_tokens(specification):
        step, syntax = _build_step(token, step_input, extra_keywords)
        step.check_parameters()
        if step.requires_y and not supervised:
            raise DiscernaError(
                t"{Option('preprocess', syntax.name)} needs class labels, so only compare and fit accept it."
            )
        if syntax.selects_features:
            names = step_input.feature_names
            axis = resolve_axis(step_input.axis, len(names))
            output_names = step._get_output_names(names)
            n_indicators = len({*names[len(names) - step_input.n_indicators :]}.intersection(output_names))
            step_input = replace(
                step_input,
                feature_names=output_names,
                axis=step.transform_axis(axis),
                n_indicators=n_indicators,
            )
        steps.append(step)
    return steps


def list_step_arguments(specification: str | Sequence[str]) -> dict[str, list[str]]:
    """Return the arguments of each step that `specification` names, by its keyword in lower case."""
    parts = (re.split("[:=]", token) for token in _split_tokens(specification))
    return {name.lower(): arguments for name, *arguments in parts}


def insert_imputer(imputer: Step, steps: Sequence[Step]) -> list[Step]:
    """Return `steps` after the default `imputer`, unless they impute before any of them rejects NaN."""
    if any(isinstance(step, FillFromNeighbors) for step in takewhile(attrgetter("allow_nan"), steps)):
        return list(steps)
    return [imputer, *steps]


def format_step_syntax(extra_keywords: Sequence[Keyword] = ()) -> str:
    """Return the comma-separated usage of every keyword, for help texts and error messages."""
    keywords = [*iterate_step_syntax(), *extra_keywords]
    return ", ".join([_NO_STEP_KEYWORDS[0], *(syntax.usage for _, syntax in keywords)])


def iterate_step_syntax() -> Iterator[Keyword]:
    """Yield each keyword with its step class. A step without `syntax` is available only from Python."""
    for class_name in preprocessing.__all__:
        step_class = getattr(preprocessing, class_name)
        for syntax in getattr(step_class, "syntax", ()):
            yield step_class, syntax


def describe_steps(steps: Sequence[Step]) -> str:
    """Return a short description of `steps`. Imputation is omitted, as it changes no complete sample."""
    descriptions = [step.describe() for step in steps if not isinstance(step, FillGaps | BridgeGaps)]
    return ", ".join(descriptions) or NO_PREPROCESSING


def _split_tokens(specification: str | Sequence[str]) -> list[str]:
    text = specification if isinstance(specification, str) else ",".join(specification)
    tokens = _SEPARATOR_PATTERN.split(_PADDED_PUNCTUATION_PATTERN.sub(r"\1", text))
    return [token for token in tokens if token and token.lower() not in _NO_STEP_KEYWORDS]


def _find_keyword(name: str, extra_keywords: Sequence[Keyword]) -> Keyword:
    for step_class, syntax in (*iterate_step_syntax(), *extra_keywords):
        if name.lower() in (syntax.name, *syntax.aliases):
            return step_class, syntax
    raise DiscernaError(
        t"{Option('preprocess')} has no step {name!r}. Choose from: {format_step_syntax(extra_keywords)}."
    )


def _build_step(
    token: str, step_input: StepInput, extra_keywords: Sequence[Keyword]
) -> tuple[Step, StepSyntax]:
    name, *arguments = re.split("[:=]", token)
    step_class, syntax = _find_keyword(name, extra_keywords)
    build = syntax.build or (lambda _: step_class())
    syntax_error = DiscernaError(
        t"{Option('preprocess')} cannot contain {token!r}. The syntax is {syntax.usage}. {syntax.help}"
    )
    try:
        inspect.signature(build).bind(step_input, *arguments)
    except TypeError:
        raise syntax_error from None
    try:
        return build(step_input, *arguments), syntax
    except DiscernaError:
        raise
    except ValueError:
        raise syntax_error from None
