"""What a Python expression evaluates to while a kernel is compiled.

Values are immutable trees. The leaves are `Constant`, `Number` and `Reference`. Every other kind lists its `parts`,
which is all that `merge.py` needs to carry it through branches and loops.
"""

from __future__ import annotations

import ast
import builtins
import enum
import reprlib
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from types import ModuleType
from typing import TYPE_CHECKING, Any

from rutile.diagnostics.errors import CompileError, RankError
from rutile.diagnostics.span import Label
from rutile.frontend.fingerprints import fingerprint
from rutile.frontend.source import Definition
from rutile.ir import values as ir
from rutile.ir.types import ArrayType
from rutile.language import numbers, records
from rutile.language.layouts import ElementType
from rutile.language.numbers import NumberType

if TYPE_CHECKING:
    from rutile.frontend.context import Frame
    from rutile.frontend.variables import Variable

_NUMBER = "number"  # the kind of every number


class Value:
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

    @property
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
            return _an_instance(self.python_class)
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
        return _an_instance(self.python_class)


def _an_instance(cls: type) -> str:
    return f"{'an' if cls.__name__[0] in 'AEIOaeio' else 'a'} `{cls.__name__}`"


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
        return _an_instance(self.python_class)


def enum_class(value: Value) -> type[enum.Enum] | None:
    """The class of a member of an enum; None for any other value."""
    if isinstance(value, Constant):
        return type(value.object) if isinstance(value.object, enum.Enum) else None
    return value.python_class if isinstance(value, Member) else None


@dataclass(frozen=True, eq=False)
class Union(Value):
    """`choices[tag]`, where each choice is of another kind. One that has been ruled out is `ABSENT`."""

    tag: Number
    choices: tuple[Value, ...]
    origins: tuple[Label, ...] = ()  # where each came from, for messages

    @property
    def parts(self) -> Sequence[Value]:
        return self.tag, *self.choices

    def with_parts(self, parts: Sequence[Value]) -> Value:
        tag, *choices = parts
        assert isinstance(tag, Number)
        return Union(tag, tuple(choices), self.origins)

    def __str__(self) -> str:
        return " or ".join(str(choice) for _, choice in choices_of(self))


def choices_of(value: Value) -> list[tuple[int, Value]]:
    """What the value may be, each with its tag."""
    return (
        [pair for pair in enumerate(value.choices) if pair[1] is not ABSENT]
        if isinstance(value, Union)
        else [(0, value)]
    )


@dataclass(frozen=True, eq=False)
class View(Value):
    """An array, or a row, slice or transpose of one.

    Index `i` along axis `k` of the view is `origin[axes[k]] + i * steps[k]` along axis `axes[k]` of the allocation.
    If it is `within` another view, the one axis that it is along counts that view's elements in C order.
    """

    base: Reference
    dtype: ElementType
    axes: tuple[int, ...]
    origin: tuple[Value, ...]
    steps: tuple[Value, ...]
    shape: tuple[Value, ...]
    valid: Value  # false if a check failed while the view was made
    field: int = 0  # where its elements start among the fields of the allocation's
    within: View | None = None

    @classmethod
    def of(cls, allocation: ir.Allocation, dtype: ElementType) -> View:
        rank = len(allocation.shape)
        shape = tuple(number(numbers.PY_INT, extent) for extent in allocation.shape)
        zeros, ones = (Constant(0),) * rank, (Constant(1),) * rank
        return cls(Reference(allocation), dtype, tuple(range(rank)), zeros, ones, shape, TRUE)

    @property
    def parts(self) -> Sequence[Value]:
        return self.base, self.valid, *self.origin, *self.steps, *self.shape, *filter(None, [self.within])

    def with_parts(self, parts: Sequence[Value]) -> Value:
        base, valid, *rest = parts
        assert isinstance(base, Reference)
        within = rest.pop() if self.within else None
        assert within is None or isinstance(within, View)
        first, second = len(self.origin), len(self.origin) + len(self.steps)
        origin, steps, shape = tuple(rest[:first]), tuple(rest[first:second]), tuple(rest[second:])
        return View(base, self.dtype, self.axes, origin, steps, shape, valid, self.field, within)

    @property
    def structure(self) -> Hashable:
        return self.base.type, self.axes, self.dtype, self.field, self.within and self.within.structure

    def wrong_rank(self, message: str, help: str | None = None) -> CompileError:
        array = self.base.machine
        if isinstance(array, ir.Allocation) and array.array_type.space == "global":
            return RankError(f"{message}; `{array.name}` is {len(array.shape)}-D in this launch", help=help)
        return CompileError(message, help=help)

    def __str__(self) -> str:
        return f"a {len(self.axes)}-D {self.base.type.space} array of {self.dtype}"


@dataclass(frozen=True, eq=False)
class Place(Value):
    """An element, or a field of one, that has been indexed but not yet read. No variable ever holds one."""

    element: View

    @property
    def parts(self) -> Sequence[Value]:
        return (self.element,)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        assert isinstance(parts[0], View)
        return Place(parts[0])

    @property
    def structure(self) -> Hashable:
        return self.element.structure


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


@dataclass(frozen=True, eq=False)
class Formatted(Value):
    """One `{value!conversion:spec}` of an f-string."""

    value: Value
    conversion: str  # "s", "r", "a", or empty
    spec: Value  # a constant string, or an `FString`

    @property
    def parts(self) -> Sequence[Value]:
        return self.value, self.spec

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Formatted(parts[0], self.conversion, parts[1])

    @property
    def structure(self) -> Hashable:
        return self.conversion, self.value.number_type, self.spec.kind


@dataclass(frozen=True, eq=False)
class FString(Value):
    """Text that only the host can put together: constant strings and `Formatted` values."""

    pieces: tuple[Value, ...]

    @property
    def parts(self) -> Sequence[Value]:
        return self.pieces

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return FString(tuple(parts))

    @property
    def structure(self) -> Hashable:
        return tuple(piece.kind for piece in self.pieces)

    def __str__(self) -> str:
        return "an f-string"


@dataclass(frozen=True, eq=False)
class Closure(Value):
    """A function defined inside a kernel. It sees the variables of `frame` as they are when it is called."""

    definition: Definition
    frame: Frame
    defaults: dict[str, Value]

    @property
    def parts(self) -> Sequence[Value]:
        return tuple(self.defaults.values())

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return replace(self, defaults=dict(zip(self.defaults, parts, strict=True)))

    @property
    def structure(self) -> Hashable:
        return self.definition.node, self.frame

    def __str__(self) -> str:
        return f"`{self.definition.name}`"


@dataclass(frozen=True, eq=False)
class Generator(Value):
    """A generator expression whose first iterable has been evaluated. It sees the variables of `frame`."""

    node: ast.AST
    frame: Frame
    first: Value
    is_fresh: Variable  # deleted when the generator is consumed, which branches and loops then keep track of
    unrolls: bool = False

    @property
    def parts(self) -> Sequence[Value]:
        return (self.first,)

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return replace(self, first=parts[0])

    @property
    def structure(self) -> Hashable:
        return self.is_fresh, self.unrolls


@dataclass(frozen=True, eq=False)
class Method(Value):
    """A function with some arguments bound: a method, or a `functools.partial`."""

    function: Value
    arguments: tuple[Value, ...]
    keywords: tuple[str, ...] = ()  # the names of the last arguments

    @property
    def parts(self) -> Sequence[Value]:
        return self.function, *self.arguments

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return Method(parts[0], tuple(parts[1:]), self.keywords)

    @property
    def structure(self) -> Hashable:
        return self.function.kind, len(self.arguments), self.keywords


@dataclass(frozen=True, eq=False)
class IfSet(Value):
    """What a loop variable holds after a loop that may have been empty. Reading it checks `is_set`."""

    value: Value
    is_set: Value

    @property
    def parts(self) -> Sequence[Value]:
        return self.value, self.is_set

    def with_parts(self, parts: Sequence[Value]) -> Value:
        return IfSet(*parts)

    def __str__(self) -> str:
        return str(self.value)


ABSENT = Value()
"""No value. Where it meets one, they make an `IfSet`."""


@dataclass(frozen=True, eq=False)
class Unusable(Value):
    """What a variable holds where branches that disagree about it meet. Only reading it is an error."""

    reason: str
    help: str
    labels: tuple[Label, ...] = ()


UNSET = Unusable("may be unset here", "give it a value on every path: for example, before the `if` or the loop")
