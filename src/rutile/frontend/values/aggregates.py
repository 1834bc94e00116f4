"""Tuples, records, ranges and slices."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from rutile.frontend.values.arrays import View
from rutile.frontend.values.leaves import Value, an_instance
from rutile.language import records


@dataclass(frozen=True, eq=False)
class Tuple(Value):
    """A tuple, a named tuple, or a list, which a kernel can read but not change."""

    items: tuple[Value, ...]
    python_class: type = tuple
    shape_of: View | None = None

    @property
    def parts(self) -> Sequence[Value]:
        return self.items

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Tuple(tuple(parts), self.python_class)

    @property
    def structure(self) -> Hashable:
        return self.python_class, len(self.items)

    @property
    def plain_class(self) -> type:
        """The class of its slices."""
        return list if self.python_class is list else tuple

    def __str__(self) -> str:
        if self.python_class is not self.plain_class:
            return an_instance(self.python_class)
        return f"a {self.python_class.__name__} of {len(self.items)} item{'s' * (len(self.items) != 1)}"


class Record(Value):
    """An instance of a dataclass."""

    def __init__(self, python_class: type, fields: Sequence[Value]) -> None:
        self.python_class = python_class
        self._fields = fields

    @property
    def parts(self) -> Sequence[Value]:
        return self._fields

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Record(self.python_class, tuple(parts))

    @property
    def structure(self) -> Hashable:
        return self.python_class

    def __str__(self) -> str:
        return an_instance(self.python_class)


def record(cls: type, fields: Sequence[Value]) -> Value:
    """An instance of a record class, a tuple or a list."""
    return Tuple(tuple(fields), cls) if issubclass(cls, tuple | list) else Record(cls, tuple(fields))


def record_class(value: Value) -> type | None:
    """The class of a dataclass or a named tuple; None for any other value."""
    return (
        value.python_class
        if isinstance(value, Record | Tuple) and records.is_record_class(value.python_class)
        else None
    )


@dataclass(frozen=True, eq=False)
class _StartStopStep(Value):
    start: Value
    stop: Value
    step: Value

    @property
    def parts(self) -> Sequence[Value]:
        return self.start, self.stop, self.step

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return type(self)(*parts)


class Range(_StartStopStep):
    """A `range` of three `int`s."""


class Slice(_StartStopStep):
    """A `slice` of integers or `None`s."""
