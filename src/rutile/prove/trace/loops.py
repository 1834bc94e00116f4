"""Walks a loop: turn by turn where constants make that worth while, else once, for a symbolic turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from rutile.ir import ops
from rutile.ir.types import Scalar
from rutile.ir.values import Value
from rutile.prove.algebra import integers, logic
from rutile.prove.algebra.rewriting import Substitution
from rutile.prove.algebra.terms import HAVOC, ZERO, Term, Unknown, constant
from rutile.prove.premises import positions_in
from rutile.prove.trace.arithmetic import range_of
from rutile.prove.trace.history import History
from rutile.prove.trace.records import LEVEL_OF, LEVELS, OUTER, WARP, Course, Edge, Mark, Since, State, Wait, merged
from rutile.prove.trace.recurrences import MOST_TURNS_WITH_A_BARRIER, AtTurn, Carried, Recurrences, turn_unknown
from rutile.prove.trace.relevance import is_write

if TYPE_CHECKING:
    from rutile.prove.trace.walk import Walk

_MOST_UNROLLED = 64
_FEW_TURNS = 8

Values = Sequence[Term | None]


def walk_loop(walk: Walk, op: ops.Loop | ops.For, before: State) -> list[Edge]:
    """Every way out of the loop. The end of a `For`'s range is a `Leave` of it."""
    return _Loop(walk, op).run(before, walk.passed(ops.initial(op), ops.carried(op)))


class _Loop:
    def __init__(self, walk: Walk, op: ops.Loop | ops.For) -> None:
        self._walk, self._op = walk, op
        self._range = [walk.term(bound) for bound in op.operands[:3]] if isinstance(op, ops.For) else None
        self._inside = [inner for inner in op.regions[0].walk() if inner in walk.relevance.needed]
        self._writers = [inner for inner in self._inside if isinstance(inner, ops.Access) and is_write(inner)]
        barriers = [inner for inner in self._inside if isinstance(inner, ops.Barrier)]
        levels = {LEVEL_OF[barrier.group] for barrier in barriers if walk.relies_on(barrier)}
        self._has_barrier = [level in walk.levels and not levels.isdisjoint(LEVELS[: level + 1]) for level in LEVELS]
        is_outer = any(LEVEL_OF[barrier.group] == OUTER for barrier in barriers)
        self._counts_barriers = bool(walk.assumed and is_outer), bool(walk.assumed and barriers)
        self._finish = ops.Leave(target=op, span=op.span)
        self._types = [*(value.type for value in ops.carried(op)), Scalar.I64, Scalar.I64]

    def run(self, before: State, first: Values) -> list[Edge]:
        recurrences, carried, goes_on = self._probe(before, first)
        turns = recurrences.turns_by_constants(_MOST_UNROLLED) if self._walk.budget.is_ample else None
        is_short = turns is not None and turns <= _FEW_TURNS and (self._has_barrier[WARP] or recurrences.has_count())
        gains = recurrences.gains_from_unrolling() or self._shifts_by_counter()
        if turns is not None and (is_short or gains):
            return self._unroll(before, first, turns)
        if gains:
            self._walk.unrollable_with |= positions_in([goes_on, *filter(None, first)])
        last = self._last_in_range() if self._range else recurrences.last_turn()
        if last is None and self._has_barrier[WARP] and not self._range:
            last = constant(MOST_TURNS_WITH_A_BARRIER)
        most_turns = turn_unknown(last and last + 1)()
        solved = [value and recurrences.solve(value, most_turns) for value in carried]
        return self._summarise(before, solved, last, recurrences.support(goes_on))

    def _in_range(self, turn: Term) -> Term:
        if not self._range:
            return logic.TRUE
        start, stop, step = self._range
        counter = start + turn * step
        rising = logic.all_of([logic.less(ZERO, step), logic.less(counter, stop)])
        return logic.any_of([rising, logic.all_of([logic.less(step, 0), logic.less(stop, counter)])])

    def _last_in_range(self) -> Term | None:
        assert self._range
        start, stop, step = self._range
        if step.low <= 0 <= step.high:
            return None
        return integers.floordiv(stop - start - (1 if step.low > 0 else -1), step)

    def _turn(self, turn: Term, state: State, values: Values) -> list[Edge]:
        walk, op = self._walk, self._op
        walk.bind(ops.carried(op), values)
        if self._range:
            walk.bind(op.regions[0].parameters[:1], [self._range[0] + turn * self._range[2]])
        inside = walk.where(state, self._in_range(turn), op.span)
        return walk.region(op.regions[0], inside) if inside else []

    def _symbolic_turn(self, course: Course, state: State, values: Values) -> list[Edge]:
        """The last of the values are the counts of assumed barriers."""
        walk, outer = self._walk, self._walk.courses
        walk.courses = (*outer, course)
        walk.memory.forget(self._writers, walk.turns)
        edges = self._turn(course.turn, *state.counting(values))
        walk.courses = outer
        walk.memory.forget(self._writers, walk.turns)
        return edges

    def _probe(self, before: State, first: Values) -> tuple[Recurrences, list[Carried | None], Term]:
        """Walks one turn from placeholders, to learn what it does to them and when there is another."""
        walk, op, turn = self._walk, self._op, turn_unknown(None)()
        counts = zip(before.assumed_barriers, self._counts_barriers, strict=True)
        first = [*first, *(count if changes else None for count, changes in counts)]
        targets = {op, *self._inside}
        ends_early = any(
            isinstance(inner, ops.Exit) or (isinstance(inner, ops.Jump) and inner.target not in targets)
            for inner in self._inside
        )
        placeholders = [
            term and Unknown("a carried value", "placeholder", *range_of(type))()
            for term, type in zip(first, self._types, strict=True)
        ]
        following, goes_on = placeholders, self._in_range(turn)
        if any(first) or ends_early or not self._range:
            with walk.trial():
                edges = self._symbolic_turn(Course(turn), before, placeholders)
            again = [edge for edge in edges if edge.goes_to(op, ops.Continue)]
            goes_on = _any_of([edge.state for edge in again], before)
            if again:
                state, values = merged(before, again)
                following = [*values, *state.assumed_barriers]
        carried = [
            Carried(type, start, placeholder, next or placeholder) if start and placeholder else None
            for type, start, placeholder, next in zip(self._types, first, placeholders, following, strict=True)
        ]
        return Recurrences(list(filter(None, carried)), turn, goes_on, walk.premises), carried, goes_on

    def _shifts_by_counter(self) -> bool:
        derived: set[Value] = set(self._op.regions[0].parameters)
        for inner in self._inside:
            if isinstance(inner, ops.Binary) and inner.kind in ("shl", "shr") and inner.operands[1] in derived:
                return True
            if derived.isdisjoint(inner.operands) or isinstance(inner, ops.Access):
                continue
            derived.update(ops.destinations(inner) if isinstance(inner, ops.Jump) else inner.results)
            derived.update(parameter for region in inner.regions for parameter in region.parameters)
        return False

    def _unroll(self, state: State, values: Values, turns: int) -> list[Edge]:
        walk, exits = self._walk, []
        for turn in map(constant, range(turns + 1)):
            if ended := walk.where(state, logic.negate(self._in_range(turn)), self._op.span):
                exits.append(Edge(self._finish, ended, tuple(values)))
            edges = self._turn(turn, state, values)
            after, values, escapes = walk.join(self._op, ops.Continue, state, edges)
            exits += escapes
            if after is None:
                break
            state = after.where(self._in_range(turn))
        return exits

    def _summarise(
        self, before: State, solved: Sequence[AtTurn | None], last: Term | None, support: tuple[Term, ...]
    ) -> list[Edge]:
        walk, op, turn = self._walk, self._op, turn_unknown(last)()
        first_access, first_wait = len(walk.accesses), len(walk.waits)
        heads = [Mark(min(since.mark.earliest for since in phase)) for phase in before.phases]
        phases = tuple(
            (Since(head, (), logic.TRUE),) if has_barrier else phase
            for head, has_barrier, phase in zip(heads, self._has_barrier, before.phases, strict=True)
        )
        start = before._replace(phases=phases)
        edges = self._symbolic_turn(course := Course(turn), *_at(turn, start, solved))
        again = [edge for edge in edges if edge.goes_to(op, ops.Continue)]
        exits = [edge for edge in edges if not edge.goes_to(op, ops.Continue)]
        goes_on = _any_of([edge.state for edge in again], before)
        ending, passed = merged(before, again) if again else (before._replace(phases=((),) * len(LEVELS)), ())
        history = History(before, heads, ending.phases, goes_on, turn, walk.identity)
        # Of a value with no closed form, this much is known: it is what the turn before passed on.
        unsolved = [(at, value) for at, value in zip(solved, passed, strict=False) if at and value]
        unsolved = [(at, value) for at, value in unsolved if at(turn)[0].mentions & HAVOC]

        def got_to(now: Term) -> Term:
            return history.got_to(now, [(at(now)[0], value) for at, value in unsolved])

        has_exits = any(not edge.is_fault for edge in exits)
        course.goes_on = goes_on if has_exits or not self._range else None
        for access in walk.accesses[first_access:]:
            access.state = history.resolved(access.state, turn)
            if unsolved or (has_exits and not set(logic.conjuncts(goes_on)) <= set(access.state.path)):
                access.state = access.state.knowing(got_to(turn))
        if has_exits:
            path = before.where(self._in_range(turn)).where(goes_on).path
            waits = {wait.op: wait.group for wait in walk.waits[first_wait:]}
            walk.waits += [Wait(inner, group, path, op) for inner, group in waits.items()]

        final = turn_unknown(last and last + 1, "havoc")(*support)
        if self._range and last and not exits:
            final = logic.choice(logic.nonnegative(last), last + 1, ZERO)
        # An edge from the body was taken in a turn that is within the range of `turn`, where `final` may not be.
        at_final, in_body = Substitution({turn: final}), logic.less(final, turn.high + 1)
        ways_out = [edge.substituted(at_final) for edge in exits]
        ways_out = [edge._replace(state=edge.state.where(in_body)) for edge in ways_out]
        if self._range:
            state, values = _at(final, start, solved)
            state, values = state.counting(values)
            ended = state.where(logic.negate(self._in_range(final))) if exits or not last else state
            ways_out.append(Edge(self._finish, ended, tuple(values)))
        fact = got_to(final) if exits or unsolved or not last else logic.TRUE
        return [edge._replace(state=history.resolved(edge.state, final).knowing(fact)) for edge in ways_out]


def _at(turn: Term, state: State, solved: Sequence[AtTurn | None]) -> tuple[State, Values]:
    pairs = [at and at(turn) for at in solved]
    return state.knowing(logic.all_of(pair[1] for pair in pairs if pair)), [pair and pair[0] for pair in pairs]


def _any_of(states: Sequence[State], before: State) -> Term:
    """The condition for reaching one of the states, with what they all need as conjuncts of its own."""
    ways = [logic.conjuncts(state.since(before)) for state in states]
    common = [part for part in ways[0] if all(part in way for way in ways)] if ways else []
    return logic.all_of([*common, logic.any_of(logic.all_of(x for x in way if x not in common) for way in ways)])
