"""Dataclasses and named tuples: the classes whose instances a kernel treats as values."""

import dataclasses
import enum
import functools
import sys
import typing
from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any


def is_record_class(cls: object) -> bool:
    if not isinstance(cls, type) or issubclass(cls, enum.Enum):
        return False
    return hasattr(cls, "_fields") if issubclass(cls, tuple) else dataclasses.is_dataclass(cls)


def is_record(target: object) -> bool:
    return is_record_class(type(target))


@functools.lru_cache(maxsize=1024)
def field_names(cls: Any) -> tuple[str, ...]:
    return tuple(cls._fields if issubclass(cls, tuple) else (field.name for field in dataclasses.fields(cls)))


def suffixes(cls: type, count: int) -> list[str]:
    """How each field of a record, or each item of a tuple or a list, is written after its name."""
    return [f".{name}" for name in field_names(cls)] if is_record_class(cls) else [f"[{at}]" for at in range(count)]


def fields_of(record: Any) -> tuple[Any, ...]:
    """The fields of a record, or the items of a tuple or a list."""
    if isinstance(record, tuple | list):
        return tuple(record[:] if isinstance(record, list) else tuple.__iter__(record))
    return tuple([getattr(record, name) for name in field_names(record.__class__)])


def assemble(cls: Any, fields: Iterable[object]) -> Any:
    """The inverse of `fields_of`. None of the class's own code runs."""
    if issubclass(cls, tuple | list):
        return list(fields) if cls is list else tuple.__new__(cls, fields)
    record = object.__new__(cls)
    for name, value in zip(field_names(cls), fields, strict=True):
        object.__setattr__(record, name, value)
    return record


def hidden_state(record: object) -> tuple[str, str] | None:
    """An attribute that keeps the record's fields from standing for it, and why."""
    cls: Any = type(record)
    names = field_names(cls)
    for name in names:
        if not hasattr(record, name):
            return name, "is not set"
    for name in getattr(record, "__dict__", ()):
        if name not in names and hasattr(cls, name) and not isinstance(getattr(cls, name), functools.cached_property):
            return name, f"hides `{cls.__name__}.{name}` but is no field, so a kernel would not see it: annotate it"
    return None


def annotation_of(cls: type, field: str, type_arguments: tuple[Any, ...] = ()) -> Any:
    """The field's annotation in `cls[type_arguments]`, or `Any`. A postponed annotation may raise anything."""
    owner = next((base for base in cls.__mro__ if field in getattr(base, "__annotations__", ())), None)
    if owner is None:
        return Any
    written = SimpleNamespace(__annotations__={"it": owner.__annotations__[field]})
    own_names = {parameter.__name__: parameter for parameter in getattr(owner, "__type_params__", ())}
    module_names = getattr(sys.modules.get(owner.__module__), "__dict__", {})
    hint = typing.get_type_hints(written, module_names, {owner.__name__: owner, **own_names}, True)["it"]
    given = dict(zip(getattr(cls, "__parameters__", ()), type_arguments, strict=False))
    if isinstance(hint, typing.TypeVar):
        return given.get(hint, hint)
    parameters = getattr(hint, "__parameters__", ()) if given and typing.get_origin(hint) else ()
    return hint[tuple(given.get(parameter, parameter) for parameter in parameters)] if parameters else hint
