"""All the blocks of a launch."""

from rutile.language import block, cluster, thread
from rutile.language.coordinates import Coordinates
from rutile.language.primitives import barrier, coordinate, require

__all__ = ["dim", "stride", "sync"]

dim = Coordinates(lambda axis: coordinate("grid", axis))
"""The grid's shape in blocks."""


def stride(n: int) -> range:
    """This thread's share of `range(n)`, so that a 1-D grid of any size covers it."""
    return range(thread.index_1d(), n, dim.x * block.dim.x)


def sync() -> None:
    """Waits for every thread of the grid. What any of them wrote before, all of them can read after.

    It makes the launch cooperative: all its blocks run at once, so the grid must fit on the device.
    `launch.resident_blocks(...)` says how many do.
    """
    require(
        cluster.size() == 1,
        "a kernel with clusters cannot call `grid.sync()`: "
        "wait with `cluster.sync()`, use two launches, or leave out the `cluster=` option",
    )
    barrier("grid")
