"""Barriers, divergence and progress."""

import gc
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, i32, thread, warp
from tests.support import marked_line


def launch(function, *args, threads=64, blocks=1):
    rt.kernel(block=threads)(function)[blocks](*args)


def in_each_arm():
    if thread.idx.x < 16:
        block.sync()  # one
    else:
        block.sync()  # two


def wait():
    block.sync()


def by_other_calls():
    if thread.idx.x < 16:
        wait()  # one
    else:
        wait()  # two


def first_leaves():
    if thread.idx.x == 0:
        return  # one
    block.sync()  # two


def last_leaves():
    with rt.unsafe("it is not"):
        if thread.idx.x == 63:
            return  # one
        warp.shuffle(1.0, 0)  # two


def warp_against_block():
    if thread.idx.x % 2:
        warp.sync()  # one
    block.sync()  # two


@pytest.mark.parametrize("function", [in_each_arm, by_other_calls, first_leaves, last_leaves, warp_against_block])
def test_divergence_names_both_lines(function):
    with pytest.raises(rt.DivergenceError, match=r"thread \(\d+, 0, 0\) .* thread \(\d+, 0, 0\)") as caught:
        launch(function)
    assert {marked_line(function, "# one"), marked_line(function, "# two")} <= set(caught.value.lines)
    assert "rutile/language" not in str(caught.value)


def in_a_for():
    for turn in range(2):
        if turn == thread.idx.x % 2:
            wait()


def in_a_while():
    turn = 0
    while turn < 2:
        if turn == thread.idx.x % 2:
            block.sync()
        turn += 1


def in_a_generator():
    sum(block.count(True) for turn in range(2) if turn == thread.idx.x % 2)


@pytest.mark.parametrize("function", [in_a_for, in_a_while, in_a_generator])
def test_one_barrier_in_different_turns_diverges(function):
    with pytest.raises(rt.DivergenceError, match=r"in turn 2 of the loop at line \d+, and .* in turn 1"):
        launch(function)


def test_loops_that_have_ended_do_not_count():
    def uneven(out):
        for _ in range(2):
            for _ in range(thread.idx.x):
                pass
            else:
                block.sync()
            for _ in range(warp.index() + 1):
                out[thread.idx.x] += warp.shuffle_xor(1, 1)

    out = np.zeros(40, i32)
    launch(uneven, out, threads=40)
    assert out.tolist() == [2] * 32 + [4] * 8


def test_every_block_can_wait_for_all_the_others():
    def meet(arrived, out):
        atomic.add(arrived, 0, 1)
        while block.any(atomic.load(arrived, 0) < len(out)):
            pass
        out[thread.index_1d()] = atomic.load(arrived, 0)

    out = np.zeros(20, i32)
    launch(meet, np.zeros(1, i32), out, threads=4, blocks=5)
    assert (out == 20).all()


def test_a_spin_on_plain_memory_is_a_race():
    def spin(flag):
        while block.idx.x == 0 and not flag[0]:
            pass
        flag[0] = 1

    with pytest.raises(rt.RaceError):
        launch(spin, np.zeros(1, i32), threads=1, blocks=2)


def test_a_spin_that_holds_up_a_barrier_is_a_deadlock():
    def stuck(flag):
        while thread.idx.x == 0 and not atomic.load(flag, 0):  # spin
            pass
        block.sync()  # wait
        atomic.store(flag, 0, 1)

    with pytest.raises(rt.DivergenceError, match="deadlock") as caught:
        launch(stuck, np.zeros(1, i32))
    assert caught.value.lines == [marked_line(stuck, "# wait"), marked_line(stuck, "# spin")]


def test_only_an_endless_spin_is_a_fault():
    def patient(flag, tries):
        while not atomic.load(flag, 0) and tries[0] != 500:
            tries[0] += tries[1]

    launch(patient, np.zeros(1, i32), i32([0, 1]), threads=1)
    with pytest.raises(rt.KernelFault, match="never ends"):
        launch(patient, np.zeros(1, i32), i32([0, 0]), threads=1)


def rotate(x):
    mine = x[thread.idx.x]
    block.sync()
    assert mine >= 0
    x[(thread.idx.x + 1) % len(x)] = mine


def test_a_failed_launch_leaves_no_thread_behind():
    x = np.arange(64) - 1
    array = weakref.ref(x)
    with pytest.raises(AssertionError):
        launch(rotate, x)
    x = np.arange(64)
    launch(rotate, x)
    gc.collect()
    assert (x[0], array()) == (63, None)


def test_launches_from_several_system_threads():
    def work(start):
        x = np.arange(start, start + 64)
        with rt.device("sanitizer"):
            for _ in range(20):
                launch(rotate, x)
        return x[20]

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(6))) == list(range(6))
