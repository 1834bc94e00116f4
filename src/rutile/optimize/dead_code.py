"""Removes what no effect depends on. Checks are effects, so even an unused load is checked."""

from collections import defaultdict
from collections.abc import Sequence

from rutile.ir import analysis, ops, tiles
from rutile.ir.values import Value


def remove_dead_code(kernel: ops.Kernel) -> None:
    live = _live_values(kernel)
    # Jumps first: they find their destinations by position, which pruning those would shift.
    for op in kernel.body.walk():
        if isinstance(op, ops.Jump):
            op.operands = _kept(op.operands, ops.destinations(op), live)
    _prune(kernel.body, live)


def _is_removable(op: ops.Op) -> bool:
    return not op.regions and op.effects in (ops.Effect.NONE, ops.Effect.READS) and not isinstance(op, ops.Atomic)


def _live_values(kernel: ops.Kernel) -> set[Value]:
    needs: dict[Value, list[Value]] = defaultdict(list)
    pending: list[Value] = []
    for op in kernel.body.walk():
        if _is_removable(op):
            for result in op.results:
                needs[result] += op.operands
        elif isinstance(op, ops.Jump | ops.Loop | ops.For):
            for source, destination in analysis.flows(op):
                needs[destination].append(source)
            if isinstance(op, ops.For):
                pending += op.operands[:3]
        else:
            pending += op.operands
            if isinstance(op, ops.Intrinsic | ops.Foreign | tiles.Fold):
                pending += op.results
    live: set[Value] = set()
    while pending:
        if (value := pending.pop()) not in live:
            live.add(value)
            pending += needs.get(value, ())
    return live


def _kept(values: Sequence[Value], deciders: Sequence[Value], live: set[Value]) -> list[Value]:
    return [value for value, decider in zip(values, deciders, strict=True) if decider in live]


def _prune(region: ops.Region, live: set[Value]) -> None:
    region.ops = [op for op in region.ops if not _is_removable(op) or not live.isdisjoint(op.results)]
    for op in region.ops:
        if not op.regions:
            continue
        op.results = _kept(op.results, ops.carried(op) if isinstance(op, ops.For) else op.results, live)
        if isinstance(op, ops.Loop | ops.For):
            carried, parameters = list(ops.carried(op)), op.regions[0].parameters
            op.operands[len(op.operands) - len(carried) :] = _kept(ops.initial(op), carried, live)
            parameters[len(parameters) - len(carried) :] = _kept(carried, carried, live)
        for nested in op.regions:
            _prune(nested, live)
