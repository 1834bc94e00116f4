"""Pairs up the accesses that could race, and asks whether each pair can."""

from __future__ import annotations

import itertools
import math
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from typing import Literal, NamedTuple

from rutile.ir import ops
from rutile.ir.hardware import WARPS_IN_A_WARPGROUP, Team
from rutile.ir.types import SHARED_SPACES, Space
from rutile.prove.algebra import logic
from rutile.prove.algebra.terms import Term, Unknown
from rutile.prove.decide.decider import Decider
from rutile.prove.decide.query import Query, Side, always_different
from rutile.prove.tensor.stand_ins import Target
from rutile.prove.trace.records import BLOCK, OUTER, WARP, WARPGROUP, Access, Mark, Since
from rutile.prove.trace.relevance import is_atomic_within, is_write
from rutile.prove.trace.walk import Walk

Apart = Literal["threads", "lanes", "warps", "mates", "warpgroups", "neighbours", "clusters", "blocks", "teams"]
"""Which two threads: any of a block, those of one warp, or those of different warps; those of one warpgroup that are
not paired as lanes, and those of different warpgroups; then those of different blocks of a cluster, and of different
clusters; or, in a kernel with no clusters, those of different blocks. `teams` are any two that start bulk stores.
"""

_LEAST_FAMILY = 3
_PAIRS_WORTH_A_SOLVER = 32  # with fewer, one hard query about two families may cost more than the easy ones about each
_NEAR: tuple[Space, ...] = ("global", *SHARED_SPACES)
_ANY_TIME = Since(Mark(), (), logic.TRUE)


class _Pairing(NamedTuple):
    level: int | None  # of the barriers that order two such threads, if any do
    spaces: tuple[Space, ...]  # in which they can meet
    scope: ops.Visibility  # the least in which their atomics do not race
    same: tuple[Term, ...]  # what they have in common
    identity: tuple[Term, ...]  # in which they differ

    @classmethod
    def of(cls, apart: Apart, walk: Walk) -> _Pairing:
        threads = walk.threads
        match apart:
            case "mates":
                identity = (threads.warp,) if _has_barrier(walk, "warp") else threads.thread
                return cls(WARPGROUP, _NEAR, "block", threads.group("warpgroup"), identity)
            case "warpgroups":
                return cls(BLOCK, _NEAR, "block", threads.block, (threads.run_of(Team(WARPS_IN_A_WARPGROUP)),))
            case "neighbours":
                return cls(OUTER, ("global", "cluster"), "cluster", threads.cluster, threads.block)
            case "clusters":
                return cls(None, ("global",), "device", (), threads.cluster)
            case "blocks":
                return cls(OUTER, ("global",), "device", (), threads.block)
        level, same = (WARP, threads.group("warp")) if apart == "lanes" else (BLOCK, threads.block)
        identity = (threads.warp,) if apart == "warps" else threads.thread
        return cls(level, _NEAR, "block", same, identity)

    def visits(self, access: Access) -> list[Visit]:
        if access.allocation.array_type.space not in self.spaces:
            return []
        if self.level is None:
            return [Visit.at_any_time(access)]
        return [Visit.of(access, since, self.level) for since in access.state.phases[self.level]]

    def query(self, first: Reach, second: Reach) -> Query:
        equations = *zip(self.same, self.same, strict=True), *zip(first.place, second.place, strict=True)
        return Query(first.side, second.side, equations, self.identity)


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
        slot = (course.turn for course in access.opening.courses) if access.opening else ()
        return cls(access, since, Reach(side, (*timing, *slot, *access.index)))

    @classmethod
    def at_any_time(cls, access: Access) -> Visit:
        return cls(access, _ANY_TIME, Reach(Side(access.state.path, access.state.facts), access.index))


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
    def is_between_blocks(self) -> bool:
        return self.apart in ("neighbours", "clusters", "blocks", "teams")

    @property
    def crosses_turns(self) -> bool:
        """Whether one access is at the end of a loop's turn, and the other at the start of the next."""
        return self.first.since.is_earlier_turn and not self.second.since.is_earlier_turn


class Races:
    def __init__(self, walk: Walk, decider: Decider) -> None:
        self._walk, self._decider = walk, decider

    def find(self) -> Iterator[Conflict]:
        """The pairs that are not shown to be safe, those within a block first."""
        for apart in [*_within_a_block(self._walk), *_between_blocks(self._walk)]:
            pairing = _Pairing.of(apart, self._walk)
            for visits in self._concurrent(pairing) if any(term.varies for term in pairing.identity) else ():
                yield from self._conflicts(visits, apart, pairing)
        yield from self._between_teams()

    def _between_teams(self) -> Iterator[Conflict]:
        """No barrier orders two bulk stores, and neither does their being one team's."""
        threads, visits = self._walk.threads, [Visit.at_any_time(x) for x in self._walk.accesses if _is_target(x)]
        for first, second in itertools.combinations_with_replacement(visits, 2):
            a, b = first.access, second.access
            if a.allocation is b.allocation and _can_conflict(a.op, b.op, "device"):
                assert isinstance(a.op, Target)
                identity = (*threads.group(Team(a.op.warps)), *a.turns) if a is b else (always_different(),)
                query = _Pairing(None, (), "device", (), identity).query(first.reach, second.reach)
                if not self._decider.refutes(query):
                    yield Conflict(first, second, "teams", query)

    def _conflicts(self, visits: Sequence[Visit], apart: Apart, pairing: _Pairing) -> Iterator[Conflict]:
        def are_apart(first: Reach, second: Reach, *, with_solver: bool = True) -> bool:
            query, refutes = pairing.query(first, second), self._decider.refutes
            # Most indices part any two blocks, which the quick methods see better than that they part two clusters.
            if apart == "clusters" and refutes(query._replace(identity=self._walk.threads.block), with_solver=False):
                return True
            return refutes(query, with_solver=with_solver)

        families = _families(visits)
        for position, later in enumerate(families):
            self._walk.budget.spend(position // 20)
            for earlier in families[: position + 1]:
                if not _can_conflict(earlier.members[0].access.op, later.members[0].access.op, pairing.scope):
                    continue
                count = len(earlier.members) * len(later.members)
                if count > 1 and are_apart(earlier.reach, later.reach, with_solver=count >= _PAIRS_WORTH_A_SOLVER):
                    continue
                pairs = itertools.product(earlier.members, later.members)
                for first, second in (
                    itertools.combinations_with_replacement(later.members, 2) if earlier is later else pairs
                ):
                    if not are_apart(first.reach, second.reach):
                        first, second = sorted([first, second], key=lambda visit: visit.access.time)
                        yield Conflict(first, second, apart, pairing.query(first.reach, second.reach))

    def _concurrent(self, pairing: _Pairing) -> list[list[Visit]]:
        """Lists of the visits to one field of an array that may have the same last barrier, and the same slot."""
        lists: dict[Hashable, list[Visit]] = defaultdict(list)
        # Of a target and another access, `check_arguments` has left only pairs that are waived.
        for access in itertools.filterfalse(_is_target, self._walk.accesses):
            for visit in pairing.visits(access):
                lists[access.allocation, access.op.field, visit.since.mark, access.opening].append(visit)
        return list(lists.values())


def _is_target(access: Access) -> bool:
    return isinstance(access.op, Target)


def _has_barrier(walk: Walk, group: ops.BarrierGroup) -> bool:
    return any(isinstance(wait.op, ops.Barrier) and wait.group == group for wait in walk.waits)


def _within_a_block(walk: Walk) -> list[Apart]:
    lanes: list[Apart] = ["lanes"] if _has_barrier(walk, "warp") else []
    if _has_barrier(walk, "warpgroup"):
        return [*lanes, "mates", "warpgroups"]
    return [*lanes, "warps" if lanes else "threads"]


def _between_blocks(walk: Walk) -> list[Apart]:
    return ["neighbours", "clusters"] if walk.kernel.has_clusters else ["blocks"]


def farthest_apart(conflict: Conflict, walk: Walk, decider: Decider) -> Apart:
    """The two accesses may also race between threads that are farther apart, which a nearer barrier would not mend."""
    is_in_doubt = conflict.apart in ("threads", "warps", "mates") and walk.works_by_warpgroups
    farther: list[Apart] = ["warpgroups"] if is_in_doubt else []
    for apart in reversed(farther + _between_blocks(walk)):
        pairing = _Pairing.of(apart, walk)
        visits = pairing.visits(conflict.first.access), pairing.visits(conflict.second.access)
        queries = (
            pairing.query(a.reach, b.reach) for a, b in itertools.product(*visits) if a.since.mark is b.since.mark
        )
        if apart == conflict.apart or not all(map(decider.refutes, queries)):
            return apart
    return "mates" if is_in_doubt else conflict.apart


def _can_conflict(a: ops.Access, b: ops.Access, scope: ops.Visibility) -> bool:
    if is_atomic_within(a, scope) and is_atomic_within(b, scope):
        return False
    return (is_write(a) or is_write(b)) and not (a.waiver and b.waiver)


def _families(visits: Sequence[Visit]) -> list[_Family]:
    """Asking about whole families first keeps the number of queries from growing with the square of an unrolling."""
    alike: dict[Hashable, dict[Reach, Visit]] = defaultdict(dict)
    for visit in visits:
        op = visit.access.op
        kind = is_write(op), isinstance(op, ops.Atomic) and op.visibility, op.waiver is None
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
    least = min(offsets)
    digits = (Unknown("which", "varying", 0, last)() * step for step, last in _digits({x - least for x in offsets}))
    return sum(digits, terms[0] + (least - offsets[0]))


def _digits(offsets: set[int]) -> list[tuple[int, int]]:
    """Steps, each with its largest multiple, whose sums take in the offsets. The least of those is 0.

    A tile in registers has runs with gaps between them, and the gaps are other threads' elements.
    """
    step = math.gcd(*offsets) or 1
    one = [(step, max(offsets) // step)]
    period = next((offset for offset in sorted(offsets) if offset and offset - step not in offsets), None)
    if period is None or step not in offsets:
        return one
    runs = _digits({offset // period for offset in offsets})
    several = [(step, max(offset % period for offset in offsets) // step), *((period * by, last) for by, last in runs)]
    return min(one, several, key=lambda digits: math.prod(last + 1 for _, last in digits))
