"""Reductions, from the textbook's first to those that finish in a warp."""

import math

import numpy as np

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, grid, i32, thread, warp
from tests.corpus.cases import Case, example, expect, floats

THREADS = 256


def chunk_sums(x, size):
    return np.add.reduceat(x, range(0, len(x), size))


@rt.kernel(block=THREADS)
def sum_interleaved(x: Array[f32], partial: MutArray[f32], n: int):
    """A tree sum in which every 2s-th thread adds its neighbour s away."""
    data = block.shared(THREADS, f32)
    tid = thread.idx.x
    i = block.idx.x * block.dim.x + tid
    data[tid] = x[i] if i < n else 0.0
    block.sync()  # needed
    s = 1
    while s < block.dim.x:
        if tid % (2 * s) == 0:
            data[tid] += data[tid + s]
        block.sync()  # needed
        s *= 2
    if tid == 0:
        partial[block.idx.x] = data[0]


@example(sum_interleaved)
def sum_interleaved_case(rng):
    x, partial = floats(rng, 600), floats(rng, 3)
    return Case(sum_interleaved[3], (x, partial, 600), expect(partial, chunk_sums(x, THREADS)))


@rt.kernel(block=THREADS)
def sum_sequential(x: Array[f32], partial: MutArray[f32]):
    """Adds two elements while loading, and then folds the upper half onto the lower."""
    data = block.shared(THREADS, f32)
    tid = thread.idx.x
    i = block.idx.x * (THREADS * 2) + tid
    mine = x[i] if i < len(x) else 0.0
    if i + THREADS < len(x):
        mine += x[i + THREADS]
    data[tid] = mine
    block.sync()  # needed
    s = THREADS // 2
    while s > 0:
        if tid < s:
            data[tid] += data[tid + s]
        block.sync()  # needed
        s >>= 1
    if tid == 0:
        partial[block.idx.x] = data[0]


@example(sum_sequential)
def sum_sequential_case(rng):
    x, partial = floats(rng, 1100), floats(rng, 3)
    return Case(sum_sequential[3], (x, partial), expect(partial, chunk_sums(x, 2 * THREADS)))


@rt.kernel(block=THREADS)
def sum_warp_finished(x: Array[f32], total: MutArray[f32]):
    """A tree sum whose last six steps are the first warp's alone."""
    data = block.shared(THREADS, f32)
    tid = thread.idx.x
    v = 0.0
    for i in grid.stride(len(x)):
        v += x[i]
    data[tid] = v
    block.sync()  # needed
    for s in (128, 64):
        if tid < s:
            v += data[tid + s]
            data[tid] = v
        block.sync()  # needed
    if tid < 32:
        for s in (32, 16, 8, 4, 2, 1):
            v += data[tid + s]
            warp.sync()  # needed
            data[tid] = v
            warp.sync()  # needed
    if tid == 0:
        atomic.add(total, 0, v)


@example(sum_warp_finished)
def sum_warp_finished_case(rng):
    x, total = floats(rng, 1200), np.zeros(1, f32)
    return Case(sum_warp_finished[2], (x, total), expect(total, x.sum()))


def warp_total(v):
    offset = 16
    while offset > 0:
        v += warp.shuffle_down(v, offset)
        offset //= 2
    return v


def block_total(v):
    totals = block.shared(32, f32)
    lane, wid = thread.idx.x % 32, thread.idx.x // 32
    v = warp_total(v)
    if lane == 0:
        totals[wid] = v
    block.sync()  # needed
    v = totals[lane] if thread.idx.x < block.dim.x // 32 else f32(0)
    if wid == 0:
        v = warp_total(v)
    return v


@rt.kernel(block=128)
def row_norms(a: Array[f32], norms: MutArray[f32]):
    """Each block takes rows in turn, and sums their squares by shuffles."""
    for row in range(block.idx.x, a.shape[0], grid.dim.x):
        squares = f32(0)
        for col in range(thread.idx.x, a.shape[1], block.dim.x):
            squares += a[row, col] ** 2
        squares = block_total(squares)
        if thread.idx.x == 0:
            norms[row] = math.sqrt(squares)
        block.sync()  # needed


@example(row_norms)
def row_norms_case(rng):
    a, norms = floats(rng, 5, 200), floats(rng, 5)
    return Case(row_norms[2], (a, norms), expect(norms, np.linalg.norm(a, axis=1)))


@rt.kernel(block=128)
def row_argmax(x: Array[f32], out: MutArray[i32], cols: int):
    """The first position of each row's maximum, by a tree over values and indices."""
    values = block.shared(128, f32)
    indices = block.shared(128, i32)
    t, row = thread.idx.x, block.idx.x
    values[t], indices[t] = -math.inf, cols
    for c in range(t, cols, 128):
        if x[row * cols + c] > values[t]:
            values[t], indices[t] = x[row * cols + c], c
    half = 64
    while half:
        block.sync()  # needed
        if t < half:
            other = t + half
            if values[other] > values[t] or (values[other] == values[t] and indices[other] < indices[t]):
                values[t] = values[other]
                indices[t] = indices[other]
        half //= 2
    if t == 0:
        out[row] = indices[0]


@example(row_argmax)
def row_argmax_case(rng):
    x, out = floats(rng, 3, 300), np.zeros(3, i32)
    return Case(row_argmax[3], (x.ravel(), out, 300), expect(out, x.argmax(1)))


@rt.kernel(block=(32, 8))
def column_means(a: Array[f32], means: MutArray[f32]):
    """Eight threads share each column, and combine along y."""
    partial = block.shared((8, 33), f32)
    rows, cols = a.shape
    tx, ty = thread.idx.x, thread.idx.y
    col = block.idx.x * 32 + tx
    acc = 0.0
    if col < cols:
        for row in range(ty, rows, 8):
            acc += a[row, col]
    partial[ty, tx] = acc
    block.sync()  # needed
    for level in range(3):
        step = 4 >> level
        if ty < step:
            partial[ty, tx] += partial[ty + step, tx]
        block.sync()  # needed
    if ty == 0 and col < cols:
        means[col] = partial[0, tx] / rows


@example(column_means)
def column_means_case(rng):
    a, means = floats(rng, 27, 70), floats(rng, 70)
    return Case(column_means[3], (a, means), expect(means, a.mean(0)))
