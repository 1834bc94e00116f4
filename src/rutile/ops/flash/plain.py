"""Attention without tensor cores, for any type and any number of dimensions."""

import math
from typing import Any

import rutile as rt
from rutile import Array, Const, MutArray, block, thread, unroll
from rutile.ops.flash import running
from rutile.ops.products.matrices import operands_at
from rutile.ops.products.plain import ACROSS, Tiling, add_product, share_of, store_share


@rt.kernel
def attend(
    q: Array[Any], k: Array[Any], v: Array[Any], out: MutArray[Any], scale: Any, reach: int, tiling: Const[Tiling]
) -> None:
    """A block has a tile of the result. Query `i` sees the keys up to `i + reach`, and sums have `scale`'s type."""
    side, dtype, square = tiling.height, type(scale), tiling._replace(width=tiling.height)
    queries, keys, result, i, j = operands_at(block.idx.x, q, k, out, side, tiling.width)
    values = operands_at(block.idx.x, q, v, out, side, tiling.width)[1]
    (rows, columns), top, weights = share_of(square), i * side, block.shared((side, side), dtype)
    softmax, sums = running.start(len(rows), dtype), thread.local((len(rows), tiling.width // ACROSS), dtype)
    for first in range(0, min(len(keys), top + side + reach), side):
        scores = thread.local((len(rows), len(columns)), dtype)
        add_product(scores, queries, keys.T, (top, first), ("C", "F"), square)
        lasts = [min(len(keys) - 1, top + row + reach) - first for row in rows]
        seen = [
            [scores[y, x] if c <= last else -math.inf for x, c in enumerate(columns)] for y, last in enumerate(lasts)
        ]
        softmax, own, factors = softmax.extended(seen, scale, ACROSS)
        for y, row in enumerate(rows):
            for x, column in enumerate(columns):
                weights[row, column] = own[y][x]
        _scale(sums, factors)
        block.sync()
        add_product(sums, weights, values[first:], (0, j * tiling.width), ("C", "C"), tiling)
    _scale(sums, softmax.last_factors(ACROSS))
    store_share(result, sums, (top, j * tiling.width), tiling)


def _scale(sums: Any, factors: Any) -> None:
    for y, factor in enumerate(factors):
        for x in unroll(range(sums.shape[1])):
            sums[y, x] *= factor
