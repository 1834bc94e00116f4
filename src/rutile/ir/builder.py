"""Appends ops to a region, folding those whose operands are constants."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

from rutile.diagnostics.span import Span
from rutile.ir import fold, ops
from rutile.ir.types import Scalar, Type
from rutile.ir.values import Const, Value

OpT = TypeVar("OpT", bound=ops.Op)

_RIGHT_IDENTITY = {"add": 0, "sub": 0, "mul": 1, "floordiv": 1, "shl": 0, "shr": 0, "or": 0, "xor": 0}
_COMMUTATIVE = ("add", "mul", "and", "or", "xor")


class Builder:
    def __init__(self, span: Span) -> None:
        self.region = ops.Region()
        self.span = span  # stamped on each new op
        self.waiver: ops.Waiver | None = None  # likewise

    @contextmanager
    def inside(self, region: ops.Region) -> Iterator[None]:
        outer, self.region = self.region, region
        try:
            yield
        finally:
            self.region = outer

    def append(self, op: OpT) -> OpT:
        op.waiver = self.waiver
        self.region.ops.append(op)
        return op

    def define(self, op: ops.Op, type: Type) -> Value:
        """Appends an op that has one result."""
        op.results = [Value(type)]
        return self.append(op).results[0]

    def binary(self, kind: ops.BinaryKind, a: Value, b: Value) -> Value:
        type = a.scalar_type
        if isinstance(a, Const) and isinstance(b, Const):
            return Const(type, fold.binary(kind, type, a.literal, b.literal))
        if isinstance(a, Const) and kind in _COMMUTATIVE:
            a, b = b, a
        if isinstance(b, Const) and not type.is_float:
            if kind == "and" and type is Scalar.BOOL:
                return a if b.literal else b
            if b.literal == _RIGHT_IDENTITY.get(kind):
                return a
        return self.define(ops.Binary(kind=kind, operands=[a, b], span=self.span), type)

    def compare(self, kind: ops.Comparison, a: Value, b: Value) -> Value:
        if isinstance(a, Const) and isinstance(b, Const):
            return Const(Scalar.BOOL, fold.compare(kind, a.literal, b.literal))
        return self.define(ops.Compare(kind=kind, operands=[a, b], span=self.span), Scalar.BOOL)

    def convert(self, value: Value, type: Scalar) -> Value:
        source = value.scalar_type
        if source is type:
            return value
        if isinstance(value, Const):
            return Const(type, fold.convert(type, value.literal))
        # Narrow floats convert by way of f32, except where that could round twice.
        if (source.is_narrow or type.is_narrow) and Scalar.F32 not in (source, type):
            if not (source is Scalar.F64 or (type is Scalar.BF16 and source.size >= 4)):
                return self.convert(self.convert(value, Scalar.F32), type)
        elif type is Scalar.BOOL:
            return self.compare("ne", value, Const(source, fold.convert(source, 0)))
        return self.define(ops.Convert(operands=[value], span=self.span), type)

    def bitcast(self, value: Value, type: Scalar) -> Value:
        if value.type is type:
            return value
        if isinstance(value, Const) and (bits := fold.bitcast(value.scalar_type, type, value.literal)) is not None:
            return Const(type, bits)
        return self.define(ops.Bitcast(operands=[value], span=self.span), type)

    def select(self, condition: Value, if_true: Value, if_false: Value) -> Value:
        if isinstance(condition, Const):
            return if_true if condition.literal else if_false
        return self.define(ops.Select(operands=[condition, if_true, if_false], span=self.span), if_true.type)

    def math(self, name: str, *operands: Value) -> Value:
        type = operands[0].scalar_type
        literals = [operand.literal for operand in operands if isinstance(operand, Const)]
        if len(literals) == len(operands) and (result := fold.call(name, type, literals)) is not None:
            return Const(type, result)
        return self.define(ops.Math(name=name, operands=list(operands), span=self.span), type)

    def check(self, condition: Value, failure: ops.Failure, values: Sequence[Value] = ()) -> None:
        if not (isinstance(condition, Const) and condition.literal):
            self.append(ops.Check(failure=failure, operands=[condition, *values], span=self.span))
