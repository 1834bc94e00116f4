"""C++ types, as far as a launch cares."""

import re
from typing import NamedTuple

from rutile.ir.types import Scalar
from rutile.language import numbers
from rutile.language.numbers import NumberType

_SCALARS = {
    "bool": Scalar.BOOL,
    "char": Scalar.I8,
    "signed char": Scalar.I8,
    "unsigned char": Scalar.U8,
    "short": Scalar.I16,
    "unsigned short": Scalar.U16,
    "int": Scalar.I32,
    "unsigned int": Scalar.U32,
    "long": Scalar.I64,
    "unsigned long": Scalar.U64,
    "long long": Scalar.I64,
    "unsigned long long": Scalar.U64,
    "float": Scalar.F32,
    "double": Scalar.F64,
    "__half": Scalar.F16,
    "__nv_bfloat16": Scalar.BF16,
    "__nv_fp8_e4m3": Scalar.F8E4M3,
    "__nv_fp8_e5m2": Scalar.F8E5M2,
}
_NUMBERS = {name: numbers.OF_SCALAR[scalar] for name, scalar in _SCALARS.items()}
_NUMBERS |= {"complex<float>": numbers.C64, "complex<double>": numbers.C128}
_VECTOR = re.compile(r"(u?)(char|short|int|long|longlong|float|double|__half|__nv_bfloat16)([1-4])(?:_(16|32)a)?")


class CType(NamedTuple):
    """Of a parameter. For a pointer, all but `is_pointer` describe what it points to."""

    name: str
    size: int  # 0 for `void`, and for a type that is only declared
    alignment: int
    number: NumberType | None = None  # what it is, or what a vector is made of
    is_pointer: bool = False
    is_const: bool = False

    @property
    def lanes(self) -> int:
        return self.size // self.number.element.size if self.number else 0

    def __str__(self) -> str:
        return f"{'const ' * self.is_const}{self.name}*" if self.is_pointer else self.name


def named_type(name: str) -> CType | None:
    """One of C++'s or CUDA's own."""
    if number := _NUMBERS.get(name):
        return CType(name, number.element.size, number.element.size, number)
    if name == "dim3":
        return CType(name, 12, 4, numbers.U32)
    if found := _VECTOR.fullmatch(name):
        sign, base, lanes, alignment = found.groups()
        if number := _NUMBERS.get("unsigned " * bool(sign) + base.replace("longlong", "long")):
            size = int(lanes) * number.element.size
            return CType(name, size, int(alignment or min(size & -size, 16)), number)
    return CType(name, 0, 1) if name == "void" else None
