"""Puts a query to each method in turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rutile.prove.algebra import logic
from rutile.prove.algebra.rewriting import Substitution
from rutile.prove.algebra.terms import OPAQUE, Term, Unknown, subterms
from rutile.prove.decide import enumeration
from rutile.prove.decide.axioms import Axioms
from rutile.prove.decide.digits import Digits
from rutile.prove.decide.query import Query
from rutile.prove.decide.solver import Solver
from rutile.prove.trace.relevance import Cell
from rutile.prove.trace.walk import Walk

_STEPS_FOR_DIGITS, _STEPS_FOR_ENUMERATION = 20, 50


class Thread(NamedTuple):
    thread: tuple[int, ...]
    block: tuple[int, ...]


class Witness(NamedTuple):
    first: Thread
    second: Thread
    values: list[int]  # of the terms that were asked for, in the first thread
    inputs_agree: bool  # whether those terms are the same data to both threads, so that no other data would part them


class _Formula(NamedTuple):
    assertions: list[Term]
    second: Substitution  # to the second thread's symbols


class Decider:
    """`is_last` makes it try what is slow, as nothing else will be tried afterwards."""

    def __init__(self, walk: Walk, solver: Solver, is_last: bool) -> None:
        self._walk, self._solver, self._is_last = walk, solver, is_last
        self.axioms = Axioms(walk)
        self.counters: dict[Cell, bool] = {}  # that the kernel must check, and whether also for negative tickets
        self._refuted: set[Query] = set()

    def refutes(self, query: Query, *, quickly: bool = False) -> bool:
        self._walk.budget.spend(1)
        if query not in self._refuted and self._refutes(query, quickly):
            self._refuted.add(query)
        return query in self._refuted

    def _refutes(self, query: Query, quickly: bool) -> bool:
        budget = self._walk.budget
        budget.spend(_STEPS_FOR_DIGITS)
        if (plain := Digits(query)).is_refuted:
            return True
        budget.spend(_STEPS_FOR_ENUMERATION)
        if enumeration.refutes(query, plain):
            return True
        hopeful = Digits(query, self._propose)
        is_refuted = bool(hopeful.assumed) and (hopeful.is_refuted or enumeration.refutes(query, hopeful))
        if not is_refuted and not quickly and self._solver_refutes(query, plain):
            return True
        if is_refuted or (hopeful.assumed and not quickly and self._solver_refutes(query, hopeful)):
            for slack in hopeful.assumed:
                self._walk.premises.assume(slack)
            return True
        return False

    def _propose(self, slacks: list[Term]) -> Term | None:
        """The one that this launch meets most easily, and so the most others will."""
        bounds = self._walk.premises.bounds
        best = max(slacks, key=lambda slack: bounds[slack][0], default=None)
        return best if best and bounds[best][0] >= 0 else None

    def missed_premises(self, query: Query) -> list[Term]:
        """Conditions on the launch that this one does not meet, and that would refute the query."""
        bounds = self._walk.premises.bounds
        digits = Digits(query, lambda slacks: max(slacks, key=lambda slack: bounds[slack][0], default=None))
        missed = [logic.nonnegative(slack) for slack in dict.fromkeys(digits.assumed) if bounds[slack][0] < 0]
        return missed if digits.is_refuted else []

    def _solver_refutes(self, query: Query, digits: Digits) -> bool:
        assertions = self._formula(query, digits).assertions
        for hard in (False, True)[: 1 + self._is_last]:
            answer = self._solver.solve(assertions, hard=hard)
            if answer.is_refuted:
                return True
            for from_zero in False, True:
                axioms, counters = self.axioms.of_tickets(assertions, from_zero=from_zero)
                if axioms and self._solver.solve([*assertions, *axioms], hard=hard).is_refuted:
                    self.counters.update({cell: from_zero or self.counters.get(cell, False) for cell in counters})
                    return True
            if answer.model is not None:
                break
        return False

    def _formula(self, query: Query, digits: Digits) -> _Formula:
        threads, equations = self._walk.threads, [*query.equations, *digits.equations]
        terms = [*query.first.conditions, *query.second.conditions, *(term for pair in equations for term in pair)]
        first, second = ([*side.conditions, *_bearing_on(terms, side.facts)] for side in (query.first, query.second))
        in_grid = [logic.less(*pair) for pair in zip(threads.block, threads.grid, strict=True)]
        everything = [*terms, *second, *threads.block, *threads.thread]
        own = subterms(everything, lambda term: term.varies & ~digits.common_bits)
        twins = {x: _twin(x.data)() for x in own if x.op == "apply" and x.data.role == "varying"}
        theirs = Substitution(twins)
        assertions = [*first, *in_grid, *theirs.each([*second, *in_grid])]
        assertions += [logic.equal(a, theirs(b)) for a, b in equations]
        assertions.append(logic.any_of(logic.negate(logic.equal(term, theirs(term))) for term in query.identity))
        return _Formula([*dict.fromkeys(assertions), *self.axioms.unconditional(assertions)], theirs)

    def witness(self, query: Query, shown: Sequence[Term], others: Sequence[Term]) -> Witness | None:
        """Two threads that satisfy the query, with numbers as small as may be. `others` are the second's `shown`."""
        threads = self._walk.threads
        assertions, theirs = self._formula(query, Digits(query))
        assertions += self.axioms.of_tickets(assertions, from_zero=True)[0]
        both = [*threads.thread, *threads.block, *theirs.each([*threads.thread, *threads.block])]
        inputs = [x for x in subterms([*shown, *others], lambda x: x.mentions & OPAQUE) if x.op == "apply"]
        inputs_agree = logic.all_of(logic.equal(part, theirs(part)) for term in inputs for part in term.args)
        blocks = [logic.less(sum(both[at : at + 3], logic.FALSE), limit) for at, limit in ((3, 1), (9, 1), (9, 2))]
        ranks = [logic.less(rank, limit) for limit in (64, 16, 2, 1) for rank in (threads.rank, theirs(threads.rank))]
        small = [logic.less(term, limit) for limit in (1024, 16) for term in shown]
        preferences = [x for x in dict.fromkeys([inputs_agree, *blocks, *ranks, *small]) if x.value is None]
        model = self._solver.solve(assertions, [*both, inputs_agree, *shown], preferences, hard=True).model
        if model is None:
            return None
        first, second = (Thread(tuple(model[at : at + 3]), tuple(model[at + 3 : at + 6])) for at in (0, 6))
        return Witness(first, second, model[13:], bool(model[12]) and (not inputs or tuple(shown) == tuple(others)))


def _twin(symbol: Unknown) -> Unknown:
    return Unknown(symbol.name, symbol.role, symbol.low, symbol.high)


def _bearing_on(terms: Sequence[Term], facts: Sequence[Term]) -> list[Term]:
    """Facts about data that the query does not mention only slow the solver."""
    data = 0
    for term in subterms(terms, lambda term: term.mentions & OPAQUE):
        if term.op == "apply":
            data |= term.data.bit
    return [fact for fact in facts if not fact.mentions & OPAQUE or fact.mentions & data]
