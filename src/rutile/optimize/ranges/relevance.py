"""The integers and bools that steer a kernel. Nothing is asked of the launch for the sake of the rest."""

from collections import defaultdict

from rutile.ir import analysis, ops
from rutile.ir.types import Scalar
from rutile.ir.values import Value


def steering_values(kernel: ops.Kernel) -> set[Value]:
    """Those that an index, a branch, a loop, a check or a division depends on."""
    sources: dict[Value, list[Value]] = defaultdict(list)
    pending: list[Value] = []
    for op in kernel.body.walk():
        for source, destination in analysis.flows(op):
            sources[destination].append(source)
        if isinstance(op, ops.Binary | ops.Compare | ops.Convert | ops.Bitcast | ops.Select | ops.Gathered):
            sources[op.results[0]] += op.operands
        if isinstance(op, ops.Access):
            pending += [op.guard, *op.indices]
        elif isinstance(op, ops.If | ops.Check):
            pending.append(op.operands[0])
        elif isinstance(op, ops.For):
            pending += [*op.operands[:3], op.regions[0].parameters[0]]
        elif isinstance(op, ops.Binary) and op.kind in ("floordiv", "mod"):
            pending += op.results
    found: set[Value] = set()
    while pending:
        value = pending.pop()
        if value not in found and isinstance(value.type, Scalar) and not value.type.is_float:
            found.add(value)
            pending += sources.get(value, ())
    return found
