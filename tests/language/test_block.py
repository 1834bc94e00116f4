import numpy as np
import pytest

import rutile as rt
from benchmarks import in_rutile
from rutile import Const, block, f32, i32, thread
from tests.support import DTYPES, name_of, refusal

RNG = np.random.default_rng(0)


@pytest.mark.parametrize("dtype", DTYPES, ids=name_of)
def test_shared_memory_of_any_type(dtype):
    @rt.kernel(block=48)
    def reverse(x, out):
        pad, tile = block.shared(3, rt.u8), block.shared(block.dim.x, x.dtype)
        t, i = thread.idx.x, thread.index_1d()
        if t < 3:
            pad[t] = 255
        tile[t] = x[i]
        block.sync()
        out[i] = tile[block.dim.x - 1 - t]

    x = RNG.integers(0, 3, 48 * 5).astype(dtype)
    out = np.zeros_like(x)
    reverse[5](x, out)
    np.testing.assert_array_equal(out, x.reshape(5, 48)[:, ::-1].ravel())


@pytest.mark.parametrize(("m", "depth", "n"), [(1, 1, 1), (21, 35, 18), (64, 64, 64), (5, 0, 5)])
def test_tiled_matmul(m, depth, n):
    a, b = (RNG.integers(-4, 5, shape).astype(f32) for shape in [(m, depth), (depth, n)])
    out = np.full((m, n), np.nan, f32)
    in_rutile.matmul.over(out.shape)(a, b, out)
    np.testing.assert_array_equal(out, a @ b)


@pytest.mark.parametrize("kernel", [in_rutile.tree_sum, in_rutile.shuffle_sum], ids=name_of)
def test_reductions(kernel):
    x, out = RNG.integers(0, 9, 10_000).astype(f32), np.zeros(40, f32)
    kernel[40](x, out)
    assert out.sum() == x.sum()


def test_scan_with_swapped_buffers():
    @rt.kernel(block=1024)
    def scan(x):
        now, after = block.shared(1024, i32), block.shared(1024, i32)
        t, i = thread.idx.x, thread.index_1d()
        now[t] = x[i]
        block.sync()
        reach = 1
        while reach < 1024:
            after[t] = now[t] + (now[t - reach] if t >= reach else 0)
            block.sync()
            now, after, reach = after, now, reach * 2
        x[i] = now[t]

    x = RNG.integers(0, 9, 3072, i32)
    expected = x.reshape(3, -1).cumsum(1).ravel()
    scan[3](x)
    np.testing.assert_array_equal(x, expected)


def test_one_array_for_each_call_site_and_chain():
    def scratch():
        return block.shared(1, i32)

    @rt.kernel(block=1)
    def sites(out):
        first, second = scratch(), scratch()
        first[0], second[0] = 1, 2
        for turn in rt.unroll(range(3)):
            kept = scratch()
            kept[0] = kept[0] + 10 if turn else 10
        out[:] = first[0], second[0], kept[0]

    out = np.zeros(3, i32)
    sites[1](out)
    assert out.tolist() == [1, 2, 30]


def test_fill():
    @rt.kernel(block=(5, 2))
    def filled(size: Const[int], out):
        for turn in range(2):
            tile = block.shared((size, 3), f32, fill=turn + 0.5)
            out[thread.idx.y, thread.idx.x] += sum(tile[:, thread.idx.x % 3])

    out = np.zeros((2, 5), f32)
    filled[1](11, out)
    np.testing.assert_array_equal(out, np.full((2, 5), 22))


@pytest.mark.parametrize("shape", [1, 17, 1000, (7, 3, 5)], ids=str)
def test_votes_and_broadcasts_in_a_loop(shape):
    @rt.kernel(block=shape)
    def vote(rows, sources, out):
        t = (thread.idx.z * block.dim.y + thread.idx.y) * block.dim.x + thread.idx.x
        for k in range(len(rows)):
            v = rows[k, t]
            votes = block.any(v), block.all(v), block.count(v)
            out[k, t] = *votes, block.broadcast(v), *block.broadcast((v, t), sources[k])

    count = int(np.prod(shape))
    rows = f32([np.zeros(count), np.full(count, 0.5), np.arange(count) == count - 1, RNG.integers(0, 3, count)])
    sources, out = i32([0, count // 2, count - 1, count // 3]), np.zeros((4, count, 6), f32)
    vote[1](rows, sources, out)
    for row, source, results in zip(rows, sources, out, strict=True):
        assert results.tolist() == [[row.any(), row.all(), np.count_nonzero(row), row[0], row[source], source]] * count


@pytest.mark.parametrize("collective", [block.any, block.broadcast, block.sum, block.scan], ids=name_of)
@pytest.mark.parametrize("threads", [20, 128])
def test_a_collective_is_a_barrier(collective, threads):
    @rt.kernel(block=threads)
    def reverse(out):
        tile, t = block.shared(threads, i32), thread.idx.x
        tile[t] = t
        collective(1.0)
        out[t] = tile[threads - 1 - t]

    out = np.zeros(threads, i32)
    reverse[1](out)
    assert out.tolist() == list(reversed(range(threads)))


def test_a_bad_source_faults():
    @rt.kernel(block=64)
    def spread(line):
        first, step = line
        block.broadcast(1.0, first + thread.idx.x // 63 * step)

    with pytest.raises(IndexError, match="from thread 64 in a block of 64"):
        spread[1](i32([64, 0]))
    with pytest.raises(ValueError, match="from thread 5, but thread 0 from thread 3"):
        spread[1](i32([3, 2]))


@pytest.mark.parametrize(
    ("function", "words"),
    [
        (lambda n: block.shared(n + thread.idx.x, f32), "settled at launch"),
        (lambda n: block.shared(8 / 2, f32), "`//`"),
        (lambda n: block.shared(-1, f32), "extent of -1"),
        (lambda n: block.shared(f32, 4), "not an element type"),
        (lambda n: block.shared(58_113, f32, 0) is None or None, "the limit is 232,448"),
    ],
)
def test_refused(function, words):
    error = refusal(function, 4)
    assert words in str(error)
    assert error.lines[0] == function.__code__.co_firstlineno
