import re

import numpy as np
import pytest

import rutile as rt
from rutile import thread
from rutile.optimize.switches import NO_PASSES
from tests.support import with_passes


@rt.kernel(block=32)
def walk(x, out, first, step, divisor):
    i = thread.index_1d()
    at = first + i * step
    if 0 <= at < len(x):
        out[i, 0] = x[at]
    out[i, 1], out[i, 2] = divmod(at, divisor)
    for k in range(at, at + 3 * step, step):
        out[i, 3] += k > 2**31 - 9


def arguments(length, *numbers):
    return np.broadcast_to(np.int64(7), length), np.zeros((32, 4), np.int64), *numbers


def test_small_launches_divide_and_count_in_32_bits():
    ptx = walk[1].compile(*arguments(100, 5, 2, 3)).ptx
    assert re.search(r"div\.u32", ptx)
    assert not re.search(r"(div|rem)\.[su]64|(div|rem)\.s32|setp\.[lg][te]\.[su]64", ptx)


def test_numbers_at_the_edges_give_what_64_bits_give():
    plain = with_passes(walk, NO_PASSES)
    for numbers in [
        (100, 5, 2, 3),
        (2**31 + 9, 2**31 - 20, 1, 7),
        (2**31 - 1, 2**31 - 35, 1, 7),
        (2**40, 0, 2**27, 2**31),
        (100, -40, 3, 7),
        (100, 40, -3, -7),
        (100, -(2**31), 1, -1),
        (2**33, 2**63 - 4, 2**62, 5),
        (100, 5, 2, 3),
    ]:
        got, wanted = arguments(*numbers), arguments(*numbers)
        walk[1](*got)
        plain[1](*wanted)
        np.testing.assert_array_equal(got[1], wanted[1], str(numbers))
    with pytest.raises(ZeroDivisionError):
        walk[1](*arguments(100, 5, 2, 0))


def test_a_counter_that_outgrows_32_bits_stays_wide():
    @rt.kernel(block=1)
    def doubles(out, turns):
        at = 1
        for _ in range(turns):
            at += at
        out[0] = at // 3

    out = np.zeros(1, np.int64)
    for turns in (3, 40):
        doubles[1](out, turns)
        assert out[0] == 2**turns // 3
