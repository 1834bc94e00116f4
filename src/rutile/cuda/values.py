"""Checks an argument that is passed by value, and gives what `struct` is to pack for it."""

import inspect
from dataclasses import dataclass
from typing import Any

import numpy as np

from rutile.cuda.types import CType
from rutile.diagnostics.errors import LaunchError
from rutile.language import layouts, numbers, records
from rutile.language.numbers import Kind, NumberType
from rutile.runtime.arguments import wrong
from rutile.runtime.converters import fitted

_INTEGER_FIELDS = {1: "B", 2: "H", 4: "I", 8: "Q"}
_FLOAT_FIELDS = {numbers.F32: "f", numbers.F64: "d"}


@dataclass(frozen=True)
class Number:
    type: NumberType
    spelling: str  # of the parameter's type

    @property
    def field(self) -> str:
        size = self.type.element.size
        if self.integers:
            return _INTEGER_FIELDS[size]
        return _FLOAT_FIELDS.get(self.type, f"{size}s")

    @property
    def integers(self) -> range | None:
        return self.type.part.limits if self.type.kind <= Kind.INTEGER else None

    @property
    def annotation(self) -> object:
        return self.type.python_class

    def convert(self, name: str, value: Any) -> object:
        if (number := fitted(value, self.type)) is None:
            raise wrong(name, f"a number that fits `{self.spelling}`", value)
        _check_size(name, value, self.type.element.size, self.spelling)
        if self.integers:
            return int(number) % 256**self.type.element.size
        return float(number) if self.type in _FLOAT_FIELDS else number.tobytes()


@dataclass(frozen=True)
class Word:
    """Some bits in PTX. Even if they are an integer, compilers do not say truly whether it has a sign."""

    size: int
    is_integer: bool  # or else they may be a float
    spelling: str

    @property
    def field(self) -> str:
        return _INTEGER_FIELDS[self.size]

    @property
    def integers(self) -> range | None:
        return range(-(256**self.size) // 2, 256**self.size) if self.is_integer else None

    @property
    def annotation(self) -> object:
        return int if self.is_integer and self.size < 8 else inspect.Parameter.empty

    def convert(self, name: str, value: Any) -> object:
        given, bits = numbers.of_number(value), 8 * self.size
        if self.integers and not (given and given.kind <= Kind.INTEGER and int(value) in self.integers):
            raise wrong(name, f"an integer that fits `{self.spelling}`", value)
        if not self.integers and (not given or given.weak):
            example = f"`np.int{bits}(...)`" + f" or `np.float{bits}(...)`" * (bits > 8)
            raise wrong(name, f"a NumPy scalar, such as {example}, as the PTX says only `{self.spelling}`", value)
        _check_size(name, value, self.size, self.spelling)
        return int(value) % 2**bits if self.integers else int.from_bytes(value.tobytes(), "little")


@dataclass(frozen=True)
class Aggregate:
    """A struct, of which only the size is known; or a vector, such as `float3`."""

    type: CType
    integers = None
    annotation = inspect.Parameter.empty

    @property
    def field(self) -> str:
        return f"{self.type.size}s"

    def convert(self, name: str, value: Any) -> bytes:
        type, lanes = self.type, self.type.lanes
        if type.number and lanes == 2 and isinstance(value, complex | np.complexfloating):
            value = float(value.real), float(value.imag)
        if type.number and isinstance(value, tuple) and len(value) == lanes:
            return b"".join(_bytes_of(f"{name}[{at}]", item, type.number) for at, item in enumerate(value))
        if records.is_record(value):
            try:
                data = _bytes_of(name, value, layouts.of_annotation(value.__class__))
            except layouts.BadLayout as error:
                raise LaunchError(f"`{name}` cannot be passed as `{type}`: {error}") from None
        elif isinstance(value, np.generic | np.ndarray) and not value.shape and self._takes(value.dtype):
            data = value.tobytes()
        else:
            expected = f"a tuple of {lanes} numbers" if lanes else "a record or a NumPy structured scalar"
            raise wrong(name, f"{expected}, for `{type}`", value)
        if len(data) != type.size:
            raise LaunchError(f"`{name}` must take {type.size} bytes, as `{type}` does, but it takes {len(data)}")
        return data

    def _takes(self, dtype: np.dtype[Any]) -> bool:
        """A plain number may be what the PTX declares as bytes, as for `__half`."""
        is_struct = issubclass(dtype.type, np.void) and dtype.isnative and not dtype.hasobject
        return is_struct or (self.type.name.startswith(".") and numbers.of_dtype(dtype) is not None)


Value = Number | Word | Aggregate


def of_type(type: CType) -> Value:
    return Number(type.number, type.name) if type.number and type.lanes == 1 else Aggregate(type)


def _check_size(name: str, value: object, size: int, spelling: str) -> None:
    """A NumPy scalar says what its caller takes the parameter to be, so another size is a misunderstanding."""
    if isinstance(value, np.generic) and value.itemsize != size:
        raise LaunchError(
            f"`{name}` is `{spelling}`, whose size is {size} bytes, but this {value.dtype} has {value.itemsize}: "
            "pass a Python number, or a NumPy scalar of the right type"
        )


def _bytes_of(name: str, value: Any, type: layouts.ElementType) -> bytes:
    if isinstance(type, layouts.EnumType):
        if not isinstance(value, type.python_class):
            raise wrong(name, f"a `{type}`", value)
        return _bytes_of(name, value.value, type.storage)
    if isinstance(type, NumberType):
        if (number := fitted(value, type)) is None:
            raise wrong(name, f"a number that fits `{type}`", value)
        return bytes(number.tobytes())
    if not isinstance(value, type.python_class) or len(items := records.fields_of(value)) != len(type.members):
        raise wrong(name, f"a `{type}`", value)
    data, paths = bytearray(type.size), records.suffixes(type.python_class, len(items))
    for path, item, member, offset in zip(paths, items, type.members, type.offsets, strict=True):
        data[offset : offset + member.element.size] = _bytes_of(name + path, item, member)
    return bytes(data)
