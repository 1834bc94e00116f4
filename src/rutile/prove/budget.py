"""Bounds the work of one proof by counting it, never by the clock, so that a verdict is the same on every run."""

from rutile.prove.algebra import terms

_MOST_STEPS = 400_000
"""A step is about 10 microseconds: an op walked, a term made, or its share of a query."""


class Exhausted(Exception):
    pass


class Budget:
    def __init__(self) -> None:
        self._spent = 0

    @property
    def is_ample(self) -> bool:
        return self._spent + terms.count() < _MOST_STEPS // 8

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent + terms.count() > _MOST_STEPS:
            raise Exhausted
