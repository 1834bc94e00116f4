import numpy as np
import pytest

import rutile as rt
from rutile import atomic, block, f16, f32, grid, i8, i32, thread, tma, warp
from rutile import tensor_core as tc
from rutile.tensor_core import warpgroup
from tests.support import marked_line

A, B = tc.Layout((64, 16), f16), tc.Layout((16, 8), f16)


def run(function, threads, blocks=1):
    rt.kernel(block=threads)(function)[blocks](np.ones((8, 4), i32), out := np.zeros((16, 4), i32))
    return out


def own():
    return warp.lane() // 4, warp.lane() % 4


def test_a_warpgroups_barrier_orders_only_its_own_threads():
    @rt.kernel(block=256)
    def swap(x, distance: int):
        x[thread.idx.x] = thread.idx.x
        warpgroup.sync()
        assert x[thread.idx.x ^ distance] == thread.idx.x ^ distance

    swap[1](np.arange(256), 64)
    with pytest.raises(rt.RaceError):
        swap[1](np.arange(256), 128)


def test_a_release_covers_what_a_warpgroups_barrier_has_ordered():
    @rt.kernel(block=256)
    def publish(x):
        flag, t = tma.mbarrier(1), thread.idx.x
        with rt.unsafe("one thread arrives for its warpgroup"):
            if t < 128:
                x[t] = t
                warpgroup.sync()
                if t == 0:
                    flag.arrive()
            else:
                flag.wait(0)
                x[t] = x[t - 128]

    publish[1](x := np.zeros(256, i32))
    assert x.tolist() == [*range(128)] * 2


def a_warp_leaves(x, out):
    if warp.index() > 0:
        warpgroup.sync()  # here


def a_warp_waits_for_the_block(x, out):
    if warp.index() > 0:
        warpgroup.sync()  # here
    block.sync()


def operands():
    a, b = tc.shared(*A), tc.shared(*B)
    tc.store(a, tc.zeros((64, 16), f16, "warpgroup"))
    b[thread.idx.x // 8, thread.idx.x % 8] = 1
    warpgroup.sync()
    return a, b, tc.zeros((64, 8), f32, "warpgroup")


def ends_in_flight(x, out):
    tc.start_mma(*operands())  # here


def barrier_in_flight(x, out):
    product = tc.start_mma(*operands())
    block.sync()  # here
    product.wait()


def write_in_flight(x, out):
    a, b, total = operands()
    product = tc.start_mma(a, b, total)
    a[thread.idx.x // 2, thread.idx.x % 2] = 0  # here
    product.wait()


def write_after_a_product(x, out):
    a, b, total = operands()
    tc.mma(a, b, total)
    warp.sync()
    if thread.idx.x == 127:
        a[0, 0] = 0  # here


def release_in_flight(x, out):
    pipe, (a, _, total) = tma.pipeline(1, B), operands()
    with pipe.produce() as (b,):
        b[thread.idx.x // 8, thread.idx.x % 8] = 1
    with pipe.consume() as (b,):  # here
        product = tc.start_mma(a, b, total)
    product.wait()


def own_write_with_no_barrier(x, out):
    tile = tc.shared((8, 4), i32)
    tile[own()] = 0  # here
    tc.load(tile)


def write_before_a_read(x, out):
    tile = tc.shared((8, 4), i32)
    tc.copy(tile, x, (0, 0))
    block.sync()
    if warp.lane() == 0:
        tile[0, 0] = 1
    tc.load(tile)  # here


def partly_set(x, out):
    tile = tc.shared((16, 4), i32)
    tile[own()] = 0
    warp.sync()
    tc.load(tile.part((0, 0), (8, 4)))
    tc.load(tile)  # here


def filled(x):
    tile = tc.shared((8, 4), i32)
    tc.copy(tile, x, (0, 0))
    return tile


def write_while_draining(x, out):
    tma.store(out, tile := filled(x), (0, 0))
    if warp.lane() == 31:
        tile[0, 1] = 0  # here


def through_a_slot(x):
    pipe = tma.pipeline(1, tc.Layout((8, 4), i32))
    with pipe.produce() as (tile,):
        tc.copy(tile, x, (0, 0))
    with pipe.consume():
        pass


def source_written_later(x, out):
    through_a_slot(x)
    block.sync()
    atomic.add(x, (0, 0), 1)  # here


def source_written_earlier(x, out):
    x[own()] = 0
    grid.sync()
    with tma.pipeline(1, tc.Layout((8, 4), i32)).produce() as (tile,):
        tc.copy(tile, x, (0, 0))  # here


def source_is_shared(x, out):
    with tma.pipeline(1, tc.Layout((8, 4), i32)).produce() as (tile,):
        tc.copy(tile, block.shared((8, 4), i32), (0, 0))  # here


def boxes_meet(x, out):
    tile = filled(x)
    for _ in range(2):
        tma.store(out, tile, (1, 0))  # here


def target_read_later(x, out):
    tma.store(out, filled(x), (0, 0))
    block.sync()
    assert out[15, 0] == 0  # here


def target_read_earlier(x, out):
    assert out[15, 0] == 0
    tma.store(out, filled(x), (0, 0))  # here


def target_is_the_source(x, out):
    tma.store(x, filled(x), (0, 0))  # here


def different_parts(x, out):
    tc.store(tc.shared((32, 8), f32).part((warp.lane() % 2, 0), (16, 8)), tc.zeros((16, 8), f32))  # here


@pytest.mark.parametrize(
    ("function", "threads", "error", "message"),
    [
        (a_warp_leaves, 128, rt.DivergenceError, "waits for its warpgroup, but .* has finished"),
        (a_warp_waits_for_the_block, 128, rt.DivergenceError, "wait at different calls"),
        (ends_in_flight, 128, rt.OwnershipError, "ends while a product is in flight"),
        (barrier_in_flight, 128, rt.OwnershipError, "reaches a barrier while a product is in flight"),
        (write_in_flight, 128, rt.OwnershipError, r"\[0, 0\]` while a product is in flight"),
        (write_after_a_product, 128, rt.RaceError, "reads it, with nothing to order them"),
        (release_in_flight, 128, rt.OwnershipError, "releases a slot while a product is in flight"),
        (own_write_with_no_barrier, 32, rt.RaceError, r"race on `tile\[0, 1\]`"),
        (write_before_a_read, 32, rt.RaceError, r"race on `tile\[0, 0\]`"),
        (partly_set, 32, RuntimeError, r"`tile\[8, 0\]` is read, but nothing has set it"),
        (write_while_draining, 32, rt.RaceError, r"race on `tile\[0, 1\]`"),
        (source_written_later, 32, rt.RaceError, "both writes `x` and fills a tile from it"),
        (source_written_earlier, 32, rt.RaceError, "both writes `x` and fills a tile from it"),
        (source_is_shared, 32, rt.CompileError, "only from or to an argument"),
        (boxes_meet, 32, rt.RaceError, r"race on `out\[8, 0\]`"),
        (target_read_later, 32, rt.RaceError, "accesses it in another way"),
        (target_read_earlier, 32, rt.RaceError, "accesses it in another way"),
        (target_is_the_source, 32, rt.RaceError, "accesses it in another way"),
        (different_parts, 32, rt.DivergenceError, "differ in the part of the tile"),
    ],
)
def test_misuse_is_reported_at_its_line(function, threads, error, message):
    with pytest.raises(error, match=message) as caught:
        run(function, threads)
    line = caught.value.line if error is RuntimeError else caught.value.lines[0]
    assert line == marked_line(function)


def test_a_tile_may_change_after_the_teams_barrier():
    def twice(x, out):
        tile = filled(x)
        for turn in range(2):
            tma.store(out, tile, (turn, 0), group="warp")
            warp.sync()
            tile[own()] += x[own()]

    assert run(twice, 32)[:, 0].tolist() == [1] * 8 + [2] * 8
    with pytest.raises(rt.RaceError, match=r"for thread .* of block \(1, 0, 0\)"):
        run(twice, 32, blocks=2)


def test_a_copy_inside_unsafe_is_ordered_as_plain_accesses_are():
    def in_place(x, out, is_careful=True):
        pipe = tma.pipeline(1, tc.Layout((8, 4), i32))
        with rt.unsafe("the barrier orders the writes before the copies"):
            out[own()] = 5
            if is_careful:
                block.sync()
            with pipe.produce() as (tile,):
                tc.copy(tile, out, (0, 0))
            with pipe.consume() as (tile,):
                tma.store(out, tile, (1, 0))

    assert (run(in_place, 32) == 5).all()
    with pytest.raises(rt.RaceError, match=r"race on `out\[0, 1\]`"):
        run(lambda x, out: in_place(x, out, False), 32)


@pytest.mark.parametrize(("dtype", "group"), [(f16, "warpgroup"), (f32, "warp"), (i8, "warp")])
def test_products_keep_their_arithmetic(dtype, group):
    rows, depth, kind = (64 if group == "warpgroup" else 16), 32 // dtype(0).itemsize, i32 if dtype is i8 else f32
    start = kind(2**31 - 1 if dtype is i8 else 2048)

    @rt.kernel(block=2 * rows)
    def multiply(a, b, out):
        left, right = tc.shared((rows, depth), dtype), tc.shared((depth, 8), dtype, "F")
        tc.copy(left, a, (0, 0))
        tc.copy(right, b, (0, 0))
        block.sync()
        total = tc.zeros((rows, 8), kind, group).map(lambda _: start)
        total = tc.mma(tc.load(left, group=group), right, total)
        tc.store(out, tc.mma(left, right if group == "warpgroup" else tc.load(right, "right"), total), (0, 0))

    random = np.random.default_rng(0)
    a, b = random.integers(1, 9, (rows - 3, depth)), random.integers(-9, 9, (depth, 7))
    below_tf32 = 2**-11 * (dtype is f32)
    multiply[1]((a * (1 + below_tf32 / 2)).astype(dtype), b.astype(dtype), out := np.zeros((rows - 3, 7), kind))
    np.testing.assert_array_equal(out, (int(start) + 2 * a @ b).astype(kind))
