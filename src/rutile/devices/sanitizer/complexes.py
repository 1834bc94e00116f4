"""`cmath`: CPython's own, but with NumPy's infinity or NaN where it raises, and in c64 for a c64 or an f32."""

import cmath
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rutile.devices.sanitizer.conversions import converter, type_of
from rutile.language.numbers import C64, PY_COMPLEX, NumberType, real_part
from rutile.language.signatures import is_single

_ELEMENTARY = "acos acosh asin asinh atan atanh cos cosh exp log log10 sin sinh sqrt tan tanh"


def _operands(*numbers: Any) -> tuple[NumberType, list[complex]]:
    result = C64 if is_single(*map(type_of, numbers)) else PY_COMPLEX
    return result, [complex(converter(result)(number)) for number in numbers]


def _elementary(name: str) -> Callable[..., Any]:
    def stand_in(*numbers: Any) -> Any:
        result, operands = _operands(*numbers)
        try:
            found = getattr(cmath, name)(*operands)
        except (ValueError, OverflowError):
            found, *base = map(getattr(np, name), operands)
            found = found / base[0] if base else found
        return result.python_class(found)

    return stand_in


def _polar(z: Any, /) -> tuple[Any, Any]:
    result, (point,) = _operands(z)
    part = real_part(result).python_class
    return part(math.hypot(point.real, point.imag)), part(math.atan2(point.imag, point.real))


def _rect(r: Any, phi: Any, /) -> Any:
    result, _ = _operands(r, phi)
    length, angle = map(converter(real_part(result)), (r, phi))
    try:
        return result.python_class(cmath.rect(length, angle))
    except ValueError:
        return result.python_class(complex(length if math.isinf(length) else math.nan, math.nan))


def _test(test: Callable[..., bool]) -> Callable[..., bool]:
    return lambda *numbers, **tolerances: test(*_operands(*numbers)[1], **tolerances)


COMPLEX_FUNCTIONS: dict[object, Callable[..., Any]] = {
    **{getattr(cmath, name): _elementary(name) for name in _ELEMENTARY.split()},
    **{test: _test(test) for test in (cmath.isclose, cmath.isfinite, cmath.isinf, cmath.isnan)},
    cmath.phase: lambda z, /: _polar(z)[1],
    cmath.polar: _polar,
    cmath.rect: _rect,
}
