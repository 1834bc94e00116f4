"""`dtype(value)` as a kernel means it: integers wrap, and floats saturate."""

import enum
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rutile.devices.sanitizer import protocols
from rutile.diagnostics.errors import CompileError
from rutile.ir import fold
from rutile.language import numbers
from rutile.language.numbers import Kind, NumberType

Convert = Callable[[Any], Any]

LEAST, MOST = -(2**63), 2**63 - 1

_EXACT_IN_F64 = 2**53


class Parcel:
    """A number of any type, in place of the words that `map_words` would split it into.

    Threads may hold different types where compiled code has one, so bits alone would be misread. It passes for a u32.
    """

    __slots__ = ("number",)

    def __init__(self, number: Any) -> None:
        self.number = number


def wrap(number: int) -> int:
    return (number - LEAST) % 2**64 + LEAST


def type_of_class(cls: type) -> NumberType | None:
    return numbers.of_class(cls) or (numbers.PY_INT if issubclass(cls, int) else None)


def type_of(value: Any) -> NumberType:
    if found := type_of_class(type(value)):
        return found
    raise not_a_number(value)


def not_a_number(value: Any) -> CompileError:
    if wrong_rank := getattr(value, "wrong_rank", None):
        help = "a thread works on one element at a time: give an index for each axis"
        error: CompileError = wrong_rank(f"expected a number, found a {value.ndim}-D array", help)
        return error
    return CompileError(f"expected a number, found an object of type `{type(value).__name__}`")


def is_strong(cls: type, found: NumberType) -> bool:
    """To NumPy, only `int` itself is weak, and not an `IntEnum`."""
    return not found.weak or issubclass(cls, enum.Enum)


@functools.cache
def converter(target: NumberType) -> Convert:
    """Takes a number of any type."""
    ways: dict[type, Convert] = {Parcel: lambda parcel: parcel} if target is numbers.U32 else {}

    def convert(value: Any) -> Any:
        cls = type(value)
        if cls not in ways:
            if not type_of_class(cls) and (number := protocols.as_number(value, target.kind)) is not None:
                return convert(number)
            ways[cls] = conversion(type_of(value), target)
        return ways[cls](value)

    return convert


def conversion(source: NumberType, target: NumberType) -> Convert:
    cls = target.python_class
    if target.kind is Kind.BOOL:
        return lambda value: cls(bool(value))
    if source.kind is Kind.COMPLEX:
        if target.kind is not Kind.COMPLEX:
            raise CompileError(f"cannot convert a `{source}` to `{target}`", help="take its `.real` or its `abs()`")
        return cls
    if target.kind is Kind.COMPLEX:
        to_real = conversion(source, numbers.real_part(target))
        return lambda value: cls(float(to_real(value)))
    if target.kind is Kind.INTEGER:
        return _to_integer(source, target)
    if target.part.is_from_ml_dtypes and source is not target:
        exact = float if source.kind is Kind.FLOAT else int
        return lambda value: cls(fold.convert(target.part, exact(value)))
    if source is numbers.PY_INT and target is numbers.F32:
        return _int_to_single
    return (lambda value: cls(float(value))) if source.part.is_from_ml_dtypes and source is not target else cls


def operand_conversion(source: NumberType, target: NumberType) -> Convert:
    """To the type of an operation."""
    convert = conversion(source, target)
    return (lambda value: convert(np.float32(value))) if numbers.rounds_twice(source, target) else convert


def _to_integer(source: NumberType, target: NumberType) -> Convert:
    cls, limits = target.python_class, target.part.limits
    least, most, count = limits[0], limits[-1], 1 << target.part.bits
    if source is target:
        return cls

    def saturated(value: Any) -> Any:
        real = float(value)
        return cls(least if real <= least else most if real >= most else int(real) if real == real else 0)

    return saturated if source.kind is Kind.FLOAT else lambda value: cls((int(value) - least) % count + least)


def _int_to_single(number: int) -> Any:
    """NumPy would round to f64 first."""
    if abs(number) <= _EXACT_IN_F64 or not LEAST <= number < 2**64:
        return np.float32(float(number))
    return np.float32(np.int64(number) if number < 0 else np.uint64(number))
