"""The sum of all elements."""

import builtins
from typing import Any

from rutile.devices.tracebacks import hides_frames
from rutile.language import block, thread
from rutile.language.annotations import Array, Const, MutArray
from rutile.language.helpers import cdiv
from rutile.ops import flat
from rutile.ops.calls import Call
from rutile.ops.dtypes import NUMBERS, accumulator, summed
from rutile.runtime.kernel import kernel

_THREADS = 512
_PIECES = 8


@kernel(block=_THREADS)
def _sum_tiles(x: Array[Any], totals: MutArray[Any], wide: Any, width: Const[int]) -> None:
    mine = flat.share_of(x.ravel(), block.idx.x * block.dim.x * _PIECES * width, _PIECES, width)
    total = block.sum(builtins.sum(map(wide, mine), wide(0)))
    if thread.idx.x == 0:
        totals[block.idx.x] = total


@hides_frames
def sum(x: Any, *, out: Any = None) -> Any:
    """The sum of all elements, as a 0-D array of the dtype that NumPy gives."""
    call = Call(out, x=x)
    (terms,) = call.inputs
    terms.require_dtype(NUMBERS)
    result, wide = call.output((), summed(terms.dtype), seen_as=(1,)), accumulator(terms.dtype)
    terms = terms.merged(in_any_order=True)
    while terms is not result:  # a tree of tiles, whose shape no device or timing changes
        width = flat.piece_width(terms.dtype.itemsize)
        tiles = cdiv(terms.size, _THREADS * _PIECES * width)
        totals = call.scratch((tiles,), wide) if tiles > 1 else result
        _sum_tiles[totals.size](terms.array, totals.array, wide.type, width)
        terms = totals
    return call.finish()
