"""Finds the comparisons that come out one way in all but the blocks at an array's edges, such as `i < n`.

Without them, the loop over a block's threads needs no masks, which the host lacks for narrow types. Which way each one
goes is only a guess, so `holds_throughout` tests it as the kernel runs, by interval arithmetic.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from rutile.codegen.writer import Function, Operand
from rutile.ir import analysis, ops
from rutile.ir.values import Const, Parameter, Value

_WIDE = "i128"  # holds the product of any two values


class Interval(NamedTuple):
    least: Operand
    most: Operand


def _wide(number: int) -> Operand:
    return Operand(_WIDE, str(number))


def _is_monotonic(op: ops.Op) -> bool:
    """Whether, unless it wraps, an op has its extremes where each operand has one."""
    if not isinstance(op, ops.Binary):
        return isinstance(op, ops.Convert | ops.Coordinate)
    right = op.operands[1]
    if op.kind in ("shl", "shr"):
        return isinstance(right, Const) and 0 <= right.literal < min(right.scalar_type.bits, 63)
    if op.kind == "floordiv":
        return isinstance(right, Const) and right.literal > 0 and int(right.literal).bit_count() == 1
    return op.kind in ("add", "sub", "mul")


def _accesses(region: ops.Region) -> int:
    return sum(isinstance(op, ops.Access) for op in region.walk())


class Guards:
    def __init__(self, kernel: ops.Kernel) -> None:
        self._body = kernel.body
        self._definitions: dict[Value, ops.Op] = {}
        self._sources: dict[Value, list[Value]] = defaultdict(list)
        self._bounded: set[Value] = set()  # the integers that have an interval
        self._moving: set[Value] = set()  # the values that differ from block to block
        for op in kernel.body.walk():
            self._note(op)
        self.expected: dict[Value, bool] = {}
        self._outcomes: dict[Value, bool] = {}  # also of the conditions that are made of those
        self.leaves_checks = False
        self._follow(kernel.body)

    def _note(self, op: ops.Op) -> None:
        self._definitions.update(dict.fromkeys(op.results, op))
        for source, destination in analysis.flows(op):
            self._sources[destination].append(source)
        if isinstance(op, ops.For) and all(isinstance(bound, Const) for bound in op.operands[:3]):
            self._bounded.add(counter := op.regions[0].parameters[0])
            self._definitions[counter] = op
        elif _is_monotonic(op) and op.results[0].scalar_type.is_integer and self._are_bounded(op.operands):
            self._bounded.add(op.results[0])
        if (isinstance(op, ops.Coordinate) and op.register == "block") or not self._moving.isdisjoint(op.operands):
            self._moving.update(op.results)

    def _are_bounded(self, values: Sequence[Value]) -> bool:
        return all(
            value in self._bounded or (isinstance(value, Const | Parameter) and value.scalar_type.is_integer)
            for value in values
        )

    def _follow(self, region: ops.Region) -> None:
        """Visits what a thread far from the edges would run."""
        for op in region.ops:
            nested = op.regions
            if isinstance(op, ops.Check):
                self.leaves_checks |= self._expect(op.operands[0], True, is_check=True) is not True
            elif isinstance(op, ops.If) and any(map(_accesses, nested)):
                nested = self._arms(op, _accesses(nested[0]) >= _accesses(nested[1]))
            elif isinstance(op, ops.If):
                stays = [isinstance(last := arm.ops[-1], ops.Jump) and last.target is op for arm in nested]
                nested = nested if all(stays) else self._arms(op, stays[0])
            for inner in nested:
                self._follow(inner)

    def _arms(self, op: ops.If, wanted: bool) -> list[ops.Region]:
        outcome = self._expect(op.operands[0], wanted)
        return op.regions if outcome is None else [op.regions[not outcome]]

    def _expect(self, condition: Value, wanted: bool, is_check: bool = False) -> bool | None:
        """Guesses the comparisons that give a condition the value wanted. Gives its value under all the guesses."""
        if isinstance(condition, Const):
            return bool(condition.literal)
        if condition not in self._outcomes and (outcome := self._guess(condition, wanted, is_check)) is not None:
            self._outcomes[condition] = outcome
        return self._outcomes.get(condition)

    def _guess(self, condition: Value, wanted: bool, is_check: bool) -> bool | None:
        op = self._definitions.pop(condition, None)  # so that each is visited once
        if isinstance(op, ops.Compare) and self._are_bounded(op.operands) and (is_check or condition in self._moving):
            self.expected[condition] = {"eq": False, "ne": True}.get(op.kind, wanted)
            return self.expected[condition]
        if isinstance(op, ops.Binary) and op.kind == "xor" and isinstance(flip := op.operands[1], Const):
            outcome = self._expect(op.operands[0], wanted != flip.literal, is_check)
            return None if outcome is None else outcome != flip.literal
        if isinstance(op, ops.Binary) and op.kind == ("and" if wanted else "or"):
            outcomes = {self._expect(operand, wanted, is_check) for operand in op.operands}
            return not wanted if (not wanted) in outcomes else None if None in outcomes else wanted
        if isinstance(op, ops.If) and len(arms := self._sources[condition]) == 2:  # Python's `and` or `or`
            first, (cut_short, second) = op.operands[0], arms[:: -1 if wanted else 1]
            if cut_short is first or (isinstance(cut_short, Const) and cut_short.literal != wanted):
                outcomes = {self._expect(operand, wanted, is_check) for operand in (first, second)}
                return not wanted if (not wanted) in outcomes else None if None in outcomes else wanted
        return None

    def holds_throughout(
        self,
        code: Function,
        parameters: Mapping[Value, Operand],
        coordinates: Mapping[ops.Register, Sequence[Interval]],
    ) -> Operand:
        """Whether every comparison is sure to go as `expected` for all coordinates within those intervals of i32s."""
        intervals = _Intervals(code, parameters, coordinates)
        needed = set(self.expected)
        order = list(self._body.walk())
        for op in reversed(order):
            if not needed.isdisjoint(op.results):
                needed.update(op.operands)
        for op in order:
            if isinstance(op, ops.For) and op.regions[0].parameters[0] in needed:
                intervals.define_counter(op)
            elif isinstance(op, ops.Compare) and op.results[0] in needed:
                intervals.require(op, self.expected[op.results[0]])
            elif not needed.isdisjoint(op.results):
                intervals.define(op)
        return intervals.verdict


class _Intervals:
    def __init__(
        self,
        code: Function,
        parameters: Mapping[Value, Operand],
        coordinates: Mapping[ops.Register, Sequence[Interval]],
    ) -> None:
        self._code, self._parameters, self._coordinates = code, parameters, coordinates
        self._known: dict[Value, Interval] = {}
        self.verdict = Operand("i1", "true")

    def _of(self, value: Value) -> Interval:
        if value in self._known:
            return self._known[value]
        if isinstance(value, Const):
            exact = _wide(int(value.literal))
        else:
            exact = self._code.cast("sext" if value.scalar_type.is_signed else "zext", self._parameters[value], _WIDE)
        return Interval(exact, exact)

    def _demand(self, condition: Operand) -> None:
        self.verdict = self._code.binary("and", self.verdict, condition)

    def define_counter(self, loop: ops.For) -> None:
        start, stop, step = (int(bound.literal) for bound in loop.operands[:3] if isinstance(bound, Const))
        turns = (range(start, stop, step) if step else ()) or [start]
        self._known[loop.regions[0].parameters[0]] = Interval(*map(_wide, sorted([turns[0], turns[-1]])))

    def define(self, op: ops.Op) -> None:
        code, limits = self._code, op.results[0].scalar_type.limits
        if isinstance(op, ops.Coordinate):
            found = Interval(*(code.cast("zext", end, _WIDE) for end in self._coordinates[op.register][op.axis]))
        else:
            found = self._binary(op) if isinstance(op, ops.Binary) else self._of(op.operands[0])
        self._demand(code.compare("sge", found.least, limits.start))
        self._demand(code.compare("slt", found.most, limits.stop))
        self._known[op.results[0]] = found

    def _binary(self, op: ops.Binary) -> Interval:
        code, (a, b) = self._code, map(self._of, op.operands)
        if op.kind in ("add", "sub"):
            return Interval(
                *(code.binary(op.kind, *pair) for pair in zip(a, b if op.kind == "add" else b[::-1], strict=True))
            )
        if op.kind == "mul":
            # Two u64s can overflow even `_WIDE`. That gives a negative number, which is out of their range.
            products = [code.binary("mul", left, right) for left in dict.fromkeys(a) for right in dict.fromkeys(b)]
            least = most = products[0]
            for product in products[1:]:
                least = code.call_external(_WIDE, f"llvm.smin.{_WIDE}", [least, product])
                most = code.call_external(_WIDE, f"llvm.smax.{_WIDE}", [most, product])
            return Interval(least, most)
        count = int(b.least.name).bit_length() - 1 if op.kind == "floordiv" else int(b.least.name)
        return Interval(*(code.binary("shl" if op.kind == "shl" else "ashr", end, count) for end in a))

    def require(self, op: ops.Compare, outcome: bool) -> None:
        code, (a, b) = self._code, map(self._of, op.operands)
        if op.kind in ("gt", "ge"):
            a, b = b, a
        is_strict = op.kind in ("lt", "gt", "within")
        if op.kind in ("eq", "ne"):
            self._demand(code.binary("or", code.compare("slt", a.most, b.least), code.compare("slt", b.most, a.least)))
        elif outcome:
            self._demand(code.compare("slt" if is_strict else "sle", a.most, b.least))
            if op.kind == "within":
                self._demand(code.compare("sge", a.least, 0))
        else:
            self._demand(code.compare("sge" if is_strict else "sgt", a.least, b.most))
