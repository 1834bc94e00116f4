"""The kernels in Rutile. `in_cuda.cu` and `in_numba.py` have the same ones, line for line."""

import math

import rutile as rt
from rutile import Array, MutArray, atomic, block, f16, f32, grid, i32, thread, warp

TILE = 16
RADIUS = 2
BINS = 256
SOFTENING = 0.01


@rt.kernel(block=256)
def add(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    i = thread.index_1d()
    if i < len(out):
        out[i] = a[i] + b[i]


@rt.kernel(block=256)
def add_f16(a: Array[f16], b: Array[f16], out: MutArray[f16]) -> None:
    i = thread.index_1d()
    if i < len(out):
        out[i] = a[i] + b[i]


@rt.kernel(block=256)
def saxpy(a: f32, x: Array[f32], y: MutArray[f32]) -> None:
    i = thread.index_1d()
    if i < len(y):
        y[i] = a * x[i] + y[i]


@rt.kernel(block=256)
def gelu(x: Array[f32], out: MutArray[f32]) -> None:
    i = thread.index_1d()
    if i < len(out):
        v = x[i]
        out[i] = 0.5 * v * (1 + math.tanh(0.7978845608 * (v + 0.044715 * v * v * v)))


@rt.kernel(block=256)
def adamw(
    p: MutArray[f32],
    g: Array[f32],
    m: MutArray[f32],
    v: MutArray[f32],
    rate: f32,
    beta1: f32,
    beta2: f32,
    bias1: f32,
    bias2: f32,
    eps: f32,
    decay: f32,
) -> None:
    i = thread.index_1d()
    if i < len(p):
        m[i] = beta1 * m[i] + (1 - beta1) * g[i]
        v[i] = beta2 * v[i] + (1 - beta2) * g[i] * g[i]
        p[i] -= rate * (m[i] / bias1 / (math.sqrt(v[i] / bias2) + eps) + decay * p[i])


@rt.kernel(block=(32, 8))
def stencil(x: Array[f32], out: MutArray[f32]) -> None:
    row, col = thread.index_2d()
    height, width = x.shape
    if 0 < row < height - 1 and 0 < col < width - 1:
        out[row, col] = 0.2 * (x[row, col] + x[row - 1, col] + x[row + 1, col] + x[row, col - 1] + x[row, col + 1])


@rt.kernel(block=(32, 8))
def convolve(image: Array[f32], weights: Array[f32], out: MutArray[f32]) -> None:
    row, col = thread.index_2d()
    height, width = image.shape
    if row < height and col < width:
        total = 0.0
        for i in range(2 * RADIUS + 1):
            for j in range(2 * RADIUS + 1):
                y, x = row + i - RADIUS, col + j - RADIUS
                if 0 <= y < height and 0 <= x < width:
                    total += image[y, x] * weights[i, j]
        out[row, col] = total


@rt.kernel(block=(32, 8))
def naive_transpose(x: Array[f32], out: MutArray[f32]) -> None:
    row, col = thread.index_2d()
    height, width = x.shape
    if row < height and col < width:
        out[col, row] = x[row, col]


@rt.kernel(block=(32, 8))
def transpose(x: Array[f32], out: MutArray[f32]) -> None:
    tile = block.shared((32, 33), f32)
    ty, tx = thread.idx.y, thread.idx.x
    top, left = block.idx.y * 32, block.idx.x * 32
    height, width = x.shape
    for j in range(0, 32, 8):
        if top + ty + j < height and left + tx < width:
            tile[ty + j, tx] = x[top + ty + j, left + tx]
    block.sync()
    for j in range(0, 32, 8):
        if left + ty + j < width and top + tx < height:
            out[left + ty + j, top + tx] = tile[tx, ty + j]


@rt.kernel(block=BINS)
def histogram(x: Array[i32], out: MutArray[i32]) -> None:
    counts = block.shared(BINS, i32)
    t = thread.idx.x
    counts[t] = 0
    block.sync()
    for i in grid.stride(len(x)):
        atomic.add(counts, x[i], 1)
    block.sync()
    atomic.add(out, t, counts[t])


@rt.kernel(block=256)
def spmv(starts: Array[i32], columns: Array[i32], values: Array[f32], x: Array[f32], out: MutArray[f32]) -> None:
    row = thread.index_1d()
    if row < len(out):
        total = 0.0
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total


@rt.kernel(block=256)
def nbody(bodies: Array[f32], out: MutArray[f32]) -> None:
    i, n = thread.index_1d(), len(bodies)
    if i < n:
        x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]
        ax = ay = az = 0.0
        for j in range(n):
            dx, dy, dz = bodies[j, 0] - x, bodies[j, 1] - y, bodies[j, 2] - z
            inverse = 1 / math.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
            pull = bodies[j, 3] * inverse * inverse * inverse
            ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


@rt.kernel(block=(TILE, TILE))
def naive_matmul(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    row, col = thread.index_2d()
    (m, depth), n = a.shape, b.shape[1]
    if row < m and col < n:
        total = 0.0
        for k in range(depth):
            total += a[row, k] * b[k, col]
        out[row, col] = total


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
