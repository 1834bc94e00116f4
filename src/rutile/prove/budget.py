"""Bounds the work of one proof by counting it, so that a verdict is the same on every run."""

from rutile.prove.algebra import terms

_MOST_STEPS = 1_000_000
"""A step takes a few microseconds: a term made or visited, or a share of an op walked or of a query."""


class Exhausted(Exception):
    pass


class Budget:
    def __init__(self) -> None:
        self._spent = 0

    @property
    def is_ample(self) -> bool:
        return self._spent + terms.work_done() < _MOST_STEPS // 4

    def spend(self, steps: int) -> None:
        self._spent += steps
        if self._spent + terms.work_done() > _MOST_STEPS:
            raise Exhausted
