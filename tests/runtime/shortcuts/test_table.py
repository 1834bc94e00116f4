import gc
import itertools
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rutile as rt
from rutile import MutArray, block, f32, grid, thread
from rutile.devices.script import Shortcut
from rutile.runtime import kernel as kernels
from rutile.runtime.shortcuts import table


@rt.kernel
def fill(value: float, out: MutArray[f32]):
    for i in grid.stride(len(out)):
        out[i] = value


def test_a_launch_that_is_written_out_each_time(arrays, plans):
    kernel, out = fill.options(), arrays([0] * 4)
    for _ in range(5):
        for launch in (kernel[1], kernel[(1,)], kernel.over(4), kernel.over(out.shape), kernel.over([np.int64(4)])):
            launch(1.0, out)
        kernel.options(min_blocks=1)[1](2.0, out)
    assert (len(plans), arrays.read(out)) == (4, [2] * 4)
    for wrong in (lambda: kernel[1.0], lambda: kernel[(1.0,)], lambda: kernel.over(4.0), lambda: kernel.over((4.0,))):
        with pytest.raises(rt.LaunchError, match="must be an integer"):
            wrong()


def test_grids_and_options_have_shortcuts_of_their_own(arrays, warm):
    @rt.kernel(block=1)
    def measure(out):
        if thread.index_1d() == 0:
            out[0] = 10 * grid.dim.x + block.dim.x

    out = arrays([0])
    for launch, result in [(measure[1], 11), (measure[2], 21), (measure.options(block=2)[2], 22)]:
        warm(launch, out)
        assert arrays.read(out) == [result]
    with pytest.raises(rt.LaunchError, match="never reads"):
        measure[1, 2](out)


def test_shapes_that_take_turns_on_one_grid(arrays, plans):
    launch, outs = fill.options()[1], [arrays([0] * size) for size in range(1, 21)]
    for value in range(4):
        for out in outs:
            launch(float(value), out)
    assert len(plans) <= 2 * len(outs)
    assert all(set(arrays.read(out)) == {3} for out in outs)


def test_shapes_that_never_come_twice(any_arrays, plans):
    @rt.kernel
    def transpose(x, out):
        row, col = thread.index_2d()
        if row < out.shape[0] and col < out.shape[1]:
            out[row, col] = x[col, row]

    values = np.arange(64 * 64).reshape(64, 64)
    x, shapes = any_arrays(values), list(itertools.product(range(9, 64, 12), range(9, 64, 4)))
    for rows, cols in shapes:
        transpose.over((rows, cols))(x[:cols, :rows], out := any_arrays(np.zeros((rows, cols))))
        assert any_arrays.read(out) == values[:cols, :rows].T.tolist()
    assert len(plans) < 12
    with pytest.raises(IndexError):  # noqa: PT012
        transpose.over(out.shape)(x[: cols - 1, :rows], out)
        rt.synchronize()


def test_a_grid_beyond_the_limit_or_empty(arrays, warm):
    kernel = fill.options()
    warm(kernel[2], 1.0, out := arrays([0] * 4))
    kernel[0](2.0, out)
    with pytest.raises(rt.LaunchError, match="limit"):
        kernel[2**31](3.0, out)
    assert arrays.read(out) == [1] * 4


def test_the_sanitizer_takes_over_from_a_shortcut(warm):
    @rt.kernel(block=1)
    def read_unset(out):
        out[0] = block.shared(1, f32)[0]

    out = np.zeros(1, f32)
    with rt.device("cpu"):
        warm(read_unset[1], out)
    with rt.device("sanitizer"), pytest.raises(rt.Error, match="shared"):
        read_unset[1](out)


@pytest.mark.parametrize("kind", ["exact"], indirect=True)
def test_prints_and_grid_barriers(arrays, warm, capsys):
    @rt.kernel(block=1)
    def announce(step: int, out):
        out[block.idx.x] = step + block.idx.x
        grid.sync()
        if block.idx.x == 0:
            print(out[1])

    warm(announce[2], 1, out := arrays([0, 0]))(5, out)
    rt.synchronize()
    assert capsys.readouterr().out.split() == ["2.0", "2.0", "2.0", "6.0"]


def test_host_threads_share_a_launch(arrays):
    @rt.kernel(block=1)
    def accumulate(amount: int, at, out):
        out[at[0]] += amount

    launch, at, outs = accumulate[1], arrays([0], rt.i32), [arrays([0]) for _ in range(4)]

    def work(amount):
        with rt.device(arrays.place):
            for _ in range(300):
                launch(amount, at, outs[amount])

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        with ThreadPoolExecutor(len(outs)) as pool:
            list(pool.map(work, range(len(outs))))
    finally:
        sys.setswitchinterval(interval)
    assert [arrays.read(out)[0] for out in outs] == [0, 300, 600, 900]


def test_what_is_remembered_is_bounded(arrays, monkeypatch):
    monkeypatch.setattr(table, "_MOST_FAMILIES", 4)
    monkeypatch.setattr(kernels, "_MOST_LAUNCHES", 4)
    kernel, whole = fill.options(), arrays([0] * 2000)

    def count():
        gc.collect()
        return sum(type(each) in (rt.Launch, Shortcut) for each in gc.get_objects())

    before = count()
    for size in range(1000, 1100):
        for _ in range(3):
            kernel.over(size)(float(size), whole[:size])
    assert count() - before < 40
