"""How well the addresses of a kernel's accesses suit a group."""

import enum
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rutile.ir import ops
from rutile.ir.values import Allocation
from rutile.optimize.coarsening.questions import Questions
from rutile.optimize.coarsening.terms import Lanes, Term, is_uniform
from rutile.optimize.layouts import WIDEST_ACCESS, Layout

Element = tuple[Term, ...]
"""An index for each axis."""


class Pattern(enum.Enum):
    """Of the lanes in one row of a group."""

    SHARED = enum.auto()  # they touch one element
    PACKED = enum.auto()  # they make up vectors
    MASKED = enum.auto()  # they would, but each has a condition of its own
    GATHERED = enum.auto()  # data decides, so no grouping is better than another
    TRANSPOSED = enum.auto()  # they lie far apart, and those of the next row lie beside them
    SCATTERED = enum.auto()  # a warp's accesses lie further apart than they would without grouping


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
        first = line[0]
        if len(set(line)) == 1:
            return Pattern.SHARED
        if all(other[:-1] == first[:-1] and other[-1].base is first[-1].base for other in line):
            if self._is_packed(op, layout, [element[-1] for element in line]):
                return Pattern.PACKED
            if abs(line[1][-1].offset - first[-1].offset) < WIDEST_ACCESS:
                return Pattern.SCATTERED
        if any(a.base is not b.base and not a.is_positional for a, b in zip(first, line[-1], strict=True)):
            return Pattern.GATHERED
        follows_rows = layout.is_dense and bool(self._row.parts) and self._row.parts[0] in first[-1].parts
        return Pattern.TRANSPOSED if follows_rows else Pattern.SCATTERED

    def _is_packed(self, op: ops.Access, layout: Layout, indices: Sequence[Term]) -> bool:
        """A load may start anywhere in an aligned run. With every other element, another access takes the rest."""
        size, count = op.array.array_type.element.size, len(indices)
        low, *_ = offsets = sorted(index.offset for index in indices)
        width = min(WIDEST_ACCESS, count * size & -count * size)
        run = width // min(width, size & -size)  # how many elements it takes to be aligned again
        if (step := offsets[1] - low) not in (1, 2) or offsets != [*range(low, low + step * count, step)]:
            return False
        is_whole = isinstance(op, ops.Load) or low % run < step
        is_aligned = layout.is_dense and layout.alignment >= width
        return is_whole and is_aligned and self._questions.is_multiple(indices[0].base, run)
