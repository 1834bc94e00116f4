"""Conversions between f32 and the 8-bit floats, which LLVM has no types for. They overflow as ml_dtypes' do."""

from typing import NamedTuple

from rutile.codegen.inline_ptx import inline_ptx
from rutile.codegen.target import Target
from rutile.codegen.writer import Function, Operand
from rutile.ir.ops import Effect
from rutile.ir.types import Scalar


class _Format(NamedTuple):
    ptx_name: str
    fraction_bits: int
    bias: int
    overflow: int  # the bits of infinity, or of NaN where there is none
    nan: int
    least_overflowing: int  # as the bits of an f32


_FORMATS = {
    Scalar.F8E4M3: _Format("e4m3x2", 3, 7, 0x7F, 0x7F, 0x43E80001),  # just over 464
    Scalar.F8E5M2: _Format("e5m2x2", 2, 15, 0x7C, 0x7E, 0x47700000),  # 61,440
}
_CVT = 89, 81  # the least architecture and PTX version
_F32_FRACTION_BITS, _F32_BIAS, _F32_INFINITY = 23, 127, 0x7F800000
_F16_NAN = Operand("i16", str(0x7E00))


def widen(target: Target, scalar: Scalar, value: Operand) -> Operand:
    """The sign goes its own way, because the GPU's conversions drop that of a NaN."""
    code = target.code
    magnitude = _widened(target, scalar, code.cast("zext", code.binary("and", value, 0x7F), "i16"))
    sign = code.binary("shl", code.cast("zext", code.binary("and", value, -128), "i32"), 24)
    return code.cast("bitcast", code.binary("or", code.cast("bitcast", magnitude, "i32"), sign), "float")


def _widened(target: Target, scalar: Scalar, magnitude: Operand) -> Operand:
    """By way of f16, of which an e5m2 is the high byte."""
    code = target.code
    if scalar is Scalar.F8E5M2:
        return _from_f16(target, code.binary("shl", magnitude, 8))
    if target.has_ptx(*_CVT):
        pair = inline_ptx(code, "cvt.rn.f16x2.e4m3x2 $0, $1;", "i32", [magnitude], Effect.NONE)
        return _from_f16(target, code.cast("trunc", pair, "i16"))
    aligned = code.select(code.compare("eq", magnitude, 0x7F), _F16_NAN, code.binary("shl", magnitude, 7))
    # An f16's exponent has 8 more of bias.
    return code.binary("fmul", _from_f16(target, aligned), target.constant(Scalar.F32, 2.0**8))


def _from_f16(target: Target, bits: Operand) -> Operand:
    return target.widen(Scalar.F16, target.code.cast("bitcast", bits, target.type(Scalar.F16)))


def narrow(target: Target, scalar: Scalar, value: Operand) -> Operand:
    code, format = target.code, _FORMATS[scalar]
    bits = target.bitcast(value, Scalar.U32)
    magnitude = code.binary("and", bits, 0x7FFFFFFF)
    if target.has_ptx(*_CVT):
        ptx = f"cvt.rn.satfinite.{format.ptx_name}.f32 $0, $1, $1;"
        byte = code.cast("trunc", inline_ptx(code, ptx, "i16", [value], Effect.NONE), "i8")
    else:
        byte = code.cast("trunc", _rounded(code, format, magnitude), "i8")
    byte = code.select(code.compare("uge", magnitude, format.least_overflowing), _byte(format.overflow), byte)
    byte = code.select(code.compare("ugt", magnitude, _F32_INFINITY), _byte(format.nan), byte)
    return code.binary("or", byte, code.binary("and", code.cast("trunc", code.binary("lshr", bits, 24), "i8"), -128))


def _byte(bits: int) -> Operand:
    return Operand("i8", str(bits))


def _rounded(code: Function, format: _Format, magnitude: Operand) -> Operand:
    """Adding a power of two whose last place is the result's makes the hardware round, subnormals too."""
    least_normal = _F32_BIAS + 1 - format.bias
    own = code.binary("lshr", magnitude, _F32_FRACTION_BITS)
    exponent = code.select(code.compare("ugt", own, least_normal), own, Operand("i32", str(least_normal)))
    power = code.binary(
        "shl", code.binary("add", exponent, _F32_FRACTION_BITS - format.fraction_bits), _F32_FRACTION_BITS
    )
    total = code.binary("fadd", *(code.cast("bitcast", bits, "float") for bits in (magnitude, power)))
    significand = code.binary("sub", code.cast("bitcast", total, "i32"), power)
    field = code.binary("shl", code.binary("sub", exponent, least_normal), format.fraction_bits)
    return code.binary("add", field, significand)
