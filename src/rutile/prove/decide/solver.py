"""Asks z3, which is imported only now."""

from __future__ import annotations

import functools
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from rutile.prove.algebra.terms import Term, subterms
from rutile.prove.budget import Budget, Exhausted
from rutile.prove.decide.encoding import Encoding

_MOST_WORK = 500_000  # in z3's own units, for one query
_WORK_IN_A_STEP = 4
_CHARACTERS_IN_A_STEP = 10
# z3 does not count arithmetic on its huge numbers, which a long chain of divisions and wraps makes take minutes.
_MOST_DIVISIONS = 100
# Should some other work go uncounted: processor time for a whole proof, and time by the clock for one query.
_MOST_SECONDS, _TIMEOUT_MILLISECONDS = 4, 8000


class Answer(NamedTuple):
    is_refuted: bool
    is_final: bool  # false if z3 was given a looser form of the terms, so that `hard` may do better
    model: list[int] | None = None  # values for the terms that were wanted, if they truly satisfy the assertions


class Solver:
    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._work, self._seconds = 0, 0.0

    @functools.cached_property
    def _context(self) -> Any:
        """One for each proof, since what z3 has seen before sways its search."""
        import z3

        return z3.Context()

    def solve(
        self,
        assertions: Sequence[Term],
        wanted: Sequence[Term] = (),
        preferences: Sequence[Term] = (),
        *,
        hard: bool = False,
    ) -> Answer:
        """The model meets as many `preferences` as it can, in order. `hard` has z3 take on products of unknowns."""
        import z3

        if sum(term.op in ("div", "mod", "wrap") for term in subterms(assertions)) > _MOST_DIVISIONS:
            return Answer(False, True)
        encoding = Encoding(hard)
        text = encoding.text(assertions, [*wanted, *preferences])
        self._budget.spend(len(text) // _CHARACTERS_IN_A_STEP)
        solver = z3.SimpleSolver(ctx=self._context)
        # With its own handler for Ctrl-C, z3 would only give up on this query.
        solver.set(ctrl_c=False, rlimit=_MOST_WORK, timeout=_TIMEOUT_MILLISECONDS)
        solver.from_string(text)
        outcome = self._check(solver, [])
        if outcome != z3.sat or not encoding.is_exact:
            return Answer(outcome == z3.unsat, encoding.is_exact)
        constants = [z3.Int(f"wanted{at}", self._context) for at in range(len(wanted) + len(preferences))]
        model, met = solver.model(), []
        for flag in constants[len(wanted) :]:
            met.append(flag == 1)
            if model.eval(flag, True).as_long() == 1:
                continue
            if self._check(solver, met) == z3.sat:
                model = solver.model()
            else:
                met.pop()
        return Answer(False, True, [model.eval(constant, True).as_long() for constant in constants[: len(wanted)]])

    def _check(self, solver: Any, assumptions: Sequence[Any]) -> Any:
        start = time.thread_time()
        outcome = solver.check(*assumptions)
        self._seconds += time.thread_time() - start
        if self._seconds > _MOST_SECONDS:
            raise Exhausted
        before, self._work = self._work, solver.statistics().get_key_value("rlimit count")
        self._budget.spend((self._work - before) // _WORK_IN_A_STEP)
        return outcome
