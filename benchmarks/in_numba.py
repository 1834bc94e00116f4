"""The kernels of `in_rutile.py` in Numba, with its defaults: no bounds checks. A bare literal would be an f64."""

import math

import numpy as np

np.row_stack = np.vstack  # numba-cuda imports this name, which recent NumPy has dropped

from numba import cuda, float32, int32  # noqa: E402

TILE = 16
RADIUS = 2
BINS = 256
SOFTENING = np.float32(0.01)


@cuda.jit
def add(a, b, out):
    i = cuda.grid(1)
    if i < out.shape[0]:
        out[i] = a[i] + b[i]


add_f16 = add


@cuda.jit
def saxpy(a, x, y):
    i = cuda.grid(1)
    if i < y.shape[0]:
        y[i] = a * x[i] + y[i]


@cuda.jit
def gelu(x, out):
    i = cuda.grid(1)
    if i < out.shape[0]:
        v = x[i]
        out[i] = (
            float32(0.5) * v * (float32(1) + math.tanh(float32(0.7978845608) * (v + float32(0.044715) * v * v * v)))
        )


@cuda.jit
def adamw(p, g, m, v, rate, beta1, beta2, bias1, bias2, eps, decay):
    i = cuda.grid(1)
    if i < p.shape[0]:
        m[i] = beta1 * m[i] + (float32(1) - beta1) * g[i]
        v[i] = beta2 * v[i] + (float32(1) - beta2) * g[i] * g[i]
        p[i] -= rate * (m[i] / bias1 / (math.sqrt(v[i] / bias2) + eps) + decay * p[i])


@cuda.jit
def stencil(x, out):
    col, row = cuda.grid(2)
    height, width = x.shape
    if 0 < row < height - 1 and 0 < col < width - 1:
        total = x[row, col] + x[row - 1, col] + x[row + 1, col] + x[row, col - 1] + x[row, col + 1]
        out[row, col] = float32(0.2) * total


@cuda.jit
def convolve(image, weights, out):
    col, row = cuda.grid(2)
    height, width = image.shape
    if row < height and col < width:
        total = float32(0)
        for i in range(2 * RADIUS + 1):
            for j in range(2 * RADIUS + 1):
                y, x = row + i - RADIUS, col + j - RADIUS
                if 0 <= y < height and 0 <= x < width:
                    total += image[y, x] * weights[i, j]
        out[row, col] = total


@cuda.jit
def naive_transpose(x, out):
    col, row = cuda.grid(2)
    height, width = x.shape
    if row < height and col < width:
        out[col, row] = x[row, col]


@cuda.jit
def transpose(x, out):
    tile = cuda.shared.array((32, 33), float32)
    ty, tx = cuda.threadIdx.y, cuda.threadIdx.x
    top, left = cuda.blockIdx.y * 32, cuda.blockIdx.x * 32
    height, width = x.shape
    for j in range(0, 32, 8):
        if top + ty + j < height and left + tx < width:
            tile[ty + j, tx] = x[top + ty + j, left + tx]
    cuda.syncthreads()
    for j in range(0, 32, 8):
        if left + ty + j < width and top + tx < height:
            out[left + ty + j, top + tx] = tile[tx, ty + j]


@cuda.jit
def histogram(x, out):
    counts = cuda.shared.array(BINS, int32)
    t = cuda.threadIdx.x
    counts[t] = 0
    cuda.syncthreads()
    for i in range(cuda.grid(1), x.shape[0], cuda.gridsize(1)):
        cuda.atomic.add(counts, x[i], 1)
    cuda.syncthreads()
    cuda.atomic.add(out, t, counts[t])


@cuda.jit
def spmv(starts, columns, values, x, out):
    row = cuda.grid(1)
    if row < out.shape[0]:
        total = float32(0)
        for k in range(starts[row], starts[row + 1]):
            total += values[k] * x[columns[k]]
        out[row] = total


@cuda.jit
def nbody(bodies, out):
    i, n = cuda.grid(1), bodies.shape[0]
    if i < n:
        x, y, z = bodies[i, 0], bodies[i, 1], bodies[i, 2]
        ax = ay = az = float32(0)
        for j in range(n):
            dx, dy, dz = bodies[j, 0] - x, bodies[j, 1] - y, bodies[j, 2] - z
            inverse = float32(1) / math.sqrt(dx * dx + dy * dy + dz * dz + SOFTENING)
            pull = bodies[j, 3] * inverse * inverse * inverse
            ax, ay, az = ax + dx * pull, ay + dy * pull, az + dz * pull
        out[i, 0], out[i, 1], out[i, 2] = ax, ay, az


@cuda.jit
def naive_matmul(a, b, out):
    col, row = cuda.grid(2)
    (m, depth), n = a.shape, b.shape[1]
    if row < m and col < n:
        total = float32(0)
        for k in range(depth):
            total += a[row, k] * b[k, col]
        out[row, col] = total


@cuda.jit
def matmul(a, b, out):
    tile_a = cuda.shared.array((TILE, TILE), float32)  # Numba's simulator tells shared arrays apart by their lines
    tile_b = cuda.shared.array((TILE, TILE), float32)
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
