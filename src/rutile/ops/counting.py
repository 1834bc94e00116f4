"""Counts of integers."""

import operator
from typing import Any

import numpy as np

from rutile.devices.tracebacks import hides_frames
from rutile.diagnostics.errors import LaunchError
from rutile.ir.types import LARGEST_EXTENT
from rutile.language import atomic, block, grid, thread
from rutile.language.annotations import Array, Const, MutArray
from rutile.language.helpers import cdiv
from rutile.language.numbers import i64, u32
from rutile.ops import flat
from rutile.ops.calls import Call
from rutile.ops.dtypes import INTEGERS
from rutile.runtime.kernel import kernel

_THREADS = 1024
_PIECES = 4
_BLOCKS_ON_A_MULTIPROCESSOR = 2
_MOST_FOR_A_BLOCK = 2**31  # so that its own counters cannot wrap


@kernel(block=_THREADS)
def _count(x: Array[Any], out: MutArray[i64], is_private: Const[bool], width: Const[int]) -> None:
    values, bins, tile = x.ravel(), len(out), block.dim.x * _PIECES * width
    counts = block.shared(bins, u32, fill=0) if is_private else out
    for start in range(block.idx.x * tile, len(values), grid.dim.x * tile):
        for value in flat.share_of(values, start, _PIECES, width):
            if 0 <= value < bins:
                atomic.add(counts, int(value), 1)
    if is_private:
        block.sync()
        for at in range(thread.idx.x, bins, block.dim.x):
            if counts[at]:
                atomic.add(out, at, counts[at])


@hides_frames
def histogram(x: Any, bins: int, *, out: Any = None) -> Any:
    """How often each of `range(bins)` occurs among all elements, as i64s. Any other value is left out."""
    if isinstance(bins, bool) or not isinstance(bins, int | np.integer) or not 0 <= bins <= LARGEST_EXTENT:
        raise LaunchError(f"`bins` must be an `int` from 0 to 2**48, but it is {bins!r:.60}")
    call, bins = Call(out, x=x), operator.index(bins)
    (values,) = call.inputs
    values.require_dtype(INTEGERS)
    counts = call.output((bins,), np.int64)
    flat.clear(counts)
    if bins and values.size:
        width = flat.piece_width(values.dtype.itemsize)
        enough = max(call.multiprocessors * _BLOCKS_ON_A_MULTIPROCESSOR, cdiv(values.size, _MOST_FOR_A_BLOCK))
        blocks = min(cdiv(values.size, _THREADS * _PIECES * width), enough)
        is_private = bins * np.dtype(u32).itemsize <= call.device.shared_bytes
        _count[blocks](values.merged(in_any_order=True).array, counts.array, is_private, width)
    return call.finish()
