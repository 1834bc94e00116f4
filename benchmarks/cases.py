"""What is timed: each kernel's data, its launch, and the answer in f64. A case has the name of its kernel."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from benchmarks.in_rutile import BINS, RADIUS, SOFTENING, TILE
from benchmarks.problems import Data, Output, Problem
from rutile import cdiv

Shape = tuple[int, ...]


def over(shape: Shape, block: Shape = (256,)) -> tuple[Shape, Shape]:
    """The grid and block that give a thread to each element."""
    return tuple(map(cdiv, reversed(shape), block)), block


def striding(data: Data) -> tuple[Shape, Shape]:
    return (32 * data.multiprocessors,), (256,)


def add(data: Data, dtype: str = "float32", tolerance: float = 1e-6) -> Problem:
    n = data.size(2**28, small=1003)
    a, b, out = data.random(n, dtype=dtype), data.random(n, dtype=dtype), data.empty(n, dtype=dtype)
    outputs = [Output(out, data.cast(a) + b, tolerance=tolerance)]
    return Problem(f"Add, f{8 * out.itemsize}, 2^28", *over((n,)), [a, b, out], [n], outputs, 3 * out.nbytes)


def add_f16(data: Data) -> Problem:
    return add(data, "float16", tolerance=1e-3)


def saxpy(data: Data) -> Problem:
    n = data.size(2**28, small=1003)
    x, y, start = data.random(n), data.empty(n), data.random(n)
    outputs = [Output(y, 1.5 * data.cast(x) + start, start)]
    return Problem("Saxpy, 2^28", *over((n,)), [np.float32(1.5), x, y], [n], outputs, 12 * n)


def gelu(data: Data) -> Problem:
    n = data.size(2**28, small=1003)
    x, out = data.random(n, low=-4, high=4), data.empty(n)
    v = data.cast(x)
    expected = 0.5 * v * (1 + data.xp.tanh((2 / np.pi) ** 0.5 * (v + 0.044715 * v**3)))
    return Problem("GELU, 2^28", *over((n,)), [x, out], [n], [Output(out, expected)], 8 * n)


def adamw(data: Data) -> Problem:
    n = data.size(2**26, small=1003)
    scalars = rate, beta1, beta2, bias1, bias2, eps, decay = 0.01, 0.9, 0.999, 1 - 0.9**50, 1 - 0.999**50, 1e-8, 0.1
    g, starts = data.random(n), [data.random(n), data.random(n), data.random(n, low=0.01)]
    p, m, v = map(data.cast, starts)
    m, v = beta1 * m + (1 - beta1) * data.cast(g), beta2 * v + (1 - beta2) * data.cast(g) ** 2
    p = p - rate * (m / bias1 / ((v / bias2) ** 0.5 + eps) + decay * p)
    outputs = [Output(data.empty(n), *pair, tolerance=1e-5) for pair in zip((p, m, v), starts, strict=True)]
    p, m, v = (output.array for output in outputs)
    return Problem("AdamW, 2^26", *over((n,)), [p, g, m, v, *map(np.float32, scalars)], [n], outputs, 28 * n)


def stencil(data: Data) -> Problem:
    shape = data.size((16384, 16384), small=(19, 44))
    x, out = data.random(*shape), data.empty(*shape)
    expected = 0.2 * (data.cast(x[1:-1, 1:-1]) + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:])
    outputs = [Output(out[1:-1, 1:-1], expected)]
    return Problem("5-point stencil, 16384²", *over(shape, (32, 8)), [x, out], [*shape], outputs, 2 * x.nbytes)


def convolve(data: Data) -> Problem:
    (height, width), side = (shape := data.size((8192, 8192), small=(19, 44))), 2 * RADIUS + 1
    image, weights, out = data.random(*shape), data.random(side, side), data.empty(*shape)
    padded = data.xp.zeros((height + side - 1, width + side - 1), dtype=data.xp.float64)
    padded[RADIUS:-RADIUS, RADIUS:-RADIUS] = image
    expected = sum(padded[i : i + height, j : j + width] * weights[i, j] for i, j in np.ndindex(side, side))
    arguments, outputs, work = [image, weights, out], [Output(out, expected)], 2 * side**2 * height * width
    return Problem("5x5 convolution, 8192²", *over(shape, (32, 8)), arguments, [*shape], outputs, work, "GFLOP/s")


def naive_transpose(data: Data) -> Problem:
    shape = data.size((8192, 8192), small=(40, 76))
    x, out = data.random(*shape), data.empty(*shape[::-1])
    outputs = [Output(out, data.cast(x.T), tolerance=0)]
    return Problem("Naive transpose, 8192²", *over(shape, (32, 8)), [x, out], [*shape], outputs, 2 * x.nbytes)


def transpose(data: Data) -> Problem:
    naive = naive_transpose(data)
    return replace(naive, title="Tiled transpose, 8192²", grid=over(naive.sizes, (32, 32))[0])


def tree_sum(data: Data) -> Problem:
    n = data.size(2**28, small=1024)
    x, out = data.random(n), data.empty(n // 256)
    outputs = [Output(out, data.cast(x).reshape(-1, 256).sum(1))]
    return Problem("Tree reduction, 2^28", *over((n,)), [x, out], [n], outputs, 4 * n)


def shuffle_sum(data: Data) -> Problem:
    n = data.size(2**28, small=20_003)
    x, out = data.random(n, low=0), data.empty(1)
    outputs = [Output(out, data.cast(x).sum(), start=0, tolerance=1e-5)]
    return Problem("Shuffle reduction, 2^28", *striding(data), [x, out], [n], outputs, 4 * n)


def histogram(data: Data) -> Problem:
    n = data.size(2**28, small=20_003)
    x, out = data.random(n, low=0, high=BINS, dtype="int32"), data.empty(BINS, dtype="int32")
    outputs = [Output(out, data.cast(data.xp.bincount(x, minlength=BINS)), start=0, tolerance=0)]
    return Problem("Histogram, 2^28 in 256 bins", *striding(data), [x, out], [n], outputs, 4 * n)


def spmv(data: Data) -> Problem:
    rows = data.size(2**22, small=300)
    lengths = data.random(rows + 1, low=1, high=32, dtype="int32")
    lengths[0] = 0
    starts = data.cast(lengths.cumsum(0), "int32")
    entries = int(starts[-1])
    columns, values = data.random(entries, low=0, high=rows, dtype="int32"), data.random(entries)
    x, out, sums = data.random(rows), data.empty(rows), data.xp.zeros(entries + 1, dtype=data.xp.float64)
    sums[1:] = (data.cast(values) * x[columns]).cumsum(0)
    arguments, outputs = [starts, columns, values, x, out], [Output(out, sums[starts[1:]] - sums[starts[:-1]])]
    return Problem("CSR SpMV, 2^22 rows of 1 to 31", *over((rows,)), arguments, [rows], outputs, 2 * entries, "GFLOP/s")


def nbody(data: Data) -> Problem:
    n = data.size(2**17, small=300)
    bodies, out, expected = data.random(n, 4, low=0), data.empty(n, 3), data.empty(n, 3, dtype="float64")
    places, masses = data.cast(bodies[:, :3]), data.cast(bodies[:, 3:])
    # Squared distances as one matrix product, and sums as another, keep 2^34 pairs in f64 under a second.
    squares, ones = (places**2).sum(1)[:, None], data.xp.ones_like(masses)
    left, right = data.xp.hstack([-2 * places, squares + SOFTENING, ones]), data.xp.hstack([places, ones, squares])
    moments = data.xp.hstack([masses * places, masses])
    for rows in (slice(start, start + 1024) for start in range(0, n, 1024)):
        sums = (left[rows] @ right.T) ** -1.5 @ moments
        expected[rows] = sums[:, :3] - places[rows] * sums[:, 3:]
    return Problem("N-body, 2^17", *over((n,)), [bodies, out], [n], [Output(out, expected)], n * n, "Gpair/s")


def matmul(data: Data) -> Problem:
    sizes = m, depth, n = data.size([4096] * 3, small=[20, 35, 24])
    a, b, out = data.random(m, depth), data.random(depth, n), data.empty(m, n)
    outputs, work = [Output(out, data.cast(a) @ data.cast(b))], 2 * m * depth * n
    return Problem("Tiled matmul, 4096", *over((m, n), (TILE, TILE)), [a, b, out], sizes, outputs, work, "GFLOP/s")


def naive_matmul(data: Data) -> Problem:
    return replace(matmul(data), title="Naive matmul, 4096")


CASES: dict[str, Callable[[Data], Problem]] = {
    case.__name__: case
    for case in (
        *(add, add_f16, saxpy, gelu, adamw, stencil, convolve, naive_transpose, transpose),
        *(tree_sum, shuffle_sum, histogram, spmv, nbody, naive_matmul, matmul),
    )
}
