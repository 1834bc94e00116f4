"""Guesses at what holds of the integers that a loop carries. A walk assumes them at the head and tests them at each
back edge. If any fails, it is dropped and the walk starts again.
"""

from __future__ import annotations

import enum
from collections.abc import Iterator
from typing import NamedTuple

from rutile.ir.values import Value
from rutile.optimize.polynomials import Atom, Polynomial

_LEAST_I32, _MOST_I32 = -(2**31), 2**31 - 1


class Guess(enum.Enum):
    NEVER_FALLS = enum.auto()  # below its first value
    NEVER_RISES = enum.auto()
    NOT_NEGATIVE = enum.auto()
    BELOW_ITS_PEERS = enum.auto()  # as when buffers take turns
    ABOVE_LEAST_I32 = enum.auto()
    BELOW_MOST_I32 = enum.auto()
    AT_LEAST_ITS_PACE = enum.auto()  # its first value, and an increment for each turn so far
    AT_MOST_ITS_PACE = enum.auto()


class Carried(NamedTuple):
    value: Value
    first: Polynomial
    peak: int  # the largest constant that any of the loop's integers starts from, or 1
    increment: Polynomial | None  # what the loop adds to it somewhere, if that is the same in every turn

    def slack(self, guess: Guess, now: Polynomial, turns: Polynomial | None) -> Polynomial | None:
        """None if the guess does not apply."""
        match guess:
            case Guess.NEVER_FALLS:
                return now - self.first
            case Guess.NEVER_RISES:
                return self.first - now
            case Guess.NOT_NEGATIVE:
                return now
            case Guess.BELOW_ITS_PEERS:
                return -now + self.peak if self.first.is_constant else None
            case Guess.ABOVE_LEAST_I32:
                return now - _LEAST_I32 if self.value.scalar_type.size == 8 else None
            case Guess.BELOW_MOST_I32:
                return -now + _MOST_I32 if self.value.scalar_type.size == 8 else None
        if self.increment is None or turns is None:
            return None
        lead = now - self.first - self.increment * turns
        return lead if guess is Guess.AT_LEAST_ITS_PACE else -lead

    def slacks(
        self, guesses: list[Guess], now: Polynomial, turns: Polynomial | None
    ) -> Iterator[tuple[Guess, Polynomial]]:
        return ((guess, slack) for guess in guesses if (slack := self.slack(guess, now, turns)) is not None)

    def atom(self, guesses: list[Guess]) -> Polynomial:
        limits, (least, most) = self.value.scalar_type.limits, self.first.extremes
        lows = {Guess.NEVER_FALLS: least, Guess.NOT_NEGATIVE: 0, Guess.ABOVE_LEAST_I32: _LEAST_I32}
        highs = {Guess.NEVER_RISES: most, Guess.BELOW_ITS_PEERS: self.peak, Guess.BELOW_MOST_I32: _MOST_I32}
        low = max([limits[0], *(lows[guess] for guess in guesses if guess in lows)])
        high = min([limits[-1], *(highs[guess] for guess in guesses if guess in highs)])
        return Polynomial.of(Atom(low, max(high, low)))
