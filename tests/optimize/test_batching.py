import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, grid, thread
from rutile.optimize.switches import ALL_PASSES, Pass
from tests.support import with_passes

BATCHING = ALL_PASSES & ~Pass.COARSENING


@rt.kernel(block=32)
def spmv(starts, columns, values, x, out):
    if (row := thread.index_1d()) < len(out):
        total = 0
        for k in range(starts[row], starts[row + 1]):
            total = 3 * total + values[k] * x[columns[k]]
        out[row] = total


def matrix(dtype):
    rng = np.random.default_rng(0)
    starts = np.cumsum([0, *range(20)]).astype(dtype)
    return [
        starts,
        rng.integers(0, 50, starts[-1]),
        rng.integers(0, 9, starts[-1]),
        rng.integers(0, 9, 50),
        np.zeros(20, int),
    ]


@pytest.mark.parametrize("dtype", [np.int32, np.int64])
def test_rows_of_every_length_keep_their_order(dtype):
    launch, args, wanted = with_passes(spmv, BATCHING)[1], matrix(dtype), matrix(dtype)
    assert launch.compile(*args).ir.count("load x") > 4
    launch(*args)
    with rt.device("sanitizer"):
        spmv[1](*wanted)
    np.testing.assert_array_equal(args[-1], wanted[-1])


@pytest.mark.parametrize("place", [171, 178, 179, 189])
def test_a_stray_index_is_reported_as_without_batches(place):
    args = matrix(np.int32)
    args[1][place], args[1][189] = 2**40, 2**40 if place == 189 else -5
    with pytest.raises(IndexError, match=f"index {2**40} is out of bounds"):
        with_passes(spmv, BATCHING)[1](*args)


@pytest.mark.parametrize("stop", [191, 2**31 - 1, 2**63 - 1])
def test_a_row_that_runs_past_the_end_faults_at_once(stop):
    args = matrix(np.int32 if stop < 2**31 else np.int64)
    args[0][-1] = stop
    with pytest.raises(IndexError, match="index 190 is out of bounds"):
        with_passes(spmv, BATCHING)[1](*args)


@rt.kernel(block=32)
def histogram(x, out):
    counts = block.shared(32, rt.i32, fill=0)
    for i in grid.stride(len(x)):
        atomic.add(counts, x[i], 1)
    block.sync()
    atomic.add(out, thread.idx.x, counts[thread.idx.x])


def test_effects_happen_once_for_each_turn():
    launch, rng = with_passes(histogram, BATCHING)[2], np.random.default_rng(0)
    for size in (0, 63, 255, 256, 257, 1000):
        x, out = rng.integers(0, 32, size), np.zeros(32, np.int32)
        launch(x, out)
        np.testing.assert_array_equal(out, np.bincount(x, minlength=32))
    assert launch.compile(x, out).ir.count("load x") == 5
    x[300] = 32
    with pytest.raises(IndexError, match="index 32"):
        launch(x, out)


def test_loads_of_what_the_loop_writes_stay_in_order():
    @rt.kernel(block=1)
    def chain(index, x):
        for k in range(len(index)):
            x[index[k]] = x[index[k] - 1] + 1

    x = np.zeros(12, int)
    with_passes(chain, BATCHING)[1](np.arange(1, 12), x)
    np.testing.assert_array_equal(x, range(12))
