"""An f32 matrix product in three steps, each of which uses what it has loaded more often than the last.

`python -m benchmarks.gemm` times them beside cuBLAS.
"""

import sys
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

import rutile as rt
from rutile import Array, Const, MutArray, block, f32, thread, unroll, warp

SIDE = 32


@rt.kernel(block=(32, 8))
def naive(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    """A thread for each element, which reads its row and its column from global memory."""
    row, column = thread.index_2d()
    if row < out.shape[0] and column < out.shape[1]:
        out[row, column] = sum(a[row, k] * b[k, column] for k in range(a.shape[1]))


def or_zero(matrix: Array[f32], row: int, column: int) -> Any:
    return matrix[row, column] if row < matrix.shape[0] and column < matrix.shape[1] else f32(0)


@rt.kernel(block=(SIDE, SIDE))
def shared_tiles(a: Array[f32], b: Array[f32], out: MutArray[f32]) -> None:
    """A block loads each element once, into shared memory. Reading that is now the limit: twice for each product."""
    (row, column), y, x = thread.index_2d(), thread.idx.y, thread.idx.x
    left, right = block.shared((SIDE, SIDE), f32), block.shared((SIDE, SIDE), f32)
    total = f32(0)
    for start in range(0, a.shape[1], SIDE):
        left[y, x], right[y, x] = or_zero(a, row, start + x), or_zero(b, start + y, column)
        block.sync()
        for k in range(SIDE):
            total += left[y, k] * right[k, x]
        block.sync()
    if row < out.shape[0] and column < out.shape[1]:
        out[row, column] = total


class Tiling(NamedTuple):
    """A block's tile of the product, how much of the inner axis a turn takes, and a thread's share of the tile."""

    height: int = 128
    width: int = 128
    depth: int = 8
    rows: int = 16
    columns: int = 8
    min_blocks: int = 2

    @property
    def threads(self) -> int:
        return self.height // self.rows * self.width // self.columns


@rt.kernel
def register_tiles(
    a: Array[f32], b: Array[f32], out: MutArray[f32], tiling: Const[Tiling], is_ragged: Const[bool]
) -> None:
    """A thread keeps many sums in registers, and loads the next tiles while it multiplies these.

    It works on runs of four elements, which the compiler moves as 16 bytes.
    """
    height, width, depth, rows, columns, _ = tiling
    t, top, first = thread.idx.x, block.idx.y * height, block.idx.x * width
    # The left tile is transposed, so that a column of it is contiguous. Its padding spreads the stores over the banks.
    left, right = block.shared((2, depth, height + 4), f32), block.shared((2, depth, width), f32)
    # Where the runs start that this thread loads, in each tile.
    a_runs = [(t // 2 + y, t % 2 * 4 + k) for k in range(0, depth, 8) for y in range(0, height, block.dim.x // 2)]
    b_runs = [divmod(4 * t + at, width) for at in range(0, depth * width, 4 * block.dim.x)]
    # A warp takes 4 by 8 runs of the product, so that its lanes share what they read.
    warp_y, warp_x = divmod(warp.index(), width // columns // 8)
    y, x = 16 * warp_y + warp.lane() // 8 * 4, 32 * warp_x + warp.lane() % 8 * 4
    ys = [y + i // 4 * (4 * height // rows) + i % 4 for i in range(rows)]
    xs = [x + j // 4 * (4 * width // columns) + j % 4 for j in range(columns)]

    def run(matrix: Array[f32], row: int, column: int) -> Any:
        return [or_zero(matrix, row, column + j) if is_ragged else matrix[row, column + j] for j in range(4)]

    def fetch(start: int) -> Any:
        return [run(a, top + y, start + k) for y, k in a_runs], [run(b, start + k, first + x) for k, x in b_runs]

    def stash(slot: int, of_a: Any, of_b: Any) -> None:
        for (y, k), values in zip(a_runs, of_a, strict=True):
            left[slot, k : k + 4, y] = values
        for (k, x), values in zip(b_runs, of_b, strict=True):
            right[slot, k, x : x + 4] = values
        block.sync()

    sums, turns = thread.local((rows, columns), f32), rt.cdiv(a.shape[1], depth)
    stash(0, *fetch(0))
    for turn in range(turns):
        following = fetch(min(turn + 1, turns - 1) * depth)
        for k in unroll(range(depth)):
            column, row = [left[turn % 2, k, y] for y in ys], [right[turn % 2, k, x] for x in xs]
            for i in unroll(range(rows)):
                for j in unroll(range(columns)):
                    sums[i, j] += column[i] * row[j]
        stash((turn + 1) % 2, *following)
    for i in unroll(range(rows)):
        for j in unroll(range(columns)):
            if not is_ragged or (top + ys[i] < out.shape[0] and first + xs[j] < out.shape[1]):
                out[top + ys[i], first + xs[j]] = sums[i, j]


def by_register_tiles(a: Any, b: Any, out: Any, tiling: Tiling = Tiling()) -> None:  # noqa: B008
    (m, n), k = out.shape, a.shape[1]
    is_ragged = bool(m % tiling.height or n % tiling.width or k % tiling.depth or not k)
    kernel = register_tiles.options(block=tiling.threads, min_blocks=tiling.min_blocks)
    kernel[rt.cdiv(n, tiling.width), rt.cdiv(m, tiling.height)](a, b, out, tiling, is_ragged)


STEPS: dict[str, Callable[[Any, Any, Any], None]] = {
    "Naive": lambda a, b, out: naive.over(out.shape)(a, b, out),
    "Tiles in shared memory": lambda a, b, out: shared_tiles.over(out.shape)(a, b, out),
    "Tiles in registers": by_register_tiles,
}


def main() -> None:
    random = np.random.default_rng(0)
    a, b = random.standard_normal((150, 77), f32), random.standard_normal((77, 131), f32)
    for name, step in STEPS.items():
        step(a, b, out := np.full((150, 131), np.nan, f32))
        if not np.allclose(out, a.astype(np.float64) @ b, atol=1e-4):
            sys.exit(f"FAILED: {name.lower()} differs from NumPy")
    print(f"PASSED: {len(STEPS)} matrix products match NumPy's, run on {rt.device()}")


if __name__ == "__main__":
    main()
