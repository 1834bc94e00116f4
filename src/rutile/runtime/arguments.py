"""Checks a launch's arguments against the kernel's annotations, and sorts them into a signature, arrays and scalars."""

from __future__ import annotations

import dataclasses
import enum
import math
import reprlib
import typing
from collections.abc import Callable, Hashable
from types import FunctionType, NoneType, UnionType
from typing import Annotated, Any, NamedTuple, TypeVar

import numpy as np

from rutile.diagnostics.errors import BorrowError, CompileError, Error, LaunchError
from rutile.frontend.host import fingerprint, is_huge, is_sequence
from rutile.frontend.signature import ArraySpec, ConstantSpec, RecordSpec, Spec
from rutile.ir import fold
from rutile.ir.types import Promise
from rutile.language import numbers
from rutile.language.annotations import Array, Ascending, CompileTime, Distinct, MutArray, unaliased
from rutile.language.numbers import Kind, NumberType
from rutile.runtime import interop
from rutile.runtime.arrays import ArrayInfo

_PROMISES: dict[type | None, Promise] = {Distinct: "distinct", Ascending: "ascending"}


class ArrayArgument(NamedTuple):
    name: str
    info: ArrayInfo
    declared: type | None  # `Array` or a subclass

    @property
    def promise(self) -> Promise | None:
        return _PROMISES.get(self.declared)


class Arguments:
    """The leaves of a launch's arguments, in the order of the compiled kernel's."""

    def __init__(self, opens_callables: bool = True) -> None:
        self.opens_callables = opens_callables  # whether what they capture is among the leaves, or they are constants
        self.arrays: list[ArrayArgument] = []
        self.scalars: list[object] = []

    def add_array(self, name: str, value: object, declared: type | None = None) -> ArraySpec:
        try:
            info = interop.describe(value)
        except interop.Unfit as unfit:
            raise LaunchError(f"`{name}` {unfit.args[0]}") from None
        except BorrowError:
            raise BorrowError(f"`{name}` is a buffer that has been freed") from None
        if info is None:
            raise _wrong(name, "an array (NumPy's, PyTorch's, CuPy's or a `Buffer`)", value)
        if not info.dtype.isnative:
            raise LaunchError(f"`{name}` is not in this machine's byte order: convert it with `.astype(...)`")
        if (dtype := numbers.of_dtype(info.dtype)) is None:
            raise LaunchError(f"`{name}` holds {info.dtype}, which kernels do not support")
        self.arrays.append(ArrayArgument(name, info, declared))
        return ArraySpec(dtype, len(info.shape), declared not in (None, MutArray), self.arrays[-1].promise)

    def add_number(self, number: Any, type: NumberType) -> NumberType:
        if type.kind is Kind.COMPLEX:
            self.scalars += number.real, number.imag
        else:
            self.scalars.append(number.tobytes() if type.part.is_narrow else number)
        return type


def probe(value: object) -> ArraySpec | None:
    """The type of an array that a kernel reaches through a global or a capture."""
    try:
        return Arguments().add_array("it", value) if interop.is_array(value) else None
    except Error as error:
        raise CompileError(f"a kernel cannot use this array: {str(error).replace('`it`', 'it')}") from None


Converter = Callable[[str, Any, Arguments], Spec]


class BadAnnotation(Exception):
    pass


def converter_for(annotation: Any, *, constant: bool = False) -> Converter:
    annotation = unaliased(annotation)
    origin, members = typing.get_origin(annotation) or annotation, typing.get_args(annotation)
    if origin is Annotated:
        return converter_for(members[0], constant=constant or CompileTime in members[1:])
    if origin in (typing.Union, UnionType):
        return _union(members, constant)
    if origin is tuple and members:
        return _tuple(
            [converter_for(member, constant=constant) for member in members if member is not ...], ... in members
        )
    if isinstance(origin, type) and issubclass(origin, Array):
        return _array(origin, unaliased(members[0]) if members else Any)
    if number_type := numbers.of_class(annotation):
        return _number(number_type, constant)
    if annotation in (None, NoneType, str) or (isinstance(annotation, type) and issubclass(annotation, enum.Enum)):
        return _instance_of(annotation or NoneType)
    return _constant if constant else _by_its_own_type


def _wrong(name: str, expected: str, value: object) -> LaunchError:
    is_short = numbers.of_number(value) or value is None or isinstance(value, str | tuple)
    found = reprlib.repr(value) if is_short and not is_huge(value) else f"of type `{type(value).__name__}`"
    return LaunchError(f"`{name}` must be {expected}, but it is {found}")


def _array(declared: type, element: Any) -> Converter:
    wanted = numbers.of_dtype(element)
    if wanted is None and not (element is Any or isinstance(element, TypeVar)):
        raise BadAnnotation(f"an array cannot hold `{getattr(element, '__name__', element)}`")

    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        spec = arguments.add_array(name, value, declared)
        if wanted and spec.dtype is not wanted:
            raise LaunchError(f"`{name}` must be an array of {wanted}, but it holds {spec.dtype}")
        if declared in (Distinct, Ascending) and (spec.rank != 1 or spec.dtype.kind is not Kind.INTEGER):
            raise LaunchError(f"`{name}` must be a 1-D array of integers, but it is {spec.rank}-D, of {spec.dtype}")
        return spec

    return convert


def _number(type: NumberType, constant: bool) -> Converter:
    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        number = _fitted(value, type)
        if number is None:
            raise _wrong(name, f"a number that fits `{type}`", value)
        return ConstantSpec(fingerprint(number), number) if constant else arguments.add_number(number, type)

    return convert


def _fitted(value: Any, type: NumberType) -> Any:
    """The value as a `type`, or None if more than a float's rounding would be lost."""
    given = numbers.of_number(value)
    if given is type and type is not numbers.PY_INT:
        return value
    if given is None or is_huge(value) or (given.kind is Kind.COMPLEX and type.kind is not Kind.COMPLEX):
        return None
    if type.kind <= Kind.INTEGER:
        is_whole = given.kind <= Kind.INTEGER or float(value).is_integer()
        return type.python_class(int(value)) if is_whole and int(value) in type.part.limits else None
    parts = [complex(value).real, complex(value).imag][: type.part_count]
    rounded = [fold.convert(type.part, part) for part in parts]
    if any(math.isinf(new) and not math.isinf(old) for old, new in zip(parts, rounded, strict=True)):
        return None
    return type.python_class(complex(*rounded) if type.kind is Kind.COMPLEX else rounded[0])


def _tuple(members: list[Converter], repeats: bool) -> Converter:
    def convert(name: str, value: Any, arguments: Arguments) -> Spec:
        if not isinstance(value, tuple) or not (repeats or len(value) == len(members)):
            raise _wrong(name, "a tuple" if repeats else f"a tuple of {len(members)}", value)
        pairs = enumerate(zip(members * len(value) if repeats else members, value, strict=True))
        return RecordSpec(tuple, tuple(member(f"{name}[{at}]", item, arguments) for at, (member, item) in pairs))

    return convert


_any_tuple = _tuple([lambda *leaf: _by_its_own_type(*leaf)], repeats=True)


def _union(members: tuple[Any, ...], constant: bool) -> Converter:
    choices = [(member, converter_for(member, constant=constant)) for member in members]

    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        errors = []
        for _, choice in sorted(choices, key=lambda pair: _distance(pair[0], value)):
            leaves = Arguments()  # a member that fails part way must leave none behind
            try:
                spec = choice(name, value, leaves)
            except LaunchError as error:
                errors.append(error)
            else:
                arguments.arrays += leaves.arrays
                arguments.scalars += leaves.scalars
                return spec
        raise errors[0]

    return convert


def _distance(member: object, value: object) -> tuple[bool, ...]:
    """Orders a union's members for a value, so that a float that happens to be whole stays a float."""
    wanted, given = numbers.of_class(member), numbers.of_number(value)
    return member is not type(value), member is NoneType, (wanted and wanted.kind) != (given and given.kind)


def _instance_of(cls: type) -> Converter:
    def convert(name: str, value: object, arguments: Arguments) -> Spec:
        if not isinstance(value, cls):
            raise _wrong(name, "`None`" if cls is NoneType else f"a `{cls.__name__}`", value)
        return _constant(name, value, arguments)

    return convert


def _by_its_own_type(name: str, value: Any, arguments: Arguments) -> Spec:
    if interop.is_array(value):
        return arguments.add_array(name, value)
    if isinstance(value, enum.Enum | str | np.dtype | NoneType) or (callable(value) and not _is_record(value)):
        return _constant(name, value, arguments)
    if type := numbers.of_number(value):
        return _number(type, constant=False)(name, value, arguments)
    if isinstance(value, tuple) and is_sequence(value):
        return _any_tuple(name, value, arguments)
    raise _wrong(name, "an array, a number, a tuple or a function", value)


def _is_record(value: object) -> bool:
    return dataclasses.is_dataclass(value) and not isinstance(value, type)


def _constant(name: str, value: object, arguments: Arguments) -> Spec:
    if _holds_array(value):
        raise LaunchError(f"`{name}` is a `Const`, so it cannot be or hold an array: annotate it as `Array[...]`")
    return ConstantSpec(_function_key(value) if isinstance(value, FunctionType) else fingerprint(value), value)


def _holds_array(value: Any) -> bool:
    return any(map(_holds_array, value)) if is_sequence(value) else interop.is_array(value)


def _function_key(function: FunctionType) -> Hashable:
    """A lambda written in a call is a new object every time, and should not be compiled every time."""
    try:
        held = [*(cell.cell_contents for cell in function.__closure__ or ()), *(function.__defaults__ or ())]
    except ValueError:
        return fingerprint(function)
    if function.__kwdefaults__ or vars(function) or not all(numbers.of_number(value) for value in held):
        return fingerprint(function)
    return fingerprint([function.__code__, function.__globals__, *held])
