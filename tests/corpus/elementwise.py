"""Kernels in which each thread works alone."""

import math

import numpy as np

import rutile as rt
from rutile import Array, MutArray, block, f32, grid, thread, u8
from tests.corpus.cases import Case, example, expect, floats, integers


@rt.kernel(block=256)
def saxpy(n: int, a: float, x: Array[f32], y: MutArray[f32]):
    """y += a * x, in a grid-stride loop."""
    i = block.idx.x * block.dim.x + thread.idx.x
    while i < n:
        y[i] += a * x[i]
        i += block.dim.x * grid.dim.x


@example(saxpy)
def saxpy_case(rng):
    x, y = floats(rng, 2, 1300)
    return Case(saxpy[2], (1300, 2.5, x, y), expect(y, y + 2.5 * x))


def gelu(v):
    return 0.5 * v * (1.0 + math.tanh(0.7978845608 * (v + 0.044715 * v * v * v)))


@rt.kernel(block=128)
def bias_gelu(x: MutArray[f32], bias: Array[f32]):
    """Adds a bias to each row and applies GELU, in place."""
    rows, cols = x.shape
    for i in grid.stride(rows * cols):
        r, c = divmod(i, cols)
        x[r, c] = gelu(x[r, c] + bias[c])


@example(bias_gelu)
def bias_gelu_case(rng):
    x, bias = floats(rng, 19, 45), floats(rng, 45)
    return Case(bias_gelu[3], (x, bias), expect(x, np.vectorize(gelu)(x + bias)))


@rt.kernel(block=128)
def add_four_each(a: Array[f32], b: Array[f32], out: MutArray[f32], n: int):
    """Adds four neighbours in each thread, and leaves the ragged end to the first few threads."""
    gid = thread.index_1d()
    whole = n >> 2
    if gid < whole:
        for k in rt.unroll(range(4)):
            out[4 * gid + k] = a[4 * gid + k] + b[4 * gid + k]
    if gid < (n & 3):
        last = whole * 4 + gid
        out[last] = a[last] + b[last]


@example(add_four_each)
def add_four_each_case(rng):
    a, b, out = floats(rng, 3, 1103)
    return Case(add_four_each.over(rt.cdiv(1103, 4)), (a, b, out, 1103), expect(out, a + b))


@rt.kernel(block=(32, 8))
def swap_red_and_blue(pixels: MutArray[u8], width: int, height: int, pitch: int):
    """Turns a pitched BGR image into RGB, in place."""
    x = block.idx.x * block.dim.x + thread.idx.x
    y = block.idx.y * block.dim.y + thread.idx.y
    if x >= width or y >= height:
        return
    p = y * pitch + 3 * x
    pixels[p], pixels[p + 2] = pixels[p + 2], pixels[p]


@example(swap_red_and_blue)
def swap_red_and_blue_case(rng):
    pixels = integers(rng, 256, 13, 128, dtype=u8)
    wanted = pixels.copy()
    wanted[:, :120] = pixels[:, :120].reshape(13, 40, 3)[..., ::-1].reshape(13, 120)
    return Case(swap_red_and_blue.over((13, 40)), (pixels.ravel(), 40, 13, 128), expect(pixels, wanted))


@rt.kernel
def reverse_in_place(x):
    """Swaps each element of the first half with its mirror image."""
    i = thread.index_1d()
    n = len(x)
    if i < n // 2:
        x[i], x[n - 1 - i] = x[n - 1 - i], x[i]


@example(reverse_in_place)
def reverse_in_place_case(rng):
    x = floats(rng, 777)
    return Case(reverse_in_place.over(777 // 2), (x,), expect(x, x[::-1].copy()))
