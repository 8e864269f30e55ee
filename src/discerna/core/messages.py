"""Messages that name options, so that each front end can spell the names in its own way."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from string.templatelib import Template, convert
from typing import Any, Self

from discerna.core.quoting import quote_argument


@dataclass(frozen=True)
class Option:
    """A reference in a message to an option, and optionally to a value of it."""

    name: str
    value: str | int | float | None = None


type OptionFormatter = Callable[[Option], str]
type Text = str | Template


class Message(str):
    """A string that keeps its references to options. Its value spells them as Python keywords.

    Build it from template strings, which may interpolate an `Option`, another message or a
    `DiscernaError`. String operations such as `+`, `join` and f-strings lose the references.

    Examples
    --------
    >>> message = Message(t"Name the class column with {Option('label')}.")
    >>> message
    'Name the class column with label=.'
    >>> format_message(message, format_flag)
    'Name the class column with --label.'
    """

    parts: tuple[str | Option, ...]

    def __new__(cls, *pieces: Text | Option) -> Self:
        parts = tuple(part for piece in pieces for part in _iterate_parts(piece) if part != "")
        words = [format_keyword(part) if isinstance(part, Option) else part for part in parts]
        if parts and isinstance(parts[0], Option):
            words[0] = words[0].removesuffix("=")  # the subject of a sentence: "repeats must be ..."
        message = super().__new__(cls, "".join(words))
        message.parts = parts
        return message

    @property
    def option_names(self) -> tuple[str, ...]:
        """The names of the options that the message refers to."""
        return tuple(dict.fromkeys(part.name for part in self.parts if isinstance(part, Option)))

    def __reduce__(self) -> tuple[type[Self], tuple[str | Option, ...]]:
        return type(self), self.parts


def format_keyword(option: Option) -> str:
    """Spell an option as a Python keyword argument."""
    return f"{option.name}=" if option.value is None else f"{option.name}={option.value!r}"


def format_flag(option: Option) -> str:
    """Spell an option as a command-line flag."""
    name = option.name.replace("_", "-")
    if isinstance(option.value, bool):
        return f"--{name}" if option.value else f"--no-{name}"
    return f"--{name}" if option.value is None else f"--{name} {quote_argument(str(option.value))}"


def format_message(message: str, format_option: OptionFormatter | None) -> str:
    """Return `message` with its options spelled by `format_option`, or as Python keywords if that is None."""
    if format_option is None or not isinstance(message, Message):
        return str(message)
    return "".join(format_option(part) if isinstance(part, Option) else part for part in message.parts)


def join_messages(pieces: Iterable[Text | Option], separator: str = " ") -> Message:
    """Join the non-empty pieces, keeping their references to options."""
    joined = [item for piece in pieces if piece for item in (separator, piece)]
    return Message(*joined[1:])


def _iterate_parts(value: Any, format_spec: str = "") -> Iterator[str | Option]:
    match value:
        case Option():
            yield value
        case Message():
            yield from value.parts
        case Exception(args=[Message() as message]):
            yield from message.parts
        case Template():
            for item in value:
                if isinstance(item, str):
                    yield item
                else:
                    yield from _iterate_parts(convert(item.value, item.conversion), item.format_spec)
        case _:
            yield format(value, format_spec)
