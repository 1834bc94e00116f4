"""Thirty-two consecutive threads of a block, counting x fastest. Every lane of a warp must reach each call.

Shuffles and collectives take numbers of any type, enums, and tuples, records and unions of them. A lane with no source
keeps its own value. Only `sync` orders memory.
"""

import builtins
import operator
from collections.abc import Callable
from typing import Any, TypeVar

from rutile.language import across_warp, combining, lanes
from rutile.language.numbers import u32
from rutile.language.primitives import barrier, check, gathered, map_words, require

__all__ = [
    "all",
    "any",
    "ballot",
    "index",
    "lane",
    "match",
    "max",
    "min",
    "reduce",
    "scan",
    "shuffle",
    "shuffle_down",
    "shuffle_up",
    "shuffle_xor",
    "sum",
    "sync",
]

_T = TypeVar("_T")


def lane() -> int:
    """The thread's position in its warp, from 0 to 31."""
    return lanes.lane()


def index() -> int:
    """The warp's position in its block."""
    return lanes.warp_index()


def sync() -> None:
    """Waits for every lane of the warp. What any of them wrote before, all of them can read after."""
    barrier("warp")


def shuffle(v: _T, lane: int) -> _T:
    """The value of `v` in the given lane."""
    source = operator.index(lane)
    read = source if 0 <= source < lanes.lane_count() else lanes.lane()
    taken: _T = gathered("taken", "warp", lanes.from_lane(v, read), v, read)
    return taken


def shuffle_up(v: _T, n: int, width: int = 32) -> _T:
    """The value of `v` in the lane `n` below this one, within groups of `width` lanes."""
    return _shuffle_by(lanes.up, v, n, width, lane() - operator.index(n))


def shuffle_down(v: _T, n: int, width: int = 32) -> _T:
    """The value of `v` in the lane `n` above this one, within groups of `width` lanes."""
    return _shuffle_by(lanes.down, v, n, width, lane() + operator.index(n))


def shuffle_xor(v: _T, n: int, width: int = 32) -> _T:
    """The value of `v` in the lane whose number is this one's xor `n`, within groups of `width` lanes."""
    return _shuffle_by(lanes.butterfly, v, n, width, lane() ^ operator.index(n))


def ballot(p: object) -> u32:
    """A mask with a bit set for each lane in which `p` is true, lane 0's the lowest."""
    return across_warp.ballot(u32(bool(p)))


def any(p: object) -> bool:
    """Whether `p` is true in some lane."""
    return bool(ballot(p) != 0)


def all(p: object) -> bool:
    """Whether `p` is true in every lane."""
    return not any(not p)


def match(v: object) -> u32:
    """The mask of the lanes whose `v` equals this one's. It always has this lane's bit, even for a NaN."""
    return across_warp.match(v)


def sum(v: Any) -> Any:
    """The sum of `v` over the warp, in `v`'s type. Bools are counted.

    Tuples are added item by item, and so are records that have no `__add__` of their own.
    """
    return reduce(v, operator.add)


def min(v: _T) -> _T:
    """What Python's `min` gives for the warp's values. So `min((value, index))` also says where the least is."""
    return reduce(v, builtins.min)


def max(v: _T) -> _T:
    """What Python's `max` gives for the warp's values."""
    return reduce(v, builtins.max)


def reduce(v: _T, op: Callable[[Any, Any], Any]) -> _T:
    """All the warp's values combined by `op`, which must be associative but need not be commutative."""
    total: _T = combining.reduce("warp", across_warp.fold, v, op)
    return total


def scan(v: Any, op: Callable[[Any, Any], Any] = operator.add, inclusive: bool = True, initial: Any = 0) -> Any:
    """The values of the lanes up to this one, combined by `op` as in `reduce`.

    An exclusive scan leaves out the lane's own and starts from `initial`, which is all that the first lane gets.
    An inclusive scan ignores `initial`.
    """
    return combining.scan("warp", across_warp.sweep, v, op, inclusive, initial)


def _shuffle_by(instruction: Any, v: _T, n: int, width: int, source: int) -> _T:
    require(width in (1, 2, 4, 8, 16, 32), "a shuffle's `width` must be a constant power of two, up to 32")
    check(n >= 0, ValueError, "cannot shuffle by {} lanes", n)
    control = (32 - int(width)) << 8 | (0 if instruction is lanes.up else 31)
    taken: _T = map_words(lambda word: instruction(word, n, control), v)
    return taken if n < width and (lanes.thread_count() % 32 == 0 or source < lanes.lane_count()) else v
