"""Terms over the unbounded integers, with sums and products kept as polynomials in one normal form.

Equal terms are one object. A condition is a term that is 0 or 1. Every operation is total, so that a term means
something for every value of its unknowns, and its `low` and `high` hold for all of them.
"""

from __future__ import annotations

import itertools
import operator
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from rutile.prove.algebra import intervals

Role = Literal["parameter", "varying", "placeholder", "input", "havoc"]
"""`parameter`: a number that the launch gives. `varying`: a coordinate or a loop's turn. `input`: data, which may be
anything. `havoc`: something that the kernel computes, which may have fewer values than the prover allows it.
`placeholder`: what a loop carries, while that is being solved. It alone hides which thread and turn it depends on.
"""

# Flags among the bits of `Term.mentions`.
OPAQUE, HAVOC, WRAPS, PROVISIONAL = 1, 2, 4, 8
FLAGS = OPAQUE | HAVOC | WRAPS | PROVISIONAL
_FLAGS_OF: dict[Role, int] = {
    "parameter": 0,
    "varying": 0,
    "placeholder": PROVISIONAL,
    "input": OPAQUE,
    "havoc": OPAQUE | HAVOC,
}

_serial = operator.attrgetter("serial")


class _Universe:
    def __init__(self) -> None:
        self.terms: dict[tuple[str, Any, tuple[Term, ...]], Term] = {}
        self.results: dict[tuple[str, Term, Term | int], Term] = {}  # of the operators, which are asked again and again
        self.work = 0
        self.bits = itertools.count(FLAGS.bit_length())


_universe = _Universe()


def start_afresh() -> None:
    """Forgets every term, so that a proof does not depend on earlier ones. Old terms can still be evaluated."""
    global _universe
    _universe = _Universe()
    _universe.terms.update({(term.op, term.data, ()): term for term in (ZERO, ONE)})


def work_done() -> int:
    return _universe.work


def _new_bit() -> int:
    position = next(_universe.bits)
    _universe.work += position // 32  # masks this wide slow everything that follows
    return 1 << position


@dataclass(eq=False)
class Unknown:
    """A symbol, or a function about which only its range is known. Calling it gives a term."""

    name: str
    role: Role
    low: int
    high: int
    hull: tuple[Term, ...] = ()  # in any one launch, it lies among the values that these can take
    meaning: object = None  # what else is known of it
    bit: int = field(default_factory=_new_bit)

    def __call__(self, *arguments: Term) -> Term:
        return node("apply", arguments, self)


class Term:
    __slots__ = ("_linear", "args", "data", "high", "low", "mentions", "negation", "op", "serial", "value", "varies")

    def __init__(self, op: str, args: tuple[Term, ...], data: Any) -> None:
        self.op, self.args, self.data = op, args, data
        self.serial = len(_universe.terms)  # above those of its operands
        self.negation: Term | None = None
        self.value: int | None = data[0] if op == "sum" and not args else None  # what a constant is
        self._linear = (data[0], dict(zip(args, data[1], strict=True))) if op == "sum" else None
        mentions = varies = 0
        for operand in args:
            mentions |= operand.mentions
            varies |= operand.varies
        if op == "apply":
            self.low, self.high = data.low, data.high
            mentions |= data.bit | _FLAGS_OF[data.role]
            varies |= data.bit if data.role in ("varying", "placeholder") else 0
        else:
            self.low, self.high = intervals.of(op, data, [(operand.low, operand.high) for operand in args])
        self.mentions: int = mentions | WRAPS if op == "wrap" else mentions  # the bit of each unknown in it, and flags
        self.varies: int = varies  # the bits of those that are varying

    @property
    def is_condition(self) -> bool:
        return self.op in intervals.CONDITIONS or self is ZERO or self is ONE

    def linear(self) -> tuple[int, Mapping[Term, int]]:
        """The constant, and the factor of each monomial."""
        return self._linear or (0, {self: 1})

    def atoms(self) -> tuple[Term, ...]:
        """What a monomial is the product of."""
        return self.args if self.op == "product" else (self,)

    def __add__(self, other: Term | int) -> Term:
        return _universe.results.get(("+", self, other)) or _remember("+", self, other, _sum(self, other, 1))

    def __sub__(self, other: Term | int) -> Term:
        return _universe.results.get(("-", self, other)) or _remember("-", self, other, _sum(self, other, -1))

    def __neg__(self) -> Term:
        return self * -1

    def __mul__(self, other: Term | int) -> Term:
        return _universe.results.get(("*", self, other)) or _remember("*", self, other, _product(self, other))


def _remember(symbol: str, a: Term, b: Term | int, result: Term) -> Term:
    _universe.results[symbol, a, b] = result
    return result


def _sum(a: Term, b: Term | int, sign: int) -> Term:
    return combination([(a, 1)], sign * b) if isinstance(b, int) else combination([(a, 1), (b, sign)])


def _product(a: Term, b: Term | int) -> Term:
    if isinstance(b, int):
        return combination([(a, b)])
    (first, left), (second, right) = a.linear(), b.linear()
    mixed = ((monomial(x.atoms() + y.atoms()), m * n) for x, m in left.items() for y, n in right.items())
    return combination([(a, second), (b, first), *mixed], -first * second)


def node(op: str, args: tuple[Term, ...], data: Any = None) -> Term:
    key = op, data, args
    _universe.work += 1 + len(args) // 4
    if (term := _universe.terms.get(key)) is None:
        term = _universe.terms[key] = Term(op, args, data)
    return term if term.low < term.high or not (args or op == "apply") else constant(term.low)


def constant(number: int) -> Term:
    return node("sum", (), (number, ()))


ZERO, ONE = constant(0), constant(1)


def as_term(number: Term | int) -> Term:
    return constant(number) if isinstance(number, int) else number


def polynomial(offset: int, factors: Mapping[Term, int]) -> Term:
    monomials = in_order([term for term, factor in factors.items() if factor])
    if len(monomials) == 1 and not offset and factors[monomials[0]] == 1:
        return monomials[0]
    return node("sum", monomials, (offset, tuple([factors[term] for term in monomials])))


def combination(pairs: Iterable[tuple[Term, int]], offset: int = 0) -> Term:
    """The sum of each term times its number."""
    factors: dict[Term, int] = {}
    for term, times in pairs:
        if term.op != "sum":
            factors[term] = factors.get(term, 0) + times
            continue
        offset += times * term.data[0]
        for part, factor in zip(term.args, term.data[1], strict=True):
            factors[part] = factors.get(part, 0) + times * factor
    return polynomial(offset, factors)


def monomial(atoms: Iterable[Term]) -> Term:
    ordered = in_order(atoms)
    return node("product", ordered) if len(ordered) > 1 else ordered[0] if ordered else ONE


def in_order(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(sorted(terms, key=_serial))


def subterms(roots: Iterable[Term], wanted: Callable[[Term], object] = lambda term: True) -> tuple[Term, ...]:
    """The terms that can be reached through wanted ones alone, each after its operands."""
    seen: set[Term] = set()
    pending = list(roots)
    while pending:
        if (term := pending.pop()) not in seen and wanted(term):
            seen.add(term)
            pending += term.args
    _universe.work += len(seen) // 4
    return in_order(seen)


def mentioned(terms: Iterable[Term]) -> int:
    bits = 0
    for term in terms:
        bits |= term.mentions
    return bits
