"""What the lanes of a group compute, as shared expressions.

Equal expressions are one object, so whatever the lanes agree on is computed once. Integers are kept as sums, which
shows where lanes differ by constants.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Hashable, Iterable, Sequence

from rutile.diagnostics.span import Span
from rutile.ir import fold, ops
from rutile.ir.types import Scalar
from rutile.ir.values import Const, Value

_MOST_PARTS = 8


class Term:
    """A `value` that exists already; or the result of an `op` on `operands`; or else `parts` plus `offset`, wrapped."""

    __slots__ = (
        *("base", "high", "is_exact", "is_positional", "low", "newest"),
        *("offset", "op", "operands", "parts", "rank", "type", "value"),
    )

    def __init__(self, type: Scalar, rank: int, operands: Sequence[Term] = ()) -> None:
        self.type, self.rank, self.operands = type, rank, operands
        self.value: Value | None = None
        self.op: ops.Op | None = None
        self.parts: tuple[tuple[Term, int], ...] = ((self, 1),)  # each with its factor
        self.base, self.offset = self, 0  # the base is the parts alone
        self.low, self.high = (0, 0) if type.is_float else (type.limits[0], type.limits[-1])
        self.is_exact = True  # as a sum, it does not wrap
        self.is_positional: bool = all(operand.is_positional for operand in operands)  # no loaded number sways it
        self.newest: int = max((operand.newest for operand in operands), default=0)  # the top serial of its values

    @property
    def literal(self) -> int | None:
        """Of a constant that is no float."""
        return self.low if self.low == self.high and not self.type.is_float else None

    def is_result_of(self, kind: ops.BinaryKind) -> bool:
        return isinstance(self.op, ops.Binary) and self.op.kind == kind


Lanes = tuple[Term, ...]
"""One value of the kernel, in each thread of the group."""


def is_uniform(lanes: Lanes) -> bool:
    return lanes.count(lanes[0]) == len(lanes)


class Terms:
    def __init__(self, span: Span) -> None:
        self.span = span  # for the ops that have no source
        self._known: dict[Hashable, Term] = {}
        self._ranks = itertools.count()
        self.false, self.true = (self.constant(flag, Scalar.BOOL) for flag in (False, True))

    def constant(self, number: int, type: Scalar = Scalar.I64) -> Term:
        number = type.wrap(number)
        if (term := self._known.get((type, number))) is None:
            term = self._known[type, number] = Term(type, next(self._ranks))
            term.value = Const(type, bool(number) if type is Scalar.BOOL else number)
            term.parts, term.offset, term.low, term.high = (), number, number, number
            term.base = self.constant(0, type)
        return term

    def leaf(self, value: Value, extremes: tuple[int, int] | None = None, *, is_positional: bool = False) -> Term:
        if isinstance(value, Const) and not value.scalar_type.is_float:
            return self.constant(int(value.literal), value.scalar_type)
        if (term := self._known.get(value)) is None:
            term = self._known[value] = Term(value.scalar_type, next(self._ranks))
            term.value, term.newest, term.is_positional = value, value.serial, is_positional
            term.low, term.high = extremes or (term.low, term.high)
        return term

    def applied(
        self, op: ops.Op, name: Hashable, type: Scalar, operands: Sequence[Term], extremes: Sequence[int] = ()
    ) -> Term:
        """The op with other operands, as it is. Ops of one `name` compute the same."""
        is_bounded = bool(extremes) and min(extremes) in type.limits and max(extremes) in type.limits
        if is_bounded and min(extremes) == max(extremes):
            return self.constant(extremes[0], type)
        if (term := self._known.get(key := (name, type, *operands))) is None:
            term = self._known[key] = Term(type, next(self._ranks), operands)
            term.op = op
            if is_bounded:
                term.low, term.high = min(extremes), max(extremes)
        return term

    def coordinate(self, register: ops.Register, axis: int, low: int, high: int) -> Term:
        op = ops.Coordinate(register=register, axis=axis, span=self.span)
        return self.applied(op, (register, axis), Scalar.I64, (), (low, high))

    def sum(self, type: Scalar, addends: Iterable[tuple[Term, int]], offset: int = 0) -> Term:
        factors: dict[Term, int] = {}
        for addend, times in addends:
            offset += addend.offset * times
            for part, factor in addend.parts:
                factors[part] = factors.get(part, 0) + factor * times
        ranked = sorted(factors, key=lambda part: part.rank)
        parts, offset = tuple((part, n) for part in ranked if (n := type.wrap(factors[part]))), type.wrap(offset)
        if not parts:
            return self.constant(offset, type)
        if not offset and len(parts) == 1 and parts[0][1] == 1:
            return parts[0][0]
        if (term := self._known.get((parts, offset))) is None:
            term = self._known[parts, offset] = Term(type, next(self._ranks), [part for part, _ in parts])
            term.parts, term.offset, term.base = parts, offset, self.sum(type, parts)
            low = offset + sum(min(part.low * n, part.high * n) for part, n in parts)
            high = offset + sum(max(part.low * n, part.high * n) for part, n in parts)
            term.is_exact = low in type.limits and high in type.limits and term.base.is_exact
            if term.is_exact:
                term.low, term.high = low, high
        return term

    def plus(self, term: Term, offset: int) -> Term:
        return self.sum(term.type, [(term, 1)], offset) if offset else term

    def binary(self, kind: ops.BinaryKind, a: Term, b: Term) -> Term:
        type = a.type
        if a.literal is not None and b.literal is not None:
            return self.constant(int(fold.binary(kind, type, a.literal, b.literal)), type)
        if type is Scalar.BOOL and (known := self._logic(kind, a, b)):
            return known
        if type.is_signed and (type is Scalar.I64 or (a.is_positional and b.is_positional)):
            if kind in ("add", "sub") and len(a.parts) + len(b.parts) <= _MOST_PARTS:
                return self.sum(type, [(a, 1), (b, 1 if kind == "add" else -1)])
            for term, factor in ((a, b.literal), (b, a.literal)):
                if kind == "mul" and factor is not None:
                    return self.sum(type, [(term, factor)])
            if kind == "shl" and b.literal is not None and 0 <= b.literal < type.bits - 1:
                return self.sum(type, [(a, 1 << b.literal)])
        extremes = _extremes(kind, a, b) if type.is_integer else ()
        if (kind == "mod" and a.low >= 0 and a.high < b.low) or (kind == "floordiv" and b.literal == 1):
            return a
        return self.applied(ops.Binary(kind=kind, span=self.span), kind, type, (a, b), extremes)

    def _logic(self, kind: ops.BinaryKind, a: Term, b: Term) -> Term | None:
        if a is b:
            return self.false if kind == "xor" else a
        for flag, other in ((a, b), (b, a)):
            if flag.literal == (kind == "and"):
                return other
            if flag.literal is not None and kind != "xor":
                return flag
        return None

    def negation(self, flag: Term) -> Term:
        if flag.is_result_of("xor") and flag.operands[1] is self.true:
            return flag.operands[0]
        return self.binary("xor", flag, self.true)

    def all(self, flags: Iterable[Term]) -> Term:
        return self._reduce("and", flags, self.true)

    def any(self, flags: Iterable[Term]) -> Term:
        return self._reduce("or", flags, self.false)

    def _reduce(self, kind: ops.BinaryKind, flags: Iterable[Term], result: Term) -> Term:
        for flag in dict.fromkeys(flags):
            result = self.binary(kind, result, flag)
        return result

    def compare(self, kind: ops.Comparison, a: Term, b: Term) -> Term:
        answers: list[int] = []
        if a.literal is not None and b.literal is not None:
            answers = [fold.compare(kind, a.literal, b.literal)]
        elif a.type.is_integer and kind in ("lt", "le", "gt", "ge"):
            answers = [fold.compare(kind, a.low, b.high), fold.compare(kind, a.high, b.low)]
        elif a.type.is_integer and kind != "within" and (a.high < b.low or b.high < a.low):
            answers = [kind == "ne"]
        op = ops.Compare(kind=kind, span=self.span)
        return self.applied(op, kind, Scalar.BOOL, (a, b), [*map(int, answers)])

    def select(self, flag: Term, a: Term, b: Term) -> Term:
        if flag.literal is not None or a is b:
            return b if flag is self.false else a
        if a.type is Scalar.BOOL:
            a, b = self.true if a is flag else a, self.false if b is flag else b
            if b.literal is not None:
                return self.binary("or", self.negation(flag), a) if b.literal else self.binary("and", flag, a)
            if a.literal is not None:
                return self.binary("or", flag, b) if a.literal else self.binary("and", self.negation(flag), b)
        extremes = (a.low, a.high, b.low, b.high) if a.type.is_integer else ()
        return self.applied(ops.Select(span=self.span), "select", a.type, (flag, a, b), extremes)

    def convert(self, term: Term, type: Scalar) -> Term:
        extremes: Sequence[int] = ()
        if type.is_integer and not term.type.is_float:
            extremes = (term.low, term.high) if term.literal is None else [type.wrap(term.literal)]
        return self.applied(ops.Convert(span=self.span), "convert", type, (term,), extremes)

    def as_multiple(self, term: Term, of: int) -> Term:
        """A term that is known to be a multiple of a power of two, in a form that shows it to later passes too."""
        if math.gcd(term.offset, *(factor for _, factor in term.parts)) % of == 0:
            return term
        return self.sum(term.type, [(self.binary("shr", term, self.constant(of.bit_length() - 1, term.type)), of)])


def _extremes(kind: ops.BinaryKind, a: Term, b: Term) -> Sequence[int]:
    """Numbers between which the result lies, if they fit its type."""
    corners = [(x, y) for x in (a.low, a.high) for y in (b.low, b.high)]
    if kind == "mul":
        return [x * y for x, y in corners]
    if kind == "floordiv" and b.low >= 0:
        return [x // max(y, 1) for x, y in corners] + [0] * (b.low == 0)
    if kind == "shr" and b.low >= 0:
        return [x >> min(y, 64) for x, y in corners]
    if kind in ("mod", "and") and b.low >= 0:
        return [0, max(b.high - (kind == "mod"), 0)]
    return ()
