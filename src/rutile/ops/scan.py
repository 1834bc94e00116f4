"""Running sums, in one pass over memory.

Blocks take tiles in turn, and post their totals on a board. The last of each 32 tiles also posts the total of those,
and so on upwards. A tile adds up at most 31 totals from each level, so no block waits on a chain of others, and floats
are added in a tree that timing does not change.
"""

import itertools
from typing import Any

import numpy as np

from rutile.devices.tracebacks import hides_frames
from rutile.language import atomic, block, grid, thread, warp
from rutile.language.annotations import Array, Const, MutArray
from rutile.language.bits import bitcast
from rutile.language.helpers import cdiv, unroll
from rutile.language.numbers import u32, u64
from rutile.ops import flat
from rutile.ops.calls import Call
from rutile.ops.dtypes import NUMBERS, accumulator, summed
from rutile.runtime.kernel import kernel

_THREADS = 256  # a warp for each level that 2**31 tiles need
_PIECES = 12
_WARP = 32
_LEVEL_BITS = 5
_WORD_BYTES = 4
_COUNTER_WORDS = 16  # a cache line to itself
_POSTED = 1 << 32  # each word of a total carries this mark, so no fence is needed


@kernel(block=_THREADS, min_blocks=4)
def _scan(
    x: Array[Any],
    out: MutArray[Any],
    turns: MutArray[u32],
    board: MutArray[u64],
    wide: Any,
    width: Const[int],
) -> None:
    # By `block.idx`, a block might wait for one that cannot start until it ends.
    tile = int(block.broadcast(atomic.add(turns, 0, 1) if thread.idx.x == 0 else u32(0)))
    values, lane = x.ravel(), warp.lane()
    start = (tile * block.dim.x + warp.index() * _WARP) * _PIECES * width + lane * width
    firsts = [start + piece * _WARP * width for piece in unroll(range(_PIECES))]

    # The tile waits in shared memory, which can hold more of them than registers can.
    held, total = block.shared((_PIECES, block.dim.x, width), x.dtype), wide(0)
    for at, piece in enumerate([flat.piece_at(values, first, width, first + width <= len(values)) for first in firsts]):
        held[at, thread.idx.x] = piece
        total += sum(map(wide, piece))
    carry, total = _before_warp(warp.sum(total), board, tile), wide(0)

    for at in range(_PIECES):
        running = tuple(itertools.accumulate([wide(held[at, thread.idx.x, k]) for k in unroll(range(width))]))
        below, of_warp = _across_lanes(running[-1])
        if (first := start + at * _WARP * width) + width <= len(values):
            for k in unroll(range(width)):
                out[first + k] = carry + (total + below + running[k])
        total += of_warp
    if tile == grid.dim.x - 1 and thread.idx.x == block.dim.x - 1:
        for at in range(len(values) // width * width, len(values)):  # too few for a piece
            total += wide(values[at])
            out[at] = carry + total


def _across_lanes(value: Any) -> tuple[Any, Any]:
    """The sum of the lower lanes' values, and of all."""
    so_far = warp.scan(value)
    below = warp.shuffle_up(so_far, 1)
    return below if warp.lane() else type(value)(0), warp.shuffle(so_far, _WARP - 1)


def _before_warp(total: Any, board: MutArray[u64], tile: int) -> Any:
    """The sum of all that comes before this warp's elements, given the sum of those. Each warp sees to one level."""
    lane, level, warps, zero = warp.lane(), warp.index(), block.dim.x // _WARP, type(total)(0)
    totals, carries = block.shared(warps, type(total)), block.shared(warps, type(total))

    def slot(level: int, back: int) -> Any:
        return board[len(board) - (len(board) >> level) + (tile >> level * _LEVEL_BITS) - back]

    def earlier(level: int) -> Any:
        return warp.sum(_awaited(slot(level, lane + 1), zero) if lane < (tile >> level * _LEVEL_BITS) % _WARP else zero)

    if lane == 0:
        totals[level] = total
    block.sync()
    below, total = _across_lanes(totals[lane] if lane < warps else zero)
    if (tile + 1) >> level * _LEVEL_BITS << level * _LEVEL_BITS == tile + 1:
        for lower in range(level):
            total += earlier(lower)
        if lane == 0:
            _post(slot(level, 0), total)
    carry = earlier(level)
    if lane == 0:
        carries[level] = carry
    block.sync()
    return warp.shuffle(below, level) + sum(carries[at] for at in unroll(range(warps)))


def _post(slot: MutArray[u64], total: Any) -> None:
    for at, word in enumerate(_words(total)):
        atomic.store(slot, at, u64(word) | _POSTED)


def _awaited(slot: MutArray[u64], like: Any) -> Any:
    while True:
        words = [atomic.load(slot, at) for at in unroll(range(len(_words(like))))]
        if all(words):
            return _number([u32(word) for word in words], like)


def _words(number: Any) -> tuple[u32, ...]:
    if isinstance(number, np.complexfloating):
        return *_words(number.real), *_words(number.imag)
    if isinstance(number, np.float32):
        return (bitcast(number, u32),)
    return u32(bitcast(number, u64)), u32(bitcast(number, u64) >> 32)


def _number(words: Any, like: Any) -> Any:
    if isinstance(like, np.complexfloating):
        half = len(words) // 2
        return type(like)(complex(_number(words[:half], like.real), _number(words[half:], like.imag)))
    return bitcast(words[0] if len(words) == 1 else u64(words[0]) | u64(words[1]) << 32, type(like))


@hides_frames
def cumsum(x: Any, *, out: Any = None) -> Any:
    """The running sums of all elements in row-major order, as a 1-D array of the dtype that NumPy gives."""
    call = Call(out, x=x)
    (terms,) = call.inputs
    terms.require_dtype(NUMBERS)
    sums, wide = call.output((terms.size,), summed(terms.dtype), may_be=[terms]), accumulator(terms.dtype)
    if terms.size:
        width = flat.piece_width(sums.dtype.itemsize)
        tiles, words = cdiv(terms.size, _THREADS * _PIECES * width), wide.itemsize // _WORD_BYTES
        flat.clear(state := call.scratch((_COUNTER_WORDS + 2 * tiles * words,), np.uint64))
        turns = state.view((1,), (_WORD_BYTES,), 0, u32)
        board = call.reshape(state.part(0, _COUNTER_WORDS, state.size), (2 * tiles, words))
        _scan[tiles](terms.merged().array, sums.array, turns.array, board.array, wide.type, width)
    return call.finish()
