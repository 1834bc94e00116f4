"""Kernels that are long enough to be compiled differently give the same results and faults."""

import numpy as np
import pytest

import rutile as rt
from rutile import block, i32, thread


@rt.kernel(block=32)
def many_accesses(x, out):
    i = thread.index_1d()
    for k in rt.unroll(range(300)):
        out[i, k] = x[k, i] + k


def test_many_accesses_are_right_and_checked_to_the_last():
    x, out = np.arange(300 * 32, dtype=i32).reshape(32, 300).T, np.zeros((32, 300), i32)
    many_accesses[1](x, out)
    np.testing.assert_array_equal(out, x.T + np.arange(300))
    with pytest.raises(IndexError, match="index 299 is out of bounds for axis 0 with size 299"):
        many_accesses[1](x[:-1], out)


def test_many_loops_and_barriers():
    @rt.kernel(block=32)
    def rotate(x, turns):
        tile, t = block.shared(32, i32), thread.idx.x
        value = x[t]
        for _ in rt.unroll(range(37)):
            tile[t] = value
            block.sync()
            value = tile[(t + 1) % 32]
            block.sync()
            for k in range(turns):
                value += k
        x[t] = value

    x = np.arange(32, dtype=i32)
    rotate[1](x, 3)
    np.testing.assert_array_equal(x, np.roll(np.arange(32), -37) + 3 * 37)
