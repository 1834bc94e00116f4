"""Wavefronts, factorisations and iterations, each within a block."""

import math

import numpy as np

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, f64, i32, thread, u8
from tests.corpus.cases import Case, example, expect, floats, integers

TILE = 32


def edit_table(a, b):
    table = np.add.outer(np.arange(len(a) + 1), np.arange(len(b) + 1)).astype(i32)
    for i, j in np.ndindex(len(a), len(b)):
        table[i + 1, j + 1] = min(table[i, j] + (a[i] != b[j]), table[i, j + 1] + 1, table[i + 1, j] + 1)
    return table


@rt.kernel(block=64)
def edit_distance(a: Array[u8], b: Array[u8], distance: MutArray[i32]):
    """One pair of strings in each block, keeping the last three anti-diagonals."""
    diagonals = block.shared((3, 257), i32)
    pair, m, n = block.idx.x, a.shape[1], b.shape[1]
    for d in range(m + n + 1):
        now, last, before = d % 3, (d + 2) % 3, (d + 1) % 3
        for i in range(max(0, d - n) + thread.idx.x, min(m, d) + 1, block.dim.x):
            j = d - i
            if i == 0 or j == 0:
                diagonals[now, i] = d
            else:
                cost = 0 if a[pair, i - 1] == b[pair, j - 1] else 1
                gap = min(diagonals[last, i - 1], diagonals[last, i]) + 1
                diagonals[now, i] = min(diagonals[before, i - 1] + cost, gap)
        block.sync()  # needed
    if thread.idx.x == 0:
        distance[pair] = diagonals[(m + n) % 3, m]


@example(edit_distance)
def edit_distance_case(rng):
    a, b, distance = integers(rng, 4, 2, 37, dtype=u8), integers(rng, 4, 2, 41, dtype=u8), np.zeros(2, i32)
    wanted = [edit_table(*pair)[-1, -1] for pair in zip(a, b, strict=True)]
    return Case(edit_distance[2], (a, b, distance), expect(distance, wanted))


@rt.kernel(block=TILE)
def wavefront_tiles(a: Array[u8], b: Array[u8], table: MutArray[i32], wave: int):
    """Fills one anti-diagonal of an alignment table's tiles in place, each tile by its own wavefront."""
    t = thread.idx.x
    i = block.idx.x * TILE + t + 1
    left = (wave - block.idx.x) * TILE + 1
    for step in range(2 * TILE - 1):
        j = left + step - t
        if 0 <= step - t < TILE and i <= len(a) and j <= len(b):
            change = table[i - 1, j - 1] + int(a[i - 1] != b[j - 1])
            table[i, j] = min(change, table[i - 1, j] + 1, table[i, j - 1] + 1)
        block.sync()  # needed


@example(wavefront_tiles)
def wavefront_tiles_case(rng):
    a, b = integers(rng, 4, 50, dtype=u8), integers(rng, 4, 57, dtype=u8)
    wanted = edit_table(a, b)
    table = wanted.copy()
    table[1:33, 33:] = table[33:, 1:33] = -1
    return Case(wavefront_tiles[2], (a, b, table, 1), expect(table, wanted))


@rt.kernel(block=64)
def cyclic_reduction(lower: Array[f64], diagonal: Array[f64], upper: Array[f64], rhs: MutArray[f64]):
    """Solves a tridiagonal system of 2^k - 1 rows, up to 127, by halving it and substituting back."""
    a, b, c, d = block.shared((4, 128), f64)
    t, system, n = thread.idx.x, block.idx.x, rhs.shape[1]
    for i in range(t, n, 64):
        a[i], b[i], c[i], d[i] = lower[system, i], diagonal[system, i], upper[system, i], rhs[system, i]
    block.sync()  # needed
    stride = 1
    while 2 * stride < n:
        i = 2 * stride * (t + 1) - 1
        if i + stride < n:
            up, down = a[i] / b[i - stride], c[i] / b[i + stride]
            b[i] -= c[i - stride] * up + a[i + stride] * down
            d[i] -= d[i - stride] * up + d[i + stride] * down
            a[i] = -a[i - stride] * up
            c[i] = -c[i + stride] * down
        block.sync()  # needed
        stride *= 2
    while stride >= 1:
        i = 2 * stride * t + stride - 1
        if i < n:
            before = a[i] * d[i - stride] if i >= stride else 0.0
            after = c[i] * d[i + stride] if i + stride < n else 0.0
            d[i] = (d[i] - before - after) / b[i]
        block.sync()  # needed
        stride //= 2
    for i in range(t, n, 64):
        rhs[system, i] = d[i]


@example(cyclic_reduction)
def cyclic_reduction_case(rng):
    (lower, upper, rhs), diagonal = rng.uniform(-1, 1, (3, 2, 127)), rng.uniform(3, 4, (2, 127))
    lower[:, 0] = upper[:, -1] = 0
    dense = [np.diag(lower[k, 1:], -1) + np.diag(diagonal[k]) + np.diag(upper[k, :-1], 1) for k in range(2)]
    wanted = np.linalg.solve(dense, rhs[..., None])[..., 0]
    return Case(cyclic_reduction[2], (lower, diagonal, upper, rhs), expect(rhs, wanted))


@rt.kernel(block=(16, 16))
def lu_in_shared(matrices: MutArray[f32]):
    """Factors one small matrix in each block without pivoting, with a thread for each entry."""
    lu = block.shared((16, 17), f32)
    i, j, n = thread.idx.y, thread.idx.x, matrices.shape[1]
    active = i < n and j < n
    if active:
        lu[i, j] = matrices[block.idx.x, i, j]
    block.sync()  # needed
    for k in range(n - 1):
        if active and j == k and i > k:
            lu[i, k] /= lu[k, k]
        block.sync()  # needed
        if active and i > k and j > k:
            lu[i, j] -= lu[i, k] * lu[k, j]
        block.sync()  # needed
    if active:
        matrices[block.idx.x, i, j] = lu[i, j]


@example(lu_in_shared)
def lu_in_shared_case(rng):
    lower, upper = np.tril(floats(rng, 2, 11, 11), -1) / 4, np.triu(floats(rng, 2, 11, 11)) + 8 * np.eye(11)
    matrices = ((lower + np.eye(11)) @ upper).astype(f32)
    return Case(lu_in_shared[2], (matrices,), expect(matrices, lower + upper))


@rt.kernel(block=32)
def cholesky_batched(a: MutArray[f64], n: int):
    """Overwrites the lower triangle of each flat matrix, column by column, with a thread for each row."""
    base = block.idx.x * n * n
    for k in range(n):
        if thread.idx.x == 0:
            a[base + k * n + k] = math.sqrt(a[base + k * n + k])
        block.sync()  # needed
        for i in range(k + 1 + thread.idx.x, n, block.dim.x):
            a[base + i * n + k] /= a[base + k * n + k]
        block.sync()  # needed
        for i in range(k + 1 + thread.idx.x, n, block.dim.x):
            for j in range(k + 1, i + 1):
                a[base + i * n + j] -= a[base + i * n + k] * a[base + j * n + k]
        block.sync()


@example(cholesky_batched)
def cholesky_batched_case(rng):
    factor = np.tril(rng.normal(size=(2, 13, 13))) + 8 * np.eye(13)
    a = np.tril(factor @ factor.transpose(0, 2, 1))
    return Case(cholesky_batched[2], (a.ravel(), 13), expect(a, factor))


@rt.kernel(block=128)
def relax_until_converged(source: Array[f32], out: MutArray[f32], tolerance: float):
    """Jacobi iteration on a ring in each block, until a shared counter says that no cell moved."""
    u = block.shared(128, f32)
    moved = block.shared(1, i32)
    t, n = thread.idx.x, source.shape[1]
    u[t] = 0.0
    while True:
        if t == 0:
            moved[0] = 0
        block.sync()  # needed
        new = 0.0
        if t < n:
            new = source[block.idx.x, t] + 0.1 * (u[(t - 1) % n] + u[(t + 1) % n])
            if abs(new - u[t]) > tolerance:
                atomic.add(moved, 0, 1)
        block.sync()  # needed
        u[t] = new
        if moved[0] == 0:
            break
        block.sync()  # needed
    if t < n:
        out[block.idx.x, t] = u[t]


@example(relax_until_converged)
def relax_until_converged_case(rng):
    (source, out), one = floats(rng, 2, 2, 100), np.eye(100)
    wanted = np.linalg.solve(one - 0.1 * (np.roll(one, 1, 0) + np.roll(one, -1, 0)), source.T).T
    return Case(relax_until_converged[2], (source, out, 1e-5), expect(out, wanted))
