"""`grid.sync()`. Each safe kernel and each racy twin is confirmed by the sanitizer."""

import re

import numpy as np
import pytest

import rutile as rt
from rutile import Const, atomic, block, f32, grid, i32, thread, warp
from tests.prove.verdicts import assert_diverges, assert_safe, assert_twins, launch_of, zeros


def sync_unless(skipped):
    if skipped:
        block.sync()
    else:
        grid.sync()


def reverse(a, b, bug: Const[bool]):
    i = thread.index_1d()
    a[i] = i
    sync_unless(bug)
    b[i] = a[grid.dim.x * block.dim.x - 1 - i]


def ping_pong(a, b, bug: Const[bool]):
    for _ in range(len(a) // 16):
        for i in grid.stride(len(a)):
            b[i] = a[(i + 1) % len(a)]
        sync_unless(bug)
        a, b = b, a


def relax_in_place(a, b, bug: Const[bool]):
    i = thread.index_1d()
    for _ in range(len(a) // 6):
        left = a[max(i - 1, 0)]
        grid.sync()
        a[i] = left
        sync_unless(bug)


def halving(a, b, bug: Const[bool]):
    n = len(a)
    while n > 1:
        half = (n + 1) // 2
        for i in grid.stride(n - half):
            a[i] += a[i + half]
        sync_unless(bug)
        n = half


def only_some_turns(a, b, bug: Const[bool]):
    i = thread.index_1d()
    for turn in range(len(a) // 16):
        a[(i + turn // 2) % (grid.dim.x * block.dim.x)] = turn
        if turn % 2 != bug:
            grid.sync()


def until_settled(a, changed, bug: Const[bool]):
    i = thread.index_1d()
    while True:
        if a[i] < i % 3:
            a[i] += 1
            atomic.store(changed, 0, 1)
        grid.sync()
        goes_on = changed[0]
        sync_unless(bug)
        if not goes_on:
            break
        if block.idx.x == 0 and thread.idx.x == 0:
            changed[0] = 0
        grid.sync()


def rotating_flags(a, changed, bug: Const[bool]):
    i, turn, count = thread.index_1d(), 0, 2 if bug else 3
    while True:
        if i == 0:
            changed[(turn + 1) % count] = 0
        if a[i] < i % 3:
            a[i] += 1
            atomic.add(changed, turn % count, 1)
        grid.sync()
        if changed[turn % count] == 0:
            break
        turn += 1


def refill_a_queue(queue, count, bug: Const[bool]):
    for _ in range(len(queue) // 16):
        if thread.index_1d() == 0:
            count[0] = 0
        grid.sync()
        queue[atomic.add(count, 0, 1)] = 1
        sync_unless(bug)


def chosen_by_one_thread(a, start, bug: Const[bool]):
    if thread.idx.x == 0 and block.idx.x == 0:
        start[0] = len(a) // 16
    grid.sync()
    for _ in range(start[0]):
        grid.sync()
    a[start[0] + (thread.idx.x if bug else thread.index_1d())] = 1


def polled_flag(a, flags, bug: Const[bool]):
    for _ in range(len(a)):
        atomic.add(flags, 0, 1)
        grid.sync()
        if atomic.load(flags, 0) > 20:
            break
        if not bug:
            grid.sync()


def test_threads_agree_on_an_atomic_load_if_nobody_is_writing():
    assert_safe(polled_flag, zeros(), zeros(), False)
    with pytest.raises(rt.DivergenceError):
        launch_of(polled_flag).check(zeros(), zeros(), True)


@pytest.mark.parametrize(
    "function",
    [
        reverse,
        ping_pong,
        relax_in_place,
        halving,
        only_some_turns,
        until_settled,
        rotating_flags,
        refill_a_queue,
        chosen_by_one_thread,
    ],
)
def test_it_orders_blocks(function):
    assert_twins(function, zeros(64), zeros(64), found=(rt.RaceError, rt.DivergenceError))


def test_it_is_a_barrier_for_blocks_and_warps_too():
    def rotate(out):
        tile, t = block.shared(64, i32), thread.idx.x
        warp.sync()
        tile[t] = t
        grid.sync()
        out[thread.index_1d()] = tile[t ^ 1] + tile[63 - t]

    assert_safe(rotate, zeros(), block=64)


def first_block_only(a):
    if block.idx.x == 0:
        grid.sync()


def inside_a_strided_loop(a):
    for _ in grid.stride(24):
        grid.sync()


def on_a_blocks_vote(a):
    if block.any(a[thread.index_1d()] == 3):
        grid.sync()


def on_a_shared_flag(a):
    flag = block.shared(1, i32, fill=a[block.idx.x])
    if flag[0]:
        grid.sync()


def after_a_block_returns(a):
    if a[block.idx.x]:
        return
    grid.sync()


@pytest.mark.parametrize(
    "function", [first_block_only, inside_a_strided_loop, on_a_blocks_vote, on_a_shared_flag, after_a_block_returns]
)
def test_every_block_must_reach_it(function):
    message = str(assert_diverges(function, np.arange(16, dtype=i32)))
    assert re.search(r"threads of the grid may miss this barrier: thread \d of block (\d).* of block (?!\1)", message)


@pytest.mark.parametrize(("combine", "type"), [(block.sum, f32), (block.sum, int), (block.max, f32)])
def test_blocks_that_combine_the_same_values_agree(combine, type):
    def settles(a, bug: Const[bool]):
        i = thread.index_1d()
        while combine(type(a[i if bug else thread.idx.x])) > 1:
            grid.sync()
            a[i] //= 2
            grid.sync()

    assert_safe(settles, np.arange(16, dtype=i32), False)
    assert_diverges(settles, np.arange(16, dtype=i32), True)


def test_a_condition_that_all_blocks_meet_is_allowed():
    def inside(a, n):
        if block.idx.x < grid.dim.x and n > 1 and a[0] == 0:
            grid.sync()

    assert_safe(inside, zeros(), 2)


def test_a_race_between_blocks_suggests_it():
    for function, advice in (reverse, "put a `grid.sync()` between"), (relax_in_place, "`grid.sync()` at the end"):
        with pytest.raises(rt.RaceError) as caught:
            launch_of(function).check(zeros(64), zeros(64), True)
        assert advice in str(caught.value)


def test_a_waived_barrier_still_orders():
    def trusting(a, b, bug: Const[bool]):
        i = thread.index_1d()
        a[i] = i
        with rt.unsafe("the elements of `b` are equal"):
            for _ in range(max(b[i], 1)):
                sync_unless(bug)
        b[i] = a[grid.dim.x * block.dim.x - 1 - i]

    assert launch_of(trusting).check(zeros(), zeros(), False)["barriers"].status == "assumed"
    with pytest.raises(rt.RaceError):
        launch_of(trusting).check(zeros(), zeros(), True)
