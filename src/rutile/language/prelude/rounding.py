"""Rounding to whole numbers and to decimal places. Python and NumPy do the second differently."""

import builtins
import math
import operator
from typing import Any

import numpy as np

from rutile.language.declare import replaces
from rutile.language.numbers import f64, u64
from rutile.language.prelude.integers import magnitude
from rutile.language.prelude.operators import is_record
from rutile.language.primitives import c_math, check, is_constant, require
from rutile.language.reflection import evaluated

_INTEGERS = int, np.integer, np.bool_
_MOST_EXACT_DIGITS = 22  # an f64 holds no higher power of ten exactly
_TOO_MANY_DIGITS = "in a kernel, `round` of a `float` takes -22 to 22 digits"


def _whole(name: str, x: Any) -> int:
    return int(x) if isinstance(x, _INTEGERS) else int(c_math(name, x))


@replaces(math.floor)
def _floor(x: Any, /) -> Any:
    return x.__floor__() if is_record(x) else _whole("floor", x)


@replaces(math.ceil)
def _ceil(x: Any, /) -> Any:
    return x.__ceil__() if is_record(x) else _whole("ceil", x)


@replaces(math.trunc)
def _trunc(x: Any, /) -> Any:
    return x.__trunc__() if is_record(x) else int(x)


@replaces(builtins.round)
def _round(number: Any, ndigits: Any = None) -> Any:
    if is_record(number):
        return number.__round__() if ndigits is None else number.__round__(ndigits)
    if ndigits is None:
        return _whole("rint", number)
    require(not isinstance(number, (complex, np.complexfloating)), "`round` takes no complex number: use `np.round`")
    if isinstance(number, np.generic):
        return as_numpy_does(number, ndigits)
    digits = operator.index(ndigits)
    if is_constant(number) and is_constant(digits) and digits > -300:
        return evaluated(round, number, digits)
    return _round_int(int(number), digits) if isinstance(number, int) else _round_float(float(number), digits)


def _round_int(n: int, digits: int) -> int:
    if digits >= 0:
        return n
    if digits < -19:
        return 0
    unit = u64(10) ** -digits
    count, rest = divmod(magnitude(n), unit)
    rounded = int((count + (rest + (count & 1) > unit >> 1)) * unit)
    return -rounded if n < 0 else rounded


def _round_float(x: float, digits: int) -> Any:
    """Python rounds the exact value, so `fma` decides on which side of the midpoint that lies."""
    is_exact = -_MOST_EXACT_DIGITS <= digits <= _MOST_EXACT_DIGITS
    if is_constant(digits):
        require(is_exact, _TOO_MANY_DIGITS)
    check(is_exact, ValueError, _TOO_MANY_DIGITS)
    size, scale = abs(x), _scale(digits)
    scaled = size * scale if digits >= 0 else size / scale
    if not scaled < 2.0**53:
        return x
    below = c_math("floor", scaled)
    excess = c_math("fma", size, scale, -below - 0.5) if digits >= 0 else c_math("fma", -below - 0.5, scale, size)
    whole = c_math("rint", scaled) if excess == 0 or scaled >= 2.0**52 else below + 1 if excess > 0 else below
    return math.copysign(whole / scale if digits >= 0 else whole * scale, x)


def as_numpy_does(x: Any, decimals: Any) -> Any:
    """Scales, rounds and scales back, each in the type of `x`, or in f64 for an integer."""
    digits = operator.index(decimals)
    if isinstance(x, np.complexfloating):
        return type(x)(as_numpy_does(x.real, digits), as_numpy_does(x.imag, digits))
    if isinstance(x, np.bool_):
        require(is_constant(digits) and digits == 0, "a NumPy bool cannot be rounded to digits")
        return np.rint(x)
    scale = _scale(digits)
    if not isinstance(x, np.integer):
        return np.rint(x * scale) / scale if digits >= 0 else np.rint(x / scale) * scale
    if digits >= 0:
        return x
    rounded = np.rint(f64(x) / scale) * scale
    return u64(rounded) if type(x) is u64 else type(x)(int(rounded))


def _scale(digits: int) -> Any:
    return evaluated(_power_of_ten, digits) if is_constant(digits) else _power_of_ten(digits)


def _power_of_ten(digits: int) -> float:
    """By repeated multiplication, which is how NumPy rounds the inexact ones."""
    power = 1.0
    for _ in range(abs(digits) if -400 < digits < 400 else 400):
        power *= 10
    return power
