"""Arrays of records and enums, which keep an `Array` for each number in an element, and the parts of one element."""

from __future__ import annotations

import enum
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rutile.devices.sanitizer import places
from rutile.devices.sanitizer.arrays import Array, Storage
from rutile.devices.sanitizer.indices import checked_slice, position
from rutile.devices.sanitizer.protocols import own_method
from rutile.devices.sanitizer.views import View, field_position
from rutile.diagnostics.errors import CompileError
from rutile.diagnostics.span import Span
from rutile.language import numbers, records
from rutile.language.layouts import ElementType, EnumType, RecordType
from rutile.language.numbers import NumberType

Path = tuple[str | int, ...]
"""Leads from an element to one of its numbers, by names in the dtype and positions in subarrays."""


def build(type: ElementType, make: Callable[[NumberType, Path], Array], path: Path = (), field: str = "") -> Storage:
    if isinstance(type, RecordType):
        count = len(type.members)
        steps: Path = type.names or tuple(range(count))
        parts = zip(type.members, steps, records.suffixes(type.python_class, count), strict=True)
        return Records(type, [build(member, make, (*path, step), field + suffix) for member, step, suffix in parts])
    array = make(type.storage if isinstance(type, EnumType) else type, path)
    array.field = field
    return Members(type, array) if isinstance(type, EnumType) else array


def _cannot_store(value: Any, type: ElementType, help: str) -> CompileError:
    given = f"a tuple of {len(value)}" if value.__class__ is tuple else f"a value of type `{value.__class__.__name__}`"
    return CompileError(f"cannot store {given} where a `{type}` belongs", help=help)


class Members(Storage):
    type: EnumType

    def __init__(self, type: EnumType, values: Array) -> None:
        self.type, self.shape, self.host, self._values = type, values.shape, values.host, values

    def load(self, at: int, span: Span | None) -> Any:
        return self.type.python_class(int(self._values.load(at, span)))

    def store(self, at: int, value: Any, span: Span | None) -> None:
        if isinstance(value, enum.Enum):
            if type(value) is not self.type.python_class:
                raise _cannot_store(value, self.type, f"store a member of `{self.type}`")
            value = value.value
        self._values.store(at, value, span)

    def peek(self, at: int) -> Any:
        return self._values.peek(at)

    def arrays(self) -> list[Array]:
        return [self._values]


class Records(Storage):
    type: RecordType

    def __init__(self, type: RecordType, members: list[Storage]) -> None:
        self.type, self.shape, self.host, self._members = type, members[0].shape, members[0].host, members
        self.attributes = dict(zip(type.attributes, members, strict=False))

    def load(self, at: int, span: Span | None) -> Any:
        span = span or places.innermost_span()
        return records.assemble(self.type.python_class, [member.load(at, span) for member in self._members])

    def store(self, at: int, value: Any, span: Span | None) -> None:
        span = span or places.innermost_span()
        for member, field in zip(self._members, self._fields_in(value), strict=True):
            member.store(at, field, span)

    def _fields_in(self, value: Any) -> tuple[Any, ...]:
        """As in NumPy, a tuple gives the fields in order, and a number goes to them all."""
        count = len(self._members)
        is_own = type(value) is self.type.python_class or (self.type.is_anonymous and records.is_record(value))
        if (is_own or isinstance(value, tuple | list)) and len(fields := records.fields_of(value)) == count:
            return fields
        if numbers.of_number(value):
            return (value,) * count
        raise _cannot_store(value, self.type, f"store a `{self.type}`, or a tuple of {count} items")

    def member(self, position: int) -> Storage:
        return self._members[position]

    def peek(self, at: int) -> Any:
        return tuple(member.peek(at) for member in self._members)

    def arrays(self) -> list[Array]:
        return [array for member in self._members for array in member.arrays()]


def field_of(values: np.ndarray[Any, Any], path: Path) -> np.ndarray[Any, Any]:
    """One number of each element of a NumPy array, in place."""
    every_axis: Any = (slice(None),) * values.ndim
    for step in path:
        values = values[step if isinstance(step, str) else (*every_axis, step, ...)]
    return values


class Part:
    """A record or a field in an array, not yet read. Only the next step of a chain such as `a[i].pos.x` sees one."""

    __slots__ = ("_at", "_storage")

    def __init__(self, storage: Any, at: int) -> None:
        self._storage, self._at = storage, at

    def load(self, span: Span | None) -> Any:
        return self._storage.load(self._at, span)

    def store(self, value: Any, span: Span | None) -> None:
        self._storage.store(self._at, value, span)

    def reached(self, span: Span | None) -> Any:
        """Itself if it has parts, else its value."""
        return self if type(self._storage) is Records else self.load(span)

    def attribute(self, name: str) -> Part | None:
        member = self._storage.attributes.get(name)
        return member and Part(member, self._at)

    def has_item(self, index: Any) -> bool:
        """Whether the subscript picks fields, and so needs none of the class's own code."""
        cls = self._storage.type.python_class
        return (type(index) is str or issubclass(cls, tuple)) and not own_method(cls, "__getitem__")

    def item(self, index: Any) -> Part:
        type = self._storage.type
        if isinstance(index, tuple) and index:  # a field with several axes
            return functools.reduce(Part._along_axis, index, self)
        if isinstance(index, str):
            return Part(self._storage.member(field_position(type, index)), self._at)
        return Part(self._storage.member(position(index, len(type.members), "a tuple of length")), self._at)

    def _along_axis(self, index: Any) -> Part:
        if type(self._storage) is not Records:
            raise CompileError("too many indices for this field")
        return self.item(index)

    def _sliced(self, index: slice) -> list[Part]:
        return [self.item(at) for at in range(len(self._storage.type.members))[checked_slice(index)]]

    def get(self, index: Any, span: Span | None) -> Any:
        if type(index) is slice:
            return tuple([part.load(span) for part in self._sliced(index)])
        return self.item(index).load(span)

    def set(self, index: Any, value: Any, span: Span | None) -> None:
        if type(index) is slice:
            raise CompileError("cannot assign to a slice of an element", help="assign to each item, or to all of it")
        self.item(index).store(value, span)


def reach_into(view: View, index: Any, span: Span | None) -> Any:
    at = view.element(index)
    return view.subview(index) if at is None else Part(*view.array.locate(at)).reached(span)
