"""What a thread did in a loop's earlier turns, from what it does in a symbolic one."""

from collections.abc import Sequence

from rutile.prove.algebra import logic
from rutile.prove.algebra.rewriting import Substitution
from rutile.prove.algebra.terms import ZERO, Term, Unknown, constant
from rutile.prove.trace.records import Mark, Phase, Since, State


class History:
    """`heads` stand for the start of a turn, and `ending` are the phases at its end, at each level."""

    def __init__(
        self,
        before: State,
        heads: Sequence[Mark],
        ending: Sequence[Phase],
        goes_on: Term,
        turn: Term,
        identity: tuple[Term, ...],
    ) -> None:
        self._before, self._heads, self._ending, self._goes_on, self._turn = before, heads, ending, goes_on, turn
        self._identity = identity
        self._last_with_barrier = [Unknown("a loop's turn", "havoc", 0, turn.high) for _ in heads]
        self._phases: dict[tuple[int, Term], Phase] = {}

    def _completed(self, turn: Term) -> tuple[Substitution, Term]:
        """Terms as they were in that turn, and the condition that there was one and another after it."""
        then = Substitution({self._turn: turn})
        return then, logic.all_of([logic.within(turn, constant(self._turn.high + 1)), then(self._goes_on)])

    def got_to(self, turn: Term, carried: Sequence[tuple[Term, Term]]) -> Term:
        """A fact at the start of the turn. `carried` pairs a value there with what the symbolic turn passes on."""
        then, completed = self._completed(turn - 1)
        were_passed = [logic.equal(now, then(passed)) for now, passed in carried]
        return logic.any_of([logic.is_zero(turn), logic.all_of([completed, *were_passed])])

    def resolved(self, state: State, turn: Term) -> State:
        """The state, with the barriers that the start of its turn stands for."""
        phases = []
        for level, phase in enumerate(state.phases):
            resolved: list[Since] = []
            for since in phase:
                earlier = self._phase_at(level, turn) if since.mark is self._heads[level] else None
                resolved += [x._replace(when=logic.all_of([x.when, since.when])) for x in earlier or ()]
                resolved += [since] * (earlier is None)
            phases.append(tuple(since for since in resolved if since.when is not logic.FALSE))
        return state._replace(phases=tuple(phases))

    def _phase_at(self, level: int, turn: Term) -> Phase:
        if (level, turn) in self._phases:
            return self._phases[level, turn]
        head, ending = self._heads[level], self._ending[level]
        passes_none = logic.any_of(since.when for since in ending if since.mark is head)
        previous, chosen, is_chosen = turn - 1, turn - 1, logic.TRUE
        passed_none = Substitution({self._turn: previous})(passes_none)
        if passes_none is not logic.FALSE:
            chosen = self._last_with_barrier[level](*self._identity, turn)
            is_chosen = logic.all_of(
                [logic.less(chosen, turn), logic.any_of([logic.equal(chosen, previous), passed_none])]
            )
        none_yet = logic.all_of([passed_none, Substitution({self._turn: ZERO})(passes_none)])
        from_before = logic.any_of([logic.is_zero(turn), none_yet])
        then, completed = self._completed(chosen)
        phase = [since._replace(when=logic.all_of([since.when, from_before])) for since in self._before.phases[level]]
        for since in (since.substituted(then) for since in ending if since.mark is not head):
            phase.append(since._replace(when=logic.all_of([since.when, completed, is_chosen]), is_earlier_turn=True))
        self._phases[level, turn] = tuple(phase)
        return tuple(phase)
