"""Each kernel is safe, and has a twin that `racy` turns on."""

import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import rutile as rt
from rutile import Array, Ascending, Const, Distinct, atomic, block, f32, grid, i32, thread, u8, u32, warp
from rutile.prove import races
from tests.prove.verdicts import assert_safe, assert_twins, assert_unsafe, launch_of, zeros

Racy = Const[bool]


def neighbour(out, racy: Racy):
    i = thread.index_1d()
    out[2 * i] = out[2 * i + 1 + racy]


def equal_values(out, racy: Racy):
    out[thread.index_1d() // (1 + racy)] = 1


def narrow_wraps(out, racy: Racy):
    out[u8(thread.index_1d()) * u8(32 if racy else 16)] = 1


def wraps_in_32_bits(out, racy: Racy):
    i = thread.index_1d()
    out[u32(i) * u32(2**30) // 2**30 if racy else i * 2**30 // 2**30] = 1


def wraps_in_64_bits(out, racy: Racy):
    shift = 62 if racy else 40
    out[(thread.index_1d() << shift >> shift) + 8] = 1


def division_rounds_down(out, racy: Racy):
    if thread.index_1d() in (7, 8 if racy else 6):
        out[thread.index_1d() // -2 + 10] = 1


def from_the_end(out, racy: Racy):
    i = thread.index_1d()
    if i == 0:
        out[-1] = 1
    if i == 1:
        out[len(out) - 2 + racy] = 2


def views_are_one_array(out, racy: Racy):
    i = thread.index_1d()
    out[::2][i] = 1
    out[1 + racy :][2 * i] = 2


def reversed_view(out, racy: Racy):
    i = thread.index_1d()
    mine = out[: 16 if racy else 32]
    mine[i] = 1
    mine[::-1][i] = 2


def slice_for_each_thread(out, racy: Racy):
    i = thread.index_1d()
    out[4 * i : 4 * i + 4 + racy] = 1


def transposed(out, racy: Racy):
    tile, t = block.shared((8, 8), i32), thread.idx.x
    tile[t] = 0
    (tile.T if racy else tile)[t, 0] = 1


def barrier_spans_no_blocks(out, racy: Racy):
    i = thread.index_1d()
    out[i] = 1
    block.sync()
    out[(i + 1) % 16 if racy else i ^ 1] = 2


def atomic_and_plain(out, racy: Racy):
    atomic.add(out, 0, 1)
    out[1 + thread.index_1d()] = out[0] if racy else atomic.load(out, 0)


def atomic_scope(out, racy: Racy):
    atomic.add(out, 0 if racy else block.idx.x, 1, scope="block")


def xor_partners(out, racy: Racy):
    i = thread.index_1d()
    other = i ^ 5
    if racy or i < other:
        out[i], out[other] = out[other], out[i]


def bit_reversed(out, racy: Racy):
    t, reverse = thread.idx.x, 0
    for bit in range(2 if racy else 3):
        reverse |= (t >> bit & 1) << 2 - bit
    out[8 * block.idx.x + reverse] = 1


def unravelled(out, racy: Racy):
    row, col = divmod(thread.index_1d(), 5)
    out[col * (3 if racy else 4) + row] = 1


def grid_stride(out, racy: Racy):
    for i in range(thread.index_1d(), len(out), (1 if racy else grid.dim.x) * block.dim.x):
        out[i] += 1


def chosen_array(out, racy: Racy):
    a, b, t = block.shared(8, i32), block.shared(8, i32), thread.idx.x
    (a if t < 4 + racy else b)[t % 4] = 1


def floats_are_not_reals(out, racy: Racy):
    x = f32(2**24) + f32(thread.index_1d())
    if (x + 1 == x) if racy else thread.index_1d() == 0:
        out[0] = 1


def an_unused_load(out, racy: Racy):
    i = thread.index_1d()
    _ = out[i + racy]
    out[i] = 1


def local_arrays_are_private(out, racy: Racy):
    mine = block.shared(1, i32) if racy else thread.local(1, i32)
    mine[0] = 1


@pytest.mark.parametrize(
    "function",
    [
        *(neighbour, equal_values, narrow_wraps, wraps_in_32_bits, wraps_in_64_bits, division_rounds_down),
        *(from_the_end, views_are_one_array, reversed_view, slice_for_each_thread, transposed),
        *(barrier_spans_no_blocks, atomic_and_plain, atomic_scope, xor_partners, bit_reversed, unravelled),
        *(grid_stride, chosen_array, floats_are_not_reals, an_unused_load, local_arrays_are_private),
    ],
)
def test_a_counterexample_is_found(function):
    assert_twins(function, zeros(), error=rt.RaceError)


def shuffles_order_nothing(out, racy: Racy):
    s, t = block.shared(64, i32), thread.idx.x
    s[t] = t
    warp.shuffle(t, 0) if racy else warp.sync()
    out[thread.index_1d()] = s[t ^ 1]


def warp_barrier_orders_one_warp(out, racy: Racy):
    s, t = block.shared(64, i32), thread.idx.x
    s[t] = t
    warp.sync()
    out[thread.index_1d()] = s[t ^ (32 if racy else 16)]


def collectives_are_barriers(out, racy: Racy):
    s, t = block.shared(64, i32), thread.idx.x
    s[t] = t
    total = warp.sum(t) if racy else block.sum(t)
    out[thread.index_1d()] = s[63 - t] + total


@pytest.mark.parametrize("function", [shuffles_order_nothing, warp_barrier_orders_one_warp, collectives_are_barriers])
def test_what_orders_warps(function):
    assert_twins(function, zeros(), block=64, error=rt.RaceError)


def test_indices_out_of_bounds_do_not_spill_into_the_next_row():
    def spill(m):
        m[thread.index_1d(), 4] = 1
        m[thread.index_1d(), 0] = 2

    launch = launch_of(spill)
    assert launch.check(zeros(16, 4))["races"].status == "proved"
    m = zeros(17, 4)
    with pytest.raises(IndexError):
        launch(m)
    assert not (m == 1).any()


def test_arrays_too_small_hide_no_race():
    def reverse(x):
        s, t = block.shared(8, i32), thread.idx.x
        s[t] = x[t]
        x[t] = s[7 - t]

    with pytest.raises(rt.RaceError):
        launch_of(reverse, grid=1).check(zeros(2))


def test_distinct():
    def scatter(to: Distinct[i32], out, racy: Racy):
        out[to[thread.idx.x if racy else thread.index_1d()]] = 1

    def plain(to: Array[i32], out):
        out[to[thread.index_1d()]] = 1

    def halved(to: Distinct[i32], out):
        out[to[thread.index_1d()] // 2] = 1

    to = np.arange(16, dtype=i32)[::-1]
    assert_twins(scatter, to, zeros(), error=rt.RaceError)
    assert_unsafe(halved, to, zeros(), error=rt.UnprovedError)
    assert "Distinct" in str(assert_unsafe(plain, zeros(16), zeros(), error=rt.UnprovedError))


def test_ascending():
    def rows(starts: Ascending[i32], out, racy: Racy):
        row = thread.index_1d()
        for k in range(starts[row], starts[row + 1] + racy):
            out[k] = row

    def firsts(starts: Ascending[i32], out):
        out[starts[thread.index_1d()]] = 1

    starts = np.arange(17, dtype=i32) // 2 * 3
    assert_twins(rows, starts, zeros())
    assert_unsafe(firsts, starts, zeros())


def test_a_loaded_index_is_bounded_by_its_guard():
    def mark(columns, out, width: int, racy: Racy):
        row = thread.index_1d()
        if 0 <= (column := columns[row]) < width + racy:
            out[row * width + column] = 1

    assert_twins(mark, np.arange(16) % 2 * 4, zeros(), 4)


def test_an_assertion_is_a_fact():
    def mark(columns, out):
        row = thread.index_1d()
        assert 0 <= columns[row] < 4
        out[4 * row + columns[row]] = 1

    assert_safe(mark, zeros(16), zeros())


def test_an_assertion_on_one_path_says_nothing_of_another():
    def mark(columns, out):
        row = thread.index_1d()
        if row % 2:
            assert columns[row] == 0
        out[row + columns[row]] = 1

    assert_unsafe(mark, i32([1] + [0] * 15), zeros())


def test_a_race_behind_a_random_number_is_found():
    def count(out, seed):
        if rt.random.uniform(seed, thread.index_1d()) < 0.9:
            out[0] += 1

    assert_unsafe(count, zeros(), 1, error=rt.RaceError)


def test_threads_agree_on_a_random_number_of_their_block():
    def waits(out, seed):
        if rt.random.uniform(seed, thread.index_1d() // block.dim.x) < 0.5:
            block.sync()

    assert_safe(waits, zeros(), 1)


def test_an_unrolled_tile_of_runs_in_two_buffers():
    """Asked pair by pair, its thousands of questions would use up the budget."""

    def tiles(a, bug: Const[bool]):
        t, buffers = thread.idx.x, block.shared((2, 16, 64), i32, fill=0)
        for turn in range(len(a) // 100):
            for k in rt.unroll(range(16)):
                for j in rt.unroll((0, 1, 2, 3, 32, 33, 34, 28 if bug else 35)):
                    buffers[(turn + 1) % 2, k, 4 * t + j] = buffers[turn % 2, k, 28 - 4 * t + j]
            block.sync()

    assert_twins(tiles, zeros(), grid=1)


@given(st.sets(st.integers(1, 300) | st.sampled_from([1, 2, 3, 64, 65, 128, 129]), max_size=12))
def test_a_familys_digits_take_in_all_its_offsets(offsets):
    multiples = (range(0, step * last + 1, step) for step, last in races._digits({0, *offsets}))
    assert offsets <= set(map(sum, itertools.product(*multiples)))
