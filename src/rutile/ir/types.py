"""The types of IR values."""

from __future__ import annotations

import enum
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import ml_dtypes
import numpy as np


class Scalar(enum.Enum):
    """A machine number. `F16` and `BF16` are stored and converted, but never computed in."""

    BOOL = ("bool", np.bool_)
    I8 = ("signed", np.int8)
    I16 = ("signed", np.int16)
    I32 = ("signed", np.int32)
    I64 = ("signed", np.int64)
    U8 = ("unsigned", np.uint8)
    U16 = ("unsigned", np.uint16)
    U32 = ("unsigned", np.uint32)
    U64 = ("unsigned", np.uint64)
    F16 = ("float", np.float16)
    BF16 = ("float", ml_dtypes.bfloat16)
    F32 = ("float", np.float32)
    F64 = ("float", np.float64)

    def __init__(self, kind: str, numpy: type[Any]) -> None:
        self.numpy = numpy
        self.size: int = np.dtype(numpy).itemsize
        self.bits = 1 if kind == "bool" else 8 * self.size
        self.is_float = kind == "float"
        self.is_signed = kind == "signed"
        self.is_integer = kind in ("signed", "unsigned")
        self.is_half = self.is_float and self.size == 2

    @property
    def limits(self) -> range:
        """Every value of an integer type, or of bool."""
        low = -(1 << self.bits - 1) if self.is_signed else 0
        return range(low, low + (1 << self.bits))

    def wrap(self, number: int) -> int:
        low = self.limits.start
        return (number - low) % (1 << self.bits) + low

    def __str__(self) -> str:
        return self.name.lower()


def unsigned(size: int) -> Scalar:
    """The unsigned type of so many bytes."""
    return Scalar[f"U{8 * size}"]


class Field(NamedTuple):
    offset: int
    type: Scalar


@dataclass(frozen=True)
class Element:
    """The layout of one array element: one field for a real number, two for a complex one."""

    fields: tuple[Field, ...]
    size: int

    @classmethod
    def packed(cls, part: Scalar, count: int = 1) -> Element:
        return cls(tuple(Field(index * part.size, part) for index in range(count)), count * part.size)

    def __str__(self) -> str:
        return "|".join(str(field.type) for field in self.fields)


Space = Literal["global", "shared", "local"]


@dataclass(frozen=True)
class ArrayType:
    """A reference to one whole allocation. Views exist only in the front end, as arithmetic on indices."""

    element: Element
    rank: int
    space: Space

    def __str__(self) -> str:
        return f"{self.space}<{self.element}, {self.rank}>"


Type = Scalar | ArrayType

LARGEST_EXTENT = 2**48
"""No axis of an array is longer. Launches check it, and code generation relies on it."""
