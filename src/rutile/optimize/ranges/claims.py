"""Statements about polynomials, and what a bool says."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from rutile.ir.ops import Comparison
from rutile.optimize.polynomials import Polynomial


@dataclass(frozen=True, eq=False)
class AllOf:
    parts: tuple[Claim, ...]


@dataclass(frozen=True, eq=False)
class AnyOf:
    parts: tuple[Claim, ...]


@dataclass(frozen=True, eq=False)
class ByCase:
    """For a value where paths meet: the slacks that hold on each path, and the claim about what it brought."""

    cases: tuple[tuple[tuple[Polynomial, ...], Claim], ...]


Claim = Polynomial | AllOf | AnyOf | ByCase | None
"""A polynomial, called a slack, claims to be at least 0. None can be neither shown nor used."""

ALWAYS, NEVER = Polynomial.of(0), Polynomial.of(-1)


class Condition(NamedTuple):
    """Each claim holds exactly when the bool has that value."""

    if_true: Claim = None
    if_false: Claim = None

    @classmethod
    def of(cls, truth: bool) -> Condition:
        return cls(ALWAYS, NEVER) if truth else cls(NEVER, ALWAYS)

    def negated(self) -> Condition:
        return Condition(self.if_false, self.if_true)

    def both(self, other: Condition) -> Condition:
        if self.if_true is ALWAYS or other.if_true is ALWAYS:
            return other if self.if_true is ALWAYS else self
        return Condition(AllOf((self.if_true, other.if_true)), AnyOf((self.if_false, other.if_false)))

    def either(self, other: Condition) -> Condition:
        return self.negated().both(other.negated()).negated()


def compared(kind: Comparison, a: Polynomial, b: Polynomial) -> Condition:
    def at_least_zero(slack: Polynomial) -> Condition:
        return Condition(slack, -slack - 1)

    if kind == "within":
        return at_least_zero(a).both(at_least_zero(b - a - 1))
    if kind in ("eq", "ne"):
        equal = at_least_zero(a - b).both(at_least_zero(b - a))
        return equal if kind == "eq" else equal.negated()
    return at_least_zero((a - b if kind in ("ge", "gt") else b - a) - (kind in ("lt", "gt")))
