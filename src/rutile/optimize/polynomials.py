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
    def summed(cls, terms: Iterable[tuple[Monomial, int]]) -> Polynomial:
        total: dict[Monomial, int] = {}
        for monomial, factor in terms:
            if factor := total.get(monomial, 0) + factor:
                total[monomial] = factor
            else:
                total.pop(monomial, None)
        return cls(total)

    def __add__(self, other: Polynomial | int) -> Polynomial:
        return self.plus_times(other, 1) if isinstance(other, Polynomial) else self._shifted(other)

    def __sub__(self, other: Polynomial | int) -> Polynomial:
        return self.plus_times(other, -1) if isinstance(other, Polynomial) else self._shifted(-other)

    def plus_times(self, other: Polynomial, multiple: int) -> Polynomial:
        """`self + other * multiple`, for a multiple that is not 0."""
        total = self.terms.copy()
        for monomial, factor in other.terms.items():
            if factor := total.get(monomial, 0) + factor * multiple:
                total[monomial] = factor
            else:
                del total[monomial]
        return Polynomial(total)

    def _shifted(self, amount: int) -> Polynomial:
        if not amount:
            return self
        shifted = Polynomial(terms := self.terms.copy())
        terms[()] = terms.get((), 0) + amount
        if not terms[()]:
            del terms[()]
        shifted._top = self._top
        if self._extremes:
            shifted._extremes = self._extremes[0] + amount, self._extremes[1] + amount
        return shifted

    def __neg__(self) -> Polynomial:
        return self * -1

    def __mul__(self, other: Polynomial | int) -> Polynomial:
        if not isinstance(other, Polynomial):
            if other == 1:
                return self
            return Polynomial({monomial: factor * other for monomial, factor in self.terms.items()} if other else {})
        if other.is_constant:
            return self * other.offset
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
        return (self._top or self.top) < 0

    @property
    def top(self) -> Atom:
        """Its atom of the highest rank."""
        if self._top is None:
            top = None
            for monomial in self.terms:
                if monomial and (top is None or monomial[-1] > top):
                    top = monomial[-1]
            self._top = top or _OF_A_CONSTANT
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
                    if low == high:
                        low, high = low * atom.low, low * atom.high
                        if low > high:
                            low, high = high, low
                    else:
                        corners = low * atom.low, low * atom.high, high * atom.low, high * atom.high
                        low, high = min(corners), max(corners)
                least += low
                most += high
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
