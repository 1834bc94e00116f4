"""Pairs up the accesses that could race, and asks whether each pair can."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from rutile.ir import ops
from rutile.prove.algebra import logic
from rutile.prove.algebra.terms import Term
from rutile.prove.decide.decider import Decider
from rutile.prove.decide.query import Query, Side
from rutile.prove.trace.records import Access, Mark, Since
from rutile.prove.trace.relevance import is_atomic_across_blocks, is_write
from rutile.prove.trace.walk import Walk

Apart = Literal["threads", "lanes", "warps", "blocks"]
"""Which two: any threads of a block, those of one warp, those of different warps, or those of different blocks."""


class Visit(NamedTuple):
    """An access, in one of the phases that it can fall in."""

    access: Access
    since: Since | None  # None where barriers make no difference

    @property
    def side(self) -> Side:
        state = self.access.state
        return Side((*state.path, *(logic.conjuncts(self.since.when) if self.since else ())), state.facts)

    @property
    def place(self) -> tuple[Term, ...]:
        """Equal for two visits to one element with no barrier between them."""
        timing = (*self.since.turns, self.access.state.assumed_barriers) if self.since else ()
        return *timing, *self.access.index


class Conflict(NamedTuple):
    first: Visit
    second: Visit
    apart: Apart
    query: Query

    @property
    def crosses_turns(self) -> bool:
        """Whether one access is at the end of a loop's turn, and the other at the start of the next."""
        first, second = self.first.since, self.second.since
        return bool(first and second and first.is_earlier_turn and not second.is_earlier_turn)


class Races:
    def __init__(self, walk: Walk, decider: Decider) -> None:
        self._walk, self._decider = walk, decider

    def find(self) -> Iterator[Conflict]:
        """The pairs that are not shown to be safe, those within a block first."""
        threads = self._walk.threads
        has_warp_barrier = any(isinstance(wait.op, ops.Barrier) and wait.group == "warp" for wait in self._walk.waits)
        kinds: list[Apart] = ["lanes", "warps"] if has_warp_barrier else ["threads"]
        for apart in [*kinds, "blocks"]:
            identity = threads.block if apart == "blocks" else (threads.warp,) if apart == "warps" else threads.thread
            same = () if apart == "blocks" else threads.group("warp" if apart == "lanes" else "block")
            for visits in self._concurrent(apart) if any(term.varies for term in identity) else ():
                for first, second in self._pairs(visits, apart):
                    equations = *zip(same, same, strict=True), *zip(first.place, second.place, strict=True)
                    query = Query(first.side, second.side, equations, identity)
                    if not self._decider.refutes(query):
                        yield Conflict(first, second, apart, query)

    def _concurrent(self, apart: Apart) -> list[list[Visit]]:
        """Lists of the visits to one array that may have the same last barrier."""
        lists: dict[tuple[object, int, Mark | None], list[Visit]] = defaultdict(list)
        for access in self._walk.accesses:
            if apart != "blocks":
                for since in access.state.phases[apart == "lanes"]:
                    lists[access.allocation, access.op.field, since.mark].append(Visit(access, since))
            elif access.allocation.array_type.space == "global":
                lists[access.allocation, access.op.field, None].append(Visit(access, None))
        return list(lists.values())

    def _pairs(self, visits: Sequence[Visit], apart: Apart) -> Iterator[tuple[Visit, Visit]]:
        for position, later in enumerate(visits):
            self._walk.budget.spend(position // 50)
            for earlier in visits[: position + 1]:
                a, b = earlier.access.op, later.access.op
                are_atomic = isinstance(a, ops.Atomic) and isinstance(b, ops.Atomic)
                if are_atomic and (apart != "blocks" or (is_atomic_across_blocks(a) and is_atomic_across_blocks(b))):
                    continue
                if (is_write(a) or is_write(b)) and not (a.waiver and b.waiver):
                    yield earlier, later
