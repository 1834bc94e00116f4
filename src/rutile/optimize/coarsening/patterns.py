"""How well the addresses of a kernel's accesses suit a group."""

import enum
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.optimize.coarsening.questions import Questions
from rutile.optimize.coarsening.terms import Lanes, Term, is_uniform
from rutile.optimize.layouts import WIDEST_ACCESS, Layout

_LARGEST_PIXEL = 8  # bytes in a row that is loaded like one element

Element = tuple[Term, ...]
"""An index for each axis."""


class Pattern(enum.Enum):
    """Of the lanes in one row of a group."""

    SHARED = enum.auto()  # they touch one element
    PACKED = enum.auto()  # they make up vectors
    MASKED = enum.auto()  # they would, but each has a condition of its own
    ADJACENT = enum.auto()  # they lie side by side, but are not known to be aligned
    GATHERED = enum.auto()  # data decides, so no grouping is better than another
    TRANSPOSED = enum.auto()  # they lie far apart, and those of the next row lie beside them
    SCATTERED = enum.auto()  # they lie apart


class Use(NamedTuple):
    pattern: Pattern
    is_store: bool
    in_loop: bool  # it moves with the turns of a loop that the group agrees on
    numbers: int  # how many the group moves


class Uses:
    def __init__(self, questions: Questions, layouts: Mapping[Allocation, Layout], columns: int, row: Term) -> None:
        self._questions, self._layouts, self._columns, self._row = questions, layouts, columns, row
        self.noted: list[Use] = []
        self.counters: list[Term] = []  # of the enclosing loops that the group agrees on

    def note(self, op: ops.Access, elements: Sequence[Element], flags: Lanes, count: int) -> None:
        if isinstance(op.array, Allocation) and op.array in self._layouts:
            pattern = self._pattern(op, self._layouts[op.array], elements[: self._columns])
            pattern = Pattern.MASKED if pattern is Pattern.PACKED and not is_uniform(flags) else pattern
            in_loop = any(index.newest >= counter.newest for index in elements[0] for counter in self.counters)
            self.noted.append(Use(pattern, isinstance(op, ops.Store), in_loop, count))

    def count(self, *patterns: Pattern, is_store: bool | None = None, in_loop: bool | None = None) -> int:
        return sum(
            use.pattern in patterns and is_store in (None, use.is_store) and in_loop in (None, use.in_loop)
            for use in self.noted
        )

    def _pattern(self, op: ops.Access, layout: Layout, line: Sequence[Element]) -> Pattern:
        first, size = line[0], op.array.array_type.element.size
        moving = [axis for axis in range(-len(first), 0) if any(other[axis] is not first[axis] for other in line)]
        if not moving:
            return Pattern.SHARED
        indices = [element[moving[0]] for element in line]
        step = abs(indices[1].offset - indices[0].offset) if all(i.base is indices[0].base for i in indices) else None
        if moving == [-1] and layout.is_dense and step in (1, 1 + isinstance(op, ops.Load)):
            is_packed = self._is_packed(op, indices, size, layout.alignment)
            return Pattern.PACKED if is_packed else Pattern.ADJACENT if step == 1 else Pattern.SCATTERED
        pixel = layout.short_row * size
        if moving == [-2] and step == 1 and isinstance(op, ops.Load) and 0 < pixel <= _LARGEST_PIXEL:
            return Pattern.PACKED if self._is_packed(op, indices, pixel, layout.flat_alignment) else Pattern.ADJACENT
        if step is None and not all(first[axis].is_positional for axis in moving):
            return Pattern.GATHERED
        if step is None and layout.is_dense and all(_is_divided(first[axis]) for axis in moving):
            return Pattern.ADJACENT
        follows_rows = layout.is_dense and bool(self._row.parts) and self._row.parts[0] in first[-1].parts
        return Pattern.TRANSPOSED if follows_rows else Pattern.SCATTERED

    def _is_packed(self, op: ops.Access, indices: Sequence[Term], size: int, alignment: int) -> bool:
        """A load may start anywhere in an aligned run."""
        width = math.gcd(WIDEST_ACCESS, len(indices) * size)
        run = width // math.gcd(width, size)  # how many elements it takes to be aligned again
        is_whole = isinstance(op, ops.Load) or min(index.offset for index in indices) % run == 0
        return is_whole and alignment >= width and self._questions.is_multiple(indices[0].base, run)


def _is_divided(index: Term) -> bool:
    """Whether it comes of a quotient or a remainder, which move by 1 or not at all from most lanes to the next."""
    kinds: list[ops.BinaryKind] = ["floordiv", "mod", "shr", "and"]
    return any(part.is_result_of(kind) and abs(factor) == 1 for part, factor in index.parts for kind in kinds)
