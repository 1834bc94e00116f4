import numpy as np
import pytest

import rutile as rt
from rutile import block, f32, grid, i32, thread
from tests.support import refusal, run_once


def test_coordinates():
    @rt.kernel(block=(4, 3, 2))
    def where(out):
        t, b = thread.idx, block.idx
        dims = block.dim.x, block.dim.y, block.dim.z, grid.dim.x, grid.dim.y, grid.dim.z
        out[thread.index_3d()] = t.x, t.y, t.z, b.x, b.y, b.z, *dims, *thread.index_2d(), thread.index_1d()

    out = np.zeros((2 * 7, 3 * 6, 4 * 5, 15), i32)
    where[5, 6, 7](out)
    for z, y, x in np.ndindex(out.shape[:3]):
        assert out[z, y, x].tolist() == [x % 4, y % 3, z % 2, x // 4, y // 3, z // 2, 4, 3, 2, 5, 6, 7, y, x, x]


@pytest.mark.parametrize("waits", [False, True])
def test_local_arrays_are_private_and_zeroed_by_each_call(waits):
    @rt.kernel(block=64)
    def digits(x, out):
        i = thread.index_1d()
        for turn in range(2):
            counts = thread.local((2, 5), i32)
            for value in x[i]:
                counts[divmod(value, 5)] += 1
            if waits:
                block.sync()
            for digit in range(10):
                out[i, turn, digit] = counts[digit // 5, digit % 5]

    x, out = np.random.default_rng(0).integers(0, 10, (128, 20)), np.zeros((128, 2, 10), i32)
    digits[2](x, out)
    np.testing.assert_array_equal(out, [[np.bincount(row, minlength=10)] * 2 for row in x])


def test_local_arrays_are_checked_and_limited():
    def index(k):
        thread.local(4, f32)[k] = 1

    run_once(index, 3)
    refusal(index, 4, error=IndexError)
    assert "the limit is 65,536" in str(refusal(lambda: (thread.local(2**20, f32), None)[1]))


def test_outside_a_kernel():
    with pytest.raises(rt.Error, match="only inside a kernel"):
        thread.index_1d()
