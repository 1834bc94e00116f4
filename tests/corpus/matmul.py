"""Products of matrices with matrices and with vectors."""

import numpy as np

import rutile as rt
from rutile import Array, Const, MutArray, atomic, block, f32, thread, warp
from tests.corpus.cases import Case, example, expect, floats

TILE = 16
BM, BN, BK = 64, 32, 8
TM, TN = 4, 4


@rt.kernel(block=(16, 16))
def gemm_naive(
    m: int, n: int, k: int, alpha: float, a: Array[f32], b: Array[f32], beta: float, c: MutArray[f32], ldc: int
):
    """C = alpha A B + beta C in column-major order, with a leading dimension for C."""
    i = block.idx.x * block.dim.x + thread.idx.x
    j = block.idx.y * block.dim.y + thread.idx.y
    if i < m and j < n:
        acc = 0.0
        for p in range(k):
            acc += a[i + p * m] * b[p + j * k]
        c[i + j * ldc] = alpha * acc + beta * c[i + j * ldc]


@example(gemm_naive)
def gemm_naive_case(rng):
    a, b, c = floats(rng, 9, 21), floats(rng, 18, 9), floats(rng, 18, 24)
    args = 21, 18, 9, 2.0, a.ravel(), b.ravel(), 0.5, c.ravel(), 24
    return Case(gemm_naive[2, 2], args, expect(c[:, :21], 2 * b @ a + 0.5 * c[:, :21]))


@rt.kernel(block=(TILE, TILE))
def gemm_tiled(a: Array[f32], b: Array[f32], c: MutArray[f32]):
    """One output for each thread, through square shared tiles."""
    sa = block.shared((TILE, TILE), f32)
    sb = block.shared((TILE, TILE), f32)
    row, col = thread.index_2d()
    tx, ty = thread.idx.x, thread.idx.y
    acc = f32(0)
    for t in range(rt.cdiv(a.shape[1], TILE)):
        sa[ty, tx] = 0
        sb[ty, tx] = 0
        if row < a.shape[0] and t * TILE + tx < a.shape[1]:
            sa[ty, tx] = a[row, t * TILE + tx]
        if col < b.shape[1] and t * TILE + ty < b.shape[0]:
            sb[ty, tx] = b[t * TILE + ty, col]
        block.sync()  # needed
        for j in range(TILE):
            acc += sa[ty, j] * sb[j, tx]
        block.sync()  # needed
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = acc


@example(gemm_tiled)
def gemm_tiled_case(rng):
    a, b, c = floats(rng, 19, 23), floats(rng, 23, 18), floats(rng, 19, 18)
    return Case(gemm_tiled.over(c.shape), (a, b, c), expect(c, a @ b))


@rt.kernel(block=BM * BN // (TM * TN))
def gemm_register_tiled(a: Array[f32], b: Array[f32], c: MutArray[f32], m: int, n: int, k: int):
    """Each thread of a flat block accumulates a 4 by 4 patch; A's tile is stored transposed."""
    sa = block.shared(BK * BM, f32)
    sb = block.shared(BK * BN, f32)
    acc = thread.local((TM, TN), f32)
    tid = thread.idx.x
    patch_row, patch_col = tid // (BN // TN) * TM, tid % (BN // TN) * TN
    row0, col0 = block.idx.y * BM, block.idx.x * BN
    for k0 in range(0, k, BK):
        for e in range(tid, BM * BK, block.dim.x):
            r, p = e // BK, e % BK
            sa[p * BM + r] = a[(row0 + r) * k + k0 + p] if row0 + r < m and k0 + p < k else 0.0
        for e in range(tid, BK * BN, block.dim.x):
            p, q = e // BN, e % BN
            sb[e] = b[(k0 + p) * n + col0 + q] if k0 + p < k and col0 + q < n else 0.0
        block.sync()  # needed
        for p in range(min(BK, k - k0)):
            for i in rt.unroll(range(TM)):
                left = sa[p * BM + patch_row + i]
                for j in rt.unroll(range(TN)):
                    acc[i, j] += left * sb[p * BN + patch_col + j]
        block.sync()  # needed
    for i in range(TM):
        for j in range(TN):
            row, col = row0 + patch_row + i, col0 + patch_col + j
            if row < m and col < n:
                c[row * n + col] = acc[i, j]


@example(gemm_register_tiled)
def gemm_register_tiled_case(rng):
    a, b, c = floats(rng, 50, 10), floats(rng, 10, 37), floats(rng, 50, 37)
    return Case(gemm_register_tiled[2, 1], (a.ravel(), b.ravel(), c.ravel(), 50, 37, 10), expect(c, a @ b))


def load_tile(tile, matrix, top, left):
    r, c = top + thread.idx.y, left + thread.idx.x
    tile[thread.idx.y, thread.idx.x] = matrix[r, c] if r < matrix.shape[0] and c < matrix.shape[1] else 0.0


@rt.kernel(block=(TILE, TILE))
def gemm_double_buffered(a: Array[f32], b: Array[f32], c: MutArray[f32]):
    """Loads the next tiles while it multiplies these, so each turn has one barrier."""
    sa = block.shared((2, TILE, TILE), f32)
    sb = block.shared((2, TILE, TILE), f32)
    top, left = block.idx.y * TILE, block.idx.x * TILE
    tiles = rt.cdiv(a.shape[1], TILE)
    load_tile(sa[0], a, top, 0)
    load_tile(sb[0], b, 0, left)
    block.sync()  # needed
    acc, current = 0.0, 0
    for t in range(tiles):
        if t + 1 < tiles:
            load_tile(sa[current ^ 1], a, top, (t + 1) * TILE)
            load_tile(sb[current ^ 1], b, (t + 1) * TILE, left)
        for p in range(TILE):
            acc += sa[current, thread.idx.y, p] * sb[current, p, thread.idx.x]
        block.sync()  # needed
        current ^= 1
    row, col = thread.index_2d()
    if row < c.shape[0] and col < c.shape[1]:
        c[row, col] = acc


@example(gemm_double_buffered)
def gemm_double_buffered_case(rng):
    a, b, c = floats(rng, 13, 37), floats(rng, 37, 20), floats(rng, 13, 20)
    return Case(gemm_double_buffered.over(c.shape), (a, b, c), expect(c, a @ b))


@rt.kernel(block=(32, 8))
def gemm_batched(a: Array[f32], b: Array[f32], c: MutArray[f32], m: int, n: int, k: int, stride_c: int):
    """One product for each z of the grid, with a stride between the outputs."""
    batch = block.idx.z
    row, col = thread.index_2d()
    if row >= m or col >= n:
        return
    left, right, out = a[batch * m * k :], b[batch * k * n :], c[batch * stride_c :]
    acc = 0.0
    for p in range(k):
        acc += left[row * k + p] * right[p * n + col]
    out[row * n + col] = acc


@example(gemm_batched)
def gemm_batched_case(rng):
    a, b, c = floats(rng, 3, 10, 5), floats(rng, 3, 5, 35), floats(rng, 3, 12, 35)
    args = a.ravel(), b.ravel(), c.ravel(), 10, 35, 5, 12 * 35
    return Case(gemm_batched[2, 2, 3], args, expect(c[:, :10], a @ b))


@rt.kernel(block=(TILE, TILE))
def gemm_split_k(a: Array[f32], b: Array[f32], c: MutArray[f32], chunk: Const[int]):
    """Each z of the grid takes a slice of the inner axis, and adds its share atomically."""
    sa = block.shared((TILE, TILE), f32)
    sb = block.shared((TILE, TILE), f32)
    row, col = thread.index_2d()
    k0 = block.idx.z * chunk
    stop = min(k0 + chunk, a.shape[1])
    acc = 0.0
    while k0 < stop:
        load_tile(sa, a[:, :stop], block.idx.y * TILE, k0)
        load_tile(sb, b, k0, block.idx.x * TILE)
        block.sync()  # needed
        for p in range(TILE):
            acc += sa[thread.idx.y, p] * sb[p, thread.idx.x]
        block.sync()  # needed
        k0 += TILE
    if row < c.shape[0] and col < c.shape[1]:
        atomic.add(c, (row, col), acc)


@example(gemm_split_k)
def gemm_split_k_case(rng):
    a, b, c = floats(rng, 13, 43), floats(rng, 43, 20), np.zeros((13, 20), f32)
    return Case(gemm_split_k[2, 1, 2], (a, b, c, 32), expect(c, a @ b))


@rt.kernel(block=128)
def gemv_warp_per_row(a: Array[f32], x: Array[f32], y: MutArray[f32], rows: int, cols: int):
    """y += A x, with a warp for each row."""
    row = thread.index_1d() // 32
    lane = thread.idx.x % 32
    if row < rows:
        acc = f32(0)
        for c in range(lane, cols, 32):
            acc += a[row * cols + c] * x[c]
        for mask in (16, 8, 4, 2, 1):
            acc += warp.shuffle_xor(acc, mask)
        if lane == 0:
            y[row] += acc


@example(gemv_warp_per_row)
def gemv_warp_per_row_case(rng):
    a, x, y = floats(rng, 10, 75), floats(rng, 75), floats(rng, 10)
    return Case(gemv_warp_per_row.over(10 * 32), (a.ravel(), x, y, 10, 75), expect(y, y + a @ x))
