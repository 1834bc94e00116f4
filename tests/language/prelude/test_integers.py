import math

import numpy as np
import pytest

import rutile as rt
from rutile import i8, i64, u64
from rutile.ir.types import Scalar
from tests.oracle import assert_agrees, every
from tests.support import on_device, refusal

wrap = Scalar.I64.wrap


def test_comb_and_perm_wrap_like_any_int():
    assert_agrees(
        lambda n, k: (math.comb(n, k), math.perm(n, k), math.perm(k)),
        every(i64([0, 1, 5, 62, 66, 67, 130, 2**40, 2**63 - 1]), [0, 1, 2, 5, 33, 64, 70]),
        reference=lambda n, k: tuple(map(wrap, (math.comb(n, k), math.perm(n, k), math.perm(k)))),
    )
    with pytest.raises(ValueError, match="non-negative"):
        on_device(lambda n: math.comb(n, 2), i64([-1]), like=i64([0]))


def test_constants_fold():
    def folded(_):
        sizes = math.comb(4, 2), math.perm(3), pow(3, -1, 7), (2**70).bit_length(), (-7).bit_count(), round(25, -1)
        return tuple(len(rt.thread.local(size, i8)) for size in sizes)

    assert_agrees(folded, [(0,)], reference=lambda _: (6, 6, 5, 71, 3, 20))


def test_constants_are_exact_or_refused():
    def ratios(_):
        return math.comb(70, 35) / 2**70, math.factorial(25) / 2**80, math.isqrt(10**40) / 7, math.lcm(2**70, 3) / 5

    assert_agrees(ratios, [(0,)])
    assert "too large" in str(refusal(lambda: math.comb(10**6, 10**5)))
    assert "does not fit" in str(refusal(lambda n: math.gcd(n, 2**70), 3))


def test_modular_powers():
    moduli = [1, -1, 2, 97, -97, 2**32, 2**32 + 15, 2**61 - 1, 2**63 - 25, -(2**63)]
    rows = every([0, 1, 3, -5, 2**62 + 1, -(2**63)], [0, 1, 10, -1, -7, 2**63 - 1, -(2**63)], moduli)
    rows = [(base, exp, mod) for base, exp, mod in rows if exp >= 0 or math.gcd(base, mod) == 1]
    assert_agrees(lambda base, exp, mod: pow(base, exp, mod), rows)


@pytest.mark.parametrize(("modulus", "words"), [(0, "cannot be 0"), (4, "not invertible")])
def test_modular_powers_raise(modulus, words):
    with pytest.raises(ValueError, match=words):
        on_device(lambda m: pow(2, -1, int(m)), i64([modulus]), like=i64([0]))


def test_modular_powers_of_other_numbers_are_refused():
    assert "convert each with `int(...)`" in str(refusal(lambda x: pow(x[0], 2, 7), np.ones(1, i64)))
    assert "does not fit" in str(refusal(lambda n: pow(n, 2, 2**64 - 59), 3))


def test_bit_length_and_bit_count():
    def apply(n):
        return n.bit_length(), n.bit_count(), int.bit_length(n), i8(n % 7 - 3).bit_count(), (n > 0).bit_length()

    assert_agrees(apply, every(int))


def test_lcm_of_the_largest_numbers():
    rows = every(u64([3, 2**63 + 1, 2**64 - 1]), u64([3, 5]))
    assert_agrees(lambda a, b: math.lcm(a, b), rows, reference=lambda a, b: wrap(math.lcm(a, b)))


def test_bad_constants_raise_only_if_they_are_reached():
    def choose(n):
        if n:
            total = math.isqrt(-1) + math.factorial(-1) + math.comb(-1, 2) + math.perm(3, -1)
            return total + pow(2, 3, 0) + pow(2, -1, 4)
        return 7

    assert on_device(choose, i64([0]), like=i64([0]))[0] == 7
    with pytest.raises(ValueError, match="negative number -1"):
        on_device(choose, i64([1]), like=i64([0]))
