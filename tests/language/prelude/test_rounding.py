import math

import numpy as np
import pytest

from rutile import c64, f16, f32, f64, i8, i64, u64
from tests.oracle import assert_agrees, every
from tests.support import name_of, on_device, refusal

TIES = [0.5, 1.5, 2.5, 2.675, 0.125, -0.375, 1.005, 0.285, -0.04, 25.0, 35.0, 1250.0, 5e21, 1e-22 / 2]


def test_a_float_rounds_by_its_exact_value():
    rng = np.random.default_rng(0)
    near_ties = ((rng.integers(0, 10**6, 40) * 10 + 5) / 10.0 ** rng.integers(1, 8, 40)).tolist()
    wide = [2.0**52 - 0.5, 2.0**52 / 10 + 0.25, 2.0**53 + 2, 1e300, 5e-324, -0.0, math.inf, math.nan]
    rows = every([*TIES, *near_ties, *wide], [-22, -3, -2, -1, *range(7), 15, 22])
    assert_agrees(lambda x, digits: (round(x, digits), round(x, ndigits=2)), rows)


def test_an_int_rounds_to_even():
    numbers = [0, 5, 15, 25, -25, -35, 149, 150, 251, 2**62 + 1, 5 * 10**18, -5 * 10**18]
    assert_agrees(lambda n, digits: round(n, digits), every(numbers, [3, 0, -1, -2, -18, -19, -20]))


@pytest.mark.parametrize("cls", [f16, f32, f64, c64, i8, i64, u64], ids=name_of)
def test_numpys_numbers_round_as_numpy_does(cls):
    numbers = np.array([*TIES[:11], 127]).astype(i64 if issubclass(cls, np.integer) else f64)
    rows = every((numbers * (1 - 2j) if cls is c64 else numbers).astype(cls), [-2, -1, 0, 1, 2, 30])
    assert_agrees(lambda x, digits: (np.round(x, digits), x.round(1), round(x.real, digits)), rows)


def test_inexact_powers_of_ten_are_not_guessed_at():
    assert "-22 to 22 digits" in str(refusal(lambda x: round(x, 30), 1.5))
    with pytest.raises(ValueError, match="-22 to 22 digits"):
        on_device(lambda n: round(1.5, n), i64([23]), like=f64([0]))
