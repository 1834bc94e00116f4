"""What stands in, inside a kernel, for Python's built-in functions and those of `math`."""

import builtins
import math
import operator
from collections.abc import Callable
from types import GeneratorType
from typing import Any, TypeVar

import numpy as np

from rutile.language.helpers import unroll
from rutile.language.numbers import f64, i32, u64
from rutile.language.prelude.sequences import NO_ITEMS, fold
from rutile.language.primitives import c_math, check, require

_F = TypeVar("_F", bound=Callable[..., Any])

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

SUBSTITUTES: dict[object, Callable[..., Any]] = {}

_INTEGERS = (int, np.integer, np.bool_)


def _replaces(original: object) -> Callable[[_F], _F]:
    def register(function: _F) -> _F:
        SUBSTITUTES[original] = function
        return function

    return register


def _real(x: Any) -> Any:
    """`x` in the type that `math` computes it in."""
    return c_math("copysign", x, x)


def _extreme(beats: Any, first: Any, rest: tuple[Any, ...], key: Any, default: Any) -> Any:
    require(default is not None, "in a kernel, `default` must have the type of the items, and cannot be None")
    items, default = (first, *rest) if rest else first, None if default is ... else default
    if key is not None:
        keyed = ((key(item), item) for item in items)
        return fold(lambda best, pair: pair if beats(pair[0], best[0]) else best, keyed, lambda best: best[1], default)
    if isinstance(items, GeneratorType):
        return fold(lambda best, item: item if beats(item, best) else best, items, lambda best: best, default)
    if default is None:
        check(len(items) > 0, ValueError, NO_ITEMS)
    elif len(items) == 0:
        return default
    best = items[0]
    for item in items:
        if beats(item, best):
            best = item
    return best


@_replaces(builtins.min)
def _min(first: Any, /, *rest: Any, key: Any = None, default: Any = ...) -> Any:
    return _extreme(operator.lt, first, rest, key, default)


@_replaces(builtins.max)
def _max(first: Any, /, *rest: Any, key: Any = None, default: Any = ...) -> Any:
    return _extreme(operator.gt, first, rest, key, default)


@_replaces(builtins.sum)
def _sum(items: Any, /, start: Any = 0) -> Any:
    for item in items:
        start = start + item
    return start


@_replaces(builtins.any)
def _any(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110, as this is `any`
        if item:
            return True
    return False


@_replaces(builtins.all)
def _all(items: Any, /) -> bool:
    for item in items:  # noqa: SIM110, as this is `all`
        if not item:
            return False
    return True


def _positions(sequence: Any) -> Any:
    return unroll(range(len(sequence))) if isinstance(sequence, tuple | list) else range(len(sequence))


@_replaces(builtins.enumerate)
def _enumerate(iterable: Any, start: Any = 0) -> Any:
    first = operator.index(start)
    if not isinstance(iterable, GeneratorType):
        return ((first + k, iterable[k]) for k in _positions(iterable))
    count = first - 1
    return ((count := count + 1, item) for item in iterable)


@_replaces(builtins.reversed)
def _reversed(sequence: Any, /) -> Any:
    require(not isinstance(sequence, GeneratorType), "a generator cannot be reversed: reverse what it loops over")
    return (sequence[len(sequence) - 1 - k] for k in _positions(sequence))


@_replaces(builtins.zip)
def _zip(first: Any, /, *rest: Any, strict: Any = False) -> Any:
    sequences = first, *rest
    has_generator = any(isinstance(sequence, GeneratorType) for sequence in sequences)
    require(
        not has_generator, "in a kernel, `zip` takes only ranges, arrays and tuples: loop over a `range`, and index"
    )
    for other in rest:
        check(not strict or len(other) == len(first), ValueError, "zip() of {} items and {}", len(first), len(other))
    length = min(len(sequence) for sequence in sequences)
    tuples = tuple(sequence for sequence in sequences if isinstance(sequence, tuple | list))
    positions = _positions(min(tuples, key=len)) if tuples else range(length)
    return (tuple(sequence[k] for sequence in sequences) for k in positions if not tuples or k < length)


@_replaces(builtins.divmod)
def _divmod(a: Any, b: Any, /) -> tuple[Any, Any]:
    return a // b, a % b


@_replaces(builtins.pow)
def _pow(base: Any, exp: Any, mod: Any = None) -> Any:
    require(mod is None, "`pow` with a modulus is not supported in a kernel")
    return base**exp


def _whole(name: str, x: Any) -> int:
    return int(x) if isinstance(x, _INTEGERS) else int(c_math(name, x))


@_replaces(builtins.round)
def _round(number: Any, ndigits: Any = None) -> int:
    require(ndigits is None, "`round` to a number of digits is not supported in a kernel: scale, round and scale back")
    return _whole("rint", number)


@_replaces(math.floor)
def _floor(x: Any, /) -> int:
    return _whole("floor", x)


@_replaces(math.ceil)
def _ceil(x: Any, /) -> int:
    return _whole("ceil", x)


@_replaces(math.trunc)
def _trunc(x: Any, /) -> int:
    return int(x)


@_replaces(math.log)
def _log(x: Any, base: Any = None, /) -> Any:
    return c_math("log", x) if base is None else c_math("log", x) / c_math("log", base)


@_replaces(math.hypot)
def _hypot(first: Any = 0.0, /, *rest: Any) -> Any:
    length = c_math("fabs", first)
    for coordinate in rest:
        length = c_math("hypot", length, coordinate)
    return length


@_replaces(math.dist)
def _dist(p: Any, q: Any, /) -> Any:
    check(len(p) == len(q), ValueError, "the points have {} and {} dimensions", len(p), len(q))
    length = 0.0
    for axis in _positions(p):
        length = c_math("hypot", length, _real(p[axis]) - _real(q[axis]))
    return length


@_replaces(math.prod)
def _prod(items: Any, /, *, start: Any = 1) -> Any:
    for item in items:
        start = start * item
    return start


@_replaces(math.degrees)
def _degrees(x: Any, /) -> Any:
    return _real(x) * (180 / math.pi)


@_replaces(math.radians)
def _radians(x: Any, /) -> Any:
    return _real(x) * (math.pi / 180)


@_replaces(math.isnan)
def _isnan(x: Any, /) -> bool:
    return bool(_real(x) != _real(x))


@_replaces(math.isinf)
def _isinf(x: Any, /) -> bool:
    return bool(c_math("fabs", x) == math.inf)


@_replaces(math.isfinite)
def _isfinite(x: Any, /) -> bool:
    return bool(c_math("fabs", x) < math.inf)


@_replaces(math.isclose)
def _isclose(a: Any, b: Any, *, rel_tol: Any = 1e-9, abs_tol: Any = 0.0) -> bool:
    check(rel_tol >= 0 and abs_tol >= 0, ValueError, "tolerances must not be negative")
    a, b = _real(a), _real(b)
    near = abs(a - b) <= max(rel_tol * max(abs(a), abs(b)), abs_tol)
    return bool(a == b or (near and math.isfinite(a) and math.isfinite(b)))


@_replaces(math.ldexp)
def _ldexp(x: Any, i: Any, /) -> Any:
    return c_math("ldexp", x, i32(max(min(operator.index(i), 4096), -4096)))


@_replaces(math.frexp)
def _frexp(x: Any, /) -> tuple[Any, int]:
    exponent = int(c_math("logb", x)) + 1 if x != 0 and math.isfinite(x) else 0
    return math.ldexp(x, -exponent), exponent


@_replaces(math.modf)
def _modf(x: Any, /) -> tuple[Any, Any]:
    whole = c_math("trunc", x)
    return c_math("copysign", 0 if math.isinf(x) else _real(x) - whole, x), whole


def _magnitude(n: Any) -> Any:
    return u64(-operator.index(n)) if n < 0 else u64(operator.index(n))


@_replaces(math.gcd)
def _gcd(*integers: Any) -> int:
    divisor = u64(0)
    for integer in integers:
        other = _magnitude(integer)
        while other:
            divisor, other = other, divisor % other
    return int(divisor)


@_replaces(math.lcm)
def _lcm(*integers: Any) -> int:
    multiple = 1
    for integer in integers:
        multiple = multiple // math.gcd(multiple, integer) * int(_magnitude(integer)) if multiple and integer else 0
    return multiple


@_replaces(math.isqrt)
def _isqrt(n: Any, /) -> int:
    check(n >= 0, ValueError, "isqrt() of the negative number {}", n)
    square = _magnitude(n)
    root = u64(min(int(c_math("sqrt", f64(square))), 2**32 - 1))
    return int(root) - 1 if root * root > square else int(root)


@_replaces(math.factorial)
def _factorial(n: Any, /) -> int:
    check(n >= 0, ValueError, "factorial() of the negative number {}", n)
    # From 66 on, the product has 64 factors of two, and so wraps to 0.
    return math.prod(range(2, min(operator.index(n), 66) + 1))
