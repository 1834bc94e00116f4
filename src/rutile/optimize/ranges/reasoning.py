"""Shows claims from facts, by taking atoms out one at a time, from the top, until only the launch's numbers are left.

Each step subtracts a multiple of a slack that is not negative, so what remains is a lower bound. What remains at the
end either cannot be negative, or is a condition for the launch.
"""

from __future__ import annotations

import math
from collections.abc import Iterator

from rutile.optimize.polynomials import Atom, Polynomial
from rutile.optimize.premises import Premises
from rutile.optimize.ranges.claims import NEVER, AllOf, AnyOf, ByCase, Claim
from rutile.optimize.ranges.facts import Bound, Facts, is_telling, limit

Grounds = tuple[Polynomial, ...]
"""The slacks of the launch that a claim follows from."""

_STEPS_FOR_A_CLAIM, _STEPS_WHEN_SPENT = 300, 12
_MOST_TERMS = 24
_MOST_CASES_USED = 32
_LAUNCH_FACTS_USED = 6
_MISSES_KEPT = 4


class Reasoner:
    def __init__(self, premises: Premises, steps: int, consequences: int) -> None:
        """After so many steps in all it tries only what is easy, which keeps the time in proportion."""
        self.facts, self._premises, self._steps = Facts(consequences), premises, steps
        self._allowed = 0
        self._asks_launch = False
        self._missed: list[Polynomial] = []

    def assume(self, claim: Claim) -> None:
        pending = [claim]
        for _ in range(_MOST_CASES_USED):
            match pending.pop() if pending else None:
                case Polynomial() as slack:
                    self.facts.add_with_consequences(slack)
                case AllOf(parts):
                    pending += parts[::-1]
                case AnyOf(parts):
                    open_parts = [part for part in parts if not self._is_refuted(part)]
                    pending += open_parts * (len(open_parts) == 1)
                case ByCase(cases):
                    if len(open_cases := [case for case in cases if case[1] is not NEVER]) == 1:
                        for slack in open_cases[0][0]:
                            self.facts.add(slack)
                        pending.append(open_cases[0][1])
                case None if not pending:
                    return

    def _is_refuted(self, claim: Claim) -> bool:
        return isinstance(claim, Polynomial) and self.always(-claim - 1)

    def always(self, claim: Claim) -> bool:
        """Whether it follows with nothing more asked of the launch."""
        return self._search(claim, asks_launch=False) is not None

    def shows(self, claim: Claim) -> bool:
        return self.grounds(claim) is not None

    def fits(self, number: Polynomial, limits: range) -> bool:
        return number.fits(limits) or self.shows(AllOf((-number + limits[-1], number - limits[0])))

    def grounds(self, claim: Claim) -> Grounds | None:
        """They become premises. If there are none, so does the failure of those that came closest."""
        found = self._search(claim, asks_launch=True)
        possible = [slack for slack in dict.fromkeys(self._missed) if slack.extremes[1] >= 0]
        for slack in sorted(possible, key=self._premises.value)[-_MISSES_KEPT:] if found is None else found:
            self._premises.holds(slack)
        return found

    def ceiling(self, number: Polynomial) -> Polynomial | None:
        """A polynomial of the launch that it is at most, if one lies close at hand."""
        room = -number
        for _ in range(_STEPS_WHEN_SPENT):
            if room.is_of_the_launch:
                return -room
            factor = room.factor_of(atom := room.top)
            side = 1 if factor.extremes[0] >= 0 else -1 if factor.extremes[1] <= 0 else 0
            bounds = self._bounds(atom, side) if side else []
            exact = [bound for bound in bounds if _ratio(factor, bound.factor) or bound.factor == Polynomial.of(side)]
            if not exact:
                break
            room = min((_without(room, factor, bound, side) for bound in exact), key=_unknowns)
        return None

    def _search(self, claim: Claim, *, asks_launch: bool) -> Grounds | None:
        allowed = self._allowed = _STEPS_FOR_A_CLAIM if self._steps > 0 else _STEPS_WHEN_SPENT
        self._asks_launch, self._missed = asks_launch, []
        found = self._show(claim)
        self._steps -= allowed - max(self._allowed, 0)
        return found

    def _show(self, claim: Claim) -> Grounds | None:
        self._allowed -= 1
        if claim is None or self._allowed < 0:
            return None
        if isinstance(claim, Polynomial):
            return self._show_slack(claim)
        if isinstance(claim, AnyOf):
            return next((found for found in map(self._show, claim.parts) if found is not None), None)
        grounds: Grounds = ()
        for slacks, part in claim.cases if isinstance(claim, ByCase) else [((), part) for part in claim.parts]:
            self._allowed -= len(slacks) // 8
            with self.facts.supposing(slacks):
                found = self._show(part)
            if found is None and slacks:  # perhaps no thread takes that path
                found = self._show(-slacks[0] - 1)
            if found is None:
                return None
            grounds += found
        return grounds

    def _show_slack(self, slack: Polynomial) -> Grounds | None:
        least, most = slack.extremes
        if least >= 0:
            return ()
        if slack.is_of_the_launch or most < 0:
            return self._show_of_the_launch(slack if slack.is_of_the_launch else NEVER)
        if len(slack.terms) <= _MOST_TERMS:
            for grounds, rest in self._stronger_claims(slack):
                if (found := self._show(rest)) is not None:
                    return grounds + found
                if self._allowed < 0:
                    break
        return None

    def _show_of_the_launch(self, slack: Polynomial) -> Grounds | None:
        known = [bound.slack for bound in self.facts.of_the_launch[-_LAUNCH_FACTS_USED:]]
        if any(fact.extremes[1] < 0 or (slack - fact).extremes[0] >= 0 for fact in known):
            return ()
        if self._asks_launch:
            # Where a fact of the launch is false, no thread comes.
            for enough in (slack, *(-fact - 1 for fact in known)):
                if self._premises.value(enough) >= 0:
                    return (enough,)
            self._missed.append(slack)
        return None

    def _stronger_claims(self, slack: Polynomial) -> Iterator[tuple[Grounds, Claim]]:
        factor = slack.factor_of(atom := slack.top)
        for bound in self.facts.bounds(atom, 0):
            if multiple := _ratio(factor, bound.factor):
                yield (), slack.plus_times(bound.slack, -multiple)
        for side in (1, -1):
            if (grounds := self._sign_grounds(factor * side)) is not None:
                rests = [_without(slack, factor, bound, side) for bound in self._bounds(atom, side)]
                for rest in sorted(rests, key=_unknowns) if len(rests) > 1 else rests:
                    yield grounds, rest
                break
        if (cases := self.facts.cases.get(atom)) is not None:
            here = Polynomial.of(atom)
            yield (), ByCase(tuple((slacks, slack + factor * (value - here)) for slacks, value in cases))
        if (rounded := self._rounded(slack)) is not None:
            yield (), rounded

    def _sign_grounds(self, factor: Polynomial) -> Grounds | None:
        if factor.is_constant:
            return () if factor.offset > 0 else None
        return None if factor.extremes[1] <= 0 else self._show(factor)

    def _bounds(self, atom: Atom, side: int) -> list[Bound]:
        bounds = self.facts.bounds(atom, side)
        return (
            [*bounds, limit(atom, side)]
            if is_telling(atom, side) or not (bounds or atom in self.facts.cases)
            else bounds
        )

    def _rounded(self, slack: Polynomial) -> Polynomial | None:
        """`n - 16 * k >= 0` as `n // 16 - k >= 0`, which keeps what the bounds of `k` would lose."""
        varying = {monomial: factor for monomial, factor in slack.terms.items() if monomial and monomial[-1] > 0}
        if (common := math.gcd(*varying.values())) == 1:
            return None
        rest = slack - Polynomial(varying)
        if not (self._asks_launch or rest.is_constant):
            return None
        reduced = Polynomial({monomial: factor // common for monomial, factor in varying.items()})
        return reduced + self._premises.derived("floordiv", rest, Polynomial.of(common))


def _ratio(a: Polynomial, b: Polynomial) -> int:
    """The positive integer by which `b` must be multiplied to give `a`, or 0."""
    monomial, factor = next(iter(b.terms.items()))
    multiple = a.terms.get(monomial, 0) // factor
    return multiple if multiple > 0 and (b * multiple).terms == a.terms else 0


def _unknowns(slack: Polynomial) -> int:
    return sum(monomial[-1] > 0 for monomial in slack.terms if monomial)


def _without(slack: Polynomial, factor: Polynomial, bound: Bound, side: int) -> Polynomial:
    """Cancels the top atom. Its factors are both on one side of 0, and the bound's is not 0."""
    if multiple := _ratio(factor, bound.factor):
        return slack.plus_times(bound.slack, -multiple)
    size, bound_size = factor * side, bound.factor * side
    if bound_size.is_constant and bound_size.offset == 1:
        return slack - bound.slack * size
    return (slack + 1) * bound_size - 1 - bound.slack * size  # an integer is at least 0 exactly when it is above -1
