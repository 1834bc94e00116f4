"""Where a thread stands in its block and its warp, and the instructions that move words between lanes."""

from typing import Any

from rutile.ir.ops import Effect
from rutile.language.declare import intrinsic
from rutile.language.numbers import u32
from rutile.language.primitives import block_extent, coordinate, exchange, map_words


def thread_count() -> int:
    count: int = block_extent(0) * block_extent(1) * block_extent(2)
    return count


def thread_rank() -> int:
    """The thread's position in its block, counting x fastest."""
    x, y, z = coordinate("thread", 0), coordinate("thread", 1), coordinate("thread", 2)
    rank: int = (z * block_extent(1) + y) * block_extent(0) + x
    return rank


def lane() -> int:
    return thread_rank() % 32


def warp_index() -> int:
    return thread_rank() // 32


def warp_count() -> int:
    return (thread_count() + 31) // 32


def most_lanes() -> int:
    """The size of the block's first warp, a constant."""
    return min(thread_count(), 32)


def lane_count() -> int:
    """The size of this thread's warp: a block's last may be short."""
    if thread_count() % most_lanes() == 0:
        return most_lanes()
    return 32 if warp_index() < thread_count() // 32 else thread_count() % 32


def from_lane(v: Any, source: int) -> Any:
    """`v` in that lane. Here and in the next two, the result means nothing if there is no such lane."""
    return map_words(lambda word: exchange(word, source), v)


def from_below(v: Any, distance: int) -> Any:
    return map_words(lambda word: up(word, u32(distance), u32(0)), v)


def from_above(v: Any, distance: int) -> Any:
    return map_words(lambda word: down(word, u32(distance), u32(31)), v)


def _from_own_group(word: u32, source: int, control: u32) -> u32:
    """Bits 8 to 12 of PTX's control operand pick the bits of a lane's number that name its group."""
    taken: u32 = exchange(word, lane() if (source ^ lane()) & (int(control) >> 8 | -32) else source)
    return taken


@intrinsic("shfl.sync.up.b32 $0, $1, $2, $3, -1;", effects=Effect.CONVERGENT)
def up(word: u32, n: u32, control: u32) -> u32:
    return _from_own_group(word, lane() - int(n), control)


@intrinsic("shfl.sync.down.b32 $0, $1, $2, $3, -1;", effects=Effect.CONVERGENT)
def down(word: u32, n: u32, control: u32) -> u32:
    return _from_own_group(word, lane() + int(n), control)


@intrinsic("shfl.sync.bfly.b32 $0, $1, $2, $3, -1;", effects=Effect.CONVERGENT)
def butterfly(word: u32, n: u32, control: u32) -> u32:
    return _from_own_group(word, lane() ^ int(n), control)


def fill_together(array: Any, value: Any) -> None:
    """Each thread of the block sets its share of the elements."""
    for position in range(thread_rank(), array.size, thread_count()):
        array[_unravel(position, array.shape)] = value


def _unravel(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*_unravel(position // shape[-1], shape[:-1]), position % shape[-1]) if shape else ()
