import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, i32, thread, tma, warp
from rutile import tensor_core as tc
from tests.support import marked_line

WORDS = tc.Layout((8, 4), i32)


def run(function, threads=32, blocks=1, **options):
    x = np.arange(128, dtype=i32).reshape(32, 4)
    rt.kernel(block=threads, **options)(function)[blocks](x)
    return x


def own():
    return warp.lane() // 4, warp.lane() % 4


def test_slots_go_round_between_warps():
    def relay(x):
        pipe = tma.pipeline(2, WORDS, WORDS, producers=range(1, 2), consumers=range(1))
        for turn in range(4):
            if warp.index() == 1:
                with pipe.produce() as (first, second):
                    first[own()], second.T[own()[::-1]] = 100 * turn, warp.lane()
            else:
                with pipe.consume() as (first, second):
                    x[8 * turn :][own()] = first[0, 0] + second[7 - own()[0], own()[1]]

    expected = [100 * turn + np.arange(32).reshape(8, 4)[::-1] for turn in range(4)]
    np.testing.assert_array_equal(run(relay, 64), np.concatenate(expected))


def used_after_its_turn(x):
    pipe = tma.pipeline(1, WORDS)
    with pipe.produce() as (tile,):
        pass
    tile[own()] = 1  # here


def kept_for_the_same_slot(x):
    pipe = tma.pipeline(1, WORDS)
    for turn in range(2):
        with pipe.produce() as (tile,):
            tma.load(tile, x, (0, 0))
        with pipe.consume() as (tile,):
            if turn == 0:
                kept = tile
            tc.load(kept)  # here


def read_by_a_producer(x):
    with tma.pipeline(1, WORDS).produce() as (tile,):
        tile[own()] = 1
        tile[own()] += 1  # here


def written_by_a_consumer(x):
    pipe = tma.pipeline(1, WORDS)
    with pipe.produce():
        pass
    with pipe.consume() as (tile,):
        tc.copy(tile, x, (0, 0))  # here


def nested(x):
    pipe = tma.pipeline(2, WORDS)
    with (
        pipe.produce(),
        pipe.produce(),  # here
    ):
        pass


def filled_in_part(x):
    with tma.pipeline(1, tc.Layout((16, 4), i32)).produce() as (tile,):
        tma.load(tile.part((0, 0), (8, 4)), x, (0, 0))  # here


def filled_twice(x):
    with tma.pipeline(1, WORDS).produce() as (tile,):
        tma.load(tile, x, (0, 0))
        tc.copy(tile, x, (0, 0))  # here


def filled_and_then_stored(x):
    with tma.pipeline(1, WORDS).produce() as (tile,):
        tc.copy(tile, x, (0, 0))
        block.sync()
        tile[own()] = 0  # here


def stored_and_then_filled(x):
    with tma.pipeline(1, WORDS).produce() as (tile,):
        tile[own()] = 0
        block.sync()
        tma.load(tile, x, (0, 0))  # here


def producers_collide(x):
    with tma.pipeline(1, WORDS).produce() as (tile,):
        tile[warp.lane() // 4, 0] = 0  # here


def set_only_in_an_earlier_turn(x):
    pipe = tma.pipeline(1, WORDS)
    for turn in range(2):
        with pipe.produce() as (tile,):
            if turn == 0 or warp.lane() != 6:
                tile[own()] = 0
        with pipe.consume() as (tile,):
            tc.load(tile)  # here


def never_consumed(x):
    with tma.pipeline(1, WORDS).produce():  # here
        pass


def made_twice(x):
    for _ in range(2):
        tma.pipeline(1, WORDS)  # here


def bad_constant(x):
    tma.pipeline(0, WORDS)  # here


def arrives_outside_unsafe(x):
    tma.mbarrier(1).arrive()  # here


def some_lanes_leave(x):
    pipe = tma.pipeline(1, WORDS)
    if warp.lane() < 16:
        with pipe.produce():  # here
            pass
        with pipe.consume():
            pass


def in_different_turns(x):
    pipe = tma.pipeline(1, WORDS)
    for turn in range(2):
        if turn == warp.lane() % 2:
            with pipe.produce():  # here
                pass


def different_pieces(x):
    with tma.pipeline(1, WORDS).produce() as (tile,):
        tma.load(tile, x, (warp.lane() // 16, 0))  # here


def different_views(x):
    with tma.pipeline(1, WORDS).produce() as (tile,):
        tc.copy(tile, x[warp.lane() :], (0, 0))  # here


@pytest.mark.parametrize(
    ("function", "error", "message"),
    [
        (used_after_its_turn, rt.OwnershipError, "a turn that has ended"),
        (kept_for_the_same_slot, rt.OwnershipError, "a turn that has ended"),
        (read_by_a_producer, rt.OwnershipError, "a producer cannot read"),
        (written_by_a_consumer, rt.OwnershipError, "a consumer cannot write"),
        (nested, rt.OwnershipError, "still holds a slot"),
        (filled_in_part, rt.OwnershipError, "must fill a whole tile"),
        (filled_twice, rt.OwnershipError, "something else writes it in the same turn"),
        (filled_and_then_stored, rt.OwnershipError, "something else writes it in the same turn"),
        (stored_and_then_filled, rt.OwnershipError, "something else writes it in the same turn"),
        (producers_collide, rt.RaceError, r"\[tile 0\]\[0, 0\]`: thread \(1, 0, 0\)"),
        (
            set_only_in_an_earlier_turn,
            RuntimeError,
            r"`pipe\[tile 0\]\[1, 2\]` is read, but nothing has set it in this",
        ),
        (never_consumed, RuntimeError, "1 of this pipeline's turns produced, but 0 consumed"),
        (made_twice, rt.OwnershipError, "only once"),
        (bad_constant, rt.CompileError, "from 1 to 64 stages"),
        (arrives_outside_unsafe, rt.CompileError, "needs `rt.unsafe`"),
        (some_lanes_leave, rt.DivergenceError, r"thread \(16, 0, 0\) .* has finished without"),
        (in_different_turns, rt.DivergenceError, "in turn 2 of the loop at line .* in turn 1"),
        (different_pieces, rt.DivergenceError, "differ in the piece of the array"),
        (different_views, rt.DivergenceError, "differ in the piece of the array"),
    ],
)
def test_misuse_is_reported_at_its_line(function, error, message):
    with pytest.raises(error, match=message) as caught:
        run(function)
    line = caught.value.line if error is RuntimeError else caught.value.lines[0]
    assert line == marked_line(function)


def test_a_team_is_its_warps_at_one_call():
    def outsider(x):
        with tma.pipeline(1, WORDS, producers=range(1)).produce():
            pass

    def apart(x):
        pipe = tma.pipeline(1, WORDS)
        if warp.index() == 0:
            with pipe.produce():
                pass
        if warp.index() == 1:
            with pipe.produce():
                pass

    with pytest.raises(rt.DivergenceError, match="is for warp 0, but it is in warp 1"):
        run(outsider, 64)
    with pytest.raises(rt.DivergenceError, match="made a different call"):
        run(apart, 64)


def test_a_team_across_a_cluster():
    def multicast(turns, step):
        def kernel(x):
            pipe = tma.pipeline(1, tc.Layout((16, 4), i32), across_cluster=True)
            for _ in range(turns[block.idx.x]):
                with pipe.produce() as (tile,):
                    tma.load(tile, x, (step * block.idx.x, 0), multicast="x")
                with pipe.consume():
                    pass

        run(kernel, blocks=2, cluster=2)

    multicast((2, 2), 0)
    with pytest.raises(rt.DivergenceError, match="differ in the piece of the array"):
        multicast((1, 1), 1)
    for turns in (0, 1), (2, 1):
        with pytest.raises(rt.DivergenceError, match="has finished without"):
            multicast(turns, 0)


def test_a_deadlock_names_each_wait():
    def stuck(x):
        first, second = tma.pipeline(1, WORDS, producers=range(1)), tma.pipeline(1, WORDS, consumers=range(1, 2))
        flag = tma.mbarrier(1)
        if warp.index() == 0:
            for _ in range(2):
                with first.produce():  # here
                    pass
        elif warp.index() == 1:
            with second.consume():  # full
                pass
        elif warp.index() == 2:
            with rt.unsafe("nothing arrives"):
                flag.wait(0)  # raw
        block.sync()  # barrier

    with pytest.raises(RuntimeError, match="deadlock") as caught:
        run(stuck, 128)
    assert caught.value.line == marked_line(stuck)
    for wait, mark in [
        ("0 to 31 wait for an empty slot", "# here"),
        ("32 to 63 wait for a full slot", "# full"),
        ("64 to 95 wait for an mbarrier", "# raw"),
        ("96 to 127 wait for a barrier of the block", "# barrier"),
    ]:
        assert f"threads {wait}, at line {marked_line(stuck, mark)}" in str(caught.value)


def test_a_spin_for_a_thread_that_waits_at_an_mbarrier():
    def stuck(x):
        flag = tma.mbarrier(1)
        with rt.unsafe("each waits for the other"):
            if thread.idx.x == 0:
                flag.wait(0)
            else:
                while not atomic.load(x, (0, 0)):
                    pass

    with pytest.raises(rt.DivergenceError, match="deadlock"):
        run(stuck, 2)


def test_only_a_raw_mbarrier_orders_other_memory():
    def by_a_pipeline(x):
        pipe = tma.pipeline(1, WORDS, producers=range(1), consumers=range(1, 2))
        with rt.unsafe("it is not"):
            if warp.index() == 0:
                with pipe.produce():
                    x[own()] = 0
            else:
                with pipe.consume():
                    x[own()] += 1

    def by_an_mbarrier(x, is_written_first=True):
        flag = tma.mbarrier(32)
        with rt.unsafe("the second warp waits for the first"):
            if warp.index() == 0:
                if is_written_first:
                    x[own()] = 0
                flag.arrive()
                if not is_written_first:
                    x[own()] = 0
            else:
                flag.wait(0)
                x[own()] += 1

    assert (run(by_an_mbarrier, 64)[:8] == 1).all()
    for racy in by_a_pipeline, lambda x: by_an_mbarrier(x, False):
        with pytest.raises(rt.RaceError):
            run(racy, 64)


def test_only_its_mbarrier_ends_a_raw_load():
    def load(x, waits):
        tile, landed = tc.shared((8, 4), i32), tma.mbarrier(1)
        with rt.unsafe("all wait for the load"):
            if thread.idx.x == 3:
                tma.load(tile, x, (1, 0), barrier=landed)
                landed.arrive()
            landed.wait(0) if waits else block.sync()
            assert tc.load(tile).values[0] == tile[own()] == 32 + warp.lane()

    run(lambda x: load(x, True))
    with pytest.raises(rt.RaceError, match="a load may still be filling it"):
        run(lambda x: load(x, False))
