"""What stands in for `rutile.bits`, built on the GPU's instructions for 32 and 64 bits."""

from typing import Any

from rutile.language import bits
from rutile.language.declare import intrinsic, replaces
from rutile.language.helpers import unroll
from rutile.language.numbers import NumberType, i32, i64, u32, u64
from rutile.language.primitives import is_constant
from rutile.language.reflection import evaluated, of_types


@replaces(bits.popcount)
def _popcount(x: Any, /) -> Any:
    width = of_types(_counted_width, x)
    if is_constant(x):
        return evaluated(bits.popcount, x)
    return int(_popc64(u64(x)) if width == 64 else _popc32(_word(x, width)))


def _counted_width(type: NumberType) -> int:
    """Where the narrow type is unsigned, widening sets no more bits."""
    return 64 if type.narrow and not type.narrow.part.is_signed else bits.width(type)


@replaces(bits.leading_zeros)
def _leading_zeros(x: Any, /) -> Any:
    width = of_types(bits.width, x)
    if is_constant(x):
        return evaluated(bits.leading_zeros, x)
    return int(_clz64(u64(x))) if width == 64 else int(_clz32(_word(x, width))) - (32 - width)


@replaces(bits.reverse)
def _reverse(x: Any, /) -> Any:
    width = of_types(bits.width, x)
    if is_constant(x):
        return evaluated(bits.reverse, x)
    return of_types(_factor_class, x, x)(_brev64(u64(x)) if width == 64 else _brev32(u32(x)) >> 32 - width)


@replaces(bits.mul_high)
def _mul_high(a: Any, b: Any, /) -> Any:
    cls = of_types(_factor_class, a, b)
    a, b = cls(a), cls(b)
    if is_constant(a) and is_constant(b):
        return evaluated(bits.mul_high, a, b)
    width = of_types(bits.width, a)
    if width < 32:
        return cls(i32(a) * i32(b) >> width)
    if width == 32:
        return _mul_hi_u32(a, b) if cls is u32 else _mul_hi_s32(a, b)
    return _mul_hi_u64(a, b) if cls is u64 else cls(_mul_hi_s64(a, b))


def _factor_class(a: NumberType, b: NumberType) -> type:
    return bits.factor_type(a, b).python_class


def _word(x: Any, width: int) -> Any:
    return u32(x) if width == 32 else u32(x) & (1 << width) - 1


def _alternating(run: int) -> int:
    """Runs of ones and zeros, lowest first, as in 0x5555... and 0x3333..."""
    return (2**64 - 1) // ((1 << run) + 1)


def _count(x: Any, width: int) -> Any:
    x -= x >> 1 & _alternating(1)
    x = (x & _alternating(2)) + (x >> 2 & _alternating(2))
    bytewise = x + (x >> 4) & _alternating(4)
    return u32(bytewise * 0x0101010101010101 >> width - 8)


def _smeared(x: Any, steps: int) -> Any:
    """With every bit below the highest set too."""
    for step in unroll(range(steps)):
        x |= x >> (1 << step)
    return x


def _mirrored(x: Any, steps: int) -> Any:
    for step in unroll(range(steps)):
        run = 1 << step
        x = (x & _alternating(run)) << run | x >> run & _alternating(run)
    return x


@intrinsic("popc.b32 $0, $1;")
def _popc32(x: u32) -> u32:
    return u32(_count(x, 32))


@intrinsic("popc.b64 $0, $1;")
def _popc64(x: u64) -> u32:
    return u32(_count(x, 64))


@intrinsic("clz.b32 $0, $1;")
def _clz32(x: u32) -> u32:
    return u32(_count(~_smeared(x, 5), 32))


@intrinsic("clz.b64 $0, $1;")
def _clz64(x: u64) -> u32:
    return u32(_count(~_smeared(x, 6), 64))


@intrinsic("brev.b32 $0, $1;")
def _brev32(x: u32) -> u32:
    return u32(_mirrored(x, 5))


@intrinsic("brev.b64 $0, $1;")
def _brev64(x: u64) -> u64:
    return u64(_mirrored(x, 6))


@intrinsic("mul.hi.u32 $0, $1, $2;")
def _mul_hi_u32(a: u32, b: u32) -> u32:
    return u32(u64(a) * u64(b) >> 32)


@intrinsic("mul.hi.s32 $0, $1, $2;")
def _mul_hi_s32(a: i32, b: i32) -> i32:
    return i32(int(a) * int(b) >> 32)


@intrinsic("mul.hi.u64 $0, $1, $2;")
def _mul_hi_u64(a: u64, b: u64) -> u64:
    a_low, a_high, b_low, b_high = u64(u32(a)), a >> 32, u64(u32(b)), b >> 32
    first = a_high * b_low + (a_low * b_low >> 32)
    second = a_low * b_high + u32(first)
    return u64(a_high * b_high + (first >> 32) + (second >> 32))


@intrinsic("mul.hi.s64 $0, $1, $2;")
def _mul_hi_s64(a: i64, b: i64) -> i64:
    """Read as unsigned, a negative factor is 2**64 too large."""
    return i64(i64(_mul_hi_u64(u64(a), u64(b))) - (a >> 63 & b) - (b >> 63 & a))
