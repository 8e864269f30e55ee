"""A Sphinx extension that replaces each `<!-- generate: NAME -->` in a page by generated Markdown.

The markers are comments, so the pages stay readable without Sphinx.
"""

import dataclasses
import inspect
import pkgutil
import re
from annotationlib import Format
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, get_args, get_origin, get_type_hints

from sphinx.application import Sphinx

import discerna
from discerna.cli.options import OutputOptions, PredictOptions, ServeOptions
from discerna.commands.recipe import RecipeOptions
from discerna.commands.registry import COMMANDS, get_options_class
from discerna.core.base import Classifier, Estimator
from discerna.core.messages import Option, format_flag
from discerna.core.options import strip_optional
from discerna.estimators.class_responses import METHOD_KEYWORDS
from discerna.estimators.registry import get_method_classes, get_regressor_classes
from discerna.io.options import ReadOptions
from discerna.preprocessing.registry import iterate_step_syntax

MARKER_PATTERN = re.compile(r"^<!-- generate: (.+) -->$", re.MULTILINE)
# The first alternative matches inline code, which needs no escapes.
REFERENCE_PATTERN = re.compile(r"(`+).*?\1|\||(?<=\w)_\b")
README_PATH = Path(__file__).parents[2] / "README.md"
# The hooks of cross-validation and the like are for authors of estimators, and are left out of the API.
USER_METHODS = """
    fit fit_stats fit_correlations predict predict_proba decision_function class_scores transform accepts
    distances neighbours undecided hotelling residual_distance explained_share cut risks likelihood_ratio
    errors pair sample surface equation figures to_dict save load take
""".split()  # noqa: SIM905
# Users receive instances of these, and never import them.
RETURNED_CLASSES = (
    "discerna.models.base.Model",
    "discerna.models.classifier.ClassifierModel",
    "discerna.commands.predict.record.PredictionRecord",
    "discerna.model_selection.held_out.HeldOutPath",
    "discerna.model_selection.chunked.api.FileValidation",
    "discerna.estimators.discriminant.surface.Surface",
)


def format_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Return a Markdown table."""
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join(f"| {' | '.join(cell.replace('|', r'\|') for cell in line)} |" for line in lines) + "\n"


def escape_text(text: str) -> str:
    """Escape the characters of a help text that Markdown would interpret."""
    return re.sub(r"[*_<\[]", r"\\\g<0>", text)


def format_class_link(cls: type) -> str:
    """Return a link to a public class in the API reference."""
    module = "discerna" if cls.__name__ in discerna.__all__ else "discerna.preprocessing"
    return f"[`{cls.__name__}`](#{module}.{cls.__name__})"


def format_options(options_class: type) -> str:
    """Return the table of the flags that the fields of an options dataclass define."""
    type_hints, rows = get_type_hints(options_class), []
    for field in dataclasses.fields(options_class):
        meaning = escape_text(field.metadata["help"])
        if get_origin(value_type := strip_optional(type_hints[field.name])) is Literal:
            meaning += f" Values: {', '.join(f'`{choice}`' for choice in get_args(value_type))}."
        flag = f"`{format_flag(Option(field.name))}`"
        if field.default is True:
            flag += f", `{format_flag(Option(field.name, False))}`"
        default = {"None": "", "()": "", "False": "", "": "", "True": "on"}.get(str(field.default))
        rows.append((flag, meaning, f"`{field.default}`" if default is None else default))
    return format_table(("Option", "Meaning", "Default"), rows)


def format_commands() -> str:
    """Return a section with the options of each registered command."""
    return "\n".join(
        f"## {name}\n\n{command.summary} In Python: [`discerna.{name}`](#discerna.{name}).\n\n"
        + format_options(get_options_class(name))
        for name, command in COMMANDS.items()
    )


def format_methods(classes: Mapping[str, type[Estimator]]) -> str:
    """Return a table of methods, and a section for each with its parameters."""
    rows, sections = [], []
    for name, cls in classes.items():
        metadata, link = cls.metadata, format_class_link(cls)
        summary = escape_text(cls.__doc__.partition("\n")[0])
        rows.append((f"`{name}`", link, summary, "yes" if metadata.in_default_search else ""))
        signature = inspect.signature(cls, annotation_format=Format.STRING)
        defaults = {key: value.default for key, value in signature.parameters.items()}
        defaults |= metadata.command_defaults
        parameters = [
            (
                f"`{parameter.name}`",
                escape_text(parameter.help),
                parameter.describe_valid_values(),
                "" if defaults[parameter.name] is None else f"`{defaults[parameter.name]}`",
            )
            for parameter in metadata.parameters
        ]
        if parameters:
            table = format_table(("Parameter", "Meaning", "Values", "Unless tuned"), parameters)
            sections.append(f"### {cls.__name__}\n\nThe method `{name}`. In Python: {link}.\n\n{table}")
    return "\n".join([format_table(("Name", "Class", "Method", "Default search"), rows), *sections])


def format_steps() -> str:
    """Return the table of the keywords of the `preprocess` option."""
    rows = [
        (
            ", ".join(f"`{usage}`" for usage in (syntax.usage, *syntax.aliases)),
            escape_text(syntax.help),
            format_class_link(cls),
            "yes, with labels" if cls.requires_y else "yes" if cls.requires_fit else "",
        )
        for cls, syntax in (*iterate_step_syntax(), *METHOD_KEYWORDS)
    ]
    return format_table(("Step", "Effect", "Class", "Fitted"), rows)


def format_api(names: Iterable[str]) -> str:
    """Return the autodoc directives of the functions and classes with these qualified names."""
    directives = []
    for name in names:
        value = pkgutil.resolve_name(name)
        if not isinstance(value, type):
            directives.append(f".. autofunction:: {name}")
            continue
        directives.append(f".. autoclass:: {name}")
        methods = (getattr(value, method, None) for method in USER_METHODS)
        directives += [
            f"   .. automethod:: {method.__name__}\n      :no-index:"
            for method in methods
            if callable(method) and method.__module__.startswith("discerna")
        ]
    return "```{eval-rst}\n" + "\n\n".join(directives) + "\n```\n"


def list_public_names(module: Any, predicate: Callable[[Any], bool]) -> list[str]:
    """Return the qualified names of the exports of `module` that satisfy `predicate`, sorted."""
    names = (name for name in module.__all__ if predicate(getattr(module, name)))
    return [f"{module.__name__}.{name}" for name in sorted(names, key=str.lower)]


def is_estimator(value: Any) -> bool:
    """Return whether `value` is a class that predicts or transforms."""
    return any(hasattr(value, method) for method in ("fit", "predict"))


def is_data_class(value: Any) -> bool:
    """Return whether `value` is a class and no estimator."""
    return isinstance(value, type) and not is_estimator(value)


def format_navigation() -> str:
    """Return a hidden table of contents for each row of the README's table of pages."""
    rows = re.findall(r"^\| (.+?) \| (.*\.md\)) \|$", README_PATH.read_text("utf-8"), re.MULTILINE)
    pages = {topic: "\n".join(re.findall(r"\(docs/(.+?)\.md\)", links)) for topic, links in rows}
    return "\n".join(f"```{{toctree}}\n:hidden:\n:caption: {topic}\n\n{pages[topic]}\n```" for topic in pages)


GENERATORS: dict[str, Callable[[], str]] = {
    "navigation": format_navigation,
    "commands": format_commands,
    "predict options": lambda: format_options(PredictOptions),
    "serve options": lambda: format_options(ServeOptions),
    "reading options": lambda: format_options(ReadOptions),
    "recipe options": lambda: format_options(RecipeOptions),
    "output options": lambda: format_options(OutputOptions),
    "classifiers": lambda: format_methods(get_method_classes(Classifier)),
    "regressors": lambda: format_methods(get_regressor_classes()),
    "steps": format_steps,
    "function api": lambda: format_api(list_public_names(discerna, inspect.isfunction)),
    "class api": lambda: format_api([*list_public_names(discerna, is_data_class), *RETURNED_CLASSES]),
    "estimator api": lambda: format_api(list_public_names(discerna, is_estimator)),
    "step api": lambda: format_api(list_public_names(discerna.preprocessing, is_estimator)),
}


def expand_markers(app: Sphinx, page_name: str, source: list[str]) -> None:
    """Handle the event "source-read". A page with markers depends on the code, so every build reads it."""
    source[0], marker_count = MARKER_PATTERN.subn(lambda match: GENERATORS[match[1]](), source[0])
    if marker_count:
        app.env.note_reread()


def escape_docstring(app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]) -> None:
    """Escape what reStructuredText would take for references, as in `n_components_` and `|x - z|`."""
    for index, line in enumerate(takewhile(lambda line: ">>>" not in line, lines)):
        lines[index] = REFERENCE_PATTERN.sub(lambda match: match[0] if match[1] else f"\\{match[0]}", line)


def setup(app: Sphinx) -> dict[str, bool]:
    """Register the extension."""
    app.connect("source-read", expand_markers)
    app.connect("autodoc-process-docstring", escape_docstring, priority=900)  # after napoleon
    return {"parallel_read_safe": True}
