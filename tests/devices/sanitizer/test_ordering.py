"""Acquires, releases and fences: each algorithm passes, and each weaker twin is a race."""

import contextlib

import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, i32, thread


def races_unless(is_correct):
    return contextlib.nullcontext() if is_correct else pytest.raises(rt.RaceError)


@rt.kernel(block=8)
def locked_count(lock, total, take, give, scope):
    with rt.unsafe("the lock is held"):
        while atomic.compare_exchange(lock, 0, 0, 1, order=take, scope=scope) != 0:
            pass
        seen = total[0]
        for _ in range(3):  # polling lets the other threads try the lock
            atomic.load(lock, 0, scope=scope)
        total[0] = seen + 1
        atomic.store(lock, 0, 0, order=give, scope=scope)


@pytest.mark.parametrize(
    ("take", "give", "scope", "blocks", "is_correct"),
    [
        ("acquire", "release", "device", 3, True),
        ("seq_cst", "seq_cst", "system", 3, True),
        ("acquire", "release", "block", 1, True),
        ("acquire", "release", "block", 3, False),
        ("relaxed", "release", "device", 1, False),
        ("acquire", "relaxed", "device", 1, False),
    ],
)
def test_spin_lock(take, give, scope, blocks, is_correct):
    total = np.zeros(1, i32)
    with races_unless(is_correct):
        locked_count[blocks](np.zeros(1, i32), total, take, give, scope)
        assert total[0] == 8 * blocks


@rt.kernel(block=4)
def last_block_sums(partials, done, out, order, before, after):
    with rt.unsafe("the last block comes after the others"):
        partials[block.idx.x, thread.idx.x] = thread.index_1d()
        block.sync()
        is_last = False
        if thread.idx.x == 0:
            if before:
                atomic.fence(order="release", scope=before)
            is_last = atomic.add(done, 0, 1, order=order) == len(partials) - 1
            if after:
                atomic.fence(order="acquire", scope=after)
        if block.any(is_last):
            out[thread.idx.x] = sum(partials.T[3 - thread.idx.x])


@pytest.mark.parametrize(
    ("order", "before", "after", "is_correct"),
    [
        ("acq_rel", None, None, True),
        ("relaxed", "device", "device", True),
        ("release", None, "device", True),
        ("acquire", "device", None, True),
        ("relaxed", None, None, False),
        ("release", None, None, False),
        ("relaxed", None, "device", False),
        ("relaxed", "block", "device", False),
        ("relaxed", "device", "block", False),
    ],
)
def test_last_block_done(order, before, after, is_correct):
    out = np.zeros(4, i32)
    with races_unless(is_correct):
        last_block_sums[3](np.zeros((3, 4), i32), np.zeros(1, i32), out, order, before, after)
        assert out.tolist() == [21, 18, 15, 12]


@rt.kernel(block=4)
def look_back(x, states, sums, out, acquire, release, backwards):
    tile = len(states) - 1 - block.idx.x if backwards else block.idx.x
    within, before = block.scan(x[tile, thread.idx.x]), i32(0)
    if thread.idx.x == 3:
        with rt.unsafe("a sum is read only after its state says that it is there"):
            sums[tile, 0] = within
            atomic.store(states, tile, 1, order=release)
            for earlier in range(tile - 1, -1, -1):
                while not (state := atomic.load(states, earlier, order=acquire)):
                    pass
                before += sums[earlier, state - 1]
                if state == 2:
                    break
            sums[tile, 1] = before + within
            atomic.store(states, tile, 2, order=release)
    out[tile, thread.idx.x] = block.broadcast(before, 3) + within


@pytest.mark.parametrize("backwards", [False, True], ids=["on earlier blocks", "on later blocks"])
@pytest.mark.parametrize(
    ("acquire", "release"), [("acquire", "release"), ("relaxed", "release"), ("acquire", "relaxed")]
)
def test_decoupled_look_back(acquire, release, backwards):
    x, out = np.arange(24, dtype=i32).reshape(6, 4), np.zeros((6, 4), i32)
    with races_unless("relaxed" not in (acquire, release)):
        look_back[6](x, np.zeros(6, i32), np.zeros((6, 2), i32), out, acquire, release, backwards)
        np.testing.assert_array_equal(out.ravel(), x.cumsum())


@rt.kernel(block=1)
def relay(flag, data, pass_on, is_late):
    with rt.unsafe("the flag reaches 2 after the data is written"):
        if block.idx.x == 0:
            data[0] = 1
            atomic.store(flag, 0, 1, order="release")
            if is_late:
                data[0] = 2
            return
        while atomic.load(flag, 0) != block.idx.x:
            pass
        if block.idx.x == 1:
            pass_on(flag)
        else:
            data[1] = atomic.load(flag, 0, order="acquire") + data[0]


@pytest.mark.parametrize(
    ("pass_on", "is_late", "is_correct"),
    [
        (lambda flag: atomic.add(flag, 0, 1), False, True),
        (lambda flag: atomic.store(flag, 0, 2), False, False),
        (lambda flag: atomic.add(flag, 0, 1), True, False),
    ],
    ids=["an update continues it", "a store ends it", "it covers only earlier writes"],
)
def test_release_sequence(pass_on, is_late, is_correct):
    data = np.zeros(2, i32)
    with races_unless(is_correct):
        relay[3](np.zeros(1, i32), data, pass_on, is_late)
        assert data[1] == 3


def test_atomics_order_nothing_outside_unsafe():
    @rt.kernel(block=1)
    def hand_over(flag, data):
        while atomic.load(flag, 0, order="acquire") != block.idx.x:
            pass
        data[0] += 1
        atomic.add(flag, 0, 1, order="release")

    with pytest.raises(rt.RaceError, match=r"only if both are inside `with rt\.unsafe"):
        hand_over[2](np.zeros(1, i32), np.zeros(1, i32))
