"""Pairs up the accesses that could race, and asks whether each pair can."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

from rutile.ir import ops
from rutile.prove.algebra import logic
from rutile.prove.algebra.terms import Term, Unknown
from rutile.prove.decide.decider import Decider
from rutile.prove.decide.query import Query, Side
from rutile.prove.trace.records import BLOCK, GRID, WARP, Access, Mark, Since
from rutile.prove.trace.relevance import is_atomic_across_blocks, is_write
from rutile.prove.trace.walk import Walk

Apart = Literal["threads", "lanes", "warps", "blocks"]
"""Which two: any threads of a block, those of one warp, those of different warps, or those of different blocks."""


_LEVELS: dict[Apart, int] = {"threads": BLOCK, "lanes": WARP, "warps": BLOCK, "blocks": GRID}
_LEAST_FAMILY = 3


class Reach(NamedTuple):
    side: Side
    place: tuple[Term, ...]  # equal for two accesses to one element with no barrier between them


class Visit(NamedTuple):
    """An access, in one of the phases that it can fall in."""

    access: Access
    since: Since
    reach: Reach

    @classmethod
    def of(cls, access: Access, since: Since, level: int) -> Visit:
        state = access.state
        side = Side((*state.path, *logic.conjuncts(since.when)), state.facts)
        timing = (*since.turns, state.assumed_barriers[min(level, BLOCK)])
        return cls(access, since, Reach(side, (*timing, *access.index)))


class _Family(NamedTuple):
    """Visits of one kind whose indices differ by constants, as unrolling gives, and a reach that takes in them all."""

    members: list[Visit]
    reach: Reach


class Conflict(NamedTuple):
    first: Visit
    second: Visit
    apart: Apart
    query: Query

    @property
    def crosses_turns(self) -> bool:
        """Whether one access is at the end of a loop's turn, and the other at the start of the next."""
        return self.first.since.is_earlier_turn and not self.second.since.is_earlier_turn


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
                yield from self._conflicts(visits, apart, same, identity)

    def _conflicts(
        self, visits: Sequence[Visit], apart: Apart, same: tuple[Term, ...], identity: tuple[Term, ...]
    ) -> Iterator[Conflict]:
        def query(first: Reach, second: Reach) -> Query:
            equations = *zip(same, same, strict=True), *zip(first.place, second.place, strict=True)
            return Query(first.side, second.side, equations, identity)

        families = _families(visits)
        for position, later in enumerate(families):
            self._walk.budget.spend(position // 20)
            for earlier in families[: position + 1]:
                if not _can_conflict(earlier.members[0].access.op, later.members[0].access.op, apart):
                    continue
                is_one_pair = len(earlier.members) == len(later.members) == 1
                if not is_one_pair and self._decider.refutes(query(earlier.reach, later.reach), with_solver=False):
                    continue
                pairs = itertools.product(earlier.members, later.members)
                for first, second in (
                    itertools.combinations_with_replacement(later.members, 2) if earlier is later else pairs
                ):
                    if not self._decider.refutes(query(first.reach, second.reach)):
                        first, second = sorted([first, second], key=lambda visit: visit.access.time)
                        yield Conflict(first, second, apart, query(first.reach, second.reach))

    def _concurrent(self, apart: Apart) -> list[list[Visit]]:
        """Lists of the visits to one field of an array that may have the same last barrier."""
        lists: dict[tuple[object, int, Mark], list[Visit]] = defaultdict(list)
        level = _LEVELS[apart]
        for access in self._walk.accesses:
            if level != GRID or access.allocation.array_type.space == "global":
                for since in access.state.phases[level]:
                    lists[access.allocation, access.op.field, since.mark].append(Visit.of(access, since, level))
        return list(lists.values())


def spans_blocks(conflict: Conflict, walk: Walk, decider: Decider) -> bool:
    """Whether the two accesses may race between blocks too, which no barrier of a block would mend."""
    accesses = conflict.first.access, conflict.second.access
    if conflict.apart == "blocks" or accesses[0].allocation.array_type.space != "global":
        return conflict.apart == "blocks"
    visits = ([Visit.of(access, since, GRID) for since in access.state.phases[GRID]] for access in accesses)
    pairs = ((a.reach, b.reach) for a, b in itertools.product(*visits) if a.since.mark is b.since.mark)
    queries = (Query(a.side, b.side, tuple(zip(a.place, b.place, strict=True)), walk.threads.block) for a, b in pairs)
    return not all(map(decider.refutes, queries))


def _can_conflict(a: ops.Access, b: ops.Access, apart: Apart) -> bool:
    are_atomic = isinstance(a, ops.Atomic) and isinstance(b, ops.Atomic)
    if are_atomic and (apart != "blocks" or (is_atomic_across_blocks(a) and is_atomic_across_blocks(b))):
        return False
    return (is_write(a) or is_write(b)) and not (a.waiver and b.waiver)


def _families(visits: Sequence[Visit]) -> list[_Family]:
    """Asking about whole families first keeps the number of queries from growing with the square of an unrolling."""
    alike: dict[Hashable, dict[Reach, Visit]] = defaultdict(dict)
    for visit in visits:
        op = visit.access.op
        kind = is_write(op), isinstance(op, ops.Atomic), is_atomic_across_blocks(op), op.waiver is None
        alike[kind, tuple(term - term.linear()[0] for term in visit.reach.place)].setdefault(visit.reach, visit)
    families = []
    for members in (list(unique.values()) for unique in alike.values()):
        if len(members) < _LEAST_FAMILY:
            families += [_Family([visit], visit.reach) for visit in members]
            continue
        conditions = set.intersection(*(set(visit.reach.side.conditions) for visit in members))
        side = Side(tuple(condition for condition in members[0].reach.side.conditions if condition in conditions))
        places = zip(*(visit.reach.place for visit in members), strict=True)
        families.append(_Family(members, Reach(side, tuple(map(_any_of, places)))))
    return families


def _any_of(terms: Sequence[Term]) -> Term:
    """A term that can be each of these, which differ by constants."""
    offsets = [term.linear()[0] for term in terms]
    least, step = min(offsets), math.gcd(*(offset - offsets[0] for offset in offsets)) or 1
    which = Unknown("which", "varying", 0, (max(offsets) - least) // step)()
    return terms[0] + (least - offsets[0]) + which * step
