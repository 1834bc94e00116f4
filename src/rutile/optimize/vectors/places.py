"""Where each access lies in its array: whether two may touch the same byte, and how one is aligned."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rutile.ir import analysis, ops
from rutile.ir.types import SHARED_SPACES
from rutile.ir.values import Allocation, Value
from rutile.optimize.layouts import WIDEST_ACCESS, Layout
from rutile.optimize.polynomials import Polynomial
from rutile.optimize.premises import Premises
from rutile.optimize.vectors.congruences import Congruences

_ZERO = Polynomial.of(0)
_SHARED = Layout(is_dense=True, alignment=WIDEST_ACCESS, is_compact=True)
_FARTHEST = 2**29  # constants that differ by less than twice this cannot be congruent, even to each other's neighbours


class Place(NamedTuple):
    """A *line* is bytes that are known to be adjacent: short rows end to end, a dense row, or one element."""

    array: Value
    line: tuple[Polynomial, ...]  # the indices that choose it
    base: Polynomial  # the index along the line, but for a constant
    element: int  # in bytes from the base, as are the rest
    start: int
    stop: int

    def may_overlap(self, other: "Place") -> bool:
        """For two in arrays that may be one, and that is written: so different indices of it share no byte."""
        if self.array is not other.array:
            return True
        if self.base == other.base and (self.stop <= other.start or other.stop <= self.start):
            return False
        distances = (a - b for a, b in zip(self.line, other.line, strict=True) if a != b)
        return not any(distance.is_constant and abs(distance.offset) < _FARTHEST for distance in distances)


class Places:
    def __init__(self, kernel: ops.Kernel, premises: Premises, layouts: Mapping[Allocation, Layout]) -> None:
        self.origins = analysis.Origins(kernel)
        self.forms = Congruences(kernel, premises, self.origins)
        self._layouts = layouts

    def is_tracked(self, op: ops.Op) -> bool:
        """Local arrays are left to become registers, and tables to be read as operands."""
        if not isinstance(op, ops.Load | ops.Store | ops.VectorAccess):
            return False
        array = op.array.array_type
        has_rows = array.rank > 1 if array.space == "cluster" else array.space in ("global", "shared")
        return has_rows and bool(self.origins[op.array])

    def _layouts_of(self, array: Value) -> list[Layout]:
        return [self._layouts.get(origin, _SHARED) for origin in self.origins[array]]

    def short_row(self, array: Value) -> int:
        """The length of its rows, if they lie end to end; else 0."""
        lengths = {layout.short_row for layout in self._layouts_of(array)}
        return lengths.pop() if len(lengths) == 1 else 0

    def of(self, op: ops.Access) -> Place:
        layouts, element = self._layouts_of(op.array), op.array.array_type.element
        is_compact = all(layout.is_compact for layout in layouts)
        line = [self.forms[index].low if is_compact else self.forms[index].exact for index in op.indices]
        along = line.pop() if line and all(layout.is_dense for layout in layouts) else _ZERO
        if length := self.short_row(op.array):
            along += line.pop() * length
        count = along.offset if abs(along.offset) < _FARTHEST else 0
        if isinstance(op, ops.VectorAccess):
            start, size = op.start, op.size
        else:
            start, size = element.fields[op.field].offset, op.type.size
        at = count * element.size
        return Place(op.array, tuple(line), along - count, at, at + start, at + start + size)

    def is_aligned(self, place: Place, size: int) -> bool:
        """Whether the address of its base is a multiple of the size."""
        array = place.array.array_type
        if array.space in SHARED_SPACES:
            offsets = [self._shared_offset(place, origin.own_shape) for origin in self.origins[place.array]]
            return self.forms.divides(size, offsets)
        layouts = self._layouts_of(place.array)
        if self.short_row(place.array):
            alignments = [layout.flat_alignment for layout in layouts]
        else:  # where it is one of several that are not all dense, a dense last axis too chooses the line
            step = array.element.size * (len(place.line) == array.rank)
            alignments = [math.gcd(layout.alignment, step * layout.is_dense) for layout in layouts]
        return min(alignments) >= size and self.forms.divides(size, [place.base * array.element.size])

    def _shared_offset(self, place: Place, shape: Sequence[Value]) -> Polynomial:
        offset, line = _ZERO, place.line[1:] if place.array.array_type.space == "cluster" else place.line
        for index, extent in zip(line, shape[1:], strict=True):
            offset = (offset + index) * self.forms[extent].exact
        return (offset + place.base) * place.array.array_type.element.size
