"""Puts a query to each method in turn."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rutile.prove.algebra import logic
from rutile.prove.algebra.rewriting import Substitution
from rutile.prove.algebra.terms import OPAQUE, Term, Unknown, mentioned, subterms
from rutile.prove.decide import enumeration
from rutile.prove.decide.axioms import Axioms
from rutile.prove.decide.digits import Digits
from rutile.prove.decide.enumeration import Point
from rutile.prove.decide.query import Query, Side
from rutile.prove.decide.solver import Solver
from rutile.prove.premises import positions_in
from rutile.prove.trace.relevance import Cell
from rutile.prove.trace.walk import Walk

_STEPS_FOR_DIGITS, _STEPS_FOR_ENUMERATION = 50, 100


class Thread(NamedTuple):
    thread: tuple[int, ...]
    block: tuple[int, ...]


class Witness(NamedTuple):
    first: Thread
    second: Thread
    values: list[int]  # of the terms that were asked for, in the first thread
    inputs_agree: bool  # whether those terms are the same data to both threads, so that no other data would part them
    is_of_this_launch: bool


class _Formula(NamedTuple):
    assertions: list[Term]
    theirs: Substitution  # to the second thread's symbols
    suspects: list[Term]  # fixes the two threads to those that enumeration suspects, if it does


class Decider:
    """`is_last` makes it try what is slow, as nothing else will be tried afterwards."""

    def __init__(self, walk: Walk, solver: Solver, is_last: bool) -> None:
        self._walk, self._solver, self._is_last = walk, solver, is_last
        self.axioms = Axioms(walk)
        self.counters: dict[Cell, bool] = {}  # that the kernel must check, and whether also for negative tickets
        self._refuted: set[Query] = set()

    def refutes(self, query: Query, *, with_solver: bool = True) -> bool:
        budget, core = self._walk.budget, _core(query)
        budget.spend(5)
        if core in self._refuted or query in self._refuted:
            return True
        budget.spend(_STEPS_FOR_DIGITS)
        digits = Digits(core)
        is_refuted = digits.refutes() or self._enumerates(core, digits)
        if not is_refuted:
            is_refuted = digits.refutes(self._propose) or (bool(digits.assumed) and self._enumerates(core, digits))
        if is_refuted:
            self._refuted.add(core)
        elif with_solver and self._solver_refutes(query, digits):
            self._refuted.add(query)
        else:
            return False
        for slack in digits.assumed:
            self._walk.premises.assume(slack)
        return True

    def _enumerates(self, query: Query, digits: Digits) -> bool:
        self._walk.budget.spend(_STEPS_FOR_ENUMERATION)
        return enumeration.search(query, digits).is_refuted

    def _propose(self, slacks: list[Term]) -> Term | None:
        return max((x for x in slacks if self._walk.premises.value(x) >= 0), key=self._merit, default=None)

    def _merit(self, slack: Term) -> tuple[bool, bool, int, int]:
        """`ld >= n` reads better than `ld >= 16` or `ld >= 16 * grid.dim.x`, and more launches will meet it."""
        premises, positions = self._walk.premises, positions_in([slack])
        return slack in premises.slacks, min(positions, default=0) >= 3, min(len(positions), 2), premises.value(slack)

    def missed_premises(self, query: Query) -> list[Term]:
        """Conditions on the launch that this one does not meet, and that would refute the query."""
        digits, value = Digits(query), self._walk.premises.value
        if not digits.refutes(lambda slacks: self._propose(slacks) or max(slacks, key=self._merit, default=None)):
            return []
        return [logic.nonnegative(slack) for slack in dict.fromkeys(digits.assumed) if value(slack) < 0]

    def _solver_refutes(self, query: Query, digits: Digits) -> bool:
        assertions, _, suspects = self._formula(query, digits)
        if suspects and _has_bit_tricks(assertions):  # among which z3 can take seconds to find even an easy model
            with_tickets = [*assertions, *self.axioms.of_tickets(assertions, from_zero=True)[0]]
            if self._solver.solve([*with_tickets, *suspects], hard=self._is_last).model is not None:
                return False
        for hard in (False, True)[: 1 + self._is_last]:
            answer = self._solver.solve(assertions, hard=hard)
            if answer.is_refuted:
                return True
            for from_zero in False, True:
                axioms, counters = self.axioms.of_tickets(assertions, from_zero=from_zero)
                if axioms and self._solver.solve([*assertions, *axioms], hard=hard).is_refuted:
                    self.counters.update({cell: from_zero or self.counters.get(cell, False) for cell in counters})
                    return True
            if answer.is_final:
                break
        return False

    def _formula(self, query: Query, digits: Digits) -> _Formula:
        threads, equations = self._walk.threads, [*query.equations, *digits.equations]
        terms = [*query.first.conditions, *query.second.conditions, *(term for pair in equations for term in pair)]
        terms += query.identity
        data = _data_in(terms)
        first, second = ([*side.conditions, *_bearing(data, side.facts)] for side in (query.first, query.second))
        in_grid = [logic.less(*pair) for pair in zip(threads.block, threads.grid, strict=True)]
        own = subterms([*terms, *second, *threads.block, *threads.thread], lambda x: x.varies & ~digits.common_bits)
        theirs = Substitution({x: _twin(x.data)() for x in own if x.op == "apply" and x.data.role == "varying"})
        assertions = [*first, *in_grid, *theirs.each([*second, *in_grid])]
        assertions += [logic.equal(a, theirs(b)) for a, b in equations]
        assertions.append(logic.any_of(logic.negate(logic.equal(term, theirs(term))) for term in query.identity))
        points: tuple[Point, Point] = enumeration.search(query, digits).suspects or ({}, {})
        suspects = [logic.equal(symbol, value) for symbol, value in points[0].items()]
        suspects += [logic.equal(theirs(symbol), value) for symbol, value in points[1].items()]
        return _Formula([*dict.fromkeys(assertions), *self.axioms.unconditional(assertions)], theirs, suspects)

    def witness(self, query: Query, shown: Sequence[Term], others: Sequence[Term]) -> Witness | None:
        """Two threads that satisfy the query, with numbers as small as may be. `others` are the second's `shown`."""
        threads, digits = self._walk.threads, Digits(query)
        digits.refutes()
        assertions, theirs, suspects = self._formula(query, digits)
        assertions += self.axioms.of_tickets(assertions, from_zero=True)[0]
        both = [*threads.thread, *threads.block, *theirs.each([*threads.thread, *threads.block])]
        inputs = [x for x in subterms([*shown, *others], lambda x: x.mentions & OPAQUE) if x.op == "apply"]
        inputs_agree = logic.all_of(logic.equal(part, theirs(part)) for term in inputs for part in term.args)
        given = (x for x in subterms(assertions) if x.op == "apply" and x.data.role == "parameter")
        as_launched = logic.all_of(logic.equal(x, self._walk.premises.value(x)) for x in given)
        blocks = [logic.less(sum(both[at : at + 3], logic.FALSE), limit) for at, limit in ((3, 1), (9, 1), (9, 2))]
        ranks = [logic.less(rank, limit) for limit in (64, 16, 2, 1) for rank in (threads.rank, theirs(threads.rank))]
        small = [logic.less(term, limit) for limit in (1024, 16) for term in shown]
        preferences = [
            x for x in dict.fromkeys([inputs_agree, as_launched, *blocks, *ranks, *small]) if x.value is None
        ]
        best = None
        for fixed in [suspects, []] if suspects and not inputs else [[]]:
            answer = self._solver.solve(
                [*assertions, *fixed], [*both, inputs_agree, as_launched, *shown], preferences, hard=True
            )
            if model := answer.model:
                first, second = (Thread(tuple(model[at : at + 3]), tuple(model[at + 3 : at + 6])) for at in (0, 6))
                agree = bool(model[12]) and (not inputs or shown == others)
                best = best or Witness(first, second, model[14:], agree, bool(model[13]))
                if model[13]:
                    return Witness(first, second, model[14:], agree, True)
        return best


def _core(query: Query) -> Query:
    """Without what only the solver could use, so that more queries are found to be the same."""
    data = _data_in([term for pair in query.equations for term in pair])
    first, second = (Side(tuple(_bearing(data, side.conditions))) for side in (query.first, query.second))
    return Query(first, second, query.equations, query.identity)


def _twin(symbol: Unknown) -> Unknown:
    return Unknown(symbol.name, symbol.role, symbol.low, symbol.high)


def _has_bit_tricks(terms: Sequence[Term]) -> bool:
    return sum({"and": 8, "or": 8, "xor": 8, "div": 1, "mod": 1}.get(term.op, 0) for term in subterms(terms)) >= 8


def _data_in(terms: Sequence[Term]) -> int:
    """The bits of the unknowns that are data."""
    if not mentioned(terms) & OPAQUE:
        return 0
    opaque = subterms(terms, lambda term: term.mentions & OPAQUE)
    return sum({term.data.bit for term in opaque if term.op == "apply"})


def _bearing(data: int, conditions: Sequence[Term]) -> list[Term]:
    """Conditions on other data than these only slow a search."""
    return [condition for condition in conditions if not condition.mentions & OPAQUE or condition.mentions & data]
