"""The actions that change the options of a draft."""

from collections.abc import Iterable
from typing import Any

from discerna.commands.registry import COMMANDS, get_options_class
from discerna.core.base import Classifier, EstimatorMetadata, Parameter
from discerna.estimators.registry import get_method_classes, get_regressor_classes
from discerna.workbench.drafts import FormValues, set_form_value
from discerna.workbench.labels import get_label
from discerna.workbench.tab import Tab


def choose_command(tab: Tab, commands: tuple[str, ...]) -> None:
    """Select the first of `commands` that can apply the fixed steps, or else the first."""
    tab.update_data("choose a question", merge=True, command=min(commands, key=tab.data.ignores_steps))


def set_option(tab: Tab, command: str, name: str, value: Any) -> None:
    """Set an option of `command`. A change of method drops the fixed parameters that it does not have."""
    description = f"change “{get_label(name)}”"
    if name == "preprocess":
        tab.update_data(description, merge=True, preprocess=tuple(value or ()))
        return
    previous_values = tab.data.get_form(command)
    values = set_form_value(previous_values, name, value)
    if get_selected_methods(command, values) != get_selected_methods(command, previous_values):
        names = _get_declared_parameters(command, values)
        assignments = [item for item in values.get("set", ()) if item.partition("=")[0] in names]
        values = set_form_value(values, "set", assignments)
    tab.update_data(description, merge=True, forms=tab.data.forms | {command: values})


def set_common_option(tab: Tab, name: str, value: Any) -> None:
    """Set an option that all commands share."""
    common = set_form_value(tab.data.common, name, value)
    tab.update_data(f"change “{get_label(name)}”", merge=True, common=common)


def set_method_parameter(tab: Tab, command: str, name: str, value: Any) -> None:
    """Fix a parameter of the selected methods at `value`, or tune it if that is empty."""
    values = tab.data.get_form(command)
    values = set_form_value(values, "set", set_fixed_value(values.get("set", ()), name, value))
    tab.update_data(f"change “{get_label(name)}”", merge=True, forms=tab.data.forms | {command: values})


def get_fixed_value(assignments: Iterable[str], name: str) -> str | None:
    """Return the value that the name=value `assignments` give the parameter `name`."""
    return dict(assignment.partition("=")[::2] for assignment in assignments).get(name)


def set_fixed_value(assignments: Iterable[str], name: str, value: Any) -> list[str]:
    """Return the assignments with the parameter `name` fixed at `value`, or tuned if that is empty."""
    other_assignments = [assignment for assignment in assignments if assignment.partition("=")[0] != name]
    return other_assignments if value in (None, "") else [*other_assignments, f"{name}={value}"]


def get_method_metadata(command: str) -> dict[str, EstimatorMetadata]:
    """Return the metadata of the methods that a command can use, by name."""
    classes = get_regressor_classes() if COMMANDS[command].is_regression else get_method_classes(Classifier)
    return {name: method_class.metadata for name, method_class in classes.items()}


def get_selected_methods(command: str, values: FormValues) -> tuple[str, ...]:
    """Return the methods that the form `values` selects. Empty if the command chooses."""
    method = values.get("method", getattr(get_options_class(command), "method", None))
    return (method,) if isinstance(method, str) else tuple(method or values.get("methods", ()))


def list_method_parameters(command: str, values: FormValues) -> list[Parameter]:
    """Return the parameters that the form offers besides the command's own options."""
    parameters = _get_declared_parameters(command, values)
    # A recipe may fix a parameter that no selected method declares.
    fixed_names = [assignment.partition("=")[0] for assignment in values.get("set", ())]
    for name in fixed_names:
        parameters.setdefault(name, Parameter(name, "Fixed by the recipe.", str))
    options_class = get_options_class(command)
    return [
        item for name, item in parameters.items() if name in fixed_names or not hasattr(options_class, name)
    ]


def _get_declared_parameters(command: str, values: FormValues) -> dict[str, Parameter]:
    metadata_by_name = get_method_metadata(command)
    return {
        parameter.name: parameter
        for name in get_selected_methods(command, values)
        if name in metadata_by_name
        for parameter in metadata_by_name[name].parameters
    }
