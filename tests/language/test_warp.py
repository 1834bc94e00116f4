import numpy as np
import pytest

import rutile as rt
from rutile import Const, block, i32, thread, warp
from tests.support import DTYPES, name_of, refusal

SOURCES = {
    warp.shuffle_up: lambda lane, n: lane - n,
    warp.shuffle_down: lambda lane, n: lane + n,
    warp.shuffle_xor: lambda lane, n: lane ^ n,
}


@rt.kernel
def shuffled(shuffle, width: Const[int], amounts, out):
    t = thread.idx.x
    for k in range(len(amounts)):
        out[k, t] = shuffle(t, amounts[k], width)


@pytest.mark.parametrize("threads", [64, 45])
@pytest.mark.parametrize("width", [1, 8, 32])
@pytest.mark.parametrize("shuffle", SOURCES, ids=name_of)
def test_a_lane_with_no_source_keeps_its_value(shuffle, width, threads):
    amounts = np.array([0, 1, 3, 7, 8, 16, 31, 32, 33, 2**32 + 1])
    out = np.zeros((len(amounts), threads), i32)
    shuffled.options(block=threads)[1](shuffle, width, amounts, out)
    for n, row in zip(amounts.tolist(), out, strict=True):
        sources = [t - t % 32 + SOURCES[shuffle](t % 32, n) for t in range(threads)]
        assert row.tolist() == [s if s // width == t // width and s < threads else t for t, s in enumerate(sources)]


def test_shuffle_by_lane_in_a_three_dimensional_block():
    @rt.kernel(block=(5, 3, 3))
    def gather(lanes, out):
        rank = warp.index() * 32 + warp.lane()
        out[thread.index_3d()] = warp.shuffle(rank, lanes[rank])

    lanes, out = np.random.default_rng(0).integers(-3, 36, 45), np.zeros((3, 3, 5), i32)
    gather[1](lanes, out)
    sources = np.arange(45) // 32 * 32 + lanes
    expected = np.where((lanes >= 0) & (lanes < 32) & (sources < 45), sources, np.arange(45))
    np.testing.assert_array_equal(out.ravel(), expected)


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_any_type_and_tuples(dtype):
    @rt.kernel(block=32)
    def swap(x, out, origins):
        t = thread.idx.x
        out[t], (origins[t], half) = warp.shuffle_xor((x[t], (t, 0.5)), 1)
        assert type(half) is float

    raw = np.random.default_rng(0).integers(0, 2 if dtype is np.bool_ else 256, 32 * np.dtype(dtype).itemsize, np.uint8)
    x, out, origins = raw.view(dtype), np.zeros(32, dtype), np.zeros(32, i32)
    swap[1](x, out, origins)
    assert origins.tolist() == [t ^ 1 for t in range(32)]
    assert out.tobytes() == x[origins].tobytes()


def test_warps_go_their_own_ways_between_barriers():
    @rt.kernel(block=96)
    def rotate(out):
        ring = block.shared((3, 32), i32)[warp.index()]
        value = warp.lane()
        for _ in range(warp.index() + 1):
            ring[warp.lane()] = value
            warp.sync()
            value = ring[(warp.lane() + 1) % 32]
            warp.sync()
        block.sync()
        out[warp.index(), warp.lane()] = value

    out = np.zeros((3, 32), i32)
    rotate[1](out)
    np.testing.assert_array_equal(out, [np.roll(np.arange(32), -turns) for turns in (1, 2, 3)])


@pytest.mark.parametrize("threads", [1, 64, 45])
def test_votes_and_matches(threads):
    @rt.kernel(block=threads)
    def vote(rows, out):
        b, t = block.idx.x, thread.idx.x
        v = rows[b, t]
        ballot = warp.ballot(v)
        assert type(ballot) is rt.u32
        out[b, t] = ballot, warp.any(v), warp.all(v), warp.match(v), warp.match((t % 3 << 40, v > 0))

    rows = np.random.default_rng(0).choice([0.0, -0.0, 1.0, 1 + 2**-50, np.nan], (4, threads))
    rows[0], rows[1] = 0, 2
    out = np.zeros((4, threads, 5), rt.u32)
    vote[4](rows, out)
    for row, results in zip(rows, out, strict=True):
        for t, v in enumerate(row):
            peers = np.arange(t - t % 32, min(t - t % 32 + 32, threads))
            values, bits = row[peers], 1 << peers % 32
            alike = (peers % 3 == t % 3) & ((values > 0) == (v > 0))
            matches = bits[(values == v) | (peers == t)].sum(), bits[alike].sum()
            assert results[t].tolist() == [bits[values != 0].sum(), values.any(), values.all(), *matches]


def test_bad_arguments():
    def down(n, width: Const[int]):
        warp.shuffle_down(1.0, n, width)

    assert "power of two" in str(refusal(down, 1, 12))
    assert "cannot shuffle by -1" in str(refusal(down, -1, 32, error=ValueError))
    assert "must be an integer" in str(refusal(down, 1.5, 32))


def test_match_takes_each_part_of_a_complex_zero_for_zero():
    @rt.kernel(block=4)
    def matching(z, out):
        out[thread.idx.x] = warp.match(z[thread.idx.x])

    out = np.zeros(4, rt.u32)
    matching[1](rt.c64([complex(1, 0.0), complex(1, -0.0), 2, complex(1, 0.0)]), out)
    assert out.tolist() == [11, 11, 4, 11]
