"""Frozen dataclasses as JSON files that are replaced atomically and hold no absolute path."""

import dataclasses
import hashlib
import json
import logging
import os
import time
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from pathlib import Path
from threading import Lock
from typing import Any, get_args, get_origin, get_type_hints

from discerna.core.files import write_atomically
from discerna.core.options import strip_optional

DECODING_ERRORS = (OSError, ValueError, TypeError, LookupError, AttributeError)
"""What reading a missing or corrupt document raises."""
_PATH_KEY = "$path"
_get_type_hints: Callable[[Any], dict[str, Any]] = cache(get_type_hints)


def encode_value(value: Any, root: Path) -> Any:
    """Return `value` as JSON values, with default fields omitted and paths made relative to `root`."""
    if dataclasses.is_dataclass(value):
        value = {
            field.name: getattr(value, field.name)
            for field in dataclasses.fields(value)
            if getattr(value, field.name) != field.default
        }
    if isinstance(value, Mapping):
        return {key: encode_value(item, root) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode_value(item, root) for item in value]
    if isinstance(value, str) and value.startswith(prefix := f"{root}{os.sep}"):
        return {_PATH_KEY: value.removeprefix(prefix).replace(os.sep, "/")}
    return value


def decode_value(value: Any, type_hint: Any, root: Path) -> Any:
    """Invert `encode_value`. Lists become tuples, and objects the dataclass `type_hint` or a frozendict."""
    type_hint = strip_optional(getattr(type_hint, "__value__", type_hint))
    arguments = get_args(type_hint)
    if isinstance(value, list):
        is_fixed_length = (
            get_origin(type_hint) is tuple and len(arguments) == len(value) and ... not in arguments
        )
        item_types = arguments if is_fixed_length else [arguments[0] if arguments else Any] * len(value)
        return tuple(decode_value(item, item_type, root) for item, item_type in zip(value, item_types))
    if not isinstance(value, dict):
        return value
    if dataclasses.is_dataclass(type_hint):
        hints = _get_type_hints(type_hint)
        return type_hint(**{name: decode_value(item, hints[name], root) for name, item in value.items()})  # type: ignore[operator]
    if value.keys() == {_PATH_KEY}:
        return resolve_inside(root / value[_PATH_KEY], root)
    item_type = arguments[1] if arguments else Any
    return frozendict({key: decode_value(item, item_type, root) for key, item in value.items()})


def resolve_inside(path: str | Path, root: Path) -> str:
    """Return the normalized `path`. Raise ValueError if it is outside `root`."""
    if not Path(normalized := os.path.normpath(path)).is_relative_to(root):
        raise ValueError(f"{Path(path).name} is outside the project")
    return normalized


def flush_file(path: Path) -> None:
    """Write the file to the disk, so that it survives a power failure."""
    with path.open("rb+") as stream:
        os.fsync(stream)


def write_text(path: Path, text: str) -> None:
    """Replace the file at `path` atomically and durably."""
    with write_atomically(path) as temporary_path:
        temporary_path.write_text(text, encoding="utf-8")
        flush_file(temporary_path)


class DocumentSet[T]:
    """Values of one dataclass by key, with one file each in the subdirectory `name` of `root`."""

    def __init__(self, root: Path, name: str, value_type: type[T]) -> None:
        self._root, self._directory = root, root / name
        self._lock = Lock()
        self._directory.mkdir(exist_ok=True)
        documents = []
        for path in self._directory.glob("[!.]*.json"):
            try:
                document = json.loads(path.read_bytes())
                value = decode_value(document["value"], value_type, root)
                documents.append((int(document["saved"]), path, value))
            except DECODING_ERRORS as error:
                logging.getLogger(__name__).warning("Skipping the corrupt file %s: %r", path, error)
        self._values: dict[Path, T] = {path: value for _, path, value in sorted(documents)}

    def get_value(self, key: Hashable) -> T | None:
        """Return the value that was saved under `key`, if any."""
        return self._values.get(self._get_path(key))

    def list_values(self) -> list[T]:
        """Return the values, the most recently saved first."""
        with self._lock:
            return list(reversed(self._values.values()))

    def save_value(self, key: Hashable, value: T) -> None:
        """Write `value` under `key`."""
        path = self._get_path(key)
        with self._lock:
            write_text(path, json.dumps({"saved": time.time_ns(), "value": encode_value(value, self._root)}))
            self._values.pop(path, None)
            self._values[path] = value

    def delete_value(self, key: Hashable) -> None:
        """Delete the value that was saved under `key`, if any."""
        path = self._get_path(key)
        with self._lock:
            path.unlink(missing_ok=True)
            self._values.pop(path, None)

    def _get_path(self, key: Hashable) -> Path:
        digest = hashlib.sha256(json.dumps(encode_value(key, self._root)).encode()).hexdigest()
        return self._directory / f"{digest[:16]}.json"
