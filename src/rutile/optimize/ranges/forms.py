"""What the ops without regions give: a polynomial for an integer, and a condition for a bool.

A polynomial is the value exactly. So where arithmetic may wrap, its result is a new atom.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Sequence

import numpy as np

from rutile.ir import analysis, ops
from rutile.ir.types import LARGEST_GRID, Scalar
from rutile.ir.values import Allocation, Const, Parameter, Value
from rutile.optimize.polynomials import Atom, Polynomial
from rutile.optimize.premises import Premises
from rutile.optimize.ranges.claims import ALWAYS, AllOf, ByCase, Claim, Condition, compared
from rutile.optimize.ranges.facts import Case
from rutile.optimize.ranges.reasoning import Reasoner

Path = tuple[Polynomial, ...]
"""The slacks that hold on one of the paths that meet."""

_MOST_TERMS, _HIGHEST_DEGREE = 12, 6
_MOST_CASES = 4
_ZERO, _ONE = Polynomial.of(0), Polynomial.of(1)


class Forms:
    def __init__(self, kernel: ops.Kernel, premises: Premises, reasoner: Reasoner) -> None:
        self._premises, self._reasoner, self._facts = premises, reasoner, reasoner.facts
        self.numbers: dict[Value, Polynomial] = {}
        self.conditions: dict[Value, Condition] = {}
        self.exact: set[ops.Binary] = set()  # the sums, differences and products that do not wrap
        self._atoms: dict[Hashable, Polynomial] = {}
        self._dividends: dict[Polynomial, tuple[Polynomial, Polynomial]] = {}  # with the divisor, by the remainder
        self._unwritten = set(kernel.arrays).difference(analysis.may_change(kernel))
        self._coordinates: dict[tuple[ops.Register, int], Polynomial] = {}
        if kernel.has_clusters:
            self._coordinates["rank", 0] = _between(0, math.prod(kernel.cluster) - 1)
        for axis in (2, 1, 0):
            merged = Polynomial.of(kernel.merged_blocks if axis == 0 else 1)
            blocks = premises.blocks(axis)
            blocks = blocks if merged == _ONE else premises.derived("floordiv", blocks + merged - 1, merged)
            block, thread = _between(0, LARGEST_GRID[axis] - 1), _between(0, kernel.block[axis] - 1)
            self._coordinates |= {("grid", axis): blocks, ("block", axis): block, ("thread", axis): thread}
            self._facts.add(blocks - 1 - block)

    def number(self, value: Value) -> Polynomial:
        if isinstance(value, Const):
            return Polynomial.of(int(value.literal))
        if value not in self.numbers:
            given = self._premises.parameter(value) if isinstance(value, Parameter) else None
            self.numbers[value] = given or _any(value.scalar_type)
        return self.numbers[value]

    def condition(self, value: Value) -> Condition:
        return (
            Condition.of(bool(value.literal)) if isinstance(value, Const) else self.conditions.get(value, Condition())
        )

    def join(self, result: Value, paths: Sequence[tuple[Path, Value]]) -> None:
        """Defines a value that each path brings one of."""
        if result.type is Scalar.BOOL:
            brought = [(path, self.condition(value)) for path, value in paths]
            if len(paths) == 1:
                self.conditions[result] = brought[0][1]
            elif len(paths) <= 4 * _MOST_CASES:
                sides = (ByCase(tuple((path, each[side]) for path, each in brought)) for side in (0, 1))
                self.conditions[result] = Condition(*sides)
        else:
            self.numbers[result] = self._joined([(path, self.number(value)) for path, value in paths], result)

    def _joined(self, cases: list[Case], result: Value) -> Polynomial:
        if len(values := {value for _, value in cases}) == 1:
            return values.pop()
        limits, (lows, highs) = result.scalar_type.limits, zip(*(value.extremes for value in values), strict=True)
        atom = Atom(max(min(lows), limits[0]), min(max(highs), limits[-1]))
        if len(cases) <= _MOST_CASES:
            self._facts.cases[atom] = cases
        if len(cases) == 2:
            self._bound_if_extreme(Polynomial.of(atom), *cases)
        return Polynomial.of(atom)

    def _bound_if_extreme(self, joined: Polynomial, first: Case, second: Case) -> None:
        """Cases serve only a claim about the atom itself. These facts also pass `i < min(a, b)` on to `i`."""
        (first_path, a), (second_path, b) = first, second
        for side, lead in ((1, b - a), (-1, a - b)):
            if {lead, lead - 1} & set(first_path[:1]) and {-lead, -lead - 1} & set(second_path[:1]):
                self._facts.add((a - joined) * side)
                self._facts.add((b - joined) * side)

    def define(self, op: ops.Op) -> None:
        """For an op whose first result is an integer or a bool. What it leaves undefined may be anything."""
        result = op.results[0]
        if isinstance(op, ops.Select):
            paths = [self._path(claim) for claim in self.condition(op.operands[0])]
            self.join(result, [*zip(paths, op.operands[1:], strict=True)])
        elif result.type is Scalar.BOOL:
            self.conditions[result] = self._condition(op)
        elif (number := self._number(op, result.scalar_type)) is not None:
            self.numbers[result] = number

    def _path(self, claim: Claim) -> Path:
        mark = len(self._facts)
        self._reasoner.assume(claim)
        path = self._facts.since(mark)
        self._facts.forget(mark)
        return path

    def _condition(self, op: ops.Op) -> Condition:
        if isinstance(op, ops.Compare) and op.operands[0].scalar_type.is_integer:
            return compared(op.kind, *map(self.number, op.operands))
        if isinstance(op, ops.Binary | ops.Compare) and op.operands[0].type is Scalar.BOOL:
            a, b = map(self.condition, op.operands)
            if op.kind in ("and", "or"):
                return a.both(b) if op.kind == "and" else a.either(b)
            if op.kind in ("xor", "ne", "eq") and isinstance(other := op.operands[1], Const):
                return a if bool(other.literal) == (op.kind == "eq") else a.negated()
        return Condition()

    def _number(self, op: ops.Op, type: Scalar) -> Polynomial | None:
        match op:
            case ops.Coordinate():
                return self._coordinates[op.register, op.axis]
            case ops.Gathered():
                return self.number(op.operands[0])
            case ops.Convert() if op.operands[0].type is Scalar.BOOL:
                return self._indicator(op.operands[0], op.results[0])
            case ops.Convert() | ops.Bitcast() if (source := op.operands[0].scalar_type).is_integer:
                number = self.number(op.operands[0])
                is_widening = source.limits[0] in type.limits and source.limits[-1] in type.limits
                return number if is_widening else self._wrapped(number, type)
            case ops.Binary():
                return self._binary(op, type, *map(self.number, op.operands))
            case ops.Load() if len(op.results) == 1 and isinstance(op.array, Allocation):
                return self._loaded(op, op.array, type)
        return None

    def _indicator(self, truth: Value, result: Value) -> Polynomial:
        """It is of the launch if the condition is, as in `rt.cdiv`."""
        condition, derived = self.condition(truth), self._premises.derived
        for flipped, claim in enumerate(condition):
            parts = claim.parts if isinstance(claim, AllOf) else [claim]
            slacks = [part for part in parts if isinstance(part, Polynomial) and part.is_of_the_launch]
            if len(slacks) == len(parts) == 2 and slacks[0] in self._dividends and slacks[1] == -slacks[0]:
                a, b = self._dividends[slacks[0]]
                has_remainder = derived("floordiv", a + b - 1, b) - derived("floordiv", a, b)
                return has_remainder if flipped else _ONE - has_remainder
            if len(slacks) == len(parts):
                least = _ONE
                for slack in slacks:
                    least = derived("min", least, slack + 1)
                return _ONE - derived("max", least, _ZERO) if flipped else derived("max", least, _ZERO)
        return self._joined([(self._path(condition.if_true), _ONE), (self._path(condition.if_false), _ZERO)], result)

    def _loaded(self, op: ops.Load, array: Allocation, type: Scalar) -> Polynomial | None:
        if array.contents and len(array.array_type.element.fields) == 1 and array.array_type.element.size == type.size:
            entries = np.frombuffer(array.contents, type.numpy)
            return _between(int(entries.min(initial=0)), int(entries.max(initial=0)))
        if array in self._unwritten and self.condition(op.guard).if_true is ALWAYS:
            return self._named((array, op.field, type, *map(self.number, op.indices)), lambda: _any(type))
        return None

    def _named(self, key: Hashable, make: Callable[[], Polynomial]) -> Polynomial:
        """One atom for each time that the same is computed. Its range must not rest on facts."""
        if key not in self._atoms:
            self._atoms[key] = make()
        return self._atoms[key]

    def _wrapped(self, number: Polynomial, type: Scalar) -> Polynomial:
        if self._reasoner.fits(number, type.limits):
            return number
        return self._named((type, number), lambda: _any(type))

    def _binary(self, op: ops.Binary, type: Scalar, a: Polynomial, b: Polynomial) -> Polynomial:
        kind: str = op.kind
        if kind in ("shl", "shr") and b.extremes[0] >= 0 and b.extremes[1] < type.bits:
            low, high = b.extremes
            kind, b = "mul" if kind == "shl" else "floordiv", self._named(("2**", b), lambda: _between(2**low, 2**high))
        if kind in ("add", "sub", "mul"):
            number = self._kept_small(a + b if kind == "add" else a - b if kind == "sub" else a * b)
            if (result := self._wrapped(number, type)) is number and kind == op.kind:
                self.exact.add(op)
            return result
        if kind in ("floordiv", "mod") and self._reasoner.shows(b - 1):
            return self._divided(a, b)[kind == "mod"]
        if kind in ("and", "or", "xor") and (bits := self._bitwise(kind, type, a, b)) is not None:
            return bits
        result = self._named((kind, type, a, b), lambda: _any(type))
        if kind == "shr" and self._reasoner.shows(a):
            self._bound(result, _ZERO, a)
        return result

    def _kept_small(self, number: Polynomial) -> Polynomial:
        if len(number.terms) <= _MOST_TERMS and all(len(monomial) <= _HIGHEST_DEGREE for monomial in number.terms):
            return number
        return self._named(number, lambda: _between(*number.extremes))

    def _bound(self, number: Polynomial, least: Polynomial, most: Polynomial) -> None:
        self._facts.add(number - least)
        self._facts.add(most - number)

    def _divided(self, a: Polynomial, b: Polynomial) -> tuple[Polynomial, Polynomial]:
        """The quotient and the remainder, for a divisor that is positive here."""
        if a.is_of_the_launch and b.is_of_the_launch:
            quotient = self._premises.derived("floordiv", a, b)
            remainder = self._kept_small(a - b * quotient)
            if b.is_constant and b.offset > 0:
                self._dividends[remainder] = a, b
            return quotient, remainder
        if b.is_constant and b.offset > 0:  # whole multiples pass straight into the quotient
            whole = Polynomial({atoms: n // b.offset for atoms, n in a.terms.items() if atoms and n % b.offset == 0})
            if whole.terms:
                quotient, remainder = self._divided(a - whole * b, b)
                return quotient + whole, remainder
        least, most = (max(end, 1) for end in b.extremes)
        corners = [end // divisor for end in a.extremes for divisor in (least, most)]
        quotient = self._named(("quotient", a, b), lambda: _between(min(corners), max(corners)))
        if quotient.is_constant:
            return quotient, a - b * quotient
        remainder = self._named(("remainder", a, b), lambda: _between(0, most - 1))
        rest = a - b * quotient
        if not remainder.is_constant:
            self._bound(remainder, rest, rest)
        self._facts.add(b - 1 - remainder)
        self._facts.add(rest, side=-1)
        self._facts.add(b - 1 - rest, side=1)
        if b.is_of_the_launch and not b.is_constant and (ceiling := self._reasoner.ceiling(a)) is not None:
            self._facts.add(self._premises.derived("floordiv", ceiling, b) - quotient)
        return quotient, remainder

    def _bitwise(self, kind: str, type: Scalar, a: Polynomial, b: Polynomial) -> Polynomial | None:
        if kind == "and" and b.is_constant:
            if b.offset >= 0 and (b.offset + 1).bit_count() == 1:
                return self._divided(a, b + 1)[1]
            if b.offset < 0 and b.offset.bit_count() == 1:
                return self._divided(a, -b)[0] * -b
        naturals = [side for side in (a, b) if side.extremes[0] >= 0]
        highest = min((side.extremes[1] for side in naturals), default=math.inf)
        if kind == "and":
            low, high = type.limits[0], type.limits[-1]
            result = self._named((kind, type, a, b), lambda: _between(0 if naturals else low, int(min(high, highest))))
            for side in (a, b):
                if self._reasoner.shows(side):
                    self._bound(result, _ZERO, side)
            return result
        if highest >= type.limits[-1] // 2:
            return None
        # Only the low bits of the other operand change.
        size, other = 1 << int(highest).bit_length(), b if a in naturals and a.extremes[1] == highest else a
        high_part = self._divided(other, Polynomial.of(size))[0] * size
        return high_part + self._named((kind, a, b), lambda: _between(0, size - 1))


def _between(low: int, high: int) -> Polynomial:
    return Polynomial.of(low if low == high else Atom(low, high))


def _any(type: Scalar) -> Polynomial:
    return _between(type.limits[0], type.limits[-1])
