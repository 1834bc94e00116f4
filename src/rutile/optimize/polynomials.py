"""Polynomials over the integers, in which the passes relate indices to each other and to the launch."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterable, Iterator

_ranks = itertools.count(1)


class Atom(int):
    """An integer that is not taken apart, with the range that it has in every launch.

    As an `int` it is its rank: a later atom outranks an earlier one, and all outrank those that are `of_the_launch`.
    """

    low: int
    high: int

    def __new__(cls, low: int, high: int, *, of_the_launch: bool = False) -> Atom:
        atom = super().__new__(cls, next(_ranks) * (-1 if of_the_launch else 1))
        atom.low, atom.high = low, high
        return atom


Monomial = tuple[Atom, ...]
"""In order of rank. The empty one is 1."""

_OF_A_CONSTANT = Atom(0, 0, of_the_launch=True)


class Polynomial:
    __slots__ = ("_extremes", "_hash", "_top", "terms")

    def __init__(self, terms: dict[Monomial, int]) -> None:
        self.terms = terms  # no factor is 0
        self._hash: int | None = None
        self._top: Atom | None = None
        self._extremes: tuple[int, int] | None = None

    @classmethod
    def of(cls, value: Atom | int) -> Polynomial:
        return cls({(value,): 1} if isinstance(value, Atom) else {(): value} if value else {})

    @classmethod
    def summed(cls, terms: Iterable[tuple[Monomial, int]], start: Polynomial | None = None) -> Polynomial:
        total = dict(start.terms) if start else {}
        for monomial, factor in terms:
            if factor := total.get(monomial, 0) + factor:
                total[monomial] = factor
            else:
                total.pop(monomial, None)
        return cls(total)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self.summed(other.terms.items() if isinstance(other, Polynomial) else [((), other)], self)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        if isinstance(other, Polynomial):
            return self.summed([(monomial, -factor) for monomial, factor in other.terms.items()], self)
        return self + -other

    def __neg__(self) -> Polynomial:
        return self * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if not isinstance(other, Polynomial):
            return Polynomial({monomial: factor * other for monomial, factor in self.terms.items()} if other else {})
        pairs = itertools.product(self.terms.items(), other.terms.items())
        return self.summed((tuple(sorted(a + b)), m * n) for (a, m), (b, n) in pairs)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Polynomial) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __repr__(self) -> str:
        terms = ("*".join([str(n), *(f"a{int(atom)}" for atom in monomial)]) for monomial, n in self.terms.items())
        return " + ".join(terms) or "0"

    @property
    def offset(self) -> int:
        """The constant term."""
        return self.terms.get((), 0)

    @property
    def is_constant(self) -> bool:
        return not any(self.terms)

    @property
    def is_of_the_launch(self) -> bool:
        """Whether the host can work it out from the launch's numbers."""
        return self.top < 0

    @property
    def top(self) -> Atom:
        """Its atom of the highest rank."""
        if self._top is None:
            self._top = max([monomial[-1] for monomial in self.terms if monomial], default=_OF_A_CONSTANT)
        return self._top

    def atoms(self) -> Iterator[Atom]:
        return itertools.chain.from_iterable(self.terms)

    def factor_of(self, atom: Atom) -> Polynomial:
        """For the top atom, what it is multiplied by."""
        return Polynomial({term[:-1]: factor for term, factor in self.terms.items() if term and term[-1] == atom})

    @property
    def extremes(self) -> tuple[int, int]:
        """The least and the most that it can be in any launch, going by the ranges of its atoms."""
        if self._extremes is None:
            least = most = 0
            for monomial, factor in self.terms.items():
                low = high = factor
                for atom in monomial:
                    corners = low * atom.low, low * atom.high, high * atom.low, high * atom.high
                    low, high = min(corners), max(corners)
                least, most = least + low, most + high
            self._extremes = least, most
        return self._extremes

    def tightened(self) -> Polynomial:
        """With its common factor divided out. It is at least 0 exactly when this is."""
        common = math.gcd(*[factor for monomial, factor in self.terms.items() if monomial])
        if common <= 1:
            return self
        return self.summed((monomial, factor // common) for monomial, factor in self.terms.items())

    def fits(self, limits: range) -> bool:
        return limits.start <= self.extremes[0] and self.extremes[1] < limits.stop
