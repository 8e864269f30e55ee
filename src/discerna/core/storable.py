"""Declaration of the types that an archive may contain, each with a stable id and a field list."""

import dataclasses
import inspect
from annotationlib import Format
from collections.abc import Callable, Collection
from functools import cached_property

_VALIDATION_ATTRIBUTES = ("n_features_in_", "feature_names_in_")
"""Set by scikit-learn's input validation, so absent from an estimator fitted on validated arrays."""


@dataclasses.dataclass(frozen=True)
class StoredType:
    """The stored form of a class. See `storable` for the meaning of the fields."""

    cls: type
    type_id: str
    fitted: tuple[str, ...]
    optional: tuple[str, ...]

    @cached_property
    def required(self) -> tuple[str, ...]:
        """The fields of every instance: those of a dataclass, or an estimator's constructor parameters."""
        if dataclasses.is_dataclass(self.cls):
            return tuple(field.name for field in dataclasses.fields(self.cls))
        # Evaluating the annotations would trigger lazy imports.
        return tuple(inspect.signature(self.cls, annotation_format=Format.STRING).parameters)

    @cached_property
    def field_names(self) -> tuple[str, ...]:
        """All declared fields, in the order in which they are written."""
        return (*self.required, *self.fitted, *self.optional)

    def check_fields(self, names: Collection[str]) -> None:
        """Raise ValueError unless `names` are the fields of an instance, fitted or unfitted."""
        is_fitted = any(name in names for name in self.fitted)
        expected = (*self.required, *self.fitted) if is_fitted else self.required
        problems = []
        if missing := [name for name in expected if name not in names]:
            problems.append(f"missing fields {missing}")
        if unknown := [name for name in names if name not in self.field_names]:
            problems.append(f"undeclared fields {unknown}")
        if problems:
            raise ValueError(f"type {self.type_id!r} has {' and '.join(problems)}")


STORED_TYPES: dict[str, StoredType] = {}
"""The declarations of the modules imported so far, by type id."""


def storable[T: type](
    type_id: str, *, fitted: tuple[str, ...] = (), optional: tuple[str, ...] = ()
) -> Callable[[T], T]:
    """Declare how a dataclass or an estimator is stored in an archive.

    The fields of a dataclass and the constructor parameters of an estimator are always stored.
    Attributes with a leading underscore and cached properties are caches, and are never stored.
    Subclasses do not inherit the declaration.

    Parameters
    ----------
    type_id : str
        The name of the type in archives. It must not change when the class is renamed or moved.
    fitted : tuple of str, default=()
        The attributes that `fit` always sets. An unfitted estimator has none of them.
    optional : tuple of str, default=()
        The attributes that `fit` sets only for some parameter values. `n_features_in_` and
        `feature_names_in_` are added for every estimator.

    Returns
    -------
    callable
        The class decorator.
    """

    def register_type(cls: T) -> T:
        previous = STORED_TYPES.get(type_id)
        # Reloading a module declares the same class again.
        if previous is not None and _get_qualified_name(previous.cls) != _get_qualified_name(cls):
            raise ValueError(f"type_id {type_id!r} is already used by {_get_qualified_name(previous.cls)}.")
        implicit = () if dataclasses.is_dataclass(cls) else _VALIDATION_ATTRIBUTES
        STORED_TYPES[type_id] = StoredType(cls, type_id, fitted, (*optional, *implicit))
        cls._stored_type = STORED_TYPES[type_id]  # type: ignore[attr-defined]
        return cls

    return register_type


def get_stored_type(cls: type) -> StoredType | None:
    """Return the declaration of exactly the class `cls`, or None if it has none."""
    return vars(cls).get("_stored_type")


def _get_qualified_name(cls: type) -> str:
    return f"{cls.__module__}.{cls.__qualname__}"
