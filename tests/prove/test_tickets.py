import numpy as np
import pytest

import rutile as rt
from rutile import Const, atomic, block, i32, thread, u8, u32, warp
from tests.prove.verdicts import assert_safe, assert_twins, assert_unsafe, launch_of, zeros

Racy = Const[bool]


def within_the_reservation(count, out, racy: Racy):
    first = atomic.add(count, 0, 2)
    for k in range(2 + racy):
        out[first + k] = 1


def one_counter(count, out, racy: Racy):
    out[atomic.add(count, block.idx.x if racy else 0, 1)] = 1


def never_lowered(count, out, racy: Racy):
    out[atomic.add(count, 0, 1)] = 1
    if racy:
        atomic.sub(count, 0, 1)


def never_replaced(count, out, racy: Racy):
    out[atomic.add(count, 0, 1)] = 1
    if racy:
        atomic.store(count, 0, 0)


def nothing_reserved(count, out, racy: Racy):
    out[atomic.add(count, 0, thread.idx.x % 2 if racy else 1)] = 1


def falling(count, out, racy: Racy):
    top = atomic.sub(count, 0, 1)
    out[top + 99] = 1
    if racy:
        out[top + 100] = 1


def shared_counter_serves_one_block(count, out, racy: Racy):
    mine = block.shared(1, i32, fill=0)
    if (place := atomic.add(mine, 0, 1)) < 8:
        out[place + (0 if racy else 8 * block.idx.x)] = 1


def reset_in_between(count, out, racy: Racy):
    mine, seen = block.shared(1, i32, fill=0), block.shared(64, i32)
    first = atomic.add(mine, 0, 1)
    block.sync()
    if racy and thread.idx.x == 0:
        mine[0] = 1
    block.sync()
    seen[first] = seen[atomic.add(mine, 0, 1)] = 1


def one_for_each_block(count, out, racy: Racy):
    keep = thread.idx.x % 3 > 0
    place, total = block.scan(keep, inclusive=False), block.count(keep)
    base = block.broadcast(atomic.add(count, 0, total - racy) if thread.idx.x == 0 else 0)
    if keep:
        out[base + place] = 1


def one_for_each_warp(count, out, racy: Racy):
    keep = int(thread.idx.x % 3 > 0)
    place, total = warp.scan(keep), warp.sum(keep)
    base = warp.shuffle(atomic.add(count, 0, total) if warp.lane() == 0 else 0, 1 if racy else 0)
    if keep:
        out[base + place - 1] = 1


def counted_in_shared_memory(count, out, racy: Racy):
    mine, base = block.shared(1, i32, fill=0), block.shared(1, i32)
    place = atomic.add(mine, 0, 1)
    block.sync()
    if thread.idx.x == 0:
        base[0] = atomic.add(count, 0, mine[0] - racy)
    block.sync()
    out[base[0] + place] = 1


def taken_before_the_loop(count, out, racy: Racy):
    job = atomic.add(count, 0, 1)
    while job % 3 != 2:
        out[job // (4 if racy else 1)] = 1
        job = atomic.add(count, 0, 1)


def probing(count, out, racy: Racy):
    keys, slot = block.shared(16, i32, fill=0), 0
    old = atomic.compare_exchange(keys, slot, 0, 1)
    while old != 0:
        slot = (slot + 1) % 16
        old = atomic.compare_exchange(keys, slot, 0, 1)
    out[16 * block.idx.x + slot // (1 + racy)] = 1


def counted_and_then_written(count, out, racy: Racy):
    i = thread.index_1d()
    place = atomic.add(count, 0, sum(int((i + k) % 3 > racy) for k in range(4)))
    for k in range(4):
        if (i + k) % 3 > 0:
            out[place] = 1
            place += 1


def several_for_each_thread(count, out, racy: Racy):
    wanted = min(max(int(count[1]) + thread.idx.x - 2, -2 if racy else 0), 8)
    place, total = block.scan(wanted, inclusive=False), block.sum(wanted)
    base = block.broadcast(atomic.add(count, 0, total) if thread.idx.x == 0 else 0)
    for k in range(wanted):
        out[10 + base + place + k] = 1


def slot_won(count, out, racy: Racy):
    slot = thread.idx.x % 2
    if atomic.compare_exchange(count, slot, 0, thread.index_1d() + (not racy)) == 0:
        out[slot] = 1


def slot_given_back(count, out, racy: Racy):
    if atomic.compare_exchange(count, 0, 0, 1) == 0:
        out[0] = 1
        if racy:
            atomic.compare_exchange(count, 0, 1, 0)


def flag_taken(count, out, racy: Racy):
    if atomic.exchange(count, 0, thread.idx.x % 2 if racy else 1) == 0:
        out[0] = 1


@pytest.mark.parametrize(
    "function",
    [
        *(within_the_reservation, one_counter, never_lowered, never_replaced, nothing_reserved, falling),
        *(shared_counter_serves_one_block, reset_in_between, one_for_each_block, one_for_each_warp),
        *(counted_in_shared_memory, slot_won, slot_given_back, flag_taken),
        *(taken_before_the_loop, probing, counted_and_then_written, several_for_each_thread),
    ],
)
def test_twins(function):
    assert_twins(function, zeros(2), zeros())


def take(count, amounts, out):
    amount = amounts[thread.index_1d()]
    first = atomic.add(count, 0, amount)
    for k in range(amount):
        out[first + k] = 1


def test_tickets_are_handed_out_once():
    count, out = zeros(1), zeros()
    amounts = np.arange(16, dtype=i32) % 3
    assert "counter" in assert_safe(take, count, amounts, out)["races"].detail
    launch_of(take)(count, amounts, out)
    assert count[0] == out.sum() == amounts.sum()


def test_a_counter_that_wraps_faults():
    with pytest.raises(OverflowError, match="wraps"):
        launch_of(take)(u8([250]), np.ones(16, u8), zeros())


def test_a_negative_amount_faults():
    with pytest.raises(ValueError, match="cannot reserve -1"):
        launch_of(take)(i32([100]), i32([1] * 15 + [-1]), zeros())


def test_an_unsigned_counter_that_falls_past_zero_faults():
    def pop(count, out):
        out[(atomic.sub(count, 0, 1) - 1) & 0xFFFFFFFF] = 1

    assert_safe(pop, u32([16]), zeros())
    with pytest.raises(rt.KernelFault):
        launch_of(pop)(u32([15]), zeros())


def test_a_negative_ticket_faults_only_where_the_proof_needs_that():
    def append(counts, out):
        row = thread.idx.x % 2
        if (place := atomic.add(counts, row, 1)) < 8:
            out[8 * row + place] = 1

    def from_minus_one(count, out):
        out[atomic.add(count, 0, 1) + 1] = 1

    assert_safe(append, zeros(2), zeros())
    with pytest.raises(ValueError, match="must not be negative"):
        launch_of(append)(i32([0, -3]), zeros())
    out = zeros()
    launch_of(from_minus_one)(i32([-1]), out)
    assert out[:16].all()


def test_an_amount_is_judged_after_its_conversion():
    def reserve(count, out, amount: int):
        out[atomic.add(count, 0, amount)] = 1

    assert_unsafe(reserve, u8([0]), zeros(), -256)


def test_a_counter_that_no_index_uses_may_wrap():
    def tally(count, out):
        out[thread.index_1d()] = atomic.add(count, 0, 1)

    count = u8([250])
    launch_of(tally)(count, zeros())
    assert count[0] == 10


def test_an_amount_keeps_its_sign_in_another_turn():
    def lower(count, out):
        for k in range(100):
            old = atomic.sub(count, 0, k)
            if k == 5:
                out[old // 1000000] = 1
            if old < 1000:
                break

    assert_unsafe(lower, u32([900000]), zeros())


def test_a_sum_in_a_turn_that_never_runs_says_nothing():
    def search(flags, out):
        found = 0
        for k in range(100):
            before = block.scan(k + 1, inclusive=False)
            if flags[k]:
                found = before
                break
        if thread.idx.x < 2:
            out[found] = 1

    assert_unsafe(search, zeros(), zeros(), grid=1)
