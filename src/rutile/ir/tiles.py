"""The ops of a tile kernel, between the front end and `tile/mapping`. No later phase meets them.

Such a kernel is what one program does. A value that stands for a tile has its elements' type, and is told apart only by
where it comes from. A number serves as a tile of any shape, and a complex tile is two values.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, NamedTuple

from rutile.ir.ops import Effect, Op

Shape = tuple[int, ...]


class Picking(NamedTuple):
    """Where each element of a new tile is in an old one."""

    shape: Shape
    source: Shape
    axes: tuple[int | None, ...] | None  # the old axis that each new one runs along. None reshapes, in C order.
    starts: tuple[int, ...] = ()  # along each old axis
    steps: tuple[int, ...] = ()  # for each new axis

    @property
    def is_whole(self) -> bool:
        """Whether it only reorders axes, and adds or drops those of one element."""
        if self.axes is None or any(step != 1 for step in self.steps):
            return False
        kept = {axis: extent for axis, extent in zip(self.axes, self.shape, strict=True) if axis is not None}
        return all(kept.get(axis, 1) == extent for axis, extent in enumerate(self.source))

    @property
    def moves_nothing(self) -> bool:
        """Whether it only adds or drops axes of one element."""
        kept = [axis for axis in self.axes or () if axis is not None]
        return self.is_whole and kept == sorted(kept)


class Position(Op):
    """Gives the program's number. Programs count the pieces of each output in C order."""


class Item(Op):
    """Gives the number in each operand, a tile of one element."""


@dataclass(eq=False, repr=False, kw_only=True)
class TileOp(Op):
    shape: Shape  # of each result


class Counting(TileOp):
    """Gives 0, 1, 2 and so on along its one axis."""


class Apply(TileOp):
    """Runs its region, like a `Scope`, for each place. The parameters are the operands' elements, broadcast."""


@dataclass(eq=False, repr=False, kw_only=True)
class Pick(TileOp):
    picking: Picking


@dataclass(eq=False, repr=False, kw_only=True)
class Fold(TileOp):
    """Operands: a tile of the shape `source`, and an identity. The region combines two elements, the earlier first.

    It is associative and commutative. A scan gives every inclusive prefix along the axis, and a reduction the last.
    """

    source: Shape
    axis: int
    is_scan: bool


@dataclass(eq=False, repr=False, kw_only=True)
class Product(TileOp):
    """Operands: real matrices `a`, `b` and `total`. Gives `a @ b + total`, computed in the type of `total`."""

    depth: int


@dataclass(eq=False, repr=False, kw_only=True)
class Transfer(TileOp):
    """Of a piece of an array. Operands: its index, the parts of a number, and all the values in the view."""

    view: Any  # the front end's
    is_piece: bool  # the piece is the program's own, in an output

    @property
    def number(self) -> slice:
        """Among the operands."""
        return slice(len(self.shape), len(self.shape) + self.view.dtype.part_count)


class Read(Transfer):
    """The number stands for what lies beyond the array's edges."""

    declared_effects = Effect.READS


class Write(Transfer):
    """The number is the tile. What lies beyond the array's edges is left out."""

    declared_effects = Effect.WRITES
