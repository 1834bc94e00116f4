"""The one question that the prover asks."""

from typing import NamedTuple

from rutile.prove.algebra.terms import Term, Unknown

Equation = tuple[Term, Term]
"""The first term as the first thread has it equals the second as the second has it."""


class Side(NamedTuple):
    conditions: tuple[Term, ...]
    facts: tuple[Term, ...] = ()  # true as well, but seldom of use


class Query(NamedTuple):
    """Can two threads each meet their side, and together the equations, and yet differ in one of `identity`?

    Each thread has its own value of every varying symbol.
    """

    first: Side
    second: Side
    equations: tuple[Equation, ...]
    identity: tuple[Term, ...]


def always_different() -> Term:
    """As an `identity`, it lets the two threads be one and the same."""
    return Unknown("which side", "varying", 0, 1)()
