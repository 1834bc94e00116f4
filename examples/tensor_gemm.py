"""A matrix product of 16-bit floats on tensor cores, in steps from plain loads to a warp-specialised pipeline.

`python -m benchmarks.gemm` times them beside cuBLAS.
"""

from typing import Any, NamedTuple

import rutile as rt
from rutile import Array, Const, MutArray, block, f32, grid, tma, unroll, warp
from rutile import tensor_core as tc
from rutile.tensor_core import warpgroup


class Tiling(NamedTuple):
    """A block's tile of the product, how much of the inner axis a turn takes, and how many turns are in flight."""

    height: int = 128
    width: int = 256
    depth: int = 64
    stages: int = 4
    band: int = 16  # rows of tiles that are finished together, so that what they read stays in the L2
    orders: tuple[Any, Any, Any] = ("C", "C", "C")  # of the two operands and the result in memory, as NumPy names them


def layouts(a: Array, tiling: Tiling) -> tuple[tc.Layout, tc.Layout]:
    height, width, depth, _, _, orders = tiling
    return tc.Layout((height, depth), a.dtype, orders[0]), tc.Layout((depth, width), a.dtype, orders[1])


def tile_at(position: int, across: int, band: int) -> tuple[int, int]:
    which, within = divmod(position, band * across)
    return which * band + within % band, within // band


@rt.kernel(block=256)
def by_warps(a: Array, b: Array, out: MutArray, tiling: Const[Tiling]) -> None:
    """Each warp multiplies a part by `mma.sync`, while `cp.async` loads the tiles of later turns."""
    height, width, depth, stages, band, _ = tiling
    pipe, turns = tma.pipeline(stages, *layouts(a, tiling)), rt.cdiv(a.shape[1], depth)
    i, j = tile_at(block.idx.x, rt.cdiv(out.shape[1], width), band)
    (y, x), across = divmod(warp.index(), width // 64), width // 64
    total = tc.zeros((64, 64), f32)

    def fetch(turn: int) -> None:
        if turn < turns:
            with pipe.produce() as (left, right):
                tc.copy(left, a, (i, turn))
                tc.copy(right, b, (turn, j))

    for turn in range(stages - 2):
        fetch(turn)
    for turn in range(turns):
        fetch(turn + stages - 2)
        with pipe.consume() as (left, right):
            total = tc.mma(left.part((y, 0), (64, depth)), right.part((0, x), (depth, 64)), total)
    tc.store(out, total, (i * (height // 64) + y, j * across + x))


@rt.kernel(block=384)
def specialised(a: Array, b: Array, out: MutArray, tiling: Const[Tiling]) -> None:
    """One warpgroup only loads. Each block stays for many tiles, and stores one by TMA while it multiplies the next."""
    height, width, depth, stages, band, orders = tiling
    pipe = tma.pipeline(stages, *layouts(a, tiling), producers=range(4), consumers=range(4, 12))
    staged = tc.shared((height, width // 2), out.dtype, orders[2])
    across, turns = rt.cdiv(out.shape[1], width), rt.cdiv(a.shape[1], depth)
    positions = range(block.idx.x, rt.cdiv(out.shape[0], height) * across, grid.dim.x)

    def load() -> None:
        for position in positions:
            i, j = tile_at(position, across, band)
            for turn in range(turns):
                with pipe.produce() as (left, right):
                    tma.load(left, a, (i, turn))
                    tma.load(right, b, (turn, j))

    def multiply() -> None:
        half = warpgroup.index() - 1
        own = staged.part((half, 0), (height // 2, width // 2))
        for position in positions:
            i, j = tile_at(position, across, band)
            total = tc.zeros((height // 2, width), f32, "warpgroup")
            for _ in range(turns):
                with pipe.consume() as (left, right):
                    total = tc.mma(left.part((half, 0), (height // 2, depth)), right, total)
            for side in unroll(range(2)):
                warpgroup.sync()
                tc.store(own, total.part((0, side), own.shape))
                tma.store(out, own, (2 * i + half, 2 * j + side), group="warpgroup")

    warpgroup.specialise(load, multiply, registers=(40, 232))
