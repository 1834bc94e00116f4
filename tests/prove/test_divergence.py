import pytest

import rutile as rt
from rutile import Const, atomic, block, f32, grid, i32, thread, warp
from tests.prove.verdicts import assert_diverges, assert_safe, launch_of, zeros
from tests.support import marked_line

Torn = Const[bool]


def wait_if(x, n: int, test):
    if test(x, n):
        block.sync()


def shuffle_if(x, n: int, test):
    if test(x, n):
        warp.shuffle_xor(1, 1)


def ramp():
    return f32(range(256))


BLOCK_AGREES = {
    "block": lambda x, n: block.idx.x == 1,
    "argument": lambda x, n: n > 2,
    "uniform load": lambda x, n: x[block.idx.x] * 2 > 1,
    "always": lambda x, n: thread.idx.x < 64,
    "cancelled": lambda x, n: thread.index_1d() - thread.idx.x < n,
    "whole blocks": lambda x, n: thread.index_1d() < n * 64,
    "vote": lambda x, n: block.any(x[thread.idx.x] > 9),
    "sum": lambda x, n: block.sum(x[thread.idx.x]) > 9,
    "broadcast": lambda x, n: block.broadcast(x[thread.idx.x], 3) > 2,
    "loop": lambda x, n: sum(x[k] for k in range(n)) > 1,
}
WARPS_AGREE = {
    "warp": lambda x, n: warp.index() == 1,
    "first lanes": lambda x, n: thread.idx.x < 32,
    "row for each warp": lambda x, n: thread.index_1d() // 32 < n,
    "load for each warp": lambda x, n: x[thread.index_1d() >> 5] > 0,
    "vote": lambda x, n: warp.any(thread.idx.x > 40),
    "sum": lambda x, n: warp.sum(x[thread.idx.x]) > 600,
    "shuffle": lambda x, n: warp.shuffle(x[thread.idx.x], 0) > 9,
    "loop for each warp": lambda x, n: sum(x[warp.index() * n + k] for k in range(n)) > 5,
}
NONE_AGREE = {
    "lane": lambda x, n: thread.idx.x % 2,
    "tail": lambda x, n: thread.index_1d() < n,
    "load": lambda x, n: x[thread.idx.x] > 9,
    "scan": lambda x, n: block.scan(1) > 9,
    "atomic": lambda x, n: atomic.add(block.shared(1, i32, fill=0), 0, 1) > 9,
    "shuffle": lambda x, n: warp.shuffle_down(x[thread.idx.x], 1) > 9,
    "varying view": lambda x, n: x[thread.idx.x :][0] > 9,
    "varying loop": lambda x, n: sum(1 for _ in range(thread.idx.x)) > 9,
}


@pytest.mark.parametrize("name", BLOCK_AGREES)
def test_a_condition_that_the_block_agrees_on(name):
    assert_safe(wait_if, ramp(), 3, BLOCK_AGREES[name], block=64)


@pytest.mark.parametrize("name", WARPS_AGREE)
def test_a_condition_that_only_warps_agree_on(name):
    assert_safe(shuffle_if, ramp(), 3, WARPS_AGREE[name], block=64)
    assert_diverges(wait_if, ramp(), 3, WARPS_AGREE[name], block=64)


@pytest.mark.parametrize("name", NONE_AGREE)
def test_a_condition_that_lanes_differ_on(name):
    assert_diverges(shuffle_if, ramp(), 3, NONE_AGREE[name], block=64)


def turns(n: int, torn: Torn):
    for _ in range(thread.idx.x, 60 if torn else 64, 8):
        block.sync()


def grid_stride(n: int, torn: Torn):
    for _ in grid.stride(n) if torn else range(block.idx.x * 8, n, grid.dim.x * 8):
        block.sync()


def break_after_the_barrier(n: int, torn: Torn):
    for k in range(n):
        block.sync()
        if k == (thread.idx.x if torn else block.idx.x):
            break


def continue_before_the_barrier(n: int, torn: Torn):
    for k in range(n):
        if not torn:
            block.sync()
        if k == thread.idx.x % 2:
            continue
        if torn:
            block.sync()


def break_in_an_inner_loop(n: int, torn: Torn):
    for _ in range(n):
        for k in range(n):
            if k == thread.idx.x:
                if torn:
                    return
                break
        block.sync()


def carried_from_a_varying_turn(n: int, torn: Torn):
    flag = 0
    for k in range(n):
        if flag > 3:
            block.sync()
        flag = flag * 3 + (k == (thread.idx.x if torn else 1))


def return_from_a_helper(n: int, torn: Torn):
    def work():
        if thread.idx.x > 3:
            return
        if torn:
            block.sync()

    work()
    block.sync()


def flag_in_shared_memory(n: int, torn: Torn):
    flags = block.shared(8, i32, fill=0)
    for k in range(n):
        if thread.idx.x == k:
            flags[0] = k
        block.sync()
        if flags[thread.idx.x if torn else 0] == 2:
            break
        block.sync()


@pytest.mark.parametrize(
    "function",
    [
        *(turns, grid_stride, break_after_the_barrier, continue_before_the_barrier, break_in_an_inner_loop),
        *(carried_from_a_varying_turn, return_from_a_helper, flag_in_shared_memory),
    ],
)
def test_twins(function):
    assert_safe(function, 5, False)
    assert_diverges(function, 5, True)


def test_a_flag_that_is_still_being_written_steers_nothing():
    def steer():
        flag = block.shared(1, i32, fill=0)
        if thread.idx.x == 5:
            flag[0] = 1
        if flag[0]:
            block.sync()

    with pytest.raises(rt.SafetyError):
        launch_of(steer).check()


def test_a_return_before_a_barrier_is_refused_whatever_the_size():
    def early(out, n: int):
        if thread.index_1d() >= n:
            return  # leaves
        block.sync()  # here

    with pytest.raises(rt.DivergenceError, match="move the guard") as caught:
        launch_of(early).check(zeros(), 16)
    assert caught.value.lines == [marked_line(early), marked_line(early, "# leaves")]


def test_raising_is_not_divergence():
    def picky(x):
        if x[thread.idx.x] < 0:
            raise ValueError("negative")
        block.sync()

    assert_safe(picky, ramp())
