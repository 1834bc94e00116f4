"""The elementary functions of `x + iy`, with C99's branch cuts, signed zeros and infinities.

Each takes two f32s or two `float`s, and gives a pair. The formulas follow Kahan, "Branch cuts for complex elementary
functions" (1987). Thresholds are chosen to serve both precisions where they can.
"""

import math
from typing import Any

from rutile.language.numbers import f32

Pair = tuple[Any, Any]

_LN2 = math.log(2)
_HUGE = 2.0**60  # beside this 1 is negligible, and its square still fits an f32


def sqrt(x: Any, y: Any) -> Pair:
    if math.isinf(y):
        return math.inf, y
    if x == 0 and y == 0:
        return 0.0, y
    size = max(abs(x), abs(y))
    scale = type(x)(0.5 if size > _HUGE else 2.0**30 if size < 1 / _HUGE else 1.0)
    a, b = abs(x) * (scale * scale), y * (scale * scale)
    larger = math.sqrt((a + math.hypot(a, b)) / 2) / scale
    smaller = abs(y) / (2 * larger)
    return (larger, math.copysign(smaller, y)) if x >= 0 else (smaller, math.copysign(larger, y))


def log(x: Any, y: Any) -> Pair:
    return _log_of_length(x, y), math.atan2(y, x)


def _log_of_length(x: Any, y: Any) -> Any:
    a, b = (abs(x), abs(y)) if abs(x) > abs(y) else (abs(y), abs(x))
    if 0.5 < a < 2:
        return math.log1p((a - 1) * (a + 1) + b * b) / 2
    scale, shift = (0.5, _LN2) if a > _HUGE else (2.0**60, -60 * _LN2) if a < 1 / _HUGE else (1.0, 0.0)
    return math.log(math.hypot(a * scale, b * scale)) + shift


def turned(along: Any, across: Any, angle: Any) -> Pair:
    """`along * cos(angle), across * sin(angle)`, where a zero or an infinity outweighs a NaN."""
    if math.isfinite(angle):
        return along * math.cos(angle), angle * math.copysign(1, across) if angle == 0 else across * math.sin(angle)
    return along if along == 0 or math.isinf(along) else math.nan, across if across == 0 else math.nan


def _overflows(x: Any) -> Any:
    """Whether `exp(x)` is nearly too large, although its product with a sine may not be."""
    return (88 if type(x) is f32 else 709) < x < math.inf


def _far_turned(x: Any, along: Any, across: Any, angle: Any) -> Pair:
    """`turned`, times `exp(x)`, which is applied a quarter at a time."""
    quarter = math.exp(x / 4)
    if angle == 0:
        return along * quarter * quarter * quarter * quarter, angle * across
    real, imag = math.cos(angle) * quarter * along, math.sin(angle) * quarter * across
    return real * quarter * quarter * quarter, imag * quarter * quarter * quarter


def exp(x: Any, y: Any) -> Pair:
    if _overflows(x):
        return _far_turned(x, 1, 1, y)
    if math.isfinite(x) and not math.isfinite(y):
        return math.nan, math.nan
    size = math.exp(x)
    return turned(size, size, y)


def cosh(x: Any, y: Any) -> Pair:
    if _overflows(abs(x)):
        return _far_turned(abs(x), 0.5, math.copysign(0.5, x), y)
    return turned(math.cosh(x), math.sinh(x), y)


def sinh(x: Any, y: Any) -> Pair:
    if _overflows(abs(x)):
        return _far_turned(abs(x), math.copysign(0.5, x), 0.5, y)
    return turned(math.sinh(x), math.cosh(x), y)


def tanh(x: Any, y: Any) -> Pair:
    if y == 0:
        return math.tanh(x), y
    if not math.isfinite(y):
        return (math.copysign(1, x), 0.0) if math.isinf(x) else (math.nan, math.nan)
    tangent = math.tan(y)
    secant_squared = 1 + tangent * tangent
    if abs(x) > (10 if type(x) is f32 else 20):
        return math.copysign(1, x), 4 * tangent / secant_squared * math.exp(-2 * abs(x))
    sine = math.sinh(x)
    below = 1 + secant_squared * sine * sine
    return secant_squared * math.sqrt(1 + sine * sine) * sine / below, tangent / below


def cos(x: Any, y: Any) -> Pair:
    return cosh(-y, x)


def sin(x: Any, y: Any) -> Pair:
    return sinh(y, x)[::-1]


def tan(x: Any, y: Any) -> Pair:
    return tanh(y, x)[::-1]


def _is_huge(x: Any, y: Any) -> Any:
    return abs(x) > _HUGE or abs(y) > _HUGE


def _arcsine_parts(x: Any, y: Any) -> tuple[Any, Any, Any, Any]:
    """The real parts of `sqrt(1 - z)` and `sqrt(1 + z)`, the real part of their product, and `asin(z).imag`."""
    (a, b), (c, d) = sqrt(1 - x, -y), sqrt(1 + x, y)
    return a, c, a * c - b * d, math.asinh(a * d - b * c)


def asin(x: Any, y: Any) -> Pair:
    if _is_huge(x, y):
        return math.atan2(x, abs(y)), math.copysign(_log_of_length(x, y) + _LN2, y)
    _, _, cosine, imag = _arcsine_parts(x, y)
    return x if x == 0 else math.atan2(x, cosine), imag


def acos(x: Any, y: Any) -> Pair:
    if _is_huge(x, y):
        return math.atan2(abs(y), x), math.copysign(_log_of_length(x, y) + _LN2, -y)
    sine_of_half, cosine_of_half, _, imag = _arcsine_parts(x, y)
    return math.pi / 2 if x == 0 else 2 * math.atan2(sine_of_half, cosine_of_half), -imag


def asinh(x: Any, y: Any) -> Pair:
    return asin(y, x)[::-1]


def acosh(x: Any, y: Any) -> Pair:
    real, imag = acos(x, y)
    return abs(imag), y if math.isnan(y) else math.copysign(real, y)


def atanh(x: Any, y: Any) -> Pair:
    a = abs(x)
    if _is_huge(x, y):
        length = math.hypot(x / 2, y / 2)
        real = 0.0 if math.isinf(length) else a / 4 / length / length
        has_angle = math.isinf(y) or not math.isnan(x + y)
        return math.copysign(real, x), math.copysign(math.pi / 2, y) if has_angle else math.nan
    if a == 1 and abs(y) < 2.0**-30:
        real = (_LN2 - math.log(abs(y))) / 2
    else:
        real = 0.0 if a == 0 else math.log1p(4 * a / ((1 - a) * (1 - a) + y * y)) / 4
    return math.copysign(real, x), math.atan2(2 * y, (1 - a) * (1 + a) - y * y) / 2


def atan(x: Any, y: Any) -> Pair:
    return atanh(y, x)[::-1]
