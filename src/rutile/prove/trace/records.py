"""What the walk knows at a point of the kernel, and what it leaves behind."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from rutile.ir import hardware, ops
from rutile.ir.values import Allocation
from rutile.prove.algebra import logic
from rutile.prove.algebra.rewriting import Substitution
from rutile.prove.algebra.terms import ZERO, Term

Group = ops.BarrierGroup | hardware.Team

LEVELS = OUTER, BLOCK, WARPGROUP, WARP = range(4)
"""A barrier at one of them is a barrier at each later one too. `WARPGROUP` is tracked only in a kernel that has one."""

LEVEL_OF: dict[Group, int] = {"grid": OUTER, "cluster": OUTER, "block": BLOCK, "warpgroup": WARPGROUP, "warp": WARP}
"""No kernel waits both for the grid and for a cluster."""

clock = itertools.count()
"""Orders what the walk meets. Within a turn of a loop, that is the order in which any thread meets it."""


@dataclass(eq=False)
class Mark:
    """A barrier, the start of the kernel, or the start of a turn until its loop has been walked."""

    earliest: int = field(default_factory=lambda: next(clock))


class Since(NamedTuple):
    """Where `when` holds, the last barrier that the thread passed was `mark`, in these turns of its loops."""

    mark: Mark
    turns: tuple[Term, ...]
    when: Term
    is_earlier_turn: bool = False

    def substituted(self, substitution: Substitution) -> Since:
        return self._replace(turns=substitution.each(self.turns), when=substitution(self.when))


Phase = tuple[Since, ...]
"""Two threads' accesses have no barrier between them exactly when they have the same last one."""


class State(NamedTuple):
    path: tuple[Term, ...]  # a thread that is in these turns gets here if and only if all hold
    facts: tuple[Term, ...]  # also true here, unless the launch faults
    phases: tuple[Phase, ...]  # at each level
    # At the outer level and in the block: how many that may diverge it has passed since the last that cannot.
    assumed_barriers: tuple[Term, ...] = (ZERO, ZERO)

    def where(self, condition: Term) -> State:
        return self._replace(path=_extended(self.path, condition))

    def knowing(self, condition: Term) -> State:
        return self._replace(facts=_extended(self.facts, condition))

    def counting(self, values: Sequence[Term | None]) -> tuple[State, Sequence[Term | None]]:
        """Takes the counts of assumed barriers, where given, from the end of the values, and leaves the rest."""
        split = len(values) - len(self.assumed_barriers)
        counts = (new or old for new, old in zip(values[split:], self.assumed_barriers, strict=True))
        return self._replace(assumed_barriers=tuple(counts)), values[:split]

    def since(self, earlier: State) -> Term:
        """The condition for getting from there to here."""
        return logic.all_of(self.path[len(earlier.path) :])

    def substituted(self, substitution: Substitution) -> State:
        phases = tuple(tuple(since.substituted(substitution) for since in phase) for phase in self.phases)
        path, facts = substitution.each(self.path), substitution.each(self.facts)
        return State(path, facts, phases, substitution.each(self.assumed_barriers))


def _extended(conditions: tuple[Term, ...], condition: Term) -> tuple[Term, ...]:
    return conditions + tuple(part for part in logic.conjuncts(condition) if part not in conditions)


class Edge(NamedTuple):
    """A way out of a region."""

    jump: ops.Op
    state: State
    values: tuple[Term | None, ...]  # None for those that safety does not depend on

    @property
    def is_fault(self) -> bool:
        return isinstance(self.jump, ops.Exit) and self.jump.failed

    def goes_to(self, target: ops.Op, kind: type[ops.Jump]) -> bool:
        return isinstance(self.jump, kind) and self.jump.target is target

    def substituted(self, substitution: Substitution) -> Edge:
        values = tuple(value and substitution(value) for value in self.values)
        return Edge(self.jump, self.state.substituted(substitution), values)


@dataclass(eq=False)
class Course:
    """A loop that is walked for a symbolic turn."""

    turn: Term
    goes_on: Term | None = None  # the condition for another turn, if a thread can leave before a range is used up


@dataclass(eq=False)
class Opening:
    """A thread takes a pipeline's slot."""

    op: hardware.Open
    path: tuple[Term, ...]
    courses: tuple[Course, ...]  # of the loops around it, outermost first


@dataclass(eq=False)
class Access:
    op: ops.Access
    allocation: Allocation
    index: tuple[Term, ...]
    state: State  # its path includes the access's guard
    turns: tuple[Term, ...]
    opening: Opening | None  # of the slot that it writes
    time: int = field(default_factory=lambda: next(clock))


class Wait(NamedTuple):
    """The threads of a group must agree on `path`, lest some miss the barrier or the collective."""

    op: ops.Op
    group: Group
    path: tuple[Term, ...]
    loop: ops.Op | None = None  # where the path is that to the next turn of a loop around the op
    operands: tuple[Term, ...] = ()  # on which they must agree as well


def merged(before: State, edges: Iterable[Edge]) -> tuple[State, tuple[Term | None, ...]]:
    """The phases and the values where edges meet, with the path and the facts of `before`."""
    *others, last = edges
    values = [*last.values, *last.state.assumed_barriers]
    for edge in reversed(others):
        pairs = list(zip([*edge.values, *edge.state.assumed_barriers], values, strict=True))
        taken = logic.TRUE if all(mine is rest for mine, rest in pairs) else edge.state.since(before)
        values = [mine and rest and logic.choice(taken, mine, rest) for mine, rest in pairs]
    states = [edge.state for edge in (*others, last)]
    phases = tuple(_merged_phase(before, states, level) for level in LEVELS)
    state, passed = before._replace(phases=phases).counting(values)
    return state, tuple(passed)


def _merged_phase(before: State, states: list[State], level: int) -> Phase:
    if all(state.phases[level] == states[0].phases[level] for state in states):
        return states[0].phases[level]
    ways: dict[Since, list[Term]] = {}
    for state in states:
        for since in state.phases[level]:
            ways.setdefault(since._replace(when=logic.TRUE), []).append(logic.all_of([state.since(before), since.when]))
    return tuple(since._replace(when=logic.any_of(conditions)) for since, conditions in ways.items())
