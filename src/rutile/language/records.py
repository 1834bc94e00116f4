"""Dataclasses and named tuples: the classes whose instances a kernel treats as values."""

import dataclasses
import sys
import typing
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any


def is_record_class(cls: object) -> bool:
    if not isinstance(cls, type):
        return False
    return hasattr(cls, "_fields") if issubclass(cls, tuple) else dataclasses.is_dataclass(cls)


def is_record(target: object) -> bool:
    return is_record_class(type(target))


def field_names(cls: Any) -> tuple[str, ...]:
    return tuple(cls._fields if issubclass(cls, tuple) else (field.name for field in dataclasses.fields(cls)))


def fields_of(record: Any) -> tuple[Any, ...]:
    """The fields of a record, or the items of a tuple or a list."""
    if isinstance(record, tuple | list):
        return tuple(record[:] if isinstance(record, list) else tuple.__iter__(record))
    return tuple([getattr(record, name) for name in field_names(type(record))])


def assemble(cls: Any, fields: Iterable[object]) -> Any:
    """The inverse of `fields_of`. None of the class's own code runs."""
    if issubclass(cls, tuple | list):
        return list(fields) if cls is list else tuple.__new__(cls, fields)
    record = object.__new__(cls)
    for name, value in zip(field_names(cls), fields, strict=True):
        object.__setattr__(record, name, value)
    return record


def annotation_of(cls: type, field: str) -> Any:
    """What the field is annotated with; `Any` if nothing. A postponed annotation may raise anything."""
    owner = next((base for base in cls.__mro__ if field in getattr(base, "__annotations__", ())), None)
    if owner is None:
        return Any
    written = SimpleNamespace(__annotations__={"it": owner.__annotations__[field]})
    own_names = {parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())}
    module_names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    return typing.get_type_hints(written, module_names, {owner.__name__: owner, **own_names}, True)["it"]
