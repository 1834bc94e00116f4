"""NumPy's element-wise functions. Each takes operands in the types that `signatures.py` gives, narrow floats as f32,
and its results are converted for it.
"""

import cmath
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from rutile.language import bits
from rutile.language.numbers import Kind, f16, u8, u16
from rutile.language.prelude import complex_math, complexes, integers
from rutile.language.primitives import c_math

_Loops = dict[np.ufunc, Callable[..., Any]]

_LN2 = math.log(2)


def _minimum(a: Any, b: Any) -> Any:
    return a if a < b or a != a else b


def _maximum(a: Any, b: Any) -> Any:
    return a if a > b or a != a else b


def _fmin(a: Any, b: Any) -> Any:
    return a if a < b or b != b else b


def _fmax(a: Any, b: Any) -> Any:
    return a if a > b or b != b else b


def _truncated_remainder(a: Any, b: Any) -> Any:
    remainder = a % b
    return remainder - b if remainder and (a < 0) != (b < 0) else remainder


def _sign(x: Any) -> Any:
    if x == 0:
        return type(x)(0) if isinstance(x, np.number) else x  # ml_dtypes keeps the sign of a zero
    return type(x)(1) if x > 0 else type(x)(-1) if x < 0 else x


def _heaviside(x: Any, at_zero: Any) -> Any:
    return 1.0 if x > 0 else 0.0 if x < 0 else at_zero if x == 0 else x


def _logaddexp(a: Any, b: Any) -> Any:
    return a + _LN2 if a == b else max(a, b) + math.log1p(math.exp(-abs(a - b)))


def _logaddexp2(a: Any, b: Any) -> Any:
    return a + 1 if a == b else max(a, b) + math.log1p(math.exp2(-abs(a - b))) / _LN2


def _stepped(x: Any, steps: int) -> Any:
    """A narrow float, so many places further from zero."""
    return bits.bitcast(bits.bitcast(x, u8 if x.dtype.itemsize == 1 else u16) + steps, type(x))


def _nextafter(x: Any, toward: Any) -> Any:
    if x.dtype.itemsize > 2:
        return math.nextafter(x, toward)
    if x < toward or x > toward:
        return _stepped(np.copysign(x, toward), 1) if x == 0 else _stepped(x, 1 if (x < toward) == (x > 0) else -1)
    return toward if x == x else x


def _spacing(x: Any) -> Any:
    if not math.isfinite(x):
        return math.nan
    if isinstance(x, np.floating):  # NumPy looks upwards from a zero, and from any f16
        return np.nextafter(x, -math.inf if x < 0 and type(x) is not f16 else math.inf) - x
    return _stepped(x, 1) - x


def _complex_sign(z: Any) -> Any:
    size = abs(z)
    if math.isinf(z.real) != math.isinf(z.imag):
        return type(z)(np.sign(z.real), 0) if math.isinf(z.real) else type(z)(0, np.sign(z.imag))
    return type(z)(0) if size == 0 else type(z)(z.real / size, z.imag / size)


def _complex_reciprocal(z: Any) -> Any:
    if abs(z.imag) <= abs(z.real):
        ratio = z.imag / z.real
        size = z.real + z.imag * ratio
        return type(z)(1 / size, -ratio / size)
    ratio = z.real / z.imag
    size = z.real * ratio + z.imag
    return type(z)(ratio / size, -1 / size)


def _complex_expm1(z: Any) -> Any:
    half = math.sin(z.imag / 2)
    return type(z)(math.expm1(z.real) * math.cos(z.imag) - 2 * half * half, math.exp(z.real) * math.sin(z.imag))


def _as_in(module: object, names: str) -> _Loops:
    return {getattr(np, name): getattr(module, name) for name in names.split()}


_ELEMENTARY = "sqrt exp log log10 sin cos tan sinh cosh tanh asin acos atan asinh acosh atanh isnan isinf isfinite"

_ON_NUMBERS: _Loops = {
    np.add: operator.add,
    np.subtract: operator.sub,
    np.multiply: operator.mul,
    np.divide: operator.truediv,
    np.floor_divide: operator.floordiv,
    np.remainder: operator.mod,
    np.divmod: divmod,
    np.power: operator.pow,
    np.float_power: operator.pow,
    np.negative: operator.neg,
    np.positive: operator.pos,
    np.absolute: abs,
    np.conjugate: complexes.conjugate,
    np.square: lambda x: x * x,
    np.sign: _sign,
    np.equal: operator.eq,
    np.not_equal: operator.ne,
    np.less: operator.lt,
    np.less_equal: operator.le,
    np.greater: operator.gt,
    np.greater_equal: operator.ge,
    np.minimum: _minimum,
    np.maximum: _maximum,
    np.fmin: _fmin,
    np.fmax: _fmax,
}
_ON_INTEGERS: _Loops = {
    **_ON_NUMBERS,
    **dict.fromkeys([np.bitwise_and, np.logical_and], operator.and_),
    **dict.fromkeys([np.bitwise_or, np.logical_or], operator.or_),
    **dict.fromkeys([np.bitwise_xor, np.logical_xor], operator.xor),
    **dict.fromkeys([np.invert, np.logical_not], operator.invert),
    **dict.fromkeys([np.floor, np.ceil, np.trunc], lambda n: n),
    **dict.fromkeys([np.isnan, np.isinf], lambda n: False),
    **dict.fromkeys([np.minimum, np.fmin], min),
    **dict.fromkeys([np.maximum, np.fmax], max),
    **_as_in(math, "gcd lcm"),
    np.isfinite: lambda n: True,
    np.left_shift: operator.lshift,
    np.right_shift: operator.rshift,
    np.bitwise_count: integers.bit_count,
    np.fmod: _truncated_remainder,
    np.reciprocal: lambda n: 1 // n if -1 <= n <= 1 else 0,
}
_ON_FLOATS: _Loops = {
    **_ON_NUMBERS,
    **_as_in(math, _ELEMENTARY),
    **_as_in(math, "exp2 expm1 log2 log1p cbrt atan2 hypot degrees radians fabs copysign fmod frexp ldexp modf"),
    np.fmin: lambda a, b: c_math("fmin", a, b),
    np.fmax: lambda a, b: c_math("fmax", a, b),
    np.floor: lambda x: c_math("floor", x),
    np.ceil: lambda x: c_math("ceil", x),
    np.trunc: lambda x: c_math("trunc", x),
    np.rint: lambda x: c_math("rint", x),
    np.reciprocal: lambda x: 1 / x,
    np.signbit: lambda x: math.copysign(1, x) < 0,
    np.rad2deg: math.degrees,
    np.deg2rad: math.radians,
    np.heaviside: _heaviside,
    np.logaddexp: _logaddexp,
    np.logaddexp2: _logaddexp2,
    np.nextafter: _nextafter,
    np.spacing: _spacing,
}
_ON_COMPLEX: _Loops = {
    **_ON_NUMBERS,
    **_as_in(cmath, _ELEMENTARY),
    np.exp2: lambda z: cmath.exp(type(z)(z.real * _LN2, z.imag * _LN2)),
    np.expm1: _complex_expm1,
    np.log2: lambda z: complex_math.scaled_log(z, 2),
    np.log1p: lambda z: cmath.log(type(z)(z.real + 1, z.imag)),
    np.rint: lambda z: type(z)(np.rint(z.real), np.rint(z.imag)),
    np.reciprocal: _complex_reciprocal,
    np.sign: _complex_sign,
}

LOOPS = {Kind.BOOL: _ON_INTEGERS, Kind.INTEGER: _ON_INTEGERS, Kind.FLOAT: _ON_FLOATS, Kind.COMPLEX: _ON_COMPLEX}
"""By the kind of the first operand."""

UFUNCS = tuple(_ON_INTEGERS | _ON_FLOATS)

NEVER_WIDENED = np.nextafter, np.spacing, np.sign
"""These take narrow floats as they are."""
