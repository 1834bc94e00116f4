import numpy as np
import pytest

import rutile as rt
from rutile import Const, atomic, block, f16, f32, grid, i32, thread, tma, warp
from rutile import tensor_core as tc
from rutile.tensor_core import warpgroup
from tests.prove.tensor.checks import assert_proved, assert_refused, check


def nothing():
    pass


def test_every_thread_of_a_product_reads_its_whole_tile():
    def kernel(x, out, before: Const, after: Const):
        tile = tc.shared((16, 16), f16)
        for turn in range(len(x)):
            tc.copy(tile, x, (turn, 0))
            before()
            tc.mma(tile, tile, tc.zeros((16, 16), f32))
            after()

    assert_proved(kernel, block.sync, block.sync, block=64)
    assert_refused(rt.RaceError, "between them", kernel, warp.sync, block.sync, block=64)
    assert_refused(rt.RaceError, "different turns", kernel, block.sync, nothing, block=64)


def test_a_box_takes_in_only_its_part():
    def kernel(x, out, row: Const[int]):
        tile = tc.shared((16, 8), f16)
        if thread.idx.x == 0:
            tile[row, 7] = 1
        tc.load(tile.part((0, 0), (8, 8)))

    assert_proved(kernel, 8)
    assert_refused(rt.RaceError, r"\[0, 7, 7\]", kernel, 7)


def drains(x, out, group: Const[str], sync: Const):
    size = 256 if group == "block" else 128 if group == "warpgroup" else 32
    own = thread.idx.x // size
    tile = tc.shared((64, 8), f16).part((own, 0), (8, 8))
    for turn in range(len(x)):
        if thread.idx.x % size == 0:
            tile[0, 0] = turn
        tma.store(out, tile, (turn, own), group=group)
        sync()


@pytest.mark.parametrize(
    ("group", "enough", "too_narrow"),
    [("warp", warp.sync, nothing), ("warpgroup", warpgroup.sync, warp.sync), ("block", block.sync, warpgroup.sync)],
)
def test_a_stored_tile_is_free_after_a_barrier_as_wide_as_the_team(group, enough, too_narrow):
    assert_proved(drains, group, enough, block=256)
    assert_refused(rt.RaceError, "data race", drains, group, too_narrow, block=256)


def stores(x, out, piece: Const, again: Const = None):
    tile = tc.shared((8, 8), f16)
    for turn in range(len(x) // 256):
        tma.store(out, tile, piece(block.idx.x, warp.index(), turn), group="warp")
        block.sync()
    if again is not None:
        tma.store(out, tile, (again + block.idx.x, 0))


def all_apart(b, w, turn):
    return 2 * b + w, turn


@pytest.mark.parametrize(
    ("piece", "again"),
    [
        (lambda b, w, turn: (w, turn), None),
        (lambda b, w, turn: (b, turn), None),
        (lambda b, w, turn: (2 * b + w, 0), None),
        (all_apart, 3),
    ],
    ids=["blocks", "teams", "turns", "calls"],
)
def test_no_two_stores_meet_whatever_the_barriers(piece, again):
    assert_refused(rt.RaceError, "both write `out", stores, piece, again, block=64, grid=2)


@pytest.mark.parametrize(
    ("piece", "again"),
    [(all_apart, 4), (lambda b, w, turn: (2 * b + w, -turn), None), (lambda b, w, turn: (b + 99 * w, turn), None)],
)
def test_stores_that_are_apart_or_outside_the_array_are_proved(piece, again):
    assert_proved(stores, piece, again, block=64, grid=2)


def test_a_box_lies_along_the_axes_of_the_array():
    def kernel(x, out, turned: Const[bool]):
        tma.store(out, tc.shared((8, 16), f16), (0, 0))
        tma.store(out.T, tc.shared((8, 16), f16, "F"), (2, 0) if turned else (1, 0))

    assert_proved(kernel, True)
    assert_refused(rt.RaceError, r"both write `out\[0, 8\]`", kernel, False)


@pytest.mark.parametrize("other", ["read", "write", "copy"])
def test_a_stored_array_has_no_other_access(other):
    def kernel(x, out, other: Const[str]):
        tile = tc.shared((8, 8), f16)
        if other == "copy":
            tc.copy(tile, out, (9, 0))
        elif other == "read":
            x[thread.idx.x, 0] = out[99, 0]
        else:
            out[99, thread.idx.x] = 1
        block.sync()
        tma.store(out, tile, (0, 0))

    assert_refused(rt.RaceError, "at any time", kernel, other)


def test_an_array_that_fills_a_slot_is_not_written_even_in_place():
    def kernel(x, out):
        pipe = tma.pipeline(1, tc.Layout((8, 8), f16))
        with pipe.produce() as (tile,):
            tc.copy(tile, x, (0, 0))
        with pipe.consume():
            block.sync()
        out[99, thread.idx.x] = 1

    assert_proved(kernel)
    x = np.zeros((512, 64), f16)
    with pytest.raises(rt.RaceError, match="`x` and `out` are one array"):
        rt.kernel(kernel, block=32)[1].check(x, x)


def banded(x, out, form: Const[str], persists: Const[bool], slip: Const[int] = 0):
    tile, rows, across = tc.shared((8, 8), f16), rt.cdiv(out.shape[0], 8), rt.cdiv(out.shape[1], 8)
    for position in range(block.idx.x, rows * across, grid.dim.x) if persists else (block.idx.x,):
        which, within = divmod(position, 4 * across)
        size = 4 + slip if form == "whole" else min(4 + slip, rows - 4 * which)
        tma.store(out, tile, (4 * which + (position if form == "rotated" else within) % size, within // size))


@pytest.mark.parametrize(("form", "persists"), [("whole", True), ("short", True), ("short", False), ("rotated", True)])
def test_tiles_in_bands_are_proved_for_all_shapes(form, persists):
    ledger = assert_proved(banded, form, persists, grid=7 if persists else 11 * 5, shape=(83, 40))
    assert "shape[0] ==" not in str(ledger)
    assert "shape[1] ==" not in str(ledger)


def test_bands_that_overlap_are_refused():
    assert_refused(rt.RaceError, "both write", banded, "short", True, 1, grid=7, shape=(83, 40))


def test_a_band_beyond_the_last_is_not_taken_to_have_rows():
    def kernel(x, out):
        size = min(4, len(x) - block.idx.x // (4 * x.shape[1]) * 4)
        if thread.idx.x == 0:
            out[0 if block.idx.x % size < 0 else block.idx.x + 1, 0] = 1

    assert_proved(kernel, grid=8, shape=(5, 1))
    assert_refused(rt.RaceError, "data race", kernel, grid=12, shape=(5, 1))


def raw_load(x, out, waits: Const[bool]):
    tile, landed = tc.shared((8, 8), f16), tma.mbarrier(1)
    with rt.unsafe("all wait for the load"):
        if thread.idx.x == 0:
            tma.load(tile, x, (0, 0), barrier=landed)
            landed.arrive()
        landed.wait(0)
    if waits:
        block.sync()
    out[thread.idx.x, 0] = tile[7, 7]


def test_a_load_outside_a_pipeline_writes_its_box_and_is_assumed():
    ledger = check(raw_load, True)
    assert ledger["races"].status == ledger["barriers"].status == "assumed"
    assert_refused(rt.RaceError, r"thread 0 writes `\w+\[0, 7, 7\]`", raw_load, False)


def test_stores_inside_unsafe_are_assumed_apart():
    def kernel(x, out):
        with rt.unsafe("each block has its own piece"):
            tma.store(out, tc.shared((8, 8), f16), (int(x[block.idx.x, 0]), 0))

    assert check(kernel, grid=2)["races"].status == "assumed"


def test_a_ticket_is_checked_at_its_own_line_after_forks():
    def kernel(count, out):
        tc.load(tc.shared((8, 8), f16))
        out[atomic.add(count, 0, 1)] = 1

    ledger = rt.kernel(kernel, block=32)[2].check(np.zeros(1, i32), np.zeros(64, i32))
    assert f"counter on line {kernel.__code__.co_firstlineno + 2} " in " ".join(str(ledger).split())


def test_a_vote_that_orders_a_tile_has_a_barriers_wait_and_fence(assembler):
    def kernel(x, out):
        tile = tc.shared((8, 8), f16)
        tma.store(out, tile, (0, 0))
        if block.any(thread.idx.x == 0) and thread.idx.x == 0:
            tile[0, 0] = 1

    arrays = np.zeros((2, 8, 8), f16)
    ptx = rt.kernel(kernel, block=64, arch="sm_90")[1].compile(*arrays).ptx
    between = ptx[ptx.index("cp.async.bulk.commit_group") : ptx.index("bar.red")]
    assert "cp.async.bulk.wait_group.read" in between
    assert "fence.proxy.async" in between
