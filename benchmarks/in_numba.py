"""The kernels of `in_rutile.py` in Numba, with its defaults: no bounds checks."""

import numpy as np

np.row_stack = np.vstack  # numba-cuda imports this name, which recent NumPy has dropped

from numba import cuda, float32  # noqa: E402

TILE = 16


@cuda.jit
def add(a, b, out):
    i = cuda.grid(1)
    if i < out.shape[0]:
        out[i] = a[i] + b[i]


@cuda.jit
def matmul(a, b, out):
    tile_a, tile_b = cuda.shared.array((TILE, TILE), float32), cuda.shared.array((TILE, TILE), float32)
    col, row = cuda.grid(2)
    ty, tx = cuda.threadIdx.y, cuda.threadIdx.x
    (m, depth), n = a.shape, b.shape[1]
    total = float32(0)
    for k0 in range(0, depth, TILE):
        tile_a[ty, tx] = a[row, k0 + tx] if row < m and k0 + tx < depth else float32(0)
        tile_b[ty, tx] = b[k0 + ty, col] if k0 + ty < depth and col < n else float32(0)
        cuda.syncthreads()
        for k in range(TILE):
            total += tile_a[ty, k] * tile_b[k, tx]
        cuda.syncthreads()
    if row < m and col < n:
        out[row, col] = total


@cuda.jit
def tree_sum(x, out):
    partial = cuda.shared.array(256, float32)
    t, i = cuda.threadIdx.x, cuda.grid(1)
    partial[t] = x[i] if i < x.shape[0] else float32(0)
    cuda.syncthreads()
    step = 128
    while step > 0:
        if t < step:
            partial[t] += partial[t + step]
        cuda.syncthreads()
        step //= 2
    if t == 0:
        out[cuda.blockIdx.x] = partial[0]


@cuda.jit(device=True)
def warp_sum(value):
    for offset in (16, 8, 4, 2, 1):
        value += cuda.shfl_down_sync(0xFFFFFFFF, value, offset)
    return value


@cuda.jit
def shuffle_sum(x, out):
    partial = cuda.shared.array(8, float32)
    lane, warp = cuda.threadIdx.x % 32, cuda.threadIdx.x // 32
    total = float32(0)
    for i in range(cuda.grid(1), x.shape[0], cuda.gridsize(1)):
        total += x[i]
    total = warp_sum(total)
    if lane == 0:
        partial[warp] = total
    cuda.syncthreads()
    if warp == 0:
        total = warp_sum(partial[lane] if lane < 8 else float32(0))
        if lane == 0:
            cuda.atomic.add(out, 0, total)
