"""What a proof leaves behind: which launches it holds for, and what the kernel must check for it as it runs.

It is plain data, which can be saved as JSON and tested against a launch without the prover.
"""

from __future__ import annotations

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rutile.ir.types import Scalar
from rutile.prove.algebra import intervals, meanings
from rutile.prove.algebra.intervals import Interval
from rutile.prove.tickets import TicketCheck

Numbers = Sequence[Any]
"""A launch's grid, then the extents of its arrays, then its scalars."""

LEAST_ENTRY_LIMIT = 1024
"""A proof may limit the entries of `Distinct` and `Ascending` arrays, but to no less than this."""

_REMEMBERED_LAUNCHES = 256

_Box = Mapping[int, Interval]
"""Launches, by the range of the number at each position."""


class Step(NamedTuple):
    """A term of the prover's, over earlier steps.

    Three operations are its own. `given` is the launch's number at the position `data`. `entry`, of a validated array,
    and `unknown` lie among the values that their operands can take, if they have any.
    """

    op: str
    data: Any  # for a `wrap`, the type's name; for a `lookup`, the table's entries
    operands: Sequence[int]
    low: int  # in any launch that meets the proof's ranges and slacks
    high: int


class Coverage(NamedTuple):
    """The proof holds for a launch, if the entries of its validated arrays are within this of 0."""

    entry_limit: int | None


@dataclass(eq=False)
class Proof:
    positions: Sequence[int]  # of the launch's numbers that it reads
    ranges: Sequence[Sequence[int]]  # a position, and the least and the most that its number may be
    slack_steps: Sequence[Step]
    slacks: Sequence[int]  # steps that must not be negative
    fit_steps: Sequence[Step]
    fits: Sequence[Sequence[int]]  # a step, and the least and the most that it may be
    limits_entries: bool
    tickets: tuple[TicketCheck, ...]
    preconditions: Sequence[str]  # in words
    _known: dict[tuple[Any, ...], Coverage | None] = field(default_factory=dict, init=False, repr=False)

    def as_data(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @classmethod
    def from_data(cls, data: Mapping[str, Any]) -> Proof:
        steps = {name: [Step(*step) for step in data[name]] for name in ("slack_steps", "fit_steps")}
        return cls(**{**data, **steps, "tickets": tuple(TicketCheck(*ticket) for ticket in data["tickets"])})

    def cover(self, numbers: Numbers) -> Coverage | None:
        values = tuple([numbers[position] for position in self.positions])
        try:
            return self._known[values]
        except KeyError:
            if len(self._known) >= _REMEMBERED_LAUNCHES:
                self._known.clear()
            coverage = self._known[values] = self._coverage(self._point(numbers))
            return coverage

    def reach(self, numbers: Numbers, free: Collection[int]) -> dict[int, Interval]:
        """For a launch that it covers, how far the numbers at some positions may move, all at once, with that
        launch's coverage still holding. It leaves out those that it does not read.
        """
        coverage, box = self.cover(numbers), self._point(numbers)
        assert coverage
        moving = [position for position in self.positions if position in free]
        for bits in (1, 4, 8, 12, 16, 20, 24, 28, 30, 32, 40, 48, 56, 62, 65):
            for position in moving:
                number, (least, most) = int(numbers[position]), self._limits(position)
                for end in (max(number - 2**bits, least), min(number + 2**bits, most)):
                    wider = box | {position: intervals.hull([box[position], (end, end)])}
                    if wider != box and self._admits(wider) and self._fits(wider, coverage.entry_limit):
                        box = wider
        return {position: box[position] for position in moving}

    def _limits(self, position: int) -> Interval:
        return next(((low, high) for at, low, high in self.ranges if at == position), (-(2**63), 2**64 - 1))

    def _point(self, numbers: Numbers) -> dict[int, Interval]:
        return {position: (int(numbers[position]),) * 2 for position in self.positions}

    def _coverage(self, box: _Box) -> Coverage | None:
        if not self._admits(box):
            return None
        fits = functools.partial(self._fits, box)
        if fits(None):
            return Coverage(None)
        if not self.limits_entries or not fits(LEAST_ENTRY_LIMIT):
            return None
        low, high = LEAST_ENTRY_LIMIT, 2**64
        while high - low > max(low >> 12, 1):  # the largest limit that does, or near enough
            middle = (low + high) // 2 if high < 4 * low else 1 << (low.bit_length() + high.bit_length()) // 2 - 1
            low, high = (middle, high) if fits(middle) else (low, middle)
        return Coverage(low)

    def _admits(self, box: _Box) -> bool:
        """The steps' own ranges are of no use here, since they take the answer for granted."""
        if not all(low <= box[position][0] and box[position][1] <= high for position, low, high in self.ranges):
            return False
        known: list[Interval] = []
        for step in self.slack_steps:
            known.append(box[step.data] if step.op == "given" else _range(step, [known[at] for at in step.operands]))
        return all(known[slack][0] >= 0 for slack in self.slacks)

    def _fits(self, box: _Box, entry_limit: int | None) -> bool:
        known: list[Interval] = []
        for step in self.fit_steps:
            operands = [known[at] for at in step.operands]
            if step.op == "given":
                low, high = box[step.data]
            elif step.op == "entry" and entry_limit:
                low, high = -entry_limit, entry_limit
            elif step.op in ("entry", "unknown"):
                low, high = intervals.hull(operands) if operands else (step.low, step.high)
            elif step.op == "lookup" and operands[0] == self.fit_steps[step.operands[0]][-2:]:
                low, high = step.low, step.high  # which saves reading a long table
            else:
                low, high = _range(step, operands)
            known.append((max(low, step.low), min(high, step.high)))
        return all(low <= known[at][0] and known[at][1] <= high for at, low, high in self.fits)


def _range(step: Step, operands: Sequence[Interval]) -> Interval:
    """Exact where each operand has one value."""
    if step.op == "lookup":
        return intervals.of_entries(step.data, operands[0])
    data = Scalar[step.data] if step.op == "wrap" else step.data
    if step.op != "sum" and all(low == high for low, high in operands):
        return (int(meanings.of(step.op, data, [low for low, _ in operands])),) * 2
    return intervals.of(step.op, data, operands)
