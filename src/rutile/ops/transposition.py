"""Transposes, by way of tiles in shared memory."""

import math
from typing import Any

from rutile.devices.tracebacks import hides_frames
from rutile.diagnostics.errors import LaunchError
from rutile.language import block, thread
from rutile.language.annotations import Array, Const, MutArray
from rutile.language.helpers import cdiv, unroll
from rutile.ops.calls import Call
from rutile.ops.dtypes import VECTOR_BYTES
from rutile.ops.operands import Operand
from rutile.runtime import elements
from rutile.runtime.kernel import kernel

_THREADS = 512
_MOST_BLOCKS = 65535  # along y and z
_NARROWEST = 8  # a narrower matrix would leave most of each tile empty


@kernel(block=_THREADS)
def _transpose(x: Array[Any], out: MutArray[Any], side: Const[int], width: Const[int]) -> None:
    """Of a stack of matrices, whose extents `width` divides. Each thread moves pieces of so many elements."""
    matrix, top, left = block.idx.z, block.idx.x * side, block.idx.y * side
    (_, rows, cols), pieces = x.shape, side // width
    first, piece = divmod(thread.idx.x, pieces)
    lines = [first + k for k in unroll(range(0, side, block.dim.x // pieces))]

    def load(row: int, col: int) -> Any:
        values = (x.dtype.type(0),) * width
        if row < rows and col + width <= cols:
            values = tuple([x[matrix, row, col + k] for k in unroll(range(width))])
        return values

    # The pieces of each row are shuffled, so that a column is spread over the banks.
    tile = block.shared((side, pieces, width), x.dtype)
    for line, values in [(line, load(top + line, left + piece * width)) for line in lines]:
        tile[line, piece ^ line // width] = values
    block.sync()
    for line in lines:
        if left + line < cols and top + piece * width + width <= rows:
            values = [tile[piece * width + k, line // width ^ piece, line % width] for k in unroll(range(width))]
            for k in unroll(range(width)):
                out[matrix, left + line, top + piece * width + k] = values[k]


@hides_frames
def transpose(x: Any, *, out: Any = None) -> Any:
    """A contiguous array with the axes reversed, as `np.ascontiguousarray(x.T)`."""
    call = Call(out, x=x)
    (given,) = call.inputs
    try:
        elements.checked_dtype(given.dtype)
    except TypeError as error:
        raise LaunchError(f"`x` must be an array of numbers or records that kernels support: {error}") from None
    source = given.permuted(*reversed(range(given.ndim)))
    merged = source.merged()
    result = call.output(source.shape, given.dtype, seen_as=merged.shape)
    *others, last = range(merged.ndim)
    inner = min((last, *others), key=lambda axis: abs(merged.strides[axis]) or math.inf)
    is_narrow = min(merged.shape[inner], merged.shape[last]) < _NARROWEST
    if inner == last or is_narrow or merged.ndim > 3 or given.dtype.names:
        call.copy(result, merged)
    else:
        others.remove(inner)
        _launch(_stack(merged.permuted(*others, last, inner)), _stack(result.permuted(*others, inner, last)))
    return call.finish()


def _stack(matrices: Operand) -> Operand:
    return matrices.broadcast_to((1, *matrices.shape)[-3:])


def _launch(x: Operand, out: Operand) -> None:
    count, rows, cols = x.shape
    width = VECTOR_BYTES // x.dtype.itemsize
    if not (x.has_vectors and out.has_vectors) or rows % width or cols % width:
        width = 1
    side = 128 if width >= 8 else 64  # so that each thread has at least two pieces in flight
    if count > _MOST_BLOCKS:
        for at in range(0, count, _MOST_BLOCKS):
            _launch(x.part(0, at, at + _MOST_BLOCKS), out.part(0, at, at + _MOST_BLOCKS))
    elif cols > (most := _MOST_BLOCKS * side):
        for at in range(0, cols, most):
            _launch(x.part(2, at, at + most), out.part(1, at, at + most))
    else:
        _transpose[cdiv(rows, side), cdiv(cols, side), count](x.array, out.array, side, width)
