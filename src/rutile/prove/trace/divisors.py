"""Sees that the size of a last, shorter band is positive, as in `min(band, rows - position // (band * n) * band)`."""

from collections.abc import Sequence

from rutile.prove.algebra import logic
from rutile.prove.algebra.limits import Limits
from rutile.prove.algebra.terms import ONE, Term
from rutile.prove.premises import Premises, is_of_the_launch


def as_positive(divisor: Term, conditions: Sequence[Term], premises: Premises) -> Term:
    """A term that equals it where the conditions hold, and whose range shows that it is positive, if that follows."""
    if not (divisor.varies and divisor.low < 1 < divisor.high):
        return divisor
    is_positive, needed = logic.at_least(divisor, 1), []
    for test in logic.conjuncts(is_positive):
        if (slack := _sufficient(test, conditions, premises)) is None:
            return divisor
        needed += [slack] * (slack.low < 0)
    for slack in needed:
        premises.assume(slack)
    raised = logic.choice(is_positive, divisor, ONE)
    if raised.op == "choice":
        raised.low = max(raised.low, 1)
    return raised


def _sufficient(test: Term, conditions: Sequence[Term], premises: Premises) -> Term | None:
    """A term over the launch's numbers that is not negative in this one. Wherever it is not, the test holds."""
    factors = test.args[0].linear()[1] if test.op == "nonnegative" else {}
    for quotient, factor in factors.items():
        if quotient.op != "div" or not quotient.varies or factor > 0 or quotient.args[1].low < 1:
            continue
        # `k * (a // b) <= rest` follows from `k * a < (rest + 1) * b`.
        (a, b), rest = quotient.args, test.args[0] - quotient * factor
        if (undivided := logic.less(a * -factor, (rest + 1) * b)) is logic.TRUE:
            return undivided
        if undivided.op == "nonnegative":
            slacks = [-most for most in Limits(conditions).ceilings(-undivided.args[0], is_of_the_launch)]
            met = [slack for slack in slacks if is_of_the_launch(slack) and premises.value(slack) >= 0]
            return max(met, key=lambda slack: (slack.low >= 0, premises.value(slack)), default=None)
    return None
