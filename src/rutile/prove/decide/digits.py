"""Reads indices as mixed-radix numbers, with no solver.

If `q1 * m + r1 == q2 * m + r2` and the two `r`s are less than `m` apart, then `q1 == q2` and `r1 == r2`. Splitting
equations like this, until they are contradictory or say that the two threads are one, settles most accesses.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from rutile.prove.algebra import integers
from rutile.prove.algebra.intervals import Interval
from rutile.prove.algebra.terms import OPAQUE, ZERO, Term, combination, constant, monomial, polynomial
from rutile.prove.decide.query import Equation, Query
from rutile.prove.premises import Entry

Propose = Callable[[list[Term]], Term | None]
"""Chooses which of some terms over the launch's numbers, if any, to assume is not negative."""


class _Contradiction(Exception):
    pass


class _Limits:
    """The bounds that one thread's conditions put on its terms."""

    def __init__(self, conditions: Iterable[Term]) -> None:
        self._slacks: list[Term] = []
        self._ranges: dict[Term, Interval] = {}
        for condition in conditions:
            if condition.op in ("nonnegative", "zero"):
                self._slacks += [condition.args[0], *[-condition.args[0]] * (condition.op == "zero")]
        for slack in self._slacks:
            if len(slack.args if slack.op == "sum" else [slack]) == 1:  # then its factor is 1 or -1
                offset, factors = slack.linear()
                ((part, factor),) = factors.items()
                low, high = self._ranges.get(part, (part.low, part.high))
                self._ranges[part] = (max(low, -offset), high) if factor > 0 else (low, min(high, offset))

    def ceilings(self, term: Term, is_common: Callable[[Term], bool]) -> list[Term]:
        """Terms that both threads agree on, and that this one is at most."""
        own = {part: factor for part, factor in term.linear()[1].items() if not is_common(part)}
        helpful = [
            term + slack
            for slack in self._slacks
            if any(factor * own.get(part, 0) < 0 for part, factor in slack.linear()[1].items())
        ]
        return [self._ceiling(candidate, is_common) for candidate in [*helpful, term]]

    def _ceiling(self, term: Term, is_common: Callable[[Term], bool]) -> Term:
        offset, factors = term.linear()
        pairs = []
        for part, factor in factors.items():
            atoms = [part] if is_common(part) else part.atoms()
            if len(atoms) > 1 and any(atom.low < 0 for atom in atoms):
                atoms = [part]
            bound = constant(1)
            for atom in atoms:
                bound *= atom if is_common(atom) else self._extreme(atom, factor > 0, is_common)
            pairs.append((bound, factor))
        return combination(pairs, offset)

    def _extreme(self, atom: Term, is_greatest: bool, is_common: Callable[[Term], bool]) -> Term:
        low, high = self._ranges.get(atom, (atom.low, atom.high))
        if is_greatest and high == atom.high:
            if atom.op == "mod" and atom.args[1].value is None and atom.args[1].low > 0 and is_common(atom.args[1]):
                return atom.args[1] - 1
            hull: tuple[Term, ...] = atom.data.hull if atom.op == "apply" else ()
            if len(hull) == 2 and hull[0] is ZERO and hull[1].low >= 0 and not hull[1].varies:
                return hull[1] if hull[1].high <= high else constant(high)
        return constant(high if is_greatest else low)


class Digits:
    def __init__(self, query: Query, propose: Propose | None = None) -> None:
        self._limits = _Limits(query.first.conditions), _Limits(query.second.conditions)
        self._propose = propose
        self._common: set[Term] = set()
        self._verdicts: dict[Term, bool] = {}
        self.common_bits = 0  # of the symbols that are the same for both threads
        self.assumed: list[Term] = []
        self.equations: dict[Equation, None] = {}  # that follow from the query's
        self.is_refuted = self._refutes(query)

    def is_common(self, term: Term) -> bool:
        if not term.varies & ~self.common_bits or term in self._common:
            return True
        if term not in self._verdicts:
            self._verdicts[term] = bool(self._common and term.args) and all(map(self.is_common, term.args))
        return self._verdicts[term]

    def _refutes(self, query: Query) -> bool:
        pending = list(query.equations)
        try:
            for may_propose in (False, *[True] * bool(self._propose)):
                while True:
                    progress = len(self.equations), len(self._common), self.common_bits
                    pending = [rest for equation in pending for rest in self._solve(*equation, may_propose)]
                    if all(map(self.is_common, query.identity)):
                        return True
                    if progress == (len(self.equations), len(self._common), self.common_bits):
                        break
        except _Contradiction:
            return True
        return False

    def _solve(self, a: Term, b: Term, may_propose: bool) -> list[Equation]:
        """Gives what is left to solve."""
        left, right = a.linear()[1], b.linear()[1]
        shared = {part: n for part, n in left.items() if right.get(part) == n and self.is_common(part)}
        a, b = (side - polynomial(0, shared) for side in (a, b)) if shared else (a, b)
        self.equations[a, b] = None
        if a.high < b.low or b.high < a.low:
            raise _Contradiction
        if a.value is not None and b.value is not None:
            return []
        consequences = self._learn(a) if a is b else []
        if a.op == b.op == "apply" and a.data is b.data and _is_distinct(a.data.meaning):
            consequences.append((a.args[0], b.args[0]))
        if a is b and len(a.linear()[1]) == 1 and next(iter(a.linear()[1])).op != "product":
            return consequences
        return consequences + (self._split(a, b, may_propose) or [(a, b)])

    def _learn(self, term: Term) -> list[Equation]:
        """The term is the same for both threads."""
        parts = list(term.linear()[1])
        term = parts[0] if len(parts) == 1 else term
        self._verdicts.clear()
        if term.op == "apply" and not term.args:
            self.common_bits |= term.varies
        else:
            self._common.add(term)
        return [(source, source) for source in self._sources() if not self.is_common(source)]

    def _sources(self) -> Iterator[Term]:
        """Terms that can be told from those in common."""
        for term in sorted(self._common, key=lambda term: term.serial):
            if term.op in ("div", "mod") and self.is_common(term.args[1]):
                other = (integers.mod if term.op == "div" else integers.floordiv)(*term.args)
                if term.args[1].low > 0 and self.is_common(other):
                    yield term.args[0]
            elif term.op == "xor":
                yield from (a for a, b in (term.args, term.args[::-1]) if self.is_common(b))
            elif term.op == "wrap" and term.args[0].high - term.args[0].low < 1 << term.data.bits:
                yield term.args[0]

    def _split(self, a: Term, b: Term, may_propose: bool) -> list[Equation] | None:
        for radix in self._radices(a, b):
            (high_a, low_a), (high_b, low_b) = integers.divide(a, radix), integers.divide(b, radix)
            if high_a is ZERO and high_b is ZERO:
                continue
            above, below = self._gaps(low_a, low_b, 0), self._gaps(low_b, low_a, 1)
            if radix.value is not None:
                least, most = (
                    -(min(gap.high for gap in below) // radix.value),
                    min(x.high for x in above) // radix.value,
                )
                if least > most:
                    raise _Contradiction
                if least == most:  # the low parts are this many radices apart
                    return [(low_a - radix * least, low_b), (high_a + least, high_b)]
            elif self._are_below(above, below, radix, may_propose):
                return [(low_a, low_b), (high_a, high_b)]
        if a is not b and any(min(gap.high for gap in self._gaps(*pair)) < 0 for pair in ((a, b, 0), (b, a, 1))):
            raise _Contradiction
        return None

    def _gaps(self, a: Term, b: Term, side: int) -> list[Term]:
        """Upper bounds on `a - b`, where `a` is that side's and `b` the other's."""
        ceilings = self._limits[side].ceilings(a, self.is_common)
        return [x + y for y in self._limits[1 - side].ceilings(-b, self.is_common) for x in ceilings]

    def _are_below(self, above: list[Term], below: list[Term], radix: Term, may_propose: bool) -> bool:
        assumed = []
        for gaps in above, below:
            slacks = [radix - gap - 1 for gap in gaps]
            if any(slack.low >= 0 for slack in slacks):
                continue
            of_the_launch = [x for x in slacks if not x.varies and not x.mentions & OPAQUE and x.high >= 0]
            if not (may_propose and self._propose and (chosen := self._propose(of_the_launch))):
                return False
            assumed.append(chosen)
        self.assumed += assumed
        return True

    def _radices(self, a: Term, b: Term) -> list[Term]:
        """What multiplies each part that the threads may not agree on, the smallest first."""
        radices: dict[Term, None] = {}
        for side in dict.fromkeys([a, b]):
            multipliers: dict[Term, list[tuple[Term, int]]] = {}
            for part, factor in side.linear()[1].items():
                own = monomial(atom for atom in part.atoms() if not self.is_common(atom))
                common = monomial(atom for atom in part.atoms() if self.is_common(atom))
                if own.value is None:
                    multipliers.setdefault(own, []).append((common, factor))
                    radices[constant(abs(factor))] = radices[common] = None
            radices.update(
                (-radix if radix.high <= 0 else radix, None) for radix in map(combination, multipliers.values())
            )
        positive = [-radix if radix.high <= 0 else radix for radix in radices]
        return sorted((radix for radix in positive if radix.value not in (0, 1)), key=_size)


def _is_distinct(meaning: object) -> bool:
    return isinstance(meaning, Entry) and meaning.promise == "distinct"


def _size(radix: Term) -> tuple[int, int]:
    factors = radix.linear()[1]
    return max((len(part.atoms()) for part in factors), default=0), sum(map(abs, factors.values())) or radix.low
