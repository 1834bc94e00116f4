"""`math.fsum` and `math.sumprod`."""

import math
from typing import Any

from rutile.language import bits, thread
from rutile.language.declare import replaces
from rutile.language.numbers import f32, i64, u64
from rutile.language.primitives import c_math, check

# An exact sum is a multiple of 2**-1074, held as digits of 32 bits in words that have room to put off their carries.
_DIGITS, _DIGIT_MASK, _LEAST_EXPONENT = 68, 2**32 - 1, -1074
_MOST_ITEMS = 2**30


@replaces(math.fsum)
def _fsum(items: Any, /) -> Any:
    digits, count = thread.local(_DIGITS, i64), 0
    not_finite: Any = 0.0  # which also takes on the type of the result
    for item in items:
        count, x = count + 1, c_math("copysign", item, item)
        if math.isfinite(x):
            _add(digits, float(x))
        not_finite += 0.0 if math.isfinite(x) else x
    check(count <= _MOST_ITEMS, OverflowError, "fsum() of more than 2**30 items")
    total = float(not_finite) if not_finite else _rounded(digits)
    return f32(total) if type(not_finite) is f32 else total


def _add(digits: Any, x: float) -> None:
    stored = bits.bitcast(abs(x), int)
    place = max(stored >> 52, 1) - 1
    significand, sign = stored - (place << 52), -1 if x < 0 else 1
    first, shift = place >> 5, place & 31
    upper = significand >> 32 - shift
    digits[first] += sign * (significand << shift & _DIGIT_MASK)
    digits[first + 1] += sign * (upper & _DIGIT_MASK)
    digits[first + 2] += sign * (upper >> 32)


def _carry(digits: Any, sign: int) -> int:
    """Multiplies by the sign, and carries. Gives what leaves the top: -1 for a negative number."""
    carry = 0
    for place in range(_DIGITS):
        total = sign * int(digits[place]) + carry
        digits[place], carry = total & _DIGIT_MASK, total >> 32
    return carry


def _rounded(digits: Any) -> float:
    is_negative = _carry(digits, 1) < 0
    if is_negative:
        _carry(digits, -1)
    # The leading 64 bits, the last of which records whether any below them is set.
    leading, exponent = u64(0), _LEAST_EXPONENT + 32 * _DIGITS
    for digit in reversed(digits):
        room = min(bits.leading_zeros(leading), 32)
        leading = leading << room | u64(digit >> 32 - room) | (digit << room & _DIGIT_MASK != 0)
        exponent -= room
    return math.ldexp(-float(leading) if is_negative else float(leading), exponent)


@replaces(getattr(math, "sumprod", None) or object())  # from Python 3.12
def _sumprod(p: Any, q: Any, /) -> Any:
    return sum(a * b for a, b in zip(p, q, strict=True))
