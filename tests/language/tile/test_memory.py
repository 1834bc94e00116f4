import numpy as np
import pytest

import rutile as rt
from rutile import f16, f32, i32, tile
from tests.support import marked_line
from tests.tile.running import assert_refused, everywhere, whole_numbers


@everywhere
def test_loads_pad_and_stores_clip(device):
    @tile.kernel
    def shift(x, out):
        i, j = out.index
        out.store(tile.load(x[::-1, 1:].T, (i - 1, j), out.tile_shape, fill=9) + 0.5)

    x, room = whole_numbers((9, 7), i32), np.full((14, 24), -7, f16)
    with device():
        shift(x, tile.partition(room[1:-1, 1:-1:2], (3, 4)))
    wanted = np.full_like(room, -7)
    wanted[1:-1, 1:-1:2] = np.pad(x[::-1, 1:].T, [(3, 3), (0, 2)], constant_values=9) + 0.5
    np.testing.assert_array_equal(room, wanted)


@everywhere
def test_several_outputs_of_any_rank_are_read_and_written(device):
    @tile.kernel
    def centre(x: tile.Out[f32], sums: tile.Out[f32], count: tile.Out[i32]):
        rows = x.load()
        sums.store(sums.load() + tile.sum(rows, (1, 2)))
        x.store(rows - tile.max(x.load(fill=-9), 2, keepdims=True))
        x.store(x.load()[:, ::-1])
        count.store(x.index[0] * 100 + x.shape[2])

    x = whole_numbers((5, 2, 30), f32) - 4
    before, sums, count = x.copy(), np.ones(5, f32), np.zeros((1, 3), i32)
    with device():
        centre(tile.partition(x, (2, 2, 32)), tile.partition(sums, 2), tile.partition(count, (1, 1)))
    np.testing.assert_array_equal(x, (before - before.max(2, keepdims=True))[:, ::-1])
    np.testing.assert_array_equal(sums, 1 + before.sum((1, 2)))
    assert count.tolist() == [[30, 130, 230]]


@everywhere
def test_gathers_pad_or_raise(device):
    @tile.kernel
    def embed(table, words, fill, out):
        rows = tile.load(words, out.index[0], 3)[:, None]
        out.store(tile.gather(table, (rows, tile.arange(5)), fill))  # here

    table, out = whole_numbers((6, 5), f32), np.zeros((4, 5), f32)
    pieces = tile.partition(out, (3, 5))
    with device():
        embed(table, i32([5, 0, 2, 2]), None, pieces)
        np.testing.assert_array_equal(out, table[[5, 0, 2, 2]])
        embed(table, i32([6, 1, -1, 0]), 8, pieces)
        np.testing.assert_array_equal(out, [[8] * 5, table[1], [8] * 5, table[0]])
        with pytest.raises(IndexError, match="index 6 is out of bounds") as caught:
            embed(table, i32([0, 1, 2, 6]), None, pieces)
    assert caught.value.line == marked_line(embed)


@everywhere
def test_a_far_index_is_outside(device):
    @tile.kernel
    def fetch(x, at: int, out):
        out.store(tile.load(x, at, 64, fill=5))

    out = np.zeros(64, f32)
    with device():
        fetch(np.ones(64, f32), 2**58, tile.partition(out, 64))
    assert (out == 5).all()


_BYTES, _SMALL_FLOATS = np.zeros(3, rt.u8), np.zeros(3, rt.f8e4m3)


def _rank(x, out):
    out.store(tile.load(x, 0, (4, 8)))  # here


def _indices(x, out):
    out.store(tile.load(x, (tile.arange(4), 0), (4, 8)))  # here


def _wrapping_fill(x, out):
    out.store(tile.load(_BYTES, 0, 8, fill=-1))  # here


def _no_infinity(x, out):
    out.store(tile.load(_SMALL_FLOATS, 0, 8, fill=-np.inf))  # here


def _from_an_output(x, out):
    out.store(tile.load(out, (0, 0), (4, 8)))  # here


@everywhere
@pytest.mark.parametrize(
    ("function", "message"),
    [(_rank, "2-D, but .* its index has 1 item"), (_indices, "use `tile.gather`"), (_from_an_output, "its own piece")],
)
def test_refusals(device, function, message):
    with device():
        assert_refused(function, message, rt.CompileError)


@everywhere
@pytest.mark.parametrize("function", [_wrapping_fill, _no_infinity])
def test_a_fill_must_fit(device, function):
    with device(), pytest.raises(rt.Error, match="cannot hold this `fill`"):
        tile.kernel(function)(np.ones(8, f32), tile.partition(np.zeros(8, f32), 8))
