"""Sums a term over the turns of a loop: in closed form where it can, and else as an unknown that equal sums share."""

from __future__ import annotations

import functools
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from rutile.prove.algebra import integers, logic
from rutile.prove.algebra.rewriting import evaluate_all
from rutile.prove.algebra.terms import ONE, ZERO, Term, Unknown, constant, monomial, subterms

_MOST_TURNS_ADDED_UP = 1 << 16


class Sums:
    def __init__(self) -> None:
        self._unknowns: dict[Hashable, Unknown] = {}

    def over(self, turn: Term, goes_on: Term, condition: Term, weight: Term) -> tuple[Term, Term]:
        """Sums the weight where the condition holds, from turn 0 to the first that does not go on, or else the last
        in the symbol's range. Gives the part of the condition that is the same in every turn, and the sum given that.
        """
        tests = logic.conjuncts(condition)
        moving = [test for test in tests if test.varies & turn.varies]
        # A test that holds in this turn, and that later turns only make harder, has held in all before.
        stops = [test for test in logic.conjuncts(goes_on) if not (test in tests and _only_tightens(test, turn))]
        (offset, factors), total = weight.linear(), ZERO
        for part, factor in {ONE: offset, **factors}.items():
            atoms = part.atoms() if part is not ONE else ()
            inside = monomial(atom for atom in atoms if atom.varies & turn.varies)
            outside = monomial(atom for atom in atoms if not atom.varies & turn.varies)
            total += outside * self._sum(turn, moving, stops, inside) * factor if factor else ZERO
        return logic.all_of(test for test in tests if test not in moving), total

    def _sum(self, turn: Term, tests: Sequence[Term], stops: Sequence[Term], weight: Term) -> Term:
        if weight is ONE and (count := _interval(turn, tests, stops)):
            return count
        terms = logic.all_of(tests), logic.all_of(stops), weight
        if number := _added_up(turn, *terms):
            return number
        if (turn, terms) not in self._unknowns:
            low, high = min(weight.low, 0) * (turn.high + 1), max(weight.high, 0) * (turn.high + 1)
            self._unknowns[turn, terms] = Unknown("a number of turns", "havoc", low, high)
        symbols = (term for term in subterms(terms, lambda term: term.varies) if term.op == "apply" and not term.args)
        return self._unknowns[turn, terms](*(symbol for symbol in symbols if symbol is not turn))


def _line(slack: Term, turn: Term) -> tuple[Term, Term] | None:
    """The slope and the value in turn 0, if it is linear in the turn and the slope has one sign."""
    slope, start = integers.divide(slack, turn)
    is_linear = not (slope.varies | start.varies) & turn.varies
    return (slope, start) if is_linear and (slope.low > 0 or slope.high < 0) else None


def _only_tightens(test: Term, turn: Term) -> bool:
    line = _line(test.args[0], turn) if test.op == "nonnegative" else None
    return not test.varies & turn.varies or (line is not None and line[0].high < 0)


def _interval(turn: Term, tests: Sequence[Term], stops: Sequence[Term]) -> Term | None:
    """How many turns meet the tests, if each of those only moves one end of a run."""
    firsts, lasts = [ZERO], [constant(turn.high)]
    if not all(test.op in ("nonnegative", "zero") for test in tests):
        return None
    for slack in (test.args[0] * sign for test in tests for sign in (1, -1)[: 1 + (test.op == "zero")]):
        if (line := _line(slack, turn)) is None:
            return None
        slope, start = line
        if slope.low > 0:
            firsts.append(-integers.floordiv(start, slope))
        else:
            lasts.append(integers.floordiv(start, -slope))
    for stop in stops:
        if not _only_tightens(stop, turn):
            return None
        line = _line(stop.args[0], turn) if stop.varies & turn.varies else None
        lasts.append(_clamped(integers.floordiv(line[1], -line[0]) + 1) if line else stop * turn.high)
    first = functools.reduce(lambda a, b: a + _clamped(b - a), firsts)
    lasts = list(dict.fromkeys(lasts))
    counts = (_clamped(a - first + 1) for a in lasts if not any(b is not a and (a - b).low >= 0 for b in lasts))
    return functools.reduce(lambda a, b: a - _clamped(a - b), counts)


def _clamped(term: Term) -> Term:
    """`max(term, 0)`, in a form that it shares with `max(-term, 0)`, so that the pieces of a split range cancel."""
    if term.low >= 0 or term.high <= 0:
        return term if term.low >= 0 else ZERO
    if next(iter(term.linear()[1].values())) < 0:
        return term + _clamped(-term)
    return logic.choice(logic.nonnegative(term), term, ZERO)


def _added_up(turn: Term, condition: Term, goes_on: Term, weight: Term) -> Term | None:
    """The sum as a constant, if it depends on nothing but a few turns."""
    if (size := turn.high + 1) > _MOST_TURNS_ADDED_UP:
        return None
    values: dict[Term, Any] = {turn: np.arange(size)}
    holds, continues, weights = (evaluate_all(term, values, size) for term in (condition, goes_on, weight))
    if holds is None or continues is None or weights is None:
        return None
    reached = size if continues.all() else int(continues.argmin()) + 1
    return constant(sum((holds * weights)[:reached].tolist()))
