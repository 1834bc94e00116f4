import pytest

import rutile as rt
from rutile import Const, atomic, block, f16, f32, i32, thread, tma, unroll, warp
from rutile import tensor_core as tc
from tests.prove.tensor.checks import SMALL, assert_proved, assert_refused


def kept_after_release(x, out):
    with tma.pipeline(1, SMALL).produce() as (tile,):
        pass
    tile[0, 0] = 1


def kept_into_the_next_with(x, out):
    pipe = tma.pipeline(1, SMALL)
    with pipe.consume() as (old,):
        pass
    with pipe.consume():
        tc.load(old)


def kept_from_an_earlier_turn(x, out):
    pipe = tma.pipeline(2, SMALL)
    with pipe.consume() as (last,):
        pass
    for _ in range(len(x)):
        with pipe.consume() as (tile,):
            out[0, 0], last = last[0, 0], tile


def kept_on_one_path(x, out):
    pipe = tma.pipeline(2, SMALL, SMALL)
    with pipe.consume() as (old, _):
        pass
    with pipe.consume() as (_, new):
        out[0, 0] = (old if len(x) > 9 else new)[0, 0]


def read_by_a_producer(x, out):
    with tma.pipeline(1, SMALL).produce() as (tile,):
        tile[0, 0] += 1


def filled_by_a_consumer(x, out):
    with tma.pipeline(1, SMALL).consume() as (tile,):
        tma.load(tile, x, (0, 0))


def nested(x, out):
    pipe = tma.pipeline(2, SMALL)
    with pipe.produce(), pipe.produce():
        pass


def left_open(x, out):
    turn = tma.pipeline(1, SMALL).produce()
    turn.__enter__()
    if len(x) > 9:
        turn.__exit__(None, None, None)


def never_opened(x, out):
    pipe = tma.pipeline(1, SMALL)
    pipe.consume().__exit__(None, None, None)


def with_an_atomic(x, out):
    with tma.pipeline(1, tc.Layout((8, 4), i32)).produce() as (tile,):
        atomic.add(tile._cells, (0, 0, 0), 1)


def filled_in_part(x, out):
    with tma.pipeline(1, tc.Layout((16, 8), f16)).produce() as (tile,):
        tc.copy(tile.part((0, 0), (8, 8)), x, (0, 0))


def filled_in_a_loop(x, out):
    with tma.pipeline(1, SMALL).produce() as (tile,):
        for at in range(len(x)):
            tma.load(tile, x, (at, 0))


def patched_after_a_fill(x, out):
    with tma.pipeline(1, SMALL).produce() as (tile,):
        tc.copy(tile, x, (0, 0))
        block.sync()
        if thread.idx.x == 0:
            tile[0, 0] = 1


def filled_after_a_store(x, out):
    with tma.pipeline(1, SMALL, SMALL).produce() as (first, second):
        (first if len(x) > 9 else second)[0, 0] = 1
        tma.load(second, x, (0, 0))


def made_in_a_loop(x, out):
    for _ in range(len(x)):
        tma.pipeline(1, SMALL)


def made_in_an_unrolled_loop(x, out):
    for _ in unroll(range(2)):
        tma.mbarrier(1)


@pytest.mark.parametrize(
    ("kernel", "words"),
    [
        (kept_after_release, "no longer holds"),
        (kept_into_the_next_with, "no longer holds"),
        (kept_from_an_earlier_turn, "no longer holds"),
        (kept_on_one_path, "no longer holds"),
        (read_by_a_producer, "cannot read a tile that `produce` gave"),
        (filled_by_a_consumer, "cannot write a tile that `consume` gave"),
        (nested, "cannot `produce` again"),
        (left_open, "may end while it holds"),
        (never_opened, "may not hold"),
        (with_an_atomic, "an atomic cannot take a tile"),
        (filled_in_part, "must fill a whole tile"),
        (filled_in_a_loop, "written twice"),
        (patched_after_a_fill, "written twice"),
        (filled_after_a_store, "written twice"),
        (made_in_a_loop, "cannot be made in a loop"),
        (made_in_an_unrolled_loop, "cannot be made in a loop"),
    ],
)
def test_a_misused_slot_is_refused(kernel, words):
    assert_refused(rt.OwnershipError, words, kernel)


def test_fills_may_be_alternatives_and_roles_may_overlap():
    def kernel(x, out):
        pipe = tma.pipeline(2, SMALL, SMALL)
        for turn in range(len(x)):
            with pipe.produce() as (first, second):
                assert turn < 999
                if turn % 2:
                    tma.load(first, x, (turn, 0))
                else:
                    tc.copy(first, x, (0, turn))
                second[divmod(warp.lane(), 8)] = 1
            with pipe.consume() as (first, second), pipe.produce() as (copy, _):
                copy[divmod(warp.lane(), 8)] = (first if turn % 3 else second)[0, 0]
            with pipe.consume():
                continue

    assert_proved(kernel)


def stored(x, out, waits: Const[bool], row: Const[int]):
    pipe, t = tma.pipeline(2, tc.Layout((8, 32), f16)), thread.idx.x
    for turn in range(len(x)):
        with pipe.produce() as (tile,):
            tile[0, (t + turn) % 32] = 1
            if waits:
                block.sync()
            tile[row, t] = 2
        with pipe.consume() as (tile,):
            out[turn, t] = tile[0, 31 - t]


def test_stores_to_a_slot_race_only_within_their_turn():
    assert_proved(stored, False, 1)
    assert_proved(stored, True, 0)
    assert_refused(rt.RaceError, "data race", stored, False, 0)


def test_what_a_slot_holds_is_unknown():
    def kernel(x, out):
        pipe = tma.pipeline(1, tc.Layout((8, 32), i32))
        with pipe.produce() as (tile,):
            tile[0, thread.idx.x] = 0
        with pipe.consume() as (tile,):
            out[tile[0, 0] + thread.idx.x, 0] = 1

    assert_refused(rt.UnprovedError, "cannot prove", kernel)


def test_a_pipeline_orders_nothing_but_its_slots():
    def kernel(x, out):
        pipe, flag = tma.pipeline(1, SMALL, producers=range(1), consumers=range(1, 2)), block.shared(32, f16)
        if warp.index() == 0:
            with pipe.produce():
                flag[warp.lane()] = 1
        else:
            with pipe.consume():
                out[warp.lane(), 0] = flag[0]

    assert_refused(rt.RaceError, "data race", kernel, block=64)


LEFT, RIGHT = tc.Layout((64, 16), f16), tc.Layout((16, 8), f16)


def in_flight(x, out, fault: Const[str]):
    pipe, right = tma.pipeline(2, LEFT), tc.shared((16, 8), f16)
    total = tc.zeros((64, 8), f32, "warpgroup")
    for _ in range(len(x)):
        with pipe.produce():
            pass
        with pipe.consume() as (left,):
            pending = tc.start_mma(left, right, total)
            if fault == "barrier":
                block.any(True)
            elif fault == "write":
                right[0, 0] = 1
            if fault != "release" or len(x) > 9:
                total = pending.wait()


def test_a_product_in_flight_keeps_its_tiles():
    assert_proved(in_flight, "", block=128)
    for fault, words in ("barrier", "this barrier"), ("write", "writes a tile"), ("release", "passes on a slot"):
        assert_refused(rt.OwnershipError, words, in_flight, fault, block=128)


def test_the_product_that_starts_during_a_wait_stays_in_flight():
    def kernel(x, out, reads_the_slot: Const[bool]):
        pipe, zeros = tma.pipeline(2, LEFT), tc.zeros((64, 8), f32, "warpgroup")
        other, right = tc.shared(LEFT), tc.shared(RIGHT)
        with pipe.produce():
            pass
        with pipe.consume() as (left,):
            pending = tc.start_mma(left, right, zeros).wait_and_start(left if reads_the_slot else other, right, zeros)[
                1
            ]
        pending.wait()

    assert_proved(kernel, False, block=128)
    assert_refused(rt.OwnershipError, "passes on a slot", kernel, True, block=128)


def test_a_product_stays_in_flight_from_turn_to_turn_and_to_the_end():
    def kernel(x, out, syncs: Const[bool], waits: Const[bool]):
        left, right, zeros = tc.shared((64, 16), f16), tc.shared((16, 8), f16), tc.zeros((64, 8), f32, "warpgroup")
        pending = tc.start_mma(left, right, zeros)
        pending.wait()
        for _ in range(len(x)):
            if syncs:
                block.sync()
            pending = tc.start_mma(left, right, zeros)
        if waits:
            pending.wait()

    assert_proved(kernel, False, True, block=128)
    assert_refused(rt.OwnershipError, "this barrier", kernel, True, True, block=128)
    assert_refused(rt.OwnershipError, "the kernel may end", kernel, False, False, block=128)
