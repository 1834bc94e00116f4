"""The kernels in Rutile. `in_cuda.cu` and `in_numba.py` have the same ones, line for line."""

import rutile as rt
from rutile import Array, MutArray, atomic, block, f32, grid, thread, warp

TILE = 16


@rt.kernel(block=256)
def add(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    i = thread.index_1d()
    if i < len(out):
        out[i] = a[i] + b[i]


@rt.kernel(block=(TILE, TILE))
def matmul(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    tile_a, tile_b = block.shared((TILE, TILE), f32), block.shared((TILE, TILE), f32)
    row, col = thread.index_2d()
    ty, tx = thread.idx.y, thread.idx.x
    (m, depth), n = a.shape, b.shape[1]
    total = 0.0
    for k0 in range(0, depth, TILE):
        tile_a[ty, tx] = a[row, k0 + tx] if row < m and k0 + tx < depth else 0.0
        tile_b[ty, tx] = b[k0 + ty, col] if k0 + ty < depth and col < n else 0.0
        block.sync()
        for k in range(TILE):
            total += tile_a[ty, k] * tile_b[k, tx]
        block.sync()
    if row < m and col < n:
        out[row, col] = total


@rt.kernel(block=256)
def tree_sum(x: Array[f32], out: MutArray[f32]) -> None:
    partial = block.shared(256, f32)
    t, i = thread.idx.x, thread.index_1d()
    partial[t] = x[i] if i < len(x) else 0.0
    block.sync()
    step = 128
    while step > 0:
        if t < step:
            partial[t] += partial[t + step]
        block.sync()
        step //= 2
    if t == 0:
        out[block.idx.x] = partial[0]


def warp_sum(value: f32) -> f32:
    for offset in (16, 8, 4, 2, 1):
        value += warp.shuffle_down(value, offset)
    return value


@rt.kernel(block=256)
def shuffle_sum(x: Array[f32], out: MutArray[f32]) -> None:
    partial = block.shared(8, f32)
    total = f32(0)
    for i in grid.stride(len(x)):
        total += x[i]
    total = warp_sum(total)
    if warp.lane() == 0:
        partial[warp.index()] = total
    block.sync()
    if warp.index() == 0:
        total = warp_sum(partial[warp.lane()] if warp.lane() < 8 else 0.0)
        if warp.lane() == 0:
            atomic.add(out, 0, total)
