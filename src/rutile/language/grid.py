"""All the blocks of a launch."""

from rutile.language import block, thread
from rutile.language.coordinates import Coordinates
from rutile.language.primitives import coordinate

__all__ = ["dim", "stride"]

dim = Coordinates(lambda axis: coordinate("grid", axis))
"""The grid's shape in blocks."""


def stride(n: int) -> range:
    """This thread's share of `range(n)`, so that a 1-D grid of any size covers it."""
    return range(thread.index_1d(), n, dim.x * block.dim.x)
