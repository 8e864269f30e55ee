"""The commands and their flags, derived from the options classes."""

import dataclasses
import inspect
from collections.abc import Callable
from functools import partial
from typing import Annotated, Any, get_type_hints

from cyclopts import App, Group, Parameter

import discerna
from discerna.cli.analyze import run_command, run_recipe_file
from discerna.cli.options import OutputOptions, PredictOptions, ServeOptions
from discerna.cli.predict import run_prediction
from discerna.cli.serve import serve_workbench
from discerna.commands.recipe import RecipeOptions
from discerna.commands.registry import COMMANDS, get_options_class
from discerna.core.options import parse_options
from discerna.io.options import ReadOptions

_DATA_HELP = "A table, a directory of spectra, or an example such as example:iris or example:wine."
_MODEL_HELP = "A model.discerna file, or a MATLAB .fis file."
_TRAINING_DATA_HELP = f"{_DATA_HELP} Several are stacked, with their columns matched by name or axis."


def build_app() -> App:
    """Build the `discerna` command."""
    app = App(
        name="discerna",
        help=discerna.__doc__,
        version=discerna.__version__,
        help_format="plaintext",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    subcommands = {}
    for name, command in COMMANDS.items():
        groups = {
            "Analysis": get_options_class(name),
            "Reading": ReadOptions,
            "Recipe": RecipeOptions,
            "Output": OutputOptions,
        }
        arguments = {"model": _MODEL_HELP} if command.takes_model else {"*data": _TRAINING_DATA_HELP}
        subcommands[name] = _make_subcommand(partial(run_command, name), command.summary, arguments, groups)
    subcommands["predict"] = _make_subcommand(
        run_prediction,
        "Apply a saved model to new samples.",
        {"model": _MODEL_HELP, "data": _DATA_HELP},
        {"Output": PredictOptions, "Reading": ReadOptions},
    )
    subcommands["run"] = _make_subcommand(
        run_recipe_file,
        "Repeat an analysis from its recipe.",
        {"recipe": "A recipe.toml."},
        {"Output": OutputOptions},
    )
    subcommands["serve"] = _make_subcommand(
        serve_workbench,
        "Open the workbench in the browser.",
        {"directory?": "Where the projects are saved. By default in your data directory."},
        {"Server": ServeOptions},
    )
    for index, (name, subcommand) in enumerate(subcommands.items()):
        app.command(subcommand, name=name, sort_key=index)
    return app


def _make_subcommand(
    handler: Callable[..., None], summary: str, arguments: dict[str, str], groups: dict[str, type]
) -> Callable[..., None]:
    """Return a function with a flag for each field of the options classes in `groups`.

    It calls `handler` with the positional `arguments` (name to help text) and one instance of each class.
    A sole argument whose name starts with * takes one or more values, which it passes as a tuple. One whose
    name ends with ? is optional.
    """
    is_variadic = next(iter(arguments), "").startswith("*")

    def call_handler(*values: str | None, **flags: Any) -> None:
        values += (None,) * (len(arguments) - len(values))
        options = (_select_options(options_class, flags) for options_class in groups.values())
        handler(*([values] if is_variadic else values), *options)

    kind = inspect.Parameter.VAR_POSITIONAL if is_variadic else inspect.Parameter.POSITIONAL_ONLY
    parameters = [
        inspect.Parameter(
            name.strip("*?"),
            kind,
            default=None if name.endswith("?") else inspect.Parameter.empty,
            annotation=Annotated[str | None, Parameter(help=help, required=not name.endswith("?"))],
        )
        for name, help in arguments.items()
    ]
    for index, (title, options_class) in enumerate(groups.items()):
        parameters += _make_flags(options_class, Group(title, sort_key=index))
    call_handler.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call_handler.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    call_handler.__doc__ = summary
    return call_handler


def _select_options(options_class: type, flags: dict[str, Any]) -> Any:
    names = {field.name for field in dataclasses.fields(options_class)}
    return parse_options(options_class, {name: value for name, value in flags.items() if name in names})


def _make_flags(options_class: type, group: Group) -> list[inspect.Parameter]:
    type_hints = get_type_hints(options_class)
    flags = []
    for field in dataclasses.fields(options_class):
        presentation = Parameter(
            help=field.metadata["help"],
            group=group,
            negative=None if field.default is True else (),
            show_default=field.default not in (None, (), "") and not isinstance(field.default, bool),
        )
        annotation = Annotated[type_hints[field.name], presentation]  # type: ignore[valid-type, name-defined]
        flags.append(
            inspect.Parameter(
                field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation
            )
        )
    return flags
