"""The types of IR values."""

from __future__ import annotations

import enum
import functools
import importlib
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, cast

import numpy as np


class Scalar(enum.Enum):
    """A machine number. Floats narrower than `F32` are stored and converted, but never computed in."""

    BOOL = ("bool", 1)
    I8 = ("int", 1)
    I16 = ("int", 2)
    I32 = ("int", 4)
    I64 = ("int", 8)
    U8 = ("uint", 1)
    U16 = ("uint", 2)
    U32 = ("uint", 4)
    U64 = ("uint", 8)
    F8E4M3 = ("float8_e4m3fn", 1)
    F8E5M2 = ("float8_e5m2", 1)
    F16 = ("float", 2)
    BF16 = ("bfloat", 2)
    F32 = ("float", 4)
    F64 = ("float", 8)

    __hash__ = object.__hash__  # quicker than `enum`'s

    def __init__(self, family: str, size: int) -> None:
        self.size = size
        self.bits = 1 if family == "bool" else 8 * size
        self.is_float = "float" in family
        self.is_signed = family == "int"
        self.is_integer = family.endswith("int")
        self.is_narrow = self.is_float and size < 4
        self.is_from_ml_dtypes = self.is_narrow and family != "float"
        self.numpy_name = family if family == "bool" or "_" in family else f"{family}{self.bits}"

    @functools.cached_property
    def numpy(self) -> type[Any]:
        # Before NumPy 2.5, ml_dtypes takes over a second to import, which only users of its types should pay.
        module = importlib.import_module("ml_dtypes") if self.is_from_ml_dtypes else np
        return cast(type, getattr(module, self.numpy_name))

    @functools.cached_property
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
    name: str = ""  # a path such as ".pos.x", for messages


@dataclass(frozen=True)
class Element:
    """The layout of one array element: a field for each machine number in it."""

    fields: tuple[Field, ...]
    size: int

    @classmethod
    def packed(cls, part: Scalar, count: int = 1) -> Element:
        return cls(tuple(Field(index * part.size, part) for index in range(count)), count * part.size)

    def __str__(self) -> str:
        return "|".join(str(field.type) for field in self.fields)


Space = Literal["global", "shared", "cluster", "local", "constant"]
"""A `cluster` array is spread over the shared memory of a cluster's blocks, and its first index says whose."""

SHARED_SPACES: tuple[Space, ...] = ("shared", "cluster")

Promise = Literal["distinct", "ascending"]
"""What every launch validates about the entries of an array."""


class Swizzle(NamedTuple):
    """How a GPU lays out each matrix of a shared array, as `language/tensor/tiles.py` says. No index sees it."""

    width: int  # in bytes
    rows: int
    columns: int


@dataclass(frozen=True)
class ArrayType:
    """A reference to one whole allocation. Views exist only in the front end, as arithmetic on indices."""

    element: Element
    rank: int
    space: Space
    swizzle: Swizzle | None = None

    def __str__(self) -> str:
        swizzle = f", swizzle {self.swizzle.width}" if self.swizzle else ""
        return f"{self.space}<{self.element}, {self.rank}{swizzle}>"


Type = Scalar | ArrayType

LARGEST_GRID = (2**31 - 1, 65535, 65535)

LARGEST_EXTENT = 2**48
"""No axis of an array is longer. Launches check it, and code generation relies on it."""


OFFSET_MARGIN = 2**16
"""How far outside its array a 32-bit offset may point, in `offset_unit`s, and still not overflow."""


def offset_unit(itemsize: int) -> int:
    """The bytes in which a 32-bit offset counts: a power of two, so that a shift turns a stride into it."""
    return itemsize & -itemsize


def dense_strides(shape: tuple[int, ...], itemsize: int) -> tuple[int, ...]:
    """The strides in bytes of an array with no gaps, whose last axis varies fastest."""
    strides = [itemsize]
    for extent in reversed(shape):
        strides.append(strides[-1] * extent)
    return tuple(reversed(strides[:-1]))


@functools.lru_cache(maxsize=1024)
def is_contiguous(shape: tuple[int, ...], strides: tuple[int, ...], size: int) -> bool:
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent > 1 and stride != size:
            return 0 in shape
        size *= extent
    return True
