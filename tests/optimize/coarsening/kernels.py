"""Kernels as users write them, each with a way to make its arguments for a shape."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rutile import bits, block, f32, grid, i32, thread
from tests.optimize.vectors.comparing import View

MARGIN = 16  # elements on either side of each row, which nothing may touch
TABLE = (3.0, 1.0, 4.0, 1.0, 5.0)


def padded(shape, dtype=np.float32, *, low=-6, high=7, shift=0, seed=0):
    """Small whole numbers, on which arithmetic is exact. Each row starts `shift` elements past a multiple of 16."""
    *rows, width = shape
    whole = np.random.default_rng(seed).integers(low, high, (*rows, width + -width % 16 + 2 * MARGIN)).astype(dtype)
    return View(whole, (..., slice(MARGIN + shift, MARGIN + shift + width)))


def arrays(*dtypes):
    return lambda shape, shift=0: [padded(shape, dtype, shift=shift, seed=at) for at, dtype in enumerate(dtypes)]


class Case(NamedTuple):
    function: Callable
    arguments: Callable  # of a shape, and a shift
    rank: int = 1
    blocks: int | None = None  # of a grid that does not cover the shape


def add(x, y, out):
    i = thread.index_1d()
    if i < len(out):
        out[i] = x[i] + y[i]


def branches(x, y, out):
    i = thread.index_1d()
    if i >= len(out):
        return
    if x[i] > 2:
        out[i] = math.sqrt(x[i])
    elif y[i] < 0:
        out[i] = max(x[i], y[i]) * TABLE[i % 5]
    else:
        out[i] = -out[i]
    out[i] += bits.popcount(i32(y[i]))


def sign(v):
    if v == 0:
        return 0
    for limit in (-4, 4):
        if v == limit:
            return v
    return -1 if v < 0 else 1


def masked(x, y, out):
    i = thread.index_1d()
    if i >= len(out) or x[i] == 3:
        return
    out[i] = 0
    for k in range(3):
        if x[i] > 2 * k:
            break
        if y[i] == k:
            continue
        out[i] += sign(y[i])
    if i % 2 == 0 and x[i] < 0:
        y[i] = out[i] / x[i]


def neighbours(x, y, out):
    i, n = i32(thread.index_1d()), len(out)
    if i < n:
        ends = 7 if i == 0 or i == n - 1 else x[i - 1] - x[i + 1]
        out[i] = ends + y[(i + 5) % n] * y[min(i + 2, n - 1)] + x[n - 1 - i] + (y[i >> 2] if i < n // 2 else i & 6)


def strided(x, y, out):
    for i in grid.stride(len(out)):
        if i > 0:
            out[i] += x[i] * y[i - 1]


def strided_by_hand(x, y, out):
    i, total = thread.index_1d(), f32(0)
    while i < len(out):
        total += x[i]
        out[i] = total + y[i]
        i += block.dim.x * grid.dim.x


def coordinates(out):
    plane, row, col = thread.index_3d()
    if plane < out.shape[0] and row < out.shape[1] and col < out.shape[2]:
        digits = thread.idx.x, thread.idx.y, thread.idx.z, block.idx.x, block.idx.y, grid.dim.x, block.dim.x
        out[plane, row, col] += sum(digit * 7**at for at, digit in enumerate(digits))


def unflattened(x, y, out):
    if (i := thread.index_1d()) < out.size:
        row, col = divmod(i, out.shape[1])
        out[row, col] = x[row, col] + (y[row, col - 1] if col > 0 else y[0, col])


def flattened(x, out, height, width):
    row, col = thread.index_2d()
    if row < height and col < width:
        out[row * width + col] = x[row * width + col] + x[col]


def flat_arguments(shape, shift=0):
    return [*arrays(np.float32, np.float32)((math.prod(shape),), shift), *shape]


def stencil(x, out):
    row, col = thread.index_2d()
    height, width = out.shape
    if row >= height or col >= width:
        return
    if 0 < row < height - 1 and 0 < col < width - 1:
        out[row, col] = x[row - 1, col] + x[row + 1, col] + x[row, col - 1] + 2 * x[row, col + 1]
    else:
        out[row, col] = x[row, col]


def convolve(x, weights, out):
    row, col = thread.index_2d()
    (height, width), side = out.shape, len(weights)
    if row < height and col < width:
        total = 0.0
        for i in range(side):
            for j in range(side):
                r, c = row + i - side // 2, col + j - side // 2
                if 0 <= r < height and 0 <= c < width:
                    total += x[r, c] * weights[i, j]
        out[row, col] = total


def convolve_arguments(shape, shift=0, side=3):
    return [padded(shape, shift=shift), padded((side, side)), padded(shape, shift=shift)]


def transpose(x, out):
    row, col = thread.index_2d()
    if row < x.shape[0] and col < x.shape[1]:
        out[col, row] = x[row, col]


def transpose_arguments(shape, shift=0):
    return [padded(shape, shift=shift), padded(shape[::-1], shift=shift, seed=1)]


def matmul(a, b, out):
    row, col = thread.index_2d()
    if row < out.shape[0] and col < out.shape[1]:
        total = 0.0
        for k in range(a.shape[1]):
            total += a[row, k] * b[k, col]
        out[row, col] = total


def matmul_arguments(shape, shift=0, depth=37):
    return [padded((shape[0], depth)), padded((depth, shape[1]), shift=shift), padded(shape, shift=shift)]


_FLOATS = arrays(np.float32, np.float32, np.float32)
CASES = {
    case.function.__name__: case
    for case in (
        Case(add, arrays(np.float16, np.int8, np.float32)),
        *(Case(function, _FLOATS) for function in (branches, masked, neighbours)),
        *(Case(function, _FLOATS, blocks=3) for function in (strided, strided_by_hand)),
        Case(coordinates, arrays(np.int64), rank=3),
        Case(unflattened, _FLOATS, rank=2),
        Case(flattened, flat_arguments, rank=2),
        Case(stencil, arrays(np.float32, np.float32), rank=2),
        Case(convolve, convolve_arguments, rank=2),
        Case(transpose, transpose_arguments, rank=2),
        Case(matmul, matmul_arguments, rank=2),
    )
}
