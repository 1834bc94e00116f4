"""Keeps the sign of a zero that a branch has chosen.

LLVM takes the conversion of `0.0 if x > 0 else x` for that of a minimum, and swaps its operands, which turns -0.0 into
0.0. A fence before the conversion prevents that, and costs no instruction.
"""

from collections import defaultdict
from collections.abc import Iterable

from rutile.codegen.writer import Function, Operand
from rutile.ir import analysis, ops
from rutile.ir.types import Scalar
from rutile.ir.values import Const, Value

_SUFFIXES = {"half": "f16", "bfloat": "bf16", "float": "f32", "double": "f64"}


def at_risk(kernel: ops.Kernel) -> set[Value]:
    """The floats that are a constant zero on one path, and computed on another."""
    destinations: dict[Value, list[Value]] = defaultdict(list)
    for op in kernel.body.walk():
        for source, destination in analysis.flows(op):
            if isinstance(source.type, Scalar) and source.type.is_float:
                destinations[source].append(destination)

    def reached_from(sources: Iterable[Value]) -> set[Value]:
        reached: set[Value] = set()
        pending = list(sources)
        while pending:
            fresh = set(destinations.get(pending.pop(), ())) - reached
            reached |= fresh
            pending += fresh
        return reached

    zeros = (value for value in destinations if isinstance(value, Const) and value.literal == 0)
    computed = {value for value in destinations if not isinstance(value, Const)} - reached_from(destinations)
    return reached_from(zeros) & reached_from(computed)


def fenced(code: Function, value: Operand) -> Operand:
    suffix = _SUFFIXES.get(value.type)  # a narrow float that is held as an integer is safe
    return code.call_external(value.type, f"llvm.arithmetic.fence.{suffix}", [value]) if suffix else value
