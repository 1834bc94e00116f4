"""After a failed check nothing hangs, and the next launch works."""

import numpy as np
import pytest

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, i32, i64, thread, warp
from tests.support import marked_line, name_of


@rt.kernel(block=(8, 4, 2))
def gather(x: Array[f32], at: Array[i32], out: MutArray[f32]):
    tile = block.shared((2, 4, 8), f32)
    t = thread.idx
    tile[t.z, t.y, t.x] = x[at[thread.index_3d()]]  # here
    block.sync()
    out[thread.index_3d()] = tile[t.z, t.y, 7 - t.x]


def test_a_fault_names_its_line_thread_and_index_and_the_device_stays_usable():
    x, at, out = f32([1, 2]), np.zeros((6, 8, 32), i32), np.zeros((6, 8, 32), f32)
    for wrong in (-7, 2):
        at[5, 6, 27] = wrong
        with pytest.raises(IndexError, match=f"index {wrong} is out of bounds for axis 0 with size 2") as caught:
            gather.over(at.shape)(x, at, out)
        assert isinstance(caught.value, rt.KernelFault)
        assert (caught.value.line, caught.value.thread, caught.value.block) == (
            marked_line(gather),
            (3, 2, 1),
            (3, 1, 2),
        )
        assert "in thread (3, 2, 1) of block (3, 1, 2) of kernel `gather`" in str(caught.value)
        at[5, 6, 27] = 0
        gather.over(at.shape)(x, at, out)
        assert (out == 1).all()


def test_when_every_thread_fails_the_report_is_still_one_threads():
    @rt.kernel
    def wild(out):
        out[thread.index_1d() + 1] = 1

    with pytest.raises(IndexError) as caught:
        wild[4000](np.zeros(1, f32))
    assert f"index {caught.value.block[0] * 256 + caught.value.thread[0] + 1} is" in str(caught.value)


def test_a_threads_first_fault_is_the_one_reported():
    @rt.kernel(block=1)
    def chain(x):
        block.sync()
        x[0] = 1 // x[5]

    with pytest.raises(IndexError):
        chain[1](np.ones(1, i32))


def searches_past_the_end(x, n):
    k = 0
    while x[k] != 7:
        k += 1
        block.sync()


def searches_in_a_huge_range(x, n):
    for k in range(2**62):
        if x[k] == 7:
            break
    block.sync()


def is_given_a_huge_length(x, n):
    for k in range(n):
        warp.shuffle_xor(x[k], 1)


def takes_a_bound_from_a_suppressed_load(x, n):
    bound = block.shared(1, i64)
    if thread.idx.x == 0:
        bound[0] = n - n * x[9]
    block.sync()
    for _ in range(bound[0]):
        block.sync()


def nests_short_loops_that_a_fault_lengthens(x, n):
    start = 199 * x[9]
    for _ in range(start, 200):
        for _ in range(start, 200):
            for _ in range(start, 200):
                for _ in range(start, 200):
                    for _ in range(start, 200):
                        warp.sync()


def goes_past_a_failed_assert(x, n):
    assert x[0] > 1 or x[9]
    k = 0
    while k < n:
        k += x[0] - 1
        warp.sync()


def spins_on_a_thread_that_failed(x, n):
    if thread.index_1d() == 0:
        atomic.add(x, 0, x[9])
    else:
        while atomic.add(x, 0, 0) == 1:
            pass


def spins_on_a_thread_that_went_on(x, n):
    block.sync()
    spins_on_a_thread_that_failed(x, n)


@pytest.mark.parametrize(
    "function",
    [
        searches_past_the_end,
        searches_in_a_huge_range,
        is_given_a_huge_length,
        takes_a_bound_from_a_suppressed_load,
        nests_short_loops_that_a_fault_lengthens,
        goes_past_a_failed_assert,
        spins_on_a_thread_that_failed,
        spins_on_a_thread_that_went_on,
    ],
    ids=name_of,
)
def test_nothing_hangs(function):
    with pytest.raises(IndexError):
        rt.kernel(block=64)(function)[3](np.ones(4, i64), 2**62)
