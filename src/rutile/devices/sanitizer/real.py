"""`math`'s functions of floats: CPython's own, but with infinity or NaN where it raises, and in f32 for an f32."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from rutile.devices.sanitizer import protocols
from rutile.devices.sanitizer.conversions import converter, type_of
from rutile.diagnostics.errors import CompileError
from rutile.language.numbers import F32, PY_FLOAT, Kind, NumberType
from rutile.language.records import is_record
from rutile.language.signatures import is_single

_ON_FLOATS = (
    "acos acosh asin asinh atan atan2 atanh cbrt copysign cos cosh degrees erf erfc exp exp2 expm1 fabs fma fmod gamma "
    "hypot lgamma log log10 log1p log2 nextafter pow radians remainder sin sinh sqrt tan tanh"
)
_TESTS = "isclose", "isfinite", "isinf", "isnan"


def _numpy(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *numbers: function(*map(np.float64, numbers))


_WHERE_PYTHON_RAISES: dict[str, Callable[..., Any]] = {
    **{name: _numpy(getattr(np, name)) for name in ("cosh", "exp", "exp2", "expm1", "log10", "log1p", "log2", "sinh")},
    "atanh": _numpy(np.arctanh),
    "fma": lambda a, b, c: a * b + c,
    "gamma": lambda x: math.nan if x <= -1 else math.copysign(math.inf, x),
    "lgamma": lambda x: math.inf,
    "log": lambda x, base=math.e: np.log(x) / np.log(base),
    "pow": _numpy(np.power),
}
"""Any other function gives NaN there."""

_ONLY_IN_C: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("ceil", "floor", "fmax", "fmin", "rint", "trunc")},
    "logb": lambda x: math.frexp(x)[1] - 1 if x and math.isfinite(x) else np.log(abs(x)),
}


def _operands(numbers: Sequence[Any]) -> tuple[NumberType, list[float]]:
    numbers = [converter(PY_FLOAT)(number) if is_record(number) else number for number in numbers]
    types = [type_of(number) for number in numbers]
    if any(type.kind is Kind.COMPLEX for type in types):
        raise CompileError("`math` does not take complex numbers", help="take the `.real`, the `.imag` or the `abs()`")
    result = F32 if is_single(*types) else PY_FLOAT
    return result, [float(converter(result)(number)) for number in numbers]


def c_math(name: str, *numbers: Any) -> Any:
    if name == "ldexp":
        return _ldexp(*numbers)
    name = "gamma" if name == "tgamma" else name
    result, operands = _operands(numbers)
    if name == "nextafter" and result is F32:
        return np.nextafter(np.float32(operands[0]), np.float32(operands[1]))
    try:
        found = (_ONLY_IN_C.get(name) or getattr(math, name))(*operands)
    except (ValueError, OverflowError, ZeroDivisionError):
        found = _WHERE_PYTHON_RAISES[name](*operands) if name in _WHERE_PYTHON_RAISES else math.nan
    return result.python_class(found)


def _ldexp(x: Any, i: Any, /) -> Any:
    result, (real,) = _operands([x])
    return result.python_class(np.ldexp(real, max(min(i.__index__(), 4096), -4096)))


def _frexp(x: Any, /) -> tuple[Any, int]:
    result, (real,) = _operands([x])
    fraction, exponent = math.frexp(real)
    return result.python_class(fraction), exponent


def _modf(x: Any, /) -> tuple[Any, ...]:
    result, (real,) = _operands([x])
    return tuple(map(result.python_class, math.modf(real)))


def _dist(p: Any, q: Any, /) -> Any:
    if len(p) != len(q):
        raise ValueError(f"the points have {len(p)} and {len(q)} dimensions")
    result, operands = _operands([*p, *q])
    return result.python_class(math.dist(operands[: len(p)], operands[len(p) :]))


def _ulp(x: Any, /) -> Any:
    result, (real,) = _operands([x])
    if result is PY_FLOAT:
        return math.ulp(real)
    return np.float32(max(math.ulp(real) * 2**29, np.finfo(np.float32).smallest_subnormal.item()))


def _fsum(items: Any, /) -> Any:
    numbers = list(protocols.iterable(items))
    result, operands = _operands(numbers)[0], [_operands([number])[1][0] for number in numbers]
    if not all(map(math.isfinite, operands)):
        return result.python_class(sum(x for x in operands if not math.isfinite(x)))
    total = sum(map(Fraction, operands))  # `fsum` itself raises if a partial sum overflows
    try:
        return result.python_class(float(total))
    except OverflowError:
        return result.python_class(math.inf if total > 0 else -math.inf)


def _function(name: str) -> Callable[..., Any]:
    return lambda *numbers: c_math(name, *numbers)


def _test(test: Callable[..., bool]) -> Callable[..., bool]:
    return lambda *numbers, **tolerances: test(*_operands(numbers)[1], **tolerances)


REAL_FUNCTIONS: dict[object, Callable[..., Any]] = {
    **{getattr(math, name): _function(name) for name in _ON_FLOATS.split() if hasattr(math, name)},
    **{getattr(math, name): _test(getattr(math, name)) for name in _TESTS},
    math.dist: _dist,
    math.frexp: _frexp,
    math.fsum: _fsum,
    math.ldexp: _ldexp,
    math.modf: _modf,
    math.ulp: _ulp,
}
