"""Operators on integers and floats that take more than one instruction."""

import math
from collections.abc import Callable
from typing import Any

from rutile.language.numbers import u64
from rutile.language.primitives import c_math, check, is_constant

EXACT_IN_F64 = 2**53


def float_divmod(a: Any, b: Any) -> tuple[Any, Any]:
    """Both are computed from the exact `fmod`, because `floor(a / b)` is wrong when the division rounds up."""
    remainder = c_math("fmod", a, b)
    quotient = (a - remainder) / b
    if remainder == 0:
        remainder = c_math("copysign", 0, b)
    elif (remainder < 0) != (b < 0):
        remainder, quotient = remainder + b, quotient - 1
    whole = c_math("floor", quotient)
    if b == 0:
        whole = a / b
    elif quotient == 0:
        whole = c_math("copysign", 0, a / b)
    elif quotient - whole > 0.5:
        whole += 1
    return whole, remainder


def float_power(base: Any, exponent: Any) -> Any:
    """The common constant exponents are far quicker than `pow`, and within its error."""
    if is_constant(exponent) and not is_constant(base):
        if exponent == 1:
            return base
        if exponent == -1:
            return 1 / base
        if exponent == 0.5:
            return math.inf if base == -math.inf else abs(c_math("sqrt", base))
        if exponent in (2, 3, 4):
            square = base * base
            return square if exponent == 2 else square * (base if exponent == 3 else square)
    return c_math("pow", base, exponent)


def integer_power(base: Any, exponent: Any) -> Any:
    check(exponent >= 0, ValueError, "an integer cannot be raised to the negative power {}", exponent)
    if is_constant(exponent) and 1 <= exponent <= 3:
        return base if exponent == 1 else base * base if exponent == 2 else base * base * base
    if is_constant(base) and base == 2:
        return type(base)(1) << exponent
    result = type(base)(1)
    while exponent > 0:
        if exponent & 1:
            result *= base
        base, exponent = base * base, exponent >> 1
    return result


def int_quotient(a: int, b: int) -> float:
    """Python rounds `a / b` once, even where `float(a)` or `float(b)` is not exact."""
    check(b != 0, ZeroDivisionError, "division by zero")
    if a == 0 or b == 0 or (-EXACT_IN_F64 <= a <= EXACT_IN_F64 and -EXACT_IN_F64 <= b <= EXACT_IN_F64):
        return float(a) / float(b)
    # Long division to 55 bits or more, the last of which records whether anything is left.
    bits: Any = u64(0)
    rest: Any = u64(0)
    dividend: Any = u64(abs(a))
    divisor: Any = u64(abs(b))
    scale = 2.0**64
    while scale > 1 or bits < 4 * EXACT_IN_F64:
        bits, rest, dividend, scale = bits << 1, rest << 1 | dividend >> 63, dividend << 1, scale / 2
        if rest >= divisor:
            bits, rest = bits | 1, rest - divisor
    return float(bits | (rest != 0)) * (scale if (a < 0) == (b < 0) else -scale)


def compare_int_with_float(compare: Callable[[Any, Any], Any], whole: int, real: float) -> Any:
    """Python compares the two exactly, where NumPy would round the integer."""
    rounded = float(whole)
    if rounded != real:
        return compare(rounded, real)
    return compare(0, 1) if real >= 2.0**63 else compare(whole, int(real))
