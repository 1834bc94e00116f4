"""What stands in, inside a kernel, for Python's numeric built-in functions and those of `math`."""

import builtins
import math
import operator
from typing import Any

import numpy as np

from rutile.language.declare import replaces
from rutile.language.numbers import f64, i32, u64
from rutile.language.prelude.iterables import positions
from rutile.language.primitives import c_math, check, require

_SAME_NAME_IN_C = {
    1: "acos acosh asin asinh atan atanh cbrt cos cosh erf erfc exp exp2 expm1 fabs lgamma log10 log1p log2 sin sinh "
    "sqrt tan tanh",
    2: "atan2 copysign fmod nextafter pow remainder",
    3: "fma",
}

C_FUNCTIONS: dict[object, tuple[str, int]] = {
    getattr(math, name): (name, arity)
    for arity, names in _SAME_NAME_IN_C.items()
    for name in names.split()
    if hasattr(math, name)
} | {math.gamma: ("tgamma", 1)}
"""Functions of `math` that are one call to C's library or to libdevice: the name there, and how many arguments."""

_INTEGERS = (int, np.integer, np.bool_)


def _real(x: Any) -> Any:
    """`x` in the type that `math` computes it in."""
    return c_math("copysign", x, x)


@replaces(builtins.divmod)
def _divmod(a: Any, b: Any, /) -> tuple[Any, Any]:
    return a // b, a % b


@replaces(builtins.pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    require(mod is None, "`pow` with a modulus is not supported in a kernel")
    return base**exp


def _whole(name: str, x: Any) -> int:
    return int(x) if isinstance(x, _INTEGERS) else int(c_math(name, x))


@replaces(builtins.round)
def _round(number: Any, ndigits: Any = None) -> int:
    require(ndigits is None, "`round` to a number of digits is not supported in a kernel: scale, round and scale back")
    return _whole("rint", number)


@replaces(math.floor)
def _floor(x: Any, /) -> int:
    return _whole("floor", x)


@replaces(math.ceil)
def _ceil(x: Any, /) -> int:
    return _whole("ceil", x)


@replaces(math.trunc)
def _trunc(x: Any, /) -> int:
    return int(x)


@replaces(math.log)
def _log(x: Any, base: Any = None, /) -> Any:
    return c_math("log", x) if base is None else c_math("log", x) / c_math("log", base)


@replaces(math.hypot)
def _hypot(first: Any = 0.0, /, *rest: Any) -> Any:
    length = c_math("fabs", first)
    for coordinate in rest:
        length = c_math("hypot", length, coordinate)
    return length


@replaces(math.dist)
def _dist(p: Any, q: Any, /) -> Any:
    check(len(p) == len(q), ValueError, "the points have {} and {} dimensions", len(p), len(q))
    length = 0.0
    for axis in positions(p):
        length = c_math("hypot", length, _real(p[axis]) - _real(q[axis]))
    return length


@replaces(math.degrees)
def _degrees(x: Any, /) -> Any:
    return _real(x) * (180 / math.pi)


@replaces(math.radians)
def _radians(x: Any, /) -> Any:
    return _real(x) * (math.pi / 180)


@replaces(math.isnan)
def _isnan(x: Any, /) -> bool:
    return bool(_real(x) != _real(x))


@replaces(math.isinf)
def _isinf(x: Any, /) -> bool:
    return bool(c_math("fabs", x) == math.inf)


@replaces(math.isfinite)
def _isfinite(x: Any, /) -> bool:
    return bool(c_math("fabs", x) < math.inf)


@replaces(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    check(rel_tol >= 0 and abs_tol >= 0, ValueError, "tolerances must not be negative")
    a, b = _real(a), _real(b)
    near = abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return bool(a == b or (near and math.isfinite(a) and math.isfinite(b)))


@replaces(math.ldexp)
def _ldexp(x: Any, i: Any, /) -> Any:
    return c_math("ldexp", x, i32(max(min(operator.index(i), 4096), -4096)))


@replaces(math.frexp)
def _frexp(x: Any, /) -> tuple[Any, int]:
    exponent = int(c_math("logb", x)) + 1 if x != 0 and math.isfinite(x) else 0
    return math.ldexp(x, -exponent), exponent


@replaces(math.modf)
def _modf(x: Any, /) -> tuple[Any, Any]:
    whole = c_math("trunc", x)
    return c_math("copysign", 0 if math.isinf(x) else _real(x) - whole, x), whole


def _magnitude(n: Any) -> Any:
    return u64(-operator.index(n)) if n < 0 else u64(operator.index(n))


@replaces(math.gcd)
def _gcd(*integers: Any) -> int:
    divisor = u64(0)
    for integer in integers:
        other = _magnitude(integer)
        while other:
            divisor, other = other, divisor % other
    return int(divisor)


@replaces(math.lcm)
def _lcm(*integers: Any) -> int:
    multiple = 1
    for integer in integers:
        multiple = multiple // math.gcd(multiple, integer) * int(_magnitude(integer)) if multiple and integer else 0
    return multiple


@replaces(math.isqrt)
def _isqrt(n: Any, /) -> int:
    check(n >= 0, ValueError, "isqrt() of the negative number {}", n)
    square = _magnitude(n)
    root = u64(min(int(c_math("sqrt", f64(square))), 2**32 - 1))
    return int(root) - 1 if root * root > square else int(root)


@replaces(math.factorial)
def _factorial(n: Any, /) -> int:
    check(n >= 0, ValueError, "factorial() of the negative number {}", n)
    # From 66 on, the product has 64 factors of two, and so wraps to 0.
    return math.prod(range(2, min(operator.index(n), 66) + 1))
