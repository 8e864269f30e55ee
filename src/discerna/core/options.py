"""Options as frozen dataclasses, from which flags, recipe entries and forms are derived."""

import dataclasses
import difflib
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from pathlib import Path
from types import NoneType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from discerna.core.errors import DiscernaError
from discerna.core.messages import Option

_get_type_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)

_TYPE_DESCRIPTIONS = {int: "an integer", float: "a number", bool: "true or false"}


def define_option(
    default: Any,
    help: str,
    *,
    is_path: bool = False,
    is_output: bool = False,
    is_list: bool = False,
    minimum: float | None = None,
    maximum: float | None = None,
) -> Any:
    """Define a field of an options class.

    The field's type is bool, int, float, str, a Literal or a tuple of one of these, optionally `| None`.
    `is_path` marks a file name, and `is_output` one that the command writes. `is_list` marks text that
    lists values. In Python, a table, a list or an estimator may replace a path or such text. `minimum` and
    `maximum` are inclusive bounds of a number.
    """
    metadata = {
        "help": help,
        "is_path": is_path,
        "is_output": is_output,
        "accepts_table": is_path or is_list,
        "minimum": minimum,
        "maximum": maximum,
    }
    return dataclasses.field(default=default, metadata=metadata)


def parse_options[T](options_class: type[T], values: Mapping[str, Any]) -> T:
    """Build options from plain values. Unknown names, wrong types and values out of range are refused."""
    fields = {field.name: field for field in dataclasses.fields(options_class)}  # type: ignore[arg-type]
    type_hints = _get_type_hints(options_class)
    parsed = {}
    for name, value in values.items():
        if name not in fields:
            suggestions = ", ".join(difflib.get_close_matches(name, fields) or fields)
            raise DiscernaError(f"There is no option {name!r}. Did you mean one of: {suggestions}?")
        parsed[name] = _convert_value(value, type_hints[name], fields[name])
        _check_range(parsed[name], fields[name])
    for name, field in fields.items():
        if name not in parsed and field.default is field.default_factory is dataclasses.MISSING:
            raise DiscernaError(f"The option {name!r} is missing.")
    return options_class(**parsed)


def serialize_options(options: Any) -> dict[str, Any]:
    """Return the options that differ from their defaults, as plain values."""
    values = {}
    for field in dataclasses.fields(options):
        value = _serialize_value(getattr(options, field.name))
        if value is not None and value != _serialize_value(field.default):
            values[field.name] = value
    return values


def get_paths(options: Any) -> dict[str, str]:
    """Return the path options that hold a file name, by option name."""
    names = (field.name for field in dataclasses.fields(options) if field.metadata.get("is_path"))
    return {name: str(value) for name in names if isinstance(value := getattr(options, name), str | Path)}


def get_output_paths(options: Any) -> dict[str, str]:
    """Return those of `get_paths` that name a file to write."""
    names = {field.name for field in dataclasses.fields(options) if field.metadata.get("is_output")}
    return {name: path for name, path in get_paths(options).items() if name in names}


def strip_optional(type_hint: Any) -> Any:
    """Return `type_hint` without its `| None`."""
    if get_origin(type_hint) is Union:
        return next(member for member in get_args(type_hint) if member is not NoneType)
    return type_hint


def _convert_value(value: Any, type_hint: Any, field: dataclasses.Field) -> Any:
    value_type, option = strip_optional(type_hint), Option(field.name)
    if hasattr(value, "tolist") and not hasattr(value, "index"):  # NumPy values, but not a pandas Series
        value = value.tolist()
    if isinstance(value, Iterator):  # it is read twice: by the analysis, and for the recipe
        value = list(value)
    if value is None and get_origin(type_hint) is tuple:
        return ()
    if value is None or value_type is Any:
        return value
    if get_origin(value_type) is tuple:
        if isinstance(value, Mapping):
            value = [f"{key}={item}" for key, item in value.items()]
        items = value if isinstance(value, list | tuple | range) else [value]
        return tuple(_convert_value(item, get_args(value_type)[0], field) for item in items)
    if get_origin(value_type) is Literal:
        choice, choices = str(value).strip().lower(), get_args(value_type)
        if choice not in choices:
            raise DiscernaError(t"{option} must be one of {', '.join(choices)}, got {value!r}.")
        return choice
    if value_type is str:
        if isinstance(value, str | int | float | Path):
            return str(value)
        if not field.metadata.get("accepts_table"):
            raise DiscernaError(t"{option} must be text, got {value!r}.")
        return value
    if value_type is float and type(value) is int:
        return float(value)
    if type(value) is value_type or (dataclasses.is_dataclass(value_type) and isinstance(value, Mapping)):
        return value
    raise DiscernaError(t"{option} must be {_TYPE_DESCRIPTIONS.get(value_type, 'a table')}, got {value!r}.")


def _check_range(value: Any, field: dataclasses.Field) -> None:
    if value is None:
        return
    option = Option(field.name)
    minimum, maximum = field.metadata.get("minimum"), field.metadata.get("maximum")
    # The comparisons are negated so that NaN fails them.
    if minimum is not None and not value >= minimum:
        noun = _TYPE_DESCRIPTIONS[type(value)]
        raise DiscernaError(t"{option} must be {noun} of at least {minimum:,}, got {value}.")
    if maximum is not None and not value <= maximum:
        noun = _TYPE_DESCRIPTIONS[type(value)]
        raise DiscernaError(t"{option} must be {noun} of at most {maximum:,}, got {value}.")


def _serialize_value(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return serialize_options(value) or None
    if hasattr(value, "columns"):
        value = value.to_dict("index")
    if hasattr(value, "get_params") or hasattr(value, "get_n_splits"):  # a record, which cannot be run
        return " ".join(repr(value).split())
    if isinstance(value, Mapping):
        return {str(key): _serialize_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_serialize_value(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value
