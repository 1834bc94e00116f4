"""What holds at one point of a thread's path."""

from __future__ import annotations

import functools
import itertools
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from rutile.optimize.polynomials import Atom, Polynomial

_OLDEST_USED, _NEWEST_USED = 2, 4  # of the facts that bound an atom on one side
_TELLING_LIMIT = 1 << 15


class Bound(NamedTuple):
    """A slack, seen as a bound on its top atom."""

    slack: Polynomial
    factor: Polynomial  # of that atom


Case = tuple[tuple[Polynomial, ...], Polynomial]
"""The slacks that hold on one of the paths that meet, and the value that it brings."""


class Facts:
    """Slacks, in the order in which they were learnt, and each filed under its top atom."""

    def __init__(self, most_consequences: int) -> None:
        self._most_consequences = most_consequences
        self.cases: dict[Atom, list[Case]] = {}  # for the atoms that stand where paths meet
        self.of_the_launch: list[Bound] = []
        self._bounds: dict[tuple[Atom, int], list[Bound]] = defaultdict(list)
        self._trail: dict[Polynomial, list[Bound]] = {}
        self._sides: dict[Polynomial, int] = {}

    def __len__(self) -> int:
        return len(self._trail)

    def bounds(self, atom: Atom, side: int) -> list[Bound]:
        """Those from below for a side of 1, from above for -1, and for 0 those whose factor may have either sign."""
        known = self._bounds.get((atom, side), [])
        if len(known) <= _OLDEST_USED + _NEWEST_USED:
            return known[::-1]
        return [*known[_OLDEST_USED:][-_NEWEST_USED:][::-1], *known[:_OLDEST_USED][::-1]]

    def add(self, slack: Polynomial, side: int = 0) -> None:
        """A `side` vouches for the sign of the top atom's factor, wherever this slack is known."""
        slack = slack.tightened()
        if slack.extremes[0] >= 0 or slack in self._trail:
            return
        if slack.is_of_the_launch:
            shelf, factor = self.of_the_launch, slack
        else:
            factor = slack.factor_of(atom := slack.top)
            low, high = factor.extremes
            side = self._sides.setdefault(slack, side) if side else self._sides.get(slack, (low > 0) - (high < 0))
            shelf = self._bounds[atom, side]
        shelf.append(Bound(slack, factor))
        self._trail[slack] = shelf

    def add_with_consequences(self, slack: Polynomial) -> None:
        """Also what follows for the atoms below: `256 * block + thread < n` bounds `block`, and then `n`."""
        pending = [slack]
        for slack in itertools.islice(pending, 1 + self._most_consequences):
            self.add(slack)
            if len(pending) > self._most_consequences or slack.is_of_the_launch or slack.extremes[0] >= 0:
                continue
            if not (factor := slack.factor_of(atom := slack.top)).is_constant:
                continue
            opposite = -1 if factor.offset > 0 else 1
            others = self._bounds.get((atom, opposite), [])[: 1 + (atom in self.cases)]
            for other in others + [limit(atom, opposite)] * (not others or is_telling(atom, opposite)):
                if other.factor.is_constant:
                    pending.append(slack * abs(other.factor.offset) + other.slack * abs(factor.offset))

    def since(self, mark: int) -> tuple[Polynomial, ...]:
        """What was learnt after there were so many facts."""
        newest = reversed(self._trail)
        return tuple([next(newest) for _ in range(len(self._trail) - mark)][::-1])

    def forget(self, mark: int) -> None:
        while len(self._trail) > mark:
            self._trail.popitem()[1].pop()

    @contextmanager
    def supposing(self, slacks: Iterable[Polynomial]) -> Iterator[None]:
        mark = len(self)
        for slack in slacks:
            self.add(slack)
        yield
        self.forget(mark)


@functools.lru_cache(maxsize=1024)
def limit(atom: Atom, side: int) -> Bound:
    """The bound that an atom's own range gives."""
    return Bound((Polynomial.of(atom) - (atom.low if side > 0 else atom.high)) * side, Polynomial.of(side))


def is_telling(atom: Atom, side: int) -> bool:
    """Whether that bound is likely to show something that the atom's facts do not."""
    return abs(atom.low if side > 0 else atom.high) < _TELLING_LIMIT
