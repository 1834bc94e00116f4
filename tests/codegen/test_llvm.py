import math

import numpy as np
import pytest

import rutile as rt
from rutile import i16, thread
from tests.support import assert_like_python


@rt.kernel(block=2)
def change_signs(x, out):
    i = thread.index_1d()
    out[i] = abs(x[i]), -x[i]


def test_the_least_i16_keeps_its_sign():
    out = np.zeros((2, 2), np.int64)
    change_signs[1](i16([-32768, -5]), out)
    assert out.tolist() == [[-32768, -32768], [5, 5]]


@pytest.mark.usefixtures("assembler")
def test_signs_are_changed_in_32_bits():
    ptx = change_signs[1].compile(i16([0, 0]), np.zeros((2, 2), np.int64)).ptx
    assert [f"{name}.s{bits}" in ptx for bits in (16, 32) for name in ("abs", "neg")] == [False, False, True, True]


def test_a_remainder_of_nan_is_nan():
    def remainders(x):
        return math.fmod(x if -9 < x < 9 else 1.0, math.nan) != 0, math.isnan(x * 0 % (x * 0 or 3))

    assert_like_python(remainders, [math.nan, 2.0])
