"""What a proof assumes about a launch.

A proof is guided by the launch that asks for it, and assumes only what that launch meets. So its premises never
contradict each other. It then serves every later launch that meets them too.
"""

from collections.abc import Sequence
from typing import NamedTuple

from rutile.ir import ops
from rutile.ir.types import Scalar
from rutile.ir.values import Parameter
from rutile.prove.algebra import integers, intervals, logic
from rutile.prove.algebra.intervals import Interval
from rutile.prove.algebra.rewriting import show
from rutile.prove.algebra.terms import Term, Unknown, subterms

Numbers = Sequence[object]
"""A launch's grid, then the extents of its arrays, then its scalars."""

LEAST_ENTRY_LIMIT = 1024
"""A proof may limit the entries of `Distinct` and `Ascending` arrays, but to no less than this."""

_MOST_BLOCKS = 2**31


class Given(NamedTuple):
    """The meaning of an unknown that is one of the launch's numbers."""

    position: int


class Entry(NamedTuple):
    """The meaning of an unknown that is an entry of a `Distinct` or `Ascending` array."""

    promise: str
    position: int
    length: Term


class Bounds:
    """The ranges of terms in one launch."""

    def __init__(self, numbers: Numbers, entry_limit: int | None) -> None:
        self._numbers, self._entry_limit = numbers, entry_limit
        self._known: dict[Term, Interval] = {}

    def __getitem__(self, root: Term) -> Interval:
        known = self._known
        pending = [root]
        while pending:
            term = pending[-1]
            operands = term.data.hull if term.op == "apply" else term.args
            if missing := [operand for operand in operands if operand not in known]:
                pending += missing
                continue
            ranges = [known[operand] for operand in operands]
            low, high = (
                self._unknown(term.data, ranges) if term.op == "apply" else intervals.of(term.op, term.data, ranges)
            )
            known[pending.pop()] = max(low, term.low), min(high, term.high)
        return known[root]

    def _unknown(self, unknown: Unknown, hull: Sequence[Interval]) -> Interval:
        if isinstance(unknown.meaning, Given):
            number = int(self._numbers[unknown.meaning.position])  # type: ignore[call-overload]
            return number, number
        if isinstance(unknown.meaning, Entry) and self._entry_limit:
            return -self._entry_limit, self._entry_limit
        return intervals.hull(hull) if hull else (unknown.low, unknown.high)


class Premises:
    def __init__(self, kernel: ops.Kernel, numbers: Numbers, pinned: frozenset[int], limits_entries: bool) -> None:
        extents = [extent for array in kernel.arrays for extent in array.shape]
        self._positions = {parameter: at for at, parameter in enumerate([*extents, *kernel.scalars], 3)}
        self._first_scalar = 3 + len(extents)
        self._numbers, self._pinned, self.limits_entries = numbers, pinned, limits_entries
        self.bounds = Bounds(numbers, LEAST_ENTRY_LIMIT if limits_entries else None)
        self.names: dict[int, str] = {}  # of each number that the proof looks at
        self.ranges: dict[int, Interval] = {}  # those that are narrower than any launch must meet
        self.slacks: dict[Term, str] = {}  # terms that must not be negative, each with how to say so
        self.exact: dict[tuple[Term, Scalar], None] = {}  # terms that must fit types

    def grid_extent(self, axis: int) -> Term:
        is_one = self._numbers[axis] == 1
        return self._given(axis, f"grid.dim.{'xyz'[axis]}", (1, _MOST_BLOCKS), (1, 1) if is_one else None)

    def parameter(self, parameter: Parameter, widest: Interval) -> Term:
        """A scalar keeps its sign, which stands in for guessing at `step > 0`. A flag keeps its value."""
        position = self._positions[parameter]
        narrowed = None
        if position >= self._first_scalar:
            number = int(self._numbers[position])  # type: ignore[call-overload]
            narrowed = (widest[0], -1) if number < 0 else (min(number, 1), widest[1])
            narrowed = (number, number) if parameter.type is Scalar.BOOL else narrowed
        elif self._numbers[position]:
            narrowed = 1, widest[1]
        return self._given(position, parameter.name, widest, narrowed)

    def _given(self, position: int, name: str, widest: Interval, narrowed: Interval | None) -> Term:
        if position in self._pinned:
            narrowed = (int(self._numbers[position]),) * 2  # type: ignore[call-overload]
        self.names[position] = name
        if narrowed and narrowed != widest:
            self.ranges[position] = narrowed
        return Unknown(name, "parameter", *(narrowed or widest), meaning=Given(position))()

    def fits(self, term: Term, type: Scalar) -> bool:
        """Whether the term cannot overflow, in this launch at least. If so, the proof may rely on that."""
        if intervals.fits((term.low, term.high), type.limits):
            return True
        if not intervals.fits(self.bounds[term], type.limits):
            return False
        self.exact[term, type] = None
        return True

    def fit(self, term: Term, type: Scalar) -> Term:
        """The term as a value of the type."""
        if self.fits(term, type):
            return term
        plain = integers.unwrapped(term, type)
        return plain if self.fits(plain, type) else integers.wrap(plain, type)

    def assume(self, slack: Term) -> None:
        assert self.bounds[slack][0] >= 0
        self.slacks[slack] = show(logic.nonnegative(slack))


def positions_in(terms: Sequence[Term]) -> frozenset[int]:
    """Which of the launch's numbers the terms mention."""
    meanings = (term.data.meaning for term in subterms(terms) if term.op == "apply")
    return frozenset(meaning.position for meaning in meanings if isinstance(meaning, Given))
