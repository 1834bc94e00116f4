"""Finds the loads that can run ahead of the crew, into the slots of pipelines.

Such a load feeds only products, and neither its place nor whether it runs depends on any tile. The crew holds its
slot from the first to the last op of the load's region that uses it.
"""

import math
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from rutile.frontend.casts import known_integer
from rutile.frontend.values import Number, View
from rutile.ir import analysis, ops, tiles
from rutile.ir.values import Allocation, Const, Value
from rutile.language.tensor.instructions import WORD_BYTES
from rutile.language.tensor.tiles import CELL_ROWS, CHUNK_BYTES
from rutile.tile.mapping import layouts
from rutile.tile.mapping.spreading import Spreading
from rutile.tile.mapping.survey import Survey

_MOST_STAGES = 6

Order = Literal["C", "F"]


class Matrix(NamedTuple):
    """A transfer whose tile has two long axes."""

    op: tiles.Transfer
    axes: tuple[int, int]
    order: Order  # in shared memory
    by_tma: bool

    @property
    def shape(self) -> tuple[int, int]:
        return self.op.shape[self.axes[0]], self.op.shape[self.axes[1]]

    @property
    def size_in_bytes(self) -> int:
        return math.prod(self.shape) * int(self.op.view.dtype.part.size)


class Use(NamedTuple):
    product: tiles.Product
    side: int
    is_transposed: bool


@dataclass(eq=False)
class Feed:
    """The loads of one pipeline."""

    first: ops.Op
    last: ops.Op
    is_in_a_loop: bool
    matrices: list[Matrix]


def matrix_of(survey: Survey, op: tiles.Transfer, order: Order | None = None) -> Matrix | None:
    view, axes = op.view, [axis for axis, extent in enumerate(op.shape) if extent > 1]
    array = view.base.machine
    if len(axes) != 2 or view.within or not isinstance(array, Allocation) or array.array_type.space != "global":
        return None
    order = order or ("F" if survey.fastest_axis(view) == axes[0] else "C")
    form, inner = survey.form_of(view), view.axes[axes[order == "C"]]
    has_tma = survey.architecture.capability >= 90 and array.array_type.element == view.dtype.element
    by_tma = has_tma and form == (inner, True) and all(_is_whole(view, array, axis) for axis in axes)
    return Matrix(op, (axes[0], axes[1]), order, by_tma)


def _is_whole(view: View, array: Allocation, axis: int) -> bool:
    extent, own = view.shape[axis], view.axes[axis]
    has_extent = isinstance(extent, Number) and extent.machine[0] is array.shape[own]
    return has_extent and known_integer(view.origin[own]) == 0 and known_integer(view.steps[axis]) == 1


class Staging:
    def __init__(self, survey: Survey, spreading: Spreading) -> None:
        self._survey, self._spreading = survey, spreading
        self.opaque: set[ops.Op] = set()  # control that depends on tiles, which the loaders pass over
        self._unknown = set(survey.shapes)
        self._find_unknowns()
        self.operands: dict[tuple[ops.Op, int], tuple[ops.Op, bool]] = {}  # by product and side: a load, if transposed
        self.skipped: set[ops.Op] = set()  # the loads and their transposes, which leave nothing in registers
        feeds: dict[tuple[ops.Op, ops.Op], Feed] = {}
        for read in (op for op in survey.everything if isinstance(op, tiles.Read)):
            if found := self._stage(read):
                matrix, (first, last) = found
                feed = feeds.setdefault((first, last), Feed(first, last, survey.is_in_a_loop(read), []))
                feed.matrices.append(matrix)
        self.feeds = list(feeds.values())

    def stages(self, room: int) -> dict[Feed, int]:
        """As many as fit in so many bytes. Beside loads in a loop, the others get one."""
        sizes = {feed: sum(matrix.size_in_bytes for matrix in feed.matrices) for feed in self.feeds}
        deep = [feed for feed in self.feeds if feed.is_in_a_loop] or self.feeds
        room -= sum(size for feed, size in sizes.items() if feed not in deep)
        most = _MOST_STAGES if any(feed.is_in_a_loop for feed in deep) else 2
        count = min(max(room // max(sum(sizes[feed] for feed in deep), 1), 1), most)
        return {feed: count if feed in deep else 1 for feed in self.feeds}

    def _find_unknowns(self) -> None:
        survey, unknown, size = self._survey, self._unknown, -1
        while size != (size := len(unknown) + len(self.opaque)):
            for op in survey.everything:
                unknown.update(destination for source, destination in analysis.flows(op) if source in unknown)
                deciders = (
                    op.operands[:3] if isinstance(op, ops.For) else [] if isinstance(op, ops.Loop) else op.operands
                )
                if op in self.opaque or isinstance(op, tiles.Item) or not unknown.isdisjoint(deciders):
                    unknown.update(op.results)
                    self.opaque.update([op] if op.regions else [])
                if isinstance(op, ops.Jump):
                    outer = list(survey.around(op))
                    if not self.opaque.isdisjoint(outer[: outer.index(op.target)]):
                        self.opaque.add(op.target)

    def _stage(self, read: tiles.Read) -> tuple[Matrix, tuple[ops.Op, ops.Op]] | None:
        survey, (fill, *_) = self._survey, read.operands[read.number]
        has_zeros = isinstance(fill, Const) and fill.literal == 0 and math.copysign(1, fill.literal) > 0
        is_known = self._unknown.isdisjoint(read.operands) and self.opaque.isdisjoint(survey.around(read))
        if read.is_piece or not (has_zeros and is_known and len(read.results) == 1):
            return None
        passed: list[ops.Op] = [read]
        found = list(self._uses(read.results[0], False, passed))
        uses = [use for use in found if use]
        orders = {order for use in uses if (order := self._order_for(use))}
        if len(uses) < max(len(found), 1) or len(orders) > 1:
            return None
        if not (matrix := matrix_of(survey, read, next(iter(orders), None))):
            return None
        self.skipped.update(passed)
        self.operands.update({(use.product, use.side): (read, use.is_transposed) for use in uses})
        holders = {op for use in uses for op in (use.product, *survey.around(use.product))}
        parent = survey.parents.get(read)
        region = next(each for each in (parent.regions if parent else [survey.kernel.body]) if read in each.ops)
        using = [op for op in region.ops if op in holders]
        return matrix, (using[0], using[-1])

    def _uses(self, value: Value, is_transposed: bool, passed: list[ops.Op]) -> Iterator[Use | None]:
        """None for each use that needs registers."""
        for op in dict.fromkeys(self._survey.users[value]):
            if isinstance(op, tiles.Pick) and op.picking.is_whole:
                passed.append(op)
                yield from self._uses(op.results[0], is_transposed == op.picking.moves_nothing, passed)
            elif isinstance(op, tiles.Product) and op.operands[2] is not value and self._can_read_slots(op):
                yield from (Use(op, side, is_transposed) for side in (0, 1) if op.operands[side] is value)
            else:
                yield None

    def _can_read_slots(self, op: tiles.Product) -> bool:
        """A slot has no room for padding, and its lines are whole chunks in either order."""
        if op in self._spreading.groups:
            return True
        sizes = [operand.scalar_type.size for operand in op.operands[:2]]
        step = max(CHUNK_BYTES // min(sizes), CELL_ROWS)
        is_exact = tuple(map(layouts.cover, self._spreading.of_product(op).axes)) == op.shape
        return is_exact and max(sizes) <= WORD_BYTES and not any(extent % step for extent in (*op.shape, op.depth))

    def _order_for(self, use: Use) -> Order | None:
        """`wgmma` reads bytes only along the inner axis."""
        groups = self._spreading.groups.get(use.product)
        if not groups or groups.warps == 1 or use.product.operands[0].scalar_type.size > 1:
            return None
        return "F" if bool(use.side) != use.is_transposed else "C"

    def by_op(self) -> tuple[dict[ops.Op, list[Feed]], dict[ops.Op, list[Feed]]]:
        """The feeds whose slot is taken before each op, and given back after it."""
        before, after = defaultdict(list), defaultdict(list)
        for feed in self.feeds:
            before[feed.first].append(feed)
            after[feed.last].append(feed)
        return before, after
