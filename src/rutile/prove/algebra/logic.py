"""Conditions, and the choice between two terms."""

import math
from collections.abc import Callable, Iterable

from rutile.prove.algebra import intervals
from rutile.prove.algebra.terms import ONE, ZERO, Term, as_term, constant, in_order, node, polynomial

TRUE, FALSE = ONE, ZERO

_MOST_EXTREMES = 2


def at_least(a: Term, b: Term | int) -> Term:
    return nonnegative(a - b)


def less(a: Term, b: Term | int) -> Term:
    return nonnegative(as_term(b) - a - 1)


def equal(a: Term, b: Term | int) -> Term:
    return is_zero(a - b)


def within(index: Term, extent: Term) -> Term:
    return all_of([nonnegative(index), less(index, extent)])


def nonnegative(term: Term) -> Term:
    if term.low >= 0 or term.high < 0:
        return TRUE if term.low >= 0 else FALSE
    offset, factors = term.linear()
    divisor = math.gcd(*factors.values())
    if divisor > 1:
        term = polynomial(offset // divisor, {part: factor // divisor for part, factor in factors.items()})
    return _by_cases(nonnegative, term) or _by_extremes(term) or node("nonnegative", (term,))


def _by_extremes(term: Term) -> Term | None:
    """`i < min(a, b)` as `i < a and i < b`, where that leaves no `or`."""
    extremes = [(part, n) for part, n in term.linear()[1].items() if part.op == "choice"]
    for part, factor in extremes if len(extremes) <= _MOST_EXTREMES else ():
        condition, a, b = part.args
        slack = condition.args[0] if condition.op == "nonnegative" else None
        if slack and (sign := next((n for n in (1, -1) if ((a - b) * n - slack).value in (0, 1)), None)):
            tests = [nonnegative(term + (arm - part) * factor) for arm in (a, b)]
            if sign * factor < 0:
                return all_of(tests)
            if any(test.value is not None for test in tests):
                return any_of(tests)
    return None


def is_zero(term: Term) -> Term:
    if term.value is not None or term.low > 0 or term.high < 0:
        return TRUE if term is ZERO else FALSE
    offset, factors = term.linear()
    divisor = math.gcd(*factors.values()) * (1 if next(iter(factors.values())) > 0 else -1)
    if offset % divisor:
        return FALSE
    term = polynomial(offset // divisor, {part: factor // divisor for part, factor in factors.items()})
    return _by_cases(is_zero, term) or node("zero", (term,))


def _by_cases(test: Callable[[Term], Term], term: Term) -> Term | None:
    """The test of a term whose only unknown part is a condition, in terms of that condition."""
    offset, factors = term.linear()
    part, factor = next(iter(factors.items()))
    if len(factors) > 1 or not part.is_condition:
        return None
    return choice(part, test(constant(offset + factor)), test(constant(offset)))


def truth(term: Term) -> Term:
    return term if term.is_condition else negate(is_zero(term))


def negate(condition: Term) -> Term:
    if condition.value is not None:
        return FALSE if condition is TRUE else TRUE
    if condition.negation is None:
        if condition.op == "nonnegative":
            condition.negation = nonnegative(-condition.args[0] - 1)
        elif condition.op in ("zero", "nonzero"):
            condition.negation = node("nonzero" if condition.op == "zero" else "zero", condition.args)
        else:
            condition.negation = (any_of if condition.op == "all" else all_of)(map(negate, condition.args))
    return condition.negation


def all_of(conditions: Iterable[Term]) -> Term:
    return _connect("all", conditions, TRUE, FALSE)


def any_of(conditions: Iterable[Term]) -> Term:
    return _connect("any", conditions, FALSE, TRUE)


def implies(premise: Term, conclusion: Term) -> Term:
    return any_of([negate(premise), conclusion])


def _connect(op: str, conditions: Iterable[Term], neutral: Term, absorbing: Term) -> Term:
    parts: dict[Term, None] = {}
    for condition in conditions:
        if condition is absorbing:
            return absorbing
        if condition is not neutral:
            parts.update(dict.fromkeys(condition.args if condition.op == op else [condition]))
    if len(parts) <= 1:
        return next(iter(parts), neutral)
    return absorbing if any(negate(part) in parts for part in parts) else node(op, in_order(parts))


def conjuncts(condition: Term) -> tuple[Term, ...]:
    return condition.args if condition.op == "all" else () if condition is TRUE else (condition,)


def choice(condition: Term, if_true: Term, if_false: Term) -> Term:
    if condition.value is not None or if_true is if_false:
        return if_false if condition is FALSE else if_true
    if if_true.is_condition and if_false.is_condition:
        return _choose_condition(condition, if_true, if_false)
    if (step := (if_true - if_false).value) is not None:
        return if_false + condition * step
    others = if_false.linear()[1]
    common = polynomial(0, {part: factor for part, factor in if_true.linear()[1].items() if others.get(part) == factor})
    if_true, if_false = if_true - common, if_false - common
    term = node("choice", (condition, if_true, if_false))
    if term.op == "choice" and condition.op == "nonnegative":  # which gives `min` and `max` their ranges
        arms = (if_true, condition.args[0]), (if_false, -condition.args[0] - 1)
        term.low, term.high = intervals.hull([_range_given(*pair) for pair in arms])
    return common + (term if term.low < term.high else term.low)  # only constants have one value


def _range_given(term: Term, slack: Term, depth: int = _MOST_EXTREMES) -> intervals.Interval:
    """The term's range wherever the slack is not negative."""
    low, high = (term - slack).low, (term + slack).high
    if term.op == "choice" and depth:
        least, most = intervals.hull([_range_given(arm, slack, depth - 1) for arm in term.args[1:]])
        low, high = max(low, least), min(high, most)
    return max(low, term.low), min(high, term.high)


def _choose_condition(condition: Term, if_true: Term, if_false: Term) -> Term:
    opposite = negate(condition)
    if if_true in (TRUE, condition):
        return any_of([condition, if_false])
    if if_false in (FALSE, condition):
        return all_of([condition, if_true])
    if if_false in (TRUE, opposite):
        return any_of([opposite, if_true])
    return any_of([all_of([condition, if_true]), all_of([opposite, if_false])])
