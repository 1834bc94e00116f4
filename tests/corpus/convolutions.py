"""Convolutions, pooling and im2col."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import rutile as rt
from rutile import Array, MutArray, block, f32, grid, i64, thread
from tests.corpus.cases import Case, example, expect, floats

TILE = 16
MASK = 3
PATCH = TILE + MASK - 1


@rt.kernel(block=(TILE, TILE))
def conv2d_tiled(image: Array[f32], mask: Array[f32], out: MutArray[f32]):
    """Correlates many channels into one; the block loads each padded patch in a flat loop."""
    patch = block.shared((PATCH, PATCH), f32)
    channels, height, width = image.shape
    tx, ty = thread.idx.x, thread.idx.y
    top, left = block.idx.y * TILE, block.idx.x * TILE
    acc = 0.0
    for c in range(channels):
        for k in range(ty * TILE + tx, PATCH * PATCH, TILE * TILE):
            py, px = k // PATCH, k % PATCH
            y, x = top + py - MASK // 2, left + px - MASK // 2
            if 0 <= y < height and 0 <= x < width:
                patch[py, px] = image[c, y, x]
            else:
                patch[py, px] = 0.0
        block.sync()  # needed
        for i in range(MASK):
            for j in range(MASK):
                acc += mask[c, i, j] * patch[ty + i, tx + j]
        block.sync()  # needed
    if top + ty < height and left + tx < width:
        out[top + ty, left + tx] = acc


def windows(x, size, stride=1, pad=0):
    padded = np.pad(x, [(0, 0)] * (x.ndim - 2) + [(pad, pad)] * 2)
    return sliding_window_view(padded, (size, size), (-2, -1))[..., ::stride, ::stride, :, :]


@example(conv2d_tiled)
def conv2d_tiled_case(rng):
    image, mask, out = floats(rng, 2, 18, 21), floats(rng, 2, MASK, MASK), floats(rng, 18, 21)
    wanted = np.einsum("cyxij,cij->yx", windows(image, MASK, pad=1), mask)
    return Case(conv2d_tiled.over(out.shape), (image, mask, out), expect(out, wanted))


@rt.kernel(block=(16, 16))
def conv2d_batched(x: Array[f32], w: Array[f32], y: MutArray[f32]):
    """A direct NCHW convolution, with the image and the filter both folded into the grid's z."""
    filters, channels, size, _ = w.shape
    n, f = block.idx.z // filters, block.idx.z % filters
    row, col = thread.index_2d()
    if row < y.shape[2] and col < y.shape[3]:
        y[n, f, row, col] = 0.0
        for c in range(channels):
            for p in range(size):
                for q in range(size):
                    y[n, f, row, col] += x[n, c, row + p, col + q] * w[f, c, p, q]


@example(conv2d_batched)
def conv2d_batched_case(rng):
    x, w, y = floats(rng, 2, 2, 6, 20), floats(rng, 2, 2, 3, 3), floats(rng, 2, 2, 4, 18)
    wanted = np.einsum("ncyxij,fcij->nfyx", windows(x, 3), w)
    return Case(conv2d_batched[2, 1, 4], (x, w, y), expect(y, wanted))


@rt.kernel
def max_pool(x: Array[f32], out: MutArray[f32], where: MutArray[i64], size: int, stride: int):
    """The maximum of each window, and its position in the plane."""
    c, oy, ox = thread.index_3d()
    if c >= out.shape[0] or oy >= out.shape[1] or ox >= out.shape[2]:
        return
    best, best_at = -math.inf, -1
    for y in range(oy * stride, oy * stride + size):
        for z in range(ox * stride, ox * stride + size):
            if x[c, y, z] > best:
                best, best_at = x[c, y, z], y * x.shape[2] + z
    out[c, oy, ox] = best
    where[c, oy, ox] = best_at


@example(max_pool)
def max_pool_case(rng):
    x, out, where = floats(rng, 3, 11, 71), floats(rng, 3, 5, 35), np.zeros((3, 5, 35), i64)

    def check():
        np.testing.assert_array_equal(out, windows(x, 3, 2).max((-2, -1)))
        np.testing.assert_array_equal(np.take_along_axis(x.reshape(3, -1), where.reshape(3, -1), 1), out.reshape(3, -1))

    return Case(max_pool.over(out.shape), (x, out, where, 3, 2), check)


@rt.kernel(block=256)
def average_pool_backward(dy: Array[f32], dx: MutArray[f32], planes: int, out_h: int, out_w: int):
    """Spreads each gradient over its own 2 by 2 window."""
    i = thread.index_1d()
    if i < planes * out_h * out_w:
        ox = i % out_w
        oy = i // out_w % out_h
        plane = i // (out_w * out_h)
        in_w = 2 * out_w
        corner = (plane * 2 * out_h + 2 * oy) * in_w + 2 * ox
        share = 0.25 * dy[i]
        dx[corner] = share
        dx[corner + 1] = share
        dx[corner + in_w] = share
        dx[corner + in_w + 1] = share


@example(average_pool_backward)
def average_pool_backward_case(rng):
    dy, dx = floats(rng, 3, 9, 13), floats(rng, 3, 18, 26)
    wanted = 0.25 * dy.repeat(2, 1).repeat(2, 2)
    return Case(average_pool_backward.over(dy.size), (dy.ravel(), dx.ravel(), 3, 9, 13), expect(dx, wanted))


@rt.kernel(block=128)
def im2col(image: Array[f32], cols: MutArray[f32], channels: int, height: int, width: int, size: int, pad: int):
    """Each thread copies one window of one channel down a column, stepping its offset as it goes."""
    out_h = height + 2 * pad - size + 1
    out_w = width + 2 * pad - size + 1
    for index in grid.stride(channels * out_h * out_w):
        rest, ox = divmod(index, out_w)
        c, oy = divmod(rest, out_h)
        dst = (c * size * size * out_h + oy) * out_w + ox
        for i in range(size):
            for j in range(size):
                y, x = oy - pad + i, ox - pad + j
                cols[dst] = image[(c * height + y) * width + x] if 0 <= y < height and 0 <= x < width else 0.0
                dst += out_h * out_w


@example(im2col)
def im2col_case(rng):
    image, cols = floats(rng, 3, 9, 13), floats(rng, 3, 3, 3, 9, 13)
    wanted = windows(image, 3, pad=1).transpose(0, 3, 4, 1, 2)
    return Case(im2col[2], (image.ravel(), cols.ravel(), 3, 9, 13, 3, 1), expect(cols, wanted))
