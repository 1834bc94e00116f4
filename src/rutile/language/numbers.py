"""The types of numbers in a kernel, and how they combine.

A number has the type that it would have in CPython: one of NumPy's scalar types, or Python's own `bool`, `int`,
`float` or `complex`. Python's are *weak*: they take on the type of a NumPy number that they meet (NEP 50).
"""

from __future__ import annotations

import enum
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, TypeAlias

import ml_dtypes
import numpy as np

from rutile.ir.types import Element, Scalar

i8: TypeAlias = np.int8
i16: TypeAlias = np.int16
i32: TypeAlias = np.int32
i64: TypeAlias = np.int64
u8: TypeAlias = np.uint8
u16: TypeAlias = np.uint16
u32: TypeAlias = np.uint32
u64: TypeAlias = np.uint64
f16: TypeAlias = np.float16
bf16: TypeAlias = ml_dtypes.bfloat16
f32: TypeAlias = np.float32
f64: TypeAlias = np.float64
c64: TypeAlias = np.complex64
c128: TypeAlias = np.complex128


class Kind(enum.IntEnum):
    BOOL = 0
    INTEGER = 1
    FLOAT = 2
    COMPLEX = 3


@dataclass(frozen=True, eq=False)
class NumberType:
    name: str
    python_class: type[Any]
    kind: Kind
    part: Scalar  # the machine type of the number, or of each half of a complex one
    weak: bool = False

    @property
    def part_count(self) -> int:
        return 2 if self.kind is Kind.COMPLEX else 1

    @property
    def element(self) -> Element:
        return Element.packed(self.part, self.part_count)

    def __str__(self) -> str:
        return self.name


PY_BOOL = NumberType("bool", bool, Kind.BOOL, Scalar.BOOL, weak=True)
PY_INT = NumberType("int", int, Kind.INTEGER, Scalar.I64, weak=True)
PY_FLOAT = NumberType("float", float, Kind.FLOAT, Scalar.F64, weak=True)
PY_COMPLEX = NumberType("complex", complex, Kind.COMPLEX, Scalar.F64, weak=True)
BOOL = NumberType("np.bool_", np.bool_, Kind.BOOL, Scalar.BOOL)
C64 = NumberType("c64", c64, Kind.COMPLEX, Scalar.F32)
C128 = NumberType("c128", c128, Kind.COMPLEX, Scalar.F64)

OF_SCALAR = {
    part: NumberType(str(part), part.numpy, Kind.FLOAT if part.is_float else Kind.INTEGER, part) for part in Scalar
} | {Scalar.BOOL: BOOL}
I8, I64, U32, U64 = (OF_SCALAR[part] for part in (Scalar.I8, Scalar.I64, Scalar.U32, Scalar.U64))
F16, BF16, F32, F64 = (OF_SCALAR[part] for part in (Scalar.F16, Scalar.BF16, Scalar.F32, Scalar.F64))

_WEAK = (PY_BOOL, PY_INT, PY_FLOAT, PY_COMPLEX)
_OF_DTYPE = {np.dtype(type.python_class): type for type in (*OF_SCALAR.values(), C64, C128)}
# np.longlong is the same dtype as np.int64, but on most platforms another class.
_OF_CLASS = {type.python_class: type for type in (*_OF_DTYPE.values(), *_WEAK)} | {np.longlong: I64, np.ulonglong: U64}


def of_class(cls: object) -> NumberType | None:
    """The type that `f32` or `float` names."""
    return _OF_CLASS.get(cls) if isinstance(cls, type) else None


def of_dtype(dtype: object) -> NumberType | None:
    """The element type that a NumPy dtype, or a class such as `f32` or `int`, names."""
    if isinstance(dtype, np.dtype):
        return _OF_DTYPE.get(dtype)
    named = of_class(dtype)
    return named and _OF_DTYPE[np.dtype(named.python_class)]


def of_number(number: object) -> NumberType | None:
    return _OF_CLASS.get(type(number)) or (PY_INT if isinstance(number, enum.IntEnum | enum.IntFlag) else None)


def real_part(type: NumberType) -> NumberType:
    return type if type.kind is not Kind.COMPLEX else PY_FLOAT if type.weak else OF_SCALAR[type.part]


def promote(a: NumberType, b: NumberType) -> NumberType:
    """The type that arithmetic converts both operands to."""
    if a.weak and b.weak:
        return _WEAK[max(a.kind, b.kind)]
    if a.weak or b.weak:
        weak, strong = (a, b) if a.weak else (b, a)
        if weak.kind <= strong.kind:
            return strong
        if strong.kind is Kind.FLOAT:
            return C128 if strong is F64 else C64
        return _OF_DTYPE[np.dtype(weak.python_class)]
    if BF16 in (a, b):
        # Spelt out, because releases of ml_dtypes disagree.
        other = b if a is BF16 else a
        return BF16 if other is BF16 or other.part.size == 1 else promote(F32, other)
    return _OF_DTYPE[np.promote_types(a.python_class, b.python_class)]


def join(types: Iterable[NumberType], integers: Iterable[int] = ()) -> NumberType | None:
    """The one type of a variable where branches meet, or None if no integer type holds every value.

    `integers` are the branches that give a constant Python `int`, which fits any type wide enough for it.
    """
    types, integers = list(types), list(integers)
    if not types:
        return PY_INT if all(number in Scalar.I64.limits for number in integers) else join([U64], integers)
    joined = types[0]
    for type in types[1:]:
        joined = promote(joined, type)
    if any(type.kind > Kind.INTEGER for type in types):
        return joined
    if integers:
        joined = promote(joined, PY_INT)
    needed = [limit for type in types for limit in (type.part.limits[0], type.part.limits[-1])] + integers
    for candidate in (joined, I64, U64):
        if candidate.kind <= Kind.INTEGER and all(number in candidate.part.limits for number in needed):
            return candidate
    return None
