"""Reads indices as mixed-radix numbers, with no solver.

If `q1 * m + r1 == q2 * m + r2` and the two `r`s are less than `m` apart, then `q1 == q2` and `r1 == r2`. Splitting
equations like this, until they are contradictory or say that the two threads are one, settles most accesses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from rutile.prove.algebra import integers
from rutile.prove.algebra.limits import Limits
from rutile.prove.algebra.terms import OPAQUE, ZERO, Term, combination, constant, in_order, monomial, polynomial
from rutile.prove.decide.query import Equation, Query
from rutile.prove.premises import Entry, is_of_the_launch

Propose = Callable[[list[Term]], Term | None]
"""Chooses which of some terms over the launch's numbers, if any, to assume is not negative."""

_MOST_EQUATIONS = 100


class _Contradiction(Exception):
    pass


class Digits:
    def __init__(self, query: Query) -> None:
        self._identity, self._pending = query.identity, list(query.equations)
        first = Limits(query.first.conditions)
        self._limits = first, first if query.second == query.first else Limits(query.second.conditions)
        self._ceilings: dict[tuple[Limits, Term], list[Term]] = {}
        self._common: set[Term] = set()
        self._verdicts: dict[Term, bool] = {}
        self.common_bits = 0  # of the symbols that are the same for both threads
        self.equations: dict[Equation, None] = {}  # that follow from the query's
        self.assumed: list[Term] = []

    def is_common(self, term: Term) -> bool:
        """Whether it is known to be the same for both threads."""
        if not term.varies & ~self.common_bits or term in self._common:
            return True
        if term not in self._verdicts:
            self._verdicts[term] = bool(self._common and term.args) and all(map(self.is_common, term.args))
        return self._verdicts[term]

    def refutes(self, propose: Propose | None = None) -> bool:
        """Goes as far as it can. It assumes something only when nothing else makes progress."""
        try:
            while not all(map(self.is_common, self._identity)):
                if len(self.equations) > _MOST_EQUATIONS or not (self._advance(None) or self._advance(propose)):
                    return False
        except _Contradiction:
            pass
        return True

    def _advance(self, propose: Propose | None) -> bool:
        before = self._pending, len(self._common), self.common_bits
        rest = (left for equation in self._pending for left in self._solve(*equation, propose))
        self._pending = list(dict.fromkeys(rest))
        return before != (self._pending, len(self._common), self.common_bits)

    def _solve(self, a: Term, b: Term, propose: Propose | None) -> list[Equation]:
        """Gives what is left to solve."""
        right = b.linear()[1]
        if shared := {part: n for part, n in a.linear()[1].items() if right.get(part) == n and self.is_common(part)}:
            a, b = (side - polynomial(0, shared) for side in (a, b))
        if a.high < b.low or b.high < a.low:
            raise _Contradiction
        if a.value is not None and b.value is not None:
            return []
        is_new = (a, b) not in self.equations
        self.equations[a, b] = None
        consequences = self._by_promise(a, b) if is_new and a.mentions & OPAQUE else []
        if a is b:
            parts = list(a.linear()[1])
            if len(parts) == 1 and parts[0].op != "product":
                return consequences + self._learn(parts[0]) + (self._by_promise(parts[0], parts[0]) if is_new else [])
            consequences += self._learn(a) if is_new else []
        return consequences + (self._split(a, b, propose) or [(a, b)])

    def _learn(self, term: Term) -> list[Equation]:
        """The term is the same for both threads."""
        self._verdicts.clear()
        self._ceilings.clear()
        if term.op == "apply" and not term.args:
            self.common_bits |= term.varies
        else:
            self._common.add(term)
        sources = (source for source in self._sources() if not self.is_common(source))
        return [(source, source) for source in sources if (source, source) not in self.equations]

    def _sources(self) -> Iterator[Term]:
        """Terms that can be told from those in common."""
        for term in in_order(self._common):
            if term.op in ("div", "mod") and self.is_common(term.args[1]):
                other = (integers.mod if term.op == "div" else integers.floordiv)(*term.args)
                if term.args[1].low > 0 and (self.is_common(other) or self._has_common_shifted_remainder(term)):
                    yield term.args[0]
            elif term.op == "xor":
                yield from (a for a, b in (term.args, term.args[::-1]) if self.is_common(b))
            elif _is_one_to_one(term):
                yield term.args[0]

    def _has_common_shifted_remainder(self, quotient: Term) -> bool:
        """For `a % m // s`: the remainder that goes with it follows from `a % s` and `a // m`."""
        dividend, size = quotient.args
        if quotient.op != "div" or dividend.op != "mod" or dividend.args[1].low <= 0:
            return False
        a, m = dividend.args
        return self.is_common(m) and self.is_common(integers.floordiv(a, m)) and self.is_common(integers.mod(a, size))

    def _by_promise(self, a: Term, b: Term) -> list[Equation]:
        """Equal entries of a `Distinct` array are one, and so are two spans of an `Ascending` one that overlap."""
        if _promise(a) == "distinct" and a.data is b.data:
            return [(a.args[0], b.args[0])]
        starts = [list(self._spans_around(term, side)) for side, term in enumerate([a, b])]
        return [(x.args[0], y.args[0]) for x in starts[0] for y in starts[1] if x.data is y.data]

    def _spans_around(self, term: Term, side: int) -> Iterator[Term]:
        """Each `starts[i]` such that the term is from that up to `starts[i + 1]`, both of which the thread loaded."""
        for start in term.linear()[1]:
            if _promise(start) == "ascending" and (term - start).low >= 0:
                end = start.data(start.args[0] + 1)
                if any(end in x.linear()[1] and (end - term - x).low > 0 for x in self._limits[side].slacks):
                    yield start

    def _split(self, a: Term, b: Term, propose: Propose | None) -> list[Equation] | None:
        for radix in self._radices(a, b):
            (high_a, low_a), (high_b, low_b) = integers.divide(a, radix), integers.divide(b, radix)
            if high_a is ZERO and high_b is ZERO:
                continue
            above, below = self._gaps(low_a, low_b, 0), self._gaps(low_b, low_a, 1)
            if size := radix.value:
                least, most = -(min(gap.high for gap in below) // size), min(gap.high for gap in above) // size
                if least > most:
                    raise _Contradiction
                if least == most:  # the low parts are this many radices apart
                    return [(low_a - size * least, low_b), (high_a + least, high_b)]
            if self._are_below(above, below, radix, propose):
                return [(low_a, low_b), (high_a, high_b)]
        if a is not b and any(gap.high < 0 for gap in [*self._gaps(a, b, 0), *self._gaps(b, a, 1)]):
            raise _Contradiction
        return None

    def _gaps(self, a: Term, b: Term, side: int) -> list[Term]:
        """Upper bounds on `a - b`, where `a` is that side's and `b` the other's."""
        asked = (self._limits[side], a), (self._limits[1 - side], -b)
        for limits, term in asked:
            if (limits, term) not in self._ceilings:
                self._ceilings[limits, term] = limits.ceilings(term, self.is_common)
        return [x + y for x in self._ceilings[asked[0]] for y in self._ceilings[asked[1]]]

    def _are_below(self, above: list[Term], below: list[Term], radix: Term, propose: Propose | None) -> bool:
        """Whether some gap of each list is less than the radix."""
        assumed = []
        for gaps in above, below:
            excesses = [gap - radix + 1 for gap in gaps]
            if any(excess.high <= 0 for excess in excesses):
                continue
            # What the threads have in common meets the conditions of both.
            sides = dict.fromkeys(self._limits)
            slacks = [-most for x in excesses for side in sides for most in side.ceilings(x, is_of_the_launch)]
            if any(slack.low >= 0 for slack in slacks):
                continue
            if not (
                chosen := propose
                and propose([slack for slack in slacks if slack.high >= 0 and is_of_the_launch(slack)])
            ):
                return False
            assumed.append(chosen)
        self.assumed += assumed
        return True

    def _radices(self, a: Term, b: Term) -> list[Term]:
        """What multiplies each part that the threads may not agree on, the smallest first."""
        radices: list[Term] = []
        for side in dict.fromkeys([a, b]):
            multipliers: dict[Term, list[tuple[Term, int]]] = {}
            for part, factor in side.linear()[1].items():
                if not self.is_common(part):
                    common = monomial(atom for atom in part.atoms() if self.is_common(atom))
                    own = monomial(atom for atom in part.atoms() if not self.is_common(atom))
                    multipliers.setdefault(own, []).append((common, factor))
                    radices += constant(factor), common
            radices += map(combination, multipliers.values())
        positive = dict.fromkeys(-radix if radix.high <= 0 else radix for radix in radices)
        return sorted((radix for radix in positive if radix.value not in (0, 1)), key=_size)


def _is_one_to_one(term: Term) -> bool:
    if term.op == "wrap":
        return bool(term.args[0].high - term.args[0].low < 1 << term.data.bits)
    return term.op == "lookup" and term.data.is_distinct


def _promise(term: Term) -> str | None:
    return term.data.meaning.promise if term.op == "apply" and isinstance(term.data.meaning, Entry) else None


def _size(radix: Term) -> tuple[int, int]:
    factors = radix.linear()[1]
    return max((len(part.atoms()) for part in factors), default=0), sum(map(abs, factors.values())) or radix.low
