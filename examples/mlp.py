"""An MLP's batches flow through a GEMM, a matrix-vector product and a ReLU, each batch on a stream of its own."""

import asyncio
import sys

import numpy as np

import rutile as rt
from rutile import Array, MutArray, block, f32, thread

TILE = 16
BATCHES, ROWS, FEATURES, HIDDEN = 6, 128, 96, 64


@rt.kernel(block=(TILE, TILE))
def gemm(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    (row, col), ty, tx = thread.index_2d(), thread.idx.y, thread.idx.x
    left, right = block.shared((TILE, TILE), f32), block.shared((TILE, TILE), f32)
    total = 0.0
    for start in range(0, a.shape[1], TILE):
        left[ty, tx], right[ty, tx] = a[row, start + tx], b[start + ty, col]
        block.sync()
        for k in range(TILE):
            total += left[ty, k] * right[k, tx]
        block.sync()
    out[row, col] = total


@rt.kernel
def matvec(matrix: Array[f32], vector: Array[f32], out: MutArray[f32]) -> None:
    if (row := thread.index_1d()) < len(out):
        out[row] = sum(matrix[row, k] * vector[k] for k in range(len(vector)))


@rt.kernel
def relu(x: MutArray[f32]) -> None:
    if (i := thread.index_1d()) < len(x):
        x[i] = max(x[i], 0)


def forward(batch: np.ndarray, first: rt.Buffer, second: rt.Buffer) -> rt.Operation[np.ndarray]:
    """This only describes the work. The operation keeps the buffers alive."""
    x, hidden, scores = rt.empty(batch.shape, f32), rt.empty((ROWS, HIDDEN), f32), rt.empty(ROWS, f32)
    return (
        x.upload(batch)
        .then(gemm.over(hidden.shape).defer(x, first, hidden))
        .then(matvec.over(ROWS).defer(hidden, second, scores))
        .then(relu.over(ROWS).defer(scores))
        .then(scores.download())
    )


async def main() -> None:
    random = np.random.default_rng(0)
    shapes = (BATCHES, ROWS, FEATURES), (FEATURES, HIDDEN), HIDDEN
    batches, first, second = (random.standard_normal(shape, f32) for shape in shapes)

    weights = await rt.join(rt.empty(first.shape, f32).upload(first), rt.empty(HIDDEN, f32).upload(second))
    # The batches only read the weights, so none waits for another: one's copies can overlap another's kernels.
    scores = await rt.join(*(forward(batch, *weights) for batch in batches))

    if not np.allclose(scores, np.maximum(batches @ first @ second, 0), atol=1e-3):
        sys.exit("FAILED: the scores differ from NumPy's")
    print(f"PASSED: {BATCHES} batches match NumPy's, run on {rt.device()}")


if __name__ == "__main__":
    asyncio.run(main())
