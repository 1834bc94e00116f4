"""The threads that share memory and barriers."""

from typing import Any

from rutile.language.annotations import MutArray
from rutile.language.coordinates import Coordinates
from rutile.language.primitives import allocate, barrier, block_extent, coordinate

__all__ = ["dim", "idx", "shared", "sync"]

idx = Coordinates(lambda axis: coordinate("block", axis))
"""The block's index in the grid."""

dim = Coordinates(block_extent)
"""The block's shape in threads, a constant."""


def sync() -> None:
    """Waits for every thread of the block. What any of them wrote before, all of them can read after."""
    barrier("block")


def shared(shape: int | tuple[int, ...], dtype: Any, fill: Any = None) -> MutArray[Any]:
    """An array of constant shape that the block's threads share: one for each call site and chain of calls.

    Its contents are unset, unless `fill` is given: then the whole block sets them together, and the call is a `sync()`.
    """
    array: MutArray[Any] = allocate("shared", shape, dtype)
    if fill is not None:
        sync()  # in a loop, the last turn's readers may still be at work
        for position in range(thread_rank(), array.size, thread_count()):
            array[_unravel(position, array.shape)] = fill
        sync()
    return array


def thread_count() -> int:
    return dim.x * dim.y * dim.z


def thread_rank() -> int:
    """The thread's position in its block, counting x fastest."""
    x: int = coordinate("thread", 0)
    y: int = coordinate("thread", 1)
    z: int = coordinate("thread", 2)
    return (z * dim.y + y) * dim.x + x


def _unravel(position: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (*_unravel(position // shape[-1], shape[:-1]), position % shape[-1]) if shape else ()
