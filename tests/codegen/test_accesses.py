import mmap
import re

import numpy as np
import pytest
from numpy.lib.stride_tricks import as_strided

import rutile as rt
from rutile import atomic, block, f32, i32, thread, u8
from rutile.ir.types import OFFSET_MARGIN
from rutile.optimize.switches import ALL_PASSES, Pass
from tests.support import with_passes

ONE_BY_ONE = ALL_PASSES & ~Pass.COARSENING


@rt.kernel(block=(4, 4))
def either(a, b, out):
    row, col = thread.index_2d()
    if row < out.shape[0] and col < out.shape[1]:
        out[row, col] = (a if (row + col) % 2 else b)[row, col]


def test_offsets_of_32_bits_serve_any_strides_and_mix_with_those_of_64():
    grid = np.arange(96, dtype=np.float32).view(np.complex64).reshape(6, 8)
    odd = np.zeros((3, 4), [("z", np.complex64), ("w", f32)])["z"]  # its strides are no whole number of elements
    odd[:] = grid[3:, 4:]
    out, launch = np.zeros((3, 4), np.complex64), with_passes(either, ONE_BY_ONE).over((3, 4))
    for a, b in [(grid[::-2, ::-2], np.broadcast_to(grid[1, :4], (3, 4))), (grid.T[:3, :4], odd)]:
        launch(a, b, out)
        np.testing.assert_array_equal(out, np.where(np.indices((3, 4)).sum(axis=0) % 2, a, b))


@pytest.mark.parametrize("step", [2**31 - OFFSET_MARGIN - 1, 2**31, 2**32 + 1])
def test_an_element_beyond_the_reach_of_32_bits(step):
    memory = np.frombuffer(mmap.mmap(-1, step + 1), u8)  # of which two pages are ever touched
    ends, out = as_strided(memory, (1, 2), (7, step)), np.zeros((1, 2), u8)
    ends[0] = 5, 9
    with rt.device("cpu"):
        with_passes(either, ONE_BY_ONE).over((1, 2))(ends, ends[:, ::-1], out)
        assert out.tolist() == [[9, 9]]
        with_passes(either, ONE_BY_ONE).over((1, 2))(ends[:, ::-1], ends, out)
        assert out.tolist() == [[5, 5]]


def test_neighbours_share_one_widened_offset():
    @rt.kernel(block=(32, 8))
    def differences(a, out):
        row, col = thread.index_2d()
        if row < out.shape[0] and 0 < col < out.shape[1] - 1:
            out[row, col] = a[row, col + 1] - a[row, col - 1]

    a, out = np.zeros((64, 64), f32), np.zeros((64, 64), f32)
    ptx = with_passes(differences, ONE_BY_ONE).over(a.shape).compile(a, out).ptx
    assert not re.search(r"(mul|mad)\.lo\.s64", ptx)
    assert len(set(re.findall(r"ld\.global\.nc\.b32\s+%\w+, \[(%\w+)", ptx))) == 1


def alone(x, out):
    pass


def waits(x, out):
    block.sync()


def counts(x, out):
    atomic.add(out, 64, 1)


def waives(x, out):
    with rt.unsafe("it is a test"):
        out[64] = 1


@pytest.mark.parametrize(("between", "unaliased"), [(alone, 2), (waits, 1), (counts, 1), (waives, 1)])
def test_a_written_array_is_noalias_only_if_no_other_thread_is_heard_from(between, unaliased):
    @rt.kernel(block=64)
    def twice(x, out):
        i = thread.index_1d()
        out[i] = x[i]
        between(x, out)
        out[i] += x[i]

    compiled = with_passes(twice, ONE_BY_ONE)[1].compile(np.zeros(64, i32), np.zeros(65, i32))
    assert re.search(r"define .*@twice_kernel.*", compiled.llvm)[0].count("noalias") == unaliased
    assert "ld.global.nc" in compiled.ptx


def test_written_arrays_are_kept_apart_but_read_again_after_a_barrier():
    @rt.kernel(block=64)
    def relay(a, b):
        i = thread.idx.x
        a[i] = 1
        b[i] = 2
        b[i] += a[i]
        block.sync()
        a[63 - i] = i
        block.sync()
        b[i] += a[i]

    a, b, launch = np.zeros(64, i32), np.zeros(64, i32), with_passes(relay, ONE_BY_ONE)[1]
    launch(a, b)
    assert b.tolist() == [66 - i for i in range(64)]
    assert launch.compile(a, b).ptx.count("ld.global") == 2
