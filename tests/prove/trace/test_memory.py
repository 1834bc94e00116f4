import pytest

import rutile as rt
from rutile import Const, atomic, block, i32, thread, warp
from tests.prove.verdicts import assert_twins, zeros

Racy = Const[bool]


def a_load_is_no_pure_function(out, racy: Racy):
    i = thread.index_1d()
    before = out[512 + i]
    if racy:
        out[512 + i] = -i
    out[i + out[512 + i] - before] = 1


def memory_changes_between_turns(out, racy: Racy):
    s, t = block.shared(8, i32, fill=0), thread.idx.x
    before = s[t]
    for _ in range(len(out) // 512):
        out[thread.index_1d() + s[t] - before] = 1
        if racy:
            s[t] = -t


def carried_through_a_shuffle(out, racy: Racy):
    t = thread.idx.x
    for _ in range(len(out) // 512):
        t = warp.shuffle(t, 0) if racy else t
    out[8 * block.idx.x + t] = 1


def carried_through_shared_memory(out, racy: Racy):
    s, t = block.shared(1, i32), i32(thread.idx.x)
    for _ in range(len(out) // 512):
        if thread.idx.x == 0:
            s[0] = t
        block.sync()
        t = s[0] if racy else t
        block.sync()
    out[8 * block.idx.x + t] = 1


def count_of_what_is_carried(out, racy: Racy):
    is_live, total = thread.idx.x == 0, 0
    for _ in range(len(out) // 512):
        total += block.count(is_live)
        is_live = False
    if total == 1 and len(out) >= 1024:
        out[0 if racy else thread.index_1d()] = 1


def published_by_one_thread(out, racy: Racy):
    base = block.shared(1, i32)
    if thread.idx.x == 3:
        base[0] = block.idx.x * (7 if racy else 8)
    block.sync()
    out[base[0] + thread.idx.x] = 1


def published_only_sometimes(out, racy: Racy):
    base = block.shared(1, i32, fill=0) if racy else block.shared(1, i32)
    if thread.idx.x == 0 and (not racy or block.idx.x == 0):
        base[0] = block.idx.x * 8
    block.sync()
    out[base[0] + thread.idx.x] = 1


def published_and_overwritten(out, racy: Racy):
    base = block.shared(1, i32)
    if thread.idx.x == 0:
        base[0] = block.idx.x * 8
        if racy:
            atomic.min(base, 0, 0)
    block.sync()
    out[base[0] + thread.idx.x] = 1


def broadcast(out, racy: Racy):
    out[block.broadcast(thread.idx.x if racy else thread.index_1d(), 2) + thread.idx.x] = 1


def shuffled(out, racy: Racy):
    out[8 * block.idx.x + warp.shuffle(thread.idx.x, warp.lane() // 2 if racy else 7 - warp.lane())] = 1


def placed_by_a_scan(out, racy: Racy):
    keep = out[512 + thread.index_1d()] + thread.idx.x > 3
    place = block.scan(keep, inclusive=False)
    if keep or racy:
        out[8 * block.idx.x + place] = 1


@pytest.mark.parametrize(
    "function",
    [
        *(a_load_is_no_pure_function, memory_changes_between_turns, published_by_one_thread),
        *(published_only_sometimes, published_and_overwritten, broadcast, shuffled, placed_by_a_scan),
        *(carried_through_a_shuffle, carried_through_shared_memory, count_of_what_is_carried),
    ],
)
def test_twins(function):
    assert_twins(function, zeros())


def test_an_unsafe_load_is_no_fact():
    def steer(out):
        with rt.unsafe("nothing writes it"):
            flag = out[0]
        if flag:
            block.sync()
        out[1 + thread.index_1d()] = 1

    with pytest.raises(rt.DivergenceError):
        rt.kernel(steer)[1].check(zeros())
