"""What the arithmetic instructions mean, in exact fractions. Every operand and result is given as its bits."""

import functools
import math
from fractions import Fraction
from typing import NamedTuple

_ROUNDINGS = {
    "rn": round,
    "rna": lambda x: math.trunc(x + Fraction(1 if x > 0 else -1, 2)),
    "rz": math.trunc,
    "rm": math.floor,
    "rp": math.ceil,
}


class Format(NamedTuple):
    exponent_bits: int
    fraction_bits: int
    has_infinity: bool = True

    @property
    def width(self):
        return 1 + self.exponent_bits + self.fraction_bits

    @property
    def least_exponent(self):
        return 2 - 2 ** (self.exponent_bits - 1)

    @property
    def largest(self):
        ones = 2 ** (self.width - 1) - 1
        return self.value(ones - (2**self.fraction_bits if self.has_infinity else 1))

    @functools.cache  # noqa: B019
    def value(self, bits):
        field, fraction = divmod(bits % 2 ** (self.width - 1), 2**self.fraction_bits)
        if field == 2**self.exponent_bits - 1 and (self.has_infinity or fraction == 2**self.fraction_bits - 1):
            size = math.nan if fraction else math.inf
        else:
            size = math.ldexp(fraction / 2**self.fraction_bits + bool(field), self.least_exponent + max(field - 1, 0))
        return -size if bits >> self.width - 1 & 1 else size

    def rounded(self, exact, mode="rn"):
        """`exact` is a fraction or a float."""
        if not exact or not math.isfinite(exact):
            return float(exact)
        size = abs(exact := Fraction(exact))
        exponent = size.numerator.bit_length() - size.denominator.bit_length()
        exponent -= size < Fraction(2) ** exponent
        place = max(exponent, self.least_exponent) - self.fraction_bits
        result = abs(math.ldexp(_ROUNDINGS[mode](exact / Fraction(2) ** place), place))
        if result > self.largest:
            result = self.largest if mode in ("rz", "rm" if exact > 0 else "rp") else math.inf
        return math.copysign(result, exact)

    def flushed(self, x):
        return x * 0 if abs(x) < 2.0**self.least_exponent else x

    def finite(self, x):
        return math.copysign(self.largest, x) if abs(x) > self.largest else x


F32, TF32, BF16, F16 = Format(8, 23), Format(8, 10), Format(8, 7), Format(5, 10)
E5M2, E4M3 = Format(5, 2), Format(4, 3, has_infinity=False)


def fused(a, b, c, mode="rn"):
    """a * b + c. A zero has IEEE's sign."""
    if not math.isfinite(a * b + c):
        return a * b + c
    return Fraction(a) * Fraction(b) + Fraction(c) or (-(-a * b - c) if mode == "rm" else a * b + c)


def quotient(a, b):
    if b == 0:
        return a * math.copysign(math.inf, b)
    return Fraction(a) / Fraction(b) if a and math.isfinite(a) and math.isfinite(b) else a / b


def root(a):
    """Too close to the truth for any rounding to tell."""
    if not 0 < a < math.inf:
        return math.nan if a < 0 else a
    scaled = int(Fraction(a) * 4**200)
    floor = math.isqrt(scaled)
    return Fraction(2 * floor + (floor * floor != scaled), 2**201)


def relu(x):
    return 0.0 if x <= 0 else x


def extreme(pick, a, b):
    return pick([x for x in (a, b) if not math.isnan(x)] or [a], key=lambda x: (x, math.copysign(1, x)))


def parts(word, width, is_signed=False):
    pieces = [word >> at & 2**width - 1 for at in range(0, 32, width)]
    return [piece - (piece >> width - 1 << width) * is_signed for piece in pieces]


def packed(pieces, width):
    return sum(piece % 2**width << width * at for at, piece in enumerate(pieces))
