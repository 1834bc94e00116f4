"""One thread: where it is, and memory of its own."""

from typing import Any

from rutile.language import block
from rutile.language.annotations import MutArray
from rutile.language.coordinates import Coordinates
from rutile.language.primitives import allocate, coordinate

__all__ = ["idx", "index_1d", "index_2d", "index_3d", "local"]

idx = Coordinates(lambda axis: coordinate("thread", axis))
"""The thread's index in its block."""


def index_1d() -> int:
    """The thread's index in the whole grid, along x."""
    return block.idx.x * block.dim.x + idx.x


def index_2d() -> tuple[int, int]:
    """The thread's (row, column) in the whole grid: its index along y, then x."""
    return block.idx.y * block.dim.y + idx.y, index_1d()


def index_3d() -> tuple[int, int, int]:
    """The thread's (plane, row, column) in the whole grid: its index along z, y, then x."""
    return block.idx.z * block.dim.z + idx.z, *index_2d()


def local(shape: int | tuple[int, ...], dtype: Any) -> MutArray[Any]:
    """An array of constant shape that only this thread sees. Each call zeroes it."""
    array: MutArray[Any] = allocate("local", shape, dtype)
    array[...] = 0
    return array
