"""Blocks that run at the same time, wait for each other, and reach each other's shared memory.

`rt.kernel(cluster=...)` gives the shape of a cluster. Without it each block is a cluster of its own, on any GPU.
"""

from typing import Any

from rutile.language import block
from rutile.language.annotations import MutArray
from rutile.language.coordinates import Coordinates
from rutile.language.lanes import fill_together
from rutile.language.primitives import allocate, barrier, cluster_extent, coordinate

__all__ = ["dim", "idx", "rank", "shared", "size", "sync"]

idx = Coordinates(lambda axis: coordinate("block", axis) // cluster_extent(axis))
"""The cluster's index among those of the grid."""

dim = Coordinates(cluster_extent)
"""The cluster's shape in blocks, a constant."""


def size() -> int:
    """How many blocks the cluster has, a constant."""
    return dim.x * dim.y * dim.z


def rank() -> int:
    """Which block of its cluster this is, counting x fastest."""
    return coordinate("rank", 0) if size() > 1 else 0


def sync() -> None:
    """Waits for every thread of the cluster. What any of them wrote before, all of them can read after."""
    if size() > 1:
        barrier("cluster")
    else:
        block.sync()


def shared(shape: int | tuple[int, ...], dtype: Any, fill: Any = None) -> MutArray[Any]:
    """An array that the cluster's threads share, with a first axis more than `shape`: `array[r]` lies in block `r`.

    `array[cluster.rank()]` is accessed as a `block.shared` array is, and `shape` and `fill` are as for one.
    """
    own = shape if isinstance(shape, tuple | list) else (shape,)
    array: MutArray[Any] = allocate("cluster" if size() > 1 else "shared", (size(), *own), dtype)
    if fill is not None:
        sync()  # in a loop, the last turn's readers may still be at work
        fill_together(array[rank(), ...], fill)
        sync()
    return array
