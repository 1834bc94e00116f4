import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, grid, i32, thread, warp
from tests.support import marked_line


@rt.kernel(block=4)
def rotate(x, steps: int, is_careful: bool):
    i, tile = thread.index_1d(), block.shared(4, i32)
    for _ in range(steps):
        tile[thread.idx.x] = x[(i + 4) % len(x)]
        grid.sync()
        x[i] = tile[3 - thread.idx.x]
        if is_careful:
            grid.sync()


def test_it_orders_all_memory():
    x = np.arange(12, dtype=i32)
    rotate[3](x, 2, True)
    assert x.tolist() == np.roll(np.arange(12), -8).tolist()
    with pytest.raises(rt.RaceError):
        rotate[3](x, 2, False)


def test_a_block_may_spin_while_others_wait():
    @rt.kernel(block=2)
    def wait_for_the_last(flag):
        if block.idx.x == 2:
            atomic.store(flag, 0, 1)
        while block.idx.x == 1 and not atomic.load(flag, 0):
            pass
        grid.sync()
        atomic.add(flag, 0, 1)

    flag = np.zeros(1, i32)
    wait_for_the_last[3](flag)
    assert flag[0] == 7
    with pytest.raises(rt.DivergenceError, match="deadlock"):
        wait_for_the_last[2](np.zeros(1, i32))


def first_block_leaves():
    if block.idx.x > 0:
        grid.sync()  # here


def last_thread_leaves():
    if thread.index_1d() < 5:
        grid.sync()  # here


def two_barriers():
    if block.idx.x == 0:
        grid.sync()
    else:
        grid.sync()  # here


def other_turn():
    for k in range(3):
        if k == block.idx.x:
            grid.sync()  # here


def block_barrier():
    (grid.sync if thread.idx.x else block.sync)()  # here


def warp_barrier():
    (warp.sync if thread.idx.x else grid.sync)()  # here


@pytest.mark.parametrize(
    "function", [first_block_leaves, last_thread_leaves, two_barriers, other_turn, block_barrier, warp_barrier]
)
def test_divergence(function):
    with pytest.raises(rt.DivergenceError) as caught:
        rt.kernel(block=2)(function)[3]()
    assert marked_line(function) in caught.value.lines


def test_all_blocks_must_fit():
    x = np.zeros(4, i32)
    with pytest.raises(rt.LaunchError, match="all its blocks must run at once"):
        rotate[10**6](x, 1, True)
