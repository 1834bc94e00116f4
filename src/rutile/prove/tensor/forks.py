"""Keeps of each fork what the prover reads."""

from rutile.ir import hardware, ops
from rutile.ir.values import Value
from rutile.prove.tensor.stand_ins import Hidden


def uses_hardware(kernel: ops.Kernel) -> bool:
    return any(isinstance(op, hardware.OnGpu | hardware.Marker) for op in kernel.body.walk())


def resolve_forks(kernel: ops.Kernel) -> None:
    """In place: each becomes its second arm or, if it is hidden, an op with unknown results."""
    _resolve(kernel.body, {}, {})


def _resolve(region: ops.Region, is_hidden: dict[Value, bool], scopes: dict[ops.Op, ops.Op]) -> None:
    kept: list[ops.Op] = []
    for op in region.ops:
        if isinstance(op, hardware.OnGpu):
            is_hidden[op.results[0]] = op.is_hidden
            continue
        if isinstance(op, ops.If) and is_hidden.get(op.operands[0]):
            op = Hidden(results=op.results, span=op.span, waiver=op.waiver)
        elif isinstance(op, ops.If) and op.operands[0] in is_hidden:
            scopes[op] = ops.Scope(results=op.results, regions=op.regions[1:], span=op.span, waiver=op.waiver)
            op = scopes[op]
        elif isinstance(op, ops.Jump):
            op.target = scopes.get(op.target, op.target)
        for nested in op.regions:
            _resolve(nested, is_hidden, scopes)
        kept.append(op)
    region.ops = kept
