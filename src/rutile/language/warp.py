"""Thirty-two consecutive threads of a block, counting x fastest. Every lane of a warp must reach each call.

Shuffles move numbers of any type, and tuples of them. A lane with no source keeps its own value. Only `sync` orders
memory.
"""

import operator
from typing import Any, TypeVar

from rutile.ir.ops import Effect
from rutile.language import block
from rutile.language.declare import intrinsic
from rutile.language.numbers import u32
from rutile.language.primitives import barrier, check, exchange, map_words, require

__all__ = ["index", "lane", "shuffle", "shuffle_down", "shuffle_up", "shuffle_xor", "sync"]

_T = TypeVar("_T")


def lane() -> int:
    """The thread's position in its warp, from 0 to 31."""
    return block.thread_rank() % 32


def index() -> int:
    """The warp's position in its block."""
    return block.thread_rank() // 32


def sync() -> None:
    """Waits for every lane of the warp. What any of them wrote before, all of them can read after."""
    barrier("warp")


def shuffle(v: _T, lane: int) -> _T:
    """The value of `v` in the given lane."""
    source = operator.index(lane)
    taken: _T = map_words(lambda word: exchange(word, source), v)
    return taken if 0 <= source < 32 and _exists(source) else v


def shuffle_up(v: _T, n: int, width: int = 32) -> _T:
    """The value of `v` in the lane `n` below this one, within groups of `width` lanes."""
    return _shuffle_by(_up, v, n, width, lane() - operator.index(n))


def shuffle_down(v: _T, n: int, width: int = 32) -> _T:
    """The value of `v` in the lane `n` above this one, within groups of `width` lanes."""
    return _shuffle_by(_down, v, n, width, lane() + operator.index(n))


def shuffle_xor(v: _T, n: int, width: int = 32) -> _T:
    """The value of `v` in the lane whose number is this one's xor `n`, within groups of `width` lanes."""
    return _shuffle_by(_butterfly, v, n, width, lane() ^ operator.index(n))


def _shuffle_by(instruction: Any, v: _T, n: int, width: int, source: int) -> _T:
    require(width in (1, 2, 4, 8, 16, 32), "a shuffle's `width` must be a constant power of two, up to 32")
    check(n >= 0, ValueError, "cannot shuffle by {} lanes", n)
    group_bits = (32 - int(width)) << 8
    taken: _T = map_words(lambda word: instruction(word, n, group_bits if instruction is _up else group_bits | 31), v)
    return taken if n < width and _exists(source) else v


def _exists(source: int) -> bool:
    """A block's last warp may be short."""
    return block.thread_count() % 32 == 0 or index() * 32 + source < block.thread_count()


def _from_own_group(word: u32, source: int, control: u32) -> u32:
    """Bits 8 to 12 of PTX's control operand pick the bits of a lane's number that name its group."""
    taken: u32 = exchange(word, lane() if (source ^ lane()) & (int(control) >> 8 | -32) else source)
    return taken


@intrinsic("shfl.sync.up.b32 $0, $1, $2, $3, -1;", effects=Effect.CONVERGENT)
def _up(word: u32, n: u32, control: u32) -> u32:
    return _from_own_group(word, lane() - int(n), control)


@intrinsic("shfl.sync.down.b32 $0, $1, $2, $3, -1;", effects=Effect.CONVERGENT)
def _down(word: u32, n: u32, control: u32) -> u32:
    return _from_own_group(word, lane() + int(n), control)


@intrinsic("shfl.sync.bfly.b32 $0, $1, $2, $3, -1;", effects=Effect.CONVERGENT)
def _butterfly(word: u32, n: u32, control: u32) -> u32:
    return _from_own_group(word, lane() ^ int(n), control)
