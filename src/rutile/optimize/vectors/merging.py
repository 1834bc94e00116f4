"""Finds the runs of accesses that can be made at one point of a region, and replaces them.

Loads move up to the first of a piece. Then stores move down to the last, which is the same search, backwards.
"""

import functools
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from rutile.ir import ops
from rutile.ir.types import Field
from rutile.ir.values import Allocation, Value
from rutile.optimize.vectors.crossing import Crossings
from rutile.optimize.vectors.pieces import Piece, cut
from rutile.optimize.vectors.places import Place, Places

_MOST_CROSSED = 96  # accesses to its own array that one is compared with, which keeps the time linear
_LONGEST_RUN = 4096  # in ops, since what a run moves lives in registers meanwhile


@dataclass
class _Run:
    """Accesses along one line under one guard, each of which can move to where the first stands."""

    position: int
    place: Place
    members: list[tuple[ops.Access, Place]] = field(default_factory=list)


def merge_accesses(kernel: ops.Kernel, places: Places) -> None:
    merger = _Merger(places)
    for region in kernel.body.with_nested():
        region.ops = merger.merged(region.ops, ops.Load)
        region.ops = merger.merged(region.ops[::-1], ops.Store)[::-1]
    if renamed := merger.renamed:
        for op in kernel.body.walk():
            op.operands = [renamed.get(operand, operand) for operand in op.operands]


class _Merger:
    def __init__(self, places: Places) -> None:
        self._places, self._crossings = places, Crossings(places.origins)
        self._place = functools.cache(places.of)
        self.renamed: dict[Value, Value] = {}

    def merged(self, sequence: Sequence[ops.Op], kind: type[ops.Access]) -> list[ops.Op]:
        replaced: dict[ops.Op, ops.Op | None] = {}
        for run in list(self._runs(sequence, kind)):
            firsts: dict[range, tuple[int, ops.Access]] = {}
            for rank, (op, place) in enumerate(run.members):
                _, first = firsts.setdefault(range(place.start, place.stop), (rank, op))
                if first is not op:  # a load, as two stores to one place are never in a run
                    self.renamed[op.results[0]], replaced[op] = first.results[0], None
            spans = sorted(firsts, key=lambda span: span.start)
            is_aligned = functools.partial(self._places.is_aligned, run.place)
            for piece in cut(spans, is_aligned, may_have_gaps=kind is ops.Load):
                members = [firsts[span][1] for span in piece.spans]
                _, anchor = min(firsts[span] for span in piece.spans)
                replaced |= dict.fromkeys(members)
                replaced[anchor] = self._vector(piece, members, anchor)
        return [kept for op in sequence if (kept := replaced.get(op, op))]

    def _runs(self, sequence: Sequence[ops.Op], kind: type[ops.Access]) -> Iterator[_Run]:
        """Each is given when it starts, and grows until the last has been given."""
        counts = Counter(op.array for op in sequence if isinstance(op, kind) and self._places.is_tracked(op))
        if max(counts.values(), default=0) < 2:
            return
        current: dict[Hashable, _Run] = {}
        passed: dict[Allocation, list[tuple[int, ops.Op]]] = defaultdict(list)
        for position, op in enumerate(sequence):
            if (crossing := self._crossings[op]).is_wall:
                current.clear()
                continue
            if isinstance(op, kind) and counts[op.array] > 1:
                place = self._place(op)
                run = current.get(key := (op.array, place.line, place.base, self._places.forms[op.guard].exact))
                if not run or position - run.position > _LONGEST_RUN or self._is_blocked(place, run, passed):
                    yield (run := _Run(position, place))
                    current[key] = run
                run.members.append((op, place))
            for array in crossing.writes if kind is ops.Load else crossing.writes | crossing.reads:
                passed[array].append((position, op))

    def _is_blocked(self, place: Place, run: _Run, passed: dict[Allocation, list[tuple[int, ops.Op]]]) -> bool:
        for array in self._places.origins[place.array]:
            for count, (position, op) in enumerate(reversed(passed[array]), 1):
                if position < run.position:
                    break
                if count == _MOST_CROSSED or not isinstance(op, ops.Access) or place.may_overlap(self._place(op)):
                    return True
        return False

    def _vector(self, piece: Piece, members: Sequence[ops.Access], anchor: ops.Access) -> ops.Op:
        """It takes the indices of the access whose place it takes, which are at hand there."""
        where = [anchor.array, anchor.guard, *anchor.indices]
        return (ops.VectorLoad if anchor.results else ops.VectorStore)(
            span=anchor.span,
            operands=[*where, *(value for op in members for value in op.values)],
            results=[result for op in members for result in op.results],
            start=piece.start - self._place(anchor).element,
            size=piece.size,
            parts=tuple(Field(self._place(op).start - piece.start, op.type) for op in members),
        )
