"""Each kernel is safe, and has a twin that `racy` turns on."""

import pytest

import rutile as rt
from rutile import Const, block, i32, thread
from tests.prove.verdicts import assert_safe, assert_twins, launch_of, zeros

Racy = Const[bool]


def each_thread_has_its_own_turn(out, n: int, racy: Racy):
    for k in range(n):
        out[thread.index_1d() + (k if racy else 16 * k)] = 1


def back_edge(out, n: int, racy: Racy):
    s, t = block.shared(8, i32), thread.idx.x
    for _ in range(n):
        s[t] = 1
        block.sync()
        out[thread.index_1d()] += s[7 - t]
        if not racy:
            block.sync()


def loop_of_no_turns(out, n: int, racy: Racy):
    s, t = block.shared(8, i32), thread.idx.x
    s[t] = 1
    for _ in range(n - 5 if racy else n):
        block.sync()
    out[thread.index_1d()] = s[7 - t]


def inner_loop_of_no_turns(out, n: int, racy: Racy):
    s, t = block.shared(8, i32), thread.idx.x
    for k in range(n):
        s[t] = k
        block.sync()
        out[thread.index_1d()] += s[7 - t]
        for _ in range(k % 2 + (not racy)):
            block.sync()


def barrier_on_some_turns(out, n: int, racy: Racy):
    s, t = block.shared(8, i32), thread.idx.x
    for k in range(n):
        s[t] = k
        block.sync()
        out[thread.index_1d()] += s[7 - t]
        if k + (2 if racy else 1) < n:
            block.sync()


def continue_skips_a_barrier(out, n: int, racy: Racy):
    s, t = block.shared(8, i32), thread.idx.x
    for k in range(n):
        s[t] = k
        block.sync()
        out[thread.index_1d()] += s[7 - t]
        if racy and k == 2:
            continue
        block.sync()


def break_skips_a_barrier(out, n: int, racy: Racy):
    s, t = block.shared(8, i32), thread.idx.x
    for k in range(n):
        s[t] = k
        block.sync()
        out[thread.index_1d()] += s[7 - t]
        if racy and k == 2:
            break
        block.sync()
    s[t] = 0


def continue_skips_an_update(out, n: int, racy: Racy):
    s, t, side = block.shared((8, 8), i32, fill=0), thread.idx.x, 0
    for k in range(n):
        s[side, t] = k
        block.sync()
        out[thread.index_1d()] += s[side, 7 - t]
        if racy and k == 1:
            continue
        side += 1


def conditional_update(out, n: int, racy: Racy):
    at = thread.index_1d()
    for k in range(n):
        out[at] = 1
        at += 16
        if racy and k == thread.idx.x:
            at += 1


def count_stays_below_the_turns(out, n: int, racy: Racy):
    i, found = thread.index_1d(), 0
    for k in range(n):
        if out[512 + k] == 0:
            found += racy
            out[i * n + found] = 1 if racy else 2
            out[i * n] = 3
            found += not racy


def negative_step(out, n: int, racy: Racy):
    first = 5 * thread.index_1d() + 10
    for k in range(first + 4, first - 1 - racy, -1):
        out[k] = 1


def falling_while(out, n: int, racy: Racy):
    at = thread.index_1d() + 16 * n
    while at >= 0:
        out[at] = 1
        at -= 8 if racy else 16


def narrow_counter_wraps(out, n: int, racy: Racy):
    at = rt.u8(thread.index_1d())
    for _ in range(n):
        out[at] = 1
        at += 129 if racy else 128


def break_bounds_the_counter(out, n: int, racy: Racy):
    k = 0
    while True:
        out[3 * thread.index_1d() + k] = 1
        k += 1
        if k >= 3 + racy:
            break


def value_after_the_loop(out, n: int, racy: Racy):
    at = thread.index_1d()
    for _ in range(thread.idx.x if racy else n):
        at -= 1
    out[at + 16] = 1


def toggled_buffers(out, n: int, racy: Racy):
    s, t, side = block.shared((2, 8), i32), thread.idx.x, 0
    for k in range(n):
        s[side, t] = k
        block.sync()
        out[thread.index_1d()] += s[side, 7 - t]
        side ^= not racy


def swapped_arrays(out, n: int, racy: Racy):
    old, new, t = block.shared(8, i32, fill=0), block.shared(8, i32), thread.idx.x
    for _ in range(n):
        new[t] = old[7 - t]
        block.sync()
        old, new = new, new if racy else old


def three_buffers(out, n: int, racy: Racy):
    s, t = block.shared((3, 8), i32, fill=0), thread.idx.x
    for k in range(n):
        s[(k + (0 if racy else 1)) % 3, t] = k
        block.sync()
        out[thread.index_1d()] += s[k % 3, 7 - t] + s[(k + 1) % 3, 7 - t]


def halving_from_an_argument(out, n: int, racy: Racy):
    s, t, step = block.shared(16, i32, fill=1), thread.idx.x, n - 1
    while step > 0:
        if t < step + racy:
            s[t] += s[t + step]
        block.sync()
        step //= 2


def doubling_up_to_an_argument(out, n: int, racy: Racy):
    s, t, step = block.shared(64, i32, fill=1), thread.idx.x, 1
    while step < n:
        at = (1 if racy else 2) * step * t
        if at + step < 64:
            s[at] += s[at + step]
        block.sync()
        step *= 2


def two_pointers(out, n: int, racy: Racy):
    i, j = 4 * thread.index_1d(), 0
    while i + j < 4 * thread.index_1d() + 4 + racy:
        out[i + j] = 1
        if out[512 + j] > 0:
            i += 1
        else:
            j += 1


@pytest.mark.parametrize(
    "function",
    [
        *(each_thread_has_its_own_turn, back_edge, loop_of_no_turns, inner_loop_of_no_turns, barrier_on_some_turns),
        *(continue_skips_a_barrier, break_skips_a_barrier, continue_skips_an_update, conditional_update),
        *(count_stays_below_the_turns, negative_step, falling_while, narrow_counter_wraps, break_bounds_the_counter),
        *(value_after_the_loop, toggled_buffers, swapped_arrays, three_buffers, halving_from_an_argument),
        *(doubling_up_to_an_argument, two_pointers),
    ],
)
def test_twins(function):
    assert_twins(function, zeros(), 5)


def test_a_barrier_missing_between_turns_is_refused_even_for_one_turn():
    assert_safe(back_edge, zeros(), 1, False)
    with pytest.raises(rt.RaceError, match="different turns"):
        launch_of(back_edge).check(zeros(), 1, True)
