"""Prefix sums."""

import numpy as np

import rutile as rt
from rutile import Array, MutArray, block, f32, i32, i64, thread, u8, warp
from tests.corpus.cases import Case, example, expect, floats, integers

THREADS = 128


def chunk_scans(x, size):
    return np.concatenate([x[at : at + size].cumsum() for at in range(0, len(x), size)])


@rt.kernel(block=THREADS)
def scan_hillis_steele(x: Array[i32], out: MutArray[i32], n: int):
    """An inclusive scan of each block's elements, in the two halves of one buffer by turns."""
    temp = block.shared(2 * THREADS, i32)
    t, i = thread.idx.x, thread.index_1d()
    dst, src = 0, 1
    temp[t] = x[i] if i < n else 0
    block.sync()  # needed
    offset = 1
    while offset < THREADS:
        dst = 1 - dst
        src = 1 - dst
        if t >= offset:
            temp[dst * THREADS + t] = temp[src * THREADS + t] + temp[src * THREADS + t - offset]
        else:
            temp[dst * THREADS + t] = temp[src * THREADS + t]
        block.sync()  # needed
        offset *= 2
    if i < n:
        out[i] = temp[dst * THREADS + t]


@example(scan_hillis_steele)
def scan_hillis_steele_case(rng):
    x, out = integers(rng, 100, 2, 300)
    return Case(scan_hillis_steele.over(300), (x, out, 300), expect(out, chunk_scans(x, THREADS)))


def padded(i):
    return i + (i >> 5)


@rt.kernel(block=THREADS)
def scan_blelloch(x: Array[i32], out: MutArray[i32], totals: MutArray[i32]):
    """A work-efficient exclusive scan of two elements a thread, padded against bank conflicts."""
    size = 2 * THREADS
    temp = block.shared(padded(size), i32)
    t, base = thread.idx.x, block.idx.x * size
    for k in (t, t + THREADS):
        temp[padded(k)] = x[base + k] if base + k < len(x) else 0
    offset = 1
    d = size >> 1
    while d > 0:
        block.sync()  # needed
        if t < d:
            left = padded(offset * (2 * t + 1) - 1)
            right = padded(offset * (2 * t + 2) - 1)
            temp[right] += temp[left]
        offset <<= 1
        d >>= 1
    if t == 0:
        totals[block.idx.x] = temp[padded(size - 1)]
        temp[padded(size - 1)] = 0
    d = 1
    while d < size:
        offset >>= 1
        block.sync()  # needed
        if t < d:
            left = padded(offset * (2 * t + 1) - 1)
            right = padded(offset * (2 * t + 2) - 1)
            temp[left], temp[right] = temp[right], temp[right] + temp[left]
        d <<= 1
    block.sync()  # needed
    for k in (t, t + THREADS):
        if base + k < len(x):
            out[base + k] = temp[padded(k)]


@example(scan_blelloch)
def scan_blelloch_case(rng):
    (x, out), totals = integers(rng, 100, 2, 600), np.zeros(3, i32)
    wanted = chunk_scans(x, 256) - x, np.add.reduceat(x, [0, 256, 512])
    return Case(scan_blelloch[3], (x, out, totals), expect((out, totals), wanted))


def scan_lanes(v):
    for step in range(5):
        below = warp.shuffle_up(v, 1 << step)
        if warp.lane() >= 1 << step:
            v += below
    return v


@rt.kernel(block=256)
def scan_by_warps(data: MutArray[i64]):
    """Scans each warp by shuffles, and then the warps' totals in the first warp."""
    sums = block.shared(8, i64)
    i, lane, w = thread.index_1d(), warp.lane(), warp.index()
    v = scan_lanes(data[i] if i < len(data) else i64(0))
    if lane == 31:
        sums[w] = v
    block.sync()  # needed
    if w == 0:
        total = scan_lanes(sums[lane] if lane < 8 else i64(0))
        if lane < 8:
            sums[lane] = total
    block.sync()  # needed
    if w > 0:
        v += sums[w - 1]
    if i < len(data):
        data[i] = v


@example(scan_by_warps)
def scan_by_warps_case(rng):
    data = integers(rng, 100, 600, dtype=i64)
    return Case(scan_by_warps.over(600), (data,), expect(data, chunk_scans(data, 256)))


@rt.kernel(block=THREADS)
def cumsum_rows(x: Array[f32], out: MutArray[f32]):
    """A block scans a row of any length chunk by chunk, carrying the total along."""
    buf = block.shared(THREADS, f32)
    t, row, n = thread.idx.x, block.idx.x, x.shape[1]
    carry = 0.0
    for start in range(0, n, THREADS):
        buf[t] = x[row, start + t] if start + t < n else 0.0
        stride = 1
        while stride < THREADS:
            block.sync()  # needed
            left = buf[t - stride] if t >= stride else 0.0
            block.sync()  # needed
            buf[t] += left
            stride *= 2
        block.sync()  # needed
        if start + t < n:
            out[row, start + t] = carry + buf[t]
        carry += buf[THREADS - 1]
        block.sync()  # needed


@example(cumsum_rows)
def cumsum_rows_case(rng):
    x, out = floats(rng, 2, 2, 300)
    return Case(cumsum_rows[2], (x, out), expect(out, x.cumsum(1)))


@rt.kernel(block=THREADS)
def scan_segmented(x: Array[i32], heads: Array[u8], out: MutArray[i32]):
    """An inclusive scan that starts again at each head flag, and at each block."""
    values = block.shared(THREADS, i32)
    flags = block.shared(THREADS, u8)
    t, i = thread.idx.x, thread.index_1d()
    v, flag = (x[i], heads[i]) if i < len(x) else (i32(0), u8(1))
    d = 1
    while d < THREADS:
        values[t], flags[t] = v, flag
        block.sync()  # needed
        if t >= d and not flag:
            v += values[t - d]
            flag = flags[t - d]
        block.sync()  # needed
        d += d
    if i < len(x):
        out[i] = v


@example(scan_segmented)
def scan_segmented_case(rng):
    (x, out), heads = integers(rng, 100, 2, 300), (rng.random(300) < 0.05).astype(u8)
    wanted = x.copy()
    for i in range(300):
        if i % THREADS and not heads[i]:
            wanted[i] += wanted[i - 1]
    return Case(scan_segmented.over(300), (x, heads, out), expect(out, wanted))


@rt.kernel(block=THREADS)
def scan_raking(data: MutArray[i32], n: int, per_thread: int):
    """Each thread scans its own run in place, and one thread scans the runs' totals."""
    offsets = block.shared(THREADS, i32)
    begin = thread.index_1d() * per_thread
    end = min(begin + per_thread, n)
    for i in range(begin + 1, end):
        data[i] += data[i - 1]
    offsets[thread.idx.x] = data[end - 1] if begin < end else 0
    block.sync()  # needed
    if thread.idx.x == 0:
        running = 0
        for k in range(THREADS):
            offsets[k], running = running, running + offsets[k]
    block.sync()  # needed
    for i in range(begin, end):
        data[i] += offsets[thread.idx.x]


@example(scan_raking)
def scan_raking_case(rng):
    data = integers(rng, 100, 1103)
    return Case(scan_raking[2], (data, 1103, 5), expect(data, chunk_scans(data, 5 * THREADS)))
