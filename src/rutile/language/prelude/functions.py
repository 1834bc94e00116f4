"""What stands in, inside a kernel, for Python's numeric built-in functions and those of `math`."""

import builtins
import math
import operator
from typing import Any

from rutile.language.declare import replaces
from rutile.language.numbers import i32
from rutile.language.prelude.integers import modular_power
from rutile.language.prelude.iterables import positions
from rutile.language.prelude.operators import is_record
from rutile.language.primitives import c_math, check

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


def _real(x: Any) -> Any:
    """`x` in the type that `math` computes it in."""
    return math.copysign(x, x)


@replaces(builtins.pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    if mod is None:
        return base**exp
    return base.__pow__(exp, mod) if is_record(base) else modular_power(base, exp, mod)


@replaces(math.log)
def _log(x: Any, base: Any = None, /) -> Any:
    return c_math("log", _real(x)) if base is None else math.log(x) / math.log(base)


@replaces(math.hypot)
def _hypot(first: Any = 0.0, /, *rest: Any) -> Any:
    length = math.fabs(first)
    for coordinate in rest:
        length = c_math("hypot", length, float(coordinate) if is_record(coordinate) else coordinate)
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
    return bool(math.fabs(x) == math.inf)


@replaces(math.isfinite)
def _isfinite(x: Any, /) -> bool:
    return bool(math.fabs(x) < math.inf)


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


@replaces(math.ulp)
def _ulp(x: Any, /) -> Any:
    size = math.fabs(x)
    above = c_math("nextafter", size, math.inf)
    return above - size if above < math.inf else size - c_math("nextafter", size, 0)
