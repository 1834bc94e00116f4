"""The parts of a Fourier transform that one thread does in its registers."""

import cmath
import math
from typing import Any

from rutile import c64, f32, f64, unroll


def root(k: int, n: int, dtype: Any) -> Any:
    """`exp(-2j * pi * k / n)`, to the last digit or so.

    Quarter turns come off exactly, in integers. What is left is small enough for a short Taylor series, which is much
    less code than `math.sin` and `math.cos`.
    """
    real, terms = (f32, 5) if dtype is c64 else (f64, 9)
    quarters = (8 * k + n) // (2 * n)
    angle = real(4 * k - quarters * n) * real(math.pi / 2 / n)
    cos = sin = real(0)
    for i in unroll(range(terms - 1, -1, -1)):
        cos = cos * (angle * angle) + (-1) ** i / math.factorial(2 * i)
        sin = sin * (angle * angle) + (-1) ** i / math.factorial(2 * i + 1)
    sin *= angle
    if quarters & 1:
        cos, sin = -sin, cos
    if quarters & 2:
        cos, sin = -cos, -sin
    return dtype(complex(cos, -sin))


def twiddled(values: list[Any], k: int, n: int) -> list[Any]:
    """Item `i` times `root(i * k, n)`. Each factor is a product of few roots, so that errors do not pile up."""
    factors: list[Any] = []
    for bit in unroll(range(len(values).bit_length() - 1)):
        factor = root(k << bit, n, type(values[0]))
        factors = [*factors, factor, *[factor * lower for lower in factors]]
    return [values[0], *[values[i] * factors[i - 1] for i in range(1, len(values))]]


def dft(values: list[Any]) -> list[Any]:
    """The transform of a power of two of values."""
    if len(values) == 1:
        return values
    if len(values) == 2:
        return [values[0] + values[1], values[0] - values[1]]
    even, odd, half = dft(values[::2]), dft(values[1::2]), range(len(values) // 2)
    odd = [_turned(odd[k], k, len(values)) for k in half]
    return [even[k] + odd[k] for k in half] + [even[k] - odd[k] for k in half]


def _turned(value: Any, k: int, n: int) -> Any:
    """The product with `root(k, n)`, for constants."""
    if 4 * k == n:
        return type(value)(complex(value.imag, -value.real))
    return value * cmath.exp(-2j * math.pi * k / n) if k else value
