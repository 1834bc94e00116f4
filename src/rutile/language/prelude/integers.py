"""The functions of whole numbers. They are exact on constants, and otherwise right modulo 2**64, as an `int` wraps."""

import math
import operator
from typing import Any

from rutile.language import bits
from rutile.language.declare import replaces
from rutile.language.helpers import unroll
from rutile.language.numbers import PY_BOOL, PY_INT, NumberType, f64, u64
from rutile.language.primitives import c_math, check, is_constant, require
from rutile.language.reflection import evaluated, of_types

_FACTORS_THAT_WRAP_TO_0 = 66  # so many consecutive integers have 64 factors of two
_MOST_FOLDED_FACTORS = 1000  # more give more bits than a constant may have


def magnitude(n: Any) -> Any:
    if is_constant(n):
        require(-(2**63) <= operator.index(n) < 2**64, "this constant does not fit in 64 bits")
    return u64(-operator.index(n)) if n < 0 else u64(operator.index(n))


def _are_constants(*integers: Any) -> bool:
    return all(is_constant(operator.index(integer)) for integer in integers)


def _folded_product(function: Any, factors: Any, *integers: Any) -> Any:
    require(factors <= _MOST_FOLDED_FACTORS, "this constant is too large: an `int` is 64 bits")
    return evaluated(function, *integers)


@replaces(math.gcd)
def _gcd(*integers: Any) -> Any:
    if _are_constants(*integers):
        return evaluated(math.gcd, *integers)
    divisor = u64(0)
    for integer in integers:
        other = magnitude(integer)
        while other:
            divisor, other = other, divisor % other
    return int(divisor)


@replaces(math.lcm)
def _lcm(*integers: Any) -> Any:
    if _are_constants(*integers):
        return evaluated(math.lcm, *integers)
    multiple = u64(1)
    for integer in integers:
        multiple = multiple // u64(math.gcd(multiple, integer)) * magnitude(integer) if multiple and integer else u64(0)
    return int(multiple)


@replaces(math.isqrt)
def _isqrt(n: Any, /) -> Any:
    if _are_constants(n) and n >= 0:
        return evaluated(math.isqrt, n)
    check(n >= 0, ValueError, "isqrt() of the negative number {}", n)
    square = magnitude(n)
    root = u64(min(int(c_math("sqrt", f64(square))), 2**32 - 1))
    return int(root) - 1 if root * root > square else int(root)


@replaces(math.factorial)
def _factorial(n: Any, /) -> Any:
    if _are_constants(n) and n >= 0:
        return _folded_product(math.factorial, n, n)
    check(n >= 0, ValueError, "factorial() of the negative number {}", n)
    return math.prod(range(2, _capped(n) + 1))


def _capped(count: Any) -> int:
    return operator.index(count) if count < _FACTORS_THAT_WRAP_TO_0 else _FACTORS_THAT_WRAP_TO_0


@replaces(math.perm)
def _perm(n: Any, k: Any = None, /) -> Any:
    k = n if k is None else k
    if _are_constants(n, k) and n >= 0 and k >= 0:
        return _folded_product(math.perm, k if k <= n else 0, n, k)
    _check_choice(n, k)
    return math.prod(int(magnitude(n)) - taken for taken in range(_capped(k)))


@replaces(math.comb)
def _comb(n: Any, k: Any, /) -> Any:
    if _are_constants(n, k) and n >= 0 and k >= 0:
        return _folded_product(math.comb, min(int(k), int(n) - int(k)), n, k)
    _check_choice(n, k)
    if k > n or k < 0:
        return 0
    # Only odd numbers can be divided by modulo 2**64, so the factors of two are counted apart.
    total, chosen = magnitude(n), magnitude(k)
    above, below, twos = u64(1), u64(1), 0
    for taken in range(min(chosen, total - chosen)):
        top, bottom = total - u64(taken), u64(taken + 1)
        top_twos, bottom_twos = _trailing_zeros(top), _trailing_zeros(bottom)
        above, below, twos = above * (top >> top_twos), below * (bottom >> bottom_twos), twos + top_twos - bottom_twos
    inverse = below
    for _ in unroll(range(5)):  # each of Newton's steps doubles the 3 bits that are right at first
        inverse *= 2 - below * inverse
    return int(above * inverse << twos)


def _check_choice(n: Any, k: Any) -> None:
    check(n >= 0 and k >= 0, ValueError, "cannot choose {} of {} items: both must be non-negative", k, n)


def _trailing_zeros(n: Any) -> int:
    return bits.popcount(~n & n - 1)


def modular_power(base: Any, exponent: Any, modulus: Any) -> Any:
    require(
        of_types(_are_python_ints, base, exponent, modulus),
        "`pow` with a modulus takes only Python's own integers: convert each with `int(...)`",
    )
    if _are_constants(base, exponent, modulus) and modulus and (exponent >= 0 or math.gcd(base, modulus) == 1):
        return evaluated(pow, base, exponent, modulus)
    check(modulus != 0, ValueError, "the modulus of pow() cannot be 0")
    if modulus == 0:
        return 0
    size, remainder = magnitude(modulus), base % modulus
    factor, count = u64(remainder) + size if remainder < 0 else u64(remainder), magnitude(exponent)
    if exponent < 0:
        factor = _inverse(factor, size)
    result = 1 % size
    while count:
        if count & 1:
            result = _product(result, factor, size)
        factor, count = _product(factor, factor, size), count >> 1
    return int(result) + modulus if modulus < 0 and result else int(result)


def _are_python_ints(*types: NumberType) -> bool:
    return all(type in (PY_INT, PY_BOOL) for type in types)


def _product(a: Any, b: Any, modulus: Any) -> Any:
    """Of two residues. The modulus is 2**63 at most, so the sum of two cannot wrap."""
    if modulus <= 2**32:
        return a * b % modulus
    total = u64(0)
    while b:
        if b & 1:
            total = _reduced(total + a, modulus)
        a, b = _reduced(a + a, modulus), b >> 1
    return total


def _reduced(total: Any, modulus: Any) -> Any:
    return total - modulus if total >= modulus else total


def _inverse(residue: Any, modulus: Any) -> Any:
    """Euclid's algorithm, which keeps each remainder as a multiple of the residue."""
    larger, smaller, larger_times, smaller_times = modulus, residue, 0, 1
    while smaller:
        quotient = larger // smaller
        larger, smaller = smaller, larger - quotient * smaller
        larger_times, smaller_times = smaller_times, larger_times - int(quotient) * smaller_times
    check(larger == 1, ValueError, "the base of pow() is not invertible for the modulus")
    return u64(larger_times) + modulus if larger_times < 0 else u64(larger_times)


@replaces(int.bit_length)
def bit_length(n: Any, /) -> Any:
    return evaluated(int.bit_length, n) if is_constant(n) else 64 - bits.leading_zeros(magnitude(n))


@replaces(int.bit_count)
def bit_count(n: Any, /) -> Any:
    return evaluated(int.bit_count, int(n)) if is_constant(n) else bits.popcount(magnitude(n))
