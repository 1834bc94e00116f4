"""Operators on complex numbers. Each takes operands of one type, and gives a (real, imaginary) pair."""

import math
from typing import Any

import numpy as np

from rutile.language.primitives import is_constant


def add(a: Any, b: Any) -> tuple[Any, Any]:
    return a.real + b.real, a.imag + b.imag


def sub(a: Any, b: Any) -> tuple[Any, Any]:
    return a.real - b.real, a.imag - b.imag


def mul(a: Any, b: Any) -> tuple[Any, Any]:
    return a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real


def truediv(a: Any, b: Any) -> tuple[Any, Any]:
    """Smith's method, which scales by the larger part of `b` so that squaring it cannot overflow."""
    if b == 0:
        return a.real / 0.0, a.imag / 0.0
    if abs(b.real) >= abs(b.imag):
        ratio = b.imag / b.real
        real, imag, size = a.real + a.imag * ratio, a.imag - a.real * ratio, b.real + b.imag * ratio
    else:
        ratio = b.real / b.imag
        real, imag, size = a.real * ratio + a.imag, a.imag * ratio - a.real, b.imag + b.real * ratio
    if type(a) is complex:
        return real / size, imag / size
    return real * (1 / size), imag * (1 / size)  # as NumPy rounds it


def pow(a: Any, b: Any) -> tuple[Any, Any]:
    if is_constant(b) and b == 2:
        return mul(a, a)
    if b.imag == 0 and abs(b.real) < 100 and b.real == int(b.real):
        result, count = type(a)(1), abs(int(b.real))
        while count:
            if count & 1:
                result *= a
            a, count = a * a, count >> 1
        if b.real < 0:
            result = 1 / result
        return result.real, result.imag
    if a == 0:
        part = 0.0 if b.real > 0 else math.nan
        return part, part
    logarithm, angle = math.log(abs(a)), math.atan2(a.imag, a.real)
    size, phase = math.exp(b.real * logarithm - b.imag * angle), b.imag * logarithm + b.real * angle
    return size * math.cos(phase), size * math.sin(phase)


def conjugate(a: Any) -> Any:
    """Unlike the operators above, this takes any number and gives a number."""
    return type(a)(a.real, -a.imag) if isinstance(a, (complex, np.complexfloating)) else a
