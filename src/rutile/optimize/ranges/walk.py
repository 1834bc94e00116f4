"""Follows a thread through branches and loops, and keeps the facts of the point that it is at."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple, TypeVar

from rutile.ir import ops
from rutile.ir.types import Scalar
from rutile.ir.values import FALSE, TRUE, Fixed, Value
from rutile.optimize.polynomials import Atom, Polynomial
from rutile.optimize.premises import Premises
from rutile.optimize.ranges.forms import Forms, Path
from rutile.optimize.ranges.invariants import Carried, Guess
from rutile.optimize.ranges.reasoning import Reasoner
from rutile.optimize.ranges.relevance import steering_values

_MOST_WALKS = 6
_STEPS, _STEPS_FOR_EACH_OP = 5000, 10
_LONGEST_PATH = 48  # slacks

Guesses = dict[Value, list[Guess]]


class _Arrival(NamedTuple):
    path: Path
    values: Sequence[Value]


class _Head(NamedTuple):
    carried: dict[int, Carried]  # by position
    turns: Polynomial | None  # how many came before this one


class Walk:
    """A pass overrides the first three methods, which are called with the facts of their place."""

    CONSEQUENCES = 7  # that are drawn from each condition

    def __init__(self, kernel: ops.Kernel, premises: Premises, steering: set[Value], guesses: Guesses | None) -> None:
        steps = _STEPS + _STEPS_FOR_EACH_OP * kernel.body.count_ops()
        self.reasoner = Reasoner(premises, steps, self.CONSEQUENCES)
        self.meanings = Forms(kernel, premises, self.reasoner)
        self.premises, self.steering, self._guesses = premises, steering, guesses
        self.guessed_wrong = False
        self._facts = self.reasoner.facts
        self._marks: dict[ops.Op, int] = {}  # how many facts there were as each op began
        self._arrivals: dict[ops.Op, list[_Arrival]] = defaultdict(list)
        self._heads: dict[ops.Op, _Head] = {}
        self._taken: dict[Value, Value] = {}  # the condition of each enclosing `If`, as a constant

    def defined(self, value: Value) -> None:
        """For each integer that steers, but for constants and parameters."""

    def visited(self, op: ops.Op) -> None:
        """For each op without regions, once its result is defined, and for a `For` before its first turn."""

    def settled(self, op: ops.If) -> bool | None:
        """The condition's value, if the other region is to be left out."""
        return None

    @property
    def forms(self) -> dict[Value, Polynomial]:
        """The exact value of each integer that steers, wherever that integer is visible."""
        return self.meanings.numbers

    def region(self, region: ops.Region) -> None:
        for op in region.ops:
            if op.regions:
                if not self._control(op):
                    return
                continue
            if isinstance(op, ops.Leave):
                self._arrive(op.target, op.operands)
            elif isinstance(op, ops.Continue):
                self._test_guesses(self._heads[op.target], op.operands)
            elif op.results and op.results[0] in self.steering:
                self.meanings.define(op)
            self._announce(op.results)
            self.visited(op)

    def _announce(self, values: Sequence[Value]) -> None:
        for value in values:
            if value in self.steering and value.type is not Scalar.BOOL:
                self.defined(value)

    def _arrive(self, target: ops.Op, values: Sequence[Value]) -> None:
        mark = max(self._marks[target], len(self._facts) - _LONGEST_PATH)
        self._arrivals[target].append(_Arrival(self._facts.since(mark), [self._taken.get(x, x) for x in values]))

    def _control(self, op: ops.Op) -> bool:
        """Whether what follows can be reached."""
        if isinstance(op, ops.For):
            self._for(op)
            return True
        mark = self._marks[op] = len(self._facts)
        if isinstance(op, ops.If):
            condition, truth = self.meanings.condition(op.operands[0]), self.settled(op)
            for side, (claim, region) in enumerate(zip(condition, op.regions, strict=True)):
                if truth is None or truth != bool(side):
                    self.reasoner.assume(claim)
                    self._taken[op.operands[0]] = FALSE if side else TRUE
                    self.region(region)
                    self._taken.pop(op.operands[0], None)
                    self._facts.forget(mark)
        else:
            if isinstance(op, ops.Loop):
                self._start_loop(op, None)
            self.region(op.regions[0])
            self._facts.forget(mark)
        arrivals = self._arrivals.pop(op, [])
        if isinstance(op, ops.Foreign):  # which need not do as its region does
            self._announce(op.results)
            return True
        if arrivals:
            self._join(op.results, arrivals)
        return bool(arrivals)

    def _join(self, results: Sequence[Value], arrivals: Sequence[_Arrival]) -> None:
        others = [set(arrival.path) for arrival in arrivals[1:]]
        for slack in arrivals[0].path:
            if all(slack in path for path in others):
                self._facts.add(slack)
        for position, result in enumerate(results):
            if result in self.steering:
                self.meanings.join(result, [(path, values[position]) for path, values in arrivals])
        self._announce(results)

    def _for(self, op: ops.For) -> None:
        start, stop, step = map(self.meanings.number, op.operands[:3])
        sign = 1 if self.reasoner.shows(step - 1) else -1 if self.reasoner.shows(-step - 1) else 0
        self.visited(op)
        turns, count = None, None
        if sign and step.is_constant and step.offset:
            distance, size = (stop - start) * sign, abs(step.offset)
            turns = Polynomial.of(Atom(0, max(-(-distance.extremes[1] // size), 0)))
            if distance.is_of_the_launch:
                count = self.premises.derived("floordiv", distance + size - 1, Polynomial.of(size))
                self._facts.add(self.premises.derived("max", count, Polynomial.of(0)) - turns)
            counter = start + step * turns
        else:
            ends = [*start.extremes, *stop.extremes]
            low, high = start.extremes[0] if sign > 0 else min(ends), start.extremes[1] if sign < 0 else max(ends)
            counter = Polynomial.of(Atom(max(low, Scalar.I64.limits[0]), min(high, Scalar.I64.limits[-1])))
        # What holds at the head holds after the last turn too, so the results are the same atoms.
        self._start_loop(op, turns)
        mark = len(self._facts)
        self.forms[op.regions[0].parameters[0]] = counter
        self._facts.add((counter - start) * sign)
        if turns is not None and count is not None:  # tighter than the next, where the step is long
            self._facts.add(count - 1 - turns)
        self._facts.add_with_consequences(((stop - counter) * sign - 1) * abs(sign))
        self._announce(op.regions[0].parameters[:1])
        self.region(op.regions[0])
        self._facts.forget(mark)
        for position, carried in self._heads[op].carried.items():
            self.forms[op.results[position]] = self.forms[carried.value]
        self._announce(op.results)

    def _start_loop(self, op: ops.Op, turns: Polynomial | None) -> None:
        head = self._heads[op] = _Head({}, turns)
        values = [(at, value) for at, value in enumerate(ops.carried(op)) if value in self.steering]
        values = [(at, value) for at, value in values if value.type is not Scalar.BOOL]
        increments = self._increments(op) if values and turns is not None else {}
        firsts = [self.meanings.number(ops.initial(op)[position]) for position, _ in values]
        peak = max([1, *(first.offset for first in firsts if first.is_constant)])
        for (position, value), first in zip(values, firsts, strict=True):
            head.carried[position] = Carried(value, first, peak, increments.get(value))
        # All are tested before any is assumed.
        guesses = {carried: self._guesses_at_first(carried) for carried in head.carried.values()}
        for carried, kept in guesses.items():
            now = self.forms[carried.value] = carried.atom(kept)
            for _, slack in carried.slacks(kept, now, turns):
                self._facts.add(slack)
        self._announce(ops.carried(op))

    def _increments(self, loop: ops.Op) -> dict[Value, Polynomial]:
        found: dict[Value, Polynomial] = {}
        for op in loop.regions[0].walk():
            if isinstance(op, ops.Binary) and op.kind in ("add", "sub") and op.results[0] in self.steering:
                value, amount = op.operands
                if isinstance(amount, Fixed) or amount in self.forms:  # and so it comes from before the loop
                    found.setdefault(value, self.meanings.number(amount) * (1 if op.kind == "add" else -1))
        return found

    def _guesses_at_first(self, carried: Carried) -> list[Guess]:
        if self._guesses is None:
            return []
        slacks = carried.slacks(self._guesses.get(carried.value, list(Guess)), carried.first, Polynomial.of(0))
        kept = self._guesses[carried.value] = [guess for guess, slack in slacks if self.reasoner.shows(slack)]
        return kept

    def _test_guesses(self, head: _Head, values: Sequence[Value]) -> None:
        if self._guesses is None:
            return
        turns = None if head.turns is None else head.turns + 1
        for position, carried in head.carried.items():
            kept = self._guesses[carried.value]
            for guess, slack in list(carried.slacks(kept, self.meanings.number(values[position]), turns)):
                if not self.reasoner.shows(slack):
                    kept.remove(guess)
                    self.guessed_wrong = True


WalkT = TypeVar("WalkT", bound=Walk)


def analyse(kernel: ops.Kernel, premises: Premises, kind: type[WalkT] = Walk) -> WalkT:  # type: ignore[assignment]
    """A finished walk, in which every guess has held."""
    steering, guesses = steering_values(kernel), premises.guesses_left
    for attempt in range(1, _MOST_WALKS + 1):
        walk = kind(kernel, premises, steering, guesses if attempt < _MOST_WALKS else None)
        walk.region(kernel.body)
        if not walk.guessed_wrong:
            break
    return walk
