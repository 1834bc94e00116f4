"""The base of all values, and constants, numbers and members of enums."""

from __future__ import annotations

import builtins
import enum
import functools
import reprlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from types import ModuleType
from typing import Any, ClassVar

from rutile.frontend.fingerprints import fingerprint
from rutile.ir import values as ir
from rutile.ir.types import ArrayType
from rutile.language import numbers
from rutile.language.numbers import NumberType

_NUMBER = "number"  # the kind of every number


class Value:
    advice: ClassVar[str | None] = None  # for when it stands where a number is needed

    @property
    def parts(self) -> Sequence[Value]:
        return ()

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return self

    @property
    def structure(self) -> Hashable:
        """Values of one class merge part by part if this is equal."""
        return len(self.parts)

    @property
    def number_type(self) -> NumberType | None:
        return None

    @property
    def kind(self) -> Hashable:
        """Values of one kind merge into one of that kind, and values of several into a `Union`."""
        return _NUMBER if self.number_type else (self.__class__.__name__, self.structure)

    def walk(self) -> Iterator[Value]:
        yield self
        for part in self.parts:
            yield from part.walk()

    def __str__(self) -> str:
        """What messages call it."""
        return f"a {type(self).__name__.lower()}"


def _a_number(type: NumberType) -> str:
    return f"{'an' if type.name.startswith(('i', 'f1', 'f3', 'f6', 'f8', 'n')) else 'a'} `{type}`"


@dataclass(frozen=True, eq=False)
class Constant(Value):
    """A Python object that is known now: a number, `None`, a string, a function, a module."""

    object: object

    @functools.cached_property
    def number_type(self) -> NumberType | None:
        return numbers.of_number(self.object)

    @property
    def kind(self) -> Hashable:
        return _NUMBER if self.number_type else enum_class(self) or fingerprint(self.object)

    def __str__(self) -> str:
        if isinstance(self.object, enum.Enum):
            return f"`{type(self.object).__name__}.{self.object.name}`"
        if self.number_type:
            return _a_number(self.number_type)
        if self.object is None or isinstance(self.object, str):
            return f"`{reprlib.repr(self.object)}`"
        if isinstance(self.object, ModuleType | type) or (callable(self.object) and hasattr(self.object, "__name__")):
            return f"`{self.object.__name__.rpartition('.')[2]}`"
        return f"an object of type `{type(self.object).__name__}`"


class FromEnd(Constant):
    """A negative literal written as an index: the only kind of index that counts from the end."""


def host_object(value: Value) -> Any:
    """What a `Constant` holds; None for any other value."""
    return value.object if isinstance(value, Constant) else None


def is_none(value: Value) -> bool:
    return isinstance(value, Constant) and value.object is None


NONE, TRUE, FALSE = Constant(None), Constant(True), Constant(False)


@dataclass(frozen=True, eq=False)
class Number(Value):
    """A number known only at run time: one IR value, or two for a complex number."""

    type: NumberType
    machine: tuple[ir.Value, ...]
    between: tuple[int, int] | None = None  # for an `int` that is one of several constants: the least and the greatest
    merged: tuple[builtins.type, ...] = ()  # classes of another kind that it had on some path, as `int` for a `float`

    @property
    def number_type(self) -> NumberType:
        return self.type

    def __str__(self) -> str:
        return _a_number(self.type)


def number(type: NumberType, *machine: ir.Value) -> Value:
    """A `Number`, or a `Constant` if the IR folded."""
    literals = [part.literal for part in machine if isinstance(part, ir.Const)]
    if len(literals) < len(machine):
        return Number(type, machine)
    return Constant(type.python_class(complex(*literals) if len(literals) == 2 else literals[0]))


@dataclass(frozen=True, eq=False)
class Reference(Value):
    """The allocation under a view."""

    machine: ir.Value

    @property
    def type(self) -> ArrayType:
        return self.machine.array_type


def an_instance(cls: type) -> str:
    return f"{'an' if cls.__name__[0] in 'AEIOaeio' else 'a'} `{cls.__name__}`"


@dataclass(frozen=True, eq=False)
class Member(Value):
    """A member of an enum that is known only at run time. `code` is an `int`: see `language/enums.py`."""

    python_class: type[enum.Enum]
    code: Value

    @property
    def parts(self) -> Sequence[Value]:
        return (self.code,)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Member(self.python_class, parts[0])

    @property
    def structure(self) -> Hashable:
        return self.python_class

    @property
    def number_type(self) -> NumberType | None:
        return numbers.PY_INT if issubclass(self.python_class, int) else None

    @property
    def kind(self) -> Hashable:
        return _NUMBER if self.number_type else self.python_class

    def __str__(self) -> str:
        return an_instance(self.python_class)


def enum_class(value: Value) -> type[enum.Enum] | None:
    """The class of a member of an enum; None for any other value."""
    if isinstance(value, Constant):
        return type(value.object) if isinstance(value.object, enum.Enum) else None
    return value.python_class if isinstance(value, Member) else None
