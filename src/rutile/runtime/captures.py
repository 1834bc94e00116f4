"""Opens a function that is passed to a kernel, so that what it holds travels as parameters.

Nothing here is converted or refused: a capture keeps its own type, and what cannot travel is a constant.
"""

import contextlib
import functools
from collections.abc import Sequence
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MethodType
from typing import Any, cast

from rutile.frontend.fingerprints import Identity, fingerprint
from rutile.frontend.host import defaults_of
from rutile.frontend.signature import CapturedSpec, ConstantSpec, FunctionSpec, MethodSpec, RecordSpec, Spec
from rutile.language import numbers, records
from rutile.language.declare import is_library
from rutile.runtime import interop
from rutile.runtime.arguments import Arguments, CapturedArgument

_MOST_NUMBERS = 32
"""A tuple of more is a table, which belongs in constant memory."""


@dataclass(frozen=True)
class StandInSpec(ConstantSpec):
    """A constant that stands for an argument of a saved kernel, and for the scalars that came with that."""

    scalars: tuple[object, ...]


def constant(value: Any) -> Spec:
    return ConstantSpec(_code_key(value) if is_told_by_code(value) else fingerprint(value), value)


def is_told_by_code(value: object) -> bool:
    """A lambda written in a call is a new object every time, and should not be compiled every time."""
    return isinstance(value, FunctionType) and _is_plain(value) and not any(_held(value))


def _code_key(function: FunctionType) -> tuple[Identity, Identity]:
    return Identity(function.__code__), Identity(function.__globals__)


def spec_of(name: str, value: Any, arguments: Arguments, within: Sequence[object] = ()) -> Spec:
    """`within` has what holds the value, which may be the value itself, as for a recursive function."""

    def each(suffixes: Sequence[str], items: Sequence[object]) -> tuple[Spec, ...]:
        pairs = zip(suffixes, items, strict=True)
        return tuple([spec_of(name + suffix, item, arguments, (*within, value)) for suffix, item in pairs])

    cls = type(value)
    if (number_type := numbers.of_class(cls)) and (cls is not int or value in number_type.part.limits):
        return CapturedSpec(arguments.add_number(value, number_type), value)
    if interop.is_array(value):
        spec = arguments.add_array(name, value)
        arguments.arrays[-1] = CapturedArgument(*arguments.arrays[-1])
        return spec
    if any(value is outer for outer in within):
        return constant(value)
    if cls is FunctionType and _is_plain(value):
        captures, defaults = _held(value)
        if captures or defaults:
            items = each([f".{held}" for held in (*captures, *defaults)], [*captures.values(), *defaults.values()])
            key = _code_key(value)
            return FunctionSpec(key, _emptied(key), tuple(captures), tuple(defaults), items)
    elif cls is MethodType:
        return MethodSpec((), (constant(value.__func__), *each([""], [value.__self__])))
    elif cls is functools.partial:
        suffixes = ["", *records.suffixes(tuple, len(value.args)), *(f".{keyword}" for keyword in value.keywords)]
        return MethodSpec(tuple(value.keywords), each(suffixes, [value.func, *value.args, *value.keywords.values()]))
    elif (records.is_record(value) and not records.hidden_state(value)) or (cls in (tuple, list) and _is_short(value)):
        fields = records.fields_of(value)
        return RecordSpec(cls, each(records.suffixes(cls, len(fields)), fields))
    elif callable(value) and _is_functor_class(cls) and _is_short(list(vars(value).values())):
        held = vars(value)
        return RecordSpec(cls, each([f".{attribute}" for attribute in held], list(held.values())), tuple(held))
    return constant(value)


def _is_functor_class(cls: type) -> bool:
    """Whether an instance is no more than its attributes, and the class no more than methods and constants."""
    members = {name: member for base in reversed(cls.__mro__[:-1]) for name, member in vars(base).items()}
    call = members.get("__call__")
    if not isinstance(call, FunctionType) or is_library(call) or not members.pop("__dict__", None):
        return False
    members.pop("__weakref__", None)
    descriptors = (member for member in members.values() if hasattr(type(member), "__get__"))
    return (
        not records.is_record_class(cls)
        and members.keys().isdisjoint(("__getattr__", "__getattribute__", "__new__"))
        and all(isinstance(member, FunctionType | staticmethod | classmethod) for member in descriptors)
    )


def _is_plain(function: FunctionType) -> bool:
    """Whether it is the user's, and has no attributes of its own that kernel code could read."""
    return not is_library(function) and vars(function).keys() <= {"__wrapped__"}


def _is_short(items: Sequence[object]) -> bool:
    pending, count = list(items), 0
    while pending and count + len(pending) <= _MOST_NUMBERS:
        item = pending.pop()
        count += 1
        pending += item if isinstance(item, tuple | list) else ()
    return not pending


def _held(function: FunctionType) -> tuple[dict[str, object], dict[str, object]]:
    """Its captures that are set, and its defaults."""
    code, captures = function.__code__, {}
    for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            captures[name] = cell.cell_contents
    return captures, defaults_of(function)


@functools.lru_cache(maxsize=256)
def _emptied(key: tuple[Identity, Identity]) -> FunctionType:
    code, namespace = cast(tuple[CodeType, dict[str, Any]], [part.object for part in key])
    return FunctionType(code, namespace, closure=tuple(CellType() for _ in code.co_freevars))
